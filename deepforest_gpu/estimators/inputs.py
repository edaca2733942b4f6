"""Checks X and y, and brings them to the types that the core reads."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.utils import assert_all_finite, check_array, check_consistent_length, column_or_1d
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from ..engines.base import Engine
from ..trees.limits import MOST_CLASSES, MOST_ROWS, check_limit
from ..trees.placement import beside, module_of, on_host, to_host
from ..trees.records import Array
from .gpu_inputs import as_cupy, as_labels, host_labels, is_frame, is_on_gpu, outline


@dataclass(frozen=True)
class Targets:
    classes: NDArray[Any]
    labels: Array  # uint16 indices into classes, where y was

    def labels_for(self, engine: Engine) -> Array:
        return self.labels if on_host(self.labels) else engine.upload(self.labels)


def check_training_data(
    estimator: Any, X: Any, y: Any, *, allow_nd: bool, least_samples: int
) -> tuple[Array, Targets]:
    if y is None:
        raise ValueError(
            f"This {type(estimator).__name__} estimator requires y to be passed, but the target y"
            " is None."
        )
    X = _check_samples(estimator, X, True, allow_nd=allow_nd, ensure_min_samples=least_samples)
    if not X.size:
        raise ValueError(f"X has shape {X.shape}, so its samples are empty.")
    estimator._sample_shape = X.shape[1:]
    return X, _check_labels(as_labels(y), len(X))


def check_new_data(estimator: Any, X: Any) -> Array:
    check_is_fitted(estimator)
    return _check_like_training_data(estimator, X)


def check_validation_data(
    estimator: Any, X: Any, y: Any, classes: NDArray[Any]
) -> tuple[Array, NDArray[Any], NDArray[np.uint16]]:
    """Returns X, y, and y as indices into classes. A new label gets an index past them all."""
    if X is None or y is None:
        raise ValueError("X_val and y_val must be given together.")
    X = _check_like_training_data(estimator, X)
    own = _check_labels(host_labels(y), len(X))
    known = {label: index for index, label in enumerate(classes.tolist())}
    indices = np.array(
        [known.get(label, len(classes)) for label in own.classes.tolist()], np.uint16
    )
    if (indices == len(classes)).all():
        raise ValueError(f"y_val has none of the labels of y, such as {classes[:3].tolist()}.")
    return X, own.classes[own.labels], indices[own.labels]


def _check_like_training_data(estimator: Any, X: Any) -> Array:
    X = _check_samples(estimator, X, False, allow_nd=True)
    if X.shape[1:] != estimator._sample_shape:
        raise ValueError(
            f"X has samples of shape {X.shape[1:]}, but {type(estimator).__name__} was fitted on"
            f" shape {estimator._sample_shape}."
        )
    return X


def _check_samples(estimator: Any, X: Any, reset: bool, **rules: Any) -> Array:
    """Returns the narrowest of uint8, float32 and float64 that holds the values."""
    rules["ensure_all_finite"] = False
    if is_on_gpu(X):
        given, X = X, as_cupy(X, "X")
        check_array(outline(X), estimator=estimator, input_name="X", **rules)
        named = given.head(1).to_pandas() if is_frame(given) else outline(X)
        validate_data(estimator, named, reset=reset, skip_check_array=True)
    else:
        X = np.require(validate_data(estimator, X, reset=reset, **rules), requirements="A")
    check_limit(len(X), MOST_ROWS, "samples")
    types = (np.uint8, np.float32)
    dtype = next((dtype for dtype in types if np.can_cast(X.dtype, dtype)), np.float64)
    with beside(X):
        return X.astype(dtype, copy=False)


def _check_labels(y: Any, n_samples: int) -> Targets:
    on_gpu = is_on_gpu(y)
    checked = column_or_1d(outline(y) if on_gpu else y, warn=True)
    check_consistent_length(range(n_samples), checked)
    if not on_gpu:
        assert_all_finite(checked, input_name="y")
        check_classification_targets(checked)
    y = y.reshape(-1) if on_gpu else checked
    with beside(y):
        classes = module_of(y).unique(y)
        labels = module_of(y).searchsorted(classes, y).astype(np.uint16)
    if on_gpu:
        # The distinct values are enough to judge by. Thrice each, or they would look like IDs.
        classes = to_host(classes)
        assert_all_finite(classes, input_name="y")
        check_classification_targets(classes.repeat(3))
    check_limit(len(classes), MOST_CLASSES, "classes")
    return Targets(classes, labels)


@contextmanager
def all_or_nothing(estimator: Any) -> Iterator[None]:
    """A fit that fails or is interrupted leaves the estimator as it was."""
    before = dict(vars(estimator))
    try:
        yield
    except BaseException:
        estimator.__dict__ = before
        raise
