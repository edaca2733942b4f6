"""What `evaluate` prints."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn import metrics

from .messages import counted
from .reports import aligned, shown

MAX_CONFUSED_CLASSES = 20  # more get a list of the commonest mistakes
MIN_PROBABILITY = 1e-15


def describe_labels(labels: NDArray[Any], proba: NDArray[Any], names: list[str]) -> Iterator[str]:
    """`labels` are indices into `names`, whose last may be of classes that the model lacks."""
    predicted, present = proba.argmax(axis=1), np.unique(labels)
    proba = np.pad(proba, ((0, 0), (0, len(names) - proba.shape[1])))
    used = np.union1d(labels, predicted)
    parts = metrics.precision_recall_fscore_support(labels, predicted, labels=used, zero_division=0)
    figures = {
        "accuracy": np.mean(labels == predicted),
        "balanced accuracy": parts[1][parts[3] > 0].mean(),
        "macro F1": parts[2].mean(),
        "log loss": -np.log(proba[np.arange(len(labels)), labels].clip(MIN_PROBABILITY)).mean(),
    }
    if len(present) > 1:
        areas = [metrics.roc_auc_score(labels == one, proba[:, one]) for one in present]
        figures["ROC AUC"] = np.mean(areas)
    yield f"Scores on {counted(len(labels), 'sample')}:"
    yield from aligned([(name, f"{value:.4f}") for name, value in figures.items()])
    own_names = [shown(names[one]) for one in used]
    yield from _by_class("class", own_names, *parts)
    if len(used) <= MAX_CONFUSED_CLASSES:
        counts = np.bincount(
            np.searchsorted(used, labels) * len(used) + np.searchsorted(used, predicted),
            minlength=len(used) ** 2,
        )
        rows = [
            (name, *map(str, row))
            for name, row in zip(own_names, counts.reshape(len(used), -1), strict=True)
        ]
        yield "Confusion, with a row for each true class and a column for each predicted:"
        yield from aligned([("", *own_names), *rows])
        return
    pairs, counts = np.unique(
        np.c_[labels, predicted][labels != predicted], axis=0, return_counts=True
    )
    order = np.argsort(-counts, kind="stable")[:MAX_CONFUSED_CLASSES]
    rows = [(*(shown(names[one]) for one in pairs[index]), str(counts[index])) for index in order]
    yield "Commonest confusions:"
    yield from aligned([("true", "predicted", "samples"), *rows])


def describe_multilabel(
    truth: NDArray[Any], proba: NDArray[Any], names: list[str]
) -> Iterator[str]:
    predicted, is_present = proba > 0.5, truth.any(axis=0)
    precisions = list(
        map(metrics.average_precision_score, truth.T[is_present], proba.T[is_present])
    )
    figures = {
        "all labels right": (truth == predicted).all(axis=1).mean(),
        "micro F1": metrics.f1_score(truth, predicted, average="micro", zero_division=0),
        "mean average precision": np.mean(precisions or np.nan),
    }
    yield f"Scores on {counted(len(truth), 'sample')}:"
    yield from aligned([(name, f"{value:.4f}") for name, value in figures.items()])
    parts = metrics.precision_recall_fscore_support(truth, predicted, zero_division=0)
    yield from _by_class("label", list(map(shown, names)), *parts)


def describe_targets(
    truth: NDArray[Any], predicted: NDArray[Any], bounds: NDArray[Any] | None, names: list[str]
) -> Iterator[str]:
    """The arrays have an axis for the targets. `bounds` are those of 90 % intervals."""
    errors, variances = truth - predicted, truth.var(axis=0)
    squares = np.mean(errors**2, axis=0)
    figures = {
        "R²": 1 - squares / np.where(variances > 0, variances, np.nan),
        "RMSE": np.sqrt(squares),
        "MAE": np.abs(errors).mean(axis=0),
    }
    if bounds is not None:
        figures["in 90 % interval"] = np.mean(
            (bounds[..., 0] <= truth) & (truth <= bounds[..., 1]), axis=0
        )
    rows = [(name, *(f"{one:.5g}" for one in values)) for name, values in figures.items()]
    yield f"Scores on {counted(len(truth), 'sample')}:"
    yield from aligned([("", *map(shown, names))] * (len(names) > 1) + rows)


def _by_class(what: str, names: list[str], *columns: NDArray[Any]) -> Iterator[str]:
    rows = [
        (name, *(f"{one:.4f}" for one in shares), str(count))
        for name, *shares, count in zip(names, *columns, strict=True)
    ]
    yield f"By {what}:"
    yield from aligned([(what, "precision", "recall", "F1", "samples"), *rows])
