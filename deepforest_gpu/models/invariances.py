"""Chooses what a scan of images should ignore: their brightness, and which way round they are.

Mirror images help on photographs, and harm on writing. Brightness mostly tells how a picture was
lit, but can be the very thing to learn. So a pilot ridge tries each way, on a few training images.
"""

import math
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from .. import defaults
from ..cascade.members.linear import CountColumns
from ..core import Array, Deadline, FittedParts, Floats, Seed, take, to_host
from ..core.data import Partitioned, Samples, Shard, Targets, host_rows, own_samples, shard_of
from ..encoders.scan import LeafCounts, RidgeInput, ScannerModel
from ..encoders.scan.brightness import usual_brightness
from ..encoders.scan.summaries import WindowSummaries
from ..encoders.scan.time_budget import affordable_share
from ..engines import Engine
from .pilot import Pilot, falls, pilot_rows


@dataclass(frozen=True)
class InvarianceChoice:
    engine: Engine
    targets: Targets  # of the samples that have weight
    folds: Array
    seed: Seed
    parts: FittedParts
    deadline: Deadline

    def __call__(self, scanner: ScannerModel, X: Samples) -> ScannerModel:
        """Returns the scanner, with the invariances that suit the training samples X."""
        if scanner.stages.filters is None or scanner.stages.summaries is None:
            return scanner
        from_state = partial(ScannerModel.from_state, sample_shape=scanner.layout.shape)
        return self.parts.restore_or_fit(
            "invariances", partial(self._choose, scanner, X), from_state
        )

    def _choose(self, scanner: ScannerModel, X: Samples) -> ScannerModel:
        assert scanner.counts is not None
        engine, rows = (
            self.engine,
            pilot_rows(self.targets, defaults.images.PILOT_IMAGES, self.seed),
        )
        # How often there is time to scan all samples. Each trial scans the pilot's again.
        n_scans = affordable_share(
            engine, scanner.counts, X, scanner.layout, self.deadline, shard_of(X)
        )
        n_scans *= scanner.counts.plan.sample_seconds / scanner.sample_seconds
        share, X = len(rows) / len(X), take(X, rows) if len(rows) < len(X) else X
        if n_scans < 1 + 2 * share:
            return scanner
        shard, X = shard_of(X), own_samples(X)
        if shard.is_split and isinstance(X, Partitioned):
            X = host_rows(X, np.arange(len(X)))  # so that each trial need not read all partitions
        pilot = _Pilot(engine, scanner.task, self.targets[rows], to_host(self.folds)[rows])
        scores = pilot.scores(scanner, _quantized(engine, scanner, X), shard)
        blind, counts = _without_brightness(engine, scanner, X, shard)
        if not pilot.needs_brightness(blind_scores := pilot.scores(blind, counts, shard), scores):
            scanner, scores = blind, blind_scores
        if n_scans < 2 + 4 * share:
            return scanner
        counts = counts if scanner is blind else _quantized(engine, scanner, X)
        mirrored = replace(scanner, stages=replace(scanner.stages, mirrored=True))
        helps = pilot.gains_by_mirror(scores, pilot.scores(mirrored, counts, shard))
        return mirrored if helps else scanner


class _Pilot(Pilot):
    """A ridge on a few samples' summaries and responses, which cost far less than leaf counts."""

    def scores(self, scanner: ScannerModel, counts: LeafCounts, shard: Shard) -> Floats:
        """All samples' held-out scores, given the counts of this peer's shard."""
        engine, stages, signals = self.engine, scanner.stages, counts.signals.resized
        assert stages.summaries is not None
        read = RidgeInput(counts, stages, stages.responses(engine, counts.signals))
        first = stages.plan.n_summaries
        codes = engine.arrays.empty((len(signals), first + stages.plan.n_responses), np.uint8)
        stages.summaries.write_codes(engine, signals, codes[:, :first])
        engine.copy(read.responses, codes[:, first:])
        return self.held_out(CountColumns(read), codes, shard)

    def needs_brightness(self, blind: Floats, seeing: Floats) -> bool:
        least = defaults.images.MIN_BRIGHTNESS_GAIN * self.squared_errors(blind).mean()
        return self.needs_level(blind, seeing, defaults.images.MIN_BRIGHTNESS_POINTS, least)

    def gains_by_mirror(self, plain: Floats, mirrored: Floats) -> bool:
        before, after = map(self.squared_errors, (plain, mirrored))
        return falls("Mirroring", before, after, defaults.images.MIN_MIRROR_GAIN * before.mean())


def _quantized(engine: Engine, scanner: ScannerModel, X: Samples) -> LeafCounts:
    counts = scanner.leaf_counts(engine, X)
    assert counts is not None
    return counts


def _without_brightness(
    engine: Engine, scanner: ScannerModel, X: Samples, shard: Shard
) -> tuple[ScannerModel, LeafCounts]:
    """Returns a scanner that brings images to the usual brightness of X, and what it reads."""
    ferns, stages = scanner.counts, scanner.stages
    assert ferns is not None and stages.summaries is not None
    n_values, scales = math.prod(ferns.plan.layout.shape), ferns.quantizer
    n_values *= ferns.rows_at_once(engine, n_values)
    usual = usual_brightness(
        engine, scales.origins, scales.units, scanner.layout, X, n_values, shard
    )
    ferns = replace(ferns, quantizer=replace(ferns.quantizer, brightness=usual))
    counts = _quantized(engine, scanner := replace(scanner, counts=ferns), X)
    summaries = WindowSummaries.fit(
        engine, stages.summaries.plan, counts.signals.resized, shard.peers
    )
    return replace(scanner, stages=replace(stages, summaries=summaries)), counts
