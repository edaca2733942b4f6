"""The standardised matrix of a linear model, and its products with itself and with floats.

All arrays here are on the engine's device.
"""

from typing import NamedTuple

import numpy as np

from ....core import ALONE, Array, Peers
from ....core.data import WHOLE, Shard
from ....engines import Engine, Rows, count_chunks, elementwise
from .column_share import ColumnShare
from .columns import Columns

TOP_SHORT = 32767


class Shorts(NamedTuple):
    """Floats, with each row rounded to 16 bits."""

    values: Array  # int16
    units: Array  # what a value of 1 stands for in each row, in the floats' type


class Design:
    """The `columns` are of this peer's `shard` of the rows."""

    def __init__(
        self, engine: Engine, columns: Columns, scales: Array, shard: Shard = WHOLE
    ) -> None:
        self.engine, self.columns, self.shard = engine, columns, shard
        self.share = ColumnShare(engine, shard, len(scales))
        self.scales = engine.upload(scales)

    def rows(self, rows: Rows) -> Array:
        """Returns some of this peer's rows of the standardised matrix, as integers."""
        return self.standardized(self.columns.read(self.engine, rows))

    def standardized(self, values: Array) -> Array:
        if not len(values):
            return self.engine.arrays.empty(values.shape, self.columns.item_type)
        return self.columns.standardized(self.engine, values, self.scales)

    def multiply(self, left: Array, matrix: Array) -> Array:
        """Returns exactly `left @ matrix.T`. A matrix of int16 is split into high and low bytes."""
        engine = self.engine
        if matrix.dtype == np.int8:
            return engine.linalg.multiply(left, matrix)
        shorts = matrix if matrix.flags.c_contiguous else matrix.T
        highs, lows = (engine.arrays.empty(shorts.shape, np.int8) for _ in range(2))
        elementwise.split_shorts(engine, shorts.size, shorts=shorts, highs=highs, lows=lows)
        parts = (highs, lows) if shorts is matrix else (highs.T, lows.T)
        of_highs, of_lows = (engine.linalg.multiply(left, part) for part in parts)
        elementwise.join_products(engine, of_lows.size, of_highs=of_highs, of_lows=of_lows)
        return of_lows

    def gram(self, matrix: Array) -> Array:
        """The products of all pairs of rows, as int64. Each peer gives its `share` of them."""
        return self.shard.all_reduce(self.multiply(matrix, matrix))

    def add_scores(self, sums: Array, weights: Array, matrix: Array, intercepts: Array) -> None:
        """Adds `weights @ matrix.T` and the intercepts. Each peer gives its `share` of both."""
        left = as_shorts(self.engine, weights, peers=self.shard.peers)
        products = self.shard.all_reduce(self.multiply(left.values, matrix))
        add_products(self.engine, sums, products, left.units, intercepts)

    def add_times(self, sums: Array, left: Shorts, matrix: Array, offsets: Array = None) -> None:
        """Adds `left @ matrix.T` to the sums, and any offset of each row."""
        add_products(self.engine, sums, self.multiply(left.values, matrix), left.units, offsets)

    def add_times_finely(self, sums: Array, floats: Array, matrix: Array) -> None:
        """Adds `floats @ matrix.T` with 32 bits of precision, for terms that nearly cancel."""
        leftovers = self.engine.arrays.empty(floats.shape, floats.dtype)
        self.add_times(sums, as_shorts(self.engine, floats, leftovers), matrix)
        self.add_times(sums, as_shorts(self.engine, leftovers), matrix)


def add_products(
    engine: Engine, sums: Array, products: Array, units: Array, offsets: Array = None
) -> None:
    """`sums += products * units[:, None] + offsets[:, None]`."""
    _kernel("add_products", sums)(
        engine,
        products.shape,
        products=products,
        units=units,
        offsets=offsets,
        sums=sums,
        n_columns=products.shape[1],
    )


def as_shorts(
    engine: Engine, floats: Array, leftovers: Array = None, peers: Peers = ALONE
) -> Shorts:
    """Rounds each row of floats in C order to 16 bits. `leftovers` gets the rounding errors.

    Any other `peers` have further columns of the same rows, and get the same units.
    """
    (n_rows, n_columns), arrays = floats.shape, engine.arrays
    tops = _find_tops(engine, floats)
    if peers.size > 1:  # each fills one column of a sum, so a GPU need not wait for the host
        by_peer = arrays.zeros((n_rows, peers.size), np.uint64)
        engine.copy(tops[:, None], by_peer[:, peers.rank, None])
        tops = _find_tops(engine, peers.all_reduce(by_peer).view(np.float64))
    shared = {"floats": floats, "tops": tops, "n_columns": n_columns}
    shorts, units = arrays.empty(floats.shape, np.int16), arrays.empty(n_rows, floats.dtype)
    _kernel("round_rows", floats)(
        engine, floats.shape, shorts=shorts, units=units, leftovers=leftovers, **shared
    )
    return Shorts(shorts, units)


def _find_tops(engine: Engine, floats: Array) -> Array:
    """The largest size in each row, as the bits of a float64."""
    (n_rows, n_columns), tops = floats.shape, engine.arrays.zeros(len(floats), np.uint64)
    _kernel("find_tops", floats)(
        engine,
        (n_rows, count_chunks(n_columns)),
        cost=elementwise.CHUNK_ROWS,
        floats=floats,
        tops=tops,
        n_columns=n_columns,
    )
    return tops


def _kernel(name: str, floats: Array) -> elementwise.Elementwise:
    """The version of a kernel for floats of that size."""
    return elementwise.KERNELS[f"{name}_{8 * floats.itemsize}"]
