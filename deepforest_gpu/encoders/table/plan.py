"""Which of X's columns form a table, and the step of a fit that derives its features."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ... import defaults
from ...core import Array, FittedParts, Seed, take, to_host
from ...core.data import Samples, Targets, TrainingData, shard_of, take_columns
from ...engines import CpuEngine, Engine, Workload
from ..sparse import SparsePlan, SparseSamples
from .features import TableColumnRoles, TableFeatures, TrainingFeatures, on_device


class FoldMeans(NamedTuple):
    """Categories' means as each fold's model learns from them: without that fold's targets.

    They stand in for some features in training alone. A held-out row is predicted from the table.
    """

    features: list[int]  # that they stand in for
    values: Array  # float32 (n_folds, len(features), n_samples)

    @property
    def n_columns(self) -> int:
        return len(self.values) * len(self.features)


class DerivedTable(NamedTuple):
    """The training samples that have weight. No row's features come from its own target."""

    samples: Samples
    features: TableFeatures | None
    monotonic: NDArray[np.int8] | None  # the direction of each feature, if any has one
    fold_means: FoldMeans | None = None
    sparse: SparseSamples | None = None

    @property
    def n_features(self) -> int:
        return math.prod(self.samples.shape[1:])


@dataclass(frozen=True)
class TablePlan:
    """How a fit will read a table, or the static columns beside a signal."""

    n_columns: int
    columns: list[int] | None  # of X; None is all
    roles: TableColumnRoles | None  # None if every column is read as it is
    directions: list[int] | None  # of each column, from `monotonic_cst`
    sparse: SparsePlan | None = None  # of the words of prose, or of a sparse matrix's other columns

    def workload(self, targets: Targets) -> Workload:
        n_categorical = len(self.roles.categorical) if self.roles else 0
        seconds = self.sparse.seconds(targets.n_classes + targets.n_targets) if self.sparse else 0
        return Workload(seconds + len(targets) * n_categorical * defaults.devices.CATEGORY_SECONDS)

    def derive(
        self,
        engine: Engine,
        data: TrainingData,
        folds: Array | None,
        in_time_order: bool,
        seed: Seed,
        parts: FittedParts,
    ) -> DerivedTable:
        """`folds` has the fold of each sample that has weight, if models hold any out."""
        X, targets, roles, sparse = data.X, data.targets, self.roles, None
        if self.sparse:
            table, matrix = self.sparse.columns.split(take(X, targets.nonzero_rows))
            on_host = None if folds is None else to_host(folds)
            sparse = self.sparse.fit(engine, matrix, targets.nonzero_weight, on_host, parts)
        else:
            table = X if self.columns is None else take_columns(X, np.array(self.columns))
            table = take(table, targets.nonzero_rows)
        monotonic = None if self.directions is None else np.array(self.directions, np.int8)
        if roles is None:
            return DerivedTable(table, None, monotonic, sparse=sparse)
        row_parts = roles.parts(folds, in_time_order, seed.child("categories"))
        n_bytes = roles.working_bytes(targets, row_parts, shard := shard_of(table))
        # A fit's memory can be budgeted only once this step has found the number of features. So
        # it uses a GPU only if nothing limits that, which changes no bit.
        is_short = engine.memory_budget < math.inf or n_bytes > engine.spare_bytes()
        if any(shard.peers.all_gather(is_short)):
            engine = CpuEngine(engine.n_threads)
        table = on_device(engine, table)
        features, derived, by_fold, _ = parts.restore_or_fit(
            "categories",
            lambda: TrainingFeatures.fit(engine, table, roles, targets.nonzero_weight, row_parts),
            lambda state: TrainingFeatures.from_state(state, len(table), table.shape[1], shard),
        )
        if monotonic is not None:
            monotonic = monotonic[[columns[0] for columns in features.sources]]
        table = features.joined(engine, table, engine.upload(derived))
        fold_means = None
        if by_fold.size:
            columns = features.mean_columns(by_fold.shape[1] // len(features.tables))
            fold_means = FoldMeans(columns, by_fold)
        return DerivedTable(table, features, monotonic, fold_means, sparse)
