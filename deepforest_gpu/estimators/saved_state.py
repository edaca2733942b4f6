"""What a model file holds of each estimator, and how the parts must agree."""

import math
from collections.abc import Mapping
from os import PathLike
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..cascade.growth import Cascade
from ..scanning.layout import LAYOUTS, image_shape
from ..scanning.scan import Scan
from ..storage import checks, file, plain_values
from ..storage.checks import require
from ..storage.codec import Codec
from ..tasks.calibration import Calibration
from ..tasks.classification import Classification
from ..tasks.regression import Regression
from ..trees.arrays import Trees
from ..trees.binning import Bins
from ..trees.limits import MOST_CLASSES, MOST_FEATURES, MOST_SAMPLE_VALUES
from .tables import COLUMN_TYPES, Columns

# Fitted attributes, of which each estimator has some. In a file they lose their underscores.
TYPED_STATE: dict[str, Any] = {
    "device_": str,
    "_sample_shape": tuple[int, ...],
    "_columns": Columns | None,
    "_bins": Bins,
    "_regression": Regression,
    "_calibrations": list[Calibration],
    "_trees": Trees,
    "oob_decision_function_": NDArray[np.float64],
    "oob_prediction_": NDArray[np.float64],
    "_cascade": Cascade,
    "_block_widths": list[int],
    "_tail_width": int,
    "_scan": Scan,
    "_scanned_shape": tuple[int, ...],
    "_grain_widths": list[int],
    "layout_": str,
    "max_windows_": int,
}
PLAIN_STATE = "classes_", "feature_names_in_", "oob_score_"


def save(estimator: Any, path: str | PathLike[str], ours: Mapping[str, type]) -> None:
    codec = Codec({})
    file.write(path, _encode(estimator, codec, {**plain_values.SPLITTERS, **ours}), codec.tensors)


def load(path: str | PathLike[str], ours: Mapping[str, type]) -> Any:
    try:
        document, tensors = file.read(path)
        return _decode(document, Codec(tensors), ours)
    except ValueError as error:
        raise ValueError(f"{path} cannot be loaded: {str(error).rstrip('.')}.") from None
    except (LookupError, TypeError, AttributeError, OverflowError, RecursionError) as error:
        raise ValueError(
            f"{path} cannot be loaded: a part is missing or wrong ({error!r})."
        ) from None


def _encode(estimator: Any, codec: Codec, classes: Mapping[str, type]) -> dict[str, Any]:
    state = vars(estimator)
    if state.get("_value_type") is not None:
        raise ValueError(
            "A model with learners of your own, in forests or as final_estimator, is code as well"
            " as data. Save it with pickle instead."
        )
    settings = plain_values.encode(estimator, classes)
    if "object" not in settings:
        raise ValueError(f"A {type(estimator).__name__} is code of your own. Save it with pickle.")
    fitted = {name: codec.encode(state[name]) for name in TYPED_STATE if name in state}
    fitted |= {name: plain_values.encode(state[name], {}) for name in PLAIN_STATE if name in state}
    if state.get("scanner_") is not None:
        fitted["scanner_"] = _encode(estimator.scanner_, codec, classes)
    return {"settings": settings, "fitted": {name.strip("_"): own for name, own in fitted.items()}}


def _decode(document: Any, codec: Codec, ours: Mapping[str, type]) -> Any:
    estimator = plain_values.decode(document["settings"], {**plain_values.SPLITTERS, **ours})
    require(type(estimator) in ours.values(), "settings")
    if estimator.device != "cpu":  # the card that trained it may not be here
        estimator.device = "auto"
    state, fitted = vars(estimator), document["fitted"]
    for name in (*TYPED_STATE, *PLAIN_STATE):
        if (key := name.strip("_")) in fitted:
            is_plain = name in PLAIN_STATE
            own = fitted[key]
            state[name] = (
                plain_values.decode(own, {}) if is_plain else codec.decode(own, TYPED_STATE[name])
            )
    require(state.keys() >= {"device_", *estimator._saved_parts}, "parts")
    n_classes, n_targets = _restore_answers(estimator)
    _restore_input(estimator)
    if "_trees" in estimator._saved_parts:
        require(len(estimator._sample_shape) == 1, "sizes")
        checks.check_bins(estimator._bins, estimator.n_features_in_)
        checks.check_trees(estimator._trees, estimator.n_features_in_, n_classes, n_targets)
    elif "_scan" in estimator._saved_parts:
        _check_scanner(estimator, n_classes, n_targets)
    else:
        estimator.scanner_ = (
            _decode(fitted["scanner"], codec, ours) if "scanner" in fitted else None
        )
        _check_deep_forest(estimator, n_classes, n_targets)
    estimator._describe()
    return estimator


def _restore_answers(estimator: Any) -> tuple[int, int]:
    """Returns the numbers of classes and of targets."""
    state, n_classes, n_targets = vars(estimator), 0, 0
    if "classes_" in state:
        n_classes = len(estimator.classes_)
        require(estimator.classes_.ndim == 1 and 0 < n_classes <= MOST_CLASSES, "classes")
        estimator._task = Classification(n_classes)
    if "_regression" in state:
        checks.check_regression(estimator._regression)
        estimator._task, n_targets = estimator._regression, estimator._regression.width
    require(n_classes or n_targets, "parts")
    require(not (n_classes and n_targets) or "_trees" in estimator._saved_parts, "parts")
    if "_calibrations" in state:
        require(len(estimator._calibrations) == n_targets, "calibrations")
        for calibration in estimator._calibrations:
            checks.check_calibration(calibration)
    return n_classes, n_targets


def _restore_input(estimator: Any) -> None:
    shape, columns = estimator._sample_shape, estimator._columns
    require(shape and min(shape) > 0 and math.prod(shape) <= MOST_SAMPLE_VALUES, "sizes")
    estimator.n_features_in_ = shape[0]
    if hasattr(estimator, "feature_names_in_"):
        require(estimator.feature_names_in_.shape == shape, "column names")
        require(all(type(name) is str for name in estimator.feature_names_in_), "column names")
    if columns is not None:
        require((len(columns.types),) == (len(columns.categories),) == shape, "columns")
        require(set(columns.types) <= set(COLUMN_TYPES), "columns")


def _check_scanner(scanner: Any, n_classes: int, n_targets: int) -> None:
    shape, scan, width = scanner._scanned_shape, scanner._scan, n_classes or n_targets
    require(scanner.layout_ in LAYOUTS and len(shape) == len(scanner.layout_), "layouts")
    require(min(shape) > 0 and math.prod(shape) == math.prod(scanner._sample_shape), "layouts")
    height, length, n_channels = image_shape(shape, scanner.layout_)
    checks.check_bins(scanner._bins, n_channels)
    require(scan.grains and sum(scanner._grain_widths) <= MOST_FEATURES, "windows")
    for grain, forests, n_columns in zip(
        scan.grains, scan.forests, scanner._grain_widths, strict=True
    ):
        checks.check_grain(grain, (height, length), n_channels)
        require(
            forests and n_columns == grain.n_cells((height, length)) * len(forests) * width,
            "windows",
        )
        n_features = int(grain.features((height, length), n_channels).sum())
        for trees in forests:
            checks.check_trees(trees, n_features, n_classes, n_targets)


def _check_deep_forest(model: Any, n_classes: int, n_targets: int) -> None:
    scanner, widths = model.scanner_, [math.prod(model._sample_shape)]
    if scanner is None:
        checks.check_bins(model._bins, widths[0])
    else:
        require("_scan" in scanner._saved_parts, "parts")
        require(scanner._sample_shape == model._sample_shape, "sizes")
        require(scanner._scan.forests[0][0].form[1:3] == (n_classes, n_targets), "sizes")
        widths = scanner._grain_widths
    require(model._block_widths in (widths, [sum(widths)]), "sizes")
    model._value_type = None
    checks.check_cascade(
        model._cascade, model._block_widths, model._tail_width, n_classes, n_targets
    )
