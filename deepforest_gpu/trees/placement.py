"""Where an array is: NumPy on the host, or CuPy on a GPU."""

import importlib
from contextlib import AbstractContextManager, nullcontext
from types import ModuleType
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .records import Array
from .sparse import SparseTable


def on_host(array: Array) -> bool:
    return isinstance(array, np.ndarray | SparseTable)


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
