"""aeon's MultiRocket-Hydra. It needs one length, so it gets recordings resampled as ours are."""

import os
from typing import Any, Self

import numpy as np
from aeon.classification.convolution_based import MultiRocketHydraClassifier
from numpy.typing import NDArray


class ResampledRocket:
    def __init__(self, seed: int) -> None:
        self._model = MultiRocketHydraClassifier(
            n_jobs=len(os.sched_getaffinity(0)), random_state=seed
        )

    def fit(self, X: NDArray[Any], y: NDArray[Any]) -> Self:
        self._length = int(np.quantile(_lengths(X), 0.75))
        self._model.fit(self._resampled(X), y)
        return self

    def predict(self, X: NDArray[Any]) -> Any:
        return self._model.predict(self._resampled(X))

    def _resampled(self, X: NDArray[Any]) -> NDArray[Any]:
        """From (n_samples, time, channels), padded with NaN, to aeon's order of axes."""
        if not np.isnan(X).any() and X.shape[1] == self._length:
            return np.ascontiguousarray(X.transpose(0, 2, 1))
        places = np.linspace(0, 1, self._length)
        return np.array(
            [
                [np.interp(places * (length - 1), range(length), one) for one in sample[:length].T]
                for sample, length in zip(X, _lengths(X), strict=True)
            ],
            X.dtype,
        )


def _lengths(X: NDArray[Any]) -> Any:
    return (~np.isnan(X[:, :, 0])).sum(axis=1)
