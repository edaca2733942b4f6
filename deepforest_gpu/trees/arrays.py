"""What was grown."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from .placement import on_host, to_host
from .records import EVALUATION, FOREST, HOLDOUT, Array, Record, address, record
from .spec import SPLITS, feature_bits
from .view import View

# In a product, a leaf of one row would be infinitely sure. This much of the targets' own deviation
# is added to each leaf's, in quadrature.
LEAST_DEVIATION = 1 / 8


class TreeArrays(NamedTuple):
    """The trees of a forest, end to end. kernels/common/node.h gives the format."""

    nodes: Array  # uint32 (n_nodes, 2)
    entries: Array  # uint32: what leaves hold beyond their nodes
    node_starts: Array  # int64 (n_trees + 1)
    entry_starts: Array  # int64 (n_trees + 1)
    fold_starts: Array  # uint32 (n_folds + 1): the first tree of each fold


class Form(NamedTuple):
    """How to read a forest's arrays."""

    n_features: int
    n_classes: int  # either of these two can be zero
    n_targets: int = 0
    split: str = "axis"
    entropy: bool = False
    combine: str = "mean"
    target_deviation: float = 0.0  # over all samples, in fixed-point units
    target_weight: float = 0.0  # the impurity of a squared unit


class Trees:
    """A grown forest. `engine` names what trained it.

    The nodes and entries in `stored` may still be on the GPU that grew them. They come to the host
    when `arrays` is first read, so a forest that is discarded never travels.
    """

    def __init__(self, arrays: TreeArrays, form: Form, engine: str = "native") -> None:
        self.stored, self.form, self.engine = arrays, form, engine

    @property
    def arrays(self) -> TreeArrays:
        """On the host."""
        self.move_to_host()
        return self.stored

    def move_to_host(self) -> None:
        stored = self.stored
        if not on_host(stored.nodes):
            self.stored = TreeArrays(*map(to_host, stored))

    def __getstate__(self) -> dict[str, Any]:
        """A pickle opens on a machine with no GPU."""
        return {"arrays": self.arrays, "form": self.form, "engine": self.engine}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.stored, self.form, self.engine = state["arrays"], state["form"], state["engine"]

    @classmethod
    def of_parts(
        cls, parts: Sequence[tuple[Array, Array]], fold_starts: Array, form: Form, engine: str
    ) -> Self:
        """From the nodes and entries of each tree."""
        nodes, entries = zip(*parts, strict=True)
        node_starts, entry_starts = (np.cumsum([0, *map(len, own)]) for own in (nodes, entries))
        arrays = TreeArrays(
            np.concatenate(nodes), np.concatenate(entries), node_starts, entry_starts, fold_starts
        )
        return cls(arrays, form, engine)

    @classmethod
    def joined(cls, shares: Sequence[Self]) -> Self:
        """One forest from its shares, in order."""
        nodes, entries, *starts, fold_starts = zip(*(own.arrays for own in shares), strict=True)
        node_starts, entry_starts = (
            np.concatenate([[0], *map(np.diff, own)]).cumsum() for own in starts
        )
        arrays = TreeArrays(
            *(np.concatenate(nodes), np.concatenate(entries), node_starts, entry_starts),
            np.sum(fold_starts, axis=0, dtype=np.uint32),
        )
        return cls(arrays, shares[0].form, min(own.engine for own in shares))

    def __len__(self) -> int:
        return len(self.stored.node_starts) - 1

    def record(self, resident: TreeArrays) -> Record:
        """The kernels' struct, pointing at the copy of the arrays that they can read."""
        form = self.form
        return record(
            FOREST,
            *map(address, resident),
            *(
                len(self),
                form.n_features,
                form.n_classes,
                form.n_targets,
                feature_bits(form.n_features),
            ),
            *(SPLITS.index(form.split), form.combine == "product"),
            (form.target_deviation * LEAST_DEVIATION) ** 2,
        )

    def evaluation(
        self, resident: TreeArrays, view: View, folds: Array | None, in_bag: Array | None
    ) -> Record:
        bag_words = 0 if in_bag is None else in_bag.shape[1]
        holdout = record(HOLDOUT, address(folds), address(in_bag), bag_words)
        parts = self.record(resident), view.record(), view.pooling_record(), holdout
        return record(EVALUATION, *(part[0] for part in parts))
