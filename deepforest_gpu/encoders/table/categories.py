"""Numbers the values of a categorical column by their int64 keys, on an engine's device."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

from ... import defaults
from ...core import Array, Floats, State, read, read_array, require, to_host
from ...core.data import WHOLE, Shard
from ...engines import Engine, elementwise
from .category_warnings import warn_of_unseen

MAX_RANKED = 255  # more categories than this get statistics but no ranks. Saved models rely on it


@dataclass(frozen=True)
class ColumnCategories:
    """The values that one column took in training, and how many rows had each."""

    column: int
    values: Floats  # ascending. Missing values are a category too, and come last
    counts: NDArray[np.int64]

    @classmethod
    def fit(
        cls, engine: Engine, column: int, values: Array, is_counted: Array, shard: Shard = WHOLE
    ) -> tuple[Self, Array]:
        """Finds the categories, and each row's. `values` is (n_samples, 1), on the device."""
        keys = engine.arrays.empty(len(values), np.int64)
        elementwise.key_values(engine, len(keys), table=values, keys=keys)
        keys = distinct_keys(engine, keys, shard)
        categories = _find_categories(engine, values, keys, engine.arrays.zeros(1, np.uint64))
        counts = count_places(engine, categories, len(keys), is_counted, shard).clip(1)
        return cls(column, _reorder_bits(to_host(keys)).view(np.float64), counts), categories

    @property
    def is_identifier(self) -> bool:
        """Whether the column is like an ID: it has many values, and none repeats."""
        counts = self.counts[~np.isnan(self.values)]
        return len(counts) >= defaults.tables.MIN_IDENTIFIERS and bool((counts == 1).all())

    @property
    def is_ranked(self) -> bool:
        return len(self.values) <= MAX_RANKED

    def find(self, engine: Engine, values: Array, any_unseen: Array) -> Array:
        """Returns each value's category, or -1. Sets `any_unseen` if `warn_of_unseen` is due."""
        return _find_categories(engine, values, engine.resident(self._keys), any_unseen)

    def warn_of_unseen(self, values: Floats, name: str) -> None:
        # New text has been warned of by its spelling, and comes as -1.
        unseen = values[~np.isin(values, self.values) & ~np.isnan(values) & (values != -1)]
        # A row is about as likely to be new as a training row was to be alone in its category.
        expected = float(np.count_nonzero(self.counts == 1) / self.counts.sum())
        shown = np.unique(unseen).astype(np.float64).tolist()
        warn_of_unseen(name, shown, len(unseen), len(values), expected)

    def write_ranks(self, engine: Engine, categories: Array, ranks: Array) -> None:
        """Writes each category's rank, which is missing if fewer than two training rows had it."""
        look_up(engine, engine.resident(self._ranks), categories, ranks, np.nan)

    @cached_property
    def _keys(self) -> NDArray[np.int64]:
        """See category_key in kernels/elementwise/categories.h."""
        alike = np.where(np.isnan(self.values), np.nan, self.values + 0.0)
        return _reorder_bits(alike.view(np.int64))

    @cached_property
    def _ranks(self) -> NDArray[np.float32]:
        is_kept = (self.counts > 1) & ~np.isnan(self.values)
        return np.where(is_kept, is_kept.cumsum(), np.nan).astype(np.float32)[:, None]

    def to_state(self) -> State:
        return {"column": self.column, "values": self.values, "counts": self.counts}

    @classmethod
    def from_state(cls, state: State) -> Self:
        values = read_array(state, "values", np.float64, None)
        counts = read_array(state, "counts", np.int64, len(values))
        require(len(values) and counts.min() > 0, "categories")
        return cls(read(state, "column", int), values, counts)


def _reorder_bits(words: NDArray[np.int64]) -> NDArray[np.int64]:
    """Turns the bits of floats into integers that sort in the same order, or back again."""
    return np.where(words < 0, words ^ (2**63 - 1), words)


def _find_categories(engine: Engine, values: Array, keys: Array, any_unseen: Array) -> Array:
    categories = engine.arrays.empty(len(values), np.int32)
    elementwise.find_levels(
        engine,
        len(categories),
        cost=len(keys).bit_length(),
        table=values,
        keys=keys,
        levels=categories,
        any_unseen=any_unseen,
        n_keys=len(keys),
    )
    return categories


def distinct_keys(engine: Engine, keys: Array, shard: Shard = WHOLE) -> Array:
    """Returns all peers' distinct keys in ascending order. It sorts the given array in place."""
    keys.sort()
    listed, count = engine.arrays.empty(len(keys), np.int64), engine.arrays.zeros(1, np.uint32)
    elementwise.list_distinct(engine, len(keys), keys=keys, distinct=listed, n_distinct=count)
    distinct = listed[: int(to_host(count)[0])].copy()
    if shard.is_split:
        return engine.upload(np.unique(np.concatenate(shard.peers.all_gather(to_host(distinct)))))
    distinct.sort()
    return distinct


def count_places(
    engine: Engine, places: Array, n_places: int, is_counted: Array, shard: Shard = WHOLE
) -> NDArray[np.int64]:
    """Returns `np.bincount(places[is_counted])`, over all peers and on the host."""
    counts = engine.arrays.zeros(n_places, np.uint32)
    elementwise.count_places(
        engine, len(places), places=places, is_counted=is_counted, counts=counts
    )
    return to_host(shard.all_reduce(counts)).astype(np.int64)


def look_up(engine: Engine, table: Array, places: Array, values: Array, fallback: float) -> None:
    """`values[...] = table[places].T`, in float32. A place of -1 gives the fallback."""
    elementwise.look_up(
        engine, values.shape, places=places, table=table, values=values, fallback=fallback
    )
