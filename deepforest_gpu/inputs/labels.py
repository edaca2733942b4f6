"""Converts labels to a NumPy array without changing their type, and checks them."""

from decimal import Decimal
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn.utils import assert_all_finite, column_or_1d

from .gpu import is_cudf, is_lazy

KINDS: dict[Any, Any] = {bool | np.bool_: bool, Integral: np.int64, Real | Decimal: np.float64}


def typed_labels(y: Any) -> NDArray[Any]:
    """Returns labels of shape (n_samples,). They must be of one sortable type, and complete."""
    if hasattr(y, "iloc"):  # scikit-learn would make floats of nullable integers and booleans
        dtypes = list(y.dtypes) if y.ndim == 2 else [y.dtype]
        y = y.to_numpy(None if isinstance(dtypes[0], np.dtype) else object)
    elif isinstance(y, list | tuple) and len(set(map(type, y))) > 1:
        y = np.array(y, object)  # NumPy would make text of a mixture
    elif isinstance(y, np.ndarray) and y.dtype.kind == "T":
        y = y.astype(object)
    if isinstance(y, np.ndarray) and y.dtype.kind in "OSmM" and y.size == len(y) > 0:
        # scikit-learn checks the shape on a stand-in, since it would refuse or convert these types.
        rows = column_or_1d(np.arange(len(y)).reshape(y.shape), warn=True)
        return _of_objects(y.reshape(-1)[rows])
    return _checked(column_or_1d(y, warn=True))


class FactorizedLabels(NamedTuple):
    """Labels of one of pandas' own types, such as text, without an object for every sample."""

    objects: NDArray[Any]  # the distinct labels of each partition, in turn
    indices: NDArray[Any]  # of each sample's label among those


def factorized_labels(y: Any) -> FactorizedLabels | None:
    """Takes a Series of pandas or Dask. It is None for any other y, or if a label is missing."""
    if not is_lazy(y):
        return _factorize(y)
    if not _has_pandas_type(y._meta):
        return None
    import dask

    parts = dask.compute(*map(dask.delayed(_factorize), y.to_delayed()))
    if any(part is None for part in parts):
        return None
    firsts = np.cumsum([0, *(len(part.objects) for part in parts)]).astype(np.uint32)
    indices = [part.indices + first for part, first in zip(parts, firsts, strict=False)]
    objects = np.concatenate([part.objects for part in parts])
    return FactorizedLabels(objects, np.concatenate(indices))


def _has_pandas_type(y: Any) -> bool:
    is_series = hasattr(y, "iloc") and y.ndim == 1 and not is_cudf(y)
    return is_series and not isinstance(y.dtype, np.dtype)


def _factorize(y: Any) -> FactorizedLabels | None:
    if not _has_pandas_type(y) or y.hasnans:
        return None
    try:
        indices, distinct = y.factorize()
    except (TypeError, NotImplementedError):  # as for lists
        return None
    narrow = indices.astype(np.min_scalar_type(len(distinct)))
    return FactorizedLabels(distinct.to_series().to_numpy(object), narrow)


def _checked(labels: NDArray[Any]) -> NDArray[Any]:
    if labels.dtype.kind in "OmM":
        return _of_objects(labels)
    if labels.dtype.kind == "c":
        raise ValueError("Complex data not supported in y.")
    assert_all_finite(labels, input_name="y")
    if labels.dtype.kind == "f" and len(fractions := labels[labels % 1 != 0]):
        raise ValueError(
            f"Unknown label type: continuous. y holds fractions, such as {fractions[0]}, but a"
            " classifier needs classes. Use a regressor, or make them text."
        )
    return labels


def _of_objects(labels: NDArray[Any]) -> NDArray[Any]:
    values = labels.tolist()  # NaT becomes None
    types = set(map(type, values))
    if types == {str} or labels.dtype.kind == "S":
        return labels
    for row, value in enumerate(values):
        if value is None or (value == value) is False or type(value).__name__ == "NAType":
            raise ValueError(f"Input y contains NaN: row {row:,} (from 0) has no label.")
    for kind, dtype in KINDS.items() if labels.dtype == object else ():
        if all(issubclass(one, kind) for one in types):
            fits = dtype is not np.int64 or max(map(abs, values)) < 2**63
            return _checked(labels.astype(dtype)) if fits else labels
    try:
        sorted(set(values))
    except TypeError:
        names = " and ".join(sorted(one.__name__ for one in types))
        raise ValueError(f"y holds labels of type {names}, which cannot be sorted.") from None
    return labels
