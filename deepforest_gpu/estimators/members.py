"""From the `forests` setting to what each member is grown from."""

from collections.abc import Callable
from typing import Any

from sklearn.base import is_classifier, is_regressor

from ..trees.answers import Answers
from ..trees.limits import MOST_TREES, check_limit
from ..trees.spec import KINDS, ForestSpec
from .forest import Forest
from .settings import check_choice, check_integer, is_list


def check_learner(name: str, learner: Any, answers: Answers) -> Any:
    role, plays_it = (
        ("classifier", is_classifier) if answers.n_classes else ("regressor", is_regressor)
    )
    is_estimator = hasattr(learner, "__sklearn_tags__") and not isinstance(learner, type)
    if not (is_estimator and plays_it(learner)):
        raise ValueError(f"{name} must be a scikit-learn {role}, not {learner!r}.")
    return learner


def check_members(
    forests: Any,
    n_trees: Any,
    answers: Answers,
    n_folds: int,
    spec_of_kind: Callable[[str, int], ForestSpec],
) -> list[Any]:
    """A ForestSpec for each of our forests, and other learners as they are."""
    if not is_list(forests) or not len(forests):
        raise ValueError(f"forests must be a list, as in ['random', 'extra'], not {forests!r}.")

    def check(member: Any) -> Any:
        if isinstance(member, str):
            name, count = "n_trees", check_integer("n_trees", n_trees, 1)
            check_limit(count, MOST_TREES, "trees in n_trees")
            spec = spec_of_kind(check_choice("Each of forests", member, KINDS), count)
        elif isinstance(
            check_learner("Each of forests that is not a kind", member, answers), Forest
        ):
            if getattr(member, "class_weight", None) is not None:
                raise ValueError(
                    "A forest in forests cannot have a class_weight of its own, since all of them"
                    " draw from the same samples. Give it to the deep forest."
                )
            name, spec = "n_estimators", member._spec(len(answers.weighted))
        else:
            return member
        if spec.n_trees < n_folds:
            raise ValueError(
                f"{name}={spec.n_trees} is below cv={n_folds}, but every fold needs a tree."
            )
        return spec

    return [check(member) for member in forests]
