"""What the scanner and the cascade ask of an engine."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from typing import Any, Protocol, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ..trees.arrays import Trees
from ..trees.binning import Binner
from ..trees.order import ALL_TREES
from ..trees.records import Array
from ..trees.seeds import Seed
from ..trees.size import TreeSize
from ..trees.spec import ForestSpec
from ..trees.training import TrainingSet
from ..trees.view import View
from .progress import Progress

# An engine's `grow_forests`, or a checkpoint's in front of it.
Grower: TypeAlias = Callable[
    [View, TrainingSet, Sequence[tuple[ForestSpec, Seed]]], Iterator[Trees]
]


class Engine(Binner, Protocol):
    """Arrays live on the engine's device, and are used only inside `with engine.active()`."""

    device: str  # "cpu" or "cuda:N"
    progress: Progress
    room: float  # the bytes that it may work in at a time, beyond what its caller holds

    def active(self) -> AbstractContextManager[Any]: ...

    def tree_bytes(self, size: TreeSize) -> int:
        """The least room in which it can grow such trees."""

    def rewritten(self, codes: Array, first_column: int) -> None:
        """Tells that a table which it has read has changed from this column on."""

    def grow(
        self,
        view: View,
        training: TrainingSet,
        spec: ForestSpec,
        seed: Seed,
        share: slice = ALL_TREES,
    ) -> Trees:
        """A forest, or a share of its trees."""

    def grow_forests(
        self, view: View, training: TrainingSet, forests: Sequence[tuple[ForestSpec, Seed]]
    ) -> Iterator[Trees]:
        """Yields what `grow` would give for each, as it is finished. A GPU grows them together."""

    def in_bag(self, view: View, training: TrainingSet, spec: ForestSpec, seed: Seed) -> Array:
        """The samples that `grow` draws: a bit for each tree, in uint32 (n_samples, n_words)."""

    def sum_classes(
        self, trees: Trees, view: View, folds: Array | None = None, in_bag: Array | None = None
    ) -> Array:
        """Sums in proportion to the probabilities, uint64 (n_samples, n_cells, n_classes).

        With folds or `in_bag`, each sample meets only the trees that never saw it.
        """

    def sum_targets(
        self, trees: Trees, view: View, folds: Array | None = None, in_bag: Array | None = None
    ) -> Array:
        """Moments (kernels/common/combining.h), uint64 (n_samples, n_cells, n_targets, 4)."""

    def find_leaves(self, trees: Trees, view: View) -> Array:
        """The index of each row of a table in each tree, uint32 (n_samples, 1, n_trees)."""

    def probabilities(self, sums: Array) -> Array:
        """Class sums divided by their total over the last axis, as float64."""

    def top_classes(self, sums: Array) -> Array:
        """The index of the first largest sum along the last axis."""

    def encode(self, sums: Array, codes: Array) -> None:
        """Writes class vectors into `codes`, some columns of a level's input."""

    def vote(self, members: Sequence[Array]) -> Array:
        """Adds up the members' sums, each (n_samples, 1, n_classes), so that all count alike."""

    def tally_errors(
        self, members: Sequence[Array], labels: Array, weights: Array | None
    ) -> NDArray[np.uint64]:
        """Each member's total weighted_error (kernels/common/vectors.h), on the host."""
