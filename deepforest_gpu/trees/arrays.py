"""What was grown."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from .records import FOREST, Array, Record, address, record
from .spec import feature_bits


class TreeArrays(NamedTuple):
    """The trees of a forest, end to end. kernels/common/node.h gives the format."""

    nodes: Array  # uint32 (n_nodes, 2)
    entries: Array  # uint32: the shares of leaves with three classes or more
    node_starts: Array  # int64 (n_trees + 1)
    entry_starts: Array  # int64 (n_trees + 1)
    fold_starts: Array  # uint32 (n_folds + 1): the first tree of each fold


@dataclass(frozen=True, eq=False)
class Trees:
    """A grown forest. Its arrays are on the host, so that it pickles and runs anywhere."""

    arrays: TreeArrays
    n_features: int
    n_classes: int
    oblique: bool
    engine: str = "native"  # what trained it

    @classmethod
    def of_parts(
        cls,
        parts: Sequence[tuple[Array, Array]],
        fold_starts: Array,
        n_features: int,
        n_classes: int,
        engine: str,
    ) -> Self:
        """From the nodes and entries of each tree, with axis splits."""
        nodes, entries = zip(*parts, strict=True)
        node_starts, entry_starts = (np.cumsum([0, *map(len, own)]) for own in (nodes, entries))
        arrays = TreeArrays(
            np.concatenate(nodes), np.concatenate(entries), node_starts, entry_starts, fold_starts
        )
        return cls(arrays, n_features, n_classes, False, engine)

    def __len__(self) -> int:
        return len(self.arrays.node_starts) - 1

    def record(self, resident: TreeArrays) -> Record:
        """The kernels' struct, pointing at the copy of the arrays that they can read."""
        return record(
            FOREST,
            *map(address, resident),
            len(self),
            self.n_classes,
            feature_bits(self.n_features),
            self.oblique,
        )
