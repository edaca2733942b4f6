"""Gives each column one of the model's types, and reads its values as that type."""

import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime

import pyarrow as pa
import pyarrow.compute as pc

from ..messages import quoted
from .tables import Column, first_index

ARROW_TYPES = {
    "number": pa.float64(),
    "boolean": pa.bool_(),
    "date": pa.timestamp("us"),
    "text": pa.large_string(),
}
# In a text column these stay categories, since NA may be North America.
MISSING_WORDS = ["na", "n/a", "#n/a", "nan", "nat", "null", "none", "?", "-", ".", "\\n"]
BOOLEANS = {"true": True, "false": False, "1": True, "0": False}
NUMBER = r"(?i)^[+-]?((\d+\.?\d*|\.\d+)(e[+-]?\d+)?|inf|infinity)$"
# Written for people: 1,234.5, $12, (3.5), 40 %.
DECORATED_NUMBER = (
    r"^[-+(\p{Sc}\pZ\x{2212}\x{2013}]*\d+([,.'\pZ\x{2019}]\d\d\d)*([.,]\d+)?[-%)\p{Sc}\pZ]*$"
)
MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
LOCAL_DATE = (
    rf"(?i)^(\d\d?/\d\d?/\d\d(\d\d)?|\d\d?[-.]\d\d?[-.]\d{{4}}|\d{{4}}[-/.]\d\d?[-/.]\d\d?"
    rf"|\d\d?[- ]{MONTH}[- ]\d+|{MONTH} \d\d?,? \d{{4}})([ ,T].*)?$"
)
# With this many different numbers or dates for each other value, the others are taken for slips.
VALUES_PER_SLIP = 5


@dataclass(frozen=True)
class Notation:
    decimal_comma: bool = False
    date_format: str | None = None


def choose_type(column: Column, notation: Notation) -> str:
    """A column of mostly numbers or dates has that type, so that `read_as` names its slips."""
    if column.is_typed:
        return _declared_type(column)
    words = without_missing_words(pc.unique(column.values)).drop_null()
    if not len(words):
        return "number"
    if set(pc.utf8_lower(words.slice(0, 8)).to_pylist()) <= {"true", "false"}:
        return "boolean"
    if notation.date_format and not _dates(words, notation).null_count:
        return "date"
    numbers = pc.or_(_numbers(words, notation).is_valid(), _matches(words, DECORATED_NUMBER))
    if _are_most(numbers):
        return "number"
    dates = pc.or_(_dates(words, notation).is_valid(), _matches(words, LOCAL_DATE))
    return "date" if _are_most(dates) else "text"


def read_as(column: Column, kind: str, notation: Notation, advice: str = "") -> pa.Array:
    """`advice` is one more way out, for the message about a value that is not of this type."""
    if column.values.null_count == len(column.values):
        return pa.nulls(len(column.values), ARROW_TYPES[kind])
    if _declared_type(column) == kind:
        return column.values.cast(ARROW_TYPES[kind], safe=False)
    words = column.values.cast(pa.large_string())
    if kind == "text":
        return words
    distinct = words.dictionary_encode()
    known = without_missing_words(distinct.dictionary)
    values = {"number": _numbers, "boolean": _booleans, "date": _dates}[kind](known, notation)
    slips = pc.and_(known.is_valid(), values.is_null()).take(distinct.indices)
    if (index := first_index(slips)) >= 0:
        word = words[index].as_py()
        raise ValueError(
            f"{column.place(index)}: {quoted(word)} is not a {kind}."
            f" {_how_to_write(kind, word, notation)} {advice}".rstrip()
        )
    return values.take(distinct.indices)


def without_missing_words(words: pa.Array) -> pa.Array:
    return pc.if_else(pc.is_in(pc.utf8_lower(words), pa.array(MISSING_WORDS)), None, words)


def _declared_type(column: Column) -> str:
    dtype, types = column.values.type, pa.types
    if types.is_integer(dtype) or types.is_floating(dtype) or types.is_decimal(dtype):
        return "number"
    if types.is_boolean(dtype):
        return "boolean"
    if types.is_date(dtype) or types.is_timestamp(dtype):
        return "date"
    if types.is_string(dtype) or types.is_large_string(dtype):
        return "text"
    raise ValueError(
        f"{column.path}: column {column.name!r} holds {dtype}, not numbers, booleans, dates or"
        " text. Convert it, or fit with --ignore."
    )


def _matches(words: pa.Array, pattern: str) -> pa.Array:
    return pc.match_substring_regex(words, pattern)


def _are_most(mask: pa.Array) -> bool:
    return bool(mask.true_count >= VALUES_PER_SLIP * mask.false_count)


def _numbers(words: pa.Array, notation: Notation) -> pa.Array:
    if notation.decimal_comma:
        # A point may then group thousands, so it must not pass for a decimal one.
        words = pc.replace_substring(pc.replace_substring(words, ".", " "), ",", ".")
    return pc.if_else(_matches(words, NUMBER), words, None).cast(pa.float64())


def _booleans(words: pa.Array, _: Notation) -> pa.Array:
    return pa.array(map(BOOLEANS.get, pc.utf8_lower(words).to_pylist()), pa.bool_())


def _dates(words: pa.Array, notation: Notation) -> pa.Array:
    """Times with an offset become UTC."""
    return pa.array(
        [word and _date(word, notation.date_format) for word in words.to_pylist()],
        ARROW_TYPES["date"],
    )


def _date(word: str, date_format: str | None) -> datetime | None:
    if date_format is not None:
        with suppress(ValueError):
            return datetime.strptime(word, date_format)
    with suppress(ValueError):
        return datetime.fromisoformat(word)
    return None


def _how_to_write(kind: str, word: str, notation: Notation) -> str:
    if kind == "boolean":
        return "Write true or false."
    if kind == "date":
        return "Write it as 2024-12-31, or give its form, as in --date-format '%d/%m/%Y'."
    if notation.decimal_comma:
        return "With --decimal-comma, write numbers as -1234,5 and leave missing ones empty."
    if re.fullmatch(NUMBER, word.replace(",", ".")):
        return "If its comma is a decimal one, give --decimal-comma; if not, remove it."
    return "Write numbers as -1234.5, and leave missing ones empty."
