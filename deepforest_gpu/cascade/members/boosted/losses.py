"""Puts targets on the scale on which the kernels boost, and finds where each model starts."""

import math
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ....core import Floats, to_host
from ....core.data import Targets
from ....core.trees import BoostingSpec

LEAST_SHARE = 1e-6  # stands in for a class's share or a mean count that is zero in some fold
MAX_MEAN_LOSS = 64  # of a target, at the start: a class's or a count's is a logarithm of the rows


class Scaled(NamedTuple):
    """Scaled targets, and the `offsets` and `scales` by which a Booster undoes the scaling."""

    # float64 (n_outputs, n_samples) of mean size at most 1, or uint16 (1, n_samples) labels
    targets: NDArray[Any]
    offsets: Floats
    scales: Floats


def scale_targets(spec: BoostingSpec, targets: Targets) -> Scaled:
    if targets.n_classes:
        scales = np.array([0.0, 1.0]) if targets.n_classes == 2 else np.ones(targets.n_classes)
        return Scaled(to_host(targets.labels)[None], 0 * scales, scales)
    weights, quantizer = targets.fixed_weights, targets.quantizer
    if spec.loss == "poisson":
        means = np.average(targets.y_columns, 0, weights)
        zeros = quantizer.to_units(0 * means)
        return Scaled((targets.y_columns / means).T, zeros, quantizer.to_units(means) - zeros)
    units = targets.fixed_values.astype(np.float64)
    # The quantile loss's scale must not follow outliers, which it is chosen to ignore.
    centres = np.median(units, axis=0) if spec.loss == "quantile" else np.average(units, 0, weights)
    units -= centres
    if spec.loss == "quantile":
        sizes = np.array([_usual_size(one, spec.quantile) for one in units.T])
    else:
        sizes = np.sqrt(np.average(units**2, 0, weights))
    units /= np.maximum(sizes, 1)
    return Scaled(units.T, centres, np.maximum(sizes, 1))


def _usual_size(gaps: Floats, quantile: float) -> float:
    """The usual distance from the median. Zeros are left out, since most values may be equal."""
    sizes = np.abs(gaps[gaps != 0])
    return max(np.quantile(sizes, 0.9), abs(np.quantile(gaps, quantile)) / 16) if len(sizes) else 1


def starting_margins(
    spec: BoostingSpec, targets: NDArray[Any], weights: Floats, n_outputs: int
) -> Floats:
    """Returns the best constant margin for each output."""
    if spec.loss == "log_loss":
        shares = np.bincount(targets[0].astype(np.intp), weights, max(2, n_outputs)) / weights.sum()
        logarithms = np.log2(np.maximum(shares, LEAST_SHARE))
        return np.asarray(logarithms if n_outputs > 1 else np.diff(logarithms))
    if spec.loss == "quantile":
        quantile = partial(np.quantile, weights=weights, method="inverted_cdf")
        return np.array([quantile(one, spec.quantile) for one in targets])
    means = np.average(targets, 1, weights)
    return np.asarray(np.log2(np.maximum(means, LEAST_SHARE)) if spec.loss == "poisson" else means)


def gradient_unit(spec: BoostingSpec, n_samples: int) -> float:
    """A gradient of 1 in fixed point. Those of all samples then sum to a quarter of an int32."""
    unit = 2.0 ** min(20, 29 - (n_samples - 1).bit_length())
    return unit / 2 if spec.loss == "poisson" else unit  # its curvature has no fixed bound


def loss_unit(spec: BoostingSpec, targets: NDArray[Any], weights: Floats | None) -> float:
    """A loss of 1 in fixed point. All samples' then fill at most a quarter of a uint64."""
    total = float(MAX_MEAN_LOSS * targets.size)
    if spec.loss == "quantile":  # outliers do not set its scale, so they can be of any size
        total += sum(np.average(np.abs(one), weights=weights) * len(one) for one in targets)
    return 2.0 ** min(20, 62 - math.ceil(math.log2(total)))


def step_sizes(spec: BoostingSpec, n_outputs: int, smoothing: float) -> tuple[float, float]:
    """Returns the factor on a Newton step, and the largest step, both before the learning rate."""
    if spec.loss == "quantile":
        return smoothing / math.sqrt(spec.quantile * (1 - spec.quantile)), 2.0**12
    if spec.loss == "squared_error":
        return 1.0, 2.0**12
    if spec.loss == "poisson":  # a step up multiplies the curvature, so it at most doubles a mean
        return math.log2(math.e), min(8.0, 1 / spec.learning_rate)
    # All classes step at once, so each takes a little less: see Friedman (2001).
    shared = (n_outputs - 1) / n_outputs if n_outputs > 1 else 1
    return shared * math.log2(math.e), 8.0
