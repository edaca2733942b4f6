"""Draws ferns at random. Only their thresholds come from the data, and nothing from the labels."""

import math
from collections.abc import Iterable, Sequence
from functools import cache
from itertools import accumulate, pairwise, starmap
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ... import defaults
from ...core import Array, Buffer, Seed, to_host
from ...core.trees import Ferns, FernSpec
from ...engines import Engine, elementwise
from ...engines.operations import draw_keys
from .geometry import Pair
from .layout import SampleLayout

N_WINDOWS = elementwise.TRIED_WINDOWS  # that each test is tried on, to find its threshold
TEST_BYTES = 320  # an estimate of NumPy's arrays, to draw one test's taps


class SetPlanes(NamedTuple):
    """What one set of ferns reads of some samples."""

    number: int  # of the set
    planes: Array
    size: Pair  # of the samples
    widths: Array | None  # of each sample, if they differ


def _trial_buffers(specs: Sequence[FernSpec]) -> tuple[Buffer, Buffer]:
    """The value of each test on each of its windows, and the random keys that the sets share."""
    counts = [spec.n_ferns * spec.depth for spec in specs]
    return Buffer((sum(counts), N_WINDOWS), np.int16), Buffer((max(counts) * N_WINDOWS,), np.uint64)


def trial_bytes(specs: Sequence[FernSpec]) -> int:
    """The memory that `draw_ferns` takes. A window needs keys for its sample, row and column."""
    values, keys = _trial_buffers(specs)
    return values.n_bytes + 3 * keys.n_bytes + values.shape[0] * TEST_BYTES


def draw_ferns(
    engine: Engine,
    specs: Sequence[FernSpec],
    window: Pair,
    layout: SampleLayout,
    n_signals: int,
    trials: Iterable[SetPlanes],
    seed: Seed,
) -> list[Ferns]:
    """Draws a set of ferns for each spec, with thresholds from that set's planes in `trials`.

    `n_signals` is the number of planes in a quantised sample.
    """
    tests = engine.upload(_draw_tests(specs, window, layout, n_signals, seed))
    ends = accumulate((spec.n_ferns * spec.depth for spec in specs), initial=0)
    rows, (value_buffer, key_buffer) = list(starmap(slice, pairwise(ends))), _trial_buffers(specs)
    values = value_buffer.empty(engine.arrays)

    @cache
    def draws(name: str) -> Array:
        return draw_keys(engine, seed.child(name), key_buffer.empty(engine.arrays))

    for number, planes, size, widths in trials:
        elementwise.try_tests(
            engine,
            (own := values[rows[number]]).shape,
            cost=8,
            planes=planes,
            widths=widths,
            tests=tests[rows[number]],
            samples=draws("samples"),
            downs=draws("down") if size[0] > 1 else None,
            acrosses=draws("across"),
            values=own,
            sample_stride=math.prod(planes.shape[1:]),
            plane_stride=math.prod(planes.shape[2:]),
            row_stride=planes.shape[3],
            dilation=specs[number].dilation,
            n_samples=len(planes),
            height=size[0],
            width=size[1],
        )
    elementwise.choose_thresholds(engine, len(values), cost=N_WINDOWS, values=values, tests=tests)
    found = to_host(tests)
    return [
        Ferns(spec, found[own].reshape(spec.n_ferns, spec.depth, -1))
        for spec, own in zip(specs, rows, strict=True)
    ]


def _draw_tests(
    specs: Sequence[FernSpec], window: Pair, layout: SampleLayout, n_signals: int, seed: Seed
) -> NDArray[np.int16]:
    """Returns all the ferns' tests as rows of FernTest, with thresholds of 0."""
    counts = [spec.n_ferns for spec in specs]
    ferns = np.arange(sum(counts)).repeat(np.repeat([spec.depth for spec in specs], counts))
    most = np.repeat([spec.max_taps for spec in specs], counts)[ferns]
    share, n_places = defaults.scans.SINGLE_TAP_SHARES[not layout.is_sequence], math.prod(window)
    is_single = _chance(seed.child("single"), share, len(ferns))
    n_taps = np.where(is_single & (most == 2) | (n_places < 2), 1, most)
    # Each pair of taps is two different places. Taps that are not used repeat one, and cancel.
    firsts = _below(seed.child("firsts"), n_places, 2 * len(ferns))
    gaps = 1 + _below(seed.child("gaps"), max(1, n_places - 1), 2 * len(ferns))
    gaps[1::2] *= n_taps == 4
    places = np.column_stack([firsts, (firsts + gaps) % n_places]).reshape(-1, 4)
    planes = _draw_planes(ferns, layout, n_signals, n_taps, seed)
    taps = np.stack([planes, *np.divmod(places, window[1])], axis=-1).reshape(len(ferns), -1)
    return np.column_stack([taps, 0 * n_taps, n_taps]).astype(np.int16, order="C")


def _draw_planes(
    ferns: NDArray[np.intp],
    layout: SampleLayout,
    n_signals: int,
    n_taps: NDArray[np.int64],
    seed: Seed,
) -> NDArray[np.int64]:
    """Draws each tap's plane, as (n_tests, 4). `ferns` has the number of each test's fern.

    A test reads one kind of plane, such as slopes, and either the samples' levels or their shapes.
    In an image, and where there are no planes of shapes, all of a fern's tests choose alike.
    """
    count, n_channels = len(ferns), layout.n_channels
    has_shapes = n_signals > n_channels
    choosers = slice(None) if has_shapes and layout.is_sequence else ferns
    share = defaults.scans.SHAPE_SHARES[not layout.is_sequence] * has_shapes
    firsts = _chance(seed.child("shapes"), share, count)[choosers, None] * n_channels
    # Channels are dealt out in turn, so that few ferns still cover all channels.
    dealt = (ferns + _below(seed.child("start"), n_channels, 1)) % n_channels
    is_mixed = _chance(seed.child("mixed"), defaults.scans.MIXED_CHANNEL_SHARE, count)[ferns]
    channels = np.where(is_mixed, _below(seed.child("channels"), n_channels, count), dealt)
    tap_channels = channels[:, None].repeat(4, axis=1)
    if not layout.is_sequence:  # an image's channels are colours, whose differences mean something
        is_across = _chance(seed.child("colours"), defaults.scans.COLOUR_DIFFERENCE_SHARE, count)
        others = _below(seed.child("others"), n_channels, count)
        tap_channels[:, 1] = np.where(is_mixed & is_across & (n_taps > 1), others, channels)
        return np.asarray(firsts + tap_channels)
    ends = np.cumsum(defaults.scans.PLANE_SHARES) * 2**20 / sum(defaults.scans.PLANE_SHARES)
    kinds = np.searchsorted(ends, _below(seed.child("kinds"), 2**20, count), side="right")
    return np.asarray(kinds[choosers, None] * n_signals + firsts + tap_channels)


def _below(seed: Seed, bound: int, count: int) -> NDArray[np.int64]:
    return (seed.keys(count) >> 1).astype(np.int64) % bound


def _chance(seed: Seed, probability: float, count: int) -> NDArray[np.bool_]:
    return _below(seed, 2**20, count) < probability * 2**20
