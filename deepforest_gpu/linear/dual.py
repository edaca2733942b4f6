"""The exact ridge for few samples, from the products of all pairs of them."""

import numpy as np

from ..utils import Array
from .design import Design
from .problem import INTERCEPT, Floats, Problem, Solution


def choose_penalty(design: Design, matrix: Array, problem: Problem) -> tuple[float, Floats, Floats]:
    """Returns the best penalty, and its duals and held-out scores, each (n_samples, n_outputs).

    With A the inverse of the penalised kernel, a fold's held-out errors are its duals times the
    inverse of its own block of A. So one decomposition serves all folds and penalties.
    """
    roots = np.sqrt(problem.sample_weights)[:, None]
    kernel = (design.gram(matrix) / problem.unit + INTERCEPT) * roots * roots.T
    eigenvalues, vectors = np.linalg.eigh(kernel)
    projected = vectors.T @ ((problem.targets - problem.means) * roots)
    folds = [(rows, vectors[rows]) for rows in problem.fold_rows()]
    best = None
    for penalty in problem.penalties.tolist():
        inverses = 1 / (np.maximum(eigenvalues, 0) + penalty)
        duals = vectors @ (projected * inverses[:, None])
        errors = np.empty_like(duals)
        for rows, own in folds:
            errors[rows] = np.linalg.solve((own * inverses) @ own.T, duals[rows])
        loss = np.square(errors).sum()
        if best is None or loss < best[0]:
            best = loss, penalty, duals * roots, problem.targets - errors / roots
    assert best is not None
    return best[1:]


def solve_dual(design: Design, matrix: Array, problem: Problem) -> Solution:
    """`matrix` is all rows of the design."""
    penalty, duals, held_out = choose_penalty(design, matrix, problem)
    return Solution(
        weights=design.times_finely(duals.T / problem.unit, matrix.T),
        intercepts=problem.means + INTERCEPT * duals.sum(axis=0),
        penalty=penalty,
        held_out=held_out,
        covariances=design.times_finely(problem.weighted_targets, matrix.T),
        self_fit=float((duals.T * problem.weighted_targets).sum() / problem.unit),
    )
