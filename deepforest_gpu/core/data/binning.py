"""Turns values into one-byte codes: 0 to 254 in the order of the values, and 255 for missing.

Values have shape (n_samples, n_positions, n_columns), with any strides. A table has one position. A
scan's columns are its channels, so that a code means the same at every position.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from types import ModuleType
from typing import Any, Protocol, Self

import numpy as np
from numpy.typing import NDArray

from ... import _native
from .. import Array, Buffer, MemoryNeed, Seed, get_namespace, on_device_of, require, to_host
from ..arrays import slices
from ..state import State, read_array
from .partitioned import Partitioned
from .samples import Samples, reshaped, row_blocks
from .sparse import BLOCK_VALUES, SparseTable

VALUE_TYPES = np.uint8, np.float32, np.float64
SAMPLE_ROWS = 2**14  # whose ranks place the edges
BLOCK_COLUMNS = 2**12  # of a wide table, whose summaries are held at a time


def code_buffer(shape: tuple[int, ...]) -> Buffer:
    return Buffer(shape, np.uint8)


def summary_buffer(n_columns: int) -> Buffer:
    return Buffer((n_columns, _native.SUMMARY_WORDS), np.uint64)


def _edge_buffer(n_columns: int) -> Buffer:
    return Buffer((n_columns, _native.N_EDGES), np.float64)


class Binning(Protocol):
    """The part of an engine that passes over all values."""

    def stage(self, X: Samples) -> Samples:
        """Moves samples that will be read twice to the device, if it has memory to spare."""

    def summarize(self, values: Array) -> NDArray[np.uint64]:
        """A ColumnSummary (kernels/common/binning.h) for each column, on the host."""

    def bin(self, values: Array, edges: NDArray[np.float64]) -> Array:
        """Codes of the same shape as the values, in C order, on the engine's device."""


@dataclass
class CpuBinning(Binning):
    """Bins on the CPU. It lies below the engines because Dask's partitions are binned with it."""

    n_threads: int

    def stage(self, X: Samples) -> Samples:
        return X

    def summarize(self, values: Array) -> NDArray[np.uint64]:
        summaries: NDArray[np.uint64] = summary_buffer(values.shape[2]).zeros(np)
        _native.summarize(to_host(values), summaries, self.n_threads)
        return summaries

    def bin(self, values: Array, edges: NDArray[np.float64]) -> Array:
        codes = code_buffer(values.shape).empty(np)
        _native.bin(to_host(values), edges, codes, self.n_threads)
        return codes


class Binner(Protocol):
    """What `Bins` needs of an engine."""

    n_threads: int
    arrays: ModuleType
    binning: Binning

    def upload(self, array: Array) -> Array: ...


@dataclass(frozen=True)
class Bins:
    """The edges between each column's codes. A value equal to an edge gets the lower code."""

    edges: NDArray[np.float64]  # (n_columns, 255), ascending; the last is infinity

    @classmethod
    def fit(cls, binner: Binner, values: Samples, seed: Seed) -> Self:
        n_samples, n_positions, n_columns = values.shape
        n_rows = n_samples * n_positions
        rows = np.arange(n_rows) if n_rows <= SAMPLE_ROWS else seed.keys(SAMPLE_ROWS) % n_rows
        samples, positions = np.divmod(np.sort(rows).astype(np.int64), n_positions)
        edges = _edge_buffer(n_columns).empty(np)
        for columns in slices(n_columns, BLOCK_COLUMNS):
            sampled, summaries = _survey(binner, values, columns, samples, positions)
            _native.place_edges(sampled[:, None], summaries, edges[columns], binner.n_threads)
            del sampled, summaries  # before the next block's are made
        return cls(edges)

    @classmethod
    def of_table(cls, binner: Binner, X: Samples, seed: Seed) -> Self:
        """Takes each value of a sample, whatever its shape, as a column."""
        if not isinstance(X, SparseTable):
            return cls.fit(binner, reshaped(X, _one_position), seed)
        parts = [cls.fit(binner, block[:, None], seed).edges for block in X.column_blocks()]
        return cls(np.concatenate(parts))

    def transform_blocks(self, binner: Binner, X: Samples) -> Iterator[tuple[slice, Array]]:
        """Yields runs of samples and their codes, as `transform` would give them."""
        if isinstance(X, Partitioned):
            is_here = not X.owners and isinstance(X.parts[0], np.ndarray)
            work = partial(self.transform, binner) if is_here else partial(_bin_part, self.edges)
            for rows, codes in X.results(work):
                yield rows, binner.upload(codes)
            return
        for rows, block in row_blocks(X):
            with on_device_of(block):
                values = block.reshape(len(block), -1, len(self.edges))
            yield rows, binner.binning.bin(values, self.edges).reshape(len(block), -1)

    def transform(self, binner: Binner, X: Samples) -> Array:
        """The codes, uint8 (n_samples, n_positions * n_columns), on the engine's device."""
        X_binned = None
        for rows, block in self.transform_blocks(binner, X):
            if len(block) == len(X):
                return block
            if X_binned is None:
                X_binned = code_buffer((len(X), block.shape[1])).empty(binner.arrays)
            X_binned[rows] = block
        return X_binned

    def zero_codes(self) -> NDArray[np.uint8]:
        """The code of the value 0 in each column."""
        return np.asarray((self.edges < 0).sum(axis=1), np.uint8)

    def to_state(self) -> State:
        return {"edges": self.edges}

    @classmethod
    def from_state(cls, state: State, n_columns: int) -> Self:
        edges = read_array(state, "edges", np.float64, n_columns, _native.N_EDGES)
        require((edges[:, 1:] >= edges[:, :-1]).all() and (edges[:, -1] == np.inf).all(), "bins")
        return cls(edges)


def binning_needs(X: Samples, n_samples: int, n_columns: int) -> Iterator[MemoryNeed]:
    """The memory to bin `n_samples` of X's samples, which are copied out unless they are all."""
    n_values, itemsize = n_samples * math.prod(X.shape[1:]), X.dtype.itemsize
    block_bytes = code_buffer((min(n_values, BLOCK_VALUES),)).n_bytes
    if isinstance(X, SparseTable):
        block_bytes *= 1 + 2 * itemsize  # with an estimate of what SciPy takes to expand a block
    elif isinstance(X, Partitioned):
        if not X.owners:  # without a cluster, the codes wait here
            block_bytes = code_buffer((n_values,)).n_bytes
    elif n_samples < len(X):
        yield MemoryNeed(n_values * itemsize, "a copy of the samples that trees learn from")
    # A sparse table's edges are found in blocks, and then joined.
    edge_bytes = _edge_buffer(n_columns).n_bytes * (1 + isinstance(X, SparseTable))
    yield MemoryNeed(edge_bytes, "the bins' edges", "the number of features")
    width = min(n_columns, BLOCK_COLUMNS)
    index_bytes = 4 * 8  # NumPy's: a sampled row's number, sorted, and as a sample and a position
    sample_bytes = min(n_values // n_columns, SAMPLE_ROWS) * (width * itemsize + index_bytes)
    survey_bytes = sample_bytes + summary_buffer(width).n_bytes + _edge_buffer(width).n_bytes
    n_bytes = max(survey_bytes, 2 * block_bytes)
    yield MemoryNeed(n_bytes, "binning", "the number of features", transient=True)


def value_type(dtype: np.dtype[Any]) -> Any:
    """The narrowest of VALUE_TYPES that holds values of this type."""
    return next((kind for kind in VALUE_TYPES if np.can_cast(dtype, kind)), np.float64)


def _one_position(X: Array) -> Array:
    return X.reshape(len(X), 1, -1)


def _survey(
    binner: Binner, values: Samples, columns: slice, samples: Array, positions: Array
) -> tuple[NDArray[Any], NDArray[np.uint64]]:
    """Some columns' values at the given samples and positions, and their summaries over all."""
    if not isinstance(values, Partitioned):
        block, to_device = values[:, :, columns], get_namespace(values).asarray
        with on_device_of(values):
            sampled = to_host(block[to_device(samples), to_device(positions)])
        return sampled, binner.binning.summarize(block)
    positions_by_part = np.split(positions, np.searchsorted(samples, values.starts[1:-1]))
    places = list(zip(values.by_part(samples), positions_by_part, strict=True))
    parts, merged = [], None
    for _, (sampled, summaries) in values.results(partial(_survey_part, columns), places):
        parts.append(sampled)
        merged = summaries if merged is None else _merged(merged, summaries)
    assert merged is not None
    return np.concatenate(parts), merged


def _survey_part(columns: slice, part: Array, samples: Array, positions: Array) -> Any:
    return part[samples, positions, columns], CpuBinning(1).summarize(part[:, :, columns])


def _merged(first: NDArray[np.uint64], second: NDArray[np.uint64]) -> NDArray[np.uint64]:
    """The summaries of two sets of rows together.

    A summary is two extremes, a count, and slots for distinct values, where zero is an empty slot.
    """
    keys = np.sort(np.hstack([first[:, 3:], second[:, 3:]]))
    keys[:, :-1][keys[:, :-1] == keys[:, 1:]] = 0
    merged = np.maximum(first, second)
    merged[:, 2] = np.count_nonzero(keys, axis=1)
    merged[:, 3:] = np.sort(keys)[:, keys.shape[1] // 2 :]
    return merged


def _bin_part(edges: NDArray[np.float64], part: NDArray[Any]) -> Array:
    return CpuBinning(1).bin(part.reshape(len(part), -1, len(edges)), edges).reshape(len(part), -1)
