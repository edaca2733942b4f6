"""Chooses the few rows of a table that a plan looks at."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from ... import defaults
from ...core import Seed
from ...core.data import FetchedRows, Partitioned, TrainingData, host_rows
from ...core.data.copies import spread

SURVEYED_ROWS = 16, 256  # the fewest and the most, which rule out nearly all columns
SURVEYED_VALUES = 2**16


def surveyed_rows(
    data: TrainingData, n_columns: int, among: NDArray[np.bool_] | None = None
) -> NDArray[np.intp]:
    """Scattered rows that have weight. `among` says of each such row whether it may be chosen."""
    count = int(np.clip(SURVEYED_VALUES // n_columns, *SURVEYED_ROWS))
    if among is None or among.all():
        return data.targets.rows_at(spread(len(data.targets.nonzero_weight), count))
    places = np.flatnonzero(among)
    return data.targets.rows_at(places[spread(len(places), count)])


def curve_rows(data: TrainingData) -> NDArray[np.intp]:
    return _drawn_rows(data, defaults.tables.n_inspected_curves(data.X.shape[1]))


def sound_rows(data: TrainingData) -> NDArray[np.intp]:
    return _drawn_rows(data, defaults.sound.n_inspected_rows(data.X.shape[1]))


def _drawn_rows(data: TrainingData, count: int) -> NDArray[np.intp]:
    return data.targets.rows_at(Seed(0).choice(len(data.targets.nonzero_weight), count))


def with_inspected_rows(data: TrainingData) -> TrainingData:
    """Fetches all those rows of a partitioned table in one pass, as each computes X anew."""
    X = data.X
    if not isinstance(X, Partitioned) or X.ndim != 2:
        return data
    are_originals = data.groups.are_originals(data.targets)
    wanted = [surveyed_rows(data, X.shape[1], among) for among in (None, are_originals)]
    if X.shape[1] >= defaults.tables.MIN_CURVE_COLUMNS:
        wanted.append(curve_rows(data))
    if X.shape[1] >= defaults.sound.MIN_SOUND_COLUMNS:
        wanted.append(sound_rows(data))
    rows = np.unique(np.concatenate(wanted))
    return replace(data, fetched=FetchedRows(X, rows, host_rows(X, rows)))
