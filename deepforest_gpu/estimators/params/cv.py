"""From `cv`, `groups` and any copies or overlaps to the samples that are held out."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.model_selection import check_cv
from sklearn.utils import check_consistent_length, column_or_1d

from ... import defaults
from ...core import Seed, check_integer, is_integer, shape_only
from ...core.data import FoldPlan, Groups, Samples, Targets, TrainingData
from ...core.data.copies import find_copies
from ...core.data.numbering import number_distinct
from ...core.data.overlaps import find_runs
from ...inputs import host_values


def check_groups(groups: Any, X: Samples, targets: Targets) -> Groups:
    given = None if groups is None else _check_given(groups, len(X))
    originals = find_copies(X, targets)
    if given is None:
        runs = find_runs(X, targets, originals)
        return Groups(None, originals if runs is None else runs, originals, runs is not None)
    if originals is None:
        return Groups(given, given)
    copies = np.flatnonzero(originals != np.arange(len(X), dtype=np.int32))
    joined = _joined(number_distinct(given), copies, originals[copies])
    return Groups(given, given) if joined is None else Groups(given, joined, originals)


def with_pairs(groups: Groups, pairs: NDArray[np.intp], n_samples: int) -> Groups:
    """Joins the groups of each pair of samples, (2, n_pairs), unless most would end in one."""
    if not pairs.size:
        return groups
    together = np.arange(n_samples) if groups.together is None else groups.together
    joined = _joined(number_distinct(together), *pairs)
    return groups if joined is None else replace(groups, together=joined)


def _joined(
    numbers: NDArray[np.intp], firsts: NDArray[np.intp], seconds: NDArray[np.intp]
) -> NDArray[np.intp] | None:
    """Joins the groups of the samples `firsts` to those of `seconds`, if enough stay apart."""
    are_links = numbers[firsts] != numbers[seconds]
    ends = numbers[firsts[are_links]], numbers[seconds[are_links]]
    graph = sparse.coo_array((np.ones(len(ends[0])), ends), (numbers.max() + 1,) * 2)
    joined = sparse.csgraph.connected_components(graph, directed=False)[1][numbers]
    # A blank record that every group has would join them all.
    are_apart = np.bincount(joined).max() <= max(len(numbers) / 2, np.bincount(numbers).max())
    return joined if are_apart else None


def _check_given(groups: Any, n_samples: int) -> NDArray[Any]:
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


def plan_folds(cv: Any, data: TrainingData) -> FoldPlan:
    """Plans the folds of the samples that have weight. A splitter is still given them all."""
    X, targets, groups = data.X, data.targets, data.groups

    def numbered(values: NDArray[Any], what: str) -> NDArray[np.intp]:
        numbers = number_distinct(values[targets.nonzero_rows])
        if not numbers.any():
            raise ValueError(f"Only one {what} has any weight, so none can be held out.")
        return numbers

    if len(targets.nonzero_weight) < 2:
        raise ValueError("Only one sample has any weight, so none can be held out.")
    numbers = None if groups.together is None else numbered(groups.together, "group")
    if is_integer(cv):
        return FoldPlan(check_integer("cv", cv, 2), numbers, deals_by_size=groups.are_runs)
    rows = np.arange(len(targets))[targets.nonzero_rows]
    chosen, first_test = _splitter_folds(cv, X, targets.y, groups.given)
    folds = numbered(chosen, "fold of cv")
    if groups.given is not None:
        given = numbered(groups.given, "group")
        if len(np.unique(given * len(rows) + folds)) > given.max() + 1:
            raise ValueError("cv puts a group in two folds. Use a count, or a splitter for groups.")
    if first_test > rows[-1]:
        raise ValueError("No sample in the last test split of cv has any weight.")
    if numbers is not None and not first_test:
        # Copies follow one of them. Were it always the first, most would end in the first fold.
        sizes, order = np.bincount(numbers), np.argsort(numbers, kind="stable")
        leaders = order[sizes.cumsum() - 1 - np.arange(len(sizes)) % sizes]
        moved = folds[leaders][numbers]
        folds = np.unique(moved, return_inverse=True)[1] if np.ptp(moved) else folds
    # Folds that are drawn anew at each call do not tell one fit from another.
    is_random = getattr(cv, "shuffle", False) and not is_integer(getattr(cv, "random_state", 0))
    first_judged = int(np.searchsorted(rows, first_test))
    return FoldPlan(
        int(folds.max()) + 1,
        numbers,
        folds.astype(np.uint32),
        first_judged,
        None if is_random else chosen,
    )


def _splitter_folds(
    cv: Any, X: Samples, y: NDArray[Any], groups: Any
) -> tuple[NDArray[np.uint32], int]:
    """Returns each sample's fold, and where the last test split begins in time order, or 0."""
    if isinstance(cv, str) or not (hasattr(cv, "split") or np.iterable(cv)):
        raise ValueError(f"cv must be an integer, a splitter or a list of splits, not {cv!r}.")
    folds, rows = np.zeros(len(y), np.uint32), np.arange(len(y))
    times_tested = np.zeros(len(y), np.int64)
    n_folds, trains_on_others, forward = 0, True, []
    for split in check_cv(cv).split(shape_only(X), y, groups):
        train, test = (
            np.sort(rows[part]) if len(part) else rows[:0] for part in map(np.asarray, split)
        )
        if not len(test):
            continue
        trains_on_others &= np.array_equal(train, np.delete(rows, test))
        if len(train) and train[-1] < test[0]:
            forward.append((int(test[0]), int(train[-1]) + 1, len(train)))
        folds[test] = n_folds
        times_tested[np.unique(test)] += 1
        n_folds += 1
    if n_folds and len(forward) == n_folds:
        return _periods(forward, len(y))
    if not trains_on_others:
        raise ValueError(
            "Each split of cv must train on all the samples that it does not test, or on earlier"
            " ones alone, as TimeSeriesSplit does."
        )
    if n_folds < 2 or (times_tested != 1).any():
        raise ValueError("The test folds of cv must be two or more, and hold each sample once.")
    return folds, 0


def _periods(splits: list[tuple[int, int, int]], n_samples: int) -> tuple[NDArray[np.uint32], int]:
    """Makes periods from splits, each a first test sample, an end of training, and a count.

    A period ends where training samples do, so the model that holds out the last period has
    learned from just the last split's.
    """
    first_tests, ends, counts = np.array(splits).T
    if (counts != ends).any():
        raise ValueError(
            "In time order, each split of cv must train on all samples from the first, so it cannot"
            " have a max_train_size. Pass fit only the samples to learn from."
        )
    periods = np.searchsorted(np.unique(ends), np.arange(n_samples), side="right")
    return periods.astype(np.uint32), int(first_tests.max())


def choose_reserved(data: TrainingData, seed: Seed) -> NDArray[np.intp] | None:
    """A few samples or whole groups to serve as validation data, if enough can be spared."""
    targets, groups = data.targets, data.groups
    rows = np.arange(len(targets))[targets.nonzero_rows]
    numbers = np.arange(len(rows)) if (found := groups.numbers(targets)) is None else found
    sizes = np.bincount(numbers)
    order = seed.child("reserve").permutation(len(sizes))
    n_wanted = min(len(rows) * defaults.forests.RESERVED_FRACTION, defaults.forests.MAX_RESERVED)
    chosen = order[sizes[order].cumsum() <= n_wanted]
    return rows[np.isin(numbers, chosen)] if len(chosen) >= defaults.forests.MIN_RESERVED else None
