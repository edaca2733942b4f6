"""From the `forests` setting to what each member is grown from."""

from collections.abc import Callable
from typing import Any

from sklearn.base import is_classifier

from ..trees.spec import KINDS, ForestSpec
from .forest import ForestClassifier
from .settings import check_choice, check_integer, is_list


def check_learner(name: str, learner: Any) -> Any:
    is_estimator = hasattr(learner, "__sklearn_tags__") and not isinstance(learner, type)
    if not (is_estimator and is_classifier(learner)):
        raise ValueError(f"{name} must be a scikit-learn classifier, not {learner!r}.")
    return learner


def check_members(
    estimator: Any, n_samples: int, n_folds: int, spec_of_kind: Callable[[str, int], ForestSpec]
) -> list[Any]:
    """A ForestSpec for each of our forests, and other learners as they are."""
    forests = estimator.forests
    if not is_list(forests) or not len(forests):
        raise ValueError(f"forests must be a list, as in ['random', 'extra'], not {forests!r}.")

    def check(member: Any) -> Any:
        if isinstance(member, str):
            name, n_trees = "n_trees", check_integer("n_trees", estimator.n_trees, 1)
            spec = spec_of_kind(check_choice("Each of forests", member, KINDS), n_trees)
        elif isinstance(member, ForestClassifier):
            name, spec = "n_estimators", member._spec(n_samples)
        else:
            return check_learner("Each of forests that is not a kind", member)
        if spec.n_trees < n_folds:
            raise ValueError(
                f"{name}={spec.n_trees} is below cv={n_folds}, but every fold needs a tree."
            )
        return spec

    return [check(member) for member in forests]
