"""Grows a segmenter's levels."""

import logging
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from ... import defaults
from ...cascade import Level
from ...cascade.members import ForestMemberSpec, MemberSpec
from ...cascade.scoring import error_rate
from ...core import Array, Deadline, FittedParts, Seed
from ...core.data import Targets, TrainingSet, View
from ...encoders.positions import Box, PlaneCoder, PlaneReader
from ...encoders.positions.quantizer import ChannelQuantizer
from ...encoders.positions.tiles import box_shape
from ...engines import CpuEngine, Engine, take_rows
from .class_maps import LevelScan, PositionInput
from .model import SegmenterModel
from .plan import SegmenterPlan
from .training_table import TrainingPatches, sample_pairs

logger = logging.getLogger(__name__)


def fit_segmenter(
    engine: Engine,
    plan: SegmenterPlan,
    read_box: Callable[[int, Box], Array],
    n_channels: int,
    deadline: Deadline,
    parts: FittedParts,
) -> tuple[SegmenterModel, float]:
    """Returns the model and its held-out accuracy, which is NaN if the labels allow no folds.

    `read_box` gives a box of the recording with that number, as (height, width, n_channels).
    """
    positions, seed, pyramid = plan.positions, plan.seed, plan.features
    local = engine
    if engine.is_remote:  # a cluster grows the trees, and the planes stay here
        local = CpuEngine(engine.n_threads, engine.progress)
        local.memory_budget = engine.memory_budget

    def patch_values(stage: str) -> Iterator[Array]:
        patches = engine.progress.steps(stage, positions.patches)
        return (read_box(number, tile.outer) for number, tile in patches)

    def fit_reader() -> PlaneReader:
        areas = [math.prod(box_shape(patch.tile.outer)) for patch in positions.patches]
        pairs = sample_pairs(patch_values("Measuring"), areas, seed.child("channels"))
        quantizer = ChannelQuantizer.fit(pairs, pyramid.n_values)
        return PlaneReader(quantizer, pyramid.n_axes, plan.stride, plan.n_octaves)

    reader = parts.restore_or_fit(
        "planes", fit_reader, partial(PlaneReader.from_state, n_channels=n_channels)
    )
    patches = TrainingPatches(local, reader, patch_values("Scanning"), positions)
    table = plan.table.zeros(engine.arrays)
    sample = patches.sample_layers(pyramid, seed.child("bins"))
    widest = PlaneCoder.fit(pyramid, sample, engine.n_threads, seed.child("bins"))
    patches.write_features(widest, table)
    sizes = {name: getattr(pyramid, name) for name in ("n_axes", "n_values", "n_textures")}
    features = parts.restore_or_fit(
        "scales",
        partial(_choose_scales, engine, plan, widest, table),
        partial(PlaneCoder.from_state, **sizes),
    )
    context = PlaneCoder.even(plan.context(features.pyramid))
    scan = LevelScan(features, context, positions.unlearnable.astype(np.uint8))
    levels, scores, accuracy = _grow_levels(engine, plan, scan, patches, table, deadline)
    return SegmenterModel(reader, scan, levels, np.array(scores)), accuracy


@dataclass(frozen=True)
class _Rows:
    """Some rows of the table, to fit levels on."""

    engine: Engine
    codes: Array
    training: TrainingSet

    @classmethod
    def of(cls, engine: Engine, codes: Array, targets: Targets, folds: Array = None) -> "_Rows":
        return cls(engine, codes, TrainingSet.build(targets, folds, engine.upload))

    def _inputs(self, n_columns: int, index: int = 0) -> PositionInput:
        view = View.of_table(self.codes, self.engine.upload, np.arange(n_columns))
        return PositionInput.of(self.engine, view, self.training.targets.n_classes, index)

    def fit(self, members: list[MemberSpec], n_columns: int, index: int, seed: Seed) -> Level:
        return Level.fit(members, self._inputs(n_columns, index), self.training, seed)

    def judge(self, level: Level, n_columns: int, index: int) -> tuple[float, float]:
        """The level's held-out squared error, on the classes that it could learn; and accuracy."""
        engine, training, inputs = self.engine, self.training, self._inputs(n_columns, index)
        vote, judged = (
            level.predict(inputs, training.folds).vote,
            training.judging_rows(slice(None)),
        )
        _, (error,) = inputs.task.metric(engine, training.targets[judged])(
            [take_rows(engine, vote, judged)]
        )
        return float(error), 1 - error_rate(engine, training.targets)(vote)


def _choose_scales(
    engine: Engine, plan: SegmenterPlan, widest: PlaneCoder, table: Array
) -> PlaneCoder:
    """Tries a small forest on each number of scales, and keeps that with the least error."""
    positions, seed, rules = plan.positions, plan.seed.child("scales"), defaults.positions
    if len(plan.scale_choices) == 1 or positions.unlearnable.all():
        return widest
    chosen = seed.choice(positions.n_held_out, rules.PILOT_ROWS)
    folds = np.unique(positions.folds[chosen], return_inverse=True)[1].astype(np.uint32)
    if not folds.any():
        return widest
    rows = _Rows.of(engine, take_rows(engine, table, chosen), positions.targets[chosen], folds)
    forest = replace(
        rules.FOREST,
        n_trees=rules.PILOT_TREES * (int(folds.max()) + 1),
        max_rows=len(chosen),
        min_rows_split=5,
    )
    coders, errors = list(map(widest.with_scales, plan.scale_choices)), []
    for coder in coders:
        n_columns = coder.pyramid.n_columns
        errors.append(
            rows.judge(rows.fit([ForestMemberSpec(forest)], n_columns, 0, seed), n_columns, 0)[0]
        )
        logger.info("%d scales: squared error %.4f", coder.pyramid.n_scales, errors[-1])
    return coders[int(np.argmin(errors))]


def _grow_levels(
    engine: Engine,
    plan: SegmenterPlan,
    scan: LevelScan,
    patches: TrainingPatches,
    table: Array,
    deadline: Deadline,
) -> tuple[list[Level], list[float], float]:
    """Returns the levels that help, the score of each that was grown, and the last one's accuracy.

    A level is first fitted by folds, whose models score it and give the next level its class maps.
    If it helps, it is fitted again on all rows, even those in the gaps. Only that model is kept,
    so a new position walks the trees of one model, whose maps are like those that were held out.
    """
    positions, seed = plan.positions, plan.seed.child("levels")
    every = _Rows.of(engine, table, positions.targets)
    if positions.n_folds == 1:
        return [every.fit(plan.members(by_fold=False), scan.n_columns(0), 0, seed)], [], math.nan
    some = slice(positions.n_held_out)
    held_out = _Rows.of(engine, table[some], positions.targets[some], positions.folds[some])
    levels, scores, least_error, kept_accuracy = [], [], math.inf, math.nan
    max_levels = 1 if positions.unlearnable.all() else plan.settings.max_levels
    for index in range(max_levels):
        n_columns = scan.n_columns(index)
        by_fold = held_out.fit(plan.members(by_fold=True), n_columns, index, seed.child(index, 0))
        error, accuracy = held_out.judge(by_fold, n_columns, index)
        scores.append(1 - error / 2)
        logger.info("Level %d: score %.4f, accuracy %.4f", index + 1, scores[-1], accuracy)
        if error >= least_error * (1 - defaults.positions.LEVEL_GAIN):
            break
        least_error, kept_accuracy = error, accuracy
        levels.append(
            every.fit(plan.members(by_fold=False), n_columns, index, seed.child(index, 1))
        )
        if index + 1 == max_levels or not error or deadline.has_passed:
            break
        context = table[:, scan.n_columns(0) :]
        patches.write_context(scan, by_fold, context, f"Mapping level {index + 1}")
        for rows in (every, held_out):
            engine.columns_changed(rows.codes, scan.n_columns(0))
    return levels, scores, kept_accuracy
