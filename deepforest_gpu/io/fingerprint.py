"""What makes two fits the same, so that one may go on from the other's checkpoint.

Checkpoints hold these texts and digests, so the way in which they are made must never change.
"""

import hashlib
import inspect
import re
from collections import namedtuple
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import fields, is_dataclass
from functools import partial
from typing import Any, TypeAlias

import numpy as np
from sklearn.base import BaseEstimator

from ..core import to_host
from ..core.data import (
    FoldPlan,
    FramedArray,
    Partitioned,
    ProseTable,
    Samples,
    TrainingData,
    row_blocks,
    sparse_rows,
)
from ..inputs import TableEncoder
from ..models import DeepForestPlan

# These never change a tree.
RUN_SETTINGS = "device", "n_jobs", "memory_limit", "checkpoint", "client", "verbose"
HASHED_VALUES = 2**22  # at a time
Columns = namedtuple("Columns", "types categories")  # hashed by its repr

VALIDATION = "validation data"
Inputs: TypeAlias = Mapping[str, Iterable[Any]]  # the values that make up each input, by its name


def entries(
    estimator: BaseEstimator, data: TrainingData, table: TableEncoder | None, plan: DeepForestPlan
) -> dict[str, str]:
    """Every setting as text, and a digest of each input as it was given."""
    columns = table and Columns(table.types, table.categories)
    inputs: dict[str, list[Any]] = {
        "X": [digest_samples(data.X, plan.encoder.sparse is not None), data.column_names, columns],
        "y": [data.targets.y],
        "weights": [data.targets.weights],
        "folds": [
            data.groups.given,
            *(one.splitter_folds for one in fold_plans(plan) if one.folds is not None),
        ],
    }
    return entries_of(estimator, inputs) | {"task": plan.task.name}


def entries_of(estimator: BaseEstimator, inputs: Inputs) -> dict[str, str]:
    settings = {name: text for name, text, _ in _all_settings(estimator, "")}
    return settings | {key: digest(one) for key, one in inputs.items()}


def fold_plans(plan: DeepForestPlan) -> list[FoldPlan]:
    """Returns the folds of the cascade, and those of any forests on windows."""
    vectors = plan.encoder.scanner and plan.encoder.scanner.vectors
    return [plan.folds, vectors.folds] if vectors else [plan.folds]


def validation_digest(plan: DeepForestPlan, data: TrainingData, has_weights: bool = True) -> str:
    if data.validation is None:
        return digest([])
    X, targets = data.validation
    of_samples = digest_samples(X, plan.encoder.sparse is not None)
    return digest([of_samples, targets.y, *[targets.weights] * has_weights])


def differences(estimator: BaseEstimator, found: dict[str, str], saved: dict[str, str]) -> set[str]:
    """The names in which a checkpoint's entries differ from those found.

    A setting that the checkpoint's release did not have matches if it is left at its default.
    """
    left_alone = {name for name, _, is_default in _all_settings(estimator, "") if is_default}
    changed = {name for name, text in found.items() if saved.get(name) != text}
    return changed - (left_alone - saved.keys())


def _all_settings(estimator: BaseEstimator, prefix: str) -> Iterator[tuple[str, str, bool]]:
    """Yields each setting's name, its text and whether that is the default; nested ones too."""
    # A subclass of ours may set some of our arguments itself, and hide them.
    hidden = fields(estimator) if is_dataclass(estimator) else ()
    defaults = {field.name: field.default for field in hidden} | default_settings(estimator)
    settings = {field.name: getattr(estimator, field.name) for field in hidden if field.init}
    for name, value in (settings | estimator.get_params(deep=False)).items():
        if name not in RUN_SETTINGS:
            nested: list[BaseEstimator] = []
            text = as_text(value, partial(_collect, nested))
            yield prefix + name, text, text == as_text(defaults.get(name), partial(_collect, []))
            for index, inner in enumerate(nested):
                place = "" if inner is value else f"[{index}]"
                yield from _all_settings(inner, f"{prefix}{name}{place}__")


def _collect(nested: list[BaseEstimator], estimator: BaseEstimator) -> str:
    nested.append(estimator)
    return type(estimator).__name__


def default_settings(estimator: BaseEstimator) -> dict[str, Any]:
    parameters = inspect.signature(type(estimator)).parameters
    return {name: parameter.default for name, parameter in parameters.items()}


def as_text(value: Any, of_estimator: Callable[[BaseEstimator], str]) -> str:
    """A setting's value, spelt in the same way in any process."""
    if hasattr(value, "get_params") and not isinstance(value, type):
        return of_estimator(value)
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, list | tuple | range):
        text = ", ".join(as_text(item, of_estimator) for item in value)
        return f"[{text if len(text) < 1000 else digest([text])}]"
    return re.sub(r" at 0x[0-9a-fA-F]+", "", repr(value))


def digest_samples(X: Samples, by_entries: bool = False) -> str:
    """With `by_entries`, only the values that are not zero are read, and so are any words."""
    if by_entries:
        X = X.values if isinstance(X, FramedArray) else X
        matrix = (X.as_sparse() if isinstance(X, ProseTable) else sparse_rows(X)).matrix
        places = (one.astype(np.int64) for one in (matrix.indptr, matrix.indices))
        return digest([*map(int, matrix.shape), *places, matrix.data])
    if isinstance(X, Partitioned):
        return digest(part for _, part in X.results(digest_samples))
    return digest(to_host(block) for _, block in row_blocks(X, HASHED_VALUES))


def digest(values: Iterable[Any]) -> str:
    running = hashlib.sha256()
    for value in values:
        if isinstance(value, np.ndarray) and value.dtype.kind != "O":
            running.update(f"{value.dtype.str}{value.shape[1:]}".encode())
            running.update(np.ascontiguousarray(value).reshape(-1).view(np.uint8).data)
        else:
            running.update(
                ascii(value.tolist() if isinstance(value, np.ndarray) else value).encode()
            )
    return running.hexdigest()
