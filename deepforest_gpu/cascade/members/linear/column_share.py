"""Shares the columns of a ridge's matrix among the peers that each hold some of its rows.

The dual solvers multiply pairs of rows, which may lie on different peers. So each peer gets the
same few columns of all rows at hand. Its products are then integer terms of the whole rows'
products, and it keeps the weights of those columns alone.
"""

from itertools import pairwise

import numpy as np

from ....core import Array, on_host, slices
from ....core.data import WHOLE, Shard
from ....core.peers import BYTES_AT_ONCE
from ....engines import Engine, concatenate, gather_rows


def sending_bytes(n_values: int) -> int:
    """The memory for the copies of some of a peer's values, of 16 bits, on their way out and in."""
    return 4 * min(2 * n_values, BYTES_AT_ONCE)


class ColumnShare:
    """If the rows are not split, it is all the columns, and its methods change nothing."""

    def __init__(self, engine: Engine, shard: Shard, n_columns: int) -> None:
        self._engine, self._columns, size = engine, WHOLE, shard.peers.size
        if shard.is_split:
            starts = tuple(n_columns * rank // size for rank in range(size + 1))
            self._columns = Shard(shard.peers, starts)
        self.own = self._columns.own
        self.width = len(range(n_columns)[self.own])

    def of_rows(self, matrix: Array, rows: Shard, space: Array = None) -> Array:
        """Takes this peer's part of some rows, and returns its columns of all those rows.

        Any `space` is a matrix of this `width`, whose first rows are overwritten with the result.
        """
        if not rows.is_split:
            return matrix
        peers, shape = rows.peers, (rows.starts[-1], self.width)
        whole = (
            self._engine.arrays.empty(shape, matrix.dtype) if space is None else space[: shape[0]]
        )
        by_peer = [whole[first:end] for first, end in pairwise(rows.starts)]
        step = max(1, BYTES_AT_ONCE // (matrix.shape[1] * matrix.itemsize))
        for some in slices(max(map(len, by_peer)), step):
            parts = [matrix[some, first:end] for first, end in pairwise(self._columns.starts)]
            kept = parts[peers.rank] if on_host(matrix) else None  # which needs no second copy
            sent = [part if part is kept else self._in_order(part) for part in parts]
            peers.all_to_all(sent, [target[some] for target in by_peer])
        return whole

    def joined(self, matrix: Array) -> Array:
        """Takes a matrix of this peer's columns, and returns that of all, in C order."""
        if not self._columns.is_split:
            return matrix
        return self._in_order(gather_rows(self._engine, self._columns, matrix.T).T)

    def _in_order(self, matrix: Array) -> Array:
        if on_host(matrix):
            return np.ascontiguousarray(matrix)
        return concatenate(self._engine, [matrix]) if matrix.size else matrix
