"""Ferns: complete trees with one test for each depth, which sort windows without any label."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

from .. import Array, Record, State, abi, address, read, read_array, read_list, record, require
from ..data.view import plane_windows

MIN_FERN_DEPTH = 4  # see the stores in kernels/cuda/leaf_counts.cu
MAX_FERN_CODES = 320  # of one fern, so that a warp's tallies fit shared memory
THRESHOLD, N_TAPS = 12, 13  # places in a test, after its four taps' (plane, down, across)


@dataclass(frozen=True)
class FernSpec:
    """Some ferns that read windows of one dilation. Every pair is (down, across)."""

    n_ferns: int
    depth: int
    max_taps: int  # of a test: 2 or 4
    dilation: int
    cells: tuple[int, int]  # in which leaves are counted apart
    resized: bool  # whether they read samples at the common size, or each at its own length

    @property
    def n_codes(self) -> int:
        """The counts that they give a sample: by fern, then cell, then leaf."""
        return self.n_ferns * self.cells[0] * self.cells[1] << self.depth


@dataclass(frozen=True)
class Ferns:
    spec: FernSpec
    tests: NDArray[np.int16]  # (n_ferns, depth, 14): each a FernTest of kernels/common/ferns.h

    @property
    def taps(self) -> NDArray[np.int16]:
        """Each tap's plane, and its place down and across, of shape (n_ferns, depth, 4, 3)."""
        return self.tests[..., :THRESHOLD].reshape(*self.tests.shape[:2], 4, 3)

    def to_state(self) -> State:
        spec = self.spec
        settings = {"dilation": spec.dilation, "cells": list(spec.cells), "resized": spec.resized}
        return settings | {"tests": self.tests}

    @classmethod
    def from_state(cls, state: State, n_planes: int, window: tuple[int, int]) -> Self:
        tests = read_array(state, "tests", np.int16, None, None, N_TAPS + 1)
        (n_ferns, depth, _), (down, across) = tests.shape, read_list(state, "cells", int)
        require(n_ferns and MIN_FERN_DEPTH <= depth <= abi.MAX_FERN_DEPTH, "ferns")
        require(min(down, across) > 0 and down * across * 2**depth <= MAX_FERN_CODES, "ferns")
        max_taps = 4 if tests[..., N_TAPS].max() > 2 else 2
        dilation, resized = read(state, "dilation", int), read(state, "resized", bool)
        ferns = cls(FernSpec(n_ferns, depth, max_taps, dilation, (down, across), resized), tests)
        are_inside = ((ferns.taps >= 0) & (ferns.taps < (n_planes, *window))).all()
        last_two_cancel = (ferns.taps[:, :, 2] == ferns.taps[:, :, 3]).all(axis=2)
        are_paired = last_two_cancel | (tests[..., N_TAPS] > 2)
        require(dilation > 0 and are_inside and are_paired.all(), "ferns")
        return ferns


@dataclass(frozen=True)
class CountRequest:
    """Asks for some samples' leaf counts. Its arrays are on the engine's device."""

    ferns: Ferns
    planes: Array  # int16 (n_samples, n_planes, height, width) in C order, padded for the windows
    positions: tuple[int, int]  # how many windows there are, down and across
    widths: Array | None  # int32 (n_samples,): each sample's own number across, if they differ
    max_positions: int  # of a sample, past which they are subsampled
    codes: Array  # uint8 (n_samples, n_codes): where the counts go

    @property
    def window_shape(self) -> tuple[int, ...]:
        return len(self.planes), self.ferns.spec.n_ferns, *self.positions

    @cached_property
    def windows(self) -> Array:
        dilation, pairs = (
            self.ferns.spec.dilation,
            zip(self.planes.shape[2:], self.positions, strict=True),
        )
        down, across = ((padded - count) // dilation + 1 for padded, count in pairs)
        return plane_windows(self.planes, (down, across), (1, 1), dilation)

    def record(self, tests: Array, samples: slice = slice(None)) -> Record:
        """The kernels' LeafCounting. `tests` are the ferns', on the device."""
        spec, windows = self.ferns.spec, self.windows[samples]
        by_sample, by_plane, by_row, _, _, by_tap = [one // 2 for one in windows.strides]  # int16
        return record(
            "LeafCounting",
            planes=address(windows),
            widths=0 if self.widths is None else address(self.widths[samples]),
            tests=address(tests),
            codes=address(self.codes[samples]),
            sample_stride=by_sample,
            codes_stride=self.codes.strides[0],
            plane_stride=by_plane,
            row_stride=by_row,
            dilation=by_tap,
            n_samples=len(windows),
            height=self.positions[0],
            width=self.positions[1],
            n_ferns=spec.n_ferns,
            depth=spec.depth,
            max_taps=spec.max_taps,
            cells_down=spec.cells[0],
            cells_across=spec.cells[1],
            max_runs=-(-self.max_positions // abi.RUN_LENGTH),
        )


@dataclass(frozen=True)
class MapRequest:
    """Asks where some counts' contributions lie: see kernels/common/fern_credits.h."""

    counted: CountRequest  # with its codes filled in
    scales: Array | None  # int16 (n_codes, 2)
    weights: Array  # int16 (n_samples or 1, n_codes, n_outputs), with each sample's in C order
    channels: NDArray[np.intp]  # on the host: the one to which each fern is credited
    maps: Array  # float32 (n_samples, n_channels, height, width, n_outputs): is added to

    def ferns_by_channel(self) -> NDArray[np.int32]:
        """Returns the ferns' numbers sorted by channel, followed by where each channel starts."""
        order = np.argsort(self.channels, kind="stable")
        starts = np.searchsorted(self.channels[order], np.arange(self.maps.shape[1] + 1))
        return np.concatenate([order, starts]).astype(np.int32)

    def record(self, tests: Array, by_channel: Array, samples: slice = slice(None)) -> Record:
        """The kernels' FernCrediting. The two arrays are on the device."""
        is_shared = len(self.weights) == 1
        return record(
            "FernCrediting",
            counting=self.counted.record(tests, samples)[0],
            scales=address(self.scales),
            weights=address(self.weights if is_shared else self.weights[samples]),
            order=address(by_channel),
            channel_starts=address(by_channel[len(self.channels) :]),
            maps=address(self.maps[samples]),
            weights_stride=0 if is_shared else self.weights.strides[0] // self.weights.itemsize,
            n_channels=self.maps.shape[1],
            n_outputs=self.maps.shape[4],
        )


@dataclass(frozen=True)
class SpreadRequest:
    """Asks that each window's credit be shared among the values that it spans along one axis."""

    source: Array  # float32 maps, as in a MapRequest
    target: Array  # of the same shape: is added to
    axis: int  # of those arrays
    span: int
    lengths: Array | None  # int32 (n_samples,): each sample's own along the axis, if they differ

    def record(self) -> Record:
        shape = self.source.shape
        return record(
            "Spreading",
            source=address(self.source),
            target=address(self.target),
            lengths=address(self.lengths),
            n_lines=math.prod(shape[: self.axis]),
            lines_per_sample=math.prod(shape[1 : self.axis]),
            n_lanes=math.prod(shape[self.axis + 1 :]),
            length=shape[self.axis],
            before=min((self.span - 1) // 2, shape[self.axis]),
            after=min(self.span // 2, shape[self.axis]),
        )
