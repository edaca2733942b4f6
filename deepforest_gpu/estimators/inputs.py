"""Checks X, and brings it to the types that the core reads."""

from typing import Any

import numpy as np
from sklearn.utils import check_array
from sklearn.utils.validation import check_is_fitted, validate_data

from ..trees.limits import MOST_ROWS, check_limit
from ..trees.placement import beside
from ..trees.records import Array
from .gpu_inputs import as_cupy, is_frame, is_on_gpu, outline


def check_training_samples(estimator: Any, X: Any, *, allow_nd: bool, least_samples: int) -> Array:
    X = _check_samples(estimator, X, True, allow_nd=allow_nd, ensure_min_samples=least_samples)
    if not X.size:
        raise ValueError(f"X has shape {X.shape}, so its samples are empty.")
    estimator._sample_shape = X.shape[1:]
    return X


def check_new_data(estimator: Any, X: Any) -> Array:
    check_is_fitted(estimator)
    return check_like_training_data(estimator, X)


def check_like_training_data(estimator: Any, X: Any) -> Array:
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
