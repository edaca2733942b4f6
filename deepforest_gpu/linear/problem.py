"""What the solvers are given, and what they find."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

# An intercept is a column of this squared size, in every row. That is so large that it has
# next to no penalty.
INTERCEPT = 10.0


@dataclass(frozen=True)
class Problem:
    """The loss is the weighted squared errors, plus penalty * `unit` * the squared weights."""

    targets: Floats  # (n_samples, n_outputs)
    sample_weights: Floats  # with mean 1
    folds: NDArray[np.intp]
    penalties: Floats  # of which the one with the least held-out error is taken
    unit: float  # the mean squared length of a row of the design

    def __getitem__(self, rows: NDArray[np.intp]) -> Self:
        parts = {name: getattr(self, name)[rows] for name in ("targets", "sample_weights", "folds")}
        return replace(self, **parts)

    @property
    def means(self) -> Floats:
        return np.asarray(np.average(self.targets, axis=0, weights=self.sample_weights))

    @property
    def weighted_targets(self) -> Floats:
        """Less their means, and times the samples' weights: (n_outputs, n_samples)."""
        return (self.targets - self.means).T * self.sample_weights

    def fold_rows(self) -> list[NDArray[np.intp]]:
        return [np.flatnonzero(self.folds == fold) for fold in np.unique(self.folds)]


@dataclass(frozen=True)
class Solution:
    """The model of all samples, and each sample's scores from a model without its fold."""

    weights: Floats  # (n_outputs, n_columns)
    intercepts: Floats
    penalty: float
    held_out: Floats  # (n_samples, n_outputs)
    covariances: Floats  # `weighted_targets` times the design
    # A sample's share in its own fit, summed: what each column of noise seems to explain, for each
    # unit of its variance.
    self_fit: float = 0.0
