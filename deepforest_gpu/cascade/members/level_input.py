"""What a member reads: some blocks of the encoded samples, as they stand in one level."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from ...core import Array, Deadline, to_host
from ...core.data import FramedArray, Shard, View
from ...core.data.framed import with_vectors
from ...encoders import CHOSEN, CODES, LEAF_COUNTS, TABLE, VECTORS, EncodedSamples, InputLayout
from ...encoders.table import FoldMeans
from ...engines import Engine
from ...tasks import Task


@dataclass(frozen=True)
class LevelShape:
    """The sizes of what is read in one level, which are known without any samples."""

    task: Task
    layout: InputLayout
    level: int = 0
    n_previous_outputs: int = 0
    reads: tuple[str, ...] = CODES  # the names of the blocks
    n_shards: int = 1  # when memory is planned: the number of peers among which the rows are split

    def reading(self, reads: tuple[str, ...]) -> Self:
        """The same level, as a member that names those blocks sees it."""
        return self if reads == self.reads else replace(self, reads=reads)

    @property
    def n_entries(self) -> int:
        """The number of columns of class vectors that are read."""
        return self.n_previous_outputs * self.task.width * (VECTORS in self.reads)

    @property
    def columns(self) -> NDArray[np.intp]:
        """The columns of codes that are read: first the features, and then the vectors."""
        return self.layout.columns(self.reads, self.level, self.n_entries)

    @property
    def n_columns(self) -> int:
        return len(self.columns)

    @property
    def n_counts(self) -> int:
        """The number of leaf counts that are read."""
        return self.layout.width(LEAF_COUNTS) * (LEAF_COUNTS in self.reads)


@dataclass(frozen=True, kw_only=True)
class LevelInput(LevelShape):
    samples: EncodedSamples
    deadline: Deadline = field(default_factory=Deadline)
    previous_outputs: Sequence[Array] = ()  # kept only if a member carries some
    previous_vote: Array | None = None
    # Members that read the same blocks share a view, so that an engine can share their work.
    _views: dict[tuple[int, tuple[str, ...]], View] = field(default_factory=dict)

    @classmethod
    def first(cls, samples: EncodedSamples, deadline: Deadline | None = None) -> Self:
        """The input of the first level."""
        return cls(samples.task, samples.layout, samples=samples, deadline=deadline or Deadline())

    def following(self, outputs: Sequence[Array], vote: Array, keeps: bool) -> Self:
        """The next level's input. It overwrites this one's vectors with the given outputs.

        With `keeps`, it also holds on to the outputs, for the members that carry them.
        """
        first, width = self.layout.n_features, self.task.width
        for index, output in enumerate(outputs):
            start = first + index * width
            self.samples.write_output(slice(None), slice(start, start + width), output)
        return replace(
            self,
            level=self.level + 1,
            n_previous_outputs=len(outputs),
            previous_outputs=outputs if keeps else (),
            previous_vote=vote,
        )

    @property
    def engine(self) -> Engine:
        return self.samples.engine

    @property
    def shard(self) -> Shard:
        """The rows that the blocks hold. Outputs are of the same rows."""
        return self.samples.shard

    @property
    def view(self) -> View:
        """The `columns` of the codes, on the engine's device."""
        key = self.level, tuple(name for name in CODES if name in self.reads)
        if key not in self._views:
            upload = partial(self.engine.resident, owner=self.layout)
            view = View.of_table(self.samples.codes, upload, self.columns)
            if (by_fold := self.fold_columns) is not None:
                view = replace(view, fold_offsets=upload(by_fold))
            self._views[key] = view
        return self._views[key]

    @property
    def fold_columns(self) -> NDArray[np.int32] | None:
        """The `columns` that each fold's model learns from, if those differ between the folds."""
        means, is_chosen = self._fold_means, self._is_chosen
        if (by_fold := means.values if means else is_chosen) is None:
            return None
        columns = np.tile(self.columns.astype(np.int32), (len(by_fold), 1))
        if is_chosen is not None:  # a fold reads the blank column in place of those that it left
            columns[:, : is_chosen.shape[1]][~is_chosen] = self.layout.width(*CODES)
        if means:
            own = np.arange(means.n_columns).reshape(len(by_fold), -1)
            columns[:, self._mean_places(means)] = self.samples.first_mean + own
        return columns

    @property
    def _fold_means(self) -> FoldMeans | None:
        return self.samples.fold_means if TABLE in self.reads else None

    @property
    def _is_chosen(self) -> NDArray[np.bool_] | None:
        return self.samples.is_chosen if CHOSEN in self.reads else None

    def _mean_places(self, means: FoldMeans) -> NDArray[np.intp]:
        """Where the categories' means are among the `columns`."""
        first = self.layout.n_features - self.layout.width(TABLE)
        return np.searchsorted(self.columns, np.add(first, means.features))

    def for_fold(self, values: NDArray[Any], rows: NDArray[np.intp], fold: int) -> NDArray[Any]:
        """Takes some rows of the result of `values`, as that fold's model must learn from them."""
        taken = values[rows]
        if (is_chosen := self._is_chosen) is not None:
            taken[:, np.flatnonzero(~is_chosen[fold])] = 0
        if means := self._fold_means:
            taken[:, self._mean_places(means)] = to_host(means.values[fold]).T[rows]
        return taken

    def values(self, outputs: Sequence[Array] = ()) -> NDArray[Any] | FramedArray:
        """The `columns` unbinned and on the host, followed by the vectors of any `outputs`."""
        stored, frame = self.samples.values, self.samples.frame
        vectors = [to_host(self.task.vectors(self.engine, output))[:, 0] for output in outputs]
        values = np.hstack([stored[:, self.columns], *vectors], dtype=stored.dtype)
        if frame is None:
            return values
        return FramedArray(values, with_vectors(frame, values[:, self.layout.n_features :]))
