"""The ridge for many samples and many columns: descent on the duals, a block of samples at a time.

Only a few blocks' rows exist at once. The model of all samples and those of the folds advance
together, as further outputs. With `hinge`, a class's score that is already beyond its target costs
nothing, so most samples soon need no work.

On a cluster, each peer multiplies its share of a block's columns. Every peer takes the same steps
on the duals of all samples.
"""

import logging
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ....core import Array, Buffer, Deadline, Seed, to_host
from ....engines import elementwise, product_buffer, sum_rows, take_rows, upload_indices
from ....engines.elementwise import DUAL_BLOCK, IS_ACTIVE, IS_NEAR
from .block_columns import block_columns, places
from .design import Design, as_shorts
from .dual import dual_bytes
from .problem import Problem, RidgeSize, Solution

logger = logging.getLogger(__name__)

BLOCK_ROWS = 1024  # at most MAX_BLOCK_SAMPLES, of kernels/common/descent.h
SWEEPS = 8  # over a block, at each visit
MAX_PASSES = 8  # over all samples
MAX_REVISITS = 4  # between those, over the samples that are near their margins
NEAR_MARGIN = 0.1
MAX_GAP = 0.2  # between the primal and dual objectives, as a share of the dual
INTERCEPT = 0.1  # smaller than the exact solvers', since a large one slows the descent


def _model_buffers(size: RidgeSize) -> tuple[Buffer, Buffer]:
    """The duals and the weights, for each output of the model of all samples and of each fold's."""
    n_outputs = (1 + size.n_folds) * size.n_outputs
    duals = Buffer((n_outputs, size.n_samples), np.float32)
    return duals, Buffer((n_outputs, size.n_columns), np.float32)


def blockwise_bytes(size: RidgeSize, item_bytes: int) -> int:
    """The memory for the exact solve of one block, a copy of its active rows, and the models."""
    duals, weights = _model_buffers(size)
    block = dual_bytes(size._replace(n_samples=BLOCK_ROWS), item_bytes + 1)
    # A step of the weights takes two products, with the high bytes and with the low.
    return block + duals.n_bytes + weights.n_bytes + 2 * product_buffer(*weights.shape).n_bytes


class BlockwiseSolver:
    """Solves on the engine's device. kernels/common/descent.h has the shapes of its arrays."""

    def __init__(self, design: Design, problem: Problem, penalty: float, hinge: bool) -> None:
        self._design, self._engine, self._problem = design, design.engine, problem
        upload, arrays = design.engine.upload, design.engine.arrays
        self._columns = block_columns(design)
        size = self._size = problem.size(self._columns.width)
        duals, self._weights = (buffer.zeros(arrays) for buffer in _model_buffers(size))
        self._dual_problem: dict[str, Any] = {
            "targets": upload(problem.targets.astype(np.float32, order="C")),
            "weights": upload(problem.sample_weights.astype(np.float32)),
            "folds": upload(problem.folds),
            "duals": duals,
            "n_samples": size.n_samples,
            "width": size.n_outputs,
            "n_outputs": len(duals),
            "penalty": penalty,
            "hinge": hinge,
        }
        self._is_near = np.ones(size.n_samples, bool)
        self._held_out = size.held_out.zeros(arrays)
        self._covariances = size.weights.zeros(arrays)
        self._host_targets = problem.weighted_targets
        self._weighted_targets = upload(self._host_targets)
        # Each model starts from the mean of the targets that it may see.
        seen = problem.sample_weights * (problem.folds != np.arange(-1, size.n_folds)[:, None])
        sums = design.shard.peers.once(lambda: seen @ problem.targets)  # BLAS rounds as it likes
        starts = (sums / seen.sum(axis=1, keepdims=True)).ravel()
        self._starts, self._intercepts = upload(starts), upload(starts.copy())

    def solve(self, seed: Seed, deadline: Deadline) -> Solution:
        """It stops early if the deadline leaves no time for another pass."""
        everyone = np.arange(len(self._is_near))
        for number in range(MAX_PASSES):
            before = deadline.seconds_left
            gap = self._pass(everyone, seed.child(number), is_first=number == 0)
            if gap < MAX_GAP or 2 * deadline.seconds_left < before or deadline.has_passed:
                break
            for revisit in range(MAX_REVISITS if self._is_near.mean() < 0.5 else 0):
                gap = self._pass(everyone[self._is_near], seed.child(number, revisit))
                if gap < MAX_GAP / 2 or deadline.has_passed:
                    break
            if deadline.has_passed:
                break
        own, problem, design = slice(len(self._covariances)), self._problem, self._design
        weights = self._size.weights.empty(self._engine.arrays)
        self._engine.copy(self._weights[own], weights)
        duals = to_host(self._dual_problem["duals"][own])
        return Solution(
            weights=self._columns.joined(weights),
            intercepts=to_host(self._intercepts[own]),
            penalty=self._dual_problem["penalty"],
            held_out=self._held_out[design.shard.own],
            covariances=self._columns.joined(self._covariances),
            self_fit=float((duals * self._host_targets).sum() / problem.unit),
        )

    def _pass(self, samples: NDArray[np.intp], seed: Seed, is_first: bool = False) -> float:
        """Visits the samples in a random order. Returns their relative duality gap."""
        if not len(samples):
            return 0.0
        engine, order = self._engine, samples[seed.permutation(len(samples))]
        blocks = list(map(np.sort, np.array_split(order, -(-len(order) // BLOCK_ROWS))))
        indices = upload_indices(engine, np.concatenate(blocks))
        objectives = engine.arrays.empty((len(order), 2), np.float64)
        by_block, matrices = places(blocks), self._columns.matrices(blocks, indices)
        for number in engine.progress.steps("Fitting the linear member", range(len(blocks))):
            own = by_block[number]
            flags = self._visit(indices[own], next(matrices), objectives[own], is_first)
            self._is_near[blocks[number]] = flags & IS_NEAR
        gap, objective = sum_rows(engine, objectives)
        logger.debug("A pass over %d samples left a gap of %g in %g", len(samples), gap, objective)
        return float(gap / objective) if objective > 0 else float(gap > 0)

    def _visit(
        self, samples: Array, matrix: Array, objectives: Array, is_first: bool
    ) -> NDArray[np.uint8]:
        """Improves a block's duals. Returns the flags of ExamineBlock, which fills `objectives`."""
        design, engine, arrays = self._design, self._engine, self._engine.arrays
        if is_first:
            targets = arrays.empty((len(self._covariances), len(samples)), np.float64)
            engine.copy(self._weighted_targets, targets, columns=samples)
            design.add_times(self._covariances, as_shorts(engine, targets), matrix.T)
        scores = arrays.zeros((len(self._weights), len(samples)), np.float32)
        design.add_scores(scores, self._weights, matrix, self._intercepts)
        block = {
            "problem": self._dual_problem,
            "samples": samples,
            "scores": scores,
            "block_size": len(samples),
        }
        flags = arrays.empty(len(samples), np.uint8)
        elementwise.examine_block(
            engine,
            len(samples),
            cost=8 * len(scores),
            **block,
            starts=self._starts,
            held_out=self._held_out,
            objectives=objectives,
            flags=flags,
            near_margin=NEAR_MARGIN,
        )
        # This wait repays itself: the products of the active samples alone are far fewer.
        on_host = to_host(flags)
        if len(active := np.flatnonzero(on_host & IS_ACTIVE)):
            active = upload_indices(engine, active)
            matrix = matrix if len(active) == len(samples) else take_rows(engine, matrix, active)
            self._descend(block | {"active": active, "n_active": len(active)}, matrix)
        return on_host

    def _descend(self, block: dict[str, object], matrix: Array) -> None:
        """Takes the steps for a block's active samples, whose rows are `matrix`."""
        design, engine, unit = self._design, self._engine, self._problem.unit
        kernel = engine.arrays.empty((len(matrix), len(matrix)), np.float32)
        elementwise.scale_kernel(
            engine,
            kernel.size,
            products=design.gram(matrix),
            kernel=kernel,
            factor=1 / unit,
            intercept=INTERCEPT,
        )
        steps = engine.arrays.empty((len(self._weights), len(matrix)), np.float32)
        rest = {"kernel": kernel, "steps": steps, "step_factor": 1 / unit, "n_sweeps": SWEEPS}
        engine.linalg.descend(DUAL_BLOCK.record(block | rest))
        design.add_times(self._weights, as_shorts(engine, steps), matrix.T)
        elementwise.move_intercepts(
            engine,
            len(steps),
            cost=len(matrix),
            steps=steps,
            intercepts=self._intercepts,
            factor=INTERCEPT * unit,
            n_active=len(matrix),
        )
