"""Chooses what a scan of long sequences reads: their waveforms, their spectrograms, or both.

A pilot ridge tries the summaries of each. A tie goes to the spectrogram if the sequences are like
sound, since a recording's level then does not matter. Other signals keep their waveform.
"""

import math
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from .. import defaults
from ..cascade.members.linear import TableColumns
from ..core import Array, Deadline, FittedParts, Floats, Seed, State, read, require, take, to_host
from ..core.data import Samples, Targets, map_batches
from ..core.data.copies import spread
from ..encoders.scan import Pair, SampleLayout, ScannerPlan, sample_sizes
from ..encoders.scan.lazy_spectrograms import spectrograms
from ..encoders.scan.partitions import map_partitions
from ..encoders.scan.signals import SignalQuantizer
from ..encoders.scan.spectrogram import weigh_rows
from ..encoders.scan.spectrogram_plan import Spectrogram
from ..encoders.scan.summaries import WindowSummaries, tile_size
from ..encoders.scan.summary_plan import SummaryPlan
from ..engines import CpuEngine, Engine, concatenate, take_rows, upload_indices
from ..tasks import Task
from .pilot import Pilot, falls, pilot_rows

INSPECTED = 32  # samples, for their likeness to sound and for the pilot's ranges


@dataclass(frozen=True)
class _Reading:
    spectrogram: Spectrogram | None = None
    n_frames: int = 0  # the maps' common length, if they take the waveforms' place

    def to_state(self) -> State:
        spectrogram = self.spectrogram and self.spectrogram.to_state()
        return {"spectrogram": spectrogram, "n_frames": self.n_frames}

    @classmethod
    def from_state(cls, state: State, layout: SampleLayout) -> Self:
        if state["spectrogram"] is None:
            return cls()
        require(0 <= read(state, "n_frames", int) <= layout.size[1], "frames")
        return cls(Spectrogram.from_state(state["spectrogram"], layout), state["n_frames"])


@dataclass(frozen=True)
class SpectrogramChoice:
    engine: Engine
    task: Task
    targets: Targets  # of the samples that have weight
    folds: Array
    seed: Seed
    parts: FittedParts
    deadline: Deadline

    def __call__(self, plan: ScannerPlan, X: Samples) -> ScannerPlan:
        """Returns the plan that suits the training samples X."""
        from_state = partial(_Reading.from_state, layout=plan.layout)
        found = self.parts.restore_or_fit("spectrogram", partial(self._choose, plan, X), from_state)
        if found.spectrogram is None:
            return plan
        if found.n_frames:
            return plan.of_spectrograms(found.spectrogram, found.n_frames, len(X))
        return plan.with_bands(found.spectrogram, len(X))

    def _choose(self, plan: ScannerPlan, X: Samples) -> _Reading:
        assert plan.common and plan.counts
        common, sound = plan.common, defaults.sound
        bands = replace(Spectrogram.for_length(common.size[1]), gate=sound.GATE)
        cepstra = replace(bands, n_cepstra=sound.n_cepstra(bands.n_bands))
        drawn = plan.counts.drawn_samples(X, plan.layout, self.seed)
        drawn = plan.counts.drawn_layout(plan.layout).as_images(drawn)
        lines = drawn[:INSPECTED, 0].swapaxes(1, 2).reshape(-1, drawn.shape[2])
        is_sound = self.engine.peers.once(partial(sound.sounds_like_audio, lines, bands.frame))
        rows = pilot_rows(self.targets, self._n_affordable(bands, common), self.seed)
        folds = to_host(self.folds)[rows]
        if len(rows) < sound.MIN_PILOT_SAMPLES or not np.ptp(folds):
            return _Reading(cepstra, bands.n_frames(common.size[1])) if is_sound else _Reading()
        X = take(X, rows) if len(rows) < len(X) else X
        pilot = _Pilot(self.engine, self.task, self.targets[rows], folds)
        with self.engine.progress.stage("Trying spectrograms"):
            size = 1, min(common.size[1], sound.PILOT_STEPS)
            of_waveforms = pilot.scores(X, plan.layout, size, drawn)
            maps = _host_maps(self.engine, bands, X, plan)
            lengths = sample_sizes(maps[:, None])[:, 1]
            n_frames = int(np.quantile(lengths, defaults.scans.SIZE_QUANTILE, method="higher"))
            chosen, of_maps = bands, pilot.map_scores(maps, n_frames)
            of_cepstra = pilot.map_scores(_cepstra(cepstra, maps), n_frames)
        if not pilot.gains("Reading bands", of_cepstra, of_maps, sound.MIN_BANDS_GAIN):
            chosen, of_maps = cepstra, of_cepstra
        if pilot.suffices(of_maps, of_waveforms, is_sound, common.size[1]):
            return _Reading(chosen, n_frames)
        of_both = pilot.mixed(of_waveforms, of_maps)
        helps = pilot.gains("A spectrogram", of_waveforms, of_both, sound.MIN_SPECTROGRAM_GAIN)
        return _Reading(replace(chosen, gate=0.0)) if helps else _Reading()

    def _n_affordable(self, bands: Spectrogram, common: SampleLayout) -> int:
        """How many samples the pilot has the room and the time for."""
        sound, n_values = defaults.sound, math.prod(bands.map_layout(common).shape)
        n_resized = min(common.size[1], sound.PILOT_STEPS) * common.n_channels
        n_bytes = sound.PILOT_VALUE_BYTES * (n_values + n_resized)
        n_held = self.engine.memory_budget / (n_bytes + sound.PILOT_SAMPLE_BYTES)
        seconds = sound.PILOT_TIME_SHARE * max(self.deadline.seconds_left, 0)
        n_timed = seconds / (bands.sample_seconds(common) + sound.PILOT_SAMPLE_SECONDS)
        return int(min(sound.PILOT_SAMPLES, sound.PILOT_VALUES / n_values, n_held, n_timed))


class _Pilot(Pilot):
    """A ridge on the summaries of a few sequences, which cost far less than leaf counts."""

    def scores(self, X: Samples, layout: SampleLayout, size: Pair, drawn: NDArray[Any]) -> Floats:
        """The held-out scores of X at that size. `drawn` are some of its samples, as images."""
        engine, step = self.engine, max(1, drawn.shape[2] // size[1])
        quantizer = SignalQuantizer.fit(drawn[:INSPECTED, :, ::step])
        plan = SummaryPlan.for_samples(layout.with_size(size), len(X))
        work, n_values = partial(quantizer.resized, engine, layout, size), tile_size(engine, 16)
        blocks = map_partitions(
            engine, X, lambda part: map_batches(part, work, engine.upload, n_values)
        )
        signals = concatenate(engine, list(map(engine.upload, blocks)))
        codes = engine.arrays.empty((len(X), plan.n_codes), np.uint8)
        some = take_rows(engine, signals, spread(len(X), 2 * INSPECTED))
        WindowSummaries.fit(engine, plan, some).write_codes(engine, signals, codes)
        numbers = engine.arrays.empty((len(X), 0), np.float32)
        columns = TableColumns(codes, upload_indices(engine, np.arange(plan.n_codes)), numbers, 0)
        return self.held_out(columns, columns.read(engine, slice(None)))

    def map_scores(self, maps: NDArray[np.float32], n_frames: int) -> Floats:
        layout = SampleLayout("TC", maps.shape[1:])
        drawn = maps[spread(len(maps), INSPECTED)]
        return self.scores(maps, layout, (1, n_frames), layout.as_images(drawn))

    def suffices(self, of_maps: Floats, of_waveforms: Floats, is_sound: bool, length: int) -> bool:
        """Whether the spectrograms should be read alone, given the scores of either."""
        sound, of_both = defaults.sound, self.mixed(of_maps, of_waveforms)
        is_easy = self.squared_errors(of_maps).mean() < sound.MAX_EASY_ERROR * self._variance
        if is_sound and (is_easy or length >= sound.MIN_SURE_LENGTH):
            least = sound.MIN_WAVEFORM_GAIN * self._variance
            return not self.needs_level(of_maps, of_both, sound.MIN_WAVEFORM_POINTS, least)
        if self.gains("The waveform", of_maps, of_both):
            return False
        # Ferns find more in a waveform than its summaries show, so it must lose by much.
        return self.gains("A spectrogram alone", of_waveforms, of_maps, sound.MIN_SPECTROGRAM_LEAD)

    def mixed(self, first: Floats, second: Floats) -> Floats:
        """The scores between these two that have the least squared error."""
        steps = (second - first) * self.weights[:, None]
        share = (steps * (self.wanted - first)).sum() / ((steps * (second - first)).sum() or 1)
        return np.asarray(first + share.clip(0, 1) * (second - first))

    def gains(self, cause: str, before: Floats, after: Floats, least: float = 0) -> bool:
        """Whether the error falls between these scores, by the `least` share of the variance."""
        errors = self.squared_errors(before), self.squared_errors(after)
        return falls(cause, *errors, least * self._variance)

    @property
    def _variance(self) -> float:
        means = np.average(self.wanted, axis=0, weights=self.targets.relative_weights)
        return float(self.squared_errors(means).mean())


def _host_maps(
    engine: Engine, bands: Spectrogram, X: Samples, plan: ScannerPlan
) -> NDArray[np.float32]:
    """The spectrograms of X. One that is far longer than usual is cut short."""
    assert plan.counts is not None
    length = bands.n_frames(plan.counts.drawn_layout(plan.layout).size[1])

    def of_part(part: Samples) -> list[NDArray[np.float32]]:
        maps = spectrograms(engine, bands, part, plan.layout)
        return [maps.padded((length, maps.shape[2]))]

    parts = list(map_partitions(engine, X, of_part))
    return np.concatenate(parts) if len(parts) > 1 else parts[0]


def _cepstra(spectrogram: Spectrogram, maps: NDArray[np.float32]) -> NDArray[np.float32]:
    """Turns maps of bands into maps of cepstra, which spares a second transform of the samples."""
    bands = maps.reshape(-1, spectrogram.n_bands)
    cepstra = np.empty((len(bands), spectrogram.n_cepstra), np.float32)
    weigh_rows(CpuEngine(1), spectrogram.tables.cepstra, bands.T, cepstra.T)
    return cepstra.reshape(*maps.shape[:2], -1)
