"""Regression. An output is float64 (n_samples, n_cells, n_targets, 2): means and variances.

They are in a TargetQuantizer's units. kernels/elementwise/regression.h does the arithmetic.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import combinations_with_replacement
from typing import ClassVar, Self

import numpy as np

from ..core import Array, Floats, Seed, State, get_namespace
from ..core.data import WHOLE, Bins, Shard, TargetQuantizer, Targets, TrainingSet, View
from ..core.trees import Forest
from ..engines import CpuEngine, Engine, count_chunks, elementwise, sum_rows
from .base import Metric
from .weighting import Vote, mean_weights


def stack_output(means: Array, variances: Array) -> Array:
    return get_namespace(means).concatenate([means[..., None], variances[..., None]], axis=-1)


def output_of_moments(engine: Engine, moments: Array) -> Array:
    """Turns an engine's "sum_targets" into the mean and variance of the leaves' mixture."""
    output = engine.arrays.empty((*moments.shape[:-1], 2), np.float64)
    elementwise.estimate_from_moments(
        engine, output.size // 2, cost=4, moments=moments, estimates=output
    )
    return output


@dataclass(frozen=True)
class Regression:
    quantizer: TargetQuantizer
    bins: Bins  # fitted to the targets, and used to turn predictions into codes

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
        moments = engine.forests.evaluate("sum_targets", forest, view, folds)
        return output_of_moments(engine, moments)

    def residuals(self, engine: Engine, training: TrainingSet, vote: Array) -> TrainingSet:
        """Returns the vote's errors. Trees that learned the targets again would copy the vote."""
        units = engine.arrays.empty((len(vote), self.width), np.uint32)
        elementwise.find_residuals(
            engine, units.size, targets=training.fixed_values, vote=vote, residuals=units
        )
        return replace(training, fixed_values=units, residuals=True)

    def add_to_previous(self, engine: Engine, vote: Array, output: Array) -> Array:
        whole = engine.arrays.empty(output.shape, np.float64)
        elementwise.add_residuals(
            engine,
            (len(output), self.width),
            vote=vote,
            residuals=output,
            tops=engine.resident(self.quantizer.tops),
            estimates=whole,
            n_targets=self.width,
        )
        return whole

    def vectors(self, engine: Engine, output: Array) -> Array:
        targets = engine.arrays.empty(output.shape[:-1], np.float64)
        elementwise.decode_targets(
            engine,
            (targets.size // self.width, self.width),
            estimates=output,
            units=engine.resident(self.quantizer.units),
            lows=engine.resident(self.quantizer.lows),
            targets=targets,
            n_targets=self.width,
        )
        return targets

    def output_of(self, vectors: Floats) -> Floats:
        means = self.quantizer.to_units(vectors[:, None])
        return np.ascontiguousarray(stack_output(means, np.zeros_like(means)))

    def encode(self, engine: Engine, output: Array, codes: Array) -> None:
        binned = engine.binning.bin(output[..., 0], self.bins.edges)
        engine.copy(binned.reshape(len(codes), -1), codes)

    def score_targets(self, targets: Targets) -> Floats:
        return np.asarray(targets.fixed_values / self.quantizer.deviation)

    def score_factor(
        self, engine: Engine, held_out: Array, targets: Targets, shard: Shard = WHOLE
    ) -> float:
        return self.quantizer.deviation

    def output_of_scores(self, engine: Engine, scores: Array, factor: float = 1.0) -> Array:
        output = engine.arrays.empty((len(scores), 1, self.width, 2), np.float64)
        elementwise.estimate_from_scores(
            engine, scores.size, scores=scores, estimates=output, factor=factor
        )
        return output

    def vote(self, engine: Engine, outputs: Sequence[Array], vote: Vote) -> Array:
        """Returns the members' mixture, whose variance includes their disagreement."""
        voters = [pair for pair in zip(outputs, vote.weights, strict=True) if pair[1]]
        totals = [0] * (len(voters) - 1) + [sum(vote.weights)]  # the last voter divides
        mixture, sums = (engine.arrays.zeros(outputs[0].shape[:end]) for end in (None, -1))
        for (output, weight), total in zip(voters, totals, strict=True):
            elementwise.add_weighted(
                engine, output.size, terms=output, totals=mixture, weight=weight, divisor=total or 1
            )
        for (output, weight), total in zip(voters, totals, strict=True):
            elementwise.add_ambiguity(
                engine,
                sums.size,
                member=output,
                vote=mixture,
                sums=sums,
                weight=weight,
                total_weight=total,
            )
        return mixture

    def fit_vote(
        self,
        engine: Engine,
        targets: Targets,
        outputs: Iterable[Array],
        priors: Floats,
        shard: Shard = WHOLE,
    ) -> Vote:
        pairs = list(combinations_with_replacement(outputs, 2))
        sums = _Errors(engine, self.quantizer, targets, shard).mean_products(pairs)
        products, (firsts, seconds) = np.empty((len(priors),) * 2), np.triu_indices(len(priors))
        products[firsts, seconds] = products[seconds, firsts] = sums.sum(axis=1)
        return Vote(mean_weights(products, len(targets), priors))

    def metric(self, engine: Engine, targets: Targets, shard: Shard = WHOLE) -> Metric:
        """Scores by R², so that `tol` means the same at any scale."""
        gaps, fixed = np.rint(self.quantizer.to_units(targets.y_columns)), targets.fixed_weights
        gaps -= np.average(gaps, axis=0, weights=fixed)
        variances = np.maximum(np.average(np.square(gaps, out=gaps), axis=0, weights=fixed), 1)
        del gaps
        all_errors = _Errors(engine, self.quantizer, targets, shard)

        def score(outputs: Sequence[Array]) -> tuple[float, Floats]:
            errors = all_errors.mean_products([(output, output) for output in outputs])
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


class _Errors:
    """Compares outputs with the targets, on the engine's device."""

    def __init__(
        self, engine: Engine, quantizer: TargetQuantizer, targets: Targets, shard: Shard
    ) -> None:
        self._engine, self._shard = engine, shard
        units = np.rint(quantizer.to_units(targets.y_columns[shard.own]))
        self._targets = engine.upload(np.ascontiguousarray(units))
        self._weights = engine.upload(targets.relative_weights[shard.own] / len(targets))

    def mean_products(self, pairs: Sequence[tuple[Array, Array]]) -> Floats:
        """Returns the mean product of each pair's errors, of shape (n_pairs, n_targets)."""
        engine, (n_samples, n_targets) = self._engine, self._targets.shape
        sums = engine.arrays.empty((count_chunks(n_samples), len(pairs), n_targets), np.float64)
        for index, (first, second) in enumerate(pairs):
            elementwise.error_products(
                engine,
                (len(sums), n_targets),
                cost=4 * elementwise.CHUNK_ROWS,
                first=first,
                second=second,
                targets=self._targets,
                weights=self._weights,
                sums=sums[:, index],
                n_samples=n_samples,
                n_targets=n_targets,
            )
        return np.asarray(self._shard.all_reduce(sum_rows(engine, sums)))
