"""The dense block of a sparse matrix's chosen columns: its plan, its fit and its codes."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from ... import defaults
from ...core import Array, FittedParts, Floats, MemoryNeed, State, read_array, require
from ...core.data import FramedArray, ProseTable, Samples, SparseTable, Targets
from ...engines import CpuEngine, Engine, elementwise
from .columns import Placing, SparseColumns
from .matrix import CHUNK_ENTRIES, LANES, ChunkedMatrix, SparseRows
from .moments import outputs_at_once
from .selection import choose_columns

ROW_THREADS = 32  # of a GPU, which share the entries of a row
ENTRY_BYTES = 40  # to predict: a value and its column, and NumPy's copies while they are selected


@dataclass(frozen=True)
class SparseEncoder:
    columns: SparseColumns
    chosen: NDArray[np.int32]  # the sparse columns that trees read, in ascending order
    sizes: NDArray[np.float32]  # (n_chosen, 2): the least and the greatest size of their entries

    @cached_property
    def _places(self) -> NDArray[np.int32]:
        places = np.full(self.columns.width, -1, np.int32)
        places[self.chosen] = np.arange(len(self.chosen))
        return places

    @cached_property
    def _size_bits(self) -> NDArray[np.uint32]:
        return self.sizes.view(np.uint32)

    def write_codes(self, engine: Engine, rows: SparseRows, codes: Array) -> None:
        """Writes the chosen columns' codes, (n_samples, n_chosen)."""
        n_threads = 1 if engine.arrays is np else ROW_THREADS
        write_zeros(engine, codes)
        elementwise.code_entries(
            engine,
            (len(codes), n_threads),
            cost=1 + len(rows.values) // len(codes),
            rows=rows._asdict(),
            places=engine.resident(self._places),
            sizes=engine.resident(self._size_bits),
            codes=codes,
            n_threads=n_threads,
        )

    def entry_bytes(self, X: Samples) -> int:
        """The working memory for the entries of X's fullest sample, or a guess if X is lazy."""
        X = X.values if isinstance(X, FramedArray) else X
        if not isinstance(X, ProseTable | SparseTable):
            return ENTRY_BYTES * (self.columns.width if hasattr(X, "dtype") else len(self.chosen))
        matrix = X.words if isinstance(X, ProseTable) else X.matrix
        return ENTRY_BYTES * int(np.diff(matrix.indptr).max())

    def placed(self, of_chosen: Floats, of_table: Floats, placing: Placing) -> Floats:
        """Credits values of the chosen columns and of the table's, on their last axis."""
        places = np.concatenate([placing.of_sparse[self.chosen], placing.of_table])
        return placing.summed(np.concatenate([of_chosen, of_table], axis=-1), places)

    def to_state(self) -> State:
        return self.columns.to_state() | {"chosen": self.chosen, "sizes": self.sizes}

    @classmethod
    def from_state(cls, state: State, n_columns: int) -> Self:
        columns = SparseColumns.from_state(state, n_columns)
        chosen = read_array(state, "chosen", np.int32, None)
        require(len(chosen) and 0 <= chosen.min() <= chosen.max() < columns.width, "columns")
        sizes = read_array(state, "sizes", np.float32, len(chosen), 2)
        require(((sizes[:, 0] > 0) & (sizes[:, 0] <= sizes[:, 1])).all(), "bins")
        return cls(columns, chosen, sizes)


class SparseSamples(NamedTuple):
    """Some samples' sparse columns, and the encoder that reads them."""

    encoder: SparseEncoder
    matrix: Any  # SciPy's CSR
    # These two exist only in training.
    by_column: ChunkedMatrix | None = None  # the transpose, on any device
    is_chosen: NDArray[np.bool_] | None = None  # (n_folds, n_chosen), if the folds' choices differ

    def to_state(self) -> State:
        return self.encoder.to_state() | {"is_chosen": self.is_chosen}


@dataclass(frozen=True)
class SparsePlan:
    columns: SparseColumns
    n_chosen: int
    n_entries: int  # in the samples that have weight

    def fit(
        self,
        engine: Engine,
        matrix: Any,
        targets: Targets,
        folds: NDArray[np.uint32] | None,
        parts: FittedParts,
    ) -> SparseSamples:
        """Chooses columns of the `matrix`, which holds the samples that have weight."""
        if engine.memory_budget < math.inf:  # a limit is checked only after this step
            engine = CpuEngine(engine.n_threads)
        transposed = matrix.tocsc()
        _, *entries = SparseRows.of(engine, transposed)
        by_column = ChunkedMatrix.of(engine, transposed.indptr, *entries)

        def choose() -> SparseSamples:
            chosen, is_chosen = choose_columns(engine, by_column, targets, folds, self.n_chosen)
            encoder = SparseEncoder(self.columns, chosen, _sizes(transposed, chosen))
            return SparseSamples(encoder, matrix, by_column, None if is_chosen.all() else is_chosen)

        def from_state(state: State) -> SparseSamples:
            encoder, is_chosen = SparseEncoder.from_state(state, self.columns.n_columns), None
            sizes = encoder.columns.width, len(encoder.chosen)
            require(sizes == (self.columns.width, self.n_chosen), "columns")
            if state["is_chosen"] is not None and folds is not None:
                is_chosen = read_array(state, "is_chosen", bool, folds.max() + 1, self.n_chosen)
            return SparseSamples(encoder, matrix, by_column, is_chosen)

        return parts.restore_or_fit("chosen", choose, from_state)

    def lane_bytes(self, n_samples: int, n_models: int, n_outputs: int) -> tuple[int, int]:
        """The size of a matrix of lanes for the sparse columns, and of one for the samples."""
        n_lanes = n_models * min(n_outputs, outputs_at_once(n_models)) + LANES - 1
        n_chunks = self.n_entries // CHUNK_ENTRIES
        return 4 * n_lanes * (self.columns.width + n_chunks), 4 * n_lanes * (n_samples + n_chunks)

    def seconds(self, n_outputs: int) -> float:
        return self.n_entries * (10 + n_outputs) * defaults.text.ENTRY_SECONDS

    def memory_needs(self, targets: Targets, n_folds: int) -> Iterator[MemoryNeed]:
        """The matrix is held by rows and by columns. The rest are estimates of NumPy's arrays."""
        n_bytes = 2 * 8 * self.n_entries + 32 * (len(targets) + self.columns.width)
        yield MemoryNeed(n_bytes, "the sparse matrix")
        n_outputs = targets.n_classes + targets.n_targets
        of_columns, of_samples = self.lane_bytes(len(targets), n_folds, n_outputs)
        n_bytes = ENTRY_BYTES * self.n_entries + 14 * of_columns + 6 * of_samples
        yield MemoryNeed(n_bytes, "choosing the columns that trees read", transient=True)


def write_zeros(engine: Engine, codes: Array) -> None:
    """Writes the code that the value zero has in any sparse column."""
    elementwise.fill_with_zeros(engine, codes.shape, codes=codes)


def _sizes(transposed: Any, chosen: NDArray[np.int32]) -> NDArray[np.float32]:
    """The least and the greatest size among the finite entries of some columns of a CSC matrix."""
    sizes, starts = np.ones((len(chosen), 2), np.float32), transposed.indptr
    for own, start, end in zip(sizes, starts[chosen], starts[chosen + 1], strict=True):
        values = np.abs(transposed.data[start:end])
        if len(values := values[np.isfinite(values) & (values > 0)]):
            own[:] = values.min(), values.max()
    return sizes
