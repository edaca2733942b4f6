"""Gives rare classes back what a ridge's penalty has taken from them.

The penalty shrinks the scores towards the classes' shares, so the common classes win too often. One
factor on all the scores cannot undo that, but an offset for each class can.
"""

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.special import log_softmax

from ....core import Floats
from ....tasks.log_loss import spread_rows

FACTORS = 0.1, 3.0, 100.0  # the least, the first and the greatest that are tried
PULL = 1.0  # in samples: how strongly each offset is drawn to zero


def fit_class_offsets(scores: Floats, labels: NDArray[np.uint16], weights: Floats) -> Floats:
    """Returns what to add to each class's held-out scores, for the least log loss at any factor."""
    rows = spread_rows(*scores.shape)
    scores, labels, weights = scores[rows], labels[rows], weights[rows, None]
    truth = labels[:, None] == np.arange(scores.shape[1])

    def loss(numbers: Floats) -> tuple[float, Floats]:
        factor, offsets = numbers[0], numbers[1:]
        logarithms = log_softmax(factor * scores + offsets, axis=1)
        slopes = weights * (np.exp(logarithms) - truth)
        value = PULL * np.square(offsets).sum() / 2 - (weights * logarithms)[truth].sum()
        return value, np.append((slopes * scores).sum(), slopes.sum(axis=0) + PULL * offsets)

    start = np.append(FACTORS[1], np.zeros(scores.shape[1]))
    bounds = [FACTORS[::2]] + [(None, None)] * scores.shape[1]
    best = minimize(loss, start, jac=True, bounds=bounds, options={"ftol": 1e-6}).x
    return np.asarray(best[1:] / best[0])
