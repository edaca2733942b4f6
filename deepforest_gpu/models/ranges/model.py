"""All the ranges that a model keeps: of a table, of a scan, or of both."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple, Protocol, Self

import numpy as np
from numpy.typing import NDArray

from ...core import Array, Floats, Seed, State, on_host, take, to_host
from ...core.data import FoldPlan, Samples, SparseTable, TrainingData, map_batches, take_columns
from ...defaults.ranges import N_REFERENCES
from ...encoders import EncoderPlan, FeatureEncoder
from ...encoders.encoder import scanned_columns
from ...engines import CpuEngine, Engine
from .columns import ColumnRanges, as_rows, running_ends, values_at_once
from .extremes import Extremes
from .limits import FEW_VALUES
from .measures import Measures
from .mixture import Mixture, Prior
from .signals import SignalRanges

MAX_REMARKS = 5


class _Plan(Protocol):
    @property
    def encoder(self) -> EncoderPlan: ...
    @property
    def folds(self) -> FoldPlan: ...
    @property
    def seed(self) -> Seed: ...
    @property
    def time_columns(self) -> list[int]: ...


class Copies(NamedTuple):
    samples: NDArray[Any]  # N_REFERENCES for each sample, in a run
    mixture: Mixture
    # Takes values (n_copies, any number, *the shape of a copy) to the shape of the samples.
    trace: Callable[[Floats], Floats] = np.asarray


@dataclass(frozen=True)
class Ranges:
    columns: ColumnRanges | None  # beside a scan, of the `static` columns
    signals: SignalRanges | None = None
    prior: Prior | None = None  # with `signals`
    static: tuple[int, ...] = ()

    @classmethod
    def of_forest(
        cls,
        engine: Engine,
        data: TrainingData,
        left_out: list[int],
        times: list[int],
        seed: Seed,
        extremes: Extremes | None = None,
    ) -> Self:
        """`left_out` and `times` are columns that the trees never read, and those of time.

        Any `extremes` are of the samples that have weight.
        """
        X, targets = take(data.X, data.targets.nonzero_rows), data.targets.nonzero_weight
        is_free = np.tile(_are_not_numbers(data.column_types, X.shape[1]), (2, 1))
        is_free[:, left_out] = True
        if times:
            is_free |= running_ends(X, times, is_in_order=False)
        return cls(ColumnRanges.fit(_engine_at(engine, X), X, targets, is_free, seed, extremes))

    @classmethod
    def of_encoded(
        cls,
        engine: Engine,
        plan: _Plan,
        encoder: FeatureEncoder,
        data: TrainingData,
        measures: Measures | None = None,
        extremes: Extremes | None = None,
    ) -> Self | None:
        """For a deep forest or boosting. Any `measures` are of the samples that were scanned.

        Any `extremes` are of the features that were binned. A matrix that stays sparse gets no
        ranges, since a far sample's copies would be dense.
        """
        if encoder.sparse and isinstance(data.X, SparseTable):
            return None
        X, targets = take(data.X, data.targets.nonzero_rows), data.targets.nonzero_weight
        engine, seed, static = _engine_at(engine, X), plan.seed.child("ranges"), encoder.static
        columns = None
        if plan.encoder.table is not None:
            table = take_columns(X, np.array(static)) if static else X
            is_free = _free_ends(plan, encoder, data, table)
            extremes = None if encoder.features or encoder.sparse else extremes  # of other columns
            columns = ColumnRanges.fit(engine, table, targets, is_free, seed, extremes)
        if encoder.scanner is None:
            return cls(columns)
        if measures is None:
            measures = Measures.of(engine, encoder.scanner.layout, scanned_columns(X, static))
        signals = SignalRanges.fit(encoder.scanner, measures, targets, seed)
        return cls(columns, signals, Prior.of(targets), tuple(static))

    def n_copied(self, n_values: int) -> int:
        """The most values in a copy of a sample of so many."""
        length = self.signals.length * self.signals.layout.n_channels if self.signals else 0
        return max(n_values, length)

    def far_rows(self, engine: Engine, X: Samples) -> NDArray[np.intp]:
        """The numbers of the samples that are far out. Each is judged by itself."""
        engine = _engine_at(engine, X)
        if isinstance(X, np.ndarray) and X.size <= FEW_VALUES:
            return self._are_far(engine, X).nonzero()[0]
        work = partial(self._are_far, engine)
        blocks = map_batches(X, work, engine.upload, values_at_once(engine))
        return np.concatenate(list(blocks)).nonzero()[0]

    def _are_far(self, engine: Engine, X: Array) -> NDArray[np.bool_]:
        is_far = np.zeros(len(X), bool)
        if self.columns is not None:
            is_far |= self.columns.far_rows(engine, self._table(X))
        if self.signals is not None:
            scanned = scanned_columns(X, list(self.static))
            measures = Measures.of_block(engine, self.signals.layout, scanned)
            is_far |= self.signals.findings(measures).rows
        return is_far

    def remarks(self, engine: Engine, far: Samples, columns: Any, channels: Any) -> str:
        """Says what is far out in these samples. The last two arguments are names, or None."""
        remarks: list[str] = []
        if self.signals is not None:
            scanned = scanned_columns(far, list(self.static))
            measures = Measures.of(_engine_at(engine, far), self.signals.layout, scanned)
            remarks += self.signals.remarks(measures, channels)
        if self.columns is not None:
            numbers, table = self.static or range(math.prod(far.shape[1:])), self._table(far)
            names = numbers if columns is None else [columns[number] for number in numbers]
            blocks = map_batches(table, to_host, max_values=values_at_once(engine))
            remarks += self.columns.remarks(map(as_rows, blocks), names)
        n_others = len(remarks) - MAX_REMARKS
        return " ".join(remarks[:MAX_REMARKS]) + f" There are {n_others:,} more." * (n_others > 0)

    def copies(self, X: NDArray[Any], importances: Callable[[], Floats]) -> Copies:
        """Returns the copies of some far samples. `importances` is called only if it is needed."""
        table = self.columns.copies(as_rows(self._table(X))) if self.columns else None
        if self.signals is None:
            assert table is not None
            return Copies(table.reshape(-1, *X.shape[1:]), Mixture(np.zeros(len(X))))
        scanned: Any = scanned_columns(X, list(self.static))
        layout = own_layout = self.signals.layout.for_shape(scanned.shape[1:])
        made = self.signals.copies(layout.as_images(scanned), partial(self._shares, importances))
        if layout.shape == scanned.shape[1:] and not self.static:  # so they may have any size
            height, width = np.max([own.shape[1:3] for own in made.images], axis=0).tolist()
            layout = layout.with_size((height, width)) if any(made.changed) else layout
        images = np.full((len(X), N_REFERENCES, *layout.size, layout.n_channels), np.nan)
        for padded, own in zip(images, made.images, strict=True):
            padded[:, : own.shape[1], : own.shape[2]] = own
        samples = layout.from_images(images.reshape(-1, *images.shape[2:]))
        samples = as_rows(samples) if X.ndim == 2 else samples
        places = np.array(self.static, np.intp) - np.arange(len(self.static))
        if table is not None:
            samples = np.insert(samples, places, table.reshape(len(samples), -1), axis=1)

        def trace(values: Floats) -> Floats:
            rows = values.reshape(len(samples) * values.shape[1], -1)
            images = layout.as_images(np.delete(rows, self.static, axis=1))
            images = made.traced(images.reshape(*values.shape[:2], *images.shape[1:]), own_layout)
            traced = as_rows(own_layout.from_images(images.reshape(-1, *images.shape[2:])))
            traced = np.insert(traced, places, rows[:, list(self.static)], axis=1)
            return np.asarray(traced).reshape(*values.shape[:2], *X.shape[1:])

        mixture = Mixture(made.doubts, self.prior)
        return Copies(samples, mixture, trace if any(made.changed) else np.asarray)

    def _table(self, X: Any) -> Any:
        return take_columns(X, np.array(self.static)) if self.static else X

    def _shares(self, importances: Callable[[], Floats]) -> Floats:
        """How much the model relies on each channel. The static columns have the rest."""
        assert self.signals is not None
        layout = self.signals.layout
        equal = np.full(layout.n_channels, 1 / layout.n_channels)
        if layout.n_channels == 1 and not self.static:
            return equal
        try:
            by_value = importances().ravel()
        except AttributeError:  # the user's own learners may have none
            return equal
        shares = layout.as_images(np.delete(by_value, self.static)[None]).sum(axis=(0, 1, 2))
        return shares / by_value.sum() if by_value.any() else equal

    def to_state(self) -> State:
        parts = {"columns": self.columns, "signals": self.signals, "prior": self.prior}
        return {key: part.to_state() for key, part in parts.items() if part}

    @classmethod
    def from_state(
        cls, state: State | None, n_values: int, encoder: FeatureEncoder | None = None
    ) -> Self | None:
        """Models of formats 1 and 2, and those of wide sparse matrices, have none."""
        if state is None:
            return None
        if encoder is None or encoder.scanner is None:
            return cls(ColumnRanges.from_state(state["columns"], n_values))
        static = tuple(encoder.static)
        columns = ColumnRanges.from_state(state["columns"], len(static)) if static else None
        signals = SignalRanges.from_state(state["signals"], encoder.scanner)
        return cls(columns, signals, Prior.from_state(state["prior"], encoder.task.sizes), static)


def _engine_at(engine: Engine, X: Samples) -> Engine:
    """Samples are measured where they lie, so that none is uploaded twice."""
    if not on_host(X) or engine.device == "cpu":
        return engine
    host = CpuEngine(engine.n_threads)
    host.memory_budget = engine.memory_budget
    return host


def _are_not_numbers(types: list[str] | None, n_columns: int) -> NDArray[np.bool_]:
    """Text has no range, and new dates are expected to lie beyond the old."""
    return np.isin(types or ["number"] * n_columns, ["text", "prose", "date"])


def _free_ends(
    plan: _Plan, encoder: FeatureEncoder, data: TrainingData, table: Samples
) -> NDArray[np.bool_]:
    """The ends of the table's columns that get no limit, (2, n_columns)."""
    n_values = math.prod(data.X.shape[1:])
    numbers = np.array(encoder.static or range(n_values))
    is_free = _are_not_numbers(data.column_types, n_values)[numbers]
    if encoder.features is not None:  # categories, and columns that are left out
        is_free |= ~np.isin(np.arange(len(numbers)), encoder.features.plain)
    if plan.encoder.table and plan.encoder.table.directions:  # a constraint holds at any distance
        is_free |= np.array(plan.encoder.table.directions) != 0
    if not (plan.folds.first_judged or plan.time_columns):
        return np.tile(is_free, (2, 1))
    times = np.flatnonzero(np.isin(numbers, plan.time_columns)).tolist()
    return np.asarray(is_free | running_ends(table, times, plan.folds.first_judged > 0))
