"""Grows a cascade level by level, and runs rows through it."""

import logging
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import islice
from typing import Self

import numpy as np
from numpy.typing import NDArray

from ..engines.base import Grower
from ..tasks.base import Marker
from ..trees.arrays import Trees
from ..trees.placement import to_host
from ..trees.records import Array
from ..trees.seeds import Seed
from ..trees.training import TrainingSet
from .learners import Learners
from .level import Level, Vectors
from .level_input import LevelInput
from .recipe import Recipe

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Stopping:
    max_levels: int
    patience: int  # in rounds over the blocks of features
    tol: float


@dataclass(frozen=True)
class Judge:
    """Scores each level: on its own rows if it has any, else on the held-out vectors."""

    # Takes a vote's vectors. None is the task's own score, which is found on the device.
    scorer: Callable[[NDArray[np.float64]], float] | None = None
    own_data: tuple[LevelInput, Marker] | None = None

    def score(self, rows: LevelInput, level: Level, vote: Array, usual_score: float) -> float:
        if self.own_data is not None:
            rows, mark = self.own_data
            vectors = level.vectors(rows)
            vote, (usual_score, _) = vectors.vote, mark([vectors.vote])
            rows.advance(vectors.passed_on, vectors.vote)
        if self.scorer is None:
            return usual_score
        return self.scorer(to_host(rows.task.vectors(rows.engine, vote))[:, 0])

    @property
    def best_possible(self) -> float:
        return 1.0 if self.scorer is None else math.inf


@dataclass(frozen=True)
class Cascade:
    levels: list[Level]  # up to the best one
    final: Learners | None
    scores: list[float]  # these two are of every level grown
    errors: list[NDArray[np.float64]]  # the vote's squared error, its members' mean one, the gap

    @classmethod
    def grow(
        cls,
        grow: Grower,
        rows: LevelInput,
        training: TrainingSet,
        recipe: Recipe,
        stopping: Stopping,
        judge: Judge,
        seed: Seed,
    ) -> tuple[Self, Array]:
        """Also returns its held-out output."""
        mark = rows.task.marker(rows.engine, training.answers)
        levels, scores, errors, best_score, n_kept = [], [], [], -math.inf, 0
        recipe, ready = _trial(grow, rows, training, recipe, mark, seed.child("trial"))
        for number in range(stopping.max_levels):
            level, ready = Level.grow(grow, rows, training, recipe, seed.child(number), ready), []
            # Vectors are held out: in-sample ones would hand the labels to the next level.
            vectors = level.vectors(rows, training.folds)
            usual_score, squares = mark([vectors.vote, *vectors.members])
            score = judge.score(rows, level, vectors.vote, usual_score)
            logger.info("Level %d: score %.4f, by %s", number + 1, score, ", ".join(level.engines))
            levels.append(level)
            scores.append(score)
            error, mean_error = float(squares[0]), float(squares[1:].mean())
            errors.append(np.array([error, mean_error, mean_error - error]))
            if not n_kept or score > best_score + stopping.tol:
                best_score, n_kept, held_out = score, len(levels), vectors.vote
                if recipe.final_estimator is not None:
                    values = rows.level_values(vectors.passed_on)
            out_of_patience = len(levels) - n_kept >= stopping.patience * rows.n_blocks
            if out_of_patience or best_score + stopping.tol >= judge.best_possible:
                break
            recipe = recipe.after(squares[1:].tolist())
            rows.advance(vectors.passed_on, vectors.vote)
            del vectors  # the next level's trees need the room
        final = None
        if recipe.final_estimator is not None:
            final = Learners.fit(recipe.final_estimator, values, training, seed.child("final"))
            held_out = _overruled(rows, held_out, final.vectors(values, training.folds))
        return cls(levels[:n_kept], final, scores, errors), held_out

    def stages(self, rows: LevelInput) -> Iterator[Vectors]:
        """Each level's output; then the last level's again, with the final estimator's vote."""
        for level in self.levels[:-1]:
            yield (vectors := level.vectors(rows))
            rows.advance(vectors.passed_on, vectors.vote)
            del vectors  # so that only one level's are held
        yield (vectors := self.levels[-1].vectors(rows))
        if self.final is not None:
            own = self.final.vectors(rows.level_values(vectors.passed_on), None)
            yield replace(vectors, vote=_overruled(rows, vectors.vote, own))

    def last_stage(self, rows: LevelInput) -> Vectors:
        return next(islice(self.stages(rows), len(self.levels) - (self.final is None), None))


def _trial(
    grow: Grower, rows: LevelInput, training: TrainingSet, recipe: Recipe, mark: Marker, seed: Seed
) -> tuple[Recipe, list[Trees | Learners]]:
    """Chooses between a recipe's members and their rivals. Also returns the forest that won."""
    if not recipe.rival:
        return recipe, []
    pair = Level.grow(grow, rows, training, Recipe([recipe.members[0], recipe.rival[0]]), seed)
    _, (own_error, rival_error) = mark(pair.vectors(rows, training.folds).members)
    rival_won = bool(rival_error < own_error)
    logger.info("The trial chose %s leaves", "large" if rival_won else "pure")
    return recipe.after_trial(rival_won), [pair.members[rival_won]]


def _overruled(rows: LevelInput, vote: Array, vectors: NDArray[np.float64]) -> Array:
    return rows.task.overruled(vote, rows.engine.upload(rows.task.output_of(vectors)))
