"""What each level is made of, and when to stop adding levels."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, compress
from typing import Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator

from ..encoders import VALUES, VECTORS
from .members import CarriedMemberSpec, MemberSpec


@dataclass(frozen=True)
class StoppingRule:
    max_levels: int
    patience: int  # in levels; or if those read one grain each, in rounds of the grains
    tol: float
    # Whether a level's score must also rise by the held-out accuracy that it loses. An unweighted
    # vote is unsure, so later levels raise its Brier score by being surer, even of worse choices.
    guards_accuracy: bool = False


@dataclass(frozen=True)
class Pruning:
    """Keeps only the members that have earned a share of the vote, and regrows only the best."""

    min_share: float
    regrown_share: float  # that a member must have, to be grown again in the next level
    max_regrown: int  # the most levels after the first, each of which grows some again
    # One of the members, which every level with forests has: cuML can train it.
    random_forest: MemberSpec | None = None
    # A later level must raise the task's score by this over the number of samples, beyond `tol`.
    margin: float = 0.0


@dataclass(frozen=True)
class LevelConfig:
    members: Sequence[MemberSpec]
    final_estimator: BaseEstimator | None = None
    # Used in place of `members` if its first member beats theirs in a pilot fit before level 1.
    alternative: Sequence[MemberSpec] = ()
    weighted: bool = False  # whether members vote by their held-out errors, or all alike
    pruning: Pruning | None = None

    @property
    def n_outputs(self) -> int:
        """The most vectors that a level passes to the next."""
        pruning, widths = self.pruning, [one.n_outputs for one in self.members]
        n_regrown = pruning.max_regrown * (1 + bool(pruning.random_forest)) if pruning else 0
        return sum(widths) + n_regrown * max(widths)

    @property
    def reads(self) -> set[str]:
        """The names of all the blocks that are read."""
        names = {name for member in (*self.members, *self.alternative) for name in member.reads}
        return names if self.final_estimator is None else {*names, VALUES}

    @property
    def carries(self) -> bool:
        return any(member.carries for member in self.members)

    @property
    def only_carries(self) -> bool:
        return all(member.carries for member in self.members)

    def for_table(self, n_features: int, monotonic: NDArray[np.int8] | None = None) -> Self:
        """Returns the config for a table of so many features: see `MemberSpec.for_table`."""
        members = [
            member.for_table(n_features, monotonic)
            for member in self.members
            if member.table_widths[0] <= n_features <= member.table_widths[1]
        ]
        return replace(self, members=members)

    def kept(self, shares: Sequence[float]) -> list[int]:
        """The indices of the members that stay in a level, given their shares of its vote."""
        if (pruning := self.pruning) is None:
            return list(range(len(shares)))
        specs = self.members[: len(shares)]  # a time limit may have left out the last
        earned = [
            share >= max(pruning.min_share, spec.min_share)
            for share, spec in zip(shares, specs, strict=True)
        ]
        has_forests = any(spec.gains_from_depth for spec in compress(specs, earned))
        return [
            index
            for index, spec in enumerate(specs)
            if earned[index] or (has_forests and spec == pruning.random_forest)
        ]

    def after_pilot(self, alternative_won: bool) -> Self:
        members = self.alternative if alternative_won else self.members
        return replace(self, members=members, alternative=())

    def after_level(self, kept: Sequence[int], shares: Sequence[float]) -> Self:
        """The next level's config, from the members that were kept and their shares of the vote."""
        specs = [self.members[index] for index in kept]
        widths = [spec.n_outputs for spec in specs]
        starts = accumulate(widths, initial=0)
        carried = [
            CarriedMemberSpec(start, spec.n_outputs, prior_weight=spec.prior_weight)
            for start, spec in zip(starts, specs, strict=False)
        ]
        if self.pruning is not None:
            return self._pruned(self.pruning, specs, carried, shares)
        members = [
            spec if VECTORS in spec.reads else same
            for spec, same in zip(specs, carried, strict=True)
        ]
        return replace(self, members=members)

    def _pruned(
        self,
        pruning: Pruning,
        specs: Sequence[MemberSpec],
        carried: Sequence[MemberSpec],
        shares: Sequence[float],
    ) -> Self:
        """Carries every member, and adds the best one that gains from depth, to be grown again."""
        share, best = max(
            (share * specs[place].gains_from_depth, place) for place, share in enumerate(shares)
        )
        members = list(carried)
        if share >= pruning.regrown_share and pruning.max_regrown > 0:
            members += [specs[best]] * (share > 0)
            if pruning.random_forest and pruning.random_forest not in members[len(carried) :]:
                members.append(pruning.random_forest)
        pruning = replace(pruning, max_regrown=pruning.max_regrown - 1)
        return replace(self, members=members, pruning=pruning)
