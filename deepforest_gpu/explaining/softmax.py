"""How probabilities follow their logarithms, on average along a straight line between two points.

Scores are logarithms to base 2. A line runs from one `start`, (n_classes,), to each sample's own
end, (n_samples, n_classes).
"""

import math
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float64]

N_POINTS = 16
_PLACES, _WEIGHTS = np.polynomial.legendre.leggauss(N_POINTS)  # from -1 to 1


def softmax(scores: Floats, axis: int = -1) -> Floats:
    powers = np.exp2(scores - scores.max(axis=axis, keepdims=True))
    return np.asarray(powers / powers.sum(axis=axis, keepdims=True))


def mean_probabilities(start: Floats, ends: Floats) -> Floats:
    return np.asarray(_along(start, ends) @ (_WEIGHTS / 2))


def softmax_slopes(start: Floats, ends: Floats) -> Floats:
    """Of each probability by each score, (n_samples, n_classes, n_classes)."""
    along = _along(start, ends)
    weighted = along * (_WEIGHTS * (-math.log(2) / 2))
    slopes, diagonal = weighted @ along.swapaxes(1, 2), np.arange(len(start))
    slopes[:, diagonal, diagonal] -= weighted.sum(axis=2)
    return np.asarray(slopes)


def _along(start: Floats, ends: Floats) -> Floats:
    return softmax(start[:, None] + (ends - start)[..., None] * ((_PLACES + 1) / 2), axis=1)
