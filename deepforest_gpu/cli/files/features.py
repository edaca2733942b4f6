"""Reads the columns of a table from which a model is to learn."""

from collections.abc import Collection
from typing import Any, NamedTuple

import pyarrow as pa

from ...inputs import ColumnFormat
from ...inputs.prose import looks_like_prose
from ...inputs.text_counts import TextCounts
from ..messages import quoted, warn
from .column import Column


class Features(NamedTuple):
    types: dict[str, str]
    values: Any  # an Arrow array by each name, or a Dask DataFrame
    formats: dict[str, ColumnFormat]  # of those that are not empty


def read_features(columns: list[Column], as_text: list[str], as_prose: list[str]) -> Features:
    types, values, formats = {}, {}, {}
    for column in columns:
        name = column.name
        types[name] = kind = "text" if name in as_text or name in as_prose else column.kind
        values[name], formats[name] = read_feature(column, kind, as_text)
        if name not in as_text and values[name].null_count == len(column.values):
            warn_of_empty(name)
            del formats[name]
        may_be_prose = kind == "text" and name not in as_text  # the estimator will guess the same
        if name in as_prose or (may_be_prose and looks_like_prose(count_texts(values[name]))):
            types[name] = "prose"
    return Features(types, values, formats)


def read_feature(
    column: Column, kind: str, as_text: Collection[str]
) -> tuple[pa.Array, ColumnFormat]:
    advice = f"If the column holds categories, give --text {quoted(column.name)}."
    values, found = column.read(kind, advice)
    are_codes = column.name in as_text or (
        kind == "text" and pa.types.is_integer(column.values.type)
    )
    # As categories, so that the estimator does not read them again.
    return values.dictionary_encode() if are_codes else values, found


def count_texts(values: pa.Array) -> TextCounts:
    texts, counts = values.drop_null().value_counts().flatten()
    return TextCounts.of(dict(zip(texts.to_pylist(), counts.to_pylist(), strict=True)))


def warn_of_empty(name: str) -> None:
    warn(f"{name!r} has no values.")
