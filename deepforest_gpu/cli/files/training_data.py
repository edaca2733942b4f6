"""Turns a file or a folder into the arguments of `fit`."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from ..messages import counted, listed, quoted, warn
from ..options import Task
from .arrays import TRAINING_SAMPLES, TRAINING_TARGETS, read_columns, read_samples
from .column import Column
from .column_types import ColumnReader
from .notation import Notation
from .recordings import Recordings, read_times
from .source import Source
from .tables import check_distinct, read_table
from .targets import Target, complete_numbers, read_target, refuse_missing


@dataclass(frozen=True)
class Roles:
    """What the user said about a table's columns, by name."""

    targets: list[str]
    weight: str | None = None
    ignored: list[str] = field(default_factory=list)
    text: list[str] = field(default_factory=list)
    group: str | None = None
    identifier: str | None = None
    time: str | None = None

    @property
    def not_features(self) -> list[str]:
        others = self.weight, self.identifier, self.identifier and self.time
        named = [*self.targets, *(name for name in others if name is not None), *self.ignored]
        return [*named, self.group] if self.group and self.group != self.identifier else named


@dataclass(frozen=True)
class TrainingData:
    X: Any
    target: Target
    description: str
    source: Source = field(default_factory=Source)
    weights: NDArray[np.float64] | None = None
    groups: NDArray[Any] | None = None
    types: dict[str, str] = field(default_factory=dict)  # of a table's features, or of channels
    layout: str | None = None  # if the file leaves no doubt


def from_table(path: Path, roles: Roles, task: Task, notation: Notation) -> TrainingData:
    # An unnamed column can be ignored, but is no sign of the header.
    named = [name for name in [*roles.not_features, *roles.text, roles.time] if name]
    columns = read_table(path, list(dict.fromkeys(named)), notation)
    by_name = {column.name: column for column in columns}
    if roles.time and not roles.identifier:
        order = np.argsort(read_times(by_name[roles.time], notation), kind="stable")
        columns = [column.take(order) for column in columns]
        by_name = {column.name: column for column in columns}
    left_out = set(roles.not_features)
    features = [column for column in columns if column.name not in left_out]
    _check_features(path, features)
    recordings, pick = None, by_name.__getitem__
    if roles.identifier and roles.time:
        recordings = Recordings.of(by_name[roles.identifier], by_name[roles.time], notation)
        by_name |= {
            name: recordings.one_each(by_name[name])
            for name in (*roles.targets, roles.weight, roles.group)
            if name
        }
    target = read_target(list(map(pick, roles.targets)), task, notation)
    types, values, source = _read_features(features, roles, notation)
    for column in map(pick, roles.targets if target.task is Task.REGRESSION else ()):
        _note_unit(source, ColumnReader(column, notation))
    data = TrainingData(
        None, target, "", source, *_weights_and_groups(pick, roles, notation), types
    )
    if recordings is None:
        description = f"{counted(len(target.y), 'row')} with {counted(len(features), 'feature')}"
        return replace(data, X=pa.table(values), description=description)
    if others := [name for name, kind in types.items() if kind not in ("number", "boolean")]:
        raise ValueError(
            f"A recording's channels must be numbers. Use --ignore for {listed(others)}."
        )
    description = f"{counted(len(target.y), 'recording')} with {counted(len(features), 'channel')}"
    source = replace(
        source, recording=[str(roles.identifier), str(roles.time)], channels=list(values)
    )
    X = recordings.samples(list(values.values()))
    return replace(data, X=X, description=description, source=source, layout="TC")


def _read_features(
    features: list[Column], roles: Roles, notation: Notation
) -> tuple[dict[str, str], dict[str, pa.Array], Source]:
    first, types, values = features[0], {}, {}
    style = [
        first.delimiter or "",
        notation.decimal_mark or first.file_mark or "",
        first.file_order or "",
    ]
    source = Source(roles.targets, style=style)
    for column in features:
        name, reader = column.name, ColumnReader(column, notation)
        types[name] = kind = "text" if name in roles.text else reader.chosen_type()
        values[name] = reader.values(
            kind, f"If the column holds categories, give --text {quoted(name)}."
        )
        if name in roles.text:  # as a category, so that the estimator does not read it again
            values[name] = values[name].dictionary_encode()
        elif values[name].null_count == len(column.values):
            warn(f"{name!r} has no values. If it holds formulas, save the file from a spreadsheet.")
        elif kind == "number":
            _note_unit(source, reader)
    return types, values, source


def _note_unit(source: Source, reader: ColumnReader) -> None:
    source.names.append(reader.column.name)
    source.units.append(reader.unit)
    source.tops.append(float(np.nan_to_num(pc.max(pc.abs(reader.values("number"))).as_py() or 0)))


def _weights_and_groups(pick: Any, roles: Roles, notation: Notation) -> tuple[Any, Any]:
    """`pick` gives the column of a name."""
    weights = None if roles.weight is None else complete_numbers(pick(roles.weight), notation)
    if roles.group is None:
        return weights, None
    refuse_missing(column := pick(roles.group), column.values)
    return weights, column.values.to_numpy(zero_copy_only=False)


def from_arrays(path: Path, array: str | None, roles: Roles, task: Task) -> TrainingData:
    name, X = read_samples(path, array, TRAINING_SAMPLES)
    # X_train goes with y_train, even where there is a y too.
    usual = TRAINING_TARGETS[:: -1 if name.lower().endswith("_train") else 1]
    names: list[str | None] = [*roles.targets] or [None]
    targets = [one for own in names for one in read_columns(path, own, usual, "--target", len(X))]

    def pick(wanted: str) -> Column:
        option = "--weight" if wanted == roles.weight else "--group"
        column, *others = read_columns(path, wanted, (), option, len(X))
        if others:
            raise ValueError(f"{path}: {wanted!r} must hold one {option[2:]} for each sample.")
        return column

    description = f"{name!r}, {counted(len(X), 'sample')} of shape {X.shape[1:]}"
    target, extras = (
        read_target(targets, task, Notation()),
        _weights_and_groups(pick, roles, Notation()),
    )
    return TrainingData(X, target, description, Source(), *extras)


def from_images(folder: Path, task: Task) -> TrainingData:
    from .images import class_column, common_shape, find_images, read_images

    images = find_images(folder)
    target = read_target(
        [class_column(folder, images)],
        Task.CLASSIFICATION if task is Task.AUTO else task,
        Notation(),
    )
    if task is Task.AUTO:
        target = replace(target, reason="each subfolder is a class")
    if len(np.unique(target.y)) < 2:
        raise ValueError(f"{folder} must have a subfolder for each class, but has only one.")
    X = read_images(images, common_shape(images))
    description = f"{counted(len(X), 'image')}, at shape {X.shape[1:]}"
    return TrainingData(X, target, description, layout="HWC"[: X.ndim - 1])


def _check_features(path: Path, features: list[Column]) -> None:
    names = [column.name for column in features]
    if not names:
        raise ValueError(f"{path} has no column left to learn from.")
    if "" in names:
        raise ValueError(
            f"{path} has a column with no name, such as a saved index. Name it, or leave it out"
            " with --ignore ''."
        )
    check_distinct(path, names)
