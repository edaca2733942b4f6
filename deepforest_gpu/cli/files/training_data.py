"""Turns a file into the arguments of `fit`."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from ..messages import counted, quoted
from ..options import Task
from .arrays import TRAINING_SAMPLES, TRAINING_TARGETS, read_array, read_samples
from .categories import warn_of_ids, warn_of_respellings
from .column_types import Notation, choose_type, read_as
from .tables import Column, check_distinct, read_table
from .targets import Target, complete_numbers, read_target


@dataclass(frozen=True)
class Roles:
    """What the user said about a table's columns, by name."""

    targets: list[str]
    weight: str | None
    ignored: list[str]
    text: list[str]

    @property
    def not_features(self) -> list[str]:
        return [*self.targets, *([] if self.weight is None else [self.weight]), *self.ignored]


@dataclass(frozen=True)
class TrainingData:
    X: Any
    target: Target
    weights: NDArray[np.float64] | None
    types: dict[str, str]  # of a table's features
    description: str


def from_table(path: Path, roles: Roles, task: Task, notation: Notation) -> TrainingData:
    # An unnamed column can be ignored, but is no sign of the header.
    named = [name for name in [*roles.not_features, *roles.text] if name]
    columns = read_table(path, list(dict.fromkeys(named)))
    by_name = {column.name: column for column in columns}
    features = [column for column in columns if column.name not in roles.not_features]
    _check_features(path, features)
    target = read_target([by_name[name] for name in roles.targets], task, notation)
    types, values = {}, {}
    for column in features:
        name = column.name
        types[name] = "text" if name in roles.text else choose_type(column, notation)
        advice = f"If the column holds categories, give --text {quoted(name)}."
        values[name] = read_as(column, types[name], notation, advice)
        if types[name] == "text":
            warn_of_ids(name, values[name])
            warn_of_respellings(name, values[name])
    weights = None if roles.weight is None else complete_numbers(by_name[roles.weight], notation)
    description = f"{counted(len(target.y), 'row')} with {counted(len(features), 'feature')}"
    return TrainingData(pa.table(values), target, weights, types, description)


def from_arrays(path: Path, array: str | None, roles: Roles, task: Task) -> TrainingData:
    name, X = read_samples(path, array, TRAINING_SAMPLES)
    # X_train goes with y_train, even where there is a y too.
    usual = TRAINING_TARGETS[:: -1 if name.lower().endswith("_train") else 1]
    names: list[str | None] = [*roles.targets] or [None]
    targets = [
        column
        for wanted in names
        for column in _as_columns(path, *read_array(path, wanted, usual, "--target"), len(X))
    ]
    weights = None
    if roles.weight is not None:
        columns = _as_columns(path, *read_array(path, roles.weight, (), "--weight"), len(X))
        if len(columns) > 1:
            raise ValueError(f"{path}: {roles.weight!r} must hold one weight for each sample.")
        weights = complete_numbers(columns[0], Notation())
    description = f"{name!r}, {counted(len(X), 'sample')} of shape {X.shape[1:]}"
    return TrainingData(X, read_target(targets, task, Notation()), weights, {}, description)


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


def _as_columns(path: Path, name: str, values: NDArray[Any], n_samples: int) -> list[Column]:
    if values.ndim > 2 or values.shape[:1] != (n_samples,) or not values.size:
        raise ValueError(
            f"{path}: {name!r} has shape {values.shape}, but there are {n_samples:,} samples."
        )
    if values.dtype.kind not in "biufSU":
        raise ValueError(f"{path}: {name!r} must hold numbers or str, not {values.dtype}.")
    # Arrow takes neither bytes as text, nor every width and byte order of a number.
    dtype = {"S": "U", "f": "f4" if values.itemsize <= 4 else "f8"}.get(values.dtype.kind)
    values = values.astype(dtype or values.dtype.newbyteorder("=")).reshape(n_samples, -1)
    return [Column(path, name, pa.array(one), np.arange(n_samples) + 1) for one in values.T]
