"""An output is float64 (n_samples, n_cells, n_targets, 2): means and variances, in a Scale's units.

All arithmetic here is one correctly rounded operation at a time, in a fixed order, so NumPy and
CuPy agree bit for bit.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce
from operator import add
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from ..engines.base import Engine
from ..engines.cpu import CpuEngine
from ..trees.answers import Answers
from ..trees.arrays import Trees
from ..trees.binning import Bins
from ..trees.placement import module_of, to_host
from ..trees.records import Array
from ..trees.scale import TOP_UNIT, Scale
from ..trees.seeds import Seed
from ..trees.training import TrainingSet
from ..trees.view import View
from .base import Marker

LOW_BITS = 30  # see Moments in kernels/common/combining.h


def normals(means: Array, variances: Array) -> Array:
    return module_of(means).concatenate([means[..., None], variances[..., None]], axis=-1)


def normals_of_moments(moments: Array) -> Array:
    weights, sums, high, low = (moments[..., word].astype(np.float64) for word in range(4))
    means = sums / weights
    return normals(means, (high * 2.0**LOW_BITS + low) / weights - means * means)


@dataclass(frozen=True)
class Regression:
    scale: Scale
    bins: Bins  # of the targets: a prediction becomes the code of a target of that size
    entry_bytes = 16, 104

    @classmethod
    def fit(cls, answers: Answers, seed: Seed) -> Self:
        units = answers.fixed_targets.astype(np.float64)[:, None]
        return cls(answers.scale, Bins.fit(CpuEngine(1), units, seed))

    @property
    def width(self) -> int:
        return len(self.scale.units)

    def evaluate(self, engine: Engine, trees: Trees, view: View, folds: Array | None) -> Array:
        return normals_of_moments(engine.sum_targets(trees, view, folds))

    def what_remains(self, training: TrainingSet, vote: Array) -> TrainingSet:
        """The vote's errors. Trees that learned the targets again would mostly copy the vote."""
        assert training.targets is not None
        errors = training.targets.astype(np.float64) - vote[:, 0, :, 0]
        units = ((errors + (TOP_UNIT + 1)) / 2).clip(0, TOP_UNIT).astype(np.uint32, order="C")
        return replace(training, targets=units, residuals=True)

    def building_on(self, vote: Array, output: Array) -> Array:
        arrays, means = module_of(vote), vote[..., 0] + (output[..., 0] * 2 - TOP_UNIT)
        within = arrays.minimum(means.clip(0, TOP_UNIT), arrays.asarray(self.scale.tops))
        return normals(within, output[..., 1] * 4)

    def vectors(self, engine: Engine, output: Array) -> Array:
        return self.scale.to_targets(output[..., 0])

    def encode(self, engine: Engine, output: Array, codes: Array) -> None:
        codes[...] = engine.bin(output[..., 0], self.bins.edges).reshape(len(codes), -1)

    def vote(self, engine: Engine, outputs: Sequence[Array]) -> Array:
        """The members' mixture: their disagreement adds to its variance."""
        mean = reduce(add, outputs) / len(outputs)
        gaps = (output[..., 0] - mean[..., 0] for output in outputs)
        ambiguity = reduce(add, (gap * gap for gap in gaps)) / len(outputs)
        return normals(mean[..., 0], mean[..., 1] + ambiguity)

    def marker(self, engine: Engine, answers: Answers) -> Marker:
        """Scores by R², so that `tol` means the same at any scale."""
        units, fixed = np.rint(self.scale.to_units(answers.y_columns)), answers.fixed_weights
        shares = np.full(len(units), 1 / len(units)) if fixed is None else fixed / fixed.sum()
        gaps = units - np.average(units, axis=0, weights=fixed)
        variances = np.maximum(np.average(gaps**2, axis=0, weights=fixed), 1)
        truth, weights = engine.upload(units[:, None]), engine.upload(shares[:, None, None])

        def squared_error(output: Array) -> Array:
            misses = output[..., 0] - truth
            return _sum_rows(misses * misses * weights)

        def mark(outputs: Sequence[Array]) -> tuple[float, NDArray[np.float64]]:
            errors = to_host(engine.arrays.concatenate([squared_error(own) for own in outputs]))
            score = 1 - np.mean(errors[0] / variances)
            with np.errstate(over="ignore"):  # targets may be too large to square
                return float(score), (errors * self.scale.units * self.scale.units).mean(axis=1)

        return mark

    def output_of(self, vectors: NDArray[Any]) -> NDArray[np.float64]:
        means = self.scale.to_units(vectors[:, None])
        output: NDArray[np.float64] = normals(means, np.zeros_like(means))
        return output

    def overruled(self, vote: Array, output: Array) -> Array:
        return normals(output[..., 0], vote[..., 1])


def _sum_rows(values: Array) -> Array:
    """Folds the array in place: a library's own sum has a different order on each device."""
    while len(values) > 1:
        n_kept = (len(values) + 1) // 2
        values[: len(values) - n_kept] = values[: len(values) - n_kept] + values[n_kept:]
        values = values[:n_kept]
    return values[0].copy()  # a view would keep the rest alive
