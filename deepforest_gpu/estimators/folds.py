"""From `cv` and `groups` to the fold that holds each sample out."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.model_selection import check_cv
from sklearn.utils import check_consistent_length, column_or_1d

from ..engines.base import Engine
from ..trees.placement import to_host
from ..trees.records import Array
from ..trees.seeds import Seed
from ..trees.training import TrainingSet, stratified_folds
from .gpu_inputs import host_labels, outline
from .inputs import Targets
from .settings import check_integer, is_integer


def check_groups(groups: Any, n_samples: int) -> NDArray[Any] | None:
    if groups is None:
        return None
    checked: NDArray[Any] = column_or_1d(host_labels(groups))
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


@dataclass(frozen=True)
class FoldPlan:
    """Checked before any work on a GPU, and dealt out once there is an engine."""

    n_folds: int
    group_numbers: NDArray[np.intp] | None = None
    folds: NDArray[np.uint32] | None = None  # a splitter's

    def training_set(self, engine: Engine, targets: Targets, seed: Seed) -> TrainingSet:
        labels, folds = targets.labels_for(engine), self.folds
        if folds is None and self.group_numbers is not None:
            # Groups are dealt as samples are, each under the label of its first sample.
            _, firsts = np.unique(self.group_numbers, return_index=True)
            folds = stratified_folds(to_host(labels)[firsts], self.n_folds, seed)[
                self.group_numbers
            ]
        if folds is None:
            folds = stratified_folds(labels, self.n_folds, seed)
        return TrainingSet.build(labels, len(targets.classes), folds, engine.upload)


def plan_folds(cv: Any, X: Array, targets: Targets, groups: NDArray[Any] | None) -> FoldPlan:
    numbers = None if groups is None else np.unique(groups, return_inverse=True)[1]
    if is_integer(cv):
        return FoldPlan(check_integer("cv", cv, 2), numbers)
    if isinstance(cv, str) or not (hasattr(cv, "split") or np.iterable(cv)):
        raise ValueError(f"cv must be an integer, a splitter or a list of splits, not {cv!r}.")
    y = targets.classes[to_host(targets.labels)]
    folds, times_tested = np.zeros(len(y), np.uint32), np.zeros(len(y), np.int64)
    n_folds = 0
    for train, test in check_cv(cv).split(outline(X), y, groups):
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
    if numbers is not None and len(np.unique(numbers * n_folds + folds)) > numbers.max() + 1:
        raise ValueError("cv puts a group in two folds. Use a count, or a splitter for groups.")
    return FoldPlan(n_folds, numbers, folds)
