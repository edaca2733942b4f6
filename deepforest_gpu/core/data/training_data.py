"""All that `fit` was given to learn from, after it has been checked."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from .. import take
from .framed import FramedArray, FrameTemplate
from .numbering import number_distinct
from .partitioned import shard_of
from .samples import Samples, host_rows
from .targets import Targets
from .training_set import FoldPlan


@dataclass(frozen=True)
class Groups:
    """Which samples must share a fold. The arrays cover all samples, even those without weight."""

    given: NDArray[Any] | None = None  # by the user
    together: NDArray[Any] | None = None  # samples of one value share a fold
    originals: NDArray[np.intp] | None = None  # each sample's first equal, if there are copies
    are_runs: bool = False  # whether `together` numbers runs of overlapping samples
    pairs_mirror_images: bool = True  # whether a plan may add that they share a fold

    def numbers(self, targets: Targets) -> NDArray[np.intp] | None:
        """Returns the group of each sample that has weight. Groups are counted from 0."""
        if self.together is None:
            return None
        return number_distinct(self.together[targets.nonzero_rows])

    def are_originals(self, targets: Targets) -> NDArray[np.bool_]:
        """Returns, for each sample that has weight, whether it is no copy of an earlier one."""
        if self.originals is None:
            return np.ones(len(targets.nonzero_weight), bool)
        is_own = self.originals == np.arange(len(targets), dtype=np.int32)
        return np.asarray(is_own[targets.nonzero_rows])

    def in_time_order(self, folds: FoldPlan, targets: Targets) -> Self:
        """If the folds are periods, whatever else is held out must keep those whole too."""
        if folds.folds is None or not folds.first_judged:
            return self
        periods = np.zeros(len(targets), np.uint32)
        periods[targets.nonzero_rows] = folds.folds
        return replace(self, together=periods)


def share_of(X: Samples, targets: Targets) -> Targets:
    """The first of the targets, as many as each peer gets if X is split among them."""
    n_peers = shard_of(X).peers.size
    return targets if n_peers == 1 else targets[: -(-len(targets) // n_peers)]


class FetchedRows(NamedTuple):
    """A few samples of X that are on the host already."""

    X: Samples
    rows: NDArray[np.intp]  # ascending
    values: NDArray[Any]


@dataclass(frozen=True)
class TrainingData:
    X: Samples
    targets: Targets
    groups: Groups = field(default_factory=Groups)
    column_names: NDArray[Any] | None = None
    column_types: list[str] | None = None  # if X was a DataFrame
    unequal_axes: tuple[int, ...] = ()  # of a sample, along which the samples differed in size
    validation: tuple[Samples, Targets] | None = None
    # If a user's own learner may read X as a DataFrame: that frame, and what it is like.
    frame: Any = None
    template: FrameTemplate | None = None
    may_stay_sparse: bool = True  # or else every column of a sparse table is binned
    fetched: FetchedRows | None = None  # only while a fit is planned
    identifiers: Sequence[int] = ()  # columns that are already known to differ in every row

    @property
    def framed(self) -> Samples:
        """X, together with any frame."""
        values: Any = self.X
        return self.X if self.template is None else FramedArray(values, self.frame)

    @property
    def held_targets(self) -> Targets:
        """As many of the targets that have weight as any peer holds rows, to plan its memory."""
        return share_of(self.X, self.targets.nonzero_weight)

    def host_rows(self, rows: NDArray[np.intp]) -> NDArray[Any]:
        """A few samples of X, in ascending order, as one array on the host."""
        fetched = self.fetched
        if fetched and fetched.X is self.X and np.isin(rows, fetched.rows).all():
            return fetched.values[np.searchsorted(fetched.rows, rows)]
        return host_rows(self.X, rows)

    def with_targets_within(self, bounds: NDArray[np.float64] | None) -> Self:
        """Clips the continuous targets to those bounds, which have shape (2, n_targets)."""
        if bounds is None or self.targets.values is None:
            return self
        return replace(
            self, targets=replace(self.targets, values=self.targets.values.clip(*bounds))
        )

    def with_reserved(self, rows: NDArray[np.intp] | None) -> Self:
        """Makes those samples the validation data, and takes away their weight in training."""
        if rows is None:
            return self
        targets = self.targets
        weights = np.ones(len(targets)) if targets.weights is None else targets.weights.copy()
        weights[rows] = 0
        validation = take(self.framed, rows), targets[rows]
        return replace(self, targets=replace(targets, weights=weights), validation=validation)
