"""What the scanner and the cascade ask of a task."""

from collections.abc import Callable, Iterable, Sequence
from typing import ClassVar, Protocol, Self, TypeAlias

from ..core import Array, Floats, State
from ..core.data import WHOLE, Shard, Targets, TrainingSet, View
from ..core.trees import Forest
from ..engines import Engine
from .weighting import Vote

# Given some outputs, a metric returns the first one's score, which is 1 at best, and the mean
# squared error of each.
Metric: TypeAlias = Callable[[Sequence[Array]], tuple[float, Floats]]


class Task(Protocol):
    """Classification or regression.

    An "output" is a prediction in the task's own exact form, on the engine's device. Its shape is
    (n_samples, n_cells, width, ...). "Vectors" are the same predictions as plain floats.

    Where a method takes a `shard`, the targets are of all rows and the outputs of that shard's.
    """

    name: ClassVar[str]  # "classification" or "regression"
    adds_up: ClassVar[bool]  # whether a level's forests learn the errors of the level before
    vector_dtype: ClassVar[type]  # the narrowest type that holds vectors well
    # The bytes for one class or target of one vector: in an output, and at the peak of making it.
    entry_bytes: ClassVar[tuple[int, int]]

    @property
    def width(self) -> int:
        """The number of classes or of targets."""

    @property
    def sizes(self) -> tuple[int, int]:
        """The numbers of classes and of targets, of which one is zero."""

    def evaluate(self, engine: Engine, forest: Forest, view: View, folds: Array | None) -> Array:
        """Returns a forest's output. With folds, a sample meets only the trees that held it out."""

    def residuals(self, engine: Engine, training: TrainingSet, vote: Array) -> TrainingSet:
        """Returns what a level's members learn, given the vote of the level before."""

    def add_to_previous(self, engine: Engine, vote: Array, output: Array) -> Array:
        """Returns the whole prediction of a member that learned the residuals of that vote."""

    def vectors(self, engine: Engine, output: Array) -> Array:
        """Returns probabilities or predicted targets, as float64 (n_samples, n_cells, width)."""

    def output_of(self, vectors: Floats) -> Array:
        """Turns vectors of shape (n_samples, width) into an output, on the host."""

    def encode(self, engine: Engine, output: Array, codes: Array) -> None:
        """Writes an output into uint8 (n_samples, n_cells * width), for a later level to read."""

    def score_targets(self, targets: Targets) -> Floats:
        """Returns a linear model's targets, of shape (n_samples, width) and of about size 1."""

    def score_factor(
        self, engine: Engine, held_out: Array, targets: Targets, shard: Shard = WHOLE
    ) -> float:
        """Returns the factor that turns a linear model's predictions into scores."""

    def output_of_scores(self, engine: Engine, scores: Array, factor: float = 1.0) -> Array:
        """Turns scores into an output. They are base-2 logarithms, or quantised targets."""

    def vote(self, engine: Engine, outputs: Sequence[Array], vote: Vote) -> Array:
        """Combines the members' outputs into one."""

    def fit_vote(
        self,
        engine: Engine,
        targets: Targets,
        outputs: Iterable[Array],
        priors: Floats,
        shard: Shard = WHOLE,
    ) -> Vote:
        """Returns the vote that has the least loss on the members' held-out outputs.

        On few samples, the members' shares are drawn towards the proportions of `priors`. The
        outputs may be made on demand, so a task holds no more of them at once than it needs.
        """

    def metric(self, engine: Engine, targets: Targets, shard: Shard = WHOLE) -> Metric:
        """Returns a function that scores outputs against these targets, on the engine's device."""

    def with_final_estimator(self, vote: Array, output: Array) -> Array:
        """Returns a cascade's output, given its last vote and its final estimator's output."""

    def to_state(self) -> State: ...

    @classmethod
    def from_state(cls, state: State) -> Self: ...
