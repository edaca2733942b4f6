"""A deep forest for targets that drift with time. Later rows get a model of their own.

Shuffled folds reward reading a row's neighbours in time. That is right for a new row within the
training period, and wrong for one after it, which only folds in time order can judge.
"""

import logging
from dataclasses import dataclass, fields, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..core import (
    Array,
    Deadline,
    FittedParts,
    Floats,
    MemoryNeed,
    State,
    get_namespace,
    on_device_of,
    read,
    require,
    take,
    to_host,
)
from ..core.data import (
    Groups,
    Partitioned,
    Samples,
    TrainingData,
    host_rows,
    map_blocks,
    shard_of,
    take_columns,
)
from ..engines import Engine, concatenate, gather_rows, reserve_memory, take_rows
from .decoding import Decode
from .deep_forest import DeepForestModel
from .held_out import HeldOutOutput
from .plan import DeepForestPlan, LaterPlan
from .prefixed_parts import PrefixedParts
from .target_decoder import Predicted, TargetDecoder

logger = logging.getLogger(__name__)


class _Later(NamedTuple):
    rows: NDArray[np.intp]
    predicted: Predicted


class _PartlyLater(Predicted):
    """A batch in which some rows have the later model's output."""

    later: _Later


@dataclass(frozen=True, kw_only=True)
class _DriftingDecoder(TargetDecoder):
    later: TargetDecoder

    def deviations(self, engine: Engine, predicted: Predicted, X: Samples) -> Array:
        results = super().deviations(engine, predicted, X)
        if isinstance(predicted, _PartlyLater):
            rows, own = predicted.later
            put_rows(results, rows, self.later.deviations(engine, own, take(X, rows)))
        return results

    def quantiles(self, levels: Floats, engine: Engine, predicted: Predicted, X: Samples) -> Array:
        results = super().quantiles(levels, engine, predicted, X)
        if isinstance(predicted, _PartlyLater):
            rows, own = predicted.later
            put_rows(results, rows, self.later.quantiles(levels, engine, own, take(X, rows)))
        return results


@dataclass(frozen=True, kw_only=True)
class DriftingModel(DeepForestModel):
    """The usual model, whose `later` one predicts the rows whose time is after `last_time`."""

    later: DeepForestModel  # of one level
    column: int
    last_time: float

    @classmethod
    def of(
        cls, usual: DeepForestModel, later: DeepForestModel, column: int, last_time: float
    ) -> "DriftingModel":
        parts = _fields_of(usual)
        if usual.decoder and later.decoder:
            parts["decoder"] = _DriftingDecoder(**_fields_of(usual.decoder), later=later.decoder)
        return cls(**parts, later=later, column=column, last_time=last_time)

    @classmethod
    def fit(
        cls,
        engine: Engine,
        plan: DeepForestPlan,
        data: TrainingData,
        deadline: Deadline,
        parts: FittedParts,
    ) -> tuple[Any, HeldOutOutput]:
        """Returns the usual model alone if the plan has no later one."""
        if (timed := plan.later) is None:
            return DeepForestModel.fit(engine, plan, data, deadline, parts)
        budget, first_half = engine.memory_budget, deadline.share(1 / 2)
        if timed.order is not None:
            n_rows = shard_of(data.X).largest(len(data.X))
            n_bytes = data.X.dtype.itemsize * n_rows * data.X.shape[1]
            reserve_memory(engine, [MemoryNeed(n_bytes, "the samples in time order")])
            budget = engine.memory_budget
        usual, held_out = DeepForestModel.fit(engine, plan, data, first_half, parts)
        engine.memory_budget = budget
        logger.info(
            "The targets drift with column %d, so later rows get their own model", timed.column
        )
        data = _in_time_order(engine, data, timed)
        later, last = DeepForestModel.fit(
            engine, _later_plan(plan, timed, data), data, deadline, PrefixedParts(parts, "later")
        )
        if timed.gives_score:
            judged = last.judged if timed.order is None else timed.order[last.judged]
            if not engine.peers.rank:  # the others have no output
                held_out.output[judged] = last.output[last.judged]
            held_out = held_out._replace(judged=judged)
        return cls.of(usual, later, timed.column, timed.last_time), held_out

    @property
    def sample_seconds(self) -> float:
        return super().sample_seconds + self.later.sample_seconds

    def sample_bytes(self, n_values: int) -> int:
        return super().sample_bytes(n_values) + self.later.sample_bytes(n_values) + 8 * n_values

    def later_rows(self, X: Samples) -> NDArray[np.intp]:
        return _rows_after(X, self.column, self.last_time)

    def predict(self, engine: Engine, X: Samples) -> Predicted:
        usual = super().predict(engine, X)
        if not len(rows := self.later_rows(X)):
            return usual
        later, places = self.later.predict(engine, take(X, rows)), np.arange(len(X))
        places[rows] = len(X) + np.arange(len(rows))
        output = take_rows(engine, concatenate(engine, [usual.output, later.output]), places)
        predicted = _PartlyLater(output, usual.codes)
        predicted.later = _Later(rows, later)
        return predicted

    def staged_predict(self, decode: Decode, engine: Engine, X: Samples) -> tuple[Array, ...]:
        stages = super().staged_predict(decode, engine, X)
        if len(rows := self.later_rows(X)):
            later = self.later.staged_predict(decode, engine, take(X, rows))[-1]
            for stage in stages:
                put_rows(stage, rows, later)
        return stages

    def to_state(self) -> State:
        later = {"model": self.later.to_state(), "column": self.column, "last_time": self.last_time}
        return super().to_state() | {"later": later}

    @classmethod
    def from_state(cls, state: State, sample_shape: tuple[int, ...]) -> Any:
        """Returns the usual model alone if the state has no later one."""
        usual = DeepForestModel.from_state(state, sample_shape)
        if "later" not in state:
            return usual
        own = read(state, "later", dict)
        later, column = (
            DeepForestModel.from_state(own["model"], sample_shape),
            read(own, "column", int),
        )
        require(len(sample_shape) == 1 and 0 <= column < sample_shape[0], "columns")
        require(later.encoder.task.sizes == usual.encoder.task.sizes, "sizes")
        words = [one.sparse and one.sparse.columns.n_words for one in (later, usual)]
        require(words[0] == words[1], "words")
        require(not (later.multilabel or usual.multilabel), "calibrations")
        return cls.of(usual, later, column, read(own, "last_time", float))


def put_rows(results: Array, rows: NDArray[np.intp], own: Array) -> None:
    with on_device_of(results):
        results[get_namespace(results).asarray(rows)] = own


def _fields_of(instance: Any) -> dict[str, Any]:
    return {field.name: getattr(instance, field.name) for field in fields(instance)}


def _rows_after(X: Samples, column: int, time: float) -> NDArray[np.intp]:
    blocks = map_blocks(take_columns(X, np.array([column])), to_host)
    return np.flatnonzero(np.concatenate(list(blocks)) > np.float64(time))


def _in_time_order(engine: Engine, data: TrainingData, timed: LaterPlan) -> TrainingData:
    """Sorts the samples by time. Only validation samples that come after them are kept."""
    if data.validation is not None:
        X_val, targets = data.validation
        rows = _rows_after(X_val, timed.column, timed.last_time)
        data = replace(data, validation=(take(X_val, rows), targets[rows]) if len(rows) else None)
    if (order := timed.order) is None:
        return data
    originals = data.groups.originals
    groups = Groups(originals=None if originals is None else np.argsort(order)[originals[order]])
    X = _reordered(engine, data.X, order)
    return replace(data, X=X, targets=data.targets[order], groups=groups)


def _reordered(engine: Engine, X: Samples, order: NDArray[np.intp]) -> Any:
    """Partitions cannot be reordered where they lie, so each peer fetches its new run of rows."""
    if not isinstance(X, Partitioned):
        return take(X, order)
    shard, own = X.shard, host_rows(X.own, np.arange(len(X.own)))
    if not shard.is_split:
        return own[order]
    ascending, places = np.unique(order[shard.own], return_inverse=True)
    own = gather_rows(engine, shard, own, ascending)
    return X.with_own(own[places])


def _later_plan(plan: DeepForestPlan, timed: LaterPlan, data: TrainingData) -> DeepForestPlan:
    encoder = plan.encoder
    if (table := encoder.table) and table.roles:
        roles = replace(
            table.roles, groups=None, are_originals=data.groups.are_originals(data.targets)
        )
        encoder = replace(encoder, table=replace(table, roles=roles))
    # A second level would learn from the vectors of models that have seen the last period.
    stopping, seed = replace(plan.stopping, max_levels=1), plan.seed.child("later")
    return replace(
        plan, encoder=encoder, stopping=stopping, folds=timed.folds, seed=seed, later=None
    )
