"""What each level is made of, and when to stop adding levels."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

from sklearn.base import BaseEstimator

from ..members import CarriedMemberSpec, MemberSpec


@dataclass(frozen=True)
class StoppingRule:
    max_levels: int
    patience: int  # in rounds over the blocks of features
    tol: float


@dataclass(frozen=True)
class LevelConfig:
    members: Sequence[MemberSpec]
    final_estimator: BaseEstimator | None = None
    # Used in place of `members` if its first member beats theirs in a pilot fit before level 1.
    alternative: Sequence[MemberSpec] = ()
    # Whether to replace the first member by a copy of the second, once that has done better.
    replaces_first: bool = False
    weighted: bool = False  # whether members vote by their held-out errors, or all alike

    @property
    def n_outputs(self) -> int:
        """How many vectors a level passes to the next."""
        return sum(member.n_outputs for member in self.members)

    @property
    def needs_values(self) -> bool:
        return self.final_estimator is not None or any(one.needs_values for one in self.members)

    @property
    def carries(self) -> bool:
        return any(isinstance(member, CarriedMemberSpec) for member in self.members)

    @property
    def only_carries(self) -> bool:
        return all(isinstance(member, CarriedMemberSpec) for member in self.members)

    def after_pilot(self, alternative_won: bool) -> Self:
        if alternative_won:
            return replace(self, members=self.alternative, alternative=(), replaces_first=False)
        return replace(self, alternative=())

    def after_level(self, member_errors: Sequence[float]) -> Self:
        """The next level's config, given each member's held-out error in this one."""
        members, first_output = [], 0
        for member in self.members:
            members.append(
                CarriedMemberSpec(first_output, member.n_outputs) if member.reads_counts else member
            )
            first_output += member.n_outputs
        if self.replaces_first and member_errors[1] < member_errors[0]:
            return replace(self, members=(members[1], *members[1:]), replaces_first=False)
        return replace(self, members=members)
