"""The usual ways to label every step or pixel, with the methods of our segmenter."""

from typing import Any, Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

WINDOW, STRIDE = 128, 64  # in steps
MAX_PIXELS, N_COMPONENTS = 100_000, 12


class BoostedWindows:
    """LightGBM on each window's statistics and spectrum, smoothed and interpolated to each step."""

    def __init__(self, seed: int) -> None:
        from lightgbm import LGBMClassifier

        self.model = LGBMClassifier(random_state=seed, verbose=-1)

    @staticmethod
    def _features(X: Any) -> Any:
        X = np.pad(X, [(WINDOW // 2, WINDOW // 2 - 1), (0, 0)], "reflect")
        X = np.column_stack([X, np.linalg.norm(X, axis=1)])
        windows = sliding_window_view(X, WINDOW, axis=0)[::STRIDE]
        parts = [np.log(np.abs(np.fft.rfft(windows))[..., 1:33] + 1e-3)]
        for values in (windows, np.diff(windows)):
            quantiles = np.quantile(values, [0, 0.1, 0.25, 0.5, 0.75, 0.9, 1], axis=2)
            parts.append(np.dstack([values.mean(axis=2), values.std(axis=2), *quantiles]))
        return np.dstack(parts).reshape(len(windows), -1)

    def fit(self, X: list[Any], y: list[Any], groups: Any = None) -> Self:
        features = np.concatenate([self._features(one) for one in X])
        labels = np.concatenate([one[::STRIDE] for one in y])
        self.model.fit(features[labels >= 0], labels[labels >= 0])
        return self

    def predict(self, X: list[Any]) -> list[Any]:
        from scipy.ndimage import convolve1d

        labels = []
        for one in X:
            proba = self.model.predict_proba(self._features(one))
            proba, steps = convolve1d(proba, [0.25, 0.5, 0.25], axis=0), np.arange(len(one))
            by_step = [np.interp(steps, steps[::STRIDE], column) for column in proba.T]
            labels.append(self.model.classes_[np.argmax(by_step, axis=0)])
        return labels


class FilteredForest:
    """scikit-image's `multiscale_basic_features` and scikit-learn's default random forest."""

    def __init__(self, seed: int) -> None:
        from skimage.feature import multiscale_basic_features
        from sklearn.ensemble import RandomForestClassifier

        self.filter, self.rng = multiscale_basic_features, np.random.default_rng(seed)
        self.model = RandomForestClassifier(n_jobs=-1, random_state=seed)
        self.components: Any = None

    def _features(self, X: Any) -> Any:
        if self.components is not None:
            X = self.components.transform(X.reshape(-1, X.shape[2])).reshape(*X.shape[:2], -1)
        features = self.filter(X, sigma_min=1, channel_axis=-1 if X.ndim == 3 else None)
        return features.reshape(-1, features.shape[-1])

    def fit(self, X: list[Any], y: list[Any], groups: Any = None) -> Self:
        from sklearn.decomposition import PCA

        if X[0].ndim == 3:
            self.components = PCA(N_COMPONENTS).fit(X[0].reshape(-1, X[0].shape[2]))
        labels = np.concatenate([one.ravel() for one in y])
        rows = self.rng.permutation(np.flatnonzero(labels >= 0))[:MAX_PIXELS]
        self.model.fit(np.concatenate([self._features(one) for one in X])[rows], labels[rows])
        return self

    def predict(self, X: list[Any]) -> list[Any]:
        return [self.model.predict(self._features(one)).reshape(one.shape[:2]) for one in X]
