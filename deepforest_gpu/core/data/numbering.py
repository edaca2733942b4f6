"""Finds equal values in a long array, in half the memory that `numpy.unique` takes for that."""

from typing import Any

import numpy as np
from numpy.typing import NDArray


def number_distinct(values: NDArray[Any]) -> NDArray[np.intp]:
    """Returns each value's index among the sorted distinct values. None may be NaN."""
    order = np.argsort(values)
    ranks = begins_run(values[order]).astype(np.int32)
    ranks.cumsum(out=ranks)
    ranks -= 1
    numbers = np.empty(len(values), np.intp)
    numbers[order] = ranks
    return numbers


def begins_run(values: NDArray[Any]) -> NDArray[np.bool_]:
    """Whether each value is the first, or differs from the one before it."""
    return np.append(True, values[1:] != values[:-1])[: len(values)]
