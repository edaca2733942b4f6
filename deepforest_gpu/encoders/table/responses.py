"""Averages responses by category. A response is a standardised target, or a class's indicator.

`places` gives each row's category as an int32. Arrays are on the device.
"""

import copy
import math
from typing import Self

import numpy as np

from ... import defaults
from ...core import Array, Floats, to_host
from ...core.data import WHOLE, Shard, Targets
from ...engines import Engine, count_chunks, elementwise, sum_rows
from .parts import RowParts

MAX_COPIES, ROWS_PER_SUM = 256, 8  # of the sums that a GPU adds rows to


class Responses:
    """The training rows' responses, in parts that keep a row's own target out of its means.

    It is given the targets and parts of all rows, and keeps those of the `shard`.
    """

    def __init__(
        self, engine: Engine, targets: Targets, parts: RowParts, shard: Shard = WHOLE
    ) -> None:
        self.engine, self.shard, self._n_rows = engine, shard, len(targets)
        self.parts = parts._replace(by_row=engine.upload(parts.by_row[shard.own]))
        self._host_values = _values(targets, shard.own)
        weights = np.ascontiguousarray(targets.relative_weights[shard.own])
        self._weights = engine.upload(weights)
        # No sum of weighted values exceeds this, nor of the residuals that they may become.
        squares = np.einsum("rn,rn,n->", self._host_values, self._host_values, weights)
        squares = shard.all_reduce(np.array([squares]))[0]
        bound = math.sqrt(len(targets) * max(len(targets), squares))
        self._scale = 2.0 ** (60 - math.ceil(math.log2(bound)))
        self._sizes = self._sum_by_part(None, 1, None)
        self._set_values(engine.upload(self._host_values))

    def _set_values(self, values: Array) -> None:
        self.values = values  # float64 (n_responses, n_samples)
        self._sums = [self._sum_by_part(None, 1, own) for own in values]

    def _sum_by_part(self, places: Array | None, n_places: int, values: Array | None) -> Array:
        """Returns the weighted sums in fixed point, as (n_places, n_parts). None means ones."""
        engine, n_rows, n_parts = self.engine, len(self._weights), self.parts.n_parts
        n_sums, n_copies = n_places * n_parts, 1
        if engine.arrays is not np:  # a GPU's threads would queue to add to only a few sums
            wanted = min(MAX_COPIES, n_rows // (ROWS_PER_SUM * n_sums))
            n_copies = 1 << max(0, wanted.bit_length() - 1)
        sums = engine.arrays.zeros((n_copies, n_places, n_parts), np.int64)
        elementwise.sum_by_part(
            engine,
            n_rows,
            places=places,
            parts=self.parts.by_row,
            weights=self._weights,
            values=values,
            sums=sums,
            scale=self._scale,
            n_places=n_places,
            n_parts=n_parts,
            n_copies=n_copies,
        )
        if n_copies > 1:
            elementwise.merge_copies(engine, n_sums, sums=sums, n_sums=n_sums, n_copies=n_copies)
        return self.shard.all_reduce(sums[0])

    def held_out_means(
        self, places: Array, n_places: int, whole: Array = None, is_used: Array = None
    ) -> Array:
        """Returns each row's category means, less the prior and then shrunk.

        The shape is (1 + n_folds, n_responses, n_samples). The first means leave out the row's own
        fold. The others are for each fold's model to learn from, and leave out that fold and the
        row's own part. They are zero in any fold that the uint8 `is_used` does not mark.

        `whole`, of shape (n_responses, n_places), gets each category's means of all rows.
        """
        held_out = self.engine.arrays.empty((1 + self.parts.n_folds, *self.values.shape))
        sizes = self._sum_by_part(places, n_places, None)
        # A fold's means are of fewer rows than a new row's, and must not be shrunk more for that.
        for index, values in enumerate(self.values):
            sums = self._sum_by_part(places, n_places, values)
            wanted = [(places, held_out[:, index])]
            for own, means in wanted if whole is None else [*wanted, (None, whole[index, None])]:
                elementwise.shrunk_means(
                    self.engine,
                    means.shape[1],
                    cost=8 * self.parts.n_parts,
                    places=own,
                    parts=self.parts._asdict(),
                    sizes=sizes,
                    sums=sums,
                    prior_sizes=self._sizes,
                    prior_sums=self._sums[index],
                    is_used=is_used,
                    means=means,
                    unit=1 / self._scale,
                    prior_rows=0 if self.parts.n_folds else defaults.tables.PRIOR_ROWS,
                    prior_share=defaults.tables.PRIOR_ROWS / self._n_rows
                    if self.parts.n_folds
                    else 0,
                )
        return held_out

    def centred(self) -> Self:
        """Returns a copy whose values have a mean of zero."""
        twin, totals = copy.copy(self), np.array([[to_host(own).sum()] for own in self._sums])
        priors = totals / to_host(self._sizes).sum()
        twin._set_values(self.engine.upload(self._host_values - priors))
        return twin

    def subtract_explained(self, places: Array, n_places: int) -> None:
        """Takes from the values the multiple of their held-out means that fits them best."""
        means = self.held_out_means(places, n_places)[:1]
        ((total, _, size),) = self._compare(means, 0)
        weight = -np.clip(total / (size or 1), 0, 1)
        elementwise.add_weighted(
            self.engine, means.size, terms=means, totals=self.values, weight=weight, divisor=1
        )
        self._set_values(self.values)

    def merits(self, places: Array, n_places: int) -> Floats:
        """Returns how well the held-out means agree with the values, in standard errors.

        Any folds each get a merit, from their models' training rows alone.
        """
        parts, means = self.parts, self.held_out_means(places, n_places)
        if parts.n_folds:
            totals, squares, _ = self._compare(means[1:], parts.fold_parts).T
        else:
            totals, squares, _ = self._compare(means, int(parts.in_time_order)).T
        return np.asarray(totals / np.sqrt(np.where(squares, squares, 1)))

    def _compare(self, means: Array, n_left_out: int) -> Floats:
        """See CompareMeans, in kernels/elementwise/categories.h."""
        n_sets, n_responses, n_rows = means.shape
        sums = self.engine.arrays.empty((count_chunks(n_rows), n_sets, 3), np.float64)
        elementwise.compare_means(
            self.engine,
            (n_sets, len(sums)),
            cost=2 * n_responses * elementwise.CHUNK_ROWS,
            means=means,
            residuals=self.values,
            weights=self._weights,
            parts=self.parts.by_row,
            sums=sums,
            n_sets=n_sets,
            n_responses=n_responses,
            n_rows=n_rows,
            n_left_out=n_left_out,
        )
        return np.asarray(self.shard.all_reduce(sum_rows(self.engine, sums)))


def _values(targets: Targets, rows: slice) -> Floats:
    if targets.labels is None:
        units = targets.fixed_values[rows, : defaults.tables.MAX_RESPONSES].T
        return np.asarray(np.divide(units, targets.quantizer.deviation, order="C"))
    labels = to_host(targets.labels)
    commonest = np.argsort(-np.bincount(labels), kind="stable")[: defaults.tables.MAX_RESPONSES]
    classes = np.sort(commonest) if targets.n_classes > 2 else np.array([1])
    return np.asarray(labels[rows] == classes[:, None], np.float64)
