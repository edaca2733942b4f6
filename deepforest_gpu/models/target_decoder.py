"""Turns a regression model's output into means, deviations or quantiles, on X's device."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from .. import defaults
from ..core import (
    Array,
    Floats,
    Seed,
    State,
    read,
    read_array,
    require,
    to_host,
    to_input_device,
)
from ..core.data import WHOLE, Samples, Shard, Targets
from ..engines import Engine, gather_rows
from ..tasks import Regression
from .quantiles import CalibrationSamples, Estimates, Predictions, QuantileForest
from .quantiles.calibration import Calibration


class Predicted(NamedTuple):
    """A model's output for some samples, and their codes. Both are on the engine's device."""

    output: Array
    codes: Array  # uint8 (n_samples, any width), which begin with the model's features

    def by_target(self) -> Iterator[Predictions]:
        means, variances = to_host(self.output)[:, 0].T
        return (
            Predictions(self.codes, Estimates(*pair)) for pair in zip(means, variances, strict=True)
        )


@dataclass(frozen=True)
class TargetDecoder:
    """Turns an output into means, deviations or quantiles. One target gets no axis of its own."""

    task: Regression
    forests: Sequence[QuantileForest] = ()  # by target
    bounds: Floats | None = None  # (2, n_targets): of their quantiles
    masses: Sequence[Floats] = ()  # by target: the very values of its forest's point masses
    calibrations: Sequence[
        Calibration
    ] = ()  # in place of all those, if the first release fitted it
    # (2, n_targets): a prediction beyond these, as on a falling trend, takes its quantiles along
    release_points: Floats | None = None

    @classmethod
    def fit(
        cls,
        engine: Engine,
        task: Regression,
        held_out: Predicted,
        samples: CalibrationSamples,
        y: Floats,
        rows: NDArray[np.intp],
        seed: Seed,
        shard: Shard = WHOLE,
    ) -> Self:
        """Fits a forest for each column of y, on the `held_out` predictions of those `rows`."""
        some: Any = slice(None)
        if len(rows) > defaults.forests.MAX_QUANTILE_ROWS:
            some = seed.child("rows").choice(len(rows), defaults.forests.MAX_QUANTILE_ROWS)
        held_out = Predicted(*(gather_rows(engine, shard, part, some) for part in held_out))
        rows = rows[some]
        groups = None if samples.groups is None else samples.groups[rows]
        samples = samples._replace(weights=samples.weights[rows], groups=groups)
        targets, n_trees = Targets(values=y[rows]), defaults.forests.quantile_trees(task.width)
        forests, masses = [], []
        for target, (known, units) in enumerate(_with_units(task, held_out, targets)):
            with engine.progress.stage("Calibrating"):
                forest = QuantileForest.fit(
                    engine, known, units, samples, n_trees, seed.child(target)
                )
            places = [np.argmax(units == mass) for mass in forest.bins.masses]
            forests.append(forest)
            masses.append(targets.y_columns[places, target])
        bounds, means = _bounds(y, masses), _means(task, held_out)
        points = _release_points(bounds, means, targets.y_columns)
        return cls(task, forests, bounds, masses, release_points=points)

    def recalibrated(self, engine: Engine, predicted: Predicted, targets: Targets) -> Self:
        """Returns a copy whose uncertainty has the right size on some validation samples."""
        known = zip(self.forests, _with_units(self.task, predicted, targets), strict=True)
        weights = targets.relative_weights
        return replace(
            self, forests=[one.recalibrated(engine, *own, weights) for one, own in known]
        )

    @property
    def target_shape(self) -> tuple[int, ...]:
        return (self.task.width,) if self.task.width > 1 else ()

    def means(self, engine: Engine, output: Array, X: Samples) -> Array:
        means = self.task.vectors(engine, output)
        return to_input_device(means.reshape(len(means), *self.target_shape), X)

    def predicted_means(self, engine: Engine, predicted: Predicted, X: Samples) -> Array:
        return self.means(engine, predicted.output, X)

    def deviations(self, engine: Engine, predicted: Predicted, X: Samples) -> Array:
        units = [
            self.forests[target].deviations(engine, known)
            if self.forests
            else self.calibrations[target].deviation(known.estimates.variances)
            for target, known in enumerate(predicted.by_target())
        ]
        deviations = self.task.quantizer.to_distances(np.transpose(units))
        return to_input_device(deviations.reshape(len(X), *self.target_shape), X)

    def quantiles(self, levels: Floats, engine: Engine, predicted: Predicted, X: Samples) -> Array:
        """Returns the quantiles at the probabilities in `levels`, whose axis comes last."""
        flat = levels.reshape(-1)
        units = [
            self.forests[target].quantiles(engine, known, flat)
            if self.forests
            else self.calibrations[target].quantiles_about(*known.estimates, flat)
            for target, known in enumerate(predicted.by_target())
        ]
        values = self.task.quantizer.to_targets(np.stack(units, axis=2))
        for target, (forest, masses) in enumerate(zip(self.forests, self.masses, strict=True)):
            own = values[..., target]
            # An interval that ends at a point mass must hold it, whatever the rounding.
            for mass_units, mass in zip(forest.bins.masses, masses, strict=True):
                np.maximum(own, mass, out=own, where=units[target] >= mass_units)
                np.minimum(own, mass, out=own, where=units[target] <= mass_units)
        if self.bounds is not None:
            lows, highs = self.bounds
            if self.release_points is not None:  # or else the interval would shrink to the bound
                means = _means(self.task, predicted)[:, None]
                lows = np.where(means < self.release_points[0], -np.inf, lows)
                highs = np.where(means > self.release_points[1], np.inf, highs)
            values = values.clip(lows, highs)
        shape = len(X), *self.target_shape, *levels.shape
        return to_input_device(values.swapaxes(1, 2).reshape(shape), X)

    def to_state(self) -> State:
        state = {"task": self.task.to_state()}
        if self.calibrations:
            return state | {"calibrations": [one.to_state() for one in self.calibrations]}
        pairs = zip(self.forests, self.masses, strict=True)
        forests = [forest.to_state() | {"masses": masses} for forest, masses in pairs]
        bounds = {"bounds": self.bounds, "release_points": self.release_points}
        return state | {"quantile_forests": forests} | bounds

    @classmethod
    def from_state(cls, state: State, n_features: int) -> Self:
        task = Regression.from_state(state["task"])
        parts = read(state, "calibrations" if "calibrations" in state else "quantile_forests", list)
        require(len(parts) == task.width, "calibrations")
        if "calibrations" in state:
            return cls(task, calibrations=list(map(Calibration.from_state, parts)))
        forests = [QuantileForest.from_state(part, n_features) for part in parts]
        masses = [
            read_array(part, "masses", np.float64, len(forest.bins.masses))
            for part, forest in zip(parts, forests, strict=True)
        ]
        bounds = read_array(state, "bounds", np.float64, 2, task.width)
        points = None
        if state["release_points"] is not None:
            points = read_array(state, "release_points", np.float64, 2, task.width)
        return cls(task, forests, bounds, masses, release_points=points)


def _means(task: Regression, predicted: Predicted) -> Floats:
    return task.quantizer.to_targets(to_host(predicted.output)[:, 0, :, 0])


def _bounds(y: Floats, masses: Sequence[Floats]) -> Floats:
    """Returns bounds for the quantiles: a target keeps its sign, and stops at a mass at its end."""
    return np.array(
        [
            (
                low if low in own else 0 if low >= 0 else -np.inf,
                high if high in own else 0 if high <= 0 else np.inf,
            )
            for low, high, own in zip(y.min(axis=0), y.max(axis=0), masses, strict=True)
        ],
        np.float64,
    ).T.copy()


def _release_points(bounds: Floats, means: Floats, y: Floats) -> Floats:
    """Lie further past the bounds than mere error took the held-out predictions in `means`."""
    outwards = np.array([[-1.0], [1.0]])
    excesses = outwards * (np.array([means.min(axis=0), means.max(axis=0)]) - bounds)
    usual_errors = np.quantile(np.abs(means - y), 0.9, axis=0, method="lower")
    return np.asarray(bounds + outwards * (2 * np.maximum(excesses, 0) + usual_errors))


def _with_units(
    task: Regression, predicted: Predicted, targets: Targets
) -> Iterator[tuple[Predictions, Floats]]:
    units = np.rint(task.quantizer.to_units(targets.y_columns)).T
    return zip(predicted.by_target(), units, strict=True)
