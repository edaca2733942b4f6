"""The kernels for positions give what plain NumPy and SciPy give, on both devices."""

import numpy as np
import pytest
from scipy import ndimage

from deepforest_gpu.core import to_host
from deepforest_gpu.encoders.positions import CodedTile, PlaneCoder, PlaneReader, Pyramid, cut_tiles
from deepforest_gpu.encoders.positions.planes import TOP_VALUE, padded
from deepforest_gpu.encoders.positions.quantizer import ChannelQuantizer
from deepforest_gpu.engines import CpuEngine


def quantizer_of(X, n_planes=None):
    pairs = np.stack([X[:, :-1], X[:, 1:]], axis=2).reshape(-1, 2, X.shape[2])
    return ChannelQuantizer.fit(pairs.astype(float), n_planes or X.shape[2])


def plain_layers(plane, n_scales):
    """Yields each scale's blur, and then its steepness, its two bends and their mean."""

    def signed_root(difference):
        return 2**13 + np.sign(difference) * np.sqrt(np.abs(difference) * 2**11)

    for scale in range(n_scales):
        step = max(1, 2**scale // 2)
        if scale:
            weights = np.zeros(2 * step + 1)
            weights[::step] = 0.25, 0.5, 0.25
            plane = np.floor(ndimage.convolve(plane, np.outer(weights, weights)) + 0.5)
        (a, above, b), (left, _, right), (c, below, d) = (
            [np.roll(plane, (-down, -across), (0, 1)) for across in (-step, 0, step)]
            for down in (-step, 0, step)
        )
        twist = (a + d - b - c) / 4
        hessian = np.array([[left + right - 2 * plane, twist], [twist, above + below - 2 * plane]])
        least, most = np.linalg.eigvalsh(hessian.transpose(2, 3, 0, 1)).transpose(2, 0, 1)
        yield from (plane, np.sqrt(np.hypot(right - left, below - above) * 2**13))
        yield from map(signed_root, (most, least, (most + least) / 2))


def test_a_cells_features_are_its_blurred_surroundings_and_their_shapes(engine, rng):
    plane, every = rng.integers(TOP_VALUE, size=(1, 9, 11)).astype(np.int16), [0, 1, 2]
    pyramid = Pyramid(2, 1, 0, {"values": every, "shapes": every, "textures": []}, 4, 3)
    coder, cells = PlaneCoder.even(pyramid), np.argwhere(np.ones((7, 8)))
    tile = CodedTile(engine, [coder], [engine.upload(plane)], (slice(2, 9), slice(0, 8)))
    table = engine.arrays.empty((len(cells), pyramid.n_columns), np.uint8)
    tile.gather(cells, np.arange(len(cells)), table)
    layers = np.array([*plain_layers(np.pad(plane[0] * 1.0, 20, "symmetric"), 3)])
    layer, down, across = pyramid.columns.T
    values = layers[layer, 22 + cells[:, :1] + down, 20 + cells[:, 1:] + across]
    wanted = np.searchsorted(coder.edges[0], np.rint(values))
    assert np.abs(to_host(table) - wanted).max() <= 1 and np.mean(to_host(table) == wanted) > 0.995


def test_padding_mirrors_a_plane_as_often_as_it_takes(engine):
    plane = np.arange(6, dtype=np.int16).reshape(1, 2, 3)
    found = padded(engine, engine.upload(plane), (slice(0, 2), slice(0, 3)), (5, 8))
    np.testing.assert_array_equal(
        to_host(found), np.pad(plane, [(0, 0), (5, 5), (8, 8)], "symmetric")
    )


def test_a_recordings_planes_are_statistics_of_its_cells(engine, rng):
    X = rng.normal(size=(1, 40, 2))
    quantizer = quantizer_of(X)
    found = to_host(PlaneReader(quantizer, 1, 4, 1).read(engine, X)).reshape(10, 2, 10)
    steps = np.pad(quantizer.planes(CpuEngine(1), X)[:, 0] * 1.0, [(0, 0), (1, 1)], "symmetric")
    into, out = np.diff(steps)[:, :-1], np.diff(steps)[:, 1:]
    cells, slope, bend = steps[:, 1:-1].reshape(2, 10, 4), into + out, out - into
    tests = slope > 0, bend > 0, (into > 0) != (out > 0)
    tests += (slope > 0) == (slope[::-1] > 0), (slope > 0) == (bend[::-1] > 0)
    sizes, shares = (
        np.reshape(one, (-1, 2, 10, 4)).mean(axis=3) for one in (np.abs([slope, bend]), tests)
    )
    wanted = [
        cells.mean(2),
        cells.min(2),
        cells.max(2),
        *np.sqrt(sizes * 2**13),
        *shares * TOP_VALUE,
    ]
    np.testing.assert_allclose(found, wanted, atol=0.51)


def test_values_keep_their_order_and_detail_whatever_their_type_or_their_outliers(engine, rng):
    X = rng.integers(256, size=(1, 300, 1), dtype=np.uint8)
    quantizer = quantizer_of(np.where(np.arange(300)[:, None] == 7, -9999.0, X))
    first, *others = (
        to_host(quantizer.planes(engine, engine.upload(X.astype(kind)))).ravel()
        for kind in (np.uint8, np.float32, np.float64)
    )
    assert all((one == first).all() for one in others)
    np.testing.assert_array_equal(
        *(np.unique(one, return_inverse=True)[1] for one in (first, X.ravel()))
    )


def test_a_short_gap_takes_its_neighbours_values_and_a_long_one_the_centre(engine):
    X = np.array([1, np.nan, 3, 9, *[np.nan] * 9, np.inf, 2.0, 3])[None, :, None]
    found = to_host(quantizer_of(X).planes(engine, engine.upload(X))).ravel()
    assert found[1] == found[14] and found[7] == found[3]
    assert found[8] == found[2] == 2**13 and found[13] == TOP_VALUE


def test_the_first_component_finds_one_smooth_band_among_noisy_ones(engine, rng):
    X = rng.normal(size=(30, 30, 40))
    X[:, 15:, 7] += 3
    quantizer = quantizer_of(X, 3)
    planes = to_host(quantizer.planes(engine, engine.upload(X)))
    assert np.corrcoef(planes[0].ravel(), X[..., 7].ravel())[0, 1] > 0.95
    assert quantizer.channel_gains(np.array([1.0, 0, 0])).argmax() == 7


@pytest.mark.parametrize(
    ("shape", "margin", "step"),
    [((70, 90), (9, 9), 1), ((500, 3), (9, 9), 1), ((1, 9001), (0, 40), 8)],
)
def test_tiles_cover_each_position_once_and_keep_to_their_area(shape, margin, step):
    covered = np.zeros(shape, int)
    for tile in cut_tiles(shape, margin, 1500, step):
        covered[tile.outer][tile.inner] += 1
        assert covered[tile.outer].size <= 1500 and tile.outer[1].start % step == 0
    assert (covered == 1).all()


def test_a_channel_as_wide_as_float32_needs_no_subnormal_factor(rng):
    """A GPU would read such a factor as zero. Rasters often mark gaps with the least float32."""
    X = np.where(rng.random((9, 20, 1)) < 0.2, np.finfo(np.float32).min, np.float32(1))
    quantizer = quantizer_of(X)
    assert quantizer.factors[0] >= np.finfo(np.float32).tiny
    planes = quantizer.planes(CpuEngine(1), X)
    np.testing.assert_array_equal(planes[0] == 2**13, X[..., 0] == 1)
