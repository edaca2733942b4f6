"""The exact ridge for few columns, from the products of all pairs of them. Rows stream."""

from types import ModuleType

import numpy as np

from .... import defaults
from ....core import Array, Buffer, Floats, as_array_of, slices, to_host
from ....engines import take_rows, upload_indices
from .design import Design, add_products, as_shorts
from .problem import Problem, RidgeSize, Solution

VALUES_AT_ONCE = 2**21


def _moment_buffers(size: RidgeSize) -> tuple[Buffer, Buffer]:
    """The columns' products with each other, and with a column of ones and the targets."""
    gram = Buffer((size.n_columns, size.n_columns), np.float64)
    return gram, Buffer((1 + size.n_outputs, size.n_columns), np.float64)


def primal_bytes(size: RidgeSize, item_bytes: int) -> int:
    """The memory for a batch of rows, the moments, and each fold's weights for each penalty."""
    batch = max(13, item_bytes) * min(size.n_samples * size.n_columns, VALUES_AT_ONCE)
    gram, crossed = _moment_buffers(size)
    # An estimate of how many copies NumPy and LAPACK make, to join, subtract and decompose them.
    copies = (2 * size.n_folds + 5) * (gram.n_bytes + size.weights.n_bytes)
    candidates = size.n_folds * len(defaults.scans.PENALTIES) * size.weights.n_bytes
    return batch + gram.n_bytes + crossed.n_bytes + copies + candidates


def solve_primal(design: Design, problem: Problem) -> Solution:
    """Solves exactly. A fold's model uses the moments of all samples, less the fold's own."""
    engine, n_columns, means = design.engine, design.columns.shape[1], problem.means
    arrays, fold_rows = engine.linalg.solver_arrays(n_columns), problem.fold_rows()
    if np.ptp(weights := problem.sample_weights):  # like weights round well together
        fold_rows = [rows[np.argsort(weights[rows], kind="stable")] for rows in fold_rows]
    moments = _Moments(design, problem, arrays)
    by_fold = list(map(moments.of_rows, fold_rows))
    del moments
    total, penalties = sum(by_fold[1:], by_fold[0]), problem.penalties * problem.unit
    candidates = [_fit(arrays, total - own, penalties) for own in by_fold]
    losses = sum(_losses(arrays, *pair) for pair in zip(candidates, by_fold, strict=True))
    best = int(np.argmin(losses))
    by_fold_order = problem.size(n_columns).held_out.zeros(engine.arrays)
    first = 0
    for candidate, rows in zip(candidates, fold_rows, strict=True):
        left = as_shorts(engine, engine.upload(np.ascontiguousarray(candidate[best, 1:].T)))
        offsets, rows = engine.upload(candidate[best, 0] + means), upload_indices(engine, rows)
        scores = by_fold_order[first : (first := first + len(rows))]
        for batch in _batches(design, len(rows)):
            design.add_times(scores[batch].T, left, design.rows(rows[batch]), offsets)
    places = np.empty(len(weights), np.int32)
    places[np.concatenate(fold_rows)] = np.arange(len(weights), dtype=np.int32)
    (final,) = _fit(arrays, total, penalties[[best]])
    return Solution(
        weights=engine.upload(np.ascontiguousarray(final[1:].T)),
        intercepts=final[0] + means,
        penalty=float(problem.penalties[best]),
        held_out=take_rows(engine, by_fold_order, places),
        covariances=engine.upload(np.ascontiguousarray(to_host(total[1:, len(total) :]).T)),
    )


def _batches(design: Design, n_rows: int) -> list[slice]:
    return slices(n_rows, max(1, VALUES_AT_ONCE // design.columns.shape[1]))


class _Moments:
    """Sums Z' W [Z Y], for rows Z with a column of ones, weights W and centred targets Y."""

    def __init__(self, design: Design, problem: Problem, arrays: ModuleType) -> None:
        self._design, self._arrays, self._weights = design, arrays, problem.sample_weights
        self._buffers = _moment_buffers(problem.size(design.columns.shape[1]))
        self._ones_and_targets = np.vstack([self._weights, problem.weighted_targets])
        self._on_device = design.engine.upload(self._ones_and_targets)

    def of_rows(self, rows: Array) -> Array:
        """Returns these rows' moments, as an array of the library that will solve them."""
        design, engine, arrays = self._design, self._design.engine, self._arrays
        gram, crossed = (buffer.zeros(engine.arrays) for buffer in self._buffers)
        indices = upload_indices(engine, rows)
        for batch in _batches(design, len(rows)):
            matrix = design.rows(indices[batch]).T
            self._add_gram(gram, matrix, self._weights[rows[batch]])
            floats = engine.arrays.empty((len(crossed), matrix.shape[1]), np.float64)
            engine.copy(self._on_device, floats, columns=indices[batch])
            design.add_times_finely(crossed, floats, matrix)
        gram, crossed = as_array_of(arrays, gram), as_array_of(arrays, crossed).T
        sums = arrays.asarray(self._ones_and_targets.take(rows, axis=1).sum(axis=1))
        first_row = arrays.concatenate([sums[:1], crossed[:, 0], sums[1:]])
        return arrays.vstack([first_row, arrays.hstack([crossed[:, :1], gram, crossed[:, 1:]])])

    def _add_gram(self, gram: Array, matrix: Array, weights: Floats) -> None:
        engine, unit = self._design.engine, weights.max()
        if weights.min() < unit:
            finer = 100 if matrix.dtype == np.int8 else 1
            roots = engine.upload((np.sqrt(weights / unit) * finer).astype(np.float32))
            matrix, unit = engine.arrays.rint(matrix * roots).astype(np.int16), unit / finer**2
        units = engine.upload(np.full(len(gram), unit))
        add_products(engine, gram, self._design.gram(matrix), units)


def _fit(arrays: ModuleType, moments: Array, penalties: Floats) -> Floats:
    """Returns the weights, intercept first, as (n_penalties, n_inputs, n_outputs) on the host."""
    n_columns, means = len(moments) - 1, moments[0, 1:] / moments[0, 0]
    centred = moments[1:, 1:] - moments[1:, :1] * means
    eigenvalues, vectors = arrays.linalg.eigh(centred[:, :n_columns])
    shrunk = np.maximum(to_host(eigenvalues), 0)[:, None] + penalties[:, None, None]
    projected = arrays.matmul(vectors.T, centred[:, n_columns:]) / arrays.asarray(shrunk)
    weights, means = to_host(arrays.matmul(vectors, projected)), to_host(means)
    intercepts = means[n_columns:] - means[:n_columns] @ weights
    return np.concatenate([intercepts[:, None], weights], axis=1)


def _losses(arrays: ModuleType, candidates: Floats, moments: Array) -> Floats:
    """Each candidate's squared error on the rows of those moments, less a constant."""
    own, crossed = moments[:, : len(moments)], moments[:, len(moments) :]
    slopes = to_host(arrays.matmul(own, arrays.asarray(candidates)) - 2 * crossed)
    return np.asarray((candidates * slopes).sum(axis=(1, 2)))
