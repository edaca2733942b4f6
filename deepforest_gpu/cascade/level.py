"""One level: its members, their outputs and their vote."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np
from numpy.typing import NDArray

from ..core import Array, Seed, take
from ..core.data import TrainingSet
from ..tasks import Vote
from .members import LevelInput, Member, MemberSpec


@dataclass(frozen=True)
class LevelOutput:
    """What a level predicts, in the task's form and on the engine's device."""

    by_member: list[list[Array]]
    vote: Array

    @property
    def members(self) -> list[Array]:
        """The output with which each member votes."""
        return [outputs[0] for outputs in self.by_member]

    @property
    def passed_on(self) -> list[Array]:
        """Every output of every member, for the next level to read."""
        return [output for outputs in self.by_member for output in outputs]


@dataclass(frozen=True)
class Level:
    members: list[Member]
    vote: Vote

    @property
    def carries(self) -> bool:
        return any(member.carries for member in self.members)

    @classmethod
    def fit(
        cls,
        specs: Sequence[MemberSpec],
        inputs: LevelInput,
        training: TrainingSet,
        seed: Seed,
        fitted: Sequence[Member] = (),
    ) -> Self:
        """Fits the members. The first of them may be `fitted` already, by a pilot fit.

        Once the deadline has passed, the members after the first are left out.
        """
        wanted = range(len(fitted), len(specs))
        kinds = {index: (type(specs[index]), specs[index].reads) for index in wanted}
        fitting = {}
        for kind in set(kinds.values()):
            indices, (spec_class, reads) = [one for one in wanted if kinds[one] == kind], kind
            alike, seeds = [specs[index] for index in indices], list(map(seed.child, indices))
            fitting[kind] = spec_class.fit_together(alike, inputs.reading(reads), training, seeds)
        members = list(fitted)
        for index in inputs.engine.progress.steps(f"Growing level {inputs.level + 1}", wanted):
            if not members or not inputs.deadline.has_passed:
                members.append(next(fitting[kinds[index]]))
                members[-1].reads = specs[index].reads
                members[-1].prior_weight = specs[index].prior_weight
        return cls(members, Vote([1] * len(members)))

    def predict(self, inputs: LevelInput, folds: Array | None = None) -> LevelOutput:
        return self._combine(inputs, self._member_outputs(inputs, folds))

    def _member_outputs(self, inputs: LevelInput, folds: Array | None) -> list[list[Array]]:
        """Given `folds`, a sample is predicted only by the models that held it out."""
        steps = inputs.engine.progress.steps(f"Predicting level {inputs.level + 1}", self.members)
        return [member.predict(inputs.reading(member.reads), folds) for member in steps]

    def _combine(self, inputs: LevelInput, by_member: list[list[Array]]) -> LevelOutput:
        vote = inputs.task.vote(inputs.engine, [outputs[0] for outputs in by_member], self.vote)
        return LevelOutput(by_member, vote)

    def weighted(
        self,
        inputs: LevelInput,
        training: TrainingSet,
        judged: NDArray[np.intp] | slice,
        choose: Callable[[Sequence[float]], list[int]],
    ) -> tuple[Self, LevelOutput, list[int]]:
        """Weighs the members by their held-out output, and keeps those that `choose` picks.

        Only the `judged` samples count. Returns the level, its held-out output, and the indices of
        the members that are left.
        """
        by_member = self._member_outputs(inputs, training.folds)
        targets, shard = training.targets[judged], training.shard
        fit_vote = partial(inputs.task.fit_vote, inputs.engine, targets, shard=shard[judged])
        outputs = [take(own[0], shard.local(judged)) for own in by_member]
        priors = np.array([member.prior_weight for member in self.members])
        vote = fit_vote(outputs, priors)
        if len(kept := choose(vote.shares.tolist())) < len(self.members):
            vote = fit_vote([outputs[index] for index in kept], priors[kept])
        level = type(self)([self.members[index] for index in kept], vote)
        by_member = [by_member[index] for index in kept]
        del outputs  # so that the others' are freed before the vote is made
        return level, level._combine(inputs, by_member), kept
