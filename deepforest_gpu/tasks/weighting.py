"""Weighs a level's members by their held-out errors."""

import math
from typing import NamedTuple, Self

import numpy as np
from scipy.optimize import minimize, nnls

from .. import defaults
from ..core import Floats, State, abi, read, read_list, require
from .log_loss import LogLoss

WHOLE_WEIGHT = 1 << abi.VOTE_WEIGHT_BITS
MAX_EXPONENT = 8  # of a member's probabilities


class Vote(NamedTuple):
    """How the outputs of a level's members are combined.

    If `floor` is 0, the vote is their weighted mean. Otherwise it is a product: `floor` / 2**24 is
    added to each probability, which is then raised to the power of weight / WHOLE_WEIGHT.
    """

    weights: list[int]
    floor: int = 0

    @property
    def shares(self) -> Floats:
        return np.asarray(np.array(self.weights) / sum(self.weights))

    def to_state(self) -> State:
        return {"weights": self.weights, "floor": self.floor}

    @classmethod
    def from_state(cls, state: State, n_members: int) -> Self:
        weights, floor = read_list(state, "weights", int), read(state, "floor", int)
        require(len(weights) == n_members and any(weights) and 0 <= floor <= 2**24, "votes")
        require(0 <= min(weights) <= max(weights) <= MAX_EXPONENT * WHOLE_WEIGHT, "votes")
        return cls(weights, floor)


def product_weights(log_loss: LogLoss, priors: Floats) -> list[int]:
    """Returns the members' exponents that give the product of probabilities its least log loss.

    This also calibrates the product. A penalty, which matters only if there are few samples,
    draws the exponents towards the proportions of `priors`, and towards adding up to 1.
    """
    pull, start = defaults.tables.EXPONENT_PULL, priors / priors.sum()

    def loss_and_slopes(exponents: Floats) -> tuple[float, Floats]:
        bits, slopes = log_loss(exponents)
        gaps, excess = exponents - start * exponents.sum(), exponents.sum() - 1
        loss = bits * math.log(2) + pull * gaps @ gaps + excess**2
        return loss, slopes * math.log(2) + 2 * pull * (gaps - gaps @ start) + 2 * excess

    bounds = [(0, MAX_EXPONENT)] * len(start)
    return _rounded(minimize(loss_and_slopes, start, jac=True, bounds=bounds, tol=1e-5).x)


def mean_weights(products: Floats, n_samples: int, priors: Floats) -> list[int]:
    """Returns the members' weights that give their mean its least squared error.

    `products[a, b]` is the mean product of two members' errors. The weights add up to about
    WHOLE_WEIGHT, and none is negative. With few samples, a penalty draws them towards the
    proportions of `priors`.
    """
    errors = products.diagonal()
    least = max(errors.min(), 1e-100)  # a member may make no error at all
    # The second term keeps the matrix positive definite where two members are the same.
    pulls = defaults.tables.VOTE_PULL / n_samples * priors.mean() / priors
    matrix = (products + np.diag(pulls * least + 1e-10 * errors)) / least
    # The best weights are in proportion to the w >= 0 that minimises w @ matrix @ w - 2 * w.sum().
    lower = np.linalg.cholesky(matrix)
    weights, _ = nnls(lower.T, np.linalg.solve(lower, np.ones(len(lower))))
    return _rounded(weights / weights.sum())


def _rounded(weights: Floats) -> list[int]:
    rounded = [round(weight * WHOLE_WEIGHT) for weight in weights]
    return rounded if any(rounded) else [1] * len(weights)
