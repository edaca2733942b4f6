"""Reads a CSV or Parquet file into Arrow columns. Those of a CSV file stay text.

DuckDB reads both. Arrow's own CSV reader takes all rows after an unclosed quote for one cell.
"""

import glob
import re
from collections import Counter
from collections.abc import Collection, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from difflib import get_close_matches
from functools import reduce
from pathlib import Path
from typing import Any

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from ..messages import counted, listed, quoted, warn
from .header import find_header
from .paths import is_compressed, is_npz, is_parquet

OFFLINE = {"autoinstall_known_extensions": False, "autoload_known_extensions": False}
CSV_QUERY = """
    FROM read_csv(
        $path, auto_detect = false, columns = $columns, header = true, skip = $skip,
        delim = $delimiter, new_line = $line_end, quote = '"', escape = '"',
        compression = $compression, hive_partitioning = false
    )
"""
PARQUET_QUERY = "FROM read_parquet($path, hive_partitioning = false)"
# What pandas calls an index that has no name.
PANDAS_INDEX = re.compile(r"__index_level_\d+__")


@dataclass(frozen=True)
class Column:
    path: Path
    name: str
    values: pa.Array
    rows: NDArray[np.intp]  # each value's row in the file, from 1 below the header

    @property
    def is_typed(self) -> bool:
        """Whether the file stores a type for it, as CSV does not."""
        return is_parquet(self.path) or is_npz(self.path)

    def place(self, index: int) -> str:
        return f"{self.path}, row {self.rows[index]:,} of {self.name!r}"


def read_table(path: Path, wanted: Collection[str]) -> list[Column]:
    """All the file's columns, of which `wanted` must each be there once."""
    columns = _read_parquet(path, wanted) if is_parquet(path) else _read_csv(path, wanted)
    if not columns or not len(columns[0].values):
        raise ValueError(f"{path} has no rows of data.")
    return columns


def check_distinct(path: Path, names: Sequence[str]) -> None:
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise ValueError(f"{path} has more than one column named {listed(repeated)}.")


def first_index(mask: pa.Array) -> int:
    return int(pc.index(mask, True).as_py())


def _check_names(path: Path, names: list[str], wanted: Collection[str]) -> None:
    present, needed = set(names), set(wanted)
    if missing := [name for name in wanted if name not in present]:
        hint = "" if is_parquet(path) or present & needed else " Does it have a header line?"
        by_lower = {name.lower(): name for name in names if name not in needed}
        if close := get_close_matches(missing[0].lower(), by_lower, n=1, cutoff=0.75):
            hint = f" Is {quoted(by_lower[close[0]])} meant? Names must match exactly."
        raise ValueError(
            f"{path} has no column {listed(missing)}. It has {listed(names, most=30)}.{hint}"
        )
    check_distinct(path, [name for name in names if name in needed])


def _read_parquet(path: Path, wanted: Collection[str]) -> list[Column]:
    table = _query(path, PARQUET_QUERY)
    names, rows = [name.strip() for name in table.column_names], np.arange(len(table)) + 1
    _check_names(path, names, wanted)
    return [
        Column(path, name, values.combine_chunks(), rows)
        for name, values in zip(names, table.columns, strict=True)
        if name in wanted or not PANDAS_INDEX.fullmatch(name)
    ]


def _read_csv(path: Path, wanted: Collection[str]) -> list[Column]:
    header = find_header(path, wanted)
    _check_names(path, header.names, wanted)
    table = _query(
        path,
        CSV_QUERY,
        columns={str(index): "VARCHAR" for index in range(len(header.names))},
        skip=header.rows_above,
        delimiter=header.delimiter,
        line_end=header.line_end.encode("unicode_escape").decode(),
        compression="gzip" if is_compressed(path) else "none",
    )
    cells = [_trimmed(values.combine_chunks()) for values in table.columns]
    filled = reduce(pc.or_, map(pc.is_valid, cells))
    rows = np.flatnonzero(filled.to_numpy(zero_copy_only=False)) + 1
    # Predictions below a row that is left out no longer line up with the file.
    if len(rows) and (gaps := int(rows[-1]) - len(rows)):
        warn(f"Left out {counted(gaps, 'empty row')} of {path}.")
    columns = [
        Column(path, name, values.filter(filled), rows)
        for name, values in zip(header.names, cells, strict=True)
        if name or values.null_count < len(values)
    ]
    _refuse_second_header([column for column in columns if column.name])
    return columns


def _trimmed(cells: pa.Array) -> pa.Array:
    cells = pc.utf8_trim_whitespace(cells)
    return pc.if_else(pc.equal(cells, ""), None, cells)


def _refuse_second_header(columns: list[Column]) -> None:
    # Names such as 0, 1, 2 could be a row of data too.
    if len(columns) < 2 or all(column.name.isdigit() for column in columns):
        return
    repeats = reduce(pc.and_, (pc.equal(column.values, column.name) for column in columns))
    if (index := first_index(repeats)) >= 0:
        raise ValueError(f"{columns[0].path}, row {columns[0].rows[index]:,}, repeats the header.")


def _query(path: Path, query: str, **parameters: Any) -> pa.Table:
    # DuckDB reads a path as a pattern, and a relative one perhaps as an address.
    parameters["path"] = glob.escape(str(path.absolute()))
    config: dict[str, Any] = {**OFFLINE, "arrow_large_buffer_size": True}
    # DuckDB may not notice Ctrl-C until its query ends, so this thread stays free to stop it.
    with duckdb.connect(config=config) as connection, ThreadPoolExecutor(1) as pool:
        connection.execute("SET enable_progress_bar = false")
        try:
            reading = pool.submit(lambda: connection.sql(query, params=parameters).to_arrow_table())
            return reading.result()
        except duckdb.Error as error:
            raise ValueError(f"Cannot read {path}. {_explain(str(error))}") from None
        except KeyboardInterrupt:
            connection.interrupt()
            raise


def _explain(message: str) -> str:
    """DuckDB's cause, without its advice on options that this command does not have."""
    if "state machine reached an invalid state" in message:
        return "It mixes Windows and Unix line ends, or has a stray quote."
    line = re.search(r"CSV Error on Line: (\d+)", message)
    if line is None:
        return message.splitlines()[0]
    if re.search(r"Original Line: \s+\nExpected Number", message):
        return f"Line {line[1]} holds only spaces. Remove them."
    if widths := re.search(r"Expected Number of Columns: (\d+) Found: (\d+)", message):
        more = "more" if int(widths[2]) > int(widths[1]) else "fewer"
        return f"Line {line[1]} has {more} fields than the header's {widths[1]}."
    causes = {
        "unterminated quote": "has a quote that does not close at the end of its field",
        "not utf-8 encoded": 'is not UTF-8 text. Save the file as "CSV UTF-8"',
        "Maximum line size": "is longer than 2 MB. Use .parquet or .npz",
    }
    cause = next((cause for sign, cause in causes.items() if sign in message), "is not valid CSV")
    return f"Line {line[1]} {cause}."
