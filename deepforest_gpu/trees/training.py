"""Which samples each tree may learn from."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from .answers import Answers
from .placement import module_of, on_host
from .records import TRAINING_SET, Array, Record, address, record
from .seeds import Seed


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

    answers: Answers
    labels: Array
    targets: Array | None
    folds: Array | None  # the fold that holds each sample out
    members: Array
    class_starts: Array
    weight_starts: Array | None
    fold_sizes: NDArray[np.int64]  # the samples that each fold's trees train on
    residuals: bool = False  # then `targets` are in units twice as large, about the middle one

    @classmethod
    def build(
        cls,
        answers: Answers,
        folds: Array | None,
        upload: Callable[[Array], Array],
        n_folds: int | None = None,
    ) -> Self:
        """Works where the labels are. Without folds, every tree trains on all samples.

        Folds from `n_folds` on get no trees.
        """
        labels = answers.strata if on_host(answers.strata) else upload(answers.strata)
        arrays = module_of(labels)
        by_class = arrays.argsort(labels, kind="stable").astype(np.uint32)
        if folds is None:
            parts = [by_class]
        else:
            folds = arrays.asarray(folds)
            n_folds, sorted_folds = n_folds or int(folds.max().item()) + 1, folds[by_class]
            parts = [by_class[sorted_folds != fold] for fold in range(n_folds)]
        sizes = np.array([len(own) for own in parts], np.int64)
        bounds = arrays.asarray(np.arange(max(1, answers.n_classes) + 1, dtype=np.uint16))
        starts = [
            arrays.searchsorted(labels[own], bounds) + first
            for own, first in zip(parts, sizes.cumsum() - sizes, strict=True)
        ]
        members, weight_starts = arrays.concatenate(parts), None
        if answers.fixed_weights is not None:
            weight_starts = arrays.zeros(len(members) + 1, np.uint64)
            weight_starts[1:] = arrays.asarray(answers.fixed_weights)[members].cumsum()
        targets = answers.fixed_targets if answers.n_targets else None
        own = labels, targets, folds, members, arrays.concatenate(starts), weight_starts
        labels, targets, folds, members, class_starts, weight_starts = (
            None if array is None else upload(array) for array in own
        )
        return cls(answers, labels, targets, folds, members, class_starts, weight_starts, sizes)

    @property
    def n_strata(self) -> int:
        return max(1, self.answers.n_classes)

    def record(self) -> Record:
        arrays = self.labels, self.members, self.class_starts, self.weight_starts
        return record(TRAINING_SET, *map(address, arrays))

    def fold_starts(self, n_trees: int) -> NDArray[np.uint32]:
        n_folds = len(self.fold_sizes)
        return (np.arange(n_folds + 1) * n_trees // n_folds).astype(np.uint32)
