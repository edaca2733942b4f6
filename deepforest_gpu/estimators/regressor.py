"""What our regressors share: from means and variances to predictions and their uncertainty."""

from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import RegressorMixin
from sklearn.metrics import r2_score
from sklearn.utils.validation import check_is_fitted

from ..engines.base import Engine
from ..tasks.calibration import Calibration
from ..tasks.regression import Regression
from ..trees.answers import Answers
from ..trees.placement import to_host
from ..trees.records import Array
from ..trees.seeds import Seed
from .base import Estimator
from .gpu_inputs import host_labels, like_input
from .reading import Results


class TargetPredictor(Estimator):
    _calibrations: list[Calibration]  # by target

    def _target_output(self, engine: Engine, X: Array) -> Array:
        """float64 (n_samples, 1, n_targets, 2), on the engine's device."""
        raise NotImplementedError

    def _note_targets(self, answers: Answers, seed: Seed) -> Regression:
        self._regression = Regression.fit(answers, seed.child("target bins"))
        return self._regression

    @property
    def _target_shape(self) -> tuple[int, ...]:
        return (self._regression.width,) if self._regression.width > 1 else ()

    def _describe(self) -> None:
        super()._describe()
        self.n_outputs_ = self._regression.width

    def predict_quantiles(self, X: Any, quantiles: Any) -> Array:
        """Values below which each target falls with the given probabilities.

        The shape is (n_samples, n_quantiles), or (n_samples, n_targets, n_quantiles) for several
        targets. They are calibrated on held-out training samples.
        """
        levels = _check_quantiles(quantiles)
        check_is_fitted(self)
        read = partial(TargetPredictor._read_quantiles, levels=levels)
        return self._read(X, read, 32 * len(levels) * self._regression.width)[0]

    def _read_quantiles(self, engine: Engine, X: Array, levels: NDArray[np.float64]) -> Results:
        output = to_host(self._target_output(engine, X))[:, 0]
        errors = np.array(
            [
                [own.quantile(output[:, target, 1], level) for level in levels]
                for target, own in enumerate(self._calibrations)
            ]
        )
        values = self._regression.scale.to_targets(errors.T + output[:, None, :, 0])
        return (like_input(values.swapaxes(1, 2).reshape(len(X), *self._target_shape, -1), X),)

    def _read_targets(self, engine: Engine, X: Array, return_std: bool) -> Results:
        targets = self._targets(engine, self._target_output(engine, X), X, return_std)
        return tuple(targets) if return_std else (targets,)

    def _targets(self, engine: Engine, output: Array, X: Array, return_std: bool = False) -> Any:
        vectors = self._regression.vectors(engine, output)
        means = like_input(vectors.reshape(len(X), *self._target_shape), X)
        if not return_std:
            return means
        variances = to_host(output)[:, 0, :, 1].T
        units = list(map(Calibration.deviation, self._calibrations, variances))
        deviations = self._regression.scale.to_distances(np.transpose(units))
        return means, like_input(deviations.reshape(means.shape), X)


class Regressor(RegressorMixin, TargetPredictor):
    def predict(self, X: Any, return_std: bool = False) -> Any:
        """The expected targets; with `return_std`, also the standard deviations of their errors.

        The shape is (n_samples,), or (n_samples, n_targets) for several targets. Input on a GPU
        gives CuPy arrays, and Dask input lazy Dask arrays.
        """
        results = self._read(X, partial(TargetPredictor._read_targets, return_std=return_std))
        return results if return_std else results[0]

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """R², averaged over the targets."""
        predicted, weights = host_labels(self.predict(X)), host_labels(sample_weight)
        return float(r2_score(host_labels(y), predicted, sample_weight=weights))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags


def _check_quantiles(quantiles: Any) -> NDArray[np.float64]:
    levels: NDArray[Any] = np.atleast_1d(host_labels(quantiles))
    numbers = levels.dtype.kind in "iuf" and levels.ndim == 1 and levels.size
    if not (numbers and ((levels >= 0) & (levels <= 1)).all()):
        raise ValueError(f"quantiles must be numbers from 0 to 1, not {quantiles!r}.")
    return levels.astype(np.float64)
