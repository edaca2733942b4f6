"""From a single forest's arguments to what is grown."""

import math
from dataclasses import dataclass
from typing import Any

from sklearn.base import is_regressor

from ... import defaults
from ...core import check_limit, checks
from ...core.checks import check_choice, check_flag, check_fraction, check_integer, is_integer
from ...core.limits import MAX_ROWS, MAX_TREES
from ...core.trees import COMBINATIONS, KINDS, SPLITS, ForestSpec
from .prose import ProseParams


@dataclass(kw_only=True, eq=False, repr=False)
class ForestParams(ProseParams):
    """The arguments that shape a single forest's trees. `ForestClassifier` describes them."""

    kind: str = "random"
    split: str = "axis"
    combine: str = "mean"
    n_estimators: int = 100
    criterion: str = "gini"
    max_features: str | int | float | None = "auto"
    max_depth: int | None = None
    min_samples_split: int | float = 2
    min_samples_leaf: int | float = 1
    min_impurity_decrease: float = 0.0
    bootstrap: bool | str = "auto"
    max_samples: int | float | None = None


def check_forest(forest: ForestParams, n_samples: int) -> ForestSpec:
    def row_count(name: str, minimum: int) -> int:
        value = getattr(forest, name)
        if is_integer(value):
            return check_integer(name, value, minimum)
        return max(minimum, math.ceil(check_fraction(name, value, "an integer") * n_samples))

    max_rows, row_fraction = MAX_ROWS, 1.0
    if is_integer(forest.max_samples):
        max_rows = min(check_integer("max_samples", forest.max_samples, 1), MAX_ROWS)
    elif forest.max_samples is not None:
        row_fraction = check_fraction("max_samples", forest.max_samples, "None, an integer")
    regression, depth = is_regressor(forest), forest.max_depth
    criteria = ("squared_error",) if regression else ("gini", "entropy", "log_loss")
    kind = check_choice("kind", forest.kind, KINDS)
    by_kind = checks.is_word(forest.bootstrap, "auto")
    return ForestSpec(
        kind=kind,
        n_trees=check_tree_count("n_estimators", forest.n_estimators),
        split=check_choice("split", forest.split, SPLITS),
        max_features=_check_max_features(forest.max_features, kind, regression),
        max_depth=None if depth is None else check_integer("max_depth", depth, 1),
        min_rows_leaf=row_count("min_samples_leaf", 1),
        min_rows_split=row_count("min_samples_split", 2),
        max_rows=max_rows,
        row_fraction=row_fraction,
        bootstrap=None if by_kind else check_flag("bootstrap", forest.bootstrap),
        entropy=check_choice("criterion", forest.criterion, criteria) in ("entropy", "log_loss"),
        min_gain=checks.check_non_negative("min_impurity_decrease", forest.min_impurity_decrease),
        target_weight=checks.check_non_negative(
            "target_weight", getattr(forest, "target_weight", 1)
        ),
        combine=check_choice("combine", forest.combine, COMBINATIONS),
    )


def check_tree_count(name: str, value: object, n_folds: int = 1) -> int:
    n_trees = check_integer(name, value, 1)
    check_limit(n_trees, MAX_TREES, f"trees in {name}")
    if n_trees < n_folds:
        raise ValueError(f"{name}={n_trees} is below cv={n_folds}, but every fold needs a tree.")
    return n_trees


def check_oob_score(value: object, spec: ForestSpec, n_samples: int) -> bool:
    wanted = callable(value) or check_flag("oob_score", value)
    draws_all = not spec.uses_bootstrap and spec.row_fraction == 1 and spec.max_rows >= n_samples
    if wanted and draws_all:
        raise ValueError("oob_score needs trees that leave rows out: set bootstrap or max_samples.")
    return wanted


def _check_max_features(value: Any, kind: str, regression: bool) -> Any:
    if value is None:
        return None
    if isinstance(value, str):
        check_choice("max_features", value, ("auto", "sqrt", "log2", "third"))
        return defaults.forests.max_features(kind, regression) if value == "auto" else value
    if is_integer(value):
        return check_integer("max_features", value, 1)
    return check_fraction("max_features", value, "a name, an integer, None")
