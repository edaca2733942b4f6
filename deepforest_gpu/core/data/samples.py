"""Operations on checked input of any kind: an array, a sparse table, a list or partitions."""

import math
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from .. import Array, Upload, get_namespace, on_device_of, slices, take, to_host
from .accompanied import Accompanied
from .partitioned import Partitioned
from .ragged import Ragged, runs_of_like_size
from .sparse import BLOCK_VALUES, SparseTable


class Samples(Protocol):
    """Checked input of type uint8, float32 or float64, with a sample along the first axis.

    It is a NumPy or CuPy array, a `SparseTable`, a `ProseTable`, a `Ragged`, a `Partitioned` or a
    `FramedArray`.
    """

    @property
    def shape(self) -> tuple[int, ...]: ...
    @property
    def ndim(self) -> int: ...
    @property
    def dtype(self) -> np.dtype[Any]: ...
    def __len__(self) -> int: ...
    def __getitem__(self, rows: Any, /) -> "Samples": ...


def dense(X: Samples) -> Array:
    if isinstance(X, Accompanied):
        return dense(X.values)
    if isinstance(X, Ragged):
        return X.padded(X.sample_shape)
    return X.matrix.toarray() if isinstance(X, SparseTable) else X


def reshaped(X: Samples, change: Callable[[Array], Samples]) -> Samples:
    """Applies `change`, which rearranges the values within each sample, where the samples lie."""
    if isinstance(X, Partitioned):
        return X.reshaped(change)
    with on_device_of(X):
        return change(dense(X))


def row_blocks(X: Samples, max_values: int = BLOCK_VALUES) -> Iterator[tuple[slice, Array]]:
    """Yields runs of rows and their dense values, so that no pass needs a copy of them all."""
    for rows in slices(len(X), max(1, max_values // math.prod(X.shape[1:]))):
        yield rows, dense(X[rows])


def map_blocks(
    X: Samples,
    work: Callable[[Array], Any],
    upload: Upload | None = None,
    max_rows: int | None = None,
) -> Iterator[Any]:
    """Yields the result of `work` on each block of rows, in order, after any `upload` of it."""
    if isinstance(X, Partitioned):
        yield from (result for _, result in X.results(work))
        return
    max_values = BLOCK_VALUES if max_rows is None else max_rows * math.prod(X.shape[1:])
    for _, block in row_blocks(X, max_values):
        block = block if upload is None else upload(block)
        with on_device_of(block):
            result = work(block)
        yield result


def batches(X: Samples, max_rows: int) -> Iterator[tuple[slice, Samples]]:
    """Yields runs of rows. Samples of unequal size are padded only to the largest in their run."""
    if not isinstance(X, Ragged):
        return ((rows, X[rows]) for rows in slices(len(X), max_rows))
    runs = runs_of_like_size(X.sizes, max_rows * math.prod(X.sample_shape), max_rows)
    return ((rows, X[rows].padded()) for rows in runs)


def map_batches(
    X: Samples,
    work: Callable[[Array], Any],
    upload: Upload | None = None,
    max_values: int = BLOCK_VALUES,
) -> Iterator[Any]:
    """Is `map_blocks` for `work` that takes samples of any size, and so needs less padding."""
    if not isinstance(X, Ragged):
        return map_blocks(X, work, upload, max(1, max_values // math.prod(X.shape[1:])))
    blocks = (X[rows].padded() for rows in runs_of_like_size(X.sizes, max_values))
    return map(work, blocks if upload is None else map(upload, blocks))


def host_rows(X: Samples, rows: NDArray[np.intp]) -> NDArray[Any]:
    """A few samples, in ascending order, as one array on the host."""
    if isinstance(X, np.ndarray):
        return np.ascontiguousarray(X[rows])
    return np.concatenate(list(map_blocks(take(X, rows), to_host)))


def sparse_rows(X: Samples) -> SparseTable:
    """Any table as a sparse one, on the host."""
    if isinstance(X, SparseTable):
        return X
    return SparseTable.of(sparse.vstack(list(map_blocks(X, _as_csr))))


def _as_csr(block: Array) -> Any:
    return sparse.csr_array(to_host(block))


def take_columns(X: Samples, columns: NDArray[np.intp]) -> Samples:
    if isinstance(X, SparseTable):
        return X.take_columns(columns)
    return reshaped(X, partial(_take_columns, columns))


def _take_columns(columns: NDArray[np.intp], X: Array) -> Array:
    if columns[-1] - columns[0] + 1 == len(columns):
        return X[:, columns[0] : columns[-1] + 1]  # without a copy
    return X.take(get_namespace(X).asarray(columns), axis=1)
