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
from ...encoders.positions import Tile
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

        Steps without a label neither end a run nor count in it, since anything may happen there.
        """
        lengths, classes = [], []
        for (line,) in self.labels:
            known = line[line >= 0]
            ends = np.flatnonzero(np.diff(known, append=-1))
            lengths.append(np.diff(ends, prepend=-1))
            classes.append(known[ends])
        length, label = np.concatenate(lengths), np.concatenate(classes)
        medians = [np.median(length[label == one]) for one in np.unique(label)]
        return float(min(medians)), float(length.mean())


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
        found = [_labelled_cells(maps, patch, sampling.stride) for patch in patches]
        numbers = np.repeat(np.arange(len(found)), [len(one[0]) for one in found])
        places, labels, given = (np.concatenate(parts) for parts in zip(*found, strict=True))
        rows, weights = _subsample(labels, sampling.max_rows, seed.child("rows"))
        numbers, places, labels = numbers[rows], places[rows].astype(np.intp), labels[rows]
        weights *= given[rows] if maps.weights else 1
        weights *= 1 if maps.class_weights is None else maps.class_weights[labels]
        recordings = np.array([patch.recording for patch in patches])[numbers]
        rules = maps.groups, n_folds, sampling.reach, seed.child("folds")
        folds, in_gap = position_folds(recordings, places // step, labels, *rules)
        corners = np.array([[span.start for span in patch.tile.outer] for patch in patches])
        cells, order = (places - corners[numbers]) // step, np.argsort(in_gap, kind="stable")
        targets = Targets(maps.classes, labels.astype(np.uint16), weights=weights)[order]
        numbers, n_held_out = numbers[order], int(np.sum(~in_gap))
        return cls(patches, numbers, cells[order], targets, folds[order].astype("u4"), n_held_out)

    @property
    def n_folds(self) -> int:
        return int(self.folds.max()) + 1

    def count_independent(self, rows: Indices | slice, n_axes: int) -> float:
        """About how many independent samples those rows are worth."""
        squares = self.cells[rows] // (defaults.positions.SQUARE_SIDE if n_axes == 2 else 1)
        n_squares = len(np.unique(np.column_stack([self.patch_numbers[rows], squares]), axis=0))
        return min(n_squares, self.targets[rows].effective_size)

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
        areas = np.maximum(areas, defaults.positions.MIN_PATCH_CELLS[sampling.n_axes])
        if areas.sum() <= sampling.max_cells:
            return patches
    order, n_drawn, turns = seed.permutation(len(patches)), np.zeros(len(maps.classes)), []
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


def _labelled_cells(maps: LabelMaps, patch: Patch, stride: int) -> tuple[NDArray[Any], ...]:
    """The place, label and any weight of the labelled position nearest to each cell's middle."""
    core, labels = patch.tile.core, maps.labels[patch.recording]
    places = np.argwhere(labels[core] >= 0) + np.array([span.start for span in core])
    if stride > 1:
        places = places[np.argsort(np.abs(places[:, 1] % stride - stride // 2), kind="stable")]
        places = places[np.unique(places[:, 1] // stride, return_index=True)[1]]
    weights = maps.weights[patch.recording][*places.T] if maps.weights else np.empty(0)
    return places.astype(np.min_scalar_type(max(labels.shape))), labels[*places.T], weights


def _subsample(labels: NDArray[Any], max_rows: int, seed: Seed) -> tuple[Indices, Floats]:
    """Draws about so many rows. A rare class keeps more of its rows, which then weigh less."""
    counts = np.bincount(labels)
    least = min(defaults.positions.MIN_CLASS_ROWS, max_rows / len(counts))
    rates = np.maximum(max_rows / len(labels), least / np.maximum(counts, 1)).clip(max=1)
    rows = np.flatnonzero(seed.keys(len(labels)) >> 32 < (rates * 2**32).astype(np.uint64)[labels])
    return rows, 1 / rates[labels[rows]]
