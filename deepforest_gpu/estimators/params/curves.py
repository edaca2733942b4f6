"""Finds the columns of a table that form a signal in each row: a smooth curve, or a sound."""

import warnings
from dataclasses import replace

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from ... import defaults
from ...core import Floats, Seed
from ...core.data import FoldPlan, SparseTable, TrainingData
from .inspection import curve_rows, sound_rows


def columns_beside_curve(data: TrainingData) -> list[int] | None:
    """Returns the table's other columns if most of them form a curve, and otherwise None."""
    X, n_columns = data.X, data.X.shape[1]
    columns = np.arange(n_columns)
    if data.column_types is not None:
        columns = columns[~np.isin(data.column_types, ["text", "date"])]
    fewest = max(defaults.tables.MIN_CURVE_COLUMNS, n_columns / 2)
    if (
        isinstance(X, SparseTable)
        or len(columns) < fewest
        or len(data.targets.nonzero_weight) < defaults.tables.MIN_CURVE_ROWS
    ):
        return None
    values = data.host_rows(curve_rows(data))[:, columns].astype(np.float64)
    values[~np.isfinite(values)] = np.nan
    with np.errstate(all="ignore"), warnings.catch_warnings(action="ignore"):  # of blank columns
        run = _smooth_run(values)
        if len(columns[run]) < fewest or not _is_curve(values[:, run]):
            return None
    others: list[int] = np.delete(np.arange(n_columns), columns[run]).tolist()
    return others


def columns_beside_sound(data: TrainingData) -> list[int] | None:
    """Returns any columns of text or dates if the others hold a sound, and otherwise None."""
    X = data.X
    others = np.flatnonzero(np.isin(data.column_types or [], ["text", "date", "prose"]))
    if isinstance(X, SparseTable) or X.shape[1] - len(others) < defaults.sound.MIN_SOUND_COLUMNS:
        return None
    values = np.delete(data.host_rows(sound_rows(data)), others, axis=1)
    return others.tolist() if defaults.sound.are_recordings(values) else None


def _roughness(values: Floats, distance: int) -> Floats:
    """For columns so far apart: 0 if they move as one, 1 if they are unrelated, NaN if constant."""
    variances = np.nanvar(values, axis=0)
    steps = np.nanvar(values[:, distance:] - values[:, :-distance], axis=0)
    return np.asarray(steps / (variances[distance:] + variances[:-distance]))


def _smooth_run(values: Floats) -> slice:
    """The columns from the first few smooth steps in a row to the last."""
    are_smooth, n_steps = (
        _roughness(values, 1) < defaults.tables.MAX_ROUGHNESS,
        defaults.tables.MIN_SMOOTH_STEPS,
    )
    starts = np.flatnonzero(sliding_window_view(are_smooth, n_steps).all(axis=1))
    return slice(starts[0], starts[-1] + n_steps + 1) if len(starts) else slice(0)


def _is_curve(values: Floats) -> bool:
    """Columns that merely share a cause are as like the far ones as their neighbours."""
    near = _roughness(values, 1)
    if np.mean(near < defaults.tables.MAX_ROUGHNESS) < 0.5:
        return False
    far = [np.nanmedian(_roughness(values, values.shape[1] // parts)) for parts in (2, 3, 7)]
    return bool(np.nanmax(far) > defaults.tables.FAR_ROUGHNESS * np.nanmedian(near))


def subsample_folds(
    folds: FoldPlan, n_samples: int, seed: Seed
) -> tuple[NDArray[np.intp], FoldPlan]:
    """Draws some of the samples that have weight. Returns their places among those, and folds."""
    places = np.union1d(seed.choice(n_samples, defaults.tables.SUBSAMPLE_ROWS), [n_samples - 1])
    for numbers in (folds.folds, folds.group_numbers):
        if numbers is not None:  # no fold may be left empty
            places = np.union1d(places, np.unique(numbers, return_index=True)[1][: folds.n_folds])
    groups = folds.group_numbers
    return places, replace(
        folds,
        group_numbers=None if groups is None else np.unique(groups[places], return_inverse=True)[1],
        folds=None if folds.folds is None else folds.folds[places],
        first_judged=int(np.searchsorted(places, folds.first_judged)),
        splitter_folds=None,
    )
