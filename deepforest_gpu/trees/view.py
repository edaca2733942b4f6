"""Rows as the kernels see them: windows on a strided array of codes."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import reduce
from typing import Self

import numpy as np

from .records import POOLING, VIEW, Array, Record, address, record


@dataclass(frozen=True)
class View:
    """`windows` looks into `codes`. It is uint8 (n_samples, down, across, features' axes...).

    A table is a view with one window a sample. Trees draw from all windows, but only `positions`
    are evaluated: int32 (n_positions, 2), each one's offset and then its cell, sorted by cell.
    """

    codes: Array  # in C order
    windows: Array
    feature_offsets: Array
    positions: Array | None = None
    n_cells: int = 1

    @classmethod
    def of_windows(
        cls,
        codes: Array,
        windows: Array,
        read: Array,
        chosen: Array,
        upload: Callable[[Array], Array],
    ) -> Self:
        """`read` marks a window's features. `chosen` is (3, n_positions): down, across and cell."""
        offsets = chosen[0] * windows.strides[1] + chosen[1] * windows.strides[2]
        positions = np.column_stack([offsets, chosen[2]]).astype(np.int32)
        steps = [
            np.arange(length, dtype=np.int64) * stride
            for length, stride in zip(windows.shape[3:], windows.strides[3:], strict=True)
        ]
        features = reduce(np.add.outer, steps)[read].astype(np.int32)
        return cls(codes, windows, upload(features), upload(positions), int(chosen[2, -1]) + 1)

    @classmethod
    def of_table(cls, codes: Array, upload: Callable[[Array], Array]) -> Self:
        return cls.of_columns(codes, np.arange(codes.shape[1]), upload)

    @classmethod
    def of_columns(cls, codes: Array, columns: Array, upload: Callable[[Array], Array]) -> Self:
        """Some columns of a table in C order, ascending."""
        return cls(codes, codes[:, None, None, :], upload(columns.astype(np.int32)))

    def __len__(self) -> int:
        return len(self.windows)

    def __getitem__(self, samples: slice) -> Self:
        return replace(self, windows=self.windows[samples])

    @property
    def n_features(self) -> int:
        return len(self.feature_offsets)

    @property
    def n_windows(self) -> int:
        return int(self.windows.shape[1] * self.windows.shape[2])

    @property
    def n_positions(self) -> int:
        return 1 if self.positions is None else len(self.positions)

    def record(self) -> Record:
        shape, strides = self.windows.shape, self.windows.strides
        # An axis of length 1 may report any stride, even one that overflows.
        steps = [strides[axis] if shape[axis] > 1 else 0 for axis in (1, 2)]
        pointers = address(self.windows), address(self.feature_offsets)
        return record(VIEW, *pointers, strides[0], *shape[:3], *steps)

    def pooling_record(self) -> Record:
        return record(POOLING, address(self.positions), self.n_positions, self.n_cells)
