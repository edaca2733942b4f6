"""One level: its members, their class vectors and their vote."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from ..engines.base import Engine
from ..trees.arrays import Trees
from ..trees.placement import to_host
from ..trees.records import Array
from ..trees.seeds import Seed
from ..trees.spec import ForestSpec
from ..trees.training import TrainingSet
from .learners import Learners
from .level_input import LevelInput


@dataclass(frozen=True)
class Vectors:
    """A level's output, on the engine's device."""

    member_sums: list[Array]  # each uint64 (n_samples, 1, n_classes)
    votes: Array  # uint64 (n_samples, n_classes): all members, with equal weight

    def errors(self, engine: Engine, labels: Array) -> tuple[float, NDArray[np.float64]]:
        """The vote's accuracy; then its squared error, its members' mean one, and the gap."""
        tallies = engine.arrays.zeros((1 + len(self.member_sums), 2), np.uint64)
        for row, sums in enumerate([self.votes, *self.member_sums]):
            engine.tally_errors(sums, labels, tallies[row])
        accuracies, errors = (to_host(tallies) / len(labels)).T
        error, mean_error = errors[0] / 2**32, errors[1:].mean() / 2**32
        return float(accuracies[0]), np.array([error, mean_error, mean_error - error])


@dataclass(frozen=True)
class Level:
    members: list[Trees | Learners]

    @classmethod
    def grow(
        cls, rows: LevelInput, training: TrainingSet, recipes: Sequence[Any], seed: Seed
    ) -> Self:
        """A recipe is a ForestSpec or a scikit-learn classifier."""
        return cls(
            [
                rows.engine.grow(rows.view, training, recipe, seed.child(number))
                if isinstance(recipe, ForestSpec)
                else Learners.fit(recipe, rows.level_values(), training, seed.child(number))
                for number, recipe in enumerate(recipes)
            ]
        )

    @property
    def engines(self) -> list[str]:
        return [member.engine for member in self.members]

    def vectors(self, rows: LevelInput, folds: Array | None = None) -> Vectors:
        """With folds, each sample's vectors come only from what held it out."""
        engine = rows.engine
        member_sums = [
            engine.evaluate(member, rows.view, folds)
            if isinstance(member, Trees)
            else engine.upload(member.sums(rows.level_values(), folds))
            for member in self.members
        ]
        votes = engine.arrays.zeros((len(rows), self.members[0].n_classes), np.uint64)
        for sums in member_sums:
            engine.vote(sums, votes)
        return Vectors(member_sums, votes)
