"""The CPU engine: threaded C++ on the same rules as the CUDA kernels."""

from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from types import ModuleType
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import _native
from ..trees.arrays import TreeArrays, Trees
from ..trees.placement import to_host
from ..trees.records import Array
from ..trees.seeds import Seed
from ..trees.spec import ForestSpec
from ..trees.training import TrainingSet
from ..trees.view import View


@dataclass
class CpuEngine:
    n_threads: int
    # Where the method changes; see MethodSizes in kernels/cpu/grow.h.
    direct_rows: int = 12
    cached_bytes: int = 2**19
    device: str = "cpu"
    arrays: ModuleType = np

    def active(self) -> AbstractContextManager[Any]:
        return nullcontext()

    def upload(self, array: Array) -> Array:
        return to_host(array)

    def summarize(self, values: Array) -> NDArray[np.uint64]:
        summaries = np.zeros((values.shape[2], _native.SUMMARY_WORDS), np.uint64)
        _native.summarize(to_host(values), summaries, self.n_threads)
        return summaries

    def bin(self, values: Array, edges: NDArray[np.float64]) -> Array:
        codes = np.empty(values.shape, np.uint8)
        _native.bin(to_host(values), edges, codes, self.n_threads)
        return codes

    def grow(self, view: View, training: TrainingSet, spec: ForestSpec, seed: Seed) -> Trees:
        node_starts, entry_starts = np.empty((2, spec.n_trees + 1), np.int64)
        nodes, entries = _native.grow(
            view.record().tobytes(),
            training.record().tobytes(),
            spec.tree_record(view.n_features, training.n_classes).tobytes(),
            training.jobs(spec, view.n_windows, seed).tobytes(),
            node_starts,
            entry_starts,
            self.direct_rows,
            self.cached_bytes,
            self.n_threads,
        )
        fold_starts = training.fold_starts(spec.n_trees)
        arrays = TreeArrays(nodes.reshape(-1, 2), entries, node_starts, entry_starts, fold_starts)
        return Trees(arrays, view.n_features, training.n_classes, spec.split == "oblique")

    def evaluate(self, trees: Trees, view: View, folds: Array | None = None) -> Array:
        sums = np.zeros((len(view), view.n_cells, trees.n_classes), np.uint64)
        _native.evaluate(
            trees.record(trees.arrays).tobytes(),
            view.record().tobytes(),
            view.pooling_record().tobytes(),
            folds,
            sums,
            self.n_threads,
        )
        return sums

    def encode(self, sums: Array, codes: Array) -> None:
        _native.encode(sums, codes)

    def vote(self, sums: Array, votes: Array) -> None:
        _native.vote(sums, votes)

    def tally_errors(self, sums: Array, labels: Array, tallies: Array) -> None:
        _native.tally_errors(sums, labels, tallies)
