"""Checks labels, targets and weights."""

import warnings
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.utils import assert_all_finite, check_array, check_consistent_length, column_or_1d
from sklearn.utils.multiclass import check_classification_targets

from ..trees.answers import Answers
from ..trees.limits import MOST_CLASSES, MOST_TARGETS, check_limit
from ..trees.placement import beside, module_of, to_host
from ..trees.scale import TOP_UNIT
from .gpu_inputs import as_labels, host_labels, is_on_gpu, outline

# Below this many fixed-point units between the quartiles, predictions are visibly coarse.
FEWEST_UNITS = 16
# So few samples, so many times the range of all others away from them, are taken for mistakes.
MOST_STRAYS, STRAY_RANGES, FEWEST_OTHERS = 3, 1000, 30


def check_labels(y: Any, n_samples: int) -> Answers:
    y = as_labels(_required(y))
    on_gpu = is_on_gpu(y)
    checked = column_or_1d(outline(y) if on_gpu else y, warn=True)
    check_consistent_length(range(n_samples), checked)
    if not on_gpu:
        assert_all_finite(checked, input_name="y")
        check_classification_targets(checked)
    y = y.reshape(-1) if on_gpu else checked
    with beside(y):
        classes = module_of(y).unique(y)
        labels = module_of(y).searchsorted(classes, y).astype(np.uint16)
    if on_gpu:
        # The distinct values are enough to judge by. Thrice each, or they would look like IDs.
        classes = to_host(classes)
        assert_all_finite(classes, input_name="y")
        check_classification_targets(classes.repeat(3))
    check_limit(len(classes), MOST_CLASSES, "classes")
    return Answers(classes, labels)


def check_targets(y: Any, n_samples: int, name: str = "y") -> Answers:
    targets = _real_numbers(_required(y), name)
    check_consistent_length(range(n_samples), targets)
    answers = Answers(targets=targets)
    check_limit(answers.n_targets, MOST_TARGETS, "targets")
    with np.errstate(over="ignore"):
        spans = np.ptp(answers.y_columns, axis=0)
    if not np.isfinite(spans).all():
        raise ValueError(f"The range of {name} is too large for a float64.")
    usual = np.ptp(np.quantile(answers.y_columns, [0.25, 0.75], axis=0, method="lower"), axis=0)
    if ((usual > 0) & (usual < spans / TOP_UNIT * FEWEST_UNITS)).any():
        warnings.warn(
            f"Predictions resolve a billionth of the range of {name}, and its extremes make that"
            " coarse for the other values. Remove them, or take logarithms.",
            stacklevel=2,
        )
    return answers


def without_strays(answers: Answers) -> Answers:
    """For a cascade, which cannot learn what so few samples show, and would score only them."""
    assert answers.targets is not None
    ordered = np.sort(answers.weighted.y_columns, axis=0)
    if len(ordered) < FEWEST_OTHERS + 2 * MOST_STRAYS:
        return answers
    low, high = ordered[MOST_STRAYS], ordered[-1 - MOST_STRAYS]
    distances = np.maximum(low - ordered, ordered - high) / STRAY_RANGES
    usual = (distances <= high - low) | (low == high)
    if usual.all():
        return answers
    warnings.warn(
        f"y holds {ordered[~usual][0]:g}, which is over {STRAY_RANGES} times the range of the other"
        " values away from them. It is moved to their nearest. If it is real, take logarithms.",
        stacklevel=3,
    )
    lows = np.where(usual, ordered, np.inf).min(axis=0)
    highs = np.where(usual, ordered, -np.inf).max(axis=0)
    return replace(answers, targets=answers.targets.clip(lows, highs))


def check_validation_answers(y: Any, n_samples: int, training: Answers) -> Answers:
    """Labels keep their indices from training, and new ones come after those."""
    if training.classes is None:
        answers = check_targets(y, n_samples, "y_val")
        if answers.n_targets != training.n_targets:
            raise ValueError(f"y_val has {answers.n_targets} targets, and y {training.n_targets}.")
        return answers
    own = check_labels(host_labels(y), n_samples)
    assert own.classes is not None
    known = {label: index for index, label in enumerate(training.classes.tolist())}
    is_new = np.array([label not in known for label in own.classes.tolist()])
    if is_new.all():
        raise ValueError(f"y_val has none of the labels of y, such as {list(known)[:3]}.")
    indices = [known.setdefault(label, len(known)) for label in own.classes.tolist()]
    classes = np.concatenate([training.classes, own.classes[is_new]])
    return Answers(classes, np.array(indices, np.uint16)[own.labels])


def with_weights(answers: Answers, sample_weight: Any, class_weight: Any = None) -> Answers:
    if sample_weight is None and class_weight is None:
        return answers
    weights = np.ones(len(answers))
    if sample_weight is not None:
        given: Any = host_labels(sample_weight)
        weights = _real_numbers(
            weights * given if isinstance(given, int | float) else given, "sample_weight"
        )
        if weights.shape != (len(answers),):
            raise ValueError(f"sample_weight has shape {weights.shape}, not ({len(answers)},).")
        if (weights < 0).any():
            raise ValueError("Negative values in sample_weight are not allowed.")
    if class_weight is not None:
        labels = to_host(answers.labels)
        totals = np.bincount(labels, weights, answers.n_classes)
        weights = weights * _class_weights(class_weight, answers.classes, totals)[labels]
    if not weights.any():
        raise ValueError("Every sample has a weight of zero.")
    return replace(answers, weights=weights)


def _class_weights(setting: Any, classes: Any, totals: NDArray[Any]) -> NDArray[np.float64]:
    # A bootstrap keeps each class's share, so balancing each one is balancing them all.
    if isinstance(setting, str) and setting in ("balanced", "balanced_subsample"):
        return float(totals.sum() / np.count_nonzero(totals)) / np.where(totals, totals, 1.0)
    if not isinstance(setting, dict):
        raise ValueError(f"class_weight must be None, 'balanced' or a dict, not {setting!r}.")
    labels = classes.tolist()
    # A fold of a cross-validation may lack a class, so only a key that may be a slip is refused.
    unknown = setting.keys() - set(labels)
    if unknown and not setting.keys() >= set(labels):
        raise ValueError(f"class_weight has keys that are not labels of y: {list(unknown)}.")
    weights = _real_numbers([setting.get(label, 1) for label in labels], "class_weight")
    if (weights < 0).any():
        raise ValueError("Negative values in class_weight are not allowed.")
    return weights


def _required(y: Any) -> Any:
    if y is None:
        raise ValueError("This estimator requires y to be passed, but the target y is None.")
    return y


def _real_numbers(values: Any, name: str) -> NDArray[np.float64]:
    checked: NDArray[np.float64] = check_array(
        host_labels(values), dtype=np.float64, order="C", ensure_2d=False, input_name=name
    )
    return checked
