"""Which samples each tree may learn from."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

from .. import Array, Record, Seed, Upload, address, get_namespace, on_host, record, to_host
from ..memory import Buffer, MemoryNeed
from .shard import WHOLE, Shard
from .targets import Targets

MAX_SIZED_GROUPS = 2**14  # more even out by themselves


def _fold_buffer(n_samples: int) -> Buffer:
    return Buffer((n_samples,), np.uint32)


def _weight_buffer(length: int) -> Buffer:
    return Buffer((length,), np.uint64)


def stratified_folds(labels: Array, n_folds: int, seed: Seed) -> Array:
    """Returns each sample's fold, as uint32. Each class is spread evenly over the folds."""
    arrays, n_samples = get_namespace(labels), len(labels)
    # One sort of (label, random bits, index) orders by class, shuffles, and leaves no ties.
    index_bits = (n_samples - 1).bit_length()
    keys = seed.keys(n_samples)  # changed in place from here on, to save memory
    keys >>= 16 + index_bits
    keys <<= index_bits
    keys |= np.arange(n_samples, dtype=np.uint32)
    keys = arrays.asarray(keys)
    keys.view(np.uint16)[3::4] = labels  # the top 16 bits
    keys.sort()
    keys &= np.uint64(2**index_bits - 1)
    dealt = np.arange(n_samples, dtype=np.uint32)
    dealt %= n_folds
    folds = _fold_buffer(n_samples).empty(arrays)
    folds[keys.view(np.int64)] = arrays.asarray(dealt)
    return folds


def _even_folds(labels: Array, sizes: Array, n_folds: int, seed: Seed) -> NDArray[np.uint32]:
    """Gives each group, the largest first, to the fold that has the least of its class.

    A fold that is rich in a class has a model that is poor in it, which scores worse than chance.
    """
    folds, counts = (
        np.empty(len(labels), np.uint32),
        np.zeros((labels.max() + 1, n_folds), np.int64),
    )
    totals = np.zeros(n_folds, np.int64)
    for group in np.lexsort([seed.keys(len(labels)), -sizes]):
        fold = folds[group] = np.lexsort([totals, counts[labels[group]]])[0]
        counts[labels[group], fold] += sizes[group]
        totals[fold] += sizes[group]
    return folds


@dataclass(frozen=True)
class TrainingSet:
    """Targets and folds on the engine's device. kernels/common/sampling.h reads them.

    If the rows are split among peers, `labels`, `fixed_values` and `folds` are of this peer's own,
    and there is no list of `samples`. All else is of all rows.
    """

    targets: Targets
    labels: Array  # uint16 (n_samples,); zeros without classes
    fixed_values: Array | None  # uint32 (n_samples, n_targets)
    folds: Array | None  # uint32 (n_samples,): the fold that holds each sample out
    samples: Array  # uint32: those that each fold trains on, by fold and then by class
    class_starts: Array  # int64: where each class of each fold begins in `samples`
    weight_starts: Array | None  # uint64: the total weight before each of `samples`
    fold_sizes: NDArray[np.int64]  # how many samples each fold trains on
    residuals: bool = False  # if so, `fixed_values` have twice the unit, around TOP_UNIT / 2
    shard: Shard = WHOLE
    split_folds: NDArray[np.unsignedinteger] | None = None  # of all rows, if those are split

    @classmethod
    def build(
        cls,
        targets: Targets,
        folds: Array | None,
        upload: Upload,
        n_folds: int | None = None,
        shard: Shard = WHOLE,
    ) -> Self:
        """Lists the samples that each fold's trees train on, which without folds is all of them.

        Folds numbered `n_folds` or more get no trees.
        """
        if shard.is_split:
            return cls._of_shard(targets, folds, upload, n_folds, shard)
        labels = targets.strata if on_host(targets.strata) else upload(targets.strata)
        arrays = get_namespace(labels)
        by_class = arrays.argsort(labels, kind="stable").astype(np.uint32)
        bounds = arrays.asarray(np.arange(max(1, targets.n_classes) + 1, dtype=np.uint16))
        firsts = arrays.searchsorted(labels.take(by_class), bounds)
        parts, starts = [by_class], [firsts]
        if folds is not None:
            folds = arrays.asarray(folds)
            sorted_folds, parts, starts = folds.take(by_class), [], []
            for fold in range(n_folds or int(folds.max().item()) + 1):
                places = arrays.flatnonzero(sorted_folds != fold)
                parts.append(by_class.take(places))
                starts.append(arrays.searchsorted(places, firsts))
                del places  # before the next fold's are made
        sizes = np.array([len(part) for part in parts], np.int64)
        class_starts = [
            own + first for own, first in zip(starts, sizes.cumsum() - sizes, strict=True)
        ]
        samples = arrays.concatenate(parts)
        weight_starts = None
        if targets.fixed_weights is not None:
            weight_starts = _weight_buffer(len(samples) + 1).zeros(arrays)
            weight_starts[1:] = arrays.asarray(targets.fixed_weights)[samples].cumsum()
        return cls(
            targets,
            labels=upload(labels),
            fixed_values=upload(targets.fixed_values) if targets.n_targets else None,
            folds=None if folds is None else upload(folds),
            samples=upload(samples),
            class_starts=upload(arrays.concatenate(class_starts)),
            weight_starts=None if weight_starts is None else upload(weight_starts),
            fold_sizes=sizes,
        )

    @classmethod
    def _of_shard(
        cls, targets: Targets, folds: Array, upload: Upload, n_folds: int | None, shard: Shard
    ) -> Self:
        labels, n_strata = targets.strata[shard.own], max(1, targets.n_classes)
        counts = np.bincount(labels, minlength=n_strata)[None]
        if folds is not None:
            by_fold = (labels[folds[shard.own] == one] for one in range(n_folds or folds.max() + 1))
            counts = counts - np.stack([np.bincount(own, minlength=n_strata) for own in by_fold])
        counts = shard.all_reduce(np.ascontiguousarray(counts))
        return cls(
            targets,
            labels=upload(labels),
            fixed_values=upload(targets.fixed_values[shard.own]) if targets.n_targets else None,
            folds=None if folds is None else upload(folds[shard.own].copy()),
            samples=None,
            class_starts=np.pad(counts, [(0, 0), (1, 0)]).cumsum(),
            weight_starts=None,
            fold_sizes=counts.sum(axis=1),
            shard=shard,
            split_folds=None if folds is None else folds.astype(np.min_scalar_type(folds.max())),
        )

    @property
    def all_folds(self) -> NDArray[np.unsignedinteger] | None:
        """The folds of all rows, on the host. If those are split, the type is the narrowest."""
        return (
            self.split_folds if self.shard.is_split or self.folds is None else to_host(self.folds)
        )

    @property
    def n_strata(self) -> int:
        return max(1, self.targets.n_classes)

    @cached_property
    def is_learnable(self) -> NDArray[np.bool_] | None:
        """Whether each sample's class also occurs outside its fold, or None if all do.

        No model can predict the others when they are held out, so they must not judge models.
        """
        if self.folds is None or self.targets.labels is None:
            return None
        n_trained = np.diff(to_host(self.class_starts).reshape(len(self.fold_sizes), -1))
        if n_trained.all():
            return None
        found = n_trained[self.all_folds, to_host(self.targets.labels)] > 0
        return None if found.all() else np.asarray(found)

    def judging_rows(self, judged: slice) -> NDArray[np.intp] | slice:
        """The learnable samples among the `judged`, or all of those if there is none."""
        if self.is_learnable is None or not self.is_learnable[judged].any():
            return judged
        return np.arange(len(self.targets))[judged][self.is_learnable[judged]]

    def record(self) -> Record:
        return record(
            "TrainingSet",
            labels=address(self.labels),
            members=address(self.samples),
            class_starts=address(self.class_starts),
            weight_starts=address(self.weight_starts),
        )

    def fold_starts(self, n_trees: int) -> NDArray[np.uint32]:
        """The first tree of each fold, and then `n_trees`."""
        n_folds = len(self.fold_sizes)
        return (np.arange(n_folds + 1) * n_trees // n_folds).astype(np.uint32)


@dataclass(frozen=True)
class FoldPlan:
    """How to divide the samples that have weight. It is checked before there is an engine."""

    n_folds: int
    group_numbers: NDArray[np.intp] | None = None  # samples of one number share a fold
    folds: NDArray[np.uint32] | None = None  # each sample's, if a splitter has chosen them
    # In time order, the first sample of the last test split. Only those from it on judge a model.
    first_judged: int = 0
    # What the splitter gave for all samples, before copies were moved into one fold.
    splitter_folds: NDArray[np.uint32] | None = None
    deals_by_size: bool = False  # whether the folds get like numbers of samples, and not of groups

    @property
    def judged(self) -> slice:
        return slice(self.first_judged or None, None)

    def max_trained(self, n_samples: int) -> int:
        """The most samples that one fold's trees may train on."""
        if self.folds is not None:
            return n_samples - int(np.bincount(self.folds).min()) * n_samples // len(self.folds)
        return n_samples - (n_samples // self.n_folds if self.group_numbers is None else 1)

    def draw(self, targets: Targets, seed: Seed, upload: Upload) -> Array:
        """Returns each sample's fold."""
        strata, folds = targets.strata, self.folds
        if folds is None and self.group_numbers is not None:
            # Groups are dealt as samples are, each under the label of its first sample.
            _, firsts = np.unique(self.group_numbers, return_index=True)
            labels = to_host(strata)[firsts]
            by_group = stratified_folds(labels, self.n_folds, seed)
            if self.deals_by_size and len(labels) <= MAX_SIZED_GROUPS:
                by_group = _even_folds(labels, np.bincount(self.group_numbers), self.n_folds, seed)
            folds = by_group[self.group_numbers]
        if folds is None:
            strata = strata if on_host(strata) else upload(strata)
            folds = stratified_folds(strata, self.n_folds, seed)
        return folds

    def memory_needs(self, targets: Targets) -> Iterator[MemoryNeed]:
        n_samples, has_weights = len(targets), targets.fixed_weights is not None
        n_listed = n_samples * max(1, self.n_folds - 1)  # once for each fold that trains on it
        weight_bytes = has_weights * _weight_buffer(n_listed).n_bytes
        # The rest are estimates of what NumPy makes: the list, and labels, weights and targets.
        copies = 4 * n_listed + n_samples * (2 + 24 * has_weights + 16 * targets.n_targets)
        held = _fold_buffer(n_samples).n_bytes + weight_bytes + copies
        yield MemoryNeed(held, "targets and folds", "cv or the number of samples")
        shuffling, listing = 16 * n_samples, 16 * n_samples + 4 * n_listed + 2 * weight_bytes
        yield MemoryNeed(max(shuffling, listing), "making folds", transient=True)
