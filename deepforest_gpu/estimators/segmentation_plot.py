"""Draws a label for each position over a recording or an image."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator

from ..core import to_host
from ..inputs.positions import Recordings, is_labelled
from .plots import MAX_CHANNELS, axes_or_new

MAX_DRAWN = 2**22  # positions. A screen shows no more
MAX_NAMED = 20  # classes in a legend


def plot_segmentation(
    X: Any, labels: Any, *, classes: Any = None, alpha: float = 0.4, ax: Any = None
) -> Any:
    """Draws labels in colour over one recording or image, and names them in a legend.

    X and `labels` are as `DeepForestSegmenter.fit` takes them, so the labels may be a prediction,
    or strokes with -1 between them. To give each class the same colour in several plots, pass the
    model's `classes_` as `classes`. `alpha` is how opaque the colours are.
    """
    if isinstance(X, BaseEstimator):
        raise ValueError("Pass X and its labels: plot_segmentation(X, model.predict(X)).")
    given = Recordings.for_fit(X, labels)
    if len(given.arrays) > 1:
        raise ValueError("A plot shows one recording or image. Choose one, as in X[0] and y[0].")
    (own,), ax = given.maps(labels, "labels"), axes_or_new(ax)
    from matplotlib.patches import Patch

    step = int(np.ceil((own.size / MAX_DRAWN) ** (1 / given.n_axes)))
    shown = slice(None, None, step), slice(None, None, step)
    values = to_host(given.read(0, shown)).astype(np.float32)
    values[~np.isfinite(values)] = np.nan
    names, numbers = _numbered(own[shown], [] if classes is None else np.ravel(classes).tolist())
    colours = _colours(len(names))
    overlay = np.vstack([colours * [1, 1, 1, alpha], np.zeros(4)])[numbers]
    left, right = -0.5, own.shape[1] - 0.5
    if given.n_axes == 1:
        _draw_channels(ax, values[0], step, given.channels)
        extent = left, right, *ax.get_ylim()
        ax.imshow(overlay, extent=extent, aspect="auto", interpolation="nearest", zorder=0)
    else:
        extent = left, right, len(own) - 0.5, -0.5
        ax.imshow(_picture(values), extent=extent, interpolation="nearest")
        ax.imshow(overlay, extent=extent, interpolation="nearest")
    if 0 < len(names) <= MAX_NAMED:
        patches = [Patch(color=colour) for colour in colours]
        legend = ax.legend(patches, list(map(str, names)), loc="upper left", bbox_to_anchor=(1, 1))
        for text in legend.get_texts():
            text.set_parse_math(False)  # a name may hold dollar signs
    return ax


def _numbered(labels: NDArray[Any], classes: list[Any]) -> tuple[list[Any], NDArray[np.intp]]:
    """Returns the classes followed by any others, and each position's place among them, or -1."""
    numbers, has_label = np.full(labels.shape, -1), is_labelled(labels)
    distinct, places = np.unique(labels[has_label], return_inverse=True)
    names = [*classes, *(one for one in distinct.tolist() if one not in classes)]
    numbers[has_label] = np.array(list(map(names.index, distinct.tolist())), int)[places]
    return names, numbers


def _colours(count: int) -> NDArray[np.float64]:
    from matplotlib import colormaps

    if count > MAX_NAMED:
        return np.asarray(colormaps["turbo"](np.linspace(0, 1, count)))
    return np.asarray(colormaps["tab10" if count <= 10 else "tab20"](np.arange(count)))


def _draw_channels(
    ax: Any, values: NDArray[np.float32], step: int, names: list[str] | None
) -> None:
    """Each of the first channels gets a lane of its own, since their units may differ."""
    lanes = np.arange(min(values.shape[1], MAX_CHANNELS))
    lines = np.column_stack([_stretched(values[:, lane], 0) for lane in lanes]) * 0.9 - 0.45 - lanes
    ax.plot(np.arange(len(values)) * step, lines, color="black", linewidth=0.6)
    ax.set_yticks(-lanes, names[: len(lanes)] if names else lanes, parse_math=False)
    ax.set(xlabel="step", ylabel="channel", ylim=(0.5 - len(lanes), 0.5))


def _picture(values: NDArray[np.float32]) -> NDArray[np.float32]:
    """Grey, so that only the labels have colour."""
    grey = np.nan_to_num(values).mean(axis=2, keepdims=True)
    return _stretched(grey, 1).repeat(3, axis=2)


def _stretched(values: NDArray[np.float32], tail: float) -> NDArray[np.float32]:
    """Brings values to lie from 0 to 1, after clipping that percentage of them at each end."""
    known = values[~np.isnan(values)]
    low, high = np.percentile(known, [tail, 100 - tail]) if len(known) else (0, 0)
    return np.asarray(((values - low) / (high - low or 1)).clip(0, 1))
