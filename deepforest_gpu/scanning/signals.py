"""Samples as the 14-bit integers that ferns read, and the planes that are made from those.

All of it is exact on either device. Saved models depend on every step.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from ..utils import Array, State, Upload, get_namespace, read_array, require, take
from .geometry import Pair
from .resizing import resized, sample_sizes

TOP_VALUE = 2**14 - 1  # so that two values less two others fit an int16
RANGE_QUANTILE = 0.001
ROUGHNESS_GAIN = 4  # steps are small, and their mean would lose its last bits
SEQUENCE_PLANES = 3  # of a channel: its values, its slope and its roughness


@dataclass(frozen=True)
class Signals:
    """Arrays of shape (n_samples, n_channels, height, width), with no missing value."""

    resized: Array  # at the common size
    native: Array | None = None  # sequences at their own rate, if any has another length
    lengths: Array | None = None  # int32 (n_samples,), of those; past it the last value repeats

    def __len__(self) -> int:
        return len(self.resized)

    def __getitem__(self, rows: NDArray[np.intp] | slice) -> Self:
        return self.map(lambda array: take(array, rows))

    def map(self, change: Upload) -> Self:
        parts = self.resized, self.native, self.lengths
        return type(self)(*(None if part is None else change(part) for part in parts))


@dataclass(frozen=True)
class SignalQuantizer:
    """Cuts each channel's range into even steps. Values beyond it are clipped."""

    lows: NDArray[np.float64]  # (n_channels,)
    spans: NDArray[np.float64]

    @classmethod
    def fit(cls, images: NDArray[Any]) -> Self:
        """The range is three times that of nearly all values, so outliers cost no resolution."""
        ends = np.zeros((2, images.shape[3]))
        for channel, values in enumerate(np.moveaxis(images, 3, 0)):
            if len(finite := values[np.isfinite(values)].astype(np.float64)):
                usual = np.quantile(finite, [RANGE_QUANTILE, 1 - RANGE_QUANTILE], method="nearest")
                ends[:, channel] = usual if usual[0] < usual[1] else (finite.min(), finite.max())
        low, high = ends.clip(-1e307, 1e307)
        span = np.where(high > low, high - low, np.maximum(np.abs(low), 1))
        return cls(low - span, 3 * span)

    def transform(self, images: Array, size: Pair, is_sequence: bool) -> Signals:
        """`images` is (n_samples, height, width, n_channels), with any padding of NaN."""
        arrays, sizes = get_namespace(images), sample_sizes(images)
        with np.errstate(over="ignore"):
            steps = (images - arrays.asarray(self.lows)) / arrays.asarray(self.spans / TOP_VALUE)
        steps = steps.clip(0, TOP_VALUE).astype(np.float32)
        common = _as_integers(resized(steps, sizes, size))
        if not is_sequence:
            return Signals(common)
        native = (
            common if (sizes == size).all() and steps.shape[2] == size[1] else _as_integers(steps)
        )
        return Signals(common, native, arrays.asarray(sizes[:, 1].astype(np.int32)))

    def to_state(self) -> State:
        return {"lows": self.lows, "spans": self.spans}

    @classmethod
    def from_state(cls, state: State, n_channels: int) -> Self:
        lows, spans = (read_array(state, key, np.float64, n_channels) for key in ("lows", "spans"))
        require(np.isfinite([lows, spans]).all() and (spans > 0).all(), "ranges")
        return cls(lows, spans)


def _as_integers(steps: Array) -> Array:
    """With channels first. A missing value takes the last before it in its row, or the first."""
    arrays = get_namespace(steps)
    steps = arrays.ascontiguousarray(arrays.rint(steps).transpose(0, 3, 1, 2))
    present = steps == steps
    if not present.all().item():
        rows, present = steps.reshape(-1, steps.shape[3]), present.reshape(-1, steps.shape[3])
        is_empty = ~present.any(axis=1)
        rows[:, 0] = arrays.where(is_empty, np.float32(TOP_VALUE // 2), rows[:, 0])
        present[:, 0] |= is_empty
        n_seen = present.reshape(-1).cumsum().reshape(rows.shape)
        places = arrays.maximum(n_seen - 1, n_seen[:, :1] - present[:, :1])
        steps = rows[present][places].reshape(steps.shape)
    return steps.astype(np.int16)


def n_planes(n_channels: int, is_sequence: bool) -> int:
    return n_channels * (SEQUENCE_PLANES if is_sequence else 1)


def padded_size(size: Pair, window: Pair, dilation: int) -> Pair:
    """Of the planes for one dilation, which give every value a window about it."""
    return size[0] + (window[0] - 1) * dilation, size[1] + (window[1] - 1) * dilation


def averaged_length(dilation: int) -> int:
    """How many values along an axis a tap reads the mean of."""
    return 1 << dilation.bit_length() - 1


def dilated_planes(
    values: Array, window: Pair, dilations: Sequence[int], is_sequence: bool
) -> Iterator[Array]:
    """Yields, for each dilation in ascending order, int16 (n_samples, n_planes, *padded_size).

    The edges are repeated. Values are averaged over the largest power of two within the dilation,
    so that a window's taps miss little between them. A sequence's planes are all channels' values,
    then their slopes, then their roughness: the mean size of their steps.
    """
    arrays, size = get_namespace(values), values.shape[2:]
    axes = [axis for axis in (0, 1) if window[axis] > 1]
    margins = [
        (window[axis] + 3) * dilations[-1] // 2 + 1 if axis in axes else 0 for axis in (0, 1)
    ]
    if is_sequence:
        margins[1] = (window[1] + 3) * dilations[-1] // 2 + 1
        axes = [1]
    smooth = arrays.pad(values, [(0, 0), (0, 0), *((margin,) * 2 for margin in margins)], "edge")
    if is_sequence:
        steps = arrays.abs(smooth[..., 1:] - smooth[..., :-1]).clip(0, TOP_VALUE // ROUGHNESS_GAIN)
        smooth = arrays.concatenate([smooth[..., :-1], steps * ROUGHNESS_GAIN], axis=1)
    box, n_channels = 1, values.shape[1]
    for dilation in dilations:
        while box < averaged_length(dilation):
            if 0 in axes:
                smooth = (smooth[:, :, :-box] + smooth[:, :, box:]) >> 1
            if 1 in axes:
                smooth = (smooth[..., :-box] + smooth[..., box:]) >> 1
            box *= 2
        height, width = padded_size(size, window, dilation)
        top, left = (
            margins[axis] - ((window[axis] - 1) * dilation + box - 1) // 2 * (axis in axes)
            for axis in (0, 1)
        )
        planes = smooth[:, :, top : top + height, left : left + width]
        if is_sequence:
            start = left - box // 2
            before, after = (
                smooth[:, :n_channels, :, at : at + width] for at in (start, start + box)
            )
            slopes = (after - before).clip(-(TOP_VALUE // 2), TOP_VALUE // 2)
            planes = arrays.concatenate(
                [planes[:, :n_channels], slopes, planes[:, n_channels:]], axis=1
            )
        yield arrays.ascontiguousarray(planes)
