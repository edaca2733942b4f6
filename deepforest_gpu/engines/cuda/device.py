"""What a process keeps for each GPU: compiled kernels, memory, and the trees already there."""

import math
import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from types import ModuleType
from typing import Any
from weakref import WeakKeyDictionary, WeakSet

import numpy as np

from ...trees import Forest, TreeArrays
from ...trees.boosted import BoostedArrays, BoostedTrees
from ...utils import Array, on_host
from ...utils.arrays import copy_between_gpus
from .kernels import BOOSTING, EXPLAINING, LINEAR, SHARED, GrowthVariant, Kernels

MEMORY_ADVICE = (
    "Lower the number of samples, max_features, or a scanner's max_windows; free the GPU; or use"
    " device='cpu'."
)
# `cupy.asarray` copies through a pinned buffer, which spares the host a wait. But it rounds that
# buffer up to a power of two, and keeps it.
MAX_PINNED_BYTES = 2**20


class GpuMemoryError(MemoryError):
    """Says how many bytes were needed, and what to lower."""


class Device:
    def __init__(self, cupy: ModuleType, index: int) -> None:
        self.cupy, self.index = cupy, index
        self.kernels = Kernels(cupy, SHARED)
        # These are compiled when one of their kernels is first launched.
        self.linear_kernels, self.boosting_kernels = Kernels(cupy, LINEAR), Kernels(cupy, BOOSTING)
        self.explaining_kernels = Kernels(cupy, EXPLAINING)
        runtime = cupy.cuda.runtime
        self.n_multiprocessors: int = runtime.deviceGetAttribute(
            runtime.cudaDevAttrMultiProcessorCount, index
        )
        self._growth_kernels: dict[GrowthVariant, Kernels] = {}
        self._pool = cupy.get_default_memory_pool()
        # A copy lives as long as its model, so that a prediction uploads only its input.
        self._resident: WeakKeyDictionary[Forest, TreeArrays] = WeakKeyDictionary()
        self._boosted: WeakKeyDictionary[BoostedTrees, BoostedArrays] = WeakKeyDictionary()
        self._copies: WeakKeyDictionary[object, tuple[Array, ...]] = WeakKeyDictionary()
        _DEVICES.add(self)

    def growth_kernels(self, variant: GrowthVariant) -> Kernels:
        if variant not in self._growth_kernels:
            self._growth_kernels[variant] = Kernels(self.cupy, variant)
        return self._growth_kernels[variant]

    @contextmanager
    def active(self) -> Iterator[None]:
        """Makes this the current GPU, and gives its out-of-memory errors advice."""
        cuda = self.cupy.cuda
        allocator = partial(self._allocate, self._allocator())
        with cuda.Device(self.index), cuda.using_allocator(allocator):
            try:
                yield
                # What stays on the GPU may next be read from another stream.
                self.synchronize()
            except GpuMemoryError:
                raise
            except MemoryError as error:
                raise GpuMemoryError(f"{str(error).rstrip('.')}. {MEMORY_ADVICE}") from error

    def synchronize(self) -> None:
        """Waits for the current stream."""
        self.cupy.cuda.get_current_stream().synchronize()

    def _allocator(self) -> Any:
        """The user's, unless it is the pool-less one that importing cuML or cuDF leaves behind."""
        current = self.cupy.cuda.get_allocator()
        if getattr(current, "__name__", "") == "rmm_cupy_allocator":
            resources = sys.modules["rmm"].mr
            if isinstance(
                resources.get_per_device_resource(self.index), resources.CudaMemoryResource
            ):
                return self._pool.malloc
        return current

    def _allocate(self, allocator: Any, n_bytes: int) -> Any:
        """Makes room, if need be, by moving trees to the host."""
        try:
            return allocator(n_bytes)
        except MemoryError:
            self.unload_forests()
        return allocator(n_bytes)

    def spare_bytes(self) -> float:
        """What one step of work may take of the free memory, leaving some for its results."""
        if getattr(self.cupy.cuda.get_allocator(), "args", None) != (self._pool.malloc,):
            return math.inf  # only trying can tell what another pool has left
        free, _ = self.cupy.cuda.runtime.memGetInfo()
        allowed = (self._pool.get_limit() or math.inf) - self._pool.used_bytes()
        return float(min(free + self._pool.free_bytes(), allowed) * 3 // 4)

    def upload(self, array: Array) -> Array:
        """The array on this GPU, from the host or any GPU. Its memory order is kept."""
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

    def unload_forests(self, but: Forest | None = None) -> None:
        """Leaves the trees on the host alone, and gives their memory back to the GPU."""
        for forest in [other for other in self._resident if other is not but]:
            forest.move_to_host()
            self._resident.pop(forest, None)
        self._boosted.clear()
        self._copies.clear()
        self.free_spare_memory()

    def copy_forests_to_host(self) -> None:
        for forest in list(self._resident):
            forest.move_to_host()

    def adopt(self, forests: Iterable[Forest]) -> None:
        """Takes charge of forests that have just been grown here."""
        self.synchronize()  # from now on another thread may download them, on its own stream
        for forest in forests:
            self.resident_arrays(forest)

    def resident_arrays(self, forest: Forest) -> TreeArrays:
        """The forest's arrays on this GPU. They are uploaded once, and stay while it lives."""
        copy = self._resident.get(forest)
        if copy is None:
            copy = self._resident[forest] = TreeArrays(*map(self.upload, forest.stored))
        return copy

    def resident_boosted(self, trees: BoostedTrees) -> BoostedArrays:
        copy = self._boosted.get(trees)
        if copy is None:
            copy = self._boosted[trees] = BoostedArrays(*map(self.upload, trees.arrays))
        return copy

    def resident_copies(self, owner: object, arrays: Iterable[Array]) -> tuple[Array, ...]:
        """The same for any other arrays of the host, which stay while their owner lives."""
        copies = self._copies.get(owner)
        if copies is None:
            copies = self._copies[owner] = tuple(map(self.upload, arrays))
        return copies


_DEVICES: WeakSet[Device] = WeakSet()


def _before_fork() -> None:
    """A forked process cannot reach the GPU, but may well predict on its CPU, or save a model."""
    for gpu in list(_DEVICES):
        gpu.copy_forests_to_host()


os.register_at_fork(before=_before_fork)
