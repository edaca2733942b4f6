"""Decides whether X is read by its stored entries, and which of its columns form a table."""

from collections.abc import Collection

import numpy as np

from ... import defaults
from ...core import take
from ...core.data import ProseTable, SparseTable, TrainingData
from ...encoders.sparse import SparseColumns, SparsePlan


def plan_sparse(data: TrainingData, listed: Collection[int], has_ridge: bool) -> SparsePlan | None:
    """Returns None if X is to be binned whole. The `listed` columns must be in the table."""
    X = data.X
    if not (isinstance(X, ProseTable | SparseTable) and data.may_stay_sparse):
        return None
    X = take(X, data.targets.nonzero_rows)
    n_samples, n_columns = X.shape
    if isinstance(X, ProseTable):
        columns, n_entries = SparseColumns(n_columns, [*range(n_columns)], X.n_words), X.words.nnz
    elif defaults.text.stays_sparse(n_samples, n_columns, n_entries := X.matrix.nnz, has_ridge):
        columns = _split_matrix(X, listed)
    else:
        return None
    if not columns.width:
        return None
    n_chosen = defaults.text.n_chosen(n_samples, columns.width, n_entries)
    return SparsePlan(columns, n_chosen, n_entries)


def _split_matrix(X: SparseTable, listed: Collection[int]) -> SparseColumns:
    """The table gets the columns that nearly all rows have. Neither part is left empty."""
    stored, counts = np.unique(X.matrix.indices, return_counts=True)
    commonest = np.argsort(-counts, kind="stable")[: defaults.text.MAX_TABLE_COLUMNS]
    common = stored[commonest[counts[commonest] >= defaults.text.MIN_TABLE_SHARE * len(X)]]
    table = sorted({*listed, *common.tolist()}) or stored[commonest[:1]].tolist() or [0]
    others = np.setdiff1d(stored, table, assume_unique=True)
    if not len(others):
        others = np.setdiff1d(np.arange(min(len(table) + 1, X.shape[1])), table)[:1]
    return SparseColumns(X.shape[1], table, stored=others.astype(np.int32))
