"""What the scanner and the cascade ask of an engine."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any, Protocol, TypeAlias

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

# An engine's `grow`, or a checkpoint's in front of it.
Grower: TypeAlias = Callable[[View, TrainingSet, ForestSpec, Seed], Trees]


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

    def encode(self, sums: Array, codes: Array) -> None:
        """Writes class vectors into `codes`, some columns of a level's input."""

    def vote(self, sums: Array, votes: Array) -> None:
        """Adds one forest's class vectors to `votes`, uint64 (n_samples, n_classes)."""

    def tally_errors(
        self, sums: Array, labels: Array, weights: Array | None, tallies: Array
    ) -> None:
        """Adds each sample's weighted_error (kernels/common/vectors.h) to a counter."""
