"""Reads the features in a folder of Parquet files on a cluster's workers, as a Dask DataFrame.

They get the types and the values that `read_features` would give them.
"""

from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from ...core.data import calls_on
from ...engines.dask import cluster
from ...inputs import ColumnFormat
from ...inputs.prose import looks_like_prose
from ...inputs.text_counts import TextCounts, merged_in_tasks
from .features import Features, count_texts, read_feature, warn_of_empty
from .parquet_folders import ParquetTable, Piece

MAX_EXACT_INTEGER = 2**53  # in a float64


class _Summary(NamedTuple):
    """What some pieces of a column hold."""

    format: ColumnFormat | None  # unless they are empty
    has_long_integers: bool
    texts: TextCounts  # if it may be prose, or long codes


def read_lazy_features(table: ParquetTable, as_text: list[str], client: Any) -> Features:
    """The workers pass over the files, to settle what depends on a whole column."""
    import dask.dataframe

    # The workers may run in another folder.
    pieces = [replace(piece, path=piece.path.absolute()) for piece in table.pieces]
    blank = replace(table, pieces=[])
    types = {one.name: "text" if one.name in as_text else one.kind for one in blank.read()}

    def summarize(kinds: dict[str, str]) -> dict[str, _Summary]:
        calls = calls_on(pieces, partial(_summarize, blank.only(kinds), dict(kinds), as_text))
        found: dict[str, _Summary] = next(
            cluster.results(client, [merged_in_tasks(calls, _merged)])
        )
        return found

    summaries = summarize(types)
    if long := {name: "text" for name, one in summaries.items() if one.has_long_integers}:
        for name, summary in summarize(long).items():
            if summary.texts.are_long_codes:
                types[name], summaries[name] = "text", summary
    formats = {name: one.format for name, one in summaries.items() if one.format}
    read = partial(_read_frame, blank, dict(types), as_text)
    frame = dask.dataframe.from_map(read, pieces, meta=read(None), enforce_metadata=False)
    for name in types:
        if name not in formats:
            warn_of_empty(name)
        types[name] = "prose" if looks_like_prose(summaries[name].texts) else types[name]
    return Features(types, frame, formats)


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
        texts = count_texts(values) if is_free and types[name] == "text" else TextCounts.of({})
        is_empty = is_free and values.null_count == len(values)
        summaries[name] = _Summary(None if is_empty else found, is_long, texts.bounded())
    return summaries


def _merged(parts: list[dict[str, _Summary]]) -> dict[str, _Summary]:
    merged = {}
    for name in parts[0]:
        formats, are_long, texts = zip(*(part[name] for part in parts), strict=True)
        widest = max(filter(None, formats), key=lambda one: one.largest, default=None)
        merged[name] = _Summary(widest, any(are_long), TextCounts.merged(texts).bounded())
    return merged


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
