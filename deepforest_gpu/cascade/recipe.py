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
    # Later levels' members, if the first level's first member did better, and if its second did.
    sequels: tuple[Sequence[ForestSpec], Sequence[ForestSpec]] | None = None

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
        """From the usual kinds. The first level tries whether labels are too noisy for pure leaves.

        Its second forest stops at larger nodes. If that beats the first, all later ones do so.
        """
        random, _, extra, _ = self.members
        rows = max(2, math.isqrt(n_samples) // 2)
        oblique = replace(extra, split="oblique")
        wide = replace(oblique, feature_factor=2)
        first = random, replace(random, feature_factor=3, min_rows_split=rows), oblique, wide
        sizes = (random, rows), (random, 2 * rows), (oblique, rows), (wide, rows)
        smooth = [replace(spec, min_rows_split=size) for spec, size in sizes]
        return replace(self, members=first, sequels=((random, oblique, oblique, wide), smooth))

    def after(self, member_errors: Sequence[float]) -> Self:
        """The next level's, given this one's held-out errors."""
        if self.sequels is None:
            return self
        members = self.sequels[bool(member_errors[1] < member_errors[0])]
        return replace(self, members=members, sequels=None)
