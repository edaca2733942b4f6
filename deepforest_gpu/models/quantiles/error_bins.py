"""Sorts one target's errors into bins, and reads quantiles from shares of those bins.

Values are in a TargetQuantizer's units. An error is the target less its prediction.
"""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from ... import defaults
from ...core import Floats, State, read_array, require

# The share of all errors below each edge. Tails are cut finely, since intervals end there.
_HALF = [0, 0.002, 0.005, 0.01, 0.02, 0.035, 0.05, 0.075, *np.arange(2, 10) / 20]
EDGE_LEVELS = np.array([*_HALF, 0.5, *(1 - np.array(_HALF[::-1]))])
N_BINS = len(EDGE_LEVELS) - 1
MAX_SCALES, SCALE_ROWS = 12, 150
OUTLIER = 10  # an error this many times the 99th percentile is left out of a deviation
SHARES_BYTES = 1536  # an estimate of NumPy's arrays, to read one sample's distribution
FLAT = np.array([[0.0], [1.0]])  # a curve that is 1 everywhere
ROUNDING = 1e-12  # of a sum of probabilities


class Estimates(NamedTuple):
    """A model's predictions for some samples, and the variances of its members' and trees'."""

    means: Floats
    variances: Floats

    def of_rows(self, rows: slice | NDArray[np.bool_]) -> "Estimates":
        return Estimates(self.means[rows], self.variances[rows])

    @property
    def spreads(self) -> Floats:
        return np.sqrt(np.maximum(self.variances, 0))


@dataclass(frozen=True)
class ErrorBins:
    """Gives each sample a class: the bin of its error, divided by the usual error there.

    After those bins there is a class for each point mass: a value that the target often takes
    exactly, such as the zero of a count.
    """

    # The usual error is the product of two curves. Each is (2, n): places, and its values there.
    by_spread: Floats
    by_mean: Floats
    edges: Floats  # (N_BINS + 1,)
    squares: Floats  # (N_BINS,): the mean square of each bin's scaled errors
    masses: Floats  # ascending

    @classmethod
    def fit(
        cls, units: Floats, known: Estimates, weights: Floats, is_monotonic: bool = False
    ) -> Self:
        """With `is_monotonic`, given shares yield quantiles that rise with the prediction alone."""
        masses = _point_masses(units, weights)
        rows = ~np.isin(units, masses)
        rows |= not rows.any()
        errors, known, weights = (units - known.means)[rows], known.of_rows(rows), weights[rows]
        by_mean = _usual_sizes(known.means, errors, weights, 1)
        by_mean = _flattened(by_mean, known.means, errors) if is_monotonic else by_mean
        scaled = errors / np.interp(known.means, *by_mean)
        by_spread = FLAT if is_monotonic else _usual_sizes(known.spreads, scaled, weights, 0.1)
        scaled /= np.interp(known.spreads, *by_spread)
        edges = weighted_quantiles(scaled, weights, EDGE_LEVELS)
        limit = OUTLIER * (np.quantile(np.abs(scaled), 0.99, method="lower") or np.inf)
        bins, usual = _bins_of(edges, scaled), weights * (np.abs(scaled) <= limit)
        totals = np.bincount(bins, usual, N_BINS)
        squares = np.bincount(bins, usual * scaled**2, N_BINS) / np.where(totals, totals, 1)
        return cls(by_spread, by_mean, edges, squares, masses)

    @property
    def n_classes(self) -> int:
        return N_BINS + len(self.masses)

    def classes(self, units: Floats, known: Estimates) -> NDArray[np.uint16]:
        bins = _bins_of(self.edges, (units - known.means) / self._scale(known))
        masses = N_BINS + np.searchsorted(self.masses, units)
        return np.where(np.isin(units, self.masses), masses, bins).astype(np.uint16)

    def deviations(self, shares: Floats, known: Estimates) -> Floats:
        """The root mean square error, given each class's probability, (n_samples, n_classes)."""
        binned = (shares[:, :N_BINS] * self.squares).sum(axis=1) * self._scale(known) ** 2
        exact = (shares[:, N_BINS:] * (self.masses - known.means[:, None]) ** 2).sum(axis=1)
        return np.asarray(np.sqrt(binned + exact))

    def ranks(self, shares: Floats, known: Estimates, units: Floats, draws: Floats) -> Floats:
        """The probability of a lower target, and `draws` times that of an equal one."""
        ranks = self._binned_below(_running(shares), known, units)
        for mass, share in zip(self.masses, shares[:, N_BINS:].T, strict=True):
            ranks += share * np.where(units == mass, draws, units > mass)
        return ranks

    def quantiles(self, shares: Floats, known: Estimates, levels: Floats) -> Floats:
        """Returns quantiles (n_samples, n_levels), which never fall as the level rises."""
        running, rows = _running(shares), np.arange(len(known.means))[:, None]
        wanted = np.tile(levels, (len(known.means), 1))  # of probability, from the bins alone
        lows, highs = np.full(wanted.shape, -np.inf), np.full(wanted.shape, np.inf)
        for mass, share in zip(self.masses, shares[:, N_BINS:].T[..., None], strict=True):
            start = self._binned_below(running, known, mass)[:, None]
            is_reached = (wanted >= start) & (highs == np.inf) & (share > 0)
            is_passed = is_reached & (wanted > start + share + ROUNDING)
            lows[is_reached] = mass
            highs[~is_passed & (highs == np.inf) & (share > 0)] = mass
            wanted -= share * is_passed
        wanted = np.clip(wanted, ROUNDING, running[:, -1:])
        bins = np.column_stack([(running[:, 1:-1] < one[:, None]).sum(axis=1) for one in wanted.T])
        before, after = running[rows, bins], running[rows, bins + 1]
        within = (wanted - before) / np.maximum(after - before, 1e-300)
        low, high = self.edges[bins], self.edges[bins + 1]
        scaled = np.minimum(low + within * (high - low), high)
        errors = scaled * self._scale(known)[:, None]
        return np.asarray((known.means[:, None] + errors).clip(lows, highs))

    def _scale(self, known: Estimates) -> Floats:
        """Returns the usual size of an error for each sample."""
        by_spread = np.interp(known.spreads, *self.by_spread)
        return np.asarray(by_spread * np.interp(known.means, *self.by_mean))

    def _binned_below(self, running: Floats, known: Estimates, units: Floats) -> Floats:
        scaled, rows = (units - known.means) / self._scale(known), np.arange(len(known.means))
        bins = _bins_of(self.edges, scaled)
        low, high = self.edges[bins], self.edges[bins + 1]
        within = (scaled.clip(low, high) - low) / np.where(high > low, high - low, 1)
        before, after = running[rows, bins], running[rows, bins + 1]
        return np.asarray(before + (after - before) * np.where(scaled > high, 1, within))

    def to_state(self) -> State:
        return dict(vars(self))

    @classmethod
    def from_state(cls, state: State) -> Self:
        shapes: dict[str, tuple[int | None, ...]] = {"by_spread": (2, None), "by_mean": (2, None)}
        shapes |= {"edges": (N_BINS + 1,), "squares": (N_BINS,), "masses": (None,)}
        bins = cls(**{key: read_array(state, key, np.float64, *one) for key, one in shapes.items()})
        require(all(np.isfinite(part).all() for part in vars(bins).values()), "calibrations")
        curves = bins.by_spread[1], bins.by_mean[1]
        require(all(len(one) and one.min() > 0 for one in curves), "calibrations")
        require(bins.squares.min() >= 0, "calibrations")
        return bins


def weighted_quantiles(errors: Floats, weights: Floats, levels: Floats) -> Floats:
    """Returns quantiles such that a new error is as likely to fall in each of the n + 1 gaps."""
    order = np.argsort(errors, kind="stable")
    middles = weights[order].cumsum() + (weights.mean() - weights[order]) / 2
    return np.array(np.interp(levels, middles / (weights.sum() + weights.mean()), errors[order]))


def _running(shares: Floats) -> Floats:
    """The probability in the bins below each edge."""
    return np.pad(shares[:, :N_BINS].cumsum(axis=1), ((0, 0), (1, 0)))


def _bins_of(edges: Floats, scaled: Floats) -> NDArray[np.intp]:
    return np.asarray(np.searchsorted(edges[1:-1], scaled))


def _point_masses(units: Floats, weights: Floats) -> Floats:
    """Finds values that the target often takes. The lowest and highest need fewer samples."""
    values, places, counts = np.unique(units, return_inverse=True, return_counts=True)
    needed = np.full(len(values), defaults.forests.MASS_SHARE)
    needed[[0, -1]] = defaults.forests.END_MASS_SHARE
    shares = np.bincount(places, weights) / weights.sum()
    return np.asarray(values[(shares >= needed) & (counts >= defaults.forests.MIN_MASS_ROWS)])


def _usual_sizes(places: Floats, errors: Floats, weights: Floats, least: float) -> Floats:
    """Groups the samples by place. Returns each group's median place and mean absolute error."""
    n_groups = int(np.clip(len(places) // SCALE_ROWS, 1, MAX_SCALES))
    edges = np.quantile(places, np.arange(1, n_groups) / n_groups, method="lower")
    numbers, sizes = np.searchsorted(edges, places), np.abs(errors)
    middles, means = [], []
    for rows in (numbers == number for number in np.unique(numbers)):
        capped = np.minimum(sizes[rows], np.quantile(sizes[rows], 0.98, method="lower"))
        middles.append(np.median(places[rows]))
        means.append(np.average(capped, weights=weights[rows]))
    return np.array([middles, np.maximum(means, max(least, np.mean(means) / 100))])


def _flattened(sizes: Floats, means: Floats, errors: Floats) -> Floats:
    """Flattens the curve of usual errors until no quantile falls as the prediction rises."""
    places, usual = sizes
    for share in (*0.8 ** np.arange(20), 0):
        flatter = usual.mean() + share * (usual - usual.mean())
        scaled = errors / np.interp(means, places, flatter)
        # A quantile is the prediction, plus a scaled error times the curve.
        rises = np.diff(places) + np.outer([scaled.min(), scaled.max()], np.diff(flatter))
        if (rises >= 0).all():
            break
    return np.array([places, flatter])
