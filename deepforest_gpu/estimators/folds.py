"""From `cv` and `groups` to the fold that holds each sample out."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.model_selection import check_cv
from sklearn.utils import check_consistent_length, column_or_1d

from ..engines.base import Engine
from ..trees.answers import Answers
from ..trees.placement import on_host, to_host
from ..trees.records import Array
from ..trees.seeds import Seed
from ..trees.training import TrainingSet, stratified_folds
from .gpu_inputs import host_labels, outline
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

    def most_trained(self, n_samples: int) -> int:
        """The most samples that one fold's trees may train on."""
        if self.folds is not None:
            return n_samples - int(np.bincount(self.folds).min())
        return n_samples - (n_samples // self.n_folds if self.group_numbers is None else 1)

    def training_set(self, engine: Engine, answers: Answers, seed: Seed) -> TrainingSet:
        """`answers` are those of the weighted samples alone."""
        strata, folds = answers.strata, self.folds
        if folds is None and self.group_numbers is not None:
            # Groups are dealt as samples are, each under the label of its first sample.
            _, firsts = np.unique(self.group_numbers, return_index=True)
            folds = stratified_folds(to_host(strata)[firsts], self.n_folds, seed)[
                self.group_numbers
            ]
        if folds is None:
            strata = strata if on_host(strata) else engine.upload(strata)
            folds = stratified_folds(strata, self.n_folds, seed)
        return TrainingSet.build(answers, folds, engine.upload)


def plan_folds(cv: Any, X: Array, answers: Answers, groups: NDArray[Any] | None) -> FoldPlan:
    """Takes all samples, as a splitter expects, and plans for those that have weight."""

    def numbered(values: NDArray[Any], what: str) -> NDArray[np.intp]:
        distinct, numbers = np.unique(values[answers.weighted_rows], return_inverse=True)
        if len(distinct) < 2:
            raise ValueError(f"Only one {what} has any weight, so none can be held out.")
        return numbers

    if answers.weights is not None:
        numbered(np.arange(len(answers)), "sample")
    numbers = None if groups is None else numbered(groups, "group")
    if is_integer(cv):
        return FoldPlan(check_integer("cv", cv, 2), numbers)
    folds = numbered(_splitter_folds(cv, X, answers.y, groups), "fold of cv")
    n_folds = int(folds.max()) + 1
    if numbers is not None and len(np.unique(numbers * n_folds + folds)) > numbers.max() + 1:
        raise ValueError("cv puts a group in two folds. Use a count, or a splitter for groups.")
    return FoldPlan(n_folds, numbers, folds.astype(np.uint32))


def _splitter_folds(cv: Any, X: Array, y: NDArray[Any], groups: Any) -> NDArray[np.uint32]:
    if isinstance(cv, str) or not (hasattr(cv, "split") or np.iterable(cv)):
        raise ValueError(f"cv must be an integer, a splitter or a list of splits, not {cv!r}.")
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
    return folds
