"""Checks labels, targets and weights."""

import warnings
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.utils import check_array, check_consistent_length, column_or_1d
from sklearn.utils.class_weight import compute_class_weight

from ..core import Array, check_limit, get_namespace, on_device_of, shape_only, slices, to_host
from ..core.data import TOP_UNIT, Targets
from ..core.limits import MAX_CLASSES, MAX_TARGETS
from .gpu import computed_values, host_values, is_lazy, is_on_gpu
from .labels import factorized_labels, typed_labels

# Below this many fixed-point units between the quartiles, predictions are visibly coarse.
MIN_UNITS = 16
# Up to three targets are taken for mistakes if they lie 1,000 times the others' range from them.
MAX_LONE_LABELS, IDENTIFIER_SHARE = 200, 0.75  # of the samples, that have a class to themselves
LABELS_AT_ONCE = 2**18


def check_labels(y: Any, n_samples: int, may_refuse_identifiers: bool = True) -> Targets:
    if (factorized := factorized_labels(_required(y))) is not None:
        classes, labels = _host_classes(factorized.objects)
        labels = labels[factorized.indices]
    else:
        y = computed_values(y)
        classes, labels = _gpu_classes(y) if is_on_gpu(y) else _host_classes(y)
    check_consistent_length(range(n_samples), shape_only(labels))
    if may_refuse_identifiers and len(classes) > max(MAX_LONE_LABELS, IDENTIFIER_SHARE * n_samples):
        raise ValueError(
            f"y has {len(classes):,} different labels for {n_samples:,} samples, like an ID, so no"
            " class could be learned. If they are amounts, use regression."
        )
    check_limit(len(classes), MAX_CLASSES, "classes")
    return Targets(classes, labels)


def _gpu_classes(y: Array) -> tuple[NDArray[Any], Array]:
    """Returns the distinct labels, which alone come to the host, and each sample's index."""
    column_or_1d(shape_only(y), warn=True)
    with on_device_of(y := y.reshape(-1)):
        classes = get_namespace(y).unique(y)
        labels = get_namespace(y).searchsorted(classes, y).astype(np.uint16)
    return typed_labels(to_host(classes)), labels


def _host_classes(y: Any) -> tuple[NDArray[Any], NDArray[np.uint16]]:
    """Returns the distinct labels, and each sample's index. It works in blocks, to save memory."""
    y = typed_labels(y)
    blocks = slices(len(y), LABELS_AT_ONCE)
    labels = np.empty(len(y), np.uint16)
    are_small = y.dtype.kind in "biu" and len(y) and 0 <= y.min() <= y.max() <= MAX_CLASSES
    if are_small:
        size = int(y.max()) + 1  # counting is quicker than sorting
        counts = (np.bincount(y[rows].astype(np.intp, copy=False), None, size) for rows in blocks)
        occurs = sum(counts, np.zeros(size, np.intp)) > 0
        classes = np.flatnonzero(occurs).astype(y.dtype)
        number: Any = (occurs.cumsum() - 1).astype(np.uint16).take
    else:
        classes = np.unique(np.concatenate([y[:0], *(np.unique(y[rows]) for rows in blocks)]))
        number = classes.searchsorted
    for rows in blocks:
        labels[rows] = number(y[rows].astype(np.intp, copy=False) if are_small else y[rows])
    return classes, labels


def check_classes(y: Any, n_samples: int) -> Targets:
    """Checks one label for each sample, or a matrix of 0 and 1 with a column for each label."""
    if is_lazy(y) and y.ndim == 1:
        return check_labels(y, n_samples)
    y = computed_values(_required(y))
    y = y.toarray() if sparse.issparse(y) and y.shape[1] > 1 else y
    shape = y.shape if hasattr(y, "shape") else np.asarray(y, object).shape
    if len(shape) != 2 or shape[1] < 2:
        return check_labels(y, n_samples)
    matrix = check_array(host_values(y), dtype=None, input_name="y")
    if not (is_binary := (matrix == 0) | (matrix == 1)).all():
        raise ValueError(
            f"y has {shape[1]} columns, so each must be a label and hold only 0 and 1, but it holds"
            f" {matrix[~is_binary].tolist()[0]!r}. For several targets of many classes, use"
            " scikit-learn's MultiOutputClassifier."
        )
    return replace(check_targets(matrix, n_samples), is_multilabel=True)


def check_targets(y: Any, n_samples: int, name: str = "y") -> Targets:
    values = _real_numbers(_required(y), name)
    check_consistent_length(range(n_samples), values)
    targets = Targets(values=values)
    check_limit(targets.n_targets, MAX_TARGETS, "targets")
    with np.errstate(over="ignore"):
        spans = np.ptp(targets.y_columns, axis=0)
    if not np.isfinite(spans).all():
        raise ValueError(f"The range of {name} is too large for a float64.")
    usual = np.ptp(np.quantile(targets.y_columns, [0.25, 0.75], axis=0, method="lower"), axis=0)
    if ((usual > 0) & (usual < spans / TOP_UNIT * MIN_UNITS)).any():
        warnings.warn(
            f"Predictions resolve a billionth of the range of {name}, and its extremes make that"
            " coarse for the other values. Remove them, or take logarithms.",
            stacklevel=2,
        )
    return targets


def check_validation_targets(y: Any, n_samples: int, training: Targets) -> Targets:
    """Checks y_val. Labels keep their indices from training, and new ones come after those."""
    if training.classes is None:
        if training.is_multilabel:
            targets = check_classes(y, n_samples)
        else:
            targets = check_targets(y, n_samples, "y_val")
        if targets.n_targets != training.n_targets:
            raise ValueError(f"y_val has {targets.n_targets} targets, and y {training.n_targets}.")
        return targets
    given = check_labels(host_values(y), n_samples, may_refuse_identifiers=False)
    assert given.classes is not None
    known = {label: index for index, label in enumerate(training.classes.tolist())}
    is_new = np.array([label not in known for label in given.classes.tolist()])
    if is_new.all():
        raise ValueError(f"y_val has none of the labels of y, such as {list(known)[:3]}.")
    indices = [known.setdefault(label, len(known)) for label in given.classes.tolist()]
    classes = np.concatenate([training.classes, given.classes[is_new]])
    return Targets(classes, np.array(indices, np.uint16)[given.labels])


def with_weights(
    targets: Targets, sample_weight: Any, class_weight: Any = None, name: str = "sample_weight"
) -> Targets:
    """The targets, with each sample's weight times its class's."""
    if sample_weight is None and class_weight is None:
        return targets
    if sample_weight is None:
        weights = np.ones(len(targets))
    else:
        given: Any = host_values(sample_weight)
        is_scalar = isinstance(given, int | float)
        weights = _real_numbers(np.ones(len(targets)) * given if is_scalar else given, name)
        if weights.shape != (len(targets),):
            raise ValueError(f"{name} has shape {weights.shape}, not ({len(targets)},).")
        if (weights < 0).any():
            raise ValueError(f"Negative values in {name} are not allowed.")
    if class_weight is not None and targets.is_multilabel:
        weights = weights * _multilabel_weights(class_weight, targets.y, weights)
    elif class_weight is not None:
        labels = to_host(targets.labels)
        totals = np.bincount(labels, weights, targets.n_classes)
        weights = weights * _class_weights(class_weight, targets.classes, totals)[labels]
    if not weights.any():
        raise ValueError("Every sample has a weight of zero.")
    return replace(targets, weights=weights)


def _multilabel_weights(setting: Any, y: NDArray[Any], weights: NDArray[Any]) -> NDArray[Any]:
    """The product of a sample's weights for each label, as in scikit-learn's forests."""
    settings = [setting] * y.shape[1] if isinstance(setting, str) else setting
    if not isinstance(settings, list | tuple) or len(settings) != y.shape[1]:
        raise ValueError(
            f"With several labels, class_weight must be 'balanced' or a list of {y.shape[1]} dicts,"
            f" not {setting!r}."
        )
    product = np.ones(len(y))
    for own, column in zip(settings, y.T, strict=True):
        product *= _class_weights(own, np.arange(2), np.bincount(column, weights, 2))[column]
    return product


def _class_weights(setting: Any, classes: Any, totals: NDArray[Any]) -> NDArray[np.float64]:
    # A bootstrap keeps the classes' proportions, so balancing each one is balancing them all.
    if isinstance(setting, str) and setting in ("balanced", "balanced_subsample"):
        # scikit-learn's formula divides by zero for a class that has no weight.
        return float(totals.sum() / np.count_nonzero(totals)) / np.where(totals, totals, 1.0)
    if not isinstance(setting, dict):
        raise ValueError(f"class_weight must be None, 'balanced' or a dict, not {setting!r}.")
    labels = classes.astype(object)
    try:
        found = compute_class_weight(setting, classes=labels, y=labels)
    except (TypeError, ValueError) as error:
        raise ValueError(f"class_weight must map labels of y to numbers. {error}") from None
    weights = _real_numbers(found, "class_weight")
    if (weights < 0).any():
        raise ValueError("Negative values in class_weight are not allowed.")
    return weights


def _required(y: Any) -> Any:
    if y is None:
        raise ValueError("This estimator requires y to be passed, but the target y is None.")
    _refuse_masked(y, "y")
    return y


def _real_numbers(values: Any, name: str) -> NDArray[np.float64]:
    _refuse_masked(values := host_values(values), name)
    is_frame = hasattr(values, "columns") and hasattr(values, "iloc")
    dtypes = values.dtypes if is_frame else [getattr(values, "dtype", None)]
    if any(getattr(dtype, "kind", "f") in "mM" for dtype in dtypes):
        raise ValueError(f"{name} holds dates or durations. Convert them to numbers, such as days.")
    checked: NDArray[np.float64] = check_array(
        values, dtype=np.float64, order="C", ensure_2d=False, input_name=name
    )
    return checked


def _refuse_masked(values: Any, name: str) -> None:
    if isinstance(values, np.ma.MaskedArray) and np.ma.is_masked(values):
        raise ValueError(f"{name} has masked values. Fill them in, or leave those samples out.")
