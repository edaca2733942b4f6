"""The exact ridge for few samples, from the products of all pairs of them.

On a cluster, the problem is of all rows, and `matrix` is this peer's share of their columns. Only
the first peer decomposes, since another processor's LAPACK may round differently.
"""

from dataclasses import replace
from functools import partial
from itertools import accumulate, pairwise, starmap
from types import ModuleType

import numpy as np

from ....core import Array, Floats, as_array_of, slices, to_host
from ....engines import product_buffer
from .design import Design
from .problem import INTERCEPT, Problem, RidgeSize, Solution


def dual_bytes(size: RidgeSize, item_bytes: int) -> int:
    """The memory for all rows and their products. LAPACK is taken to need five times the latter."""
    products = product_buffer(size.n_samples, size.n_samples)
    return item_bytes * size.n_samples * size.n_columns + (1 + 5) * products.n_bytes


def _kernel(arrays: ModuleType, design: Design, matrix: Array, problem: Problem) -> Array:
    """The weighted products of all pairs of rows, as an array of the solver's library."""
    roots = np.sqrt(problem.sample_weights)
    kernel = as_array_of(arrays, design.gram(matrix)) / problem.unit + INTERCEPT
    if np.ptp(roots):
        kernel *= arrays.asarray(roots[:, None]) * arrays.asarray(roots[None])
    return kernel


def choose_penalty(design: Design, matrix: Array, problem: Problem) -> tuple[float, Floats, Floats]:
    """Returns the best penalty, and its duals and held-out scores, each (n_samples, n_outputs)."""
    arrays = design.engine.linalg.solver_arrays(len(matrix))
    kernel, peers = _kernel(arrays, design, matrix, problem), design.shard.peers
    eigenvalues, vectors = (None, None) if peers.rank else arrays.linalg.eigh(kernel)
    del kernel
    return peers.once(partial(_best_penalty, arrays, eigenvalues, vectors, problem))


def _best_penalty(
    arrays: ModuleType, eigenvalues: Array, vectors: Array, problem: Problem
) -> tuple[float, Floats, Floats]:
    """Tries each penalty, given the decomposition of the kernel.

    With A the inverse of the penalised kernel, a fold's held-out errors are its duals times the
    inverse of its own block of A. So one decomposition serves all folds and penalties.
    """
    (n_samples, n_outputs), roots = problem.targets.shape, np.sqrt(problem.sample_weights)[:, None]
    inverses = 1 / (np.maximum(to_host(eigenvalues), 0) + problem.penalties[:, None])
    projected = arrays.matmul(vectors.T, arrays.asarray((problem.targets - problem.means) * roots))
    fold_rows = problem.fold_rows()
    order = np.argsort(listed := np.concatenate(fold_rows))
    listed, ends = arrays.asarray(listed), accumulate(map(len, fold_rows), initial=0)
    vectors_by_fold = vectors[listed]
    folds = [(listed[own], vectors_by_fold[own]) for own in starmap(slice, pairwise(ends))]
    best = None
    # Several penalties share each call, within the memory that the decomposition has given back.
    n_together = 3 * n_samples // (max(map(len, fold_rows)) + 3 * n_outputs)
    for some in slices(len(inverses), max(1, n_together)):
        duals = arrays.matmul(vectors, projected * arrays.asarray(inverses[some, :, None]))
        halves, by_fold = arrays.asarray(np.sqrt(inverses[some, None])), []
        for rows, own in folds:
            scaled = own * halves
            block = arrays.matmul(scaled, scaled.swapaxes(1, 2))
            del scaled
            by_fold.append(arrays.linalg.solve(block, duals.take(rows, axis=1)))
        errors = np.concatenate(list(map(to_host, by_fold)), axis=1)
        losses = np.square(errors).sum(axis=(1, 2))
        if best is None or losses.min() < best[0]:
            index = losses.argmin()
            held_out = problem.targets - errors[index, order] / roots
            penalty = float(problem.penalties[some][index])
            best = losses[index], penalty, to_host(duals[index]) * roots, held_out
    assert best is not None
    return best[1:]


def solve_dual(design: Design, matrix: Array, problem: Problem) -> Solution:
    """Solves exactly, given `matrix`, which holds all rows of the design."""
    engine, (penalty, duals, held_out) = design.engine, choose_penalty(design, matrix, problem)
    return Solution(
        weights=_times_design(design, matrix, duals.T / problem.unit),
        intercepts=problem.means + INTERCEPT * duals.sum(axis=0),
        penalty=penalty,
        held_out=engine.upload(np.ascontiguousarray(held_out[design.shard.own])),
        covariances=_times_design(design, matrix, problem.weighted_targets),
        self_fit=float((duals.T * problem.weighted_targets).sum() / problem.unit),
    )


def solve_again(design: Design, matrix: Array, problem: Problem, solution: Solution) -> Solution:
    """Gives a solution the weights and the intercepts for another matrix, at the same penalty."""
    arrays = design.engine.linalg.solver_arrays(len(matrix))
    roots = np.sqrt(problem.sample_weights)[:, None]
    kernel = _kernel(arrays, design, matrix, problem)
    diagonal = kernel.reshape(-1)[:: len(matrix) + 1]
    diagonal += solution.penalty
    targets = arrays.asarray((problem.targets - problem.means) * roots)
    duals = design.shard.peers.once(lambda: to_host(arrays.linalg.solve(kernel, targets))) * roots
    weights = _times_design(design, matrix, duals.T / problem.unit)
    intercepts = problem.means + INTERCEPT * duals.sum(axis=0)
    return replace(solution, weights=weights, intercepts=intercepts)


def _times_design(design: Design, matrix: Array, floats: Floats) -> Array:
    sums = design.engine.arrays.zeros((len(floats), matrix.shape[1]), np.float64)
    design.add_times_finely(sums, design.engine.upload(np.ascontiguousarray(floats)), matrix.T)
    return design.share.joined(sums)
