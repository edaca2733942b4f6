"""What `evaluate` prints."""

from collections import Counter
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn import metrics

from ..estimators.base import Estimator, is_multilabel
from .files.batches import predict_batches
from .files.new_data import NewData
from .files.targets import label_matrix, match_labels, true_targets
from .messages import counted, listed, warn
from .predictions import output_names
from .reports import aligned, shown
from .run_options import RunOptions

MAX_CONFUSED_CLASSES = 20  # more get a list of the commonest mistakes
MIN_PROBABILITY = 1e-15


def describe_scores(model: Estimator, new: NewData, run: RunOptions) -> Iterator[str]:
    names, has_classes = output_names(model), hasattr(model, "classes_")
    n_wanted = 1 if has_classes and not is_multilabel(model) else len(names)
    if len(new.targets) != n_wanted:
        raise ValueError(f"The model has {counted(n_wanted, 'target')}. Name each with --target.")
    if not has_classes:
        truth = true_targets(new.targets)
        describe = _score_targets
    elif is_multilabel(model):
        truth, describe = label_matrix(new.targets), _score_labels
    else:
        (truth, names), describe = match_labels(new.targets[0], model.classes_), _score_classes
    yield f"Scores on {counted(len(truth), 'sample')}:"
    with run.applied_to(model):
        yield from describe(model, new.X, truth, np.array(list(map(shown, names))))


def _score_classes(
    model: Estimator, X: Any, truth: NDArray[Any], names: NDArray[Any]
) -> Iterator[str]:
    return score_classes(predict_batches(model.predict_proba, X), truth, names.tolist())


def score_classes(proba: NDArray[Any], truth: NDArray[Any], labels: list[str]) -> Iterator[str]:
    """`truth` holds indices into `labels`, which ends with any classes that the model lacks."""
    if unseen := labels[proba.shape[1] :]:
        warn(f"The model never saw the label {listed(unseen)}, so it gets those wrong.")
    proba, names = np.pad(proba, ((0, 0), (0, len(unseen)))), np.array(list(map(shown, labels)))
    predicted, present = proba.argmax(axis=1), np.unique(truth)
    scores = {
        "accuracy": metrics.accuracy_score(truth, predicted),
        "balanced accuracy": metrics.recall_score(
            truth, predicted, labels=present, average="macro"
        ),
        "macro F1": metrics.f1_score(truth, predicted, average="macro"),
        "log loss": -np.log(proba[np.arange(len(truth)), truth].clip(MIN_PROBABILITY)).mean(),
    }
    if len(present) > 1:
        scores["ROC AUC"] = metrics.roc_auc_score(truth[:, None] == present, proba[:, present])
    yield from _report(scores, truth, predicted, names[np.union1d(truth, predicted)])
    if 1 < len(names) <= MAX_CONFUSED_CLASSES:
        counts = metrics.confusion_matrix(truth, predicted, labels=range(len(names)))
        yield "Confusion, with a row for each true class and a column for each predicted:"
        yield from aligned([("", *names), *zip(names, *counts.T, strict=True)])
    else:
        mistakes = Counter(map(tuple, names[np.c_[truth, predicted][truth != predicted]]))
        rows = [(*pair, count) for pair, count in mistakes.most_common(MAX_CONFUSED_CLASSES)]
        yield "Commonest confusions:"
        yield from aligned([("true", "predicted", "samples"), *rows])


def _score_labels(
    model: Estimator, X: Any, truth: NDArray[Any], names: NDArray[Any]
) -> Iterator[str]:
    proba, is_present = predict_batches(model.predict_proba, X), truth.any(axis=0)
    precisions = map(metrics.average_precision_score, truth.T[is_present], proba.T[is_present])
    scores = {
        "all labels right": metrics.accuracy_score(truth, proba > 0.5),
        "micro F1": metrics.f1_score(truth, proba > 0.5, average="micro", zero_division=0),
        "mean average precision": np.mean(list(precisions) or np.nan),
    }
    yield from _report(scores, truth, proba > 0.5, names)


def _report(
    scores: dict[str, float], truth: NDArray[Any], predicted: NDArray[Any], names: NDArray[Any]
) -> Iterator[str]:
    yield from aligned([(name, f"{score:.4f}") for name, score in scores.items()])
    yield ""
    yield metrics.classification_report(
        truth, predicted, target_names=names, digits=4, zero_division=0
    )


def _score_targets(
    model: Estimator, X: Any, truth: NDArray[Any], names: NDArray[Any]
) -> Iterator[str]:
    errors = truth - predict_batches(model.predict, X).reshape(truth.shape)
    squares, variances = np.mean(errors**2, axis=0), truth.var(axis=0)
    scores = {
        "R²": 1 - squares / np.where(variances > 0, variances, np.nan),
        "RMSE": np.sqrt(squares),
        "MAE": np.abs(errors).mean(axis=0),
    }
    if hasattr(model, "predict_quantiles"):
        bounds = predict_batches(partial(model.predict_quantiles, quantiles=[0.05, 0.95]), X)
        lower, upper = bounds.reshape(*truth.shape, 2).T
        scores["in 90 % interval"] = np.mean((lower <= truth.T) & (upper >= truth.T), axis=1)
    rows = [(name, *(f"{one:.5g}" for one in values)) for name, values in scores.items()]
    yield from aligned([("", *names), *rows] if len(names) > 1 else rows)
