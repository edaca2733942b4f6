"""What the scanner and the cascade ask of a task."""

from collections.abc import Callable, Sequence
from typing import Any, Protocol, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ..engines.base import Engine
from ..trees.answers import Answers
from ..trees.arrays import Trees
from ..trees.records import Array
from ..trees.training import TrainingSet
from ..trees.view import View

# Takes a vote and its members' outputs. Gives the vote's score, of which 1 is the best possible,
# and the mean squared errors of the vote and then of each member.
Marker: TypeAlias = Callable[[Sequence[Array]], tuple[float, NDArray[np.float64]]]


class Task(Protocol):
    """An output is a task's own form of vectors, (n_samples, n_cells, width, ...) on the device."""

    @property
    def width(self) -> int:
        """The classes or targets."""

    @property
    def entry_bytes(self) -> tuple[int, int]:
        """For one class or target of one vector: in an output, and at most while that is made."""

    def evaluate(self, engine: Engine, trees: Trees, view: View, folds: Array | None) -> Array:
        """A forest's output. With folds, each sample meets only the trees that held it out."""

    def what_remains(self, training: TrainingSet, vote: Array) -> TrainingSet:
        """What the forests of a level learn, given the vote of the level before."""

    def building_on(self, vote: Array, output: Array) -> Array:
        """The output of a forest that learned what remained after that vote."""

    def vectors(self, engine: Engine, output: Array) -> Array:
        """Probabilities or predictions, float64 (n_samples, n_cells, width)."""

    def encode(self, engine: Engine, output: Array, codes: Array) -> None:
        """Writes vectors into `codes`, some columns of a level's input."""

    def vote(self, engine: Engine, outputs: Sequence[Array]) -> Array:
        """The output of all members, with equal weight."""

    def marker(self, engine: Engine, answers: Answers) -> Marker: ...

    def output_of(self, vectors: NDArray[Any]) -> NDArray[Any]:
        """From another learner's vectors, (n_samples, width), on the host."""

    def overruled(self, vote: Array, output: Array) -> Array:
        """What a cascade gives when a final estimator's output replaces its vote."""
