"""The stages that read a scan's quantised samples beside its ferns.

Summaries of windows are for forests. Responses are for the ridge, which reads them after the leaf
counts: those of an image to filters, or of a sequence to shapelets. Any summaries of a spectrogram
come last among the responses.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from ... import defaults
from ...core import Array, Buffer, Floats, MemoryNeed, Seed, State, read, require
from ...engines import Engine, Rows, upload_indices
from .band_summaries import BandPlan, BandSummaries
from .filter_plan import FilterPlan
from .filters import FilterBank
from .layout import SampleLayout
from .leaf_counts import LeafCounts
from .mirror_images import average_with_mirror_images
from .shapelet_plan import ShapeletPlan
from .shapelets import Shapelets
from .stored_signals import StoredSignals
from .summaries import WindowSummaries
from .summary_plan import SummaryPlan


@dataclass(frozen=True)
class StagePlan:
    summaries: SummaryPlan | None = None
    filters: FilterPlan | None = None
    shapelets: ShapeletPlan | None = None
    bands: BandPlan | None = None

    @classmethod
    def for_samples(cls, layout: SampleLayout, n_samples: int) -> Self:
        summaries = SummaryPlan.for_samples(layout, n_samples)
        if layout.is_sequence:
            return cls(summaries, shapelets=ShapeletPlan.for_sequences(layout))
        return cls(summaries, FilterPlan.for_images(layout.size, layout.n_channels, n_samples))

    @property
    def n_summaries(self) -> int:
        return self.summaries.n_codes if self.summaries else 0

    @property
    def n_responses(self) -> int:
        return sum(stage.n_codes for stage in (self.filters, self.shapelets, self.bands) if stage)

    @property
    def response_share(self) -> float:
        """The responses' share of the variance that the ridge reads. Leaf counts have the rest."""
        return defaults.images.FILTER_SHARE if self.filters else defaults.scans.SHAPELET_SHARE

    @property
    def sample_seconds(self) -> float:
        stages = self.summaries, self.filters, self.shapelets, self.bands
        return sum(stage.sample_seconds for stage in stages if stage)

    @property
    def sample_bytes(self) -> int:
        """The working memory for one sample. Its responses are copied when they are read."""
        stages = self.summaries, self.bands
        return 2 * self.n_responses + sum(stage.working_bytes for stage in stages if stage)

    def responses(self, n_samples: int) -> Buffer:
        return Buffer((n_samples, self.n_responses), np.uint8)

    def memory_needs(self, n_samples: int, n_drawn: int) -> Iterator[MemoryNeed]:
        if self.summaries:
            n_bytes = self.summaries.working_bytes + 2 * self.summaries.summaries(n_drawn).n_bytes
            yield MemoryNeed(n_bytes, "summarising windows", transient=True)
        if self.shapelets:
            n_bytes = min(n_drawn, defaults.scans.SHAPELET_SAMPLES) * self.shapelets.working_bytes
            yield MemoryNeed(n_bytes, "drawing shapelets", "a sample's size", transient=True)
        if self.bands:
            n_bytes = n_drawn * self.bands.working_bytes
            yield MemoryNeed(n_bytes, "summarising spectrograms", "a sample's size", transient=True)
        yield MemoryNeed(self.responses(n_samples).n_bytes, "the responses to filters or shapelets")
        if self.filters:
            yield MemoryNeed(
                self.filters.fitting_bytes(n_drawn), "learning filters", transient=True
            )


@dataclass(frozen=True)
class Stages:
    summaries: WindowSummaries | None = None
    filters: FilterBank | None = None
    shapelets: Shapelets | None = None
    mirrored: bool = False  # whether the ridge reads the mean of an image and its mirror image
    bands: BandSummaries | None = None

    @classmethod
    def fit(cls, engine: Engine, plan: StagePlan, signals: StoredSignals, seed: Seed) -> Self:
        """Learns from a few samples, without their labels."""
        return cls(
            WindowSummaries.fit(engine, plan.summaries, signals.resized)
            if plan.summaries
            else None,
            FilterBank.fit(engine, plan.filters, signals.resized, seed) if plan.filters else None,
            Shapelets.fit(engine, plan.shapelets, signals, seed) if plan.shapelets else None,
            bands=BandSummaries.fit(engine, plan.bands, signals) if plan.bands else None,
        )

    @property
    def plan(self) -> StagePlan:
        return StagePlan(
            self.summaries.plan if self.summaries else None,
            self.filters.plan if self.filters else None,
            self.shapelets.plan if self.shapelets else None,
            self.bands.plan if self.bands else None,
        )

    def responses(self, engine: Engine, signals: StoredSignals) -> Array:
        """Returns the samples' responses to any filters or shapelets, as uint8 codes."""
        codes = self.plan.responses(len(signals)).empty(engine.arrays)
        if self.filters:
            with engine.progress.stage("Applying filters"):
                self.filters.write_codes(engine, signals.resized, codes, self.mirrored)
        if self.shapelets:
            with engine.progress.stage("Matching shapelets"):
                self.shapelets.write_codes(engine, signals, codes)
        if self.bands:
            with engine.progress.stage("Summarising spectrograms"):
                self.bands.write_codes(engine, signals, codes[:, -self.bands.plan.n_codes :])
        return codes

    def to_state(self) -> State:
        parts = {"summaries": self.summaries, "filters": self.filters, "shapelets": self.shapelets}
        state: State = {key: part and part.to_state() for key, part in parts.items()}
        return state | {"mirrored": self.mirrored, "bands": self.bands and self.bands.to_state()}

    @classmethod
    def from_state(cls, state: State, layout: SampleLayout) -> Self:
        summaries, filters, shapelets = None, None, None
        if state["summaries"] is not None:
            summaries = WindowSummaries.from_state(state["summaries"], layout)
        if state["filters"] is not None:
            filters = FilterBank.from_state(state["filters"], layout.size, layout.n_channels)
        elif state["shapelets"] is not None:
            shapelets = Shapelets.from_state(state["shapelets"], layout)
        mirrored = read(state, "mirrored", bool)
        require(filters or not mirrored, "filters")
        bands = state["bands"] and BandSummaries.from_state(state["bands"], layout)
        require(shapelets or not bands, "bands")
        return cls(summaries, filters, shapelets, mirrored, bands or None)


@dataclass(frozen=True)
class RidgeInput:
    """What a ridge reads of some scanned samples: their leaf counts, and then any responses."""

    counts: LeafCounts
    stages: Stages
    responses: Array  # uint8 (n_samples, n_responses)

    @property
    def n_counts(self) -> int:
        return self.counts.shape[1]

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.responses), self.n_counts + self.responses.shape[1]

    def on(self, engine: Engine) -> Self:
        return replace(self, counts=self.counts.on(engine), responses=engine.upload(self.responses))

    def codes(self, engine: Engine, rows: Rows) -> Array:
        """Returns those rows, as a new uint8 array."""
        codes = self.counts.codes(engine, rows, self.responses.shape[1])
        if self.stages.mirrored:
            average_with_mirror_images(engine, self.counts, rows, codes[:, : self.n_counts])
        if self.responses.size and isinstance(rows, slice):
            engine.copy(self.responses[rows], codes[:, self.n_counts :])
        elif self.responses.size:
            engine.copy(self.responses, codes[:, self.n_counts :], upload_indices(engine, rows))
        return codes

    def shares_out_ferns(self, n_peers: int) -> bool:
        """Whether so many peers should each count some of the ferns, in each other's samples."""
        signals, specs = self.counts.signals, self.counts.model.plan.specs
        sizes = sum(spec.n_ferns for spec in specs), self.n_counts, signals.resized[0].nbytes
        return signals.native is None and defaults.clusters.shares_out_ferns(n_peers, *sizes)

    def spread_responses(self, values: Floats, gains: Floats) -> Floats:
        """Shares a value for each response among the pixels, as `FilterBank.spread` does.

        A filter reads all channels. They share as they do in `gains`, which has one for each value.
        """
        assert self.stages.filters is not None
        images = self.stages.filters.spread(values, self.stages.mirrored)
        merits = gains.reshape(-1, images.shape[-1]).sum(axis=0) + 1e-12
        return np.asarray(images * (merits / merits.mean()))
