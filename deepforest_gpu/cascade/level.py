"""One level: its members, their outputs and their vote."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

from ..data import Targets, TrainingSet
from ..members import LevelInput, Member, MemberSpec
from ..utils import Array, Seed
from .weighting import vote_weights


@dataclass(frozen=True)
class LevelOutput:
    """Outputs in the task's form, on the engine's device."""

    members: list[Array]  # those that vote, one for each member
    passed_on: list[Array]  # all of each member's, for the next level to read
    vote: Array


@dataclass(frozen=True)
class Level:
    members: list[Member]
    weights: list[int]  # of the members, in the vote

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
        """`fitted` are the first of the members, if a pilot fit has made them already."""
        wanted = range(len(fitted), len(specs))
        by_class = {}
        for spec_class in {type(specs[index]) for index in wanted}:
            indices = [index for index in wanted if type(specs[index]) is spec_class]
            alike, seeds = [specs[index] for index in indices], list(map(seed.child, indices))
            by_class[spec_class] = spec_class.fit_together(alike, inputs, training, seeds)
        steps = inputs.engine.progress.steps(f"Growing level {inputs.level + 1}", wanted)
        return cls(
            [*fitted, *(next(by_class[type(specs[index])]) for index in steps)], [1] * len(specs)
        )

    def predict(self, inputs: LevelInput, folds: Array | None = None) -> LevelOutput:
        """With each sample's fold, its outputs come only from the models that held it out."""
        steps = inputs.engine.progress.steps(f"Predicting level {inputs.level + 1}", self.members)
        by_member = [member.predict(inputs, folds) for member in steps]
        voters = [outputs[0] for outputs in by_member]
        passed_on = [output for outputs in by_member for output in outputs]
        return LevelOutput(voters, passed_on, inputs.task.vote(inputs.engine, voters, self.weights))

    def weighted(
        self, inputs: LevelInput, held_out: LevelOutput, targets: Targets
    ) -> tuple[Self, LevelOutput]:
        """This level and its held-out output, with members weighed by their errors in it."""
        task, engine = inputs.task, inputs.engine
        weights = vote_weights(task.error_products(engine, targets, held_out.members), len(targets))
        vote = task.vote(engine, held_out.members, weights)
        return replace(self, weights=weights), replace(held_out, vote=vote)
