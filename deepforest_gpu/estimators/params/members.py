"""From the `forests` argument to what each member is fitted from."""

from collections.abc import Callable
from dataclasses import fields
from typing import Any

from sklearn.base import BaseEstimator, is_classifier, is_regressor

from ... import defaults
from ...cascade.members import BoostedMemberSpec, MemberSpec, SklearnMemberSpec
from ...cascade.members.boosted.booster import count_outputs
from ...core import check_choice, is_list, is_word
from ...core.data import Targets
from ...core.trees import KINDS, BoostingSpec, ForestSpec
from .boosting import BoostingParams, check_boosting
from .forest import ForestParams, check_forest, check_tree_count
from .table import TableParams


def check_learner(name: str, learner: Any, targets: Targets) -> BaseEstimator:
    is_estimator = hasattr(learner, "__sklearn_tags__") and not isinstance(learner, type)
    has_role = is_classifier if targets.has_labels else is_regressor
    if not (is_estimator and has_role(learner)):
        role = "classifier" if targets.has_labels else "regressor"
        raise ValueError(f"{name} must be a scikit-learn {role}, not {learner!r}.")
    return learner


def named_booster(n_trees: int, targets: Targets) -> BoostingSpec:
    n_outputs = count_outputs(targets.n_classes, targets.n_targets)
    return defaults.tables.level_booster(
        n_trees, len(targets.nonzero_weight), n_outputs, not targets.n_classes
    )


def check_member_list(forests: Any) -> list[Any]:
    if not is_list(forests) or not len(forests):
        raise ValueError(f"forests must be a list, as in ['random', 'extra'], not {forests!r}.")
    return list(forests)


def check_forest_member(
    member: Any,
    n_trees: Any,
    targets: Targets,
    n_folds: int,
    spec_of_kind: Callable[[str, int, bool], ForestSpec],
) -> ForestSpec | None:
    """Checks one entry of `forests`, and returns None unless it is one of our forests.

    `spec_of_kind` takes a kind, a number of trees, and whether this is regression.
    """
    if isinstance(member, str):
        if check_choice("Each of forests", member, (*KINDS, "linear", "boosted")) not in KINDS:
            return None
        count = check_tree_count("n_trees", n_trees, n_folds)
        return spec_of_kind(member, count, not targets.has_labels)
    if isinstance(member, MemberSpec):
        return None
    check_learner("Each of forests that is not a kind", member, targets)
    is_ours = isinstance(member, ForestParams | BoostingParams)
    if is_ours and getattr(member, "class_weight", None) is not None:
        raise ValueError(
            "A forest in forests cannot have a class_weight of its own, since all of them"
            " draw from the same samples. Give it to the deep forest."
        )
    if not isinstance(member, ForestParams):
        return None
    spec = check_forest(member, len(targets.nonzero_weight))
    check_tree_count("n_estimators", spec.n_trees, n_folds)
    return spec


def check_other_member(
    member: Any, n_trees: Any, targets: Targets, n_folds: int, ridge: MemberSpec
) -> MemberSpec:
    """Makes the spec of an entry that `check_forest_member` has found to be no forest.

    `ridge` is what "linear" stands for, which depends on the input.
    """
    if is_word(member, "linear"):
        return ridge
    if is_word(member, "boosted"):
        count = check_tree_count("n_trees", n_trees, n_folds)
        return BoostedMemberSpec(named_booster(count, targets))
    if not isinstance(member, BoostingParams):
        return member if isinstance(member, MemberSpec) else SklearnMemberSpec(member)
    if any(getattr(member, field.name) is not None for field in fields(TableParams)):
        raise ValueError(
            "Boosting in forests cannot have categorical_features, text_features, monotonic_cst or"
            " time_limit of its own. Give them to the deep forest."
        )
    return BoostedMemberSpec(check_boosting(member, targets.nonzero_weight))
