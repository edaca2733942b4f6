"""Turns the spread of a model's leaves into the spread of its errors, as seen on held-out rows."""

from dataclasses import dataclass, replace
from typing import Any, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ..trees.answers import Answers
from ..trees.scale import Scale

Errors: TypeAlias = tuple[NDArray[Any], NDArray[Any], NDArray[Any]]  # with variances and weights

MOST_GROUPS, GROUP_ROWS = 10, 400
LEVELS = np.linspace(0, 1, 401)
# An error this many times a group's 99th percentile is an outlier, which a deviation leaves out.
OUTLIER = 10
RESCALING_ROUNDS = 5


@dataclass(frozen=True)
class Calibration:
    """For one target. Errors are measured in spreads, and tabulated for groups of like spread.

    A new sample takes its figures from the two groups that its own spread lies between.
    """

    floor: float  # added to every spread, since leaves can agree and still be wrong
    spreads: NDArray[np.float64]  # each group's median
    deviations: NDArray[np.float64]  # (n_groups,)
    quantiles: NDArray[np.float64]  # (n_groups, LEVELS)

    @classmethod
    def fit(cls, errors: NDArray[Any], variances: NDArray[Any], weights: NDArray[Any]) -> Self:
        floor = 1 + float(np.median(_spreads(variances, 0))) / 2
        spreads = _spreads(variances, floor)
        n_groups = int(np.clip(len(errors) // GROUP_ROWS, 1, MOST_GROUPS))
        # Equal spreads share a group, so that the groups' medians differ.
        edges = np.quantile(spreads, np.arange(1, n_groups) / n_groups, method="lower")
        numbers = np.searchsorted(edges, spreads)
        groups = [numbers == number for number in np.unique(numbers)]
        ratios = errors / spreads
        return cls(
            floor,
            np.array([np.median(spreads[rows]) for rows in groups]),
            np.array([_deviation(ratios[rows], weights[rows]) for rows in groups]),
            np.array([_quantiles(ratios[rows], weights[rows]) for rows in groups]),
        )

    def rescaled(
        self, errors: NDArray[Any], variances: NDArray[Any], weights: NDArray[Any]
    ) -> Self:
        """Keeps the shape, and takes the size from a few errors that are more honest.

        The surer and the less sure half of them each give a factor.
        """
        widths = self.quantiles[:, -1 - len(LEVELS) // 20] - self.quantiles[:, len(LEVELS) // 20]
        if not widths.all():
            return self
        # A mean is steadier than a quantile, and capping it keeps outliers from deciding it.
        expected = np.minimum(np.abs(self.quantiles) / widths[:, None], 1).mean()
        sizes = np.abs(errors) / self._between_groups(variances, widths)
        spreads, middles, by_half = _spreads(variances, self.floor), [], []
        for rows in np.array_split(np.argsort(spreads, kind="stable"), 2):
            factor = 1.0
            for _ in range(RESCALING_ROUNDS):
                factor = (
                    np.average(np.minimum(sizes[rows], factor), weights=weights[rows]) / expected
                )
            middles.append(np.median(spreads[rows]))
            by_half.append(factor)
        # So few errors give noisy factors, so each leans a little to the other, and both to 1.
        blended = np.interp(self.spreads, middles, by_half) * 0.75 + np.mean(by_half) * 0.25
        factors = blended**0.9
        return replace(
            self, deviations=self.deviations * factors, quantiles=self.quantiles * factors[:, None]
        )

    def deviation(self, variances: NDArray[Any]) -> NDArray[np.float64]:
        return self._between_groups(variances, self.deviations)

    def quantile(self, variances: NDArray[Any], level: float) -> NDArray[np.float64]:
        """Of the error: the target less the prediction."""
        by_group = [np.interp(level, LEVELS, own) for own in self.quantiles]
        return self._between_groups(variances, by_group)

    def _between_groups(self, variances: NDArray[Any], by_group: Any) -> NDArray[np.float64]:
        spreads = _spreads(variances, self.floor)
        distances: NDArray[np.float64] = spreads * np.interp(spreads, self.spreads, by_group)
        return distances


def errors_by_target(output: NDArray[Any], scale: Scale, answers: Answers) -> list[Errors]:
    """From a regression's output on samples that it did not learn from."""
    weights = np.ones(len(answers)) if answers.fixed_weights is None else answers.fixed_weights
    errors = np.rint(scale.to_units(answers.y_columns)) - output[:, 0, :, 0]
    return [
        (errors[:, target], output[:, 0, target, 1], weights.astype(np.float64))
        for target in range(answers.n_targets)
    ]


def calibrate(output: NDArray[Any], scale: Scale, answers: Answers) -> list[Calibration]:
    return [Calibration.fit(*errors) for errors in errors_by_target(output, scale, answers)]


def _spreads(variances: NDArray[Any], floor: float) -> NDArray[np.float64]:
    spreads: NDArray[np.float64] = np.sqrt(np.maximum(variances, 0)) + floor
    return spreads


def _deviation(errors: NDArray[Any], weights: NDArray[Any]) -> float:
    sizes = np.abs(errors)
    usual = sizes <= OUTLIER * (np.quantile(sizes, 0.99, method="lower") or np.inf)
    return float(np.sqrt(np.average(sizes[usual] ** 2, weights=weights[usual])))


def _quantiles(errors: NDArray[Any], weights: NDArray[Any]) -> NDArray[np.float64]:
    """n errors cut the line into n + 1 parts, and a new error is as likely to fall in each."""
    order = np.argsort(errors, kind="stable")
    middles = weights[order].cumsum() + (weights.mean() - weights[order]) / 2
    return np.array(np.interp(LEVELS, middles / (weights.sum() + weights.mean()), errors[order]))
