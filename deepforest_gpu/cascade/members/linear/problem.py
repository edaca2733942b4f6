"""What the solvers are given, and what they find."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from ....core import Array, Buffer, Floats
from ....core.data import Shard
from ....engines import Engine, gather_rows

# An intercept is a column of this squared size, in every row. That is so large that it has
# next to no penalty.
INTERCEPT = 10.0
_BY_ROW = "targets", "sample_weights", "folds"


class RidgeSize(NamedTuple):
    """The sizes on which a solver's memory depends, and the matrices of its Solution."""

    n_samples: int
    n_columns: int
    n_outputs: int
    n_folds: int

    @property
    def weights(self) -> Buffer:
        """Declares the weights, or the covariances, which have the same shape."""
        return Buffer((self.n_outputs, self.n_columns), np.float64)

    @property
    def held_out(self) -> Buffer:
        return Buffer((self.n_samples, self.n_outputs), np.float64)


@dataclass(frozen=True)
class Problem:
    """The loss is the weighted squared errors, plus penalty * `unit` * the squared weights."""

    targets: Floats  # (n_samples, n_outputs)
    sample_weights: Floats  # with mean 1
    folds: NDArray[np.uint32]
    penalties: Floats  # of which the one with the least held-out error is taken
    unit: float  # the mean squared length of a row of the design

    def __getitem__(self, rows: NDArray[np.intp]) -> Self:
        return replace(self, **{name: getattr(self, name)[rows] for name in _BY_ROW})

    def gathered(self, engine: Engine, shard: Shard) -> Self:
        """The problem of all rows, of which each peer has given its own."""
        parts = {name: gather_rows(engine, shard, getattr(self, name)) for name in _BY_ROW}
        return replace(self, **parts)

    def size(self, n_columns: int) -> RidgeSize:
        n_samples, n_outputs = self.targets.shape
        return RidgeSize(n_samples, n_columns, n_outputs, 1 + int(self.folds.max()))

    @cached_property
    def means(self) -> Floats:
        sums = np.einsum("n,nk->k", self.sample_weights, self.targets)
        return np.asarray(sums / self.sample_weights.sum())

    @property
    def weighted_targets(self) -> Floats:
        """The centred targets times the samples' weights, as (n_outputs, n_samples) in C order."""
        centred: Floats = np.subtract(self.targets.T, self.means[:, None], order="C")
        centred *= self.sample_weights
        return centred

    def fold_rows(self) -> list[NDArray[np.intp]]:
        """Returns the rows of each fold that is not empty."""
        by_fold = (np.flatnonzero(self.folds == fold) for fold in range(self.folds.max() + 1))
        return [rows for rows in by_fold if len(rows)]


@dataclass(frozen=True)
class Solution:
    """The model of all samples, and each sample's scores from a model without its fold.

    The three matrices are float64 in C order, on the engine's device.
    """

    weights: Array  # (n_outputs, n_columns)
    intercepts: Floats
    penalty: float
    held_out: Array  # (n_samples, n_outputs), of this peer's rows
    covariances: Array  # `weighted_targets` times the design
    # A sample's share in its own fit, summed: what each column of noise seems to explain, for each
    # unit of its variance.
    self_fit: float = 0.0
