"""Signals keep their detail at any scale, whatever a few values or other samples hold."""

import numpy as np
import pytest

from deepforest_gpu import DeepForestClassifier, MultiGrainedScanner
from deepforest_gpu.core import to_host
from deepforest_gpu.encoders.scan import SampleLayout
from deepforest_gpu.encoders.scan.levels import channel_ends, sample_levels, unpadded_sizes
from deepforest_gpu.encoders.scan.signals import GAIN, TOP_VALUE, SignalQuantizer
from deepforest_gpu.engines import CpuEngine

RNG = np.random.default_rng(0)


def level_by_sorting(values):
    ordered = np.sort(values[np.isfinite(values)]).astype(np.float64)
    if not (count := len(ordered)):
        return np.nan, np.nan
    tail = min(1 + count // 50, count // 4)
    return ordered[count // 2], ordered[count - 1 - tail] - ordered[tail] or np.ptp(ordered)


@pytest.mark.parametrize("dtype", [np.uint8, np.float32, np.float64])
def test_levels_are_order_statistics_of_a_samples_own_values(engine, dtype):
    images = (RNG.uniform(0, 255, (6, 9, 20, 2)) - 99 * (dtype != np.uint8)).astype(dtype)
    images[0] = images[1, ..., 0] = 7
    images[1, 0, 0, 0] = 9
    if dtype != np.uint8:
        images[2, 5:] = images[3, :, 1:] = images[4, ..., 1] = np.nan
        images[5, 0, :3, 0] = np.inf, -np.inf, -1e30
    expected = [[level_by_sorting(image[..., one]) for one in (0, 1)] for image in images]
    np.testing.assert_array_equal(to_host(sample_levels(engine, engine.upload(images))), expected)


def test_a_long_samples_level_is_estimated_alike_with_any_padding(engine):
    images = RNG.normal(5, 2, (1, 1, 9000, 1))
    padded = np.concatenate([images, np.full((1, 1, 77, 1), np.nan)], axis=2)
    found = to_host(sample_levels(engine, engine.upload(padded)))
    np.testing.assert_array_equal(found, sample_levels(CpuEngine(1), images))
    np.testing.assert_allclose(found[0, 0], [5, 2 * 2 * 2.05], rtol=0.1)


@pytest.mark.parametrize("size", [(1, 9000), (130, 70)])
def test_a_large_samples_size_and_ends_are_exact(engine, rng, size):
    (height, width), images = size, rng.normal(size=(4, *size, 2))
    images[0, 0, 5] = np.inf, np.nan
    images[1, :, 3:] = images[2] = np.nan
    images[3, :, width - 37 :] = 0
    uploaded = engine.upload(images)
    for zeros_pad in (True, False):
        sizes = unpadded_sizes(engine, uploaded, zeros_pad)
        expected = [size, (height, 3), (0, 0), (height, width - 37 * zeros_pad)]
        np.testing.assert_array_equal(to_host(sizes), expected)
    finite = {"axis": (1, 2), "where": np.isfinite(images)}
    ends = images.min(**finite, initial=np.inf), images.max(**finite, initial=-np.inf)
    np.testing.assert_array_equal(to_host(channel_ends(engine, uploaded, sizes)), np.dstack(ends))


def test_the_planes_are_inverse_sines_of_the_level_and_of_the_shape(engine):
    wave = np.sin(np.arange(200.0))
    X = np.array([wave, wave * 1e-9, wave * 30 + 1e3])
    quantizer, layout = SignalQuantizer(np.array([0.5]), np.array([2.0])), SampleLayout("T", (200,))
    planes = to_host(quantizer.transform(engine, layout, (1, 200), engine.upload(X)).resized)
    centre, spread = level_by_sorting(wave)
    for plane, distances in enumerate([(X - 0.5) / 2, (wave - centre) / spread]):
        expected = (np.arcsinh(distances) / np.log(2) * GAIN + TOP_VALUE // 2).clip(0, TOP_VALUE)
        assert np.abs(planes[:, plane, 0] - expected).max() < 0.52
    on_cpu = quantizer.transform(CpuEngine(1), layout, (1, 200), X).resized
    np.testing.assert_array_equal(planes, on_cpu)


def with_sentinels(X):
    return np.where(RNG.random(X.shape) < 0.004, -9999, X)


def with_gains(X):
    return X * 10 ** RNG.uniform(-3, 3, (len(X), 1))


@pytest.mark.parametrize("spoil", [with_sentinels, with_gains])
def test_sentinels_and_loud_samples_cost_the_others_no_detail(spoil):
    y = np.arange(240) % 4
    X = np.sin(np.arange(48) * (y[:, None] + 3) / 8 + RNG.uniform(0, 7, (240, 1)))
    X = spoil(X + RNG.normal(0, 0.2, X.shape))
    model = DeepForestClassifier(scanner=MultiGrainedScanner(n_ferns=96), random_state=0)
    assert model.fit(X[:120], y[:120]).score(X[120:], y[120:]) > 0.97


def test_sentinels_do_not_make_channels_look_like_an_image():
    X = RNG.normal(size=(60, 40, 20)).cumsum(axis=1) + RNG.normal(0, 9, 20)
    scanner = MultiGrainedScanner(encoding="leaf_counts", n_ferns=4).fit(with_sentinels(X))
    assert scanner.layout_ == "TC"
