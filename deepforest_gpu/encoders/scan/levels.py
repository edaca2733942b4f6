"""Measures each sample by itself: its size, and the centre and the spread of each channel.

Images here have shape (n_samples, height, width, n_channels), and are on the engine's device. NaN
pads their ends. kernels/elementwise/levels.h has the rules.
"""

import math

import numpy as np

from ...core import Array
from ...engines import Engine, elementwise

MAX_MEASURED = 1024  # values of one channel in one sample. Saved models depend on it
MAX_THREAD_VALUES = 2**13  # that one thread of a GPU goes through alone


def unpadded_sizes(engine: Engine, images: Array, zeros_pad: bool = False) -> Array | None:
    """Returns each sample's height and width as uint64, or None if its type cannot be padded.

    With `zeros_pad`, zeros at the ends are padding too.
    """
    if images.dtype.kind != "f" and not zeros_pad:
        return None
    n_samples, height, width, _ = images.shape
    sizes, n_parts = engine.arrays.zeros((n_samples, 2), np.uint64), _n_parts(engine, 1, width)
    elementwise.measure_samples(
        engine,
        (n_samples, height * n_parts),
        images=images,
        sizes=sizes,
        n_parts=n_parts,
        zeros_pad=zeros_pad,
    )
    return sizes


def sample_levels(engine: Engine, images: Array, sizes: Array | None = None) -> Array:
    """Returns the centres and the spreads, as float64 (n_samples, n_channels, 2).

    A few extreme values change neither. Both are NaN for a channel that has no finite value, and
    the spread of a constant one is 0. `sizes` are the `unpadded_sizes`, if those are known.
    """
    n_samples, height, width, n_channels = images.shape
    sizes = unpadded_sizes(engine, images) if sizes is None else sizes
    n_keys = min(height * width, MAX_MEASURED)
    keys = engine.arrays.empty((n_samples * n_channels, n_keys), np.int64)
    elementwise.key_samples(
        engine, keys.shape, cost=4, images=images, sizes=sizes, keys=keys, n_keys=n_keys
    )
    levels = engine.arrays.empty((n_samples, n_channels, 2), np.float64)
    elementwise.measure_levels(
        engine, len(keys), cost=16 * n_keys, keys=keys, levels=levels, n_keys=n_keys
    )
    return levels


def channel_ends(engine: Engine, images: Array, sizes: Array | None) -> Array:
    """Returns the lowest and the highest finite values, as float64 (n_samples, n_channels, 2)."""
    n_samples, height, width, n_channels = images.shape
    n_parts = _n_parts(engine, height, width)
    ends = engine.arrays.empty((n_samples, n_parts, n_channels, 2), np.float64)
    elementwise.find_channel_ends(
        engine,
        (n_samples, n_parts * n_channels),
        cost=images[0].size,
        images=images,
        sizes=sizes,
        ends=ends,
        n_parts=n_parts,
    )
    # The parts' ends make a small image, whose own ends are those of the whole.
    return ends[:, 0] if n_parts == 1 else channel_ends(engine, ends.transpose(0, 1, 3, 2), None)


def _n_parts(engine: Engine, height: int, width: int) -> int:
    """How many threads share a plane. A GPU gets few long samples at once, and would stand idle."""
    if engine.arrays is np or height * width <= MAX_THREAD_VALUES:
        return 1
    return min(width, math.isqrt(height * width))
