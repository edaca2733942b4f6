"""Weighs a level's members by their held-out errors."""

import numpy as np
from numpy.typing import NDArray

from .. import defaults

WHOLE_WEIGHT = 2**10
ROUNDS = 200


def vote_weights(products: NDArray[np.float64], n_samples: int) -> list[int]:
    """The weights, out of about WHOLE_WEIGHT, of the mean that has the least squared error.

    `products[a, b]` is the mean product of two members' errors. None is negative, and few samples
    leave them nearer to equal.
    """
    n_members = len(products)
    pull = defaults.VOTE_PULL / n_samples * products.diagonal().min()
    matrix = (products + pull * np.eye(n_members)).tolist()
    weights = [1 / n_members] * n_members
    pairs = [(first, second) for first in range(n_members) for second in range(first)]
    for _ in range(max(1, ROUNDS // max(1, len(pairs)))):
        for first, second in pairs:  # the best shift of weight from one to the other
            gaps = [one - other for one, other in zip(matrix[first], matrix[second], strict=True)]
            curvature = gaps[first] - gaps[second]
            if curvature > 0:
                slope = sum(gap * weight for gap, weight in zip(gaps, weights, strict=True))
                shift = min(max(-slope / curvature, -weights[first]), weights[second])
                weights[first] += shift
                weights[second] -= shift
    rounded = [round(weight * WHOLE_WEIGHT) for weight in weights]
    return rounded if any(rounded) else [1] * n_members
