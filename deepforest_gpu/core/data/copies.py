"""Finds samples that are copies of others, such as those that oversampling makes.

A model that has seen a copy predicts a held-out sample too well, so copies must share a fold.
"""

import hashlib
import math
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .. import Array, Seed, get_namespace, on_device_of, on_host, slices, take, to_host
from .numbering import begins_run
from .partitioned import Partitioned
from .prose import ProseTable
from .ragged import Ragged
from .samples import Samples, map_blocks
from .sparse import SparseTable
from .targets import Targets

SCREENED_VALUES = 8  # most samples differ within this many values, and need not be read whole
COMPARED_ROWS, COMPARED_VALUES, VALUES_AT_ONCE = 1024, 2**15, 256
MIN_DISTINCT = 10  # fewer distinct samples cannot be shared among folds
MIN_COPIES, MIN_SHARE = 3, 0.05  # fewer do no harm, and are likely among new samples too
# Equal samples are copies only if chance would give one fewer equals than this number, and than
# this share of the equals that it has.
MAX_CHANCE, CHANCE_SHARE = 0.25, 0.05
MAX_CONFLICTS = 0.25  # the share of repeated samples that may come with different targets
HASHED_VALUES, HASHED_WORDS = 2**16, 2**15  # at a time, to stay within a cache


def find_copies(X: Samples, targets: Targets) -> NDArray[np.intp] | None:
    """The index of each sample's first equal, or None if none is a copy.

    Samples without weight are left alone. In a table of few values, equal rows are observations
    of their own, which new rows will repeat too, so they do not count as copies.
    """
    X = X.as_sparse() if isinstance(X, ProseTable) else X
    if (equals := _find_equals(X, targets)) is None:
        return None
    members, starts = equals
    sizes = np.diff(starts, append=np.int32(len(members)))
    repeated = np.minimum.reduceat(members, starts)
    firsts = repeated.repeat(sizes)
    is_copy = np.zeros(len(X), bool)
    is_copy[members] = members != firsts
    if len(targets.nonzero_weight) - np.count_nonzero(is_copy) < MIN_DISTINCT:
        return None
    if not _are_many(is_copy[targets.nonzero_rows], targets.nonzero_weight):
        return None
    differs = np.zeros(len(members), bool)
    for y in targets.y_columns.T if targets.labels is None else [to_host(targets.labels)]:
        for part in slices(len(members), HASHED_VALUES):
            differs[part] |= y[members[part]] != y[firsts[part]]
    if np.count_nonzero(np.logical_or.reduceat(differs, starts)) > MAX_CONFLICTS * len(repeated):
        return None
    n_equals = np.median((sizes - 1).repeat(sizes), overwrite_input=True)
    is_distinct = ~is_copy if targets.weights is None else ~is_copy & (targets.weights > 0)
    del equals, starts, sizes, differs, is_copy
    limit = min(MAX_CHANCE, CHANCE_SHARE * n_equals)
    if _may_be_chance(X, np.flatnonzero(is_distinct), np.sort(repeated), limit):
        return None
    found = np.arange(len(X))
    found[members] = firsts
    return found


class _Equals(NamedTuple):
    """The samples that have weight and equal another. int32 halves their memory."""

    members: NDArray[np.int32]  # equal ones are neighbours, in no certain order
    starts: NDArray[np.int32]  # where each set of equal ones begins among them


def _find_equals(X: Samples, targets: Targets) -> _Equals | None:
    n_values = math.prod(X.shape[1:])
    # To compute the partitions twice would cost more than to hash all their values.
    is_whole = n_values <= SCREENED_VALUES or isinstance(X, SparseTable | Partitioned)
    hashes = hash_samples(X, None if is_whole else spread(n_values, SCREENED_VALUES))
    hashes = take(hashes, targets.nonzero_rows)
    if not _has_repeats(hashes):
        return None
    if not is_whole:
        del hashes
        hashes = take(hash_samples(X, None), targets.nonzero_rows)
    hashes = to_host(hashes)
    order = targets.rows_at(np.argsort(hashes).astype(np.int32)).astype(np.int32, copy=False)
    hashes.sort()
    is_first = begins_run(hashes)
    del hashes
    is_member = ~(is_first & np.append(is_first[1:], True))
    starts = np.flatnonzero(is_first[is_member]).astype(np.int32)
    return _Equals(order[is_member], starts) if len(starts) else None


def _has_repeats(hashes: Array) -> bool:
    with on_device_of(hashes):
        ordered = get_namespace(hashes).sort(hashes)
        return bool((ordered[1:] == ordered[:-1]).any().item())


def _are_many(is_copy: NDArray[np.bool_], targets: Targets) -> bool:
    """Whether copies are common enough to matter, within any class or label, or overall."""
    if targets.labels is not None:
        labels = to_host(targets.labels)
        sizes = np.bincount(labels)
        copies = np.bincount(labels[is_copy], minlength=len(sizes))
    else:
        copies, sizes = np.array([np.count_nonzero(is_copy)]), np.array([len(is_copy)])
    if targets.is_multilabel:
        copies = np.append(copies, targets.y_columns.sum(axis=0, where=is_copy[:, None]))
        sizes = np.append(sizes, targets.y_columns.sum(axis=0))
    return bool((copies >= np.maximum(MIN_COPIES, MIN_SHARE * sizes)).any())


def spread(length: int, count: int) -> NDArray[np.intp]:
    """Returns at most `count` scattered indices, which do not line up with an image's rows."""
    places = np.arange(1, count + 1) * 0.6180339887 % 1 * length
    return np.arange(length) if length <= count else np.unique(places.astype(np.intp))


def values_at(X: Samples, places: NDArray[np.intp]) -> NDArray[Any]:
    """Each flattened sample's values at those places, on the host."""
    if isinstance(X, Ragged):
        return X.values_at(places)
    if isinstance(X, SparseTable):
        return np.asarray(X.matrix[:, places].toarray())
    return np.concatenate(list(map(to_host, map_blocks(X, partial(_values, places)))))


def _values(places: NDArray[np.intp] | None, X: Array) -> Array:
    flat = X.reshape(len(X), -1)
    return flat if places is None else flat[:, get_namespace(X).asarray(places)]


def hash_samples(X: Samples, places: NDArray[np.intp] | None) -> Array:
    """A uint64 for each sample, of its values at those places or of all, on X's device.

    A sparse table's samples are always read whole.
    """
    if isinstance(X, SparseTable):
        return _hash_entries(X.matrix)
    if isinstance(X, Partitioned):
        hashes = np.empty(len(X), np.uint64)
        for rows, own in X.results(partial(hash_samples, places=places)):
            hashes[rows] = own
        return hashes
    if isinstance(X, Ragged) and places is None:
        return np.array([_hash_sample(own.astype(X.dtype)) for own in X.samples], np.uint64)
    if isinstance(X, Ragged) and places is not None:
        X, places = X.values_at(places), None
    n_read = math.prod(X.shape[1:]) if places is None else len(places)
    work = partial(_hash_block, places, Seed(0).keys(n_read) | np.uint64(1))
    n_words = (n_bytes := n_read * X.dtype.itemsize) // math.gcd(8, n_bytes)
    max_rows = max(1, HASHED_WORDS // n_words) if isinstance(X, np.ndarray) else None
    parts = list(map_blocks(X, work, max_rows=max_rows))
    with on_device_of(parts[0]):
        return get_namespace(parts[0]).concatenate(parts)


def _hash_entries(matrix: Any) -> NDArray[np.uint64]:
    words = matrix.data.astype(np.float64).view(np.uint64)
    for addend in 0, matrix.indices.astype(np.uint64), 0:
        words ^= words >> np.uint64(32)
        words += addend
        words *= np.uint64(0x9E3779B97F4A7C15)
    words ^= words >> np.uint64(29)
    return np.asarray(np.diff(np.append(np.uint64(0), words.cumsum(out=words))[matrix.indptr]))


def _hash_sample(sample: NDArray[Any]) -> int:
    return int.from_bytes(
        hashlib.sha256(str(sample.shape).encode() + sample.tobytes()).digest()[:8]
    )


def _hash_block(places: NDArray[np.intp] | None, keys: NDArray[np.uint64], X: Array) -> Array:
    values = _values(places, X)
    word_bytes = math.gcd(8, values.shape[1] * values.itemsize)  # small values are read together
    words = values.astype(values.dtype, order="C").view(f"u{word_bytes}")
    words = words.astype(np.uint64, copy=False)
    if word_bytes == 8:  # a product would lose changes that are only in the top bits
        words ^= words >> np.uint64(32)
    words *= get_namespace(X).asarray(keys[: words.shape[1]])
    if word_bytes > 1:
        words ^= words >> np.uint64(29)
    # NumPy's own sum is slow on short rows.
    return np.einsum("ij->i", words) if on_host(words) else words.sum(axis=1)


def _may_be_chance(
    X: Samples, distinct: NDArray[np.intp], repeated: NDArray[np.int32], limit: float
) -> bool:
    """Whether independent columns would give a repeated sample over `limit` equals by chance."""
    some, others = (rows[spread(len(rows), COMPARED_ROWS)] for rows in (repeated, distinct))
    rows = np.union1d(some, others)
    compared, is_repeated = take(X, rows), np.isin(rows, some)
    if isinstance(compared, SparseTable) and compared.shape[1] > COMPARED_ROWS:
        # Only the repeated samples' own entries set them apart from nearly all others.
        compared = compared.take_columns(np.unique(compared.matrix[is_repeated].indices))
    places = Seed(0).permutation(math.prod(compared.shape[1:]))[:COMPARED_VALUES]
    logarithms = np.full(len(rows), math.log(len(distinct)))
    for part in slices(len(places), VALUES_AT_ONCE):  # only a table of mostly zeros needs many
        for column in values_at(compared, places[part]).T:
            _, numbers, counts = np.unique(column, return_inverse=True, return_counts=True)
            shares = (counts[numbers] - 1) / len(rows) + 1 / len(distinct)
            logarithms += np.log(np.minimum(shares, 1))
        if np.median(logarithms[is_repeated]) <= math.log(limit):
            return False
    return True
