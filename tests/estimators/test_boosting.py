"""BoostingClassifier and BoostingRegressor, and what they share with the deep forests."""

import itertools
from functools import partial

import numpy as np
import pandas as pd
import pytest
from clusters import assert_same_model
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.metrics import log_loss, mean_pinball_loss
from threadpoolctl import threadpool_limits

from deepforest_gpu import (
    BoostingClassifier,
    BoostingRegressor,
    DeepForestClassifier,
    DeepForestRegressor,
    defaults,
    load,
)
from deepforest_gpu.core import deadline

RNG = np.random.default_rng(0)
X, NEW = RNG.normal(size=(2, 3000, 4))


@pytest.fixture(autouse=True)
def one_thread_for_the_peer():
    """OpenMP's threads spin, which takes minutes beside other tests."""
    with threadpool_limits(1):
        yield


def signal(samples):
    return samples[:, 0] + np.sin(2 * samples[:, 1]) + samples[:, 2] * (samples[:, 0] > 0)


NOISY, NEW_NOISY = (signal(one) + RNG.normal(size=3000) / 2 for one in (X, NEW))


@pytest.mark.parametrize("edges", [[0], [-1, 0, 1]])
@pytest.mark.slow
def test_it_is_as_good_as_scikit_learns_boosting(edges):
    y, truth = np.digitize(NOISY, edges), np.digitize(NEW_NOISY, edges)
    peer = HistGradientBoostingClassifier(max_depth=6, early_stopping=False).fit(X, y)
    for n_estimators in ("auto", 100):
        model = BoostingClassifier(n_estimators=n_estimators, random_state=0).fit(X, y)
        assert log_loss(truth, model.predict_proba(NEW)) < 1.01 * log_loss(
            truth, peer.predict_proba(NEW)
        )
    assert model.n_estimators_ == 100 and model.feature_importances_[3] < 0.1
    np.testing.assert_allclose(np.exp(model.predict_log_proba(NEW)), model.predict_proba(NEW))


def test_early_stopping_keeps_next_to_nothing_of_noise():
    model = BoostingRegressor(random_state=0).fit(X, RNG.normal(size=3000))
    assert model.n_estimators_ <= 12 and model.predict(NEW).std() < 0.05


@pytest.mark.parametrize("quantile", [0.05, 0.5, 0.9])
@pytest.mark.slow
def test_the_quantile_loss_finds_the_quantile_at_any_scale(quantile):
    loss = partial(mean_pinball_loss, NEW_NOISY, alpha=quantile)
    peer = HistGradientBoostingRegressor(loss="quantile", quantile=quantile).fit(X, NOISY)
    model = BoostingRegressor(loss="quantile", quantile=quantile, random_state=0)
    for scale in (1e-6, 1e6):
        predicted = model.fit(X, NOISY * scale).predict(NEW) / scale
        assert loss(predicted) < 1.03 * loss(peer.predict(NEW))


def test_the_absolute_error_ignores_outliers():
    y = NOISY + 1e4 * (RNG.random(3000) < 0.03)
    assert (
        BoostingRegressor(loss="absolute_error", random_state=0).fit(X, y).score(NEW, signal(NEW))
        > 0.93
    )


def test_poisson_predicts_positive_means_of_several_counts():
    means = np.exp(np.column_stack([X[:, 0] / 2 - 1, 3 + X[:, 1] / 4]))
    predicted = (
        BoostingRegressor(loss="poisson", random_state=0).fit(X, RNG.poisson(means)).predict(X)
    )
    assert predicted.min() > 0 and np.median(np.abs(predicted / means - 1)) < 0.1
    np.testing.assert_allclose(predicted.mean(axis=0), means.mean(axis=0), rtol=0.06)


@pytest.mark.parametrize(
    "settings",
    [
        {"loss": "quantile", "quantile": 0.95},
        {"loss": "absolute_error"},
        {"loss": "poisson", "learning_rate": 1, "n_estimators": 8, "max_features": 1.0},
    ],
)
def test_a_target_that_is_mostly_one_value_is_learned(settings):
    y = np.where(X[:, 0] > 1.4, 100 + RNG.random(3000), 0.1)
    predicted = (
        BoostingRegressor(**settings, random_state=0).fit(X, y).predict([[3, 0, 0, 0], [0] * 4])
    )
    np.testing.assert_allclose(predicted, [100, 0], atol=10)


def test_weights_move_the_odds_and_zero_leaves_a_sample_out():
    blank, y = np.zeros((400, 1)), np.arange(400) % 2
    model = BoostingClassifier(class_weight={1: 3}, random_state=0)
    assert model.fit(blank, y).predict_proba(blank)[0, 1] == pytest.approx(0.75, abs=0.01)
    both = np.r_[X[:300], NEW[:300]], np.r_[NOISY[:300], np.full(300, 1e9)], np.repeat([1, 0], 300)
    assert_same_model(
        BoostingRegressor(random_state=0).fit(*both),
        BoostingRegressor(random_state=0).fit(X[:300], NOISY[:300]),
    )


@pytest.mark.parametrize(
    "kind", [BoostingClassifier, BoostingRegressor, DeepForestClassifier, DeepForestRegressor]
)
@pytest.mark.parametrize("constraints", [{"b": 1, "c": -1}, [0, 1, -1, 0, 0], {1: 1, -3: -1}])
def test_constraints_hold_on_every_row(kind, constraints, tmp_path):
    table = pd.DataFrame(X[:600], columns=list("abcd")).assign(e=RNG.choice(list("uvwxyz"), 600))
    table.loc[::9, "b"] = np.nan
    y = NOISY[:600] > 0 if hasattr(kind, "predict_proba") else NOISY[:600]
    kind(monotonic_cst=constraints, random_state=0).fit(table, y).save(tmp_path / "model")
    model = load(tmp_path / "model")
    assert model.score(table, y) > 0.6
    for column, direction in ("b", 1), ("c", -1):
        grid = table.iloc[np.arange(40).repeat(50)].assign(
            **{column: np.tile(np.linspace(-3, 3, 50), 40)}
        )
        found = model.predict_proba(grid)[:, 1] if y.dtype == bool else model.predict(grid)
        steps = np.diff(found.reshape(40, 50)) * direction
        assert steps.min() >= 0 and (direction < 0 or steps.sum(axis=1).mean() > 0.05)


@pytest.mark.parametrize("kind", [BoostingRegressor, DeepForestRegressor])
def test_a_time_limit_keeps_the_best_model_so_far(kind, monkeypatch):
    ticks = itertools.count()
    monkeypatch.setattr(deadline.time, "monotonic", lambda: next(ticks))
    scores = [
        kind(time_limit=limit, random_state=0).fit(X, NOISY).score(NEW, signal(NEW))
        for limit in (0, 1e9)
    ]
    assert 0.3 < scores[0] < scores[1] - 0.01


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"loss": "huber"}, "loss must be one of"),
        ({"loss": "quantile"}, "needs a quantile"),
        ({"loss": "poisson"}, "at least 0"),
        ({"max_depth": 9}, "max_depth, and the limit is 8"),
        ({"learning_rate": 0}, "learning_rate must be"),
        ({"subsample": 1.5}, "subsample must be"),
        ({"n_estimators": 0}, "n_estimators must be"),
        ({"time_limit": -1}, "time_limit must be"),
        ({"monotonic_cst": [1]}, "an entry for each"),
        ({"monotonic_cst": {0: 2}}, "1, -1 or 0"),
        ({"monotonic_cst": {"age": 1}}, "holds 'age'"),
        ({"monotonic_cst": {0: 1}, "categorical_features": [0]}, "holds categories"),
        ({"categorical_features": [7]}, "holds 7"),
    ],
)
def test_wrong_settings_are_named(settings, message):
    with pytest.raises(ValueError, match=message):
        BoostingRegressor(**settings).fit(X[:50], NOISY[:50])


def test_constraints_need_two_classes():
    with pytest.raises(ValueError, match="y has 3 classes"):
        DeepForestClassifier(monotonic_cst={0: 1}).fit(X[:30], np.arange(30) % 3)


def test_a_gpu_fits_and_predicts_the_same_bits(cupy):
    samples = np.column_stack([X[:200], np.arange(200) % 7])
    settings = {"n_estimators": 3, "max_depth": 2, "categorical_features": [4], "random_state": 0}
    for model, y in (
        (BoostingClassifier(**settings), NOISY > 0),
        (BoostingRegressor(**settings, loss="poisson", max_features=1.0), abs(NOISY)),
    ):
        method = "predict_proba" if y.dtype == bool else "predict"
        host = getattr(model.set_params(device="cpu").fit(samples, y[:200]), method)(samples)
        model.set_params(device="cuda").fit(cupy.asarray(samples), y[:200])
        np.testing.assert_array_equal(getattr(model, method)(cupy.asarray(samples)).get(), host)


def test_reading_all_features_isolates_single_values_in_fewer_rounds(monkeypatch):
    samples = np.column_stack([np.arange(3000) % 2, np.arange(3000) % 199, X[:, 0]])
    y = np.isin(samples[:, 1], [20, 77, 141]) + samples[:, 0]
    model = BoostingRegressor(n_estimators=30, max_features=1.0, random_state=0)
    error = 1 - model.fit(samples, y).score(samples, y)
    assert model.feature_importances_[2] < 0.01
    rising = model.set_params(monotonic_cst={1: 1}).fit(samples, y)
    assert (np.diff(rising.predict([[0, value, 0] for value in range(199)])) >= 0).all()
    monkeypatch.setattr(defaults.tables, "MAX_REPEATS", 0)
    assert error < 0.7 * (
        1 - model.set_params(monotonic_cst=None).fit(samples, y).score(samples, y)
    )


def test_separable_classes_stop_long_before_the_cap_on_rounds():
    rng, y = np.random.default_rng(0), np.arange(30) % 3
    values = rng.normal(size=(30, 10)) + 6 * rng.normal(size=(3, 10))[y]
    model = BoostingClassifier(min_samples_leaf=1, max_depth=2, random_state=0).fit(values, y)
    assert model.held_out_score_ == 1 and model.n_estimators_ < 400
