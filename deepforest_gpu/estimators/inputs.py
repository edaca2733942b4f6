"""Checks X, and brings it to the types that the core reads."""

import math
import os
from typing import Any, Self

import numpy as np
import sklearn
from scipy import sparse
from sklearn.utils import check_array
from sklearn.utils.fixes import parse_version
from sklearn.utils.validation import validate_data

from ..trees.binning import VALUE_TYPES, value_type
from ..trees.limits import MOST_ROWS, MOST_SAMPLE_VALUES, check_limit
from ..trees.placement import beside, on_host
from ..trees.records import Array
from ..trees.sparse import SparseTable
from .dask_inputs import LazyInput
from .gpu_inputs import as_cupy, host_frame_unless_numbers, is_frame, is_lazy, is_on_gpu, outline
from .tables import Columns, as_frame


def check_training_samples(estimator: Any, X: Any, *, allow_nd: bool, least_samples: int) -> Array:
    estimator._columns = None
    X = _check_samples(estimator, X, True, allow_nd=allow_nd, ensure_min_samples=least_samples)
    if not math.prod(X.shape):
        raise ValueError(f"X has shape {X.shape}, so its samples are empty.")
    estimator._sample_shape = X.shape[1:]
    return X


def check_like_training_data(estimator: Any, X: Any) -> Array:
    if _needs_no_check(estimator, X):
        return X
    X = _check_samples(estimator, X, False, allow_nd=True)
    _check_shape(estimator, X)
    return X


def check_lazy_input(estimator: Any, X: Any, reset: bool) -> LazyInput:
    """As far as that can be done without computing it."""
    lazy = LazyInput.of(X)
    if not lazy.is_table:
        _check_needs_no_table(estimator)
    validate_data(estimator, lazy.example, reset=reset, skip_check_array=True)
    if not reset:
        _check_shape(estimator, lazy.example)
    return lazy


def _check_shape(estimator: Any, X: Array) -> None:
    if X.shape[1:] != estimator._sample_shape:
        raise ValueError(
            f"X has samples of shape {X.shape[1:]}, but {type(estimator).__name__} was fitted on"
            f" shape {estimator._sample_shape}."
        )


def _check_needs_no_table(estimator: Any) -> None:
    if estimator._columns is not None and not estimator._columns.all_numbers:
        raise ValueError("The model was fitted on text or date columns, so X must be such a table.")


def _needs_no_check(estimator: Any, X: Any) -> bool:
    """scikit-learn's checks take longer than predicting a row."""
    is_plain = type(X) is np.ndarray and X.dtype in VALUE_TYPES and X.flags.aligned
    fits = is_plain and X.shape[1:] == estimator._sample_shape and 0 < len(X) <= MOST_ROWS
    return fits and estimator._columns is None and not hasattr(estimator, "feature_names_in_")


def _check_samples(estimator: Any, X: Any, reset: bool, **rules: Any) -> Array:
    """Returns the narrowest of uint8, float32 and float64 that holds the values."""
    rules |= {"ensure_all_finite": False, "accept_sparse": "csr"}
    if is_lazy(X):
        return _check_partitions(estimator, X, reset, rules)
    _check_size(getattr(X, "shape", ()))
    X = host_frame_unless_numbers(X)
    frame = None if is_on_gpu(X) else as_frame(X)
    if frame is not None:
        X = check_array(
            _read_table(estimator, frame, reset), estimator=estimator, input_name="X", **rules
        )
    elif is_on_gpu(X):
        _check_needs_no_table(estimator)
        given, X = X, as_cupy(X, "X")
        check_array(outline(X), estimator=estimator, input_name="X", **rules)
        named = given.head(1).to_pandas() if is_frame(given) else outline(X)
        validate_data(estimator, named, reset=reset, skip_check_array=True)
    else:
        _check_needs_no_table(estimator)
        X = validate_data(estimator, X, reset=reset, **rules)
    dtype = value_type(X.dtype)
    if sparse.issparse(X):
        memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
        check_limit(math.prod(X.shape), memory, "values in X, zeros too, at a byte of memory each")
        return SparseTable(X.astype(dtype, copy=False))
    with beside(X):
        return np.require(X, dtype, "A") if on_host(X) else X.astype(dtype, copy=False)


def _check_partitions(estimator: Any, X: Any, reset: bool, rules: dict[str, Any]) -> Array:
    lazy, sizes = check_lazy_input(estimator, X, reset), None
    if reset and lazy.is_table:
        estimator._columns, sizes = lazy.find_columns(estimator.client)
    X = lazy.partitioned(estimator.client, estimator._columns, sizes)
    _check_size(X.shape)
    check_array(outline(X), estimator=estimator, input_name="X", **rules)
    return X


def _check_size(shape: tuple[int, ...]) -> None:
    """Comes before any pass over the values."""
    if len(shape) > 1:
        check_limit(shape[0], MOST_ROWS, "samples")
        check_limit(math.prod(shape[1:]), MOST_SAMPLE_VALUES, "values in a sample")


def _read_table(estimator: Any, frame: Any, reset: bool) -> Array:
    validate_data(estimator, _with_readable_names(frame), reset=reset, skip_check_array=True)
    if reset:
        estimator._columns, numbers = Columns.fit(frame)
        return numbers
    return (estimator._columns or Columns.of_numbers(frame.shape[1])).numbers(frame)


class _InterchangeNames:
    """A table's shape and column names, by the DataFrame interchange protocol."""

    def __init__(self, frame: Any) -> None:
        self.shape, self._names = frame.shape, frame.columns

    def __dataframe__(self) -> Self:
        return self

    def column_names(self) -> list[str]:
        return list(self._names)


def _with_readable_names(frame: Any) -> Any:
    """Before 1.9, scikit-learn reads names by that protocol alone, which Polars 2 has dropped."""
    if frame.implementation.is_pandas() or parse_version(sklearn.__version__).release >= (1, 9):
        return frame.to_native()
    return _InterchangeNames(frame)
