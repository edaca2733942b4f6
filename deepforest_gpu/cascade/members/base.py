"""What the cascade asks of a member. docs/architecture.md shows how to add a kind."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from ...core import Array, MemoryNeed, Seed, State, limits, read_list, require
from ...core.data import FoldPlan, Targets, TrainingSet
from ...encoders import CODES, SCANNED
from ...engines import Engine, Workload
from .level_input import LevelInput, LevelShape

_MEMBER_TYPES: dict[str, type["Member"]] = {}


class Member(ABC):
    """A fitted learner, with one model for each fold.

    A subclass gives the tag that names it in saved models: `class Mine(Member, type_name="mine")`.
    """

    type_name: ClassVar[str]
    trained_by: str  # shown in `engines_`
    n_outputs: int = 1  # that it passes to the next level
    learns_residuals: ClassVar[bool] = False  # whether it adds to the last vote, if the task does
    can_predict_again: ClassVar[bool] = False  # whether it can remake its held-out outputs
    reads: tuple[str, ...] = CODES  # the blocks that its spec named
    prior_weight: float = 1.0  # its spec's, while it is fitted
    carries: slice | None = None  # the outputs of the level before, if it only hands those on
    sample_seconds: float = 0.0  # about what one core takes to predict a sample

    def __init_subclass__(cls, type_name: str) -> None:
        cls.type_name = type_name
        _MEMBER_TYPES[type_name] = cls

    @abstractmethod
    def predict(self, inputs: LevelInput, folds: Array | None) -> list[Array]:
        """Returns its `n_outputs` outputs, in the task's form. The first is the one that votes.

        With each sample's fold, a sample is predicted by the model that held it out. Otherwise all
        the folds' models are averaged.
        """

    def feature_gains(self, n_threads: int) -> NDArray[np.float64] | None:
        """How much it relies on each column that it reads, or None if that is unknown.

        One that reads a block of SCANNED gives a gain for each of the values that were scanned. One
        that reads a sparse matrix gives the gains of its columns last.
        """
        return None

    @abstractmethod
    def to_state(self) -> State: ...

    @classmethod
    @abstractmethod
    def from_state(cls, state: State, shape: LevelShape) -> Self:
        """Raises a ValueError unless the state is valid for a level of that shape."""


@dataclass(kw_only=True)
class MemberSpec(ABC):
    """The checked settings of a member that is to be fitted."""

    # The blocks that it is given. Without VECTORS a later level has nothing new for it to learn,
    # and carries its output instead.
    reads: tuple[str, ...] = CODES
    # It joins a level only if the number of a table's features is within these limits.
    table_widths: tuple[int, int] = (0, limits.MAX_FEATURES)
    # A weighted vote on few samples is drawn towards shares in proportion to these.
    prior_weight: float = 1.0
    min_share: float = 0.0  # of the vote, which it needs in a pruned level beside that level's own

    gives_scores: ClassVar[bool] = False  # whether its output needs a weighted vote to calibrate it
    gains_from_depth: ClassVar[bool] = False  # whether a pruned cascade may grow it again
    obeys_constraints: ClassVar[bool] = False  # those of `monotonic_cst`
    carries: ClassVar[bool] = False  # whether it only hands on an output of the level before

    @property
    def n_outputs(self) -> int:
        """How many outputs it passes to the next level."""
        return 1

    def limited(self, max_depth: int | None, min_rows_leaf: int | None) -> Self:
        """Returns the spec with the deep forest's limits on trees, if it has any trees."""
        return self

    def for_table(self, n_features: int, monotonic: NDArray[np.int8] | None) -> Self:
        """Settles what depends on a table's features, which a fit knows once it has derived them.

        `monotonic` is the direction of each feature, if any has one.
        """
        return self

    @abstractmethod
    def fit(self, inputs: LevelInput, training: TrainingSet, seed: Seed) -> Member:
        """Fits a model for each fold, on the samples that are not in that fold."""

    @classmethod
    def fit_together(
        cls, specs: Sequence[Any], inputs: LevelInput, training: TrainingSet, seeds: Sequence[Seed]
    ) -> Iterator[Member]:
        """Fits members of this class that read the same blocks. Override it to share work."""
        return (spec.fit(inputs, training, seed) for spec, seed in zip(specs, seeds, strict=True))

    def memory_needs(
        self, engine: Engine, targets: Targets, shape: LevelShape, folds: FoldPlan
    ) -> Iterator[MemoryNeed]:
        """Yields the working memory that its fit needs, in the level that reads the most."""
        return iter(())

    def workload(self, targets: Targets, shape: LevelShape, folds: FoldPlan) -> Workload:
        """Estimates the work that its fit gives the engine."""
        return Workload()


def member_to_state(member: Member) -> State:
    return {"type": member.type_name, "reads": list(member.reads), **member.to_state()}


def member_from_state(state: State, shape: LevelShape) -> Member:
    if state["type"] not in _MEMBER_TYPES:
        raise ValueError(f"it has a member of the unknown type {state['type']!r}")
    reads = tuple(read_list(state, "reads", str))
    require(reads and shape.layout.names >= set(reads), "blocks")
    require(len(reads) == 1 or not set(reads) & set(SCANNED), "blocks")
    member = _MEMBER_TYPES[state["type"]].from_state(state, shape.reading(reads))
    member.reads = reads
    return member
