"""From `cv` and `groups` to the samples that are held out."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.model_selection import check_cv
from sklearn.utils import check_consistent_length, column_or_1d

from .. import defaults
from ..data import FoldPlan, Samples, Targets
from ..inputs import host_values
from ..utils import Seed, take
from ..utils.arrays import shape_only
from ..utils.checks import check_integer, is_integer


def check_groups(groups: Any, n_samples: int) -> NDArray[Any] | None:
    if groups is None:
        return None
    checked: NDArray[Any] = column_or_1d(host_values(groups))
    check_consistent_length(range(n_samples), checked)
    try:
        distinct = np.unique(checked)
    except TypeError:
        raise ValueError("groups mixes types, or has missing values.") from None
    if (distinct != distinct).any():
        raise ValueError("groups has missing values.")
    if len(distinct) < 2:
        raise ValueError("groups has only one group, so none can be held out.")
    return checked


def plan_folds(cv: Any, X: Samples, targets: Targets, groups: NDArray[Any] | None) -> FoldPlan:
    """Takes all samples, as a splitter expects, and plans for those that have weight."""

    def numbered(values: NDArray[Any], what: str) -> NDArray[np.intp]:
        distinct, numbers = np.unique(values[targets.nonzero_rows], return_inverse=True)
        if len(distinct) < 2:
            raise ValueError(f"Only one {what} has any weight, so none can be held out.")
        return numbers

    if len(targets.nonzero_weight) < 2:
        raise ValueError("Only one sample has any weight, so none can be held out.")
    numbers = None if groups is None else numbered(groups, "group")
    if is_integer(cv):
        return FoldPlan(check_integer("cv", cv, 2), numbers)
    folds = numbered(_splitter_folds(cv, X, targets.y, groups), "fold of cv")
    n_folds = int(folds.max()) + 1
    if numbers is not None and len(np.unique(numbers * n_folds + folds)) > numbers.max() + 1:
        raise ValueError("cv puts a group in two folds. Use a count, or a splitter for groups.")
    return FoldPlan(n_folds, numbers, folds.astype(np.uint32))


def _splitter_folds(cv: Any, X: Samples, y: NDArray[Any], groups: Any) -> NDArray[np.uint32]:
    if isinstance(cv, str) or not (hasattr(cv, "split") or np.iterable(cv)):
        raise ValueError(f"cv must be an integer, a splitter or a list of splits, not {cv!r}.")
    folds = np.zeros(len(y), np.uint32)
    times_tested = np.zeros(len(y), np.int64)
    n_folds = 0
    for train, test in check_cv(cv).split(shape_only(X), y, groups):
        others = np.ones(len(y), bool)
        others[test] = False
        if others.all():
            continue
        if not np.array_equal(np.sort(np.arange(len(y))[train]), np.flatnonzero(others)):
            raise ValueError(
                "Each split of cv must train on all the samples that it does not test."
            )
        folds[test] = n_folds
        times_tested[test] += 1
        n_folds += 1
    if n_folds < 2 or (times_tested != 1).any():
        raise ValueError("The test folds of cv must be two or more, and hold each sample once.")
    return folds


def reserve_validation(
    X: Samples, targets: Targets, groups: NDArray[Any] | None, seed: Seed
) -> tuple[Targets, tuple[Samples, Targets] | None]:
    """Sets a few samples, or whole groups, aside: returns the targets with no weight on those,
    and those samples. If too few can be spared, none are.
    """
    rows = np.arange(len(targets))[targets.nonzero_rows]
    numbers = np.unique(rows if groups is None else groups[rows], return_inverse=True)[1]
    sizes = np.bincount(numbers)
    order = seed.child("reserve").permutation(len(sizes))
    n_wanted = min(len(rows) * defaults.RESERVED_FRACTION, defaults.MAX_RESERVED)
    chosen = order[sizes[order].cumsum() <= n_wanted]
    if len(chosen) < defaults.MIN_RESERVED:
        return targets, None
    reserved = rows[np.isin(numbers, chosen)]
    weights = np.ones(len(targets)) if targets.weights is None else targets.weights.copy()
    weights[reserved] = 0
    return replace(targets, weights=weights), (take(X, reserved), targets[reserved])
