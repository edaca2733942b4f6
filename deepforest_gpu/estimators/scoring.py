"""Lets scikit-learn's scorers judge class vectors that already exist."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.metrics import get_scorer


class _Probabilities(ClassifierMixin, BaseEstimator):
    """A classifier whose X is its own answer."""

    classes_: NDArray[Any]

    def predict_proba(self, X: NDArray[np.float64]) -> NDArray[np.float64]:
        return X

    def predict(self, X: NDArray[np.float64]) -> NDArray[Any]:
        labels: NDArray[Any] = self.classes_[X.argmax(axis=1)]
        return labels


def make_scorer(
    scoring: Any, classes: NDArray[Any], y: NDArray[Any]
) -> Callable[[NDArray[np.float64]], float]:
    scorer, classifier = get_scorer(scoring), _Probabilities()
    classifier.classes_ = classes

    def score(shares: NDArray[np.float64]) -> float:
        value = float(scorer(classifier, shares, y))
        if math.isnan(value):
            raise ValueError(f"scoring={scoring!r} gave NaN, so levels cannot be compared.")
        return value

    return score
