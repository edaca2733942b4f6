"""Cuts a recording or an image into tiles, each with a margin of its surroundings."""

import math
from itertools import product
from typing import NamedTuple, Self, TypeAlias

Shape: TypeAlias = tuple[int, int]  # down and across; a recording has one line
Box: TypeAlias = tuple[slice, slice]


def box_shape(box: Box) -> Shape:
    return box[0].stop - box[0].start, box[1].stop - box[1].start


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
        down, across = (
            slice(core.start - outer.start, core.stop - outer.start)
            for core, outer in zip(self.core, self.outer, strict=True)
        )
        return down, across


def boxes(whole: Shape, largest: Shape) -> list[Box]:
    """Covers the whole with boxes of that shape, or less at its far edges."""
    down, across = (
        [slice(first, min(first + side, length)) for first in range(0, length, side)]
        for length, side in zip(whole, largest, strict=True)
    )
    return list(product(down, across))


def cut_tiles(whole: Shape, margin: Shape, max_area: float, step: int = 1) -> list[Tile]:
    """Cuts few and even tiles, each of at most `max_area` positions with its margin.

    Their widths are multiples of `step`, which is also the least width.
    """

    def evened(length: int, most: float, unit: int) -> int:
        n_units = -(-length // unit)
        return -(-n_units // -(-n_units // max(1, int(most // unit)))) * unit

    tallest = max(math.sqrt(max_area), max_area / (whole[1] + 2 * margin[1])) - 2 * margin[0]
    height = evened(whole[0], tallest, 1)
    width = evened(whole[1], max_area / (height + 2 * margin[0]) - 2 * margin[1], step)
    return [Tile.around(core, margin, whole) for core in boxes(whole, (height, width))]
