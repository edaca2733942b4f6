"""Turns values into one-byte codes: 0 to 254 in the order of the values, and 255 for missing."""

from dataclasses import dataclass
from typing import Protocol, Self

import numpy as np
from numpy.typing import NDArray

from .. import _native
from .placement import beside, module_of, to_host
from .records import Array
from .seeds import Seed
from .sparse import SparseTable

SAMPLE_ROWS = 2**14
# A column's summary takes 4 kB, so wide tables go a block at a time.
BLOCK_COLUMNS = 2**12


class Binner(Protocol):
    """The passes over all values, which run where the values are."""

    n_threads: int

    def upload(self, array: Array) -> Array:
        """The array on the engine's device, wherever it was."""

    def summarize(self, values: Array) -> NDArray[np.uint64]:
        """A ColumnSummary (kernels/common/binning.h) for each column, on the host."""

    def bin(self, values: Array, edges: NDArray[np.float64]) -> Array:
        """Codes of the same shape, in C order, on the engine's device."""


@dataclass(frozen=True)
class Bins:
    """Values are uint8, float32 or float64 (n_samples, n_positions, n_columns), with any strides.

    A table has one position. A scan's columns are its channels, so that a window means the same
    at every position.
    """

    edges: NDArray[np.float64]  # (n_columns, 255); a value equal to an edge is in the lower bin

    @classmethod
    def fit(cls, binner: Binner, values: Array, seed: Seed) -> Self:
        n_samples, n_positions, n_columns = values.shape
        n_rows = n_samples * n_positions
        rows = np.arange(n_rows) if n_rows <= SAMPLE_ROWS else seed.keys(SAMPLE_ROWS) % n_rows
        places = np.divmod(rows.astype(np.int64), n_positions)
        edges = np.empty((n_columns, _native.N_EDGES))
        for first in range(0, n_columns, BLOCK_COLUMNS):
            columns = slice(first, first + BLOCK_COLUMNS)
            block = values[:, :, columns]
            with beside(values):
                sample = to_host(block[tuple(map(module_of(values).asarray, places))])[:, None, :]
            _native.place_edges(sample, binner.summarize(block), edges[columns], binner.n_threads)
        return cls(edges)

    @classmethod
    def of_table(cls, binner: Binner, X: Array, seed: Seed) -> Self:
        """Each value of a sample is a column."""
        if not isinstance(X, SparseTable):
            return cls.fit(binner, _one_position(X), seed)
        parts = [cls.fit(binner, block[:, None], seed).edges for _, block in X.blocks(axis=1)]
        return cls(np.concatenate(parts))

    def table_codes(self, binner: Binner, X: Array) -> Array:
        """uint8 (n_samples, n_columns), on the engine's device."""
        if not isinstance(X, SparseTable):
            return binner.bin(_one_position(X), self.edges)[:, 0]
        codes = np.empty(X.shape, np.uint8)
        for rows, block in X.blocks(axis=0):
            _native.bin(block[:, None], self.edges, codes[rows], binner.n_threads)
        return binner.upload(codes)

    def zero_codes(self) -> NDArray[np.uint8]:
        codes: NDArray[np.uint8] = (self.edges < 0).sum(axis=1).astype(np.uint8)
        return codes


def _one_position(X: Array) -> Array:
    with beside(X):
        return X.reshape(len(X), 1, -1)
