"""What a category says about the target: its smoothed mean, and its count."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from .. import defaults
from ..utils import State, read_array, require
from ..utils.state import read_list

Floats = NDArray[np.float64]
Indices = NDArray[np.int64]


@dataclass(frozen=True)
class Responses:
    """What the statistics are of, and the folds that keep a row's own out of its value."""

    values: Floats  # (n_samples, n_responses): standardised targets, or whether each class is right
    weights: Floats  # with mean 1
    folds: Indices

    def means(
        self, levels: Indices, n_levels: int, values: Floats | None = None
    ) -> tuple[Floats, Floats]:
        """Each level's mean less the prior, shrunk towards 0; and each row's, without its fold."""
        values = self.values if values is None else values
        n_folds = int(self.folds.max()) + 1
        cells = levels * n_folds + self.folds

        def by_cell(terms: Floats) -> tuple[Floats, Floats, Floats]:
            """The sums by level, each row's level's outside its fold, and all outside each fold."""
            sums = np.bincount(cells, terms, n_levels * n_folds).reshape(n_levels, n_folds)
            totals = sums.sum(axis=1)
            return totals, totals[levels] - sums.ravel()[cells], totals.sum() - sums.sum(axis=0)

        sizes, other_sizes, fold_sizes = by_cell(self.weights)
        whole, held_out = [], []
        for column in values.T:
            sums, other_sums, fold_sums = by_cell(self.weights * column)
            priors = (fold_sums / np.maximum(fold_sizes, 1e-12))[self.folds]
            whole.append(
                (sums - sizes * (sums.sum() / sizes.sum())) / (sizes + defaults.PRIOR_ROWS)
            )
            held_out.append(
                (other_sums - other_sizes * priors) / (other_sizes + defaults.PRIOR_ROWS)
            )
        return np.transpose(whole), np.transpose(held_out)


@dataclass(frozen=True)
class CategoryTable:
    """The statistics of one column's levels, or of a pair's. An unseen level gets zeros."""

    columns: list[int]  # among the categorical ones
    keys: Indices  # ascending: see `joint_keys`
    rows: NDArray[np.float32]  # by key: its means; and with many keys, the root of its count

    @classmethod
    def fit(
        cls, columns: list[int], keys: Indices, responses: Responses, is_counted: NDArray[np.bool_]
    ) -> tuple[Self, NDArray[Any]]:
        """Also returns the training rows' values. A row's count is of the others of its level."""
        distinct, levels = np.unique(keys, return_inverse=True)
        counts = np.bincount(levels[is_counted], minlength=len(distinct)).clip(1)
        means, held_out = responses.means(levels, len(distinct))
        if len(distinct) >= defaults.MIN_COUNTED_LEVELS:
            means = np.column_stack([means, np.sqrt(counts)])
            held_out = np.column_stack([held_out, np.sqrt(counts - 1)[levels]])
        return cls(columns, distinct, means.astype(np.float32, order="C")), held_out.astype(
            np.float32
        )

    def look_up(self, keys: Indices) -> NDArray[np.float32]:
        places = np.minimum(np.searchsorted(self.keys, keys), len(self.keys) - 1)
        return np.asarray(self.rows[places] * (self.keys[places] == keys)[:, None])

    def to_state(self) -> State:
        return {"columns": self.columns, "keys": self.keys, "rows": self.rows}

    @classmethod
    def from_state(cls, state: State, n_columns: int) -> Self:
        columns, keys = read_list(state, "columns", int), read_array(state, "keys", np.int64, None)
        require(
            0 < len(columns) < 3 and all(0 <= one < n_columns for one in columns) and len(keys),
            "categories",
        )
        return cls(columns, keys, read_array(state, "rows", np.float32, len(keys), None))


def joint_keys(levels: list[Indices], columns: list[int]) -> Indices:
    """One number for each combination of levels. It is negative if any of them is unseen, or -1."""
    first, *others = (levels[column] for column in columns)
    return first << 31 | others[0] if others else first


def choose_pairs(levels: list[Indices], responses: Responses) -> list[list[int]]:
    """The pairs of columns whose means explain most of what those of single columns leave."""
    sizes = [int(column.max()) + 1 for column in levels]
    widest = sorted(
        np.argsort(np.negative(sizes), kind="stable")[: defaults.PAIRED_COLUMNS].tolist()
    )
    pairs = [
        [first, second]
        for first in widest
        for second in widest
        if first < second and sizes[first] * sizes[second] >= defaults.MIN_PAIR_LEVELS
    ]
    if not pairs:
        return []
    residuals = responses.values - np.average(responses.values, 0, responses.weights)
    for column, size in zip(levels, sizes, strict=True):
        residuals = residuals - _explained(responses, column, size, residuals)[0]
    merits = []
    for pair in pairs:
        distinct, joint = np.unique(joint_keys(levels, pair), return_inverse=True)
        merits.append(_explained(responses, joint, len(distinct), residuals)[1])
    best = np.argsort(np.negative(merits), kind="stable")[: defaults.MAX_PAIRS]
    return [pairs[index] for index in best if merits[index] > defaults.MIN_PAIR_MERIT]


def _explained(
    responses: Responses, levels: Indices, n_levels: int, residuals: Floats
) -> tuple[Floats, float]:
    """The best multiple of the held-out means, and its significance in standard errors."""
    _, means = responses.means(levels, n_levels, residuals)
    terms = (means * residuals).sum(axis=1) * responses.weights
    size = ((means * means).sum(axis=1) * responses.weights).sum()
    factor = np.clip(terms.sum() / (size or 1), 0, 1)
    return means * factor, float(terms.sum() / (np.sqrt(np.square(terms).sum()) or 1))
