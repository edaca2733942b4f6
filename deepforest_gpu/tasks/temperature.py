"""Finds the factor that turns a model's scores into log-probabilities, on held-out samples."""

import numpy as np
from numpy.typing import NDArray

MIN_FACTOR, MAX_FACTOR = 2.0**-4, 2.0**7
HALVINGS = 12
MAX_SCORES = 2**18  # that are looked at; more would not move one number


def fit_factor(
    scores: NDArray[np.float64], labels: NDArray[np.uint16], weights: NDArray[np.float64]
) -> float:
    """The factor for which 2 ** (factor * scores), normalised, has the least log loss.

    As in Platt's method, each label is doubted by one part in the number of samples, so that few
    samples which are all predicted right do not make a model sure.
    """
    step, doubt = -(-scores.size // MAX_SCORES), 1 / (len(scores) + 1)
    scores, labels, weights = scores[::step], labels[::step], weights[::step]
    scores = scores - scores.max(axis=1, keepdims=True)
    wanted = (1 - doubt) * scores[np.arange(len(scores)), labels] + doubt * scores.mean(axis=1)
    low, high = np.log2([MIN_FACTOR, MAX_FACTOR])
    for _ in range(HALVINGS):  # the loss is convex, so its slope changes sign once
        middle = (low + high) / 2
        powers = np.exp2(2**middle * scores)
        expected = (powers * scores).sum(axis=1) / powers.sum(axis=1)
        low, high = (middle, high) if (weights * (expected - wanted)).sum() < 0 else (low, middle)
    return float(np.float32(2**low))
