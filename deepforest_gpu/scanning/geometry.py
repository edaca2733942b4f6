"""Where windows lie. Every pair is (down, across)."""

from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from ..engines.base import Engine
from ..trees.limits import MOST_SAMPLE_VALUES, check_limit
from ..trees.records import Array
from ..trees.view import View

Pair: TypeAlias = tuple[int, int]
GOLDEN_RATIO = 0.6180339887498949


def n_positions(length: int, window: int, padding: int, stride: int) -> int:
    return (length - window + padding + stride) // stride


@dataclass(frozen=True)
class Grain:
    window: Pair
    stride: Pair
    padding: Pair  # in total; an odd value puts the extra one at the end
    pool: Pair
    max_positions: int | None = None  # that are evaluated

    def positions(self, size: Pair) -> Pair:
        down, across = map(n_positions, size, self.window, self.padding, self.stride)
        return down, across

    def n_cells(self, size: Pair) -> int:
        if self.max_positions is not None:
            return int(self.chosen(size)[2, -1]) + 1
        down, across = self.positions(size)
        return -(-down // self.pool[0]) * -(-across // self.pool[1])

    def chosen(self, size: Pair) -> NDArray[np.int64]:
        """The positions that are evaluated, by cell: (3, n), holding down, across and cell.

        A subsample takes one from each of equal stretches, so that all cells get a like share. A
        cell that gets none is dropped.
        """
        shape = self.positions(size)
        down, across = np.indices(shape).reshape(2, -1)
        cells = down // self.pool[0] * shape[1] + across // self.pool[1]
        order = np.argsort(cells, kind="stable")
        if self.max_positions is not None and self.max_positions < len(order):
            numbers = np.arange(self.max_positions + 1)
            starts = numbers * len(order) // self.max_positions
            # Steps of the golden ratio never fall in time with the rows of an image.
            places = np.diff(starts) * (numbers[1:] * GOLDEN_RATIO % 1)
            order = order[starts[:-1] + places.astype(np.int64)]
        return np.stack(
            [down[order], across[order], np.unique(cells[order], return_inverse=True)[1]]
        )


class Canvas:
    """Binned images with the widest padding of any grain. Each grain's windows are a view of it."""

    def __init__(
        self, engine: Engine, codes: Array, grains: list[Grain], zero_codes: NDArray[np.uint8]
    ) -> None:
        n_samples, height, width, n_channels = codes.shape
        self._engine, self._size = engine, (height, width)
        self._padding = [max(grain.padding[axis] for grain in grains) for axis in (0, 1)]
        shape = height + self._padding[0], width + self._padding[1], n_channels
        check_limit(shape[0] * shape[1] * n_channels, MOST_SAMPLE_VALUES, "values in a sample")
        self._codes = codes
        if any(self._padding):
            self._codes = engine.arrays.empty((n_samples, *shape), np.uint8)
            self._codes[...] = engine.upload(zero_codes)
            self._region((0, 0))[...] = codes

    def _region(self, padding: Pair) -> Array:
        starts = [
            widest // 2 - own // 2 for widest, own in zip(self._padding, padding, strict=True)
        ]
        rows, columns = (
            slice(start, start + length + own)
            for start, length, own in zip(starts, self._size, padding, strict=True)
        )
        return self._codes[:, rows, columns]

    def view(self, grain: Grain) -> View:
        slide = self._engine.arrays.lib.stride_tricks.sliding_window_view
        windows = slide(self._region(grain.padding), grain.window, axis=(1, 2))
        strided = windows[:, :: grain.stride[0], :: grain.stride[1]]
        return View.of_windows(strided, grain.chosen(self._size), self._engine.upload)
