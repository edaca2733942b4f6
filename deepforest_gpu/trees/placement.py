"""Where an array is: NumPy on the host, or CuPy on a GPU."""

import importlib
import math
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, nullcontext
from types import ModuleType
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .partitioned import Partitioned
from .records import Array
from .sparse import BLOCK_VALUES, SparseTable, dense


def on_host(array: Array) -> bool:
    return isinstance(array, np.ndarray | SparseTable | Partitioned)


def module_of(array: Array) -> ModuleType:
    return np if on_host(array) else importlib.import_module("cupy")


def beside(array: Array) -> AbstractContextManager[Any]:
    """CuPy computes on the current card, which need not be the one that holds the array."""
    return nullcontext() if on_host(array) else array.device


def to_host(array: Array) -> NDArray[Any]:
    host: NDArray[Any] = array if on_host(array) else array.get()
    return host


def take(array: Array, rows: NDArray[np.intp] | slice) -> Array:
    if isinstance(rows, slice):
        return array if rows == slice(None) else array[rows]
    with beside(array):
        return array[module_of(array).asarray(rows)]


def reshaped(samples: Array, change: Callable[[Array], Array]) -> Array:
    """`change` rearranges the values within each sample."""
    if isinstance(samples, Partitioned):
        return samples.reshaped(change)
    with beside(samples):
        return change(dense(samples))


def row_blocks(samples: Array, most_values: int = BLOCK_VALUES) -> Iterator[tuple[slice, Array]]:
    """Dense runs of rows, so that no pass needs a copy of them all."""
    step = max(1, most_values // math.prod(samples.shape[1:]))
    for first in range(0, len(samples), step):
        rows = slice(first, first + step)
        yield rows, dense(samples[rows])
