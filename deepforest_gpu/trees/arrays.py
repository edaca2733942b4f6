"""What was grown."""

from dataclasses import dataclass
from typing import NamedTuple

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
