"""A SciPy sparse table. Its codes are dense, but its values are expanded only a block at a time."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Self

from numpy.typing import NDArray

BLOCK_VALUES = 2**23


@dataclass(frozen=True)
class SparseTable:
    matrix: Any  # CSR
    ndim = 2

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

    def blocks(self, axis: int) -> Iterator[tuple[slice, NDArray[Any]]]:
        """Dense runs of rows, or of columns."""
        matrix = self.matrix.tocsc() if axis else self.matrix
        step = max(1, BLOCK_VALUES // self.shape[1 - axis])
        for first in range(0, self.shape[axis], step):
            part = slice(first, first + step)
            yield part, (matrix[:, part] if axis else matrix[part]).toarray()


def dense(X: Any) -> Any:
    return X.matrix.toarray() if isinstance(X, SparseTable) else X
