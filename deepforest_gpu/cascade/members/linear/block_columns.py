"""Gives the blockwise solver this peer's share of the columns, for each block of samples.

A block's samples lie on all peers. Either each peer makes its own rows of the block and sends the
others their columns, or the peers send each other the samples, and each counts some of the ferns.
"""

import math
from collections import deque
from collections.abc import Iterator
from dataclasses import replace
from itertools import accumulate, pairwise, starmap
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from ....core import Array, even_slices, slices
from ....core.data import Shard
from ....encoders.scan import LeafCounts, RidgeInput
from ....encoders.scan.stored_signals import StoredSignals
from ....engines import concatenate, gather_rows, take_rows, upload_indices
from .columns import CountColumns
from .design import Design

GPU_BYTES_AT_ONCE = 2**28  # of rows

Blocks: TypeAlias = list[NDArray[np.intp]]  # each has some samples' numbers, in ascending order


def places(blocks: Blocks) -> list[slice]:
    """Where each block lies, once they are joined."""
    return list(starmap(slice, pairwise(accumulate(map(len, blocks), initial=0))))


class SentColumns:
    """Each peer makes its own rows. On one machine that is all, and nothing is sent."""

    def __init__(self, design: Design) -> None:
        self._design, self.width, self.joined = design, design.share.width, design.share.joined

    def matrices(self, blocks: Blocks, indices: Array) -> Iterator[Array]:
        """Yields this peer's columns of each block. `indices` has all blocks, on the device."""
        engine, shard, share = self._design.engine, self._design.shard, self._design.share
        if not shard.is_split:
            return self._own_rows(indices, places(blocks), len(blocks[0]))
        own = [np.asarray(shard.local(block)) for block in blocks]
        indices = upload_indices(engine, np.concatenate(own))
        matrices = self._own_rows(indices, places(own), len(blocks[0]))
        # One matrix serves all blocks, since fresh pages cost more than sending the rows.
        space = engine.arrays.empty((len(blocks[0]), share.width), self._design.columns.item_type)
        return (share.of_rows(next(matrices), shard[block], space) for block in blocks)

    def _own_rows(self, indices: Array, by_block: list[slice], n_rows: int) -> Iterator[Array]:
        """Yields this peer's rows of each block. A GPU with room makes several at a time."""
        engine, columns, n_blocks = self._design.engine, self._design.columns, 1
        if engine.arrays is not np and engine.memory_budget == math.inf:
            n_bytes = min(GPU_BYTES_AT_ONCE, engine.spare_bytes() / 4)
            n_blocks = max(1, int(n_bytes // (n_rows * columns.shape[1] * columns.item_bytes)))
        for some in slices(len(by_block), n_blocks):
            first, last = by_block[some][0].start, by_block[some][-1].stop
            matrix = self._design.rows(indices[first:last])
            parts = deque(matrix[own.start - first : own.stop - first] for own in by_block[some])
            del matrix  # so that it goes with its last part
            while parts:
                yield parts.popleft()


class CountedColumns:
    """Each peer counts its share of the ferns in all of a block's samples.

    Its columns are those counts, followed by its share of any responses.
    """

    def __init__(self, design: Design, read: RidgeInput) -> None:
        engine, peers = design.engine, design.shard.peers
        self._design, self._read = design, read
        self._model, counted = read.counts.model.share(peers.rank, peers.size)
        self._responses = even_slices(read.responses.shape[1], peers.size)
        responses = np.arange(read.n_counts, read.shape[1])[self._responses[peers.rank]]
        by_peer = peers.all_gather(own := np.concatenate([counted, responses]))
        self._columns = Shard(peers, tuple(accumulate(map(len, by_peer), initial=0)))
        self._order = np.argsort(np.concatenate(by_peer))
        self._scales, self.width = take_rows(engine, design.scales, own), len(own)

    def matrices(self, blocks: Blocks, indices: Array) -> Iterator[Array]:
        """Yields this peer's columns of each block."""
        engine, columns = self._design.engine, self._design.columns
        for block in blocks:
            yield columns.standardized(
                engine, self._gathered(block).codes(engine, slice(None)), self._scales
            )

    def _gathered(self, block: NDArray[np.intp]) -> RidgeInput:
        """The block's samples and this peer's responses, which travel in one message from each."""
        engine, shard, read = self._design.engine, self._design.shard, self._read
        stored, own = read.counts.signals.resized, np.asarray(shard.local(block))
        signals = stored.reshape(len(stored), -1).view(np.uint8)
        n_bytes, rows = signals.shape[1], upload_indices(engine, own) if len(own) else own
        sent = []
        for some in self._responses:
            sent.append(engine.arrays.empty((len(own), n_bytes + some.stop - some.start), np.uint8))
            if len(own):
                engine.copy(signals, sent[-1][:, :n_bytes], rows)
            if len(own) and some.start < some.stop:
                engine.copy(read.responses[:, some], sent[-1][:, n_bytes:], rows)
        whole = engine.arrays.empty((len(block), sent[shard.peers.rank].shape[1]), np.uint8)
        shard.peers.all_to_all(
            sent, [whole[slice(*span)] for span in pairwise(shard[block].starts)]
        )
        resized = concatenate(engine, [whole[:, :n_bytes]]).view(stored.dtype)
        counts = LeafCounts(self._model, StoredSignals(resized.reshape(-1, *stored.shape[1:])))
        return replace(read, counts=counts, responses=whole[:, n_bytes:])

    def joined(self, matrix: Array) -> Array:
        """Takes a matrix of this peer's columns, and returns that of all, in C order."""
        engine = self._design.engine
        by_peer = gather_rows(engine, self._columns, matrix.T).T
        whole = engine.arrays.empty(by_peer.shape, by_peer.dtype)
        engine.copy(by_peer, whole, columns=upload_indices(engine, self._order))
        return whole


def block_columns(design: Design) -> SentColumns | CountedColumns:
    """Chooses the way that sends less. Both give the same model."""
    shard, columns = design.shard, design.columns
    if not (shard.is_split and isinstance(columns, CountColumns)):
        return SentColumns(design)
    wishes = shard.peers.all_gather(columns.counts.shares_out_ferns(shard.peers.size))
    return CountedColumns(design, columns.counts) if all(wishes) else SentColumns(design)
