"""Turns the columns of a pandas, Polars or Arrow table into numbers."""

import datetime
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal
from numbers import Real
from typing import Any, NamedTuple, Self

import narwhals.stable.v2 as nw
import numpy as np
from narwhals import Series
from numpy.typing import NDArray

from ..utils import State, require
from ..utils.state import read_list

COLUMN_TYPES = ("number", "boolean", "date", "text")
SMALL_TYPES = (nw.Float32, nw.Int8, nw.Int16, nw.UInt8, nw.UInt16, nw.Boolean)
EPOCH = datetime.datetime(1970, 1, 1, tzinfo=datetime.UTC)
MICROSECOND = datetime.timedelta(microseconds=1)


class Column(NamedTuple):
    kind: str | None  # one of COLUMN_TYPES, or None if every cell is missing
    present: NDArray[np.bool_]
    values: NDArray[Any]  # of the cells that are present; for text, indices into `texts`
    texts: Sequence[str] = ()


class ColumnStats(NamedTuple):
    """What one column of a table, or of a partition, holds."""

    kind: str | None
    counts: Counter[str]  # of text
    declared: list[str]  # the order of its categories, if it has one


def as_frame(X: Any) -> nw.DataFrame[Any] | None:
    if isinstance(X, np.ndarray):
        return None
    frame = nw.from_native(X, eager_only=True, pass_through=True)
    return frame if isinstance(frame, nw.DataFrame) else None


def column_stats(frame: nw.DataFrame[Any]) -> list[ColumnStats]:
    return [_stats(series, _read(series)) for series in frame.iter_columns()]


@dataclass(frozen=True)
class TableEncoder:
    """The type of each column. A text becomes its index in `categories`, or NaN if it is new."""

    types: list[str]
    categories: list[list[str]]  # empty but for text
    marks_unseen: bool = False  # whether a new text is -1 instead

    @classmethod
    def of_numbers(cls, n_columns: int) -> Self:
        return cls(["number"] * n_columns, [[]] * n_columns)

    @classmethod
    def of_stats(cls, names: Sequence[str], by_part: Sequence[list[ColumnStats]]) -> Self:
        by_column = list(zip(*by_part, strict=True))
        return cls(list(map(_shared_kind, names, by_column)), list(map(_ranked, by_column)))

    @classmethod
    def fit_transform(cls, frame: nw.DataFrame[Any]) -> tuple[Self, NDArray[Any]]:
        if (plain := _plain_numbers(frame)) is not None:
            return cls.of_numbers(plain.shape[1]), plain
        columns = list(map(_read, frame.iter_columns()))
        encoder = cls.of_stats(frame.columns, [list(map(_stats, frame.iter_columns(), columns))])
        return encoder, encoder._join(frame, columns)

    @property
    def all_numbers(self) -> bool:
        return set(self.types) <= {"number", "boolean"}

    def transform(self, frame: nw.DataFrame[Any]) -> NDArray[Any]:
        if self.all_numbers and (plain := _plain_numbers(frame)) is not None:
            return plain
        columns = [
            _as_dates(column, name) if (known, column.kind) == ("date", "text") else column
            for name, known, column in zip(
                frame.columns, self.types, map(_read, frame.iter_columns()), strict=True
            )
        ]
        changed = [
            f"{name!r} was {known} and is now {kind}"
            for name, known, (kind, *_) in zip(frame.columns, self.types, columns, strict=True)
            if kind not in (None, known) and {kind, known} != {"number", "boolean"}
        ]
        if changed:
            raise ValueError(f"Columns have changed type since fit: {'; '.join(changed)}.")
        return self._join(frame, columns)

    def _join(self, frame: nw.DataFrame[Any], columns: list[Column]) -> NDArray[Any]:
        pairs = zip(frame.schema.values(), columns, strict=True)
        small = all(dtype in SMALL_TYPES or column.kind == "text" for dtype, column in pairs)
        exact = small and max(map(len, self.categories), default=0) <= 2**24
        table = np.full(frame.shape, np.nan, np.float32 if exact else np.float64, order="F")
        unseen = -1 if self.marks_unseen else np.nan
        for numbers, column, known in zip(table.T, columns, self.categories, strict=True):
            values = column.values
            if column.kind == "text":
                indices = {category: index for index, category in enumerate(known)}
                values = np.array([indices.get(text, unseen) for text in column.texts])[values]
            numbers[column.present] = values
        return table

    def to_state(self) -> State:
        return {
            "types": self.types,
            "categories": self.categories,
            "marks_unseen": self.marks_unseen,
        }

    @classmethod
    def from_state(cls, state: State) -> Self:
        types, categories = read_list(state, "types", str), read_list(state, "categories", list)
        require(set(types) <= set(COLUMN_TYPES) and len(categories) == len(types), "columns")
        require(all(type(text) is str for texts in categories for text in texts), "columns")
        return cls(types, categories, state.get("marks_unseen") is True)


def _plain_numbers(frame: nw.DataFrame[Any]) -> NDArray[Any] | None:
    """The values of a frame of integers and floats, often with no copy. None for any other."""
    if not all(dtype.is_integer() or dtype.is_float() for dtype in frame.schema.values()):
        return None
    values = frame.to_numpy() if frame.columns else np.empty(frame.shape)
    return values if values.dtype.kind in "iuf" else None


def _read(series: Series[Any]) -> Column:
    dtype, present = series.dtype, ~series.is_null().to_numpy()
    if not present.any():
        return Column(None, present, np.empty(0))
    series = series if present.all() else series.drop_nulls()
    if dtype.is_numeric() or dtype == nw.Boolean:
        return Column("number" if dtype.is_numeric() else "boolean", present, series.to_numpy())
    if dtype == nw.Datetime:
        return Column("date", present, series.dt.timestamp("us").to_numpy())
    # The values decide the type, so that categories match however they are stored.
    values, indices = _factorize(series)
    kinds = {_kind_of(value_type, series.name) for value_type in set(map(type, values))}
    if kinds == {"number", "boolean"}:
        kinds = {"number"}
    if len(kinds) > 1 or kinds == {"text"}:
        return Column("text", present, indices, list(map(str, values)))
    return Column(kinds.pop(), present, np.array(list(map(_number_of, values)))[indices])


def _factorize(series: Series[Any]) -> tuple[list[Any], NDArray[Any]]:
    """Python values and each cell's index into them. Only text is sure to be listed once."""
    is_text = series.dtype in (nw.String, nw.Categorical, nw.Enum)
    native = series.to_native()
    if series.implementation.is_pandas_like() and native.dtype == object:
        is_text = set(map(type, native)) == {str}  # narwhals goes by the first cells alone
    if not is_text:
        return series.to_list(), np.arange(len(series))
    if series.implementation.is_pandas():  # many times as fast as replacing
        indices, found = native.factorize()
        return found.tolist(), indices
    distinct = series.unique().to_list()
    indices = series.replace_strict(distinct, list(range(len(distinct))), return_dtype=nw.Int64)
    return distinct, indices.to_numpy()


def _as_dates(column: Column, name: str) -> Column:
    """Only ISO 8601 leaves no doubt about which is the day and which the month."""
    numbers = []
    for text in map(str.strip, column.texts):
        try:
            numbers.append(_number_of(datetime.datetime.fromisoformat(text)) if text else np.nan)
        except ValueError:
            raise ValueError(
                f"Column {name!r} was date and is now text: {text!r} is no ISO date, such as"
                " '2024-03-31' or '2024-03-31T09:30:00Z'."
            ) from None
    return Column("date", column.present, np.array(numbers)[column.values])


def _kind_of(value_type: type, name: str) -> str:
    if issubclass(value_type, bool | np.bool_):
        return "boolean"
    if issubclass(value_type, Real | Decimal | datetime.timedelta | datetime.time):
        return "number"
    if issubclass(value_type, datetime.date):
        return "date"
    if issubclass(value_type, list | tuple | set | dict | np.ndarray | complex):
        raise ValueError(
            f"Column {name!r} holds values of type {value_type.__name__}, but X can hold only real"
            " numbers, booleans, dates and text."
        )
    return "text"


def _number_of(value: Any) -> float:
    """Times are microseconds. A date without a zone is taken as UTC."""
    if isinstance(value, datetime.time):
        value = datetime.datetime.combine(EPOCH, value)
    if isinstance(value, datetime.date):
        if not isinstance(value, datetime.datetime):
            value = datetime.datetime.combine(value, datetime.time())
        value = (value if value.tzinfo else value.replace(tzinfo=datetime.UTC)) - EPOCH
    return float(value / MICROSECOND if isinstance(value, datetime.timedelta) else value)


def _stats(series: Series[Any], column: Column) -> ColumnStats:
    counts = Counter[str]()
    if column.kind != "text":
        return ColumnStats(column.kind, counts, [])
    for text, count in zip(column.texts, np.bincount(column.values).tolist(), strict=True):
        counts[text] += count
    declared = series.dtype.categories if isinstance(series.dtype, nw.Enum) else ()
    return ColumnStats("text", counts, list(map(str, declared)))


def _shared_kind(name: str, parts: Sequence[ColumnStats]) -> str:
    kinds = sorted({part.kind for part in parts if part.kind is not None})
    if len(kinds) > 1 and kinds != ["boolean", "number"]:
        raise ValueError(f"Column {name!r} is {' in some partitions and '.join(kinds)} in others.")
    return kinds[-1] if kinds else "number"


def _ranked(parts: Sequence[ColumnStats]) -> list[str]:
    """The commonest first, so that they get bins of their own; or in an order that was declared."""
    counts = Counter[str]()
    for part in parts:
        counts.update(part.counts)
    if declared := dict.fromkeys(text for part in parts for text in part.declared):
        return [text for text in declared if text in counts]
    return sorted(counts, key=lambda category: (-counts[category], category))
