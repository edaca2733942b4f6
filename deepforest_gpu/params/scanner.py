"""From a scanner's arguments to the plan of its scan."""

import logging
import math
from dataclasses import dataclass, replace
from typing import Any

from .. import defaults
from ..data import Samples, Targets
from ..scanning import SampleLayout, ScanPlan, ScanShape, WindowSpec
from ..scanning.geometry import Pair
from ..scanning.layout import LAYOUTS
from ..tasks import Task
from ..trees import ForestSpec
from ..utils import check_limit, checks
from ..utils.checks import check_integer, is_integer, is_list, is_word
from ..utils.limits import MAX_FEATURES, MAX_ROWS
from .cv import plan_folds
from .members import check_members

logger = logging.getLogger(__name__)


@dataclass(kw_only=True, eq=False, repr=False)
class ScannerParams:
    """The arguments that shape a scan. `MultiGrainedScanner` describes them."""

    windows: Any = "auto"
    stride: Any = "auto"
    padding: Any = 0
    pool: Any = "auto"
    max_positions: int | float | None = None
    slopes: bool = True
    layout: str = "auto"
    sample_shape: Any = None
    task: str = "auto"
    forests: Any = ("extra",)
    n_trees: int = 48
    max_windows: int | str | None = "auto"
    cv: Any = 3


def plan_scan(
    scanner: ScannerParams, X: Samples, targets: Targets, task: Task, groups: Any
) -> ScanPlan:
    """Checks every argument against the data, and settles those left to "auto"."""
    layout = _check_layout(scanner.layout, _check_sample_shape(scanner.sample_shape, X.shape[1:]))
    params = _check_geometry(scanner, layout.is_sequence)
    grains = params.grains(layout, len(targets.nonzero_weight))
    folds = plan_folds(scanner.cv, X, targets, groups)
    max_windows = _check_max_windows(scanner.max_windows)
    forests = []
    for spec in check_members(
        scanner.forests, scanner.n_trees, targets, folds.n_folds, defaults.window_forest
    ):
        if not isinstance(spec, ForestSpec) or spec.combine != "mean":
            raise ValueError(
                "A scanner's forests must be kinds, or ForestClassifier or ForestRegressor objects"
                " with combine='mean', since their leaves are pooled over windows."
            )
        forests.append(replace(spec, max_rows=min(spec.max_rows, max_windows)))
    shape = ScanShape(layout, grains, len(forests), task)
    n_features = sum(shape.grain_widths)
    check_limit(n_features, MAX_FEATURES, "scanned features (raise pool or stride)")
    message = "Scanning layout %s with windows %s, strides %s and pools %s: %d features"
    sizes = zip(*((grain.window, grain.stride, grain.pool) for grain in grains), strict=True)
    logger.info(message, layout.axes, *map(layout.user_sizes, sizes), n_features)
    return ScanPlan(shape, forests, folds, max_windows)


def _check_layout(axes: object, shape: tuple[int, ...]) -> SampleLayout:
    axes = checks.check_choice("layout", axes, ("auto", *LAYOUTS))
    if axes != "auto" and len(axes) != len(shape):
        raise ValueError(
            f"layout={axes!r} has {len(axes)} axes, but a sample has shape {shape}."
            " Flattened samples need sample_shape."
        )
    return SampleLayout(defaults.layout(shape) if axes == "auto" else axes, shape)


def _check_sample_shape(wanted: Any, actual: tuple[int, ...]) -> tuple[int, ...]:
    if wanted is None:
        return actual
    if not is_list(wanted):
        raise ValueError(f"sample_shape must be None or a tuple, not {wanted!r}.")
    shape = tuple(check_integer("Each of sample_shape", length, 1) for length in wanted)
    if shape != actual and (math.prod(shape),) != actual:
        raise ValueError(f"sample_shape={shape} does not fit samples of shape {actual}.")
    return shape


def _check_geometry(scanner: ScannerParams, is_sequence: bool) -> WindowSpec:
    def size(name: str, value: Any, minimum: int) -> Pair:
        if is_list(value) and len(value) == 2 and not is_sequence:
            return check_integer(name, value[0], minimum), check_integer(name, value[1], minimum)
        length = check_integer(name, value, minimum)
        return minimum if is_sequence else length, length

    windows = scanner.windows
    if not is_word(windows, "auto") and not is_word(windows, "paper"):
        if not is_list(windows) or not len(windows):
            raise ValueError(
                f"windows must be 'auto', 'paper' or a list of sizes, not {windows!r}."
            )
        windows = [size("Each of windows", window, 1) for window in windows]
    return WindowSpec(
        windows,
        None if is_word(scanner.stride, "auto") else size("stride", scanner.stride, 1),
        "same" if is_word(scanner.padding, "same") else size("padding", scanner.padding, 0),
        None if is_word(scanner.pool, "auto") else size("pool", scanner.pool, 1),
        _check_max_positions(scanner.max_positions),
        checks.check_flag("slopes", scanner.slopes),
    )


def _check_max_positions(value: object) -> int | float | None:
    if value is None:
        return None
    if is_integer(value):
        return check_integer("max_positions", value, 1)
    return checks.check_fraction("max_positions", value, "None, an integer")


def _check_max_windows(value: object) -> int:
    if is_word(value, "auto"):
        return defaults.WINDOWS_PER_TREE
    return MAX_ROWS if value is None else min(check_integer("max_windows", value, 1), MAX_ROWS)
