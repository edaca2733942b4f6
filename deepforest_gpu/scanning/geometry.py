"""Where windows lie. Every pair is (down, across)."""

from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

Pair: TypeAlias = tuple[int, int]
GOLDEN_RATIO = 0.6180339887498949
SLOPE_SPAN = 2  # a slope is the difference of two values this far apart


def sloped_axes(size: Pair) -> list[int]:
    return [axis for axis in (0, 1) if size[axis] > SLOPE_SPAN]


def n_positions(length: int, window: int, padding: int, stride: int) -> int:
    return (length - window + padding + stride) // stride


@dataclass(frozen=True)
class Grain:
    window: Pair
    stride: Pair
    padding: Pair  # in total; an odd value puts the extra one at the end
    pool: Pair
    max_positions: int | None = None  # that are evaluated
    slopes: bool = False

    def features(self, size: Pair, n_channels: int) -> NDArray[np.bool_]:
        """What trees read of a window, (planes, height, width), where planes are a canvas's.

        A slope is read only if both the values that it spans lie in the window.
        """
        planes = [np.ones((n_channels, *self.window), bool)]
        for axis in sloped_axes(size) if self.slopes else ():
            inside = np.indices(self.window, sparse=True)[axis] + SLOPE_SPAN < self.window[axis]
            planes.append(planes[0] & inside)
        return np.concatenate(planes)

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
