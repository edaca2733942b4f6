"""Both engines count leaves as plain loops do, and nothing depends on padding or on batches."""

import math
from dataclasses import replace

import numpy as np
import pytest

from deepforest_gpu import MultiGrainedScanner
from deepforest_gpu.core import Seed, to_host
from deepforest_gpu.core.trees.ferns import THRESHOLD, CountRequest, FernSpec
from deepforest_gpu.encoders.scan import SampleLayout
from deepforest_gpu.encoders.scan.fern_drawing import draw_ferns
from deepforest_gpu.encoders.scan.resizing import resized, sample_sizes
from deepforest_gpu.encoders.scan.signals import (
    TOP_VALUE,
    SignalQuantizer,
    dilated_planes,
    padded_size,
)
from deepforest_gpu.engines import CpuEngine

RNG = np.random.default_rng(0)
# A spec, a window, the size, and each sample's own width.
CASES = [
    (FernSpec(5, 5, 2, 1, (1, 1), False), (1, 9), (1, 300), None),
    (FernSpec(35, 5, 4, 4, (1, 1), False), (1, 9), (1, 40), [40, 1, 17]),
    (FernSpec(13, 4, 2, 2, (1, 3), False), (1, 9), (1, 33), [2, 33, 16]),
    (FernSpec(66, 5, 2, 2, (3, 3), True), (5, 5), (7, 19), None),
    (FernSpec(2, 4, 4, 1, (4, 4), True), (2, 3), (18, 5), None),
    (FernSpec(1, 4, 2, 1, (2, 1), True), (1, 1), (3, 1), None),
]


def make_request(spec, window, size, widths):
    shape = 3, 2, *padded_size(size, window, spec.dilation)
    planes = RNG.integers(TOP_VALUE + 1, size=shape, dtype=np.int16)
    widths = widths and np.array(widths, np.int32)
    layout = SampleLayout("CHW", (2, *size))
    trials = [(0, planes, size, widths)]
    (ferns,) = draw_ferns(CpuEngine(1), [spec], window, layout, 2, trials, Seed(1))
    return CountRequest(ferns, planes, size, widths, 2**14, np.zeros((3, spec.n_codes), np.uint8))


def uploaded(engine, request):
    arrays = {name: getattr(request, name) for name in ("planes", "widths", "codes")}
    return replace(
        request, **{name: engine.upload(one) for name, one in arrays.items() if one is not None}
    )


def cell_weights(length, n_cells):
    """Of each place in each cell, in sixteenths: a tent about the cell's centre."""
    steps = np.clip((2 * np.arange(length) + 1) * n_cells * 8 // length - 8, 0, 16 * (n_cells - 1))
    return np.maximum(16 - abs(steps - 16 * np.arange(n_cells)[:, None]), 0)


def windows_of(request):
    """Yields each sample and fern, its windows' leaves, and their weights by cell."""
    spec, height = request.ferns.spec, request.positions[0]
    for sample, planes in enumerate(request.planes.astype(int)):
        width = request.positions[1] if request.widths is None else request.widths[sample]
        weights = np.einsum("ih,jw->ijhw", *map(cell_weights, (height, width), spec.cells))
        for fern, tests in enumerate(request.ferns.tests):
            leaves = 0
            for *taps, threshold, n_taps in tests:
                values = [
                    planes[plane, down * spec.dilation :, across * spec.dilation :][:height, :width]
                    for plane, down, across in np.reshape(taps, (4, 3))[:n_taps]
                ]
                leaves = 2 * leaves + (sum(values[::2]) - sum(values[1::2]) > threshold)
            yield sample, fern, leaves, weights.reshape(-1, height, width)


@pytest.mark.parametrize("case", CASES)
def test_codes_are_the_roots_of_the_leaves_shares(engine, case):
    request, spec = make_request(*case), case[0]
    expected = np.zeros((3, spec.n_ferns, math.prod(spec.cells), 2**spec.depth))
    for sample, fern, leaves, weights in windows_of(request):
        for cell, own in enumerate(weights):
            counts = np.bincount(leaves.ravel(), own.ravel(), 2**spec.depth)
            expected[sample, fern, cell] = 254 * np.sqrt(counts / max(counts.sum(), 1))
    engine.leaf_counts.count_leaves(on_device := uploaded(engine, request))
    assert np.abs(to_host(on_device.codes) - expected.reshape(3, -1)).max() <= 0.5001


@pytest.mark.parametrize("case", CASES)
def test_a_window_gets_its_leafs_credit(engine, case):
    credits = RNG.integers(-32767, 32768, (3, case[0].n_codes), np.int16)
    request = replace(make_request(*case), codes=credits)
    expected = np.zeros(request.window_shape)
    for sample, fern, leaves, weights in windows_of(request):
        by_cell = credits.reshape(3, case[0].n_ferns, len(weights), -1)[sample, fern][:, leaves]
        expected[sample, fern, :, : leaves.shape[1]] = (
            (by_cell * weights).sum(axis=0) + 128
        ) // 256
    np.testing.assert_array_equal(
        to_host(engine.leaf_counts.credit_windows(uploaded(engine, request))), expected
    )


def test_a_budget_reads_a_spread_of_windows_and_the_same_on_each_device(engine):
    request = make_request(FernSpec(2, 4, 2, 1, (1, 1), True), (3, 3), (64, 64), None)
    request = replace(request, max_positions=1024)
    ones = replace(request, codes=np.ones_like(request.codes, np.int16))
    is_read = to_host(engine.leaf_counts.credit_windows(uploaded(engine, ones)))[0, 0]
    assert 950 < is_read.sum() <= 1024 and is_read.reshape(4, 16, 4, 16).sum(axis=(1, 3)).min() > 0
    engine.leaf_counts.count_leaves(
        on_device := uploaded(engine, replace(request, codes=request.codes.copy()))
    )
    CpuEngine(1).leaf_counts.count_leaves(request)
    np.testing.assert_array_equal(to_host(on_device.codes), request.codes)


@pytest.mark.parametrize("dilation", [1, 2, 3, 8])
def test_a_sequences_planes_are_centred_means_slopes_and_roughness(engine, dilation):
    ramp = (1000 + 16 * np.arange(100, dtype=np.int16)).reshape(1, 1, 1, -1)
    dilations = sorted({1, dilation})
    *_, planes = map(to_host, dilated_planes(engine, engine.upload(ramp), (1, 9), dilations, True))
    assert planes.shape == (1, 3, 1, 100 + 8 * dilation)
    value, slope, roughness = planes[0, :, 0, 50 + 4 * dilation]
    assert abs(value - ramp[0, 0, 0, 50]) <= 8
    assert (slope, roughness) == (16 * 2 ** int(math.log2(dilation)), 4 * 16)
    assert planes[0, :, 0, 0].tolist() == [1000, 0, 0]


def test_missing_values_take_a_neighbours_and_outliers_cost_no_resolution(engine):
    X = np.tile(np.arange(8.0), (300, 1))
    X[0, 3] = 1e30
    X[1, [0, 1, 4]] = X[2] = np.nan
    X[3, :2] = np.inf, -np.inf
    quantizer = SignalQuantizer.fit(X[:, None, :, None])
    signals = quantizer.transform(engine, SampleLayout("T", (8,)), (1, 8), engine.upload(X))
    values = to_host(signals.native)[:, 0, 0]
    assert np.diff(values[4]).min() > 150 and values[0, 3] == TOP_VALUE
    assert values[1].tolist() == values[4, [2, 2, 2, 3, 3, 5, 6, 7]].tolist()
    assert set(values[2]) == {TOP_VALUE // 2} and values[3, :2].tolist() == [TOP_VALUE, 0]


@pytest.mark.parametrize("dtype", [np.uint8, np.float32, np.float64])
@pytest.mark.parametrize("size", [(6, 9), (4, 13), (1, 1)])
def test_an_older_models_images_are_cut_into_even_steps_and_stretched_from_their_own_size(
    engine, dtype, size
):
    images = RNG.uniform(0, 255, (3, 2, 6, 9)).astype(dtype).transpose(0, 2, 3, 1)
    if dtype != np.uint8:
        images[0, 4:] = images[1, :, 1:] = np.nan
    quantizer = SignalQuantizer(np.array([10.0, -50.0]), np.array([0.012, 0.04]), is_even=True)
    steps = ((images - quantizer.origins) / quantizer.units).clip(0, TOP_VALUE)
    expected = np.rint(resized(steps.astype(np.float32), sample_sizes(images), size))
    layout, X = SampleLayout("CHW", (2, 6, 9)), images.transpose(0, 3, 1, 2)
    found = quantizer.transform(engine, layout, size, engine.upload(X)).resized
    np.testing.assert_array_equal(to_host(found), expected.transpose(0, 3, 1, 2))


def test_an_images_planes_repeat_its_edges_and_average_squares(engine):
    values = RNG.integers(TOP_VALUE + 1, size=(2, 3, 5, 7), dtype=np.int16)
    first, second = map(
        to_host, dilated_planes(engine, engine.upload(values), (3, 3), [1, 2], False)
    )
    np.testing.assert_array_equal(first, np.pad(values, [(0, 0), (0, 0), (1, 1), (1, 1)], "edge"))
    wide = np.pad(values, [(0, 0), (0, 0), (2, 3), (2, 3)], "edge")
    down = (wide[:, :, :-1] + wide[:, :, 1:]) // 2
    np.testing.assert_array_equal(second, (down[..., :-1] + down[..., 1:]) // 2)


def test_a_threshold_is_a_value_of_its_test_that_few_windows_share(engine):
    planes = np.where(RNG.random((9, 1, 1, 99)) < 0.6, 0, RNG.integers(1, 9999, (9, 1, 1, 99)))
    spec, planes = FernSpec(40, 5, 2, 1, (1, 1), True), engine.upload(planes.astype(np.int16))
    layout = SampleLayout("HW", (1, 99))
    trials = [(0, planes, (1, 99), None)]
    tests = draw_ferns(engine, [spec], (1, 1), layout, 1, trials, Seed(0))[0].tests
    thresholds = tests[..., THRESHOLD]
    assert np.isin(thresholds, to_host(planes)).all() and thresholds.all()
    assert len(np.unique(thresholds)) > 100


def test_counts_ignore_labels_and_follow_the_seed():
    X, y = RNG.normal(size=(20, 6, 7, 3)), np.arange(20) % 2

    def counts(labels, seed):
        scanner = MultiGrainedScanner(encoding="leaf_counts", n_ferns=4, random_state=seed)
        np.testing.assert_array_equal(
            found := scanner.fit_transform(X, labels), scanner.transform(X)
        )
        assert found.shape == (20, scanner.n_features_out_) == (20, 4 * 9 * 32)
        return found

    np.testing.assert_array_equal(counts(y, 0), counts(RNG.permutation(y), 0))
    assert (counts(y, 0) != counts(y, 1)).mean() > 0.3
    np.testing.assert_allclose((counts(y, 0).reshape(-1, 32) ** 2).sum(axis=1), 1, atol=0.02)


def test_both_is_the_class_vectors_and_then_the_counts():
    X, y = RNG.normal(size=(20, 40)), np.arange(20) % 2
    outputs = [
        MultiGrainedScanner(encoding=encoding, n_ferns=6, n_trees=3, random_state=0).fit_transform(
            X, y
        )
        for encoding in ("auto", "class_vectors", "leaf_counts", "both")
    ]
    np.testing.assert_array_equal(outputs[0], outputs[1])
    np.testing.assert_array_equal(np.hstack(outputs[1:3]), outputs[3])


def test_a_dilated_window_reads_every_other_value():
    X, y = RNG.normal(size=(200, 21)), np.arange(200) % 2
    X[:, 20] += 9 * y
    scanner = MultiGrainedScanner(windows=[3], dilations=[10], pool=1, slopes=False, random_state=0)
    vectors = scanner.fit_transform(X, y)
    assert (scanner.positions_, scanner.dilations_) == ([1], [10])
    assert (vectors.argmax(axis=1) == y).mean() > 0.95
    assert np.flatnonzero(scanner.feature_importances_ > 1e-9).tolist() == [0, 10, 20]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"encoding": "leaves"}, "encoding must be one of"),
        ({"n_ferns": 0}, "n_ferns must be an integer of at least 1"),
        ({"n_ferns": 10**9}, "ferns in n_ferns"),
        ({"dilations": 2}, "dilations must be 'auto' or a list"),
        ({"dilations": [0]}, "Each of dilations"),
        ({"dilations": [10**12]}, "steps in a dilation"),
        ({"windows": [3, 5]}, "one size in windows"),
        ({"windows": [10**6]}, "values along a window"),
        ({"encoding": "class_vectors", "windows": [4], "dilations": [9]}, "spans 28 at dilation 9"),
    ],
)
def test_wrong_settings_are_named(settings, message):
    with pytest.raises(ValueError, match=message):
        MultiGrainedScanner(**{"encoding": "leaf_counts"} | settings).fit(
            np.eye(20), np.arange(20) % 2
        )
