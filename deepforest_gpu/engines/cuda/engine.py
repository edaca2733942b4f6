"""The engine that runs our kernels on one GPU."""

import math
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager
from types import ModuleType
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...trees.arrays import Trees
from ...trees.order import ALL_TREES, Order
from ...trees.placement import to_host
from ...trees.records import Array, address, record
from ...trees.seeds import Seed
from ...trees.size import TreeSize
from ...trees.spec import ForestSpec
from ...trees.training import TrainingSet
from ...trees.view import View
from ..progress import Progress
from . import binning
from .card import Card
from .forests import ForestGrower, least_tree_bytes
from .kernels import MOST_GRID_ROWS, as_argument, blocks_for
from .records import EVALUATE_THREADS, MEMBER_SUMS, MEMBERS_AT_ONCE, MOST_THREAD_TREES
from .workspace import Tuning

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
        return self._card.upload(array)

    def stage(self, values: Array) -> Array:
        return binning.stage(self._card, values, self.room)

    def summarize(self, values: Array) -> NDArray[np.uint64]:
        return binning.summarize(self._card, values, self.room)

    def bin(self, values: Array, edges: NDArray[np.float64]) -> Array:
        return binning.bin_values(self._card, values, edges, self.room)

    def tree_bytes(self, size: TreeSize) -> int:
        return least_tree_bytes(size, self._tuning)

    def rewritten(self, codes: Array, first_column: int) -> None:
        pass

    def _make_room(self, needed: Trees | None = None) -> None:
        """Under a limit the card holds one forest at a time, and its pool no spare blocks."""
        if self.room < math.inf:
            self._card.unload_trees(but=needed)

    def grow(
        self,
        view: View,
        training: TrainingSet,
        spec: ForestSpec,
        seed: Seed,
        share: slice = ALL_TREES,
    ) -> Trees:
        return next(self._grow_orders([Order(view, training, spec, seed, self.upload, share)]))

    def grow_forests(
        self, view: View, training: TrainingSet, forests: Sequence[tuple[ForestSpec, Seed]]
    ) -> Iterator[Trees]:
        return self._grow_orders([Order(view, training, *own, self.upload) for own in forests])

    def _grow_orders(self, orders: Sequence[Order]) -> Iterator[Trees]:
        if orders:
            has_missing = binning.has_missing(self._card, orders[0].view.codes)
            grower = ForestGrower(self._card, orders, self._tuning, self.room, has_missing)
            yield from grower.grow(self.progress.report)

    def in_bag(self, view: View, training: TrainingSet, spec: ForestSpec, seed: Seed) -> Array:
        order = Order(view, training, spec, seed, self.upload)
        bits = self.arrays.zeros((len(view), blocks_for(spec.n_trees, 32)), np.uint32)
        jobs = self.upload(order.jobs.view(np.uint8))
        records = [as_argument(own) for own in order.records()]
        step = max(1, min(MOST_GRID_ROWS, self._tuning.batch_rows // order.most_rows))
        for first in range(0, spec.n_trees, step):
            grid = blocks_for(order.most_rows, VECTOR_THREADS), min(step, spec.n_trees - first)
            arguments = *records, jobs, np.uint32(first), bits, np.uint32(bits.shape[1])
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
        n_trees = len(trees) if folds is None else int(np.diff(trees.stored.fold_starts).max())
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
            evaluation = as_argument(trees.evaluation(resident, part, *holdout))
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

    def probabilities(self, sums: Array) -> Array:
        probabilities = self.arrays.empty(sums.shape, np.float64)
        self._launch_on_vectors("normalize_vectors", sums, probabilities)
        return probabilities

    def top_classes(self, sums: Array) -> Array:
        labels = self.arrays.empty(sums.shape[:-1], np.uint16)
        self._launch_on_vectors("find_top_classes", sums, labels)
        return labels

    def _launch_on_vectors(self, kernel: str, sums: Array, out: Array) -> None:
        n_vectors = math.prod(sums.shape[:-1])
        shape = np.uint64(n_vectors), np.uint32(sums.shape[-1])
        n_blocks = blocks_for(n_vectors, VECTOR_THREADS)
        self._launch(kernel, n_blocks, VECTOR_THREADS, sums, *shape, out)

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

    def vote(self, members: Sequence[Array]) -> Array:
        votes = self.arrays.zeros(members[0].shape, np.uint64)
        for first in range(0, len(members), MEMBERS_AT_ONCE):
            self._launch_on_members("add_votes", members[first : first + MEMBERS_AT_ONCE], votes)
        return votes

    def tally_errors(
        self, members: Sequence[Array], labels: Array, weights: Array | None
    ) -> NDArray[np.uint64]:
        tallies = self.arrays.zeros(len(members), np.uint64)
        for first in range(0, len(members), MEMBERS_AT_ONCE):
            some = members[first : first + MEMBERS_AT_ONCE]
            self._launch_on_members("tally_errors", some, labels, weights, tallies[first:])
        return to_host(tallies)

    def _launch_on_members(self, kernel: str, members: Sequence[Array], *arguments: Any) -> None:
        addresses = [*map(address, members), *[0] * (MEMBERS_AT_ONCE - len(members))]
        listed = as_argument(record(MEMBER_SUMS, addresses))
        n_samples, _, n_classes = members[0].shape
        shape = np.uint32(n_samples), np.uint32(n_classes)
        n_blocks = blocks_for(n_samples, VECTOR_THREADS)
        self._launch(kernel, n_blocks, VECTOR_THREADS, listed, *shape, *arguments)
