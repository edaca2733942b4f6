"""Launches the kernels for boosted trees. No launch here waits for another."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from ...core import Array, Buffer, Record, abi, address, record, slices, struct, total_bytes
from ...core.data import Shard, View
from ...core.trees import BoostedTrees, BoostingSize, BoostRequest
from ..parts import Boosting
from .abi import (
    BOOSTING_THREADS,
    MAX_BLOCK_ITEMS,
    MAX_BLOCK_SLOTS,
    MIN_BLOCK_HISTOGRAMS,
    MODELS_AT_ONCE,
    WHOLE_TREE_THREADS,
)
from .device import Device
from .kernels import BOOSTING, MAX_GRID_ROWS, WARP, as_argument, blocks_for
from .part import CudaPart
from .workspace import Tuning

MAX_SHARED_HISTOGRAMS = 128  # of a block: 32 KiB
MIN_CHUNK_ROWS = 4096  # fewer would not repay adding their histograms to the others'
BLOCKS_PER_MULTIPROCESSOR = 6


def _buffers(size: BoostingSize) -> dict[str, Buffer]:
    """The arrays of a BoostingSpace: see kernels/cuda/boosting.cuh."""
    n_folds, n_trees = size.in_step
    n_leaves, bins = 2**size.depth, (size.n_slots, abi.N_BINS)
    return {
        "gradients": Buffer((n_folds, size.n_outputs, size.stride), np.uint64),
        "places": Buffer((2, n_trees, size.stride), np.uint8),
        "built": Buffer((_count_pairs(size.depth - 1), n_trees, *bins), np.uint64),
        "histograms": Buffer((n_trees, n_leaves, *bins), np.uint64),
        "nodes": Buffer((n_trees, 2 * n_leaves, 2), np.uint64),
        "choices": Buffer((n_trees, n_leaves), np.uint64),
    }


class _Model:
    """A request's sizes, and its working memory."""

    def __init__(self, gpu: Device, request: BoostRequest) -> None:
        size = self.size = request.size
        self.n_rounds, self._is_symmetric = len(request.trees.tests), request.settings["symmetric"]
        self._arrays = {
            name: buffer.zeros(gpu.cupy) if name in ("built", "choices") else buffer.empty(gpu.cupy)
            for name, buffer in _buffers(size).items()
        }
        self.job, self._shard = request.record(), request.shard

    def space(self, trees: range) -> Record:
        pointers = {name: address(array) for name, array in self._arrays.items()}
        pointers["gradients"] = address(
            self._arrays["gradients"][0, trees.start % self.size.n_outputs]
        )
        return record("BoostingSpace", **pointers, n_trees=len(trees), first_tree=trees.start)

    def summing(self, level: int, n_trees: int) -> "_Summing":
        n_words = _count_pairs(level) * n_trees * self.size.n_slots * abi.N_BINS
        return _Summing(self._shard, self._arrays["built"].reshape(-1)[:n_words], self.n_rounds)

    def count_items(self, level: int) -> int:
        """The items that are scored at a level: see kernels/cuda/boosted_splits.cuh."""
        return int(self.size.n_slots * (1 if self._is_symmetric else _count_pairs(level)))

    def grows_whole_trees(self, n_trees: int, n_multiprocessors: int, tuning: Tuning) -> bool:
        """Whether a block for each tree saves more in launches than it leaves the card idle."""
        if self.size.is_split:  # each level's histograms must go to the peers
            return False
        n_codes, share = self.size.stride * self.size.n_slots, n_trees / n_multiprocessors
        n_waves = blocks_for(n_trees, n_multiprocessors)
        is_brief = n_codes * n_waves * self.size.depth <= tuning.batch_rows
        return bool(is_brief and n_codes * (n_waves - share) < tuning.whole_tree_codes)


class _Launch(NamedTuple):
    """A launch that every round makes. The round's number is passed right after `models`."""

    kernel: str
    grid: tuple[int, int, int]
    models: Record
    arguments: tuple[np.generic, ...] = ()
    shared_bytes: int = 0
    threads: int = BOOSTING_THREADS


class _Summing(NamedTuple):
    """The step at which peers add up a model's histograms of one level, in its first rounds."""

    shard: Shard
    built: Array
    n_rounds: int


class CudaBoosting(CudaPart, Boosting):
    module = BOOSTING

    def working_bytes(self, size: BoostingSize) -> int:
        return total_bytes(_buffers(size).values())

    def max_parallelism(self, size: BoostingSize) -> int:
        return size.n_trees

    def boost(self, requests: Sequence[BoostRequest]) -> None:
        for some in slices(len(requests), MODELS_AT_ONCE):
            self._boost([_Model(self.gpu, request) for request in requests[some]])

    def _boost(self, models: Sequence[_Model]) -> None:
        size = models[0].size
        for some in slices(size.n_trees, size.in_step[0] * size.n_outputs):
            self._boost_folds(models, range(size.n_trees)[some])

    def _boost_folds(self, models: Sequence[_Model], trees: range) -> None:
        """Grows all rounds of some folds' trees. Their losses are added to the other folds'."""
        launch, size = self.launch, models[0].size
        batches = slices(len(trees), size.in_step[1])
        launches = [own for some in batches for own in self._round_launches(models, trees[some])]
        rows = size.stride // BOOSTING_THREADS, len(trees) // size.n_outputs, len(models)
        everyone, n_rounds = _as_struct(models, trees), max(one.n_rounds for one in models)
        for number in map(np.uint32, range(n_rounds + 1)):
            launch("begin_round", rows, BOOSTING_THREADS, everyone, number)
            for own in launches if number < n_rounds else ():
                if isinstance(own, _Launch):
                    arguments, n_bytes = (own.models, number, *own.arguments), own.shared_bytes
                    launch(own.kernel, own.grid, own.threads, *arguments, shared_bytes=n_bytes)
                elif number < own.n_rounds:
                    own.shard.all_reduce(own.built)

    def _round_launches(
        self, models: Sequence[_Model], trees: range
    ) -> Iterator[_Launch | _Summing]:
        gpu, tuning, n_trees = self.gpu, self.tuning, len(trees)
        whole = [
            one for one in models if one.grows_whole_trees(n_trees, gpu.n_multiprocessors, tuning)
        ]
        if whole:
            grid, packed = (n_trees, 1, len(whole)), _as_struct(whole, trees)
            yield _Launch("grow_whole_trees", grid, packed, threads=WHOLE_TREE_THREADS)
        if spread := [one for one in models if one not in whole]:
            yield from _launches_by_level(gpu, spread, trees, 32 * tuning.batch_rows)

    def sum_margins(self, trees: BoostedTrees, view: View, folds: Array | None) -> Array:
        self.free_for_budget(trees)
        arrays, (n_rounds, n_folds, n_outputs, _) = self.gpu.resident_arrays(trees), trees.shape
        sums = self.gpu.cupy.zeros((len(view), n_outputs), np.int64)
        row_walks = n_rounds * n_outputs * (n_folds if folds is None else 1)
        step = max(BOOSTING_THREADS, 4 * self.tuning.launch_walks // row_walks)
        for rows in slices(len(view), step):
            if rows.start:  # a long queue of launches would keep Ctrl-C waiting
                self.gpu.synchronize()
            job = arrays.sums_record(view[rows], None if folds is None else folds[rows], sums[rows])
            n_blocks = blocks_for(len(view[rows]), BOOSTING_THREADS)
            # Few rows fill the card only if their rounds are shared out.
            n_stretches = min(MAX_GRID_ROWS, blocks_for(8 * self.gpu.n_multiprocessors, n_blocks))
            stretch = max(4, blocks_for(n_rounds, n_stretches))
            grid = n_blocks, blocks_for(n_rounds, stretch)
            self.launch("sum_margins", grid, BOOSTING_THREADS, as_argument(job), np.uint32(stretch))
        return sums


def _as_struct(models: Sequence[_Model], trees: range) -> Record:
    packed = np.zeros(1, struct("BoostedModels"))
    for index, model in enumerate(models):
        packed["jobs"][:, index], packed["spaces"][:, index] = model.job, model.space(trees)
    return as_argument(packed)


def _count_pairs(level: int) -> int:
    return max(1, (1 << level) // 2)


def _launches_by_level(
    gpu: Device, models: Sequence[_Model], trees: range, max_codes: int
) -> Iterator[_Launch | _Summing]:
    """Yields each level's launches. Histograms that read over `max_codes` codes take several."""
    packed, n_trees, stride = _as_struct(models, trees), len(trees), models[0].size.stride
    for level in range(max(one.size.depth for one in models)):
        growing, number = [one for one in models if level < one.size.depth], np.uint32(level)
        slot_histograms = max(_count_pairs(level), MIN_BLOCK_HISTOGRAMS)
        n_slots = max(one.size.n_slots for one in growing)
        max_slots = min(MAX_BLOCK_SLOTS, MAX_SHARED_HISTOGRAMS // slot_histograms)
        block_slots = blocks_for(n_slots, blocks_for(n_slots, max_slots))
        n_groups = sum(blocks_for(one.size.n_slots, block_slots) for one in growing)
        n_chunks = blocks_for(BLOCKS_PER_MULTIPROCESSOR * gpu.n_multiprocessors, n_trees * n_groups)
        launch_rows = max(1, max_codes // (n_trees * sum(one.size.n_slots for one in growing)))
        n_units = blocks_for(min(stride, launch_rows), n_chunks * MIN_CHUNK_ROWS)
        chunk_rows = MIN_CHUNK_ROWS * n_units
        n_chunks, step = blocks_for(stride, chunk_rows), max(1, launch_rows // chunk_rows)
        shared_bytes = block_slots * slot_histograms * abi.N_BINS * 8
        for first in range(0, n_chunks, step):
            width, height = n_trees * blocks_for(n_slots, block_slots), min(step, n_chunks - first)
            sizes = number, np.uint32(block_slots), np.int64(chunk_rows), np.uint32(first)
            grid = width, height, len(models)
            yield _Launch("build_histograms", grid, packed, sizes, shared_bytes)
        yield from (one.summing(level, n_trees) for one in growing if one.size.is_split)
        n_items = max(one.count_items(level) for one in growing)
        if level and n_items > MAX_BLOCK_ITEMS:
            grid = n_trees * blocks_for(n_items, BOOSTING_THREADS // WARP), 1, len(models)
            yield _Launch("score_level", grid, packed, (number,))
        yield _Launch("split_level", (n_trees, 1, len(models)), packed, (number,))
