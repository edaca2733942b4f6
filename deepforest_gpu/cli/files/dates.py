"""Reads dates as people write them. A column has one order of day, month and year."""

import re
from contextlib import suppress
from datetime import UTC, date, datetime, time
from functools import lru_cache
from typing import NamedTuple

import pyarrow as pa

from ...utils.spellings import VALUES_PER_SLIP
from .column import matches
from .notation import Notation

DATE_TYPE = pa.timestamp("us")
MONTHS = "january february march april may june july august september october november december"
MONTH = "|".join(f"{name}|{name[:3]}" for name in MONTHS.split()) + "|sept"
TIME = r"(\d\d?):(\d\d)(?::(\d\d)([.,]\d+)?)?\s?([ap])?(?:\.?m\.?)?\s?(z|utc|gmt|[-+]\d\d:?\d\d)?"
WITH_TIME = re.compile(rf"(.*?)(?:(?:,?\s+(?:at\s)?|t){TIME})?")
ORNAMENTS = re.compile(r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*\b|(?<=\d)(st|nd|rd|th)\b|\bof\b")
LOOKS_LIKE = rf"(?i)^\d+[-/.] ?\d|^(19|20)\d{{6}}|\d{{4}}-w|\b({MONTH})\b.*\d|\d.*\b({MONTH})\b"
# Each is one way to read a column. Its forms cannot be mistaken for each other.
ORDERS = {
    "day": ("%d %m %Y", "%d %m %y"),
    "month": ("%m %d %Y", "%m %d %y"),
    "year": ("%y %m %d",),
}
CLEAR_FORMS = (
    "%Y %m %d",
    "%d %b %Y",
    "%b %d %Y",
    "%d %b %y",
    "%b %d %y",
    "%Y %b %d",
    "%b %Y",
    "%b %y",
)


class Dates(NamedTuple):
    values: pa.Array  # null where a word is no date
    are_most: bool  # whether the words are dates, but for any slips
    doubtful: int = -1  # a word whose day and month could be either way round


def read_dates(words: pa.Array, notation: Notation) -> Dates:
    """`words` are a column's distinct values, with null for a missing one. Times become UTC."""
    n_words = len(words) - words.null_count
    if not notation.date_format and 2 * matches(words, LOOKS_LIKE).true_count < n_words:
        return Dates(pa.nulls(len(words), DATE_TYPE), False)
    texts = words.to_pylist()
    clear = [text and _in_one_form(text, notation.date_format) for text in texts]
    readings = {
        order: [
            known or (text and _spelt(text, forms))
            for known, text in zip(clear, texts, strict=True)
        ]
        for order, forms in ORDERS.items()
    }
    if notation.date_format and any(clear):  # the other order would be a slip
        readings = dict.fromkeys(ORDERS, clear)
    if not any(
        re.match(r"\d\d-", text)
        for known, text in zip(clear, texts, strict=True)
        if text and not known
    ):
        del readings["year"]  # two digits of a year come first only with dashes
    counts = {order: sum(map(bool, dates)) for order, dates in readings.items()}
    best, *equals = (readings[order] for order in counts if counts[order] == max(counts.values()))
    differing = (index for other in equals for index, one in enumerate(other) if one != best[index])
    count = max(counts.values())
    doubtful = next(differing, -1)
    return Dates(pa.array(best, DATE_TYPE), count >= VALUES_PER_SLIP * (n_words - count), doubtful)


def _in_one_form(text: str, date_format: str | None) -> datetime | None:
    if date_format is not None:
        with suppress(ValueError):
            return _in_utc(datetime.strptime(text, date_format))
    with suppress(ValueError):
        return _in_utc(datetime.fromisoformat(text))
    return _spelt(text, CLEAR_FORMS)


def _in_utc(moment: datetime) -> datetime:
    return moment.astimezone(UTC).replace(tzinfo=None) if moment.tzinfo else moment


def _spelt(text: str, forms: tuple[str, ...]) -> datetime | None:
    found = WITH_TIME.fullmatch(text.lower())
    if not found or not (day := _day(found[1], forms)):
        return None
    hour, minute, second, fraction, half, zone = found.groups("")[1:]
    hours = int(hour or 0) % 12 + 12 * (half == "p") if half else int(hour or 0)
    zone = "Z" if zone.isalpha() else zone
    try:
        clock = time.fromisoformat(f"{hours:02}:{minute or '00'}:{second or '00'}{fraction}{zone}")
    except ValueError:
        return None
    return _in_utc(datetime.combine(day, clock))


@lru_cache(2**16)  # many times share a day
def _day(text: str, forms: tuple[str, ...]) -> date | None:
    if month := re.fullmatch(r"((?:19|20)\d\d)[-/](\d\d)|(\d\d?)[-/]((?:19|20)\d\d)", text):
        text = f"{month[1] or month[4]} {month[2] or month[3]} 1"
    parts = re.findall(r"[^-/.,\s]+", ORNAMENTS.sub("", text))
    plain = " ".join(part[:3] if re.fullmatch(MONTH, part) else part for part in parts)
    for form in forms:
        with suppress(ValueError):
            return datetime.strptime(plain, form).date()
    return None
