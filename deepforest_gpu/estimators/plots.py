"""Matplotlib plots of a fitted model. Each draws on `ax` or a new figure, and returns the axes."""

from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from ..encoders.scan import SampleLayout, sample_sizes
from .base import input_schema, reads_entries
from .deep_forest import BaseDeepForest
from .scanner import MultiGrainedScanner, sample_layout

MAX_BARS, MAX_CONTRIBUTIONS = 25, 15
MAX_CHANNELS = 8  # that get a line each


def plot_level_scores(model: BaseDeepForest, *, ax: Any = None) -> Any:
    """Plots the score of every level that was grown, and marks the last one that was kept."""
    ax, levels = _level_axes(model, ax)
    ax.plot(levels, model.level_scores_, marker="o")
    ax.axvline(model.n_levels_, color="grey", linestyle=":", label="kept")
    ax.set_ylabel("score")
    ax.legend()
    return ax


def plot_diversity(model: BaseDeepForest, *, ax: Any = None) -> Any:
    """Plots each level's squared error beside the mean of its members' squared errors."""
    ax, levels = _level_axes(model, ax)
    error, mean_error, _ = model.diversity_.T
    ax.plot(levels, mean_error, marker="o", label="members' mean error, Ē")
    ax.fill_between(levels, error, mean_error, color="grey", alpha=0.2, label="ambiguity, Ā")
    ax.plot(levels, error, marker="o", label="level's error, E")
    ax.set_ylabel("held-out squared error")
    ax.legend()
    return ax


def plot_importances(model: Any, *, ax: Any = None) -> Any:
    """Plots `feature_importances_`: bars for a table, lines for a sequence, a map for an image.

    The words of prose get bars too, beside that of their column.
    """
    importances = model.feature_importances_
    ax, layout = axes_or_new(ax), _scanned_layout(model)
    if layout is None and importances.ndim == 1:
        return _draw_bars(ax, _leading_bars(model, importances))
    if layout is None:
        image = importances.reshape(*importances.shape[:2], -1)
    else:
        image = layout.as_images(importances[None])[0]
    if layout is not None and layout.is_sequence:
        _draw_lines(ax, image[0])
        ax.set(xlabel="position", ylabel="importance", ylim=(0, None))
    else:
        ax.figure.colorbar(ax.imshow(image.sum(axis=2), cmap="inferno"), ax=ax, label="importance")
    return ax


def plot_explanation(model: Any, explanation: Any, *, output: Any = None, ax: Any = None) -> Any:
    """Plots the explanation of one sample, such as `model.explain(X)[0]`.

    It draws bars for a table's leading columns, a line for each channel of a sequence, or a heat
    map for an image. `output` is the class to explain, or the position of the target. By default it
    is the predicted class, or the first target.
    """
    values, base, sample, title = _one_output(model, explanation, output)
    ax, layout = axes_or_new(ax), _scanned_layout(model)
    ax.set_title(f"{title}: {base + values.sum():.4g}, from a base of {base:.4g}", parse_math=False)
    if layout is None and values.ndim == 1:
        return _draw_contributions(ax, values, sample, explanation.feature_names)
    if layout is None:
        values, sample = (one.reshape(*one.shape[:2], -1) for one in (values, sample))
    else:
        layout = layout.for_shape(values.shape)
        values, sample = (layout.as_images(one[None])[0] for one in (values, sample.astype(float)))
        ((height, width),) = sample_sizes(sample[None])
        values, sample = values[:height, :width], sample[:height, :width]
    if layout is not None and layout.is_sequence:
        _draw_lines(ax, values[0])
        ax.axhline(0, color="grey", linewidth=0.8)
        ax.set(xlabel="position", ylabel="contribution")
        return ax
    heat = values.sum(axis=2)
    top = np.abs(heat).max() or 1.0
    ax.imshow(sample.mean(axis=2), cmap="gray_r")  # it shows faintly through
    drawn = ax.imshow(heat, cmap="RdBu_r", vmin=-top, vmax=top, alpha=0.8)
    ax.figure.colorbar(drawn, ax=ax, label="contribution")
    return ax


def _one_output(model: Any, explanation: Any, output: Any) -> tuple[Any, float, Any, str]:
    """Returns one sample's values and base for that output, the sample, and the output's name."""
    if not hasattr(model, "explain") or not hasattr(explanation, "base_values"):
        raise ValueError(
            "Pass a model and its explanation: plot_explanation(model, model.explain(X)[0])."
        )
    check_is_fitted(model)
    schema, values, shown = input_schema(model), explanation.values, explanation.display_data
    sample = np.asarray(explanation.data if shown is None else shown)
    bases, names = np.ravel(explanation.base_values), explanation.output_names
    if sample.ndim > len(schema.sample_shape) and len(sample) == 1:
        values, sample = values[0], sample[0]
    has_named_columns = sample.ndim == 1 and reads_entries(model)  # which are not those of X
    if not (has_named_columns or schema.accepts(sample.shape)):
        raise ValueError(
            f"The explanation is of data of shape {sample.shape}, but must be of one sample, of"
            f" shape {schema.sample_shape}. Choose one, as in explanation[0]."
        )
    if values.ndim == sample.ndim:
        if output is not None:
            raise ValueError(f"output is {output!r}, but the explanation is of only one.")
        return values, bases[0], sample, names if isinstance(names, str) else "prediction"
    names = list(map(str, names))
    are_classes = names == list(map(str, getattr(model, "classes_", ())))
    known = model.classes_.tolist() if are_classes else list(range(len(names)))
    if output is None:
        index = (bases + values.reshape(-1, len(names)).sum(axis=0)).argmax() if are_classes else 0
    elif np.ndim(output) == 0 and output in known:
        index = known.index(output)
    else:
        raise ValueError(f"output must be one of {known}, not {output!r}.")
    return (
        values[..., index],
        bases[index],
        sample,
        f"class {names[index]}" if are_classes else names[index],
    )


def _scanned_layout(model: Any) -> SampleLayout | None:
    """Returns None for a table, and for a signal with static columns, which is drawn as a table."""
    scanner = getattr(model, "scanner_", model)
    is_scanned = isinstance(scanner, MultiGrainedScanner)
    has_static = bool(getattr(model, "static_features_", None))
    return sample_layout(scanner) if is_scanned and not has_static else None


def _draw_lines(ax: Any, by_channel: Any) -> None:
    drawn = ax.plot(by_channel if by_channel.shape[1] <= MAX_CHANNELS else by_channel.sum(axis=1))
    if len(drawn) > 1:
        ax.legend(drawn, range(len(drawn)), title="channel")


def _draw_contributions(ax: Any, values: Any, sample: Any, names: Any) -> Any:
    order = np.argsort(-np.abs(values), kind="stable")
    leading, others = np.split(order, [MAX_CONTRIBUTIONS - (len(order) > MAX_CONTRIBUTIONS)])
    cells = (cell if isinstance(cell, str) else f"{cell:.6g}" for cell in sample[leading])
    labels = [f"{names[column]} = {cell}" for column, cell in zip(leading, cells, strict=True)]
    lengths = list(values[leading])
    if len(others):
        labels.append(f"{len(others):,} others")
        lengths.append(values[others].sum())
    places = range(len(lengths) - 1, -1, -1)
    ax.barh(places, lengths, color=["tab:red" if one > 0 else "tab:blue" for one in lengths])
    ax.set_yticks(places, labels, parse_math=False)
    ax.axvline(0, color="grey", linewidth=0.8)
    ax.set_xlabel("contribution")
    return ax


def _leading_bars(model: Any, importances: Any) -> list[tuple[str, float]]:
    names = getattr(model, "feature_names_in_", None)
    leading = np.argsort(-importances, kind="stable")[:MAX_BARS]
    bars = [(f"x{one}" if names is None else names[one], importances[one]) for one in leading]
    words = list(getattr(model, "word_importances_", {}).items())[:MAX_BARS]
    bars = words if words and len(importances) == 1 else bars + words
    return sorted(bars, key=lambda bar: -bar[1])[:MAX_BARS]


def _draw_bars(ax: Any, bars: list[tuple[str, float]]) -> Any:
    labels, lengths = zip(*bars[::-1], strict=True)
    ax.barh(range(len(bars)), lengths)
    ax.set_yticks(range(len(bars)), labels, parse_math=False)  # a name may hold dollar signs
    ax.set_xlabel("importance")
    return ax


def _level_axes(model: BaseDeepForest, ax: Any) -> tuple[Any, range]:
    if not isinstance(model, BaseDeepForest):
        raise ValueError(f"Only a deep forest has levels, and this is a {type(model).__name__}.")
    check_is_fitted(model)
    ax = axes_or_new(ax)
    ax.set_xlabel("level")
    ax.locator_params(axis="x", integer=True, min_n_ticks=1)
    return ax, range(1, len(model.level_scores_) + 1)


def axes_or_new(ax: Any) -> Any:
    if ax is not None:
        return ax
    try:
        from matplotlib import pyplot
    except ImportError:
        raise ImportError("Plots need Matplotlib: install deepforest-gpu[plots].") from None
    return pyplot.subplots(layout="constrained")[1]
