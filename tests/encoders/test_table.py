"""Categories and dates become features, and no row's own target shapes its values."""

from functools import partial

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from clusters import assert_same_model
from scipy import sparse

from deepforest_gpu import BoostingClassifier, BoostingRegressor, DeepForestClassifier
from deepforest_gpu.core import Seed, to_host
from deepforest_gpu.core.data import Targets
from deepforest_gpu.defaults.tables import PRIOR_ROWS, STATISTIC_FOLDS
from deepforest_gpu.encoders.table.features import TableColumnRoles, TrainingFeatures
from deepforest_gpu.engines import CpuEngine
from deepforest_gpu.engines.selection import select_engine

HOST = CpuEngine(2)
RNG = np.random.default_rng(0)


def fit_features(X, y, dates=(), groups=None, weights=None, engine=HOST, folds=None, timed=False):
    categorical = [column for column in range(X.shape[1]) if column not in dates]
    targets = Targets(np.arange(2), y.astype(np.uint16), None, weights)
    names, are_originals = list("abc")[: X.shape[1]], np.ones(len(X), bool)
    roles = TableColumnRoles(names, categorical, list(dates), groups, are_originals, True)
    parts = roles.parts(folds, timed, Seed(0))
    return TrainingFeatures.fit(engine, engine.upload(X * 1.0), roles, targets, parts)


def derive(X, y, engine=HOST, **settings):
    features, derived, *_ = fit_features(X, y, engine=engine, **settings)
    return features, features.joined(engine, engine.upload(X * 1.0), derived)


def test_a_level_gets_its_smoothed_mean_and_a_new_one_the_prior(engine):
    X, y = RNG.integers(300, size=(3000, 1)), RNG.random(3000) < 0.3
    weights = RNG.choice([0.5, 1.5], 3000)
    features, _ = derive(X, y, weights=weights, engine=engine)
    mean, count = to_host(features.transform(engine, np.array([[7.0], [-1], [np.nan]]))).T
    own, weights = X[:, 0] == 7, weights / weights.mean()
    expected = (
        weights[own] @ (y[own] - np.average(y, weights=weights)) / (weights[own].sum() + PRIOR_ROWS)
    )
    np.testing.assert_allclose(mean, [expected, 0, 0], rtol=1e-5)
    np.testing.assert_allclose(count**2, [own.sum(), 0, 0], rtol=1e-5)


def test_neither_a_rows_label_nor_its_groups_shapes_its_value():
    X, y, groups = RNG.integers(40, size=(600, 1)), RNG.random(600) < 0.5, np.arange(600) // 6
    flipped = y ^ (groups == 3)
    before, after = (derive(X, labels, groups=groups)[1] for labels in (y, flipped))
    np.testing.assert_allclose(before[groups == 3], after[groups == 3], atol=1e-7)
    assert np.abs(before - after).max() > 0.01


def test_a_rows_value_is_the_shrunk_mean_of_its_categorys_other_folds(engine):
    X, y = RNG.integers(40, size=(500, 1)), RNG.random(500) < 0.4
    folds = Seed(0).permutation(500) % STATISTIC_FOLDS
    others = folds[:, None] != folds
    alike = others & (X == X.T)
    expected = (alike @ (y * 1.0) - alike.sum(1) * (others @ (y * 1.0) / others.sum(1))) / (
        alike.sum(1) + PRIOR_ROWS
    )
    _, means, counts = to_host(derive(X, y, engine=engine)[1]).T
    np.testing.assert_allclose(means, expected, atol=1e-7)
    np.testing.assert_allclose(counts**2, (X == X.T).sum(axis=1) - 1, rtol=1e-6)


def test_any_float_is_a_level_and_all_missing_values_are_one(engine):
    values = [-np.inf, -2.5, -0.0, 0.0, 1e-320, 3, np.inf, np.nan, -np.nan]
    X = np.repeat(values, 2)[:, None]
    features, table = derive(X, np.arange(18) % 2, engine=engine)
    (categories,) = features.categorical
    np.testing.assert_array_equal(categories.values, np.unique(values))
    assert categories.counts.tolist() == [2, 2, 4, 2, 2, 2, 4]
    ranks = np.repeat([1, 2, 3, 3, 4, 5, 6, np.nan, np.nan], 2)
    np.testing.assert_array_equal(to_host(table)[:, 0], ranks)
    np.testing.assert_array_equal(to_host(features.transform(engine, X))[:, 0], ranks)
    with pytest.warns(UserWarning, match="in 2 rows, since the model never saw 7.0"):
        features.transform(engine, np.array([[7.0], [7], [3], [-1], [np.nan]]))


def test_a_gpu_derives_the_same_bits(cupy):
    X, weights = RNG.integers(20, size=(2000, 3)), RNG.random(2000)
    y = (RNG.random((20, 20)) < 0.5)[X[:, 0], X[:, 2]]
    settings = {"weights": weights, "folds": np.arange(2000, dtype=np.uint32) % 3}
    with (engine := select_engine("cuda", 1)).active():
        found = fit_features(X, y, engine=engine, **settings)
    assert len(found.features.tables) == 4
    np.testing.assert_equal(found.to_state(), fit_features(X, y, **settings).to_state())


def test_no_label_of_a_fold_reaches_what_its_model_learns_from_or_is_tested_on():
    X, folds = RNG.integers(12, size=(900, 2)), np.arange(900, dtype=np.uint32) % 3
    y = (RNG.random((12, 12)) < 0.5)[X[:, 0], X[:, 1]]
    before, after = (fit_features(X, labels, folds=folds) for labels in (y, y ^ (folds == 1)))
    assert before.by_fold.shape == after.by_fold.shape == (3, 3, 900)
    np.testing.assert_array_equal(before.by_fold[1], after.by_fold[1])
    np.testing.assert_array_equal(before.derived[:, folds == 1], after.derived[:, folds == 1])
    # The flipped labels cancel the pair's merit in the other folds, so those do not read it.
    assert before.by_fold[:, 2].any(axis=1).all() and not after.by_fold[::2, 2].any()


def test_in_time_order_a_rows_statistics_come_from_earlier_rows():
    X, y = RNG.integers(5, size=(600, 1)), RNG.random(600) < 0.5
    settings = {"folds": np.arange(600, dtype=np.uint32) // 100, "timed": True}
    before = fit_features(X, y, **settings).derived
    for first_flipped, n_same in (250, 300), (500, 600):
        after = fit_features(X, y ^ (np.arange(600) >= first_flipped), **settings).derived
        assert (before == after).all(axis=0).tolist() == [row < n_same for row in range(600)]


def test_only_a_pair_that_pays_is_added():
    X = RNG.integers(20, size=(4000, 3))
    y = (RNG.random((20, 20)) < 0.5)[X[:, 0], X[:, 2]]
    assert [table.columns for table in derive(X, y)[0].tables] == [[0], [1], [2], [0, 2]]


def test_a_date_gives_its_weekday_month_and_hour():
    dates = pd.to_datetime(["1969-12-31 23:59", "2024-02-29 07:30", None, "2026-12-28 00:00"])
    values = np.where(dates.isna(), np.nan, dates.as_unit("us").asi8)[:, None]
    _, table = derive(values, np.arange(4) % 2, dates=[0])
    np.testing.assert_array_equal(table[:, 1:].T, [dates.day_of_week, dates.month - 1, dates.hour])


def shops(n_rows):
    shop, day = RNG.integers(400, size=n_rows), RNG.integers(2000, size=n_rows)
    table = pd.DataFrame(
        {"shop": [f"s{one}" for one in shop], "day": pd.to_datetime(day, unit="D")}
    )
    return table.assign(noise=RNG.random(n_rows)), (shop * 7919 % 11 < 5) & (
        table["day"].dt.day_of_week < 5
    )


@pytest.mark.parametrize("kind", [BoostingClassifier, DeepForestClassifier])
def test_text_and_dates_are_learned_from_and_credited(kind):
    model = kind(random_state=0).fit(*shops(4000))
    new, y = shops(500)
    assert model.score(new, y) > 0.98 and model.feature_importances_[2] < 0.03
    with pytest.warns(UserWarning, match="'shop' tells nothing in 500 rows"):
        assert model.predict_proba(new.assign(shop=new["shop"].str.upper())).min() > 0


@pytest.mark.parametrize("kind", [BoostingClassifier, DeepForestClassifier])
def test_an_identifier_teaches_nothing(kind):
    table, y = shops(300)
    table, y = table.iloc[np.argsort(y)], np.sort(y)
    named = table.assign(customer=[f"C{row:05}" for row in range(300)])
    with pytest.warns(UserWarning, match="'customer' differs in every row"):
        model = kind(random_state=0).fit(named, y)
    expected = kind(random_state=0).fit(table, y).predict_proba(table)
    np.testing.assert_array_equal(model.predict_proba(table.assign(customer="new")), expected)
    assert model.feature_importances_[-1] == 0


def test_marked_numbers_are_categories_in_any_container():
    X = np.column_stack([RNG.integers(500, size=4000), RNG.random(4000)])
    y = X[:, 0] * 7919 % 11

    def fit(samples, marked):
        return BoostingRegressor(n_estimators=50, categorical_features=marked, random_state=0).fit(
            samples, y
        )

    expected = fit(X, [0]).predict(X)
    assert np.corrcoef(expected, y)[0, 1] > 0.95 > np.corrcoef(fit(X, None).predict(X), y)[0, 1]
    table = pd.DataFrame(X, columns=["zip", "size"])
    for samples, marked in (sparse.csr_array(X), [True, False]), (table, ["zip"]):
        np.testing.assert_array_equal(fit(samples, marked).predict(samples), expected)
    assert_same_model(fit(dd.from_pandas(table, 3), ["zip"]), fit(table, ["zip"]))


@pytest.mark.parametrize("container", [np.array, list, partial(np.array, dtype=object)])
def test_marked_codes_that_floats_would_merge_are_refused(container):
    model, y = BoostingClassifier(n_estimators=20, categorical_features=[0]), np.arange(160) % 2
    with pytest.raises(ValueError, match=r"Column 0 has codes beyond 2\*\*53.*DataFrame"):
        model.fit(container([[1234567890123456789 + row % 8] for row in range(160)]), y)
    apart = container([[1234567890123456789 + row % 8 * 10**6] for row in range(160)])
    assert model.fit(apart, y).score(apart, y) == 1
