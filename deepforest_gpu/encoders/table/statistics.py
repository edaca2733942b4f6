"""What a category says about the target: its smoothed mean, and its count.

`categories` holds, for each column, every row's category as an int32 on the engine's device, or -1
if it is new. A row's place is the index of its category, or pair of categories, in a table.
"""

from dataclasses import dataclass
from itertools import combinations
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from ... import defaults
from ...core import Array, State, read_array, read_list, require, to_host
from ...engines import Engine, elementwise
from .categories import count_places, distinct_keys, look_up
from .responses import Responses


class Chosen(NamedTuple):
    """Categorical columns that are to get a table of statistics."""

    columns: list[int]
    is_used: NDArray[np.bool_] | None = None  # by each fold's model, unless all of them use it


@dataclass(frozen=True)
class CategoryTable:
    """The statistics of the categories of one column, or of two together. A new one gets zeros."""

    columns: list[int]  # among the categorical ones
    keys: NDArray[np.int64]  # ascending: see LevelPair in kernels/elementwise/categories.h
    rows: NDArray[np.float32]  # each key's means and, if there are many keys, the root of its count

    @classmethod
    def fit(
        cls,
        chosen: Chosen,
        categories: list[Array],
        responses: Responses,
        is_counted: Array,
        by_fold: Array,
    ) -> tuple[Self, Array]:
        """Returns the table, and the training rows' statistics as (n_statistics, n_samples).

        A row's means leave out its fold, and its count is of the other rows of its category.
        `by_fold`, of shape (n_folds, n_responses * n_samples), gets the means that each fold's
        model learns from.
        """
        engine, n_responses, columns = responses.engine, len(responses.values), chosen.columns
        keys, places = _number_rows(responses, categories, columns)
        has_counts = len(keys) >= defaults.tables.MIN_COUNTED_CATEGORIES
        means = engine.arrays.empty((n_responses, len(keys)), np.float64)
        values = engine.arrays.empty((n_responses + has_counts, len(places)), np.float32)
        is_used = None if chosen.is_used is None else engine.upload(chosen.is_used.view(np.uint8))
        held_out = responses.held_out_means(places, len(keys), means, is_used)
        engine.copy(held_out[0], values[:n_responses])
        engine.copy(held_out[1:].reshape(by_fold.shape), by_fold)
        rows = np.empty((len(keys), len(values)), np.float32)
        rows[:, :n_responses] = to_host(means).T
        if has_counts:
            counts = count_places(engine, places, len(keys), is_counted, responses.shard).clip(1)
            rows[:, -1], others = np.sqrt(counts), np.sqrt(counts - 1).astype(np.float32)
            look_up(engine, engine.upload(others[:, None]), places, values[-1:], 0)
        return cls(columns, to_host(keys), rows), values

    def transform(self, engine: Engine, categories: list[Array], values: Array) -> None:
        """Fills in the values of new rows, in the form that `fit` gives."""
        places = _find_places(engine, categories, self.columns, engine.resident(self.keys))
        look_up(engine, engine.resident(self.rows), places, values, 0)

    def to_state(self) -> State:
        return {"columns": self.columns, "keys": self.keys, "rows": self.rows}

    @classmethod
    def from_state(cls, state: State, n_columns: int) -> Self:
        columns, keys = read_list(state, "columns", int), read_array(state, "keys", np.int64, None)
        require(len(keys) and len(columns) in (1, 2), "categories")
        require(all(0 <= one < n_columns for one in columns), "categories")
        return cls(columns, keys, read_array(state, "rows", np.float32, len(keys), None))


def _pair(categories: list[Array], columns: list[int]) -> dict[str, Array]:
    first, *others = (categories[column] for column in columns)
    return {"first": first, "second": others[0] if others else None}


def _find_places(engine: Engine, categories: list[Array], columns: list[int], keys: Array) -> Array:
    places = engine.arrays.empty(len(categories[0]), np.int32)
    elementwise.find_places(
        engine,
        len(places),
        cost=len(keys).bit_length(),
        levels=_pair(categories, columns),
        keys=keys,
        places=places,
        n_keys=len(keys),
    )
    return places


def _number_rows(
    responses: Responses, categories: list[Array], columns: list[int]
) -> tuple[Array, Array]:
    """Returns the ascending keys of the combinations that occur, and each row's place."""
    engine = responses.engine
    keys = engine.arrays.empty(len(categories[0]), np.int64)
    elementwise.key_levels(engine, len(keys), levels=_pair(categories, columns), keys=keys)
    keys = distinct_keys(engine, keys, responses.shard)
    return keys, _find_places(engine, categories, columns, keys)


def choose_pairs(categories: list[Array], sizes: list[int], responses: Responses) -> list[Chosen]:
    """Chooses the pairs of columns that best explain what single columns leave unexplained.

    `sizes` are the columns' numbers of categories. Each fold chooses by its own training rows,
    since a pair that was picked for agreeing with held-out labels would flatter the model.
    """
    widest = np.argsort(np.negative(sizes), kind="stable")[: defaults.tables.PAIRED_COLUMNS]
    pairs = [
        [first, second]
        for first, second in combinations(sorted(widest.tolist()), 2)
        if sizes[first] * sizes[second] >= defaults.tables.MIN_PAIR_CATEGORIES
    ]
    if not pairs:
        return []
    residuals = responses.centred()
    for column, size in zip(categories, sizes, strict=True):
        residuals.subtract_explained(column, size)
    merits = []
    for pair in pairs:
        keys, places = _number_rows(responses, categories, pair)
        merits.append(residuals.merits(places, len(keys)))
    pays = np.array(merits) > defaults.tables.MIN_PAIR_MERIT
    best = [one for one in np.argsort(-np.max(merits, axis=1), kind="stable") if pays[one].any()]
    return [
        Chosen(pairs[one], None if pays[one].all() else pays[one])
        for one in best[: defaults.tables.MAX_PAIRS]
    ]
