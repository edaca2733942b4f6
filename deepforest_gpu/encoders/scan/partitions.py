"""Brings partitions to the engine that scans them, rather than the work to the partitions."""

from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from typing import Any, TypeVar

import numpy as np

from ...core import slices, to_host
from ...core.data import Partitioned, Samples
from ...engines import Engine

Result = TypeVar("Result")


def map_partitions(
    engine: Engine,
    X: Samples,
    work: Callable[[Samples], Iterable[Result]],
    download: Callable[[Result], Any] = to_host,
) -> Iterator[Result]:
    """Yields all that `work` yields for each partition of X, or for X if it has none.

    The work is done in this process, so it may use the engine. If X lies among peers, each works on
    its own partitions, and all get all results, after a `download` to the host.
    """
    if not isinstance(X, Partitioned):
        return iter(work(X))
    by_part = map(work, _own_parts(X, engine.n_threads))
    if not X.owners:
        return chain.from_iterable(by_part)
    return chain.from_iterable(X.shared(list(map(download, results)) for results in by_part))


def _own_parts(X: Partitioned, n_at_once: int) -> Iterator[Samples]:
    parts = [part for part in X.parts if part is not None]
    for some in slices(len(parts), n_at_once):
        yield from parts[some] if isinstance(parts[0], np.ndarray) else X.compute(parts[some])
