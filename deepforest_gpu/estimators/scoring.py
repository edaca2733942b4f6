"""Lets scikit-learn's scorers judge vectors that already exist."""

import inspect
import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.metrics import get_scorer

from ..tasks.base import Task
from ..trees.answers import Answers


class _Probabilities(ClassifierMixin, BaseEstimator):
    """A classifier whose X is its own answer."""

    classes_: NDArray[Any]

    def predict_proba(self, X: NDArray[np.float64]) -> NDArray[np.float64]:
        return X

    def predict(self, X: NDArray[np.float64]) -> NDArray[Any]:
        labels: NDArray[Any] = self.classes_[X.argmax(axis=1)]
        return labels


class _Predictions(RegressorMixin, BaseEstimator):
    """A regressor whose X is its own answer."""

    def predict(self, X: NDArray[np.float64]) -> NDArray[np.float64]:
        return X[:, 0] if X.shape[1] == 1 else X


def make_scorer(scoring: Any, task: Task, answers: Answers) -> Callable[[NDArray[Any]], float]:
    """The result takes probabilities or predictions, of shape (n_samples, task.width)."""
    scorer, y, estimator = get_scorer(scoring), answers.y, _Predictions()
    if answers.classes is not None:
        estimator = _Probabilities()
        estimator.classes_ = answers.classes[: task.width]
    metric = getattr(scorer, "_score_func", scorer)
    weighs = answers.weights is not None and "sample_weight" in inspect.signature(metric).parameters
    weighing = {"sample_weight": answers.weights} if weighs else {}

    def score(vectors: NDArray[Any]) -> float:
        value = float(scorer(estimator, vectors, y, **weighing))
        if math.isnan(value):
            raise ValueError(f"scoring={scoring!r} gave NaN, so levels cannot be compared.")
        return value

    return score
