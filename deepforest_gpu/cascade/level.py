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

SMALL_BYTES = 2**22  # of a level's outputs, which are held without asking whether there is room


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
        steps = inputs.engine.progress.steps(_stage(inputs), self.members)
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
        the members that are left. If memory is short, an output is dropped once it has been
        weighed, and made again if its member is kept.
        """
        engine, own_judged = inputs.engine, training.shard.local(judged)
        targets, shard = training.targets[judged], training.shard[judged]
        has_room, held = self._has_room(inputs, training), {}

        def predict(index: int) -> list[Array]:
            return self.members[index].predict(
                inputs.reading(self.members[index].reads), training.folds
            )

        def first_output(index: int) -> Array:
            outputs = predict(index)
            if has_room or not self.members[index].can_predict_again:
                held[index] = outputs
            return take(outputs[0], own_judged)

        fit_vote = partial(inputs.task.fit_vote, engine, targets, shard=shard)
        priors = np.array([member.prior_weight for member in self.members])
        steps = engine.progress.steps(_stage(inputs), range(len(self.members)))
        vote = fit_vote(map(first_output, steps), priors)
        kept = choose(vote.shares.tolist())
        held = {index: held[index] for index in kept if index in held}  # which frees the others
        by_member = [held.get(index) or predict(index) for index in kept]
        if len(kept) < len(self.members):
            vote = fit_vote((take(own[0], own_judged) for own in by_member), priors[kept])
        level = type(self)([self.members[index] for index in kept], vote)
        return level, level._combine(inputs, by_member), kept

    def _has_room(self, inputs: LevelInput, training: TrainingSet) -> bool:
        """Whether all peers can hold every member's held-out outputs at once."""
        engine, task, n_rows = (
            inputs.engine,
            inputs.task,
            training.shard.largest(len(training.targets)),
        )
        n_outputs = sum(member.n_outputs for member in self.members)
        n_bytes = n_rows * n_outputs * task.width * task.entry_bytes[0]
        return n_bytes < SMALL_BYTES or all(engine.peers.all_gather(n_bytes < engine.spare_bytes()))


def _stage(inputs: LevelInput) -> str:
    return f"Predicting level {inputs.level + 1}"
