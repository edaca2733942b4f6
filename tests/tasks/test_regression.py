"""Regression: accuracy, scale, uncertainty, and the cascade and scanner on targets."""

import numpy as np
import pytest
from sklearn.datasets import make_friedman1
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import LinearRegression
from sklearn.metrics import mean_absolute_error, r2_score
from sklearn.model_selection import KFold
from sklearn.svm import SVR

from deepforest_gpu import (
    BoostingRegressor,
    DeepForestRegressor,
    ForestRegressor,
    MultiGrainedScanner,
)
from deepforest_gpu.core.data import Targets, TrainingData
from deepforest_gpu.estimators.params.outliers import outlier_bounds

X, Y = make_friedman1(1600, 7, noise=0.5, random_state=0)
TRAIN, TEST = slice(800), slice(800, None)
RNG = np.random.default_rng(0)


def forest(**settings):
    return ForestRegressor(**{"n_estimators": 30, "random_state": 0, "device": "cpu"} | settings)


def deep(**settings):
    defaults = {"forests": ["random", "extra"], "n_trees": 30, "cv": 3, "max_levels": 3}
    return DeepForestRegressor(**defaults | {"random_state": 0, "device": "cpu"} | settings)


def error(predicted, y=Y[TEST]):
    return np.sqrt(np.mean((predicted - y) ** 2))


def predictions(model, y=Y):
    return model.fit(X[TRAIN], y[TRAIN]).predict(X[TEST])


def test_a_forest_is_as_accurate_as_its_peer_and_a_cascade_more():
    peer = error(predictions(RandomForestRegressor(100, random_state=0)))
    assert error(predictions(forest(n_estimators=100))) < 1.03 * peer
    assert error(predictions(deep())) < 0.9 * peer


@pytest.mark.parametrize("make", [forest, deep])
@pytest.mark.parametrize(("factor", "offset"), [(1e-12, 0), (1e12, 0), (1, 1e9), (1e200, 0)])
def test_scaling_y_changes_predictions_by_just_that(make, factor, offset):
    y = np.round(Y * 2**20) / 2**20  # so that adding the offset loses nothing of y itself
    plain, moved = (make().fit(X[TRAIN], own[TRAIN]) for own in (y, y * factor + offset))
    (means, deviations), (own_means, own_deviations) = (
        model.predict(X[TEST], return_std=True) for model in (plain, moved)
    )
    np.testing.assert_allclose((own_means - offset) / factor, means, atol=1e-6)
    np.testing.assert_allclose(own_deviations / factor, deviations, rtol=1e-6)


def test_each_of_several_targets_has_its_own_scale():
    y = np.c_[Y, X[:, 5] * 1e-9, np.full(len(Y), 7)]
    for model in (forest(), deep()):
        predicted = predictions(model, y)
        assert (r2_score(y[TEST], predicted, multioutput="raw_values") > 0.6).all()
        assert model.n_outputs_ == 3 and (predicted[:, 2] == 7).all()
        assert model.predict_quantiles(X[:5], [0.1, 0.9]).shape == (5, 3, 2)
        assert model.predict(X[:5], return_std=True)[1].shape == (5, 3)


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.filterwarnings("ignore:y holds")
@pytest.mark.slow
def test_an_outlier_harms_other_rows_no_more_than_in_scikit_learn(sign):
    """Any forest passes an outlier on to a few neighbours, so the others are judged by a median."""
    harms = []
    for row in range(4):
        y = Y.copy()
        y[row] *= sign * 1e6
        models = forest(), deep(), RandomForestRegressor(30, random_state=0)
        misses = [abs(predictions(model, y) - Y[TEST]) for model in models]
        harms.append([(np.median(own), own.mean()) for own in misses])
    *ours, theirs = np.mean(harms, axis=0)
    assert (ours < theirs * [1.1, 1.5]).all()


def test_a_cascade_says_that_it_moves_a_stray_but_keeps_a_long_tail():
    with pytest.warns(UserWarning, match="y holds 1e\\+06"):
        moved = predictions(deep(), np.r_[1e6, Y[1:]])
    np.testing.assert_array_equal(moved, predictions(deep(), np.r_[Y[1:800].max(), Y[1:]]))
    rare = X[:, 0] > 0.99
    assert deep().fit(X, np.where(rare, 1e6, Y)).predict(X[rare]).mean() > 5e5


def test_targets_that_cannot_be_resolved_are_warned_of():
    with pytest.warns(UserWarning, match="extremes"):
        forest(n_estimators=1).fit(X, np.r_[1e12, Y[1:]])


@pytest.mark.parametrize(
    "model", [forest(n_estimators=48), forest(kind="extra", min_samples_leaf=5), deep()]
)
def test_intervals_cover_where_noise_is_small_and_where_it_is_large(model):
    rng = np.random.default_rng(0)
    values = rng.random((14_000, 4))
    noise = 0.1 + values[:, 1] ** 2
    y = 3 * values[:, 0] + noise * (rng.exponential(size=len(noise)) - 1)  # skewed
    model.fit(values[:8000], y[:8000])
    means, deviations = model.predict(values[8000:], return_std=True)
    low, middle, high = model.predict_quantiles(values[8000:], [0.05, 0.5, 0.95]).T
    covered = (low <= y[8000:]) & (y[8000:] <= high)
    for third in np.array_split(np.argsort(deviations), 3):
        assert covered[third].mean() == pytest.approx(0.9, abs=0.035)
    assert np.mean(y[8000:] < middle) == pytest.approx(0.5, abs=0.03)
    assert np.std((y[8000:] - means) / deviations) == pytest.approx(1, abs=0.12)
    assert np.corrcoef(deviations, noise[8000:])[0, 1] > 0.8
    assert (low < middle).all() and (middle < high).all()


@pytest.mark.parametrize("quantiles", [[], [1.5], ["a"], [[0.5]], [np.nan]])
def test_bad_quantiles_are_named(quantiles):
    with pytest.raises(ValueError, match="quantiles"):
        forest(n_estimators=1).fit(X, Y).predict_quantiles(X, quantiles)


def test_errors_and_scores_follow_their_formulas():
    weights = RNG.integers(1, 4, size=800)
    lightgbm = pytest.importorskip("lightgbm")
    members = [LinearRegression(), lightgbm.LGBMRegressor(n_estimators=9, verbose=-1, n_jobs=1)]
    model = deep(forests=members, cv=KFold(2), max_levels=1).fit(X[TRAIN], Y[TRAIN], weights)
    vectors = np.empty((800, 2))
    for train, test in KFold(2).split(X[TRAIN]):
        for number, member in enumerate(members):
            vectors[test, number] = member.fit(X[train], Y[train], weights[train]).predict(X[test])
    mean = vectors.mean(axis=1, keepdims=True)
    gaps = mean - Y[TRAIN, None], vectors - Y[TRAIN, None], vectors - mean
    wanted = [np.average((gap**2).mean(axis=1), weights=weights) for gap in gaps]
    np.testing.assert_allclose(model.diversity_, [wanted], rtol=1e-6)
    assert model.level_scores_[0] == pytest.approx(r2_score(Y[TRAIN], mean, sample_weight=weights))


def test_stages_vectors_and_validation_agree():
    model = deep(scoring="neg_mean_absolute_error", tol=0)
    model.fit(X[TRAIN], Y[TRAIN], X_val=X[TEST], y_val=Y[TEST])
    stages = list(model.staged_predict(X[TEST]))
    assert len(stages) == model.n_levels_ > 1
    wanted = [-mean_absolute_error(Y[TEST], stage) for stage in stages]
    np.testing.assert_allclose(model.level_scores_[: len(stages)], wanted)
    np.testing.assert_allclose(model.class_vectors(X[TEST]).mean(axis=1)[:, 0], stages[-1])
    assert Y[TRAIN].min() <= stages[-1].min() and stages[-1].max() <= Y[TRAIN].max() + 1e-6


def test_any_regressor_can_be_a_member_or_have_the_last_word():
    y = np.c_[X[:, :5].sum(axis=1), X[:, 0] - X[:, 1]]
    model = deep(forests=["extra", SVR()], final_estimator=LinearRegression(), max_levels=2)
    model.fit(X[TRAIN], y[TRAIN])
    np.testing.assert_allclose(model.predict(3 * X[TEST]), 3 * y[TEST], atol=1e-6)
    assert model.predict(X[TEST], return_std=True)[1].max() < 1e-6
    with pytest.raises(ValueError, match="must be a scikit-learn regressor"):
        deep(forests=[MultiGrainedScanner()]).fit(X, Y)


def test_held_out_predictions_know_nothing_of_random_targets():
    signals, y = RNG.random((400, 1)) + 1e-4 * RNG.normal(size=(400, 20)), RNG.normal(size=400)
    scanner = MultiGrainedScanner(windows=[4], pool=99, n_trees=9, random_state=0)
    assert abs(np.corrcoef(scanner.fit_transform(signals, y)[:, 0], y)[0, 1]) < 0.15
    assert np.corrcoef(scanner.transform(signals)[:, 0], y)[0, 1] > 0.6
    assert deep().fit(X[:400], y).level_scores_[0] < 0.02


def test_scanning_finds_what_moves_about_in_a_signal():
    heights = RNG.uniform(1, 5, 400)
    signals = RNG.normal(0, 0.3, (400, 60, 1))
    for signal, height, start in zip(signals, heights, RNG.integers(52, size=400), strict=True):
        signal[start : start + 8, 0] += height * np.tile([1, -1], 4)
    scores = [
        deep(scanner=scanner).fit(signals[:200], heights[:200]).score(signals[200:], heights[200:])
        for scanner in ("auto", None)
    ]
    assert scores[0] > 0.85 and scores[0] > scores[1] + 0.1


def test_cuda_gives_the_cpus_cascade(cupy):
    images, y = X[:50, :6].reshape(-1, 2, 3), np.c_[Y, X[:, 0]][:50]
    scanner = MultiGrainedScanner(windows=[2], padding=1, pool=2, max_positions=5, n_trees=3)

    def results(device, place):
        model = deep(scanner=scanner, n_trees=3, class_vector=["leaf", "parent", "sibling"], tol=0)
        model.set_params(device=device, stop_on="training")
        model.fit(place(images), place(y), np.arange(50) % 4)
        assert len(model.level_scores_) == 3
        found = *model.predict(place(images), return_std=True), model.class_vectors(place(images))
        return model.diversity_, [own if device == "cpu" else own.get() for own in found]

    np.testing.assert_equal(results("cuda", cupy.asarray), results("cpu", np.asarray))


@pytest.mark.parametrize("factor", [100, -100])
def test_a_mistyped_target_does_no_harm(factor):
    y = Y - Y.min() + 1
    mistyped = np.r_[y[0] * factor, y[1:]]
    with pytest.warns(UserWarning, match="far beyond"):
        harmed = predictions(DeepForestRegressor(n_trees=10, random_state=0), mistyped)
    clean = predictions(DeepForestRegressor(n_trees=10, random_state=0), y)
    assert np.median(abs(harmed - y[TEST])) < 1.2 * np.median(abs(clean - y[TEST]))


@pytest.mark.parametrize("n_samples", [40, 400, 40_000])
def test_real_tails_are_not_clipped(n_samples):
    rng = np.random.default_rng(0)
    shape = n_samples, 20
    claims = rng.lognormal(0, 1.5, shape) * (rng.random(shape) < 0.2)
    tails = rng.lognormal(0, 2, shape), rng.pareto(1.5, shape), rng.standard_t(2, shape), claims
    targets = Targets(values=np.hstack([*tails, rng.poisson(0.5, shape)]))
    assert outlier_bounds(TrainingData(np.zeros((n_samples, 1)), targets)) is None


@pytest.mark.parametrize("n_wrong", [1, 12])
@pytest.mark.parametrize("model", [DeepForestRegressor(n_trees=5), BoostingRegressor()])
def test_sentinels_among_the_targets_do_little_harm(model, n_wrong):
    with pytest.warns(UserWarning, match="y holds -9999"):
        harmed = predictions(
            model.set_params(random_state=0), np.r_[[-9999] * n_wrong, Y[n_wrong:]]
        )
    assert np.median(abs(harmed - Y[TEST])) < 1.5 * np.median(abs(predictions(model, Y) - Y[TEST]))
