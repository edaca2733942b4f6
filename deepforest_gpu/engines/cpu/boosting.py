"""Grows and evaluates boosted trees on the CPU."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ... import _native
from ...core import Array, abi
from ...core.data import View
from ...core.trees import BoostedTrees, BoostingSize, BoostRequest
from ..base import Engine
from ..parts import Boosting

AMPLE_CODES = 2**29  # that a thread reads for the trees that grow in step: a tenth of a second
AMPLE_MESSAGE_BYTES = 2**23
MESSAGE_COPIES = 6  # that may exist at once, on its way to the peers and back


def _node_bytes(size: BoostingSize) -> int:
    """The size of one node's histograms."""
    return size.n_slots * abi.N_BINS * 8


def _message_bytes(size: BoostingSize) -> int:
    """The most that one tree adds to a message: every other node of its last level."""
    return _node_bytes(size) * max(1, (1 << size.depth) // 4)


@dataclass
class CpuBoosting(Boosting):
    engine: Engine
    min_thread_codes: int = 2**14  # of one boosted tree, for each thread that shares it

    def working_bytes(self, size: BoostingSize) -> int:
        """An estimate of the C++ vectors. Without peers, each thread works on one tree at a time.

        A thread has histograms of its own. Those of one fold share its rows' gradients and bins.
        """
        if size.is_split:
            return self._bytes_with_peers(size)
        n_threads = min(self.engine.n_threads, size.parallelism)
        fold_bytes = size.stride * (size.n_slots * size.copies_codes + 32)
        thread_bytes = _node_bytes(size) * (2**size.depth + 3) // 2
        return int(min(n_threads, size.n_folds) * fold_bytes + n_threads * thread_bytes)

    def _bytes_with_peers(self, size: BoostingSize) -> int:
        (n_folds, n_trees), n_threads = size.in_step, self.engine.n_threads
        fold_bytes = size.stride * (
            (size.n_slots + 7) * size.copies_codes + 8 * (size.n_outputs > 1)
        )
        tree_bytes = 12 * size.stride + _node_bytes(size) * 2**size.depth // 2 + 2**15
        tree_bytes += MESSAGE_COPIES * _message_bytes(size)
        n_scratch_rows = min(n_folds * size.stride, n_threads * _native.MAX_RUN_ROWS)
        scratch_bytes = 12 * n_scratch_rows + 2 * n_threads * _node_bytes(size)
        return int(n_folds * fold_bytes + n_trees * tree_bytes + scratch_bytes)

    def max_parallelism(self, size: BoostingSize) -> int:
        """With peers, trees grow in step until the fixed cost of a message no longer matters."""
        n_threads = self.engine.n_threads
        if not size.is_split:
            return n_threads
        by_work = -(-AMPLE_CODES * n_threads // (size.stride * size.n_slots))
        by_message = max(n_threads, AMPLE_MESSAGE_BYTES // _message_bytes(size))
        return min(size.n_trees if size.copies_codes else size.n_outputs, by_work, by_message)

    def boost(self, requests: Sequence[BoostRequest]) -> None:
        if requests[0].size.is_split:
            self._boost_with_peers(requests)
            return
        for request in requests:
            n_threads = min(self.engine.n_threads, request.size.parallelism)
            job = request.record().tobytes()
            _native.boost(job, self.min_thread_codes, n_threads, request.grows_fold)

    def _boost_with_peers(self, requests: Sequence[BoostRequest]) -> None:
        models = []
        for request in requests:
            (n_folds, n_trees), job = request.size.in_step, request.record().tobytes()
            models.append((job, n_folds, n_trees // n_folds, request.arrays["has_code"]))
        _native.boost_with_peers(
            models,
            lambda words: requests[0].shard.all_reduce(np.frombuffer(words, np.uint64)),
            self.min_thread_codes,
            self.engine.n_threads,
        )

    def sum_margins(self, trees: BoostedTrees, view: View, folds: Array | None) -> Array:
        sums = np.zeros((len(view), trees.n_outputs), np.int64)
        job = trees.arrays.sums_record(view, folds, sums)
        _native.sum_margins(job.tobytes(), self.engine.n_threads)
        return sums
