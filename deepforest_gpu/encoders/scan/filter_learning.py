"""Learns a stage's projections and filters from its windows, without labels.

The device sums exact integers, and the host solves for a few small matrices. So every device
learns the same bank.
"""

import math
from functools import cache

import numpy as np
from numpy.typing import NDArray
from threadpoolctl import ThreadpoolController

from ... import defaults
from ...core import Array, Floats, Seed, abi, slices, to_host
from ...engines import Engine, elementwise
from .filter_plan import PRODUCTS_AT_ONCE
from .filter_windows import Projection, describe_windows

_thread_pools = cache(ThreadpoolController)  # finding them takes longer than a small fit

TOP_WEIGHT = 127
WHITENED_LENGTH = 512  # of a usual window, before it is scaled
REDUCED_DEVIATION = 32  # of the first principal component of a map's channels
ROUNDING_VARIANCE = 1 / 12  # of a value that is rounded to an integer


def take_windows(engine: Engine, view: Array) -> Array:
    """Copies some of a view's windows into the rows of a matrix, and ends each row with a 1."""
    n_rows = min(math.prod(view.shape[:3]), defaults.images.LEARNED_WINDOWS)
    taken = engine.arrays.empty((n_rows, math.prod(view.shape[3:]) + 1), np.int8)
    elementwise.take_windows(
        engine, taken.shape, cost=4, windows=describe_windows(view), taken=taken
    )
    return taken


def learn_reduction(engine: Engine, taken: Array, n_components: int) -> Projection:
    """Keeps the leading principal components of what `take_windows` gave, in their proportions."""
    means, variances, axes = _principal_components(engine, taken, n_components)
    gain = REDUCED_DEVIATION / math.sqrt(variances[0] + ROUNDING_VARIANCE)
    return _projection(means, axes, np.full(n_components, gain), 0)


def learn_whitening(engine: Engine, taken: Array, n_components: int) -> Projection:
    """Gives the leading principal components equal variances, unless they are very faint."""
    means, variances, axes = _principal_components(engine, taken, n_components)
    floored = variances + defaults.images.WHITENING_FLOOR * variances.mean() + ROUNDING_VARIANCE
    gains = WHITENED_LENGTH / np.sqrt(floored * max(1, (variances / floored).sum()))
    return _projection(
        means, axes, gains, round(defaults.images.WINDOW_SOFTNESS * WHITENED_LENGTH**2)
    )


def _principal_components(
    engine: Engine, taken: Array, count: int
) -> tuple[Floats, Floats, Floats]:
    """Returns the means, and the largest variances with their axes."""
    columns = taken.T
    moments = to_host(engine.linalg.multiply(columns, columns)) / len(taken)
    means = moments[-1, :-1]
    covariances = moments[:-1, :-1] - np.outer(means, means)
    # LAPACK rounds differently on each number of threads, and on each kind of processor.
    with _thread_pools().limit(limits=1, user_api="blas"):
        values, vectors = engine.peers.once(lambda: np.linalg.eigh(covariances))
    return means, np.maximum(values[::-1][:count], 0), vectors.T[::-1][:count]


def _projection(means: Floats, axes: Floats, gains: Floats, softness: int) -> Projection:
    units = np.abs(axes).max(axis=1) / TOP_WEIGHT
    weights = np.rint(axes / units[:, None]).astype(np.int8, order="C")
    offsets = (weights * means).sum(axis=1)
    return Projection(
        weights, offsets.astype(np.float32), (gains * units).astype(np.float32), softness
    )


def learn_filters(engine: Engine, rows: Array, n_filters: int, seed: Seed) -> NDArray[np.int8]:
    """Moves random directions by a few steps of spherical k-means on whitened windows."""
    shape = n_filters, rows.shape[1]
    filters = _to_filter_length((seed.keys(math.prod(shape)) >> 56).reshape(shape) - 127.5)
    for _ in range(defaults.images.K_MEANS_STEPS):
        sums, uploaded = engine.arrays.zeros(shape, np.int32), engine.upload(filters)
        for part in slices(len(rows), PRODUCTS_AT_ONCE // n_filters):
            elementwise.sum_nearest(
                engine,
                len(rows[part]),
                rows=rows[part],
                products=engine.linalg.multiply(rows[part], uploaded),
                sums=sums,
                n_filters=n_filters,
                n_components=shape[1],
            )
        # A filter that no window is nearest to stays as it was.
        filters = _to_filter_length(np.add(to_host(sums), filters, dtype=np.float64))
    return filters


def _to_filter_length(directions: Floats) -> NDArray[np.int8]:
    lengths = np.sqrt(np.square(directions).sum(axis=1, keepdims=True))
    return np.asarray(np.rint(directions * abi.FILTER_LENGTH / lengths), np.int8)
