"""The exact ridge for few columns, from the products of all pairs of them. Rows stream."""

from functools import reduce
from operator import add

import numpy as np
from numpy.typing import NDArray

from ..utils import to_host
from ..utils.arrays import slices
from .design import Design
from .problem import Floats, Problem, Solution

VALUES_AT_ONCE = 2**21


def solve_primal(design: Design, problem: Problem) -> Solution:
    """A fold's model comes from the moments of all samples, less the fold's own."""
    n_columns, means = design.columns.shape[1], problem.means
    step = max(1, VALUES_AT_ONCE // n_columns)
    # In order of weight, so that the weights of one batch are alike and round well together.
    order = [
        rows[np.argsort(problem.sample_weights[rows], kind="stable")]
        for rows in problem.fold_rows()
    ]
    batches = [[rows[part] for part in slices(len(rows), step)] for rows in order]
    by_fold = [reduce(add, (_moments(design, problem, rows) for rows in fold)) for fold in batches]
    total = np.sum(by_fold, axis=0)
    penalties, n_inputs = problem.penalties * problem.unit, 1 + n_columns
    candidates = [_fit(total - own, n_inputs, penalties) for own in by_fold]
    losses = sum(
        (weights * (own[:, :n_inputs] @ weights - 2 * own[:, n_inputs:])).sum(axis=(1, 2))
        for weights, own in zip(candidates, by_fold, strict=True)
    )
    best = int(np.argmin(losses))
    held_out = np.empty_like(problem.targets)
    for weights, fold in zip(candidates, batches, strict=True):
        for rows in fold:
            scores = to_host(design.times(weights[best, 1:].T, design.rows(rows)))
            held_out[rows] = scores.T + weights[best, 0] + means
    (final,) = _fit(total, n_inputs, penalties[[best]])
    covariances = total[1:, n_inputs:].T
    return Solution(
        final[1:].T, final[0] + means, float(problem.penalties[best]), held_out, covariances
    )


def _moments(design: Design, problem: Problem, rows: NDArray[np.intp]) -> Floats:
    """With Z the rows after a column of ones, and Y their centred targets: Z' W [Z Y]."""
    matrix, weights = design.rows(rows).T, problem.sample_weights[rows]
    unit = weights.max()
    if weights.min() == unit:
        gram = design.gram(matrix) * unit
    else:
        finer = 100 if matrix.dtype == np.int8 else 1
        roots = design.engine.upload((np.sqrt(weights / unit) * finer).astype(np.float32))
        rooted = design.engine.arrays.rint(matrix * roots).astype(np.int16)
        gram = design.gram(rooted) * (unit / finer**2)
    ones_and_targets = np.vstack([weights, (problem.targets[rows] - problem.means).T * weights])
    crossed, sums = design.times_finely(ones_and_targets, matrix).T, ones_and_targets.sum(axis=1)
    first_row = np.concatenate([sums[:1], crossed[:, 0], sums[1:]])
    return np.vstack([first_row, np.hstack([crossed[:, :1], gram, crossed[:, 1:]])])


def _fit(moments: Floats, n_inputs: int, penalties: Floats) -> Floats:
    """Of shape (n_penalties, n_inputs, n_outputs), with the intercept first."""
    means = moments[0, 1:] / moments[0, 0]
    centred = moments[1:, 1:] - moments[1:, :1] * means
    eigenvalues, vectors = np.linalg.eigh(centred[:, : n_inputs - 1])
    shrunk = np.maximum(eigenvalues, 0)[:, None] + penalties[:, None, None]
    weights = vectors @ (vectors.T @ centred[:, n_inputs - 1 :] / shrunk)
    intercepts = means[n_inputs - 1 :] - means[: n_inputs - 1] @ weights
    return np.concatenate([intercepts[:, None], weights], axis=1)
