"""Multi-grained scanning the plain way: windows copied out, and scikit-learn's forests."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.model_selection import StratifiedKFold

WINDOWS, POOL, TREES, FOLDS = [7, 11, 15], 4, 48, 3


class PlainScanner:
    def __init__(self, leaf: int, seed: int) -> None:
        self.leaf, self.seed = leaf, seed
        self.forests: list[ExtraTreesClassifier] = []

    def fit_transform(self, images: NDArray[Any], y: NDArray[Any]) -> NDArray[Any]:
        return np.hstack([self._grain(images, y, side) for side in WINDOWS])

    def _grain(self, images: NDArray[Any], y: NDArray[Any], side: int) -> NDArray[Any]:
        windows = np.lib.stride_tricks.sliding_window_view(images, (side, side), axis=(1, 2))
        _, down, across = windows.shape[:3]
        vectors = np.empty((len(y), down, across, y.max() + 1))
        for train, test in StratifiedKFold(FOLDS, shuffle=True, random_state=self.seed).split(y, y):
            forest = ExtraTreesClassifier(
                TREES // FOLDS, min_samples_leaf=self.leaf, n_jobs=-1, random_state=self.seed
            )
            forest.fit(windows[train].reshape(-1, side**2), y[train].repeat(down * across))
            shares = forest.predict_proba(windows[test].reshape(-1, side**2))
            vectors[test] = shares.reshape(len(test), down, across, -1)
            self.forests.append(forest)
        cells = [
            vectors[:, top : top + POOL, left : left + POOL].mean(axis=(1, 2))
            for top in range(0, down, POOL)
            for left in range(0, across, POOL)
        ]
        return np.hstack(cells)
