"""What can be read from grown trees on the host, whichever engine grew them."""

import numpy as np
from numpy.typing import NDArray

from .. import _native
from .arrays import TreeArrays, Trees

RELATIVES = ("parent", "sibling")


def with_relatives(trees: Trees, relative: str, n_threads: int) -> Trees:
    """The same splits, over leaves that hold their parent's distribution, or their sibling's."""
    starts = np.empty((2, len(trees) + 1), np.int64)
    forest = trees.record(trees.arrays).tobytes()
    nodes, entries = _native.relatives(forest, relative == "sibling", starts, n_threads)
    arrays = TreeArrays(
        nodes.reshape(-1, 2), entries, starts[0], starts[1], trees.arrays.fold_starts
    )
    return Trees(arrays, trees.form, trees.engine)


def node_numbers(trees: Trees, n_threads: int) -> NDArray[np.uint32]:
    """Each node's number in its tree, depth first. Its index differs between devices."""
    numbers = np.zeros(len(trees.arrays.nodes), np.uint32)
    _native.number_nodes(trees.record(trees.arrays).tobytes(), numbers, n_threads)
    return numbers
