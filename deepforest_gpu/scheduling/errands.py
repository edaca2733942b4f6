"""What a worker does for a DaskEngine, on an engine of its own."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any, Self

from ..engines.base import Engine
from ..engines.selection import select_engine
from ..trees.arrays import Trees
from ..trees.placement import to_host
from ..trees.records import Array, address
from ..trees.seeds import Seed
from ..trees.size import TreeSize
from ..trees.spec import ForestSpec
from ..trees.training import TrainingSet
from ..trees.view import View
from .parcels import Parcel

TRAINING_ARRAYS = "labels", "targets", "members", "class_starts", "weight_starts"


@dataclass(frozen=True)
class Machine:
    """The user's settings, as each worker reads them."""

    device: str
    engine: str
    n_jobs: int | None
    specs: Sequence[ForestSpec]
    room: float

    @contextmanager
    def running(self) -> Iterator[Engine]:
        engine = select_engine(self.device, worker_threads(self.n_jobs), self.engine, self.specs)
        engine.room = self.room
        with engine.active():
            yield engine


def worker_threads(n_jobs: int | None) -> int:
    """Negative counts are from the threads that the worker was given, not from its machine's."""
    from distributed import get_worker

    if n_jobs is None or n_jobs > 0:
        return n_jobs or 1
    return max(1, int(get_worker().state.nthreads) + 1 + n_jobs)


@dataclass(frozen=True)
class Placing:
    """Where a view's windows lie in its codes."""

    offset: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    n_cells: int
    version: int  # of the codes' last columns

    @classmethod
    def of(cls, view: View, version: int) -> Self:
        windows = view.windows
        offset = address(windows) - address(view.codes)
        return cls(offset, windows.shape, windows.strides, view.n_cells, version)

    def view(self, engine: Engine, parcels: dict[str, Parcel]) -> View:
        if self.version:
            parcels["codes"].update(engine, parcels["tail"].content, self.version)
        codes, positions = parcels["codes"].on(engine), _array(engine, parcels, "positions")
        start = codes.reshape(-1)[self.offset :]
        windows = engine.arrays.lib.stride_tricks.as_strided(start, self.shape, self.strides)
        return View(codes, windows, parcels["features"].on(engine), positions, self.n_cells)


def _array(engine: Engine, parcels: dict[str, Parcel], name: str) -> Array | None:
    return parcels[name].on(engine) if name in parcels else None


def name_device(machine: Machine) -> str:
    with machine.running() as engine:
        return engine.device


def count_tree_bytes(machine: Machine, size: TreeSize) -> int:
    with machine.running() as engine:
        return engine.tree_bytes(size)


def grow(
    machine: Machine,
    placing: Placing,
    outline: TrainingSet,
    order: tuple[ForestSpec, Seed, slice],
    **parcels: Parcel,
) -> Trees:
    with machine.running() as engine:
        arrays: dict[str, Any] = {name: _array(engine, parcels, name) for name in TRAINING_ARRAYS}
        training = replace(outline, answers=parcels["answers"].content, **arrays)
        return engine.grow(placing.view(engine, parcels), training, *order)


def add_up(machine: Machine, placing: Placing, method: str, **parcels: Parcel) -> Array:
    with machine.running() as engine:
        holdout = (_array(engine, parcels, name) for name in ("folds", "in_bag"))
        view = placing.view(engine, parcels)
        return to_host(getattr(engine, method)(parcels["trees"].content, view, *holdout))
