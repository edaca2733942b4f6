"""Members vote by their held-out errors."""

import numpy as np
import pytest
from clusters import assert_same_model
from sklearn.datasets import make_classification, make_regression
from sklearn.dummy import DummyClassifier, DummyRegressor

from deepforest_gpu import DeepForestClassifier, DeepForestRegressor
from deepforest_gpu.cascade.weighting import vote_weights

CASES = [
    (DeepForestClassifier, DummyClassifier(), *make_classification(400, 8, random_state=0)),
    (DeepForestRegressor, DummyRegressor(), *make_regression(400, 8, noise=9, random_state=0)),
]


def test_independent_errors_are_weighed_inversely_and_none_is_negative():
    assert vote_weights(np.diag([1.0, 3.0]), 10**9) == [768, 256]
    assert vote_weights(np.array([[1.0, 1.5], [1.5, 4.0]]), 10**9) == [1024, 0]
    assert 512 < vote_weights(np.diag([1.0, 3.0]), 10)[0] < 768
    assert vote_weights(np.zeros((2, 2)), 10) == [512, 512]


@pytest.mark.parametrize(("deep", "dummy", "X", "y"), CASES)
def test_a_weak_member_costs_nothing(deep, dummy, X, y):
    def fit(**settings):
        return deep(forests=["linear", dummy], max_levels=1, random_state=0, **settings).fit(X, y)

    weighted, mean = fit(), fit(vote="mean")
    assert weighted.member_weights_[0, 0] > 0.95 and mean.member_weights_.tolist() == [[0.5, 0.5]]
    assert weighted.level_scores_[0] > mean.level_scores_[0] + 0.02
    predicted = getattr(weighted, "predict_proba", weighted.predict)(X).reshape(len(X), -1)
    expected = weighted.member_weights_[0] @ weighted.class_vectors(X)
    np.testing.assert_allclose(predicted, expected, atol=1e-6)


@pytest.mark.parametrize(("deep", "dummy", "X", "y"), CASES)
def test_many_weighted_members_vote_alike_on_a_gpu(cupy, deep, dummy, X, y):
    def fit(device):
        forests = ["linear", *["completely_random"] * 9]
        model = deep(forests=forests, n_trees=2, cv=2, max_levels=2, random_state=0, device=device)
        return model.fit(X[:50], y[:50], 1 + np.arange(50) % 3)

    assert_same_model(fit("cuda"), fit("cpu"))
