"""Cuts a recording or an image into tiles, each with a margin of its surroundings."""

import math
import sys
from itertools import product
from typing import NamedTuple, Self, TypeAlias

Shape: TypeAlias = tuple[int, int]  # down and across; a recording has one line
Box: TypeAlias = tuple[slice, slice]


def box_shape(box: Box) -> Shape:
    return box[0].stop - box[0].start, box[1].stop - box[1].start


def whole_box(shape: tuple[int, ...]) -> Box:
    """The box of all the last two axes."""
    return slice(0, shape[-2]), slice(0, shape[-1])


def moved(box: Box, by: Shape) -> Box:
    down, across = (
        slice(one.start + step, one.stop + step) for one, step in zip(box, by, strict=True)
    )
    return down, across


def margins(n_axes: int, reach: int) -> Shape:
    """The margin down and across. A recording needs none above or below its line."""
    return reach * (n_axes - 1), reach


def padded_shape(shape: Shape, margin: Shape) -> Shape:
    return shape[0] + 2 * margin[0], shape[1] + 2 * margin[1]


class Tile(NamedTuple):
    core: Box
    outer: Box  # the core with its margin, as far as the whole reaches

    @classmethod
    def around(cls, core: Box, margin: Shape, whole: Shape) -> Self:
        down, across = (
            slice(max(0, span.start - room), min(length, span.stop + room))
            for span, room, length in zip(core, margin, whole, strict=True)
        )
        return cls(core, (down, across))

    @property
    def inner(self) -> Box:
        """Where the core lies within `outer`."""
        return moved(self.core, (-self.outer[0].start, -self.outer[1].start))


def boxes(whole: Shape, largest: Shape) -> list[Box]:
    """Covers the whole with boxes of that shape, or less at its far edges."""
    down, across = (
        [slice(first, min(first + side, length)) for first in range(0, length, side)]
        for length, side in zip(whole, largest, strict=True)
    )
    return list(product(down, across))


def least_shape(margin: Shape) -> Shape:
    """The smallest tile that is worth its margin, with that margin."""
    return padded_shape((1 + margin[0] // 2, 1 + margin[1] // 2), margin)


def cut_tiles(
    whole: Shape, margin: Shape, max_area: float, step: int = 1, is_padded: bool = False
) -> list[Tile]:
    """Cuts few and even tiles, each of at most `max_area` positions with its margin.

    Their widths are multiples of `step`. With `is_padded`, a margin counts even beyond the whole.
    """

    def extent(axis: int, side: int) -> int:
        return min(side + 2 * margin[axis], sys.maxsize if is_padded else whole[axis])

    def side(axis: int, room: float, unit: int) -> int:
        n_units = n_in_tile = -(-whole[axis] // unit)
        if room < extent(axis, whole[axis]):
            n_in_tile = max(1, int((room - 2 * margin[axis]) // unit))
        return -(-n_units // -(-n_units // n_in_tile)) * unit

    height = side(0, max(math.sqrt(max_area), max_area / extent(1, whole[1])), 1)
    width = side(1, max_area / extent(0, height), step)
    return [Tile.around(core, margin, whole) for core in boxes(whole, (height, width))]
