"""Grows a batch of trees together, one depth a step, from queues on the device."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...trees.records import Array, Record, address, record
from .card import Card
from .kernels import WARP, blocks_for
from .records import (
    CHUNK_WARPS,
    GROWTH,
    LARGE_NODES,
    NODE_WARPS,
    QUEUES,
    SCORE_WARPS,
    SUBTREE_WARPS,
)
from .workspace import Workspace

COPY_THREADS = 256


class GrownBatch(NamedTuple):
    nodes: Array
    entries: Array
    node_counts: NDArray[np.int64]
    entry_counts: NDArray[np.int64]


def grow_batch(
    card: Card, view: Record, training: Record, spec: Record, jobs: Record, space: Workspace
) -> GrownBatch:
    return _Batch(card, view, spec, space).grow(training, jobs)


class _Batch:
    def __init__(self, card: Card, view: Record, spec: Record, space: Workspace) -> None:
        cupy = self._cupy = card.cupy
        self._launch, self._space = card.growth_kernels(int(spec["criteria"][0])).launch, space
        self._buffers = {
            name: cupy.empty(size, np.uint8) for name, size in space.buffer_bytes().items()
        }
        self._counts = self._buffers["counts"].view(np.uint64)
        tuning = space.tuning
        self._growth = record(
            GROWTH,
            view[0],
            spec[0],
            *self._addresses("rows", "nodes", "entries", "tree_sizes"),
            space.n_rows,
            space.tree.n_rows,
            space.tree.most_nodes,
            space.tree.most_entries,
            tuning.subtree_rows,
            tuning.warp_rows,
            tuning.block_rows,
            tuning.chunk_rows,
        )
        self._queues = [
            record(
                QUEUES,
                self._addresses(
                    *(f"{size}_tasks_{turn}" for size in ("large", "block", "warp")),
                    "subtree_tasks",
                ),
                *self._addresses(f"first_chunks_{turn}", "counts"),
            )
            for turn in (0, 1)
        ]

    def _addresses(self, *names: str) -> list[int]:
        return [address(self._buffers[name]) for name in names]

    def grow(self, training: Record, jobs: Record) -> GrownBatch:
        self._counts.fill(0)
        self._buffers["histograms"].fill(0)
        self._launch(
            "draw_rows",
            (blocks_for(self._space.tree.n_rows, COPY_THREADS), len(jobs)),
            COPY_THREADS,
            self._growth,
            self._queues[0],
            training,
            self._cupy.asarray(jobs.view(np.uint8)),
        )
        turn = 0
        while self._step(turn):
            turn = 1 - turn
        return self._pack()

    def _step(self, turn: int) -> bool:
        """Splits every open node. The host reads a few counters, and nothing else."""
        large, n_block, n_warp, n_subtrees = self._counts.get().tolist()
        n_chunks, n_large = divmod(large, 2**32)
        n_open = n_large + n_block + n_warp
        # Subtrees wait for one big launch, unless this step's could overflow their queue.
        finishing = not n_open or n_subtrees + 2 * n_open > self._space.subtree_capacity
        (self._counts if finishing else self._counts[:3]).fill(0)
        growth, next_queues = self._growth, self._queues[1 - turn]
        if finishing and n_subtrees:
            self._launch(
                "finish_subtrees",
                blocks_for(n_subtrees, SUBTREE_WARPS),
                SUBTREE_WARPS * WARP,
                growth,
                self._buffers["subtree_tasks"],
                np.uint32(n_subtrees),
            )
        if n_large:
            self._split_large(turn, n_large, n_chunks)
        if n_block:
            tasks = self._buffers[f"block_tasks_{turn}"]
            threads = self._space.block_warps * WARP
            self._launch("split_in_blocks", n_block, threads, growth, next_queues, tasks)
        if n_warp:
            random = self._space.tree.spec.kind != "random"
            self._launch(
                "split_in_warps_random" if random else "split_in_warps_best",
                blocks_for(n_warp, NODE_WARPS),
                NODE_WARPS * WARP,
                growth,
                next_queues,
                self._buffers[f"warp_tasks_{turn}"],
                np.uint32(n_warp),
            )
        return bool(n_open)

    def _split_large(self, turn: int, n_large: int, n_chunks: int) -> None:
        space, growth = self._space, self._growth
        buffers = f"large_tasks_{turn}", f"first_chunks_{turn}", "histograms", "extremes", "best"
        large = record(
            LARGE_NODES,
            *self._addresses(*buffers, "marks", "left_counts"),
            n_large,
            space.round_size,
        )
        self._buffers["best"].fill(0)
        if space.n_targets:
            self._buffers["extremes"].fill(0)
            self._launch("measure_chunks", n_chunks, CHUNK_WARPS * WARP, growth, large)
        firsts, chunk_bounds = range(0, n_large, space.histogram_nodes), [0, n_chunks]
        if len(firsts) > 1:
            first_chunks = self._buffers[f"first_chunks_{turn}"].view(np.uint32)
            chunk_bounds = [*first_chunks[: n_large : firsts.step].get().tolist(), n_chunks]
        for first, (begin, end) in zip(firsts, pairwise(chunk_bounds), strict=True):
            n_nodes = min(firsts.step, n_large - first)
            nodes = np.uint32(first), np.uint32(first + n_nodes)
            n_blocks = (end - begin) * space.round_size // space.block_warps
            self._launch(
                "count_chunks", n_blocks, space.block_warps * WARP, growth, large, nodes[0]
            )
            n_blocks = blocks_for(n_nodes * space.round_size, SCORE_WARPS)
            self._launch("score_large", n_blocks, SCORE_WARPS * WARP, growth, large, *nodes)
        threads = CHUNK_WARPS * WARP
        self._launch("mark_chunks", n_chunks, threads, growth, large)
        self._launch("move_chunks", n_chunks, threads, growth, large, self._queues[1 - turn])

    def _pack(self) -> GrownBatch:
        cupy = self._cupy
        counts = self._buffers["tree_sizes"].get().view(np.uint32).reshape(-1, 2).T.astype(np.int64)
        starts = cupy.asarray(np.ascontiguousarray(counts.cumsum(axis=1) - counts))
        del self._buffers["rows"]  # makes room for the packed trees
        nodes = cupy.empty((int(counts[0].sum()), 2), np.uint32)
        entries = cupy.empty(int(counts[1].sum()), np.uint32)
        grid = blocks_for(int(counts.max()), 8 * COPY_THREADS), self._space.n_trees
        self._launch(
            "pack_trees", grid, COPY_THREADS, self._growth, starts[0], starts[1], nodes, entries
        )
        return GrownBatch(nodes, entries, counts[0], counts[1])
