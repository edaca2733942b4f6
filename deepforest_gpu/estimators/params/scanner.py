"""From a scanner's arguments to the plan of its scan."""

import logging
import math
from dataclasses import dataclass, replace
from typing import Any

from ... import defaults
from ...core import check_integer, check_limit, checks, is_integer, is_list, is_word, limits, take
from ...core.data import Samples, Targets, TrainingData
from ...core.limits import MAX_FEATURES, MAX_ROWS
from ...encoders.scan import (
    LeafCountPlan,
    SampleLayout,
    ScanShape,
    StagePlan,
    WindowForestPlan,
    WindowSpec,
)
from ...encoders.scan.geometry import Pair
from ...encoders.scan.scanner import ScannerModel, ScannerPlan
from ...encoders.scan.spectrogram_plan import Spectrogram
from ...tasks import unfitted_task
from .cv import plan_folds
from .idle import is_set, warn_if_set
from .layout import check_layout, common_layout
from .members import check_forest_member, check_member_list

logger = logging.getLogger(__name__)

ENCODINGS = "auto", "class_vectors", "leaf_counts", "both"
# A scanner that sets any of these is meant to give class vectors.
VECTOR_ARGUMENTS = (
    *("windows", "stride", "padding", "pool", "max_positions", "slopes"),
    *("forests", "n_trees", "max_windows", "cv"),
)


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
    encoding: str = "auto"
    dilations: Any = "auto"
    n_ferns: int | str = "auto"


@dataclass(frozen=True)
class ScanInput:
    """How a scanner reads X. The layouts are as in ScannerPlan."""

    scanner: ScannerParams
    encoding: str
    layout: SampleLayout
    common: SampleLayout | None
    free_axes: tuple[int, ...]  # of a sample, along which new ones may have any size
    mean_values: int | None = None


def read_input(
    scanner: ScannerParams,
    X: Samples,
    targets: Targets,
    unequal_axes: tuple[int, ...],
    may_count: bool,
) -> ScanInput:
    """Settles the encoding and the layout. `may_count` is whether a ridge could read counts."""
    encoding = checks.check_choice("encoding", scanner.encoding, ENCODINGS)
    if encoding == "auto" and may_count and not asks_for_vectors(scanner):
        encoding = "leaf_counts"
    resizes = encoding != "auto" or bool(unequal_axes)
    weighted = take(X, targets.nonzero_rows) if resizes else X
    layout = check_layout(scanner.layout, scanner.sample_shape, weighted, unequal_axes, resizes)
    if not resizes:
        return ScanInput(scanner, "class_vectors", layout, None, ())
    is_flattened = layout.shape != X.shape[1:]
    free = (index for index, axis in enumerate(layout.axes) if axis != "C" and not is_flattened)
    encoding = "class_vectors" if encoding == "auto" else encoding
    common, mean_values = common_layout(layout, weighted)
    return ScanInput(scanner, encoding, layout, common, tuple(free), mean_values)


def asks_for_vectors(scanner: ScannerParams) -> list[str]:
    """The arguments whose values call for class vectors."""
    if is_word(scanner.encoding, "auto"):
        return [name for name in VECTOR_ARGUMENTS if is_set(scanner, name)]
    return [] if is_word(scanner.encoding, "leaf_counts") else ["encoding"]


def warn_of_idle_scan_settings(scanner: ScannerParams, model: ScannerModel) -> None:
    if model.vectors is None:
        names = [name for name in VECTOR_ARGUMENTS if name not in ("windows", "max_positions")]
        warn_if_set(scanner, names, "it shapes class vectors, and this scan gives leaf counts")
    elif not any(isinstance(forest, str) for forest in scanner.forests):
        warn_if_set(scanner, ["n_trees"], "forests that are given as estimators keep their own")
    if model.counts is None:
        cause = "this scan gives class vectors. For ferns, pass encoding='leaf_counts'"
        warn_if_set(scanner, ["n_ferns"], cause)


def plan_scanner(read: ScanInput, data: TrainingData) -> ScannerPlan:
    """Checks every argument against the data, and settles those left to "auto"."""
    scanner, layout = read.scanner, read.common or read.layout
    geometry = _check_geometry(scanner, layout.is_sequence)
    n_ferns = (
        0 if is_word(scanner.n_ferns, "auto") else check_integer("n_ferns", scanner.n_ferns, 1)
    )
    check_limit(n_ferns, limits.MAX_FERNS, "ferns in n_ferns")
    vectors = counts = None
    if read.encoding != "leaf_counts":
        vectors = _plan_vectors(scanner, geometry, layout, data)
    if read.encoding != "class_vectors":
        shared = geometry if vectors is None else replace(geometry, windows="auto")
        counts = _plan_counts(shared, n_ferns, layout, len(data.targets.nonzero_weight))
    random_state = getattr(scanner, "random_state", None)
    seed = None if random_state is None else checks.root_seed(random_state)
    return ScannerPlan(
        read.layout, read.common, read.free_axes, vectors, counts, seed, read.mean_values
    )


def with_stages(plan: ScannerPlan, scanner: ScannerParams, n_samples: int) -> ScannerPlan:
    """Adds to a scan of leaf counts alone what else the default members read."""
    if plan.vectors or not plan.counts:
        return plan
    stages = StagePlan.for_samples(plan.counts.layout, n_samples)
    n_ferns = _spectrogram_ferns(scanner, plan.counts.layout, n_samples)
    return replace(plan, stages=stages, spectrogram_ferns=n_ferns)


def _spectrogram_ferns(scanner: ScannerParams, layout: SampleLayout, n_samples: int) -> int:
    """How many ferns would scan the samples' spectrograms, or 0 if those are not to be tried."""
    # These count the steps of a sample, so whoever sets them means those to be scanned.
    has_steps = any(is_set(scanner, name) for name in ("windows", "dilations", "max_positions"))
    if has_steps or not layout.is_sequence or layout.size[1] < defaults.sound.MIN_LENGTH:
        return 0
    maps = Spectrogram.for_length(layout.size[1]).map_layout(layout)
    if maps.n_channels > defaults.sound.MAX_MAP_CHANNELS:
        return 0
    if is_word(scanner.n_ferns, "auto"):
        return defaults.scans.n_ferns(n_samples, maps.size[1], is_sequence=True)
    return int(scanner.n_ferns)


def _plan_counts(
    geometry: WindowSpec, n_ferns: int, layout: SampleLayout, n_samples: int
) -> LeafCountPlan:
    size, is_sequence = layout.size, layout.is_sequence
    window = defaults.scans.fern_window(size, is_sequence)
    if geometry.windows != "auto":
        if isinstance(geometry.windows, str) or len(geometry.windows) > 1:
            raise ValueError(
                "Leaf counts have one size in windows. Give several dilations instead."
            )
        window = geometry.windows[0]
    dilations = geometry.dilations or defaults.scans.fern_dilations(window, size, is_sequence)
    n_positions = geometry.max_positions or defaults.scans.MAX_COUNTED_POSITIONS
    if isinstance(n_positions, float):
        n_positions = math.ceil(n_positions * math.prod(size))
    n_positions = min(n_positions, limits.MAX_COUNTED_POSITIONS)
    n_ferns = n_ferns or defaults.scans.n_ferns(
        n_samples, min(n_positions, math.prod(size)), is_sequence
    )
    plan = LeafCountPlan(
        layout,
        window,
        defaults.scans.fern_specs(n_ferns, dilations, size, is_sequence),
        n_positions,
    )
    plan.check_limits()
    message = "Scanning layout %s with %d ferns at dilations %s: %d leaf counts"
    logger.info(message, layout.axes, n_ferns, plan.dilations, plan.n_codes)
    return plan


def _plan_vectors(
    scanner: ScannerParams, geometry: WindowSpec, layout: SampleLayout, data: TrainingData
) -> WindowForestPlan:
    targets = data.targets
    grains = geometry.grains(layout, len(targets.nonzero_weight))
    folds = plan_folds(scanner.cv, data)
    max_windows = _check_max_windows(scanner.max_windows)
    forests = []
    for member in check_member_list(scanner.forests):
        spec = check_forest_member(
            member, scanner.n_trees, targets, folds.n_folds, defaults.scans.window_forest
        )
        if spec is None or spec.combine != "mean":
            raise ValueError(
                "A scanner's forests must be kinds, or ForestClassifier or ForestRegressor objects"
                " with combine='mean', since their leaves are pooled over windows."
            )
        forests.append(replace(spec, max_rows=min(spec.max_rows, max_windows)))
    shape = ScanShape(layout, grains, len(forests), unfitted_task(targets))
    n_features = sum(shape.grain_widths)
    check_limit(n_features, MAX_FEATURES, "scanned features (raise pool or stride)")
    message = "Scanning layout %s with windows %s, strides %s and pools %s: %d features"
    sizes = zip(*((grain.window, grain.stride, grain.pool) for grain in grains), strict=True)
    logger.info(message, layout.axes, *map(layout.user_sizes, sizes), n_features)
    return WindowForestPlan(shape, forests, folds, max_windows)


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
        _check_dilations(scanner.dilations),
    )


def _check_dilations(value: Any) -> list[int] | None:
    if is_word(value, "auto"):
        return None
    if not is_list(value) or not len(value):
        raise ValueError(f"dilations must be 'auto' or a list of integers, not {value!r}.")
    return sorted({check_integer("Each of dilations", dilation, 1) for dilation in value})


def _check_max_positions(value: object) -> int | float | None:
    if value is None:
        return None
    if is_integer(value):
        return check_integer("max_positions", value, 1)
    return checks.check_fraction("max_positions", value, "None, an integer")


def _check_max_windows(value: object) -> int:
    if is_word(value, "auto"):
        return defaults.scans.WINDOWS_PER_TREE
    return MAX_ROWS if value is None else min(check_integer("max_windows", value, 1), MAX_ROWS)
