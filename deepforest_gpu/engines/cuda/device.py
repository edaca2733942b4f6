"""What a process keeps for each GPU: compiled kernels, memory, and the models already there."""

import math
import os
import sys
import threading
import weakref
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache, partial
from types import ModuleType
from typing import Any
from weakref import WeakKeyDictionary, WeakSet

import numpy as np
from numpy.typing import NDArray

from ...core import Array, Arrays, Movable, on_host
from ...core.arrays import copy_between_gpus
from .kernels import SHARED, Kernels
from .small_uploads import SmallUploads

MEMORY_ADVICE = (
    "Lower the number of samples, max_features, or a scanner's max_windows; free the GPU; or use"
    " device='cpu'."
)
# `cupy.asarray` copies through a pinned buffer, which spares the host a wait. But it rounds that
# buffer up to a power of two, and keeps it.
MAX_PINNED_BYTES = 2**20


class GpuMemoryError(MemoryError):
    """Says how many bytes were needed, and what to lower."""


class _ThreadState(threading.local):
    uploads: SmallUploads | None = None  # while the device is active


class Device:
    def __init__(self, cupy: ModuleType, index: int) -> None:
        self.cupy, self.index = cupy, index
        # Gives the kernels of a module, which is compiled when one of them is first launched.
        self.module = cache(partial(Kernels, cupy))
        self.kernels = self.module(SHARED)
        runtime = cupy.cuda.runtime
        self.n_multiprocessors: int = runtime.deviceGetAttribute(
            runtime.cudaDevAttrMultiProcessorCount, index
        )
        self._pool = cupy.get_default_memory_pool()
        # A copy lives as long as its model, so that a prediction uploads only its input.
        self._models: WeakKeyDictionary[Movable[Any], Any] = WeakKeyDictionary()
        # By their owner's id, since an array cannot be a key.
        self._copies: dict[int, tuple[weakref.ref[Any], dict[object, Array]]] = {}
        self._thread = _ThreadState()
        _DEVICES.add(self)

    @contextmanager
    def active(self) -> Iterator[None]:
        """Makes this the current GPU, and gives its out-of-memory errors advice."""
        cuda = self.cupy.cuda
        allocator = partial(self._allocate, self._allocator())
        with cuda.Device(self.index), cuda.using_allocator(allocator):
            outer, self._thread.uploads = self._thread.uploads, SmallUploads(self.cupy)
            try:
                yield
                # What stays on the GPU may next be read from another stream.
                self.synchronize()
            except GpuMemoryError:
                raise
            except MemoryError as error:
                raise GpuMemoryError(f"{str(error).rstrip('.')}. {MEMORY_ADVICE}") from error
            finally:
                self._thread.uploads = outer

    def synchronize(self) -> None:
        """Waits for the current stream."""
        self.cupy.cuda.get_current_stream().synchronize()

    def _allocator(self) -> Any:
        """Returns the user's allocator, unless it is the one without a pool that cuML installs."""
        current = self.cupy.cuda.get_allocator()
        if getattr(current, "__name__", "") == "rmm_cupy_allocator":
            resources = sys.modules["rmm"].mr
            resource = resources.get_per_device_resource(self.index)
            if isinstance(resource, resources.CudaMemoryResource):
                return self._pool.malloc
        return current

    def _allocate(self, allocator: Any, n_bytes: int) -> Any:
        """Allocates memory. If the GPU is full, it moves the models to the host and tries again."""
        try:
            return allocator(n_bytes)
        except MemoryError:
            self.unload_models()
        return allocator(n_bytes)

    def spare_bytes(self) -> float:
        """Returns the free memory that one step of work may take, leaving some for its results."""
        if getattr(self.cupy.cuda.get_allocator(), "args", None) != (self._pool.malloc,):
            return math.inf  # only trying can tell what another pool has left
        free, _ = self.cupy.cuda.runtime.memGetInfo()
        allowed = (self._pool.get_limit() or math.inf) - self._pool.used_bytes()
        return float(min(free + self._pool.free_bytes(), allowed) * 3 // 4)

    def upload(self, array: Array) -> Array:
        """The array on this GPU, from the host or any GPU. Its memory order is kept."""
        if type(array) is np.ndarray and (small := self._thread.uploads) and small.takes(array):
            return small.upload(array)
        if not on_host(array) and array.device.id == self.index:
            return array
        if on_host(array) and array.nbytes <= MAX_PINNED_BYTES:
            return self.cupy.asarray(array)
        axes = sorted(range(array.ndim), key=lambda axis: -abs(array.strides[axis]))
        in_order = array.transpose(axes)
        if not on_host(array):
            copy = copy_between_gpus(in_order)
        else:
            copy = self.cupy.empty(in_order.shape, array.dtype)
            copy.set(np.ascontiguousarray(in_order))
        return copy.transpose([axes.index(axis) for axis in range(array.ndim)])

    def free_spare_memory(self) -> None:
        self._pool.free_all_blocks()

    def unload_models(self, but: Movable[Any] | None = None) -> None:
        """Moves all models except `but` to the host, and frees their memory on the GPU."""
        for model in [other for other in self._models if other is not but]:
            model.move_to_host()
            self._models.pop(model, None)
        self._copies.clear()
        self.free_spare_memory()

    def resident_arrays(self, model: Movable[Arrays]) -> Arrays:
        """The model's arrays on this GPU. They are uploaded once, and stay while it lives."""
        copies: Arrays | None = self._models.get(model)
        return self.make_resident([model])[0] if copies is None else copies

    def make_resident(self, models: Sequence[Movable[Arrays]]) -> list[Arrays]:
        """Uploads the arrays of several new models, and waits only once for them all."""
        copies = [type(model.stored)(*map(self.upload, model.stored)) for model in models]
        if copies:
            self.synchronize()  # from now on another thread may read them, on its own stream
        self._models.update(zip(models, copies, strict=True))
        return copies

    def resident(self, array: NDArray[Any], owner: object = None) -> Array:
        """See `Engine.resident`."""
        content = None if owner is None else (array.dtype, array.shape, array.tobytes())
        owner, by_owner = array if owner is None else owner, self._copies
        key = id(owner)
        _, copies = by_owner.get(key) or by_owner.setdefault(
            key, (weakref.ref(owner, lambda _: by_owner.pop(key, None)), {})
        )
        if content not in copies:
            copy = self.upload(array)
            self.synchronize()  # as in make_resident
            copies[content] = copy
        return copies[content]


_DEVICES: WeakSet[Device] = WeakSet()


def _before_fork() -> None:
    """A forked process cannot reach the GPU, but may well predict on its CPU, or save a model."""
    for gpu in list(_DEVICES):
        for model in list(gpu._models):
            model.move_to_host()


os.register_at_fork(before=_before_fork)
