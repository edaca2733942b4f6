"""From a boosting estimator's arguments to what is grown."""

from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

from ... import defaults
from ...cascade.members import BoostedMemberSpec
from ...cascade.members.boosted.booster import count_outputs
from ...core import Seed, abi, check_choice, check_integer, check_limit, checks, is_word, limits
from ...core.data import FoldPlan, Targets, TrainingData
from ...core.trees import BoostingSpec
from ...models.boosting import BoostingPlan
from .cv import plan_folds
from .inspection import with_inspected_rows
from .row_order import find_times
from .table import TableParams, plan_table

REGRESSION_LOSSES = "squared_error", "absolute_error", "poisson", "quantile"


@dataclass(kw_only=True, eq=False, repr=False)
class BoostingParams(TableParams):
    """The arguments that shape boosted trees. `BoostingClassifier` describes them."""

    loss: str = "log_loss"
    n_estimators: int | str = "auto"
    learning_rate: float | str = "auto"
    max_depth: int = 6
    min_samples_leaf: int = 5
    l2_regularization: float = 3.0
    subsample: float = 0.8
    max_features: float = 0.7
    early_stopping: bool | str = "auto"
    n_iter_no_change: int = 48
    cv: Any = 5


def plan_boosting(model: BoostingParams, data: TrainingData, seed: Seed) -> BoostingPlan:
    member = BoostedMemberSpec(check_boosting(model, data.targets.nonzero_weight))
    folds = plan_folds(model.cv, data) if stops_early(model) else FoldPlan(1)
    data = replace(data, groups=data.groups.in_time_order(folds, data.targets))
    data = with_inspected_rows(data)
    table = plan_table(model, data, None, derives=True)
    times = find_times(data, table.columns or range(table.n_columns))
    return BoostingPlan(table, member, folds, seed, sorted(times))


def stops_early(model: BoostingParams) -> bool:
    if is_word(model.early_stopping, "auto"):
        return is_word(model.n_estimators, "auto")
    return checks.check_flag("early_stopping", model.early_stopping)


def check_boosting(model: BoostingParams, targets: Targets) -> BoostingSpec:
    loss = check_choice(
        "loss", model.loss, ("log_loss",) if targets.has_labels else REGRESSION_LOSSES
    )
    loss = "squared_error" if targets.is_multilabel else loss
    quantile: Any = getattr(model, "quantile", None) if loss == "quantile" else 0.5
    if not isinstance(quantile, Real) or not 0 < float(quantile) < 1:
        raise ValueError(f"loss='quantile' needs a quantile between 0 and 1, not {quantile!r}.")
    if loss == "poisson" and (
        targets.y_columns.min() < 0 or not targets.y_columns.any(axis=0).all()
    ):
        raise ValueError("loss='poisson' needs y to be at least 0, and not all zero.")
    depth = check_integer("max_depth", model.max_depth, 1)
    check_limit(depth, abi.MAX_BOOSTED_DEPTH, "levels in max_depth")
    spec = BoostingSpec(
        loss="quantile" if loss == "absolute_error" else loss,
        learning_rate=defaults.tables.FIXED_RATE,
        max_rounds=defaults.tables.MAX_ROUNDS
        if stops_early(model)
        else defaults.tables.FIXED_ROUNDS,
        depth=depth,
        min_rows_leaf=check_integer("min_samples_leaf", model.min_samples_leaf, 1),
        l2=checks.check_non_negative("l2_regularization", model.l2_regularization),
        subsample=_check_share("subsample", model.subsample),
        tree_features=_check_share("max_features", model.max_features),
        patience=check_integer("n_iter_no_change", model.n_iter_no_change, 1)
        if stops_early(model)
        else None,
        quantile=float(quantile),
    )
    if not is_word(model.n_estimators, "auto"):
        spec = replace(spec, max_rounds=check_integer("n_estimators", model.n_estimators, 1))
        check_limit(spec.max_rounds, limits.MAX_TREES, "rounds in n_estimators")
    if not is_word(model.learning_rate, "auto"):
        return replace(spec, learning_rate=_check_share("learning_rate", model.learning_rate))
    if not spec.patience:
        return spec
    n_outputs = count_outputs(targets.n_classes, targets.n_targets)
    return replace(spec, learning_rate=defaults.tables.learning_rate(len(targets), n_outputs))


def _check_share(name: str, value: Any) -> float:
    if not isinstance(value, Real) or isinstance(value, bool) or not 0 < float(value) <= 1:
        raise ValueError(f"{name} must be a number above 0 and at most 1, not {value!r}.")
    return float(value)
