"""Between targets and the fixed-point units in which kernels sum them."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from .placement import module_of
from .records import Array

TOP_UNIT = 2**30


@dataclass(frozen=True)
class Scale:
    """Each target starts at zero, and all get the same deviation, so that each counts alike."""

    lows: NDArray[np.float64]
    units: NDArray[np.float64]  # zero for a constant target
    tops: NDArray[np.float64]  # the highest of each, in units
    deviation: float  # in units

    @classmethod
    def fit(cls, targets: NDArray[np.float64]) -> Self:
        lows, spans = targets.min(axis=0), np.ptp(targets, axis=0)
        if not spans.any():
            return cls(lows, spans, spans, 1.0)
        deviations = ((targets - lows) / np.where(spans, spans, 1)).std(axis=0)
        least = deviations[spans > 0].min()
        tops = TOP_UNIT * (least / np.where(spans, deviations, np.inf))
        return cls(lows, spans / np.where(spans, tops, 1), np.rint(tops), float(least * TOP_UNIT))

    def to_units(self, targets: NDArray[np.float64]) -> NDArray[np.float64]:
        return (targets - self.lows) / np.where(self.units, self.units, 1)

    def to_targets(self, units: Array) -> Array:
        """The last axis is the targets'."""
        return self.to_distances(units) + module_of(units).asarray(self.lows)

    def to_distances(self, units: Array) -> Array:
        return units * module_of(units).asarray(self.units)
