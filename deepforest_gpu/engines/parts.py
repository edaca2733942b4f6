"""The interface of each part of an engine. The folders cpu and cuda have a file for each."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from types import ModuleType
from typing import TYPE_CHECKING, Any, Generic, Literal, Protocol, Self, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

from ..core import Array, Buffer, Record, Seed, State
from ..core.data import WHOLE, Shard, View
from ..core.trees import BoostedTrees, BoostingSize, BoostRequest, Forest, GrowRequest, TreeSize
from ..core.trees.ferns import CountRequest, MapRequest, SpreadRequest
from ..core.trees.leaf_paths import LeafPaths
from ..core.trees.node_means import ForestDeltas

if TYPE_CHECKING:
    from .base import Engine

Fitted = TypeVar("Fitted")
Evaluation: TypeAlias = Literal["sum_classes", "sum_targets", "find_leaves"]


class Job(ABC, Generic[Fitted]):
    """The fit of a member that is no forest, in a form that any engine's trainer can run.

    A job uploads the data that it reads. What it fits stays on the engine's device, unless a
    checkpoint or a cluster calls `to_state`.
    """

    seed: Seed

    @property
    def shard(self) -> Shard:
        """If this is split, all peers run the job together, and also call `to_state` together."""
        return WHOLE

    @property
    def is_worth_saving(self) -> bool:
        """Whether a cluster should keep its state, rather than run it again after a loss."""
        return True

    @abstractmethod
    def __call__(self, engine: "Engine") -> Fitted: ...

    @classmethod
    def run_together(cls, engine: "Engine", jobs: Sequence[Self]) -> Iterator[Fitted]:
        """Yields what each job fits, in order. Override it if they can share work."""
        return (job(engine) for job in jobs)

    @abstractmethod
    def to_state(self, fitted: Fitted) -> State: ...

    @abstractmethod
    def from_state(self, state: State) -> Fitted:
        """Raises a ValueError unless this job could have given the state."""


class Trainer(Protocol):
    """Fits forests and other members. cuML, a cluster and a checkpoint each replace this part."""

    def tree_bytes(self, size: TreeSize) -> int:
        """The least memory budget in which it can grow such trees."""

    def grow(self, requests: Sequence[GrowRequest]) -> Iterator[Forest]:
        """Yields a forest for each request, in order. They share a view and a training set."""

    def run(self, jobs: Sequence[Job[Fitted]]) -> Iterator[Fitted]:
        """Yields what each job fits, in order. The jobs are all of one class."""


class Forests(Protocol):
    """Sends samples through forests that have been grown."""

    def in_bag(self, request: GrowRequest) -> Array:
        """Which samples each tree drew: a bit for each tree, in uint32 (n_samples, n_words)."""

    def evaluate(
        self, what: Evaluation, forest: Forest, view: View, holdout: Array = None
    ) -> Array:
        """Sends a view's windows down the trees. `output_buffer` gives the result's shape.

        "sum_classes" gives class sums, "sum_targets" the Moments of kernels/common/combining.h,
        and "find_leaves" each leaf's index in its tree. With a `holdout`, which is each sample's
        fold or the bits from `in_bag`, a sample meets only the trees that never saw it.
        """


class Boosting(Protocol):
    """Grows and evaluates gradient-boosted trees."""

    def working_bytes(self, size: BoostingSize) -> int:
        """What `boost` allocates for a request of this size."""

    def max_parallelism(self, size: BoostingSize) -> int:
        """The `parallelism` beyond which it gains nothing."""

    def boost(self, requests: Sequence[BoostRequest]) -> None:
        """Grows each request's rounds, and adds them to its margins. They share rows and folds."""

    def sum_margins(self, trees: BoostedTrees, view: View, folds: Array | None) -> Array:
        """Sums the leaves of all folds, or of a sample's own, as int64 (n_samples, n_outputs)."""


class LeafCounts(Protocol):
    """Sends the windows of signals through ferns."""

    def count_leaves(self, request: CountRequest) -> None:
        """Counts the windows that reach each leaf, and writes the counts to the request's codes."""

    def credit_windows(self, request: CountRequest) -> Array:
        """Each window's credit for its leaf, as int16 of the request's `window_shape`.

        The request's codes are int16 credits, and are only read. A window that is skipped gets 0.
        """


class Filters(Protocol):
    """The two matrix products of a filter bank: see kernels/common/filters.h."""

    def project_windows(self, job: Record) -> None:
        """Runs a WindowProjection."""

    def apply_filters(self, job: Record) -> None:
        """Runs a Filtering."""


class LinearAlgebra(Protocol):
    """What the linear member's solvers need."""

    def standardize(self, codes: Array, scales: Array) -> None:
        """Turns a matrix of codes into signed bytes, in place: see kernels/common/products.h."""

    def multiply(self, left: Array, right: Array) -> Array:
        """Exactly `left @ right.T`, as int64. `left` is int8 or int16, and `right` int8."""

    def descend(self, block: Record) -> None:
        """Improves the duals of a DualBlock: see kernels/common/descent.h."""

    def solver_arrays(self, size: int) -> ModuleType:
        """Returns NumPy or CuPy, whichever should decompose a symmetric matrix of this size."""


class ClassVectors(Protocol):
    """Works on class sums: uint64 arrays whose last axis is proportional to the probabilities."""

    def exponentiate(self, sums: Array) -> None:
        """Turns fixed-point logarithms into sums, in place: see kernels/common/combining.h."""

    def probabilities(self, sums: Array) -> Array:
        """Sums divided by their total over the last axis, as float64."""

    def top_classes(self, sums: Array) -> Array:
        """The index of the first largest sum along the last axis."""

    def encode(self, sums: Array, codes: Array) -> None:
        """Writes sums (n_samples, n_cells, n_classes) as codes (n_samples, n_cells * n_classes)."""

    def vote(self, members: Sequence[Array], weights: Sequence[int], floor: int) -> Array:
        """The total weighted_vote (kernels/common/combining.h) of several members' sums."""

    def tally_errors(self, members: Sequence[Array], labels: Array, weights: Array) -> NDArray[Any]:
        """Each member's total weighted_error (kernels/common/vectors.h). Weights may be None."""


class Explaining(Protocol):
    """Shares a prediction out among the features."""

    def credit_forest(self, forest: Forest, deltas: ForestDeltas, view: View) -> Array:
        """Path attribution on a table, as int64 (n_samples, n_features, n_outputs)."""

    def credit_boosted(self, trees: BoostedTrees, means: Array, view: View) -> Array:
        """The same for boosted trees and their `boosted_means`, summed over rounds and folds."""

    def credit_paths(self, batches: Iterable[LeafPaths], view: View, n_outputs: int) -> Array:
        """Exact Shapley values in the same form, summed over the paths of all batches."""

    def map_credits(self, request: MapRequest) -> None:
        """Adds each window's credit to the request's maps."""

    def spread_credits(self, request: SpreadRequest) -> None:
        """Spreads each window's credit over the values that it covers, in the request's target."""


def output_buffer(what: Evaluation, forest: Forest, view: View) -> Buffer:
    """What `Forests.evaluate` returns."""
    cells = len(view), view.n_cells
    if what == "find_leaves":
        return Buffer((*cells, len(forest)), np.uint32)
    entry = (forest.meta.n_classes,) if what == "sum_classes" else (forest.meta.n_targets, 4)
    return Buffer((*cells, *entry), np.uint64)


def product_buffer(n_left_rows: int, n_right_rows: int) -> Buffer:
    """What `LinearAlgebra.multiply` returns."""
    return Buffer((n_left_rows, n_right_rows), np.int64)
