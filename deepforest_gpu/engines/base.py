"""What the scanner and the cascade ask of an engine."""

from contextlib import AbstractContextManager
from types import ModuleType
from typing import Any, Protocol

from ..trees.arrays import Trees
from ..trees.binning import Binner
from ..trees.records import Array
from ..trees.seeds import Seed
from ..trees.spec import ForestSpec
from ..trees.training import TrainingSet
from ..trees.view import View
from .progress import Progress


class Engine(Binner, Protocol):
    """Arrays live on the engine's device, and are used only inside `with engine.active()`."""

    device: str  # "cpu" or "cuda:N"
    progress: Progress
    arrays: ModuleType  # NumPy or CuPy

    def active(self) -> AbstractContextManager[Any]: ...

    def grow(self, view: View, training: TrainingSet, spec: ForestSpec, seed: Seed) -> Trees: ...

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
