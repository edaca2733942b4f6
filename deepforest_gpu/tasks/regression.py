"""The task whose output is float64 (n_samples, n_cells, n_targets, 2): means and variances.

They are in a TargetQuantizer's units. All arithmetic here is one correctly rounded operation at a
time, in a fixed order, so NumPy and CuPy agree bit for bit.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce
from operator import add
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from ..data import TOP_UNIT, Bins, TargetQuantizer, Targets, TrainingSet, View
from ..engines import CpuEngine, Engine
from ..trees import Forest
from ..utils import Array, Seed, State, get_namespace, to_host
from .base import Metric
from .weighting import Vote, mean_weights

LOW_BITS = 30  # see Moments in kernels/common/combining.h


def stack_output(means: Array, variances: Array) -> Array:
    return get_namespace(means).concatenate([means[..., None], variances[..., None]], axis=-1)


def output_of_moments(moments: Array) -> Array:
    """The mean and variance of the mixture of leaves, from an engine's "sum_targets"."""
    weights, sums, high, low = (moments[..., word].astype(np.float64) for word in range(4))
    means = sums / weights
    return stack_output(means, (high * 2.0**LOW_BITS + low) / weights - means * means)


@dataclass(frozen=True)
class Regression:
    quantizer: TargetQuantizer
    bins: Bins  # of the targets: a prediction gets the code of a target of that size

    name: ClassVar = "regression"
    adds_up: ClassVar = True
    vector_dtype: ClassVar[type] = np.float64  # targets can be far from zero, or beyond float32
    # Two floats; and four words of moments, their floats, and five more floats on the way.
    entry_bytes: ClassVar = 2 * 8, (4 + 4 + 5) * 8

    @classmethod
    def fit(cls, targets: Targets, seed: Seed) -> Self:
        units = targets.fixed_values.astype(np.float64)[:, None]
        return cls(targets.quantizer, Bins.fit(CpuEngine(1), units, seed.child("target bins")))

    @property
    def width(self) -> int:
        return len(self.quantizer.units)

    @property
    def sizes(self) -> tuple[int, int]:
        return 0, self.width

    def evaluate(self, engine: Engine, forest: Forest, view: View, folds: Array | None) -> Array:
        return output_of_moments(engine.evaluate("sum_targets", forest, view, folds))

    def residuals(self, training: TrainingSet, vote: Array) -> TrainingSet:
        """The vote's errors. Trees that learned the targets again would mostly copy the vote."""
        assert training.fixed_values is not None
        errors = training.fixed_values.astype(np.float64) - vote[:, 0, :, 0]
        units = ((errors + (TOP_UNIT + 1)) / 2).clip(0, TOP_UNIT).astype(np.uint32, order="C")
        return replace(training, fixed_values=units, residuals=True)

    def add_to_previous(self, vote: Array, output: Array) -> Array:
        arrays = get_namespace(vote)
        means = vote[..., 0] + (output[..., 0] * 2 - TOP_UNIT)
        in_range = arrays.minimum(means.clip(0, TOP_UNIT), arrays.asarray(self.quantizer.tops))
        return stack_output(in_range, output[..., 1] * 4)

    def vectors(self, engine: Engine, output: Array) -> Array:
        return self.quantizer.to_targets(output[..., 0])

    def output_of(self, vectors: NDArray[Any]) -> Any:
        means = self.quantizer.to_units(vectors[:, None])
        return stack_output(means, np.zeros_like(means))

    def encode(self, engine: Engine, output: Array, codes: Array) -> None:
        codes[...] = engine.bin(output[..., 0], self.bins.edges).reshape(len(codes), -1)

    def score_targets(self, targets: Targets) -> NDArray[np.float64]:
        return np.asarray(targets.fixed_values / self.quantizer.deviation)

    def score_scale(
        self, held_out: NDArray[np.float64], targets: Targets
    ) -> tuple[float, NDArray[np.float64]]:
        return self.quantizer.deviation, np.zeros(self.width)

    def output_of_scores(self, engine: Engine, scores: Array) -> Array:
        return stack_output(scores[:, None], engine.arrays.zeros_like(scores[:, None]))

    def vote(self, engine: Engine, outputs: Sequence[Array], vote: Vote) -> Array:
        """The members' mixture: their disagreement adds to its variance."""
        weights = vote.weights
        voters = [pair for pair in zip(outputs, weights, strict=True) if pair[1]]
        mean = reduce(add, (output * weight for output, weight in voters)) / sum(weights)
        gaps = ((output[..., 0] - mean[..., 0], weight) for output, weight in voters)
        ambiguity = reduce(add, (gap * gap * weight for gap, weight in gaps)) / sum(weights)
        return stack_output(mean[..., 0], mean[..., 1] + ambiguity)

    def fit_vote(self, engine: Engine, targets: Targets, outputs: Sequence[Array]) -> Vote:
        fixed, join = targets.fixed_weights, engine.arrays.concatenate
        truth = engine.upload(np.rint(self.quantizer.to_units(targets.y_columns))[:, None])
        misses = join([output[..., 0] for output in outputs], axis=1) - truth
        weighted = (
            misses
            if fixed is None
            else misses * engine.upload(fixed[:, None, None].astype(np.float64))
        )
        rows = [_sum_rows(weighted * misses[:, index, None])[None] for index in range(len(outputs))]
        return Vote(mean_weights(to_host(join(rows)).sum(axis=2), len(targets)))

    def metric(self, engine: Engine, targets: Targets) -> Metric:
        """Scores by R², so that `tol` means the same at any scale."""
        units, fixed = np.rint(self.quantizer.to_units(targets.y_columns)), targets.fixed_weights
        fractions = np.full(len(units), 1 / len(units)) if fixed is None else fixed / fixed.sum()
        gaps = units - np.average(units, axis=0, weights=fixed)
        variances = np.maximum(np.average(gaps**2, axis=0, weights=fixed), 1)
        truth = engine.upload(units[:, None])
        weights = engine.upload(fractions[:, None, None])

        def squared_error(output: Array) -> Array:
            misses = output[..., 0] - truth
            return _sum_rows(misses * misses * weights)

        def score(outputs: Sequence[Array]) -> tuple[float, NDArray[np.float64]]:
            errors = to_host(engine.arrays.concatenate(list(map(squared_error, outputs))))
            explained = 1 - np.mean(errors[0] / variances)
            unit = self.quantizer.units
            with np.errstate(over="ignore"):  # targets may be too large to square
                return float(explained), (errors * unit * unit).mean(axis=1)

        return score

    def with_final_estimator(self, vote: Array, output: Array) -> Array:
        return stack_output(output[..., 0], vote[..., 1])

    def to_state(self) -> State:
        parts = {"quantizer": self.quantizer.to_state(), "bins": self.bins.to_state()}
        return {"type": "regression", **parts}

    @classmethod
    def from_state(cls, state: State) -> Self:
        quantizer = TargetQuantizer.from_state(state["quantizer"])
        return cls(quantizer, Bins.from_state(state["bins"], len(quantizer.units)))


def _sum_rows(values: Array) -> Array:
    """Folds the array in place: a library's own sum has a different order on each device."""
    while len(values) > 1:
        n_kept = (len(values) + 1) // 2
        values[: len(values) - n_kept] = values[: len(values) - n_kept] + values[n_kept:]
        values = values[:n_kept]
    return values[0].copy()  # a view would keep the rest alive
