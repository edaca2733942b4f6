"""What `predict` and `explain` write, for any of our estimators."""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import JointForest
from ..estimators.base import Estimator, input_schema, is_multilabel
from ..estimators.explanation import Explanation
from ..estimators.plots import plot_explanation
from ..io.atomic import replacing
from .files.batches import each_batch
from .files.source import Source
from .messages import listed, quoted

Columns = dict[str, NDArray[Any]]


def output_names(model: Estimator) -> list[str]:
    """Returns the names of a model's classes, labels or targets."""
    source = Source.from_state(input_schema(model).source)
    if hasattr(model, "classes_") and not is_multilabel(model):
        return list(map(source.masks.name if source.masks else str, model.classes_))
    count = len(model.classes_) if hasattr(model, "classes_") else model.n_outputs_
    known = source.targets
    return known if len(known) == count else [str(number + 1) for number in range(count)]


def predict_columns(
    model: Estimator, X: Any, probabilities: bool, interval: float | None
) -> Columns:
    parts = [_predict_batch(model, batch, probabilities, interval) for batch in each_batch(X)]
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def _predict_batch(
    model: Estimator, X: Any, probabilities: bool, interval: float | None
) -> Columns:
    columns: Columns = {}
    if hasattr(model, "predict_proba"):
        proba = model.predict_proba(X)
        if is_multilabel(model):
            names = [f"prediction_{label}" for label in output_names(model)]
            columns.update(zip(names, (proba.T > 0.5).astype(int), strict=True))
        else:
            columns["prediction"] = model.classes_[proba.argmax(axis=1)]
        if probabilities:
            # The prefix also keeps a spreadsheet from reading a label as a formula.
            names = [f"probability_{label}" for label in output_names(model)]
            columns.update(zip(names, proba.T, strict=True))
    if isinstance(model, JointForest):
        columns |= _by_target("target", model.predict(X)[1])
    elif not hasattr(model, "predict_proba"):
        columns |= _by_target("prediction", model.predict(X))
    if interval is not None:
        bounds = model.predict_quantiles(X, [(1 - interval) / 2, (1 + interval) / 2])
        columns |= _by_target("lower", bounds[..., 0]) | _by_target("upper", bounds[..., 1])
    return columns


def _by_target(name: str, values: NDArray[Any]) -> Columns:
    if values.ndim == 1:
        return {name: values}
    return {f"{name}_{number}": column for number, column in enumerate(values.T, start=1)}


def choose_outputs(
    model: Estimator, explanation: Explanation, wanted: str | None
) -> NDArray[np.intp]:
    """Returns for each sample the wanted class or target, or else its likeliest class."""
    names = output_names(model)
    if wanted is not None and wanted not in names:
        raise ValueError(f"--class is {quoted(wanted)}, but the model has {listed(names)}.")
    if wanted is None and hasattr(model, "classes_"):
        bases = explanation.base_values
        totals = bases + explanation.values.reshape(len(bases), -1, len(names)).sum(axis=1)
        return np.asarray(totals.argmax(axis=1))
    if wanted is None and len(names) > 1:
        raise ValueError(f"Choose one of the targets {listed(names)} with --class.")
    return np.full(len(explanation), names.index(wanted) if wanted else 0)


def explanation_columns(
    model: Estimator, explanation: Explanation, outputs: NDArray[np.intp], flat: bool
) -> Columns:
    """Contributions get a column each if `flat`, and else are one array, shaped like X."""
    rows, values, bases = np.arange(len(outputs)), explanation.values, explanation.base_values
    if bases.ndim > 1:
        values, bases = values[rows, ..., outputs], bases[rows, outputs]
    by_feature = values.reshape(len(rows), -1)
    totals = bases + by_feature.sum(axis=1)
    columns = {"prediction": totals, "base": bases}
    if hasattr(model, "classes_"):
        classes = np.array(output_names(model))[outputs]
        columns = {"class": classes, "probability": totals, "base": bases}
    if not flat:
        return columns | {"contributions": values}
    places = ("_".join(map(str, place)) for place in np.ndindex(values.shape[1:]))
    names = [f"contribution_{name}" for name in explanation.feature_names or places]
    return columns | dict(zip(names, by_feature.T, strict=True))


def save_plot(model: Estimator, explanation: Explanation, output: int, path: Path) -> None:
    try:
        from matplotlib.figure import Figure
    except ImportError:
        raise ValueError("--plot needs Matplotlib: install deepforest-gpu[plots].") from None
    figure = Figure(layout="constrained")
    chosen = None if np.ndim(explanation.base_values) == 0 else output
    if np.ndim(getattr(model, "classes_", 0)) == 1:
        chosen = model.classes_[output]
    plot_explanation(model, explanation, output=chosen, ax=figure.subplots())
    with replacing(path) as draft:
        figure.savefig(draft, format=path.suffix[1:].lower())
