"""The engine that runs our kernels on one GPU."""

import math
from contextlib import AbstractContextManager
from dataclasses import replace
from types import ModuleType
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ... import _native
from ...trees.arrays import TreeArrays, Trees
from ...trees.order import ALL_TREES, Order
from ...trees.placement import on_host, to_host
from ...trees.records import Array, address, record
from ...trees.seeds import Seed
from ...trees.size import TreeSize
from ...trees.spec import ForestSpec
from ...trees.training import TrainingSet
from ...trees.view import View
from ..cpu import CpuEngine
from ..progress import Progress
from .batch import GrownBatch, grow_batch
from .card import MEMORY_ADVICE, Card, GpuMemoryError
from .kernels import blocks_for
from .records import DEVICE_VALUES, EVALUATE_THREADS, MOST_THREAD_TREES
from .workspace import Tuning, Workspace

MOST_GRID_ROWS = 2**16 - 1
VECTOR_THREADS = 128


class CudaEngine:
    def __init__(self, card: Card, n_threads: int, tuning: Tuning | None = None) -> None:
        self.device = f"cuda:{card.index}"
        self.n_threads = n_threads
        self.arrays: ModuleType = card.cupy
        self.progress, self.room = Progress(), math.inf
        self._card = card
        self._launch = card.kernels.launch
        self._tuning = tuning or Tuning()

    def active(self) -> AbstractContextManager[Any]:
        return self._card.active()

    def upload(self, array: Array) -> Array:
        return self.arrays.asarray(array)

    def summarize(self, values: Array) -> NDArray[np.uint64]:
        if on_host(values):
            return CpuEngine(self.n_threads).summarize(values)
        summaries = self.arrays.zeros((values.shape[2], _native.SUMMARY_WORDS), np.uint64)
        self._launch_on_values("summarize_columns", values, summaries)
        return to_host(summaries)

    def bin(self, values: Array, edges: NDArray[np.float64]) -> Array:
        if on_host(values):  # bytes upload four or eight times as fast as floats
            return self.upload(CpuEngine(self.n_threads).bin(values, edges))
        codes = self.arrays.empty(values.shape, np.uint8)
        self._launch_on_values("bin_values", values, self.upload(edges), codes)
        return codes

    def _launch_on_values(self, kernel: str, values: Array, *arguments: Array) -> None:
        values = self.upload(values)  # it may be on another card
        n_samples, n_positions, n_columns = values.shape
        n_shares = min(blocks_for(n_samples * n_positions, 16), blocks_for(2**18, n_columns))
        row_stride = values.strides[1 if n_positions > 1 else 0]
        described = record(
            DEVICE_VALUES,
            *(address(values), *values.shape, *values.strides, values.dtype.itemsize),
            *(n_shares, abs(row_stride) < abs(values.strides[2])),
        )
        n_blocks = blocks_for(n_shares * n_columns, VECTOR_THREADS)
        self._launch(kernel, n_blocks, VECTOR_THREADS, described, *arguments)

    def tree_bytes(self, size: TreeSize) -> int:
        return Workspace(1, size, replace(self._tuning, histogram_bytes=0)).total_bytes()

    def rewritten(self, codes: Array, first_column: int) -> None:
        pass

    def _make_room(self, needed: Trees | None = None) -> None:
        """Under a limit the card holds one forest at a time, and its pool no spare blocks."""
        if self.room < math.inf:
            self._card.drop_trees(but=needed)
            self._card.free_spare_memory()

    def grow(
        self,
        view: View,
        training: TrainingSet,
        spec: ForestSpec,
        seed: Seed,
        share: slice = ALL_TREES,
    ) -> Trees:
        order = Order(view, training, spec, seed, self.upload, share)
        self._make_room()
        batches = self._grow_batches(order)
        nodes, entries, node_counts, entry_counts = zip(*batches, strict=True)
        indexes = [
            np.concatenate([[0], *counts]).cumsum() for counts in (node_counts, entry_counts)
        ]
        indexes.append(order.fold_starts)
        resident = TreeArrays(self._join(nodes), self._join(entries), *map(self.upload, indexes))
        trees = Trees(
            TreeArrays(resident.nodes.get(), resident.entries.get(), *indexes), order.form
        )
        self._card.keep(trees, resident)
        return trees

    def _grow_batches(self, order: Order) -> list[GrownBatch]:
        records, jobs, tree = order.records(), order.jobs, order.size
        spare = max(0, self.room - CudaEngine.tree_bytes(self, tree))
        histogram_bytes = int(min(self._tuning.histogram_bytes, spare / 4))

        def space_for(n_trees: int) -> Workspace:
            return Workspace(n_trees, tree, replace(self._tuning, histogram_bytes=histogram_bytes))

        def fits(n_bytes: int) -> bool:
            return n_bytes <= self.room and self._card.has_room(n_bytes)

        reads = tree.n_candidates * max(1, tree.n_targets)
        most_rows = self._tuning.batch_rows // max(1, reads // 32)
        size = max(1, min(len(jobs), MOST_GRID_ROWS, most_rows // order.most_rows))
        while size > 1 and not fits(space_for(size).total_bytes()):
            size = size * 7 // 8
        batches: list[GrownBatch] = []
        n_jobs = len(jobs)
        while len(jobs):
            count = blocks_for(len(jobs), blocks_for(len(jobs), size))  # batches of even size
            try:
                batches.append(grow_batch(self._card, *records, jobs[:count], space_for(count)))
                jobs = jobs[count:]
                self.progress.report(1 - len(jobs) / n_jobs)
            except MemoryError:
                if count == 1:
                    raise GpuMemoryError(
                        f"Growing one tree on {order.most_rows:,} rows needs"
                        f" {space_for(1).total_bytes():,} bytes of GPU memory, and {self.device}"
                        f" has less free. {MEMORY_ADVICE}"
                    ) from None
                size = count // 2
        return batches

    def _join(self, parts: tuple[Array, ...]) -> Array:
        return parts[0] if len(parts) == 1 else self.arrays.concatenate(parts)

    def in_bag(self, view: View, training: TrainingSet, spec: ForestSpec, seed: Seed) -> Array:
        order = Order(view, training, spec, seed, self.upload)
        bits = self.arrays.zeros((len(view), blocks_for(spec.n_trees, 32)), np.uint32)
        jobs = self.upload(order.jobs.view(np.uint8))
        step = max(1, min(MOST_GRID_ROWS, self._tuning.batch_rows // order.most_rows))
        for first in range(0, spec.n_trees, step):
            grid = blocks_for(order.most_rows, VECTOR_THREADS), min(step, spec.n_trees - first)
            arguments = *order.records(), jobs, np.uint32(first), bits, np.uint32(bits.shape[1])
            self._launch("mark_in_bag", grid, VECTOR_THREADS, *arguments)
        return bits

    def sum_classes(
        self, trees: Trees, view: View, folds: Array | None = None, in_bag: Array | None = None
    ) -> Array:
        sums = self.arrays.zeros((len(view), view.n_cells, trees.form.n_classes), np.uint64)
        self._walk("sum_classes", trees, view, folds, in_bag, sums)
        if trees.form.combine == "product":
            shape = np.uint32(len(view) * view.n_cells), np.uint32(trees.form.n_classes)
            n_blocks = blocks_for(int(shape[0]), VECTOR_THREADS)
            self._launch("exponentiate_vectors", n_blocks, VECTOR_THREADS, sums, *shape)
        return sums

    def sum_targets(
        self, trees: Trees, view: View, folds: Array | None = None, in_bag: Array | None = None
    ) -> Array:
        moments = self.arrays.zeros((len(view), view.n_cells, trees.form.n_targets, 4), np.uint64)
        self._walk("sum_targets", trees, view, folds, in_bag, moments)
        return moments

    def find_leaves(self, trees: Trees, view: View) -> Array:
        leaves = self.arrays.empty((len(view), 1, len(trees)), np.uint32)
        self._walk("find_leaves", trees, view, None, None, leaves)
        return leaves

    def _walk(
        self,
        kernel: str,
        trees: Trees,
        view: View,
        folds: Array | None,
        in_bag: Array | None,
        out: Array,
    ) -> None:
        self._make_room(trees)
        resident = self._card.trees_on_card(trees)
        n_trees = len(trees) if folds is None else int(np.diff(trees.arrays.fold_starts).max())
        # Few rows fill the card only if every tree has its own threads.
        per_thread = min(MOST_THREAD_TREES, len(view) * view.n_positions // 2**14 + 1)
        n_groups = blocks_for(n_trees, per_thread)
        per_thread = blocks_for(n_trees, n_groups)
        most_threads = self._tuning.launch_walks // per_thread
        samples_at_once = max(1, most_threads // view.n_positions)
        for first in range(0, len(view), samples_at_once):
            samples = slice(first, first + samples_at_once)
            part = view[samples]
            holdout = (None if own is None else own[samples] for own in (folds, in_bag))
            evaluation = trees.evaluation(resident, part, *holdout)
            n_windows = len(part) * part.n_positions
            n_blocks = blocks_for(n_windows, EVALUATE_THREADS)
            groups_at_once = max(1, min(most_threads // n_windows, MOST_GRID_ROWS))
            for group in range(0, n_groups, groups_at_once):
                if first or group:  # a long queue of launches would keep Ctrl-C waiting
                    self.arrays.cuda.get_current_stream().synchronize()
                    self.progress.report(first / len(view))
                grid = n_blocks, min(groups_at_once, n_groups - group)
                own_trees = np.uint32(group * per_thread), np.uint32(per_thread)
                self._launch(kernel, grid, EVALUATE_THREADS, evaluation, out[samples], *own_trees)

    def encode(self, sums: Array, codes: Array) -> None:
        self._launch(
            "encode_vectors",
            blocks_for(sums.shape[0] * sums.shape[1], VECTOR_THREADS),
            VECTOR_THREADS,
            sums,
            *map(np.uint32, sums.shape),
            codes,
            np.int64(codes.strides[0]),
        )

    def vote(self, sums: Array, votes: Array) -> None:
        n_blocks = blocks_for(len(votes), VECTOR_THREADS)
        shape = map(np.uint32, votes.shape)
        self._launch("add_votes", n_blocks, VECTOR_THREADS, sums, *shape, votes)

    def tally_errors(
        self, sums: Array, labels: Array, weights: Array | None, tallies: Array
    ) -> None:
        n_blocks = blocks_for(len(sums), VECTOR_THREADS)
        shape = np.uint32(len(sums)), np.uint32(sums.shape[-1])
        self._launch(
            "tally_errors", n_blocks, VECTOR_THREADS, sums, labels, weights, *shape, tallies
        )
