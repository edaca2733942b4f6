"""A table that has columns of prose, beside the words that those hold."""

from dataclasses import dataclass, replace
from typing import Any, Self

from numpy.typing import NDArray
from scipy import sparse

from .accompanied import Accompanied
from .sparse import SparseTable


@dataclass(frozen=True)
class ProseTable(Accompanied):
    """It acts as the array of its `values`, where a text is its number of words, or NaN."""

    values: NDArray[Any]  # (n_samples, n_columns)
    words: Any  # CSR of float32: a column for each word or pair of words, of each column of prose
    n_words: list[int]  # how many of those belong to each of the table's columns

    def __getitem__(self, rows: Any) -> Self:
        return replace(self, values=self.values[rows], words=self.words[rows])

    def as_sparse(self) -> SparseTable:
        """The values and the words side by side."""
        return SparseTable.of(sparse.hstack([sparse.csr_array(self.values), self.words], "csr"))
