"""One level: its members, their vectors and their vote."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from ..engines.base import Grower
from ..trees.arrays import Trees
from ..trees.inner_nodes import with_relatives
from ..trees.records import Array
from ..trees.seeds import Seed
from ..trees.spec import ForestSpec
from ..trees.training import TrainingSet
from .learners import Learners
from .level_input import LevelInput
from .recipe import Recipe


@dataclass(frozen=True)
class Vectors:
    """A level's outputs, in its task's form, on the engine's device."""

    members: list[Array]
    passed_on: list[Array]  # each member's own, followed by its relatives'
    vote: Array


@dataclass(frozen=True)
class Level:
    members: list[Trees | Learners]
    relatives: list[list[Trees]]  # by member

    @classmethod
    def grow(
        cls,
        grow: Grower,
        rows: LevelInput,
        training: TrainingSet,
        recipe: Recipe,
        seed: Seed,
        ready: Sequence[Trees | Learners] = (),
    ) -> Self:
        """`ready` are its first members, if a trial has grown them."""
        engine, vote = rows.engine, rows.vote
        remaining = training if vote is None else rows.task.what_remains(training, vote)
        members, stage = list(ready), f"Growing level {rows.level + 1}"
        wanted = [(own, seed.child(number)) for number, own in enumerate(recipe.members)]
        wanted = wanted[len(ready) :]
        specs = [(own, own_seed) for own, own_seed in wanted if isinstance(own, ForestSpec)]
        forests = grow(rows.view, remaining, specs)
        for member, own_seed in engine.progress.steps(stage, wanted):
            members.append(
                next(forests)
                if isinstance(member, ForestSpec)
                else Learners.fit(member, rows.level_values(), training, own_seed)
            )
        relatives = [
            [with_relatives(member, name, engine.n_threads) for name in recipe.relatives]
            if isinstance(member, Trees)
            else []
            for member in members
        ]
        return cls(members, relatives)

    @property
    def engines(self) -> list[str]:
        return [member.engine for member in self.members]

    def vectors(self, rows: LevelInput, folds: Array | None = None) -> Vectors:
        """With folds, each sample's vectors come only from what held it out."""
        engine, task = rows.engine, rows.task

        def output(member: Trees | Learners) -> Array:
            if isinstance(member, Trees):
                own = task.evaluate(engine, member, rows.view, folds)
                return own if rows.vote is None else task.building_on(rows.vote, own)
            return engine.upload(task.output_of(member.vectors(rows.level_values(), folds)))

        members, passed_on = [], []
        steps = engine.progress.steps(f"Reading level {rows.level + 1}", self.members)
        for member, relatives in zip(steps, self.relatives, strict=True):
            members.append(output(member))
            passed_on += [members[-1], *map(output, relatives)]
        return Vectors(members, passed_on, task.vote(engine, members))
