"""Grows a cascade level by level, and runs rows through it."""

import logging
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from ..trees.placement import to_host
from ..trees.records import Array
from ..trees.seeds import Seed
from ..trees.shares import as_shares
from ..trees.training import TrainingSet
from .learners import Learners
from .level import Level, Vectors
from .level_input import LevelInput

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Stopping:
    max_levels: int
    patience: int  # in rounds over the blocks of features
    tol: float


@dataclass(frozen=True)
class Judge:
    """Scores each level: on its own rows if it has any, else on the held-out vectors."""

    scorer: Callable[[NDArray[np.float64]], float] | None = None  # None is accuracy, on the device
    rows: LevelInput | None = None
    labels: Array | None = None

    def score(self, level: Level, held_out: Vectors, held_out_accuracy: float) -> float:
        vectors, accuracy = held_out, held_out_accuracy
        if self.rows is not None:
            vectors = level.vectors(self.rows)
            accuracy, _ = vectors.errors(self.rows.engine, self.labels)
            self.rows.advance(vectors.member_sums)
        return accuracy if self.scorer is None else self.scorer(as_shares(to_host(vectors.votes)))

    @property
    def best_possible(self) -> float:
        return 1.0 if self.scorer is None else math.inf


@dataclass(frozen=True)
class Cascade:
    levels: list[Level]  # up to the best one
    final: Learners | None
    scores: list[float]  # these two are of every level grown
    errors: list[NDArray[np.float64]]

    @classmethod
    def grow(
        cls,
        rows: LevelInput,
        training: TrainingSet,
        recipes: Sequence[Any],
        final_estimator: Any,
        stopping: Stopping,
        judge: Judge,
        seed: Seed,
    ) -> Self:
        levels, scores, errors, best_score, n_kept = [], [], [], -math.inf, 0
        for number in range(stopping.max_levels):
            level = Level.grow(rows, training, recipes, seed.child(number))
            # Vectors are held out: in-sample ones would hand the labels to the next level.
            vectors = level.vectors(rows, training.folds)
            accuracy, level_errors = vectors.errors(rows.engine, training.labels)
            score = judge.score(level, vectors, accuracy)
            logger.info("Level %d: score %.4f, by %s", number + 1, score, ", ".join(level.engines))
            levels.append(level)
            scores.append(score)
            errors.append(level_errors)
            if not n_kept or score > best_score + stopping.tol:
                best_score, n_kept = score, len(levels)
                if final_estimator is not None:
                    final_values = rows.level_values(vectors.member_sums)
            out_of_patience = len(levels) - n_kept >= stopping.patience * rows.n_blocks
            if out_of_patience or best_score + stopping.tol >= judge.best_possible:
                break
            rows.advance(vectors.member_sums)
        final = None
        if final_estimator is not None:
            final = Learners.fit(final_estimator, final_values, training, seed.child("final"))
        return cls(levels[:n_kept], final, scores, errors)

    def stages(self, rows: LevelInput) -> Iterator[Vectors]:
        """Each level's output; then the last level's again, with the final estimator's votes."""
        vectors = self.levels[0].vectors(rows)
        yield vectors
        for level in self.levels[1:]:
            rows.advance(vectors.member_sums)
            vectors = level.vectors(rows)
            yield vectors
        if self.final is not None:
            votes = self.final.sums(rows.level_values(vectors.member_sums), None)[:, 0]
            yield Vectors(vectors.member_sums, rows.engine.upload(votes))
