"""What the segmenter learns, and that tiles, chunks, devices and files change none of it."""

import io
import pickle
import tracemalloc

import dask.array
import numpy as np
import pytest
from labelled_positions import image, recording, segmenter
from scipy.ndimage import gaussian_filter
from sklearn.base import clone

from deepforest_gpu import defaults, load
from deepforest_gpu.cascade import Level
from deepforest_gpu.estimators.runtime import tiled_predict
from deepforest_gpu.models.segmenter import class_maps, labelling

KINDS = {"recording": recording(), "image": image(80, 80)}


@pytest.fixture(scope="module", params=KINDS)
def fitted(request):
    """A model of several levels, with a larger X and its y."""
    model = segmenter(n_scales=2, max_levels=2).fit(*KINDS[request.param])
    assert model.n_levels_ > 1
    return model, *(
        recording(9001, seed=1) if request.param == "recording" else image(150, 171, seed=1)
    )


def test_later_levels_beat_the_first_on_new_data(fitted):
    model, X, y = fitted
    first, *_, last = model.staged_predict(X)
    assert model.score(X, y) == np.mean(last == y) > max(0.8, np.mean(first == y) + 0.02)
    probabilities = model.predict_proba(X)
    assert (probabilities.sum(axis=-1) == 1).all() and (probabilities.argmax(axis=-1) == last).all()
    assert (
        model.feature_importances_.argmax() == 0
        and model.feature_importances_.sum() == pytest.approx(1)
    )


def test_tiles_leave_no_seam(fitted, monkeypatch):
    model, X, _ = fitted
    X = np.where(np.arange(X.size).reshape(X.shape) % 37 < 3, np.nan, X)
    whole = list(model.staged_predict_proba(X))
    monkeypatch.setattr(class_maps, "HOST_TILE_BYTES", 1)
    monkeypatch.setattr(labelling, "USUAL_BYTES", 1)
    monkeypatch.setattr(labelling, "MIN_LEAST_TILES", 1.3)
    staged_maps, shapes = type(model._model).staged_maps, []
    monkeypatch.setattr(
        type(model._model),
        "staged_maps",
        lambda *given: shapes.append(given[2].shape) or staged_maps(*given),
    )
    np.testing.assert_array_equal(list(model.staged_predict_proba(X)), whole)
    assert len(shapes) > 2


def test_a_value_changes_nothing_beyond_the_reach(fitted):
    model, X, _ = fitted
    changed, middle = X.copy(), len(X) // 2
    changed[middle] += 50
    differs = np.flatnonzero(
        (model.predict_proba(changed) != model.predict_proba(X)).reshape(len(X), -1).any(axis=1)
    )
    assert 0 < np.abs(differs - middle).max() <= model.reach_


def test_a_dask_array_is_labelled_lazily_and_alike(fitted):
    model, X, y = fitted
    reads = []
    lazy = dask.array.from_array(X, (1003, 1) if y.ndim == 1 else (75, 7))
    lazy = lazy.map_blocks(lambda block: reads.append(1) or block, meta=X[:0])
    probabilities, (first, *_) = model.predict_proba(lazy), model.staged_predict(lazy)
    assert not reads and probabilities.npartitions > 1
    with dask.config.set(scheduler="synchronous"):
        np.testing.assert_array_equal(probabilities.compute(), model.predict_proba(X))
        np.testing.assert_array_equal(first.compute(), next(model.staged_predict(X)))


@pytest.mark.slow
def test_a_cluster_fits_and_labels_as_one_process_does(monkeypatch):
    from distributed import Client

    (X, y), settings = image(), {"n_workers": 1, "processes": False, "dashboard_address": None}
    monkeypatch.setattr(tiled_predict, "CLUSTER_CHUNK_VALUES", 1000)
    with Client(**settings) as client:
        found = (
            segmenter(client=client, device="cpu")
            .fit(dask.array.from_array(X, 20), y)
            .predict_proba(X)
        )
    np.testing.assert_array_equal(found, segmenter().fit(X, y).predict_proba(X))


def peak_bytes(work):
    tracemalloc.start()
    try:
        return work(), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def test_labelling_keeps_to_the_memory_limit(fitted):
    model, X, y = fitted
    model, limit = pickle.loads(pickle.dumps(model)), 12e6 if y.ndim == 1 else 5e6
    X = np.tile(X, (20, 1) if y.ndim == 1 else (2, 2))
    assert peak_bytes(lambda: model.predict(X))[1] > 1.5 * limit
    labels, peak = peak_bytes(lambda: model.set_params(memory_limit=limit).predict(X))
    assert peak - labels.nbytes < limit
    with pytest.raises(MemoryError, match="memory_limit is 100,000"):
        model.set_params(memory_limit="100kB").predict(X)


@pytest.mark.slow
def test_a_fit_learns_from_fewer_positions_if_memory_is_short():
    X, y = image(300, 300, shift=2)
    with pytest.warns(UserWarning, match="Learned from .* positions in place of"):
        model, peak = peak_bytes(lambda: segmenter(memory_limit="20MB", max_levels=2).fit(X, y))
    assert peak < 20e6 and model.score(X, y) > 0.95


def test_a_file_and_a_pickle_predict_the_same(fitted):
    model, X, _ = fitted
    model.save(file := io.BytesIO())
    for twin in load(io.BytesIO(file.getvalue())), pickle.loads(pickle.dumps(model)):
        np.testing.assert_array_equal(twin.predict_proba(X), model.predict_proba(X))
        assert (twin.held_out_score_, twin.reach_) == (model.held_out_score_, model.reach_)
    assert clone(model).get_params() == model.get_params() and not hasattr(clone(model), "classes_")


@pytest.mark.parametrize(
    ("path", "value"),
    [
        (("reader", "stride"), 0),
        (("reader", "n_octaves"), 40),
        (("first", "n_directions"), 5),
        (("context", "scales", "shapes"), [30]),
        (("context", "scales", "textures"), [1]),
        (("later", "edges"), np.zeros((1, 254), np.int16)),
        (("is_fixed",), [False] * 7),
        (("smooths",), []),
    ],
)
def test_a_damaged_state_is_refused(fitted, path, value):
    model = fitted[0]._model
    part = state = pickle.loads(pickle.dumps(model.to_state()))
    for key in path[:-1]:
        part = part[key]
    part[path[-1]] = value
    with pytest.raises(ValueError, match="its"):
        type(model).from_state(state, (fitted[0].n_features_in_,))


def test_a_checkpoint_resumes_and_refuses_other_data(tmp_path):
    X, y = recording()
    model = segmenter(checkpoint=tmp_path, random_state=None, n_scales="auto")
    wanted = model.fit(X, y).predict_proba(X)
    *kept, last = sorted(tmp_path.glob("forest-*"))
    last.unlink()
    times = [path.stat().st_mtime_ns for path in kept]
    np.testing.assert_array_equal(clone(model).fit(X, y).predict_proba(X), wanted)
    assert last.exists() and times == [path.stat().st_mtime_ns for path in kept]
    with pytest.raises(ValueError, match="differs in X"):
        clone(model).fit(X + 1, y)


def test_a_time_limit_leaves_one_level_and_the_bar_names_the_stages(capsys):
    X, y = recording()
    model = segmenter(time_limit=0, verbose=True).fit(X, y)
    assert model.n_levels_ == 1 and model.score(X, y) > 0.8
    shown = capsys.readouterr().err
    assert "Growing level 1" in shown and "Labelling" in shown


def test_held_out_error_widens_the_scales_for_a_faint_signal():
    """Each label is the sign of the noise's mean over hundreds of steps, but for brief runs."""
    X = np.random.default_rng(0).normal(size=6000)
    y = (gaussian_filter(X, 60) > 0).astype(int)
    y[::500] = 2
    assert segmenter(n_scales="auto", max_levels=1).fit(X, y).n_scales_ == 8


def test_the_stride_follows_the_labelled_steps_and_not_the_distance_between_them():
    X, y = recording(12_000, 3000)
    assert segmenter(max_levels=1).fit(X, y).stride_ == 64
    y = np.where(np.arange(len(y)) % 2000 < 30, y, -1)
    assert segmenter(max_levels=1).fit(X, y).stride_ == 1


def test_a_few_strokes_tell_textures_of_one_brightness_apart(rng):
    y, noise = np.tile(np.arange(128) // 64, (128, 1)), rng.normal(size=(128, 128))
    X = np.choose(y, [gaussian_filter(noise, (0.5, 1.5)), gaussian_filter(noise, (1.5, 0.5))])
    strokes = np.full(y.shape, -1)
    strokes[20:100, 30], strokes[30:110, 95] = 0, 1
    assert segmenter(n_scales="auto", n_trees=30).fit(X, strokes).score(X, y) > 0.93


def test_many_labels_in_several_pictures_need_no_textures_unless_those_tell(monkeypatch):
    monkeypatch.setattr(defaults.positions, "MIN_DENSE_ROWS", 1000)
    (X, y), (other, _), (new, _) = (image(seed=seed) for seed in range(3))
    model = segmenter(n_scales=4, max_levels=2).fit([X, other], [y, y])
    assert model._model.reader.n_planes == 1 and model.score(new, y) > 0.85
    model.save(file := io.BytesIO())
    assert (load(io.BytesIO(file.getvalue())).predict(new) == model.predict(new)).all()
    first, second, new = (gaussian_filter(one - 0.6 * y, (1, 0)) for one in (X, other, new))
    first, second, new = (
        np.where(y[:, :48], one[:, :48], one[:, :48].T) for one in (first, second, new)
    )
    model = segmenter(n_scales=4, max_levels=1).fit([first, second], [y[:, :48]] * 2)
    assert model._model.reader.n_planes > 1 and model.score(new, y[:, :48]) > 0.85


def test_few_of_hundreds_of_bands_are_found_from_a_few_labels(rng):
    y = image(40, 48)[1]
    X = rng.normal(size=(*y.shape, 200)).astype(np.float32)
    X[..., 150] += 4 * y
    model = segmenter(n_trees=30).fit(X, np.where(rng.random(y.shape) < 0.05, y, -1))
    assert model.score(X, y) > 0.9 and model.feature_importances_.argmax() == 150


def test_a_rare_class_survives_when_patches_and_rows_are_subsampled(monkeypatch):
    X, y = image(160, 160, shift=3)
    X[100:106, 100:106], y[100:106, 100:106] = -9, 2
    for name, value in ("MAX_ROWS", 600), ("MAX_CELLS", 9000), ("PATCH_SIDES", {2: (16,)}):
        monkeypatch.setattr(defaults.positions, name, value)
    predicted = segmenter(max_levels=1).fit(X, y).predict(X)
    assert np.mean(predicted == y) > 0.9 and np.mean(predicted[y == 2] == 2) > 0.7


@pytest.mark.parametrize("kind", ["recording", "image", "boosted image"])
def test_cuda_equals_the_cpu_and_gpu_input_gives_gpu_output(kind, cupy, monkeypatch):
    X, y = recording(900, 75) if kind == "recording" else image(20, 32)
    X[3, 1] = np.nan
    monkeypatch.setattr(defaults.positions, "MIN_BOOSTED_ROWS", 1 if "boosted" in kind else 10**6)
    monkeypatch.setattr(defaults.positions, "error_to_beat", lambda *_: np.inf)
    settings = {"n_trees": 2, "cv": 2, "max_levels": 2}
    on_cpu = segmenter(**settings, device="cpu").fit(X, y)
    on_gpu = segmenter(**settings).fit(cupy.asarray(X), cupy.asarray(y))
    assert (on_gpu.device_, on_gpu.n_levels_) == ("cuda:0", 2)
    assert on_gpu.level_scores_.tolist() == on_cpu.level_scores_.tolist()
    for method in ("predict", "predict_proba"):
        found = getattr(on_gpu, method)(cupy.asarray(X))
        np.testing.assert_array_equal(found.get(), getattr(on_cpu, method)(X))


def test_no_class_map_leaves_the_card_between_levels(meter, monkeypatch):
    (X, y), fit, marks = image(20, 32), Level.fit, []
    monkeypatch.setattr(defaults.positions, "error_to_beat", lambda *_: np.inf)
    monkeypatch.setattr(
        Level, "fit", lambda *given: marks.append(len(meter.downloads)) or fit(*given)
    )
    model = segmenter(n_trees=2, cv=2, max_levels=2, device="cuda").fit(X, y)
    assert model.n_levels_ == 2 and max(meter.downloads[marks[1] :]) < 200
    model.predict(X)
    meter.reset()
    model.predict_proba(X)
    assert meter.downloads == [X.size * 2 * 4] and not meter.cupy_launches
    n_launches = len(meter.launches)
    meter.reset()
    model.predict_proba(np.tile(X, (2, 2)))
    assert len(meter.launches) == n_launches <= 80


@pytest.mark.parametrize("mark", [-9999, 65535, np.finfo(np.float32).min])
def test_a_border_of_marks_for_no_data_costs_nothing(mark):
    (X, y), (new, truth) = image(64, 64, shift=2), image(64, 64, shift=2, seed=1)
    X, new, truth = X / 30, new[:, ::-1] / 30, truth[:, ::-1]
    X[:6], new[:6], y[:6], truth[:6] = mark, mark, -1, -1
    assert segmenter(max_levels=1).fit(X, y).score(new, truth) > 0.9


@pytest.mark.parametrize("change", [lambda X: X / 255, lambda X: X * 257, lambda X: X - 1000])
def test_an_image_in_other_units_is_stretched_with_a_warning(change):
    (X, y), (new, truth) = image(shift=2), image(shift=2, seed=1)
    X, new = (np.rint(100 + 20 * one) for one in (X, new))
    model = segmenter(max_levels=1).fit(X, y)
    with pytest.warns(
        UserWarning, match=r"other units: channel 0 runs from .* but ran from \d+ to"
    ):
        assert model.score(change(new), truth) > model.score(new, truth) - 0.01 > 0.9


def test_a_dark_part_is_not_stretched_and_a_blank_channel_is_named():
    X, y = recording(shift=9)
    model = segmenter(max_levels=1).fit(X, y)
    assert not model.predict(X[y == 0] / 50).any()
    with pytest.warns(UserWarning, match="Channel 1 of X is blank"):
        model.predict(X * [1, np.nan])
