"""The usual range of each channel, and whether a new recording or image is in other units."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from ... import defaults
from ...core import Array, Floats, State, on_device_of, read, read_array, to_host

MAX_MEASURED = 4096  # positions of a new recording or image


def ordinary_values(values: Floats) -> Floats:
    """Sorts a channel's values, less the missing ones and any far mark for "no data" at an end."""
    ordered = np.sort(values[np.abs(values) < 1e300])
    if len(ordered) and len(rest := ordered[(ordered > ordered[0]) & (ordered < ordered[-1])]):
        low, _, high = _usual(rest)
        if margin := defaults.positions.MARK_SPREADS * (high - low):
            ordered = ordered[(ordered >= rest[0] - margin) & (ordered <= rest[-1] + margin)]
    return ordered


def _usual(ordered: Floats) -> Floats:
    """The low end, the median and the high end of sorted values, whose tails do not count."""
    tail = int(defaults.positions.TAIL_SHARE * len(ordered))
    return ordered[[tail, len(ordered) // 2, -1 - tail]] if len(ordered) else np.full(3, np.nan)


@dataclass(frozen=True)
class ChannelRanges:
    """A channel that has no value has NaN."""

    lows: Floats
    centres: Floats
    highs: Floats
    are_whole: bool  # whether all values are whole numbers

    @classmethod
    def of_values(cls, values: Floats) -> Self:
        """`values` has shape (n_positions, n_channels)."""
        by_channel = list(map(ordinary_values, values.T))
        are_whole = all((own == np.rint(own)).all() for own in by_channel)
        lows, centres, highs = np.column_stack(list(map(_usual, by_channel)))
        return cls(lows, centres, highs, are_whole)

    @classmethod
    def of_input(cls, X: Array) -> Self:
        """Measures a grid of the positions of X, which has shape (height, width, n_channels)."""
        down = -(-len(X) // math.isqrt(MAX_MEASURED))
        across = -(-len(X[::down]) * X.shape[1] // MAX_MEASURED)
        with on_device_of(X):
            values = to_host(X[::down, ::across])
        return cls.of_values(np.asarray(values, np.float64).reshape(-1, X.shape[2]))

    @property
    def spreads(self) -> Floats:
        return self.highs - self.lows

    def far_channels(self, new: Self) -> NDArray[np.bool_]:
        """The channels that `new` has in other units. None has, unless most of them seem to.

        A narrow range shows nothing, since a part of a recording or an image may be calm or dark.
        The exception is fractions within ±1, where training had large whole numbers.
        """
        rules, varies = defaults.positions, (self.spreads > 0) & (new.spreads > 0)
        gaps = np.maximum(new.lows - self.highs, self.lows - new.highs)
        is_far = gaps > rules.FAR_SPREADS * self.spreads
        is_far |= new.spreads > rules.FAR_GAIN * self.spreads
        if self.are_whole and not new.are_whole:
            is_far |= (np.maximum(new.highs, -new.lows) <= 1) & (self.spreads > rules.FAR_GAIN)
        is_far &= varies
        return np.asarray(is_far & (2 * is_far.sum() > varies.sum()))

    def to_state(self) -> State:
        return dict(vars(self))

    @classmethod
    def from_state(cls, state: State, n_channels: int) -> Self:
        lows, centres, highs = (
            read_array(state, key, np.float64, n_channels) for key in ("lows", "centres", "highs")
        )
        return cls(lows, centres, highs, read(state, "are_whole", bool))
