"""A fitted segmenter."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Self

import numpy as np

from ...cascade import Level
from ...cascade.members import member_from_state, member_to_state
from ...core import Array, Floats, State, normalized, read, read_list, require
from ...encoders.positions import Box, PlaneCoder, PlaneReader, Tile
from ...encoders.positions.planes import SMOOTHING_REACH, smoothed
from ...encoders.positions.tiles import margins
from ...engines import Engine
from ...tasks import Vote
from .class_maps import LevelScan, first_read_class, level_shape


@dataclass(frozen=True)
class SegmenterModel:
    reader: PlaneReader
    scan: LevelScan
    levels: list[Level] = field(default_factory=list)  # each with one model, of all the rows
    smooths: list[bool] = field(default_factory=list)  # whether each level's maps are blurred
    scores: list[float] = field(default_factory=list)  # held out, of every level that was grown

    def add(self, level: Level, smooths: bool) -> None:
        self.levels.append(level)
        self.smooths.append(smooths)

    @property
    def n_classes(self) -> int:
        return self.scan.n_classes

    @property
    def reach(self) -> int:
        """How many positions away a value can change a position's class, in whole cells."""
        n_cells = self.reader.reach + self.scan.first.pyramid.reach + self._reach_after(0)
        return n_cells * self.reader.stride

    def _reach_after(self, index: int) -> int:
        """How many cells away the output of that level can change a position's class."""
        n_later, is_interpolated = len(self.levels) - 1 - index, self.reader.stride > 1
        smoothing = SMOOTHING_REACH * sum(self.smooths[index:])
        return n_later * self.scan.context.pyramid.reach + smoothing + is_interpolated

    @property
    def position_seconds(self) -> float:
        """About what one core takes to label a position."""
        members = (member for level in self.levels for member in level.members)
        return sum(member.sample_seconds for member in members) / self.reader.stride

    def staged_maps(self, engine: Engine, X: Array, wanted: Box) -> Iterator[Array]:
        """Yields each level's class maps for X, which has the shape (height, width, n_channels).

        A level leaves out the cells that cannot change the `wanted` positions.
        """
        (down, across), reader = wanted, self.reader
        cells = down, slice(across.start // reader.stride, -(-across.stop // reader.stride))
        planes, maps = reader.read(engine, X), None
        for index, level in enumerate(self.levels):
            margin = margins(reader.n_axes, self._reach_after(index))
            box = Tile.around(cells, margin, planes.shape[1:]).outer
            maps = self.scan.maps(engine, level, planes, maps, box)
            yield (maps := smoothed(engine, maps, reader.n_axes) if self.smooths[index] else maps)

    def importances(self, n_threads: int) -> Floats:
        """By channel. A gain on the class maps goes to what the level before relied on."""
        shares = np.zeros(self.reader.quantizer.n_channels)
        for index, level in enumerate(self.levels):
            planes = self.scan.coders(index)[0].pyramid.sources
            by_member = (member.feature_gains(n_threads) for member in level.members)
            gains = np.sum([normalized(one) for one in by_member if one is not None], axis=0)
            own = np.bincount(planes, gains[: len(planes)], self.reader.n_planes).astype(float)
            shares = normalized(
                self.reader.channel_gains(own) + gains[len(planes) :].sum() * shares
            )
        return shares

    def to_state(self) -> State:
        return {
            "reader": self.reader.to_state(),
            "first": self.scan.first.to_state(),
            "later": self.scan.later.to_state(),
            "context": self.scan.context.to_state(),
            "is_fixed": self.scan.is_fixed.astype(bool).tolist(),
            "levels": [list(map(member_to_state, level.members)) for level in self.levels],
            "smooths": self.smooths,
            "scores": self.scores,
        }

    @classmethod
    def from_state(cls, state: State, sample_shape: tuple[int, ...]) -> Self:
        reader = PlaneReader.from_state(state["reader"], *sample_shape)
        is_fixed = np.array(read_list(state, "is_fixed", bool), np.uint8)
        n_classes, n_axes, n_values = len(is_fixed), reader.n_axes, reader.n_values
        require(n_classes, "classes")
        scan = LevelScan(
            PlaneCoder.from_state(state["first"], n_axes, n_values, reader.n_planes - n_values),
            PlaneCoder.from_state(state["later"], n_axes, n_values, reader.n_planes - n_values),
            PlaneCoder.from_state(
                state["context"], n_axes, n_classes - first_read_class(n_classes), 0
            ),
            is_fixed,
        )
        levels = []
        for index, stored in enumerate(read(state, "levels", list)):
            require(
                stored and all(one["type"] in ("forest", "boosted") for one in stored), "levels"
            )
            shape = level_shape(n_classes, scan.n_columns(index))
            levels.append(
                Level([member_from_state(one, shape) for one in stored], Vote([1] * len(stored)))
            )
        smooths = read_list(state, "smooths", bool)
        require(0 < len(levels) == len(smooths), "levels")
        require(scan.later.pyramid.reach <= scan.first.pyramid.reach, "scales")
        return cls(reader, scan, levels, smooths, read_list(state, "scores", float))
