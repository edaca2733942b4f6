"""The engine of a fit on a cluster.

Workers grow slices of each forest's trees, and evaluate slices of the rows. A member that is no
forest is fitted by one worker. The client's own CPU does all else.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from itertools import count, pairwise
from typing import Any
from weakref import WeakKeyDictionary, finalize

import numpy as np

from ...core import Array, to_host
from ...core.data import Targets, View
from ...core.trees import BoostingSize, Forest, GrowRequest, TreeSize
from ..cpu import CpuEngine
from ..cpu.boosting import CpuBoosting
from ..cpu.forests import CpuForests
from ..parts import Evaluation, Fitted, Job, Trainer
from ..progress import Progress
from . import worker
from .pool import RemoteTask, WorkerPool
from .worker import TRAINING_ARRAYS, ViewLayout, WorkerConfig


class DaskEngine(CpuEngine):
    is_remote = True

    def __init__(
        self, n_threads: int, progress: Progress, client: Any, config: WorkerConfig
    ) -> None:
        super().__init__(n_threads, progress)
        self.trainer, self.forests = DaskTrainer(self), DaskForests(self)
        self.boosting = DaskBoosting(self)
        self.pool = WorkerPool(client)
        self._config = config
        # The columns of a table that have changed since it was sent, and their version; by its id.
        self._changes: dict[int, tuple[int, Array]] = {}
        self._versions = count(1)

    @contextmanager
    def active(self) -> Iterator[None]:
        try:
            (self.device,) = self.gather([self.task({}, worker.name_device)])
            yield
        finally:
            self.pool.close()

    def task(self, inputs: dict[str, Any], work: Any, *arguments: Any) -> RemoteTask:
        config = replace(self._config, memory_budget=self.memory_budget)
        return RemoteTask(partial(worker.run, config, work, arguments), inputs)

    def gather(self, tasks: Sequence[RemoteTask]) -> list[Any]:
        """Runs the tasks, and returns their results in order."""
        results: list[Any] = [None] * len(tasks)
        for n_done, (index, result) in enumerate(self.pool.run(tasks), 1):
            results[index] = result
            self.progress.report(n_done / len(tasks))
        return results

    def slices(self, length: int) -> list[slice]:
        """Cuts a length into one slice for each worker."""
        n_slices = min(length, len(self.pool.workers()))
        bounds = (length * index // n_slices for index in range(n_slices + 1))
        return [slice(*span) for span in pairwise(bounds)]

    def view_inputs(self, view: View, **others: Any) -> tuple[ViewLayout, dict[str, Any]]:
        """What a worker needs to rebuild a view, with any other inputs that are not None."""
        version, changed = self._changes.get(id(view.codes), (0, None))
        inputs = {"codes": view.codes, "changed": changed, "features": view.feature_offsets}
        inputs |= {"positions": view.positions, "fold_offsets": view.fold_offsets, **others}
        present = {name: value for name, value in inputs.items() if value is not None}
        return ViewLayout.of(view, version), present

    def columns_changed(self, codes: Array, first_column: int) -> None:
        self._changes[id(codes)] = next(self._versions), codes[:, first_column:].copy()
        finalize(codes, self._changes.pop, id(codes), None)


class DaskTrainer(Trainer):
    def __init__(self, engine: DaskEngine) -> None:
        self.engine = engine
        self._host_targets: WeakKeyDictionary[Targets, Targets] = WeakKeyDictionary()

    def tree_bytes(self, size: TreeSize) -> int:
        return int(self.engine.gather([self.engine.task({}, worker.tree_bytes, size)])[0])

    def grow(self, requests: Sequence[GrowRequest]) -> Iterator[Forest]:
        return map(self._grow_forest, requests)

    def _grow_forest(self, request: GrowRequest) -> Forest:
        training, targets = request.training, request.training.targets
        if targets not in self._host_targets:
            labels = None if targets.labels is None else to_host(targets.labels)
            self._host_targets[targets] = replace(targets, labels=labels)
        arrays = {name: getattr(training, name) for name in TRAINING_ARRAYS}
        targets = self._host_targets[targets]
        layout, inputs = self.engine.view_inputs(request.view, targets=targets, **arrays)
        sent_apart: dict[str, Any] = dict.fromkeys([*arrays, "folds", "targets"])
        settings = layout, replace(training, **sent_apart), request.spec, request.seed
        tree_slices = self.engine.slices(request.spec.n_trees)
        tasks = [self.engine.task(inputs, worker.grow, *settings, trees) for trees in tree_slices]
        return Forest.concatenate(self.engine.gather(tasks))

    def run(self, jobs: Sequence[Job[Fitted]]) -> Iterator[Fitted]:
        for job in jobs:
            (state,) = self.engine.gather([self.engine.task({"job": job}, worker.run_job)])
            yield job.from_state(state)


@dataclass
class DaskBoosting(CpuBoosting):
    engine: DaskEngine

    def working_bytes(self, size: BoostingSize) -> int:
        """Asks a worker, since a GPU needs more than the client's CPU would."""
        return int(self.engine.gather([self.engine.task({}, worker.boosting_bytes, size)])[0])


@dataclass
class DaskForests(CpuForests):
    engine: DaskEngine
    _last_evaluated: Forest | None = None

    def evaluate(
        self, what: Evaluation, forest: Forest, view: View, holdout: Array = None
    ) -> Array:
        if self._last_evaluated not in (None, forest):  # a worker holds one forest at a time
            self.engine.pool.forget(self._last_evaluated)
        self._last_evaluated = forest
        tasks = []
        for rows in self.engine.slices(len(view)):
            own_holdout = None if holdout is None else holdout[rows]
            layout, inputs = self.engine.view_inputs(view[rows], forest=forest, holdout=own_holdout)
            tasks.append(self.engine.task(inputs, worker.evaluate, layout, what))
        return np.concatenate(self.engine.gather(tasks))
