"""Checks X and y, and brings them to the types that the core reads."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from ..engines.base import Engine
from ..trees.limits import MOST_CLASSES, MOST_ROWS, check_limit
from ..trees.seeds import Seed
from ..trees.training import TrainingSet, stratified_folds


@dataclass(frozen=True)
class Targets:
    classes: NDArray[Any]
    labels: NDArray[np.uint16]  # indices into classes

    def whole(self, engine: Engine) -> TrainingSet:
        return TrainingSet.build(self.labels, len(self.classes), None, engine.upload)

    def in_folds(self, engine: Engine, n_folds: int, seed: Seed) -> TrainingSet:
        folds = stratified_folds(self.labels, n_folds, seed)
        return TrainingSet.build(self.labels, len(self.classes), folds, engine.upload)


def check_training_data(
    estimator: Any, X: Any, y: Any, *, allow_nd: bool, least_samples: int
) -> tuple[NDArray[Any], Targets]:
    X, y = validate_data(
        estimator, X, y, ensure_all_finite=False, allow_nd=allow_nd, ensure_min_samples=least_samples
    )
    check_limit(len(X), MOST_ROWS, "samples")
    if not X.size:
        raise ValueError(f"X has shape {X.shape}, so its samples are empty.")
    check_classification_targets(y)
    classes = np.unique(y)
    check_limit(len(classes), MOST_CLASSES, "classes")
    estimator._sample_shape = X.shape[1:]
    return _as_binnable(X), Targets(classes, np.searchsorted(classes, y).astype(np.uint16))


def check_new_data(estimator: Any, X: Any) -> NDArray[Any]:
    check_is_fitted(estimator)
    X = validate_data(estimator, X, reset=False, ensure_all_finite=False, allow_nd=True)
    if X.shape[1:] != estimator._sample_shape:
        raise ValueError(
            f"X has samples of shape {X.shape[1:]}, but {type(estimator).__name__} was fitted on"
            f" shape {estimator._sample_shape}."
        )
    check_limit(len(X), MOST_ROWS, "samples")
    return _as_binnable(X)


def _as_binnable(X: NDArray[Any]) -> NDArray[Any]:
    """The narrowest of uint8, float32 and float64 that holds the values."""
    types = (np.uint8, np.float32)
    dtype = next((dtype for dtype in types if np.can_cast(X.dtype, dtype)), np.float64)
    return np.require(X, dtype, "A")


def as_shares(sums: NDArray[np.uint64]) -> NDArray[np.float64]:
    shares: NDArray[np.float64] = sums / sums.sum(axis=-1, keepdims=True)
    return shares


@contextmanager
def all_or_nothing(estimator: Any) -> Iterator[None]:
    """A fit that fails or is interrupted leaves the estimator as it was."""
    before = dict(vars(estimator))
    try:
        yield
    except BaseException:
        estimator.__dict__ = before
        raise
