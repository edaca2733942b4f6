"""The CPU engine: threaded C++ on the same rules as the CUDA kernels."""

import math
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from types import ModuleType
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import _native
from ..trees.arrays import TreeArrays, Trees
from ..trees.binning import summarize
from ..trees.order import ALL_TREES, Order
from ..trees.placement import to_host
from ..trees.records import Array
from ..trees.seeds import Seed
from ..trees.size import TreeSize
from ..trees.spec import ForestSpec
from ..trees.training import TrainingSet
from ..trees.view import View
from .progress import Progress


@dataclass
class CpuEngine:
    n_threads: int
    # Where the method changes; see MethodSizes in kernels/cpu/grow.h.
    direct_rows: int = 12
    cached_bytes: int = 2**19
    device: str = "cpu"
    arrays: ModuleType = np
    progress: Progress = field(default_factory=Progress)
    room: float = math.inf

    def active(self) -> AbstractContextManager[Any]:
        return nullcontext()

    def upload(self, array: Array) -> Array:
        return to_host(array)

    def stage(self, values: Array) -> Array:
        return values

    def summarize(self, values: Array) -> NDArray[np.uint64]:
        return summarize(to_host(values), self.n_threads)

    def bin(self, values: Array, edges: NDArray[np.float64]) -> Array:
        codes = np.empty(values.shape, np.uint8)
        _native.bin(to_host(values), edges, codes, self.n_threads)
        return codes

    def tree_bytes(self, size: TreeSize) -> int:
        """A thread's: rows in two orders, 16 candidates' values, the targets, and the tree."""
        per_row = 32 + 4 * size.spec.draws_again + (8 + 6 * size.n_targets) * bool(size.n_targets)
        histograms = 1024 * max(1, size.n_classes)
        return size.n_rows * per_row + 4 * size.most_nodes + histograms

    def rewritten(self, codes: Array, first_column: int) -> None:
        pass

    def grow(
        self,
        view: View,
        training: TrainingSet,
        spec: ForestSpec,
        seed: Seed,
        share: slice = ALL_TREES,
    ) -> Trees:
        order = Order(view, training, spec, seed, self.upload, share)
        starts = np.empty((2, len(order.jobs) + 1), np.int64)
        each = self.tree_bytes(order.size)
        n_threads = max(1, int(min(self.n_threads, self.room / each)))
        nodes, entries = _native.grow(
            _as_bytes(order),
            starts,
            self.direct_rows,
            self.cached_bytes,
            len(view) * view.n_features + n_threads * each <= self.room,
            n_threads,
            self.progress.report,
        )
        arrays = TreeArrays(nodes.reshape(-1, 2), entries, starts[0], starts[1], order.fold_starts)
        return Trees(arrays, order.form)

    def grow_forests(
        self, view: View, training: TrainingSet, forests: Sequence[tuple[ForestSpec, Seed]]
    ) -> Iterator[Trees]:
        return (self.grow(view, training, spec, seed) for spec, seed in forests)

    def in_bag(self, view: View, training: TrainingSet, spec: ForestSpec, seed: Seed) -> Array:
        order = Order(view, training, spec, seed, self.upload)
        bits = np.zeros((len(view), -(-spec.n_trees // 32)), np.uint32)
        _native.mark_in_bag(_as_bytes(order), bits, self.n_threads)
        return bits

    def sum_classes(
        self, trees: Trees, view: View, folds: Array | None = None, in_bag: Array | None = None
    ) -> Array:
        sums = np.zeros((len(view), view.n_cells, trees.form.n_classes), np.uint64)
        evaluation = trees.evaluation(trees.arrays, view, folds, in_bag)
        _native.sum_classes(evaluation.tobytes(), sums, self.n_threads, self.progress.report)
        return sums

    def sum_targets(
        self, trees: Trees, view: View, folds: Array | None = None, in_bag: Array | None = None
    ) -> Array:
        moments = np.zeros((len(view), view.n_cells, trees.form.n_targets, 4), np.uint64)
        evaluation = trees.evaluation(trees.arrays, view, folds, in_bag)
        _native.sum_targets(evaluation.tobytes(), moments, self.n_threads, self.progress.report)
        return moments

    def find_leaves(self, trees: Trees, view: View) -> Array:
        leaves = np.zeros((len(view), 1, len(trees)), np.uint32)
        evaluation = trees.evaluation(trees.arrays, view, None, None)
        _native.find_leaves(evaluation.tobytes(), leaves, self.n_threads, self.progress.report)
        return leaves

    def probabilities(self, sums: Array) -> Array:
        return sums / sums.sum(axis=-1, keepdims=True)

    def top_classes(self, sums: Array) -> Array:
        return sums.argmax(axis=-1)

    def encode(self, sums: Array, codes: Array) -> None:
        _native.encode(sums, codes)

    def vote(self, members: Sequence[Array]) -> Array:
        votes = np.zeros(members[0].shape, np.uint64)
        for sums in members:
            _native.vote(sums, votes[:, 0])
        return votes

    def tally_errors(
        self, members: Sequence[Array], labels: Array, weights: Array | None
    ) -> NDArray[np.uint64]:
        tallies = np.zeros(len(members), np.uint64)
        for number, sums in enumerate(members):
            _native.tally_errors(sums, labels, weights, tallies[number:])
        return tallies


def _as_bytes(order: Order) -> tuple[bytes, ...]:
    return tuple(part.tobytes() for part in (*order.records(), order.jobs))
