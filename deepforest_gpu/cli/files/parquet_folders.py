"""Reads a folder of Parquet files as one table: whole, or some rows and columns at a time."""

from bisect import bisect_right
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import accumulate
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
import pyarrow as pa

from ..messages import counted, listed, quoted, warn
from .column import Column
from .hive import folder_columns
from .listing import list_parquet_files
from .parquet import PANDAS_INDEX, open_parquet, plain_type, plain_values
from .tables import matched_names

PIECE_VALUES = 2**23  # unless one row group has more


@dataclass(frozen=True)
class Piece:
    """Consecutive row groups of one file."""

    path: Path
    row_groups: range
    first_row: int  # in the file, from 0
    n_rows: int
    constants: dict[str, Any]  # what the names of its folders give, as Arrow scalars

    def read(self, fields: Sequence[pa.Field]) -> list[pa.Array]:
        """The values of those columns, as those types."""
        with open_parquet(self.path) as file:
            stored = {name.strip(): name for name in file.schema_arrow.names}
            names = [stored[one.name] for one in fields if one.name in stored]
            table = file.read_row_groups(self.row_groups, names)
            arrays = [
                plain_values(table[stored[one.name]])
                if one.name in stored
                else pa.repeat(self.constants[one.name], self.n_rows)
                for one in fields
            ]
            return [
                values.cast(one.type, safe=not pa.types.is_floating(one.type))
                for values, one in zip(arrays, fields, strict=True)
            ]


@dataclass(frozen=True)
class FolderColumn(Column):
    """Its `rows` count through the pieces, but a message names the file and the row in that."""

    pieces: Sequence[Piece] = field(default_factory=list)

    def place(self, index: int) -> str:
        starts = list(accumulate((piece.n_rows for piece in self.pieces), initial=1))
        piece = self.pieces[number := bisect_right(starts, self.rows[index]) - 1]
        row = piece.first_row + self.rows[index] - starts[number] + 1
        return f"{piece.path}, row {row:,} of {self.name!r}"


@dataclass(frozen=True)
class ParquetTable:
    """Some columns and rows of a folder, none of which has been read yet."""

    path: Path
    fields: dict[str, pa.Field]  # by the names that the columns are to have
    pieces: list[Piece]

    def read(self) -> list[Column]:
        if not (fields := list(self.fields.values())):
            return []
        by_piece = [piece.read(fields) for piece in self.pieces]
        rows = np.arange(1, sum(piece.n_rows for piece in self.pieces) + 1)
        columns: list[Column] = []
        for name, one in self.fields.items():
            parts = [arrays.pop(0) for arrays in by_piece]  # which are freed as they are joined
            values = (
                parts[0] if len(parts) == 1 else pa.concat_arrays([pa.nulls(0, one.type), *parts])
            )
            columns.append(FolderColumn(self.path, name, values, rows, pieces=self.pieces))
        return columns

    def only(self, names: Collection[str]) -> Self:
        return replace(self, fields={key: one for key, one in self.fields.items() if key in names})

    def runs(self, max_values: int) -> Iterator[Self]:
        """Yields runs of whole pieces, each of one piece or else of at most so many values."""
        first = n_rows = 0
        for number, piece in enumerate(self.pieces):
            if n_rows and (n_rows + piece.n_rows) * len(self.fields) > max_values:
                yield replace(self, pieces=self.pieces[first:number])
                first, n_rows = number, 0
            n_rows += piece.n_rows
        yield replace(self, pieces=self.pieces[first:])


class _Layout(NamedTuple):
    """The columns that some files share, and the first of those files."""

    path: Path
    columns: tuple[tuple[str, pa.DataType], ...]


def open_folder(
    folder: Path, wanted: Collection[str], ignored: Collection[str] | None
) -> ParquetTable:
    """Reads only the files' footers. Each of `wanted` must be a column, and gets that spelling.

    The table has all columns but the `ignored`, or if that is None, only the wanted. Every file
    must have those, with types that agree.
    """
    layouts, pieces = _read_footers(folder, _files_with_data(folder))
    stored = list(dict.fromkeys(name for layout in layouts for name, _ in layout.columns))
    fields = {}
    for name, own in zip(matched_names(folder, stored, wanted), stored, strict=True):
        is_used = name in wanted or not (ignored is None or PANDAS_INDEX.fullmatch(name))
        if is_used and name not in (ignored or ()):
            if name in fields:
                raise ValueError(f"{folder} has more than one column named {quoted(name)}.")
            fields[name] = pa.field(own, _common_type(own, layouts))
    return ParquetTable(folder, fields, pieces)


def _files_with_data(folder: Path) -> list[Path]:
    if (folder / "_delta_log").is_dir() or (folder / ".hoodie").is_dir():
        raise ValueError(
            f"{folder} is a Delta or Hudi table, whose files also hold rows that were changed or"
            " deleted. Export it as plain Parquet."
        )
    files, others = list_parquet_files(folder)
    if names := [str(one.relative_to(folder)) for one in others]:
        count = counted(len(names), "file")
        warn(f"Left out {count} of {folder} as no Parquet: {listed(names, 3)}.")
    return files


def _read_footers(folder: Path, files: list[Path]) -> tuple[list[_Layout], list[Piece]]:
    """Leaves out files without rows, whose types are often only guessed."""
    by_folder = folder_columns(folder, files)
    layouts: dict[Any, _Layout] = {}
    pieces: list[Piece] = []
    for number, path in enumerate(files):
        with open_parquet(path) as file:
            columns = [(one.name.strip(), plain_type(one.type)) for one in file.schema_arrow]
            sizes = [file.metadata.row_group(one).num_rows for one in range(file.num_row_groups)]
        constants = {name: values[number] for name, values in by_folder.items()}
        columns += [(key, one.type) for key, one in constants.items() if key not in dict(columns)]
        if any(sizes):
            layouts.setdefault(tuple(columns), _Layout(path, tuple(columns)))
            pieces += _cut(path, sizes, PIECE_VALUES // len(columns), constants)
    if not pieces:
        raise ValueError(f"{folder} has no rows of data.")
    return list(layouts.values()), pieces


def _cut(path: Path, sizes: list[int], max_rows: int, constants: dict[str, Any]) -> Iterator[Piece]:
    """Takes the number of rows in each of a file's row groups."""
    starts, first = list(accumulate(sizes, initial=0)), 0
    while first < len(sizes):
        end = max(first + 1, bisect_right(starts, starts[first] + max_rows) - 1)
        if n_rows := starts[end] - starts[first]:
            yield Piece(path, range(first, end), starts[first], n_rows, constants)
        first = end


def _common_type(name: str, layouts: list[_Layout]) -> pa.DataType:
    """A type that holds the column's values in all files, as floats hold integers too."""
    common, first = pa.null(), None
    for path, columns in layouts:
        types = [dtype for own, dtype in columns if own == name]
        if len(types) > 1:
            raise ValueError(f"{path} has more than one column named {quoted(name)}.")
        if not types:
            other = next(one.path for one in layouts if name in dict(one.columns))
            raise ValueError(
                f"{path} has no column {quoted(name)}, which {other} has. Give every file the same"
                " columns, or fit with --ignore."
            )
        try:
            schemas = [pa.schema([(name, dtype)]) for dtype in (common, types[0])]
            common = pa.unify_schemas(schemas, promote_options="permissive").types[0]
        except pa.ArrowException:
            raise ValueError(
                f"Column {quoted(name)} holds {common} in {first}, but {types[0]} in {path}. Give"
                " it one type, or fit with --ignore."
            ) from None
        first = first or (None if common == pa.null() else path)
    return common
