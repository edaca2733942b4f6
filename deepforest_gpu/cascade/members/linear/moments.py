"""Sums the products of a table's columns, fold by fold, for the primal solver.

The sums are integers, in units that depend only on the extremes of all rows. So they have the same
bits however the rows are split among batches and peers. No term reaches 2**29, which leaves room
for 2**34 rows.
"""

from collections.abc import Iterator
from types import ModuleType

import numpy as np
from numpy.typing import NDArray

from ....core import Array, Buffer, Floats, as_array_of, slices
from ....engines import elementwise, upload_indices
from .design import Design
from .problem import Problem, RidgeSize

VALUES_AT_ONCE = 2**21
TOP_FIXED, HIGH_SHORT = 2**29, 2**15  # see RoundTargets, in kernels/elementwise/design.h
FINER_BYTES = 100  # the factor on signed bytes that are to be weighted and rounded again


def moment_buffers(size: RidgeSize) -> tuple[Buffer, Buffer, Buffer]:
    """The columns' products with each other and with the rounded targets, and the latter's sums."""
    n_shorts = 2 * (1 + size.n_outputs)
    shapes = (size.n_columns, size.n_columns), (n_shorts, size.n_columns), (n_shorts, 1)
    gram, crossed, sums = (Buffer(shape, np.int64) for shape in shapes)
    return gram, crossed, sums


def batches(design: Design, n_rows: int) -> list[slice]:
    return slices(n_rows, max(1, VALUES_AT_ONCE // design.columns.shape[1]))


class Moments:
    """Sums Z' W [Z Y], for rows Z with a column of ones, weights W and targets Y less `centres`.

    The problem is of this peer's rows, and the sums are of all. Rows whose weights lie between the
    same powers of 4 form a group, which has its own units.
    """

    def __init__(self, design: Design, problem: Problem, arrays: ModuleType) -> None:
        self._design, self._problem, self._arrays = design, problem, arrays
        engine, targets = design.engine, problem.targets
        self._buffers = moment_buffers(problem.size(design.columns.shape[1]))
        self._powers = (np.frexp(problem.sample_weights)[1] // 2).astype(np.int16)
        own = _extremes(targets), dict(self._weight_ranges())
        of_targets, of_weights = zip(*design.shard.peers.all_gather(own), strict=True)
        low, high = _extremes(np.vstack(of_targets))
        self.centres: Floats = (low + high) / 2
        self._tops = np.append(1.0, np.where(high > low, high - low, 2) / 2)
        # The lightest and the heaviest weight, by fold and power.
        self._groups = {
            key: _extremes(np.concatenate([one[key] for one in of_weights if key in one]))
            for key in sorted(set().union(*of_weights))
        }
        self.folds = sorted({fold for fold, _ in self._groups})  # that are not empty
        self._on_device = {
            "targets": engine.upload(np.ascontiguousarray(targets)),
            "weights": engine.upload(np.ascontiguousarray(problem.sample_weights)),
            "centres": engine.upload(self.centres),
        }

    def _weight_ranges(self) -> Iterator[tuple[tuple[int, int], Floats]]:
        folds, weights, powers = self._problem.folds, self._problem.sample_weights, self._powers
        for power in range(powers.min(), powers.max() + 1):
            has_power = powers == power
            for fold in np.flatnonzero(np.bincount(folds[has_power])).tolist():
                yield (fold, power), _extremes(weights[has_power & (folds == fold)])

    def of_fold(self, fold: int) -> Array:
        """Returns a fold's moments, as an array of the library that will solve them."""
        is_in_fold, total = self._problem.folds == fold, None
        for (own_fold, power), (lightest, heaviest) in self._groups.items():
            if own_fold == fold:
                rows = np.flatnonzero(is_in_fold & (self._powers == power))
                moments = self._of_group(rows, float(heaviest), lightest == heaviest)
                total = moments if total is None else total + moments
        return total

    def _of_group(self, rows: NDArray[np.intp], heaviest: float, are_equal: bool) -> Array:
        design, engine, arrays = self._design, self._design.engine, self._arrays
        totals = [buffer.zeros(engine.arrays) for buffer in self._buffers]
        indices, units = upload_indices(engine, rows), self._tops * (heaviest / TOP_FIXED)
        finer = FINER_BYTES if design.columns.item_type == np.int8 and not are_equal else 1
        uploaded, parts = engine.upload(units), batches(design, len(rows))
        ones = engine.upload(np.ones((1, len(rows[parts[0]]) if parts else 0), np.int8))
        for batch in parts:
            matrix = weighted = design.rows(indices[batch]).T
            if not are_equal:
                roots = np.sqrt(self._problem.sample_weights[rows[batch]] / heaviest) * finer
                roots = engine.upload(roots.astype(np.float32))
                weighted = engine.arrays.rint(matrix * roots).astype(np.int16)
            shorts = self._rounded_targets(indices[batch], uploaded)
            pairs = (weighted, weighted), (shorts, matrix), (shorts, ones[:, : matrix.shape[1]])
            for total, pair in zip(totals, pairs, strict=True):
                terms = design.multiply(*pair)
                elementwise.add_integers(engine, total.size, terms=terms, sums=total)
        gram, *by_short = (as_array_of(arrays, design.shard.all_reduce(one)) for one in totals)
        shorts = arrays.hstack(by_short[::-1]).astype(np.float64).T
        highs, lows = shorts[:, : len(units)], shorts[:, len(units) :]
        crossed = (highs * HIGH_SHORT + lows) * arrays.asarray(units)
        inner = arrays.vstack([crossed[1:, :1].T, gram * (heaviest / finer**2)])
        return arrays.hstack([crossed[:, :1], inner, crossed[:, 1:]])

    def _rounded_targets(self, rows: Array, units: Array) -> Array:
        engine = self._design.engine
        shorts = engine.arrays.empty((2 * len(units), len(rows)), np.int16)
        elementwise.round_targets(
            engine,
            (len(units), len(rows)),
            **self._on_device,
            rows=rows,
            units=units,
            shorts=shorts,
            n_outputs=len(units) - 1,
            n_rows=len(rows),
        )
        return shorts


def _extremes(values: Floats) -> Floats:
    """The least and the greatest of each column. NumPy is slow along a narrow matrix's rows."""
    if values.ndim == 2 and values.shape[1] <= 8:
        return np.array([_extremes(column) for column in values.T]).T
    return np.array([values.min(axis=0), values.max(axis=0)])
