"""What a scan will do, and the time and the memory that it needs."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Self

from ... import defaults
from ...core import (
    MemoryNeed,
    Seed,
)
from ...core.arrays import on_host
from ...core.data import Samples, Targets, binning_needs
from ...engines import Engine, Workload
from .band_summaries import BandPlan
from .layout import SampleLayout
from .leaf_counts import LeafCountPlan
from .spectrogram_plan import Spectrogram
from .stages import StagePlan
from .window_plan import WindowForestPlan


@dataclass(frozen=True)
class ScannerPlan:
    layout: SampleLayout  # of the training samples, with any padding
    common: SampleLayout | None  # to which samples are resized; None takes NaN as missing instead
    free_axes: tuple[int, ...]  # of a sample, along which new ones may have any size
    vectors: WindowForestPlan | None
    counts: LeafCountPlan | None
    stages: StagePlan = field(default_factory=StagePlan, kw_only=True)  # beside the ferns
    seed: Seed | None = None  # the scanner's own, if it does not take the deep forest's
    mean_values: int | None = None  # of a training sample without its padding, if it may have any
    spectrogram_ferns: int = 0  # how many would scan spectrograms; with 0, none is tried
    spectrogram: Spectrogram | None = None  # whose maps the counts and the stages read, if any

    @property
    def scanned(self) -> Self:
        """The plan of the counts and the stages, as if any spectrograms were the samples."""
        if not (self.spectrogram and self.counts):
            return self
        layout, common = self.spectrogram.map_layout(self.layout), self.counts.layout
        mean_values = math.prod(common.shape)
        return replace(
            self, layout=layout, common=common, mean_values=mean_values, spectrogram=None
        )

    def of_spectrograms(self, spectrogram: Spectrogram, n_frames: int, n_samples: int) -> Self:
        """The plan that scans maps of the common length `n_frames`, in place of the sequences."""
        layout = spectrogram.map_layout(self.layout).with_size(size := (1, n_frames))
        window = defaults.scans.fern_window(size, is_sequence=True)
        dilations = defaults.scans.fern_dilations(window, size, is_sequence=True)
        specs = defaults.scans.fern_specs(self.spectrogram_ferns, dilations, size, is_sequence=True)
        counts = LeafCountPlan(layout, window, specs, defaults.scans.MAX_COUNTED_POSITIONS)
        stages = StagePlan.for_samples(layout, n_samples)
        return replace(self, counts=counts, stages=stages, spectrogram=spectrogram)

    def with_bands(self, spectrogram: Spectrogram, n_samples: int) -> Self:
        """The plan that also summarises the sequences' spectrograms."""
        bands = BandPlan.for_sequences(self.common or self.layout, spectrogram, n_samples)
        return replace(self, stages=replace(self.stages, bands=bands))

    def memory_needs(
        self, engine: Engine, X: Samples, targets: Targets, n_others: int
    ) -> Iterator[MemoryNeed]:
        """What it takes to learn from the targets' samples, and scan them and `n_others` more."""
        if self.spectrogram:
            n_bytes = 4 * self.spectrogram.working_bytes(self.layout)
            yield MemoryNeed(n_bytes, "a spectrogram", "the size of a sample", transient=True)
            yield from self.scanned.memory_needs(engine, X, targets, n_others)
            return
        n_samples, n_values = len(targets) + n_others, math.prod(self.layout.shape)
        n_own = self.mean_values or n_values
        if self.vectors:
            yield from binning_needs(X, len(targets), self.layout.n_channels)
            yield from self.vectors.memory_needs(engine, targets, n_others)
            if self.common:
                n_resized = max(n_own, math.prod(self.common.shape)) if on_host(X) else n_values
                n_bytes = resizing_bytes(max(n_samples * n_resized, n_values))
                yield MemoryNeed(n_bytes, "resizing", transient=True)
        if self.counts:
            n_bytes = n_samples * self.counts.signal_bytes(n_own)
            yield MemoryNeed(n_bytes, "the quantised samples")
            n_bytes = self.counts.drawing_bytes(len(targets), self.layout)
            yield MemoryNeed(n_bytes, "drawing ferns", "the size of a sample", transient=True)
            yield from self.stages.memory_needs(n_samples, self.counts.n_drawn(len(targets)))

    def workload(self, targets: Targets) -> Workload:
        seconds = self.stages.sample_seconds + (self.counts.sample_seconds if self.counts else 0)
        counting = Workload(len(targets) * seconds)
        return counting + self.vectors.workload(targets) if self.vectors else counting


def resizing_bytes(n_values: int) -> int:
    return 6 * 8 * n_values  # the values on either side, their indices, and the steps between
