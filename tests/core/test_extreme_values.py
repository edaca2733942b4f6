"""Binning and splitting lose no signal that is rare, missing, huge or tiny."""

import numpy as np
import pytest
from sklearn.datasets import load_iris
from sklearn.ensemble import RandomForestRegressor
from small_models import REGRESSORS, every_classifier, make

from deepforest_gpu import (
    DeepForestClassifier,
    ForestClassifier,
    ForestRegressor,
)
from deepforest_gpu.core.trees.spec import KINDS


@pytest.mark.parametrize("estimator", [ForestClassifier, ForestRegressor])
@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("values", [[0, np.nan], [0, 1, np.inf, np.nan]])
def test_nan_is_told_from_every_value(estimator, kind, values):
    column = np.tile(values, 30)[:, None]
    assert (
        make(estimator, kind=kind)
        .fit(column, np.isnan(column[:, 0]))
        .score(column, np.isnan(column[:, 0]))
        == 1
    )


@every_classifier
def test_dates_as_integers_stay_distinct(estimator):
    days = np.tile([20180103, 20180104, 20180105], 20)
    assert make(estimator).fit(days[:, None], days).score(days[:, None], days) == 1


@every_classifier
@pytest.mark.slow
def test_ten_positives_in_a_million_are_found(estimator, rng):
    values, y = rng.normal(size=(10**6, 5)).astype(np.float32), np.arange(10**6) % 10**5 == 77
    values[:, 3] = y
    small = {"cv": 2, "n_trees": 4} if estimator is DeepForestClassifier else {}
    assert make(estimator, **small).fit(values, y).predict(values[y]).all()


@pytest.mark.slow
def test_a_long_tail_is_resolved():
    values = np.random.default_rng(1).lognormal(0, 2, (40_000, 3))
    train, test = values[:20_000], values[20_000:]
    *ours, theirs = (
        np.sqrt(np.mean((model.fit(train, train[:, 0]).predict(test) - test[:, 0]) ** 2))
        for model in (*map(make, REGRESSORS), RandomForestRegressor(20, random_state=0))
    )
    assert max(ours) < 1.5 * theirs


@every_classifier
@pytest.mark.parametrize("factor", [1e-8, 1e30])
def test_the_scale_of_x_changes_nothing(estimator, factor):
    iris, y = load_iris(return_X_y=True)
    plain, scaled = (make(estimator).fit(own[::2], y[::2]) for own in (iris, iris * factor))
    assert scaled.score(iris[1::2] * factor, y[1::2]) == plain.score(iris[1::2], y[1::2])
    np.testing.assert_allclose(scaled.feature_importances_, plain.feature_importances_, atol=1e-9)


@pytest.mark.slow
def test_one_telling_column_in_thousands_is_found(rng):
    samples = rng.normal(size=(400, 6000)).astype(np.float32)
    labels = samples[:, 4321] > 0
    model = DeepForestClassifier(device="cpu", random_state=0).fit(samples[:100], labels[:100])
    assert model.score(samples[100:], labels[100:]) > 0.95
