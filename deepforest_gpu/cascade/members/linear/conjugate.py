"""Solves many ridges on one matrix at once, by preconditioned conjugate gradients.

Each ridge is a lane, with its own targets, weights of samples, and penalty on each column. The
matrix is only ever multiplied, so the work follows its stored entries. The kernels are in
kernels/elementwise/sparse.h.
"""

from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ....core import Array, Floats
from ....encoders.sparse import ChunkedMatrix
from ....engines import Engine, count_chunks, elementwise, sum_rows

MAX_STEPS = 100
# The preconditioner takes this share of the diagonal (Hsia and others, 2018). The whole of it would
# scatter the many equal eigenvalues that a matrix with more columns than rows has.
DIAGONAL_SHARE = 0.3


class MatrixBlock(NamedTuple):
    """Some neighbouring columns of the matrix."""

    by_row: ChunkedMatrix
    by_column: ChunkedMatrix  # the transpose

    @property
    def width(self) -> int:
        return len(self.by_column.firsts) - 1


class ConjugateSolver:
    """Holds its `weights`, (n_columns, n_lanes), from which each solve goes on."""

    def __init__(
        self,
        engine: Engine,
        blocks: Sequence[MatrixBlock],
        sample_weights: Array,
        covariances: Array,
        penalties: Array,
        squares: NDArray[np.float32],
    ) -> None:
        """Takes matrices of lanes on the device, and each column's sum of squares on the host.

        `covariances` are the columns' products with the weighted targets.
        """
        self._engine, self._sample_weights, self._covariances = engine, sample_weights, covariances
        ends = pairwise(accumulate((block.width for block in blocks), initial=0))
        self._blocks = [(block, slice(*span)) for block, span in zip(blocks, ends, strict=True)]
        n_columns, n_lanes = shape = penalties.shape
        self.weights, self._residuals, self._directions, self._images = (
            engine.arrays.zeros(shape, np.float32) for _ in range(4)
        )
        self._sums = engine.arrays.empty((count_chunks(n_columns), n_lanes), np.float64)
        self._arguments = {
            "weights": self.weights,
            "residuals": self._residuals,
            "directions": self._directions,
            "images": self._images,
            "penalties": penalties,
            "diagonal": engine.upload(np.float32(DIAGONAL_SHARE) * squares),
            "steps": None,
            "sums": self._sums,
            "n_columns": n_columns,
            "n_lanes": n_lanes,
        }

    def scores(self, weights: Array, factors: Array = None) -> Array:
        """Returns the matrix times the weights, and then times any factors, on the device."""
        scores = None
        for block, columns in self._blocks:
            own_factors = factors if columns.stop == len(weights) else None
            scores = block.by_row.times(self._engine, weights[columns], scores, scores, own_factors)
        return scores

    def solve(self, strength: float, tolerance: float) -> None:
        """Shrinks each lane's residual to `tolerance` of its size, under penalties so strong."""
        self._arguments["strength"] = strength
        squares = first_squares = self._restart()
        for _ in range(MAX_STEPS):
            is_active = squares > tolerance**2 * first_squares
            if not is_active.any():
                break
            curvatures = self._find_images()
            last = np.where(is_active & (curvatures > 0), squares, 0)
            squares = self._advance(_ratios(last, curvatures))
            self._turn(_ratios(squares, last))

    def _restart(self) -> Floats:
        """Finds the residuals of the weights, and points the directions along them."""
        engine, n_lanes = self._engine, self.weights.shape[1]
        engine.copy(self.weights, self._directions)
        self._find_images()
        engine.copy(self._covariances, self._residuals)
        # One step along the weights takes their images from the residuals, and doubles the weights.
        squares = self._advance(np.ones(n_lanes))
        engine.copy(self._directions, self.weights)
        self._turn(np.zeros(n_lanes))
        return squares

    def _find_images(self) -> Floats:
        """Returns the loss's curvature along each direction."""
        scores = self.scores(self._directions, self._sample_weights)
        for block, columns in self._blocks:
            block.by_column.times(self._engine, scores, self._images[columns])
        return self._sum(elementwise.penalize_images, self._arguments)

    def _advance(self, steps: Floats) -> Floats:
        return self._sum(elementwise.advance_weights, self._with_steps(steps))

    def _turn(self, kept: Floats) -> None:
        elementwise.turn_directions(self._engine, self.weights.shape, on=self._with_steps(kept))

    def _with_steps(self, steps: Floats) -> dict[str, Array]:
        return self._arguments | {"steps": self._engine.upload(steps.astype(np.float32))}

    def _sum(self, kernel: elementwise.Elementwise, arguments: dict[str, Array]) -> Floats:
        kernel(self._engine, self._sums.shape, cost=elementwise.CHUNK_ROWS, on=arguments)
        return sum_rows(self._engine, self._sums)


def _ratios(numerators: Floats, denominators: Floats) -> Floats:
    """Zero for a lane that is finished."""
    return np.asarray(numerators / np.where(denominators > 0, denominators, np.inf))
