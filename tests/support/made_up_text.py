"""Made-up reviews, and wide sparse matrices."""

import numpy as np
from scipy import sparse

FILLERS = np.array([first + second for first in "bcdfghjklm" for second in ("a", "eo", "iu", "ok")])


def reviews(rng, n_samples, words=("awful", "superb")):
    """Each text has its class's word among eight that say nothing."""
    y = np.arange(n_samples) % len(words)
    drawn = [[*rng.choice(FILLERS, 8), words[label]] for label in y]
    return [" ".join(rng.permutation(own)) for own in drawn], y


def wide_matrix(rng, n_samples, n_columns, n_entries=12):
    """Noise, but for column 7, which has an entry in the rows of class 1."""
    y = np.arange(n_samples) % 2
    columns = rng.integers(8, n_columns, size=(n_samples, n_entries))
    columns[y == 1, 0] = 7
    values, rows = rng.random(columns.size) + 0.5, np.arange(n_samples).repeat(n_entries)
    return sparse.csr_array((values, (rows, columns.ravel())), (n_samples, n_columns)), y
