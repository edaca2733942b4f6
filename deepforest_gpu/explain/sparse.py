"""Explains words and sparse columns, of which there are too many to give each a value.

So an explanation names those that matter most, and adds up the others.
"""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from .. import defaults
from ..cascade.members.linear.sparse_model import SparseLinearModel
from ..core import Floats
from ..core.data import ProseTable, Samples, dense, sparse_rows
from ..encoders.sparse import Placing
from ..models import Model


def sparse_importances(model: Model, n_threads: int) -> Floats:
    """The importance of each sparse column."""
    assert model.sparse
    width, n_others = model.sparse.columns.width, len(model.sparse.columns.table)
    placing = Placing(np.full(n_others, width), np.arange(width), width + 1)
    return model.importances(n_threads, placing)[:width]


@dataclass(frozen=True)
class NamedColumns:
    """An explanation has a value for some `columns` of X, and then for some `words`.

    The other words count towards their column of prose. A matrix's other columns share one value.
    """

    columns: NDArray[Any]
    words: NDArray[Any]
    placing: Placing

    @classmethod
    def choose(cls, model: Model, X: Samples, n_outputs: int, n_threads: int) -> Self:
        """Names the most important sparse columns among those in which X has entries."""
        assert model.sparse
        layout = model.sparse.columns
        n_named = defaults.text.n_named(len(X), n_outputs)
        of_table, of_sparse, _ = layout.placing
        if layout.stored is not None and layout.n_columns <= n_named:
            return cls(np.arange(layout.n_columns), np.arange(0), layout.placing)
        named = np.unique(layout.split(X)[1].indices)
        if len(named) > n_named:
            order = np.argsort(-sparse_importances(model, n_threads)[named], kind="stable")
            named = np.sort(named[order[:n_named]])
        if layout.stored is None:
            of_sparse[named] = len(of_table) + np.arange(len(named))
            return cls(of_table, named, Placing(of_table, of_sparse, len(of_table) + len(named)))
        columns = np.union1d(of_table, of_sparse[named])
        places = np.full(layout.width, len(columns))
        places[named] = np.searchsorted(columns, of_sparse[named])
        placing = Placing(np.searchsorted(columns, of_table), places, len(columns) + 1)
        return cls(columns, np.arange(0), placing)

    def values_in(self, X: Samples) -> NDArray[Any]:
        """The samples' values in these columns. A sum of several columns has NaN."""
        if isinstance(X, ProseTable):
            return np.hstack([X.values, X.words[:, self.words].toarray()])
        others = np.full((len(X), self.placing.width - len(self.columns)), np.nan)
        return np.hstack([dense(sparse_rows(X).take_columns(self.columns)), others])


def of_entries(model: SparseLinearModel, matrix: Any, placing: Placing, rows: slice) -> Floats:
    """What some rows' entries add to a ridge's scores, (n_rows, n_outputs, the placing's width)."""
    own = matrix[rows]
    places, shape = (placing.of_sparse[own.indices], own.indptr), (own.shape[0], placing.width)
    by_output = (model.terms(own, output) for output in range(len(model.units)))
    return np.stack([sparse.csr_array((one, *places), shape).toarray() for one in by_output], 1)
