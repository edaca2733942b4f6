"""From the importances of a scan's features to those of a sample's values.

Results have shape (height, width, n_channels), and add up to 1 unless all are zero.
"""

from typing import Any

import numpy as np

from ..scanning import LeafCountModel, SampleLayout, ScanModel
from ..scanning.geometry import SLOPE_SPAN, Grain, Pair, sloped_axes
from ..scanning.resizing import resized
from ..trees.inner_nodes import feature_gains
from .importances import Importances, normalized


def of_scan(scan: ScanModel, scanned: Importances, n_threads: int) -> Importances:
    """A cell's is shared among its windows, and within each as the window's forest used its values."""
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
            corners = np.zeros((1, *(np.add(layout.size, grain.padding) - grain.reach + 1)))
            by_window = by_cell[first + cells] / np.bincount(cells)[cells]
            corners[0, down * grain.stride[0], across * grain.stride[1]] = by_window
            within = _of_window(grain, layout, feature_gains(forest, n_threads))
            padded = fftconvolve(corners, within, axes=(1, 2))
            heat += padded[:, top : top + height, left : left + width]
            first += cells[-1] + 1
    return normalized(np.maximum(heat, 0).transpose(1, 2, 0))


def _of_window(grain: Grain, layout: SampleLayout, gains: Importances) -> Importances:
    """Of all that a window spans, (channels, height, width). A slope's goes to its two values."""
    is_feature = grain.features(layout.size, layout.n_channels)
    planes = np.zeros((len(is_feature), *grain.reach))
    planes[:, :: grain.dilation, :: grain.dilation][is_feature] = normalized(gains)
    values, *slopes = planes.reshape(-1, layout.n_channels, *grain.reach)
    for axis, slope in zip(sloped_axes(layout.size), slopes, strict=False):
        values += (slope + np.roll(slope, SLOPE_SPAN, 1 + axis)) / 2
    return np.asarray(values)


def of_leaf_counts(model: LeafCountModel, gains: Importances) -> Importances:
    """A cell's is spread over its windows. A count does not tell where in a cell those lay.

    A fern that mixes channels gains from its best one, however little the others tell. So its gain
    is shared as the ferns that read one channel each have fared.
    """
    layout = model.plan.layout
    parts = np.split(gains, np.cumsum([spec.n_codes for spec in model.plan.specs])[:-1])
    by_cell, reads = [], []
    for ferns, part in zip(model.ferns, parts, strict=True):
        by_cell.append(part.reshape(ferns.spec.n_ferns, *ferns.spec.cells, -1).sum(axis=3))
        channels = ferns.taps[..., 0].reshape(ferns.spec.n_ferns, -1) % layout.n_channels
        reads.append(np.zeros((len(channels), layout.n_channels)))
        np.add.at(reads[-1], (np.arange(len(channels))[:, None], channels), 1)
    is_read, totals = (
        np.concatenate(reads) > 0,
        np.concatenate([one.sum(axis=(1, 2)) for one in by_cell]),
    )
    is_alone = is_read & (is_read.sum(axis=1, keepdims=True) == 1)
    merits = np.maximum(totals @ is_alone / np.maximum(is_alone.sum(axis=0), 1), 0) + 1e-12
    heat = np.zeros((*layout.size, layout.n_channels))
    for cell_gains, counts in zip(by_cell, reads, strict=True):
        shares = counts * merits / (counts @ merits)[:, None]
        down, across = map(_cell_weights, cell_gains.shape[1:], layout.size)
        heat += np.einsum("fij,fc,ih,jw->hwc", cell_gains, shares, down, across, optimize=True)
    return normalized(np.maximum(heat, 0))


def _cell_weights(n_cells: int, length: int) -> Importances:
    """Of shape (n_cells, length). Each cell's add up to 1."""
    places = ((np.arange(length) + 0.5) * n_cells / length - 0.5).clip(0, n_cells - 1)
    weights = np.maximum(1 - np.abs(places - np.arange(n_cells)[:, None]), 1e-12)
    return np.asarray(weights / weights.sum(axis=1, keepdims=True))


def stretched(heat: Importances, size: Pair) -> Importances:
    return normalized(resized(heat[None], np.array([heat.shape[:2]]), size)[0])
