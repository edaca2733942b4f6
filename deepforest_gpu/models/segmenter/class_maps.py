"""Sends every cell of some planes through one level, a tile at a time, to make its class maps."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from math import prod
from typing import Self

import numpy as np
from numpy.typing import NDArray

from ...cascade import Level
from ...cascade.members import LevelInput, LevelShape
from ...core import Array, check_limit
from ...core.data import View
from ...encoders import CODES, EncodedSamples, InputLayout
from ...encoders.positions import Box, CodedTile, PlaneCoder, Pyramid, cut_tiles
from ...encoders.positions.coding import tile_needs
from ...encoders.positions.tiles import box_shape, least_shape, moved
from ...engines import Engine, Progress, elementwise
from ...tasks import Classification

# The working memory of a tile, if there is no lower limit. A CPU's should stay near its cache.
HOST_TILE_BYTES, GPU_TILE_BYTES = 2**26, 2**29
OUTPUT_BYTES = 32  # for each class of a cell: a member's margins, scores and sums, and the vote
MAX_TILE_BYTES = 2**31 - 1  # since the offsets of features are int32
MIN_LEAST_TILES = 6  # times the least tile, if there is room: smaller ones are mostly margin


@cache
def level_shape(n_classes: int, n_columns: int) -> LevelShape:
    """To its members, a level's input is a table, whatever its columns are made from."""
    return LevelShape(Classification(n_classes), InputLayout.of([], n_columns, 0, CODES, "float32"))


@dataclass(frozen=True, kw_only=True)
class PositionInput(LevelInput):
    """A level's input whose rows are cells: gathered in a table, or read in place in a tile."""

    cells: View

    @classmethod
    def of(cls, engine: Engine, cells: View, n_classes: int, level: int = 0) -> Self:
        shape = level_shape(n_classes, cells.n_features)
        samples = EncodedSamples(engine, shape.task, shape.layout, 0)
        return cls(shape.task, shape.layout, level, samples=samples, cells=cells)

    @property
    def view(self) -> View:
        return self.cells


def first_read_class(n_classes: int) -> int:
    """Of two classes, the second's map says all."""
    return int(n_classes == 2)


def least_tile_bytes(pyramids: Sequence[Pyramid], n_classes: int) -> int:
    margin, cell_bytes = tile_needs(pyramids)
    return prod(least_shape(margin)) * (cell_bytes + OUTPUT_BYTES * n_classes)


def tile_boxes(
    engine: Engine, pyramids: Sequence[Pyramid], whole: Box, n_classes: int
) -> list[Box]:
    """Boxes that cover the whole, and that can each be coded and predicted within the budget."""
    margin, cell_bytes = tile_needs(pyramids)
    usual = HOST_TILE_BYTES if engine.arrays is np else GPU_TILE_BYTES
    least = least_tile_bytes(pyramids, n_classes)
    check_limit(least, MAX_TILE_BYTES, "bytes in the features of one tile")
    spare = min(engine.peers.all_gather(engine.spare_bytes()))  # peers predict each tile together
    n_bytes = min(spare, max(usual, MIN_LEAST_TILES * least), MAX_TILE_BYTES)
    max_area = max(least, n_bytes) / (cell_bytes + OUTPUT_BYTES * n_classes)
    tiles = cut_tiles(box_shape(whole), margin, max_area, is_padded=True)
    return [moved(tile.core, (whole[0].start, whole[1].start)) for tile in tiles]


@dataclass(frozen=True)
class LevelScan:
    """What the levels read: the input's planes, and from the second on, the class maps too."""

    first: PlaneCoder  # of the input, for the first level
    later: PlaneCoder  # of the input, for the others
    context: PlaneCoder  # of the class maps
    # By class: whether later levels leave it its probability from the first. They could not learn
    # such a class, since no held-out map showed it.
    is_fixed: NDArray[np.uint8]

    @property
    def n_classes(self) -> int:
        return len(self.is_fixed)

    def coders(self, level: int) -> list[PlaneCoder]:
        """Those of a level, which counts from 0. Its columns are theirs, in this order."""
        return [self.later, self.context] if level else [self.first]

    def n_columns(self, level: int) -> int:
        return sum(coder.pyramid.n_columns for coder in self.coders(level))

    def context_planes(self, maps: Array) -> Array:
        return maps[first_read_class(self.n_classes) :]

    def maps(
        self,
        engine: Engine,
        level: Level,
        planes: Array,
        earlier: Array | None,
        wanted: Box,
        fold: int | None = None,
    ) -> Array:
        """Returns the level's class maps, int16 (n_classes, height, width), on the device.

        Only the `wanted` box is filled in. `earlier` is the level before's maps. Given a `fold`,
        only that fold's models are asked.
        """
        sources = [planes] if earlier is None else [planes, self.context_planes(earlier)]
        coders = self.coders(len(sources) - 1)
        maps = engine.arrays.empty((self.n_classes, *planes.shape[1:]), np.int16)
        for box in tile_boxes(engine, [one.pyramid for one in coders], wanted, self.n_classes):
            tile = CodedTile(engine, coders, sources, box)
            inputs = PositionInput.of(engine, tile.view, self.n_classes)
            folds = None if fold is None else _repeated(engine, fold, len(tile.view))
            with _without_progress(engine):
                vote = level.predict(inputs, folds).vote
            elementwise.write_maps(
                engine,
                box_shape(box),
                cost=4 * self.n_classes,
                sums=vote,
                earlier=earlier,
                is_fixed=engine.resident(self.is_fixed),
                maps=maps,
                line_places=tile.width,
                height=maps.shape[1],
                width=maps.shape[2],
                top=box[0].start,
                left=box[1].start,
                n_classes=self.n_classes,
            )
            engine.progress.report(0)
            del tile, inputs, vote  # before the next tile's are made
        return maps


def _repeated(engine: Engine, fold: int, n_rows: int) -> Array:
    """The same fold for every row, made on the device."""
    folds, one = (
        engine.arrays.empty((1, n_rows), np.uint32),
        engine.upload(np.array([[fold]], "u4")),
    )
    engine.copy(engine.arrays.broadcast_to(one, folds.shape), folds)
    return folds[0]


@contextmanager
def _without_progress(engine: Engine) -> Iterator[None]:
    """Keeps a level from running the bar anew for every tile."""
    progress, engine.progress = engine.progress, Progress()
    try:
        yield
    finally:
        engine.progress = progress
