"""Brings rows from the peers that hold them."""

import math
from typing import Any

import numpy as np

from ..core import Array, get_namespace, on_host, take
from ..core.data import Shard
from ..core.data.shard import Selection
from ..core.peers import BYTES_AT_ONCE
from .base import Engine
from .operations import concatenate, take_rows

ALL_ROWS = slice(None)


def gather_rows(engine: Engine, shard: Shard, array: Array, rows: Selection = ALL_ROWS) -> Array:
    """Returns the selected rows of an array of which each peer holds its own shard.

    All peers must call it together, but each may ask for other rows. The result is on the host if
    the array is. Without peers it is `array[rows]`, and may share that array's memory.
    """
    if not shard.is_split:
        return _take(engine, array, rows)
    peers, starts, library = shard.peers, shard[rows].starts, get_namespace(array)
    counts = np.diff(starts)
    asked = peers.exchange([(own, int(counts.max())) for own in shard.by_peer(rows)])
    whole = library.empty((starts[-1], *array.shape[1:]), array.dtype)
    targets = [whole[first:][:count] for first, count in zip(starts, counts, strict=False)]
    row_bytes = max(1, array.itemsize * math.prod(array.shape[1:]))
    step = max(1, BYTES_AT_ONCE * (1 if on_host(array) else 8) // (row_bytes * peers.size))
    for first in range(0, max(most for _, most in asked), step):
        sent = [_take(engine, array, _part(own, first, step)) for own, _ in asked]
        sent = [_in_order(engine, one) for one in sent]
        peers.all_to_all(sent, [target[first : first + step] for target in targets])
    return whole


def _take(engine: Engine, array: Array, rows: Selection) -> Array:
    if on_host(array) or isinstance(rows, slice):
        return take(array, rows)
    return take_rows(engine, array, rows) if len(rows) else array[:0]


def _in_order(engine: Engine, array: Array) -> Array:
    if on_host(array):
        return np.ascontiguousarray(array)
    return concatenate(engine, [array]) if array.size else array


def _part(rows: Any, first: int, count: int) -> Selection:
    if not isinstance(rows, slice):
        return np.asarray(rows[first : first + count])
    some = range(rows.start, rows.stop, rows.step)[first : first + count]
    return slice(some.start, some.stop, some.step)
