"""Holds the training patches on the device, and gathers the labelled cells' features from them."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ... import defaults
from ...cascade import Level
from ...core import Array, Seed, get_namespace, on_device_of, to_host
from ...encoders.positions import Box, CodedTile, PlaneCoder, PlaneReader, Pyramid
from ...encoders.positions.coding import gather_layers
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
        parts: Iterator[Array],
        positions: TrainingPositions,
    ) -> None:
        self.engine, self.positions = engine, positions
        self.planes = [reader.read(engine, part) for part in parts]
        self.maps: dict[tuple[int, int], Array] = {}  # by patch and fold

    def sample_layers(self, pyramid: Pyramid, seed: Seed) -> NDArray[np.int16]:
        """The values of the layers at some of the rows, on the host, from which bins are made."""
        chosen = seed.choice(len(self.positions.cells), defaults.positions.BINNED_ROWS)
        places = np.full(len(self.positions.cells), -1)
        places[chosen] = np.arange(len(chosen))
        sample = self.engine.arrays.empty((len(chosen), len(pyramid.sources)), np.int16)
        for planes, rows in zip(self.planes, self.positions.rows_by_patch, strict=True):
            for box, cells, own in self._by_tile(pyramid, planes, rows[places[rows] >= 0]):
                gather_layers(self.engine, pyramid, planes, box, cells, places[own], sample)
        return to_host(sample)

    def write_features(self, coder: PlaneCoder, table: Array) -> None:
        for planes, rows in zip(self.planes, self.positions.rows_by_patch, strict=True):
            self._write(coder, planes, rows, table)

    def write_context(self, scan: LevelScan, level: Level, table: Array, stage: str) -> None:
        """Moves the class maps on by a level with a model for each fold, and gathers from them."""
        folds = self.positions.folds
        parts = [
            (patch, int(fold), rows[folds[rows] == fold])
            for patch, rows in enumerate(self.positions.rows_by_patch)
            for fold in np.unique(folds[rows])
        ]
        for patch, fold, rows in self.engine.progress.steps(stage, parts):
            earlier = self.maps.pop((patch, fold), None)
            maps = self.maps[patch, fold] = scan.maps(
                self.engine, level, self.planes[patch], earlier, fold
            )
            self._write(scan.context, scan.context_planes(maps), rows, table)

    def _write(self, coder: PlaneCoder, planes: Array, rows: Indices, table: Array) -> None:
        for box, cells, own in self._by_tile(coder.pyramid, planes, rows):
            CodedTile(self.engine, [coder], [planes], box).gather(cells, own, table)

    def _by_tile(
        self, pyramid: Pyramid, planes: Array, rows: Indices
    ) -> Iterator[tuple[Box, Indices, Indices]]:
        """Yields each box that holds some of the rows, with their cells in it, and those rows."""
        cells = self.positions.cells[rows]
        for down, across in tile_boxes(self.engine, [pyramid], planes, 0):
            first, end = (down.start, across.start), (down.stop, across.stop)
            if (is_inside := ((cells >= first) & (cells < end)).all(axis=1)).any():
                yield (down, across), cells[is_inside] - first, rows[is_inside]


def sample_pairs(parts: Iterator[Array], areas: Sequence[int], seed: Seed) -> NDArray[Any]:
    """Draws pairs of neighbouring positions from the patches: (n_pairs, 2, n_channels)."""
    places = np.sort(seed.keys(defaults.positions.SAMPLED_PAIRS) % sum(areas)).astype(np.intp)
    starts, pairs = np.cumsum([0, *areas]), []
    for part, start, own in zip(
        parts, starts, np.split(places, np.searchsorted(places, starts[1:-1])), strict=False
    ):
        down, across = np.divmod(np.unique(own) - start, part.shape[1])
        beside = np.column_stack([across, np.minimum(across + 1, part.shape[1] - 1)])
        pairs.append(host_positions(part, down[:, None], beside))
    return np.concatenate(pairs).astype(np.float64)


def host_positions(X: Array, down: Indices, across: Indices) -> NDArray[Any]:
    with on_device_of(X):
        arrays = get_namespace(X)
        return to_host(X[arrays.asarray(down), arrays.asarray(across)])
