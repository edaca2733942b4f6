"""The task whose output is uint64 sums, in proportion to the classes' probabilities."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from .. import defaults
from ..data import Targets, TrainingSet, View
from ..engines import Engine
from ..trees import Forest
from ..utils import Array, State, abi, limits, read, require, to_host
from .base import Metric
from .temperature import MAX_SCORES, fit_factor
from .weighting import Vote, product_weights

ERROR_UNIT = 2**-8  # see weighted_error in kernels/common/vectors.h
WHOLE_VOTE = 2**24
MAX_SCORE = 2**20


@dataclass(frozen=True)
class Classification:
    width: int

    name: ClassVar = "classification"
    adds_up: ClassVar = False
    vector_dtype: ClassVar[type] = np.float32
    entry_bytes: ClassVar = 8, 8

    @property
    def sizes(self) -> tuple[int, int]:
        return self.width, 0

    def evaluate(self, engine: Engine, forest: Forest, view: View, folds: Array | None) -> Array:
        return engine.evaluate("sum_classes", forest, view, folds)

    def residuals(self, training: TrainingSet, vote: Array) -> TrainingSet:
        return training

    def add_to_previous(self, vote: Array, output: Array) -> Array:
        return output

    def vectors(self, engine: Engine, output: Array) -> Array:
        return engine.probabilities(output)

    def output_of(self, vectors: NDArray[Any]) -> NDArray[np.uint64]:
        return np.asarray(np.rint(vectors[:, None] * WHOLE_VOTE), np.uint64)

    def encode(self, engine: Engine, output: Array, codes: Array) -> None:
        engine.encode(output, codes)

    def score_targets(self, targets: Targets) -> NDArray[np.float64]:
        return np.where(to_host(targets.labels)[:, None] == np.arange(self.width), 1.0, -1.0)

    def score_scale(
        self, held_out: NDArray[np.float64], targets: Targets
    ) -> tuple[float, NDArray[np.float64]]:
        weights = np.ones(len(targets)) if targets.weights is None else targets.weights
        return fit_factor(held_out, to_host(targets.labels), weights), np.zeros(self.width)

    def output_of_scores(self, engine: Engine, scores: Array) -> Array:
        positive = scores.clip(-MAX_SCORE, MAX_SCORE)
        positive += MAX_SCORE
        positive *= 2**abi.LOGARITHM_BITS
        sums = positive.astype(np.uint64, order="C")[:, None]
        engine.exponentiate(sums)
        return sums

    def vote(self, engine: Engine, outputs: Sequence[Array], vote: Vote) -> Array:
        sums = engine.vote(outputs, *vote)
        if vote.floor:
            engine.exponentiate(sums)
        return sums

    def fit_vote(self, engine: Engine, targets: Targets, outputs: Sequence[Array]) -> Vote:
        labels, weights = to_host(targets.labels), targets.relative_weights
        rarest = np.bincount(labels, weights)[np.unique(labels)].min() / len(labels)
        floor = math.ceil(WHOLE_VOTE * min(defaults.VOTE_FLOOR / self.width, rarest / 16))
        rows = slice(None, None, -(-len(labels) * self.width // MAX_SCORES))
        sums = to_host(engine.arrays.concatenate([output[rows] for output in outputs], axis=1))
        shares = np.ascontiguousarray((sums / sums.sum(axis=2, keepdims=True)).swapaxes(0, 1))
        return Vote(
            product_weights(np.log(shares + floor / WHOLE_VOTE), labels[rows], weights[rows]), floor
        )

    def metric(self, engine: Engine, targets: Targets) -> Metric:
        """Scores by the Brier score, as 1 - squared error / 2."""
        labels, fixed = engine.upload(targets.labels), targets.fixed_weights
        weights = None if fixed is None else engine.upload(fixed)
        total = abi.MEAN_WEIGHT * len(targets) if fixed is None else int(fixed.sum())

        def score(outputs: Sequence[Array]) -> tuple[float, NDArray[np.float64]]:
            errors = engine.tally_errors(outputs, labels, weights) / total * ERROR_UNIT
            return float(1 - errors[0] / 2), errors

        return score

    def with_final_estimator(self, vote: Array, output: Array) -> Array:
        return output

    def to_state(self) -> State:
        return {"type": "classification", "n_classes": self.width}

    @classmethod
    def from_state(cls, state: State) -> Self:
        require(0 < read(state, "n_classes", int) <= limits.MAX_CLASSES, "classes")
        return cls(state["n_classes"])
