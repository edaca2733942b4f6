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


class ColumnShare:
    """If the rows are not split, it is all the columns, and its methods change nothing."""

    def __init__(self, engine: Engine, shard: Shard, n_columns: int) -> None:
        self._engine, self._columns, size = engine, WHOLE, shard.peers.size
        if shard.is_split:
            starts = tuple(n_columns * rank // size for rank in range(size + 1))
            self._columns = Shard(shard.peers, starts)
        self.own = self._columns.own
        self.width = len(range(n_columns)[self.own])

    def of_rows(self, matrix: Array, rows: Shard) -> Array:
        """Takes this peer's part of some rows, and returns its columns of all those rows."""
        if not rows.is_split:
            return matrix
        engine, peers = self._engine, rows.peers
        whole = engine.arrays.empty((rows.starts[-1], self.width), matrix.dtype)
        by_peer = [whole[first:end] for first, end in pairwise(rows.starts)]
        step = max(1, BYTES_AT_ONCE // (matrix.shape[1] * matrix.itemsize))
        for some in slices(max(map(len, by_peer)), step):
            parts = (matrix[some, first:end] for first, end in pairwise(self._columns.starts))
            sent = [self._in_order(part) for part in parts]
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
