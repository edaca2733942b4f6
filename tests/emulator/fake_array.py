"""The stand-in's device array. It offers only what we use, and refuses what CuPy refuses."""

import operator
import threading
import weakref
from collections import Counter
from dataclasses import dataclass, field
from types import SimpleNamespace

import numpy as np


@dataclass
class Meter:
    uploads: list = field(default_factory=list)  # (shape, dtype) of each
    downloads: list = field(default_factory=list)  # each is also a wait
    launches: list = field(default_factory=list)  # (name, size of each argument)
    bytes_read: int = 0
    live_bytes: int = 0
    peak_bytes: int = 0
    capacity: int = 2**33

    def reset(self):
        self.__init__(live_bytes=self.live_bytes, peak_bytes=self.live_bytes)

    def launch_counts(self):
        return Counter(name for name, _ in self.launches)

    def release(self, n_bytes):
        self.live_bytes -= n_bytes


meter = Meter()


class Device:
    def __init__(self, device=None):
        self.id = device or 0

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        pass


class MemoryPool:
    def malloc(self, size):
        if meter.live_bytes + size > meter.capacity:
            raise MemoryError(f"Out of memory allocating {size:,} bytes")
        memory = np.full(size, 0xA5, np.uint8)  # poisoned
        meter.live_bytes += size
        meter.peak_bytes = max(meter.peak_bytes, meter.live_bytes)
        weakref.finalize(memory, meter.release, size)
        return memory

    def free_bytes(self):
        return 0

    def free_all_blocks(self):
        pass


pool = MemoryPool()


class Allocators(threading.local):
    def __init__(self):
        self.stack = [pool.malloc]  # the global one, then those in scope


allocators = Allocators()


def allocate(shape, dtype):
    dtype = np.dtype(dtype)
    if dtype.kind not in "biufc":
        raise ValueError(f"Unsupported dtype {dtype}")
    n_bytes = int(np.prod(shape)) * dtype.itemsize
    return ndarray(allocators.stack[-1](n_bytes).view(dtype).reshape(shape))


def on_device(array):
    if not isinstance(array, ndarray):
        raise TypeError(f"Unsupported type {type(array)}")
    return array._memory


def result_of(values, source=None):
    """A view stays one. Anything else is a new allocation, which keeps Fortran order."""
    values = np.asarray(values)
    if source is not None and np.may_share_memory(values, source):
        return ndarray(values)
    if np.isfortran(values):
        return result_of(values.T).transpose()
    result = allocate(values.shape, values.dtype)
    result._memory[...] = values
    return result


def _operand(value):
    return value if np.isscalar(value) else on_device(value)


def _elementwise(operation):
    return lambda self, other: result_of(operation(self._memory, _operand(other)))


def _index(index):
    parts = index if isinstance(index, tuple) else (index,)
    basic = int | slice | type(None) | type(...)
    parts = tuple(part if isinstance(part, basic) else on_device(part) for part in parts)
    # The ellipsis gives a device array even for one element.
    return parts if any(part is ... for part in parts) else (*parts, ...)


class ndarray:
    __array_ufunc__ = None

    def __init__(self, memory):
        self._memory = memory

    shape = property(lambda self: self._memory.shape)
    strides = property(lambda self: self._memory.strides)
    dtype = property(lambda self: self._memory.dtype)
    size = property(lambda self: self._memory.size)
    ndim = property(lambda self: self._memory.ndim)
    data = property(lambda self: SimpleNamespace(ptr=self._memory.ctypes.data))
    device = property(lambda self: Device())

    __add__ = _elementwise(operator.add)
    __sub__ = _elementwise(operator.sub)
    __mul__ = _elementwise(operator.mul)
    __and__ = _elementwise(operator.and_)
    __or__ = _elementwise(operator.or_)
    __lshift__ = _elementwise(operator.lshift)
    __ne__ = _elementwise(operator.ne)
    __truediv__ = _elementwise(operator.truediv)

    def __len__(self):
        return len(self._memory)

    def __array__(self, dtype=None, copy=None):
        raise TypeError("Implicit conversion to a NumPy array is not allowed.")

    def __bool__(self):
        raise TypeError("This would wait for the GPU unseen.")

    def __dlpack_device__(self):
        return 2, 0

    def __dlpack__(self):
        return self._memory

    def __getitem__(self, index):
        return result_of(self._memory[_index(index)], self._memory)

    def __setitem__(self, index, value):
        self._memory[_index(index)] = on_device(value)

    def fill(self, value):
        self._memory.fill(value)

    def view(self, dtype):
        return ndarray(self._memory.view(dtype))

    def transpose(self, *axes):
        return ndarray(self._memory.transpose(*axes))

    def reshape(self, *shape):
        return result_of(self._memory.reshape(*shape), self._memory)

    def astype(self, dtype, order="K", *, copy=True):
        return result_of(self._memory.astype(dtype, order, copy=copy), self._memory)

    def copy(self):
        return result_of(self._memory.copy())

    def clip(self, min, max):
        return result_of(self._memory.clip(min, max))

    def cumsum(self):
        return result_of(self._memory.cumsum())

    def any(self):
        return result_of(self._memory.any())

    def max(self, axis=None):
        return result_of(self._memory.max(axis))

    def argmax(self, axis=None):
        return result_of(self._memory.argmax(axis))

    def sum(self, axis=None, *, keepdims=False):
        return result_of(self._memory.sum(axis, keepdims=keepdims))

    def get(self):
        meter.downloads.append((self.shape, self.dtype))
        return self._memory.copy()

    def item(self):
        return self.get().item()
