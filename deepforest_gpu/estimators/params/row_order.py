"""Finds the columns that follow the order of a table's rows: counters, and the time."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import fdtrc

from ... import defaults
from ...core import Floats, to_host
from ...core.data import FoldPlan, SparseTable, Targets, TrainingData, host_rows, take_columns
from ...core.data.copies import spread
from ...models.plan import LaterPlan

SURVEYED_ROWS = 16, 256  # the fewest and the most, which rule out nearly all columns
SURVEYED_VALUES, MAX_READ_COLUMNS = 2**16, 16
DRIFT_ROWS, DRIFT_VALUES, DRIFT_BINS = 4096, 2**18, 10


def find_counters(data: TrainingData, columns: Sequence[int]) -> list[int]:
    """Those of the columns that only number or stamp rows which were sorted by class."""
    rows = np.arange(len(data.X))[data.targets.nonzero_rows][
        data.groups.are_originals(data.targets)
    ]
    if (
        data.targets.n_classes < 2
        or data.X.ndim != 2
        or not columns
        or len(rows) < defaults.tables.MIN_IDENTIFIERS
    ):
        return []
    some, values = _survey(data, rows, columns)
    steps, ordered = np.diff(values, axis=0), np.sort(values, axis=0)
    in_order = np.maximum(np.mean(steps > 0, axis=0), np.mean(steps < 0, axis=0))
    may_count = ~((ordered % 1 > 0).any(axis=0) | (ordered[1:] == ordered[:-1]).any(axis=0))
    may_count = (may_count & ~np.isnan(ordered[-1])) | (in_order >= defaults.tables.MIN_IN_ORDER)
    if not may_count.any():
        return []
    labels, types = to_host(data.targets.labels), data.column_types
    limit = _max_changes(labels[rows])
    is_sorted = np.count_nonzero(np.diff(labels[rows])) <= limit
    suspects = [
        columns[one]
        for one in np.argsort(-in_order, kind="stable")
        if may_count[one] and (is_sorted or _count_changes(values[:, one], labels[some]) <= limit)
    ]
    return sorted(
        column
        for column, own in _read(data, suspects, rows).items()
        if _is_counter(own, bool(types and types[column] == "date"), labels[rows])
    )


def _is_counter(values: Floats, is_date: bool, labels: NDArray[np.uint16]) -> bool:
    is_known = np.isfinite(values)
    if is_known.mean() < defaults.tables.MIN_IN_ORDER:
        return False
    values, labels = values[is_known], labels[is_known]
    n_changes, limit = _count_changes(values, labels), _max_changes(labels)
    steps = np.diff(np.sort(values))
    if (
        steps.min() == 1 and np.mean(steps == 1) >= defaults.tables.MIN_EVEN_STEPS
    ):  # even if shuffled
        return n_changes <= limit
    if (
        np.count_nonzero(np.diff(labels)) > limit
        or _share_in_order(values) < defaults.tables.MIN_IN_ORDER
    ):
        return False
    if is_date or values.min() > max(defaults.tables.MIN_TIMESTAMP, np.ptp(values)):
        # A class that comes back, such as a season, may well follow from the date.
        return n_changes < len(np.unique(labels))
    return _steps_evenly(np.diff(values)) and (n_changes <= limit or _tells_classes(values, labels))


def _tells_classes(values: Floats, labels: NDArray[np.uint16]) -> bool:
    """Whether the commonest class in each range of the values is a clearly better guess."""
    bins = np.searchsorted(np.sort(values), values) * DRIFT_BINS // len(values)
    n_right = sum(np.bincount(labels[bins == one]).max() for one in np.unique(bins))
    return bool(
        n_right - np.bincount(labels).max() > defaults.tables.MIN_COUNTER_GAIN * len(labels)
    )


def _steps_evenly(steps: Floats) -> bool:
    """Whether a count runs down the rows. Rows may have been split off, and it may start again."""
    steps = steps * np.sign(np.median(steps))
    if not steps.all() or np.mean(steps < 0) > defaults.tables.MAX_RESTARTS:
        return False
    least = steps[steps > 0].min()
    return bool(np.mean(np.abs(steps - least) < least / 10) >= defaults.tables.MIN_EVEN_STEPS)


def _count_changes(values: Floats, labels: NDArray[np.uint16]) -> int:
    """How often the class changes in the order of the values."""
    return int(np.count_nonzero(np.diff(labels[np.argsort(values, kind="stable")])))


def _max_changes(labels: NDArray[np.uint16]) -> float:
    """The most changes in a file that is sorted by class, or joined from a few such files."""
    shares = np.bincount(labels) / len(labels)
    n_classes, by_chance = int(np.count_nonzero(shares)), len(labels) * float(1 - shares @ shares)
    return float(
        max(n_classes - 1, min(defaults.tables.MAX_CLASS_RUNS * n_classes, by_chance / 10))
    )


def find_times(data: TrainingData, columns: Sequence[int]) -> dict[int, Floats]:
    """The dates among the columns, and numbers that only rise or only fall; with their values."""
    rows = np.arange(len(data.X))[data.targets.nonzero_rows]
    if len(rows) < defaults.tables.MIN_IDENTIFIERS:
        return {}
    steps = np.diff(_survey(data, rows, columns)[1], axis=0)
    rises, falls = (steps > 0).sum(axis=0), (steps < 0).sum(axis=0)
    may_be_time = (rises * falls == 0) & (rises + falls >= defaults.tables.MIN_TIMES - 1)
    dates = [one for one in columns if data.column_types and data.column_types[one] == "date"]
    suspects = list(dict.fromkeys([*dates, *np.array(columns, int)[may_be_time].tolist()]))
    return {
        column: values
        for column, values in _read(data, suspects, np.arange(len(data.X))).items()
        if column in dates or _share_in_order(values[rows]) == 1
    }


def plan_later(data: TrainingData, times: dict[int, Floats], n_periods: int) -> LaterPlan | None:
    """Plans a model for the rows that come after these, if the targets drift with a time."""
    targets = data.targets
    if len(targets.nonzero_weight) < defaults.tables.MIN_DRIFT_ROWS or targets.is_multilabel:
        return None
    for column in sorted(times, key=lambda one: -_share_in_order(times[one][targets.nonzero_rows])):
        values = np.where(np.isfinite(times[column]), times[column], -np.inf)
        order = np.argsort(values, kind="stable")
        rows = order[targets[order].nonzero_rows]
        ordered = values[rows]
        # Rows of one time share a period.
        starts = np.unique(ordered[np.arange(1, n_periods) * len(rows) // n_periods])
        periods = np.searchsorted(starts[starts > ordered[0]], ordered, side="right")
        is_by_class = targets.labels is not None and _is_by_class(ordered, targets, rows)
        if periods[-1] and not is_by_class and _drifts(data, rows, ordered, list(times)):
            first_judged = int(np.searchsorted(periods, periods[-1]))
            folds = FoldPlan(int(periods[-1]) + 1, None, periods.astype(np.uint32), first_judged)
            # A table that is shuffled, or sorted by a measurement, is meant for rows like its own.
            is_clock = bool((ordered == np.rint(ordered)).all())
            in_order = (
                _share_in_order(times[column][targets.nonzero_rows]) >= defaults.tables.MIN_IN_ORDER
            )
            moved = order if (np.diff(order) < 0).any() else None
            return LaterPlan(column, float(ordered[-1]), moved, folds, is_clock and in_order)
    return None


def _is_by_class(values: Floats, targets: Targets, rows: NDArray[np.intp]) -> bool:
    labels = to_host(targets.labels)[rows]
    return _count_changes(values, labels) <= _max_changes(labels)


def _drifts(data: TrainingData, in_order: NDArray[np.intp], time: Floats, times: list[int]) -> bool:
    """Whether periods differ in their targets, or in what the other columns leave of those."""
    n_rows = max(defaults.tables.MIN_DRIFT_ROWS, min(DRIFT_ROWS, DRIFT_VALUES // data.X.shape[1]))
    some = spread(len(in_order), n_rows)
    rows, periods = in_order[some], np.searchsorted(time, time[some]) * DRIFT_BINS // len(time)
    targets, periods = data.targets[rows], np.unique(periods, return_inverse=True)[1]
    if targets.labels is None:
        responses = targets.fixed_values.T.astype(np.float64)
    else:
        labels = to_host(targets.labels)
        responses = 1.0 * (
            labels
            == np.argsort(-np.bincount(labels), kind="stable")[:, None][
                : defaults.tables.MAX_RESPONSES
            ]
        )
    values = host_rows(data.X, np.sort(rows))[np.argsort(np.argsort(rows))]
    others = [_bins(one) for one in np.delete(values, times, axis=1).T[: len(rows) // 50]]
    for response in responses[: defaults.tables.MAX_RESPONSES]:
        residuals = response
        for bins in others:
            residuals = residuals - _means(residuals, bins)
        if _differ(response, periods) or _differ(residuals, periods):
            return True
    return False


def _bins(values: NDArray[Any]) -> NDArray[np.intp]:
    """Numbers the distinct values, or if they are many, ranges of them."""
    distinct, numbers = np.unique(values, return_inverse=True)
    return (
        numbers
        if len(distinct) * DRIFT_BINS <= len(values)
        else numbers * DRIFT_BINS // len(distinct)
    )


def _means(values: Floats, bins: NDArray[np.intp]) -> Floats:
    return np.asarray(np.bincount(bins, values)[bins] / np.bincount(bins)[bins])


def _differ(values: Floats, periods: NDArray[np.intp]) -> bool:
    """An analysis of variance: whether the periods explain enough, and beyond chance."""
    within = np.var(values - _means(values, periods))
    between, degrees = np.var(values) - within, (periods[-1], len(values) - periods[-1] - 1)
    ratio = between * degrees[1] / (within * degrees[0] + 1e-12)
    return bool(
        between > defaults.tables.MIN_DRIFT * within
        and fdtrc(*degrees, ratio) < defaults.tables.DRIFT_CHANCE
    )


def _share_in_order(values: Floats) -> float:
    """The share of the steps between rows that go in the commoner direction."""
    steps = np.diff(values[np.isfinite(values)])
    counts = np.count_nonzero(steps > 0), np.count_nonzero(steps < 0)
    return float(max(counts) / max(1, sum(counts)))


def _survey(
    data: TrainingData, rows: NDArray[np.intp], columns: Sequence[int]
) -> tuple[NDArray[np.intp], Floats]:
    """Returns a few of the rows, and their values in those ascending columns."""
    X, places = data.X, np.array(columns, np.intp)
    if isinstance(X, SparseTable) and 0 < len(places) < X.shape[1]:  # which may be very wide
        X, places = X.take_columns(places), np.arange(len(places))
    some = rows[spread(len(rows), int(np.clip(SURVEYED_VALUES // X.shape[1], *SURVEYED_ROWS)))]
    values = host_rows(X, some)[:, places].astype(np.float64)
    return some, np.where(np.isfinite(values), values, np.nan)


def _read(data: TrainingData, columns: list[int], rows: NDArray[np.intp]) -> dict[int, Floats]:
    if not (wanted := sorted(columns[:MAX_READ_COLUMNS])):
        return {}
    values = host_rows(take_columns(data.X, np.array(wanted)), rows)
    by_column = dict(zip(wanted, values.T.astype(np.float64), strict=True))
    return {column: by_column[column] for column in columns[:MAX_READ_COLUMNS]}
