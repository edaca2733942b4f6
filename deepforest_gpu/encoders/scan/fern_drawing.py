"""Draws ferns at random. Only their thresholds come from the data, and nothing from the labels."""

import math

import numpy as np
from numpy.typing import NDArray

from ... import defaults
from ...core import Array, Buffer, Seed, to_host
from ...core.trees import Ferns, FernSpec
from ...engines import Engine, elementwise
from ...engines.operations import draw_keys
from .geometry import Pair
from .layout import SampleLayout
from .signals import n_planes

N_WINDOWS = elementwise.TRIED_WINDOWS  # that each test is tried on, to find its threshold
TEST_BYTES = 1216  # an estimate of NumPy's arrays, to draw one test's taps


def _trial_buffers(spec: FernSpec) -> tuple[Buffer, Buffer]:
    """The value of each test on each of its windows, and a random key for each of those."""
    values = Buffer((spec.n_ferns * spec.depth, N_WINDOWS), np.int16)
    return values, Buffer((values.size,), np.uint64)


def trial_bytes(spec: FernSpec) -> int:
    """The memory that `draw_ferns` takes. A window needs keys for its sample, row and column."""
    values, keys = _trial_buffers(spec)
    return values.n_bytes + 3 * keys.n_bytes + values.shape[0] * TEST_BYTES


def draw_ferns(
    engine: Engine,
    spec: FernSpec,
    window: Pair,
    layout: SampleLayout,
    planes: Array,
    size: Pair,
    widths: Array | None,
    seed: Seed,
) -> Ferns:
    """Draws ferns, with thresholds from the `planes` of samples of that size or those widths."""
    shape = spec.n_ferns, spec.depth
    is_image = not layout.is_sequence
    is_single = _chance(seed.child("single"), defaults.scans.SINGLE_TAP_SHARES[is_image], shape)
    n_taps = np.where(is_single & (spec.max_taps == 2) | (math.prod(window) < 2), 1, spec.max_taps)
    # Each pair of taps is two different places. Taps that are not used repeat one, and cancel.
    firsts = _below(seed.child("firsts"), math.prod(window), (*shape, 2))
    gaps = 1 + _below(seed.child("gaps"), max(1, math.prod(window) - 1), (*shape, 2))
    gaps[..., 1] *= n_taps == 4
    places = np.stack([firsts, (firsts + gaps) % math.prod(window)], axis=-1).reshape(*shape, 4)
    tap_planes = _draw_planes(shape, layout, planes.shape[1], n_taps, seed)
    taps = np.stack([tap_planes, *np.divmod(places, window[1])], axis=-1)
    parts = taps.reshape(*shape, -1), np.zeros((*shape, 1), int), n_taps[..., None]
    tests = engine.upload(np.concatenate(parts, axis=-1).astype(np.int16, order="C"))
    value_buffer, key_buffer = _trial_buffers(spec)
    values = value_buffer.empty(engine.arrays)

    def draws(name: str) -> Array:
        return draw_keys(engine, seed.child(name), key_buffer.empty(engine.arrays))

    elementwise.try_tests(
        engine,
        values.shape,
        cost=8,
        planes=planes,
        widths=widths,
        tests=tests,
        samples=draws("samples"),
        downs=draws("down") if size[0] > 1 else None,
        acrosses=draws("across"),
        values=values,
        sample_stride=math.prod(planes.shape[1:]),
        plane_stride=math.prod(planes.shape[2:]),
        row_stride=planes.shape[3],
        dilation=spec.dilation,
        n_samples=len(planes),
        height=size[0],
        width=size[1],
    )
    elementwise.choose_thresholds(engine, len(values), cost=N_WINDOWS, values=values, tests=tests)
    return Ferns(spec, to_host(tests))


def _draw_planes(
    shape: tuple[int, int], layout: SampleLayout, count: int, n_taps: NDArray[np.int64], seed: Seed
) -> NDArray[np.int64]:
    """Draws each tap's plane among `count`, as (n_ferns, depth, 4).

    A test reads one kind of plane, such as slopes, and either the samples' levels or their shapes.
    In an image, and where there are no planes of shapes, all of a fern's tests choose alike.
    """
    by_fern, n_channels = (shape[0], 1), layout.n_channels
    n_signals = count // n_planes(1, layout.is_sequence)
    has_shapes = n_signals > n_channels
    choices = shape if has_shapes and layout.is_sequence else by_fern
    share = defaults.scans.SHAPE_SHARES[not layout.is_sequence] * has_shapes
    firsts = _chance(seed.child("shapes"), share, choices)[..., None] * n_channels
    # Channels are dealt out in turn, so that few ferns still cover all channels.
    dealt = (np.arange(shape[0]) + _below(seed.child("start"), n_channels, (1,))) % n_channels
    is_mixed = _chance(seed.child("mixed"), defaults.scans.MIXED_CHANNEL_SHARE, by_fern)
    channels = np.where(is_mixed, _below(seed.child("channels"), n_channels, shape), dealt[:, None])
    tap_channels = channels[..., None].repeat(4, axis=-1)
    if not layout.is_sequence:  # an image's channels are colours, whose differences mean something
        is_across = _chance(seed.child("colours"), defaults.scans.COLOUR_DIFFERENCE_SHARE, shape)
        others = _below(seed.child("others"), n_channels, shape)
        tap_channels[..., 1] = np.where(is_mixed & is_across & (n_taps > 1), others, channels)
        return np.asarray(firsts + tap_channels)
    ends = np.cumsum(defaults.scans.PLANE_SHARES) * 2**20 / sum(defaults.scans.PLANE_SHARES)
    kinds = np.searchsorted(ends, _below(seed.child("kinds"), 2**20, choices), side="right")
    return np.asarray(kinds[..., None] * n_signals + firsts + tap_channels)


def _below(seed: Seed, bound: int, shape: tuple[int, ...]) -> NDArray[np.int64]:
    return (seed.keys(math.prod(shape)) >> 1).astype(np.int64).reshape(shape) % bound


def _chance(seed: Seed, probability: float, shape: tuple[int, ...]) -> NDArray[np.bool_]:
    return _below(seed, 2**20, shape) < probability * 2**20
