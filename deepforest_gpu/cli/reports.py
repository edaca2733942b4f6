"""What `fit` and `inspect` print."""

from collections.abc import Iterator, Sequence
from itertools import repeat

import numpy as np

from ..estimators.base import Estimator, input_schema, is_multilabel
from .files.source import Source
from .messages import counted, listed, quoted

# A wider table's most common type is given as a count.
MAX_COLUMNS_LISTED = 100
MAX_WORDS_LISTED = 20


def describe_types(types: dict[str, str]) -> Iterator[str]:
    kinds = list(types.values())
    usual = max(sorted(set(kinds)), key=kinds.count) if len(kinds) > MAX_COLUMNS_LISTED else None
    yield from aligned([(shown(name), kind) for name, kind in types.items() if kind != usual])
    if usual is not None:
        other = "other " if kinds.count(usual) < len(kinds) else ""
        yield f"  all {kinds.count(usual):,} {other}columns: {usual}"


def describe_classes(model: Estimator) -> str:
    classes, masks = model.classes_.tolist(), Source.from_state(input_schema(model).source).masks
    names = list(map(masks.name, classes)) if masks and masks.kind == "colour" else classes
    return f"Learned {counted(len(names), 'class')}: {listed(names)}"


def describe_held_out(model: Estimator, detail: str = "") -> str:
    metric = "accuracy" if hasattr(model, "classes_") else "R²"
    return f"Held-out {metric}{detail}: {model.held_out_score_:.4f}"


def describe_model(model: Estimator) -> Iterator[str]:
    yield f"Model: {type(model).__name__}"
    if is_multilabel(model):
        yield f"Learned {counted(len(model.classes_), 'label')}, of which a sample may have any"
    elif hasattr(model, "classes_"):
        yield describe_classes(model)
    if hasattr(model, "n_outputs_"):
        yield f"Learned {counted(model.n_outputs_, 'numeric target')}"
    scanner = model if hasattr(model, "windows_") else getattr(model, "scanner_", None)
    if scanner is not None:
        windows = ", ".join(map(str, dict.fromkeys(scanner.windows_)))
        yield f"Scan: layout {scanner.layout_}, windows {windows}, {scanner.encoding_}"
        if "spectrogram" in scanner.reads_:
            yield f"It reads a sample's {' and '.join(scanner.reads_)}"
    if rate := Source.from_state(input_schema(model).source).sample_rate:
        yield f"Sample rate: {rate:,} Hz"
    if hasattr(model, "n_axes_"):
        position = "step of a recording" if model.n_axes_ == 1 else "pixel of an image"
        yield f"Labels each {position}, from the values up to {model.reach_:,} away"
    if hasattr(model, "n_levels_"):
        levels = f"Levels: {model.n_levels_} kept of {len(model.level_scores_)} grown"
        if engines := sorted({one for level in getattr(model, "engines_", ()) for one in level}):
            levels += (
                f", with {counted(len(model.engines_[0]), 'member')} each ({', '.join(engines)})"
            )
        yield levels
        scores = ", ".join(f"{score:.4f}" for score in model.level_scores_)
        yield f"Level scores (they chose the depth, and are no estimate for new data): {scores}"
    if hasattr(model, "held_out_score_"):
        yield describe_held_out(model)
    settings = model.get_params(deep=False).items()
    yield "Settings: " + ", ".join(f"{name}={value!r}" for name, value in settings)
    yield from _describe_input(model)
    if words := list(getattr(model, "word_importances_", ()))[:MAX_WORDS_LISTED]:
        yield f"Leading words: {', '.join(map(quoted, words))}"


def _describe_input(model: Estimator) -> Iterator[str]:
    shape = input_schema(model).sample_shape
    importances = getattr(model, "feature_importances_", None)
    kinds = getattr(model, "feature_types_", repeat("number"))
    if hasattr(model, "feature_names_in_"):
        names = list(map(shown, model.feature_names_in_))
        yield f"Input: {counted(len(names), 'column')}, by name"
        rows = list(zip(names, kinds, strict=False))
        most = len(rows)
    else:
        is_map = hasattr(model, "n_axes_")
        yield "Input: " + (counted(shape[0], "channel") if is_map else f"samples of shape {shape}")
        rows, most = (
            list(zip((str(list(one)) for one in np.ndindex(shape)), kinds, strict=False)),
            10,
        )
    if importances is None:
        yield from aligned(rows[:most])
        return
    flat = np.ravel(importances)
    order = np.argsort(-flat, kind="stable")[:most]
    ranked = [(*rows[index], f"{flat[index]:.4f}") for index in order]
    yield from aligned([("feature", "type", "importance"), *ranked])
    if len(rows) > most:
        yield f"  and {len(rows) - most:,} more"


def shown(name: str) -> str:
    return name if name.isprintable() else quoted(name)


def aligned(rows: Sequence[tuple[object, ...]]) -> Iterator[str]:
    widths = [max(len(str(cell)) for cell in column) for column in zip(*rows, strict=True)]
    for row in rows:
        yield "  " + "  ".join(map(str.ljust, map(str, row), widths)).rstrip()
