"""Grows a cascade level by level, and runs samples through it."""

import logging
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice, pairwise
from typing import Self

import numpy as np
from numpy.typing import NDArray

from ..core import Array, Seed, State, read, read_array, require, take
from ..core.data import TrainingSet
from ..encoders import VALUES, VECTORS, EncodedSamples, InputLayout
from ..tasks import Metric, Task, Vote
from .config import LevelConfig, StoppingRule
from .level import Level, LevelOutput
from .members import (
    FoldEstimators,
    LevelInput,
    LevelShape,
    Member,
    member_from_state,
    member_to_state,
)
from .scoring import LevelScorer, error_rate

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Cascade:
    levels: list[Level]  # up to the best one
    final: FoldEstimators | None
    # These two are of every level grown. A row of `errors` is the vote's held-out squared error,
    # its members' mean one, and the difference.
    scores: NDArray[np.float64]
    errors: NDArray[np.float64]

    @classmethod
    def fit(
        cls,
        config: LevelConfig,
        stopping: StoppingRule,
        scorer: LevelScorer,
        inputs: LevelInput,
        training: TrainingSet,
        seed: Seed,
    ) -> tuple[Self, Array]:
        """Adds levels until `stopping` says that they no longer help, and keeps up to the best.

        `inputs` is the first level's. Returns the cascade, and its output for the training samples
        from the models that held them out.
        """
        judged = training.judging_rows(scorer.judged)
        shard, own_judged = training.shard[judged], training.shard.local(judged)
        task_metric = inputs.task.metric(inputs.engine, training.targets[judged], shard)

        def metric(outputs: Sequence[Array]) -> tuple[float, NDArray[np.float64]]:
            return task_metric([take(output, own_judged) for output in outputs])

        config, fitted = _pilot_fit(config, inputs, training, metric, seed.child("trial"))
        best_possible = 1.0 if scorer.scorer is None else math.inf
        patience = stopping.patience * max(1, len(inputs.layout.scan_widths))
        tol = stopping.tol
        if config.pruning and scorer.scorer is None:
            tol += config.pruning.margin / len(training.targets[judged])
        levels, scores, errors = [], [], []
        guards = stopping.guards_accuracy and scorer.validation is None
        rate_of = error_rate(inputs.engine, training.targets[judged], shard) if guards else None
        best_score, best_rate = -math.inf, 0.0
        n_kept = 0
        for index in range(stopping.max_levels):
            budget = inputs.engine.memory_budget
            if config.pruning:  # the outputs that are carried stay in memory while forests grow
                inputs.engine.memory_budget -= sum(one.nbytes for one in inputs.previous_outputs)
            level = Level.fit(config.members, inputs, training, seed.child(index), fitted)
            inputs.engine.memory_budget = budget
            fitted = []
            # Outputs are held out: in-sample ones would hand the labels to the next level.
            if config.weighted:
                level, output, kept = level.weighted(inputs, training, judged, config.kept)
            else:
                output, kept = level.predict(inputs, training.folds), [*range(len(level.members))]
            score, squared_errors = metric([output.vote, *output.members])
            error, *member_errors = squared_errors.tolist()
            mean_error = float(np.average(member_errors, weights=level.vote.weights))
            config = config.after_level(kept, level.vote.shares.tolist())
            score = scorer.score_next(level, inputs, output.vote, score, config.carries)
            trainers = ", ".join(member.trained_by for member in level.members)
            logger.info("Level %d: score %.4f, by %s", index + 1, score, trainers)
            levels.append(level)
            scores.append(score)
            errors.append([error, mean_error, mean_error - error])
            rate = rate_of(take(output.vote, own_judged)) if rate_of else 0.0
            if not n_kept or score > best_score + tol + max(0, rate - best_rate):
                best_score, best_rate = score, rate
                n_kept = len(levels)
                held_out = output.vote
                if config.final_estimator is not None:
                    final_inputs, X_final = inputs, inputs.values(output.passed_on)
            if len(levels) - n_kept >= patience or best_score + tol >= best_possible:
                break
            if config.only_carries or inputs.deadline.has_passed:
                break
            inputs = inputs.following(output.passed_on, output.vote, config.carries)
            del output  # the next level's trees need the memory
        final = None
        if config.final_estimator is not None:
            final = FoldEstimators.fit(
                config.final_estimator, final_inputs, X_final, training, seed.child("final")
            )
            held_out = _final_vote(inputs, held_out, final.predict(X_final, training.folds))
        return cls(levels[:n_kept], final, np.array(scores), np.array(errors)), held_out

    def stages(self, samples: EncodedSamples) -> Iterator[tuple[LevelInput, LevelOutput]]:
        """Yields each level's input and output. An input is valid until the next is asked for.

        If there is a final estimator, the last level comes once more, with that one's vote.
        """
        inputs = LevelInput.first(samples)
        for level, following in pairwise(self.levels):
            yield inputs, (output := level.predict(inputs))
            inputs = inputs.following(output.passed_on, output.vote, following.carries)
            del output  # so that only one level's is held
        yield inputs, (output := self.levels[-1].predict(inputs))
        if self.final is not None:
            vectors = self.final.predict(inputs.values(output.passed_on), None)
            yield inputs, replace(output, vote=_final_vote(inputs, output.vote, vectors))

    def predict(self, samples: EncodedSamples) -> LevelOutput:
        n_earlier_stages = len(self.levels) - (self.final is None)
        return next(islice(self.stages(samples), n_earlier_stages, None))[1]

    def to_state(self) -> State:
        levels = [
            {"members": list(map(member_to_state, level.members)), **level.vote.to_state()}
            for level in self.levels
        ]
        final = self.final and self.final.to_state()
        return {"levels": levels, "final": final, "scores": self.scores, "errors": self.errors}

    @classmethod
    def from_state(cls, state: State, layout: InputLayout, task: Task) -> Self:
        levels, n_outputs = [], 0
        for index, level in enumerate(read(state, "levels", list)):
            shape = LevelShape(task, layout, index, n_outputs)
            members = [member_from_state(one, shape) for one in level["members"]]
            n_outputs = sum(member.n_outputs for member in members)
            require(members and n_outputs * task.width <= layout.width(VECTORS), "levels")
            levels.append(Level(members, Vote.from_state(level, len(members))))
        scores = read_array(state, "scores", np.float64, None)
        require(0 < len(levels) <= len(scores), "levels")
        require(state["final"] is None or VALUES in layout.names, "blocks")
        final = None if state["final"] is None else FoldEstimators.from_state(state["final"], task)
        return cls(levels, final, scores, read_array(state, "errors", np.float64, len(scores), 3))


def _pilot_fit(
    config: LevelConfig, inputs: LevelInput, training: TrainingSet, metric: Metric, seed: Seed
) -> tuple[LevelConfig, list[Member]]:
    """Chooses between the members and their alternative. Also returns the winner, fitted."""
    if not config.alternative:
        return config, []
    pair = Level.fit([config.members[0], config.alternative[0]], inputs, training, seed)
    if len(pair.members) < 2:  # the time has run out
        return config.after_pilot(False), pair.members
    _, (error, alternative_error) = metric(pair.predict(inputs, training.folds).members)
    alternative_won = bool(alternative_error < error)
    logger.info("The pilot fit chose %s leaves", "large" if alternative_won else "pure")
    return config.after_pilot(alternative_won), [pair.members[1 if alternative_won else 0]]


def _final_vote(inputs: LevelInput, vote: Array, vectors: NDArray[np.float64]) -> Array:
    output = inputs.engine.upload(inputs.task.output_of(vectors))
    return inputs.task.with_final_estimator(vote, output)
