"""Divides the training rows into parts, which stay out of their own category statistics."""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from ... import defaults
from ...core import Array, Seed


class RowParts(NamedTuple):
    """The fields of RowParts, in kernels/elementwise/categories.h."""

    by_row: Array  # int32
    n_parts: int
    n_folds: int = 0  # whose models each get statistics of their own
    fold_parts: int = 1
    in_time_order: bool = False

    @classmethod
    def at_random(cls, groups: NDArray[np.intp], seed: Seed) -> Self:
        """Parts for one model of all rows. The rows of a group share a part."""
        return cls(
            _deal(groups, defaults.tables.STATISTIC_FOLDS, seed), defaults.tables.STATISTIC_FOLDS
        )

    @classmethod
    def within_folds(cls, folds: NDArray[np.uint32], groups: NDArray[np.intp], seed: Seed) -> Self:
        """Splits each fold, so that its model's statistics can leave it out as a whole."""
        n_folds = int(folds.max()) + 1
        fold_parts = -(-defaults.tables.STATISTIC_FOLDS // n_folds)
        by_row = folds.astype(np.int32) * fold_parts + _deal(groups, fold_parts, seed)
        return cls(by_row, n_folds * fold_parts, n_folds, fold_parts)

    @classmethod
    def of_periods(cls, periods: NDArray[np.uint32]) -> Self:
        """The last period, which judges the model, is part 0. Earlier runs of rows count up."""
        n_earlier, n_runs = (
            int(np.searchsorted(periods, periods[-1])),
            defaults.tables.STATISTIC_FOLDS,
        )
        by_row = np.zeros(len(periods), np.int32)
        by_row[:n_earlier] = n_runs - np.arange(n_earlier) * n_runs // max(1, n_earlier)
        return cls(by_row, n_runs + 1, in_time_order=True)


def _deal(groups: NDArray[np.intp], n_parts: int, seed: Seed) -> NDArray[np.int32]:
    return (seed.permutation(int(groups.max()) + 1) % n_parts).astype(np.int32)[groups]
