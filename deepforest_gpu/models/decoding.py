"""Turns a model's output into what its user asked for, on the device that holds X."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ..data import Samples, Targets
from ..engines import Engine
from ..tasks import Regression
from ..tasks.calibration import Calibration
from ..utils import Array, State, on_device_of, read, require, to_host
from ..utils.arrays import to_input_device

Decode: TypeAlias = Callable[[Engine, Array, Samples], Array]  # takes an output, and X


def predict_and_decode(
    output_of: Callable[[Engine, Samples], Array],
    decodes: Sequence[Decode],
    engine: Engine,
    X: Samples,
) -> tuple[Array, ...]:
    output = output_of(engine, X)
    return tuple(decode(engine, output, X) for decode in decodes)


def decode_probabilities(engine: Engine, output: Array, X: Samples) -> Array:
    return to_input_device(engine.probabilities(output[:, 0]), X)


def decode_log_probabilities(engine: Engine, output: Array, X: Samples) -> Array:
    with np.errstate(divide="ignore"):
        return to_input_device(engine.arrays.log(engine.probabilities(output[:, 0])), X)


def decode_labels(classes: NDArray[Any], engine: Engine, output: Array, X: Samples) -> Array:
    classes = to_input_device(classes, X)
    indices = to_input_device(engine.top_classes(output[:, 0]), classes)
    with on_device_of(classes):
        return classes.take(indices)


@dataclass(frozen=True)
class TargetDecoder:
    """For regression. Its results have no axis for the targets if there is only one."""

    task: Regression
    calibrations: Sequence[Calibration]  # by target

    @classmethod
    def fit(cls, task: Regression, held_out: Array, targets: Targets) -> Self:
        """`held_out` is the output for the targets' samples, from trees that never saw them."""
        return cls(task, [Calibration.fit(*one) for one in _errors(task, held_out, targets)])

    def rescaled(self, output: Array, targets: Targets) -> Self:
        """With the size of its uncertainty set by the output for some validation samples."""
        pairs = zip(self.calibrations, _errors(self.task, output, targets), strict=True)
        return type(self)(self.task, [calibration.rescaled(*one) for calibration, one in pairs])

    @property
    def target_shape(self) -> tuple[int, ...]:
        return (self.task.width,) if self.task.width > 1 else ()

    def means(self, engine: Engine, output: Array, X: Samples) -> Array:
        means = self.task.vectors(engine, output)
        return to_input_device(means.reshape(len(X), *self.target_shape), X)

    def deviations(self, engine: Engine, output: Array, X: Samples) -> Array:
        variances = to_host(output)[:, 0, :, 1].T
        units = list(map(Calibration.deviation, self.calibrations, variances))
        deviations = self.task.quantizer.to_distances(np.transpose(units))
        return to_input_device(deviations.reshape(len(X), *self.target_shape), X)

    def quantiles(self, levels: NDArray[Any], engine: Engine, output: Array, X: Samples) -> Array:
        """With a last axis for the `levels`, which are probabilities."""
        means, variances = to_host(output)[:, 0].T
        errors = [
            [calibration.quantile(target_variances, level) for level in levels]
            for calibration, target_variances in zip(self.calibrations, variances, strict=True)
        ]
        values = self.task.quantizer.to_targets(np.transpose(errors) + means.T[:, None])
        return to_input_device(values.swapaxes(1, 2).reshape(len(X), *self.target_shape, -1), X)

    def to_state(self) -> State:
        calibrations = [calibration.to_state() for calibration in self.calibrations]
        return {"task": self.task.to_state(), "calibrations": calibrations}

    @classmethod
    def from_state(cls, state: State) -> Self:
        task = Regression.from_state(state["task"])
        require(len(read(state, "calibrations", list)) == task.width, "calibrations")
        return cls(task, list(map(Calibration.from_state, state["calibrations"])))


def _errors(task: Regression, output: Array, targets: Targets) -> Iterator[tuple[Any, Any, Any]]:
    """Yields each target's errors and predicted variances, in units, and the samples' weights."""
    weights = np.ones(len(targets)) if targets.fixed_weights is None else targets.fixed_weights
    means, variances = to_host(output)[:, 0].T
    errors = np.rint(task.quantizer.to_units(targets.y_columns)).T - means
    for target in range(targets.n_targets):
        yield errors[target], variances[target], weights.astype(np.float64)
