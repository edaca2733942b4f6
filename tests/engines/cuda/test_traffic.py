"""What goes between the host and a card, and how often the host waits."""

import copy
import gc
import multiprocessing
import pickle
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from clusters import forests_of
from problems import SEED, make_problem, nested
from sklearn.base import clone

from deepforest_gpu import (
    DeepForestClassifier,
    DeepForestRegressor,
    ForestClassifier,
    MultiGrainedScanner,
    load,
)
from deepforest_gpu.core.arrays import copy_between_gpus, to_host
from deepforest_gpu.core.data import Bins
from deepforest_gpu.core.trees import Forest, GrowRequest
from deepforest_gpu.core.trees.spec import ForestSpec
from deepforest_gpu.engines.cpu import CpuEngine
from deepforest_gpu.engines.cuda import binning, device, small_uploads
from deepforest_gpu.engines.cuda.engine import CudaEngine
from deepforest_gpu.engines.cuda.startup import open_device
from deepforest_gpu.engines.cuda.workspace import Tuning
from deepforest_gpu.models.ranges.extremes import N_EXTREMES

RNG = np.random.default_rng(0)
IMAGES = RNG.normal(size=(301, 15, 15))
X = IMAGES.reshape(301, -1)
Y = (X[:, 0] > 0) + (X[:, 1] > 0) * 1
FOREST = ForestClassifier(n_estimators=3, device="cuda", random_state=0)


def three_levels(scanned):
    scanner = MultiGrainedScanner(windows=[12], n_trees=3, max_windows=300) if scanned else None
    model = DeepForestClassifier(n_trees=2, cv=2, max_levels=3, patience=3, tol=0.05)
    model.set_params(forests="auto" if scanned else ["random", "extra"] * 2)
    model.set_params(scanner=scanner, device="cuda", random_state=0)
    assert len(model.fit(IMAGES, Y).level_scores_) == 3
    return model


@pytest.mark.parametrize("scanned", [False, True])
def test_the_input_goes_up_once_and_only_its_sample_and_counters_come_down(scanned, meter):
    model = three_levels(scanned)
    assert meter.uploads.count(X.nbytes) == 1 and meter.launch_counts()["bin_values"] == 1
    sample_bytes, summary_bytes = (2**14 * 8, 4120) if scanned else (X.nbytes, 225 * 4120)
    extremes = [] if scanned else [225 * 2 * N_EXTREMES * size for size in (8, 4)]  # and counts
    wanted = [*extremes, sample_bytes, summary_bytes, model.held_out_proba_.nbytes]
    assert [size for size in meter.downloads if size > 100] == wanted

    meter.reset()
    model.predict(IMAGES[:7])
    model.predict_proba(IMAGES[:7])
    assert meter.downloads == [7 * 2, 7 * 3 * 8]  # an index a sample, and then the result itself


def test_saving_downloads_the_kept_forests_alone_and_once(meter, tmp_path):
    model = three_levels(scanned=False)
    assert model.n_levels_ < 3
    meter.reset()
    for _ in range(2):
        model.save(tmp_path / "model")
    forests = forests_of(model)
    kept_bytes = sum(own.arrays.nodes.nbytes + own.arrays.entries.nbytes for own in forests)
    assert sum(meter.downloads) == kept_bytes
    loaded = load(tmp_path / "model").set_params(device="cpu")
    np.testing.assert_array_equal(loaded.predict_proba(IMAGES), model.predict_proba(IMAGES))


def test_a_dropped_model_leaves_nothing_on_the_device(meter):
    gc.collect()
    before = meter.live_bytes
    model = three_levels(scanned=True)
    assert meter.live_bytes > before
    del model
    assert meter.live_bytes == before


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda own: pickle.loads(pickle.dumps(own))])
def test_a_copy_of_a_model_holds_nothing_of_the_card(duplicate, cupy):
    model = clone(FOREST).fit(X, Y)
    assert isinstance(duplicate(model)._model.forest.stored.nodes, np.ndarray)


def predict_on_the_cpu(model, results):
    results.put(isinstance(model._model.forest.stored.nodes, np.ndarray))
    results.put(model.set_params(device="cpu").predict_proba(X))


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_process_has_the_trees_without_the_card(cupy):
    model, context = clone(FOREST).fit(X, Y), multiprocessing.get_context("fork")
    results = context.Queue()
    worker = context.Process(target=predict_on_the_cpu, args=(model, results))
    worker.start()
    assert results.get(timeout=60)
    np.testing.assert_array_equal(results.get(timeout=60), model.predict_proba(X))
    worker.join()


FORESTS = [
    (spec, SEED.child(number))
    for number, spec in enumerate(
        [
            ForestSpec("random", 3),
            ForestSpec("extra", 2, "oblique"),
            ForestSpec("random", 2, max_features=9, min_rows_split=20),
            ForestSpec("extra", 4, "oblique", max_features=5),
            ForestSpec("random", 2, max_depth=2),
        ]
    )
]


def grow(engine, inputs, forests):
    return engine.trainer.grow([GrowRequest(*inputs, spec, seed) for spec, seed in forests])


@pytest.mark.parametrize(
    "tuning",
    [Tuning(), Tuning(8, 20, 50, 32, 1), Tuning(subtree_rows=8, warp_rows=20, batch_rows=700)],
)
def test_forests_that_grow_together_equal_those_that_grow_alone(tuning, cupy):
    problem, host = make_problem((300, 13), 5, missing=0.1, n_folds=2), CpuEngine(1)
    engine = CudaEngine(open_device(0), 1, tuning)
    with engine.active():
        together = list(grow(engine, problem.on(engine), FORESTS))
    for trees, forest in zip(together, FORESTS, strict=True):
        assert nested(trees) == nested(next(grow(host, problem.on(host), [forest])))


def test_forests_share_their_waits_and_like_forests_their_launches(meter):
    engine, waits = CudaEngine(open_device(0), 1), []
    with engine.active():
        inputs = make_problem((300, 13), 5, missing=0.1, n_folds=2).on(engine)
        for forests in (*([own] for own in FORESTS), FORESTS):
            meter.reset()
            list(grow(engine, inputs, forests))
            waits.append(meter.waits)
    assert waits[-1] == max(waits[:-1])
    assert meter.launch_counts()["draw_rows"] == 3  # only the depth sets the last one apart


@pytest.mark.parametrize("n_codes", [1, 15, 16, 17, 40_007])
def test_a_missing_code_is_found_anywhere(n_codes, cupy):
    codes = np.resize(np.arange(255, dtype=np.uint8)[::-1], n_codes)
    assert not binning.has_missing(open_device(0), cupy.asarray(codes))
    for place in {0, n_codes // 2, n_codes - 1}:
        marked = np.where(np.arange(n_codes) == place, np.uint8(255), codes)
        assert binning.has_missing(open_device(0), cupy.asarray(marked))


@pytest.mark.parametrize("dtype", [np.uint8, np.float32, np.float64])
@pytest.mark.parametrize(
    "arrange", [np.asarray, np.asfortranarray, lambda own: own[::-1, ::2], lambda own: own[..., :1]]
)
def test_host_values_are_binned_on_the_card_in_pieces(arrange, dtype, meter, monkeypatch):
    monkeypatch.setattr(binning, "MAX_UPLOAD_BYTES", 500)
    monkeypatch.setattr(device, "MAX_PINNED_BYTES", 100)
    values = arrange((RNG.random((150, 4, 3)) ** 3 * 256).astype(dtype))
    host, engine = CpuEngine(1), CudaEngine(open_device(0), 1)
    edges = Bins.fit(host, values, SEED).edges
    np.testing.assert_array_equal(Bins.fit(engine, values, SEED).edges, edges)
    np.testing.assert_array_equal(
        engine.binning.bin(values, edges).get(), host.binning.bin(values, edges)
    )
    assert meter.launch_counts()["bin_values"] == meter.launch_counts()["summarize_columns"] > 1


def test_a_large_upload_pins_no_memory(meter, machine):
    from emulator.machine import PINNED

    before, values = machine.allocated[PINNED], RNG.random((2**19 + 1, 3))
    np.testing.assert_array_equal(open_device(0).upload(values).get(), values)
    assert machine.allocated[PINNED] == before


def test_a_card_too_small_for_the_values_still_bins_them(meter, machine):
    values = RNG.normal(size=(3000, 60))
    model = clone(FOREST).set_params(n_estimators=1, max_depth=2)
    machine.leave_free(values.nbytes * 3 // 4)
    shares = model.fit(values, values[:, 0] > 0).predict_proba(values)
    expected = model.set_params(device="cpu").fit(values, values[:, 0] > 0).predict_proba(values)
    np.testing.assert_array_equal(shares, expected)


@pytest.mark.parametrize("limited", ["pool", "allocator"])
def test_values_are_binned_in_pieces_if_the_pool_has_a_limit(limited, meter, cupy):
    values = RNG.normal(size=(3000, 60))
    model = clone(FOREST).set_params(n_estimators=1, max_depth=2)
    pool = cupy.get_default_memory_pool() if limited == "pool" else cupy.cuda.MemoryPool()
    pool.set_limit(values.nbytes * 3 // 4)
    with cupy.cuda.using_allocator(pool.malloc):
        proba = model.fit(values, values[:, 0] > 0).predict_proba(values)
    expected = model.set_params(device="cpu").fit(values, values[:, 0] > 0).predict_proba(values)
    np.testing.assert_array_equal(proba, expected)


def test_threads_that_download_a_forest_at_once_keep_one_copy(cupy, monkeypatch):
    forest, together = clone(FOREST).fit(X, Y)._model.forest, threading.Barrier(2)

    def download_in_step(array):
        together.wait(60)
        return to_host(array)

    monkeypatch.setattr("deepforest_gpu.core.movable.to_host", download_in_step)
    with ThreadPoolExecutor(2) as threads:
        first, second = threads.map(lambda _: forest.arrays, range(2))
    assert first is second is forest.stored


def test_a_grown_forest_is_whole_before_another_stream_can_read_it(meter, machine):
    engine = CudaEngine(open_device(0), 1)
    with engine.active():
        forest = next(grow(engine, make_problem((300, 13), 5).on(engine), FORESTS[:1]))
        waits = meter.waits
        twin = Forest(forest.stored, forest.meta)
        machine.has_queued_work = True
        assert engine.resident_arrays(twin).nodes is forest.stored.nodes
        assert meter.waits == waits + 1
        meter.reset()
        assert engine.resident_arrays(forest).nodes is forest.stored.nodes and not meter.uploads


def test_a_copy_between_gpus_waits_for_its_source_and_for_itself(meter, cupy, two_cards):
    with cupy.cuda.Device(1):
        there = cupy.asarray(X)[:, ::2]
    meter.reset()
    here = copy_between_gpus(there)
    assert meter.waits == 2 and here.device.id == 0
    np.testing.assert_array_equal(here.get(), X[:, ::2])


@pytest.mark.parametrize(
    "arrange", [lambda own: own, lambda own: own.T.copy().T, lambda own: own[:, ::2]]
)
@pytest.mark.parametrize("limit", [None, 300_000])
def test_input_on_another_card_gives_results_there(arrange, limit, cupy, two_cards):
    values, targets = X[:, :12].copy(), X[:, :2].copy()
    with cupy.cuda.Device(1):
        there, labels = arrange(cupy.asarray(values)), cupy.asarray(Y)
    settings = {"n_trees": 2, "cv": 2, "max_levels": 2, "random_state": 0, "memory_limit": limit}
    settings["forests"] = ["random", "extra"]
    scanner = MultiGrainedScanner(windows=[3], n_trees=3, max_windows=200)
    for model, y, host_y in (
        (DeepForestClassifier(**settings), labels, Y),
        (DeepForestClassifier(**settings, scanner=scanner), labels, Y),
        (DeepForestRegressor(**settings), targets, targets),
    ):
        on_cpu = clone(model).set_params(device="cpu", memory_limit=None)
        on_cpu.fit(arrange(values), host_y)
        model.set_params(device="cuda:0").fit(there, y)
        for method in ("predict", "class_vectors"):
            result = getattr(model, method)(there)
            assert result.device.id == 1
            np.testing.assert_array_equal(result.get(), getattr(on_cpu, method)(arrange(values)))


def test_small_uploads_wait_only_when_their_buffer_is_full(meter, cupy, monkeypatch):
    monkeypatch.setattr(small_uploads, "BUFFER_BYTES", 2**10)
    gpu, types = open_device(0), [np.bool_, np.int16, np.uint64, np.float32, np.float64] * 4
    arrays = [RNG.integers(100, size=(3, 5)).astype(one) for one in types]
    with gpu.active():
        meter.reset()
        copies = [gpu.upload(one) for one in arrays]  # each type's turn takes 448 bytes
        assert meter.waits == 1 and meter.uploads == [one.nbytes for one in arrays]
        arrays += [X[:4, :6:2], np.asfortranarray(X[:4, :6]), X[:0], np.array(2.5)]
        copies += map(gpu.upload, arrays[len(copies) :])
        with cupy.cuda.Stream():  # which the buffer does not serve
            copies += map(gpu.upload, arrays.copy())
        assert meter.waits == 1
    for copy_on_gpu, array in zip(copies, arrays * 2, strict=True):
        np.testing.assert_array_equal(copy_on_gpu.get(), array, strict=True)


def test_a_model_moves_between_cards(cupy, two_cards):
    model = clone(FOREST).set_params(device="cuda:1").fit(X, Y)
    assert model.device_ == "cuda:1"
    expected = model.predict_proba(X)
    np.testing.assert_array_equal(model.set_params(device="cuda:0").predict_proba(X), expected)


def test_an_uploaded_model_is_whole_before_another_stream_can_read_it(meter, machine):
    model, gpu = clone(FOREST).set_params(device="cpu").fit(X, Y), open_device(0)
    with gpu.active():
        gpu.resident_arrays(model._model.forest)
        assert meter.uploads and not machine.has_queued_work
        gpu.resident(Y)
        assert meter.uploads[-1] == Y.nbytes and not machine.has_queued_work
