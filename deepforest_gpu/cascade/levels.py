"""Grows a cascade level by level, and predicts with it."""

import logging
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from ..engines.base import Engine
from ..trees.arrays import Trees
from ..trees.records import Array
from ..trees.seeds import Seed
from ..trees.spec import ForestSpec
from ..trees.training import TrainingSet
from ..trees.view import View

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Stopping:
    max_levels: int
    patience: int
    tol: float


class LevelInput:
    """One byte matrix on the device: the features, then a tail that each level overwrites."""

    def __init__(
        self, engine: Engine, n_samples: int, n_features: int, n_forests: int, n_classes: int
    ) -> None:
        self._engine, self._n_classes = engine, n_classes
        self._codes = engine.arrays.empty((n_samples, n_features + n_forests * n_classes), np.uint8)
        self.features = self._codes[:, :n_features]
        self._tail = self._codes[:, n_features:]
        self.view = View.of_table(self.features, engine.upload)

    def pass_through(self, forests: Sequence[Trees], folds: Array | None) -> Array:
        """Runs a level, leaves its class vectors in the tail, and returns its votes."""
        engine, n_classes = self._engine, self._n_classes
        votes = engine.arrays.zeros((len(self._codes), n_classes), np.uint64)
        # Every forest must read the old tail before any overwrites it.
        new_tail = engine.arrays.empty(self._tail.shape, np.uint8)
        for member, trees in enumerate(forests):
            sums = engine.evaluate(trees, self.view, folds)
            engine.encode(sums, new_tail[:, member * n_classes : (member + 1) * n_classes])
            engine.vote(sums, votes)
        self._tail[...] = new_tail
        if self.view.n_features < self._codes.shape[1]:
            self.view = View.of_table(self._codes, engine.upload)
        return votes


@dataclass(frozen=True)
class Cascade:
    levels: list[list[Trees]]  # up to the best one
    scores: list[float]  # of every level grown

    @classmethod
    def grow(
        cls,
        engine: Engine,
        rows: LevelInput,
        training: TrainingSet,
        specs: Sequence[ForestSpec],
        stopping: Stopping,
        seed: Seed,
    ) -> Self:
        levels, scores, best_score, n_kept = [], [], -math.inf, 0
        for level in range(stopping.max_levels):
            forests = [
                engine.grow(rows.view, training, spec, seed.child(level, member))
                for member, spec in enumerate(specs)
            ]
            # Vectors are held out: in-sample ones would hand the labels to the next level.
            votes = rows.pass_through(forests, training.folds)
            score = engine.count_correct(votes, training.labels) / len(votes)
            trainers = ", ".join(trees.engine for trees in forests)
            logger.info("Level %d: held-out accuracy %.4f, by %s", level + 1, score, trainers)
            levels.append(forests)
            scores.append(score)
            if score > best_score + stopping.tol:
                best_score, n_kept = score, len(levels)
            if len(levels) - n_kept >= stopping.patience or best_score + stopping.tol >= 1:
                break
        return cls(levels[:n_kept], scores)

    def votes(self, rows: LevelInput) -> Array:
        for forests in self.levels:
            votes = rows.pass_through(forests, None)
        return votes
