"""A filter bank's kernels equal NumPy's arithmetic, and every device learns the same bank."""

import copy
import tracemalloc

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from sklearn.linear_model import RidgeClassifier

from deepforest_gpu import defaults
from deepforest_gpu.core import Seed, to_host
from deepforest_gpu.encoders.scan import filters
from deepforest_gpu.encoders.scan.filter_maps import cell_shares, first_maps, write_cell_codes
from deepforest_gpu.encoders.scan.filter_plan import FilterPlan, FilterSpec
from deepforest_gpu.encoders.scan.filter_windows import Projection, apply_filters, window_view
from deepforest_gpu.encoders.scan.filters import FilterBank
from deepforest_gpu.engines import CpuEngine

CPU = CpuEngine(1)
# Small enough for the emulator. Both stages cut their channels to principal components.
SMALL = FilterPlan(
    (7, 10),
    5,
    (FilterSpec((8, 10), 5, 4, 3, 12, 32, (2, 3)), FilterSpec((4, 4), 64, 8, 3, 20, 64, (2, 1))),
)


def make_images(n_samples, n_channels, size):
    shape = n_samples, n_channels, *size
    return np.random.default_rng(0).integers(2**14, size=shape, dtype=np.int16)


def codes_of(engine, bank, images, mirrored=False):
    wider = engine.upload(np.full((len(images), bank.plan.n_codes + 3), 255, np.uint8))
    bank.write_codes(engine, engine.upload(images.copy()), wider[:, 1:-2], mirrored)
    assert (to_host(wider)[:, [0, -2, -1]] == 255).all()
    return to_host(wider)[:, 1:-2]


def each_vector_width(engine):
    for bits in (0, 256, 512) if engine.device == "cpu" else [None]:
        engine.filters.max_vector_bits = bits
        yield


@pytest.fixture(scope="module")
def bank():
    return FilterBank.fit(CPU, SMALL, make_images(6, 5, SMALL.size), Seed(0))


@pytest.mark.parametrize(
    ("shape", "window", "n_components", "side", "softness"),
    [
        ((3, 10, 12, 1), 5, 28, 2, 20_000),
        ((1, 4, 6, 56), 3, 128, 2, 1),
        ((2, 5, 3, 3), 3, 36, 1, 300),
        ((1, 3, 5, 512), 1, 4, 1, 0),
    ],
)
def test_projections_are_exact(engine, shape, window, n_components, side, softness):
    rng = np.random.default_rng(0)
    maps = rng.integers(-127, 128, shape, np.int8)
    weights = rng.integers(-127, 128, (n_components, window**2 * shape[3]), np.int8)
    offsets = np.float32(rng.normal(0, 1000, n_components))
    gains = np.float32(rng.random(n_components) / (20 if softness else 1000))
    windows = np.moveaxis(sliding_window_view(maps, (window, window), (1, 2)), 3, 5)
    squares = windows.reshape(len(maps), -1, side, windows.shape[2] // side, side, weights.shape[1])
    products = squares.swapaxes(2, 3).reshape(-1, weights.shape[1]).astype(int) @ weights.T
    wanted = np.rint((np.float32(products) - offsets) * gains).clip(-4095, 4095)
    if softness:
        lengths = np.sqrt(np.float32(np.square(wanted, dtype=float).sum(axis=1)) + softness)
        wanted = np.rint(wanted * (127 / lengths)[:, None])
    view = window_view(engine, engine.upload(maps), window)
    for _ in each_vector_width(engine):
        found = Projection(weights, offsets, gains, softness).apply(engine, view, side)
        np.testing.assert_array_equal(to_host(found), wanted.clip(-127, 127))


@pytest.mark.parametrize(
    ("n_squares", "n_components", "n_filters"), [(1, 4, 32), (35, 28, 160), (9, 128, 64)]
)
def test_responses_are_exact(engine, n_squares, n_components, n_filters):
    """Such long rows overflow 16 bits, as only a damaged model's would."""
    rng = np.random.default_rng(0)
    rows = rng.integers(-127, 128, (4 * n_squares, n_components), np.int8)
    weights = rng.integers(-64, 65, (n_filters, n_components), np.int8)
    rows[0], weights[0], weights[1] = 127, 64, -64
    products = (rows.astype(int) @ weights.T).reshape(n_squares, 4, 1, n_filters)
    signed = np.concatenate([products, -products], axis=2).astype(np.int16).astype(int)
    wanted = np.maximum(signed - 700, 0).sum(axis=1).astype(np.uint16)
    for _ in each_vector_width(engine):
        out = engine.upload(np.ones_like(wanted))
        apply_filters(engine, engine.upload(rows), engine.upload(weights), 700, out)
        np.testing.assert_array_equal(to_host(out), wanted)


def test_the_first_map_is_the_image_shrunk_stretched_and_padded(engine):
    images, spec = make_images(2, 4, (11, 4)), FilterSpec((4, 4), 2, 2, 3, 4, 32, (1, 1))
    lows, highs = (end(images, (1, 2, 3), keepdims=True) for end in (np.min, np.max))
    stretched = (images - lows) / (highs - lows) * 254 - 127
    planes = engine.upload(np.concatenate([images, -images], axis=1))
    found = to_host(first_maps(engine, planes, FilterPlan((11, 4), 4, (spec,)), 2))
    for view, own in enumerate([stretched, stretched[..., ::-1]]):
        padded = np.pad(own, [(0, 0), (0, 0), (3, 4), (1, 1)], "edge")
        wanted = padded.reshape(2, 2, 2, 6, 3, 6).mean(axis=(2, 4)).transpose(0, 2, 3, 1)
        np.testing.assert_allclose(found[view::2], wanted, atol=0.501)


def test_a_code_is_the_root_of_its_cells_mean_response(engine):
    responses = np.random.default_rng(0).integers(16_000, size=(4, 7, 5, 64), dtype=np.uint16)
    downs, acrosses = (np.rint(128 * cell_shares(*axis)) / 128 for axis in [(7, 3), (5, 2)])
    means = np.einsum("svdac,id,ja->sijc", responses.reshape(2, 2, 7, 5, 64), downs, acrosses) / 8
    out = engine.arrays.empty((2, 3 * 2 * 64), np.uint8)
    spec = FilterSpec((14, 10), 1, 1, 5, 16, 32, (3, 2))
    write_cell_codes(engine, spec, engine.upload(responses), out)
    wanted = np.minimum(254 * np.sqrt(means / (127 * 64 / 4)), 254).reshape(2, -1)
    np.testing.assert_allclose(to_host(out), wanted, atol=0.501)


@pytest.mark.slow
def test_every_device_learns_the_same_bank_and_writes_the_same_codes(engine, bank):
    images = make_images(6, 5, SMALL.size)
    own = FilterBank.fit(engine, SMALL, engine.upload(images), Seed(0))
    np.testing.assert_equal(own.to_state(), bank.to_state())
    for mirrored in (False, True):
        found, wanted = (codes_of(one, bank, images[:3], mirrored) for one in (engine, CPU))
        np.testing.assert_array_equal(found, wanted)


@pytest.mark.slow
@pytest.mark.parametrize("engine", [pytest.param("cuda", marks=pytest.mark.cuda)], indirect=True)
def test_only_moments_leave_the_gpu_and_a_bank_stays_there(meter, engine):
    images = engine.upload(make_images(3, 5, SMALL.size))
    out = engine.arrays.empty((3, SMALL.n_codes), np.uint8)
    bank = FilterBank.fit(engine, SMALL, images, Seed(0))
    bank.write_codes(engine, images, out)
    assert (
        len(meter.downloads) == 2 * (2 + defaults.images.K_MEANS_STEPS) and not meter.cupy_launches
    )
    meter.reset()
    bank.write_codes(engine, images, out, mirrored=True)
    assert (meter.uploads, meter.downloads, meter.waits, len(meter.launches)) == ([], [], 0, 11)


def test_codes_ignore_other_samples_dimming_and_if_asked_mirroring(bank, monkeypatch):
    images = make_images(5, 5, SMALL.size) // 4 * 4
    plain, mirrored = (codes_of(CPU, bank, images, flag) for flag in (False, True))
    assert len(np.unique(plain, axis=0)) == 5 and (plain != mirrored).mean() > 0.5
    monkeypatch.setitem(filters.TILE_BYTES, "cpu", 1)
    np.testing.assert_array_equal(codes_of(CPU, bank, images // 4 + 900), plain)
    np.testing.assert_array_equal(codes_of(CPU, bank, images[..., ::-1], True), mirrored)


@pytest.mark.slow
def test_codes_tell_the_direction_of_stripes_of_any_phase():
    rng = np.random.default_rng(0)
    y, (downs, acrosses) = np.arange(60) % 3, np.indices((12, 12))
    phases = np.stack([downs, acrosses, downs + acrosses])[y] * 1.5 + rng.random((60, 1, 1)) * 7
    images = np.int16(8000 + 900 * np.sin(phases) + rng.normal(0, 500, phases.shape))[:, None]
    bank = FilterBank.fit(CPU, FilterPlan.for_images((12, 12), 1, 30), images[:30], Seed(0))
    for columns in bank.plan.code_slices:
        codes = codes_of(CPU, bank, images)[:, columns].astype(float)
        assert RidgeClassifier().fit(codes[:30], y[:30]).score(codes[30:], y[30:]) == 1


@pytest.mark.slow
@pytest.mark.parametrize(
    ("size", "n_channels"),
    [((1, 1), 1), ((2, 131), 2), ((8, 8), 1), ((5, 3), 300), ((224, 224), 3)],
)
def test_any_images_are_coded_within_the_plans_memory(size, n_channels):
    plan, images = FilterPlan.for_images(size, n_channels, 3), make_images(3, n_channels, size)
    images[0] = 5  # a blank
    out = np.empty((3, plan.n_codes), np.uint8)
    tracemalloc.start()
    bank = FilterBank.fit(CPU, plan, images, Seed(0))
    model, fitting = tracemalloc.get_traced_memory()
    tracemalloc.reset_peak()
    bank.write_codes(CPU, images, out)
    coding = tracemalloc.get_traced_memory()[1] - model
    tracemalloc.stop()
    assert fitting - model < plan.fitting_bytes(3) and coding < 3 * plan.working_bytes + 50_000
    loaded = FilterBank.from_state(bank.to_state(), size, n_channels)
    assert loaded.plan == plan
    np.testing.assert_array_equal(codes_of(CPU, loaded, images), out)


def test_spreading_keeps_the_sum_and_the_place(bank):
    values = np.random.default_rng(0).normal(size=(2, 3, SMALL.n_codes))
    pixels = bank.spread(values)
    assert pixels.shape == (2, 3, 7, 10, 5)
    np.testing.assert_allclose(pixels.sum(axis=(2, 3, 4)), values.sum(axis=2))
    top_right = np.eye(SMALL.n_codes)[2 * 64 + 5]
    plain, mirrored = (bank.spread(top_right, flag).sum(axis=2) for flag in (False, True))
    assert np.unravel_index(plain.argmax(), plain.shape) == (1, 8)
    np.testing.assert_allclose(mirrored, (plain + plain[:, ::-1]) / 2)


@pytest.mark.parametrize(
    "damage",
    [
        {"size": [3, 4]},
        {"size": [4, 2**20]},
        {"cells": [3, 1]},
        {"cells": [0, 1]},
        {"window": -3},
        {"n_inputs": 8},
        {"threshold": -1},
        {"reduction": None},
        {"filters": np.zeros((48, 20), np.int8)},
        {"filters": np.full((64, 20), -128, np.int8)},
        {"whitening": {"gains": np.full(20, np.nan, np.float32)}},
        {"whitening": {"softness": -1}},
        {"whitening": {"weights": np.zeros((20, 71), np.int8)}},
    ],
)
def test_a_damaged_state_is_refused(bank, damage):
    state = copy.deepcopy(bank.to_state())
    last = state["stages"][1]
    last |= {key: last[key] | new if type(new) is dict else new for key, new in damage.items()}
    with pytest.raises(ValueError, match="its "):
        FilterBank.from_state(state, SMALL.size, SMALL.n_channels)


@pytest.mark.parametrize(
    ("n_samples", "n_codes"),
    [(2, 512), (4000, 7680), (60_000, 4608), (100_000, 2560), (10**6, 1024)],
)
def test_the_codes_are_fewer_for_very_few_or_very_many_samples(n_samples, n_codes):
    assert FilterPlan.for_images((28, 28), 1, n_samples).n_codes == n_codes
