"""Credits each split's gain to its features, and traces that back to a model's own input."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ..cascade import Cascade
from ..members import InputLayout
from ..scanning import SampleLayout, ScanModel
from ..scanning.geometry import SLOPE_SPAN, Grain, sloped_axes
from ..tasks import Task
from ..trees.inner_nodes import feature_gains

Importances: TypeAlias = NDArray[np.float64]


def normalized(gains: Importances) -> Importances:
    return gains / (gains.sum() or 1.0)


def of_cascade(cascade: Cascade, layout: InputLayout, task: Task, n_threads: int) -> Importances:
    """One for each of the layout's features.

    A gain on a member's vector goes to the features that that member relied on. Where members add
    to the vote of the level before, they also inherit its importances.
    """
    sources: list[Importances] = []  # of each vector that the level reads
    vote = np.zeros(layout.n_features)
    for index, level in enumerate(cascade.levels):
        columns = layout.columns(index)
        features = columns[columns < layout.n_features]
        traced: list[Importances | None] = []
        for member in level.members:
            if (gains := member.feature_gains(n_threads)) is None:
                traced.append(None)
                continue
            total = vote.copy() if task.adds_up and member.learns_residuals else 0 * vote
            total[features] += gains[: len(features)]
            by_vector = gains[len(features) :].reshape(-1, task.width).sum(axis=1)
            for gain, source in zip(by_vector, sources, strict=True):
                total += gain * normalized(source)
            traced.append(total if task.adds_up else normalized(total))
        known = [total for total in traced if total is not None]
        if not known:
            raise AttributeError("No member of forests has feature_importances_.")
        vote = np.mean(known, axis=0)
        sources = [
            vote if total is None else total
            for total, member in zip(traced, level.members, strict=True)
            for _ in range(member.n_outputs)
        ]
    return normalized(vote)


def of_scan(scan: ScanModel, scanned: Importances, n_threads: int) -> Importances:
    """From the importances of a scan's features to those of a sample's values, in its layout.

    A cell's is shared among its windows, and within each as the window's forest used its values.
    """
    from scipy.signal import fftconvolve  # slow to import

    layout = scan.shape.layout
    height, width = layout.size
    by_cell = scanned.reshape(-1, scan.shape.task.width).sum(axis=1)
    heat: Any = 0
    first = 0
    for grain, forests in zip(scan.shape.grains, scan.forests, strict=True):
        down, across, cells = grain.chosen(layout.size)
        top, left = (total // 2 for total in grain.padding)
        for forest in forests:
            corners = np.zeros((1, *(np.add(layout.size, grain.padding) - grain.window + 1)))
            by_window = by_cell[first + cells] / np.bincount(cells)[cells]
            corners[0, down * grain.stride[0], across * grain.stride[1]] = by_window
            within = _of_window(grain, layout, feature_gains(forest, n_threads))
            padded = fftconvolve(corners, within, axes=(1, 2))
            heat += padded[:, top : top + height, left : left + width]
            first += cells[-1] + 1
    return np.asarray(layout.from_image(normalized(np.maximum(heat, 0).transpose(1, 2, 0))))


def _of_window(grain: Grain, layout: SampleLayout, gains: Importances) -> Importances:
    """Of a window's values, (channels, height, width). A slope's gain goes to its two values."""
    is_feature = grain.features(layout.size, layout.n_channels)
    planes = np.zeros(is_feature.shape)
    planes[is_feature] = normalized(gains)
    values, *slopes = planes.reshape(-1, layout.n_channels, *grain.window)
    for axis, slope in zip(sloped_axes(layout.size), slopes, strict=False):
        values += (slope + np.roll(slope, SLOPE_SPAN, 1 + axis)) / 2
    return np.asarray(values)
