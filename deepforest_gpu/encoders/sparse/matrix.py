"""Matrices on an engine's device, and their products. See kernels/elementwise/sparse.h."""

from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from ...core import Array
from ...engines import Engine, elementwise

LANES = 8  # of which a product's right-hand side has a whole multiple
CHUNK_ENTRIES = 256


class SparseRows(NamedTuple):
    """A CSR matrix."""

    starts: Array  # int64 (n_rows + 1,)
    columns: Array  # int32
    values: Array  # float32

    @classmethod
    def of(cls, engine: Engine, matrix: Any) -> Self:
        """Uploads SciPy's CSR. Given CSC, it gives the transpose."""
        parts = (matrix.indptr, np.int64), (matrix.indices, np.int32), (matrix.data, np.float32)
        return cls(*(engine.upload(np.ascontiguousarray(*part)) for part in parts))


class ChunkedMatrix(NamedTuple):
    """A matrix whose rows are cut into short chunks, so that a GPU's threads have like work."""

    firsts: Array  # int64 (n_rows + 1,): each row's first chunk
    chunks: SparseRows  # whose `columns` are None if the matrix is dense

    @classmethod
    def of(cls, engine: Engine, starts: NDArray[Any], columns: Array, values: Array) -> Self:
        """Takes the parts of a CSR matrix. Only the `starts` are on the host."""
        counts = -(-np.diff(starts) // CHUNK_ENTRIES)
        firsts = np.append(0, counts.cumsum(dtype=np.int64))
        offsets = (starts[:-1] - firsts[:-1] * CHUNK_ENTRIES).repeat(counts)
        chunk_starts = np.append(offsets + np.arange(firsts[-1]) * CHUNK_ENTRIES, starts[-1])
        return cls(engine.upload(firsts), SparseRows(engine.upload(chunk_starts), columns, values))

    @classmethod
    def of_dense(cls, engine: Engine, values: Array) -> Self:
        """Takes float32 in C order, on the device."""
        return cls.of(engine, np.arange(len(values) + 1) * values.shape[1], None, values.ravel())

    def on(self, engine: Engine) -> Self:
        return type(self)(engine.upload(self.firsts), SparseRows(*map(engine.upload, self.chunks)))

    def raised(self, engine: Engine, exponent: int) -> Self:
        """Each entry to the power 0, 1 or 2. One that is missing or infinite becomes zero."""
        values = self.chunks.values
        powers = engine.arrays.empty(len(values), np.float32)
        elementwise.raise_values(
            engine, len(values), values=values, powers=powers, exponent=exponent
        )
        return self._replace(chunks=self.chunks._replace(values=powers))

    def times(
        self,
        engine: Engine,
        right: Array,
        out: Array = None,
        addends: Array = None,
        factors: Array = None,
    ) -> Array:
        """Returns `(self @ right + addends) * factors`, for float32 in C order on the device."""
        (n_columns, n_lanes), n_rows = right.shape, len(self.firsts) - 1
        sums = engine.arrays.empty((len(self.chunks.starts) - 1, n_lanes), np.float32)
        elementwise.multiply_chunks(
            engine,
            sums.shape,
            cost=1 + len(self.chunks.values) // max(1, len(sums)),
            **self.chunks._asdict(),
            right=right,
            sums=sums,
            n_columns=n_columns,
            n_lanes=n_lanes,
        )
        out = engine.arrays.empty((n_rows, n_lanes), np.float32) if out is None else out
        elementwise.add_chunks(
            engine,
            out.shape,
            firsts=self.firsts,
            sums=sums,
            addends=addends,
            factors=factors,
            products=out,
            n_lanes=n_lanes,
        )
        return out
