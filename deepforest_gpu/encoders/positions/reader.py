"""Reads a recording or an image into planes that have one value for each cell."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ...core import Array, Floats, State, on_device_of, on_host, read, require, slices
from ...core.data import value_type
from ...engines import Engine, elementwise
from . import planes
from .quantizer import ChannelQuantizer
from .tiles import Box, margins, moved

N_SUMMARIES, N_MOTIONS, FILLED_STEPS = 3, 7, 4  # see kernels/elementwise/position_inputs.h
VALUE_BYTES = 10  # at most, for a value that is converted or uploaded, and then quantised
STRIP_BYTES = 2**26  # for the lines of an image that are converted at a time
MAX_STRIDE, MAX_OCTAVES = 2**10, 12


@dataclass(frozen=True)
class PlaneReader:
    """The first planes hold the channels' **values**. The others hold their **textures**.

    A texture is how a channel varies between positions that lie 1, 2, 4 or more apart, for each of
    `n_octaves` such distances. All planes take the channels in turn.
    """

    quantizer: ChannelQuantizer
    n_axes: int  # 1 for recordings, and 2 for images
    stride: int  # the steps in a cell of a recording
    n_octaves: int

    @property
    def n_values(self) -> int:
        return self.quantizer.n_planes

    @property
    def n_planes(self) -> int:
        return self.n_values * count_planes(self.n_axes, self.n_octaves)

    @property
    def reach(self) -> int:
        """How many cells away a value can change a cell's planes."""
        return -(-((1 << self.n_octaves) + FILLED_STEPS) // self.stride)

    @property
    def cell_bytes(self) -> int:
        """The working memory for one cell: its planes, and the steps on the way to them."""
        passing = self.n_values * (4 + 8 * (self.n_octaves > 0))
        converted = VALUE_BYTES * self.quantizer.n_channels * (self.n_axes == 1)
        return 2 * self.n_planes + self.stride * (converted + passing)

    def line_bytes(self, width: int) -> int:
        """The working memory to convert one line of an image. A recording's is in `cell_bytes`."""
        return VALUE_BYTES * width * self.quantizer.n_channels * (self.n_axes - 1)

    def read(self, engine: Engine, X: Array) -> Array:
        """From (height, width, n_channels), anywhere, to int16 (n_planes, height, cells across)."""
        height, width, _ = X.shape
        shape = self.n_values if self.n_axes == 1 else self.n_planes, height, width
        result = engine.arrays.empty(shape, np.int16)
        n_lines = min(STRIP_BYTES, engine.memory_budget) // max(1, self.line_bytes(width))
        for lines in slices(height, max(1, int(n_lines))):
            with on_device_of(X):
                strip = X[lines].astype(value_type(X.dtype), copy=False)
            strip = np.require(strip, requirements="A") if on_host(strip) else strip
            self.quantizer.planes(engine, engine.upload(strip), result[: self.n_values, lines])
        whole = slice(0, height), slice(0, -(-width // self.stride) * self.stride)
        if self.n_axes == 1:
            return self._read_recording(engine, result, whole)
        if self.n_octaves:
            self._write_textures(engine, result, whole)
        return result

    def _write_textures(self, engine: Engine, result: Array, whole: Box) -> None:
        """Fills in the planes that follow an image's values."""
        room = 1 << self.n_octaves
        inner = moved(whole, (room, room))
        smooth = planes.padded(engine, result[: self.n_values], whole, (room, room))
        for octave in range(self.n_octaves):
            if octave:
                smooth = planes.blurred(engine, smooth, (2 ** (octave - 1),) * 2)
            rough = planes.roughness(engine, smooth, 2**octave)
            planes.padded(
                engine, rough, inner, (0, 0), result[self.n_values * count_planes(2, octave) :]
            )
            del rough

    def _read_recording(self, engine: Engine, values: Array, whole: Box) -> Array:
        room, grid = 2**self.n_octaves, (self.n_values, whole[1].stop // self.stride)
        sizes = {"n_channels": grid[0], "n_cells": grid[1], "stride": self.stride}
        result = engine.arrays.empty((self.n_planes, 1, grid[1]), np.int16)
        smooth = planes.padded(engine, values, whole, margins(1, room))
        elementwise.summarize_cells(
            engine, grid, cost=self.stride, steps=smooth[:, 0, room:], summaries=result, **sizes
        )
        for octave in range(self.n_octaves):
            if octave:
                smooth = planes.blurred(engine, smooth, (0, 2 ** (octave - 1)))
            elementwise.measure_motion(
                engine,
                grid,
                cost=4 * self.stride,
                steps=smooth[:, 0, room:],
                measures=result[self.n_values * count_planes(1, octave) :],
                distance=2**octave,
                **sizes,
            )
        return result

    def channel_gains(self, plane_gains: Floats) -> Floats:
        return self.quantizer.channel_gains(plane_gains.reshape(-1, self.n_values).sum(axis=0))

    def to_state(self) -> State:
        return vars(self) | {"quantizer": self.quantizer.to_state()}

    @classmethod
    def from_state(cls, state: State, n_channels: int) -> Self:
        n_axes, stride, n_octaves = (
            read(state, key, int) for key in ("n_axes", "stride", "n_octaves")
        )
        require(n_axes in (1, 2) and 0 <= n_octaves <= MAX_OCTAVES, "planes")
        require(0 < stride <= (MAX_STRIDE if n_axes == 1 else 1), "cells")
        return cls(
            ChannelQuantizer.from_state(state["quantizer"], n_channels), n_axes, stride, n_octaves
        )


def count_planes(n_axes: int, n_octaves: int) -> int:
    """The number of planes that each channel gives."""
    if n_axes == 1:
        return N_SUMMARIES + N_MOTIONS * n_octaves
    return 1 + len(planes.DIRECTIONS) * n_octaves
