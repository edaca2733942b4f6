"""The values that a categorical column took in training."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

from .. import defaults
from ..utils import State, read, read_array, require
from .categories import Floats, Indices
from .doubts import warn_of_unseen

MAX_RANKED = 255  # a column of more levels gives only its statistics. Saved models depend on it


@dataclass(frozen=True)
class Levels:
    column: int
    values: Floats  # ascending. Missing values are a level too, and come last
    counts: Indices

    @classmethod
    def fit(cls, column: int, values: Floats) -> Self:
        return cls(column, *np.unique(values, return_counts=True))

    @property
    def names_rows(self) -> bool:
        """Whether it is an identifier: no value repeats."""
        counts = self.counts[~np.isnan(self.values)]
        return len(counts) >= defaults.MIN_IDENTIFIERS and bool((counts == 1).all())

    @property
    def is_ranked(self) -> bool:
        return len(self.values) <= MAX_RANKED

    def indices(self, values: Floats, name: str | None = None) -> Indices:
        """Each value's level, or -1 if it is new. Given the column's name, it warns of many."""
        places = np.minimum(np.searchsorted(self.values, values), len(self.values) - 1)
        is_missing = np.isnan(values)
        is_known = (self.values[places] == values) | is_missing & np.isnan(self.values[-1])
        # New text has been warned of by its spelling, and comes as -1.
        if name and len(unseen := values[~is_known & ~is_missing & (values != -1)]):
            expected = float(np.count_nonzero(self.counts == 1) / self.counts.sum())
            warn_of_unseen(name, np.unique(unseen).tolist(), len(unseen), len(values), expected)
        return np.where(is_known, places, -1)

    def ranks(self, indices: Indices) -> NDArray[np.float32]:
        """Each level's place in order. It is missing for a level that one row had, or none."""
        return self._ranks[indices]

    @cached_property
    def _ranks(self) -> NDArray[np.float32]:
        is_kept = (self.counts > 1) & ~np.isnan(self.values)
        return np.append(np.where(is_kept, is_kept.cumsum(), np.nan), np.nan).astype(np.float32)

    def to_state(self) -> State:
        return {"column": self.column, "values": self.values, "counts": self.counts}

    @classmethod
    def from_state(cls, state: State) -> Self:
        values = read_array(state, "values", np.float64, None)
        counts = read_array(state, "counts", np.int64, len(values))
        require(len(values) and counts.min() > 0, "categories")
        return cls(read(state, "column", int), values, counts)
