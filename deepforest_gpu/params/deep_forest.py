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
from ..members import ForestMemberSpec, InputLayout, MemberSpec
from ..models import DeepForestPlan
from ..tasks import Task, fit_task
from ..trees import ForestSpec
from ..trees.inner_nodes import RELATIVES
from ..utils import Seed, check_limit, checks, limits
from ..utils.checks import check_choice, check_integer
from .cv import plan_folds
from .forest import check_tree_count
from .members import check_learner, check_members
from .scanner import ScannerParams, plan_scan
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
    final_estimator: Any = None
    checkpoint: str | PathLike[str] | None = None


def plan_deep_forest(
    model: DeepForestParams,
    scanner: ScannerParams | None,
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
    config = _check_level(model, targets, folds.n_folds)
    scan = None if scanner is None else plan_scan(scanner, X, targets, task, groups)
    if scan and (random_state := getattr(scanner, "random_state", None)) is not None:
        scan = replace(scan, seed=checks.root_seed(random_state))
    widths = scan.shape.grain_widths if scan else [math.prod(X.shape[1:])]
    layout = _check_layout(model.grains, widths, config, task, X)
    on_training = check_choice("stop_on", model.stop_on, ("held_out", "training")) == "training"
    scored = validation[1] if validation else targets.nonzero_weight
    scorer = None if model.scoring is None else make_scorer(model.scoring, task, scored)
    return DeepForestPlan(
        task, layout, config, stopping, folds, scan, scorer, validation, on_training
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


def _check_layout(
    grains: object, widths: list[int], config: LevelConfig, task: Task, X: Samples
) -> InputLayout:
    cycled = check_choice("grains", grains, ("concat", "cycle")) == "cycle"
    n_augmented = config.n_outputs * task.width
    check_limit(sum(widths) + n_augmented, limits.MAX_FEATURES, "features and vector entries")
    if config.needs_values and isinstance(X, Partitioned):
        raise ValueError(
            "Learners of your own read unbinned values in one place. Pass X.compute(), or use"
            " only our forests."
        )
    value_dtype = np.result_type(X.dtype, task.vector_dtype).name if config.needs_values else None
    return InputLayout(widths if cycled else [sum(widths)], n_augmented, value_dtype)
