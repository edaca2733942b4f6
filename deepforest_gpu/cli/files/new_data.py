"""Turns a file or a folder into the X that a model expects, and any further columns."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, Self

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from ... import DeepForestSegmenter
from ...core.spellings import NUMBER
from ...encoders.scan import SampleLayout
from ...estimators.base import input_schema
from ...inputs import ColumnFormat, InputSchema, TableEncoder
from ..messages import counted, warn
from ..options import FileOptions
from .arrays import NEW_SAMPLES, read_columns, read_samples, read_targets
from .batches import Batches
from .column import Column
from .folders import class_column, file_column, find_samples
from .listing import KINDS, is_parquet_folder
from .parquet_folders import ParquetTable, open_folder
from .paths import format_of
from .recordings import Recordings
from .source import Source
from .tables import columns_by_name, read_table
from .training_data import TrainingData

BATCH_VALUES = 2**24  # that are read from a folder of Parquet files at a time


@dataclass(frozen=True)
class Expected:
    """What the training samples were like."""

    schema: InputSchema
    names: list[str]  # of the columns, if the model knows them
    layout: str | None
    source: Source
    segments: bool = False  # whether the model labels each step

    @classmethod
    def of_model(cls, model: Any) -> Self:
        schema, names = input_schema(model), getattr(model, "feature_names_in_", ())
        layout = getattr(getattr(model, "scanner_", None), "layout_", None)
        source = Source.from_state(schema.source)
        return cls(schema, list(names), layout, source, isinstance(model, DeepForestSegmenter))

    @classmethod
    def of_training(cls, data: TrainingData) -> Self:
        if not hasattr(data.X, "columns"):
            return cls(InputSchema(data.X[0].shape, None, (0, 1, 2)), [], data.layout, data.source)
        table = TableEncoder(list(data.types.values()), [[]] * len(data.types))
        return cls(InputSchema((len(data.types),), table), list(data.types), None, data.source)


@dataclass(frozen=True)
class NewData:
    X: Any
    targets: list[Column]
    others: dict[str, Column]  # a recording's ID or a sample's file comes first
    order: NDArray[np.intp] | None = None  # if each row is a step: the rows of X's steps, in turn

    def by_row(self, by_recording: list[NDArray[Any]]) -> NDArray[Any]:
        """Puts a segmenter's results for X into the order of the file's rows."""
        assert self.order is not None
        return np.concatenate(by_recording)[np.argsort(self.order)]


def read_new_data(
    path: Path,
    expected: Expected,
    options: FileOptions,
    array: str | None = None,
    others: Sequence[str] = (),
    targets: Sequence[str] | None = None,
    in_batches: bool = False,
) -> NewData:
    """Reads X, the columns named in `others`, and the targets unless those are None.

    An empty list of targets stands for the ones that the model was fitted on. With
    `in_batches`, X may be `Batches`.
    """
    is_folder = is_parquet_folder(path)
    kind = "parquet" if is_folder else "folder" if path.is_dir() else format_of(path)
    if expected.segments and kind in ("folder", *KINDS, "npz"):
        raise ValueError(f"This model labels each row of a table, which {path} is not.")
    if kind in ("folder", *KINDS):
        return _from_files(path, expected, targets is not None)
    if kind == "npz":
        return _from_arrays(path, expected, array, others, targets)
    if targets is not None and not (targets := targets or expected.source.targets):
        raise ValueError("The model does not know its target's column. Name it with --target.")
    source, further = expected.source, [*others, *(targets or ())]
    # A model fitted in Python may have names with the spaces that reading strips.
    names = list(map(str.strip, expected.names or source.channels))
    wanted = dict.fromkeys([*names, *filter(None, source.recording), *further])
    table = expected.schema.table
    categories = {text for known in table.categories for text in known} if table else ()
    X: Any = None
    if is_folder:
        folder = open_folder(path, wanted, None if names else ())
        if in_batches and expected.names and not (source.recording or expected.segments):
            runs = folder.only(names).runs(BATCH_VALUES)
            X = Batches([partial(_read_batch, run, expected) for run in runs])
            folder = folder.only(further)
        columns = folder.read()
    else:
        columns = read_table(path, wanted, options, categories, bool(targets or source.recording))
    columns = _as_learned(columns, expected) if columns else []
    by_name = columns_by_name([one for one in columns if one.name in wanted])
    order = None
    if source.recording or expected.segments:
        identifiers, times = (
            by_name[name] if name else None for name in source.recording or ("", "")
        )
        recordings = Recordings.of(identifiers, times, columns[0])
        kinds = {name: "boolean" if by_name[name].kind == "boolean" else "number" for name in names}
        if names:
            X = recordings.samples([by_name[name].as_type(kinds[name]) for name in names])
        else:
            X = [_by_place(path, [one for one in columns if one.name not in further], expected)]
        others = [*filter(None, source.recording[: 1 + expected.segments]), *others]
        if expected.segments:
            X, order = list(X), recordings.order
        else:
            by_name = {name: recordings.one_each(by_name[name]) for name in (*others, *further)}
    elif expected.names:
        X = X or _by_name(by_name, expected)
    else:
        X = _by_place(path, [one for one in columns if one.name not in further], expected)
    kept = {name: by_name[name] for name in others}
    return NewData(X, [by_name[name] for name in targets or ()], kept, order)


def _read_batch(table: ParquetTable, expected: Expected) -> pa.Table:
    return _by_name(columns_by_name(_as_learned(table.read(), expected)), expected)


def _from_arrays(
    path: Path,
    expected: Expected,
    array: str | None,
    others: Sequence[str],
    targets: Sequence[str] | None,
) -> NewData:
    if expected.names:
        raise ValueError("This model reads columns by name, so it needs a CSV or Parquet file.")
    name, X = read_samples(path, array, NEW_SAMPLES)
    if not expected.schema.accepts(X.shape[1:]):
        raise ValueError(
            f"{path}: {name!r} has samples of shape {X.shape[1:]}, but the model was fitted on"
            f" shape {expected.schema.sample_shape}."
        )
    # X_test goes with y_test, even where there is a y too.
    usual = (f"y{name[1:]}",) if re.match("(?i)x_", name) else ("y", "y_test")
    found = [] if targets is None else read_targets(path, targets, usual, len(X))
    kept: dict[str, Column] = {}
    for own in others:
        columns = read_columns(path, own, (), "--keep", len(X))
        for place, column in enumerate(columns, 1):
            kept[own if len(columns) == 1 else f"{own}_{place}"] = column
    return NewData(X, found, kept)


def _from_files(path: Path, expected: Expected, has_targets: bool) -> NewData:
    """Reads a folder of images or sounds, or one of them."""
    kind = "image" if "H" in (expected.layout or "") else "sound"
    files, folder = (find_samples(path, kind), path) if path.is_dir() else ([path], path.parent)
    read = _read_sounds if format_of(files[0]) == "sound" else _read_images
    X = read(path, files, expected)
    targets = [class_column(folder, files)] if has_targets else []
    return NewData(X, targets, {"file": file_column(folder, files)})


def _read_images(path: Path, files: list[Path], expected: Expected) -> Any:
    from .images import read_images

    shape, layout = expected.schema.sample_shape, expected.layout or ""
    shape = (*shape[1:], shape[0]) if layout == "CHW" else shape
    if "H" not in layout or len(shape) != len(layout):
        raise ValueError(f"{path} holds images, but the model was not fitted on images.")
    X = read_images(files, shape)
    return np.moveaxis(X, 3, 1) if layout == "CHW" else X


def _read_sounds(path: Path, files: list[Path], expected: Expected) -> Any:
    """A model from Python knows no sample rate, so it gets that of most of the files."""
    from .sounds import common_rate, read_sound

    shape, layout, source = expected.schema.sample_shape, expected.layout or "", expected.source
    if "T" not in layout or len(shape) != len(layout) or expected.names or source.recording:
        raise ValueError(f"{path} holds sound, but the model was not fitted on sounds.")
    rate, own = source.sample_rate or common_rate(files), SampleLayout(layout, shape)
    clips = [read_sound(file, rate, own.n_channels) for file in files]
    if not expected.schema.free_axes:  # it was fitted on rows of one length
        length = own.size[1]
        if n_long := sum(len(clip) > length for clip in clips):
            warn(f"Cut {counted(n_long, 'clip')} to the model's {length:,} steps.")
        clips = [np.pad(one[:length], [(0, max(length - len(one), 0)), (0, 0)]) for one in clips]
    return [own.with_size((1, len(clip))).from_images(clip[None, None])[0] for clip in clips]


def _by_name(by_name: dict[str, Column], expected: Expected) -> pa.Table:
    names, values, source = expected.names, {}, expected.source
    table = expected.schema.table or TableEncoder.of_numbers(len(names))
    for name, kind, known in zip(names, table.types, table.categories, strict=True):
        column = by_name[name.strip()]
        if kind == "number" and source.style and name not in source.formats:
            values[name] = pa.nulls(len(column.values), pa.float64())  # it was empty in training
        elif kind == "text":
            values[name] = _spaced_as_known(column.as_type(kind), known)
        else:
            values[name] = column.as_type("text" if kind == "prose" else kind)
    return pa.table(values)


def _as_learned(columns: list[Column], expected: Expected) -> list[Column]:
    """Gives each column the format that the model learned.

    A file with another delimiter comes from elsewhere, and must show its own marks and dates.
    """
    source, table = expected.source, expected.schema.table
    formats = source.formats | (table.formats if table else {})
    hints, formats = columns[0].hints, {name.strip(): one for name, one in formats.items()}
    if source.style and source.style[0] != hints.delimiter:
        formats = {
            key: ColumnFormat(unit=one.unit, largest=one.largest) for key, one in formats.items()
        }
    elif source.style and hints.delimiter:
        mark, order = hints.decimal_mark or source.style[1], hints.date_order or source.style[2]
        hints = hints._replace(decimal_mark=mark, date_order=order)
    unknown = ColumnFormat()
    return [replace(one, hints=hints, learned=formats.get(one.name, unknown)) for one in columns]


def _spaced_as_known(words: pa.Array, known: list[str]) -> pa.Array:
    """Gives words back the spaces that they had in training, which reading a CSV file strips."""
    spellings = {word.strip(): word for word in reversed(known)} | {word: word for word in known}
    distinct = words.dictionary_encode()
    respelled = [spellings.get(word, word) for word in distinct.dictionary.to_pylist()]
    return pa.array(respelled, words.type).take(distinct.indices)


def _by_place(path: Path, columns: list[Column], expected: Expected) -> Any:
    shape = expected.schema.sample_shape
    if len(shape) > 1:
        raise ValueError(f"This model reads samples of shape {shape}, so it needs an .npz file.")
    if len(columns) != shape[0]:
        raise ValueError(
            f"This model has no column names, so it needs just its {counted(shape[0], 'feature')},"
            f" in order. {path} has {counted(len(columns), 'column')}."
        )
    names = [column.name for column in columns]
    table = expected.schema.table
    if table and table.types == ["prose"]:
        return columns[0].as_type("text").to_pylist()
    labels = table.labels if table and table.labels else list(map(str, range(len(names))))
    if sorted(names) == sorted(labels):
        by_name = dict(zip(names, columns, strict=True))
        columns = [by_name[name] for name in labels]
    elif any(re.fullmatch(NUMBER, name.replace(",", ".")) for name in names):
        raise ValueError(f"{path} needs a header line, with a name for each column.")
    return np.column_stack([column.read("number")[0] for column in columns])
