"""Between integer sums of leaf shares and probabilities."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from .records import Array


def as_shares(sums: Array) -> Array:
    return sums / sums.sum(axis=-1, keepdims=True)


def as_sums(shares: NDArray[Any]) -> NDArray[np.uint64]:
    sums: NDArray[np.uint64] = np.rint(shares * 2**24).astype(np.uint64)
    return sums
