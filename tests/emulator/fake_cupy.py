"""A strict stand-in for CuPy, on the emulator. A test holds its names to the real CuPy's."""

from contextlib import contextmanager
from types import SimpleNamespace

import numpy as np

from . import fake_array as _array
from . import library as _library
from .fake_array import ndarray

__version__ = "14.2.0"


def empty(shape, dtype):
    return _array.allocate(shape, dtype)


def zeros(shape, dtype):
    result = empty(shape, dtype)
    result.fill(0)
    return result


def asarray(a):
    if isinstance(a, ndarray):
        return a
    if hasattr(a, "__cuda_array_interface__"):
        return ndarray(np.asarray(SimpleNamespace(__array_interface__=a.__cuda_array_interface__)))
    _array.meter.uploads.append((a.shape, a.dtype))
    return _array.result_of(a)


def from_dlpack(array):
    return ndarray(array.__dlpack__())


def concatenate(tup, axis=0):
    return _array.result_of(np.concatenate([_array.on_device(part) for part in tup], axis))


def minimum(x1, x2):
    return _array.result_of(np.minimum(_array.on_device(x1), _array.on_device(x2)))


def sort(a):
    return _array.result_of(np.sort(_array.on_device(a)))


def argsort(a, *, kind=None):
    return _array.result_of(np.argsort(_array.on_device(a), kind={"stable": "stable"}[kind]))


def unique(ar):
    return _array.result_of(np.unique(_array.on_device(ar)))


def searchsorted(a, v):
    return _array.result_of(np.searchsorted(_array.on_device(a), _array.on_device(v)))


def _sliding_window_view(x, window_shape, axis=None):
    return ndarray(
        np.lib.stride_tricks.sliding_window_view(_array.on_device(x), window_shape, axis)
    )


def _as_strided(x, shape=None, strides=None):
    return ndarray(np.lib.stride_tricks.as_strided(_array.on_device(x), shape, strides))


def get_default_memory_pool():
    return _array.pool


def _set_allocator(allocator):
    if len(_array.allocators.stack) > 1:
        raise ValueError("Can't change the global allocator inside `using_allocator`")
    _array.allocators.stack[0] = allocator


@contextmanager
def _using_allocator(allocator):
    _array.allocators.stack.append(allocator)
    try:
        yield
    finally:
        _array.allocators.stack.pop()


def _argument_bytes(argument):
    if argument is None:
        return bytes(8)
    if isinstance(argument, ndarray):
        return np.uint64(argument.data.ptr).tobytes()
    if isinstance(argument, np.generic | np.ndarray) and argument.size == 1:
        return argument.tobytes()
    raise TypeError(f"A kernel cannot safely take {type(argument)}.")


class RawModule:
    def __init__(self, *, code, options=()):
        self._source = code, options

    def compile(self):
        _library.build(*self._source)

    def get_function(self, name):
        compiled = _library.build(*self._source)

        def call(grid, block, args):
            if not all(isinstance(part, tuple) for part in (grid, block, args)):
                raise TypeError("grid, block and args must be tuples.")
            arguments = [_argument_bytes(argument) for argument in args]
            _array.meter.launches.append((name, tuple(map(len, arguments))))
            _array.meter.bytes_read += _library.launch(compiled, name, grid, block, arguments)

        return call


lib = SimpleNamespace(
    stride_tricks=SimpleNamespace(sliding_window_view=_sliding_window_view, as_strided=_as_strided)
)
cuda = SimpleNamespace(
    Device=_array.Device,
    get_allocator=lambda: _array.allocators.stack[-1],
    set_allocator=_set_allocator,
    using_allocator=_using_allocator,
    get_current_stream=lambda: SimpleNamespace(synchronize=lambda: None),
    runtime=SimpleNamespace(
        getDevice=lambda: 0,
        runtimeGetVersion=lambda: 13000,
        memGetInfo=lambda: (_array.meter.capacity - _array.meter.live_bytes, _array.meter.capacity),
    ),
)
