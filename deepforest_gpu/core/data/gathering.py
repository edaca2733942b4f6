"""Work that needs all of a few columns, or of a few samples, in one place."""

import warnings
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from .. import Array, Floats, to_host
from .partitioned import Partitioned
from .samples import Samples, map_blocks, take_columns

Result = TypeVar("Result")


def apply_on_one_worker(X: Partitioned, work: Callable[[NDArray[Any]], Result]) -> Result:
    """Joins the partitions on a worker, and calls `work` there. Only its result comes back."""
    from dask import delayed

    joined = X.parts if len(X.parts) == 1 else [delayed(np.concatenate)(X.parts)]
    with warnings.catch_warnings():
        # `work` may hold a few bytes for each sample, which are sent once.
        warnings.filterwarnings("ignore", "Sending large graph")
        ((_, result),) = replace(X, parts=joined, starts=X.starts[[0, -1]]).results(work)
    found: Result = result
    return found


def apply_to_column(X: Samples, column: int, work: Callable[[Floats], Result]) -> Result:
    """Calls `work` with a float64 copy of a table's column, on a worker if X is in partitions."""
    if isinstance(X, Partitioned):
        return apply_on_one_worker(X.reshaped(partial(_copy_column, column)), work)
    blocks = map_blocks(take_columns(X, np.array([column])), partial(_copy_column, 0))
    return work(np.concatenate(list(blocks)))


def _copy_column(column: int, block: Array) -> Floats:
    """A view would keep the whole block in memory."""
    return to_host(block[:, column]).astype(np.float64)
