"""Labels and folds: which samples each tree may learn from."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from .records import JOB, TRAINING_SET, Array, Record, address, record
from .seeds import Seed
from .spec import ForestSpec


def stratified_folds(labels: NDArray[np.uint16], n_folds: int, seed: Seed) -> NDArray[np.uint32]:
    """Deals the samples out class by class, shuffled, so that any class size will do."""
    keys = seed.keys(len(labels))
    # One sort of (label, random bits, index) orders by class, shuffles, and leaves no ties.
    index_bits = np.uint64((len(labels) - 1).bit_length())
    keys = keys >> (16 + index_bits) << index_bits | np.arange(len(labels), dtype=np.uint64)
    keys |= labels.astype(np.uint64) << 48
    keys.sort()
    folds = np.empty(len(labels), np.uint32)
    order = (keys & ((1 << index_bits) - 1)).astype(np.intp)
    folds[order] = np.arange(len(labels), dtype=np.uint32) % n_folds
    return folds


@dataclass(frozen=True)
class TrainingSet:
    """The arrays are on the engine's device. kernels/common/sampling.h says how they are read."""

    labels: Array
    folds: Array | None  # the fold that holds each sample out
    members: Array
    class_starts: Array
    fold_sizes: NDArray[np.int64]  # the samples that each fold's trees train on
    n_classes: int

    @classmethod
    def build(
        cls,
        labels: NDArray[np.uint16],
        n_classes: int,
        folds: NDArray[np.uint32] | None,
        upload: Callable[[Array], Array],
    ) -> Self:
        """Without folds, every tree trains on all samples."""
        by_class = np.argsort(labels, kind="stable").astype(np.uint32)
        if folds is None:
            members = [by_class]
        else:
            sorted_folds = folds[by_class]
            members = [by_class[sorted_folds != fold] for fold in range(int(folds.max()) + 1)]
        sizes = np.array([len(own) for own in members], np.int64)
        bounds = np.arange(n_classes + 1, dtype=np.uint16)
        starts = np.array([np.searchsorted(labels[own], bounds) for own in members], np.int64)
        return cls(
            upload(labels),
            None if folds is None else upload(folds),
            upload(np.concatenate(members)),
            upload(starts + (sizes.cumsum() - sizes)[:, None]),
            sizes,
            n_classes,
        )

    def record(self) -> Record:
        return record(TRAINING_SET, *map(address, (self.labels, self.members, self.class_starts)))

    def fold_starts(self, n_trees: int) -> NDArray[np.uint32]:
        n_folds = len(self.fold_sizes)
        return (np.arange(n_folds + 1) * n_trees // n_folds).astype(np.uint32)

    def jobs(self, spec: ForestSpec, n_windows: int, seed: Seed) -> Record:
        """One job a tree, fold by fold."""
        jobs = np.zeros(spec.n_trees, JOB)
        jobs["key"] = seed.keys(spec.n_trees)
        jobs["fold"] = np.arange(len(self.fold_sizes)).repeat(np.diff(self.fold_starts(len(jobs))))
        jobs["n_rows"] = np.minimum(self.fold_sizes[jobs["fold"]] * n_windows, spec.max_rows)
        return jobs
