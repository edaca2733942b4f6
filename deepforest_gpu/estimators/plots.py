"""Matplotlib plots of a fitted model. Each draws on `ax` or a new figure, and returns the axes."""

from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from .deep_forest import BaseDeepForest
from .scanner import MultiGrainedScanner, sample_layout

MAX_BARS = 25
MAX_CHANNELS = 8  # that get a line each


def plot_level_scores(model: BaseDeepForest, *, ax: Any = None) -> Any:
    """The score of every level grown, and the level that was kept."""
    ax, levels = _level_axes(model, ax)
    ax.plot(levels, model.level_scores_, marker="o")
    ax.axvline(model.n_levels_, color="grey", linestyle=":", label="kept")
    ax.set_ylabel("score")
    ax.legend()
    return ax


def plot_diversity(model: BaseDeepForest, *, ax: Any = None) -> Any:
    """Each level's squared error, its members' mean one, and the ambiguity between the two."""
    ax, levels = _level_axes(model, ax)
    error, mean_error, _ = model.diversity_.T
    ax.plot(levels, mean_error, marker="o", label="members' mean error, Ē")
    ax.fill_between(levels, error, mean_error, color="grey", alpha=0.2, label="ambiguity, Ā")
    ax.plot(levels, error, marker="o", label="level's error, E")
    ax.set_ylabel("held-out squared error")
    ax.legend()
    return ax


def plot_importances(model: Any, *, ax: Any = None) -> Any:
    """Bars for a table's leading columns, a line for a sequence, or a heat map for an image."""
    importances = model.feature_importances_
    ax, scanner = _axes(ax), getattr(model, "scanner_", model)
    layout = sample_layout(scanner) if isinstance(scanner, MultiGrainedScanner) else None
    if getattr(model, "static_features", None) is not None:
        layout = None  # its importances are those of a table's columns
    if layout is None and importances.ndim == 1:
        return _draw_bars(ax, importances, getattr(model, "feature_names_in_", None))
    if layout is None:
        image = importances.reshape(*importances.shape[:2], -1)
    else:
        image = layout.as_images(importances[None])[0]
    if layout is not None and layout.is_sequence:
        lines = image[0] if image.shape[2] <= MAX_CHANNELS else image[0].sum(axis=1)
        drawn = ax.plot(lines)
        if len(drawn) > 1:
            ax.legend(drawn, range(len(drawn)), title="channel")
        ax.set(xlabel="position", ylabel="importance", ylim=(0, None))
    else:
        ax.figure.colorbar(ax.imshow(image.sum(axis=2), cmap="inferno"), ax=ax, label="importance")
    return ax


def _draw_bars(ax: Any, importances: Any, names: Any) -> Any:
    leading = np.argsort(-importances, kind="stable")[:MAX_BARS][::-1]
    labels = [f"x{column}" if names is None else names[column] for column in leading]
    ax.barh(range(len(leading)), importances[leading])
    ax.set_yticks(range(len(leading)), labels, parse_math=False)  # a name may hold dollar signs
    ax.set_xlabel("importance")
    return ax


def _level_axes(model: BaseDeepForest, ax: Any) -> tuple[Any, range]:
    if not isinstance(model, BaseDeepForest):
        raise ValueError(f"Only a deep forest has levels, and this is a {type(model).__name__}.")
    check_is_fitted(model)
    ax = _axes(ax)
    ax.set_xlabel("level")
    ax.locator_params(axis="x", integer=True, min_n_ticks=1)
    return ax, range(1, len(model.level_scores_) + 1)


def _axes(ax: Any) -> Any:
    if ax is not None:
        return ax
    try:
        from matplotlib import pyplot
    except ImportError:
        raise ImportError("Plots need Matplotlib: install deepforest-gpu[plots].") from None
    return pyplot.subplots(layout="constrained")[1]
