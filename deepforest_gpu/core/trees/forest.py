"""A grown forest."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from .. import Array, Movable, Record, address, record
from ..data import View
from .spec import SPLITS, feature_bits

# In a product, a leaf of one row would be infinitely sure. This much of the targets' own deviation
# is added to each leaf's, in quadrature. Saved models depend on it.
MIN_DEVIATION = 1 / 8


class TreeArrays(NamedTuple):
    """The trees of a forest, end to end. kernels/common/node.h gives the format."""

    nodes: Array  # uint32 (n_nodes, 2)
    entries: Array  # uint32: what leaves hold beyond their nodes
    node_starts: Array  # int64 (n_trees + 1,)
    entry_starts: Array  # int64 (n_trees + 1,)
    fold_starts: Array  # uint32 (n_folds + 1,): the first tree of each fold

    @classmethod
    def of_counts(
        cls, nodes: Array, entries: Array, counts: Sequence[Array], fold_starts: Array
    ) -> Self:
        """Each array in `counts` has two rows: the numbers of nodes and entries of some trees."""
        starts = np.hstack([np.zeros((2, 1), np.int64), *counts]).cumsum(axis=1)
        node_starts, entry_starts = np.ascontiguousarray(starts)  # kernels read them by address
        return cls(nodes, entries, node_starts, entry_starts, fold_starts)


class ForestMeta(NamedTuple):
    """How to read a forest's arrays."""

    n_features: int
    n_classes: int  # either this or n_targets can be zero
    n_targets: int = 0
    split: str = "axis"
    entropy: bool = False
    combine: str = "mean"
    target_deviation: float = 0.0  # over all samples, in fixed-point units
    target_weight: float = 0.0  # the impurity of a squared unit


class Forest(Movable[TreeArrays]):
    """The trees of all folds. `trained_by` is "native" or "cuml"."""

    def __init__(self, arrays: TreeArrays, meta: ForestMeta, trained_by: str = "native") -> None:
        super().__init__(arrays)
        self.meta, self.trained_by = meta, trained_by

    @classmethod
    def concatenate(cls, parts: Sequence[Self]) -> Self:
        """One forest from consecutive slices of its trees."""
        arrays = [part.arrays for part in parts]
        whole = TreeArrays.of_counts(
            np.concatenate([part.nodes for part in arrays]),
            np.concatenate([part.entries for part in arrays]),
            [np.diff([part.node_starts, part.entry_starts]) for part in arrays],
            np.sum([part.fold_starts for part in arrays], axis=0, dtype=np.uint32),
        )
        return cls(whole, parts[0].meta, min(part.trained_by for part in parts))

    def __len__(self) -> int:
        return len(self.stored.node_starts) - 1

    def record(self, arrays: TreeArrays | None = None) -> Record:
        """The kernels' struct. It points at the given copy of the arrays, or at the host's."""
        meta, arrays = self.meta, arrays or self.arrays
        return record(
            "Forest",
            **dict(zip(arrays._fields, map(address, arrays), strict=True)),
            n_trees=len(self),
            n_features=meta.n_features,
            n_classes=meta.n_classes,
            n_targets=meta.n_targets,
            feature_bits=feature_bits(meta.n_features),
            shape=SPLITS.index(meta.split),
            product=meta.combine == "product",
            least_variance=(meta.target_deviation * MIN_DEVIATION) ** 2,
        )

    def evaluation_record(self, arrays: TreeArrays, view: View, holdout: Array | None) -> Record:
        """The struct that sends a view's rows down the trees: see `Forests.evaluate`."""
        bag_words = holdout.shape[1] if holdout is not None and holdout.ndim == 2 else 0
        return record(
            "Evaluation",
            forest=self.record(arrays).item(),
            view=view.record().item(),
            pooling=(address(view.positions), view.n_positions, view.n_cells),
            holdout=(0, address(holdout), bag_words) if bag_words else (address(holdout), 0, 0),
        )
