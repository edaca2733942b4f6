"""What models ask of the device that they run on."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager, nullcontext
from types import ModuleType
from typing import Any

from numpy.typing import NDArray

from ..core import ALONE, Array, Arrays, MemoryNeed, Movable, Peers, Record, check_budget, to_host
from ..core.data import Binning
from ..core.trees import TreeSize
from .elementwise import Elementwise
from .parts import (
    Boosting,
    ClassVectors,
    Explaining,
    Filters,
    Forests,
    LeafCounts,
    LinearAlgebra,
    Trainer,
)
from .progress import Progress


class Engine(ABC):
    """One device's arrays and memory, and a part for each job that runs on the device.

    Its arrays may be used only inside `with engine.active()`. The methods that have a body here
    serve the host, and a GPU's engine overrides them.
    """

    device: str  # "cpu" or "cuda:N"
    arrays: ModuleType  # NumPy or CuPy
    peers: Peers = ALONE  # the workers whose engines run the same fit
    binning: Binning
    trainer: Trainer
    forests: Forests
    boosting: Boosting
    leaf_counts: LeafCounts
    filters: Filters
    linalg: LinearAlgebra
    class_vectors: ClassVectors
    explaining: Explaining

    def __init__(self, n_threads: int, progress: Progress | None) -> None:
        self.n_threads = n_threads
        self.progress = progress or Progress()
        self.memory_budget = math.inf  # the bytes that it may work in, beyond what its caller holds
        self.free_host_bytes: Callable[[], float] = lambda: math.inf  # a Dask worker has a limit

    def active(self) -> AbstractContextManager[None]:
        return nullcontext()

    def spare_bytes(self) -> float:
        """Returns the bytes that it may work in now: its budget, or less if less is free."""
        return min(self.memory_budget, self.free_host_bytes())

    def linked(self, peers: Peers) -> AbstractContextManager[Peers]:
        """Gives the same peers, with any quicker link that their devices have."""
        return nullcontext(peers)

    def upload(self, array: Array) -> Array:
        """Returns the array on the engine's device, wherever it was."""
        return to_host(array)

    def resident(self, array: NDArray[Any], owner: object = None) -> Array:
        """Returns a model's array on the device. It is uploaded once, and stays while it lives.

        A small array that each call makes anew needs an `owner`. Its copy is then found by its
        content, and stays while the owner lives.
        """
        return array

    def resident_arrays(self, model: Movable[Arrays]) -> Arrays:
        """Returns all of a model's arrays on the device, where they stay while the model lives."""
        return model.arrays

    @abstractmethod
    def copy(self, source: Array, target: Array, rows: Array = None, columns: Array = None) -> None:
        """`target[...] = source[rows][:, columns]`, for matrices and int32 indices on the device.

        If the types differ, the target is of floats, and the source of floats or uint8.
        """

    @abstractmethod
    def run_elementwise(
        self, kernel: Elementwise, arguments: Record, n_rows: int, n_columns: int, cost: int
    ) -> None:
        """Runs the kernel on a grid. Callers call the kernel itself, which packs its arguments."""


def reserve_memory(engine: Engine, needs: Iterable[MemoryNeed]) -> None:
    """Takes what a fit holds out of the engine's budget. Raises a MemoryError if it is short.

    Peers may differ in their needs, so all go by the largest, and all raise or none.
    """
    if (budget := engine.memory_budget) < math.inf:
        by_peer = engine.peers.all_gather(list(needs))
        by_peer.sort(key=lambda own: -sum(need.n_bytes for need in own))
        engine.memory_budget = min(check_budget(own, budget, engine.device) for own in by_peer)


def tree_need(engine: Engine, size: TreeSize, remedy: str) -> MemoryNeed:
    purpose = f"one tree on {size.n_rows:,} rows"
    return MemoryNeed(engine.trainer.tree_bytes(size), purpose, remedy, transient=True)
