"""Holds the blocks of some samples, and fills them in."""

from typing import Any

import numpy as np

from ..core import Array, Buffer, to_host
from ..core.data import WHOLE, Bins, Partitioned, Samples, Shard, row_blocks
from ..engines import Engine, elementwise
from ..tasks import Task
from .blocks import CODES, LEAF_COUNTS, SCAN, InputLayout
from .scan import LeafCounts, RidgeInput, Stages, count_values
from .sparse import SparseRows, SparseSamples, write_zeros
from .table import FoldMeans


class EncodedSamples:
    """The arrays of all blocks. `values` is on the host, and the others on the engine's device.

    In training, the blocks' codes are followed by a blank column if the folds have chosen different
    sparse columns, and then by the codes of any `fold_means`, fold by fold.
    """

    def __init__(
        self,
        engine: Engine,
        task: Task,
        layout: InputLayout,
        n_samples: int,
        fold_means: FoldMeans | None = None,
        sparse: SparseSamples | None = None,
        shard: Shard = WHOLE,
    ) -> None:
        """On a cluster, it may hold only the `n_samples` of this peer's `shard`."""
        self.engine, self.task, self.layout, self.shard = engine, task, layout, shard
        buffers = layout.buffers(n_samples)
        self.fold_means = fold_means and fold_means._replace(
            values=engine.upload(fold_means.values)
        )
        self.sparse, self.is_chosen = sparse, sparse.is_chosen if sparse else None
        self.first_mean = layout.width(*CODES) + (self.is_chosen is not None)
        width = self.first_mean + (fold_means.n_columns if fold_means else 0)
        self.codes = Buffer((n_samples, width), np.uint8).zeros(engine.arrays)
        self.signals = buffers.signals.empty(engine.arrays)
        self.numbers = buffers.numbers.empty(engine.arrays)
        self.values = buffers.values.empty(np)
        self.counts: RidgeInput | None = None
        self.sparse_rows: SparseRows | None = None  # the sparse matrix, on the device
        self.frame: Any = None  # the samples as a DataFrame, if a user's own learner may read one
        self.has_derived_features = False  # so that the frame's columns are not the features

    def write_table(self, X: Samples, bins: Bins) -> None:
        """Fills in a table's features, in every block that holds them."""
        engine, has_numbers = self.engine, self.numbers.size > 0
        columns = slice(self.layout.n_features - len(bins.edges), self.layout.n_features)
        if has_numbers:
            for rows, block in (
                X.results(_flattened) if isinstance(X, Partitioned) else row_blocks(X)
            ):
                block = engine.upload(block)  # once, for its codes and its numbers
                engine.copy(bins.transform(engine, block), self.codes[rows, columns])
                engine.copy(_flattened(block), self.numbers[rows])
        else:
            for rows, codes in bins.transform_blocks(engine, X):
                engine.copy(codes, self.codes[rows, columns])
        if self.values.size:
            for rows, block in row_blocks(X):
                self.values[rows, columns] = _flattened(to_host(block))
        if means := self.fold_means:
            codes = engine.binning.bin(means.values.transpose(2, 0, 1), bins.edges[means.features])
            engine.copy(_flattened(codes), self.codes[:, self.first_mean :])

    def write_sparse(self, sparse: SparseSamples) -> None:
        """Uploads the sparse matrix, and fills in its chosen columns."""
        engine, chosen = self.engine, sparse.encoder.chosen
        self.sparse_rows = SparseRows.of(engine, sparse.matrix)
        sparse.encoder.write_codes(engine, self.sparse_rows, self.codes[:, : len(chosen)])
        write_zeros(engine, self.codes[:, self.layout.width(*CODES) : self.first_mean])
        if self.values.size:
            self.values[:, : len(chosen)] = sparse.matrix[:, chosen].toarray()

    def write_scan(self, counts: LeafCounts, stages: Stages, first_column: int) -> None:
        """Fills in what a scan makes of quantised samples. Its class vectors end at that column."""
        engine, signals = self.engine, counts.signals.resized
        columns = slice(first_column, self.layout.width(SCAN))
        if stages.summaries:
            stages.summaries.write_codes(engine, signals, self.codes[:, columns])
        elif columns.start < columns.stop:
            for rows, codes in counts.blocks(engine):
                engine.copy(codes, self.codes[rows, columns])
        if self.values.size:
            self.values[:, columns] = count_values(to_host(self.codes[:, columns]))
        if self.signals.size:
            _, n_planes, _, length = signals.shape
            elementwise.read_signals(
                engine,
                self.signals.shape,
                signals=signals,
                floats=self.signals,
                n_channels=self.signals.shape[1] // length,
                n_planes=n_planes,
                length=length,
            )
        if LEAF_COUNTS in self.layout.names:
            self.counts = RidgeInput(counts, stages, stages.responses(engine, counts.signals))

    def write_output(self, rows: slice, columns: slice, output: Array) -> None:
        """Fills in some rows and columns from a forest's or a member's output."""
        self.task.encode(self.engine, output, self.codes[rows, columns])
        if self.values.size:
            vectors = to_host(self.task.vectors(self.engine, output))
            self.values[rows, columns] = vectors.reshape(len(output), -1)


def _flattened(X: Array) -> Array:
    return X.reshape(len(X), -1)
