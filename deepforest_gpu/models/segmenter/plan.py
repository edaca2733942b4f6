"""What a segmenter's fit will do, and the memory that it needs."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from ... import defaults
from ...cascade.members import BoostedMemberSpec, ForestMemberSpec, MemberSpec
from ...core import Buffer, MemoryNeed, Seed
from ...core.data import FoldPlan
from ...core.trees import ForestSpec
from ...encoders.positions import Pyramid
from ...encoders.positions.planes import TOP_VALUE
from ...encoders.positions.reader import count_planes
from ...encoders.positions.tiles import box_shape
from ...engines import Engine, Workload
from .class_maps import OUTPUT_BYTES, first_read_class, least_tile_bytes, level_shape
from .training_positions import LabelMaps, Sampling, TrainingPositions

ROW_BYTES = 64  # an estimate of a row's place, label, weight and fold


class SegmenterSettings(NamedTuple):
    """The checked arguments. `DeepForestSegmenter` describes them."""

    n_trees: int
    n_folds: int
    max_levels: int
    n_scales: int | None  # None to choose by held-out error


@dataclass(frozen=True)
class SegmenterPlan:
    """It follows from the labels, the sizes and the seed, and holds nothing learned."""

    settings: SegmenterSettings
    stride: int
    reading: defaults.positions.Reading
    widest: Pyramid  # of the input, with every layer that is tried
    positions: TrainingPositions
    seed: Seed

    @classmethod
    def of(
        cls,
        settings: SegmenterSettings,
        maps: LabelMaps,
        n_axes: int,
        n_channels: int,
        seed: Seed,
        share: float = 1,
    ) -> Self:
        """`share` is of the usual limits on the training positions, to save memory."""
        rules, n_classes = defaults.positions, len(maps.classes)
        stride = rules.stride(*maps.run_lengths()) if n_axes == 1 else 1
        n_values = rules.n_value_planes(n_axes, n_channels)
        reading = rules.reading(n_axes, n_values, stride)
        if settings.n_scales:
            reading = reading._replace(scale_choices=[settings.n_scales])
        n_planes = n_values * count_planes(n_axes, reading.n_octaves)
        widest = _pyramid(n_axes, n_values, n_planes - n_values, max(reading.scale_choices))
        context = _context(widest, n_classes)
        max_cells = rules.MAX_PLANE_VALUES // (n_planes + settings.n_folds * n_classes)
        max_rows = rules.MAX_TABLE_BYTES // (widest.n_columns + context.n_columns)
        limits = (
            math.ceil(share * one)
            for one in (min(rules.MAX_CELLS, max_cells), min(rules.MAX_ROWS, max_rows))
        )
        sampling = Sampling(n_axes, stride, max(widest.reach, context.reach), *limits)
        positions = TrainingPositions.draw(maps, sampling, settings.n_folds, seed)
        return cls(settings, stride, reading, widest, positions, seed)

    @property
    def n_classes(self) -> int:
        return self.positions.targets.n_classes

    @property
    def _spans_pictures(self) -> bool:
        """Whether levels could learn to tell pictures apart: see `defaults.positions.Reading`."""
        positions = self.positions
        are_several = len({patch.recording for patch in positions.patches}) > 1
        is_dense = len(positions.targets) >= defaults.positions.MIN_DENSE_ROWS
        return self.reading.is_picture and are_several and is_dense

    @property
    def choices(self) -> list[Pyramid]:
        """The ways in which the first level may read the input. An earlier one is preferred."""
        choices = [self.widest.with_scales(one) for one in self.reading.scale_choices]
        return [one.without("textures") for one in choices if self._spans_pictures] + choices

    def later(self, first: Pyramid) -> Pyramid:
        """How later levels read the input, given how the first does."""
        return first.without("values") if self._spans_pictures else first

    def context(self, first: Pyramid) -> Pyramid:
        """How later levels read the class maps."""
        return _context(first, self.n_classes)

    @property
    def table(self) -> Buffer:
        """The codes of all rows: the widest pyramid's columns, and then the class maps'."""
        n_columns = self.widest.n_columns + self.context(self.widest).n_columns
        return Buffer((len(self.positions.targets), n_columns), np.uint8)

    def members(self, n_folds: int, is_pilot: bool = False) -> list[MemberSpec]:
        """A level's members, with a model for each of so many folds. One fold is all the rows."""
        n_trees = math.ceil(
            self.settings.n_trees * (defaults.positions.PILOT_TREES if is_pilot else 1)
        )
        spec = defaults.positions.member(
            n_trees, len(self.positions.targets), self.n_classes, n_folds
        )
        return [ForestMemberSpec(spec) if isinstance(spec, ForestSpec) else BoostedMemberSpec(spec)]

    @property
    def _folds(self) -> FoldPlan:
        return FoldPlan(self.positions.n_folds, np.zeros(0, np.intp))  # of groups, so of any sizes

    def workload(self) -> Workload:
        """Estimates the work of two levels, which nearly every fit grows."""
        shape, targets = level_shape(self.n_classes, self.table.shape[1]), self.positions.targets
        members = self.members(self.positions.n_folds) * min(2, self.settings.max_levels)
        return sum((one.workload(targets, shape, self._folds) for one in members), Workload())

    def memory_needs(self, engine: Engine) -> Iterator[MemoryNeed]:
        positions, widest, remedy = self.positions, self.widest, "the labelled area"
        areas = np.array([math.prod(box_shape(one.tile.outer)) for one in positions.patches])
        n_cells, n_planes = areas // self.stride + 1, widest.n_values + widest.n_textures
        n_maps = [len(np.unique(positions.folds[rows])) for rows in positions.rows_by_patch]
        n_values = (
            n_cells.sum() * n_planes + (n_cells @ n_maps + 3 * n_cells.max()) * self.n_classes
        )
        yield MemoryNeed(2 * int(n_values), "the planes and class maps around the labels", remedy)
        n_rows, pyramids = len(positions.targets), [widest, self.context(widest)]
        n_pilot_bytes = min(n_rows, defaults.positions.PILOT_ROWS) * self.table.shape[1]
        yield MemoryNeed(
            self.table.n_bytes + n_pilot_bytes + ROW_BYTES * n_rows,
            "the labelled positions' features",
            remedy,
        )
        n_layers = sum(len(one.layers) for one in pyramids)
        yield MemoryNeed(
            n_layers * (TOP_VALUE + 1), "the tables of codes", "the number of channels"
        )
        yield from self._folds.memory_needs(positions.targets)
        n_bytes = 2 * int(n_cells.max()) * (n_planes + 11 * self.stride * widest.n_values)
        yield MemoryNeed(n_bytes, "reading one patch", remedy, transient=True)
        n_bytes = 10 * min(n_rows, defaults.positions.BINNED_ROWS) * len(widest.layers)
        yield MemoryNeed(n_bytes, "binning", "the number of channels", transient=True)
        yield MemoryNeed(least_tile_bytes(pyramids, self.n_classes), "one tile", "n_scales", True)
        yield MemoryNeed(n_rows * self.n_classes * OUTPUT_BYTES, "a level's vectors", remedy, True)
        shape = level_shape(self.n_classes, self.table.shape[1])
        for member in self.members(positions.n_folds):
            yield from member.memory_needs(engine, positions.targets, shape, self._folds)


def _pyramid(n_axes: int, n_values: int, n_textures: int, n_scales: int) -> Pyramid:
    reading, every = defaults.positions.reading(n_axes, n_values, 1), list(range(n_scales))
    textures = [scale for scale in reading.texture_scales if n_textures and scale < n_scales]
    scales = {"values": every, "shapes": every, "textures": textures}
    return Pyramid(
        n_axes, n_values, n_textures, scales, reading.n_directions, reading.n_neighbour_scales
    )


def _context(first: Pyramid, n_classes: int) -> Pyramid:
    n_scales = defaults.positions.n_context_scales(first.n_axes, first.n_scales)
    return _pyramid(first.n_axes, n_classes - first_read_class(n_classes), 0, n_scales)
