"""Classification. An output is uint64 sums, in proportion to the classes' probabilities."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from .. import defaults
from ..core import Array, Floats, State, abi, limits, read, require, slices, take, to_host
from ..core.data import WHOLE, Shard, Targets, TrainingSet, View
from ..core.trees import Forest
from ..engines import Engine, elementwise, gather_rows
from .base import Metric
from .log_loss import LogLoss, fit_factor, spread_rows
from .weighting import Vote, product_weights

ERROR_UNIT = 2**-8  # see weighted_error in kernels/common/vectors.h
WHOLE_VOTE = 2**24
COUNTED_ROWS = 2**20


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
        return engine.forests.evaluate("sum_classes", forest, view, folds)

    def residuals(self, engine: Engine, training: TrainingSet, vote: Array) -> TrainingSet:
        return training

    def add_to_previous(self, engine: Engine, vote: Array, output: Array) -> Array:
        return output

    def vectors(self, engine: Engine, output: Array) -> Array:
        return engine.class_vectors.probabilities(output)

    def output_of(self, vectors: Floats) -> NDArray[np.uint64]:
        return np.asarray(np.rint(vectors[:, None] * WHOLE_VOTE), np.uint64)

    def encode(self, engine: Engine, output: Array, codes: Array) -> None:
        engine.class_vectors.encode(output, codes)

    def score_targets(self, targets: Targets) -> Floats:
        signs = np.full((len(targets), self.width), -1.0)
        signs[np.arange(len(targets)), to_host(targets.labels)] = 1
        return signs

    def score_factor(
        self, engine: Engine, held_out: Array, targets: Targets, shard: Shard = WHOLE
    ) -> float:
        weights = np.broadcast_to(1.0, len(targets)) if targets.weights is None else targets.weights
        return fit_factor(engine, held_out, to_host(targets.labels), weights, shard)

    def output_of_scores(self, engine: Engine, scores: Array, factor: float = 1.0) -> Array:
        sums = engine.arrays.empty((len(scores), 1, self.width), np.uint64)
        elementwise.exponentiate_scores(
            engine,
            len(scores),
            cost=16 * self.width,
            scores=scores,
            sums=sums,
            factor=factor,
            n_classes=self.width,
        )
        return sums

    def vote(self, engine: Engine, outputs: Sequence[Array], vote: Vote) -> Array:
        sums = engine.class_vectors.vote(outputs, *vote)
        if vote.floor:
            engine.class_vectors.exponentiate(sums)
        return sums

    def fit_vote(
        self,
        engine: Engine,
        targets: Targets,
        outputs: Iterable[Array],
        priors: Floats,
        shard: Shard = WHOLE,
    ) -> Vote:
        labels, weights = to_host(targets.labels), np.broadcast_to(1.0, len(targets))
        if targets.fixed_weights is None:  # in blocks, since `bincount` widens what it counts
            blocks = (labels[rows] for rows in slices(len(labels), COUNTED_ROWS))
            totals = np.sum([np.bincount(one, minlength=self.width) for one in blocks], axis=0)
        else:
            totals = np.bincount(labels, weights := targets.relative_weights)
        rarest = totals[totals > 0].min() / len(labels)
        floor = math.ceil(WHOLE_VOTE * min(defaults.tables.VOTE_FLOOR / self.width, rarest / 16))
        rows = spread_rows(len(labels), self.width)
        logarithms = engine.arrays.empty((len(priors), len(labels[rows]), self.width), np.float64)
        # Unlike a loop's variable, `map` lets an output go before the next one is made.
        sampled = map(lambda output: gather_rows(engine, shard, output[:, 0], rows), outputs)
        for sums, own in zip(sampled, logarithms, strict=True):
            elementwise.share_logarithms(
                engine,
                len(own),
                cost=16 * self.width,
                sums=sums,
                logarithms=own,
                floor=floor / WHOLE_VOTE,
                n_classes=self.width,
            )
        loss = LogLoss(engine, logarithms, labels[rows], weights[rows])
        return Vote(product_weights(loss, priors), floor)

    def metric(self, engine: Engine, targets: Targets, shard: Shard = WHOLE) -> Metric:
        """Scores by the Brier score, as 1 - squared error / 2."""
        labels, fixed = engine.upload(take(targets.labels, shard.own)), targets.fixed_weights
        weights = None if fixed is None else engine.upload(fixed[shard.own])
        total = abi.MEAN_WEIGHT * len(targets) if fixed is None else int(fixed.sum())

        def score(outputs: Sequence[Array]) -> tuple[float, Floats]:
            tallies = np.zeros(len(outputs), np.uint64)
            if len(labels):
                tallies[:] = engine.class_vectors.tally_errors(outputs, labels, weights)
            errors = shard.all_reduce(tallies) / total * ERROR_UNIT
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
