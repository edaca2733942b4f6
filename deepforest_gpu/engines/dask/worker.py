"""What a worker does for a DaskEngine, on an engine of its own."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Self, TypeAlias

import numpy as np

from ...core import Array, Seed, State, address, to_host
from ...core.data import TrainingSet, View
from ...core.trees import BoostingSize, Forest, ForestSpec, GrowRequest, TreeSize
from ..base import Engine
from ..parts import Evaluation, Job
from ..selection import select_engine

TRAINING_ARRAYS = "labels", "fixed_values", "samples", "class_starts", "weight_starts"
Inputs: TypeAlias = dict[str, "WorkerData"]


class WorkerData:
    """Data that is sent to a worker once, and stays there with any copy on the worker's GPU.

    It also hides its content from Dask, which would look inside a tuple.
    """

    def __init__(self, content: Any) -> None:
        self.content = content
        self._resident: Array | None = None
        self._version = 0

    def __reduce__(self) -> tuple[Any, ...]:
        return WorkerData, (self.content,)

    def on(self, engine: Engine) -> Array:
        """The array on the worker's device, uploaded on first use."""
        if self._resident is None:
            self._resident = engine.upload(np.require(self.content, None, ["C", "W"]))
        return self._resident

    def update(self, engine: Engine, last_columns: Array, version: int) -> None:
        """Overwrites the last columns of the array on the device, once for each version."""
        if version != self._version:
            self.on(engine)[:, -last_columns.shape[1] :] = engine.upload(last_columns)
            self._version = version


@dataclass(frozen=True)
class WorkerConfig:
    """The user's arguments, which each worker applies to itself."""

    device: str
    engine: str
    n_jobs: int | None
    memory_budget: float

    @property
    def n_threads(self) -> int:
        """A negative `n_jobs` counts from the threads that the worker has, not from its cores."""
        from distributed import get_worker

        if self.n_jobs is None or self.n_jobs > 0:
            return self.n_jobs or 1
        return max(1, int(get_worker().state.nthreads) + 1 + self.n_jobs)


def run(config: WorkerConfig, work: Callable[..., Any], arguments: Any, inputs: Inputs) -> Any:
    """Calls `work(engine, inputs, *arguments)` on an engine of this worker's."""
    engine = select_engine(config.device, config.n_threads, config.engine)
    engine.memory_budget = config.memory_budget
    with engine.active():
        return work(engine, inputs, *arguments)


@dataclass(frozen=True)
class ViewLayout:
    """Where a view's windows lie in its codes, so that only the codes need to travel."""

    offset: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    n_cells: int
    version: int  # of the codes' last columns; zero if they have never changed

    @classmethod
    def of(cls, view: View, version: int) -> Self:
        offset = address(view.windows) - address(view.codes)
        return cls(offset, view.windows.shape, view.windows.strides, view.n_cells, version)

    def view(self, engine: Engine, inputs: Inputs) -> View:
        if self.version:
            inputs["codes"].update(engine, inputs["changed"].content, self.version)
        codes, features = inputs["codes"].on(engine), inputs["features"].on(engine)
        start = codes.reshape(-1)[self.offset :]
        windows = engine.arrays.lib.stride_tricks.as_strided(start, self.shape, self.strides)
        positions, by_fold = (_array(engine, inputs, one) for one in ("positions", "fold_offsets"))
        return View(codes, windows, features, positions, self.n_cells, by_fold)


def _array(engine: Engine, inputs: Inputs, name: str) -> Array | None:
    return inputs[name].on(engine) if name in inputs else None


def name_device(engine: Engine, inputs: Inputs) -> str:
    return engine.device


def tree_bytes(engine: Engine, inputs: Inputs, size: TreeSize) -> int:
    return engine.trainer.tree_bytes(size)


def boosting_bytes(engine: Engine, inputs: Inputs, size: BoostingSize) -> int:
    return engine.boosting.working_bytes(size)


def grow(
    engine: Engine,
    inputs: Inputs,
    layout: ViewLayout,
    training: TrainingSet,
    spec: ForestSpec,
    seed: Seed,
    tree_slice: slice,
) -> Forest:
    """Grows a slice of a forest. The targets and arrays of `training` come in `inputs`."""
    arrays: dict[str, Any] = {name: _array(engine, inputs, name) for name in TRAINING_ARRAYS}
    training = replace(training, targets=inputs["targets"].content, **arrays)
    request = GrowRequest(layout.view(engine, inputs), training, spec, seed, tree_slice)
    forest = next(engine.trainer.grow([request]))
    forest.move_to_host()
    return forest


def evaluate(engine: Engine, inputs: Inputs, layout: ViewLayout, what: Evaluation) -> Array:
    holdout, view = _array(engine, inputs, "holdout"), layout.view(engine, inputs)
    return to_host(engine.forests.evaluate(what, inputs["forest"].content, view, holdout))


def run_job(engine: Engine, inputs: Inputs) -> State:
    job: Job[Any] = inputs["job"].content
    return job.to_state(next(engine.trainer.run([job])))
