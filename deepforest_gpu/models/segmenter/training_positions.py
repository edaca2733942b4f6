"""Chooses the labelled positions that a segmenter learns from, and the patches around them."""

from dataclasses import dataclass
from functools import cached_property
from math import prod
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from ... import defaults
from ...core import Floats, Seed
from ...core.data import Targets
from ...encoders.positions import Box, Tile
from ...encoders.positions.tiles import box_shape, boxes, margins
from .folds import Indices, position_folds


@dataclass(frozen=True)
class LabelMaps:
    """All that `fit` was given besides X, checked. Each map has the shape (height, width)."""

    classes: NDArray[Any]
    labels: list[NDArray[np.signedinteger]]  # -1 where there is no label, or it has no weight
    weights: list[Floats] | None
    class_weights: Floats | None
    groups: Indices | None  # of each recording

    def run_lengths(self) -> tuple[float, float]:
        """How long a label lasts in recordings: the briefest class's median, and the mean of all.

        Steps without a label do not end a run.
        """
        lengths, classes = [], []
        for (line,) in self.labels:
            if len(steps := np.flatnonzero(line >= 0)):
                ends = np.flatnonzero(np.diff(line[steps], append=-1))
                lengths.append(steps[ends] - steps[np.append(0, ends[:-1] + 1)] + 1)
                classes.append(line[steps[ends]])
        length, label = np.concatenate(lengths), np.concatenate(classes)
        return float(
            min(np.median(length[label == one]) for one in np.unique(label))
        ), length.mean()


class Patch(NamedTuple):
    """A part of a recording or an image, in positions. Its core holds the labels that it is for."""

    recording: int
    tile: Tile


class Sampling(NamedTuple):
    n_axes: int
    stride: int
    reach: int  # in cells: the margin of a patch
    max_cells: int  # of all patches
    max_rows: int


@dataclass(frozen=True)
class TrainingPositions:
    """Each **row** is one labelled cell. Those that the folds' models learn from come first."""

    patches: list[Patch]
    patch_numbers: Indices  # of each row
    cells: Indices  # (n_rows, 2): each row's place in its patch, down and across
    targets: Targets
    folds: NDArray[np.uint32]
    n_held_out: int  # the other rows lie in the gaps between folds

    @classmethod
    def draw(cls, maps: LabelMaps, sampling: Sampling, n_folds: int, seed: Seed) -> Self:
        patches, step = _choose_patches(maps, sampling, seed.child("patches")), (1, sampling.stride)
        found = [
            _labelled_cells(maps.labels[number], tile.core, sampling.stride)
            for number, tile in patches
        ]
        labels = np.concatenate(
            [
                maps.labels[one.recording].reshape(-1)[at]
                for one, at in zip(patches, found, strict=True)
            ]
        )
        rows, weights = _subsample(labels, sampling.max_rows, seed.child("rows"))
        numbers = np.searchsorted(np.cumsum(list(map(len, found))), rows, side="right")
        labels, recordings = labels[rows], np.array([one.recording for one in patches])[numbers]
        widths = np.array([one.shape[1] for one in maps.labels])[recordings]
        places = np.column_stack(np.divmod(np.concatenate(found)[rows], widths))
        for number in np.unique(recordings) if maps.weights else ():
            own = slice(*np.searchsorted(recordings, [number, number + 1]))
            weights[own] *= (maps.weights or [])[number][*places[own].T]
        if maps.class_weights is not None:
            weights *= maps.class_weights[labels]
        folds, in_gap = position_folds(
            recordings,
            places // step,
            labels,
            maps.groups,
            n_folds,
            sampling.reach,
            seed.child("folds"),
        )
        corners = np.array([[span.start for span in one.tile.outer] for one in patches])
        order = np.argsort(in_gap, kind="stable")
        targets = Targets(maps.classes, labels.astype(np.uint16), weights=weights)[order]
        cells = (places - corners[numbers]) // step
        return cls(
            patches,
            numbers[order],
            cells[order],
            targets,
            folds[order].astype(np.uint32),
            int(np.sum(~in_gap)),
        )

    @property
    def n_folds(self) -> int:
        return int(self.folds.max()) + 1

    @cached_property
    def rows_by_patch(self) -> list[Indices]:
        ends = np.bincount(self.patch_numbers, minlength=len(self.patches)).cumsum()
        return np.split(np.argsort(self.patch_numbers, kind="stable"), ends[:-1])

    @cached_property
    def unlearnable(self) -> NDArray[np.bool_]:
        """By class: whether it is in one fold alone, so that no held-out map ever shows it."""
        is_in = np.zeros((self.targets.n_classes, self.n_folds), bool)
        is_in[self.targets.strata[: self.n_held_out], self.folds[: self.n_held_out]] = True
        return np.asarray(is_in.sum(axis=1) < 2)


def _choose_patches(maps: LabelMaps, sampling: Sampling, seed: Seed) -> list[Patch]:
    """Covers all the labels if it can. Otherwise the classes take turns to draw small patches."""
    for side in defaults.positions.PATCH_SIDES[sampling.n_axes]:
        patches = _cover_labels(maps, sampling, side)
        areas = np.array([prod(box_shape(one.tile.outer)) for one in patches]) / sampling.stride
        if areas.sum() <= sampling.max_cells:
            return patches
    order, n_drawn, turns = seed.permutation(len(patches)), np.zeros(len(maps.classes) + 1), []
    for number, tile in (patches[index] for index in order):
        present = np.flatnonzero(np.bincount(maps.labels[number][tile.core].ravel() + 1)[1:])
        turns.append(n_drawn[present].min())
        n_drawn[present] += 1
    order = order[np.argsort(turns, kind="stable")]
    n_kept = max(turns.count(0), np.searchsorted(areas[order].cumsum(), sampling.max_cells))
    return [patches[index] for index in np.sort(order[:n_kept])]


def _cover_labels(maps: LabelMaps, sampling: Sampling, side: int) -> list[Patch]:
    """A patch for the labels within each square of so many cells a side. It begins with a cell."""
    patches, stride = [], sampling.stride
    margin = margins(sampling.n_axes, sampling.reach * stride)
    for number, labels in enumerate(maps.labels):
        for down, across in boxes(labels.shape, (side, side * stride)):
            is_labelled = labels[down, across] >= 0
            if is_labelled.any():
                lines = down.start + np.flatnonzero(is_labelled.any(axis=1))
                steps = across.start + np.flatnonzero(is_labelled.any(axis=0))
                core = (
                    slice(int(lines[0]), int(lines[-1]) + 1),
                    slice(int(steps[0]) // stride * stride, int(steps[-1]) + 1),
                )
                patches.append(Patch(number, Tile.around(core, margin, labels.shape)))
    return patches


def _labelled_cells(labels: NDArray[Any], box: Box, stride: int) -> Indices:
    """The labelled position nearest to the middle of each cell of the box, as a flat index."""
    down, across = np.nonzero(labels[box] >= 0)
    if stride > 1:
        order = np.argsort(np.abs(across % stride - stride // 2), kind="stable")
        chosen = order[np.unique(across[order] // stride, return_index=True)[1]]
        down, across = down[chosen], across[chosen]
    return np.asarray((down + box[0].start) * labels.shape[1] + across + box[1].start)


def _subsample(labels: NDArray[Any], max_rows: int, seed: Seed) -> tuple[Indices, Floats]:
    """Draws about so many rows. A rare class keeps more of its rows, which then weigh less."""
    counts = np.bincount(labels)
    least = min(defaults.positions.MIN_CLASS_ROWS, max_rows / len(counts))
    rates = np.maximum(max_rows / len(labels), least / np.maximum(counts, 1)).clip(max=1)
    rows = np.flatnonzero(seed.keys(len(labels)) >> 32 < (rates * 2**32).astype(np.uint64)[labels])
    return rows, 1 / rates[labels[rows]]
