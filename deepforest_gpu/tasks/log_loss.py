"""The held-out log loss, summed on the device, and the factor on scores that minimises it."""

from bisect import bisect_left

import numpy as np
from numpy.typing import NDArray

from ..core import Array, Floats
from ..core.data import WHOLE, Shard
from ..engines import Engine, concatenate, elementwise, gather_rows, sum_rows

MAX_SCORES = 2**18  # only so many of a member's scores are used, since more change nothing
CHUNK_SCORES = 32  # the number of scores that one thread sums
# `fit_factor` gives 2 to one of these powers. Bisection finds it with 8 calls of the loss.
POWERS = np.linspace(-4, 7, 2**8, endpoint=False)


def spread_rows(n_samples: int, n_classes: int) -> slice:
    """Selects evenly spaced samples, which have about MAX_SCORES scores at most."""
    return slice(None, None, -(-n_samples * n_classes // MAX_SCORES))


class LogLoss:
    """The log loss, in bits, of the product of members' probabilities, each raised to a power.

    `logarithms` are to base 2, of shape (n_members, n_samples, n_classes), and on the device.
    `smoothing` is the share of each label that is spread over all classes.
    """

    def __init__(
        self,
        engine: Engine,
        logarithms: Array,
        labels: NDArray[np.uint16],
        weights: Floats,
        smoothing: float = 0.0,
    ) -> None:
        self.n_members, n_samples, n_classes = logarithms.shape
        chunk_rows = max(1, CHUNK_SCORES // n_classes)
        self._engine, self._n_chunks = engine, -(-n_samples // chunk_rows)
        self._arguments = {
            "cost": chunk_rows * n_classes * (16 + 2 * self.n_members),
            "logarithms": logarithms,
            "labels": engine.upload(np.ascontiguousarray(labels)),
            "weights": engine.upload(np.ascontiguousarray(weights)),
            "powers": engine.arrays.empty((n_samples, n_classes), np.float64),
            "sums": engine.arrays.empty((self._n_chunks, 1 + self.n_members), np.float64),
            "doubt": smoothing,
            "n_samples": n_samples,
            "chunk_rows": chunk_rows,
            "n_members": self.n_members,
            "n_classes": n_classes,
        }

    def __call__(self, exponents: Floats) -> tuple[float, Floats]:
        """Returns the weighted sum of the samples' losses, and its gradient in the exponents."""
        engine = self._engine
        elementwise.product_loss(
            engine, self._n_chunks, exponents=engine.upload(exponents), **self._arguments
        )
        totals = sum_rows(engine, self._arguments["sums"])
        return float(totals[0]), totals[1:]


def fit_factor(
    engine: Engine, scores: Array, labels: NDArray[np.uint16], weights: Floats, shard: Shard = WHOLE
) -> float:
    """Returns the factor for which 2 ** (factor * scores), normalised, has the least log loss.

    As in Platt's method, the labels are smoothed a little, so that a model does not become sure
    of itself by predicting a few samples right.
    """
    rows, smoothing = spread_rows(len(labels), scores.shape[1]), 1 / (len(labels) + 1)
    some = concatenate(engine, [gather_rows(engine, shard, scores, rows)])
    loss = LogLoss(engine, some[None], labels[rows], weights[rows], smoothing)
    # The loss is convex, so its slope changes sign once.
    rising = bisect_left(POWERS, 0, lo=1, key=lambda power: loss(np.array([2**power]))[1][0])
    return float(np.float32(2 ** POWERS[rising - 1]))
