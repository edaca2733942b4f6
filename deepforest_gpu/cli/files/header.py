"""Finds a CSV file's header and delimiter by the column names that the command needs.

DuckDB's own guess takes a file with a title or a ragged row for one column, or skips rows unasked.
"""

import csv
import gzip
import zlib
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from .paths import is_compressed

DELIMITERS = ",;\t|"
LINES_SEARCHED = 100


@dataclass(frozen=True)
class Header:
    names: list[str]
    delimiter: str
    line_end: str
    rows_above: int


def find_header(path: Path, wanted: Collection[str]) -> Header:
    """The first row that holds the most of the wanted names; failing that, the fullest row."""
    lines, wanted = _first_lines(path), set(wanted)

    def rank(header: Header) -> tuple[int, int]:
        found, filled = len(set(header.names).intersection(wanted)), sum(map(bool, header.names))
        # A title can be a column's name too, but it stands alone.
        return found, min(filled, 2) if found else filled

    rows = [row for delimiter in DELIMITERS for row in _rows(lines, delimiter) if any(row.names)]
    if not "".join(lines).strip(DELIMITERS + " \r\n") or not rows:
        raise ValueError(f"{path} is empty.")
    header = max(rows, key=rank)
    # DuckDB would skip such a file whole, as if it were all title.
    above = islice(_rows(lines, header.delimiter), header.rows_above)
    if any(row.line_end != header.line_end for row in above):
        raise ValueError(f"{path} mixes Windows and Unix line ends.")
    return header


def _first_lines(path: Path) -> list[str]:
    open_file = gzip.open if is_compressed(path) else open
    try:
        with open_file(path, "rt", encoding="utf-8-sig", newline="") as file:
            return list(islice(file, LINES_SEARCHED))
    except UnicodeDecodeError:
        raise ValueError(
            f'{path} is not UTF-8 text. Save it as "CSV UTF-8", or as .parquet or .npz.'
        ) from None
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise ValueError(f"{path} is not a whole gzip file: {error}.") from None


def _rows(lines: list[str], delimiter: str) -> Iterator[Header]:
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    try:
        for rows_above, cells in enumerate(reader):
            line = lines[reader.line_num - 1]
            line_end = line[len(line.rstrip("\r\n")) :] or "\n"
            yield Header([cell.strip() for cell in cells], delimiter, line_end, rows_above)
    except csv.Error:
        return  # a field too long for Python's reader is no name
