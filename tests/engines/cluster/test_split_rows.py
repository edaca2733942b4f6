"""A fit whose rows are split among peers, which here are threads."""

import logging
import weakref
from functools import partial

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from clusters import assert_alike, assert_same_model
from hypothesis import given, settings
from hypothesis import strategies as st
from peers import fit_on_peers, on_peers
from sklearn.base import clone
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.model_selection import TimeSeriesSplit

from deepforest_gpu import (
    BoostingClassifier,
    DeepForestClassifier,
    DeepForestRegressor,
    DeepForestSegmenter,
    ForestClassifier,
    ForestRegressor,
    MultiGrainedScanner,
    defaults,
)
from deepforest_gpu.cascade import level
from deepforest_gpu.cascade.members.boosted.member import BoostedMember
from deepforest_gpu.core import Deadline, MemoryNeed, abi, peers
from deepforest_gpu.core.data import Shard, Targets, TrainingSet
from deepforest_gpu.core.limits import MAX_ROWS
from deepforest_gpu.encoders.scan import ScannerModel
from deepforest_gpu.engines import CpuEngine, gather_rows, gathering, reserve_memory
from deepforest_gpu.engines.cpu.forests import CpuTrainer
from deepforest_gpu.estimators.runtime import fitting
from deepforest_gpu.models.segmenter.class_maps import tile_boxes
from deepforest_gpu.tasks.classification import ERROR_UNIT

RNG, N = np.random.default_rng(0), 300
LABELS = np.sort(RNG.integers(3, size=N))  # so that most peers never see some class
X = RNG.normal(size=(N, 5)) + LABELS[:, None] * [1, 0, -1, 0, 0.5]
TARGETS = X[:, 0] * X[:, 1] + LABELS
WEIGHTS = RNG.integers(4, size=N) * (np.arange(N) > 110)  # so that a third of the rows has none
SMALL = {"n_trees": 4, "cv": 3, "max_levels": 2, "patience": 1, "device": "cpu", "random_state": 0}
FORESTS = SMALL | {"forests": ["random", "extra"]}
UNEVEN = (7, 0, 200, 1, 0, 92), 5


@settings(max_examples=60, deadline=None, derandomize=True)
@given(st.data())
def test_peers_gather_any_rows_that_each_asks_for(data):
    sizes = data.draw(st.lists(st.integers(0, 9), min_size=2, max_size=4))
    starts = tuple(np.cumsum([0, *sizes]).tolist())
    whole = np.arange(2 * starts[-1]).reshape(-1, 2)
    ends = st.none() | st.integers(0, len(whole) + 2)
    masks = st.lists(st.booleans(), min_size=len(whole), max_size=len(whole))
    selections = st.builds(slice, ends, ends, st.none() | st.integers(1, 5)) | masks.map(
        np.flatnonzero
    )
    wanted = [data.draw(selections) for _ in sizes]

    def work(own):
        shard, rows = Shard(own, starts), wanted[own.rank]
        local = whole[shard.own][shard.local(rows)]
        np.testing.assert_array_equal(local, whole[rows][shard[rows].own])
        return gather_rows(CpuEngine(1), shard, whole[shard.own], rows)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(gathering, "BYTES_AT_ONCE", 100)
        for found, rows in zip(on_peers(len(sizes), work), wanted, strict=True):
            np.testing.assert_array_equal(found, whole[rows])


@pytest.mark.parametrize("size", [1, 2, 5])
@pytest.mark.parametrize("length", [0, 3, 1001])
def test_all_peers_get_the_same_sum(size, length, monkeypatch):
    monkeypatch.setattr(peers, "MAX_GATHERED_BYTES", 200)
    monkeypatch.setattr(peers, "BYTES_AT_ONCE", 3000)
    terms = np.random.default_rng(0).integers(2**64, size=(size, length, 2), dtype=np.uint64)
    for found in on_peers(size, lambda own: own.all_reduce(terms[own.rank].copy())):
        np.testing.assert_array_equal(found, terms.sum(axis=0))


def test_the_tally_of_errors_holds_the_weight_of_the_most_rows(engine):
    """One row has nearly all the weight, and its vector is as wrong as can be."""
    weights = np.array([MAX_ROWS * abi.MEAN_WEIGHT, MAX_ROWS], np.uint64)
    with engine.active():
        sums, labels = np.array([[[1, 0]]] * 2, np.uint64), np.ones(2, np.uint16)
        output, labels, own = map(engine.upload, (sums, labels, weights))
        (tally,) = engine.class_vectors.tally_errors([output], labels, own)
    assert int(tally) == 2 * int(weights.sum()) / ERROR_UNIT < 2**63


def test_a_deadline_passes_for_all_peers_when_it_does_for_one():
    assert on_peers(3, lambda own: Deadline(1000 * own.rank, own).has_passed) == [True] * 3


def test_all_peers_go_by_the_largest_need_of_memory():
    def reserve(limit, own):
        engine = CpuEngine(1)
        engine.peers, engine.memory_budget = own, limit
        needs = MemoryNeed(10 * (1 + own.rank), "rows"), MemoryNeed(5, "a tree", transient=True)
        try:
            reserve_memory(engine, needs)
        except MemoryError as refusal:
            return str(refusal).split()[3]
        return engine.memory_budget

    assert on_peers(3, partial(reserve, 40)) == [10] * 3
    assert on_peers(3, partial(reserve, 20)) == ["35"] * 3


def test_a_peer_that_runs_out_of_memory_in_a_scan_does_not_go_on_alone(monkeypatch):
    fit = ScannerModel.fit

    def fit_or_fail(engine, *arguments, **keywords):
        if engine.peers.rank:
            raise MemoryError("on one peer")
        return fit(engine, *arguments, **keywords)

    monkeypatch.setattr(ScannerModel, "fit", fit_or_fail)
    curves = np.random.default_rng(0).normal(size=(N, 64)).cumsum(axis=1) + LABELS[:, None]
    with pytest.raises(MemoryError, match="on one peer"):
        fit_on_peers(2, DeepForestClassifier(**SMALL), curves, LABELS)


def test_peers_with_unequal_memory_cut_the_same_tiles():
    def cut(own):
        engine = CpuEngine(1)
        engine.peers, engine.free_host_bytes = own, lambda: 1e12 if own.rank else 1
        return tile_boxes(engine, [pyramid], (slice(0, 1), slice(0, 2000)), 2)

    segmenter = DeepForestSegmenter(n_trees=2, cv=2, max_levels=1, n_scales=1, device="cpu")
    pyramid = segmenter.fit(X[:, :1], LABELS)._model.scan.first.pyramid
    first, second = on_peers(2, cut)
    assert first == second


def test_a_scan_of_samples_on_a_gpu_comes_back_there(cupy):
    images, scanner = (
        X.reshape(-1, 5, 6),
        MultiGrainedScanner(n_ferns=4, random_state=0, device="cpu"),
    )
    expected = clone(scanner).fit_transform(images)
    scanner.fit = scanner.fit_transform
    found = fit_on_peers(2, scanner, cupy.asarray(images))
    np.testing.assert_array_equal(found.get(), expected)


FITS = {
    "default": (DeepForestClassifier(**SMALL), LABELS, {}),
    "weights": (DeepForestClassifier(**SMALL), LABELS, {"sample_weight": WEIGHTS}),
    "regression": (DeepForestRegressor(**SMALL), TARGETS, {"groups": np.arange(N) // 7}),
    "residuals": (DeepForestRegressor(**FORESTS), TARGETS, {"sample_weight": WEIGHTS}),
    "several labels": (DeepForestClassifier(**FORESTS), X[:, :2] > 0, {}),
    "periods": (DeepForestClassifier(**FORESTS | {"cv": TimeSeriesSplit(3)}), X[:, 1] > 0, {}),
    "scorer": (DeepForestClassifier(**FORESTS, scoring="f1_macro"), LABELS, {}),
    "training": (DeepForestClassifier(**FORESTS, stop_on="training"), LABELS, {}),
    "validation": (
        DeepForestRegressor(**FORESTS),
        TARGETS,
        {"X_val": da.from_array(X + 0.1, UNEVEN), "y_val": TARGETS},
    ),
    "forest": (ForestClassifier(n_estimators=2, random_state=0, device="cpu"), LABELS, {}),
    "calibration": (ForestRegressor(n_estimators=5, random_state=0, device="cpu"), TARGETS, {}),
}


@pytest.mark.parametrize("name", FITS)
def test_any_number_of_peers_fits_the_model_of_one_machine(name, monkeypatch):
    model, y, keywords = FITS[name]
    expected = clone(model).fit(X, y, **keywords)
    assert_alike(fit_on_peers(2, clone(model), X, y, **keywords), expected)
    monkeypatch.setattr(defaults.clusters, "MAX_GATHERED_CODES", 0)  # so boosting splits the rows
    assert_alike(fit_on_peers(3, clone(model), da.from_array(X, UNEVEN), y, **keywords), expected)


@pytest.mark.parametrize("n_jobs", [1, 4])
def test_cpus_that_can_hold_a_table_each_boost_some_folds_and_seldom_wait(n_jobs, monkeypatch):
    settings = {"n_estimators": 32, "early_stopping": True, "n_jobs": n_jobs, "random_state": 0}
    model, seen = BoostingClassifier(**settings, device="cpu"), []
    expected = clone(model).fit(X, LABELS)
    for limit in X.size, X.size - 1:
        monkeypatch.setattr(defaults.clusters, "MAX_GATHERED_CODES", limit)
        found = fit_on_peers(3, clone(model), X, LABELS, prepare=lambda _, own: seen.append(own))
        assert_alike(found, expected)
    assert seen[-1].n_exchanges - seen[0].n_exchanges > 32 * 4


def test_there_may_be_more_peers_than_rows():
    model, rows = FITS["forest"][0], [0, -1]
    assert_alike(
        fit_on_peers(3, clone(model), X[rows], LABELS[rows]),
        clone(model).fit(X[rows], LABELS[rows]),
    )


def test_one_peer_fits_a_learner_that_is_not_repeatable():
    learner = ExtraTreesClassifier(2, random_state=np.random.RandomState(0))
    model = DeepForestClassifier(**SMALL, forests=["extra", learner], final_estimator=learner)
    assert_same = np.testing.assert_array_equal
    found = fit_on_peers(2, clone(model), X, LABELS)
    assert_same(found.predict_proba(X), model.fit(X, LABELS).predict_proba(X))


def untidy_table():
    rng, days = np.random.default_rng(1), np.random.default_rng(2).permutation(N)
    frame = pd.DataFrame({name: rng.choice(list("abcdefghijkl"), N) for name in ("one", "two")})
    frame["sorted"] = np.char.add("shop ", (np.arange(N) // 8).astype(str))
    frame["day"] = pd.Timestamp("2024-01-01") + pd.to_timedelta(days, "D")
    is_odd = (frame["one"].map(ord) + frame["two"].map(ord)) % 2
    y = days / 100 + 3 * is_odd + rng.normal(0, 0.2, N)
    return frame, y.to_numpy()


def test_categories_and_a_drift_in_time_come_out_as_on_one_machine():
    (frame, y), model = untidy_table(), DeepForestRegressor(**SMALL)
    expected = clone(model).fit(frame, y)
    assert expected.time_column_ == 3
    assert any(len(one.columns) == 2 for one in expected._model.encoder.features.tables)
    assert_alike(fit_on_peers(2, clone(model), frame, y), expected)
    assert_alike(fit_on_peers(3, clone(model), dd.from_pandas(frame, npartitions=2), y), expected)


@pytest.mark.parametrize("sizes", [(3, 1), (1, 2)])
def test_a_checkpoint_resumes_on_another_number_of_peers(sizes, tmp_path, monkeypatch):
    (frame, y), model = untidy_table(), DeepForestClassifier(**SMALL, checkpoint=tmp_path)

    def fit(size):
        unfitted, labels = clone(model), y > 3
        return (
            fit_on_peers(size, unfitted, frame, labels) if size > 1 else unfitted.fit(frame, labels)
        )

    first = fit(sizes[0])
    files = {path: path.read_bytes() for path in tmp_path.glob("*.safetensors")}
    monkeypatch.delattr(CpuTrainer, "grow")
    monkeypatch.delattr(CpuTrainer, "run")
    assert_same_model(fit(sizes[1]), first)
    assert files == {path: path.read_bytes() for path in tmp_path.glob("*.safetensors")}


@pytest.mark.parametrize("kind", [ForestClassifier, ForestRegressor])
def test_with_little_room_each_peer_grows_on_a_sample_from_all_partitions(
    kind, caplog, monkeypatch
):
    monkeypatch.setattr(defaults.clusters, "MIN_SAMPLED_ROWS", 64)
    grow, samples = CpuTrainer._grow_forest, []

    def noting_grow(trainer, request):
        samples.append(request.view.codes.copy())
        return grow(trainer, request)

    def with_little_room(engine, peers):
        engine.free_host_bytes = lambda: 1

    monkeypatch.setattr(CpuTrainer, "_grow_forest", noting_grow)
    model, table = kind(n_estimators=6, random_state=0, device="cpu"), X + 5 * LABELS[:, None]
    with caplog.at_level(logging.WARNING):
        fit_on_peers(3, model, table, LABELS, prepare=with_little_room)
    assert "room for the trees of 64 of the 300 rows" in caplog.text
    assert [len(one) for one in samples[:3]] == [64] * 3
    assert len({one.tobytes() for one in samples[:3]}) == 3
    assert model.score(table, LABELS) > 0.95  # a tree of one partition would know one class


@pytest.mark.parametrize("is_short", [False, True])
def test_if_one_peer_lacks_room_none_holds_all_the_outputs_that_it_weighs(is_short, monkeypatch):
    def noting_predict(member, inputs, folds):
        own = made.setdefault(inputs.engine.peers.rank, [])
        n_held.append(sum(one() is not None for one in own))
        outputs = predict(member, inputs, folds)
        own.append(weakref.ref(outputs[0]))
        return outputs

    def with_room(engine, peers):
        engine.free_host_bytes = lambda: 1 if is_short and peers.rank else 1e12

    model = DeepForestClassifier(**SMALL | {"max_levels": 1})
    expected = clone(model).fit(X, LABELS)
    predict, made, n_held = BoostedMember.predict, {}, []
    monkeypatch.setattr(BoostedMember, "predict", noting_predict)
    monkeypatch.setattr(level, "SMALL_BYTES", 0)
    assert_alike(fit_on_peers(2, model, X, LABELS, prepare=with_room), expected)
    assert sorted(n_held[:6]) == ([0] * 6 if is_short else [0, 0, 1, 1, 2, 2])


@pytest.mark.parametrize(("n_folds", "n_bytes"), [(3, 1), (N, 2)])
def test_a_peer_keeps_the_folds_of_other_rows_in_few_bytes(n_folds, n_bytes):
    def build(own):
        return TrainingSet.build(targets, folds, np.asarray, shard=Shard(own, (0, 100, N)))

    targets = Targets(np.arange(3), LABELS.astype(np.uint16))
    folds = np.arange(N, dtype=np.uint32) % n_folds
    for training in on_peers(2, build):
        np.testing.assert_array_equal(training.all_folds, folds)
        assert training.all_folds.itemsize == n_bytes
        assert not np.shares_memory(training.folds, folds)


def test_the_ridge_reads_codes_if_the_workers_lack_room_for_values(caplog, monkeypatch):
    monkeypatch.setattr(fitting, "total_memory", lambda *_: X.size)
    model = fit_on_peers(2, DeepForestClassifier(**SMALL, forests=["linear"]), X, LABELS)
    assert "the ridge reads its codes" in caplog.text
    assert "numbers" not in model._model.encoder.layout.names
    assert model.score(X, LABELS) > 0.7
