"""Reads numbers as people write them: 7,039.43, 7.039,43, $12, (3.5), 26 %, 42 kg and 10:30."""

import math
import re
import unicodedata
import warnings
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..core.spellings import VALUES_PER_SLIP, plain_number
from .dates import time_of_day
from .formats import ColumnFormat, Hints, Reading

PARTS = re.compile(
    r"([^\d.,]{0,8}|(?:Rs|kr)\.[^\d.,]{0,6})([.,]?\d(?:[\d.,'\u2019 ]*\d)?[.,]?)"
    r"(?:(?<=[.,])[-\u2013])?([eE][-+]?\d+|)([^\d.,][^,]{0,11}|)",
    re.ASCII,
)
# For each decimal mark, the digits that may go with it. Indian numbers have groups of two.
DIGITS = {
    mark: re.compile(rf"(?:\d*|[1-9]\d{{0,2}}({gap})(?:\d{{2,3}}\1)*\d{{3}})([{mark}]\d*)?")
    for mark, gap in ((".", "[,'\u2019 ]"), (",", "[.'\u2019 ]"))
}
PLAIN_DIGITS = {".": str.maketrans("", "", ",'\u2019 "), ",": str.maketrans(",", ".", ".'\u2019 ")}
MINUS_SIGNS = "-\N{MINUS SIGN}\N{EN DASH}"
CURRENCIES = {"USD": "$", "EUR": "€", "GBP": "£", "JPY": "¥", "INR": "₹"}
CURRENCY_CODES = {*CURRENCIES, "CHF", "CAD", "AUD", "CNY", "SEK", "NOK", "DKK", "PLN", "BRL", "KR"}
CURRENCY_CODES |= {"MXN", "NZD", "SGD", "HKD", "ZAR", "KRW", "RUB", "TRY", "CZK", "AED", "RS"}
UNIT = re.compile(r"(?:[^\W\d_]|[%‰°/\"]){1,10}[23.]?|[$€£]/\w+")
TIME_OF_DAY = "hh:mm"
MAGNITUDES = {"k": 1e3, "K": 1e3, "m": 1e6, "M": 1e6, "B": 1e9, "bn": 1e9}
# Telephone numbers, IP addresses and months, which would pass for numbers.
NO_NUMBER = re.compile(r"\+\d+ \d{3} \d{3} .*|\d{1,3}(\.\d{3}){3}|(0[1-9]|1[012])\.(19|20)\d\d")
CODE = re.compile(r"\d+(\.(0|[1-9]\d?))?")  # such as 007, or the version 3.10
MAX_MIXED_UNITS = 3  # more are taken for the letters of codes, such as the seats 12A to 12F
MAX_FRACTION = 1.5  # a column that reaches no further is taken to hold fractions, not per cent


class Number(NamedTuple):
    """One word's value with each decimal mark that it allows, and its unit."""

    by_mark: dict[str, float]
    unit: str = ""


def read_numbers(words: Sequence[str], hints: Hints, learned: ColumnFormat) -> Reading:
    """Reads a column's distinct words, which must share one decimal mark and one unit."""
    numbers = list(map(_parse, words))
    counts = Counter(
        one.unit for word, one in zip(words, numbers, strict=True) if one.by_mark and word != "0"
    )
    # A currency's sign is the only unit that may be left off.
    named = next((unit for unit, _ in counts.most_common() if unit), "")
    unit = named if _is_currency(named) else max(counts, key=counts.__getitem__, default="")
    allowed = (unit, "") if _is_currency(unit) else (unit,)
    alike = [
        by_mark if own in allowed or {0, math.inf} & set(map(abs, by_mark.values())) else {}
        for by_mark, own in numbers
    ]
    mark, doubtful = _choose_mark(words, numbers, hints, learned)
    values = [by_mark.get(mark or ".") for by_mark in alike]
    n_alike = sum(map(bool, alike))
    if len(counts) <= MAX_MIXED_UNITS and min(counts.values(), default=0) >= VALUES_PER_SLIP:
        n_alike = max(n_alike, counts.total())  # such as kg beside g, which is an error to name
    largest = max((abs(value) for value in values if value is not None), default=0.0)
    n_alike = 0 if _are_names(words, unit, n_alike) else n_alike
    return Reading(values, ColumnFormat(mark, unit, largest), n_alike, doubtful)


def shown_decimal_mark(words: Iterable[str]) -> str:
    """The decimal mark that the words show beyond doubt, or "" if they show none or both."""
    shown = {mark for one in map(_parse, words) if len(one.by_mark) == 1 for mark in one.by_mark}
    return shown.pop() if len(shown) == 1 else ""


def merged_codes(words: Iterable[str]) -> tuple[str, str] | None:
    """Two codes that would become one number, such as 3.1 and 3.10, if all words are codes."""
    spellings: dict[float, str] = {}
    pair = None
    for word in words:
        if not CODE.fullmatch(word):
            return None
        first = spellings.setdefault(float(word), word)
        if first.removesuffix(".0") != word.removesuffix(".0"):
            pair = pair or (first, word)
    return pair


def are_long_codes(values: NDArray[Any]) -> bool:
    """Whether these are integers that repeat, as codes do, and that floats would not keep apart."""
    return has_long_integers(values) and are_repeated_codes(np.unique(values), len(values))


def has_long_integers(values: NDArray[Any]) -> bool:
    """Whether these are integers, of which some are too long for a float."""
    is_integer = values.dtype.kind in "iu"
    return is_integer and bool(max(-int(values.min(initial=0)), values.max(initial=0)) > 2**53)


def are_repeated_codes(distinct: Collection[Any], n_rows: float) -> bool:
    """Is `are_long_codes`, given the distinct integers of so many rows, or their spellings."""
    return len(np.unique(np.asarray(distinct, float))) < len(distinct) <= n_rows / 2


def in_learned_unit(values: Any, found: ColumnFormat, learned: ColumnFormat, name: str) -> Any:
    """Converts an array between per cent and fractions. Any other change of unit is an error."""
    unit, known = found.unit, learned.unit
    if unit == known or not found.largest:
        return values
    is_scaled = TIME_OF_DAY in (unit, known) or (unit in MAGNITUDES and unit != "m")
    if (unit and known) or (is_scaled and learned.largest < math.inf):
        now, then = (repr(one) if one else "plain numbers" for one in (unit, known))
        raise ValueError(
            f"Column {name!r} is in {now}, but the model learned it in {then}. Convert it."
        )
    if unit == "%":
        divisor = 100.0 if learned.largest <= MAX_FRACTION else 1.0
        message = f"{name!r} had no % in training, so 50% is read as {50 / divisor:g}."
        warnings.warn(message, stacklevel=2)
        return values / divisor
    if known != "%":
        return values
    may_be_fractions = learned.largest > MAX_FRACTION and ((values != 0) & (abs(values) <= 1)).any()
    if may_be_fractions and found.largest > min(1, learned.largest * MAX_FRACTION / 100):
        raise ValueError(
            f"Column {name!r} had % in training, and now has numbers that may be fractions or per"
            " cent. Write them with %."
        )
    factor = 100.0 if may_be_fractions else 1.0
    warnings.warn(f"{name!r} had % in training, so {50 / factor:g} is read as 50%.", stacklevel=2)
    return values * factor


def _parse(word: str) -> Number:
    if word.isascii() and word.isdigit():
        return Number(dict.fromkeys(DIGITS, float(word)))
    # NFKC narrows wide digits and spaces, but would make 102 of 10².
    if not word.isascii() and not re.search(r"\d[²³]", word):
        word = unicodedata.normalize("NFKC", word)
    if word.startswith('="') and word.endswith('"'):  # exports write this to keep leading zeros
        word = word[2:-1]
    if ":" in word and (microseconds := time_of_day(word)) is not None:
        return Number(dict.fromkeys(DIGITS, microseconds), TIME_OF_DAY)
    if not (parts := PARTS.fullmatch(word)):
        infinity = plain_number(word)
        return Number({} if infinity is None else dict.fromkeys(DIGITS, infinity))
    front, digits, exponent, back = parts.groups()
    factor, unit = _read_affixes(front, back)
    by_mark = {
        mark: float(digits.translate(PLAIN_DIGITS[mark]) + exponent) * factor
        for mark, pattern in DIGITS.items()
        if factor and pattern.fullmatch(digits)
    }
    if exponent and len(set(by_mark.values())) > 1:  # nobody groups the thousands of 1.234e5
        by_mark = {mark: value for mark, value in by_mark.items() if mark in digits}
    return Number(by_mark, unit)


def _choose_mark(
    words: Sequence[str], numbers: list[Number], hints: Hints, learned: ColumnFormat
) -> tuple[str, str | None]:
    """The column's decimal mark, and a word whose mark may as well group thousands."""
    points, commas = (sum(mark in one.by_mark for one in numbers) for mark in ".,")
    own = "" if points == commas else "." if points > commas else ","
    shown = own or hints.decimal_mark
    pairs = zip(words, numbers, strict=True)
    either = [word for word, one in pairs if len(set(one.by_mark.values())) > 1]
    if hints.given_mark or not either:
        return hints.given_mark or shown, None
    if learned.decimal_mark:  # other rows may contradict it, but never change a value
        return learned.decimal_mark, either[0] if shown not in ("", learned.decimal_mark) else None
    if own or shown == ",":
        return shown, None
    if any("," in word for word in either):
        return ".", None if shown else either[0]
    # A program that writes 2.480 for a fraction would write 500 as 500.000.
    has_whole = any(re.fullmatch(r"[^\d.]*[1-9][^.]*", word) for word in words)
    is_uneven = has_whole and any(re.search(r"\.\d\d0", word) for word in either)
    return ".", either[0] if is_uneven or (not shown and hints.delimiter == ";") else None


def _are_names(words: Sequence[str], unit: str, n_alike: int) -> bool:
    """Whether words that can be read as numbers are more likely names, such as 3G or 1st."""
    if len(words) > 1 and all(map(NO_NUMBER.fullmatch, words)):
        return True
    is_lone_capital = len(unit) == 1 and unit.isupper() and unit not in MAGNITUDES
    is_unusual = unit.isalpha() and unit not in ("kg", "cm", "km", "lb")
    is_suspect = is_unusual and (is_lone_capital or n_alike < VALUES_PER_SLIP)
    return is_suspect and all(len(word.split()) == 1 for word in words)


@lru_cache(2**10)
def _read_affixes(front: str, back: str) -> tuple[float, str]:
    """The factor and the unit that stand around digits. The factor is 0 if they are no unit."""
    is_bracketed = "(" in front and ")" in back
    if is_bracketed:
        front, back = front.replace("(", "", 1), back.replace(")", "", 1)
    before = "".join(front.replace(".", "").split()).strip(f"+{MINUS_SIGNS}")
    after = "".join(back.split()).strip(MINUS_SIGNS)
    n_minuses = sum(sign in MINUS_SIGNS for sign in front + back) + is_bracketed
    factor = 1.0 - 2 * n_minuses
    if _is_currency(before) and after in MAGNITUDES:
        factor, after = factor * MAGNITUDES[after], ""
    is_valid = not before or (not after and (before == "%" or _is_currency(before)))
    is_valid &= not after or _is_currency(after) or bool(UNIT.fullmatch(after) and "-" not in back)
    return (factor, _usual_spelling(before + after)) if is_valid and n_minuses < 2 else (0.0, "")


def _usual_spelling(unit: str) -> str:
    """Drops a plural and capitals, except where the capital tells mega from milli."""
    if _is_currency(unit):
        return CURRENCIES.get(unit.upper(), unit.upper())
    unit = unit.removesuffix(".")
    unit = unit.removesuffix("s") if len(unit) > 2 and "/" not in unit else unit
    return unit.lower() if unit.isalpha() and unit[0] not in "mM" and len(unit) > 1 else unit


def _is_currency(text: str) -> bool:
    is_symbol = len(text) <= 3 and unicodedata.category(text[-1:] or " ") == "Sc"
    return is_symbol or text.upper() in CURRENCY_CODES
