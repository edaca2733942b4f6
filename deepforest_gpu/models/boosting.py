"""Boosted trees that are fitted alone, on a table."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from ..cascade.members import BoostedMember, BoostedMemberSpec, LevelInput, LevelShape
from ..core import Array, Deadline, FittedParts, MemoryNeed, Seed, State, require, to_input_device
from ..core.data import FoldPlan, Samples, Targets, TrainingData, TrainingSet
from ..encoders import EncoderPlan, FeatureEncoder
from ..encoders.folds import draw_folds
from ..encoders.sparse import Placing, SparseEncoder
from ..encoders.table import DerivedTable, TablePlan
from ..engines import Engine, Workload, gather_rows, reserve_memory
from ..tasks import Regression, fit_task, unfitted_task
from .held_out import HeldOutOutput
from .multilabel import MultilabelDecoder
from .ranges import MeasuringStage, Ranges


@dataclass(frozen=True)
class BoostingPlan:
    table: TablePlan
    member: BoostedMemberSpec
    folds: FoldPlan  # of one fold, if there is one model of all samples
    seed: Seed
    time_columns: list[int]

    @property
    def encoder(self) -> EncoderPlan:
        return EncoderPlan(self.table)

    def workload(self, targets: Targets) -> Workload:
        """Estimates the fit's work, given the targets of the samples that have weight."""
        shape = LevelShape(unfitted_task(targets), self.encoder.layout(self.table.n_columns))
        return self.encoder.workload(targets) + self.member.workload(targets, shape, self.folds)

    def memory_needs(
        self, engine: Engine, data: TrainingData, table: DerivedTable, shape: LevelShape
    ) -> Iterator[MemoryNeed]:
        targets = data.held_targets
        yield from self.encoder.memory_needs(
            engine, data.X, table, shape.layout, targets, self.folds.n_folds
        )
        yield from self.folds.memory_needs(targets)
        yield from self.member.memory_needs(engine, targets, shape, self.folds)


@dataclass(frozen=True)
class BoostingModel:
    encoder: FeatureEncoder
    member: BoostedMember
    multilabel: MultilabelDecoder | None = None
    ranges: Ranges | None = None
    decoder: None = None  # it has no calibrated uncertainty

    @classmethod
    def fit(
        cls, engine: Engine, plan: BoostingPlan, data: TrainingData, deadline: Deadline
    ) -> tuple[Self, HeldOutOutput | None]:
        """Returns the model, and its held-out outputs if there are folds."""
        targets, seed, parts = data.targets.nonzero_weight, plan.seed, FittedParts()
        task = fit_task(targets, seed)
        folds = None
        if plan.folds.n_folds > 1:
            folds = draw_folds(plan.folds, targets, seed, engine.upload, parts, "folds")
        table = plan.table.derive(engine, data, folds, plan.folds.first_judged > 0, seed, parts)
        layout = plan.encoder.layout(table.n_features)
        reserve_memory(engine, plan.memory_needs(engine, data, table, LevelShape(task, layout)))
        spec = plan.member.for_table(table.n_features, table.monotonic)
        stage = MeasuringStage(engine)
        encoder, samples = FeatureEncoder.fit(
            engine, plan.encoder, task, layout, data, table, seed, parts, deadline, stage=stage
        )
        inputs = LevelInput.first(samples, deadline)
        del table, samples
        training = TrainingSet.build(targets, folds, engine.upload, shard=inputs.shard)
        with engine.progress.stage("Boosting"):
            model = cls(encoder, spec.fit(inputs, training, seed.child("trees")))
        output = None if training.folds is None else model.member.predict(inputs, training.folds)[0]
        shard = inputs.shard
        del inputs, training
        if isinstance(task, Regression) and targets.is_multilabel:
            judged, decoder = plan.folds.judged, MultilabelDecoder(task)
            if output is not None:
                decoder = MultilabelDecoder.fit(
                    task, gather_rows(engine, shard, output, judged), targets[judged]
                )
            model = replace(model, multilabel=decoder)
        ranges = Ranges.of_encoded(engine, plan, encoder, data, extremes=stage.extremes)
        model = replace(model, ranges=ranges)
        if output is None:
            return model, None
        return model, HeldOutOutput.of(engine, output, model.class_output, data, plan.folds, shard)

    @property
    def n_classes(self) -> int:
        return self.encoder.task.width if self.multilabel else self.encoder.task.sizes[0]

    @property
    def sample_seconds(self) -> float:
        return self.member.sample_seconds

    def sample_bytes(self, n_values: int) -> int:
        """The working memory to predict one sample of so many values."""
        return self.encoder.sample_bytes(n_values) + 8 * 8 * self.encoder.task.width

    def class_output(self, engine: Engine, X: Samples) -> Array:
        return self.member.predict(LevelInput.first(self.encoder.transform(engine, X)), None)[0]

    def predict_targets(self, engine: Engine, X: Samples) -> Array:
        """Returns the predicted targets. A single target gets no axis of its own."""
        values = self.encoder.task.vectors(engine, self.class_output(engine, X))[:, 0]
        return to_input_device(values if values.shape[1] > 1 else values[:, 0], X)

    @property
    def sparse(self) -> SparseEncoder | None:
        return self.encoder.sparse

    def importances(self, n_threads: int, placing: Placing | None = None) -> NDArray[np.float64]:
        return self.encoder.importances(self.member.feature_gains(n_threads), n_threads, placing)

    def to_state(self) -> State:
        return self.encoder.to_state() | {
            "boosted": self.member.to_state(),
            "multilabel": self.multilabel and self.multilabel.to_state(),
            "ranges": self.ranges and self.ranges.to_state(),
        }

    @classmethod
    def from_state(cls, state: State, sample_shape: tuple[int, ...]) -> Self:
        encoder = FeatureEncoder.from_state(state, sample_shape)
        require(encoder.scanner is None, "parts")
        shape = LevelShape(encoder.task, encoder.layout)
        multilabel = MultilabelDecoder.from_state(state["multilabel"])
        require(not multilabel or multilabel.task.sizes == encoder.task.sizes, "calibrations")
        ranges = Ranges.from_state(state["ranges"], sample_shape[0])
        return cls(encoder, BoostedMember.from_state(state["boosted"], shape), multilabel, ranges)
