"""Works with an array wherever it is: NumPy's on the host, or CuPy's on a GPU."""

import sys
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from types import ModuleType
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

# A NumPy or a CuPy array. CuPy has no annotations, so the two cannot share a stricter type.
Array: TypeAlias = Any
Floats: TypeAlias = NDArray[np.float64]
Upload: TypeAlias = Callable[[Array], Array]  # puts an array on an engine's device


def on_host(array: Array) -> bool:
    """Whether the array is anything but a CuPy array. This never imports CuPy."""
    return not isinstance(array, getattr(sys.modules.get("cupy"), "ndarray", ()))


def get_namespace(array: Array) -> ModuleType:
    """The module, `numpy` or `cupy`, whose functions take this array."""
    return np if on_host(array) else sys.modules["cupy"]


def on_device_of(array: Array) -> AbstractContextManager[Any]:
    """Makes the array's GPU the current one. For an array on the host it does nothing."""
    return nullcontext() if on_host(array) else array.device


def to_host(array: Array) -> NDArray[Any]:
    host: NDArray[Any] = array if on_host(array) else array.get()
    return host


def as_array_of(arrays: ModuleType, array: Array) -> Array:
    """The array as one of that module's, `numpy` or `cupy`."""
    return to_host(array) if arrays is np else arrays.asarray(array)


def to_input_device(result: Array, X: Array) -> Array:
    """The result on the device that holds X. Text and dates stay on the host: CuPy has neither."""
    if on_host(X) or not is_numeric(result.dtype):
        return to_host(result)
    with X.device:
        if on_host(result) or result.device.id == X.device.id:
            return get_namespace(X).asarray(result)
        return copy_between_gpus(result)


def copy_between_gpus(array: Array) -> Array:
    """A copy on the current GPU, in C order, of an array on another."""
    cupy = get_namespace(array)
    with array.device:
        contiguous = cupy.ascontiguousarray(array)  # CuPy moves no other kind
        cupy.cuda.get_current_stream().synchronize()  # the two GPUs' streams are not ordered
    copy = cupy.asarray(contiguous)
    cupy.cuda.get_current_stream().synchronize()  # before the source is freed
    return copy


def is_numeric(dtype: Any) -> bool:
    return getattr(dtype, "kind", "O") in "biuf"


def take(array: Array, rows: NDArray[np.intp] | slice) -> Array:
    """`array[rows]`, with indices from the host and an array on any device."""
    if isinstance(rows, slice):
        return array if rows == slice(None) else array[rows]
    with on_device_of(array):
        return array[get_namespace(array).asarray(rows)]


def shape_only(array: Array) -> NDArray[Any]:
    """Host zeros of the array's shape and type that take no memory, for scikit-learn's checks."""
    return np.broadcast_to(np.zeros((), array.dtype), array.shape)


def slices(length: int, step: int) -> list[slice]:
    """Consecutive slices of at most `step` items that cover `length` of them."""
    return [slice(first, first + step) for first in range(0, length, step)]


def even_slices(length: int, count: int) -> list[slice]:
    """So many consecutive slices of like sizes that cover `length` items. Some may be empty."""
    return [slice(length * one // count, length * (one + 1) // count) for one in range(count)]
