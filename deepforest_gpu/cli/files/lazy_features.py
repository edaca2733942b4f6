"""Reads the features in a folder of Parquet files on a cluster's workers, as a Dask DataFrame.

They get the types and the values that `read_features` would give them.
"""

from collections import Counter
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from ...core.data import calls_on
from ...engines.dask import cluster
from ...inputs import ColumnFormat
from ...inputs.prose import looks_like_prose
from .features import Features, count_texts, read_feature, warn_of_empty
from .parquet_folders import ParquetTable, Piece

MAX_EXACT_INTEGER = 2**53  # in a float64


class _Summary(NamedTuple):
    """What one piece of a column holds."""

    format: ColumnFormat
    has_values: bool
    has_long_integers: bool
    counts: dict[str, int]  # of its texts, if it may be prose


def read_lazy_features(table: ParquetTable, as_text: list[str], client: Any) -> Features:
    """The workers pass over the files once, to settle what depends on a whole column."""
    import dask.dataframe

    # The workers may run in another folder.
    pieces = [replace(piece, path=piece.path.absolute()) for piece in table.pieces]
    blank = replace(table, pieces=[])
    types = {one.name: "text" if one.name in as_text else one.kind for one in blank.read()}
    formats: dict[str, ColumnFormat] = {}
    counts, long_integers = {name: Counter[str]() for name in types}, set()
    work = partial(_summarize, blank, dict(types), as_text)
    for summaries in cluster.results(client, calls_on(pieces, work)):
        for name, summary in summaries.items():
            if summary.has_values or name in as_text:
                known = formats.get(name, summary.format)
                formats[name] = max(known, summary.format, key=lambda one: one.largest)
            long_integers |= {name} if summary.has_long_integers else set()
            counts[name].update(summary.counts)
    for name in long_integers:  # which are rare, and are codes only if they repeat
        if table.only([name]).read()[0].kind == "text":
            types[name], formats[name] = "text", ColumnFormat()
    read = partial(_read_frame, blank, dict(types), as_text)
    frame = dask.dataframe.from_map(read, pieces, meta=read(None), enforce_metadata=False)
    for name in types:
        if name not in formats:
            warn_of_empty(name)
        types[name] = "prose" if looks_like_prose(counts[name]) else types[name]
    return Features(types, frame, {name: formats[name] for name in types if name in formats})


def _summarize(
    table: ParquetTable, types: dict[str, str], as_text: list[str], piece: Piece
) -> dict[str, _Summary]:
    if not piece.path.exists():
        raise ValueError(
            f"A worker cannot find {piece.path}. All workers must have the folder at that path."
        )
    summaries = {}
    for column in replace(table, pieces=[piece]).read():
        name, is_free = column.name, column.name not in as_text
        values, found = read_feature(column, types[name], as_text)
        is_long = is_free and _has_long_integers(column.values)
        counts = count_texts(values) if is_free and types[name] == "text" else {}
        summaries[name] = _Summary(found, values.null_count < len(values), is_long, counts)
    return summaries


def _has_long_integers(values: pa.Array) -> bool:
    extremes = pc.min_max(values).as_py().values() if pa.types.is_integer(values.type) else ()
    return any(abs(one or 0) > MAX_EXACT_INTEGER for one in extremes)


def _read_frame(
    table: ParquetTable, types: dict[str, str], as_text: list[str], piece: Piece | None
) -> Any:
    """Returns the piece as a pandas DataFrame, or for None one without rows."""
    import pandas

    columns, values = replace(table, pieces=[piece] if piece else []).read(), {}
    while columns:  # each is freed once it is converted
        column = columns.pop(0)
        values[column.name] = read_feature(column, types[column.name], as_text)[0]
    # NumPy's types would make objects of text, and of booleans with a missing value.
    nullable = {pa.bool_(): pandas.BooleanDtype(), pa.large_string(): pandas.StringDtype("pyarrow")}
    return pa.table(values).to_pandas(types_mapper=nullable.get)
