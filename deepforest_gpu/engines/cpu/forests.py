"""Grows and evaluates forests on the CPU."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from ... import _native
from ...core import Array, to_host
from ...core.data import View
from ...core.trees import Forest, GrowRequest, TreeArrays, TreeSize
from ..base import Engine
from ..parts import Evaluation, Fitted, Forests, Job, Trainer, output_buffer

LARGE_BYTES = 2**23


@dataclass
class CpuTrainer(Trainer):
    engine: Engine
    # Where the method changes; see MethodSizes in kernels/cpu/grow/grow.h.
    direct_rows: int = 12
    cached_bytes: int = 2**19

    def tree_bytes(self, size: TreeSize) -> int:
        """An estimate of the C++ vectors of one thread.

        They hold the rows in two orders, 16 candidates' values, the targets, and the tree.
        """
        target_bytes = 8 + 6 * size.n_targets if size.n_targets else 0
        row_bytes = 32 + 4 * size.spec.uses_bootstrap + target_bytes
        histogram_bytes = 1024 * max(1, size.n_classes)
        return size.n_rows * row_bytes + 4 * size.max_nodes + histogram_bytes

    def grow(self, requests: Sequence[GrowRequest]) -> Iterator[Forest]:
        return map(self._grow_forest, requests)

    def _grow_forest(self, request: GrowRequest) -> Forest:
        thread_bytes, budget = self.tree_bytes(request.size), self.engine.spare_bytes()
        n_threads = max(1, int(min(self.engine.n_threads, budget / thread_bytes)))
        table_bytes = len(request.view) * request.view.n_columns
        may_copy_by_feature = table_bytes + n_threads * thread_bytes <= budget
        methods = self.direct_rows, self.cached_bytes, may_copy_by_feature
        starts = np.empty((2, len(request.jobs) + 1), np.int64)
        structs = _structs(request)
        _make_room(self.engine, thread_bytes)
        nodes, entries = _native.grow(
            structs, starts, *methods, n_threads, self.engine.progress.report
        )
        arrays = TreeArrays(
            nodes.reshape(-1, 2), entries, starts[0], starts[1], request.fold_starts
        )
        return Forest(arrays, request.meta)

    def run(self, jobs: Sequence[Job[Fitted]]) -> Iterator[Fitted]:
        if jobs[0].shard.peers.size > 1:  # they can then share their messages
            return type(jobs[0]).run_together(self.engine, jobs)
        return (job(self.engine) for job in jobs)


@dataclass
class CpuForests(Forests):
    engine: Engine

    def in_bag(self, request: GrowRequest) -> Array:
        bits = np.zeros((len(request.view), math.ceil(len(request.jobs) / 32)), np.uint32)
        _native.mark_in_bag(_structs(request), bits, self.engine.n_threads)
        return bits

    def evaluate(
        self, what: Evaluation, forest: Forest, view: View, holdout: Array = None
    ) -> Array:
        output = output_buffer(what, forest, view).zeros(np)
        _make_room(self.engine, output.nbytes)
        struct = forest.evaluation_record(forest.arrays, view, holdout).tobytes()
        getattr(_native, what)(struct, output, self.engine.n_threads, self.engine.progress.report)
        return output


def _structs(request: GrowRequest) -> tuple[bytes, ...]:
    data = request.view.record(by_fold=True), request.training.record()
    return tuple(part.tobytes() for part in (*data, request.spec_record(to_host), request.jobs))


def _make_room(engine: Engine, n_bytes: int) -> None:
    """The allocator keeps freed arrays for reuse, which would count against a limit."""
    if n_bytes >= LARGE_BYTES and engine.memory_budget < math.inf:
        _native.return_freed_memory()
