"""What to grow."""

import math
from dataclasses import dataclass

from .limits import MOST_FEATURES, MOST_ROWS, check_limit
from .records import TREE_SPEC, Record, record

KINDS = ("random", "extra", "completely_random")
SPLITS = ("axis", "oblique")


def feature_bits(n_features: int) -> int:
    return (n_features - 1).bit_length()


@dataclass(frozen=True)
class ForestSpec:
    """A forest's settings, checked, and independent of the data."""

    kind: str
    n_trees: int  # in total over the folds
    split: str = "axis"
    max_features: str | int | float | None = "auto"
    max_depth: int | None = None
    min_rows_leaf: int = 1
    min_rows_split: int = 2
    max_rows: int = MOST_ROWS  # that one tree draws

    def n_candidates(self, n_features: int) -> int:
        match self.max_features:
            case "auto" if self.kind == "completely_random":
                return 1
            case "auto" | "sqrt":
                return math.isqrt(n_features)
            case "log2":
                return max(1, n_features.bit_length() - 1)
            case int(count):
                return min(count, n_features)
            case float(fraction):
                return max(1, int(fraction * n_features))
        return n_features

    def tree_record(self, n_features: int, n_classes: int) -> Record:
        check_limit(n_features, MOST_FEATURES, "features")
        unreachable = MOST_ROWS + 1
        return record(
            TREE_SPEC,
            n_features,
            feature_bits(n_features),
            n_classes,
            self.n_candidates(n_features),
            min(self.min_rows_leaf, unreachable),
            min(max(self.min_rows_split, 2 * self.min_rows_leaf), unreachable),
            min(self.max_depth or unreachable, unreachable),
            self.split == "oblique",
            self.kind != "random",
            self.kind == "random",
        )
