"""A fitted ridge on a sparse matrix and a table. It predicts the same bits on any device."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from ....core import Array, Floats, State, read_array, require
from ....encoders.sparse import SparseRows
from ....engines import Engine, elementwise
from .columns import Columns
from .model import LinearModel


def as_halves(values: NDArray[Any]) -> NDArray[np.uint16]:
    """Rounds to the upper half of a float32, which keeps its range and eight bits of precision."""
    return ((values.astype(np.float32).view(np.uint32) + 2**15) >> 16).astype(np.uint16)


def of_halves(halves: NDArray[np.uint16]) -> NDArray[np.float32]:
    return (halves.astype(np.uint32) << 16).view(np.float32)


@dataclass(frozen=True)
class SparseLinearModel:
    table: LinearModel  # which has the intercepts
    weights: NDArray[np.uint16]  # (n_sparse_columns, n_outputs), from `as_halves`
    units: Floats  # by which each output's weights are multiplied

    def rescaled(self, factor: float) -> Self:
        """The model whose scores are these times `factor`."""
        return replace(self, table=self.table.rescaled(factor), units=self.units * factor)

    def shifted(self, offsets: Floats) -> Self:
        """The model whose scores are these plus an offset for each output."""
        stored = self.table.stored
        table = LinearModel(stored._replace(intercepts=stored.intercepts + offsets))
        return replace(self, table=table)

    def scores(self, engine: Engine, columns: Columns, rows: SparseRows) -> Array:
        """Returns the scores, as float64 (n_samples, n_outputs) on the engine's device."""
        scores = self.table.scores(engine, columns)
        elementwise.score_entries(
            engine,
            scores.shape,
            cost=1 + len(rows.values) // len(scores),
            rows=rows._asdict(),
            weights=engine.resident(self.weights),
            units=engine.resident(self.units),
            scores=scores,
            n_outputs=len(self.units),
        )
        return scores

    def terms(self, matrix: Any, output: int) -> Floats:
        """What each entry of SciPy's CSR matrix adds to an output's scores."""
        values = np.nan_to_num(matrix.data, posinf=0, neginf=0).clip(-(2.0**40), 2.0**40)
        weights = of_halves(self.weights[matrix.indices, output]).astype(np.float64)
        return np.asarray(values * weights * self.units[output])

    def to_state(self) -> State:
        return {"table": self.table.to_state(), "weights": self.weights, "units": self.units}

    @classmethod
    def from_state(cls, state: State, n_columns: int, n_sparse: int, n_outputs: int) -> Self:
        table = LinearModel.from_state(state["table"], n_columns, n_outputs, of_counts=False)
        weights = read_array(state, "weights", np.uint16, n_sparse, n_outputs)
        units = read_array(state, "units", np.float64, n_outputs)
        are_bounded = (np.abs(of_halves(weights)) < 1e20).all() and (np.abs(units) < 1e30).all()
        require(n_sparse and are_bounded, "weights")
        return cls(table, weights, units)
