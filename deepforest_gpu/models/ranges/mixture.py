"""Mixes the predictions of a sample's copies into one."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from ...core import Floats, State, read_array, require, to_host
from ...core.data import Targets
from ...defaults.ranges import N_REFERENCES
from ..quantiles.error_bins import weighted_quantiles

# A distribution is read as so many slices, which are thinnest in its tails.
_EDGES = (1 - np.cos(np.linspace(0, np.pi, 65))) / 2
SLICE_LEVELS, SLICE_SHARES = (_EDGES[1:] + _EDGES[:-1]) / 2, np.diff(_EDGES)


class Prior(NamedTuple):
    """What is known without looking at a sample."""

    means: Floats  # the shares of the classes or labels, or the means of the targets
    quantiles: Floats  # (n_targets, n_slices)

    @classmethod
    def of(cls, targets: Targets) -> Self:
        weights = targets.relative_weights
        if targets.labels is not None:
            shares = np.bincount(to_host(targets.labels), weights, targets.n_classes)
            return cls(shares / shares.sum(), np.empty((0, len(SLICE_LEVELS))))
        y = targets.y_columns
        quantiles = [weighted_quantiles(own, weights, SLICE_LEVELS) for own in y.T]
        return cls((y * (weights / weights.sum())[:, None]).sum(axis=0), np.array(quantiles))

    def to_state(self) -> State:
        return self._asdict()

    @classmethod
    def from_state(cls, state: State, sizes: tuple[int, int]) -> Self:
        """`sizes` are the numbers of classes and of targets."""
        means = read_array(state, "means", np.float64, sum(sizes))
        quantiles = read_array(state, "quantiles", np.float64, sizes[1], len(SLICE_LEVELS))
        require(np.isfinite(means).all() and np.isfinite(quantiles).all(), "shares")
        return cls(means, quantiles)


@dataclass(frozen=True)
class Mixture:
    """A sample's copies count alike. With a `prior`, that takes the share in `doubts`.

    The methods take the copies' results, with the N_REFERENCES copies of each sample in a run.
    """

    doubts: Floats  # (n_samples,)
    prior: Prior | None = None

    def mean(self, results: Floats, prior: Floats | float | None = None) -> Floats:
        """Averages probabilities or targets, or else anything whose `prior` value is given."""
        copies = self._by_copy(results)
        mean = sum(copies[1:] / N_REFERENCES, copies[0] / N_REFERENCES)  # the same in any batch
        if self.prior is None:
            return np.asarray(mean)
        doubts = self.doubts.reshape(-1, *[1] * (mean.ndim - 1))
        prior = self.prior.means if prior is None else prior
        return np.asarray((1 - doubts) * mean + doubts * prior)

    def deviations(self, means: Floats, deviations: Floats, centres: Floats) -> Floats:
        """The root mean square error of predicting the `centres`."""
        errors = np.hypot(deviations, means - centres.repeat(N_REFERENCES, axis=0))
        of_prior = np.zeros(centres.shape)
        if self.prior is not None:
            gaps = self.prior.quantiles - centres.reshape(len(centres), -1, 1)
            of_prior = np.hypot.reduce(gaps * np.sqrt(SLICE_SHARES), axis=2).reshape(centres.shape)
        units = np.maximum(self._by_copy(errors).max(axis=0), of_prior)  # squares could overflow
        units[units == 0] = 1
        squares = (errors / units.repeat(N_REFERENCES, axis=0)) ** 2
        return np.asarray(units * np.sqrt(self.mean(squares, (of_prior / units) ** 2)))

    def quantiles(self, slices: Floats, levels: Floats, centres: Floats) -> Floats:
        """Pools quantiles at the SLICE_LEVELS. Intervals of 50 % or more hold the `centres`."""
        n_samples, flat = len(centres), levels.reshape(-1)
        parts = list(self._by_copy(slices.reshape(len(slices), -1, len(SLICE_LEVELS))))
        shares = [(1 - self.doubts) / N_REFERENCES] * N_REFERENCES
        if self.prior is not None:
            parts.append(np.broadcast_to(self.prior.quantiles, parts[0].shape))
            shares.append(self.doubts)
        values = np.concatenate(parts, axis=2)
        weights = (np.transpose(shares)[..., None] * SLICE_SHARES).reshape(n_samples, 1, -1)
        order = values.argsort(axis=2, kind="stable")
        below = np.take_along_axis(weights, order, axis=2).cumsum(axis=2)
        wanted = flat.clip(1e-9, 1 - 1e-9)  # which never falls on a value without weight
        places = [[np.searchsorted(one, wanted) for one in sample] for sample in below]
        found = np.take_along_axis(values, np.take_along_axis(order, np.array(places), 2), 2)
        centres_by_target = centres.reshape(n_samples, -1, 1)
        np.minimum(found, centres_by_target, out=found, where=flat <= 0.25)
        np.maximum(found, centres_by_target, out=found, where=flat >= 0.75)
        return found.reshape(*centres.shape, *levels.shape)

    def _by_copy(self, results: Floats) -> Floats:
        return results.reshape(-1, N_REFERENCES, *results.shape[1:]).swapaxes(0, 1)
