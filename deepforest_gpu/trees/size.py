"""How large a tree can get, which is known before there are any codes."""

from dataclasses import dataclass
from typing import Self

from .answers import Answers
from .spec import ForestSpec

# Without a bootstrap a tree should see even its lightest sample, but not at any cost.
MOST_ROWS_PER_SAMPLE = 4


def rows_drawn(spec: ForestSpec, answers: Answers, n_offered: int) -> int:
    """By a tree whose fold offers this many rows or windows."""
    share, weights = spec.row_share, answers.fixed_weights
    if weights is not None and not spec.draws_again and share == 1:
        share = min(weights.mean() / weights.min(), MOST_ROWS_PER_SAMPLE)
    return min(max(1, round(n_offered * share)), spec.max_rows)


@dataclass(frozen=True)
class TreeSize:
    spec: ForestSpec
    n_rows: int
    n_features: int
    n_classes: int
    n_targets: int

    @classmethod
    def of(cls, spec: ForestSpec, answers: Answers, n_offered: int, n_features: int) -> Self:
        n_rows = rows_drawn(spec, answers, n_offered)
        return cls(spec, n_rows, n_features, answers.n_classes, answers.n_targets)

    @property
    def n_candidates(self) -> int:
        return self.spec.n_candidates(self.n_features, regression=not self.n_classes)

    @property
    def most_nodes(self) -> int:
        return (3 if self.spec.split == "quadratic" else 2) * self._most_leaves

    @property
    def most_entries(self) -> int:
        if self.n_classes:
            return self.n_rows + 2 * self.n_targets * self._most_leaves
        return 2 * self.n_targets * self._most_leaves if self.n_targets > 1 else 0

    @property
    def _most_leaves(self) -> int:
        return max(1, self.n_rows // self.spec.min_rows_leaf)
