"""Credits each split's gain to its features, and traces that back to a model's own input."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..cascade.growth import Cascade
from ..cascade.learners import Learners
from ..scanning.geometry import SLOPE_SPAN, Grain, Pair, sloped_axes
from ..scanning.scan import Scan
from ..trees.arrays import Trees
from ..trees.inner_nodes import feature_gains

Importances = NDArray[np.float64]


def normalised(gains: Importances) -> Importances:
    return gains / (gains.sum() or 1.0)


def of_cascade(
    cascade: Cascade, block_widths: Sequence[int], width: int, adds_up: bool, n_threads: int
) -> Importances:
    """For the features of all blocks. A vector's gains go to what its member drew on.

    `width` is a vector's. With `adds_up`, forests build on the vote before, and share its credit.
    """
    starts = np.cumsum([0, *block_widths])
    sources: list[Importances] = []  # of each vector that the level reads
    vote = np.zeros(starts[-1])
    for number, level in enumerate(cascade.levels):
        start, end = starts[number % len(block_widths) :][:2]
        traced = []
        for member in level.members:
            gains = _gains(member, n_threads)
            own = vote.copy() if adds_up and isinstance(member, Trees) else np.zeros_like(vote)
            if gains is not None:
                own[start:end] += gains[: end - start]
                by_vector = gains[end - start :].reshape(-1, width).sum(axis=1)
                for gain, source in zip(by_vector, sources, strict=True):
                    own += gain * normalised(source)
            traced.append(None if gains is None else own if adds_up else normalised(own))
        known = [own for own in traced if own is not None]
        if not known:
            raise AttributeError("No member of forests has feature_importances_.")
        vote = np.mean(known, axis=0)
        sources = [
            vote if own is None else own
            for own, relatives in zip(traced, level.relatives, strict=True)
            for _ in range(1 + len(relatives))
        ]
    return normalised(vote)


def _gains(member: Trees | Learners, n_threads: int) -> Importances | None:
    if isinstance(member, Trees):
        return feature_gains(member, n_threads)
    folds = [
        own.feature_importances_ for own in member.by_fold if hasattr(own, "feature_importances_")
    ]
    return normalised(np.mean(folds, axis=0)) if folds else None


def _of_window(grain: Grain, size: Pair, n_channels: int, gains: Importances) -> Importances:
    """(channels, height, width). A slope's gain is shared by its two values."""
    read = grain.features(size, n_channels)
    planes = np.zeros(read.shape)
    planes[read] = normalised(gains)
    values, *slopes = planes.reshape(-1, n_channels, *grain.window)
    for axis, own in zip(sloped_axes(size), slopes, strict=False):
        values += (own + np.roll(own, SLOPE_SPAN, 1 + axis)) / 2
    within: Importances = values
    return within


def of_scan(
    scan: Scan, size: Pair, n_channels: int, scanned: Importances, width: int, n_threads: int
) -> Importances:
    """From the scanned features' to a map, (height, width, channels).

    A cell's is shared among its windows, and within each as the window's forest used its values.
    """
    from scipy.signal import fftconvolve  # slow to import

    heat: Any = 0
    by_cell, first = scanned.reshape(-1, width).sum(axis=1), 0
    for grain, forests in zip(scan.grains, scan.forests, strict=True):
        down, across, cells = grain.chosen(size)
        padded = np.add(size, grain.padding)
        for trees in forests:
            corners = np.zeros((1, *(padded - grain.window + 1)))
            shares = by_cell[first + cells] / np.bincount(cells)[cells]
            corners[0, down * grain.stride[0], across * grain.stride[1]] = shares
            within = _of_window(grain, size, n_channels, feature_gains(trees, n_threads))
            top, left = (total // 2 for total in grain.padding)
            heat += fftconvolve(corners, within, axes=(1, 2))[:, top:, left:][
                :, : size[0], : size[1]
            ]
            first += cells[-1] + 1
    return normalised(np.maximum(heat, 0).transpose(1, 2, 0))
