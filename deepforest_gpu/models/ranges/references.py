"""Chooses the training samples whose values stand in for those that are far out."""

import numpy as np
from numpy.typing import NDArray

from ...core import Seed, to_host
from ...core.data import Targets
from ...defaults.ranges import N_REFERENCES

# Every run of these is spread evenly, since a value that is not very far out takes only the first.
ORDER = np.argsort(np.arange(N_REFERENCES) * 0.6180339887 % 1).argsort()
MAX_CANDIDATES = 4096  # rows, so that a large set's targets are neither sorted nor downloaded


def reference_rows(targets: Targets, count: int, seed: Seed) -> NDArray[np.intp]:
    """Draws `count` rows for each reference, which stands for an equal share of the sorted targets.

    The result has shape (N_REFERENCES, count). Rows are drawn in proportion to their weights.
    """
    drawn = seed.child("candidates").choice(len(targets), MAX_CANDIDATES)
    targets, shuffled = targets[drawn], seed.permutation(len(drawn))
    y = targets.y_columns[:, 0] if targets.labels is None else to_host(targets.labels)
    order = shuffled[np.argsort(y[shuffled], kind="stable")]
    ends = targets.relative_weights[order].cumsum()
    shares = (np.arange(N_REFERENCES * count) + 0.5) / (N_REFERENCES * count)
    rows = drawn[order[np.searchsorted(ends, shares * ends[-1])]]
    return np.asarray(rows.reshape(N_REFERENCES, count)[ORDER])
