"""Labels a recording or an image of any size, in tiles whose margins leave no seam."""

from dataclasses import dataclass
from math import prod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...core import (
    Array,
    get_namespace,
    is_numeric,
    on_device_of,
    on_host,
    to_host,
    to_input_device,
)
from ...encoders.positions import Box, Shape, Tile, cut_tiles
from ...encoders.positions.reader import STRIP_VALUES
from ...encoders.positions.tiles import box_shape, margins
from ...engines import Engine, elementwise, take_rows
from .class_maps import LEAST_TILE, least_tile_bytes
from .model import SegmenterModel

TILE_BYTES = 2**29  # for a tile's planes, maps and results, if there is no lower limit


@dataclass(frozen=True)
class Labeller:
    model: SegmenterModel
    classes: NDArray[Any] | None  # None asks for probabilities
    is_staged: bool  # whether every level gives a result, or only the last
    memory_limit: float

    @property
    def margin(self) -> Shape:
        return margins(self.model.reader.n_axes, self.model.reach)

    @property
    def n_results(self) -> int:
        return len(self.model.levels) if self.is_staged else 1

    @property
    def empty_result(self) -> NDArray[Any]:
        """A result of no positions, which shows the type and any last axis."""
        if self.classes is None:
            return np.empty((0, 0, self.model.n_classes), np.float32)
        return np.empty((0, 0), self.classes.dtype)

    def tiles(self, engine: Engine, shape: Shape) -> list[Tile]:
        """Cuts a shape into tiles, and leaves the rest of the memory limit as the engine's budget.

        A tile holds planes and class maps for all its cells. Each level works through it in smaller
        tiles, which take far more for each cell but need only that level's margin.
        """
        model, reader, empty = self.model, self.model.reader, self.empty_result
        result_bytes = 4 + empty.itemsize * prod(empty.shape[2:])
        position_bytes = (reader.cell_bytes + 4 * model.n_classes) / reader.stride + result_bytes
        coders = model.scan.coders(len(model.levels) - 1)
        tables = sum(coder.tables.nbytes for coder in coders)
        strip = 10 * min(
            prod(shape) * reader.quantizer.n_channels,
            max(STRIP_VALUES, shape[1] * reader.quantizer.n_channels * (reader.n_axes - 1)),
        )
        inner = max(strip, least_tile_bytes([coder.pyramid for coder in coders], model.n_classes))
        core = LEAST_TILE, LEAST_TILE * reader.stride
        least = position_bytes * prod(
            min(length, side + 2 * room)
            for length, side, room in zip(shape, core, self.margin, strict=True)
        )
        engine.memory_budget = self.memory_limit
        if (spare := self.memory_limit - tables - inner - least) < 0:
            raise MemoryError(
                f"Labelling one tile needs {int(tables + inner + least):,} bytes of working memory,"
                f" but memory_limit is {int(self.memory_limit):,}. Raise it."
            )
        n_bytes = max(
            least, min(least + spare / 2, max(TILE_BYTES, 4 * least), engine.spare_bytes() / 2)
        )
        engine.memory_budget -= tables + min(n_bytes, position_bytes * prod(shape))
        if position_bytes * prod(shape) <= n_bytes:
            return cut_tiles(shape, (0, 0), prod(shape) + reader.stride, reader.stride)
        return cut_tiles(shape, self.margin, n_bytes / position_bytes, reader.stride)

    def label(self, engine: Engine, X: Array) -> list[Array]:
        """Returns the results for X, of shape (height, width, n_channels), on X's device."""
        tiles, results = self.tiles(engine, X.shape[:2]), []
        for number, tile in enumerate(tiles):
            stages = self.model.staged_maps(engine, X[tile.outer])
            for level, maps in enumerate(stages, 1):
                if (index := level - 1 - len(self.model.levels) + self.n_results) >= 0:
                    part = to_input_device(self._decode(engine, maps, tile.inner), X)
                    with on_device_of(part):
                        if not number:
                            shape = X.shape[:2] + part.shape[2:]
                            results.append(
                                part
                                if len(tiles) == 1
                                else get_namespace(part).empty(shape, part.dtype)
                            )
                        if len(tiles) > 1:
                            results[index][tile.core] = part
                    del part
                engine.progress.report((number + level / len(self.model.levels)) / len(tiles))
            del maps
        return results

    def _decode(self, engine: Engine, maps: Array, box: Box) -> Array:
        shape, probabilities, labels = box_shape(box), None, None
        if self.classes is None:
            probabilities = engine.arrays.empty((*shape, len(maps)), np.float32)
        else:
            labels = engine.arrays.empty(prod(shape), np.int32)
        elementwise.read_maps(
            engine,
            shape,
            cost=8 * len(maps),
            maps=maps,
            probabilities=probabilities,
            labels=labels,
            height=maps.shape[1],
            width=maps.shape[2],
            top=box[0].start,
            left=box[1].start,
            window_width=shape[1],
            stride=self.model.reader.stride,
            n_classes=len(maps),
        )
        if self.classes is None:
            return probabilities
        if on_host(labels) or not is_numeric(self.classes.dtype):
            return self.classes[to_host(labels)].reshape(shape)
        return take_rows(engine, engine.resident(self.classes), labels).reshape(shape)
