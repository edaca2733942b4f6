"""Finds images whose left-right mirror images are among the samples too.

To a scan that averages the two, they are copies of each other, so they must share a fold.
"""

from functools import lru_cache, partial

import numpy as np
from numpy.typing import NDArray

from ...core import Array, Seed, get_namespace, take, to_host
from ...core.data import Samples, map_batches
from .layout import SampleLayout
from .resizing import sample_sizes

VALUES_AT_ONCE = 2**16  # that are hashed, to stay within a cache


def find_mirror_pairs(X: Samples, layout: SampleLayout, line: int) -> NDArray[np.intp]:
    """Returns the rows of both images of each pair, as (2, n_pairs). Of copies, the first counts.

    Most images have no partner even in that one `line` of pixels, and are not read whole.
    """
    own, flipped = _hashes(X, layout, slice(line, line + 1), layout.size[0])
    _, numbers, counts = np.unique(own + flipped, return_inverse=True, return_counts=True)
    if not len(rows := np.flatnonzero(counts[numbers] > 1)):
        return np.empty((2, 0), np.intp)
    own, flipped = _hashes(take(X, rows), layout, slice(None), 1)
    _, *places = np.intersect1d(own, flipped, return_indices=True)
    return np.asarray(rows[np.array(places)[:, own[places[0]] != flipped[places[0]]]])


def _hashes(X: Samples, layout: SampleLayout, lines: slice, n_parts: int) -> NDArray[np.uint64]:
    """Hashes those lines of each image, and of its mirror image. They are one of its `n_parts`."""
    work = partial(_hash_block, layout, lines)
    return np.hstack(list(map_batches(X, work, max_values=n_parts * VALUES_AT_ONCE)))


@lru_cache(8)
def _odd_keys(axis: int, length: int) -> NDArray[np.uint64]:
    return Seed(axis).keys(length) | np.uint64(1)


def _hash_block(layout: SampleLayout, lines: slice, X: Array) -> NDArray[np.uint64]:
    """Sums the values' bits times odd keys, one for each place. Padding adds nothing."""
    images, arrays = layout.for_shape(X.shape[1:]).as_images(X), get_namespace(X)
    words, widths = images[:, lines], np.array([images.shape[2]])
    if images.dtype.kind == "f":
        widths = sample_sizes(images)[:, 1]
        with np.errstate(over="ignore"):
            words = arrays.where(words == words, words, 0).astype(np.float32).view(np.uint32)
    downs, acrosses, channels = (
        _odd_keys(axis, length) for axis, length in enumerate(words.shape[1:])
    )
    keys = arrays.asarray((downs[:, None] * channels)[:, None])
    terms = words * keys
    is_summed = words.shape[1] * words.shape[3] == 1  # as one line of a grey image is
    by_column = to_host(terms[:, 0, :, 0] if is_summed else terms.sum(axis=(1, 3)))
    backwards = acrosses[widths[:, None] - 1 - np.arange(len(acrosses))]
    return np.array([np.einsum("...x,...x", by_column, one) for one in (acrosses, backwards)])
