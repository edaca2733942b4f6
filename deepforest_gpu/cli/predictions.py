"""The columns that `predict` writes, for any of our estimators."""

from typing import Any

from numpy.typing import NDArray

from .. import JointForest

Columns = dict[str, NDArray[Any]]


def check_request(model: Any, probabilities: bool, interval: float | None) -> None:
    name = type(model).__name__
    if not hasattr(model, "predict"):
        raise ValueError(f"A {name} makes features, not predictions. Use it from Python.")
    if probabilities and not hasattr(model, "predict_proba"):
        raise ValueError(f"A {name} has no --probabilities. Ask for --interval 0.9 instead.")
    if interval is not None and not hasattr(model, "predict_quantiles"):
        raise ValueError(f"A {name} has no --interval. Ask for --probabilities instead.")


def predict_columns(model: Any, X: Any, probabilities: bool, interval: float | None) -> Columns:
    columns: Columns = {}
    if hasattr(model, "predict_proba"):
        proba = model.predict_proba(X)
        columns["prediction"] = model.classes_[proba.argmax(axis=1)]
        if probabilities:
            # The prefix also keeps a spreadsheet from reading a label as a formula.
            names = [f"probability_{label}" for label in model.classes_]
            columns.update(zip(names, proba.T, strict=True))
    if isinstance(model, JointForest):
        columns |= _by_target("target", model.predict(X)[1])
    elif hasattr(model, "predict_quantiles"):
        columns |= _by_target("prediction", model.predict(X))
    if interval is not None:
        bounds = model.predict_quantiles(X, [(1 - interval) / 2, (1 + interval) / 2])
        columns |= _by_target("lower", bounds[..., 0]) | _by_target("upper", bounds[..., 1])
    return columns


def _by_target(name: str, values: NDArray[Any]) -> Columns:
    if values.ndim == 1:
        return {name: values}
    return {f"{name}_{number}": column for number, column in enumerate(values.T, start=1)}
