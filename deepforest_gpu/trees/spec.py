"""What to grow."""

import math
from dataclasses import dataclass

from .limits import MOST_FEATURES, MOST_ROWS

KINDS = ("random", "extra", "completely_random")
SPLITS = ("axis", "oblique", "quadratic")
COMBINATIONS = ("mean", "product")
# However few the features, these shapes offer many different splits.
FEWEST_CANDIDATES = {"axis": 1, "oblique": 16, "quadratic": 32}


def feature_bits(n_features: int) -> int:
    return (n_features - 1).bit_length()


@dataclass(frozen=True)
class ForestSpec:
    """A forest's settings, checked, and independent of the data."""

    kind: str
    n_trees: int  # in total over the folds
    split: str = "axis"
    max_features: str | int | float | None = "auto"
    feature_factor: int = 1  # times the square root that "auto" takes for classes
    max_depth: int | None = None
    min_rows_leaf: int = 1
    min_rows_split: int = 2
    max_rows: int = MOST_ROWS  # that one tree draws
    row_share: float = 1.0  # of its fold's rows, that one tree draws
    bootstrap: bool | None = None  # None follows the kind
    entropy: bool = False  # for classes, in place of Gini
    min_gain: float = 0.0  # a drop in impurity, times the node's share of the tree's rows
    target_weight: float = 1.0  # of a joint forest's targets against its labels
    combine: str = "mean"
    out_of_bag: bool = False  # whether it will be asked which rows each tree drew

    @property
    def draws_again(self) -> bool:
        return self.kind == "random" if self.bootstrap is None else self.bootstrap

    def n_candidates(self, n_features: int, regression: bool = False) -> int:
        fewest = FEWEST_CANDIDATES[self.split]
        match self.max_features:
            case "auto" if self.kind == "completely_random":
                return 1
            case "auto" if not regression:
                return max(min(self.feature_factor * math.isqrt(n_features), n_features), fewest)
            case "third":  # for the regression forests of a cascade
                return max(n_features // 3, min(n_features, 3))
            case "window":  # neighbouring values say much the same, so fewer will do
                root = math.isqrt(n_features)
                return min(root, max(16, root // 2))
            case "sqrt":
                return math.isqrt(n_features)
            case "log2":
                return max(1, n_features.bit_length() - 1)
            case int(count):
                return min(count, n_features if self.split == "axis" else MOST_FEATURES)
            case float(fraction):
                return max(1, int(fraction * n_features))
        return max(n_features, fewest)
