"""What each level is made of."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

from ..trees.spec import ForestSpec

USUAL_KINDS = ("random", "random", "extra", "extra")


@dataclass(frozen=True)
class Recipe:
    members: Sequence[Any]  # each a ForestSpec or a scikit-learn estimator
    relatives: Sequence[str] = ()  # whose vectors a forest passes on beside its leaves'
    final_estimator: Any = None
    # Takes the place of `members` if its first forest beats theirs, in a trial before level 1.
    rival: Sequence[ForestSpec] = ()
    # Whether the first member gives way to one more like the second, once that has done better.
    weeds: bool = False

    @property
    def specs(self) -> list[ForestSpec]:
        return [member for member in self.members if isinstance(member, ForestSpec)]

    @property
    def n_vectors(self) -> int:
        return len(self.members) + len(self.specs) * len(self.relatives)

    @property
    def has_learners(self) -> bool:
        return len(self.specs) < len(self.members) or self.final_estimator is not None

    def adaptive(self, n_samples: int) -> Self:
        """From the usual kinds: pure leaves for clean labels, and a rival for noisy ones."""
        random, _, extra, _ = self.members
        rows = max(2, math.isqrt(n_samples) // 2)
        oblique = replace(extra, split="oblique")
        wide = replace(oblique, feature_factor=2)
        careful = replace(random, feature_factor=3)
        sizes = (careful, rows), (random, 2 * rows), (oblique, rows), (wide, rows)
        smooth = [replace(spec, min_rows_split=size) for spec, size in sizes]
        return replace(self, members=(random, oblique, oblique, wide), rival=smooth, weeds=True)

    def after_trial(self, rival_won: bool) -> Self:
        if rival_won:
            return replace(self, members=self.rival, rival=(), weeds=False)
        return replace(self, rival=())

    def after(self, member_errors: Sequence[float]) -> Self:
        """The next level's, given this one's held-out errors."""
        if self.weeds and member_errors[1] < member_errors[0]:
            return replace(self, members=(self.members[1], *self.members[1:]), weeds=False)
        return self
