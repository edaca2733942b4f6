"""Finds the rows of a table that hold no sample: units, rules, totals and footers."""

import re
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from ...utils.spellings import is_missing_word, loosely
from .column import matches, without_missing_words

ROWS_INSPECTED = 200
# A number, a date or a time: it has a digit near its start, and at most one word.
VALUE = r"^[^\d]{0,5}\d[^\pL]*(\pL+[^\pL]*)?$"
RULE = r"^[-=_*:+~]+$"
SUBTOTAL = r"(?i)^(sub-?total|zwischensumme|sous-total)"
TOTAL = re.compile(
    r"(?i)\W*((grand|sub)[- ]?)?"
    r"(totals?|totaal|totale|sum|summe|gesamt\w*|average|avg|mean|count)\b.*"
)


class Cells:
    """A table's trimmed cells, row after row."""

    def __init__(self, cells: pa.Array, is_filled: NDArray[np.bool_]) -> None:
        self._cells, self.is_filled, self.width = cells, is_filled, is_filled.shape[1]

    def row(self, row: int) -> dict[int, str]:
        words = self._cells.slice(row * self.width, self.width).to_pylist()
        return {place: word for place, word in enumerate(words) if word is not None}

    def column(self, place: int, rows: NDArray[np.intp]) -> pa.Array:
        return self._cells.take(rows * self.width + place)

    def holds_values(self, place: int, rows: NDArray[np.intp]) -> bool:
        words = without_missing_words(self.column(place, rows[:ROWS_INSPECTED])).drop_null()
        return bool(len(words) and matches(words, VALUE).true_count >= 0.8 * len(words))

    def has(self, word: str, place: int, rows: NDArray[np.intp]) -> bool:
        return bool(pc.equal(self.column(place, rows), word).true_count)


def find_other_rows(
    path: Path, names: list[str], words: pa.Array, is_filled: NDArray[np.bool_]
) -> dict[int, str]:
    """What each such row looks like, by its index. A row that repeats the header is an error."""
    cells, rows, found = Cells(words, is_filled), np.flatnonzero(is_filled.any(axis=1)), {}
    firsts = words.take(rows * cells.width + is_filled[rows].argmax(axis=1))
    _refuse_second_header(path, names, cells, rows, firsts)
    for row in rows[np.asarray(matches(firsts, f"{RULE}|{SUBTOTAL}"))].tolist():
        own = list(cells.row(row).values())
        if all(re.match(RULE, word) for word in own) and max(map(len, own)) > 2:
            found[row] = "a rule"
        elif re.match(SUBTOTAL, own[0]) and len(own) < cells.width:
            found[row] = "a total"
    rows = np.setdiff1d(rows, list(found))
    while len(rows) > 1 and (what := _as_footer(cells, cells.row(rows[-1]), rows[:-1])):
        found[int(rows[-1])], rows = what, rows[:-1]
    if len(rows) > 1 and _are_units(cells, cells.row(rows[0]), rows[1:]):
        found[int(rows[0])] = "units"
    return dict(sorted(found.items()))


def _are_values(words: list[str]) -> bool:
    return bool(matches(pa.array(words, pa.large_string()), VALUE).true_count)


def _as_footer(cells: Cells, row: dict[int, str], above: NDArray[np.intp]) -> str | None:
    place, word = next(iter(row.items()))
    if _are_values([word]) or is_missing_word(word) or cells.has(word, place, above):
        return None
    is_out_of_place = cells.holds_values(place, above)
    if TOTAL.fullmatch(word) and cells.width > 1:
        # A name may begin with such a word too, so a full row needs the word alone.
        n_words = len(re.sub(r"(?i)grand|sub", "", word).split())
        if (
            is_out_of_place
            or n_words == 1
            or not cells.is_filled[above].any(axis=0).sum() <= len(row)
        ):
            return "a total"
    is_alone = len(row) == 1 and np.median(cells.is_filled[above[:ROWS_INSPECTED]].sum(axis=1)) > 1
    return "a footer" if is_alone and (is_out_of_place or re.search(r"[ :#]", word)) else None


def _are_units(cells: Cells, row: dict[int, str], below: NDArray[np.intp]) -> bool:
    """No cell is a value or a category of its column, and some stand above values."""
    words = {place: word for place, word in row.items() if not is_missing_word(word)}
    if any(re.match(r"[^\w(\[]{0,3}\d", word) and "/" not in word[:2] for word in words.values()):
        return False
    is_above_values = False
    for place, word in words.items():
        if cells.holds_values(place, below):
            if _are_values([word]) and not re.search(r"[^\W\d]\^?[23][])]?$|^[(\[]?1/", word):
                return False
            is_above_values = True
        elif cells.has(word, place, below):
            return False
    return is_above_values


def _refuse_second_header(
    path: Path, names: list[str], cells: Cells, rows: NDArray[np.intp], firsts: pa.Array
) -> None:
    named = [loosely(name) for name in names if name]
    # Names such as 0, 1, 2 could be a row of data too.
    if len(named) < 2 or all(name.isdigit() for name in named):
        return
    starts = pc.utf8_lower(pc.utf8_ltrim(firsts, "\ufeff"))
    for row in rows[np.asarray(pc.equal(starts, next(filter(None, names)).lower()))].tolist():
        if list(map(loosely, cells.row(row).values()))[1:] == named[1:]:
            raise ValueError(f"{path}, row {row + 1:,}, repeats the header.")
