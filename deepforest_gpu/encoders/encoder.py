"""Turns samples into a first level's input: by a scan, by binning a table, or by both."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np
from numpy.typing import NDArray

from ..core import (
    Deadline,
    FittedParts,
    Seed,
    State,
    Upload,
    read,
    read_list,
    require,
    take,
    to_host,
)
from ..core.data import (
    Bins,
    FramedArray,
    FrameTemplate,
    Samples,
    TrainingData,
    dense,
    own_samples,
    shard_of,
    take_columns,
)
from ..engines import Engine
from ..tasks import Task, task_from_state
from .blocks import LEAF_COUNTS, SCAN, SIGNALS, TABLE, VALUES, VECTORS, InputLayout
from .encoded import EncodedSamples
from .plan import EncoderPlan
from .scan import HeldOut, ScannerModel
from .sparse import Placing, SparseEncoder, SparseSamples
from .table import DerivedTable, FoldMeans, TableFeatures


def scanned_columns(X: Samples, static: list[int]) -> Samples:
    return take_columns(X, np.delete(np.arange(X.shape[1]), static)) if static else X


@dataclass(frozen=True)
class FeatureEncoder:
    """Makes the features: a scan's or a sparse matrix's, and then a table's."""

    task: Task
    layout: InputLayout
    scanner: ScannerModel | None
    features: TableFeatures | None
    bins: Bins | None  # of the table's features
    static: list[int]  # the columns of X that are not scanned, if others are
    template: FrameTemplate | None = None  # if learners of the user's own may read DataFrames
    sparse: SparseEncoder | None = None

    @classmethod
    def fit(
        cls,
        engine: Engine,
        plan: EncoderPlan,
        task: Task,
        layout: InputLayout,
        data: TrainingData,
        table: DerivedTable | None,
        seed: Seed,
        parts: FittedParts,
        deadline: Deadline,
        adapt: Callable[[ScannerModel, Samples], ScannerModel] | None = None,
        upload: Upload | None = None,
        stage: Callable[[Samples], Samples] | None = None,
    ) -> tuple[Self, EncodedSamples]:
        """Returns the encoder and the samples that have weight, each encoded without its target.

        `adapt` may change the fitted scanner, before that scans the samples which it is given.
        `upload` is as in `ScannerModel.leaf_counts`, and `stage` stands in for `Binning.stage`.
        """
        rows, scanner, held_out = data.targets.nonzero_rows, None, HeldOut()
        scanned = samples = data.X  # whichever is not replaced below is never read
        if plan.scanner is not None:
            scanned = take(scanned_columns(data.X, plan.static), rows)
            own_seed, targets = plan.scanner.seed or seed.child("scan"), data.targets.nonzero_weight
            scanner, held_out = ScannerModel.fit(
                engine, plan.scanner, task, scanned, targets, own_seed, parts, deadline
            )
            scanner = adapt(scanner, scanned) if adapt else scanner
            plan = replace(plan, scanner=scanner.narrowed(plan.scanner))
            layout = plan.layout(layout.width(TABLE), layout.width(VECTORS), layout.names)
        features, bins = None, None
        if table is not None:
            features, stage = table.features, stage or engine.binning.stage
            samples = table.samples if VALUES in layout.names else stage(table.samples)
            bins = parts.restore_or_fit(
                "bins",
                partial(Bins.of_table, engine, samples, seed.child("bins")),
                partial(Bins.from_state, n_columns=table.n_features),
            )
        fold_means, sparse = (table.fold_means, table.sparse) if table else (None, None)
        encoder = cls(task, layout, scanner, features, bins, plan.static, data.template)
        encoder = replace(encoder, sparse=sparse.encoder) if sparse else encoder
        encoded = encoder._encode(engine, scanned, samples, held_out, sparse, fold_means, upload)
        if data.template is not None:
            encoded.frame = take(data.framed, rows).frame
            encoded.has_derived_features = features is not None or sparse is not None
        return encoder, encoded

    def transform(self, engine: Engine, X: Samples) -> EncodedSamples:
        frame, X = (X.frame, X.values) if isinstance(X, FramedArray) else (None, X)
        table, sparse = take_columns(X, np.array(self.static)) if self.static else X, None
        if self.sparse:
            table, matrix = self.sparse.columns.split(X)
            sparse = SparseSamples(self.sparse, matrix)
        table = self.features.transform(engine, table) if self.features else table
        encoded = self._encode(engine, scanned_columns(X, self.static), table, HeldOut(), sparse)
        if self.template is not None:
            encoded.frame = self.template.frame_of(to_host(dense(X)), frame)
        return encoded

    def _encode(
        self,
        engine: Engine,
        scanned: Samples,
        table: Samples,
        held_out: HeldOut,
        sparse: SparseSamples | None,
        fold_means: FoldMeans | None = None,
        upload: Upload | None = None,
    ) -> EncodedSamples:
        scanner, layout = self.scanner, self.layout
        shard = shard_of(scanned if scanner else table)
        scanned, table = own_samples(scanned), own_samples(table)
        encoded = EncodedSamples(
            engine, self.task, layout, len(scanned if scanner else table), fold_means, sparse, shard
        )
        if scanner is not None:
            for part in scanner.vector_outputs(engine, scanned, held_out):
                encoded.write_output(*part)
            if counts := scanner.leaf_counts(engine, scanned, upload):
                encoded.write_scan(counts, scanner.stages, sum(scanner.grain_widths))
        if sparse is not None:
            encoded.write_sparse(sparse)
        if self.bins is not None:
            encoded.write_table(table, self.bins)
        return encoded

    def sample_bytes(self, n_values: int) -> int:
        """The working memory to encode one sample of so many values."""
        scanning = self.scanner.sample_bytes(n_values) if self.scanner else 0
        table = len(self.bins.edges) if self.bins else 0
        return (
            self.layout.sample_bytes
            + scanning
            + table * (33 if self.features else 1)
            + 8 * n_values * bool(self.static or self.features)
        )

    def importances(
        self, traced: NDArray[np.float64], n_threads: int, placing: Placing | None = None
    ) -> NDArray[np.float64]:
        """The importance of each value of a sample, from those that `of_cascade` gives.

        Any `placing` gives sparse columns places of their own, as in `to_columns`.
        """
        if self.sparse is not None:
            placing = placing or self.sparse.columns.placing
            of_features, of_sparse = np.split(traced, [self.layout.n_features])
            of_ridges = placing.summed(of_sparse, placing.of_sparse) if len(of_sparse) else 0
            return self.to_columns(of_features, placing) + of_ridges
        if self.scanner is None:
            return self.to_columns(traced)
        scanner, ends = self.scanner, [self.layout.width(SCAN), self.layout.n_features]
        blocks, static, counted = np.split(traced, ends)
        static = self.to_columns(static)
        scanned = scanner.importances(n_threads, blocks, counted).ravel()
        scanned *= blocks.sum() + counted.sum()
        values = np.insert(scanned, np.array(self.static, int) - np.arange(len(static)), static)
        return np.asarray(values / (values.sum() or 1.0))

    def to_columns(
        self, values: NDArray[np.float64], placing: Placing | None = None
    ) -> NDArray[np.float64]:
        """Traces values of a table's features, on the last axis, back to the columns of X.

        With sparse columns, the values begin with the chosen ones, and go to the `placing`.
        """
        of_chosen, values = np.split(values, [len(self.sparse.chosen) if self.sparse else 0], -1)
        values = self.features.to_columns(values) if self.features else values
        return self.sparse.placed(of_chosen, values, placing) if self.sparse and placing else values

    def to_state(self) -> State:
        layout = self.layout
        parts = {
            "scan": self.scanner,
            "features": self.features,
            "bins": self.bins,
            "template": self.template,
            "sparse": self.sparse,
        }
        return {
            "task": self.task.to_state(),
            "blocks": sorted(layout.names),
            "scan_widths": layout.scan_widths,
            "n_entries": layout.width(VECTORS),
            "value_dtype": layout.value_dtype,
            "static": self.static,
        } | {key: part.to_state() for key, part in parts.items() if part}

    @classmethod
    def from_state(cls, state: State, sample_shape: tuple[int, ...]) -> Self:
        task, n_values = task_from_state(state["task"]), math.prod(sample_shape)
        static, scanner, features = read_list(state, "static", int), None, None
        require(static == sorted({one for one in static if 0 <= one < n_values}), "columns")
        require(not static or ("scan" in state and len(sample_shape) == 1), "columns")
        if "scan" in state:
            scanner = ScannerModel.from_state(state["scan"], (n_values - len(static),))
            require(scanner.task.sizes == task.sizes, "sizes")
        n_binned = len(static) if scanner else n_values
        sparse = SparseEncoder.from_state(state["sparse"], n_values) if "sparse" in state else None
        if sparse:
            require(not scanner and len(sample_shape) == 1, "parts")
            n_binned = len(sparse.columns.table)
        if "features" in state:
            features = TableFeatures.from_state(state["features"], n_binned)
            n_binned = len(features.sources)
            require(n_binned and len(sample_shape) == 1, "columns")
        bins = Bins.from_state(state["bins"], n_binned) if n_binned else None
        template = FrameTemplate.from_state(state["template"]) if "template" in state else None
        layout = _layout_from_state(state, scanner, sparse, n_binned)
        return cls(task, layout, scanner, features, bins, static, template, sparse)


def _layout_from_state(
    state: State, scanner: ScannerModel | None, sparse: SparseEncoder | None, n_binned: int
) -> InputLayout:
    names, widths = read_list(state, "blocks", str), read_list(state, "scan_widths", int)
    n_entries, value_dtype = read(state, "n_entries", int), state["value_dtype"]
    choices, counted = [scanner.grain_widths if scanner else []], (0, 0)
    choices, n_sparse = ([[len(sparse.chosen)]], sparse.columns.width) if sparse else (choices, 0)
    if scanner and scanner.counts:
        stages = scanner.stages.plan
        choices.append([*scanner.grain_widths, scanner.n_counts])
        choices = [[stages.n_summaries]] if stages.summaries else choices
        counted = scanner.n_counts + stages.n_responses, math.prod(scanner.counts.plan.layout.shape)
    require(any(widths in (own, [sum(own)]) for own in choices), "sizes")
    require(counted[0] or LEAF_COUNTS not in names, "blocks")
    if SIGNALS in names:
        require(scanner and scanner.layout.is_sequence and LEAF_COUNTS in names, "blocks")
    require(n_entries >= 0 and value_dtype in ("float32", "float64"), "sizes")
    return InputLayout.of(widths, n_binned, n_entries, names, value_dtype, counted, n_sparse)
