"""A ridge as a member of a level. It reads a scan's leaf counts, a sequence, or a table."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from .... import defaults
from ....core import Array, Floats, MemoryNeed, Seed, State, normalized, read_array, take, to_host
from ....core.data import FoldPlan, Targets, TrainingSet
from ....encoders import CODES, NUMBERS, SIGNALS, TABLE
from ....encoders.scan.leaf_credits import gains_by_window
from ....engines import Engine, Workload
from ..base import Member, MemberSpec
from ..level_input import LevelInput, LevelShape
from .columns import TABLE_FIT_BYTES, Columns, CountColumns, TableColumns
from .model import LinearModel
from .problem import RidgeSize
from .ridge import RidgeJob, ridge_bytes


class LinearMember(Member, type_name="linear"):
    """The folds' models give the training samples' `held_out` output, and are then dropped.

    New samples are predicted by one model of all training samples.
    """

    trained_by = "linear"

    def __init__(
        self, model: LinearModel, gains: NDArray[np.float32], held_out: Array = None
    ) -> None:
        self.model, self._gains, self._held_out = model, gains, held_out
        self.sample_seconds = model.stored.weights.size * defaults.devices.PRODUCT_SECONDS

    def predict(self, inputs: LevelInput, folds: Array | None) -> list[Array]:
        if folds is not None:
            output, self._held_out = self._held_out, None
            return [output]
        scores = self.model.scores(inputs.engine, linear_columns(inputs))
        return [inputs.task.output_of_scores(inputs.engine, scores)]

    def feature_gains(self, n_threads: int) -> Floats:
        return self._gains.astype(np.float64)

    def to_state(self) -> State:
        return {"gains": self._gains, **self.model.to_state()}

    @classmethod
    def from_state(cls, state: State, shape: LevelShape) -> Self:
        n_columns = _width(shape)
        model = LinearModel.from_state(state, n_columns, shape.task.width, shape.n_counts > 0)
        n_gains = shape.layout.n_counted_values if shape.n_counts else n_columns
        return cls(model, read_array(state, "gains", np.float32, n_gains))


@dataclass(kw_only=True)
class LinearMemberSpec(MemberSpec):
    reads: tuple[str, ...] = (*CODES, NUMBERS)  # or else one block of SCANNED
    gives_scores = True

    def fit(self, inputs: LevelInput, training: TrainingSet, seed: Seed) -> Member:
        engine, task, targets = inputs.engine, inputs.task, training.targets
        shard = training.shard
        job = RidgeJob(
            columns=linear_columns(inputs),
            targets=task.score_targets(targets.sample(shard.own)),
            are_classes=targets.n_classes > 0,
            sample_weights=_relative_weights(targets, shard.own),
            folds=to_host(training.folds),
            seed=seed,
            penalties=_penalties(training),
            deadline=inputs.deadline,
            rows=shard,
        )
        model, held_out, gains = next(engine.trainer.run([job]))
        held_out = engine.upload(held_out)
        rows = training.judging_rows(slice(None))
        judged = take(held_out, shard.local(rows))
        factor = task.score_factor(engine, judged, targets[rows], shard[rows])
        del judged
        engine.resident_arrays(scaled := model.rescaled(factor))
        if isinstance(job.columns, CountColumns):
            read, samples = job.columns.counts, (job.targets, job.sample_weights)
            gains, of_responses = np.split(gains, [read.n_counts])
            mirrored, slopes = read.stages.mirrored, model.count_slopes
            gains = gains_by_window(
                engine, read.counts, gains, slopes, *samples, seed, mirrored, shard
            )
            if read.stages.filters:  # shapelets lie anywhere, and so share as the ferns do
                gains += np.maximum(read.spread_responses(of_responses, gains), 0)
        shares = normalized(np.maximum(gains.ravel(), 0))
        output = task.output_of_scores(engine, held_out, factor)
        return LinearMember(scaled, shares.astype(np.float32), output)

    def memory_needs(
        self, engine: Engine, targets: Targets, shape: LevelShape, folds: FoldPlan
    ) -> Iterator[MemoryNeed]:
        size = RidgeSize(len(targets), _width(shape), shape.task.width, folds.n_folds)
        item_bytes = CountColumns.item_bytes if shape.n_counts else TABLE_FIT_BYTES
        n_bytes = ridge_bytes(size, item_bytes, shape.n_shards)
        remedy = "a sample's size or n_ferns" if shape.n_counts else "the number of features"
        if shape.n_counts:  # a quarter of what an engine may work in goes to making them
            n_bytes = n_bytes * 4 // 3
        yield MemoryNeed(n_bytes, "the linear member", remedy, transient=True)

    def workload(self, targets: Targets, shape: LevelShape, folds: FoldPlan) -> Workload:
        return Workload(defaults.devices.ridge_seconds(len(targets), _width(shape)))


def _relative_weights(targets: Targets, rows: slice) -> Floats:
    """`targets.relative_weights[rows]`, without the memory for the other rows."""
    if (fixed := targets.fixed_weights) is None:
        return np.ones(len(range(len(targets))[rows]))
    return np.asarray(fixed[rows] / fixed.mean())


def _width(shape: LevelShape) -> int:
    """The number of columns that a linear member reads."""
    if SIGNALS in shape.reads:
        return shape.layout.width(SIGNALS)
    return shape.n_counts or shape.n_columns


def can_choose_penalty(training: TrainingSet) -> bool:
    """Held-out errors can choose a penalty only if most samples can be predicted at all."""
    return training.is_learnable is None or bool(training.is_learnable.mean() > 0.5)


def _penalties(training: TrainingSet) -> tuple[float, ...]:
    can_choose = can_choose_penalty(training)
    return defaults.scans.PENALTIES if can_choose else (defaults.scans.USUAL_PENALTY,)


def linear_columns(inputs: LevelInput) -> Columns:
    """What a linear member reads."""
    if inputs.n_counts and inputs.samples.counts:
        return CountColumns(inputs.samples.counts)
    if SIGNALS in inputs.reads:
        columns = inputs.engine.resident(np.arange(_width(inputs), dtype=np.int32), inputs.layout)
        return TableColumns(inputs.samples.codes[:, :0], columns, inputs.samples.signals, 0)
    return table_columns(inputs)


def table_columns(inputs: LevelInput) -> TableColumns:
    view, numbers = inputs.view, inputs.samples.numbers
    fold_numbers = means.values if (means := inputs.samples.fold_means) else None
    if not {TABLE, NUMBERS} <= set(inputs.reads):
        numbers, fold_numbers = numbers[:, :0], None
    first_number = view.n_features - inputs.n_entries - numbers.shape[1]
    return TableColumns(
        view.codes, view.feature_offsets, numbers, first_number, view.fold_offsets, fold_numbers
    )
