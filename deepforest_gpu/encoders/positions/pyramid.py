"""Blurs planes to several scales, and lists what a cell reads of each."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from ...core import Array, State, read, read_list, require
from ...engines import Engine
from . import planes
from .tiles import Box, margins

MAX_SCALES = {1: 16, 2: 9}  # by the number of axes


class Columns(NamedTuple):
    """For each feature: the layer that it reads, and where, counted from the cell itself."""

    layers: NDArray[np.intp]
    down: NDArray[np.intp]
    across: NDArray[np.intp]


@dataclass(frozen=True)
class Pyramid:
    """At scale s, counted from 0, a plane is blurred over 2**s - 1 cells on each side.

    Each plane that it makes is a **layer**. At every scale, the planes of values give their blurs
    and their shapes. The planes of textures, which follow them, give blurs at some scales. A cell
    reads every layer where it lies itself, and the blurred values also 2**s cells away.
    """

    n_axes: int
    n_values: int
    n_textures: int
    n_scales: int
    texture_scales: list[int]
    n_directions: int  # in each of which a cell reads two neighbours: see `planes.DIRECTIONS`
    n_neighbour_scales: int  # from the finest, at which it does so

    @property
    def reach(self) -> int:
        """How many cells away a value can change a cell's features."""
        widest = 1 << self.n_scales >> 1
        return widest - 1 + max(1, widest // 2, self.neighbour_reach)

    @property
    def neighbour_reach(self) -> int:
        """How many cells away a cell reads layers."""
        return 1 << min(self.n_scales, self.n_neighbour_scales) >> 1

    @property
    def n_shapes(self) -> int:
        return len(planes.LINE_SHAPES if self.n_axes == 1 else planes.IMAGE_SHAPES)

    @property
    def cell_bytes(self) -> int:
        """The working memory of `layers`, for each cell of the box and its margin."""
        return 2 * (3 * (self.n_values + self.n_textures) + 2 * self.n_shapes * self.n_values)

    @cached_property
    def sources(self) -> NDArray[np.intp]:
        """The plane from which each layer is made."""
        values = np.tile(np.arange(self.n_values), 1 + self.n_shapes)
        both = np.append(values, self.n_values + np.arange(self.n_textures))
        return np.concatenate(
            [both if scale in self.texture_scales else values for scale in range(self.n_scales)]
        )

    @cached_property
    def columns(self) -> Columns:
        """The features, by scale. So those of a pyramid of fewer scales are the first of these."""
        found, first = [], 0
        for scale in range(self.n_scales):
            n_layers = self.n_values * (1 + self.n_shapes) + self.n_textures * (
                scale in self.texture_scales
            )
            found += [(layer, 0, 0) for layer in range(first, first + n_layers)]
            directions = planes.DIRECTIONS[: self.n_directions * (scale < self.n_neighbour_scales)]
            found += [
                (layer, down * step, across * step)
                for layer in range(first, first + self.n_values)
                for down, across in directions
                for step in (-(1 << scale), 1 << scale)
            ]
            first += n_layers
        return Columns(*np.array(found, np.intp).T)

    @property
    def n_columns(self) -> int:
        return len(self.columns.layers)

    def layers(self, engine: Engine, source: Array, box: Box, margin: int) -> Iterator[Array]:
        """Yields the layers of a box of the planes, in stacks. `margin` is at least the `reach`."""
        stack = planes.padded(engine, source, box, margins(self.n_axes, margin))
        for scale in range(self.n_scales):
            distance = margins(self.n_axes, max(1, 1 << scale >> 1))
            if scale:
                needs_textures = scale <= max(self.texture_scales, default=0)
                stack = planes.blurred(
                    engine, stack if needs_textures else stack[: self.n_values], distance
                )
            yield stack[: self.n_values]
            yield planes.shapes(engine, stack[: self.n_values], distance)
            if scale in self.texture_scales:
                yield stack[self.n_values :]

    def to_state(self) -> State:
        return {key: getattr(self, key) for key in (*SIZES, "texture_scales")}

    @classmethod
    def from_state(cls, state: State, n_axes: int, n_values: int, n_textures: int) -> Self:
        n_scales, n_directions, n_neighbour_scales = (read(state, key, int) for key in SIZES)
        require(0 < n_scales <= MAX_SCALES[n_axes] and n_neighbour_scales >= 0, "scales")
        require(0 <= n_directions <= n_axes**2, "directions")
        scales = read_list(state, "texture_scales", int)
        return cls(n_axes, n_values, n_textures, n_scales, scales, n_directions, n_neighbour_scales)


SIZES = "n_scales", "n_directions", "n_neighbour_scales"
