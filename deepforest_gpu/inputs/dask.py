"""Takes Dask arrays and DataFrames as they lie, in partitions."""

import logging
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from ..core import is_numeric
from ..core.data import Partitioned, ProseTable, Samples, SparseTable, calls_on, dense, value_type
from ..engines.dask import cluster
from .arrays import plain_array
from .dataframe import TableEncoder, as_frame
from .gpu import host_frame, is_gpu_sparse
from .partitioned_types import fit_table

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class LazyInput:
    """The partitions of a Dask array or DataFrame, before any of them is computed."""

    parts: list[Any]  # each a Delayed partition, of whole samples
    sizes: tuple[float, ...]  # of the parts; NaN if unknown
    example: Any  # one sample of zeros, or an empty pandas frame
    table: TableEncoder | None  # of the model that will read it

    @classmethod
    def of(cls, X: Any, table: TableEncoder | None) -> Self:
        if X.ndim < 2:
            raise ValueError("X has one axis, but must have a row for each sample. Reshape it.")
        if hasattr(X, "columns"):
            parts = X.to_delayed()  # Dask may join or split the partitions that X claims to have
            return cls(parts, (np.nan,) * len(parts), host_frame(X._meta), table)
        if not is_numeric(X.dtype):
            raise ValueError(f"X has type {X.dtype}, but must hold real numbers.")
        if np.isnan(X.shape[1:]).any():
            raise ValueError("X's samples have an unknown shape. Call X.compute_chunk_sizes().")
        X = X.rechunk(dict.fromkeys(range(1, X.ndim), -1))
        example = np.broadcast_to(np.zeros((), value_type(X.dtype)), (1, *X.shape[1:]))
        return cls(X.to_delayed().ravel().tolist(), X.chunks[0], example, table)

    @property
    def is_table(self) -> bool:
        return not isinstance(self.example, np.ndarray)

    def blank_sample(self) -> Samples:
        """One checked sample, from which the shapes of a model's results can be found."""
        values = np.zeros((1, *self.example.shape[1:]), np.float32)
        if not (self.table and any(n_words := self.table.n_words)):
            return values
        return ProseTable(values, sparse.csr_array((1, sum(n_words)), dtype=np.float32), n_words)

    def partitioned(
        self, client: Any, marks: Sequence[bool | None] | None
    ) -> tuple[Partitioned, TableEncoder | None]:
        """Counts the parts' rows. Given `marks` of prose, that pass finds a table's types too."""
        compute = _in_groups if client is None else partial(cluster.results, client)
        table, sizes = self.table, self.sizes
        if marks is not None and self.is_table:
            table, sizes = fit_table(list(self.example.columns), self.parts, marks, compute)
        elif np.isnan(sizes).any():
            sizes = tuple(compute(calls_on(self.parts, _count_rows)))
        firsts = np.cumsum([0, *sizes])
        arguments = [(slice(*ends),) for ends in pairwise(firsts.tolist())]
        calls = calls_on(self.parts, partial(_part_numbers, table), arguments)
        parts = [call for call, size in zip(calls, sizes, strict=True) if size]
        starts = np.unique(firsts)
        shape = int(starts[-1]), *self.example.shape[1:]
        dtype = np.dtype(np.float64) if self.is_table else self.example.dtype
        return Partitioned(parts, shape, dtype, starts, compute), table


def collected(X: Any) -> Any:
    logger.warning("Prose and sparse rows are read in one place, so X is collected here.")
    return X.compute()


def has_sparse_parts(X: Any) -> bool:
    return sparse.issparse(X._meta) or is_gpu_sparse(X._meta)


def part_samples(table: TableEncoder | None, part: Any, place: str) -> Samples:
    """One partition as checked samples on its worker's host. An error calls it `place`."""
    if (frame := as_frame(host_frame(part))) is not None:
        try:
            part = (table or TableEncoder.by_position(frame.columns)).transform(frame)
        except ValueError as error:  # whose rows are counted within the partition
            raise ValueError(f"In {place}: {error}") from None
    elif hasattr(part, "get") and not sparse.issparse(part):  # CuPy's
        part = part.get()
    if isinstance(part, ProseTable):
        return part
    if sparse.issparse(part):
        return SparseTable.of(part.astype(value_type(part.dtype), copy=False))
    part = plain_array(part)
    numbers: NDArray[Any] = np.require(np.asarray(part), value_type(part.dtype), "A")
    return numbers


def _part_numbers(table: TableEncoder | None, part: Any, rows: slice) -> Any:
    if part.shape[0] != (n_rows := rows.stop - rows.start):
        raise ValueError(
            f"A partition of X had {n_rows:,} rows, and now has {part.shape[0]:,}. X is read"
            " several times, so persist it if it can come out differently."
        )
    numbers = dense(part_samples(table, part, f"the partition that begins at row {rows.start:,}"))
    if table and (columns := table.unlisted_identifiers):
        # Rows with different IDs must not pass for copies, nor the IDs for a count of time.
        codes = np.arange(rows.start, rows.stop) * 0x9E3779B1 % 2**32
        numbers = numbers.astype(np.float64, copy=False)
        numbers[:, columns] -= codes[:, None]
    return numbers


def _count_rows(part: Any) -> int:
    return int(part.shape[0])


def _in_groups(delayed: list[Any]) -> Iterator[Any]:
    """Computes a few partitions at a time on Dask's default scheduler, to bound the memory."""
    import dask

    size = 4 * len(os.sched_getaffinity(0))
    for first in range(0, len(delayed), size):
        yield from dask.compute(*delayed[first : first + size])
