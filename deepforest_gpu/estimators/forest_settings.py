"""From a single forest's arguments to what is grown."""

import math
from typing import Any

from ..trees.limits import MOST_ROWS, MOST_TREES, check_limit
from ..trees.spec import COMBINATIONS, KINDS, SPLITS, ForestSpec
from .settings import (
    check_choice,
    check_flag,
    check_fraction,
    check_integer,
    check_margin,
    is_integer,
    is_word,
)


def check_forest(forest: Any, n_samples: int) -> ForestSpec:
    def row_count(name: str, least: int) -> int:
        value = getattr(forest, name)
        if is_integer(value):
            return check_integer(name, value, least)
        return max(least, math.ceil(check_fraction(name, value, "an integer") * n_samples))

    max_rows, row_share, depth = MOST_ROWS, 1.0, forest.max_depth
    if is_integer(forest.max_samples):
        max_rows = min(check_integer("max_samples", forest.max_samples, 1), MOST_ROWS)
    elif forest.max_samples is not None:
        row_share = check_fraction("max_samples", forest.max_samples, "None, an integer")
    n_trees = check_integer("n_estimators", forest.n_estimators, 1)
    check_limit(n_trees, MOST_TREES, "trees in n_estimators")
    if not callable(forest.oob_score):
        check_flag("oob_score", forest.oob_score)
    by_kind = is_word(forest.bootstrap, "auto")
    criterion = check_choice("criterion", forest.criterion, forest._criteria)
    return ForestSpec(
        kind=check_choice("kind", forest.kind, KINDS),
        n_trees=n_trees,
        split=check_choice("split", forest.split, SPLITS),
        max_features=_check_max_features(forest.max_features),
        max_depth=None if depth is None else check_integer("max_depth", depth, 1),
        min_rows_leaf=row_count("min_samples_leaf", 1),
        min_rows_split=row_count("min_samples_split", 2),
        max_rows=max_rows,
        row_share=row_share,
        bootstrap=None if by_kind else check_flag("bootstrap", forest.bootstrap),
        entropy=criterion in ("entropy", "log_loss"),
        min_gain=check_margin("min_impurity_decrease", forest.min_impurity_decrease),
        combine=check_choice("combine", forest.combine, COMBINATIONS),
    )


def _check_max_features(value: Any) -> str | int | float | None:
    if value is None:
        return None
    if isinstance(value, str):
        return check_choice("max_features", value, ("auto", "sqrt", "log2"))
    if is_integer(value):
        return check_integer("max_features", value, 1)
    return check_fraction("max_features", value, "a name, an integer, None")
