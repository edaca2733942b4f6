"""Shares a fit's samples out among its workers, as one run of them for each."""

import math
import operator
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...core import slices
from ...core.data import Partitioned, calls_on

MAX_PART_VALUES = 2**25  # so that work on one part of an array needs little memory


def as_partitioned(X: NDArray[Any]) -> Partitioned:
    """Views an array as partitions, so that it can be dealt like Dask's."""
    runs = slices(len(X), max(1, MAX_PART_VALUES // math.prod(X.shape[1:])))
    starts = np.array([*(run.start for run in runs), len(X)])
    return Partitioned([X[run] for run in runs], X.shape, X.dtype, starts, iter)


def deal(X: Partitioned, n_workers: int, counted: Any = slice(None)) -> list[Partitioned]:
    """Returns X as each worker is to see it, with None in the place of the others' parts.

    Each gets as many of the `counted` samples as the next, so some partitions are cut in two.
    """
    rows = range(len(X))[counted] if isinstance(counted, slice) else counted
    firsts = [0, *(int(rows[len(rows) * rank // n_workers]) for rank in range(1, n_workers))]
    starts = np.union1d(X.starts, firsts)
    sources = np.searchsorted(X.starts, starts[:-1], side="right") - 1
    parts = []
    for source, first, end in zip(sources, starts, starts[1:], strict=False):
        part, (offset, source_end) = X.parts[source], X.starts[source : source + 2]
        if (first, end) != (offset, source_end):
            piece = slice(int(first - offset), int(end - offset))
            (part,) = calls_on([part], operator.getitem, [(piece,)])
        parts.append(part)
    owners = tuple((np.searchsorted(firsts, starts[:-1], side="right") - 1).tolist())
    dealt = replace(X, starts=starts, owners=owners, compute=iter)
    return [replace(dealt, parts=_own_parts(parts, owners, rank)) for rank in range(n_workers)]


def _own_parts(parts: list[Any], owners: tuple[int, ...], rank: int) -> list[Any]:
    own = [part for part, owner in zip(parts, owners, strict=True) if owner == rank]
    if own and not isinstance(own[0], np.ndarray):
        import dask

        own = list(dask.optimize(*own))  # which drops the other partitions' tasks and data
    first = owners.index(rank) if own else 0
    return [None] * first + own + [None] * (len(parts) - first - len(own))
