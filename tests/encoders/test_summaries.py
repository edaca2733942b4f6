"""Both engines summarise windows as NumPy does, and the summaries can be traced back."""

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

from deepforest_gpu.core import to_host
from deepforest_gpu.encoders.scan import SampleLayout
from deepforest_gpu.encoders.scan.signals import TOP_VALUE
from deepforest_gpu.encoders.scan.summaries import WindowSummaries, summarize
from deepforest_gpu.encoders.scan.summary_plan import SPECTRA, SummaryPlan
from deepforest_gpu.engines import CpuEngine

RNG = np.random.default_rng(0)
LAYOUTS = [("CT", (2, 37)), ("T", (1,)), ("T", (2,)), ("CHW", (3, 9, 17)), ("HW", (20, 1))]
LAYOUTS += [("HW", (9, 64))]  # the CPU reads windows that are 8 to 63 wide in a way of their own


def make(axes, shape, n_grains=3):
    layout = SampleLayout(axes, shape)
    size = 3, 2 * layout.n_channels, *layout.size
    return SummaryPlan(layout, n_grains), RNG.integers(TOP_VALUE + 1, size=size, dtype=np.int16)


def statistics(windows):
    count = windows.shape[-1]
    means = np.trunc(windows.sum(axis=-1) / count)
    deviations = np.abs(windows - means[..., None]).sum(axis=-1) // count
    ranks = [0, -1, count // 4, count // 2, count * 3 // 4]
    least, most, lower, median, upper = np.moveaxis(np.sort(windows)[..., ranks], -1, 0)
    return np.stack([means, deviations, least, most, lower - means, median, upper - means], -1)


@pytest.mark.parametrize(("axes", "shape"), LAYOUTS)
def test_summaries_are_statistics_of_windows_that_cover_the_sample(engine, axes, shape):
    plan, signals = make(axes, shape)
    values = signals[:, : plan.layout.n_channels].astype(int)
    planes = {"values": values, "across": np.diff(values), "down": np.diff(values, axis=2)}
    planes["bends"] = np.diff(values, 2).clip(-TOP_VALUE, TOP_VALUE)
    found = to_host(summarize(engine, plan, engine.upload(signals)))
    np.testing.assert_array_equal(found, summarize(CpuEngine(1), plan, signals))
    for grain in plan.grains:
        assert (
            tuple(np.multiply(grain.stride, np.add(grain.positions, -1)) + grain.window)
            == grain.size
        )
        if grain.source != SPECTRA:
            windows = sliding_window_view(planes[grain.source], grain.window, axis=(2, 3))
            windows = windows[:, :, :: grain.stride[0], :: grain.stride[1]]
            expected = statistics(windows.reshape(*windows.shape[:4], -1))[..., : plan.n_statistics]
            np.testing.assert_array_equal(found[:, grain.columns], expected.reshape(3, -1))


@pytest.mark.parametrize("length", [64, 1300])
def test_a_sines_spectrum_peaks_at_its_frequency_with_the_root_of_its_amplitude(engine, length):
    plan = SummaryPlan(SampleLayout("T", (length,)), 2)
    sine = TOP_VALUE // 2 + 3200 * np.sin(np.arange(length) * 2 * np.pi / 16 + 1)
    signals = np.tile(sine.astype(np.int16), (1, 2, 1, 1))
    found = to_host(summarize(engine, plan, engine.upload(signals)))
    np.testing.assert_array_equal(found, summarize(CpuEngine(1), plan, signals))
    low, middle, high = found[0, plan.grains[-1].columns].reshape(3, 7)[:, 3]
    assert low == pytest.approx(180 * 40, rel=0.01) and max(middle, high) < low / 10


@pytest.mark.parametrize(("axes", "shape"), LAYOUTS)
def test_codes_keep_the_order_of_summaries_and_spread_to_the_same_sum(engine, axes, shape):
    plan, signals = make(axes, shape)
    model = WindowSummaries.fit(engine, plan, engine.upload(signals[:2]))
    model = WindowSummaries.from_state(model.to_state(), plan.layout)
    codes = engine.arrays.zeros((3, plan.n_codes + 2), np.uint8)
    model.write_codes(engine, engine.upload(signals), codes[:, 1:-1])
    codes, summaries = to_host(codes).astype(int), summarize(CpuEngine(1), plan, signals)
    assert not codes[:, [0, -1]].any() and codes.max() <= 254
    rises = np.diff(codes[:, 1:-1], axis=0), np.diff(summaries.astype(int), axis=0)
    assert (np.sign(rises[0][0]) == np.sign(rises[1][0])).all() and (rises[0] * rises[1] >= 0).all()
    values = RNG.normal(size=(2, plan.n_codes))
    spread = model.spread(values)
    assert spread.shape == (2, *plan.layout.size, plan.layout.n_channels)
    np.testing.assert_allclose(spread.sum(axis=(1, 2, 3)), values.sum(axis=1))


def test_many_channels_or_samples_get_fewer_grains():
    def n_grains(n_channels, n_samples):
        return SummaryPlan.for_samples(SampleLayout("CT", (n_channels, 300)), n_samples).n_grains

    assert n_grains(1, 100) > n_grains(20, 100) > n_grains(9000, 100) == 1 == n_grains(1, 10**7)
