"""Turns the channels of a recording or an image into planes of 14-bit integers."""

import math
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import eigh
from threadpoolctl import threadpool_limits

from ... import defaults
from ...core import Array, Floats, State, read_array, require
from ...engines import CpuEngine, Engine, elementwise
from .planes import TOP_VALUE
from .ranges import ChannelRanges, ordinary_values

HALF_RANGE, TOP_WEIGHT = TOP_VALUE / 2, 2**14


@dataclass(frozen=True)
class ChannelQuantizer:
    """See QuantizeChannels and MixChannels, in kernels/elementwise/position_inputs.h."""

    centres: Floats
    factors: Floats
    gains: NDArray[np.float32]
    ranges: ChannelRanges  # in training
    # If there are too many channels, the planes are these weighted sums of them.
    weights: NDArray[np.int16] | None = None  # (n_planes, n_channels)
    plane_gains: NDArray[np.float32] | None = None

    @classmethod
    def fit(cls, pairs: Floats, n_planes: int) -> Self:
        """`pairs`, of shape (n_pairs, 2, n_channels), has the values of neighbouring positions."""
        centres, spreads, extents = np.array([_measure(one) for one in pairs[:, 0].T]).T
        gains = (HALF_RANGE * np.log(2) / np.arcsinh(extents)).astype(np.float32)
        plain = cls(centres.copy(), 1 / spreads, gains, ChannelRanges.of_values(pairs[:, 0]))
        if n_planes == len(centres):
            return plain
        values = plain.planes(CpuEngine(1), pairs) - HALF_RANGE
        weights = _smooth_components(values[:, :, 0], values[:, :, 1], n_planes)
        sums = weights.astype(np.float64) @ np.rint(values[:, :, 0])  # exact, on any machine
        plane_gains = HALF_RANGE / np.maximum(2 * np.abs(sums).max(axis=1), 1)
        return replace(plain, weights=weights, plane_gains=plane_gains.astype(np.float32))

    def in_units_of(self, new: ChannelRanges, channels: NDArray[np.bool_]) -> Self:
        """The quantiser that takes those channels' new ranges for the ones that it knows."""
        with np.errstate(all="ignore"):
            factors = self.factors * self.ranges.spreads / new.spreads
            centres = new.lows + (self.centres - self.ranges.lows) * self.factors / factors
        return replace(
            self,
            centres=np.where(channels, centres, self.centres),
            factors=np.where(channels, factors, self.factors),
        )

    @property
    def n_channels(self) -> int:
        return len(self.centres)

    @property
    def n_planes(self) -> int:
        return self.n_channels if self.weights is None else len(self.weights)

    @cached_property
    def _settings(self) -> dict[str, NDArray[Any]]:
        wide = {"centres": self.centres, "factors": self.factors}
        narrow = {name: one.clip(-1e38, 1e38).astype(np.float32) for name, one in wide.items()}
        return {f"wide_{name}": one for name, one in wide.items()} | narrow | {"gains": self.gains}

    def planes(self, engine: Engine, X: Array, out: Array = None) -> Array:
        """From (height, width, n_channels) on the device to int16 (n_planes, height, width).

        `out` may be some lines of larger planes.
        """
        height, width, n_channels = X.shape
        if out is None:
            out = engine.arrays.empty((self.n_planes, height, width), np.int16)
        values = by_position = out.reshape(len(out), -1).T
        if self.weights is not None:
            values = engine.arrays.empty((height * width, n_channels), np.int16)
        settings = {name: engine.resident(one) for name, one in self._settings.items()}
        elementwise.quantize_channels(
            engine, values.shape, cost=8, images=X[None], values=values, **settings
        )
        if self.weights is not None and self.plane_gains is not None:
            elementwise.mix_channels(
                engine,
                by_position.shape,
                cost=n_channels,
                values=values,
                weights=engine.resident(self.weights),
                gains=engine.resident(self.plane_gains),
                components=by_position,
                n_channels=n_channels,
            )
        return out

    def channel_gains(self, plane_gains: Floats) -> Floats:
        """Shares each plane's gain among its channels, by their squared weights."""
        if self.weights is None:
            return plane_gains
        squares = self.weights.astype(np.float64) ** 2
        return np.asarray(plane_gains / np.maximum(squares.sum(axis=1), 1) @ squares)

    def to_state(self) -> State:
        return {one.name: getattr(self, one.name) for one in fields(self)} | {
            "ranges": self.ranges.to_state()
        }

    @classmethod
    def from_state(cls, state: State, n_channels: int) -> Self:
        centres, factors = (
            read_array(state, key, np.float64, n_channels) for key in ("centres", "factors")
        )
        gains, weights, plane_gains = read_array(state, "gains", np.float32, n_channels), None, None
        if state["weights"] is not None:
            weights = read_array(state, "weights", np.int16, None, n_channels)
            plane_gains = read_array(state, "plane_gains", np.float32, len(weights))
            require(len(weights) and (np.abs(plane_gains) < 1e9).all(), "components")
        require(np.isfinite([centres, factors]).all() and (np.abs(gains) < 1e9).all(), "channels")
        ranges = ChannelRanges.from_state(state["ranges"], n_channels)
        return cls(centres, factors, gains, ranges, weights, plane_gains)


def _measure(values: Floats) -> tuple[float, float, float]:
    """A channel's centre, its spread, and how many spreads from the centre its steps must reach."""
    ordered = ordinary_values(values)
    if not len(ordered):
        return 0, 1, 1
    tail = int(defaults.positions.TAIL_SHARE * len(ordered))
    centre, extent = ordered[len(ordered) // 2], ordered[-1] - ordered[0]
    spread = max(ordered[-1 - tail] - ordered[tail] or extent or 1, 1e-300)
    if spread < 2.0**129:  # as that of any float32 is. Its inverse must not be subnormal on a GPU
        spread = min(spread, 2.0**125)
    spread = math.ldexp(1, math.frexp(spread)[1])
    low, high = defaults.positions.EXTENTS
    return centre, spread, float(np.clip(2 * min(extent, spread * high) / spread, low, high))


def _smooth_components(first: Floats, second: Floats, n_components: int) -> NDArray[np.int16]:
    """The weighted sums of channels that vary most, against how they differ between neighbours.

    This is the minimum noise fraction of Green and others (1988). Unlike principal components, it
    finds one telling band among many that hold only noise.
    """
    with threadpool_limits(1):  # so that no sum depends on the number of threads
        total, noise = np.cov(first, bias=True), np.cov(first - second, bias=True)
        floor = defaults.positions.NOISE_FLOOR * np.diag(total) + 1
        vectors = eigh(total, noise + np.diag(floor))[1][:, : -n_components - 1 : -1].T
    largest = np.take_along_axis(vectors, np.abs(vectors).argmax(axis=1)[:, None], axis=1)
    return np.ascontiguousarray(np.rint(vectors / largest * TOP_WEIGHT), np.int16)
