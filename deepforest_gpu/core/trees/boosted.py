"""Boosted trees: their settings, what is asked of the kernels, and what they grow."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from ... import _native
from .. import Array, Movable, Record, State, abi, address, read_list, record, require
from ..data import Shard, View
from .packing import deflate, inflate

LOSSES = "log_loss", "squared_error", "poisson", "quantile"  # in the order of boosting.h
FEATURE_SHIFT, ALL_LEFT = 9, 255  # see BoostedTest in kernels/common/boosted_trees.h


@dataclass(frozen=True)
class BoostingSpec:
    """Checked settings. `BoostingClassifier` describes most."""

    loss: str
    learning_rate: float
    max_rounds: int
    depth: int = 6
    symmetric: bool = False  # whether all nodes of a level share one test
    min_rows_leaf: int = 1
    l2: float = 1.0
    subsample: float = 1.0
    tree_features: float = 1.0  # the fraction that a round reads
    node_features: float = 1.0  # the fraction of those that a node tries
    patience: int | None = None  # in rounds; None grows them all
    quantile: float = 0.5
    sure_size: float = 0.1  # see Boosting in kernels/common/boosting.h

    def n_slots(self, n_features: int) -> int:
        return min(n_features, max(1, round(self.tree_features * n_features)))

    def size(
        self, n_samples: int, n_features: int, n_outputs: int, n_folds: int, is_split: bool
    ) -> "BoostingSize":
        stride, n_slots = padded_rows(n_samples), self.n_slots(n_features)
        return BoostingSize(stride, n_slots, n_folds, n_outputs, self.depth, is_split)


def padded_rows(n_samples: int) -> int:
    """Rounds a number of samples up, since the kernels read them in whole tiles."""
    return n_samples + -n_samples % _native.BOOSTING_TILE


class BoostingSize(NamedTuple):
    """The sizes on which one model's working memory depends."""

    stride: int  # the `padded_rows` of its samples
    n_slots: int  # the columns that one round reads
    n_folds: int
    n_outputs: int
    depth: int
    is_split: bool  # whether peers hold other samples, and add their histograms to these
    parallelism: int = 1  # the most trees that grow in step; on a CPU without peers, its threads
    copies_codes: bool = True  # or else, on a CPU, they are read from the table, which is slower

    @property
    def n_trees(self) -> int:
        """The number of trees in one round."""
        return self.n_folds * self.n_outputs

    @property
    def in_step(self) -> tuple[int, int]:
        """The numbers of folds and of trees that grow in step: whole folds, or a part of one."""
        n_folds = max(1, min(self.n_folds, self.parallelism // self.n_outputs))
        return n_folds, min(n_folds * self.n_outputs, self.parallelism)


class BoostedArrays(NamedTuple):
    """Of shape (n_rounds, n_folds, n_outputs, 2**depth): see kernels/common/boosted_trees.h."""

    tests: Array  # uint32
    leaves: Array  # int32
    # Each leaf's share of its tree's curvature, as uint16. While it grows, the curvature as uint32.
    covers: Array

    def record(self) -> Any:
        *counts, n_leaves = self.tests.shape
        return address(self.tests), address(self.leaves), *counts, n_leaves.bit_length() - 1

    def sums_record(self, view: View, folds: Array | None, sums: Array) -> Record:
        """The struct that sends a table's rows down the trees."""
        return record(
            "MarginSums",
            trees=self.record(),
            codes=address(view.windows),
            feature_offsets=address(view.feature_offsets),
            folds=address(folds),
            sums=address(sums),
            sample_stride=view.windows.strides[0],
            n_samples=len(view),
            n_features=view.n_features,
        )


class BoostedTrees(Movable[BoostedArrays]):
    """The trees of all folds. The first round's leaves include the starting value."""

    @property
    def shape(self) -> tuple[int, ...]:
        """The numbers of rounds, folds, outputs and leaves."""
        return tuple(self.stored.tests.shape)

    @property
    def n_folds(self) -> int:
        return self.shape[1]

    @property
    def n_outputs(self) -> int:
        return self.shape[2]

    def feature_gains(self, n_features: int) -> NDArray[np.float64]:
        """Sums, for each feature, the weighted squared gaps between its splits' children."""
        (tests, leaves, covers), n_leaves = self.arrays, self.shape[-1]
        gains, sizes = np.zeros(n_features), covers.astype(np.float64)
        totals = sizes * leaves
        while (n_leaves := n_leaves // 2) > 0:
            means = totals / np.maximum(sizes, 1)
            left, right = sizes[..., ::2], sizes[..., 1::2]
            sizes, totals = left + right, totals[..., ::2] + totals[..., 1::2]
            own = (means[..., ::2] - means[..., 1::2]) ** 2 * left * right / np.maximum(sizes, 1)
            features = tests[..., n_leaves : 2 * n_leaves] >> FEATURE_SHIFT
            gains += np.bincount(features.ravel(), own.ravel(), n_features)
        return gains

    def to_state(self) -> State:
        tests, leaves, covers = self.arrays
        return {
            "shape": list(tests.shape),
            "tests": deflate(tests.ravel()),
            "leaves": deflate(((leaves << 1) ^ (leaves >> 31)).ravel()),  # so small ones have zeros
            "covers": deflate(covers.ravel()),
        }

    @classmethod
    def from_state(cls, state: State, n_features: int, n_outputs: int) -> Self:
        shape = read_list(state, "shape", int)
        require(len(shape) == 4 and min(shape) > 0 and shape[2] == n_outputs, "boosted trees")
        require(shape[3] in [2 << depth for depth in range(abi.MAX_BOOSTED_DEPTH)], "boosted trees")
        tests = inflate(state, "tests", np.uint32).reshape(shape)
        folded = inflate(state, "leaves", np.uint32).reshape(shape)
        require(tests.max() >> FEATURE_SHIFT < n_features, "boosted trees")
        leaves = (folded >> 1).astype(np.int32) ^ -(folded & 1).astype(np.int32)
        return cls(BoostedArrays(tests, leaves, inflate(state, "covers", np.uint16).reshape(shape)))


@dataclass(frozen=True)
class BoostRequest:
    """Asks for some rounds. Its fields are those of Boosting, in kernels/common/boosting.h."""

    size: BoostingSize
    trees: BoostedArrays  # to be filled in
    arrays: dict[str, Array]  # on the engine's device
    settings: dict[str, Any]
    shard: Shard  # the samples that are here. The losses that are tallied are of those alone
    grows_fold: Callable[[int], bool]  # CPUs that hold all rows may each grow only some folds

    def record(self) -> Record:
        pointers = {name: address(array) for name, array in self.arrays.items()}
        pointers["covers"] = address(self.trees.covers)
        fields = pointers | self.size._asdict() | self.settings
        return record("Boosting", trees=self.trees.record(), **fields)
