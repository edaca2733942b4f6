"""Rows as the kernels see them: windows on a strided array of codes."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import reduce
from typing import Self

import numpy as np

from .records import POOLING, VIEW, Array, Record, address, record


@dataclass(frozen=True)
class View:
    """`windows` is uint8 (n_samples, down, across, ...), and its other axes are the features.

    A table is a view with one window a sample. `pool` is the windows a cell, down and across.
    """

    windows: Array
    feature_offsets: Array
    pool: tuple[int, int] = (1, 1)

    @classmethod
    def of_windows(
        cls, windows: Array, pool: tuple[int, int], upload: Callable[[Array], Array]
    ) -> Self:
        steps = [
            np.arange(length, dtype=np.int64) * stride
            for length, stride in zip(windows.shape[3:], windows.strides[3:], strict=True)
        ]
        return cls(windows, upload(reduce(np.add.outer, steps).ravel().astype(np.int32)), pool)

    @classmethod
    def of_table(cls, codes: Array, upload: Callable[[Array], Array]) -> Self:
        return cls.of_windows(codes[:, None, None, :], (1, 1), upload)

    @classmethod
    def of_columns(cls, codes: Array, columns: Array, upload: Callable[[Array], Array]) -> Self:
        """Some columns of a table in C order, ascending."""
        return cls(codes[:, None, None, :], upload(columns.astype(np.int32)))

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
    def cells(self) -> tuple[int, int]:
        return -(-self.windows.shape[1] // self.pool[0]), -(-self.windows.shape[2] // self.pool[1])

    @property
    def n_cells(self) -> int:
        return self.cells[0] * self.cells[1]

    def record(self) -> Record:
        shape, strides = self.windows.shape, self.windows.strides
        # An axis of length 1 may report any stride, even one that overflows.
        steps = [strides[axis] if shape[axis] > 1 else 0 for axis in (1, 2)]
        pointers = address(self.windows), address(self.feature_offsets)
        return record(VIEW, *pointers, strides[0], *shape[:3], *steps)

    def pooling_record(self) -> Record:
        return record(POOLING, *self.pool, self.cells[1], self.n_cells)
