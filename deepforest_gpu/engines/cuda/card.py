"""What a process keeps for each GPU: compiled kernels, memory, and the trees already there."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from types import ModuleType
from typing import Any
from weakref import WeakKeyDictionary

from ...trees.arrays import TreeArrays, Trees
from .kernels import Kernels

MEMORY_ADVICE = (
    "Lower the number of samples, or a scanner's max_windows; free the card; or use device='cpu'."
)


class GpuMemoryError(MemoryError):
    """Says how many bytes were needed, and what to lower."""


class Card:
    def __init__(self, cupy: ModuleType, index: int) -> None:
        self.cupy, self.index = cupy, index
        self.kernels = Kernels(cupy)
        self._pool = cupy.get_default_memory_pool()
        # A copy lives as long as its model, so that a prediction uploads only its input.
        self._resident: WeakKeyDictionary[Trees, TreeArrays] = WeakKeyDictionary()

    @contextmanager
    def active(self) -> Iterator[None]:
        cuda = self.cupy.cuda
        with cuda.Device(self.index), cuda.using_allocator(self._allocator()):
            try:
                yield
            except GpuMemoryError:
                raise
            except MemoryError as error:
                raise GpuMemoryError(f"{str(error).rstrip('.')}. {MEMORY_ADVICE}") from error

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

    def has_room(self, n_bytes: int) -> bool:
        """Whether a batch this large would still leave room for its trees."""
        if self.cupy.cuda.get_allocator() != self._pool.malloc:
            return True  # only trying can tell what another pool has left
        free, _ = self.cupy.cuda.runtime.memGetInfo()
        return bool(n_bytes <= (free + self._pool.free_bytes()) * 3 // 4)

    def free_spare_memory(self) -> None:
        self._pool.free_all_blocks()

    def keep(self, trees: Trees, copy: TreeArrays) -> None:
        self._resident[trees] = copy

    def evict_trees(self) -> bool:
        """Drops the copies, which the host can replace. Returns whether there were any."""
        any_resident = bool(self._resident)
        self._resident.clear()
        return any_resident

    def trees_on_card(self, trees: Trees) -> TreeArrays:
        while (copy := self._resident.get(trees)) is None:
            try:
                self.keep(trees, TreeArrays(*map(self.cupy.asarray, trees.arrays)))
            except MemoryError:
                if not self.evict_trees():
                    raise
        return copy
