"""Turns values into one-byte codes: 0 to 254 in the order of the values, and 255 for missing."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from types import ModuleType
from typing import Any, Protocol, Self

import numpy as np
from numpy.typing import NDArray

from .. import _native
from .partitioned import Partitioned
from .placement import beside, module_of, reshaped, row_blocks, to_host
from .records import Array
from .seeds import Seed
from .sparse import SparseTable

VALUE_TYPES = np.uint8, np.float32, np.float64
SAMPLE_ROWS = 2**14
# A column's summary takes 4 kB, so wide tables go a block at a time.
BLOCK_COLUMNS = 2**12


class Binner(Protocol):
    """The passes over all values, which run where the values are."""

    n_threads: int
    arrays: ModuleType  # NumPy or CuPy

    def upload(self, array: Array) -> Array:
        """The array on the engine's device, wherever it was."""

    def stage(self, values: Array) -> Array:
        """Samples where two passes over them cost least: on the device, if it has room to spare."""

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
        places = np.divmod(np.sort(rows).astype(np.int64), n_positions)
        edges = np.empty((n_columns, _native.N_EDGES))
        for first in range(0, n_columns, BLOCK_COLUMNS):
            columns = slice(first, first + BLOCK_COLUMNS)
            sample, summaries = _survey(binner, values, columns, *places)
            _native.place_edges(sample[:, None], summaries, edges[columns], binner.n_threads)
        return cls(edges)

    @classmethod
    def of_table(cls, binner: Binner, X: Array, seed: Seed) -> Self:
        """Each value of a sample is a column."""
        if not isinstance(X, SparseTable):
            return cls.fit(binner, reshaped(X, _one_position), seed)
        parts = [cls.fit(binner, block[:, None], seed).edges for block in X.column_blocks()]
        return cls(np.concatenate(parts))

    def blocks(self, binner: Binner, values: Array) -> Iterator[tuple[slice, Array]]:
        """Yields some samples, and their codes in one row each, on the engine's device."""
        if isinstance(values, Partitioned):
            for rows, codes in values.results(partial(_bin_part, self.edges)):
                yield rows, binner.upload(codes)
            return
        for rows, block in row_blocks(values):
            with beside(block):
                block = block.reshape(len(block), -1, len(self.edges))
            yield rows, binner.bin(block, self.edges).reshape(len(block), -1)

    def codes(self, binner: Binner, values: Array) -> Array:
        """uint8 (n_samples, the values of a sample), on the engine's device."""
        codes = None
        for rows, block in self.blocks(binner, values):
            if len(block) == len(values):
                return block
            if codes is None:
                codes = binner.arrays.empty((len(values), block.shape[1]), np.uint8)
            codes[rows] = block
        return codes

    def zero_codes(self) -> NDArray[np.uint8]:
        codes: NDArray[np.uint8] = (self.edges < 0).sum(axis=1).astype(np.uint8)
        return codes


def value_type(dtype: np.dtype[Any]) -> Any:
    """The narrowest type that can be binned and holds the values."""
    return next((own for own in VALUE_TYPES if np.can_cast(dtype, own)), np.float64)


def summarize(values: NDArray[Any], n_threads: int) -> NDArray[np.uint64]:
    summaries = np.zeros((values.shape[2], _native.SUMMARY_WORDS), np.uint64)
    _native.summarize(values, summaries, n_threads)
    return summaries


def _one_position(X: Array) -> Array:
    return X.reshape(len(X), 1, -1)


def _survey(
    binner: Binner, values: Array, columns: slice, samples: NDArray[Any], positions: NDArray[Any]
) -> tuple[NDArray[Any], NDArray[np.uint64]]:
    """The values at some ascending places, and the summaries of all."""
    if not isinstance(values, Partitioned):
        block = values[:, :, columns]
        with beside(values):
            sample = to_host(block[tuple(map(module_of(values).asarray, (samples, positions)))])
        return sample, binner.summarize(block)
    own_positions = np.split(positions, np.searchsorted(samples, values.starts[1:-1]))
    places = list(zip(values.by_part(samples), own_positions, strict=True))
    sampled, merged = [], None
    for _, (sample, summaries) in values.results(partial(_survey_part, columns), places):
        sampled.append(sample)
        merged = summaries if merged is None else _merged(merged, summaries)
    assert merged is not None
    return np.concatenate(sampled), merged


def _survey_part(
    columns: slice, part: NDArray[Any], samples: NDArray[Any], positions: NDArray[Any]
) -> tuple[NDArray[Any], NDArray[np.uint64]]:
    return part[samples, positions, columns], summarize(part[:, :, columns], 1)


def _merged(first: NDArray[np.uint64], second: NDArray[np.uint64]) -> NDArray[np.uint64]:
    """A summary is two extremes, a count, and slots for distinct keys, where zero is none."""
    keys = np.sort(np.hstack([first[:, 3:], second[:, 3:]]))
    keys[:, :-1][keys[:, :-1] == keys[:, 1:]] = 0
    merged = np.maximum(first, second)
    merged[:, 2] = np.count_nonzero(keys, axis=1)
    merged[:, 3:] = np.sort(keys)[:, keys.shape[1] // 2 :]
    return merged


def _bin_part(edges: NDArray[np.float64], part: NDArray[Any]) -> NDArray[np.uint8]:
    codes = np.empty((len(part), part[0].size), np.uint8)
    _native.bin(part.reshape(len(part), -1, len(edges)), edges, codes, 1)
    return codes
