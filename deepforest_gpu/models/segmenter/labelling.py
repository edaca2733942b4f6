"""Labels a recording or an image of any size, in tiles whose margins leave no seam."""

import warnings
from dataclasses import dataclass, replace
from itertools import chain
from math import prod
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from ... import defaults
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
from ...encoders.positions.ranges import ChannelRanges
from ...encoders.positions.tiles import box_shape, least_shape, margins
from ...engines import Engine, elementwise, take_rows
from .class_maps import MIN_LEAST_TILES, least_tile_bytes
from .model import SegmenterModel

USUAL_BYTES = 640 * 10**6  # for a tile's planes, maps and results, if there is no lower limit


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

    def suited_to(self, X: Array, converts: bool = True) -> Self:
        """Warns if X has a blank channel, or is in other units. The result `converts` those."""
        if prod(X.shape[:2]) < defaults.positions.MIN_RANGE_POSITIONS:
            return self
        reader, new = self.model.reader, ChannelRanges.of_input(X)
        known = reader.quantizer.ranges
        if len(blank := np.flatnonzero(np.isnan(new.centres) > np.isnan(known.centres))):
            warnings.warn(
                f"Channel {blank[0]} of X is blank, though it had values in training. The labels"
                " cannot be trusted if they depend on it.",
                stacklevel=2,
            )
        if not (is_far := known.far_channels(new)).any():
            return self
        first = is_far.argmax()
        warnings.warn(
            f"X seems to be in other units: channel {first} runs from {new.lows[first]:.4g} to"
            f" {new.highs[first]:.4g}, but ran from {known.lows[first]:.4g} to"
            f" {known.highs[first]:.4g} in training."
            + " It was stretched to that range, which is only a guess." * converts
            + " Convert X to the units of training.",
            stacklevel=2,
        )
        reader = replace(reader, quantizer=reader.quantizer.in_units_of(new, is_far & converts))
        return replace(self, model=replace(self.model, reader=reader))

    def tiles(self, engine: Engine, shape: Shape) -> list[Tile]:
        """Cuts a shape into tiles, and leaves the rest of the memory limit as the engine's budget.

        A tile holds planes and class maps for all its cells. Each level works through it in smaller
        tiles, which take far more for each cell but need only that level's margin.
        """
        model, reader, empty = self.model, self.model.reader, self.empty_result
        result_bytes = 4 + empty.itemsize * prod(empty.shape[2:])
        position_bytes = (reader.cell_bytes + 8 * model.n_classes) / reader.stride + result_bytes
        least = position_bytes * prod(map(min, shape, least_shape(self.margin)))
        levels = [model.scan.coders(index) for index in range(len(model.levels))]
        tables = sum(coder.tables.nbytes for coder in set(chain(*levels)))
        inner = max(
            least_tile_bytes([one.pyramid for one in coders], model.n_classes) for coders in levels
        )
        needed = int(tables + max(inner, reader.line_bytes(shape[1])) + least)
        if needed > self.memory_limit:
            raise MemoryError(
                f"Labelling one tile needs {needed:,} bytes of working memory, but memory_limit is"
                f" {int(self.memory_limit):,}. Raise it."
            )
        engine.memory_budget = self.memory_limit
        spare = max(0, engine.spare_bytes() - needed)
        n_bytes = min(least + spare / 2, max(USUAL_BYTES, MIN_LEAST_TILES * least))
        engine.memory_budget -= tables + min(n_bytes, position_bytes * prod(shape))
        return cut_tiles(shape, self.margin, n_bytes / position_bytes, reader.stride)

    def label(self, engine: Engine, X: Array) -> list[Array]:
        """Returns the results for X, of shape (height, width, n_channels), on X's device."""
        tiles, n_levels = self.tiles(engine, X.shape[:2]), len(self.model.levels)
        results: list[Array] = [None] * self.n_results
        for number, tile in enumerate(tiles):
            for level, maps in enumerate(
                self.model.staged_maps(engine, X[tile.outer], tile.inner), 1
            ):
                if self.is_staged or level == n_levels:
                    index, part = (
                        (level - 1) * self.is_staged,
                        self._decode(engine, maps, tile.inner),
                    )
                    results[index] = _placed(to_input_device(part, X), tile.core, X, results[index])
                    del part
                engine.progress.report((number + level / n_levels) / len(tiles))
            del maps  # before the next tile's are made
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


def _placed(part: Array, box: Box, X: Array, whole: Array | None) -> Array:
    """Writes a tile's result into that of all X, which the first tile makes."""
    if part.shape[:2] == X.shape[:2]:
        return part
    with on_device_of(part):
        if whole is None:
            whole = get_namespace(part).empty(X.shape[:2] + part.shape[2:], part.dtype)
        whole[box] = part
    return whole
