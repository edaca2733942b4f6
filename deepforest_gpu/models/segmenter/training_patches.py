"""Holds the training patches on the device, and gathers the labelled cells' features from them."""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from ... import defaults
from ...cascade import Level
from ...core import Array, Floats, Seed, get_namespace, on_device_of, to_host
from ...encoders.positions import Box, CodedTile, PlaneCoder, PlaneReader, Pyramid
from ...encoders.positions.planes import gather, smoothed
from ...encoders.positions.tiles import margins, whole_box
from ...engines import Engine
from .class_maps import LevelScan, tile_boxes
from .folds import Indices
from .training_positions import TrainingPositions


class TrainingPatches:
    """Each patch has its own class maps for each fold that has rows in it.

    All of such a map comes from that fold's models, at every level. So a row's label reaches
    neither its own class vector nor those of its neighbours, which it reads in the next level.
    """

    def __init__(
        self,
        engine: Engine,
        reader: PlaneReader,
        values: Iterator[Array],
        positions: TrainingPositions,
    ) -> None:
        self.engine, self.positions = engine, positions
        self.planes = [reader.read(engine, one) for one in values]
        self.n_axes, folds = reader.n_axes, positions.folds
        # A patch, a fold, and the rows that are in both. Each of these has its maps.
        self.parts = [
            (patch, int(fold), rows[folds[rows] == fold])
            for patch, rows in enumerate(positions.rows_by_patch)
            for fold in np.unique(folds[rows])
        ]
        self.maps: list[Array] = [None] * len(self.parts)

    def sample_layers(self, pyramid: Pyramid, seed: Seed) -> NDArray[np.int16]:
        """The values of the layers at some of the rows, on the host, from which bins are made."""
        chosen = seed.choice(len(self.positions.cells), defaults.positions.BINNED_ROWS)
        places = np.full(len(self.positions.cells), -1)
        places[chosen] = np.arange(len(chosen))
        sample = self.engine.arrays.empty((len(chosen), len(pyramid.layers)), np.int16)
        for planes, rows in zip(self.planes, self.positions.rows_by_patch, strict=True):
            for box, cells, own in self._by_tile(pyramid, planes, rows[places[rows] >= 0]):
                cells, first = cells + margins(pyramid.n_axes, pyramid.reach), 0
                for stack in pyramid.stacks(self.engine, planes, box, pyramid.reach):
                    gather(self.engine, stack, cells, places[own], sample[:, first:])
                    first += len(stack)
        return to_host(sample)

    def write_features(self, coder: PlaneCoder, table: Array) -> None:
        for planes, rows in zip(self.planes, self.positions.rows_by_patch, strict=True):
            self._write(coder, planes, rows, table)

    def advance(self, scan: LevelScan, level: Level, stage: str) -> None:
        """Replaces the class maps with those of the next level, which has a model for each fold."""
        for index in self.engine.progress.steps(stage, range(len(self.parts))):
            patch, fold, _ = self.parts[index]
            planes, earlier = self.planes[patch], self.maps[index]
            whole = whole_box(planes.shape)
            self.maps[index] = scan.maps(self.engine, level, planes, earlier, whole, fold)

    def smooth(self) -> None:
        for index, maps in enumerate(self.maps):
            self.maps[index] = smoothed(self.engine, maps, self.n_axes)

    def vectors(self, smooths: bool) -> Array:
        """Each row's held-out class vector as a member's output, from maps blurred if asked."""
        cells = self.positions.cells
        sums = self.engine.arrays.empty((len(cells), 1, len(self.maps[0])), np.uint64)
        for (_, _, rows), maps in zip(self.parts, self.maps, strict=True):
            maps = smoothed(self.engine, maps, self.n_axes) if smooths else maps
            gather(self.engine, maps, cells[rows], rows, sums[:, 0])
        return sums

    def write_context(self, scan: LevelScan, table: Array) -> None:
        for (_, _, rows), maps in zip(self.parts, self.maps, strict=True):
            self._write(scan.context, scan.context_planes(maps), rows, table)

    def _write(self, coder: PlaneCoder, planes: Array, rows: Indices, table: Array) -> None:
        for box, cells, own in self._by_tile(coder.pyramid, planes, rows):
            CodedTile(self.engine, [coder], [planes], box).gather(cells, own, table)

    def _by_tile(
        self, pyramid: Pyramid, planes: Array, rows: Indices
    ) -> Iterator[tuple[Box, Indices, Indices]]:
        """Yields each box that holds some of the rows, with their cells in it, and those rows."""
        cells = self.positions.cells[rows]
        for down, across in tile_boxes(self.engine, [pyramid], whole_box(planes.shape), 0):
            first, end = (down.start, across.start), (down.stop, across.stop)
            if (is_inside := ((cells >= first) & (cells < end)).all(axis=1)).any():
                yield (down, across), cells[is_inside] - first, rows[is_inside]


def sample_pairs(parts: Iterator[Array], areas: Sequence[int], seed: Seed) -> Floats:
    """Draws pairs of neighbouring positions from the patches: (n_pairs, 2, n_channels)."""
    places = np.sort(seed.keys(defaults.positions.SAMPLED_PAIRS) % sum(areas)).astype(np.intp)
    starts, pairs = np.cumsum([0, *areas]), []
    by_part = np.split(places, np.searchsorted(places, starts[1:-1]))
    for part, start, own in zip(parts, starts, by_part, strict=False):
        down, across = np.divmod(np.unique(own)[:, None] - start, part.shape[1])
        across = np.minimum(across + np.arange(2), part.shape[1] - 1)
        with on_device_of(part):
            pairs.append(to_host(part[*map(get_namespace(part).asarray, (down, across))]))
    return np.concatenate(pairs).astype(np.float64)
