"""cuML's trees become ours exactly, and cuML trains inside forests, scans and cascades."""

import importlib
import itertools
import logging
import re
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from types import SimpleNamespace

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.datasets import load_digits
from typer.testing import CliRunner

from deepforest_gpu import (
    DeepForestClassifier,
    DeepForestRegressor,
    ForestClassifier,
    ForestRegressor,
    MultiGrainedScanner,
    defaults,
)
from deepforest_gpu.cli import app, doctor
from deepforest_gpu.core import struct
from deepforest_gpu.core.data import View
from deepforest_gpu.core.trees import ForestMeta
from deepforest_gpu.core.trees.spec import ForestSpec
from deepforest_gpu.engines.cpu import CpuEngine
from deepforest_gpu.engines.cuda.device import Device
from deepforest_gpu.engines.cuml import library
from deepforest_gpu.engines.cuml import trainer as cuml_trainer
from deepforest_gpu.engines.cuml.conversion import class_leaves, convert

treelite = pytest.importorskip("treelite")
fake_cuml = pytest.importorskip("emulator.fake_cuml")
FakeForest = fake_cuml.ensemble.RandomForestClassifier
JOBS = np.array([(0, 0, 9)], struct("Job"))  # one tree's key, fold and rows
DIGITS = load_digits()
X, Y = DIGITS.data[:400], DIGITS.target[:400]


@pytest.fixture
def stand_in(cupy, monkeypatch):
    monkeypatch.setitem(sys.modules, "cuml", fake_cuml)
    monkeypatch.setattr(library, "installed_version", lambda: "26.10.0")
    monkeypatch.setitem(sys.modules, "rmm", importlib.import_module("emulator.fake_rmm"))
    monkeypatch.setattr(fake_cuml, "_fitted", [])
    return fake_cuml._fitted


@pytest.fixture(params=["stand_in", "real"])
def cuml(request, cupy, monkeypatch):
    if request.param == "stand_in":
        request.getfixturevalue("stand_in")
        return
    request.getfixturevalue("gpu")
    pytest.importorskip("cuml")
    monkeypatch.setattr(library, "installed_version", lambda: "26.10.0")


@pytest.fixture
def at_any_size(monkeypatch):
    """Makes engine="auto" hand cuML even the smallest forests."""
    monkeypatch.setattr(defaults.devices, "CUML_ROWS", 1)


def forest(**settings):
    usual = {"n_estimators": 10, "random_state": 0, "device": "cuda", "engine": "cuml"}
    return ForestClassifier(**usual | settings)


def random_tree(rng, n_columns, depth):
    if depth == 0 or rng.random() < 0.15:
        # Shares of 64 are exact in both formats.
        return 64, rng.multinomial(64, rng.dirichlet(np.full(n_columns, 0.5 / n_columns))) / 64
    children = [random_tree(rng, n_columns, depth - 1) for _ in range(2)]
    return 128, int(rng.integers(4)), float(rng.choice([0, 3, 100, 254])), *children


def converted_shares(model, labels, codes, has_missing=True):
    parts = convert(model, partial(class_leaves, labels), np.full(codes.shape[1], has_missing))
    meta = ForestMeta(codes.shape[1], labels[-1] + 1)
    trees = cuml_trainer.join_trees(parts, np.uint32([0, len(parts)]), meta)
    host = CpuEngine(1)
    return host.forests.evaluate("sum_classes", trees, View.of_table(codes, host.upload))[:, 0] / (
        len(parts) * 2**15
    )


@pytest.mark.parametrize("depth", [0, 1, 7])
@pytest.mark.parametrize("n_columns", [2, 3, 40])
def test_treelite_models_convert_exactly(n_columns, depth):
    rng = np.random.default_rng(depth)
    model = fake_cuml._treelite_model(
        [random_tree(rng, n_columns, depth) for _ in range(4)], 4, n_columns
    )
    codes = rng.choice(np.uint8([0, 1, 3, 4, 99, 100, 101, 254, 255]), size=(500, 4))
    labels = np.arange(n_columns) * 2 + 1  # the even classes were absent
    shares = converted_shares(model, labels, codes)
    np.testing.assert_array_equal(
        shares[:, labels], treelite.gtil.predict(model, codes.astype(np.float32))[:, 0]
    )
    assert not shares[:, ::2].any()


def test_a_first_missing_value_follows_the_majority():
    model = fake_cuml._treelite_model([(9, 0, 5.0, (8, [1, 0]), (1, [0, 1]))], 1, 2)
    shares = [
        converted_shares(model, np.arange(2), np.uint8([[255]]), seen) for seen in (False, True)
    ]
    assert [own[0].tolist() for own in shares] == [[1, 0], [0, 1]]


@pytest.mark.parametrize(
    ("field", "values"),
    [
        ("cright", np.int32([1, -1, -1])),
        ("cmp", np.int8([2, 0, 0])),
        ("threshold", np.float32([300, 0, 0])),
        ("split_index", np.int32([7, -1, -1])),
        ("leaf_vector", np.float32([8, 0, 0, 1])),
    ],
)
def test_another_layout_is_an_error(field, values):
    model = fake_cuml._treelite_model([(9, 0, 5.0, (8, [1, 0]), (1, [0, 1]))], 1, 2)
    model.get_tree_accessor(0).set_field(field, values)
    with pytest.raises(ValueError, match="its "):
        convert(model, partial(class_leaves, np.arange(2)), np.ones(1, bool))


def test_the_feature_count_survives_cumls_rounding():
    for n_features in range(1, 200):
        for count in range(1, n_features + 1):
            spec = ForestSpec("random", 1, max_features=count)
            fraction = library.forest_arguments(spec, JOBS, (9, n_features), 2, 0)["max_features"]
            assert int(np.float32(fraction) * np.float32(n_features)) == count


@pytest.mark.parametrize("n_classes", [2, 100, 5000])
def test_cumls_scratch_memory_is_bounded(n_classes):
    own = library.forest_arguments(ForestSpec("random", 1), JOBS, (10**6, 9), n_classes, 0)
    assert 0 < own["max_batch_size"] * own["n_bins"] * 80 * n_classes * own["n_streams"] <= 2**30


def assert_as_accurate_as_native(model, samples):
    native = clone(model).set_params(device="cpu", engine="native").fit(samples[:400], Y)
    own, expected = (each.score(samples[400:], DIGITS.target[400:]) for each in (model, native))
    assert own > expected - 0.03


def test_a_forest_learns_and_then_runs_without_cuml(cuml):
    model = forest(n_estimators=30, max_depth=np.int64(20), min_samples_leaf=np.int64(1)).fit(X, Y)
    assert model.engines_ == ["cuml"]
    assert_as_accurate_as_native(model, DIGITS.data)
    np.testing.assert_array_equal(
        model.predict_proba(X), model.set_params(device="cpu").predict_proba(X)
    )


def test_regression_trains_on_cuml(cuml):
    values = np.random.default_rng(0).random((900, 4))
    y = 1e9 + 1e-3 * np.sin(6 * values[:, 0]) * values[:, 1]
    settings = {"device": "cuda", "engine": "cuml", "random_state": 0}
    for model in (
        ForestRegressor(n_estimators=8, max_samples=0.8, **settings),
        DeepForestRegressor(forests=["random"], n_trees=9, cv=3, max_levels=2, tol=0, **settings),
    ):
        model.fit(values[:500], y[:500])
        assert set(np.ravel(model.engines_)) == {"cuml"}
        assert model.score(values[500:], y[500:]) > 0.85
        low, high = model.predict_quantiles(values[500:], [0.1, 0.9]).T
        assert 0.7 < np.mean((low <= y[500:]) & (y[500:] <= high)) < 0.97
        assert model.feature_importances_[:2].sum() > 0.8
    with pytest.warns(UserWarning, match="trains nothing"):
        two_targets = ForestRegressor(n_estimators=1, **settings).fit(values, values[:, :2])
    assert two_targets.engines_ == ["native"]


def test_cuml_takes_entropy_products_and_weights(cuml):
    model = forest(criterion="entropy", combine="product").fit(X, Y, sample_weight=1 + 9 * (Y == 3))
    assert model.engines_ == ["cuml"] and model.score(X, Y) > 0.9
    stump = forest(max_depth=1).fit(np.zeros((400, 1)), Y, sample_weight=1 + 8 * (Y == 3))
    assert stump.predict_proba([[0]])[0, 3] == pytest.approx(0.5, abs=0.05)


def test_missing_values_are_learned(cuml):
    values = np.tile([0, 1, np.inf, np.nan], 30)[:, None]
    assert forest().fit(values, np.isnan(values[:, 0])).score(values, np.isnan(values[:, 0])) == 1


def deep_forest(**settings):
    defaults = {"forests": ["random", "extra"], "n_trees": 6, "cv": 3, "random_state": 0}
    return DeepForestClassifier(**defaults | {"device": "cuda"} | settings)


def test_cuml_trains_what_it_can_in_a_scan_and_a_cascade(cuml, at_any_size, caplog):
    scanner = MultiGrainedScanner(windows=[6], forests=["random", "extra"], n_trees=3)
    with caplog.at_level(logging.INFO, "deepforest_gpu"):
        model = deep_forest(scanner=scanner, max_levels=2).fit(DIGITS.images[:400], Y)
    assert model.scanner_.engines_ == [["cuml", "native"]]
    assert model.engines_ == [["cuml", "native"]] * model.n_levels_
    assert caplog.text.count("cuml") == 3
    assert_as_accurate_as_native(model, DIGITS.images)


@pytest.mark.parametrize("y", [[3] * 6, [0, 0, 0, 0, 0, 1], [0, 1, 1, 1, 2, 2, 2], [0, 1]])
def test_folds_may_lack_classes(y, cuml):
    values = np.array(y, float)[:, None]
    model = deep_forest(forests=["random"], n_trees=30, max_levels=1, engine="cuml").fit(values, y)
    shares = model.predict_proba(values)
    np.testing.assert_allclose(shares.sum(axis=1), 1)
    assert len(y) == 2 or model.predict(values)[3] == y[3]


def test_held_out_vectors_are_at_chance_on_random_labels(cuml):
    rng = np.random.default_rng(0)
    signals, y = rng.random((900, 1)) + 1e-4 * rng.normal(size=(900, 12)), rng.integers(3, size=900)
    scanner = MultiGrainedScanner(
        windows=[4], pool=9, forests=["random"], n_trees=6, random_state=0
    )
    vectors = scanner.set_params(device="cuda", engine="cuml").fit_transform(signals, y)
    assert abs(np.mean(vectors.argmax(axis=1) == y) - 1 / 3) < 0.05
    assert np.mean(scanner.transform(signals).argmax(axis=1) == y) > 0.45
    model = deep_forest(forests=["random"], max_levels=1, engine="cuml", scoring="accuracy")
    assert abs(model.fit(rng.normal(size=(900, 5)), y).level_scores_[0] - 1 / 3) < 0.05


def test_cuml_learns_from_each_folds_own_statistics_of_categories(cuml):
    rng = np.random.default_rng(0)
    codes, y = rng.integers(30, size=(300, 1)), rng.integers(2, size=300)
    model = deep_forest(forests=["random"], max_levels=1, engine="cuml", categorical_features=[0])
    assert model.fit(codes, y).held_out_score_ < 0.58
    assert model.fit(codes, codes[:, 0] % 2).held_out_score_ > 0.95


def test_cuml_gets_a_bounded_sample_of_real_windows(stand_in, at_any_size, monkeypatch):
    monkeypatch.setattr(cuml_trainer, "SAMPLE_BYTES", 100 * 4 * 4)
    signals = np.arange(6 * 40).reshape(6, 40)
    scanner = MultiGrainedScanner(windows=[4], forests=["random"], n_trees=3, device="cuda")
    scanner.set_params(slopes=False)
    codes = (
        scanner.fit(signals, np.arange(6) % 2)._model.vectors.bins.edges[0].searchsorted(signals)
    )
    windows = {tuple(row[start : start + 4]) for row in codes for start in range(37)}
    assert [fit.X.shape for fit in stand_in] == [(100, 4)] * 3
    assert all(tuple(row) in windows for fit in stand_in for row in fit.X)


def test_native_and_inexpressible_forests_leave_cuml_alone(stand_in):
    others = {"min_impurity_decrease": 0.1}, {"bootstrap": False}, {"oob_score": True}
    assert forest(engine="native").fit(X, Y).engines_ == ["native"]
    for settings in ({"kind": "extra"}, {"split": "oblique"}, *others):
        with pytest.warns(UserWarning, match="trains nothing"):
            assert forest(n_estimators=30, **settings).fit(X, Y).engines_ == ["native"]
    assert not stand_in
    with pytest.raises(ValueError, match="needs a GPU"):
        forest(device="cpu").fit(X, Y)


def crash(*_):
    raise RuntimeError("out of luck")


def answer_evenly(self, rows):
    return sys.modules["cupy"].asarray(np.full((len(rows), len(self.classes_)), 0.1))


@pytest.mark.parametrize(
    ("owner", "name", "value", "cause"),
    [
        (FakeForest, "fit", crash, "out of luck"),
        (FakeForest, "predict_proba", answer_evenly, "predictions differ"),
    ],
)
def test_a_failing_cuml_warns_once_or_raises(
    owner, name, value, cause, stand_in, at_any_size, monkeypatch
):
    monkeypatch.setattr(owner, name, value)
    settings = {"forests": ["random", "random"], "n_trees": 3, "max_levels": 1}
    with pytest.warns(RuntimeWarning, match=cause) as caught:
        model = deep_forest(**settings).fit(X[:99], Y[:99])
    assert len(caught) == 1 and model.engines_ == [["native", "native"]]
    expected = deep_forest(**settings, device="cpu").fit(X[:99], Y[:99]).predict_proba(X)
    np.testing.assert_array_equal(model.predict_proba(X), expected)
    with pytest.raises(RuntimeError, match=cause):
        deep_forest(**settings, engine="cuml").fit(X, Y)


@pytest.mark.parametrize("version", ["25.12.00", "26.2.0", "26.6.0a41"])
def test_an_old_cuml_is_passed_over_in_silence(
    version, stand_in, at_any_size, quick_doctor, monkeypatch
):
    monkeypatch.setattr(doctor, "KINDS", ["a table"])
    monkeypatch.setattr(library, "installed_version", lambda: version)
    monkeypatch.setitem(sys.modules, "cuml", None)  # it is not even imported
    assert forest(engine="auto").fit(X, Y).engines_ == ["native"]
    with pytest.raises(RuntimeError, match=r"26\.08 or later.*upgrade"):
        forest().fit(X, Y)
    result = CliRunner().invoke(app, ["doctor"])
    assert result.exit_code == 0 and f"{version} is too old, not used" in result.output


def test_a_small_forest_does_not_even_import_cuml(stand_in, monkeypatch):
    monkeypatch.setitem(sys.modules, "cuml", None)
    assert forest(engine="auto").fit(X, Y).engines_ == ["native"]


@pytest.mark.parametrize(("n_rows", "trainer"), [(99_999, "native"), (100_000, "cuml")])
def test_auto_gives_cuml_a_forest_from_100_000_rows(n_rows, trainer, stand_in):
    values = (np.arange(n_rows) % 7)[:, None]
    model = forest(
        n_estimators=1, max_depth=1, device="auto" if trainer == "cuml" else "cuda", engine="auto"
    )
    assert model.fit(values, values[:, 0] > 3).engines_ == [trainer]


def forests_by_level(model):
    return [
        [one.trained_by for one in level.members if hasattr(one, "forests")]
        for level in model._model.cascade.levels
    ]


@pytest.mark.parametrize("deep", [DeepForestClassifier, DeepForestRegressor])
def test_cuml_trains_a_forest_in_each_level_of_the_default_model(deep, stand_in, monkeypatch):
    monkeypatch.setattr(
        defaults.devices, "CUML_ROWS", 200
    )  # the whole set counts, not a fold's share
    monkeypatch.setattr(defaults.tables, "MIN_SHARE", 0)
    monkeypatch.setattr(defaults.tables, "REGROWN_SHARE", 0)
    model = deep(n_trees=2, cv=2, max_levels=2, device="cuda", scoring=always_better())
    levels = forests_by_level(model.fit(X[:200, 20:28], Y[:200] % 2))
    assert len(levels) == 2 and all("cuml" in level for level in levels)


def always_better():
    calls = itertools.count()
    return lambda *_: next(calls)


@pytest.mark.parametrize("deep", [DeepForestClassifier, DeepForestRegressor])
@pytest.mark.parametrize("n_rows", [12, 200])  # the first is too few for other members
def test_engine_cuml_trains_all_the_forests_of_auto(deep, n_rows, stand_in):
    model = deep(n_trees=2, cv=2, max_levels=1, device="cuda", engine="cuml", vote="mean")
    (level,) = forests_by_level(model.fit(X[:n_rows, 20:28], Y[:n_rows] % 2))
    assert set(level) == {"cuml"}


def test_engine_cuml_trains_a_scans_forests_or_says_that_there_are_none(stand_in):
    model = DeepForestClassifier(scanner=MultiGrainedScanner(n_ferns=4), engine="cuml")
    with pytest.warns(UserWarning, match="trains nothing") as caught:
        clone(model).set_params(forests=["linear"]).fit(X[:30, :, None], Y[:30] % 2)
    assert len(caught) == 1 and not stand_in
    model.set_params(n_trees=5, max_levels=1, vote="mean").fit(X[:30, :, None], Y[:30] % 2)
    assert model.engines_ == [["linear", "cuml", "cuml"]]


def test_cuml_has_one_stream_on_any_card_but_the_first(stand_in, two_cards):
    for device in ("cuda:0", "cuda:1"):
        assert forest(device=device, n_estimators=2).fit(X, Y).engines_ == ["cuml"]
    assert [fit.settings.n_streams for fit in stand_in] == [4, 1]


def test_cuml_is_not_started_without_the_memory_for_it(stand_in, at_any_size, meter, machine):
    machine.leave_free(10**8)
    assert forest(engine="auto").fit(X, Y).engines_ == ["native"]
    with pytest.raises(MemoryError, match=r"too little free memory for cuML.*engine='native'"):
        forest().fit(X, Y)
    assert not stand_in


def test_doctor_times_both_engines(stand_in, quick_doctor, monkeypatch):
    monkeypatch.setattr(doctor, "TIMED_ROWS", 600)
    monkeypatch.setattr(doctor, "TIMED_TREES", 2)
    result = CliRunner().invoke(app, ["doctor"])
    assert result.exit_code == 0, result.output
    assert re.search(r"s with engine='native' and [\d.]+ s with engine='cuml'", result.output)


def test_a_required_cuml_that_is_absent_is_named(cupy, monkeypatch):
    monkeypatch.setitem(sys.modules, "cuml", None)
    with pytest.raises(RuntimeError, match="extra cuml12 or cuml13"):
        forest().fit(X, Y)


def test_cuml_trains_under_the_users_own_allocator(stand_in, cupy):
    with cupy.cuda.using_allocator(cupy.get_default_memory_pool().malloc):
        assert forest(n_estimators=1).fit(X, Y).engines_ == ["cuml"]


def rmm_cupy_allocator(size):
    raise AssertionError


def test_importing_cuml_leaves_the_allocator_alone(fake_driver, monkeypatch, tmp_path):
    cupy = sys.modules["cupy"]
    (tmp_path / "cuml.py").write_text("import cupy\ncupy.cuda.set_allocator(len)")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setitem(sys.modules, "cuml", None)
    del sys.modules["cuml"]
    library.import_cuml(cupy)
    assert cupy.cuda.get_allocator() == cupy.get_default_memory_pool().malloc


def test_threads_that_import_cuml_at_once_leave_cupy_as_it_was(fake_driver, monkeypatch, tmp_path):
    cupy = sys.modules["cupy"]
    before = cupy.cuda.set_allocator
    (tmp_path / "cuml.py").write_text("import time\ntime.sleep(0.2)")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setitem(sys.modules, "cuml", None)
    del sys.modules["cuml"]
    with ThreadPoolExecutor(4) as threads:
        list(threads.map(library.import_cuml, [cupy] * 4))
    assert cupy.cuda.set_allocator is before


@pytest.mark.parametrize("has_pool", [False, True])
def test_rmm_is_used_only_with_a_pool(has_pool, fake_driver, monkeypatch):
    cupy = sys.modules["cupy"]
    resources = SimpleNamespace(
        CudaMemoryResource=int, get_per_device_resource=lambda device: "pool" if has_pool else 0
    )
    monkeypatch.setitem(sys.modules, "rmm", SimpleNamespace(mr=resources))
    with cupy.cuda.using_allocator(rmm_cupy_allocator), Device(cupy, 0).active():
        (used,) = cupy.cuda.get_allocator().args
    assert used == (rmm_cupy_allocator if has_pool else cupy.get_default_memory_pool().malloc)
