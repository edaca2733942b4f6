"""Finds the columns that follow the order of a table's rows: counters, and the time."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import fdtrc

from ... import defaults
from ...core import Array, Floats, take, to_host
from ...core.data import FoldPlan, SparseTable, TrainingData, host_rows, map_blocks, take_columns
from ...core.data.copies import spread
from ...core.data.gathering import apply_to_column
from ...models.plan import LaterPlan
from .inspection import surveyed_rows

MAX_READ_COLUMNS = 16
DRIFT_ROWS, DRIFT_VALUES, DRIFT_BINS = 4096, 2**18, 10


def find_counters(data: TrainingData, columns: Sequence[int]) -> list[int]:
    """Those of the columns that only number or stamp rows which were sorted by class."""
    targets, are_originals = data.targets, data.groups.are_originals(data.targets)
    if (
        targets.n_classes < 2
        or data.X.ndim != 2
        or not columns
        or np.count_nonzero(are_originals) < defaults.tables.MIN_IDENTIFIERS
    ):
        return []
    some, values = _survey(data, columns, are_originals)
    steps, ordered = np.diff(values, axis=0), np.sort(values, axis=0)
    in_order = np.maximum(np.mean(steps > 0, axis=0), np.mean(steps < 0, axis=0))
    may_count = ~((ordered % 1 > 0).any(axis=0) | (ordered[1:] == ordered[:-1]).any(axis=0))
    may_count = (may_count & ~np.isnan(ordered[-1])) | (in_order >= defaults.tables.MIN_IN_ORDER)
    if not may_count.any():
        return []
    is_counted = np.zeros(len(targets), bool)
    is_counted[targets.nonzero_rows] = are_originals
    labels, types = to_host(targets.labels), data.column_types
    counted = labels[is_counted]
    limit = _max_changes(counted)
    is_sorted = np.count_nonzero(np.diff(counted)) <= limit
    suspects = [
        columns[one]
        for one in np.argsort(-in_order, kind="stable")
        if may_count[one] and (is_sorted or _count_changes(values[:, one], labels[some]) <= limit)
    ]

    def is_counter(column: int) -> bool:
        is_date = bool(types and types[column] == "date")
        return apply_to_column(data.X, column, partial(_is_counter, is_counted, counted, is_date))

    return sorted(filter(is_counter, suspects[:MAX_READ_COLUMNS]))


def _is_counter(
    is_counted: NDArray[np.bool_], labels: NDArray[np.uint16], is_date: bool, values: Floats
) -> bool:
    """Takes the values of all rows, and the labels of those that are counted."""
    values = values[is_counted]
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


def find_times(data: TrainingData, columns: Sequence[int]) -> list[int]:
    """The dates among the columns, and numbers that only rise or only fall.

    Those that best follow the order of the rows come first.
    """
    if len(data.targets.nonzero_weight) < defaults.tables.MIN_IDENTIFIERS:
        return []
    steps = np.diff(_survey(data, columns)[1], axis=0)
    rises, falls = (steps > 0).sum(axis=0), (steps < 0).sum(axis=0)
    may_be_time = (rises * falls == 0) & (rises + falls >= defaults.tables.MIN_TIMES - 1)
    dates = [one for one in columns if data.column_types and data.column_types[one] == "date"]
    suspects = list(dict.fromkeys([*dates, *np.array(columns, int)[may_be_time].tolist()]))
    suspects = suspects[:MAX_READ_COLUMNS]
    if suspects in ([], dates[:1]):  # there is nothing to rule out, or to rank
        return suspects
    shares = _shares_in_order(data, sorted(suspects))
    times = [column for column in suspects if column in dates or shares[column] == 1]
    return sorted(times, key=lambda column: -shares[column])


class _Timeline(NamedTuple):
    """A plan in the order of one column, and some rows by which to tell whether it is needed."""

    plan: LaterPlan
    rows: NDArray[np.intp]  # in time order
    bins: NDArray[np.intp]  # the range of times in which each of those lies


def plan_later(data: TrainingData, times: list[int], n_periods: int) -> LaterPlan | None:
    """Plans a model for the rows that come after these, if the targets drift with a time."""
    targets = data.targets
    if len(targets.nonzero_weight) < defaults.tables.MIN_DRIFT_ROWS or targets.is_multilabel:
        return None
    n_rows = max(defaults.tables.MIN_DRIFT_ROWS, min(DRIFT_ROWS, DRIFT_VALUES // data.X.shape[1]))
    has_weight = None if targets.weights is None else targets.weights > 0
    labels = None if targets.labels is None else to_host(targets.labels)
    for column in times:
        work = partial(_timeline, column, has_weight, labels, n_periods, n_rows)
        timeline = apply_to_column(data.X, column, work)
        if timeline and _drifts(data, timeline.rows, timeline.bins, times):
            order = timeline.plan.order
            return replace(timeline.plan, order=None if order is None else order.astype(np.intp))
        del timeline
    return None


def _timeline(
    column: int,
    has_weight: NDArray[np.bool_] | None,
    labels: NDArray[np.uint16] | None,
    n_periods: int,
    n_rows: int,
    values: Floats,
) -> _Timeline | None:
    """Returns None if the times make only one period, or if they merely follow the classes."""
    share_in_order = _share_in_order(values if has_weight is None else values[has_weight])
    values = np.where(np.isfinite(values), values, -np.inf)
    order: NDArray[Any] = np.argsort(values, kind="stable").astype(np.int32)  # less to send
    rows = order if has_weight is None else order[has_weight[order]]
    values = values[rows]
    # Rows of one time share a period.
    starts = np.unique(values[np.arange(1, n_periods) * len(rows) // n_periods])
    periods = np.searchsorted(starts[starts > values[0]], values, side="right").astype(np.uint32)
    if not periods[-1]:
        return None
    if labels is not None and np.count_nonzero(np.diff(own := labels[rows])) <= _max_changes(own):
        return None
    folds = FoldPlan(
        int(periods[-1]) + 1, None, periods, int(np.searchsorted(periods, periods[-1]))
    )
    # A table that is shuffled, or sorted by a measurement, is meant for rows like its own.
    is_clock = bool((values == np.rint(values)).all())
    gives_score = is_clock and share_in_order >= defaults.tables.MIN_IN_ORDER
    moved = order if (order[1:] < order[:-1]).any() else None
    some = spread(len(rows), n_rows)
    return _Timeline(
        LaterPlan(column, float(values[-1]), moved, folds, gives_score),
        rows[some].astype(np.intp),
        np.searchsorted(values, values[some]) * DRIFT_BINS // len(values),
    )


def _drifts(
    data: TrainingData, rows: NDArray[np.intp], periods: NDArray[np.intp], times: list[int]
) -> bool:
    """Whether periods differ in their targets, or in what the other columns leave of those."""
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


class _Steps(NamedTuple):
    """How the finite values in some consecutive rows of a column move."""

    n_rises: int
    n_falls: int
    ends: NDArray[Any]  # the first and the last of them, if there are any


def _count_steps(values: NDArray[Any]) -> _Steps:
    values = values[np.isfinite(values)]
    n_rises, n_falls = map(np.count_nonzero, (values[1:] > values[:-1], values[1:] < values[:-1]))
    return _Steps(int(n_rises), int(n_falls), np.append(values[:1], values[-1:]))


def _count_steps_by_column(block: Array) -> list[_Steps]:
    return list(map(_count_steps, to_host(block).T))


def _share_of_steps(blocks: Sequence[_Steps]) -> float:
    """The share of the steps between rows that go in the commoner direction."""
    ends = np.concatenate([block.ends for block in blocks])
    befores, afters = ends[1:-1:2], ends[2::2]  # of the steps from one block to the next
    n_rises = sum(block.n_rises for block in blocks) + np.count_nonzero(afters > befores)
    n_falls = sum(block.n_falls for block in blocks) + np.count_nonzero(afters < befores)
    return float(max(n_rises, n_falls) / max(1, int(n_rises + n_falls)))


def _share_in_order(values: Floats) -> float:
    return _share_of_steps([_count_steps(values)])


def _shares_in_order(data: TrainingData, columns: list[int]) -> dict[int, float]:
    """`_share_in_order` of those ascending columns in the rows that have weight, in one pass."""
    X = take(take_columns(data.X, np.array(columns)), data.targets.nonzero_rows)
    by_column = zip(*map_blocks(X, _count_steps_by_column), strict=True)
    return dict(zip(columns, map(_share_of_steps, by_column), strict=True))


def _survey(
    data: TrainingData, columns: Sequence[int], among: NDArray[np.bool_] | None = None
) -> tuple[NDArray[np.intp], Floats]:
    """Returns the `surveyed_rows`, and their values in those ascending columns."""
    X, places = data.X, np.array(columns, np.intp)
    if isinstance(X, SparseTable) and 0 < len(places) < X.shape[1]:  # which may be very wide
        data, places = replace(data, X=X.take_columns(places)), np.arange(len(places))
    some = surveyed_rows(data, data.X.shape[1], among)
    values = data.host_rows(some)[:, places].astype(np.float64)
    return some, np.where(np.isfinite(values), values, np.nan)
