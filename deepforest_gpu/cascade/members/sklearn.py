"""Any scikit-learn estimator as a member of a level: one clone a fold, on the host."""

import logging
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, clone
from sklearn.dummy import DummyClassifier
from sklearn.multiclass import OneVsRestClassifier
from sklearn.multioutput import MultiOutputRegressor
from sklearn.utils import get_tags
from sklearn.utils.validation import has_fit_parameter

from ...core import Array, Seed, State, read, require, to_host
from ...core.data import FramedArray, Samples, Targets, TrainingSet, dense
from ...encoders import CODES, VALUES
from ...tasks import Task
from .base import Member, MemberSpec
from .level_input import LevelInput, LevelShape

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class FoldEstimators:
    """Fitted clones of one estimator. They are objects, so only a pickle can keep them."""

    estimators: list[BaseEstimator]  # by fold
    classes: list[NDArray[Any] | None]  # the labels that each has seen; None in regression
    width: int  # the number of classes or targets
    name: str
    reads_frames: bool = False

    @classmethod
    def fit(
        cls,
        estimator: BaseEstimator,
        inputs: LevelInput,
        X: Samples,
        training: TrainingSet,
        seed: Seed,
    ) -> Self:
        """Fits a clone for each fold on X, which `inputs.values` gave.

        If the samples were a DataFrame, a learner that can read one gets it. On a cluster one
        worker fits them, since a learner may come out differently each time.
        """
        return inputs.engine.peers.once(partial(cls._fit, estimator, inputs, X, training, seed))

    @classmethod
    def _fit(
        cls,
        estimator: BaseEstimator,
        inputs: LevelInput,
        X: Samples,
        training: TrainingSet,
        seed: Seed,
    ) -> Self:
        targets, folds = training.targets, to_host(training.folds)
        keys = seed.keys(len(training.fold_sizes)).tolist()
        width, name = targets.n_classes or targets.n_targets, type(estimator).__name__

        def fit_fold(fold: int, as_frame: bool) -> tuple[BaseEstimator, NDArray[Any] | None]:
            learner, rows = _seeded_clone(estimator, keys[fold]), np.flatnonzero(folds != fold)
            read_numbers = partial(inputs.for_fold, dense(X), fold=fold)
            return _fit_one(
                learner, partial(_read, X, True) if as_frame else read_numbers, targets, rows
            )

        reads_frames = isinstance(X, FramedArray)
        try:
            first = fit_fold(0, reads_frames)
            if reads_frames:
                trained = np.flatnonzero(folds != 0)[:2]
                cls([first[0]], [first[1]], width, name, True).predict(X[trained], None)
        except Exception as error:  # a learner has no other way to say what it takes
            if not reads_frames:
                raise
            logger.info("%s gets numbers, since a DataFrame gave it this: %r", name, error)
            try:
                reads_frames, first = False, fit_fold(0, False)
            except Exception as second:
                error.add_note(f"Given numbers in place of the DataFrame, it raised {second!r}")
                raise error from None
        fitted = [first, *(fit_fold(fold, reads_frames) for fold in range(1, len(keys)))]
        estimators, classes = map(list, zip(*fitted, strict=True))
        return cls(estimators, classes, width, name, reads_frames)

    def predict(self, X: Samples, folds: Array | None) -> NDArray[np.float64]:
        """Returns (n_samples, width): the mean of all folds, or with `folds` held-out vectors."""
        vectors = np.zeros((len(X), self.width))
        folds = None if folds is None else to_host(folds)
        for fold, (learner, classes) in enumerate(zip(self.estimators, self.classes, strict=True)):
            rows = np.arange(len(X)) if folds is None else np.flatnonzero(folds == fold)
            some = _read(X, self.reads_frames, rows)
            if classes is not None:
                vectors[rows[:, None], classes] += self._proba(learner, some, len(classes))
            elif isinstance(learner, OneVsRestClassifier) and hasattr(learner, "predict_proba"):
                vectors[rows] += learner.predict_proba(some)
            else:
                vectors[rows] += np.reshape(learner.predict(some), (len(rows), self.width))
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
        fitted = {"estimators": self.estimators, "classes": self.classes}
        return fitted | {"name": self.name, "reads_frames": self.reads_frames}

    @classmethod
    def from_state(cls, state: State, task: Task) -> Self:
        estimators = read(state, "estimators", list)
        require(estimators and all(hasattr(one, "fit") for one in estimators), "learners")
        return cls(estimators, state["classes"], task.width, state["name"], state["reads_frames"])


class SklearnMember(Member, type_name="sklearn"):
    def __init__(self, fitted: FoldEstimators, reads_features: bool) -> None:
        self.fitted, self._reads_features = fitted, reads_features
        self.trained_by = fitted.name

    def predict(self, inputs: LevelInput, folds: Array | None) -> list[Array]:
        vectors = self.fitted.predict(inputs.values(), folds)
        return [inputs.engine.upload(inputs.task.output_of(vectors))]

    def feature_gains(self, n_threads: int) -> NDArray[np.float64] | None:
        known = [one for one in self.fitted.estimators if hasattr(one, "feature_importances_")]
        if not known:
            return None
        gains = np.mean([one.feature_importances_ for one in known], axis=0)
        # A DataFrame's columns are not the features, if any were derived from its categories.
        return np.asarray(gains / (gains.sum() or 1.0)) if self._reads_features else None

    def to_state(self) -> State:
        return self.fitted.to_state() | {"reads_features": self._reads_features}

    @classmethod
    def from_state(cls, state: State, shape: LevelShape) -> Self:
        require(VALUES in shape.reads, "blocks")
        return cls(FoldEstimators.from_state(state, shape.task), state["reads_features"])


@dataclass
class SklearnMemberSpec(MemberSpec):
    estimator: BaseEstimator
    reads: tuple[str, ...] = field(default=(*CODES, VALUES), kw_only=True)

    def fit(self, inputs: LevelInput, training: TrainingSet, seed: Seed) -> Member:
        fitted = FoldEstimators.fit(self.estimator, inputs, inputs.values(), training, seed)
        return SklearnMember(
            fitted, not (fitted.reads_frames and inputs.samples.has_derived_features)
        )


def _read(X: Samples, as_frame: bool, rows: NDArray[np.intp]) -> Any:
    return X[rows].frame if as_frame and isinstance(X, FramedArray) else dense(X)[rows]


def _fit_one(
    learner: BaseEstimator,
    read_rows: Callable[[NDArray[np.intp]], Any],
    all_targets: Targets,
    rows: NDArray[np.intp],
) -> tuple[BaseEstimator, NDArray[Any] | None]:
    learner = OneVsRestClassifier(learner) if all_targets.is_multilabel else learner
    options = {}
    if all_targets.weights is not None and has_fit_parameter(learner, "sample_weight"):
        options["sample_weight"] = all_targets.weights[rows]
    elif all_targets.fixed_weights is not None:
        rows = _repeated(rows, all_targets.fixed_weights[rows])
    X, targets = read_rows(rows), all_targets[rows]
    if targets.is_multilabel:
        return learner.fit(X, targets.y), None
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
    """Resamples the rows in proportion to their weights, for a learner that takes no weights."""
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
