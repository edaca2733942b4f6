"""Sums over each column of a matrix, as each fold's model sees it: without that fold's rows."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from ...core import Array, Floats, slices, to_host
from ...engines import Engine
from .matrix import LANES, ChunkedMatrix

MAX_LANES = 32


@dataclass(frozen=True)
class FoldLanes:
    """Packs what several models need for several outputs into the columns of one matrix.

    Those columns are called lanes. They go output by output, and are padded with zeros.
    """

    weights: NDArray[np.float32]  # (n_samples, n_models), which are zero where a model holds out

    @classmethod
    def of(cls, sample_weights: Floats, folds: NDArray[np.uint32] | None, has_whole: bool) -> Self:
        """Makes a model for each fold. With `has_whole`, a last one learns from all samples."""
        weights = sample_weights.astype(np.float32)[:, None]
        if folds is None:
            return cls(weights)
        return cls(weights * (folds[:, None] != np.arange(folds.max() + 1 + has_whole)))

    @property
    def n_models(self) -> int:
        return int(self.weights.shape[1])

    @property
    def totals(self) -> Floats:
        return np.asarray(self.weights.sum(axis=0, dtype=np.float64))

    def batches(self, n_outputs: int) -> list[slice]:
        """The runs of outputs that are worked on together."""
        return slices(n_outputs, outputs_at_once(self.n_models))

    def means(self, responses: Floats) -> Floats:
        """Each model's means of the responses, (n_samples, n_outputs), as (n_outputs, n_models)."""
        return np.asarray(np.einsum("nk,nm->km", responses, self.weights) / self.totals)

    def weighted(self, responses: Floats) -> NDArray[np.float32]:
        """The centred responses times the weights, as (n_samples, n_outputs, n_models)."""
        centred = (responses[:, :, None] - self.means(responses)).astype(np.float32)
        return np.multiply(centred, self.weights[:, None], out=centred)

    def packed(self, engine: Engine, values: NDArray[np.float32], padding: float = 0) -> Array:
        """Uploads (n_rows, n_outputs, n_models) as lanes."""
        n_used = values[0].size
        lanes = np.full((len(values), n_used + -n_used % LANES), padding, np.float32)
        lanes[:, :n_used] = values.reshape(len(values), n_used)
        return engine.upload(lanes)

    def unpacked(self, lanes: Array, n_outputs: int) -> NDArray[np.float32]:
        """Downloads what `packed` would give."""
        used = to_host(lanes)[:, : n_outputs * self.n_models]
        return used.reshape(len(used), n_outputs, self.n_models)

    def sums(
        self, engine: Engine, by_column: ChunkedMatrix, values: NDArray[np.float32]
    ) -> NDArray[np.float32]:
        """Each column's products with the values, (n_samples, n_outputs, n_models), on the host."""
        return self.unpacked(by_column.times(engine, self.packed(engine, values)), values.shape[1])


def outputs_at_once(n_models: int) -> int:
    return max(1, MAX_LANES // n_models)


class ColumnMoments(NamedTuple):
    """Weighted sums on the host, each (n_columns, n_models)."""

    counts: NDArray[np.float32]  # of the rows that have an entry
    sums: NDArray[np.float32]
    squares: NDArray[np.float32]

    @classmethod
    def of(cls, engine: Engine, by_column: ChunkedMatrix, lanes: FoldLanes) -> Self:
        """`by_column` is the transpose of the matrix."""
        powers = (by_column.raised(engine, exponent) for exponent in range(3))
        return cls(*(lanes.sums(engine, one, lanes.weights[:, None])[:, 0] for one in powers))

    @property
    def mean_squares(self) -> NDArray[np.float32]:
        """Of each column's entries, or zero if it has none."""
        return np.asarray(self.squares / np.where(self.counts > 0, self.counts, 1))
