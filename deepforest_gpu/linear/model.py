"""A fitted linear model, whose weights are integers so that it predicts the same bits anywhere."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from ..engines import Engine
from ..utils import Array, State, read_array, require
from ..utils.arrays import slices
from .columns import Columns, Scales
from .design import TOP_SHORT, Design, as_shorts
from .problem import Floats

CODES_AT_ONCE = {"cpu": 2**24, "cuda": 2**28}
RARE_MEAN = 64.0  # keeps a slope finite where a leaf is hardly ever reached


@dataclass(frozen=True)
class LinearModel:
    scales: Scales
    weights: NDArray[np.int16]  # (n_outputs, n_columns)
    units: Floats  # (n_outputs,): the size of a weight of 1
    intercepts: Floats

    @classmethod
    def of(cls, scales: Scales, weights: Floats, intercepts: Floats) -> Self:
        shorts, units = as_shorts(weights)
        return cls(scales, shorts, units[:, 0], intercepts)

    @property
    def count_slopes(self) -> Floats:
        """In proportion to how each score changes with a leaf's share, whose root a code is."""
        means, factors = self.scales.T
        return np.asarray(self.weights * self.units[:, None] * (factors / (means + RARE_MEAN)))

    def rescaled(self, factor: float, offsets: Floats) -> Self:
        """The model whose scores are these times `factor`, plus `offsets`."""
        return replace(
            self, units=self.units * factor, intercepts=self.intercepts * factor + offsets
        )

    def scores(self, engine: Engine, columns: Columns) -> Array:
        """Of type float64 and shape (n_samples, n_outputs), on the engine's device."""
        design, (n_samples, n_columns) = Design(engine, columns, self.scales), columns.shape
        weights = engine.upload(self.weights)
        n_codes = min(CODES_AT_ONCE[engine.device.partition(":")[0]], engine.memory_budget / 4)
        scores = engine.arrays.empty((n_samples, len(weights)), np.float64)
        for rows in slices(n_samples, max(1, int(n_codes // n_columns // columns.item_bytes))):
            scores[rows] = design.multiply(weights, design.rows(rows)).T
        return scores * engine.upload(self.units) + engine.upload(self.intercepts)

    def to_state(self) -> State:
        parts = {"scales": self.scales, "weights": self.weights, "units": self.units}
        return parts | {"intercepts": self.intercepts}

    @classmethod
    def from_state(cls, state: State, n_columns: int, n_outputs: int, of_counts: bool) -> Self:
        scales = read_array(state, "scales", np.int16 if of_counts else np.float32, n_columns, 2)
        weights = read_array(state, "weights", np.int16, n_outputs, n_columns)
        units, intercepts = (
            read_array(state, key, np.float64, n_outputs) for key in ("units", "intercepts")
        )
        require(
            n_columns and (scales.min() >= 0 or not of_counts) and weights.min() >= -TOP_SHORT,
            "weights",
        )
        require((np.abs([units, intercepts]) < 1e30).all(), "weights")
        return cls(scales, weights, units, intercepts)
