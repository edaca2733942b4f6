"""What is held out tells the truth: with copies among the samples, and in time order."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.base import clone
from sklearn.datasets import make_classification
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.metrics import log_loss, mean_absolute_error, r2_score, recall_score, roc_auc_score
from sklearn.model_selection import KFold, TimeSeriesSplit, cross_val_predict
from sklearn.tree import DecisionTreeClassifier

from deepforest_gpu import (
    BoostingClassifier,
    BoostingRegressor,
    DeepForestClassifier,
    DeepForestRegressor,
    ForestClassifier,
    ForestRegressor,
    MultiGrainedScanner,
    defaults,
    load,
)
from deepforest_gpu.cascade.members.linear.columns import TableColumns
from deepforest_gpu.core.data import Bins, SparseTable, Targets
from deepforest_gpu.core.data.copies import find_copies

RNG = np.random.default_rng(0)
HERE = {"device": "cpu", "random_state": 0}
X, Y = make_classification(5500, 10, n_informative=5, weights=[0.94], flip_y=0, random_state=0)
TEST = slice(1500, None)


def oversampled(times):
    return RNG.permutation(np.repeat(np.arange(1500), np.where(Y[:1500], times, 1)))


@pytest.mark.parametrize("times", [2, 15])
@pytest.mark.parametrize(
    "settings",
    [{}, {"forests": ["random", "extra"]}, {"forests": ["random"], "cv": KFold(4)}],
    ids=["default", "forests", "splitter"],
)
@pytest.mark.slow
def test_oversampling_does_no_harm(times, settings):
    rows = oversampled(times)
    model = DeepForestClassifier(n_trees=40, **settings, **HERE).fit(X[rows], Y[rows])
    peer = RandomForestClassifier(40, random_state=0).fit(X[rows], Y[rows])
    recalls = [recall_score(Y[TEST], one.predict(X[TEST])) for one in (model, peer)]
    areas = [roc_auc_score(Y[TEST], one.predict_proba(X[TEST])[:, 1]) for one in (model, peer)]
    assert recalls[0] > recalls[1] - 0.1 and areas[0] > areas[1] - 0.02
    assert roc_auc_score(Y[rows], model.held_out_proba_[:, 1]) < areas[0] + 0.04


@pytest.mark.parametrize("groups", [None, np.arange(600) // 2])
@pytest.mark.slow
def test_copies_of_noise_teach_nothing_that_is_held_out(groups):
    noise, labels = (
        np.tile(RNG.normal(size=(200, 12)), (3, 1)),
        np.tile(RNG.integers(2, size=200), 3),
    )
    order = RNG.permutation(600)
    groups = None if groups is None else np.where(order < 560, order % 200, order)
    noise, labels = noise[order], labels[order]
    for model in (DeepForestClassifier(n_trees=10, **HERE), BoostingClassifier(**HERE)):
        assert model.fit(noise, labels, groups=groups).held_out_score_ < 0.62
    signals = DeepForestClassifier(scanner=MultiGrainedScanner(n_ferns=32), **HERE)
    assert signals.fit(noise, labels, groups=groups).held_out_score_ < 0.62
    scanner = MultiGrainedScanner(windows=[12], n_trees=9, **HERE)
    assert roc_auc_score(labels, scanner.fit_transform(noise, labels, groups=groups)[:, 1]) < 0.62
    assert (
        ForestClassifier(n_estimators=400, oob_score=True, **HERE).fit(noise, labels).oob_score_
        < 0.62
    )


@pytest.mark.parametrize(
    "model", [DeepForestRegressor(n_trees=20), ForestRegressor(n_estimators=20)]
)
def test_copies_do_not_narrow_intervals(model):
    y, rows = X[:, 0] + RNG.normal(size=len(X)), np.tile(np.arange(800), 4)
    model.set_params(**HERE).fit(X[rows], y[rows])
    low, high = model.predict_quantiles(X[TEST], [0.05, 0.95]).T
    assert np.mean((low <= y[TEST]) & (y[TEST] <= high)) == pytest.approx(0.9, abs=0.04)


@pytest.mark.parametrize("times", [1, 15])
@pytest.mark.slow
def test_an_identifier_is_left_out_whether_sorted_or_copied(times):
    table = pd.DataFrame(X).add_prefix("x")
    rows = np.sort(oversampled(times))
    rows = rows[np.argsort(Y[rows], kind="stable")]
    named = table.assign(id=[f"C{place:05}" for place in np.argsort(np.argsort(Y, kind="stable"))])
    model = DeepForestClassifier(n_trees=10, **HERE)
    wanted = clone(model).fit(table.iloc[rows], Y[rows]).predict_proba(table[TEST])
    with pytest.warns(UserWarning, match="'id' differs in every row"):
        model.fit(named.iloc[rows], Y[rows])
    np.testing.assert_array_equal(model.predict_proba(named[TEST]), wanted)


def test_copies_are_found_in_any_container_and_type():
    values = RNG.integers(200, size=(60, 40)).astype(np.uint8)
    values[:, ::2] = 0
    values[50:], targets = values[:10], Targets(values=np.arange(60.0) % 50)
    for same in (
        values,
        values.astype("f4", order="F"),
        values.reshape(60, 5, 8) * 1.0,
        SparseTable(sparse.csr_array(values)),
    ):
        np.testing.assert_array_equal(find_copies(same, targets), np.arange(60) % 50)
    weighted = Targets(values=targets.values, weights=1.0 * (np.arange(60) > 0))
    assert (
        find_copies(values, weighted)[50] == 50 and find_copies(values[:50], targets[:50]) is None
    )


def test_a_gpu_finds_the_same_copies(cupy):
    values = RNG.normal(size=(40, 12))[np.arange(60) % 40]
    found = find_copies(cupy.asarray(values), Targets(values=values[:, 0]))
    np.testing.assert_array_equal(found, np.arange(60) % 40)


def test_equal_rows_of_a_table_of_few_values_are_no_copies():
    bits = RNG.integers(2, size=(1000, 5))
    parity = bits.sum(axis=1) % 2
    model = DeepForestClassifier(n_trees=10, **HERE).fit(bits, parity)
    assert model.held_out_score_ == model.score(bits, parity) == 1
    towns = RNG.normal(size=(50, 4))[RNG.integers(50, size=1000)]
    assert find_copies(towns, Targets(values=RNG.normal(size=1000))) is None


@pytest.mark.parametrize(("width", "n_values"), [(3000, 250), (7, 4)])
def test_copies_are_found_among_mostly_zeros_or_few_values(width, n_values):
    values = RNG.integers(n_values, size=(1500, width))
    values, rows = (values == 0 if width > 7 else values).astype(np.uint8), oversampled(15)
    assert find_copies(values[rows], Targets(np.arange(2), Y[rows].astype(np.uint16))) is not None


def test_a_few_copies_count_only_where_they_are_much_of_a_class():
    rows = np.r_[:1000, np.flatnonzero(Y[:1000])[:20]]
    assert find_copies(X[rows], Targets(np.arange(2), Y[rows].astype(np.uint16))) is not None
    rows = np.r_[:1000, np.flatnonzero(Y[:1000] == 0)[:20]]
    assert find_copies(X[rows], Targets(np.arange(2), Y[rows].astype(np.uint16))) is None


@pytest.mark.slow
def test_rare_classes_get_small_probabilities_and_class_weights_move_the_decision():
    y = (X[:, 0] + X[:, 1] / 2 + RNG.logistic(size=len(X)) * 1.5 > 5.5).astype(int)
    assert 0.03 < y.mean() < 0.08
    found = []
    for model in (DeepForestClassifier(n_trees=20, **HERE), LogisticRegression()):
        proba = model.fit(X[:3000], y[:3000]).predict_proba(X[3000:])
        model.set_params(class_weight="balanced").fit(X[:3000], y[:3000])
        found.append(
            [
                proba.min(),
                log_loss(y[3000:], proba),
                recall_score(y[3000:], model.predict(X[3000:])),
            ]
        )
    (least, loss, recall), (_, peer_loss, peer_recall) = found
    assert least > 0 and loss < 1.06 * peer_loss and recall > peer_recall - 0.1


@pytest.mark.parametrize("is_classifier", [True, False])
def test_held_out_predictions_are_those_of_cross_validation(is_classifier, tmp_path):
    deep, learner = (
        (DeepForestClassifier, LogisticRegression())
        if is_classifier
        else (DeepForestRegressor, LinearRegression())
    )
    method, name = (
        ("predict_proba", "held_out_proba_")
        if is_classifier
        else ("predict", "held_out_prediction_")
    )
    model = deep(forests=[learner], cv=KFold(3), max_levels=1, **HERE).fit(X[:600], Y[:600])
    wanted = cross_val_predict(learner, X[:600], Y[:600], cv=KFold(3), method=method)
    np.testing.assert_allclose(getattr(model, name), wanted, atol=1e-6)
    score = (
        np.mean(wanted.argmax(axis=1) == Y[:600]) if is_classifier else r2_score(Y[:600], wanted)
    )
    assert pickle.loads(pickle.dumps(model)).held_out_score_ == pytest.approx(score)
    # No model has seen a sample without weight, so all of them predict it.
    model.set_params(forests=["extra"], n_trees=6).fit(X[:600], Y[:600], np.arange(600) % 4)
    np.testing.assert_array_equal(getattr(model, name)[::4], getattr(model, method)(X[:600:4]))
    model.save(tmp_path / "model")
    assert not hasattr(load(tmp_path / "model"), name)


def test_validation_weights_count_as_repeats():
    weights, model = (
        RNG.integers(3, size=500),
        DeepForestClassifier(forests=["extra"], n_trees=10, **HERE),
    )
    X_val, y_val, rows = X[-500:], Y[-500:], np.repeat(np.arange(500), weights)
    wanted = model.fit(X[:500], Y[:500], X_val=X_val[rows], y_val=y_val[rows]).level_scores_
    model.fit(X[:500], Y[:500], X_val=X_val, y_val=y_val, sample_weight_val=weights)
    np.testing.assert_allclose(model.level_scores_, wanted, atol=1e-3)
    with pytest.raises(ValueError, match="sample_weight_val has shape"):
        model.fit(X[:500], Y[:500], X_val=X_val, y_val=y_val, sample_weight_val=weights[1:])
    with pytest.raises(ValueError, match="sample_weight_val needs both"):
        model.fit(X[:500], Y[:500], sample_weight_val=weights)


def coin_tosses(seed, n_rows=300, n_columns=1):
    rng = np.random.default_rng(seed)
    codes = pd.DataFrame(rng.integers(30, size=(n_rows, n_columns))).add_prefix("c")
    return codes.map("code {}".format), rng.integers(2, size=n_rows)


@pytest.mark.parametrize(
    "model",
    [
        DeepForestClassifier(n_trees=20),
        BoostingClassifier(),
        DeepForestClassifier(forests=["random"], n_trees=20, categorical_features=[0]),
        DeepForestClassifier(forests=["linear"], final_estimator=DecisionTreeClassifier()),
    ],
    ids=["default", "boosting", "forest", "final"],
)
def test_categories_do_not_predict_coin_tosses(model):
    model = clone(model).set_params(**HERE)
    assert np.mean([model.fit(*coin_tosses(seed)).held_out_score_ for seed in range(3)]) < 0.57


@pytest.mark.parametrize(
    ("member", "n_rows", "n_columns"),
    [
        ("extra", 300, 1),
        pytest.param(
            "completely_random", 6000, 40, marks=pytest.mark.slow
        ),  # which a CPU copies by feature
        (BoostingRegressor(n_estimators=20), 300, 1),
        ("linear", 300, 1),
        ("linear", 60, 40),
        (LinearRegression(), 300, 1),
    ],
)
def test_a_folds_targets_do_not_move_its_own_predictions(member, n_rows, n_columns, monkeypatch):
    """The folds share the bins, and the ridge's scales and penalty, so those are held still."""
    monkeypatch.setattr(defaults.scans, "PENALTIES", (0.1,))
    monkeypatch.setattr(defaults.tables, "MAX_PAIRS", 0)
    edges = np.r_[np.linspace(-1, 1, 254), np.inf]
    monkeypatch.setattr(Bins, "of_table", lambda _, X, __: Bins(np.tile(edges, (X.shape[1], 1))))

    def fixed_scales(columns, engine, values, shard):
        return np.tile(np.float32([0, 500]), (values.shape[1], 1)), np.full(values.shape[1], 1e4)

    monkeypatch.setattr(TableColumns, "fit_scales", fixed_scales)
    table, y = coin_tosses(0, n_rows, n_columns)
    changed, fold = y.copy(), slice(n_rows // 3)
    changed[fold] = y[fold][::-1]
    settings = {"n_trees": 3, "cv": KFold(3), "max_levels": 1, "categorical_features": [0]}
    model = DeepForestRegressor(forests=[member], **settings, **HERE)
    before, after = (model.fit(table, one * 1.0).held_out_prediction_ for one in (y, changed))
    np.testing.assert_allclose(before[fold], after[fold], atol=1e-3)
    assert np.abs(before - after).max() > 0.03


@pytest.mark.slow
def test_in_time_order_categories_tell_only_what_earlier_rows_do():
    rng, (day, shop) = np.random.default_rng(0), np.divmod(np.arange(56 * 40), 40)
    y = rng.normal(size=(56, 40)).cumsum(axis=0).ravel() + rng.normal(size=len(day))
    table, known = pd.DataFrame({"shop": [f"s{one}" for one in shop], "day": day}), day < 48
    model = DeepForestRegressor(n_trees=20, cv=TimeSeriesSplit(), **HERE)
    low, high = model.fit(table[known], y[known]).predict(table[~known], quantiles=[0.05, 0.95]).T
    assert np.mean((low <= y[~known]) & (y[~known] <= high)) > 0.8
    earlier = clone(model).fit(table[day < 40], y[day < 40])
    last = known & (day >= 40)
    assert model.held_out_score_ == pytest.approx(earlier.score(table[last], y[last]), abs=0.08)


STEPS = np.arange(1800)
DATED = np.c_[STEPS, X[:1800, :2]]


def wandering(seed):
    """Its level jumps every 30 steps, so a neighbour in time tells much that later rows lack."""
    rng = np.random.default_rng(seed)
    return DATED[:, 1] + rng.normal(size=60).repeat(30) * 2 + rng.normal(size=1800) / 4


WANDERING = wandering(0)


@pytest.mark.parametrize("forests", ["auto", ["extra"]])
@pytest.mark.slow
def test_in_time_order_scores_and_intervals_are_those_of_later_rows(forests):
    covered = np.zeros((6, 2))  # one series alone is at the mercy of its last level
    for seed, place in np.ndindex(covered.shape):
        y, cv = wandering(seed), (KFold(shuffle=True, random_state=0), TimeSeriesSplit(2))[place]
        model = DeepForestRegressor(forests=forests, n_trees=10, cv=cv, **HERE).fit(
            DATED[:1200], y[:1200]
        )
        low, high = model.predict(DATED[1200:], quantiles=[0.05, 0.95]).T
        covered[seed, place] = np.mean((low <= y[1200:]) & (y[1200:] <= high))
    shuffled, ordered = covered.mean(axis=0)
    assert ordered > max(0.8, shuffled + 0.1)
    assert model.held_out_score_ == pytest.approx(model.level_scores_[model.n_levels_ - 1])
    assert model.held_out_score_ < 0.5


@pytest.mark.parametrize(
    "cv",
    [TimeSeriesSplit(), TimeSeriesSplit(3, gap=50, test_size=99), [(STEPS[:999], STEPS[999:])]],
)
def test_in_time_order_a_level_is_scored_as_the_last_split_would_be(cv):
    *_, (train, test) = cv if isinstance(cv, list) else cv.split(DATED)
    later = LinearRegression().fit(DATED[train], WANDERING[train]).predict(DATED[test])
    model = DeepForestRegressor(
        forests=[LinearRegression()], cv=cv, max_levels=1, scoring="neg_mean_absolute_error", **HERE
    ).fit(DATED, WANDERING)
    assert -model.level_scores_[0] == pytest.approx(mean_absolute_error(WANDERING[test], later))
    assert model.held_out_score_ == pytest.approx(r2_score(WANDERING[test], later))


@pytest.mark.slow
def test_every_model_takes_time_order_and_saves_it(tmp_path):
    signals, labels = X[:200, :, None], Y[:200]
    for model, values in [
        (BoostingRegressor(), X[:200]),
        (DeepForestClassifier(n_trees=6), X[:200]),
        (
            DeepForestClassifier(
                n_trees=6, scanner=MultiGrainedScanner(encoding="both", n_trees=3)
            ),
            signals,
        ),
    ]:
        model.set_params(cv=TimeSeriesSplit(3), **HERE).fit(values, labels).save(tmp_path / "model")
        again = clone(load(tmp_path / "model")).fit(values, labels)
        np.testing.assert_array_equal(again.predict(values), model.predict(values))
    with pytest.raises(ValueError, match="max_train_size"):
        model.set_params(cv=TimeSeriesSplit(max_train_size=20)).fit(values, labels)
