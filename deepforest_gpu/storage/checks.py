"""Holds a loaded model to everything that kernels take on trust."""

import math
from typing import Any

import numpy as np

from .. import _native
from ..cascade.growth import Cascade
from ..scanning.geometry import Grain, Pair
from ..tasks.calibration import LEVELS, Calibration
from ..tasks.regression import Regression
from ..trees import limits
from ..trees.arrays import Trees
from ..trees.binning import Bins
from ..trees.spec import COMBINATIONS


def require(condition: Any, what: str) -> None:
    if not condition:
        raise ValueError(f"its {what} make no sense")


def check_bins(bins: Bins, n_columns: int) -> None:
    edges = bins.edges
    require(edges.shape == (n_columns, _native.N_EDGES), "bins")
    require((edges[:, 1:] >= edges[:, :-1]).all() and (edges[:, -1] == np.inf).all(), "bins")


def check_trees(trees: Trees, n_features: int, n_classes: int, n_targets: int) -> None:
    arrays, form = trees.arrays, trees.form
    require(form[:3] == (n_features, n_classes, n_targets), "forests' sizes")
    require(0 < n_features <= limits.MOST_FEATURES, "forests' sizes")
    require(form.combine in COMBINATIONS, "forests' settings")
    require(not n_targets or 1 <= form.target_deviation <= 2**30, "forests' settings")
    require(
        0 <= form.target_deviation <= 2**30 and 0 <= form.target_weight <= 1, "forests' settings"
    )
    starts = arrays.fold_starts
    rising = starts.ndim == 1 and len(starts) > 1 and (starts[1:] >= starts[:-1]).all()
    require(rising and starts[0] == 0 and starts[-1] == len(trees), "forests' folds")
    require(_native.are_sound(trees.record(arrays).tobytes()), "trees")


def check_regression(regression: Regression) -> None:
    scale, width = regression.scale, regression.width
    parts = scale.lows, scale.units, scale.tops
    require(all(own.shape == (width,) and np.isfinite(own).all() for own in parts), "targets")
    require(0 < width <= limits.MOST_TARGETS, "targets")
    check_bins(regression.bins, width)


def check_calibration(calibration: Calibration) -> None:
    n_groups = len(calibration.spreads)
    parts = calibration.spreads, calibration.deviations, calibration.quantiles
    shapes = [(n_groups,), (n_groups,), (n_groups, len(LEVELS))]
    require(n_groups and [own.shape for own in parts] == shapes, "calibrations")
    require(all(np.isfinite(own).all() for own in (*parts, calibration.floor)), "calibrations")


def check_grain(grain: Grain, size: Pair, n_channels: int) -> None:
    counts = *grain.window, *grain.stride, *grain.pool, grain.max_positions or 1
    require(min(counts) > 0 and min(grain.padding) >= 0 and grain.max_positions != 0, "windows")
    padded = [length + padding for length, padding in zip(size, grain.padding, strict=True)]
    require(math.prod(padded) * n_channels <= limits.MOST_SAMPLE_VALUES, "windows")
    require(math.prod(grain.window) * n_channels <= limits.MOST_FEATURES, "windows")
    require(min(grain.positions(size)) > 0 and max(*grain.stride, *grain.pool) < 2**31, "windows")


def check_cascade(
    cascade: Cascade, block_widths: list[int], tail_width: int, n_classes: int, n_targets: int
) -> None:
    require(cascade.final is None and 0 < len(cascade.levels) <= len(cascade.scores), "levels")
    require([own.shape for own in cascade.errors] == [(3,)] * len(cascade.scores), "levels")
    for number, level in enumerate(cascade.levels):
        require(0 < len(level.members) == len(level.relatives), "levels")
        forests: list[Any] = [*level.members, *(own for part in level.relatives for own in part)]
        require(len(forests) * (n_classes or n_targets) == tail_width, "levels")
        n_features = block_widths[number % len(block_widths)] + bool(number) * tail_width
        for trees in forests:
            check_trees(trees, n_features, n_classes, n_targets)
