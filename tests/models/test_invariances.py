"""What the default scan of images chooses to ignore: brightness, and left and right."""

import io
from functools import cache

import numpy as np
import pytest
from clusters import assert_same_model
from emulator.cpu_twins import twins
from scipy.ndimage import gaussian_filter
from sklearn.base import clone
from sklearn.model_selection import KFold

from deepforest_gpu import (
    DeepForestClassifier,
    DeepForestRegressor,
    MultiGrainedScanner,
    defaults,
    load,
)
from deepforest_gpu.core.data import Ragged
from deepforest_gpu.encoders.scan import SampleLayout
from deepforest_gpu.encoders.scan.mirror_pairs import find_mirror_pairs
from deepforest_gpu.engines import CpuEngine
from deepforest_gpu.explain import models as explained
from deepforest_gpu.models import invariances

RNG = np.random.default_rng(0)
Y = np.arange(160) % 4
TRAIN, TEST = slice(80), slice(80, None)
SMALL = {"n_trees": 5, "max_levels": 1, "device": "cpu", "n_jobs": 1, "random_state": 0}
SMALL["scanner"] = MultiGrainedScanner(n_ferns=8)


def textures(sizes):
    """Noise that is blurred by those sizes, down and across."""
    images = np.array([gaussian_filter(RNG.normal(size=(12, 12)), size) for size in sizes])
    return images / images.std(axis=(1, 2), keepdims=True)


def flipped(images, where):
    return np.where(where[:, None, None], images[:, :, ::-1], images)


SHAPES = 100 + 20 * textures([1] * 4)[Y] + 12 * RNG.normal(size=(160, 12, 12))
EITHER_WAY = flipped(SHAPES, RNG.random(160) < 0.5)
ONE_WAY = flipped(SHAPES[Y // 2 + np.arange(160) // 4 * 4] + RNG.normal(size=(160, 12, 12)), Y % 2)


def classifier(**settings):
    return DeepForestClassifier(**SMALL | settings)


@cache
def mirrored_model():
    return classifier().fit(EITHER_WAY[TRAIN], Y[TRAIN])


@pytest.mark.slow
def test_mirror_images_are_used_only_where_they_help():
    assert mirrored_model().invariances_ == ["brightness", "mirroring"]
    assert mirrored_model().score(EITHER_WAY[TEST], Y[TEST]) > 0.95
    model = classifier().fit(ONE_WAY[TRAIN], Y[TRAIN])
    assert model.invariances_ == ["brightness"] and model.score(ONE_WAY[TEST], Y[TEST]) > 0.95


@pytest.mark.slow
def test_regression_chooses_too_and_weights_count():
    y = np.eye(4)[Y[TRAIN]]
    assert "mirroring" in DeepForestRegressor(**SMALL).fit(EITHER_WAY[TRAIN], y).invariances_
    X, weights = (
        np.r_[ONE_WAY[TRAIN], EITHER_WAY[TRAIN] + 200 * (np.arange(12) == 0)[:, None]],
        np.repeat([1, 1e-3], 80),
    )
    assert "mirroring" not in classifier().fit(X, Y, sample_weight=weights).invariances_
    assert "mirroring" in classifier().fit(X, Y, sample_weight=weights[::-1]).invariances_


def test_the_ridge_reads_the_same_of_an_image_and_of_its_mirror_image():
    encoder, engine = mirrored_model()._model.encoder, CpuEngine(1)
    own, other = (
        encoder.transform(engine, X).counts.codes(engine, np.arange(5))
        for X in (EITHER_WAY, EITHER_WAY[:, :, ::-1].copy())
    )
    assert own.std() > 10
    np.testing.assert_array_equal(own, other)


def test_the_ridges_contributions_are_mirrored_with_the_image_and_add_up(monkeypatch):
    monkeypatch.setattr(defaults.scans, "SCAN_MIN_SHARE", 0.5)  # which leaves the ridge alone
    model = classifier().fit(EITHER_WAY[TRAIN], Y[TRAIN])
    (level,) = model._model.cascade.levels
    assert "mirroring" in model.invariances_ and len(level.members) == 1
    monkeypatch.setattr(
        explained, "add_up_to", lambda found, *_: (found.values, found.base + np.zeros((3, 1)))
    )
    X = EITHER_WAY[TEST][:3]
    own, other = model.explain(X), model.explain(X[:, :, ::-1])
    np.testing.assert_allclose(own.values, other.values[:, :, ::-1], atol=1e-6)
    totals = own.values.sum(axis=(1, 2)) + own.base_values
    np.testing.assert_allclose(totals, model.predict_proba(X), atol=0.01)


def test_a_dimmed_texture_is_still_known():
    """Each class also has a brightness of its own, which a model could lean on."""
    sizes = np.array([(0.4, 0.4), (1.5, 1.5), (0.4, 2), (2, 0.4)])[Y]
    X = (90 + 20 * Y[:, None, None] + 20 * textures(sizes)).astype(np.uint8)
    model = classifier().fit(X[TRAIN], Y[TRAIN])
    usual, dimmed = (model.score((X[TEST] * gain).astype(np.uint8), Y[TEST]) for gain in (1, 0.6))
    assert usual > 0.95 and dimmed > usual - 0.03


@pytest.mark.parametrize("deep", [DeepForestClassifier, DeepForestRegressor])
def test_brightness_is_kept_where_it_is_the_answer(deep):
    X = (100 + 10 * textures([1] * 160)) * (1 + Y[:, None, None] % 2)
    model = deep(**SMALL).fit(X[TRAIN], Y[TRAIN] % 2)
    assert "brightness" not in model.invariances_ and model.score(X[TEST], Y[TEST] % 2) > 0.95


@pytest.mark.parametrize("cv", [5, KFold(4)])
def test_a_users_own_mirror_images_do_not_leak(cv):
    X, y = textures([1] * 50), RNG.integers(2, size=50)
    model = classifier(cv=cv).fit(np.r_[X, X[:, :, ::-1]], np.r_[y, y])
    assert model.held_out_score_ < 0.7


@pytest.mark.parametrize("axes", ["HWC", "CHW"])
@pytest.mark.parametrize("dtype", [np.uint8, np.float64])
def test_mirror_pairs_are_found(axes, dtype):
    images = RNG.integers(256, size=(9, 5, 6, 3)).astype(dtype)
    images[:, 2], images[8] = 0, images[8, :, :1]  # neither a blank line nor symmetry makes a pair
    images[7], images[6] = images[1, :, ::-1], images[2]
    layout = SampleLayout(axes, (5, 6, 3) if axes == "HWC" else (3, 5, 6))
    for line in (1, 2):
        pairs = find_mirror_pairs(layout.from_images(images), layout, line)
        assert sorted(pairs.T.tolist()) == [[1, 7], [7, 1]]


def test_mirror_pairs_are_found_among_images_of_unequal_size():
    images = [RNG.normal(size=(4 + index, 9 - index)) for index in range(6)]
    X = Ragged.of([*images, images[4][:, ::-1]], np.dtype(float))
    pairs = find_mirror_pairs(X, SampleLayout("HW", (9, 9)), 3)
    assert sorted(pairs.T.tolist()) == [[4, 6], [6, 4]]


def test_without_time_to_scan_twice_there_are_no_mirror_images(monkeypatch):
    seconds = mirrored_model()._model.encoder.scanner.sample_seconds

    def share(engine, ferns, *_):
        return 4 * seconds / 2 / ferns.plan.sample_seconds

    monkeypatch.setattr(invariances, "affordable_share", share)
    assert classifier().fit(EITHER_WAY[TRAIN], Y[TRAIN]).invariances_ == ["brightness"]


def test_a_saved_model_and_a_resumed_fit_keep_the_choice(tmp_path, monkeypatch):
    mirrored_model().save(file := io.BytesIO())
    loaded = load(io.BytesIO(file.getvalue()))
    assert loaded.invariances_ == mirrored_model().invariances_
    assert_same_model(loaded, mirrored_model())
    model = classifier(checkpoint=tmp_path).fit(EITHER_WAY[TRAIN], Y[TRAIN])
    max(tmp_path.glob("forest-*")).unlink()
    monkeypatch.delattr(invariances, "_Pilot")  # so the choice must come from the files
    assert_same_model(clone(model).fit(EITHER_WAY[TRAIN], Y[TRAIN]), mirrored_model())


@pytest.mark.slow
def test_a_cluster_gives_the_same_model():
    import dask.array
    from distributed import Client

    local = {"host": "127.0.0.1", "protocol": "tcp", "dashboard_address": "127.0.0.1:0"}
    with Client(processes=False, n_workers=2, set_as_default=False, **local) as client:
        X = dask.array.from_array(EITHER_WAY[TRAIN], (40, 12, 12))
        assert_same_model(classifier(client=client).fit(X, Y[TRAIN]), mirrored_model())


def test_cuda_makes_the_same_choice_and_the_same_predictions(meter, machine):
    machine.twins = twins()  # scripts/small_fit.py holds the kernels themselves to the CPU's
    model, X = classifier(device="cuda").fit(EITHER_WAY[TRAIN], Y[TRAIN]), EITHER_WAY[TEST]
    assert meter.launch_counts()["average_codes"]
    np.testing.assert_array_equal(model.predict_proba(X), mirrored_model().predict_proba(X))
