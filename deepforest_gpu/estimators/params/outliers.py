"""Finds the few targets that are so extreme that they must be mistakes.

A model cannot learn what so few samples show, and its scores would measure only them.
"""

import warnings

import numpy as np
from numpy.typing import NDArray

from ... import defaults
from ...core import Floats
from ...core.data import ProseTable, SparseTable, TrainingData, host_rows
from ...core.data.copies import spread

COMPARED_ROWS, COMPARED_VALUES, CHANCE = 2048, 2**18, 0.02


def outlier_bounds(data: TrainingData) -> Floats | None:
    """The least and greatest of the usual values, (2, n_targets), or None if all are usual."""
    y = data.targets.nonzero_weight.y_columns
    if len(y) < defaults.forests.MIN_ROWS_WITH_OUTLIERS:
        return None
    ordered = np.sort(y, axis=0)
    highs = _highest(data, y, ordered, 1)
    lows = -_highest(data, y, np.negative(ordered, out=ordered)[::-1], -1)
    np.negative(ordered, out=ordered)  # both in place, to save memory
    usual = (lows <= ordered) & (ordered <= highs)
    if usual.all():
        return None
    warnings.warn(
        f"y holds {ordered[~usual][0]:g}, which is far beyond its other values. It is moved to the"
        " nearest of them. If it is real, take logarithms.",
        stacklevel=2,
    )
    least = ordered.min(axis=0, where=usual, initial=np.inf)
    return np.array([least, ordered.max(axis=0, where=usual, initial=-np.inf)])


def _highest(data: TrainingData, y: Floats, ordered: Floats, sign: int) -> Floats:
    """Each target's bound on `sign * y`, which `ordered` holds in ascending order.

    Many rows may lie beyond it only if X tells nothing of them.
    """
    bounds = _highest_usual(ordered, defaults.forests.MAX_OUTLIERS)
    n_most = int(defaults.forests.MAX_OUTLIER_SHARE * len(y))
    if n_most <= defaults.forests.MAX_OUTLIERS or data.X.ndim != 2:
        return bounds
    # Outliers lie beyond a gap, where a real tail thins out gradually.
    tops = ordered[-1 - n_most :]
    with np.errstate(all="ignore"):
        gaps = np.diff(tops, axis=0) / (tops[:-1] - ordered[n_most])
    for target in np.flatnonzero((gaps > defaults.forests.OUTLIER_RANGES[0]).any(axis=0)):
        n_outliers = n_most - int(np.argmax(gaps[:, target] > defaults.forests.OUTLIER_RANGES[0]))
        if n_outliers > defaults.forests.MAX_OUTLIERS:
            bound = _highest_usual(ordered[:, target : target + 1], n_outliers)[0]
            is_beyond = y[:, target] > bound if sign > 0 else y[:, target] < -bound
            if is_beyond.sum() == n_outliers and not _stand_out(data, is_beyond):
                bounds[target] = bound
    return bounds


def _stand_out(data: TrainingData, is_chosen: NDArray[np.bool_]) -> bool:
    """Whether any column is distributed differently in the chosen rows, by Kuiper's test."""
    X, rows_at = data.X, data.targets.rows_at
    if isinstance(X, ProseTable):
        X = X.as_sparse()
    if isinstance(X, SparseTable) and X.shape[1] > COMPARED_ROWS:  # too many to compare them all
        stored, counts = np.unique(
            X.matrix[rows_at(np.flatnonzero(is_chosen))].indices, return_counts=True
        )
        commonest = stored[np.argsort(-counts, kind="stable")[:COMPARED_ROWS]]
        X = X.take_columns(np.union1d(commonest, [0]))
    n_columns = X.shape[1]
    n_rows = max(64, min(COMPARED_ROWS, COMPARED_VALUES // n_columns))
    own, others = (
        np.sort(host_rows(X, rows_at(some[spread(len(some), n_rows)])).T)
        for some in map(np.flatnonzero, (is_chosen, ~is_chosen))
    )
    distance = 0.0
    for first, second in zip(own, others, strict=True):
        leads = [
            np.searchsorted(first, first, side) / len(first)
            - np.searchsorted(second, first, side) / len(second)
            for side in ("left", "right")
        ]
        distance = max(distance, np.ptp(leads))
    root = (1 / own.shape[1] + 1 / others.shape[1]) ** -0.5
    square = max(1, (root + 0.155 + 0.24 / root) * distance) ** 2
    return bool(2 * (4 * square - 1) * np.exp(-2 * square) * n_columns < CHANCE)


def _highest_usual(ordered: Floats, n_outliers: int) -> Floats:
    """Returns each sorted column's bound. A heavy upper tail, by Hill's estimate, raises it."""
    n_tail = (
        min(defaults.forests.TAIL_ROWS, len(ordered) // 4)
        + n_outliers
        - defaults.forests.MAX_OUTLIERS
    )
    low, high = ordered[n_outliers], ordered[-1 - n_outliers]
    tail = ordered[-n_tail:-n_outliers] - ordered[len(ordered) // 2]
    with np.errstate(all="ignore"):
        heaviness = np.log(tail / tail[0]).mean(axis=0)
        reach = tail[-1] * np.expm1(defaults.forests.TAIL_STEPS * heaviness) / (high - low)
    # A tail that begins at the median is too short to judge by.
    n_ranges = np.where(tail[0] > 0, reach, np.inf).clip(*defaults.forests.OUTLIER_RANGES)
    return np.where(high > low, high + n_ranges * (high - low), np.inf)
