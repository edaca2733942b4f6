"""Labels and folds: which samples each tree may learn from."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from .placement import module_of
from .records import JOB, TRAINING_SET, Array, Record, address, record
from .seeds import Seed
from .spec import ForestSpec


def stratified_folds(labels: Array, n_folds: int, seed: Seed) -> Array:
    """Deals the samples out class by class, shuffled, so that any class size will do."""
    arrays, n_samples = module_of(labels), len(labels)
    # One sort of (label, random bits, index) orders by class, shuffles, and leaves no ties.
    index_bits = (n_samples - 1).bit_length()
    shuffled = seed.keys(n_samples) >> (16 + index_bits) << index_bits
    keys = arrays.asarray(shuffled | np.arange(n_samples, dtype=np.uint64))
    keys = arrays.sort(keys | labels.astype(np.uint64) << np.uint64(48))
    order = (keys & np.uint64(2**index_bits - 1)).astype(np.int64)
    folds = arrays.empty(n_samples, np.uint32)
    folds[order] = arrays.asarray(np.arange(n_samples, dtype=np.uint32) % n_folds)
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
        cls, labels: Array, n_classes: int, folds: Array | None, upload: Callable[[Array], Array]
    ) -> Self:
        """Works where the labels are. Without folds, every tree trains on all samples."""
        arrays = module_of(labels)
        by_class = arrays.argsort(labels, kind="stable").astype(np.uint32)
        if folds is None:
            members = [by_class]
        else:
            folds = arrays.asarray(folds)
            n_folds, sorted_folds = int(folds.max().item()) + 1, folds[by_class]
            members = [by_class[sorted_folds != fold] for fold in range(n_folds)]
        sizes = np.array([len(own) for own in members], np.int64)
        bounds = arrays.asarray(np.arange(n_classes + 1, dtype=np.uint16))
        starts = [
            arrays.searchsorted(labels[own], bounds) + first
            for own, first in zip(members, sizes.cumsum() - sizes, strict=True)
        ]
        return cls(
            upload(labels),
            None if folds is None else upload(folds),
            upload(arrays.concatenate(members)),
            upload(arrays.concatenate(starts)),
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
