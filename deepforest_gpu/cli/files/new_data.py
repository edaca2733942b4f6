"""Turns a file into the X that a fitted model expects."""

import re
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from ...estimators.base import input_schema
from ...inputs import TableEncoder
from ..messages import counted
from .arrays import NEW_SAMPLES, read_samples
from .categories import warn_of_unseen
from .column_types import NUMBER, Notation, read_as
from .paths import is_npz
from .tables import read_table


def read_new_data(path: Path, model: Any, array: str | None, notation: Notation) -> Any:
    has_names = hasattr(model, "feature_names_in_")
    if not is_npz(path):
        return _by_name(path, model, notation) if has_names else _by_place(path, model, notation)
    if has_names:
        raise ValueError("This model reads columns by name, so it needs a CSV or Parquet file.")
    name, X = read_samples(path, array, NEW_SAMPLES)
    if not (schema := input_schema(model)).accepts(X.shape[1:]):
        raise ValueError(
            f"{path}: {name!r} has samples of shape {X.shape[1:]}, but the model was fitted on"
            f" shape {schema.sample_shape}."
        )
    return X


def _by_name(path: Path, model: Any, notation: Notation) -> pa.Table:
    names = list(model.feature_names_in_)
    # A model fitted in Python may have names with the spaces that reading strips.
    columns = {column.name: column for column in read_table(path, list(map(str.strip, names)))}
    values = {}
    table = input_schema(model).table or TableEncoder.of_numbers(len(names))
    for name, kind, known in zip(names, table.types, table.categories, strict=True):
        values[name] = read_as(columns[name.strip()], kind, notation)
        if kind == "text":
            values[name] = _spaced_as_known(values[name], known)
            warn_of_unseen(name, values[name], known)
    return pa.table(values)


def _spaced_as_known(words: pa.Array, known: list[str]) -> pa.Array:
    """A model from Python or Parquet may know ' red' where a CSV file is read as 'red'."""
    spellings = {word.strip(): word for word in reversed(known)} | {word: word for word in known}
    distinct = words.dictionary_encode()
    respelled = [spellings.get(word, word) for word in distinct.dictionary.to_pylist()]
    return pa.array(respelled, words.type).take(distinct.indices)


def _by_place(path: Path, model: Any, notation: Notation) -> NDArray[np.float64]:
    shape = input_schema(model).sample_shape
    if len(shape) > 1:
        raise ValueError(f"This model reads samples of shape {shape}, so it needs an .npz file.")
    columns = read_table(path, [])
    if len(columns) != shape[0]:
        raise ValueError(
            f"This model has no column names, so it needs just its {counted(shape[0], 'feature')},"
            f" in order. {path} has {counted(len(columns), 'column')}."
        )
    names = [column.name for column in columns]
    numbered = names == [str(index) for index in range(len(names))]
    if not numbered and any(re.fullmatch(NUMBER, name.replace(",", ".")) for name in names):
        raise ValueError(f"{path} needs a header line, with a name for each column.")
    return np.column_stack([read_as(column, "number", notation) for column in columns])
