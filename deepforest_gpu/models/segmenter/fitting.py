"""Fits a segmenter: reads the patches, chooses the scales, and grows the levels."""

import logging
import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from ... import defaults
from ...core import Array, Deadline, FittedParts
from ...encoders.positions import Box, PlaneCoder, PlaneReader, Pyramid
from ...encoders.positions.quantizer import ChannelQuantizer
from ...encoders.positions.tiles import box_shape
from ...engines import Engine
from .class_maps import LevelScan
from .folds import Indices
from .model import SegmenterModel
from .plan import SegmenterPlan
from .training_patches import TrainingPatches, sample_pairs
from .training_table import TrainingTable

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
    positions, seed, widest = plan.positions, plan.seed, plan.widest

    def patch_values(stage: str) -> Iterator[Array]:
        patches = engine.progress.steps(stage, positions.patches)
        return (read_box(number, tile.outer) for number, tile in patches)

    def fit_reader() -> PlaneReader:
        areas = [math.prod(box_shape(patch.tile.outer)) for patch in positions.patches]
        pairs = sample_pairs(patch_values("Measuring"), areas, seed.child("channels"))
        quantizer = ChannelQuantizer.fit(pairs, widest.n_values)
        return PlaneReader(quantizer, widest.n_axes, plan.stride, plan.reading.n_octaves)

    reader = parts.restore_or_fit(
        "planes", fit_reader, partial(PlaneReader.from_state, n_channels=n_channels)
    )
    patches = TrainingPatches(engine, reader, patch_values("Scanning"), positions)
    coder = PlaneCoder.fit(
        widest,
        patches.sample_layers(widest, seed.child("bins")),
        engine.n_threads,
        seed.child("bins"),
    )
    table = plan.table.zeros(engine.arrays)
    patches.write_features(coder, table)
    first = parts.restore_or_fit(
        "scales",
        lambda: coder.narrowed(_choose_pyramid(engine, plan, table, deadline)),
        partial(
            PlaneCoder.from_state,
            n_axes=widest.n_axes,
            n_values=widest.n_values,
            n_textures=widest.n_textures,
        ),
    )
    later = first.narrowed(plan.later(first.pyramid))
    context = PlaneCoder.even(plan.context(first.pyramid))
    scan = LevelScan(first, later, context, positions.unlearnable.astype(np.uint8))
    if not first.pyramid.scales["textures"] and widest.n_axes == 2:  # new images then need none
        reader = replace(reader, n_octaves=0)
    return _grow_levels(engine, plan, SegmenterModel(reader, scan), patches, table, deadline)


def _columns(plan: SegmenterPlan, features: Pyramid, context: Pyramid | None = None) -> Indices:
    """The columns of the plan's table that a level reads."""
    of_maps = plan.widest.n_columns + np.arange(context.n_columns if context else 0)
    return np.append(features.columns_in(plan.widest), of_maps)


def _choose_pyramid(
    engine: Engine, plan: SegmenterPlan, table: Array, deadline: Deadline
) -> Pyramid:
    """Tries each choice on some rows, and returns the first whose error is about the least."""
    positions, choices, seed = plan.positions, plan.choices, plan.seed.child("pilot")
    chosen = seed.choice(positions.n_held_out, defaults.positions.PILOT_ROWS)
    rows = TrainingTable.of(engine, table, positions, chosen)
    if len(choices) == 1 or rows.n_folds == 1 or positions.unlearnable.all():
        return choices[0]
    members, errors = plan.members(rows.n_folds, is_pilot=True), []
    for choice in choices:
        if deadline.has_passed:
            return choices[0]
        level = rows.fit(members, columns := _columns(plan, choice), 0, seed)
        errors.append(rows.squared_error(rows.held_out(level, columns, 0)))
    logger.info("The pilot fits had errors of %s", np.round(errors, 4))
    n_rows = positions.count_independent(chosen, plan.widest.n_axes)
    worst = min(errors) * (1 + defaults.positions.pilot_margin(n_rows))
    return next(one for one, error in zip(choices, errors, strict=True) if error <= worst)


def _grow_levels(
    engine: Engine,
    plan: SegmenterPlan,
    model: SegmenterModel,
    patches: TrainingPatches,
    table: Array,
    deadline: Deadline,
) -> tuple[SegmenterModel, float]:
    """Adds levels to the model while they help. Also returns the last one's held-out accuracy.

    A level is first fitted by folds, whose models score it and give the next level its class maps.
    If it helps, it is fitted again on all rows, even those in the gaps. Only that model is kept, so
    a new position walks the trees of one model and not those of all folds.
    """
    positions, scan, seed = plan.positions, model.scan, plan.seed.child("levels")
    every = TrainingTable.of(engine, table, positions)
    if positions.n_folds == 1:
        model.add(every.fit(plan.members(1), _columns(plan, scan.first.pyramid), 0, seed), False)
        return model, math.nan
    by_fold = TrainingTable.of(engine, table, positions, slice(positions.n_held_out))
    n_rows = positions.count_independent(slice(positions.n_held_out), plan.widest.n_axes)
    rules, last_error = defaults.positions, math.inf
    for index in range(1 if positions.unlearnable.all() else plan.settings.max_levels):
        if index:
            patches.write_context(scan, table[:, plan.widest.n_columns :])
        columns = _columns(plan, *(coder.pyramid for coder in scan.coders(index)))
        level = by_fold.fit(plan.members(by_fold.n_folds), columns, index, seed.child(index, 0))
        error = by_fold.squared_error(output := by_fold.held_out(level, columns, index))
        model.scores.append(1 - error / 2)
        logger.info("Level %d: score %.4f", index + 1, model.scores[-1])
        if index and error >= rules.error_to_beat(last_error, by_fold.chance_error, n_rows):
            break
        kept = every.fit(plan.members(1), columns, index, seed.child(index, 1))
        accuracy = smoother = by_fold.accuracy(output)
        is_last = accuracy == 1 or deadline.has_passed
        if not is_last:
            patches.advance(scan, level, f"Mapping level {index + 1}")
            accuracy, smoother = (by_fold.accuracy(patches.vectors(one)) for one in (False, True))
        model.add(kept, smooths=smoother > accuracy)
        if smoother > accuracy:
            accuracy = smoother
            patches.smooth()
        if is_last or deadline.has_passed or error > last_error * (1 - rules.SLIGHT_GAIN):
            break
        last_error = error
    return model, accuracy
