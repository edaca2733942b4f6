"""Blurs planes to several scales, and lists what a cell reads of each."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from ...core import Array, State, read, read_list, require
from ...engines import Engine
from . import planes
from .tiles import Box, margins

MAX_SCALES = {1: 16, 2: 9}  # by the number of axes
KINDS = "values", "shapes", "textures"


class Layer(NamedTuple):
    scale: int
    kind: str
    number: int  # among the layers of that scale and kind


@dataclass(frozen=True)
class Pyramid:
    """At scale s, counted from 0, a plane is blurred over 2**s - 1 cells on each side.

    Each plane that comes of this is a **layer**. The first planes give layers of "values", which
    are their blurs, and of "shapes", which are those blurs' slopes and bends. The other planes give
    layers of "textures", which are their blurs. A cell reads every layer where it lies itself, and
    the layers of values also 2**s cells away.
    """

    n_axes: int
    n_values: int
    n_textures: int
    scales: dict[str, list[int]]  # at which each of the KINDS has layers
    n_directions: int  # in each of which a cell reads two neighbours: see `planes.DIRECTIONS`
    n_neighbour_scales: int  # from the finest, at which it does so

    def with_scales(self, n_scales: int) -> Self:
        """The pyramid of the finest scales alone."""
        kept = {kind: [one for one in own if one < n_scales] for kind, own in self.scales.items()}
        return replace(self, scales=kept)

    def without(self, kind: str) -> Self:
        return replace(self, scales=self.scales | {kind: []})

    @property
    def n_scales(self) -> int:
        return 1 + max(self.scales["shapes"])

    @property
    def reach(self) -> int:
        """How many cells away a value can change a cell's features."""
        widest = 1 << self.n_scales >> 1
        return widest - 1 + max(1, widest // 2, self.neighbour_reach)

    @property
    def neighbour_reach(self) -> int:
        """How many cells away a cell reads layers."""
        return int(self.columns[:, 2].max())

    @property
    def cell_bytes(self) -> int:
        """The working memory of `stacks`, for each cell of the box and its margin."""
        n_blurred = self.n_values + self.n_textures * bool(self.scales["textures"])
        return 2 * (3 * n_blurred + self._counts["shapes"])

    @property
    def _counts(self) -> dict[str, int]:
        n_shapes = len(planes.LINE_SHAPES if self.n_axes == 1 else planes.IMAGE_SHAPES)
        return dict(
            zip(KINDS, (self.n_values, n_shapes * self.n_values, self.n_textures), strict=True)
        )

    @cached_property
    def layers(self) -> list[Layer]:
        return [
            Layer(scale, kind, number)
            for scale in range(self.n_scales)
            for kind, count in self._counts.items()
            for number in range(count * (scale in self.scales[kind]))
        ]

    @cached_property
    def columns(self) -> NDArray[np.intp]:
        """A row for each feature: the index of its layer, and how far down and across it reads."""
        found = []
        for index, (scale, kind, _) in enumerate(self.layers):
            found.append((index, 0, 0))
            if kind == "values" and scale < self.n_neighbour_scales:
                for down, across in planes.DIRECTIONS[: self.n_directions]:
                    found += [
                        (index, down * step, across * step) for step in (-1 << scale, 1 << scale)
                    ]
        return np.array(found, np.intp)

    @property
    def n_columns(self) -> int:
        return len(self.columns)

    @property
    def sources(self) -> NDArray[np.intp]:
        """The plane from which each feature is made."""
        by_layer = [
            self.n_values + number if kind == "textures" else number % self.n_values
            for _, kind, number in self.layers
        ]
        return np.array(by_layer)[self.columns[:, 0]]

    def layers_in(self, larger: Self) -> NDArray[np.intp]:
        """Where its layers are among those of a pyramid that has them all."""
        own = set(self.layers)
        return np.flatnonzero([layer in own for layer in larger.layers])

    def columns_in(self, larger: Self) -> NDArray[np.intp]:
        return np.flatnonzero(np.isin(larger.columns[:, 0], self.layers_in(larger)))

    def stacks(self, engine: Engine, source: Array, box: Box, margin: int) -> Iterator[Array]:
        """Yields the `layers` of a box of the planes, a few at a time, with that margin around it.

        The margin must be at least the `reach`.
        """
        last_textures = max(self.scales["textures"], default=-1)
        for scale in range(self.n_scales):
            n_planes = self.n_values + self.n_textures * (scale <= last_textures)
            distance = margins(self.n_axes, max(1, 1 << scale >> 1))
            if not scale:
                stack = planes.padded(engine, source[:n_planes], box, margins(self.n_axes, margin))
            else:
                stack = planes.blurred(engine, stack[:n_planes], distance)
            if scale in self.scales["values"]:
                yield stack[: self.n_values]
            if scale in self.scales["shapes"]:
                yield planes.shapes(engine, stack[: self.n_values], distance)
            if scale in self.scales["textures"]:
                yield stack[self.n_values :]

    def to_state(self) -> State:
        return {key: getattr(self, key) for key in ("scales", "n_directions", "n_neighbour_scales")}

    @classmethod
    def from_state(cls, state: State, n_axes: int, n_values: int, n_textures: int) -> Self:
        scales = {kind: read_list(state["scales"], kind, int) for kind in KINDS}
        every = [scale for own in scales.values() for scale in own]
        require(scales["shapes"] and 0 <= min(every) <= max(every) < MAX_SCALES[n_axes], "scales")
        require(n_textures or not scales["textures"], "scales")
        n_directions = read(state, "n_directions", int)
        require(0 <= n_directions <= n_axes**2, "directions")
        return cls(
            n_axes,
            n_values,
            n_textures,
            scales,
            n_directions,
            read(state, "n_neighbour_scales", int),
        )
