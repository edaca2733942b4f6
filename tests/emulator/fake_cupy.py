"""A strict stand-in for CuPy: only what we use, and nothing that CuPy refuses.

Fresh memory is poisoned. `meter` counts transfers, waits, launches and live bytes.
"""

import weakref
from collections import Counter
from dataclasses import dataclass, field
from types import SimpleNamespace

import numpy as np

from . import library

__version__ = "emulated"


@dataclass
class Meter:
    uploads: list = field(default_factory=list)  # (shape, dtype) of each
    downloads: list = field(default_factory=list)  # each is also a wait
    launches: list = field(default_factory=list)  # (name, size of each argument)
    live_bytes: int = 0
    peak_bytes: int = 0
    capacity: int = 2**32

    def reset(self):
        self.__init__(live_bytes=self.live_bytes, peak_bytes=self.live_bytes)

    def launch_counts(self):
        return Counter(name for name, _ in self.launches)

    def release(self, n_bytes):
        self.live_bytes -= n_bytes


meter = Meter()


class ndarray:
    __array_ufunc__ = None

    def __init__(self, memory):
        self._memory = memory

    shape = property(lambda self: self._memory.shape)
    strides = property(lambda self: self._memory.strides)
    dtype = property(lambda self: self._memory.dtype)
    ndim = property(lambda self: self._memory.ndim)
    size = property(lambda self: self._memory.size)
    data = property(lambda self: SimpleNamespace(ptr=self._memory.ctypes.data))

    def __len__(self):
        return len(self._memory)

    def __array__(self, *arguments, **keywords):
        raise TypeError("Implicit conversion to a NumPy array is not allowed.")

    def __bool__(self):
        raise TypeError("This would wait for the GPU unseen.")

    def __getitem__(self, index):
        return ndarray(self._memory[_basic(index)])

    def __setitem__(self, index, value):
        self._memory[_basic(index)] = _on_device(value)

    def fill(self, value):
        self._memory.fill(value)

    def view(self, dtype):
        return ndarray(self._memory.view(dtype))

    def reshape(self, *shape):
        return _result(self._memory.reshape(*shape), self._memory)

    def get(self):
        meter.downloads.append((self.shape, self.dtype))
        return self._memory.copy()


def _basic(index):
    parts = index if isinstance(index, tuple) else (index,)
    if not all(part is None or part is ... or isinstance(part, int | slice) for part in parts):
        raise TypeError(f"Only basic indexing is offered, not {index!r}.")
    return parts if ... in parts else (*parts, ...)  # a device array even for one element


def _on_device(array):
    if not isinstance(array, ndarray):
        raise TypeError(f"Unsupported type {type(array)}")
    return array._memory


def _result(values, source=None):
    """A view stays one; anything else is a new allocation."""
    if source is not None and np.may_share_memory(values, source):
        return ndarray(values)
    result = empty(values.shape, values.dtype)
    result._memory[...] = values
    return result


def empty(shape, dtype):
    dtype = np.dtype(dtype)
    if dtype.kind not in "biuf":
        raise ValueError(f"Unsupported dtype {dtype}")
    n_bytes = int(np.prod(shape)) * dtype.itemsize
    if meter.live_bytes + n_bytes > meter.capacity:
        raise MemoryError(f"Out of memory allocating {n_bytes:,} bytes")
    memory = np.full(n_bytes, 0xA5, np.uint8)
    meter.live_bytes += n_bytes
    meter.peak_bytes = max(meter.peak_bytes, meter.live_bytes)
    weakref.finalize(memory, meter.release, n_bytes)
    return ndarray(memory.view(dtype).reshape(shape))


def zeros(shape, dtype):
    result = empty(shape, dtype)
    result.fill(0)
    return result


def asarray(a):
    if isinstance(a, ndarray):
        return a
    if not isinstance(a, np.ndarray) or not a.flags.c_contiguous:
        raise TypeError("Kernels expect C order, and CuPy would keep this array's own.")
    meter.uploads.append((a.shape, a.dtype))
    return _result(a)


def concatenate(tup):
    return _result(np.concatenate([_on_device(part) for part in tup]))


def sliding_window_view(x, window_shape, axis=None):
    return ndarray(np.lib.stride_tricks.sliding_window_view(_on_device(x), window_shape, axis))


def is_available():
    return True


def get_default_memory_pool():
    return SimpleNamespace(free_bytes=lambda: 0)


class Device:
    def __init__(self, device=None):
        self.id = device or 0

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        pass


def _argument_bytes(argument):
    if argument is None:
        return bytes(8)
    if isinstance(argument, ndarray):
        return np.uint64(argument.data.ptr).tobytes()
    if isinstance(argument, np.generic) or (isinstance(argument, np.ndarray) and argument.size == 1):
        return argument.tobytes()
    raise TypeError(f"A kernel cannot safely take {type(argument)}.")


class RawModule:
    def __init__(self, *, code, options=()):
        self._source = code, options

    def get_function(self, name):
        compiled = library.build(*self._source)

        def call(grid, block, args):
            if not all(isinstance(part, tuple) for part in (grid, block, args)):
                raise TypeError("grid, block and args must be tuples.")
            arguments = [_argument_bytes(argument) for argument in args]
            meter.launches.append((name, tuple(map(len, arguments))))
            library.launch(compiled, name, grid, block, arguments)

        return call


lib = SimpleNamespace(stride_tricks=SimpleNamespace(sliding_window_view=sliding_window_view))
cuda = SimpleNamespace(
    Device=Device,
    runtime=SimpleNamespace(
        getDevice=lambda: 0,
        memGetInfo=lambda: (meter.capacity - meter.live_bytes, meter.capacity),
    ),
)
