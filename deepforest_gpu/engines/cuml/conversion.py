"""Brings cuML's trees, as a Treelite model, into the format of kernels/common/node.h."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

MISSING, WHOLE_SHARE = 255, 2**15
LEAF, LIST = 2**31, 2**30
LESS_OR_EQUAL = 3  # Treelite's number for the comparison

Tree = tuple[NDArray[np.uint32], NDArray[np.uint32]]  # nodes and entries


def lone_leaf(label: int) -> Tree:
    return np.array([[LEAF | label, label << 16 | WHOLE_SHARE]], np.uint32), np.empty(0, np.uint32)


def convert(model: Any, labels: NDArray[Any], has_missing: NDArray[np.bool_]) -> list[Tree]:
    """`labels` names the columns of cuML's leaves, which skip classes that it never saw.

    cuML took the missing code for the largest value, so it sent missing values right. Where a
    feature had none, they follow the majority, as in our own trees.
    """
    return [
        _convert_tree(model.get_tree_accessor(tree), labels.astype(np.int64), has_missing)
        for tree in range(model.num_tree)
    ]


def _convert_tree(accessor: Any, labels: NDArray[np.int64], has_missing: NDArray[np.bool_]) -> Tree:
    is_leaf = accessor.get_field("cleft") < 0
    left, right, feature, threshold, comparison = (
        accessor.get_field(name)[~is_leaf].astype(np.int64)
        for name in ("cleft", "cright", "split_index", "threshold", "cmp")
    )
    expectations = {
        "children that are not side by side after their parent": (
            (right == left + 1) & (left > np.flatnonzero(~is_leaf)) & (right < len(is_leaf))
        ),
        "a comparison other than <=": comparison == LESS_OR_EQUAL,
        "a threshold outside the codes": (threshold >= 0) & (threshold < MISSING),
        "an unknown feature": (feature >= 0) & (feature < len(has_missing)),
    }
    for surprise, expected in expectations.items():
        if not expected.all():
            raise ValueError(f"its trees have {surprise}")
    counts = accessor.get_field("data_count")
    missing_left = ~has_missing[feature] & (counts[left] > counts[right])

    nodes = np.empty((len(is_leaf), 2), np.uint32)
    nodes[~is_leaf] = np.column_stack([left, threshold | missing_left * 256 | feature << 10])
    columns = accessor.get_field("leaf_vector_begin")[is_leaf, None].astype(np.int64)
    fractions = accessor.get_field("leaf_vector")[columns + np.arange(len(labels))]
    nodes[is_leaf], entries = _convert_leaves(fractions, labels)
    return nodes, entries.astype(np.uint32)


def _convert_leaves(
    fractions: NDArray[Any], labels: NDArray[np.int64]
) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    running = fractions.cumsum(axis=1, dtype=np.float64)
    if not np.allclose(running[:, -1], 1, atol=1e-3) or fractions.min() < 0:
        raise ValueError("its leaves do not hold class fractions")
    # Rounding the running total, not each fraction, keeps the sum exact.
    ends = np.floor(running / running[:, -1:] * WHOLE_SHARE + 0.5).astype(np.int64)
    shares = np.diff(ends, axis=1, prepend=0)
    leaf, column = np.nonzero(shares)
    entries = labels[column] << 16 | shares[leaf, column]
    counts = np.bincount(leaf)
    last = counts.cumsum() - 1
    listed = counts > 2
    links = LEAF | np.where(listed, LIST | counts, labels[column[last]])
    payloads = np.where(listed, (counts * listed).cumsum() - counts, entries[last + 1 - counts])
    return np.column_stack([links, payloads]), entries[listed[leaf]]
