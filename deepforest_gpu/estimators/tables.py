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
from numpy.typing import NDArray

COLUMN_TYPES = ("number", "boolean", "date", "text")
SMALL_TYPES = (nw.Float32, nw.Int8, nw.Int16, nw.UInt8, nw.UInt16, nw.Boolean)
EPOCH = datetime.datetime(1970, 1, 1, tzinfo=datetime.UTC)
MICROSECOND = datetime.timedelta(microseconds=1)

# A column's type, or None if it holds nothing; and its numbers, or its text with None for missing.
Column = tuple[str | None, Any]


class Findings(NamedTuple):
    """In one column of a table, or of a partition."""

    kind: str | None
    counts: Counter[str]  # of text
    declared: list[str]  # the order of its categories, if it has one


def as_frame(X: Any) -> nw.DataFrame[Any] | None:
    if isinstance(X, np.ndarray):
        return None
    frame = nw.from_native(X, eager_only=True, pass_through=True)
    return frame if isinstance(frame, nw.DataFrame) else None


@dataclass(frozen=True)
class Columns:
    """What `fit` found in each column. A category becomes its place in the column's list."""

    types: list[str]
    categories: list[list[str]]  # empty but for text

    @classmethod
    def of_numbers(cls, n_columns: int) -> Self:
        return cls(["number"] * n_columns, [[]] * n_columns)

    @classmethod
    def fit(cls, frame: nw.DataFrame[Any]) -> tuple[Self, NDArray[Any]]:
        """Also returns the table's numbers."""
        if (plain := _plain_numbers(frame)) is not None:
            return cls.of_numbers(plain.shape[1]), plain
        read = list(map(_read, frame.iter_columns()))
        columns = cls.of_findings(frame.columns, [list(map(_find, frame.iter_columns(), read))])
        return columns, columns._join(frame, read)

    @staticmethod
    def findings(frame: nw.DataFrame[Any]) -> list[Findings]:
        return [_find(series, _read(series)) for series in frame.iter_columns()]

    @classmethod
    def of_findings(cls, names: Sequence[str], by_part: Sequence[list[Findings]]) -> Self:
        by_column = list(zip(*by_part, strict=True))
        return cls(list(map(_shared_kind, names, by_column)), list(map(_ranked, by_column)))

    @property
    def all_numbers(self) -> bool:
        return set(self.types) <= {"number", "boolean"}

    def numbers(self, frame: nw.DataFrame[Any]) -> NDArray[Any]:
        if self.all_numbers and (plain := _plain_numbers(frame)) is not None:
            return plain
        read = list(map(_read, frame.iter_columns()))
        changed = [
            f"{name!r} was {known} and is now {kind}"
            for name, known, (kind, _) in zip(frame.columns, self.types, read, strict=True)
            if kind not in (None, known) and {kind, known} != {"number", "boolean"}
        ]
        if changed:
            raise ValueError(f"Columns have changed type since fit: {'; '.join(changed)}.")
        return self._join(frame, read)

    def _join(self, frame: nw.DataFrame[Any], read: list[Column]) -> NDArray[Any]:
        dtypes = frame.schema.values()
        small = all(
            own in SMALL_TYPES or kind == "text"
            for own, (kind, _) in zip(dtypes, read, strict=True)
        )
        exact = small and max(map(len, self.categories), default=0) <= 2**24
        table = np.empty(frame.shape, np.float32 if exact else np.float64, order="F")
        for number, ((kind, values), known) in enumerate(zip(read, self.categories, strict=True)):
            if kind == "text":
                places = {category: place for place, category in enumerate(known)}
                values = [places.get(value, np.nan) for value in values]
            table[:, number] = values
        return table


def _plain_numbers(frame: nw.DataFrame[Any]) -> NDArray[Any] | None:
    """The quick way, often with no copy."""
    if not all(own.is_integer() or own.is_float() for own in frame.schema.values()):
        return None
    values = frame.to_numpy() if frame.columns else np.empty(frame.shape)
    return values if values.dtype.kind in "iuf" else None


def _read(series: Any) -> Column:
    dtype, missing = series.dtype, series.is_null().to_numpy()
    if missing.all():
        return None, np.nan
    if dtype.is_numeric() or dtype == nw.Boolean:
        kind = "number" if dtype.is_numeric() else "boolean"
    elif dtype == nw.Datetime:
        kind, series = "date", series.dt.timestamp("us")
    else:
        return _read_objects(series, missing)
    values = np.full(len(series), np.nan)
    values[~missing] = series.drop_nulls().to_numpy()
    return kind, values


def _read_objects(series: Any, missing: NDArray[np.bool_]) -> Column:
    """Goes by the values themselves, so that categories match however they are stored."""
    pairs = zip(series.to_list(), missing.tolist(), strict=True)
    values = [None if is_missing else value for value, is_missing in pairs]
    kinds = {_kind_of(own, series.name) for own in set(map(type, values)) - {type(None)}}
    if kinds == {"number", "boolean"}:
        kinds = {"number"}
    if len(kinds) > 1 or kinds == {"text"}:
        return "text", [None if value is None else str(value) for value in values]
    return kinds.pop(), [np.nan if value is None else _number_of(value) for value in values]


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


def _find(series: Any, column: Column) -> Findings:
    kind, values = column
    if kind != "text":
        return Findings(kind, Counter(), [])
    declared = series.dtype.categories if isinstance(series.dtype, nw.Enum) else ()
    return Findings(kind, Counter(own for own in values if own is not None), [*map(str, declared)])


def _shared_kind(name: str, parts: Sequence[Findings]) -> str:
    kinds = sorted({part.kind for part in parts if part.kind is not None})
    if len(kinds) > 1 and kinds != ["boolean", "number"]:
        raise ValueError(f"Column {name!r} is {' in some partitions and '.join(kinds)} in others.")
    return kinds[-1] if kinds else "number"


def _ranked(parts: Sequence[Findings]) -> list[str]:
    """The commonest first, so that they get bins of their own; or in an order that was declared."""
    counts = Counter[str]()
    for part in parts:
        counts.update(part.counts)
    if declared := dict.fromkeys(own for part in parts for own in part.declared):
        return [own for own in declared if own in counts]
    return sorted(counts, key=lambda category: (-counts[category], category))
