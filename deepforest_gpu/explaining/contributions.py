"""What some samples' features contribute to a model's outputs, and how that is carried onward."""

import math
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ..utils.arrays import slices
from .softmax import softmax, softmax_slopes

Floats: TypeAlias = NDArray[np.float64]

VALUES_AT_ONCE = 2**17  # of one block of samples, so that its passes stay in the cache
LEAST_STEP = 1e-6  # over which a function's slope is taken


@dataclass(frozen=True)
class Contributions:
    """A sample's outputs are `base` plus the sum of its values."""

    values: Floats  # (n_samples, n_outputs, n_features)
    base: Floats  # (n_outputs,)
    # Whether the outputs are logarithms, to base 2, of numbers in proportion to probabilities.
    is_logarithmic: bool = False

    @property
    def outputs(self) -> Floats:
        return np.asarray(self.base + self.values.sum(axis=2))

    def plain(self) -> Self:
        """To probabilities, if these are logarithms."""
        if not self.is_logarithmic:
            return self
        return type(self)(softmax_slopes(self.base, self.outputs) @ self.values, softmax(self.base))

    def scaled(self, factors: Floats, offsets: Floats | float = 0.0) -> Self:
        """To each output times its factor, plus its offset."""
        values, base = self.values * factors[:, None], self.base * factors + offsets
        return replace(self, values=values, base=base)

    def through(self, function: Callable[[Floats], Floats]) -> Self:
        """To a function of each output. All of an output's values grow by the same factor."""
        slopes = mean_slopes(function, self.base, self.outputs)
        return type(self)(self.values * slopes[..., None], function(self.base))


# Gives the contributions for some of a batch's rows. It calls no engine, so any thread may call it.
Source: TypeAlias = Callable[[slice], Contributions]


def mean_slopes(function: Callable[[Floats], Floats], start: Floats, ends: Floats) -> Floats:
    """Of a function of each output, between `start` and each sample's `ends`."""
    steps = np.where(np.abs(ends - start) < LEAST_STEP, LEAST_STEP, ends - start)
    return np.asarray((function(start + steps) - function(start)) / steps)


def gather(source: Source, shape: tuple[int, ...], n_threads: int) -> Contributions:
    """The whole batch, whose values have that shape."""
    values, bases = np.empty(shape), []

    def fill(rows: slice) -> None:
        block = source(rows)
        values[rows] = block.values
        bases.append(block.base)

    _in_blocks(fill, shape, n_threads)
    return Contributions(values, bases[0])


def add_up_to(found: Contributions, outputs: Floats, n_threads: int) -> tuple[Floats, Floats]:
    """Shares out what rounding and approximation have left over, by the values' sizes.

    Returns the values, which it changes in place, and each sample's base. That takes what is left
    over if no feature contributes.
    """
    bases = np.tile(found.base, (len(outputs), 1))

    def settle(rows: slice) -> None:
        values = found.values[rows]
        sizes, left = np.abs(values), outputs[rows] - found.base - values.sum(axis=2)
        totals = sizes.sum(axis=2)
        sizes /= np.where(totals > 0, totals, 1)[..., None]
        sizes *= left[..., None]
        values += sizes
        bases[rows] += left * (totals == 0)

    _in_blocks(settle, found.values.shape, n_threads)
    return found.values, bases


def _in_blocks(work: Callable[[slice], None], shape: tuple[int, ...], n_threads: int) -> None:
    # The slopes of a softmax take as much room as a few more features.
    blocks = slices(shape[0], math.ceil(VALUES_AT_ONCE / shape[1] / (shape[2] + shape[1] + 16)))
    if len(blocks) == 1:
        return work(blocks[0])
    pool = ThreadPoolExecutor(n_threads)
    try:
        list(pool.map(work, blocks))
    finally:
        pool.shutdown(cancel_futures=True)
