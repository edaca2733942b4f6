"""Solves an exact ridge on leaf counts a second time, with the telling columns made louder.

Most counts say nothing about the targets, and with few samples they drown the others. The held-out
scores stay those of the first solve, since the second has seen every target.
"""

from dataclasses import replace

import numpy as np

from .... import defaults
from ....core import Array, Floats
from ....engines import elementwise
from .columns import Scales
from .design import Design
from .dual import solve_again
from .problem import Problem, Solution

LOUDEST_DEVIATION = 127 / 3  # the few loudest columns may be clipped, so that the rest keep detail


def reweighted(
    design: Design,
    matrix: Array,
    problem: Problem,
    solution: Solution,
    scales: Scales,
    variances: Floats,
    explained: Floats,
) -> tuple[Solution, Scales]:
    """Returns the new solution, and the scales that it needs. It overwrites the design's `matrix`.

    `explained` is how much of the targets each column explains in the first solution.
    """
    sizes = np.sqrt(np.maximum(explained, 0) / np.maximum(variances, 1e-9))
    if not sizes.any() or not variances.any():
        return solution, scales
    least, most = defaults.scans.REWEIGHTING_RANGE
    factors = np.minimum(least + sizes / sizes.mean(), most)
    factors *= LOUDEST_DEVIATION / np.sqrt((factors**2 * variances).max())
    louder = scales.copy()
    louder[:, 1] = np.rint(scales[:, 1] * factors).clip(0, 2**15 - 1)
    factors = louder[:, 1] / np.maximum(scales[:, 1], 1)
    elementwise.scale_columns(
        design.engine,
        matrix.shape,
        bytes=matrix,
        factors=design.engine.upload(factors[design.share.own].astype(np.float32)),
        n_columns=matrix.shape[1],
    )
    problem = replace(problem, unit=design.shard.peers.once(lambda: float(factors**2 @ variances)))
    return solve_again(design, matrix, problem, solution), louder
