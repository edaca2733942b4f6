"""Samples as the 14-bit integers that ferns read, and the planes that are made from those.

kernels/elementwise/signals.h does each step, exactly and on either device.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np
from numpy.typing import NDArray

from ...core import Array, Buffer, State, Upload, read, read_array, require, to_host
from ...engines import Engine, Rows, elementwise, take_rows
from .brightness import relative_brightness
from .geometry import Pair
from .layout import SampleLayout
from .levels import sample_levels, unpadded_sizes

TOP_VALUE = 2**14 - 1  # so that two values less two others fit an int16
RANGE_QUANTILES = 0, 0.05, 0.5, 0.95, 1
GAIN = 1024  # steps for each doubling of the distance, so that the last step lies 128 units away
SEQUENCE_PLANES = 3  # of a channel: its values, its slope and its roughness


@dataclass(frozen=True)
class Signals:
    """Arrays of shape (n_samples, n_planes, height, width), with no missing value."""

    resized: Array  # at the common size
    native: Array = None  # sequences at their own rate, if any has another length
    lengths: Array | None = None  # int32, of each `native` sequence, whose last value then repeats

    def __len__(self) -> int:
        return len(self.resized)

    def take(self, engine: Engine, rows: Rows) -> Self:
        if isinstance(rows, slice) and rows.indices(len(self)) == (0, len(self), 1):
            return self
        return self.map(lambda array: take_rows(engine, array, rows))

    def map(self, change: Upload) -> Self:
        parts = self.resized, self.native, self.lengths
        return type(self)(*(None if part is None else change(part) for part in parts))


@dataclass(frozen=True)
class SignalQuantizer:
    """Gives each channel two planes, both of `asinh((value - origin) / unit)`.

    That is even near the origin and logarithmic far from it, so extreme values cost the others no
    detail. The first plane's origin and unit are the training set's, so it keeps a sample's level.
    The second's are the sample's own, so it keeps only the shape.

    With `is_even`, as older releases saved it, there is one plane, whose steps are each one unit.
    """

    origins: NDArray[np.float64]  # (n_channels,)
    units: NDArray[np.float64]
    is_even: bool = False
    brightness: float = 0.0  # to which each image is first brought, unless it is 0

    @classmethod
    def fit(cls, images: NDArray[np.uint8 | np.floating]) -> Self:
        """The origin is the median, and the unit is the range of all but the extreme values."""
        origins, units = np.zeros(images.shape[3]), np.ones(images.shape[3])
        for channel, values in enumerate(np.moveaxis(images, 3, 0)):
            if len(finite := values[np.isfinite(values)]):
                ranks = np.rint(np.multiply(RANGE_QUANTILES, len(finite) - 1)).astype(np.intp)
                wide = finite.astype(np.result_type(finite, np.float32))  # bytes sort slowly
                found = np.sort(wide)[ranks].astype(np.float64)
                least, low, median, high, most = found.clip(-1e307, 1e307)
                origins[channel] = median
                units[channel] = high - low or most - least or max(abs(median), 1)
        return cls(origins, units)

    def transform(self, engine: Engine, layout: SampleLayout, size: Pair, X: Array) -> Signals:
        """Quantises samples on the device, which may be padded with NaN, at the common `size`.

        Sequences also get `lengths` on the host, and `native` values as long as the longest.
        """
        images = layout.for_shape(X.shape[1:]).as_images(X)
        sizes = unpadded_sizes(engine, images) if layout.has_padding else None
        levels = None if self.is_even else sample_levels(engine, images, sizes)
        quantize = partial(self._quantize, engine, images, sizes, levels)
        resized = quantize(size, stretches=True)
        if not layout.is_sequence:
            return Signals(resized)
        lengths = np.full(len(images), images.shape[2], np.int32)
        if sizes is not None:
            lengths[:] = np.maximum(to_host(sizes)[:, 1], 1)
        if (lengths == size[1]).all():
            return Signals(resized, resized, lengths)
        return Signals(resized, quantize((1, int(lengths.max())), stretches=False), lengths)

    def resized(self, engine: Engine, layout: SampleLayout, size: Pair, X: Array) -> Array:
        """What `transform` gives at the common size, without a sequence's copy at its own rate."""
        images = layout.for_shape(X.shape[1:]).as_images(X)
        as_images = SampleLayout("HWC", images.shape[1:], layout.has_padding)
        return self.transform(engine, as_images, size, images).resized

    def _quantize(
        self,
        engine: Engine,
        images: Array,
        sizes: Array,
        levels: Array,
        size: Pair,
        stretches: bool,
    ) -> Array:
        """Quantises images. A missing value takes the previous one in its row, or the first."""
        count = images.shape[3] * (1 if self.is_even else 2)
        signals = signal_buffer(len(images), count, size).empty(engine.arrays)
        elementwise.quantize_signals(
            engine,
            _lines(signals),
            cost=4,
            images=images,
            sizes=sizes,
            origins=engine.resident(self.origins),
            units=engine.resident(self.units),
            levels=levels,
            brightness=relative_brightness(
                engine, levels, self.origins, self.units, self.brightness
            ),
            gain=GAIN,
            signals=signals,
            height=size[0],
            width=size[1],
            stretches=stretches,
        )
        if images.dtype.kind == "f":
            n_lines, width = _lines(signals)
            elementwise.fill_gaps(engine, n_lines, cost=width, signals=signals, width=width)
        return signals

    def to_state(self) -> State:
        return dict(vars(self))

    @classmethod
    def from_state(cls, state: State, n_channels: int) -> Self:
        origins = read_array(state, "origins", np.float64, n_channels)
        units = read_array(state, "units", np.float64, n_channels)
        require(np.isfinite([origins, units]).all() and (units > 0).all(), "ranges")
        is_even, brightness = read(state, "is_even", bool), read(state, "brightness", float)
        require(brightness == 0 or (0 < brightness < np.inf and not is_even), "ranges")
        return cls(origins, units, is_even, brightness)


def signal_buffer(n_samples: int, n_planes: int, size: Pair) -> Buffer:
    """Declares an array of quantised samples, or of planes that are made from them."""
    return Buffer((n_samples, n_planes, *size), np.int16)


def _lines(signals: Array) -> Pair:
    """The grid of a kernel that writes these signals: the number of lines, and their width."""
    return signals.size // signals.shape[3], signals.shape[3]


def n_planes(n_channels: int, is_sequence: bool) -> int:
    return n_channels * (SEQUENCE_PLANES if is_sequence else 1)


def padded_size(size: Pair, window: Pair, dilation: int) -> Pair:
    """The size of the planes for one dilation, which leaves room for a window on each value."""
    return size[0] + (window[0] - 1) * dilation, size[1] + (window[1] - 1) * dilation


def averaged_length(dilation: int) -> int:
    """How many values along an axis a tap reads the mean of."""
    return 1 << dilation.bit_length() - 1


def dilated_planes(
    engine: Engine, values: Array, window: Pair, dilations: Sequence[int], is_sequence: bool
) -> Iterator[Array]:
    """Yields, for each dilation in ascending order, int16 (n_samples, n_planes, *padded_size).

    The edges are repeated. Values are averaged over the largest power of two within the dilation,
    so that a window's taps miss little between them. A sequence's planes are all channels' values,
    then their slopes, then their roughness: the mean size of their steps.
    """
    (n_samples, n_channels), size = values.shape[:2], values.shape[2:]
    is_smoothed = window[0] > 1, window[1] > 1 or is_sequence
    margins = [((window[axis] + 3) * dilations[-1] // 2 + 1) * is_smoothed[axis] for axis in (0, 1)]
    smooth, box = _padded(engine, values, margins, is_sequence), 1
    count = n_planes(n_channels, is_sequence)
    for dilation in dilations:
        while box < averaged_length(dilation):
            smooth = _smoothed(engine, smooth, box * is_smoothed[0], box * is_smoothed[1])
            box *= 2
        height, width = padded_size(size, window, dilation)
        top, left = (
            margins[axis] - ((window[axis] - 1) * dilation + box - 1) // 2 * is_smoothed[axis]
            for axis in (0, 1)
        )
        planes = signal_buffer(n_samples, count, (height, width)).empty(engine.arrays)
        elementwise.cut_planes(
            engine,
            _lines(planes),
            smooth=smooth,
            planes=planes,
            n_channels=n_channels,
            smooth_height=smooth.shape[2],
            smooth_width=smooth.shape[3],
            top=top,
            left=left,
            height=height,
            width=width,
            slope_span=box * is_sequence,
        )
        yield planes


def _padded(engine: Engine, values: Array, margins: Sequence[int], is_sequence: bool) -> Array:
    """Repeats the edges. A sequence also gets planes of the steps between its values."""
    n_samples, n_channels, height, width = values.shape
    size = height + 2 * margins[0], width + 2 * margins[1] - is_sequence
    padded = signal_buffer(n_samples, n_channels * (1 + is_sequence), size).empty(engine.arrays)
    elementwise.pad_signals(
        engine,
        _lines(padded),
        signals=values,
        padded=padded,
        n_channels=n_channels,
        n_planes=padded.shape[1],
        height=height,
        width=width,
        top=margins[0],
        left=margins[1],
        padded_height=size[0],
        padded_width=size[1],
    )
    return padded


def _smoothed(engine: Engine, signals: Array, down: int, across: int) -> Array:
    height, width = signals.shape[2] - down, signals.shape[3] - across
    smooth = signal_buffer(len(signals), signals.shape[1], (height, width)).empty(engine.arrays)
    elementwise.smooth_signals(
        engine,
        _lines(smooth),
        signals=signals,
        smooth=smooth,
        height=height,
        width=width,
        down=down,
        across=across,
    )
    return smooth
