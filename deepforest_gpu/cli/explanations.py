"""What `explain` writes."""

from pathlib import Path
from typing import Any

import numpy as np

from ..estimators.plots import plot_explanation
from ..io.atomic import replacing
from .messages import listed, quoted
from .predictions import Columns


def choose_outputs(explanation: Any, names: list[str], wanted: str | None, has_labels: bool) -> Any:
    """For each sample: the class or target that is wanted, or else its likeliest class."""
    if wanted is not None and wanted not in names:
        raise ValueError(f"--class is {quoted(wanted)}, but the model has {listed(names)}.")
    totals = _totals(explanation)
    if wanted is None and has_labels:
        return totals.argmax(axis=1)
    if wanted is None and len(names) > 1:
        raise ValueError(f"Choose one of the targets {listed(names)} with --class.")
    return np.full(len(totals), names.index(wanted) if wanted else 0)


def explanation_arrays(
    explanation: Any, outputs: Any, names: list[str], has_labels: bool
) -> Columns:
    """`contributions` is shaped like the samples. It adds up to the one before `base`."""
    rows, totals = np.arange(len(outputs)), _totals(explanation)
    values, bases = explanation.values, explanation.base_values
    if bases.ndim > 1:
        values, bases = values[rows, ..., outputs], bases[rows, outputs]
    arrays = {"class": np.array(names)[outputs]} if has_labels else {}
    arrays["probability" if has_labels else "prediction"] = totals[rows, outputs]
    return arrays | {"base": bases, "contributions": values}


def as_columns(arrays: Columns, feature_names: Any) -> Columns:
    *first, (_, values) = arrays.items()
    if feature_names is None:
        feature_names = ["_".join(map(str, place)) for place in np.ndindex(values.shape[1:])]
    names = [f"contribution_{name}" for name in feature_names]
    return dict(first) | dict(zip(names, values.reshape(len(values), -1).T, strict=True))


def save_plot(model: Any, explanation: Any, row: int, output: int, path: Path) -> None:
    try:
        from matplotlib.figure import Figure
    except ImportError:
        raise ValueError("--plot needs Matplotlib: install deepforest-gpu[plots].") from None
    figure = Figure(layout="constrained")
    chosen = None if explanation.base_values.ndim == 1 else output
    if np.ndim(getattr(model, "classes_", 0)) == 1:
        chosen = model.classes_[output]
    plot_explanation(model, explanation[row], output=chosen, ax=figure.subplots())
    with replacing(path) as draft:
        figure.savefig(draft, format=path.suffix[1:].lower())


def _totals(explanation: Any) -> Any:
    bases = explanation.base_values.reshape(len(explanation.values), -1)
    return bases + explanation.values.reshape(len(bases), -1, bases.shape[1]).sum(axis=1)
