"""Reads what is to be learned, and tells classification from regression."""

import re
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from ...core.spellings import BOOLEANS, is_missing_word, plain_number
from ...encoders.table import warn_of_respellings
from ..messages import counted, listed, warn
from ..options import Task
from .column import Column

FEW_CLASSES = 20
# Numbered classes are about even in size, while counts and ages have rare extremes.
MAX_UNEVEN = 4
INTEGER = re.compile(r"0|-?[1-9][0-9]{0,17}")
IF_LABELS = "If these are labels, give --task classification."


@dataclass(frozen=True)
class Target:
    y: Any  # an array; or for a segmenter a list of them
    task: Task
    reason: str


def read_target(columns: list[Column], task: Task) -> Target:
    reason = "--task says so"
    if task == "auto":
        task, reason = _choose_task(columns)
    if task == "regression":
        y = true_targets(columns, IF_LABELS)
        return Target(y[:, 0] if len(columns) == 1 else y, task, reason)
    if len(columns) > 1:
        return Target(label_matrix(columns), task, reason)
    return Target(_labels(columns[0]), task, reason)


def labelled_rows(column: Column, unlabelled: str) -> NDArray[np.intp]:
    """The rows of a target that varies along a recording, except those that have no label."""
    distinct, marks = column.values.dictionary_encode(), {unlabelled, "nan"}
    numbers = {-1, plain_number(unlabelled)} - {None}
    words = map(str, distinct.dictionary.to_pylist())
    is_label = [not (word in marks or plain_number(word) in numbers) for word in words]
    rows = np.flatnonzero(np.array([*is_label, False])[np.asarray(distinct.indices.fill_null(-1))])
    if not len(rows):
        raise ValueError(f"{column.path}: no row of {column.name!r} has a label.")
    return rows


def label_matrix(columns: list[Column]) -> NDArray[Any]:
    """Several labels for each sample, as a matrix of 0 and 1."""
    advice, matrix = "With several targets, classification needs each to be 0 or 1.", []
    for column in columns:
        values = column.as_type("boolean", advice)
        column.refuse_missing(values)
        matrix.append(np.asarray(values, np.int64))
    return np.column_stack(matrix)


def match_labels(column: Column, classes: NDArray[Any]) -> tuple[NDArray[Any], list[str]]:
    """Each label's index among the classes, and their names. Any new labels come after them."""
    column.refuse_missing(column.values)
    names = list(map(str, classes))
    places: dict[Any, int] = {name.strip(): place for place, name in enumerate(names)}
    places |= {name: place for place, name in enumerate(names)}
    if (
        classes.dtype.kind in "biuf"
        or column.is_typed
        or {name.lower() for name in names} <= {"true", "false"}
    ):  # 1, 1.0 and true are then one label
        places |= {_as_number(name): place for place, name in enumerate(names)}
    places.pop(None, None)
    distinct, indices = column.values.dictionary_encode(), []
    for word in map(str, distinct.dictionary.to_pylist()):
        indices.append(places.get(word, places.get(_as_number(word), len(names))))
        names += [word] * (indices[-1] == len(names))
    if min(indices) >= len(classes):
        raise ValueError(
            f"{column.path}: {column.name!r} holds {listed(names[len(classes) :], 3)}, but the"
            f" model's classes are {listed(names[: len(classes)])}."
        )
    return np.array(indices)[np.asarray(distinct.indices)], names


def _as_number(word: str) -> float | None:
    return BOOLEANS.get(word.lower(), plain_number(word))


def true_targets(columns: list[Column], advice: str = "") -> NDArray[np.float64]:
    """The targets of a regression, of shape (n_samples, n_targets)."""
    return np.column_stack([column.complete_numbers(advice) for column in columns])


def _choose_task(columns: list[Column]) -> tuple[Task, str]:
    if len(columns) > 1:
        return "regression", "there are several targets"
    column, name = columns[0], repr(columns[0].name)
    is_padded = not column.is_typed and pc.match_substring_regex(column.values, r"^0\d").true_count
    if is_padded and not pc.utf8_is_digit(column.values).false_count:
        return "classification", f"{name} holds codes with leading zeros"
    if (kind := column.kind) != "number":
        return "classification", f"{name} holds {kind}{'' if kind == 'text' else 's'}"
    numbers = column.complete_numbers(IF_LABELS)
    values, counts = np.unique(numbers, return_counts=True)
    if (values % 1).any():
        return "regression", f"{name} holds fractions"
    found = f"{name} holds {counted(len(values), 'distinct whole number')}"
    repeated = 3 * len(values) <= 2 * len(numbers)
    if len(values) <= 2 or (repeated and len(values) <= FEW_CLASSES):
        return "classification", f"{found} only"
    numbered = values[0] in (0, 1) and np.ptp(values) == len(values) - 1
    if repeated and numbered and counts.max() <= MAX_UNEVEN * counts.min():
        return "classification", f"{found}, in sequence and about equally often"
    return "regression", f"{found} in {counted(len(numbers), 'row')}"


def _labels(column: Column) -> NDArray[Any]:
    """The labels are numbers where those are written back the same, and otherwise text."""
    column.refuse_missing(column.values)
    dtype = column.values.type
    if pa.types.is_floating(dtype):
        numbers = column.complete_numbers()
        # scikit-learn takes fractions for a regression's targets.
        return np.asarray(column.values).astype(str) if (numbers % 1).any() else numbers
    if pa.types.is_integer(dtype) or pa.types.is_boolean(dtype):
        return np.asarray(column.values)
    distinct = column.values.cast(pa.large_string()).dictionary_encode()
    words, indices = distinct.dictionary.to_pylist(), np.asarray(distinct.indices)
    whole = [re.sub(r"\.0+$", "", word) for word in words]
    are_integers = not column.is_typed and all(map(INTEGER.fullmatch, whole))
    if are_integers and (whole == words or len(set(whole)) < len(words)):  # as with 1 beside 1.0
        return np.array(whole).astype(np.int64).take(indices)
    warn_of_respellings(f"Column {column.name!r}", words)
    if doubtful := list(filter(is_missing_word, words)):
        warn(f"{listed(doubtful)} in {column.name!r} counts as a label, not as a missing value.")
    return np.array(words, str).take(indices)
