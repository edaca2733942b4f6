"""Takes Dask arrays and DataFrames as they lie, in partitions."""

import os
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from ..scheduling.crew import Crew
from ..trees.binning import value_type
from ..trees.partitioned import Partitioned, calls_on
from .gpu_inputs import is_frame, is_lazy, is_numeric
from .tables import Columns, Findings, as_frame


def check_client(client: Any) -> Any:
    if client is not None and not all(hasattr(client, own) for own in ("scatter", "nthreads")):
        raise ValueError(f"client must be None or a dask.distributed.Client, not {client!r}.")
    if client is not None and client.asynchronous:
        raise ValueError("client must not be asynchronous.")
    return client


def using(client: Any) -> AbstractContextManager[Any]:
    """Makes Dask compute on this client, whichever is its default."""
    return nullcontext() if check_client(client) is None else client.as_current()


@dataclass(frozen=True)
class LazyInput:
    """Nothing of it has been computed."""

    parts: list[Any]  # each a Delayed partition, of whole samples
    sizes: tuple[float, ...]  # of the parts; NaN if unknown
    example: Any  # one sample of zeros, or an empty pandas frame

    @classmethod
    def of(cls, X: Any) -> Self:
        assert is_lazy(X)
        if X.ndim < 2:
            raise ValueError("X has one axis, but must have a row for each sample. Reshape it.")
        if hasattr(X, "columns"):
            return cls(X.to_delayed(), (np.nan,) * X.npartitions, _host_frame(X._meta))
        if not is_numeric(X.dtype):
            raise ValueError(f"X has type {X.dtype}, but must hold real numbers.")
        if np.isnan(X.shape[1:]).any():
            raise ValueError("X's samples have an unknown shape. Call X.compute_chunk_sizes().")
        X = X.rechunk(dict.fromkeys(range(1, X.ndim), -1))
        example = np.broadcast_to(np.zeros((), value_type(X.dtype)), (1, *X.shape[1:]))
        return cls(X.to_delayed().ravel().tolist(), X.chunks[0], example)

    @property
    def is_table(self) -> bool:
        return not isinstance(self.example, np.ndarray)

    def find_columns(self, client: Any) -> tuple[Columns, list[int]]:
        """Also counts each part's rows, which saves a pass."""
        found = list(_computer(client)(self.calls(_findings)))
        names = list(map(str, self.example.columns))
        return Columns.of_findings(names, [own for own, _ in found]), [size for _, size in found]

    def calls(self, work: Callable[[Any], Any]) -> list[Any]:
        return calls_on(self.parts, work)

    def partitioned(self, client: Any, columns: Columns | None, sizes: Any = None) -> Partitioned:
        sizes, compute = sizes or self.sizes, _computer(client)
        if np.isnan(sizes).any():
            sizes = list(compute(self.calls(_count_rows)))
        calls = self.calls(partial(part_numbers, columns))
        parts = [call for call, size in zip(calls, sizes, strict=True) if size]
        starts = np.unique(np.cumsum([0, *sizes]))
        dtype = np.dtype(np.float64) if self.is_table else self.example.dtype
        return Partitioned(
            parts, (int(starts[-1]), *self.example.shape[1:]), dtype, starts, compute
        )


def part_numbers(columns: Columns | None, part: Any) -> NDArray[Any]:
    """One partition as an array on its worker's host."""
    if (frame := as_frame(_host_frame(part))) is not None:
        part = (columns or Columns.of_numbers(frame.shape[1])).numbers(frame)
    elif hasattr(part, "get") and not sparse.issparse(part):  # CuPy's
        part = part.get()
    part = part.toarray() if sparse.issparse(part) else part
    numbers: NDArray[Any] = np.require(np.asarray(part), value_type(part.dtype), "A")
    return numbers


def _host_frame(part: Any) -> Any:
    return part.to_pandas() if is_frame(part) else part


def _count_rows(part: Any) -> int:
    return int(part.shape[0])


def _findings(part: Any) -> tuple[list[Findings], int]:
    frame = as_frame(_host_frame(part))
    assert frame is not None
    return Columns.findings(frame), len(frame)


def _computer(client: Any) -> Callable[[list[Any]], Iterator[Any]]:
    return _in_groups if client is None else Crew(client).results


def _in_groups(delayed: list[Any]) -> Iterator[Any]:
    """On Dask's default scheduler, as many at a time as may keep it busy."""
    import dask

    size = 4 * len(os.sched_getaffinity(0))
    for first in range(0, len(delayed), size):
        yield from dask.compute(*delayed[first : first + size])
