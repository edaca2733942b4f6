"""Fits and saves a deep forest on data that the command has read, and reports on it."""

import time
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.model_selection import TimeSeriesSplit

from ..estimators.base import set_source
from ..estimators.deep_forest import BaseDeepForest
from .files.new_data import Expected, read_new_data
from .files.targets import label_matrix, match_labels, true_targets
from .files.training_data import TrainingData
from .messages import counted, listed
from .options import DataOptions, FileOptions
from .reports import describe_classes, describe_held_out, describe_types
from .run_options import RunOptions

TIME_SPLITS = 4  # which make five periods, as there are five folds otherwise


def train(
    model: BaseDeepForest,
    data: TrainingData,
    options: DataOptions,
    file: FileOptions,
    run: RunOptions,
    output: Path,
    client: Any,
) -> None:
    target, classifies = data.target, data.target.task == "classification"
    if in_time_order := bool(options.time and not options.id):
        model.set_params(cv=TimeSeriesSplit(min(TIME_SPLITS, max(2, len(target.y) - 1))))
    if options.prose:  # with the columns that were taken for prose without being named
        model.set_params(
            text_features=[name for name, kind in data.types.items() if kind == "prose"]
        )
    held_back = _read_validation(data, options, file)
    hint = " Change it with --task." if options.task == "auto" else ""
    run.report(f"Read {data.description}.", *describe_types(data.types))
    run.report(f"Task: {target.task}, because {target.reason}.{hint}")
    with run.applied_to(model, client):
        start = time.perf_counter()
        model.fit(data.X, target.y, data.weights, groups=data.groups, **held_back)
        seconds = time.perf_counter() - start
        score = model.score(*held_back.values()) if held_back else None
    set_source(model, data.source.to_state())
    model.set_params(verbose=None).save(output)
    if classifies and target.y.ndim == 1:
        run.report(describe_classes(model))
    if model.scanner_ is not None:
        run.report(f"Scanned samples as --layout {model.scanner_.layout_}{_reads(model)}.")
    if (column := model.time_column_) is not None:
        name = getattr(model, "feature_names_in_", range(column + 1))[column]
        run.report(
            f"The target drifts with column {name!r}, so later rows get a model of their own."
        )
    is_weighted = bool(options.weight or getattr(model, "class_weight", None))
    run.report(
        describe_held_out(model, " on the latest rows" * in_time_order + ", weighted" * is_weighted)
    )
    if score is not None:
        run.report(f"{'Accuracy' if classifies else 'R²'} on {options.validation}: {score:.4f}")
    levels = counted(model.n_levels_, "level")
    run.report(f"Fitted {levels} on {model.device_} in {seconds:.1f} s. Saved {output}.")


def _reads(model: BaseDeepForest) -> str:
    reads = model.scanner_.reads_ if model.scanner_ else []
    return f", by their {' and '.join(reads)}" * ("spectrogram" in reads)


def _read_validation(data: TrainingData, options: DataOptions, file: FileOptions) -> dict[str, Any]:
    """Returns the validation arguments of `fit`, in the order in which `score` takes them."""
    if options.validation is None:
        return {}
    expected, weights = Expected.of_training(data), [options.weight] if options.weight else []
    new = read_new_data(options.validation, expected, file, None, weights, options.target or [])
    if data.target.task == "regression":
        y = true_targets(new.targets)
    elif data.target.y.ndim > 1:
        y = label_matrix(new.targets)
    else:
        classes = np.unique(data.target.y)
        indices, names = match_labels(new.targets[0], classes)
        if (indices >= len(classes)).any():
            raise ValueError(
                f"--validation has the label {listed(names[len(classes) :])}, which DATA lacks."
            )
        y = classes[indices]
    found = {"X_val": new.X, "y_val": y}
    if options.weight is not None:
        found["sample_weight_val"] = new.others[options.weight].complete_numbers()
    return found
