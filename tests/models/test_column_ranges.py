"""A model knows its columns' ranges, and is less sure of a row that lies far outside them."""

import pickle
import warnings
from functools import cache

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.base import clone
from sklearn.model_selection import TimeSeriesSplit

from deepforest_gpu import (
    BoostingClassifier,
    BoostingRegressor,
    DeepForestClassifier,
    DeepForestRegressor,
    ForestClassifier,
    ForestRegressor,
    JointForest,
)
from deepforest_gpu.engines import CpuEngine
from deepforest_gpu.engines.cuda import binning
from deepforest_gpu.models.ranges.extremes import N_EXTREMES, Extremes
from deepforest_gpu.models.ranges.limits import TABLE_RULE, Limits, MarginRule

RNG = np.random.default_rng(0)
X, X_NEW = RNG.normal(size=(400, 5)), RNG.normal(size=(100, 5))
Y, Y_NEW = (20 + 3 * own[:, 0] + own[:, 1] + RNG.normal(0, 0.5, len(own)) for own in (X, X_NEW))
LABELS = np.where(X[:, 0] > 0.7, "high", "low")
SMALL = {"n_trees": 5, "max_levels": 2, "random_state": 0}
FITS = {
    "regressor": (DeepForestRegressor(**SMALL), Y),
    "classifier": (DeepForestClassifier(**SMALL), LABELS),
    "several labels": (DeepForestClassifier(**SMALL), (X[:, :2] > 0) * 1),
    "several targets": (DeepForestRegressor(**SMALL), np.c_[Y, X[:, 2]]),
    "forest": (ForestRegressor(n_estimators=10, random_state=0), Y),
    "forest of classes": (ForestClassifier(n_estimators=20, random_state=0), LABELS),
    "boosting": (BoostingRegressor(n_estimators=50, random_state=0), Y),
    "boosting of classes": (BoostingClassifier(n_estimators=30, random_state=0), LABELS),
    "joint forest": (JointForest(n_estimators=10, random_state=0), LABELS, Y),
}
FAR = "The model has seen nothing like"
quiet = pytest.mark.filterwarnings(f"ignore:{FAR}")


@cache
def fitted(name):
    model, *answers = FITS[name]
    return clone(model).fit(X, *answers)


def changed(column, value, rows=slice(None)):
    table = X_NEW.copy()
    table[rows, column] = value
    return table


def limits_of(*columns):
    table = np.column_stack(columns)
    return Limits.fit(Extremes.of(CpuEngine(1), table), len(table))


@quiet
@pytest.mark.parametrize("value", [-999, 1e30, np.inf])
def test_a_useless_column_far_out_changes_little(value):
    model, new = fitted("regressor"), changed(4, value)
    assert np.abs(model.predict(new) - model.predict(X_NEW)).mean() < 0.1
    lows, highs = model.predict_quantiles(new, [0.05, 0.95]).T
    assert ((lows < Y_NEW) & (highs > Y_NEW)).mean() > 0.8 and (highs - lows).mean() < 2.5
    model = fitted("classifier")
    assert np.abs(model.predict_proba(new) - model.predict_proba(X_NEW)).mean() < 0.03


@quiet
@pytest.mark.parametrize("name", ["regressor", "forest"])
@pytest.mark.parametrize("value", [-999, -30, 30, 1e300])
def test_far_out_in_a_useful_column_the_interval_widens_and_holds_the_prediction(name, value):
    model, new = fitted(name), changed(0, value)
    (means, deviations), ends = model.predict(new, True), model.predict_quantiles(new, [0.1, 0.9])
    np.testing.assert_array_equal(means, model.predict(new))
    assert ((ends[:, 0] <= means) & (means <= ends[:, 1])).all()
    assert np.diff(ends).min() > 2 * np.diff(model.predict_quantiles(X_NEW, [0.1, 0.9])).mean()
    assert deviations.min() > 2 * model.predict(X_NEW, True)[1].mean()


@quiet
def test_a_sentinel_in_a_useful_column_leaves_what_the_other_columns_tell():
    model, new = fitted("regressor"), changed(0, -999)
    assert np.abs(model.predict(new) - (20 + X_NEW[:, 1])).mean() < 0.7
    lows, highs = model.predict_quantiles(new, [0.05, 0.95]).T
    assert ((lows < Y_NEW) & (highs > Y_NEW)).mean() > 0.8


def test_a_prediction_below_all_targets_takes_its_interval_along():
    new = changed(0, -11)
    means, ends = fitted("regressor").predict(new), fitted("regressor").predict(new, quantiles=0.01)
    assert (ends < means).all() and (means < 0).all()


@quiet
def test_probabilities_move_to_the_shares_in_every_method():
    model, new = fitted("classifier"), changed(0, 999, slice(50))
    proba = model.predict_proba(new)
    assert np.abs(proba[:50, 0] - (LABELS == "high").mean()).max() < 0.1
    np.testing.assert_array_equal(proba[50:], model.predict_proba(X_NEW)[50:])
    np.testing.assert_array_equal(model.predict(new), model.classes_[proba.argmax(axis=1)])
    np.testing.assert_allclose(np.exp(model.predict_log_proba(new)), proba)
    np.testing.assert_array_equal([*model.staged_predict_proba(new)][-1], proba)
    np.testing.assert_array_equal([*model.staged_predict(new)][-1], model.predict(new))
    assert model.class_vectors(new)[:50, :, 0].mean() < 0.35


@quiet
def test_only_the_labels_and_targets_that_rest_on_the_column_become_unsure():
    model, new = fitted("several labels"), changed(0, 999)
    proba = model.predict_proba(new)
    assert np.abs(proba[:, 0] - 0.5).max() < 0.1
    assert (model.predict(new)[:, 1] == (X_NEW[:, 1] > 0)).mean() > 0.9
    widths = np.diff(fitted("several targets").predict_quantiles(new, [0.1, 0.9])).mean(axis=0)
    assert widths[0] > 5 and widths[1] < 1


@quiet
def test_a_joint_forest_gives_the_commoner_label_the_mean_and_wide_deviations():
    model, new = fitted("joint forest"), changed(0, 999)
    labels, means, deviations = model.predict(new, return_std=True)
    np.testing.assert_equal([labels, means], list(model.predict(new)))
    assert (labels == "low").all() and abs(means.mean() - 20) < 1.5 and deviations.min() > 2


@pytest.mark.parametrize("name", ["forest", "forest of classes", "boosting", "boosting of classes"])
def test_trees_alone_do_not_trust_a_sentinel_either(name):
    model = pickle.loads(pickle.dumps(fitted(name)))
    with pytest.warns(UserWarning, match=FAR):
        if "classes" in name:
            assert abs(model.predict_proba(changed(0, 999))[:, 0] - 0.25).max() < 0.15
        else:
            assert abs(model.predict(changed(0, 999)) - (20 + X_NEW[:, 1])).mean() < 1


@pytest.mark.parametrize("name", ["forest", "boosting"])
def test_trees_alone_keep_the_latest_level_as_time_runs_on(name):
    days = np.arange(400.0)
    model = clone(FITS[name][0]).fit(np.c_[days, X[:, 0]], days)
    assert model.predict([[5000, 0]]) == model.predict([[399, 0]]) > 350


@quiet
@pytest.mark.parametrize(
    "name", ["regressor", "classifier", "several labels", "forest", "boosting of classes"]
)
def test_an_explanation_adds_up_to_the_changed_prediction(name):
    model, new = fitted(name), changed(0, -999, slice(2))[:3]
    found = model.explain(new)
    wanted = model.predict(new) if name in ("regressor", "forest") else model.predict_proba(new)
    np.testing.assert_allclose(found.values.sum(axis=1) + found.base_values, wanted, atol=1e-9)
    np.testing.assert_array_equal(found.data, new)


def test_one_warning_names_the_rows_the_columns_and_both_ranges():
    table = pd.DataFrame(X.clip(-2, 2), columns=list("abcde")).assign(shop=np.arange(400) % 4)
    model = DeepForestRegressor(**SMALL, categorical_features=["shop"]).fit(table, Y)
    new = table[:100].copy()
    new.loc[[7, 90], "b"], new.loc[7, "e"], new.loc[7, "shop"] = [-999, 500], 1e6, 9999
    with pytest.warns(UserWarning) as caught:
        pickle.loads(pickle.dumps(model)).set_params(memory_limit=40_000).predict(new)
    unseen, far = (str(own.message) for own in caught)
    assert "never saw 9999" in unseen
    assert far == (
        f"{FAR} X[7], X[90], and so is less sure there. Column 'b' has -999 to 500, where training"
        " had -2 to 2. Column 'e' has 1000000, where training had -2 to 2."
    )


@quiet
def test_sparse_and_dask_input_give_the_same():
    import dask.array

    model, new = fitted("classifier"), changed(0, 999, slice(None, None, 9))
    wanted = model.predict_proba(new)
    np.testing.assert_array_equal(model.predict_proba(sparse.csr_array(new)), wanted)
    lazy = model.predict_proba(dask.array.from_array(new, chunks=40))
    np.testing.assert_array_equal(lazy.compute(), wanted)


@quiet
def test_input_on_a_gpu_gives_the_same(cupy):
    model = DeepForestRegressor(forests=["extra"], n_trees=2, cv=2, max_levels=1, random_state=0)
    new, table = changed(0, 999, slice(2))[:4], np.tile(X, (3, 1)) + RNG.normal(size=(1200, 5))
    on_cpu = clone(model).set_params(device="cpu").fit(table, np.tile(Y, 3))
    model.set_params(device="cuda").fit(cupy.asarray(table), np.tile(Y, 3))
    np.testing.assert_equal(model._model.ranges.to_state(), on_cpu._model.ranges.to_state())
    found = model.predict_quantiles(cupy.asarray(new), [0.1, 0.9])
    np.testing.assert_array_equal(found.get(), on_cpu.predict_quantiles(new, [0.1, 0.9]))


@pytest.mark.parametrize(
    "model",
    [
        DeepForestClassifier(forests=["extra"], n_trees=2, cv=2, max_depth=2, max_levels=1),
        ForestClassifier(n_estimators=1, max_depth=2),
        BoostingClassifier(n_estimators=1),
    ],
    ids=["deep forest", "forest", "boosting"],
)
def test_a_table_from_the_host_is_measured_on_the_card_in_its_one_upload(model, meter, monkeypatch):
    monkeypatch.setattr(binning, "MAX_HOST_ROWS", 16)  # so that a small table is staged
    table, weights = np.r_[X, 100 * X[:7]], np.arange(407) < 400
    model, y = clone(model).set_params(random_state=0), table[:, 0] > 0
    on_cpu = clone(model).set_params(device="cpu").fit(table, y, sample_weight=weights)
    model.set_params(device="cuda").fit(table, y, sample_weight=weights)
    assert meter.launch_counts()["list_extremes"] == meter.uploads.count(X.nbytes) == 1
    np.testing.assert_equal(model._model.ranges.to_state(), on_cpu._model.ranges.to_state())


@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize("value", [-999, 999, np.inf])
def test_one_far_value_is_found_anywhere_in_a_long_table(value, order):
    limits, usual = limits_of(*X.T), np.tile(X, (3, 1)).astype(np.float32)
    usual[::3, 1:] = np.nan
    assert not limits.far_rows(CpuEngine(1), usual).any()
    for row, column in (0, 0), (700, 2), (len(usual) - 1, 4):
        table = usual.copy(order)
        table[row, column] = value
        assert np.flatnonzero(limits.far_rows(CpuEngine(1), table)).tolist() == [row]


def test_samples_without_weight_do_not_widen_the_range():
    table = np.r_[X, 100 * X[:50]]
    model = clone(FITS["forest"][0]).fit(table, np.r_[Y, Y[:50]], np.arange(450) < 400)
    with pytest.warns(UserWarning, match=FAR):
        model.predict(changed(0, 100), return_std=True)


def test_time_runs_on_without_a_warning_but_not_back_to_a_sentinel():
    days = np.arange(200.0)
    table = pd.DataFrame({"day": days, "date": pd.to_datetime(days, unit="D"), "noise": X[:200, 0]})
    model = DeepForestRegressor(**SMALL, cv=TimeSeriesSplit(4)).fit(table, days + X[:200, 1])
    later = table[:1].assign(day=1500.0, date=pd.to_datetime([1500], unit="D"))
    with warnings.catch_warnings(action="error"):
        assert model.predict(later) > 1000
    with pytest.warns(UserWarning, match="Column 'day' has -9999,"):
        model.predict(later.assign(day=-9999.0))


@pytest.mark.slow
def test_time_runs_on_if_the_newest_row_comes_first():
    days = np.arange(400.0)[::-1]
    model = DeepForestRegressor(n_trees=6, max_levels=1, random_state=0)
    model.fit(np.c_[days, X[:, 0]], days / 10 + X[:, 1])
    np.testing.assert_allclose(model.predict([[5000, 0]]), 500, rtol=0.1)


@quiet
def test_a_constraint_holds_at_any_distance_and_beside_a_far_column():
    model = DeepForestRegressor(**SMALL, monotonic_cst={0: 1}).fit(X, Y)
    new = np.zeros((7, 5))
    new[:, 0], new[:, 1] = [-1e6, -30, -1, 0, 1, 30, 1e6], -999
    assert np.diff(model.predict_quantiles(new, [0.05, 0.5, 0.95]), axis=0).min() >= 0


def test_extremes_are_exact_however_the_rows_are_divided():
    table = np.c_[RNG.integers(-40, 40, (60_000, 2)), RNG.integers(3, size=60_000)].astype(float)
    table[::7, 1] = np.nan
    found = Extremes.of(CpuEngine(1), table)
    parts = (Extremes.of(CpuEngine(1), own) for own in np.split(table, [5, 2000]))
    np.testing.assert_equal(Extremes.merged(parts), found)
    for column, own in enumerate(table.T):
        for part, wanted in zip(found, np.unique_counts(own[own == own]), strict=True):
            both = np.array([wanted, wanted[::-1]])[:, :N_EXTREMES]
            np.testing.assert_array_equal(part[:, : len(wanted), column], both)


@pytest.mark.parametrize("strays", [[-999], [-999] * 100, [-999, -998, 999] * 20, [np.inf]])
def test_a_sentinel_in_training_is_known_and_hides_nothing(strays):
    limits = limits_of(np.r_[X[:, 0], strays])
    assert not limits.are_far(np.c_[[*strays, 5, np.nan]]).any()
    assert limits.are_far(np.c_[[-100, 100, -99999]]).all()


@pytest.mark.parametrize(
    "draw",
    [
        lambda size: RNG.lognormal(0, 2, size),
        lambda size: RNG.standard_t(2, size),
        lambda size: RNG.pareto(1.5, size),
        lambda size: RNG.poisson(0.02, size),
        lambda size: RNG.exponential(size=size) * (RNG.random(size) < 0.03),
    ],
)
def test_real_heavy_tails_are_seldom_far_out(draw):
    limits = limits_of(*draw((300, 400)).astype(float))
    assert limits.are_far(draw((100, 300))).any(axis=0).mean() < 0.02


def test_two_tight_groups_of_values_are_both_usual():
    limits = limits_of(np.tile([0.0, 1, 10_000, 10_001], 5))
    assert limits.usual.ravel().tolist() == [0, 10_001]


@pytest.mark.parametrize("rule", [TABLE_RULE, MarginRule(1, least=0.5)])
@pytest.mark.parametrize("n_rows", [1, 8, 40])
def test_any_limits_can_be_loaded_and_hold_their_training_values(rule, n_rows):
    sizes = [0, 1e-300, 1, 2, 1000, 1001, 1e9, 1e9 + 1, 1.7e308, np.inf, np.nan]
    rng, n_columns = np.random.default_rng(0), 3000
    values = rng.choice(np.outer([-1, 1], sizes).ravel(), (20, n_columns))
    places = rng.integers(rng.integers(1, 21, n_columns), size=(n_rows, n_columns))
    table = np.take_along_axis(values, places, axis=0)
    limits = Limits.fit(Extremes.of(CpuEngine(1), table), n_rows, rule)
    assert not Limits.from_state(limits.to_state(), n_columns).are_far(table).any()
