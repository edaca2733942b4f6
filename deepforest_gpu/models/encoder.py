"""Turns samples into a first level's input: by a scan, by binning a table, or by both."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from ..data import Bins, Samples, Targets
from ..data.samples import take_columns
from ..engines import Engine
from ..members import InputLayout, LevelInput
from ..tasks import Task, task_from_state
from ..utils import Seed, State, limits, read, require
from ..utils.state import read_list
from .plan import DeepForestPlan
from .scanner import HeldOut, ScannerModel


def split_columns(X: Samples, static: list[int]) -> tuple[Samples, Samples | None]:
    """The part of X that is scanned, and any static columns."""
    if not static:
        return X, None
    return take_columns(X, np.delete(np.arange(X.shape[1]), static)), take_columns(
        X, np.array(static)
    )


@dataclass(frozen=True)
class FeatureEncoder:
    """The features are a scan's class vectors, any counts that it stores, and then a table's."""

    task: Task
    layout: InputLayout
    scanner: ScannerModel | None
    bins: Bins | None  # of the table, or of the static columns
    static: list[int]  # the columns of X that are not scanned, if others are

    @classmethod
    def fit(
        cls, engine: Engine, plan: DeepForestPlan, X: Samples, targets: Targets, seed: Seed
    ) -> tuple[Self, LevelInput]:
        """Also returns X's input, in which any class vectors are held out."""
        scanner, held_out, table = None, None, X
        if plan.scanner is not None:
            scanned, table = split_columns(X, plan.static)
            scan_seed = plan.scanner.seed or seed.child("scan")
            scanner, held_out = ScannerModel.fit(engine, plan.scanner, scanned, targets, scan_seed)
        elif not plan.layout.value_dtype:  # values are read on the host
            X = table = engine.stage(X)
        bins = None if table is None else Bins.of_table(engine, table, seed.child("bins"))
        encoder = cls(plan.task, plan.layout, scanner, bins, plan.static)
        return encoder, encoder.transform(engine, X, held_out)

    def transform(self, engine: Engine, X: Samples, held_out: HeldOut | None = None) -> LevelInput:
        inputs, scanner, table = LevelInput(engine, self.task, self.layout, len(X)), self.scanner, X
        if scanner is not None:
            scanned, table = split_columns(X, self.static)
            for part in scanner.vector_outputs(engine, scanned, held_out or HeldOut()):
                inputs.write_output(*part)
            counts, first = scanner.leaf_counts(engine, scanned), sum(scanner.grain_widths)
            inputs.counts = counts if self.layout.n_counts else None
            if counts is not None and self._stores_counts:
                for rows, codes in counts.blocks(engine):
                    inputs.write_counts(rows, slice(first, first + scanner.n_counts), codes)
        if self.bins is not None:
            inputs.write_table(table, self.bins)
        return inputs

    @property
    def _stores_counts(self) -> bool:
        return self.scanner is not None and sum(self.layout.block_widths) > sum(
            self.scanner.grain_widths
        )

    def sample_bytes(self, n_values: int) -> int:
        """The working memory to encode one sample of so many values."""
        scanning = self.scanner.sample_bytes(n_values) if self.scanner else 0
        table = len(self.bins.edges) if self.bins else 0
        return self.layout.sample_bytes + scanning + table + 8 * n_values * bool(self.static)

    def importances(self, traced: NDArray[np.float64], n_threads: int) -> NDArray[np.float64]:
        """Of a sample's values, from those that `of_cascade` gives."""
        if self.scanner is None:
            return traced
        scanner, ends = self.scanner, [sum(self.layout.block_widths), self.layout.n_features]
        blocks, static, counted = np.split(traced, ends)
        features = np.pad(blocks, (0, sum(scanner.grain_widths) + scanner.n_counts - len(blocks)))
        scanned = scanner.importances(n_threads, features, counted).ravel()
        scanned *= blocks.sum() + counted.sum()
        values = np.insert(scanned, np.array(self.static, int) - np.arange(len(static)), static)
        return np.asarray(values / (values.sum() or 1.0))

    def to_state(self) -> State:
        layout = self.layout
        sources = {"scan": self.scanner, "bins": self.bins}
        return {
            "task": self.task.to_state(),
            "block_widths": layout.block_widths,
            "n_augmented": layout.n_augmented,
            "value_dtype": layout.value_dtype,
            "static": self.static,
            "reads_counts": layout.n_counts > 0,
        } | {key: source.to_state() for key, source in sources.items() if source}

    @classmethod
    def from_state(cls, state: State, sample_shape: tuple[int, ...]) -> Self:
        task, n_values = task_from_state(state["task"]), math.prod(sample_shape)
        static = read_list(state, "static", int) if "static" in state else []
        scanner, allowed, counted = None, [[n_values]], (0, 0)
        if "scan" in state:
            require(
                static == sorted(set(static)) and all(0 <= one < n_values for one in static),
                "columns",
            )
            require(not static or len(sample_shape) == 1, "columns")
            scanner = ScannerModel.from_state(state["scan"], (n_values - len(static),))
            require(scanner.task.sizes == task.sizes, "sizes")
            choices = scanner.grain_widths, [*scanner.grain_widths, scanner.n_counts]
            allowed = [blocks for widths in choices for blocks in (widths, [sum(widths)]) if blocks]
            if scanner.counts and state["reads_counts"]:
                counted = scanner.n_counts, math.prod(scanner.counts.plan.layout.shape)
        n_binned = len(static) if scanner else n_values
        bins = Bins.from_state(state["bins"], n_binned) if n_binned else None
        blocks, n_augmented = read_list(state, "block_widths", int), read(state, "n_augmented", int)
        require(blocks in allowed and n_augmented <= limits.MAX_FEATURES, "sizes")
        require(
            state["value_dtype"] in (None, "float32", "float64") and (scanner or not static),
            "sizes",
        )
        layout = InputLayout(blocks, n_augmented, state["value_dtype"], len(static), *counted)
        return cls(task, layout, scanner, bins, static)
