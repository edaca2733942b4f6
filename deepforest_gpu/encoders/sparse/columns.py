"""Parts X into a narrow table and a sparse matrix, and tells where their columns came from."""

from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from ...core import Floats, State, read_array, read_list, require
from ...core.data import ProseTable, Samples, sparse_rows


class Placing(NamedTuple):
    """The column of some result, such as the importances, to which each column is credited."""

    of_table: NDArray[Any]
    of_sparse: NDArray[Any]
    width: int

    def summed(self, values: Floats, places: NDArray[Any]) -> Floats:
        """Adds up values, on their last axis, that have those places in the result."""
        sums = [np.bincount(places, row, self.width) for row in values.reshape(-1, len(places))]
        return np.reshape(sums, (*values.shape[:-1], self.width))


@dataclass(frozen=True)
class SparseColumns:
    """X is either a table with prose, which has `n_words`, or a matrix, which has `stored`."""

    n_columns: int  # of X
    table: list[int]  # its columns that are read as a table's are
    n_words: list[int] | None = None  # in the vocabulary of each of X's columns
    stored: NDArray[np.int32] | None = None  # its other columns that had entries in training

    @property
    def width(self) -> int:
        """The number of sparse columns."""
        return sum(self.n_words or ()) if self.stored is None else len(self.stored)

    @property
    def has_own_table(self) -> bool:
        """Whether the table holds more than the texts' lengths, or a matrix's commonest column."""
        return len(self.table) > 1 if self.n_words is None else not all(self.n_words)

    @property
    def placing(self) -> Placing:
        """Credits each column to the column of X that it came from."""
        sources = self.stored
        if sources is None:
            sources = np.arange(self.n_columns, dtype=np.int32).repeat(self.n_words or 0)
        return Placing(np.array(self.table), sources, self.n_columns)

    def split(self, X: Samples) -> tuple[Samples, Any]:
        """Returns the table, and the sparse columns as SciPy's CSR of float32."""
        if isinstance(X, ProseTable):
            return X.values, X.words
        assert self.stored is not None
        whole = sparse_rows(X)
        with np.errstate(over="ignore"):
            matrix = whole.take_columns(self.stored).matrix.astype(np.float32, copy=False)
        return whole.take_columns(np.array(self.table)), matrix

    def to_state(self) -> State:
        return {"table": self.table, "n_words": self.n_words, "stored": self.stored}

    @classmethod
    def from_state(cls, state: State, n_columns: int) -> Self:
        table = read_list(state, "table", int)
        require(table and _ascend(np.array(table), n_columns), "columns")
        if state["stored"] is not None:
            stored = read_array(state, "stored", np.int32, None)
            require(_ascend(stored, n_columns), "columns")
            return cls(n_columns, table, stored=stored)
        n_words = read_list(state, "n_words", int)
        require(len(n_words) == len(table) == n_columns and min(n_words) >= 0, "columns")
        return cls(n_columns, table, n_words)


def _ascend(columns: NDArray[Any], n_columns: int) -> bool:
    return bool((np.diff(columns, prepend=-1, append=n_columns) > 0).all())
