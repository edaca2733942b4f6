"""Fitted boosted trees, and what their sums mean."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from ..data import View
from ..engines import Engine
from ..trees.boosted import BoostedTrees
from ..utils import Array, State, abi, get_namespace, read, read_array, require

WHOLE_MARGIN = 2**abi.MARGIN_BITS


@dataclass(frozen=True)
class Booster:
    """A score is `offsets + scales * margin`, or with `is_exponential` has 2**margin there."""

    trees: BoostedTrees
    offsets: NDArray[np.float64]  # by score. Two classes have two scores, of one margin
    scales: NDArray[np.float64]
    is_exponential: bool

    @property
    def n_rounds(self) -> int:
        return len(self.trees.covers)

    def scores(self, engine: Engine, view: View, folds: Array | None) -> Array:
        """Of type float64, (n_samples, n_scores). With `folds` they are held out."""
        n_models = self.trees.covers.shape[1] if folds is None else 1
        margins = engine.sum_margins(self.trees, view, folds).astype(np.float64)
        margins /= n_models * WHOLE_MARGIN
        margins = _power_of_two(margins) if self.is_exponential else margins
        return margins * engine.upload(self.scales) + engine.upload(self.offsets)

    def to_state(self) -> State:
        link = {
            "offsets": self.offsets,
            "scales": self.scales,
            "is_exponential": self.is_exponential,
        }
        return self.trees.to_state() | link

    @classmethod
    def from_state(cls, state: State, n_features: int, n_classes: int, n_targets: int) -> Self:
        trees = BoostedTrees.from_state(state, n_features, count_outputs(n_classes, n_targets))
        offsets, scales = (
            read_array(state, key, np.float64, n_classes + n_targets)
            for key in ("offsets", "scales")
        )
        require((np.abs([offsets, scales]) < 1e100).all(), "boosted trees")
        return cls(trees, offsets, scales, read(state, "is_exponential", bool))


def count_outputs(n_classes: int, n_targets: int) -> int:
    """The trees that a model grows in each round."""
    return n_targets or (n_classes if n_classes > 2 else 1)


def _power_of_two(exponents: Array) -> Array:
    """From plain arithmetic, since NumPy's and CuPy's own differ in the last place."""
    arrays, exponents = get_namespace(exponents), exponents.clip(-60.0, 60.0)
    wholes, series = arrays.floor(exponents), 1.0
    for term in range(12, 0, -1):
        series = 1 + series * (exponents - wholes) * (0.6931471805599453 / term)
    return arrays.ldexp(series, wholes.astype(np.int32))
