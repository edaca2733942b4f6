"""Samples that are read a run of rows at a time, so that they need not fit in memory together."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class Batches:
    readers: Sequence[Callable[[], Any]]  # each returns the next samples

    def __iter__(self) -> Iterator[Any]:
        return (read() for read in self.readers)


def each_batch(X: Any) -> Iterator[Any]:
    """Yields the batches, or else X itself."""
    return iter(X if isinstance(X, Batches) else [X])


def predict_batches(predict: Callable[[Any], NDArray[Any]], X: Any) -> NDArray[Any]:
    return np.concatenate(list(map(predict, each_batch(X))))
