"""Fits and saves a deep forest on data that the command has read, and reports on it."""

import time
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.model_selection import TimeSeriesSplit

from .. import DeepForestClassifier, DeepForestRegressor, MultiGrainedScanner
from ..estimators.base import set_source
from .files.new_data import Expected, read_new_data
from .files.notation import Notation
from .files.targets import complete_numbers, label_matrix, match_labels
from .files.training_data import Roles, TrainingData
from .files.units import true_targets
from .machine import Machine
from .messages import counted, listed, quoted
from .options import Task
from .reports import describe_classes, describe_held_out, describe_types

TIME_SPLITS = 4  # which make five periods, as there are five folds otherwise


def train(
    data: TrainingData,
    roles: Roles,
    task: Task,
    layout: str | None,
    class_weights: list[str],
    validation: Path | None,
    notation: Notation,
    settings: dict[str, Any],
    machine: Machine,
    output: Path,
) -> None:
    """`settings` are the estimator's, where they are not None. A `layout` asks for a scan."""
    target, classifies = data.target, data.target.task is Task.CLASSIFICATION
    if layout and (others := [name for name, kind in data.types.items() if kind != "number"]):
        raise ValueError(f"--scan needs numbers only. Use --ignore for {listed(others)}.")
    model = DeepForestClassifier() if classifies else DeepForestRegressor()
    model.set_params(**{name: value for name, value in settings.items() if value is not None})
    if layout := layout or data.layout:
        model.set_params(scanner=MultiGrainedScanner(layout=layout))
    if class_weights:
        model.set_params(class_weight=_class_weight(class_weights, target.y, classifies))
    if in_time_order := bool(roles.time and not roles.identifier):
        model.set_params(cv=TimeSeriesSplit(min(TIME_SPLITS, max(2, len(target.y) - 1))))
    held_back = {} if validation is None else _read_validation(validation, data, roles, notation)
    hint = " Change it with --task." if task is Task.AUTO else ""
    machine.report([f"Read {data.description}.", *describe_types(data.types)])
    machine.report([f"Task: {target.task}, because {target.reason}.{hint}"])
    with machine.running(model):
        start = time.perf_counter()
        model.fit(data.X, target.y, data.weights, groups=data.groups, **held_back)
        seconds = time.perf_counter() - start
        score = model.score(*held_back.values()) if held_back else None
    set_source(model, data.source.to_state())
    model.set_params(verbose=None).save(output)
    lines = (
        [f"Learned {describe_classes(model.classes_)}"] if classifies and target.y.ndim == 1 else []
    )
    if model.scanner_ is not None:
        lines.append(f"Scanned samples as --layout {model.scanner_.layout_}.")
    what = " on the latest rows" * in_time_order + ", weighted" * bool(
        class_weights or roles.weight
    )
    lines.append(describe_held_out(model, what))
    if score is not None:
        lines.append(f"{'Accuracy' if classifies else 'R²'} on {validation}: {score:.4f}")
    levels = counted(model.n_levels_, "level")
    machine.report(
        [*lines, f"Fitted {levels} on {model.device_} in {seconds:.1f} s. Saved {output}."]
    )


def _class_weight(given: list[str], y: Any, classifies: bool) -> Any:
    if not classifies:
        raise ValueError("--class-weight is for classification. Give --task classification.")
    if given == ["balanced"]:
        return "balanced"
    if y.ndim > 1:
        raise ValueError("With several targets, --class-weight can only be balanced.")
    labels = {str(label): label for label in np.unique(y).tolist()}
    weights = dict.fromkeys(labels.values(), 1.0)
    for name, _, number in (one.rpartition("=") for one in given):
        if name not in labels:
            raise ValueError(
                f"--class-weight names {quoted(name)}, but the labels are {listed(list(labels))}."
            )
        weights[labels[name]] = float(number)
    return weights


def _read_validation(
    path: Path, data: TrainingData, roles: Roles, notation: Notation
) -> dict[str, Any]:
    """X_val, y_val and any weights, in the order of `score`."""
    weights = [] if roles.weight is None else [roles.weight]
    new = read_new_data(path, Expected.of_training(data), notation, None, weights, roles.targets)
    if data.target.task is Task.REGRESSION:
        y = true_targets(new.targets, data.source, notation)
    elif data.target.y.ndim > 1:
        y = label_matrix(new.targets, notation)
    else:
        classes = np.unique(data.target.y)
        indices, names = match_labels(new.targets[0], classes)
        if (indices >= len(classes)).any():
            raise ValueError(
                f"--validation has the label {listed(names[len(classes) :])}, which DATA lacks."
            )
        y = classes[indices]
    found = {"X_val": new.X, "y_val": y}
    if roles.weight is not None:
        found["sample_weight_val"] = complete_numbers(new.others[roles.weight], notation)
    return found
