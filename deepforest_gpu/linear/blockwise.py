"""The ridge for many samples and many columns: descent on the duals, a block of samples at a time.

Only one block's rows exist at once. The model of all samples and those of the folds advance
together, as further outputs. With `hinge`, a class's score that is already beyond its target costs
nothing, so most samples soon need no work.
"""

import logging

import numpy as np
from numpy.typing import NDArray

from .. import _native
from ..utils import Array, Seed, take, to_host
from .design import Design
from .problem import Floats, Problem, Solution

logger = logging.getLogger(__name__)

BLOCK_ROWS = 1024
SWEEPS = 8  # over a block, at each visit
MAX_PASSES = 8  # over all samples
MAX_REVISITS = 4  # between those, over the samples that are near their margins
NEAR_MARGIN = 0.1
MAX_GAP = 0.2  # between the primal and dual objectives, as a share of the dual
INTERCEPT = 0.1  # smaller than the exact solvers', since a large one slows the descent


class BlockwiseSolver:
    """Its arrays on the host have shape (n_models * n_outputs, n_samples). Model 0 has no fold."""

    def __init__(self, design: Design, problem: Problem, penalty: float, hinge: bool) -> None:
        self._design, self._problem, self._penalty, self._hinge = design, problem, penalty, hinge
        self._n_models = 2 + int(problem.folds.max())
        n_samples, self._width = problem.targets.shape
        n_outputs, n_columns = self._n_models * self._width, design.columns.shape[1]
        self._duals = np.zeros((n_outputs, n_samples), np.float32)
        self._is_near = np.ones(n_samples, bool)
        self._held_out = np.zeros_like(problem.targets)
        self._weights = design.engine.arrays.zeros((n_outputs, n_columns), np.float32)
        self._covariances = design.engine.arrays.zeros((self._width, n_columns), np.float64)
        self._weighted_targets = problem.weighted_targets
        # Each model starts from the mean of the targets that it may see.
        seen = problem.sample_weights * (
            problem.folds != np.arange(-1, self._n_models - 1)[:, None]
        )
        self._starts = (seen @ problem.targets / seen.sum(axis=1, keepdims=True)).reshape(-1, 1)
        self._intercepts = self._starts.copy()

    def solve(self, seed: Seed) -> Solution:
        everyone = np.arange(len(self._is_near))
        for number in range(MAX_PASSES):
            if self._pass(everyone, seed.child(number), is_first=number == 0) < MAX_GAP:
                break
            for revisit in range(MAX_REVISITS if self._is_near.mean() < 0.5 else 0):
                if self._pass(everyone[self._is_near], seed.child(number, revisit)) < MAX_GAP / 2:
                    break
        own, unit = slice(self._width), self._problem.unit
        return Solution(
            weights=to_host(self._weights[own]).astype(np.float64),
            intercepts=self._intercepts[own, 0],
            penalty=self._penalty,
            held_out=self._held_out,
            covariances=to_host(self._covariances),
            self_fit=float((self._duals[own] * self._weighted_targets).sum() / unit),
        )

    def _pass(self, samples: NDArray[np.intp], seed: Seed, is_first: bool = False) -> float:
        """Visits the samples in a random order. Returns the gap that they had, as a share."""
        order = samples[seed.permutation(len(samples))]
        blocks = np.array_split(order, max(1, -(-len(order) // BLOCK_ROWS)))
        steps = self._design.engine.progress.steps("Fitting the linear member", blocks)
        gap, objective = sum(
            self._visit(np.sort(rows), is_first) for rows in steps if len(rows)
        ) + np.zeros(2)
        logger.debug("A pass over %d samples left a gap of %g in %g", len(samples), gap, objective)
        return float(gap / objective) if objective > 0 else float(gap > 0)

    def _visit(self, rows: NDArray[np.intp], is_first: bool) -> Floats:
        """Improves a block's duals. Returns its part of the gap, and of the dual objective."""
        design, problem, width = self._design, self._problem, self._width
        matrix = design.rows(rows)
        if is_first:
            self._covariances += design.times(self._weighted_targets[:, rows], matrix.T)
        scores = (to_host(design.times(self._weights, matrix)) + self._intercepts).astype(
            np.float32
        )
        own_models = 1 + problem.folds[rows]
        self._held_out[rows] = scores.reshape(-1, width, len(rows))[own_models, :, range(len(rows))]
        is_seen = (np.arange(self._n_models)[:, None] != own_models).repeat(width, axis=0)
        sample_weights = problem.sample_weights[rows] * is_seen
        targets = np.tile(problem.targets[rows].T, (self._n_models, 1)).astype(np.float32)
        duals, errors = self._duals[:, rows], targets - scores
        is_active = is_seen
        if self._hinge:
            self._is_near[rows] = (is_seen & (errors * targets > -NEAR_MARGIN) | (duals != 0)).any(
                axis=0
            )
            is_active = is_seen & (errors * targets > 0) | (duals != 0)
        penalties = self._penalty / np.where(is_seen, sample_weights, 1)
        losses = errors**2 * (errors * targets > 0 if self._hinge else 1)
        gap = (losses - 2 * penalties * duals * errors + (penalties * duals) ** 2) * sample_weights
        objective = self._penalty * (duals * (targets - self._starts)).sum()

        if len(active := np.flatnonzero(is_active.any(axis=0))):
            matrix = matrix if len(active) == len(rows) else take(matrix, active)
            penalties = np.where(is_seen, penalties, np.inf)
            self._descend(
                rows[active], matrix, *(one[:, active] for one in (targets, penalties, scores))
            )
        return np.array([gap.sum(), objective])

    def _descend(
        self, rows: NDArray[np.intp], matrix: Array, targets: Array, penalties: Array, scores: Array
    ) -> None:
        design, unit = self._design, self._problem.unit
        given = (
            design.gram(matrix) / unit + INTERCEPT,
            targets,
            penalties,
            scores,
            self._duals[:, rows],
        )
        kernel, targets, penalties, scores, duals = (
            np.array(one, np.float32, order="C") for one in given
        )
        _native.descend(
            kernel, targets, penalties, scores, duals, self._hinge, SWEEPS, design.engine.n_threads
        )
        steps = duals - self._duals[:, rows]
        self._duals[:, rows] = duals
        self._weights += design.times(steps / np.float32(unit), matrix.T)
        self._intercepts += INTERCEPT * steps.sum(axis=1, keepdims=True)
