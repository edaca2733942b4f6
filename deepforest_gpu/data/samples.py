"""Operations on checked input of any kind: an array, a sparse table or Dask partitions."""

import math
from collections.abc import Callable, Iterator
from typing import TypeAlias

from ..utils import Array, on_device_of
from ..utils.arrays import slices
from .partitioned import Partitioned
from .sparse import BLOCK_VALUES, SparseTable

# Of type uint8, float32 or float64, with a sample along the first axis.
Samples: TypeAlias = Array  # or a SparseTable, or Partitioned


def dense(X: Samples) -> Array:
    return X.matrix.toarray() if isinstance(X, SparseTable) else X


def reshaped(X: Samples, change: Callable[[Array], Array]) -> Samples:
    """Applies `change`, which rearranges the values within each sample, where the samples lie."""
    if isinstance(X, Partitioned):
        return X.reshaped(change)
    with on_device_of(X):
        return change(dense(X))


def row_blocks(X: Samples, max_values: int = BLOCK_VALUES) -> Iterator[tuple[slice, Array]]:
    """Yields runs of rows and their dense values, so that no pass needs a copy of them all."""
    for rows in slices(len(X), max(1, max_values // math.prod(X.shape[1:]))):
        yield rows, dense(X[rows])
