"""Reads one column of a DataFrame: what its cells are, and their values as a given type."""

import datetime
import enum
import ipaddress
import math
import pathlib
import sys
import uuid
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from itertools import compress
from numbers import Real
from typing import Any, Self

import narwhals.stable.v2 as nw
import numpy as np
from narwhals import Series
from narwhals.dtypes import DType
from numpy.typing import NDArray

from ..core.spellings import BOOLEANS, is_missing_word
from .dates import read_dates
from .formats import ColumnFormat, Hints, Reading
from .numbers import in_learned_unit, read_numbers

EPOCH = datetime.datetime(1970, 1, 1, tzinfo=datetime.UTC)
MICROSECOND = datetime.timedelta(microseconds=1)
# Each value of these is a name for something, and has one spelling.
NAME_TYPES = (str, bytes, enum.Enum, uuid.UUID, pathlib.PurePath)
ADDRESS_TYPES = (ipaddress.IPv4Address, ipaddress.IPv6Address)
CONTAINERS = (list, tuple, set, dict, np.ndarray, complex)
AS_CATEGORY = "give it the type of a category"  # the command puts its option in place of this
HOW_TO_WRITE = {
    "number": f"is no number. Mend it, or if the column holds categories, {AS_CATEGORY}",
    "boolean": "is neither true nor false",
    "date": "is no date, such as '2024-03-31' or '2024-03-31T09:30:00Z'",
}
IN_DOUBT = {
    "number": "whose mark may be decimal or may group thousands. Convert the column to numbers",
    "date": "which leaves day, month or year in doubt. Convert the column to dates, as"
    f" `pandas.to_datetime(column, format=...)` does, or {AS_CATEGORY}",
}


@dataclass(frozen=True)
class Cells:
    name: str
    dtype: DType
    kinds: set[str]  # of "number", "boolean", "date", "text" and "other"
    present: NDArray[np.bool_]
    values: NDArray[Any]  # of the cells that are present: numbers, or indices into `objects`
    objects: Sequence[Any] | None = None

    @classmethod
    def read(cls, series: Series[Any]) -> Self:
        name, dtype, present = series.name, series.dtype, ~series.is_null().to_numpy()
        if not present.any():
            return cls(name, dtype, set(), present, np.empty(0))
        series = series if present.all() else series.drop_nulls()
        if dtype.is_numeric() or dtype == nw.Boolean:
            kind = "number" if dtype.is_numeric() else "boolean"
            return cls(name, dtype, {kind}, present, series.to_numpy())
        if dtype == nw.Datetime:
            return cls(name, dtype, {"date"}, present, series.dt.timestamp("us").to_numpy())
        # The values decide the type, so that categories match however they are stored.
        return cls._of_distinct(name, dtype, present, *_factorize(series))

    @classmethod
    def of_objects(cls, name: str, values: Sequence[Any]) -> Self:
        present = np.array([not _is_missing(one) for one in values])
        objects = list(map(plain_value, compress(values, present)))
        return cls._of_distinct(name, nw.Object(), present, objects, np.arange(len(objects)))

    @classmethod
    def _of_distinct(
        cls,
        name: str,
        dtype: DType,
        present: NDArray[np.bool_],
        objects: list[Any],
        indices: NDArray[Any],
    ) -> Self:
        kinds = set(map(kind_of, set(map(type, objects))))
        cells = cls(name, dtype, kinds, present, indices, objects)
        cells.refuse(lambda value: isinstance(value, CONTAINERS))
        return cells

    @property
    def kind(self) -> str | None:
        """The column's type, or None if every cell is missing. A mixture of types is text."""
        kinds = {"number"} if self.kinds == {"number", "boolean"} else self.kinds
        return "text" if len(kinds) > 1 or kinds == {"other"} else min(kinds, default=None)

    def refuse(self, is_refused: Callable[[Any], bool]) -> None:
        if self.kinds & {"other"} and (found := list(filter(is_refused, self.objects or ()))):
            advice = "Convert it, or for categories take its `.astype(str)`."
            if np.ndim(found[0]):
                advice = "Pass recordings as an array of 3 axes, or as a list of arrays."
            raise ValueError(
                f"Column {self.name!r} holds values of type {type(found[0]).__name__}, but X can"
                f" hold only real numbers, booleans, dates and text. {advice}"
            )

    def distinct(self) -> tuple[Sequence[Any], NDArray[Any]]:
        """The column's Python values, and for each present cell its index among them."""
        if self.objects is not None:
            return self.objects, self.values
        values, indices = np.unique(self.values, return_inverse=True)
        return values.tolist(), indices

    def count_texts(self) -> Counter[str]:
        """The number of cells that have each value, by its spelling."""
        (objects, indices), counts = self.distinct(), Counter[str]()
        for value, count in zip(objects, np.bincount(indices).tolist(), strict=True):
            counts[str(value)] += count
        return counts

    @property
    def stored_numbers(self) -> NDArray[Any]:
        """The present cells in a type that keeps them exact. It is empty unless all are numbers."""
        if self.kind != "number":
            return np.empty(0)
        return self.values if self.objects is None else np.asarray(self.objects)[self.values]

    def as_list(self) -> list[Any]:
        """Each cell's Python value, or None if it is missing."""
        objects, indices = self.distinct()
        found = iter(indices.tolist())
        return [objects[next(found)] if is_present else None for is_present in self.present]

    def has_any(self, kind: str) -> bool:
        """Whether some cell can be read as a number, a boolean or a date."""
        return any(one is not None for one in _read_as(kind, self.distinct()[0], ColumnFormat())[0])

    def numbers(self, kind: str, learned: ColumnFormat, complaint: str) -> NDArray[Any]:
        """The present cells as numbers. Text is read as that type, in the learned format."""
        if self.objects is None:
            return self.values
        numbers, found = _read_as(kind, self.objects, learned, self.name)
        if None in numbers:
            index = numbers.index(None)
            row = np.flatnonzero(self.present)[np.argmax(self.values == index)]
            raise ValueError(
                f"Column {self.name!r} {complaint}, but in row {row:,} (from 0),"
                f" {self.objects[index]!r:.80} {HOW_TO_WRITE[kind]}."
            )
        if found.unit and learned.largest == math.inf:
            raise ValueError(
                f"Column {self.name!r} is in {found.unit!r}, but the model learned it as plain"
                " numbers. Convert it."
            )
        converted = in_learned_unit(np.array(numbers, float), found, learned, self.name)
        return np.asarray(converted[self.values])


def read_words(
    kind: str, words: Sequence[str], hints: Hints, learned: ColumnFormat, name: str = ""
) -> Reading:
    """Reads a column's distinct words as that type. Given a `name`, it refuses any doubt."""
    if kind == "boolean":
        return Reading([BOOLEANS.get(word.lower()) for word in words], ColumnFormat(), 0)
    reading = (read_numbers if kind == "number" else read_dates)(words, hints, learned)
    if name and reading.doubtful:
        raise ValueError(f"Column {name!r} holds {reading.doubtful!r}, {IN_DOUBT[kind]}.")
    return reading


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


def plain_value(value: Any) -> Any:
    return value.item() if isinstance(value, np.number | np.bool_ | np.str_) else value


def _is_missing(value: Any) -> bool:
    """None, NaN, NaT or pandas' NA, of which the last three do not equal themselves."""
    return value is None or not (
        isinstance(value, CONTAINERS) or plain_value(value == value) is True
    )


def _pandas_types(name: str) -> tuple[type, ...]:
    return (getattr(sys.modules["pandas"], name),) if "pandas" in sys.modules else ()


def kind_of(value_type: type) -> str:
    if issubclass(value_type, bool | np.bool_):
        return "boolean"
    if issubclass(value_type, Real | Decimal | datetime.timedelta | datetime.time):
        return "number"
    if issubclass(value_type, (datetime.date, np.datetime64, *_pandas_types("Period"))):
        return "date"
    is_name = issubclass(value_type, (*NAME_TYPES, *ADDRESS_TYPES, *_pandas_types("Interval")))
    return "text" if is_name else "other"


def _read_as(
    kind: str, objects: Sequence[Any], learned: ColumnFormat, name: str = ""
) -> tuple[list[float | None], ColumnFormat]:
    """Each object's number, or None if it is not of that type; and the format of the text."""
    words = [one for one in objects if isinstance(one, str) and not is_missing_word(one)]
    texts = {word: word.strip() for word in words}
    # What `fit` left open is not taken from the other rows.
    mark, order = learned.decimal_mark or ".", learned.date_order or "unknown"
    fixed = replace(learned, decimal_mark=mark, date_order=order)
    reading = read_words(kind, list(texts.values()), Hints(), fixed, name)
    spelt = dict(zip(texts, reading.values, strict=True))
    numbers: list[float | None] = []
    for one in objects:
        if isinstance(one, str):
            value = spelt.get(one, math.nan)
        else:
            own = kind_of(type(one))
            value = one if own == kind or {own, kind} == {"number", "boolean"} else None
        numbers.append(None if value is None else number_of(value))
    return numbers, reading.format


def microseconds(times: Any) -> Any:
    """The microseconds in NumPy's durations, or from 1970 to its dates. NaT becomes NaN."""
    spans = times - np.datetime64(0, "us") if times.dtype.kind == "M" else times
    return spans.astype("timedelta64[us]") / np.timedelta64(1, "us")


def number_of(value: Any) -> float:
    """Times are microseconds. A date without a zone is taken as UTC, and a period as its start."""
    if isinstance(value, np.datetime64 | np.timedelta64):
        return float(microseconds(value))
    if isinstance(value, _pandas_types("Period")):
        value = value.start_time  # type: ignore[attr-defined]
    if isinstance(value, datetime.time):
        value = datetime.datetime.combine(EPOCH, value)
    if isinstance(value, datetime.date):
        if not isinstance(value, datetime.datetime):
            value = datetime.datetime.combine(value, datetime.time())
        value = (value if value.tzinfo else value.replace(tzinfo=datetime.UTC)) - EPOCH
    return float(value / MICROSECOND if isinstance(value, datetime.timedelta) else value)
