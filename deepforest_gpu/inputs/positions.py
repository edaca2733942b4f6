"""Checks a segmenter's input: recordings or images, and a label for each of their positions."""

import math
from dataclasses import dataclass
from functools import partial
from numbers import Real
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from ..core import Array, check_limit, is_numeric, on_host, to_host
from ..core.data import calls_on
from ..encoders.positions import Box
from ..models.segmenter import LabelMaps
from .arrays import plain_array
from .dataframe import TableEncoder, as_frame
from .gpu import as_cupy, host_frame_unless_numbers, host_values, is_lazy, is_on_gpu
from .labels import typed_labels
from .targets import _class_weights, _real_numbers

MAX_CLASSES = 1024  # each takes a map, and the features of its surroundings
NO_LABEL_TEXTS = "", "-1", "nan"  # the last two are what NumPy makes of -1 and NaN among text
SHAPES = "(T, C) with y (T,) for a recording, or (H, W) or (H, W, C) with y (H, W) for an image"


@dataclass(frozen=True)
class Recordings:
    """One or several recordings or images. Each stays where it is, and a lazy one stays lazy."""

    arrays: list[Array]  # of shape (height, width, n_channels); a recording's height is 1
    n_axes: int
    are_several: bool  # whether they were given in a list
    channels: list[str] | None  # the names of the columns, if they were DataFrames

    @classmethod
    def for_fit(cls, X: Any, y: Any) -> Self:
        """y's shape tells a recording of many channels from a grey image."""
        if y is None:
            raise ValueError("This estimator requires y to be passed, but the target y is None.")
        given, are_several = _listed(X)
        n_axes = 1
        for shape in map(_shape, _one_for_each(y, "y", len(given), are_several)):
            if shape[2:] not in ((), (1,)):
                raise ValueError(
                    f"y has shape {shape}, but X must be {SHAPES}. Pass several as lists: list(X)"
                    " and list(y). A mask needs one label for each pixel, and not a colour."
                )
            if shape[1:] not in ((), (1,)) or len(_shape(given[0])) > 2:  # a column is no image
                n_axes = 2
        return cls.of(X, n_axes, None, None)

    @classmethod
    def of(cls, X: Any, n_axes: int, n_channels: int | None, channels: list[str] | None) -> Self:
        """Checks X against the channels of a fitted model, or else against its own first item."""
        given, are_several = _listed(X)
        arrays = []
        for index, one in enumerate(given):
            name = f"X[{index}]" if are_several else "X"
            one, names = _by_names(one, channels, name)
            channels = names if n_channels is None else channels
            values = _numbers(one, name)
            shape, kind = values.shape, "recordings (T, C)" if n_axes == 1 else "images (H, W, C)"
            if len(shape) - n_axes not in (0, 1):
                raise ValueError(
                    f"{name} has shape {shape}, but "
                    + (f"the model is for {kind}." if n_channels else f"X must be {SHAPES}.")
                    + " Pass several in a list."
                )
            if 0 in shape:
                raise ValueError(f"{name} has shape {shape}, and so is empty.")
            values = values[..., None] if len(shape) == n_axes else values
            if values.shape[-1] != (n_channels := n_channels or values.shape[-1]):
                raise ValueError(
                    f"{name} has shape {shape}, and so {values.shape[-1]} channels, but must have"
                    f" {n_channels}. The model is for {kind}, and several go in a list."
                )
            arrays.append(values[None] if n_axes == 1 else values)
        return cls(arrays, n_axes, are_several, channels)

    @property
    def n_channels(self) -> int:
        return int(self.arrays[0].shape[2])

    def read(self, number: int, box: Box) -> Array:
        """A box of one of them, computed if it is lazy."""
        return computed(self.arrays[number][box])

    def as_given(self, results: list[Array]) -> Any:
        """Puts a map for each recording or image into the form in which those were given."""
        results = [one[0] for one in results] if self.n_axes == 1 else results
        return results if self.are_several else results[0]

    def maps(self, given: Any, name: str) -> list[NDArray[Any]]:
        """Checks that there is a value for each position, and returns arrays (height, width)."""
        maps = []
        for index, one in enumerate(_one_for_each(given, name, len(self.arrays), self.are_several)):
            values, shape = _plain_values(one), self.arrays[index].shape[2 - self.n_axes : 2]
            if values.shape not in (shape, (*shape, 1)):
                place = f"[{index}]" if self.are_several else ""
                raise ValueError(
                    f"{name}{place} has shape {values.shape}, but needs a value for each position"
                    f" of X{place}, in the shape {shape}. Channels come last: X is {SHAPES}."
                )
            maps.append(values.reshape(self.arrays[index].shape[:2]))
        return maps

    def weights(self, given: Any) -> list[NDArray[np.float64]] | None:
        """The weight of each position, from a number or a map for each recording."""
        if given is None:
            return None
        if isinstance(given, Real):
            given = [given] * len(self.arrays) if self.are_several else given
        each = _one_for_each(given, "sample_weight", len(self.arrays), self.are_several)
        each = [
            one if _shape(one) else np.broadcast_to(host_values(one), X.shape[2 - self.n_axes : 2])
            for one, X in zip(each, self.arrays, strict=True)
        ]
        maps = self.maps(each if self.are_several else each[0], "sample_weight")
        maps = [_real_numbers(one, "sample_weight") for one in maps]
        if any((one < 0).any() for one in maps):
            raise ValueError("Negative values in sample_weight are not allowed.")
        return maps


def has_label_for_each_position(X: Any, y: Any, least: int = 2) -> bool:
    """Whether y's samples have the shape of the time axis, or of the image, of X's samples.

    Shapes of fewer than `least` values do not count.
    """
    try:
        sample, labels = (
            _shape(one)[1:] if getattr(one, "ndim", 0) > 1 else _shape(one[0]) for one in (X, y)
        )
    except (LookupError, TypeError, ValueError):
        return False
    return math.prod(labels) >= least and labels in (sample[: len(labels)], sample[-len(labels) :])


def computed(values: Array) -> Array:
    """The array itself, or the values of a lazy one: NumPy's on the host, or CuPy's on a GPU."""
    values = plain_array(values.compute() if is_lazy(values) else values)
    return np.asarray(values) if on_host(values) else values


def is_labelled(labels: NDArray[Any]) -> NDArray[np.bool_]:
    """False where a map has -1 or a missing value."""
    if labels.dtype.kind in "US":
        return ~np.isin(labels, np.array(NO_LABEL_TEXTS, labels.dtype.kind))
    if labels.dtype.kind == "O":
        return np.asarray(np.frompyfunc(_is_label, 1, 1)(labels), bool)
    if labels.dtype.kind in "bu":
        return np.ones(labels.shape, bool)
    return np.asarray((labels == labels) & (labels != -1))


def check_label_maps(
    X: Recordings, y: Any, sample_weight: Any, class_weight: Any, groups: Any
) -> LabelMaps:
    """Numbers the classes. A position without weight counts as one without a label."""
    given, weights = X.maps(y, "y"), X.weights(sample_weight)
    masks = list(map(is_labelled, given))
    distinct = [_distinct(one[mask]) for one, mask in zip(given, masks, strict=True) if mask.any()]
    if not distinct:
        raise ValueError("y has no label: every position is -1 or missing.")
    is_mixed = len({one.dtype.kind in "biuf" for one in distinct}) > 1
    classes = np.unique(typed_labels(np.concatenate(distinct, dtype=object if is_mixed else None)))
    check_limit(len(classes), MAX_CLASSES, "classes in y")
    labels, totals = [], np.zeros(len(classes))
    for index, (one, mask) in enumerate(zip(given, masks, strict=True)):
        mask &= weights[index] > 0 if weights else True
        labels.append(np.full(one.shape, -1, np.int16))
        if mask.any():
            labels[-1][mask] = own = np.searchsorted(
                classes, one[mask].astype(classes.dtype, copy=False)
            )
            totals += np.bincount(own, weights[index][mask] if weights else None, len(classes))
    by_class = None if class_weight is None else _class_weights(class_weight, classes, totals)
    if by_class is not None and not by_class.all():
        for one in labels:
            one[by_class[one] == 0] = -1
    if all(one.max() < 0 for one in labels):
        raise ValueError("Every labelled position has a weight of zero.")
    return LabelMaps(classes, labels, weights, by_class, _check_groups(groups, X))


def _check_groups(groups: Any, X: Recordings) -> NDArray[np.intp] | None:
    if groups is None:
        return None
    values = np.atleast_1d(_plain_values(groups))
    if values.shape != (len(X.arrays),):
        raise ValueError(
            f"groups has shape {values.shape}, but needs one value for each of X's"
            f" {len(X.arrays)} recordings or images. Cut a recording where its group changes, and"
            " pass the parts in a list."
        )
    numbers: dict[object, int] = {}
    return np.array([numbers.setdefault(one, len(numbers)) for one in values.tolist()])


def _is_label(value: object) -> bool:
    is_missing = value is None or type(value).__name__ in ("NAType", "NaTType") or value != value
    return not (is_missing or value in (-1, *NO_LABEL_TEXTS))


def _distinct(labels: NDArray[Any]) -> NDArray[Any]:
    return (
        np.array([*set(labels.tolist())], object) if labels.dtype == object else np.unique(labels)
    )


def _shape(values: Any) -> tuple[int, ...]:
    return tuple(values.shape) if hasattr(values, "shape") else _plain_values(values).shape


def _plain_values(values: Any) -> NDArray[Any]:
    """Labels, weights or groups on the host, with None for any that are masked or null."""
    values = host_values(values)
    if isinstance(values, np.ma.MaskedArray) and np.ma.is_masked(values):
        if values.dtype.kind in "iuf":
            return np.ma.filled(values.astype(np.promote_types(values.dtype, np.int8)), -1)
        return np.where(values.mask, np.array(None), values.data.astype(object))
    if hasattr(values, "iloc"):  # NumPy would make floats of nullable integers
        dtypes = list(values.dtypes) if values.ndim == 2 else [values.dtype]
        return np.asarray(values.to_numpy(None if isinstance(dtypes[0], np.dtype) else object))
    array = np.asarray(values)
    return array.astype(object) if array.dtype.kind == "T" else array


def _listed(X: Any) -> tuple[list[Any], bool]:
    """X's recordings or images, and whether it lists several. Plain nested lists are one array."""
    if getattr(X, "ndim", 0) == 1 and getattr(X, "dtype", None) == np.dtype(object):
        X = list(X)
    if not isinstance(X, list | tuple):
        return [X], False
    if not X:
        raise ValueError("X is an empty list.")
    is_ragged = all(isinstance(one, list | tuple) for one in X) and len(set(map(len, X))) > 1
    if is_ragged or any(getattr(one, "shape", ()) for one in X):
        return list(X), True
    return [np.asarray(X)], False


def _one_for_each(given: Any, name: str, count: int, are_several: bool) -> list[Any]:
    if not are_several:
        return [given]
    if not hasattr(given, "__len__") or len(given) != count:
        raise ValueError(f"X lists {count} recordings or images, so {name} must list as many.")
    return list(given if isinstance(given, list | tuple) else host_values(given))


def _by_names(X: Any, known: list[str] | None, name: str) -> tuple[Any, list[str] | None]:
    """Puts a DataFrame's columns in the known order, and returns their names if those are text."""
    columns = list(X.column_names if hasattr(X, "column_names") else getattr(X, "columns", ()))
    if not columns or not all(isinstance(column, str) for column in columns):
        return X, None
    if known is None or columns == known:
        return X, columns
    if sorted(columns) != sorted(known):
        missing, unseen = (
            [one for one in known if one not in columns],
            [one for one in columns if one not in known],
        )
        raise ValueError(
            f"The feature names of {name} should match those of the fit. It lacks {missing[:12]},"
            f" and has the unseen {unseen[:12]}."
        )
    return X.select(known) if hasattr(X, "column_names") else X[known], known


def _lazy_numbers(frame: Any, name: str) -> Any:
    """A Dask array of a Dask DataFrame's values. The partitions are computed, for their lengths."""
    import dask.array

    parts = calls_on(frame.to_delayed(), partial(_part_numbers, name))
    shapes = dask.compute(*calls_on(parts, np.shape))
    as_chunk = partial(dask.array.from_delayed, dtype=np.float64)
    return dask.array.concatenate(list(map(as_chunk, parts, shapes)))


def _part_numbers(name: str, part: Any) -> NDArray[np.float64]:
    return np.asarray(to_host(_numbers(part, name)) if len(part) else np.empty(part.shape), float)


def _numbers(X: Any, name: str) -> Array:
    if is_lazy(X):
        X = X.to_frame() if hasattr(X, "to_frame") else X
        if hasattr(X, "columns"):
            return _lazy_numbers(X, name)
        if np.isnan(X.shape).any():
            raise ValueError(f"{name} has an unknown shape. Call its compute_chunk_sizes().")
    elif is_on_gpu(X := host_frame_unless_numbers(plain_array(X))):
        return as_cupy(X, name)
    elif sparse.issparse(X):
        raise TypeError(f"{name} is sparse, but a segmenter needs dense values. Use its toarray().")
    elif (frame := as_frame(X)) is not None:
        table, X = TableEncoder.fit_transform(frame, [False] * frame.shape[1])
        if not table.all_numbers:
            others = [
                one
                for one, kind in zip(frame.columns, table.types, strict=True)
                if kind in ("date", "text")
            ]
            raise ValueError(
                f"The columns {others[:12]} of {name} do not hold numbers. Each column is a"
                " channel, so leave out times, names and the labels."
            )
    else:
        X = X.to_numpy(np.float64, na_value=np.nan) if hasattr(X, "iloc") else np.asarray(X)
        X = X.astype(np.float64) if X.dtype == object else X
    if not is_numeric(X.dtype):
        raise ValueError(f"{name} has type {X.dtype}, but must hold real numbers.")
    return X
