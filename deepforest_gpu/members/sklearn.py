"""Any scikit-learn estimator as a member of a level: one clone a fold, on the host."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, clone
from sklearn.dummy import DummyClassifier
from sklearn.multioutput import MultiOutputRegressor
from sklearn.utils import get_tags
from sklearn.utils.validation import has_fit_parameter

from ..data import Targets, TrainingSet
from ..tasks import Task
from ..utils import Array, Seed, State, read, require, to_host
from .base import LevelShape, Member, MemberSpec
from .level_input import LevelInput


@dataclass(frozen=True)
class FoldEstimators:
    """Fitted clones of one estimator. They are objects, so only a pickle can keep them."""

    estimators: list[BaseEstimator]  # by fold
    classes: list[NDArray[Any] | None]  # the labels that each has seen; None in regression
    width: int  # the number of classes or targets
    name: str

    @classmethod
    def fit(cls, estimator: BaseEstimator, X: Array, training: TrainingSet, seed: Seed) -> Self:
        targets, folds = training.targets, to_host(training.folds)
        fitted = []
        for fold, key in enumerate(seed.keys(len(training.fold_sizes)).tolist()):
            rows, learner = np.flatnonzero(folds != fold), _seeded_clone(estimator, key)
            options = {}
            if targets.weights is not None and has_fit_parameter(learner, "sample_weight"):
                options["sample_weight"] = targets.weights[rows]
            elif targets.fixed_weights is not None:
                rows = _repeated(rows, targets.fixed_weights[rows])
            fitted.append(_fit_one(learner, X[rows], targets[rows], options))
        estimators, classes = map(list, zip(*fitted, strict=True))
        width = targets.n_classes or targets.n_targets
        return cls(estimators, classes, width, type(estimator).__name__)

    def predict(self, X: NDArray[Any], folds: Array | None) -> NDArray[np.float64]:
        """Vectors (n_samples, width): the folds' mean, or with `folds` held-out ones."""
        vectors = np.zeros((len(X), self.width))
        folds = None if folds is None else to_host(folds)
        for fold, (learner, classes) in enumerate(zip(self.estimators, self.classes, strict=True)):
            rows = np.arange(len(X)) if folds is None else np.flatnonzero(folds == fold)
            if classes is None:
                vectors[rows] += learner.predict(X[rows]).reshape(len(rows), self.width)
            else:
                vectors[rows[:, None], classes] += self._proba(learner, X[rows], len(classes))
        if not np.isfinite(vectors).all():
            raise ValueError(f"{self.name} gave predictions that are not finite.")
        return vectors / len(self.estimators) if folds is None else vectors

    def _proba(self, learner: BaseEstimator, X: NDArray[Any], n_classes: int) -> Any:
        if not hasattr(learner, "predict_proba"):
            return learner.predict(X)[:, None] == np.arange(n_classes)
        proba = learner.predict_proba(X)
        if not ((proba >= 0).all() and np.allclose(proba.sum(axis=1), 1, atol=1e-3)):
            raise ValueError(f"{self.name} gave probabilities that do not add up to 1.")
        return proba

    def to_state(self) -> State:
        return {"estimators": self.estimators, "classes": self.classes, "name": self.name}

    @classmethod
    def from_state(cls, state: State, task: Task) -> Self:
        estimators = read(state, "estimators", list)
        require(estimators and all(hasattr(one, "fit") for one in estimators), "learners")
        return cls(estimators, state["classes"], task.width, state["name"])


class SklearnMember(Member, type_name="sklearn"):
    def __init__(self, fitted: FoldEstimators) -> None:
        self.fitted = fitted
        self.trained_by = fitted.name

    def predict(self, inputs: LevelInput, folds: Array | None) -> list[Array]:
        vectors = self.fitted.predict(inputs.values(), folds)
        return [inputs.engine.upload(inputs.task.output_of(vectors))]

    def feature_gains(self, n_threads: int) -> NDArray[np.float64] | None:
        known = [one for one in self.fitted.estimators if hasattr(one, "feature_importances_")]
        if not known:
            return None
        gains = np.mean([one.feature_importances_ for one in known], axis=0)
        return np.asarray(gains / (gains.sum() or 1.0))

    def to_state(self) -> State:
        return self.fitted.to_state()

    @classmethod
    def from_state(cls, state: State, shape: LevelShape) -> Self:
        return cls(FoldEstimators.from_state(state, shape.task))


@dataclass
class SklearnMemberSpec(MemberSpec):
    estimator: BaseEstimator
    needs_values = True

    def fit(self, inputs: LevelInput, training: TrainingSet, seed: Seed) -> Member:
        return SklearnMember(FoldEstimators.fit(self.estimator, inputs.values(), training, seed))


def _fit_one(
    learner: BaseEstimator, X: NDArray[Any], targets: Targets, options: dict[str, Any]
) -> tuple[BaseEstimator, NDArray[Any] | None]:
    if targets.labels is None:
        if targets.n_targets > 1 and not get_tags(learner).target_tags.multi_output:
            learner = MultiOutputRegressor(learner)
        y = targets.y_columns if targets.n_targets > 1 else targets.y_columns[:, 0]
        return learner.fit(X, y, **options), None
    # Most classifiers refuse a lone class, and some need classes 0 .. k-1 with no gaps.
    classes, renumbered = np.unique(to_host(targets.labels), return_inverse=True)
    learner = learner if len(classes) > 1 else DummyClassifier()
    return learner.fit(X, renumbered, **options), classes


def _repeated(rows: NDArray[np.intp], weights: NDArray[np.uint64]) -> NDArray[np.intp]:
    """As many rows, each about as often as its weight says, for a learner that takes no weights."""
    ends = np.rint(weights.cumsum() / weights.mean()).astype(np.intp)
    return rows.repeat(np.diff(ends, prepend=0))


def _seeded_clone(estimator: BaseEstimator, key: int) -> BaseEstimator:
    learner = clone(estimator)
    unseeded = [
        name
        for name, value in learner.get_params().items()
        if name.rpartition("__")[2] == "random_state" and value is None
    ]
    return learner.set_params(**dict.fromkeys(unseeded, key % 2**31))
