"""A small table of numbers, and quick forests and deep forests to fit on it."""

import numpy as np
import pytest
from sklearn.base import is_classifier

from deepforest_gpu import (
    DeepForestClassifier,
    DeepForestRegressor,
    ForestClassifier,
    ForestRegressor,
)

X = np.random.default_rng(0).normal(size=(300, 10))
SCORES = X[:, 0] + X[:, 1] * X[:, 2]
Y = (SCORES > 0).astype(int)
FORESTS = "random", "random", "extra", "extra"  # for tests of levels, which "auto" may not grow
CLASSIFIERS = [ForestClassifier, DeepForestClassifier]
REGRESSORS = [ForestRegressor, DeepForestRegressor]
every_classifier = pytest.mark.parametrize("estimator", CLASSIFIERS)
every_estimator = pytest.mark.parametrize("estimator", CLASSIFIERS + REGRESSORS)


def make(estimator=DeepForestClassifier, **settings):
    sizes = {"n_trees": 20, "cv": 2} if "Deep" in estimator.__name__ else {"n_estimators": 20}
    return estimator(**sizes | {"random_state": 0, "device": "cpu"} | settings)


def output(model, samples=X):
    return model.predict_proba(samples) if is_classifier(model) else model.predict(samples)
