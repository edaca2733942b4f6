"""Labels, targets and weights of unusual forms give the right model."""

import numpy as np
import pytest
from sklearn.exceptions import DataConversionWarning
from sklearn.linear_model import LogisticRegression
from small_models import (
    FORESTS,
    REGRESSORS,
    SCORES,
    X,
    Y,
    every_classifier,
    every_estimator,
    make,
    output,
)

from deepforest_gpu.inputs.targets import check_labels


@every_estimator
@pytest.mark.parametrize("value", [0, 7])
def test_a_constant_y_is_predicted(estimator, value):
    model = make(estimator).fit(X[:10, :5], np.full(10, value))
    assert model.predict(X[:, :5]).tolist() == [value] * 300
    if estimator in REGRESSORS:
        assert (model.predict_quantiles(X[:, :5], [0.1, 0.9]) == value).all()


@every_estimator
@pytest.mark.parametrize(
    "y", [[0, 1], [0, 1, 0, 1, 1], [0, 0, 1, 1, 2, 2], [0] * 9 + [1] * 9 + [2]]
)
def test_a_few_rows_give_a_model(estimator, y):
    model = make(estimator).fit(X[: len(y)], y)
    assert (
        np.isfinite(output(model)).all()
        and 0 <= model.predict(X).min() <= model.predict(X).max() <= 2
    )


@pytest.mark.parametrize(
    "y",
    [
        [True, False, True],
        [True] * 3,
        np.uint8([255, 3, 255]),
        [7, 65_535, 0],
        [65_536, 2, 2],
        [-1, 5, -1],
    ],
)
def test_whole_labels_are_numbered_in_their_order(y):
    targets, (classes, labels) = check_labels(y, 3), np.unique(y, return_inverse=True)
    np.testing.assert_array_equal(targets.classes, classes, strict=True)
    np.testing.assert_array_equal(targets.labels, labels.astype(np.uint16), strict=True)


@every_classifier
@pytest.mark.parametrize("names", [np.arange(100, 110), [-1, 1], ["no", "yes"], [False, True]])
@pytest.mark.slow
def test_labels_come_back_as_given(estimator, names):
    numbers = np.argsort(np.argsort(SCORES)) * len(names) // len(SCORES)
    named, plain = (make(estimator).fit(X, own) for own in (np.array(names)[numbers], numbers))
    np.testing.assert_array_equal(
        named.predict(-X), np.array(names)[plain.predict(-X)], strict=True
    )
    assert named.predict_proba(X).shape == (300, len(names))


@every_estimator
@pytest.mark.slow
def test_y_may_be_one_column(estimator, recwarn):
    np.testing.assert_array_equal(*(output(make(estimator).fit(X, y)) for y in (Y[:, None], Y)))
    assert all(own.category is DataConversionWarning for own in recwarn)


@every_estimator
def test_rows_of_weight_zero_teach_nothing(estimator, rng):
    weights = rng.choice([0, 0.5, 3], 300)
    kept = weights > 0
    spoiled = make(estimator).fit(
        np.where(kept[:, None], X, 1e9), np.where(kept, Y, 1 - Y), weights
    )
    np.testing.assert_array_equal(
        output(spoiled), output(make(estimator).fit(X[kept], Y[kept], weights[kept]))
    )


def test_each_weight_stays_with_its_row_in_every_fold():
    seen = []

    class Watcher(LogisticRegression):
        def fit(self, X, y, sample_weight=None):
            seen.append(np.array_equal(sample_weight, abs(X[:, 0])))
            return super().fit(X, y, sample_weight)

    make(forests=[Watcher()], max_levels=2, cv=5).fit(X, Y, abs(X[:, 0]))
    assert seen == [True] * 10
    # Twins with opposite labels: in our own trees the heavy one must win.
    twins, labels = X.repeat(2, axis=0), np.c_[Y, 1 - Y].ravel()
    assert (
        make(forests=FORESTS, max_levels=1).fit(twins, labels, np.tile([9, 1], 300)).score(X, Y)
        > 0.97
    )
