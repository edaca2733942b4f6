"""Launches the kernels for boosted trees. No launch here waits for another."""

from typing import Any

import numpy as np

from ...data import View
from ...trees.boosted import BoostedTrees, BoostRequest
from ...utils import Array, abi, address, record
from ...utils.arrays import slices
from .abi import BOOSTING_SPACE, BOOSTING_THREADS, MAX_BLOCK_SLOTS, MIN_BLOCK_HISTOGRAMS
from .device import Device
from .kernels import MAX_GRID_ROWS, WARP, as_argument, blocks_for

MAX_SHARED_HISTOGRAMS = 128  # of a block: 32 KiB
MIN_CHUNK_ROWS = 4096  # fewer would not repay adding their histograms to the others'
MAX_BLOCK_ITEMS = 32  # that the block which splits a level also scores
BLOCKS_PER_MULTIPROCESSOR = 6


def boost(gpu: Device, request: BoostRequest, max_codes: int) -> None:
    """A level's histograms take several launches if they read more than `max_codes`."""
    n_rounds, n_folds, n_outputs, n_leaves = request.trees.tests.shape
    n_trees, n_slots, stride = (
        n_folds * n_outputs,
        request.settings["n_slots"],
        request.settings["stride"],
    )
    cupy, launch, max_pairs = gpu.cupy, gpu.boosting_kernels.launch, max(1, n_leaves // 4)
    arrays = {
        "gradients": cupy.empty((n_trees, stride), np.uint64),
        "places": cupy.empty((2, n_trees, stride), np.uint8),
        "built": cupy.zeros((n_trees, max_pairs, n_slots, abi.N_BINS), np.uint64),
        "histograms": cupy.empty((n_trees, n_leaves, n_slots, abi.N_BINS), np.uint64),
        "nodes": cupy.empty((n_trees, 2 * n_leaves, 2), np.uint64),
        "choices": cupy.zeros((n_trees, n_leaves), np.uint64),
    }
    pointers = {name: address(array) for name, array in arrays.items()}
    space = record(BOOSTING_SPACE, **pointers, n_trees=n_trees, max_pairs=max_pairs)
    structs = as_argument(request.record()), as_argument(space)

    launches: list[
        tuple[Any, ...]
    ] = []  # of every round: a kernel, its grid, its last arguments and its shared memory
    for level in map(np.uint32, range(n_leaves.bit_length() - 1)):
        n_pairs = max(1, 2 ** int(level) // 2)
        slot_histograms = max(n_pairs, MIN_BLOCK_HISTOGRAMS)
        n_groups = blocks_for(
            n_slots, min(MAX_BLOCK_SLOTS, MAX_SHARED_HISTOGRAMS // slot_histograms)
        )
        block_slots = blocks_for(n_slots, n_groups)
        n_chunks = blocks_for(BLOCKS_PER_MULTIPROCESSOR * gpu.n_multiprocessors, n_trees * n_groups)
        launch_rows = max(1, max_codes // (n_trees * n_slots))
        chunk_rows = MIN_CHUNK_ROWS * blocks_for(
            min(stride, launch_rows), n_chunks * MIN_CHUNK_ROWS
        )
        n_chunks, shared_bytes = (
            blocks_for(stride, chunk_rows),
            block_slots * slot_histograms * abi.N_BINS * 8,
        )
        step = max(1, launch_rows // chunk_rows)
        for first in range(0, n_chunks, step):
            grid = n_trees * blocks_for(n_slots, block_slots), min(step, n_chunks - first)
            sizes = level, np.uint32(block_slots), np.int64(chunk_rows), np.uint32(first)
            launches.append(("build_histograms", grid, sizes, shared_bytes))
        n_items = n_slots * (1 if request.settings["symmetric"] else n_pairs)
        if level and n_items > MAX_BLOCK_ITEMS:
            grid = n_trees * blocks_for(n_items, BOOSTING_THREADS // WARP), 1
            launches.append(("score_level", grid, (level, np.uint32(n_items)), 0))
            n_items = 0
        launches.append(("split_level", (n_trees, 1), (level, np.uint32(n_items)), 0))

    for number in map(np.uint32, range(n_rounds + 1)):
        launch(
            "begin_round", (stride // BOOSTING_THREADS, n_folds), BOOSTING_THREADS, *structs, number
        )
        for kernel, grid, arguments, shared_bytes in launches if number < n_rounds else ():
            launch(
                kernel,
                grid,
                BOOSTING_THREADS,
                *structs,
                number,
                *arguments,
                shared_bytes=shared_bytes,
            )


def sum_margins(
    gpu: Device, trees: BoostedTrees, view: View, folds: Array | None, max_walks: int
) -> Array:
    arrays, (n_rounds, n_folds, n_outputs, _) = gpu.resident_boosted(trees), trees.covers.shape
    sums = gpu.cupy.zeros((len(view), n_outputs), np.int64)
    row_walks = n_rounds * n_outputs * (n_folds if folds is None else 1)
    for rows in slices(len(view), max(BOOSTING_THREADS, max_walks // row_walks)):
        if rows.start:  # a long queue of launches would keep Ctrl-C waiting
            gpu.synchronize()
        job = arrays.sums_record(view[rows], None if folds is None else folds[rows], sums[rows])
        n_blocks = blocks_for(len(view[rows]), BOOSTING_THREADS)
        # Few rows fill the card only if their rounds are shared out.
        n_stretches = min(MAX_GRID_ROWS, blocks_for(8 * gpu.n_multiprocessors, n_blocks))
        stretch = max(4, blocks_for(n_rounds, n_stretches))
        grid = n_blocks, blocks_for(n_rounds, stretch)
        gpu.boosting_kernels.launch(
            "sum_margins", grid, BOOSTING_THREADS, as_argument(job), np.uint32(stretch)
        )
    return sums
