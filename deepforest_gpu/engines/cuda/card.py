"""What a process keeps for each GPU: compiled kernels, and the trees that are already there."""

from contextlib import AbstractContextManager
from types import ModuleType
from typing import Any
from weakref import WeakKeyDictionary

from ...trees.arrays import TreeArrays, Trees
from .kernels import Kernels


class Card:
    def __init__(self, cupy: ModuleType, index: int) -> None:
        self.cupy, self.index = cupy, index
        self.kernels = Kernels(cupy)
        # A copy lives as long as its model, so that a prediction uploads only its input.
        self.resident: WeakKeyDictionary[Trees, TreeArrays] = WeakKeyDictionary()

    def active(self) -> AbstractContextManager[Any]:
        device: AbstractContextManager[Any] = self.cupy.cuda.Device(self.index)
        return device

    def has_room(self, n_bytes: int) -> bool:
        """Whether a batch this large would still leave room for its trees."""
        free, _ = self.cupy.cuda.runtime.memGetInfo()
        return bool(n_bytes <= (free + self.cupy.get_default_memory_pool().free_bytes()) * 3 // 4)
