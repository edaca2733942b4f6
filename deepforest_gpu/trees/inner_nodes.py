"""What can be read from grown trees on the host, whichever engine grew them."""

import numpy as np
from numpy.typing import NDArray

from .. import _native
from .arrays import TreeArrays, Trees

RELATIVES = ("parent", "sibling")
GAIN_PARTS = 16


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


def feature_gains(trees: Trees, n_threads: int) -> NDArray[np.float64]:
    """The impurity that each feature's splits remove, for a row, as a mean over the trees."""
    form, forest = trees.form, trees.record(trees.arrays).tobytes()
    parts = np.zeros((min(len(trees), GAIN_PARTS), form.n_features))
    _native.feature_gains(forest, form.entropy, form.target_weight, parts, n_threads)
    gains: NDArray[np.float64] = parts.sum(axis=0) / len(trees)
    return gains


def node_contents(trees: Trees, tree: int) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """For each node of a tree: its rows; and their classes' shares, then their targets' means."""
    n_nodes = trees.arrays.node_starts[tree + 1] - trees.arrays.node_starts[tree]
    contents = np.ones((n_nodes, 1 + trees.form.n_classes + trees.form.n_targets))
    _native.node_contents(trees.record(trees.arrays).tobytes(), tree, contents)
    return contents[:, 0], contents[:, 1:] / contents[:, :1]
