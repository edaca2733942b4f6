"""What makes two fits the same, so that one may go on from the other's checkpoint."""

import hashlib
import inspect
import re
from collections.abc import Iterable
from typing import Any

import numpy as np

from ..trees.answers import Answers
from ..trees.partitioned import Partitioned
from ..trees.placement import row_blocks, to_host
from ..trees.records import Array
from .folds import FoldPlan

# These never change a tree.
MACHINE_SETTINGS = "device", "n_jobs", "memory_limit", "checkpoint", "client", "verbose"


def identify_fit(
    estimator: Any,
    training: tuple[Array, Answers],
    validation: tuple[Array, Answers] | None,
    plans: Iterable[FoldPlan | None],
) -> dict[str, str]:
    X, answers = training
    names = getattr(estimator, "feature_names_in_", None)
    folds = [(plan.group_numbers, plan.folds) for plan in plans if plan is not None]
    return _settings(estimator) | {
        "estimator": type(estimator).__name__,
        "X": _digest([_samples(X), names, estimator._columns]),
        "y": _digest([answers.y]),
        "weights": _digest([answers.weights]),
        "folds": _digest(own for pair in folds for own in pair),
        "validation data": _digest(
            [_samples(validation[0]), validation[1].y] if validation else []
        ),
    }


def _settings(estimator: Any) -> dict[str, str]:
    """Those left at their defaults are left out, so that a later release may add more."""
    parameters, changed = inspect.signature(type(estimator)).parameters, {}
    for name, value in estimator.get_params(deep=False).items():
        default = parameters[name].default if name in parameters else None
        if name not in MACHINE_SETTINGS and (text := _text(value)) != _text(default):
            changed[name] = text
    return changed


def _text(value: Any) -> str:
    """The same in every process."""
    if hasattr(value, "get_params") and not isinstance(value, type):
        return f"{type(value).__name__}({_settings(value)})"
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, list | tuple | range):
        text = ", ".join(map(_text, value))
        return f"[{text if len(text) < 1000 else _digest([text])}]"
    return re.sub(r" at 0x[0-9a-fA-F]+", "", repr(value))


def _samples(X: Array) -> str:
    if isinstance(X, Partitioned):
        return _digest(own for _, own in X.results(_samples))
    return _digest(to_host(block) for _, block in row_blocks(X))


def _digest(values: Iterable[Any]) -> str:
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
