"""Rows as the kernels see them: windows on a strided array of codes, which are never copied out."""

from dataclasses import dataclass, replace
from functools import reduce
from typing import Self

import numpy as np

from .. import Array, Record, Upload, address, get_namespace, record


@dataclass(frozen=True)
class View:
    """Windows on each sample. A table has one window a sample.

    Trees learn from all windows, but only those in `positions` are evaluated, and their outputs are
    summed by cell. The arrays are on the engine's device.
    """

    codes: Array  # uint8, in C order
    windows: Array  # looks into `codes`: (n_samples, down, across, the axes of a window...)
    feature_offsets: Array  # int32 (n_features,): from a window's first code to each feature
    positions: Array | None = None  # int32 (n_positions, 2): offset and cell; sorted by cell
    n_cells: int = 1
    # int32 (n_folds, n_features): the offsets that each fold's trees learn from, if those differ
    fold_offsets: Array | None = None

    @classmethod
    def of_windows(
        cls, codes: Array, windows: Array, is_feature: Array, chosen: Array, upload: Upload
    ) -> Self:
        """A view of the values in each window that `is_feature` marks.

        `chosen` has the windows to evaluate, as rows of their places down and across, and cells.
        """
        down, across, cells = chosen
        offsets = down * windows.strides[1] + across * windows.strides[2]
        positions = np.column_stack([offsets, cells]).astype(np.int32)
        steps = [
            np.arange(length, dtype=np.int64) * stride
            for length, stride in zip(windows.shape[3:], windows.strides[3:], strict=True)
        ]
        features = reduce(np.add.outer, steps)[is_feature].astype(np.int32)
        return cls(codes, windows, upload(features), upload(positions), int(cells[-1]) + 1)

    @classmethod
    def of_table(cls, codes: Array, upload: Upload, columns: Array | None = None) -> Self:
        """A view of a table of codes (n_samples, n_columns), or of the given `columns` of it."""
        columns = np.arange(codes.shape[1]) if columns is None else columns
        return cls(codes, codes[:, None, None, :], upload(columns.astype(np.int32)))

    def __len__(self) -> int:
        return len(self.windows)

    def __getitem__(self, samples: slice) -> Self:
        return replace(self, windows=self.windows[samples])

    def of_other_samples(self, codes: Array) -> Self:
        """The same windows on other codes in C order, whose samples have the same shape."""
        first = codes.reshape(-1)[address(self.windows) - address(self.codes) :]
        shape = len(codes), *self.windows.shape[1:]
        strides = codes.size // len(codes), *self.windows.strides[1:]
        windows = get_namespace(codes).lib.stride_tricks.as_strided(first, shape, strides)
        return replace(self, codes=codes, windows=windows)

    @property
    def n_features(self) -> int:
        return len(self.feature_offsets)

    @property
    def n_columns(self) -> int:
        """The most distinct columns of a table that the folds' trees learn from, all together."""
        return self.n_features if self.fold_offsets is None else int(self.codes.shape[1])

    @property
    def n_windows(self) -> int:
        return int(self.windows.shape[1] * self.windows.shape[2])

    @property
    def n_positions(self) -> int:
        return 1 if self.positions is None else len(self.positions)

    def record(self, by_fold: bool = False) -> Record:
        """The kernels' struct. With `by_fold`, it is for growing trees."""
        shape, strides = self.windows.shape, self.windows.strides
        by_fold &= self.fold_offsets is not None
        return record(
            "View",
            codes=address(self.windows),
            feature_offsets=address(self.fold_offsets if by_fold else self.feature_offsets),
            fold_stride=self.n_features * by_fold,
            sample_stride=strides[0],
            n_samples=shape[0],
            windows_down=shape[1],
            windows_across=shape[2],
            # An axis of length 1 may report any stride, even one that overflows.
            stride_down=strides[1] if shape[1] > 1 else 0,
            stride_across=strides[2] if shape[2] > 1 else 0,
        )


def plane_windows(
    planes: Array, window: tuple[int, int], stride: tuple[int, int], dilation: int = 1
) -> Array:
    """Views (n_samples, n_planes, height, width) as (n_samples, n_planes, down, across, *window).

    Nothing is copied. CuPy's `sliding_window_view` would wait for the GPU to check its arguments.
    """
    (*leading, height, width), (*outer, by_row, by_column) = planes.shape, planes.strides
    down = (height - (window[0] - 1) * dilation - 1) // stride[0] + 1
    across = (width - (window[1] - 1) * dilation - 1) // stride[1] + 1
    steps = by_row * stride[0], by_column * stride[1], by_row * dilation, by_column * dilation
    shape, strides = (*leading, down, across, *window), (*outer, *steps)
    return get_namespace(planes).lib.stride_tricks.as_strided(planes, shape, strides)
