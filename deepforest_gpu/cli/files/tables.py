"""Reads a CSV file, a workbook or a Parquet file into Arrow columns. Only Parquet's have types."""

from collections.abc import Collection, Sequence
from difflib import get_close_matches
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...core.spellings import loosely
from ...inputs import Hints
from ...inputs.column_types import WORDS_SAMPLED
from ...inputs.dates import shown_date_order
from ...inputs.numbers import shown_decimal_mark
from ..messages import listed, quoted
from ..options import FileOptions
from .column import Column
from .csv_files import read_csv
from .grid import Grid
from .other_rows import data_rows
from .parquet import PANDAS_INDEX, open_parquet, plain_values
from .paths import format_of
from .workbooks import UNCALCULATED, read_workbook

CELLS_INSPECTED = 20_000


def read_table(
    path: Path,
    wanted: Collection[str],
    options: FileOptions,
    categories: Collection[str] = (),
    is_labelled: bool = True,
) -> list[Column]:
    """All the file's columns. Each of `wanted` must be there, and gets that spelling.

    A word among `categories`, which a model knows, never marks its row as a total or a footer.
    If `is_labelled`, each row needs a target or an ID, so empty rows are left out.
    """
    if format_of(path) == "parquet":
        columns = _read_parquet(path, wanted)
    else:
        read_grid = read_workbook if format_of(path) == "workbook" else read_csv
        grid = read_grid(path, wanted, options)
        columns = _text_columns(path, grid, wanted, options)
        rows = data_rows(columns, grid, categories, is_labelled)
        columns = columns if len(rows) == len(grid.table) else [one.take(rows) for one in columns]
        columns = [one for one in columns if one.name or one.values.null_count < len(rows)]
    if not columns or not len(columns[0].values):
        raise ValueError(f"{path} has no rows of data.")
    return columns


def columns_by_name(columns: Sequence[Column]) -> dict[str, Column]:
    """The columns that will be used. Each needs a name of its own, and values that were saved."""
    named: dict[str, Column] = {}
    for column in columns:
        if named.setdefault(column.name, column) is not column and column.name:
            raise ValueError(f"{column.path} has more than one column named {quoted(column.name)}.")
        is_sheet = format_of(column.path) == "workbook"
        if is_sheet and (row := column.values.index(UNCALCULATED).as_py()) >= 0:
            raise ValueError(
                f"{column.place(row)}: the formula was never calculated. Open the workbook in a"
                " spreadsheet, recalculate it and save it."
            )
    return named


def matched_names(path: Path, names: list[str], wanted: Collection[str]) -> list[str]:
    """Respells the names that differ from wanted ones only in case, and refuses any absent one."""
    present, needed = set(names), set(wanted)
    absent = {loosely(name): name for name in wanted if name not in present}
    names = [name if name in needed else absent.get(loosely(name), name) for name in names]
    present = set(names)
    if missing := [name for name in wanted if name not in present]:
        has_header = format_of(path) == "parquet" or path.is_dir() or present & needed
        hint = "" if has_header else " Does it have a header line?"
        by_lower = {name.lower(): name for name in names if name not in needed}
        if close := get_close_matches(missing[0].lower(), by_lower, n=1, cutoff=0.75):
            hint = f" Is {quoted(by_lower[close[0]])} meant?"
        raise ValueError(
            f"{path} has no column {listed(missing)}. It has {listed(names, most=30)}.{hint}"
        )
    return names


def _read_parquet(path: Path, wanted: Collection[str]) -> list[Column]:
    with open_parquet(path) as file:
        table = file.read()
    names = matched_names(path, [name.strip() for name in table.column_names], wanted)
    rows = np.arange(len(table)) + 1
    return [
        Column(path, name, plain_values(values), rows)
        for name, values in zip(names, table.columns, strict=True)
        if not PANDAS_INDEX.fullmatch(name) or name in wanted
    ]


def _text_columns(
    path: Path, grid: Grid, wanted: Collection[str], options: FileOptions
) -> list[Column]:
    names = matched_names(path, grid.names, wanted)
    arrays = [_trimmed(one.combine_chunks()) for one in grid.table.columns]
    first = pa.concat_arrays([one[: CELLS_INSPECTED // len(names) + 1] for one in arrays])
    mark = shown_decimal_mark([*_some_with(first, "[.]"), *_some_with(first, ",")])
    order = shown_date_order(_some_with(first, r"^\d\d?[-/.]\d\d?[-/.]"))
    # A workbook's numbers are written out with points. Between commas, "1,2" is as likely a list.
    mark = "." if not grid.delimiter else "" if mark == grid.delimiter else mark
    hints = Hints(grid.delimiter, mark, order, options.decimal_mark, options.date_format or "")
    rows = np.arange(len(grid.table)) + 1
    named = zip(names, arrays, strict=True)
    return [Column(path, name, one, rows, is_typed=False, hints=hints) for name, one in named]


def _some_with(cells: pa.Array, pattern: str) -> list[str]:
    """An even sample of the cells in which the pattern is found."""
    words = cells.filter(pc.match_substring_regex(cells, pattern))
    return list(words[:: 1 + len(words) // WORDS_SAMPLED].to_pylist())


def _trimmed(cells: pa.Array) -> pa.Array:
    """Strips the spaces around each cell, and makes a null of one that is then empty."""
    # Most columns are ASCII without any space, which their bytes show more quickly.
    codes = np.frombuffer(cells.buffers()[2] or b"", np.int8)
    words = cells if codes.min(initial=127) > ord(" ") else pc.utf8_trim_whitespace(cells)
    is_empty = pc.equal(words, "")
    return pc.if_else(is_empty, None, words) if is_empty.true_count else words
