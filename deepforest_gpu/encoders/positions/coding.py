"""Turns a pyramid's layers into byte codes, which trees read in place."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from ... import _native
from ...core import Array, Seed, State, read_array, require
from ...core.data import Bins, View
from ...engines import CpuEngine, Engine, elementwise, upload_indices
from .planes import TOP_VALUE, gather
from .pyramid import Pyramid
from .tiles import Box, Shape, box_shape, margins, padded_shape

N_EDGES = _native.N_EDGES - 1  # without the last, which is infinity


@dataclass(frozen=True, eq=False)
class PlaneCoder:
    pyramid: Pyramid
    edges: NDArray[np.int16]  # (n_layers, N_EDGES): a value equal to one gets the lower code

    @classmethod
    def even(cls, pyramid: Pyramid) -> Self:
        """A coder with even bins, which needs no sample of the values."""
        edges = (np.arange(1, N_EDGES + 1) * TOP_VALUE // (N_EDGES + 1)).astype(np.int16)
        return cls(pyramid, np.tile(edges, (len(pyramid.layers), 1)))

    @classmethod
    def fit(cls, pyramid: Pyramid, sample: NDArray[np.int16], n_threads: int, seed: Seed) -> Self:
        """Bins each layer as a table's column. `sample` has the layers' values at some cells."""
        bins = Bins.of_table(CpuEngine(n_threads), sample.astype(np.float32), seed)
        return cls(pyramid, np.floor(bins.edges[:, :N_EDGES].clip(-1, TOP_VALUE)).astype(np.int16))

    def narrowed(self, pyramid: Pyramid) -> Self:
        """The coder of a pyramid that has only some of this one's layers."""
        if pyramid == self.pyramid:  # so that both share their tables
            return self
        return type(self)(pyramid, self.edges[pyramid.layers_in(self.pyramid)])

    @cached_property
    def tables(self) -> NDArray[np.uint8]:
        """Each layer's code for each value."""
        widths = np.diff(self.edges, prepend=-1, append=TOP_VALUE)
        codes = np.tile(np.arange(N_EDGES + 1, dtype=np.uint8), len(widths))
        return np.repeat(codes, widths.ravel()).reshape(len(widths), TOP_VALUE + 1)

    def write(self, engine: Engine, source: Array, box: Box, codes: Array) -> None:
        """Fills in the codes of a box's layers, which have an equal margin on each side."""
        rooms = np.subtract(codes.shape[1:], box_shape(box)) // 2
        margin, first = max(self.pyramid.reach, int(rooms[1])), 0
        top, left = margins(self.pyramid.n_axes, margin) - rooms
        for stack in self.pyramid.stacks(engine, source, box, margin):
            elementwise.code_planes(
                engine,
                (len(stack) * codes.shape[1], codes.shape[2]),
                planes=stack,
                tables=engine.resident(self.tables)[first:],
                codes=codes[first:],
                height=stack.shape[1],
                width=stack.shape[2],
                top=top,
                left=left,
                coded_height=codes.shape[1],
                coded_width=codes.shape[2],
            )
            first += len(stack)

    def to_state(self) -> State:
        return self.pyramid.to_state() | {"edges": self.edges}

    @classmethod
    def from_state(cls, state: State, n_axes: int, n_values: int, n_textures: int) -> Self:
        pyramid = Pyramid.from_state(state, n_axes, n_values, n_textures)
        edges = read_array(state, "edges", np.int16, len(pyramid.layers), N_EDGES)
        require((np.diff(edges.astype(int), prepend=-1, append=TOP_VALUE) >= 0).all(), "bins")
        return cls(pyramid, edges)


class CodedTile:
    """The codes of one box of cells, as a plane for each layer of each coder."""

    def __init__(
        self, engine: Engine, coders: Sequence[PlaneCoder], sources: Sequence[Array], box: Box
    ) -> None:
        self.engine, self.box = engine, box
        room = max(coder.pyramid.neighbour_reach for coder in coders)
        self.margin = margins(coders[0].pyramid.n_axes, room)
        height, self.width = padded_shape(box_shape(box), self.margin)
        self.codes = engine.arrays.empty(
            (sum(len(one.edges) for one in coders), height, self.width), np.uint8
        )
        offsets, first = [], 0
        for coder, source in zip(coders, sources, strict=True):
            coder.write(engine, source, box, self.codes[first : first + len(coder.edges)])
            layers, down, across = coder.pyramid.columns.T
            down, across = down + self.margin[0], across + self.margin[1]
            offsets.append(((first + layers) * height + down) * self.width + across)
            first += len(coder.edges)
        # From a cell's place, which is its line times `width` plus its column, to each feature.
        self.offsets = upload_indices(engine, np.concatenate(offsets))

    @property
    def view(self) -> View:
        """A row for every place up to the last cell's. Those between two lines are of no use."""
        n_lines, n_across = box_shape(self.box)
        places = self.codes.reshape(-1)[: (n_lines - 1) * self.width + n_across]
        return View(self.codes, places.reshape(-1, 1, 1, 1), self.offsets)

    def gather(self, cells: NDArray[Any], rows: NDArray[Any], table: Array) -> None:
        """Copies the features of cells, each (down, across) in the box, to rows of a table."""
        gather(self.engine, self.codes, cells, rows, table, self.offsets)


def tile_needs(pyramids: Sequence[Pyramid]) -> tuple[Shape, int]:
    """The widest margin that a `CodedTile` works with, and its bytes for each cell within that."""
    reach = max(one.reach for one in pyramids)
    n_bytes = sum(len(one.layers) for one in pyramids) + max(one.cell_bytes for one in pyramids)
    return margins(pyramids[0].n_axes, reach), n_bytes
