"""What a segmenter's fit will do, and the memory that it needs."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from math import prod
from typing import NamedTuple, Self

import numpy as np

from ... import defaults
from ...cascade.members import BoostedMemberSpec, ForestMemberSpec, MemberSpec
from ...core import Buffer, MemoryNeed, Seed
from ...core.data import FoldPlan
from ...core.trees import ForestSpec
from ...encoders.positions import Pyramid
from ...encoders.positions.reader import count_planes
from ...encoders.positions.tiles import box_shape
from ...engines import Engine, Workload
from .class_maps import OUTPUT_BYTES, first_read_class, least_tile_bytes, level_shape
from .training_positions import LabelMaps, Sampling, TrainingPositions


class SegmenterSettings(NamedTuple):
    """The checked arguments. `DeepForestSegmenter` describes them."""

    n_trees: int
    n_folds: int
    max_levels: int
    n_scales: int | None  # None to choose by held-out error


@dataclass(frozen=True)
class SegmenterPlan:
    """It follows from the labels and the sizes alone, and holds nothing learned."""

    settings: SegmenterSettings
    stride: int
    n_octaves: int
    features: Pyramid  # with the most scales that are tried
    scale_choices: list[int]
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
        n_octaves = rules.n_octaves(n_axes, n_values, stride)
        n_planes = n_values * count_planes(n_axes, n_octaves)
        choices = [settings.n_scales] if settings.n_scales else rules.SCALE_CHOICES[n_axes]
        features = _pyramid(n_axes, n_values, n_planes - n_values, max(choices))
        context = _context(features, n_classes)
        max_cells = min(
            rules.MAX_CELLS, rules.MAX_PLANE_VALUES // (n_planes + settings.n_folds * n_classes)
        )
        max_rows = min(
            rules.MAX_ROWS, rules.MAX_TABLE_BYTES // (features.n_columns + context.n_columns)
        )
        limits = int(max_cells * share), int(max_rows * share)
        sampling = Sampling(n_axes, stride, max(features.reach, context.reach), *limits)
        positions = TrainingPositions.draw(maps, sampling, settings.n_folds, seed)
        return cls(settings, stride, n_octaves, features, choices, positions, seed)

    @property
    def n_classes(self) -> int:
        return self.positions.targets.n_classes

    def context(self, features: Pyramid) -> Pyramid:
        """How later levels read the class maps, once the input's scales are chosen."""
        return _context(features, self.n_classes)

    @property
    def table(self) -> Buffer:
        """The codes of all rows, with room for the most scales."""
        n_columns = self.features.n_columns + self.context(self.features).n_columns
        return Buffer((len(self.positions.targets), n_columns), np.uint8)

    def members(self, by_fold: bool) -> list[MemberSpec]:
        """A level's members, with a model for each fold or with one for all rows."""
        n_rows = len(self.positions.targets)
        spec = defaults.positions.member(self.settings.n_trees, n_rows, self.n_classes)
        if not isinstance(spec, ForestSpec):
            return [BoostedMemberSpec(spec)]
        n_trees = spec.n_trees
        if by_fold:
            n_trees = self.positions.n_folds * max(
                1, round(n_trees * defaults.positions.FOLD_TREES)
            )
        return [ForestMemberSpec(replace(spec, n_trees=n_trees, max_rows=n_rows))]

    @property
    def _folds(self) -> FoldPlan:
        return FoldPlan(self.positions.n_folds, np.zeros(0, np.intp))  # of groups, so of any sizes

    def workload(self) -> Workload:
        """Estimates the work of two levels, which nearly every fit grows."""
        shape, targets = level_shape(self.n_classes, self.table.shape[1]), self.positions.targets
        members = self.members(by_fold=True) * min(2, self.settings.max_levels)
        return sum((one.workload(targets, shape, self._folds) for one in members), Workload())

    def memory_needs(self, engine: Engine) -> Iterator[MemoryNeed]:
        positions, features, remedy = self.positions, self.features, "the labelled area"
        n_cells = np.array(
            [prod(box_shape(one.tile.outer)) // self.stride + 1 for one in positions.patches]
        )
        n_maps = [len(np.unique(positions.folds[rows])) for rows in positions.rows_by_patch]
        n_planes = features.n_values + features.n_textures
        n_values = n_cells.sum() * n_planes + (n_cells @ n_maps + n_cells.max()) * self.n_classes
        yield MemoryNeed(2 * int(n_values), "the planes and class maps around the labels", remedy)
        n_rows, pyramids = len(positions.targets), [features, self.context(features)]
        yield MemoryNeed(
            self.table.n_bytes + 64 * n_rows, "the labelled positions' features", remedy
        )
        n_layers = sum(len(one.sources) for one in pyramids)
        yield MemoryNeed(n_layers * 2**14, "the tables of codes", "the number of channels")
        yield from self._folds.memory_needs(positions.targets)
        yield MemoryNeed(least_tile_bytes(pyramids, self.n_classes), "one tile", "n_scales", True)
        yield MemoryNeed(n_rows * self.n_classes * OUTPUT_BYTES, "a level's vectors", remedy, True)
        shape = level_shape(self.n_classes, self.table.shape[1])
        for member in self.members(by_fold=True):
            yield from member.memory_needs(engine, positions.targets, shape, self._folds)


def _pyramid(n_axes: int, n_values: int, n_textures: int, n_scales: int) -> Pyramid:
    rules = defaults.positions
    scales = rules.TEXTURE_SCALES[n_axes] if n_textures else []
    n_directions = rules.n_directions(n_axes, n_values)
    return Pyramid(
        n_axes, n_values, n_textures, n_scales, scales, n_directions, rules.NEIGHBOUR_SCALES[n_axes]
    )


def _context(features: Pyramid, n_classes: int) -> Pyramid:
    n_scales = defaults.positions.n_context_scales(features.n_axes, features.n_scales)
    return _pyramid(features.n_axes, n_classes - first_read_class(n_classes), 0, n_scales)
