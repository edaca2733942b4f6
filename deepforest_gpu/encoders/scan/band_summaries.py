"""Summarises a sequence's spectrogram, for a ridge to read beside what it reads of the waveform."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np

from ...core import Array, Floats, State, to_host
from ...engines import Engine, concatenate, elementwise
from .layout import SampleLayout
from .signals import SignalQuantizer
from .spectrogram import Bands
from .spectrogram_plan import Spectrogram
from .stored_signals import StoredSignals
from .summaries import WindowSummaries, tile_size
from .summary_plan import SummaryPlan


@dataclass(frozen=True)
class BandPlan:
    layout: SampleLayout  # of the sequences, at the common size
    spectrogram: Spectrogram
    summaries: SummaryPlan  # of the maps

    @classmethod
    def for_sequences(cls, layout: SampleLayout, spectrogram: Spectrogram, n_samples: int) -> Self:
        summaries = SummaryPlan.for_samples(spectrogram.map_layout(layout), n_samples)
        return cls(layout, spectrogram, summaries)

    @property
    def n_codes(self) -> int:
        return self.summaries.n_codes

    @property
    def working_bytes(self) -> int:
        """The working memory for one sample. Its map is held as floats, and as two planes."""
        n_bytes = (4 + 2 * 2) * math.prod(self.summaries.layout.shape)
        return n_bytes + self.spectrogram.working_bytes(self.layout) + self.summaries.working_bytes

    @property
    def sample_seconds(self) -> float:
        return self.spectrogram.sample_seconds(self.layout) + self.summaries.sample_seconds


@dataclass(frozen=True)
class BandSummaries:
    """Like every stage it reads the quantised samples, here at their own rate."""

    plan: BandPlan
    quantizer: SignalQuantizer  # of the maps
    summaries: WindowSummaries

    @classmethod
    def fit(cls, engine: Engine, plan: BandPlan, signals: StoredSignals) -> Self:
        blocks = [maps for _, maps in _maps(engine, plan, signals)]
        frames = [to_host(maps).reshape(-1, 1, 1, maps.shape[2]) for maps in blocks]
        quantizer = SignalQuantizer.fit(np.concatenate(frames))
        planes = concatenate(engine, [_quantized(engine, plan, quantizer, one) for one in blocks])
        return cls(plan, quantizer, WindowSummaries.fit(engine, plan.summaries, planes))

    def write_codes(self, engine: Engine, signals: StoredSignals, out: Array) -> None:
        """Fills `out`, uint8 (n_samples, n_codes), which may be some columns of a wider matrix."""
        for rows, maps in _maps(engine, self.plan, signals):
            planes = _quantized(engine, self.plan, self.quantizer, maps)
            self.summaries.write_codes(engine, planes, out[rows])

    def spread(self, values: Floats) -> Floats:
        """Shares a value for each code among the frames, as (..., 1, n_frames, n_channels)."""
        by_band = self.summaries.spread(values)
        return np.asarray(
            by_band.reshape(*by_band.shape[:-1], self.plan.layout.n_channels, -1).sum(-1)
        )

    def to_state(self) -> State:
        return {
            "spectrogram": self.plan.spectrogram.to_state(),
            "quantizer": self.quantizer.to_state(),
            "summaries": self.summaries.to_state(),
        }

    @classmethod
    def from_state(cls, state: State, layout: SampleLayout) -> Self:
        spectrogram = Spectrogram.from_state(state["spectrogram"], layout)
        maps = spectrogram.map_layout(layout)
        quantizer = SignalQuantizer.from_state(state["quantizer"], maps.n_channels)
        summaries = WindowSummaries.from_state(state["summaries"], maps)
        return cls(BandPlan(layout, spectrogram, summaries.plan), quantizer, summaries)


def _maps(engine: Engine, plan: BandPlan, signals: StoredSignals) -> Iterator[tuple[slice, Array]]:
    """Yields runs of rows and their spectrograms."""
    n_values = math.prod(signals.resized.shape[1:]) * tile_size(engine, plan.working_bytes)
    for rows, some in signals.blocks(engine, n_values):
        planes = some.resized if some.native is None else some.native
        n_channels, width = plan.layout.n_channels, planes.shape[3]
        values = engine.arrays.empty((len(some), n_channels, 1, width), np.float32)
        elementwise.expand_signals(
            engine,
            (len(some) * n_channels, width),
            signals=planes,
            lengths=some.lengths,
            values=values,
            n_channels=n_channels,
            width=width,
        )
        shape = plan.spectrogram.n_frames(width), plan.summaries.layout.n_channels
        maps = engine.arrays.empty((len(some), *shape), np.float32)
        Bands(engine, plan.spectrogram, values.transpose(0, 2, 3, 1)).write_maps(maps)
        yield rows, maps


def _quantized(engine: Engine, plan: BandPlan, quantizer: SignalQuantizer, maps: Array) -> Array:
    return quantizer.resized(engine, plan.summaries.layout, plan.summaries.layout.size, maps)
