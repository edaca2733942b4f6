import re

import numpy as np
import pytest
from clusters import assert_same_model
from peaks import host_peak
from scipy import sparse
from sklearn.base import clone

from deepforest_gpu import (
    BoostingClassifier,
    BoostingRegressor,
    DeepForestClassifier,
    DeepForestRegressor,
    ForestClassifier,
    ForestRegressor,
    MultiGrainedScanner,
    _native,
    defaults,
    load,
)
from deepforest_gpu.core.memory import check_memory_limit
from deepforest_gpu.engines.cpu.forests import CpuTrainer

RNG = np.random.default_rng(0)
X, IMAGES = RNG.normal(size=(1500, 4)), RNG.random((60, 9, 9))
Y = (X[:, 0] > 0) + (X[:, 1] > 1) * 1
SMALL = {"n_trees": 6, "cv": 2, "max_levels": 2, "random_state": 0}
SCANNER = MultiGrainedScanner(
    windows=[4], n_trees=6, forests=[ForestClassifier(n_estimators=6, max_depth=3)]
)
FITS = {
    "forest": (ForestClassifier(n_estimators=8, max_depth=4, random_state=0), X, Y),
    "regressor": (
        DeepForestRegressor(**SMALL, forests=[ForestRegressor(n_estimators=4, max_depth=3)]),
        X,
        X[:, :2],
    ),
    "scan": (DeepForestClassifier(**SMALL, forests=["extra"], scanner=SCANNER), IMAGES, Y[:60]),
    "counts": (
        DeepForestClassifier(**SMALL, scanner=MultiGrainedScanner(n_ferns=4)),
        IMAGES,
        Y[:60],
    ),
    "boosted": (
        DeepForestClassifier(**SMALL, forests=[BoostingClassifier(n_estimators=3, max_depth=2)]),
        X,
        Y,
    ),
    "linear": (DeepForestClassifier(**SMALL, forests=["linear"]), X, Y),
}


def least_bytes(model, samples, y, **arguments):
    with pytest.raises(MemoryError, match=r"memory_limit is 1\..* or lower") as refusal:
        clone(model).set_params(memory_limit=1).fit(samples, y, **arguments)
    return int(re.search(r"needs ([\d,]+) bytes", str(refusal.value))[1].replace(",", ""))


@pytest.mark.parametrize(
    ("size", "n_bytes"), [("2GB", 2e9), ("1.5 MiB", 1.5 * 2**20), ("512m", 512e6), (2e3, 2000)]
)
def test_sizes_are_read(size, n_bytes):
    assert check_memory_limit(size) == n_bytes


@pytest.mark.parametrize("size", ["lots", "2 GX", "", "0GB", 0, -1, 0.5, True, np.nan, [1]])
def test_other_sizes_are_refused(size):
    with pytest.raises(ValueError, match="memory_limit"):
        ForestClassifier(memory_limit=size).fit(X, Y)


@pytest.mark.parametrize("name", FITS)
def test_the_bytes_that_a_refusal_names_give_the_same_model(name, tmp_path):
    model, samples, y = FITS[name]
    model = clone(model).set_params(device="cpu")
    least = least_bytes(model, samples, y)
    has_fallback = getattr(model, "forests", None) == "auto"
    with pytest.warns(match="in place of") if has_fallback else pytest.raises(MemoryError):
        clone(model).set_params(memory_limit=least - 1).fit(samples, y)
    limited = clone(model).set_params(memory_limit=least).fit(samples, y)
    assert_same_model(limited, model.fit(samples, y))
    limited.save(tmp_path / "model")
    np.testing.assert_array_equal(load(tmp_path / "model").predict(samples), model.predict(samples))


@pytest.mark.parametrize("name", FITS)
def test_a_card_stays_within_the_limit(name, meter):
    model, samples, y = FITS[name]
    model = clone(model).set_params(device="cuda")
    limit, before = least_bytes(model, samples, y), meter.live_bytes
    assert not meter.launches
    limited = clone(model).set_params(memory_limit=limit).fit(samples, y)
    assert meter.peak_bytes - before <= limit
    model.set_params(device="cpu").fit(samples, y)
    meter.reset()
    before, many = meter.live_bytes, np.concatenate([samples] * 4)
    np.testing.assert_array_equal(limited.predict(many), model.predict(many))
    assert meter.peak_bytes - before <= limit


@pytest.mark.parametrize(("n_samples", "n_classes", "depth"), [(120, 30, 1), (3000, 2, 3)])
def test_a_card_stays_within_the_limit_while_it_boosts(n_samples, n_classes, depth, meter):
    samples, y = RNG.random((n_samples, 60), np.float32), np.arange(n_samples) % n_classes
    model = BoostingClassifier(n_estimators=1, max_depth=depth, max_features=1.0, device="cuda")
    limit, before = least_bytes(model, samples, y), meter.live_bytes
    model.set_params(memory_limit=limit).fit(samples, y)
    assert meter.peak_bytes - before <= limit


def test_a_forest_leaves_room_for_the_outputs_that_are_carried(monkeypatch):
    monkeypatch.setattr(defaults.tables, "REGROWN_SHARE", 0)
    monkeypatch.setattr(defaults.tables, "MIN_SHARE", 0)
    model, grow, budgets = DeepForestClassifier(**SMALL, device="cpu"), CpuTrainer.grow, []

    def noting_grow(trainer, requests):
        budgets.append(trainer.engine.memory_budget)
        return grow(trainer, requests)

    monkeypatch.setattr(CpuTrainer, "grow", noting_grow)
    model.set_params(memory_limit=least_bytes(model, X, Y)).fit(X, Y)
    n_members = len(model._model.cascade.levels[0].members)
    assert budgets[0] - budgets[1] == n_members * len(X) * 3 * 8


def test_a_card_boosts_a_few_classes_at_a_time(meter):
    samples, y = RNG.random((120, 20), np.float32), np.arange(120) % 30
    model = BoostingClassifier(n_estimators=1, max_depth=4, max_features=1.0, random_state=0)
    before, limit = meter.live_bytes, 1_000_000  # the histograms of all classes take 5 MB
    limited = clone(model).set_params(device="cuda", memory_limit=limit).fit(samples, y)
    assert meter.peak_bytes - before <= limit
    assert_same_model(limited, model.set_params(device="cpu").fit(samples, y))


def test_boosted_trees_are_not_held_twice():
    model = BoostingClassifier(n_estimators=200, max_depth=8, early_stopping=False, device="cpu")
    peak = host_peak(lambda: model.fit(X[:100], Y[:100]))
    assert peak < 2 * sum(array.nbytes for array in model._model.member.booster.trees.arrays)


@pytest.mark.parametrize("weights", [None, 1 + np.arange(20_000) % 3])
def test_the_host_stays_within_the_limit_with_a_ridge(weights):
    samples, y = RNG.random((20_000, 50), np.float32), np.arange(20_000) % 2
    model = DeepForestClassifier(forests=["linear"], max_levels=1, device="cpu")
    model.set_params(memory_limit=least_bytes(model, samples, y, sample_weight=weights))
    peak = host_peak(lambda: model.fit(samples, y, sample_weight=weights))
    assert peak <= model.memory_limit < 30e6


@pytest.mark.slow
def test_the_default_level_fits_many_classes_in_little_memory():
    samples, y = RNG.random((800, 16), np.float32), np.arange(800) % 26
    model = DeepForestClassifier(n_trees=5, device="cpu", n_jobs=2, random_state=0)
    limited = clone(model).set_params(memory_limit="4MB").fit(samples, y)
    assert_same_model(limited, model.fit(samples, y))


def test_boosting_gives_up_threads_and_stops_at_the_same_round(monkeypatch):
    samples, y = RNG.random((300, 20), np.float32), np.arange(300) % 4
    model = BoostingClassifier(early_stopping=True, device="cpu", n_jobs=4, random_state=0)
    least, boost, threads = least_bytes(model, samples, y), _native.boost, []
    assert least == least_bytes(clone(model).set_params(n_jobs=1), samples, y)
    monkeypatch.setattr(_native, "boost", lambda *given: (threads.append(given[2]), boost(*given)))
    limited = clone(model).set_params(memory_limit=least).fit(samples, y)
    assert set(threads) == {1}
    assert_same_model(limited, model.fit(samples, y))
    assert threads[-1] > 1


@pytest.mark.parametrize("n_outputs", [1, 3, 30])
@pytest.mark.parametrize("has_folds", [False, True])
def test_the_host_stays_within_the_limit_while_it_boosts(n_outputs, has_folds):
    samples, y = RNG.random((50_000, 2), np.float32), RNG.random((50_000, n_outputs))
    model = BoostingRegressor(n_estimators=2, max_depth=2, early_stopping=has_folds, device="cpu")
    model.set_params(memory_limit=least_bytes(model, samples, y))
    assert host_peak(lambda: model.fit(samples, y)) <= model.memory_limit


@pytest.mark.parametrize(
    ("shape", "n_ferns"), [((300, 200, 1), 512), ((2100, 12, 12), 16), ((20, 200, 200, 3), 16)]
)
@pytest.mark.slow
def test_the_host_stays_within_the_limit_with_leaf_counts(shape, n_ferns):
    samples, y = RNG.random(shape, np.float32), np.arange(shape[0]) % 3
    scanner = MultiGrainedScanner(n_ferns=n_ferns)
    model = DeepForestClassifier(n_trees=20, scanner=scanner, device="cpu")
    model.set_params(memory_limit=least_bytes(model, samples, y))
    peak = host_peak(lambda: model.fit(samples, y).predict(samples))
    assert peak < model.memory_limit


@pytest.mark.parametrize("convert", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("name", ["forest", "boosted"])
@pytest.mark.slow
def test_the_host_stays_within_the_limit_on_a_wide_table(name, convert):
    samples, model = convert(RNG.random((100, 12_000), np.float32)), clone(FITS[name][0])
    model.set_params(
        device="cpu", memory_limit=least_bytes(model.set_params(device="cpu"), samples, Y[:100])
    )
    peak = host_peak(lambda: model.fit(samples, Y[:100]).predict(samples))
    assert peak <= model.memory_limit


@pytest.mark.parametrize("weights", [None, np.arange(400_000) % 50])
@pytest.mark.parametrize(
    ("deep", "forest"),
    [(DeepForestClassifier, ForestClassifier), (DeepForestRegressor, ForestRegressor)],
)
@pytest.mark.slow
def test_the_host_stays_within_the_limit_on_a_tall_table(deep, forest, weights):
    samples = RNG.random((400_000, 4), np.float32)
    y, forests = (
        (samples[:, :2].sum(axis=1) * 2).astype(int),
        [forest(n_estimators=5, max_depth=2)] * 3,
    )
    model = deep(forests=forests, max_levels=2, device="cpu", random_state=0)
    model.set_params(memory_limit=least_bytes(model, samples, y, sample_weight=weights))
    peak = host_peak(lambda: model.fit(samples, y, sample_weight=weights))
    assert peak <= model.memory_limit


def test_a_card_takes_a_wide_tables_edges_in_parts(meter, cupy):
    samples = RNG.random((20, 300))
    model = ForestClassifier(n_estimators=1, device="cpu").fit(samples, Y[:20])
    wanted, there = model.predict_proba(samples), cupy.asarray(samples)
    meter.reset()
    before, limit = meter.live_bytes, 100_000
    found = model.set_params(device="cuda", memory_limit=limit).predict_proba(there)
    assert meter.peak_bytes - before <= limit
    np.testing.assert_array_equal(found.get(), wanted)


@pytest.mark.slow
@pytest.mark.parametrize("shape", [(600, 400), (200, 10, 10)])
def test_trees_alone_are_fitted_where_the_ridge_has_no_room(shape, tmp_path, rng):
    samples, y = rng.random(shape, np.float32), np.arange(shape[0]) % 2
    samples[y == 1, :5] += 1
    model = DeepForestClassifier(n_trees=5, max_levels=1, device="cpu", random_state=0)
    model.set_params(memory_limit=least_bytes(model, samples, y) // 2)
    with pytest.warns(UserWarning, match="in place of the default.*the linear member"):
        model.fit(samples, y).save(tmp_path / "model")
    assert model.forests == "auto" and load(tmp_path / "model").score(samples, y) > 0.95


def test_a_refusal_names_the_setting_to_lower():
    signals = np.zeros((100, 20_000), np.uint8)
    with pytest.raises(MemoryError, match="lower the scanner's max_windows"):
        MultiGrainedScanner(memory_limit="10MB", device="cpu").fit(signals, Y[:100])


@pytest.mark.parametrize("convert", [np.asarray, sparse.csr_array])
@pytest.mark.slow
def test_every_way_to_predict_streams(convert):
    classifier = DeepForestClassifier(**SMALL, device="cpu").fit(X, np.array(["a", "bb", "c"])[Y])
    forest = ForestRegressor(n_estimators=3, device="cpu").fit(X, X[:, :2])
    new = convert(X[:100])

    def everything(limit):
        for model in (classifier, forest):
            model.set_params(memory_limit=limit)
        yield from (classifier.predict(new), classifier.class_vectors(new), forest.apply(new))
        yield from (*classifier.staged_predict(new), *classifier.staged_predict_proba(new))
        yield from (*forest.predict(new, return_std=True), forest.predict_quantiles(new, [0.2]))

    for whole, streamed in zip(list(everything(None)), everything(4000), strict=True):
        np.testing.assert_array_equal(streamed, whole, strict=True)
    with pytest.raises(MemoryError, match="one sample needs"):
        forest.set_params(memory_limit=10).predict(new)


def test_input_on_a_gpu_streams_too(cupy):
    model = ForestClassifier(n_estimators=2, max_depth=3, device="cpu").fit(X, Y)
    expected = model.predict_proba(X[:200])
    streamed = model.set_params(device="cuda", memory_limit=5000).predict_proba(
        cupy.asarray(X[:200])
    )
    np.testing.assert_array_equal(streamed.get(), expected)
