"""Our estimators keep scikit-learn's contract, and work in its tools."""

import pickle

import numpy as np
import pandas as pd
import pytest
import sklearn
from sklearn.datasets import load_iris
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, GroupKFold, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils import estimator_checks
from sklearn.utils.estimator_checks import parametrize_with_checks

from deepforest_gpu import (
    BoostingClassifier,
    BoostingRegressor,
    DeepForestClassifier,
    DeepForestRegressor,
    ForestClassifier,
    ForestRegressor,
    JointForest,
    MultiGrainedScanner,
)

SMALL_CASCADE = {"n_trees": 10, "cv": 2, "max_levels": 2, "device": "cpu"}
X, Y = load_iris(return_X_y=True, as_frame=True)


class JointAsClassifier(sklearn.base.ClassifierMixin, JointForest):
    """The checks call fit(X, y), so this gives a joint forest its labels' ranks as targets."""

    def fit(self, X, y, sample_weight=None):
        ranks = y if y is None else np.unique(np.asarray(y), return_inverse=True)[1].reshape(-1)
        return super().fit(X, y, ranks, sample_weight)

    def predict(self, X):
        return super().predict(X)[0]


ESTIMATORS = [
    BoostingClassifier(n_estimators=20, device="cpu"),
    BoostingRegressor(device="cpu"),
    ForestClassifier(n_estimators=10, device="cpu"),
    ForestRegressor(n_estimators=10, device="cpu"),
    JointAsClassifier(n_estimators=10, device="cpu"),
    DeepForestClassifier(**SMALL_CASCADE),
    DeepForestRegressor(**SMALL_CASCADE),
    MultiGrainedScanner(encoding="leaf_counts", n_ferns=3, device="cpu"),
    MultiGrainedScanner(n_trees=3, device="cpu"),
]


def expected_failures(estimator):
    random_rows = "Trees draw their rows at random, as in scikit-learn's own forests."
    failures = {
        f"check_sample_weight_equivalence_on_{kind}_data": random_rows
        for kind in ("dense", "sparse")
    }
    if getattr(estimator, "encoding", None) == "leaf_counts":
        checks = "check_n_features_in_after_fitting", "check_transformer_general"
        failures |= dict.fromkeys(checks, "New sequences may have any length.")
    elif isinstance(estimator, MultiGrainedScanner):
        held_out = "fit_transform gives held-out vectors, as TargetEncoder's does."
        failures |= {
            f"check_transformer_{name}": held_out for name in ("general", "data_not_an_array")
        }
    return failures


@parametrize_with_checks(ESTIMATORS, expected_failed_checks=expected_failures)
@pytest.mark.slow
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("estimator", ESTIMATORS, ids=lambda own: type(own).__name__)
def test_column_names_are_checked(estimator):
    estimator_checks.check_dataframe_column_names_consistency(type(estimator).__name__, estimator)


@pytest.mark.parametrize("name", ["get_feature_names_out", "get_feature_names_out_pandas"])
def test_the_scanner_names_its_features(name):
    getattr(estimator_checks, f"check_transformer_{name}")("scanner", ESTIMATORS[-1])


@pytest.mark.parametrize("library", ["pandas", "polars"])
def test_the_scanner_takes_set_output(library):
    scanner = MultiGrainedScanner(n_trees=3).set_output(transform=library)
    for table in (scanner.fit_transform(X, Y), scanner.transform(X)):
        assert type(table).__module__.startswith(library)
        assert list(table.columns) == scanner.get_feature_names_out().tolist()


def test_a_grid_search_reaches_into_a_pipeline_and_a_scanner():
    model = DeepForestClassifier(
        scanner=MultiGrainedScanner(n_trees=3), random_state=0, **SMALL_CASCADE
    )
    grid = {"deepforestclassifier__scanner__windows": [[2], [3]]}
    search = GridSearchCV(make_pipeline(StandardScaler(), model), grid, cv=2).fit(X, Y)
    assert search.best_score_ > 0.85
    assert search.best_estimator_[-1].scanner_.windows_ == next(iter(search.best_params_.values()))
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(search)).predict(X), search.predict(X))


def test_metadata_is_routed():
    groups, weights = np.arange(150) % 10, np.where(Y == 2, 0, 1.0)
    with sklearn.config_context(enable_metadata_routing=True):
        inner = {**SMALL_CASCADE, "cv": GroupKFold(3)}
        model = DeepForestClassifier(**inner).set_fit_request(sample_weight=True, groups=True)
        scanner = MultiGrainedScanner(n_trees=3, cv=GroupKFold(3))
        last = LogisticRegression().set_fit_request(sample_weight=True)
        piped = make_pipeline(scanner.set_fit_request(sample_weight=True, groups=True), last)
        assert 2 not in piped.fit(X, Y, sample_weight=weights, groups=groups).predict(X)
        results = cross_validate(
            model.set_score_request(sample_weight=False),
            X,
            Y,
            cv=GroupKFold(2),
            params={"sample_weight": weights, "groups": groups},
            error_score="raise",
        )
        regressor = ForestRegressor(n_estimators=3).set_predict_request(return_std=True)
        assert len(make_pipeline(regressor).fit(X, Y).predict(X, return_std=True)) == 2
    np.testing.assert_allclose(results["test_score"], 2 / 3, atol=0.02)


def test_a_second_fit_forgets_the_first_ones_names():
    model = ForestClassifier(n_estimators=2).fit(X, Y).fit(X.to_numpy(), pd.Series(Y))
    assert not hasattr(model, "feature_names_in_") and not hasattr(model, "feature_types_")
