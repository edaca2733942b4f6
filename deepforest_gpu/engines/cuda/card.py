"""What a process keeps for each GPU: compiled kernels, memory, and the trees already there."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from types import ModuleType
from typing import Any
from weakref import WeakKeyDictionary

from ...trees.arrays import TreeArrays, Trees
from .kernels import Kernels

MEMORY_ADVICE = (
    "Lower the number of samples, max_features, or a scanner's max_windows; free the card; or use"
    " device='cpu'."
)


class GpuMemoryError(MemoryError):
    """Says how many bytes were needed, and what to lower."""


class Card:
    def __init__(self, cupy: ModuleType, index: int) -> None:
        self.cupy, self.index = cupy, index
        self.kernels = Kernels(cupy)
        self._growth_kernels: dict[int, Kernels] = {}
        self._pool = cupy.get_default_memory_pool()
        # A copy lives as long as its model, so that a prediction uploads only its input.
        self._resident: WeakKeyDictionary[Trees, TreeArrays] = WeakKeyDictionary()

    def growth_kernels(self, criteria: int) -> Kernels:
        if criteria not in self._growth_kernels:
            self._growth_kernels[criteria] = Kernels(self.cupy, criteria)
        return self._growth_kernels[criteria]

    @contextmanager
    def active(self) -> Iterator[None]:
        cuda = self.cupy.cuda
        allocator = partial(self._allocate, self._allocator())
        with cuda.Device(self.index), cuda.using_allocator(allocator):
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

    def _allocate(self, allocator: Any, n_bytes: int) -> Any:
        """Makes room, if need be, by dropping the copies of trees: the host can replace them."""
        try:
            return allocator(n_bytes)
        except MemoryError:
            self.drop_trees()
        return allocator(n_bytes)

    def has_room(self, n_bytes: int) -> bool:
        """Whether a batch this large would still leave room for its trees. Needs `active`."""
        if self.cupy.cuda.get_allocator().args != (self._pool.malloc,):
            return True  # only trying can tell what another pool has left
        free, _ = self.cupy.cuda.runtime.memGetInfo()
        return bool(n_bytes <= (free + self._pool.free_bytes()) * 3 // 4)

    def free_spare_memory(self) -> None:
        self._pool.free_all_blocks()

    def drop_trees(self, but: Trees | None = None) -> None:
        for trees in [own for own in self._resident if own is not but]:
            del self._resident[trees]

    def keep(self, trees: Trees, copy: TreeArrays) -> None:
        self._resident[trees] = copy

    def trees_on_card(self, trees: Trees) -> TreeArrays:
        copy = self._resident.get(trees)
        if copy is None:
            copy = self._resident[trees] = TreeArrays(*map(self.cupy.asarray, trees.arrays))
        return copy
