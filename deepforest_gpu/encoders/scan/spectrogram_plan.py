"""The sizes of a spectrogram, and the tables that make it. Saved models depend on every rule."""

import math
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from ... import defaults
from ...core import Buffer, Floats, State, read, require
from .layout import SampleLayout

TABLE_ONE = 2**20  # as in kernels/elementwise/spectrogram.h
# The frequency, in turns in a frame, below which bands are evenly spaced. Above it they widen in
# proportion. For speech that is about 700 Hz, as on the mel scale.
KNEE = 22
FRAMES = [2**power for power in range(3, 15)]


class Weights(NamedTuple):
    """What the kernel WeighRows takes."""

    weights: NDArray[np.int32]
    runs: NDArray[np.int32]

    @classmethod
    def of(cls, floats: Floats) -> Self:
        is_used = (weights := _table(floats)) != 0
        ends = weights.shape[1] - is_used[:, ::-1].argmax(axis=1)
        return cls(weights, np.column_stack([is_used.argmax(axis=1), ends]).astype(np.int32))


class Tables(NamedTuple):
    turn: NDArray[np.int32]  # the cosine and the sine at each step of a frame
    order: NDArray[np.int32]  # the numbers up to half a frame, each with its bits reversed
    bands: Weights  # a triangle over the frequencies for each
    cepstra: Weights  # a cosine over the bands for each


@dataclass(frozen=True)
class Spectrogram:
    """How each channel of a sequence becomes a map of the power in some bands, frame by frame.

    The powers are logarithms, and relative to the channel's greatest, so its level does not matter.
    """

    frame: int  # the values in one, a power of two
    hop: int  # from one frame to the next
    n_bands: int
    n_cepstra: int = 0  # if any, the map has so many terms of the bands' cosine transform instead
    gate: float = 0.0  # frames at either end are dropped if they have less of the greatest power

    @classmethod
    def for_length(cls, length: int) -> Self:
        frame = defaults.sound.frame(length)
        return cls(frame, defaults.sound.hop(frame), defaults.sound.n_bands(frame))

    @property
    def tables(self) -> Tables:
        return _tables(self.frame, self.n_bands, self.n_cepstra)

    def n_frames(self, length: int) -> int:
        """The most in a sequence of that length. The first is centred on its first value."""
        return -(-length // self.hop)

    def n_slots(self, length: int) -> int:
        """A sequence of that length takes the room of so many frames, with its margins."""
        return self.n_frames(length + self.frame)

    def map_layout(self, layout: SampleLayout) -> SampleLayout:
        """The layout of the maps of such sequences. Each channel's bands lie side by side."""
        n_channels = layout.n_channels * (self.n_cepstra or self.n_bands)
        return SampleLayout("TC", (self.n_frames(layout.size[1]), n_channels))

    def transforms(self, n_frames: int) -> Buffer:
        """The real parts, the imaginary parts and the powers of some frames' transforms."""
        return Buffer((3, self.frame // 2, n_frames), np.float32)

    def working_bytes(self, layout: SampleLayout) -> int:
        """The working memory for one such sequence: its upload, its lines, and their bands."""
        by_slot = (8 + 4) * self.hop + 4 * (self.n_bands + self.n_cepstra)
        return layout.n_channels * self.n_slots(layout.size[1]) * by_slot

    def sample_seconds(self, layout: SampleLayout) -> float:
        """About what one core takes for one such sequence."""
        n_values = math.prod(layout.shape) * self.frame / self.hop
        return n_values * defaults.sound.SPECTROGRAM_SECONDS

    def to_state(self) -> State:
        return dict(vars(self))

    @classmethod
    def from_state(cls, state: State, layout: SampleLayout) -> Self:
        """`layout` is that of the sequences."""
        frame, hop, n_bands, n_cepstra = (
            read(state, key, int) for key in ("frame", "hop", "n_bands", "n_cepstra")
        )
        gate = read(state, "gate", float)
        require(layout.is_sequence and frame in FRAMES and frame // 8 <= hop <= frame, "frames")
        require(0 <= n_cepstra < n_bands <= frame // 2 and 0 <= gate < 1, "bands")
        return cls(frame, hop, n_bands, n_cepstra, gate)


@lru_cache(8)
def _tables(frame: int, n_bands: int, n_cepstra: int) -> Tables:
    angles, numbers = 2 * np.pi * np.arange(frame) / frame, np.arange(frame // 2)
    bits = np.arange(frame.bit_length() - 2)
    order = ((numbers[:, None] >> bits & 1) << bits[::-1]).sum(axis=1).astype(np.int32)
    edges = KNEE * ((1 + len(numbers) / KNEE) ** np.linspace(0, 1, n_bands + 2) - 1)
    edges = np.rint(64 * edges) / 64  # whatever the last digits of this host's powers are
    bands = [np.interp(numbers, edges[band : band + 3], [0, 1, 0]) for band in range(n_bands)]
    cepstra = np.cos(np.outer(np.arange(n_cepstra), np.arange(n_bands) + 0.5) * np.pi / n_bands)
    turn = _table(np.column_stack([np.cos(angles), np.sin(angles)]))
    return Tables(turn, order, Weights.of(np.array(bands)), Weights.of(cepstra))


def _table(floats: Floats) -> NDArray[np.int32]:
    return np.rint(floats * TABLE_ONE).astype(np.int32)
