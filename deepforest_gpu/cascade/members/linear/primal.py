"""The exact ridge for few columns, from the products of all pairs of them. Rows stream."""

from functools import partial
from types import ModuleType
from typing import NamedTuple

import numpy as np

from .... import defaults
from ....core import Array, Floats, to_host
from ....engines import take_rows, upload_indices
from . import moments
from .design import Design, as_shorts
from .problem import Problem, RidgeSize, Solution


def primal_bytes(size: RidgeSize, item_bytes: int) -> int:
    """The memory for a batch of rows, the moments, and each fold's weights for each penalty."""
    batch = max(13, item_bytes) * min(size.n_samples * size.n_columns, moments.VALUES_AT_ONCE)
    gram, crossed, _ = moments.moment_buffers(size)
    # An estimate of how many copies NumPy and LAPACK make, to join, subtract and decompose them.
    copies = (2 * size.n_folds + 5) * (gram.n_bytes + size.weights.n_bytes)
    candidates = size.n_folds * len(defaults.scans.PENALTIES) * size.weights.n_bytes
    return batch + gram.n_bytes + crossed.n_bytes + copies + candidates


class _Models(NamedTuple):
    """Each model is (1 + n_columns, n_outputs), and begins with its intercepts."""

    penalty: float
    of_all: Floats
    by_fold: list[Floats]
    covariances: Floats


def solve_primal(design: Design, problem: Problem) -> Solution:
    """Solves exactly, given this peer's rows of the problem."""
    engine, n_columns = design.engine, design.columns.shape[1]
    arrays = engine.linalg.solver_arrays(n_columns)
    sums = moments.Moments(design, problem, arrays)
    folds, centres, by_fold = sums.folds, sums.centres, list(map(sums.of_fold, sums.folds))
    del sums
    # Another processor's LAPACK may round differently.
    models = design.shard.peers.once(partial(_solve, arrays, by_fold, centres, problem))
    del by_fold
    by_fold_order = problem.size(n_columns).held_out.zeros(engine.arrays)
    places, first = np.empty(len(by_fold_order), np.int32), 0
    for model, fold in zip(models.by_fold, folds, strict=True):
        rows = np.flatnonzero(problem.folds == fold)
        places[rows] = np.arange(first, first + len(rows), dtype=np.int32)
        left = as_shorts(engine, engine.upload(np.ascontiguousarray(model[1:].T)))
        offsets, rows = engine.upload(model[0]), upload_indices(engine, rows)
        scores = by_fold_order[first : (first := first + len(rows))]
        for batch in moments.batches(design, len(rows)):
            design.add_times(scores[batch].T, left, design.rows(rows[batch]), offsets)
    return Solution(
        weights=engine.upload(np.ascontiguousarray(models.of_all[1:].T)),
        intercepts=models.of_all[0],
        penalty=models.penalty,
        held_out=take_rows(engine, by_fold_order, places),
        covariances=engine.upload(models.covariances),
    )


def _solve(arrays: ModuleType, by_fold: list[Array], centres: Floats, problem: Problem) -> _Models:
    """A fold's model uses the moments of all samples, less the fold's own."""
    width, first_row = len(by_fold[0]), sum((own[0] for own in by_fold[1:]), by_fold[0][0])
    means = first_row[width:] / first_row[0]
    for own in by_fold:
        own[:, width:] -= own[:, :1] * means
    total: Array = sum(by_fold[1:], by_fold[0])
    penalties = problem.penalties * problem.unit
    candidates = [_fit(arrays, total - own, penalties) for own in by_fold]
    losses = sum(_losses(arrays, *pair) for pair in zip(candidates, by_fold, strict=True))
    best = int(np.argmin(losses))
    (of_all,) = _fit(arrays, total, penalties[[best]])
    models = [candidate[best].copy() for candidate in candidates]
    for model in of_all, *models:
        model[0] += centres + to_host(means)
    covariances = np.ascontiguousarray(to_host(total[1:, width:]).T)
    return _Models(float(problem.penalties[best]), of_all, models, covariances)


def _fit(arrays: ModuleType, sums: Array, penalties: Floats) -> Floats:
    """Returns the weights, intercept first, as (n_penalties, n_inputs, n_outputs) on the host."""
    n_columns, means = len(sums) - 1, sums[0, 1:] / sums[0, 0]
    centred = sums[1:, 1:] - sums[1:, :1] * means
    eigenvalues, vectors = arrays.linalg.eigh(centred[:, :n_columns])
    shrunk = np.maximum(to_host(eigenvalues), 0)[:, None] + penalties[:, None, None]
    projected = arrays.matmul(vectors.T, centred[:, n_columns:]) / arrays.asarray(shrunk)
    weights, means = to_host(arrays.matmul(vectors, projected)), to_host(means)
    intercepts = means[n_columns:] - means[:n_columns] @ weights
    return np.concatenate([intercepts[:, None], weights], axis=1)


def _losses(arrays: ModuleType, candidates: Floats, sums: Array) -> Floats:
    """Each candidate's squared error on the rows of those moments, less a constant."""
    own, crossed = sums[:, : len(sums)], sums[:, len(sums) :]
    slopes = to_host(arrays.matmul(own, arrays.asarray(candidates)) - 2 * crossed)
    return np.asarray((candidates * slopes).sum(axis=(1, 2)))
