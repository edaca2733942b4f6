"""A SciPy sparse table. Its values are never expanded, except for a block at a time."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from .. import slices

BLOCK_VALUES = 2**22


@dataclass(frozen=True)
class SparseTable:
    matrix: Any  # CSR, with sorted columns, and no entry that is repeated or zero
    ndim = 2

    @classmethod
    def of(cls, matrix: Any) -> Self:
        """Takes any of SciPy's formats, and never changes the matrix."""
        matrix = sparse.csr_array(matrix)
        if not (matrix.has_canonical_format and matrix.data.all()):
            matrix = matrix.copy()
            matrix.sum_duplicates()
            matrix.eliminate_zeros()
        return cls(matrix)

    @property
    def shape(self) -> tuple[int, int]:
        return int(self.matrix.shape[0]), int(self.matrix.shape[1])

    @property
    def dtype(self) -> Any:
        return self.matrix.dtype

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, rows: Any) -> Self:
        return type(self)(self.matrix[rows])

    def take_columns(self, columns: NDArray[Any]) -> Self:
        """Selects ascending columns. SciPy's way takes memory for every column, even if empty."""
        matrix = self.matrix
        places = np.searchsorted(columns, matrix.indices).astype(matrix.indices.dtype)
        kept = np.flatnonzero(np.append(columns, -1)[places] == matrix.indices)
        starts = np.searchsorted(kept, matrix.indptr).astype(matrix.indptr.dtype)
        parts = matrix.data[kept], places[kept], starts
        return type(self)(sparse.csr_array(parts, (len(self), len(columns))))

    def column_blocks(self) -> Iterator[NDArray[Any]]:
        """Yields all rows of a few columns at a time, as dense arrays."""
        matrix = self.matrix.tocsc()
        for columns in slices(self.shape[1], max(1, BLOCK_VALUES // len(self))):
            yield matrix[:, columns].toarray()
