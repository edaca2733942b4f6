"""Describes a sample by statistics of its windows, at several sizes, for forests to read.

They keep what leaf counts lose, such as the height of one rare peak. The windows are strided views
of the sample's values, of their differences, and of a sequence's spectrum.
"""

import math
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from ...core import (
    ALONE,
    Array,
    Floats,
    Peers,
    State,
    limits,
    read,
    read_array,
    require,
    slices,
    to_host,
)
from ...core.data.view import plane_windows
from ...engines import Engine, elementwise
from .layout import SampleLayout
from .signals import signal_buffer
from .summary_plan import DIFFERENCES, SPECTRA, VALUES, SummaryPlan

TILE_BYTES = {"cpu": 2**23, "cuda": 2**28}  # to stay within a cache, or to fill a GPU
WAVE_SIZE = 126  # is even, so that no cosine of a sixth of a turn lies halfway between two integers
SPECTRUM_GAIN = 180  # which brings the root of the greatest amplitude to 14 bits
WINDOW_FIELDS = (
    "items",
    *(f"{axis}_stride" for axis in ("sample", "plane", "down", "across", "line")),
    *("n_planes", "n_down", "n_across", "height", "width"),
)


@dataclass(frozen=True)
class WindowSummaries:
    """Turns samples into byte codes, in the order of the plan's grains.

    Samples are int16 (n_samples, n_planes, height, width) on the device, as `Signals.resized` is.
    Only the planes that keep the samples' levels are read.
    """

    plan: SummaryPlan
    lows: NDArray[np.int16]  # the range of each summary, in the samples that it was fitted on
    highs: NDArray[np.int16]

    @classmethod
    def fit(cls, engine: Engine, plan: SummaryPlan, signals: Array, peers: Peers = ALONE) -> Self:
        """Any other `peers` give further samples."""
        tiles = slices(len(signals), tile_size(engine, plan.working_bytes))
        seen = np.concatenate([to_host(summarize(engine, plan, signals[one])) for one in tiles])
        ends = np.concatenate(peers.all_gather([seen.min(axis=0), seen.max(axis=0)]))
        return cls(plan, ends.min(axis=0), ends.max(axis=0))

    def write_codes(self, engine: Engine, signals: Array, out: Array) -> None:
        """Fills `out`, uint8 (n_samples, n_codes), which may be some columns of a wider matrix."""
        ends = {"lows": engine.resident(self.lows), "highs": engine.resident(self.highs)}
        for tile in slices(len(signals), tile_size(engine, self.plan.working_bytes)):
            summaries = summarize(engine, self.plan, signals[tile])
            elementwise.code_summaries(
                engine, summaries.shape, cost=4, summaries=summaries, codes=out[tile], **ends
            )

    def spread(self, values: Floats, signals: NDArray[np.int16] | None = None) -> Floats:
        """Shares a value for each code, (..., n_codes), over the window of that code.

        The result is (..., height, width, n_channels), and has the same sum. Shares are even; or
        given the samples, for values of shape (n_samples, n_outputs, n_codes), they are greater
        where a sample stands out. A spectrum comes from the whole sequence.
        """
        layout, leading = self.plan.layout, values.shape[:-1]
        weights = np.ones(layout.size)
        if signals is not None:
            planes = signals[:, None, : layout.n_channels].astype(np.float64)
            weights = np.square(planes - planes.mean(axis=(3, 4), keepdims=True))
            weights += weights.mean(axis=(3, 4), keepdims=True) + 1
        images = np.zeros((*leading, layout.n_channels, *layout.size))
        for grain in self.plan.grains:
            shape = *leading, layout.n_channels, *grain.positions, -1
            by_window = values[..., grain.columns].reshape(shape).sum(axis=-1)
            positions = grain.positions
            if grain.source == SPECTRA:
                by_window, positions = by_window.sum(axis=-1, keepdims=True), (1, 1)
            downs, acrosses = map(_shares, layout.size, grain.stride, positions)
            images += downs.T @ (by_window / (downs @ weights @ acrosses.T)) @ acrosses
        return np.moveaxis(images * weights, -3, -1)

    def to_state(self) -> State:
        return {"n_grains": self.plan.n_grains, "lows": self.lows, "highs": self.highs}

    @classmethod
    def from_state(cls, state: State, layout: SampleLayout) -> Self:
        plan = SummaryPlan(layout, read(state, "n_grains", int))
        require(plan.n_grains > 0 and plan.n_codes <= limits.MAX_FEATURES, "summaries")
        lows, highs = (read_array(state, key, np.int16, plan.n_codes) for key in ("lows", "highs"))
        return cls(plan, lows, highs)


def summarize(engine: Engine, plan: SummaryPlan, signals: Array) -> Array:
    """Returns the statistics of the samples' windows, as the plan's `summaries`."""
    planes = {VALUES: signals[:, : plan.layout.n_channels]}
    for source in list(plan.sizes)[1:]:
        buffer = signal_buffer(len(signals), plan.layout.n_channels, plan.sizes[source])
        planes[source] = buffer.empty(engine.arrays)
        if source == SPECTRA:
            _write_spectra(engine, plan, planes[VALUES], planes[source])
            continue
        origin, pair = DIFFERENCES[source]
        grid = buffer.size // buffer.shape[3], buffer.shape[3]
        windows = describe_windows(plane_windows(planes[origin], pair, (1, 1)))
        elementwise.difference_windows(engine, grid, windows=windows, differences=planes[source])
    summaries = plan.summaries(len(signals)).empty(engine.arrays)
    for grain in plan.grains:
        view = plane_windows(planes[grain.source], grain.window, grain.stride)
        elementwise.summarize_windows(
            engine,
            (len(view), math.prod(view.shape[1:4])),
            cost=plan.n_statistics * (16 + math.prod(grain.window)),
            windows=describe_windows(view),
            summaries=summaries[:, grain.columns],
            n_statistics=plan.n_statistics,
        )
    return summaries


def _write_spectra(engine: Engine, plan: SummaryPlan, planes: Array, spectra: Array) -> None:
    frame, length, n_frequencies = plan.frame, planes.shape[3], spectra.shape[3]
    stride = max(1, (length - frame) // max(1, (length - 1) // frame))
    elementwise.measure_spectra(
        engine,
        (spectra.size // n_frequencies, n_frequencies),
        cost=1 + length // 8,
        windows=describe_windows(plane_windows(planes, (1, frame), (1, stride))),
        waves=engine.resident(_waves(frame), plan),
        spectra=spectra,
        n_frequencies=n_frequencies,
        gain=SPECTRUM_GAIN / math.sqrt(WAVE_SIZE * frame),
    )


@lru_cache(8)
def _waves(frame: int) -> NDArray[np.int16]:
    """The cosine and the sine of each frequency above zero, as (frame // 2, 2, frame)."""
    angles = 2 * np.pi * np.arange(frame) / frame
    turn = np.rint(WAVE_SIZE * np.array([np.cos(angles), np.sin(angles)])).astype(np.int16)
    places = np.outer(np.arange(1, frame // 2 + 1), np.arange(frame)) % frame
    return np.ascontiguousarray(turn[:, places].swapaxes(0, 1))


def describe_windows(view: Array) -> dict[str, Any]:
    """The fields of the kernels' struct PlaneWindows."""
    size = view.itemsize
    strides = [n_bytes // size for n_bytes in view.strides[:5]]
    return dict(zip(WINDOW_FIELDS, (view[0, 0, 0, 0, 0], *strides, *view.shape[1:]), strict=True))


def tile_size(engine: Engine, sample_bytes: int) -> int:
    """How many samples a stage works on at a time, if each needs so much working memory."""
    n_bytes = min(TILE_BYTES[engine.device.partition(":")[0]], engine.memory_budget / 4)
    return max(1, int(n_bytes // sample_bytes))


def _shares(length: int, stride: int, n_windows: int) -> Floats:
    """Each window's even share in each place of an axis, as (n_windows, length)."""
    offsets, window = (
        np.arange(length) - stride * np.arange(n_windows)[:, None],
        length - (n_windows - 1) * stride,
    )
    return np.asarray(((offsets >= 0) & (offsets < window)) / window)
