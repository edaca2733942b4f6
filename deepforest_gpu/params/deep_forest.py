"""From a deep forest's arguments to the plan of its fit."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from os import PathLike
from typing import Any

import numpy as np

from .. import defaults
from ..cascade import LevelConfig, StoppingRule
from ..data import Partitioned, Samples, Targets
from ..members import ForestMemberSpec, InputLayout, LinearMemberSpec, MemberSpec
from ..models import DeepForestPlan
from ..models.scanner import ScannerPlan
from ..tasks import Task, fit_task
from ..trees import ForestSpec
from ..trees.inner_nodes import RELATIVES
from ..utils import Seed, check_limit, checks, limits
from ..utils.checks import check_choice, check_columns, check_integer
from .cv import plan_folds
from .forest import check_tree_count
from .members import check_learner, check_members
from .scanner import ScanInput, plan_scanner
from .scoring import make_scorer


@dataclass(kw_only=True, eq=False, repr=False)
class DeepForestParams:
    """The arguments that shape a cascade. `DeepForestClassifier` describes them."""

    forests: Any = "auto"
    n_trees: int = 100
    cv: Any = 5
    max_levels: int = 20
    patience: int = 1
    tol: float = 0.0002
    scoring: Any = None
    stop_on: str = "held_out"
    scanner: Any = "auto"
    grains: str = "concat"
    class_vector: Any = ("leaf",)
    vote: str = "auto"
    static_features: Any = None
    final_estimator: Any = None
    checkpoint: str | PathLike[str] | None = None


def may_count(model: DeepForestParams) -> bool:
    """Whether the arguments leave room for a scan that gives leaf counts alone."""
    if checks.is_word(model.forests, "auto"):
        settings = (model.final_estimator, model.grains, list(np.atleast_1d(model.class_vector)))
        return settings == (None, "concat", ["leaf"])
    return checks.is_list(model.forests) and any(
        checks.is_word(one, "linear") for one in model.forests
    )


def check_static_features(value: Any, X: Samples, names: Any) -> list[int]:
    """The columns' numbers, in order. `names` are those of X's columns, if it has any."""
    if value is None:
        return []
    if X.ndim != 2:
        raise ValueError(
            "static_features names columns, so X must have 2 axes: flatten each signal, put the"
            " static columns beside it, and give the scanner its sample_shape."
        )
    columns = check_columns("static_features", value, X.shape[1], names)
    if len(columns) == X.shape[1]:
        raise ValueError("static_features names every column, so none is left to scan.")
    return columns


def plan_deep_forest(
    model: DeepForestParams,
    read: ScanInput | None,
    static: list[int],
    X: Samples,
    targets: Targets,
    validation: tuple[Samples, Targets] | None,
    groups: Any,
    seed: Seed,
) -> DeepForestPlan:
    """Checks every argument against the data, and settles those left to "auto"."""
    task = fit_task(targets, seed)
    stopping = StoppingRule(
        check_integer("max_levels", model.max_levels, 1),
        check_integer("patience", model.patience, 1),
        checks.check_non_negative("tol", model.tol),
    )
    folds = plan_folds(model.cv, X, targets, groups)
    scanner = plan_scanner(read, X, targets, task, groups) if read else None
    if (
        read
        and scanner
        and (random_state := getattr(read.scanner, "random_state", None)) is not None
    ):
        scanner = replace(scanner, seed=checks.root_seed(random_state))
    config = _check_level(model, targets, folds.n_folds)
    if scanner and scanner.counts:
        config = _with_counts(config, model, has_others=bool(scanner.vectors or static))
    vote = check_choice("vote", model.vote, ("auto", "weighted", "mean"))
    is_mixed = any(isinstance(member, LinearMemberSpec) for member in config.members)
    config = replace(config, weighted=is_mixed if vote == "auto" else vote == "weighted")
    layout = _check_layout(model, scanner, len(static), config, task, X)
    on_training = check_choice("stop_on", model.stop_on, ("held_out", "training")) == "training"
    scored = validation[1] if validation else targets.nonzero_weight
    scorer = None if model.scoring is None else make_scorer(model.scoring, task, scored)
    return DeepForestPlan(
        task, layout, config, stopping, folds, scanner, static, scorer, validation, on_training
    )


def _check_level(model: DeepForestParams, targets: Targets, n_folds: int) -> LevelConfig:
    parts = [model.class_vector] if isinstance(model.class_vector, str) else model.class_vector
    if not checks.is_list(parts) or "leaf" not in parts:
        raise ValueError(f"class_vector must be a list that holds 'leaf', not {parts!r}.")
    for part in parts:
        check_choice("Each of class_vector", part, ("leaf", *RELATIVES))
    relatives = [name for name in RELATIVES if name in parts]

    def as_members(specs: Sequence[ForestSpec | MemberSpec]) -> list[MemberSpec]:
        return [
            ForestMemberSpec(spec, relatives) if isinstance(spec, ForestSpec) else spec
            for spec in specs
        ]

    final = model.final_estimator
    final = None if final is None else check_learner("final_estimator", final, targets)
    if not checks.is_word(model.forests, "auto"):
        specs = check_members(model.forests, model.n_trees, targets, n_folds, defaults.level_forest)
        return LevelConfig(as_members(specs), final)
    n_trees = check_tree_count("n_trees", model.n_trees, n_folds)
    first, other = defaults.level_forests(
        n_trees, len(targets.nonzero_weight), not targets.n_classes
    )
    return LevelConfig(as_members(first), final, as_members(other), replaces_first=bool(other))


def _with_counts(config: LevelConfig, model: DeepForestParams, has_others: bool) -> LevelConfig:
    """A linear member reads the counts. "auto" keeps its forests only for other features."""
    linear = LinearMemberSpec(reads_counts=True)
    if not checks.is_word(model.forests, "auto"):
        members = [linear if isinstance(one, LinearMemberSpec) else one for one in config.members]
        return replace(config, members=members)
    if not has_others:
        return LevelConfig([linear], config.final_estimator)
    alternative = [*config.alternative, linear] if config.alternative else []
    return replace(config, members=[*config.members, linear], alternative=alternative)


def _check_layout(
    model: DeepForestParams,
    scanner: ScannerPlan | None,
    n_static: int,
    config: LevelConfig,
    task: Task,
    X: Samples,
) -> InputLayout:
    cycled = check_choice("grains", model.grains, ("concat", "cycle")) == "cycle"
    widths, n_counts, n_counted = [math.prod(X.shape[1:])], 0, 0
    if scanner:
        widths = scanner.vectors.shape.grain_widths if scanner.vectors else []
    if scanner and scanner.counts:
        readers = [member.reads_counts for member in config.members]
        if any(readers):
            n_counts, n_counted = scanner.counts.n_codes, math.prod(scanner.counts.layout.shape)
        # Counts are many, so they become columns only for members that would else go without.
        has_enough = widths or all(readers) or checks.is_word(model.forests, "auto")
        widths = widths or [0] if n_counts and has_enough else [*widths, scanner.counts.n_codes]
    n_augmented = config.n_outputs * task.width
    check_limit(
        sum(widths) + n_static + n_augmented, limits.MAX_FEATURES, "features and vector entries"
    )
    if config.needs_values and isinstance(X, Partitioned):
        raise ValueError(
            "Learners of your own read unbinned values in one place. Pass X.compute(), or use"
            " only our forests."
        )
    value_dtype = np.result_type(X.dtype, task.vector_dtype).name if config.needs_values else None
    blocks = widths if cycled else [sum(widths)]
    return InputLayout(blocks, n_augmented, value_dtype, n_static, n_counts, n_counted)
