"""Any scikit-learn estimator as a member of a level: one clone a fold, on the host."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import clone
from sklearn.dummy import DummyClassifier
from sklearn.multioutput import MultiOutputRegressor
from sklearn.utils import get_tags
from sklearn.utils.validation import has_fit_parameter

from ..trees.answers import Answers
from ..trees.placement import to_host
from ..trees.records import Array
from ..trees.seeds import Seed
from ..trees.training import TrainingSet


@dataclass(frozen=True)
class Learners:
    by_fold: list[Any]
    present: list[NDArray[Any] | None]  # the classes that each has seen; None in regression
    width: int
    engine: str  # the estimator's name

    @classmethod
    def fit(cls, estimator: Any, values: NDArray[Any], training: TrainingSet, seed: Seed) -> Self:
        answers, folds = training.answers, to_host(training.folds)
        fitted = []
        for fold, key in enumerate(seed.keys(len(training.fold_sizes)).tolist()):
            rows, learner = np.flatnonzero(folds != fold), _seeded_clone(estimator, key)
            weighing = {}
            if answers.weights is not None and has_fit_parameter(learner, "sample_weight"):
                weighing["sample_weight"] = answers.weights[rows]
            elif answers.fixed_weights is not None:
                rows = _repeated(rows, answers.fixed_weights[rows])
            fitted.append(_fit_one(learner, values[rows], answers[rows], weighing))
        by_fold, present = map(list, zip(*fitted, strict=True))
        width = answers.n_classes or answers.n_targets
        return cls(by_fold, present, width, type(estimator).__name__)

    def vectors(self, values: NDArray[Any], folds: Array | None) -> NDArray[np.float64]:
        """The mean of all folds' learners; with folds, each sample's own."""
        vectors = np.zeros((len(values), self.width))
        folds = None if folds is None else to_host(folds)
        for fold, (learner, present) in enumerate(zip(self.by_fold, self.present, strict=True)):
            rows = np.arange(len(values)) if folds is None else np.flatnonzero(folds == fold)
            if present is None:
                vectors[rows] += learner.predict(values[rows]).reshape(len(rows), self.width)
            else:
                vectors[rows[:, None], present] += self._shares(learner, values[rows], len(present))
        if not np.isfinite(vectors).all():
            raise ValueError(f"{self.engine} gave predictions that are not finite.")
        return vectors / len(self.by_fold) if folds is None else vectors

    def _shares(self, learner: Any, values: NDArray[Any], n_classes: int) -> Any:
        if not hasattr(learner, "predict_proba"):
            return learner.predict(values)[:, None] == np.arange(n_classes)
        shares = learner.predict_proba(values)
        if not ((shares >= 0).all() and np.allclose(shares.sum(axis=1), 1, atol=1e-3)):
            raise ValueError(f"{self.engine} gave probabilities that do not add up to 1.")
        return shares


def _fit_one(
    learner: Any, values: NDArray[Any], answers: Answers, weighing: dict[str, Any]
) -> tuple[Any, NDArray[Any] | None]:
    if answers.labels is None:
        if answers.n_targets > 1 and not get_tags(learner).target_tags.multi_output:
            learner = MultiOutputRegressor(learner)
        y = answers.y_columns if answers.n_targets > 1 else answers.y_columns[:, 0]
        return learner.fit(values, y, **weighing), None
    # Most classifiers refuse a lone class, and some need classes 0 .. k-1 with no gaps.
    present, dense = np.unique(to_host(answers.labels), return_inverse=True)
    learner = learner if len(present) > 1 else DummyClassifier()
    return learner.fit(values, dense, **weighing), present


def _repeated(rows: NDArray[np.intp], weights: NDArray[np.uint64]) -> NDArray[np.intp]:
    """As many rows, each about as often as its weight says, for a learner that takes no weights."""
    ends = np.rint(weights.cumsum() / weights.mean()).astype(np.intp)
    return rows.repeat(np.diff(ends, prepend=0))


def _seeded_clone(estimator: Any, key: int) -> Any:
    learner = clone(estimator)
    unseeded = [
        name
        for name, value in learner.get_params().items()
        if name.rpartition("__")[2] == "random_state" and value is None
    ]
    return learner.set_params(**dict.fromkeys(unseeded, key % 2**31))
