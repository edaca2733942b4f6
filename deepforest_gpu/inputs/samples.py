"""Checks X. The estimator is passed for scikit-learn, which keeps the column names on it."""

import copy
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import sklearn
from numpy.typing import NDArray
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.utils import check_array
from sklearn.utils.fixes import parse_version
from sklearn.utils.validation import validate_data

from .. import defaults
from ..core import State, check_limit, on_device_of, on_host, read, read_list, require, shape_only
from ..core.data import FramedArray, ProseTable, Ragged, Samples, SparseTable, dense
from ..core.data.binning import VALUE_TYPES, value_type
from ..core.limits import MAX_ROWS, MAX_SAMPLE_VALUES
from .arrays import by_channel_names, gathered, listed_samples, plain_array
from .dask import LazyInput, collected, has_sparse_parts
from .dataframe import ProseMarks, TableEncoder, as_frame
from .formats import formats_from_state
from .gpu import as_cupy, host_frame_unless_numbers, is_cudf, is_gpu_sparse, is_lazy, is_on_gpu
from .records import as_columns, as_table, is_records, read_columns
from .texts import object_columns, refuse_lone_text, text_column


@dataclass(frozen=True)
class InputSchema:
    """What the training samples were like, and so what new ones must be like."""

    sample_shape: tuple[int, ...]
    table: TableEncoder | None  # if X was a DataFrame
    free_axes: tuple[int, ...] = ()  # of a sample, along which its size may be any
    source: State | None = None  # what the command knows of the file that they came from
    channels: list[str] | None = None  # if each sample was a DataFrame, its columns

    def accepts(self, shape: tuple[int, ...]) -> bool:
        pairs = enumerate(zip(shape, self.sample_shape, strict=False))
        fits = all(
            size == wanted or (size and axis in self.free_axes) for axis, (size, wanted) in pairs
        )
        return fits and len(shape) == len(self.sample_shape)

    def for_model(self, free_axes: tuple[int, ...], has_statistics: bool) -> Self:
        """Returns this schema with what the model allows in new samples.

        An array may have any size along `free_axes`. In a table, a new category is marked as such
        if the model has category statistics, and is otherwise a missing value.
        """
        if self.table is None:
            return replace(self, free_axes=free_axes)
        return replace(self, table=replace(self.table, marks_unseen=has_statistics), free_axes=())

    @property
    def needs_table(self) -> bool:
        return self.table is not None and not self.table.all_numbers

    def with_source(self, source: State) -> Self:
        """Adds what the command learned from a file, so that a DataFrame's text is read alike."""
        formats = formats_from_state(source["formats"])
        table = self.table and replace(self.table, formats=formats | self.table.formats)
        return replace(self, source=source, table=table)

    def to_state(self) -> State:
        table = self.table and self.table.to_state()
        return {
            "sample_shape": list(self.sample_shape),
            "table": table,
            "free_axes": list(self.free_axes),
            "source": self.source,
            "channels": self.channels,
        }

    @classmethod
    def from_state(cls, state: State) -> Self:
        shape = tuple(read_list(state, "sample_shape", int))
        require(shape and min(shape) > 0 and math.prod(shape) <= MAX_SAMPLE_VALUES, "sizes")
        table = None if state["table"] is None else TableEncoder.from_state(state["table"])
        require(table is None or shape == (len(table.types),), "columns")
        free_axes = tuple(read_list(state, "free_axes", int))
        source = read(state, "source", dict) if state["source"] else None
        channels = read_list(state, "channels", str) if state["channels"] else None
        return cls(shape, table, free_axes, source, channels)


def check_training_samples(
    estimator: BaseEstimator,
    X: Any,
    table: TableEncoder | None,
    marks: ProseMarks,
    allow_nd: bool,
    min_samples: int,
) -> tuple[Samples, InputSchema]:
    """Checks X and describes it. The schema's `free_axes` are those in which samples differ.

    `table` is how to read a DataFrame's columns, if a checkpoint has settled that already.
    """
    refuse_lone_text(X)
    X, channels = by_channel_names(plain_array(X), None)
    if fitted := _fit_without_frame(estimator, X, marks, min_samples):
        return fitted[1], InputSchema(fitted[1].shape[1:], fitted[0])
    if allow_nd and (samples := listed_samples(X, takes_lists=False)):
        X = gathered(samples)
    unequal_axes = X.unequal_axes if isinstance(X, Ragged) else ()
    rules = {"allow_nd": allow_nd, "ensure_min_samples": min_samples}
    X, table = _check(estimator, X, None, table, marks, **rules)
    if not math.prod(X.shape):
        raise ValueError(f"X has shape {X.shape}, so its samples are empty.")
    return X, InputSchema(X.shape[1:], table, unequal_axes, channels=channels)


def _fit_without_frame(
    estimator: BaseEstimator, X: Any, marks: ProseMarks, min_samples: int
) -> tuple[TableEncoder, Samples] | None:
    """Reads a lone column of text, which is prose, or an array of objects that has some prose."""
    names: list[Any]
    if column := text_column(X, is_expected=False):
        columns, names = [column], [column.name or 0]
        if marks(names)[0] is False:
            raise ValueError(
                "X is one column of text, but this estimator is not set to read prose. For"
                " categories, pass a DataFrame."
            )
        own_marks: Sequence[bool | None] = [True]
    else:
        is_marked = getattr(estimator, "text_features", None) is not None
        is_narrow = getattr(X, "shape", ())[1:] == (1,)
        if not (is_marked or is_narrow) or not (columns := object_columns(X) or []):
            return None
        own_marks = marks(names := list(range(len(columns))))
    table, samples = TableEncoder.fit_cells(names, columns, own_marks)
    if not table.vocabularies:
        return None
    rules = {"ensure_all_finite": False, "ensure_min_samples": min_samples}
    validate_data(estimator, dense(samples), **rules)
    if table.labels is None:
        estimator.feature_names_in_ = np.array(names, object)
    return table, samples


def _read_without_frame(
    estimator: BaseEstimator, X: Any, table: TableEncoder, keep_frame: bool
) -> Samples | None:
    """As `_fit_without_frame`, for the new samples of a model that reads prose."""
    refuse_lone_text(X)
    if isinstance(X, list | tuple) and not X:
        raise ValueError("X has no samples.")
    column = text_column(X, is_expected=True) if len(table.types) == 1 else None
    if not (columns := [column] if column else object_columns(X)):
        return None
    if len(columns) != len(table.types):
        raise ValueError(
            f"X has {len(columns)} columns, but {type(estimator).__name__} was fitted on"
            f" {len(table.types)}."
        )
    samples = table.transform_cells(columns)
    if not keep_frame:
        return samples
    values = (one.as_list() for one in columns)
    return FramedArray(
        samples, as_table(dict(zip(estimator.feature_names_in_, values, strict=True)))
    )


def check_new_samples(
    estimator: BaseEstimator,
    X: Any,
    schema: InputSchema,
    *,
    keep_lazy: bool = False,
    keep_frame: bool = False,
) -> Samples:
    """Checks X against the schema. With `keep_lazy`, Dask input comes back as a LazyInput."""
    if type(X) is np.ndarray and _needs_no_check(estimator, X, schema):
        return X
    if is_records(X):
        columns = as_columns(X, getattr(estimator, "feature_names_in_", None))
        numbers = read_columns(columns, schema.table or TableEncoder.of_numbers(len(columns)))
        return FramedArray(numbers, as_table(columns)) if keep_frame else numbers
    if schema.table and schema.table.vocabularies:
        if keep_lazy and is_lazy(X) and hasattr(X, "to_frame"):
            X = X.to_frame(getattr(estimator, "feature_names_in_", [0])[0])
        if (texts := _read_without_frame(estimator, X, schema.table, keep_frame)) is not None:
            return texts
    given = X = by_channel_names(plain_array(X), schema.channels)[0]
    if schema.free_axes and (samples := listed_samples(X, takes_lists=True)):
        X = gathered(samples)
        if isinstance(X, Ragged) and not set(X.unequal_axes) <= set(schema.free_axes):
            raise ValueError("X's samples differ in their number of channels.")
    if schema.free_axes or len(schema.sample_shape) > 1:
        # scikit-learn would hold a sample's first axis to its length in training.
        estimator = copy.copy(estimator)
        vars(estimator).pop("n_features_in_", None)
    if keep_lazy and is_lazy(X):
        X = _check_lazy(estimator, X, schema, schema.table)
        shape = X.example.shape[1:]
    else:
        X, _ = _check(estimator, X, schema, schema.table, None, allow_nd=True)
        shape = X.shape[1:]
    if not schema.accepts(shape) and schema.accepts(getattr(X, "shape", ())):
        raise ValueError(f"X has the shape of one sample, {X.shape}. Pass it in a list, as [X].")
    if not schema.accepts(shape):
        raise ValueError(
            f"X has samples of shape {shape}, but {type(estimator).__name__} was fitted on"
            f" shape {schema.sample_shape}."
            + (" Only the size may differ, not the channels." if schema.free_axes else "")
        )
    return with_frame(X, given) if keep_frame else X


def with_frame(X: Samples, given: Any) -> Samples:
    """Checked samples, beside the DataFrame that they were read from, if there was one."""
    if not isinstance(X, np.ndarray | ProseTable) or is_cudf(given) or is_lazy(given):
        return X
    frame = as_frame(given)
    has_names = frame is not None and all(isinstance(name, str) for name in frame.columns)
    return FramedArray(X, given) if has_names else X


def _needs_no_check(estimator: BaseEstimator, X: NDArray[Any], schema: InputSchema) -> bool:
    """Whether X is plainly right. scikit-learn's checks take longer than predicting a row."""
    is_plain = X.dtype in VALUE_TYPES and X.flags.aligned
    fits = is_plain and X.shape[1:] == schema.sample_shape and 0 < len(X) <= MAX_ROWS
    return fits and schema.table is None and not hasattr(estimator, "feature_names_in_")


def _check(
    estimator: BaseEstimator,
    X: Any,
    schema: InputSchema | None,
    table: TableEncoder | None,
    marks: ProseMarks | None,
    **rules: Any,
) -> tuple[Samples, TableEncoder | None]:
    """A fit has `marks` and no `schema`. `rules` are arguments of scikit-learn's `check_array`."""
    rules |= {"ensure_all_finite": False, "accept_sparse": "csr"}
    reset = schema is None
    marks = marks if table is None else None  # or else the types are known
    if is_lazy(X):
        lazy = _check_lazy(estimator, X, schema, table)
        if not (has_sparse_parts(X) and X.shape[1] > defaults.text.MIN_CHOSEN):
            own_marks = marks(list(X.columns)) if marks and lazy.is_table else None
            parts, found = lazy.partitioned(estimator.client, own_marks)
            if not (found and "prose" in found.types):
                _check_size(parts.shape)
                check_array(shape_only(parts), estimator=estimator, input_name="X", **rules)
                return parts, found
        X = collected(X)
    X = X.get() if is_gpu_sparse(X) else X  # the host sorts its entries by column
    _check_size(getattr(X, "shape", ()))
    if isinstance(X, Ragged):
        validate_data(estimator, shape_only(X), reset=reset, **rules)
        return X, None
    X = host_frame_unless_numbers(X)
    if is_cudf(X) and X.ndim == 2 and not _has_usual_names(X, schema):
        X = X.to_pandas()  # scikit-learn does not check the order of names that are numbers
    if not is_on_gpu(X) and (frame := as_frame(X)) is not None:
        validate_data(estimator, _with_readable_names(frame), reset=reset, skip_check_array=True)
        if marks:
            table, X = TableEncoder.fit_transform(frame, marks(frame.columns))
        else:
            table = table or TableEncoder.by_position(frame.columns)
            X = table.transform(frame)
        checked = check_array(dense(X), estimator=estimator, input_name="X", **rules)
        return X if isinstance(X, ProseTable) else _as_samples(checked), table
    _check_needs_no_table(schema)
    if not is_on_gpu(X):
        return _as_samples(validate_data(estimator, X, reset=reset, **rules)), None
    values = as_cupy(X, "X")
    check_array(shape_only(values), estimator=estimator, input_name="X", **rules)
    named = X.head(1).to_pandas() if is_cudf(X) else shape_only(values)
    validate_data(estimator, named, reset=reset, skip_check_array=True)
    return _as_samples(values), None


def _has_usual_names(frame: Any, schema: InputSchema | None) -> bool:
    """Whether the columns' names are text, or are their positions as in training."""
    names = list(dict(frame.dtypes))
    positions = list(range(len(names)))
    labels = schema and schema.table and schema.table.labels
    is_numbered = names == positions and labels in (None, list(map(str, positions)))
    return is_numbered or all(isinstance(name, str) for name in names)


def _as_samples(X: Any) -> Samples:
    """X in the narrowest of uint8, float32 and float64 that holds its values."""
    dtype = value_type(X.dtype)
    if sparse.issparse(X):
        return SparseTable.of(X.astype(dtype, copy=False))
    with on_device_of(X):
        typed: Samples = np.require(X, dtype, "A") if on_host(X) else X.astype(dtype, copy=False)
    return typed


def _check_lazy(
    estimator: BaseEstimator, X: Any, schema: InputSchema | None, table: TableEncoder | None
) -> LazyInput:
    lazy = LazyInput.of(X, table)
    if not lazy.is_table:
        _check_needs_no_table(schema)
    validate_data(estimator, lazy.example, reset=schema is None, skip_check_array=True)
    return lazy


def _check_needs_no_table(schema: InputSchema | None) -> None:
    if schema is not None and schema.needs_table:
        raise ValueError("The model was fitted on text or date columns, so X must be such a table.")


def _check_size(shape: tuple[int, ...]) -> None:
    if len(shape) > 1:
        check_limit(shape[0], MAX_ROWS, "samples")
        check_limit(math.prod(shape[1:]), MAX_SAMPLE_VALUES, "values in a sample")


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
