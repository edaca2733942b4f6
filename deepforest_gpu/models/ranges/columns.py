"""The ranges of a table's columns."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from ... import defaults
from ...core import Array, Floats, Seed, State, on_host, read_array
from ...core.data import Partitioned, Samples, Targets, host_rows, map_batches
from ...core.data.sparse import BLOCK_VALUES
from ...engines import CpuEngine, Engine
from .extremes import Extremes
from .limits import Limits
from .references import reference_rows

N_DONORS = 4  # rows, that take turns to give a reference its values, so that no row is stored whole
TREND_ROWS = 128


@dataclass(frozen=True)
class ColumnRanges:
    """A sample of any shape is read as one row of values."""

    limits: Limits
    references: Floats  # (N_REFERENCES, n_columns)

    @classmethod
    def fit(
        cls,
        engine: Engine,
        X: Samples,
        targets: Targets,
        is_free: NDArray[np.bool_],
        seed: Seed,
        extremes: Extremes | None = None,
    ) -> Self:
        """`is_free`, of shape (2, n_columns), marks the ends that are to have no limit.

        `extremes` are those of X, if they have been found already.
        """
        if extremes is None:
            worker = CpuEngine(1) if isinstance(X, Partitioned) else engine
            work, n_values = partial(_extremes, worker), values_at_once(engine)
            extremes = Extremes.merged(map_batches(X, work, engine.upload, n_values))
        rows = reference_rows(targets, N_DONORS, seed)
        distinct, places = np.unique(rows, return_inverse=True)
        donors, columns = as_rows(host_rows(X, distinct)), np.arange(is_free.shape[1])
        references = donors[places.reshape(rows.shape)[:, columns % N_DONORS], columns]
        limits = Limits.fit(extremes, len(X)).lifted(is_free)
        return cls(limits, np.ascontiguousarray(references, np.float64))

    def far_rows(self, engine: Engine, X: Array) -> NDArray[np.bool_]:
        return self.limits.far_rows(engine, as_rows(X))

    def copies(self, table: NDArray[Any]) -> Floats:
        """Returns (n_rows, N_REFERENCES, n_columns). The further out a value, the fewer keep it.

        So a prediction changes gradually, and a value just past its limit may still be real.
        """
        table = table.astype(np.float64)
        n_kept = np.rint(defaults.ranges.N_REFERENCES * self.limits.nearness(table) ** 2)
        is_kept = np.arange(defaults.ranges.N_REFERENCES)[::-1, None] < n_kept[:, None]
        return np.where(is_kept, table[:, None], self.references)

    def remarks(self, blocks: Iterable[NDArray[Any]], names: Any) -> Iterator[str]:
        """Says of each column that is far out in these rows what it has, and what training had."""
        found = np.full_like(self.limits.usual, np.nan)
        for block in blocks:
            far = np.where(self.limits.are_far(block), block, np.nan)
            far = np.concatenate([far, found])
            found = np.array([np.fmin.reduce(far), np.fmax.reduce(far)])
        for column in np.flatnonzero(~np.isnan(found[0])):
            yield (
                f"Column {names[column]!r} has {span_text(found[:, column])}, where training had"
                f" {span_text(self.limits.usual[:, column])}."
            )

    def to_state(self) -> State:
        return self.limits.to_state() | {"references": self.references}

    @classmethod
    def from_state(cls, state: State, n_columns: int) -> Self:
        references = read_array(
            state, "references", np.float64, defaults.ranges.N_REFERENCES, n_columns
        )
        return cls(Limits.from_state(state, n_columns), references)


@dataclass
class MeasuringStage:
    """Moves a table to a GPU for binning, and finds its extremes while it is there."""

    engine: Engine
    extremes: Extremes | None = None  # unless the table stayed where it was

    def __call__(self, X: Samples) -> Samples:
        staged = self.engine.binning.stage(X)
        if on_host(X) and not on_host(staged):
            self.extremes = _extremes(self.engine, staged)
        return staged


def running_ends(X: Samples, time_columns: list[int], is_in_order: bool) -> NDArray[np.bool_]:
    """The ends past which later rows will run, (2, n_columns).

    Unless the rows are in time order, the first of the `time_columns` gives their order.
    """
    rows = np.unique(np.linspace(0, len(X) - 1, TREND_ROWS).astype(np.intp))
    values = as_rows(host_rows(X, rows)).astype(np.float64)
    if time_columns and not is_in_order:
        values = values[np.argsort(values[:, time_columns[0]], kind="stable")]
    with np.errstate(invalid="ignore"):  # this is Kendall's correlation, over some of the pairs
        rises = np.sign(values[len(rows) // 2 :][: len(rows) // 2] - values[: len(rows) // 2])
    trends = np.nansum(rises, axis=0) / np.maximum((~np.isnan(rises)).sum(axis=0), 1)
    ends = np.array([-trends, trends]) > defaults.ranges.MIN_TIME_CORRELATION
    ends[1, time_columns] = ~ends[0, time_columns]
    return ends


def span_text(ends: Floats) -> str:
    low, high = (f"{end:.{4 if abs(end) < 1e4 else 7}g}" for end in ends)
    return low if low == high else f"{low} to {high}"


def as_rows(X: Array) -> Array:
    return X.reshape(len(X), -1)


def _extremes(engine: Engine, X: Array) -> Extremes:
    return Extremes.of(engine, as_rows(X))


def values_at_once(engine: Engine) -> int:
    return int(min(engine.memory_budget / 32, BLOCK_VALUES))
