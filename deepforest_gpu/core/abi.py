"""Fills in the kernels' structs, and repeats their constants, which a test checks."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from .. import _native
from .arrays import Array
from .structs import struct

Record: TypeAlias = NDArray[np.void]


def record(name: str, /, **fields: Any) -> Record:
    """One of the kernels' structs as an array of size 1, from the value of each of its fields."""
    layout = struct(name)
    return np.array([tuple(map(fields.__getitem__, layout.names or ()))], layout)


def address(array: Array | None) -> int:
    """Where the array's first item lies, on the host or its GPU. None is a null pointer."""
    if isinstance(array, np.ndarray):
        return _native.address(array)
    return 0 if array is None else int(array.data.ptr)


GINI, ENTROPY, SQUARED_ERROR = 1, 2, 4
NARROW_ROWS = 32767
MEAN_WEIGHT = 2**23
LOGARITHM_BITS, VOTE_WEIGHT_BITS = 16, 10
MAX_FERN_DEPTH, RUN_LENGTH = 5, 16
MAX_BOOSTED_DEPTH, MARGIN_BITS, N_BINS, LOSS_INTERVAL = 8, 16, 32, 4
MEAN_BITS, FACTOR_BITS = 4, 9
MAX_WINDOW_VALUES, MAX_COMPONENTS, FILTER_GROUP = 512, 128, 32
WINDOW_LENGTH, FILTER_LENGTH, SQUARE_WINDOWS = 127, 64, 4
N_FORMS, SHAPELET_GROUP, GPU_SHAPELETS_AT_ONCE = 3, 32, 4
WHOLE_SPLIT, TOP_CLASS_DELTA = 64, 2**14
FEW_POINTS, MANY_POINTS, OUTPUT_GROUP = 4, 8, 4


def product_record(left: Array, right: Array, sums: Array, symmetric: bool) -> Record:
    """The struct that adds `left @ right.T` to the sums."""

    def factor(side: Array) -> tuple[int, ...]:
        (down, across), size = side.strides, side.itemsize
        return address(side), len(side), down // size, across // size

    sides = {"left": factor(left), "right": factor(right), "left_is_wide": left.itemsize == 2}
    return record(
        "Product", **sides, sums=address(sums), n_columns=left.shape[1], symmetric=symmetric
    )
