"""From a deep forest's arguments to the plan of its fit."""

from dataclasses import dataclass, replace
from os import PathLike
from typing import Any

import numpy as np
from sklearn.metrics import get_scorer

from ... import defaults
from ...cascade import LevelConfig, StoppingRule
from ...core import Seed, checks, take
from ...core.checks import check_choice, check_columns, check_integer, is_integer, is_word
from ...core.data import FoldPlan, Groups, Partitioned, Samples, SparseTable, Targets, TrainingData
from ...encoders import LEAF_COUNTS, VALUES, EncoderPlan
from ...encoders.encoder import scanned_columns
from ...encoders.scan import SampleLayout
from ...encoders.scan.mirror_pairs import find_mirror_pairs
from ...encoders.scan.plan import ScannerPlan
from ...encoders.table import TablePlan
from ...models import DeepForestPlan
from ...models.plan import SubsamplePlan
from ...models.table_or_scan import some_samples
from ...tasks import unfitted_task
from .curves import columns_beside_curve, columns_beside_sound, subsample_folds
from .cv import choose_reserved, plan_folds, with_pairs
from .inspection import with_inspected_rows
from .level import LevelParams, lists_kind, plan_level
from .outliers import outlier_bounds
from .row_order import find_times, plan_later
from .scanner import ScanInput, ScannerParams, plan_scanner, read_input, with_stages
from .table import TableParams, plan_table


@dataclass(kw_only=True, eq=False, repr=False)
class DeepForestParams(LevelParams, TableParams):
    """The arguments that shape a cascade. `DeepForestClassifier` describes them."""

    cv: Any = 5
    max_levels: int = 20
    patience: int | str = "auto"
    tol: float = 0.0002
    scoring: Any = None
    stop_on: str = "held_out"
    scanner: Any = "auto"
    grains: str = "concat"
    static_features: Any = None
    checkpoint: str | PathLike[str] | None = None


def plan_deep_forest(
    model: DeepForestParams,
    data: TrainingData,
    scanner: ScannerParams | None,
    seed: Seed,
    has_validation: bool,
) -> DeepForestPlan:
    """Checks every argument against the data, and resolves those that are left to "auto"."""
    bounds = None if data.targets.has_labels else outlier_bounds(data)
    data = data.with_targets_within(bounds)
    static = _check_static_features(model.static_features, data)
    scanned, read = scanned_columns(data.X, static), None
    if scanner is not None:
        read = read_input(scanner, scanned, data.targets, data.unequal_axes, _may_count(model))
        if is_word(model.forests, "auto"):
            data = replace(data, groups=_with_mirror_pairs(data, scanned, read))
    folds = plan_folds(model.cv, data)
    data = replace(data, groups=data.groups.in_time_order(folds, data.targets))
    on_training = check_choice("stop_on", model.stop_on, ("held_out", "training")) == "training"
    derives = is_word(model.forests, "auto") or lists_kind(model, "linear", "boosted")
    reserved = None
    # Only levels of forests alone are so many that held-out errors mislead.
    if data.targets.n_targets and is_integer(model.cv) and not (on_training or derives):
        reserved = None if has_validation else choose_reserved(data, seed)
    if reserved is not None:
        data = data.with_reserved(reserved)
        folds = plan_folds(model.cv, data)
    data = data if read else with_inspected_rows(data)
    has_ridge = is_word(model.forests, "auto") or lists_kind(model, "linear")
    beside_sound = None if read or data.X.ndim != 2 else columns_beside_sound(data)
    columns = plan_table(model, data, static if read else None, derives, has_ridge, beside_sound)
    encoder, config, stopping = _plan_levels(model, data, folds, read, static, columns)
    get_scorer(model.scoring)  # which refuses an unknown name
    task = unfitted_task(data.targets)
    plan = DeepForestPlan(
        task, encoder, config, stopping, folds, reserved, model.scoring, on_training, seed, bounds
    )
    if read or data.X.ndim != 2 or (columns.sparse and isinstance(data.X, SparseTable)):
        return plan
    plan = _with_time(plan, model, data, columns)
    return _with_scan(plan, model, data, beside_sound) if _may_try_scan(model, columns) else plan


def _with_mirror_pairs(data: TrainingData, scanned: Samples, read: ScanInput) -> Groups:
    """The default scan may take an image and its mirror image as copies, so they share a fold."""
    groups, layout, rows = data.groups, read.layout, data.targets.nonzero_rows
    if layout.is_sequence or read.encoding != "leaf_counts" or not groups.pairs_mirror_images:
        return groups
    pairs = find_mirror_pairs(take(scanned, rows), layout, (read.common or layout).size[0] // 2)
    return with_pairs(groups, np.arange(len(scanned))[rows][pairs], len(scanned))


def _plan_levels(
    model: DeepForestParams,
    data: TrainingData,
    folds: FoldPlan,
    read: ScanInput | None,
    static: list[int],
    columns: TablePlan,
) -> tuple[EncoderPlan, LevelConfig, StoppingRule]:
    """Plans the levels' input, their members, and when they end."""
    table = columns if columns.n_columns else None
    scan = plan_scanner(read, data) if read else None
    if read and scan and is_word(model.forests, "auto") and columns.directions is None:
        scan = with_stages(scan, read.scanner, len(data.targets.nonzero_weight))
    config = plan_level(model, data.targets, folds.n_folds, scan, table)
    if VALUES in config.reads and isinstance(data.X, Partitioned):
        raise ValueError(
            "Learners of your own read unbinned values in one place. Pass X.compute(), or use"
            " only our forests."
        )
    encoder = EncoderPlan(
        table,
        scan,
        static,
        cycles=check_choice("grains", model.grains, ("concat", "cycle")) == "cycle",
        stores_counts=_stores_counts(model, scan, config),
        value_dtype=np.result_type(data.X.dtype, unfitted_task(data.targets).vector_dtype).name,
    )
    stopping = _check_stopping(model, data.targets, is_constrained=columns.directions is not None)
    is_paper = is_word(model.scanner, "paper") or encoder.cycles  # which keeps the paper's own rule
    if data.targets.n_classes and model.scoring is None and not (config.weighted or is_paper):
        stopping = replace(stopping, guards_accuracy=True)
    if config.pruning and not is_word(model.patience, "auto"):
        # A number asks for further levels, even if no forest has earned one.
        n_regrown = config.pruning.max_regrown + stopping.patience
        pruning = replace(
            config.pruning, regrown_share=0, max_regrown=min(n_regrown, stopping.max_levels)
        )
        config = replace(config, pruning=pruning)
    return encoder, config, stopping


def _may_try_scan(model: DeepForestParams, table: TablePlan) -> bool:
    """Whether the arguments are such that the default scan could take the table's place."""
    is_default = is_word(model.scanner, "auto") and is_word(model.forests, "auto")
    marked = model.categorical_features
    has_marks = not (marked is None or is_word(marked, "from_dtype"))
    is_plain = not (has_marks or table.sparse) and table.directions is None
    return is_default and _may_count(model) and is_plain


def _with_scan(
    plan: DeepForestPlan, model: DeepForestParams, data: TrainingData, static: list[int] | None
) -> DeepForestPlan:
    """If a table's rows are sounds or smooth curves, adds the plan that scans them, as a rival.

    `static` is None unless they are sounds, and then lists the other columns.
    """
    are_sounds = static is not None
    if static is None and (static := columns_beside_curve(data)) is None:
        return plan
    layout = SampleLayout("T", (data.X.shape[1] - len(static),), has_padding=are_sounds)
    curves = ScanInput(ScannerParams(), "leaf_counts", layout, layout, ())

    def rival(samples: TrainingData, folds: FoldPlan, read: ScanInput | None) -> DeepForestPlan:
        columns = plan_table(model, samples, static if read else None, derives=True)
        encoder, config, stopping = _plan_levels(
            model, samples, folds, read, static if read else [], columns
        )
        return replace(
            plan, encoder=encoder, config=config, stopping=stopping, folds=folds, later=None
        )

    try:
        as_scan = rival(data, plan.folds, curves)
    except ValueError:  # the arguments have been checked, so the curves exceed a scan's limits
        return plan
    n_rows = len(data.targets.nonzero_weight)
    if are_sounds or n_rows <= defaults.tables.MAX_TWICE_FITTED:
        return replace(plan, as_scan=as_scan, scans_first=are_sounds)
    places, folds = subsample_folds(plan.folds, n_rows, plan.seed.child("subsample"))
    rows = data.targets.rows_at(places)
    some, one_level = some_samples(data, rows), replace(plan.stopping, max_levels=1)
    table, scan = (replace(rival(some, folds, own), stopping=one_level) for own in (None, curves))
    return replace(plan, as_scan=as_scan, subsample=SubsamplePlan(rows, table, scan))


def _with_time(
    plan: DeepForestPlan, model: DeepForestParams, data: TrainingData, table: TablePlan
) -> DeepForestPlan:
    """Adds a table's columns of time. If the folds are left to us, later rows may get a model."""
    unordered = {*table.roles.categorical, *table.roles.counters} if table.roles else set()
    times = find_times(data, [one for one in range(table.n_columns) if one not in unordered])
    plan = replace(plan, time_columns=sorted(times))
    is_default = is_word(model.forests, "auto") and model.final_estimator is None
    if not (is_default and is_integer(model.cv) and data.groups.given is None):
        return plan
    # A change of model could break a constraint on the time.
    free = [one for one in times if not (table.directions and table.directions[one])]
    return replace(plan, later=plan_later(data, free, model.cv))


def _may_count(model: DeepForestParams) -> bool:
    """Whether the arguments leave room for a scan that gives leaf counts alone."""
    if is_word(model.forests, "auto"):
        settings = (model.final_estimator, model.grains, list(np.atleast_1d(model.class_vector)))
        return settings == (None, "concat", ["leaf"])
    return lists_kind(model, "linear")


def _stores_counts(model: DeepForestParams, scan: ScannerPlan | None, config: LevelConfig) -> bool:
    """Whether leaf counts must become columns, because some members have no other input."""
    if scan is None or scan.counts is None:
        return False
    readers = [LEAF_COUNTS in member.reads for member in config.members]
    others_have_input = scan.vectors or all(readers) or is_word(model.forests, "auto")
    return not (any(readers) and others_have_input)


def _check_stopping(
    model: DeepForestParams, targets: Targets, is_constrained: bool
) -> StoppingRule:
    is_auto = is_word(model.patience, "auto")
    max_levels = check_integer("max_levels", model.max_levels, 1)
    return StoppingRule(
        # A later level would read vectors that move with the constrained columns.
        1 if is_constrained else max_levels,
        defaults.forests.patience(not targets.has_labels)
        if is_auto
        else check_integer("patience", model.patience, 1),
        checks.check_non_negative("tol", model.tol),
    )


def _check_static_features(value: Any, data: TrainingData) -> list[int]:
    """The columns' numbers, in order."""
    if value is None:
        return []
    if data.X.ndim != 2:
        raise ValueError(
            "static_features names columns, so X must have 2 axes: flatten each signal, put the"
            " static columns beside it, and give the scanner its sample_shape."
        )
    columns = check_columns("static_features", value, data.X.shape[1], data.column_names)
    if len(columns) == data.X.shape[1]:
        raise ValueError("static_features names every column, so none is left to scan.")
    return columns
