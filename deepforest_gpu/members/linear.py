"""A ridge as a member of a level. It reads a scan's leaf counts, or else the level's input."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from ..data import FoldPlan, Targets, TrainingSet
from ..engines import Engine
from ..linear import Columns, LinearModel, RidgeJob, TableColumns, ridge_bytes
from ..utils import Array, MemoryNeed, Seed, State, read, to_host
from .base import LevelShape, Member, MemberSpec
from .level_input import LevelInput


class LinearMember(Member, type_name="linear"):
    """The folds' models give the training samples' `held_out` scores, and are then dropped.

    New samples are predicted by one model of all training samples.
    """

    trained_by = "linear"

    def __init__(self, model: LinearModel, reads_counts: bool, held_out: Array = None) -> None:
        self.model, self.reads_counts, self._held_out = model, reads_counts, held_out

    def predict(self, inputs: LevelInput, folds: Array | None) -> list[Array]:
        engine = inputs.engine
        if folds is None:
            scores = self.model.scores(engine, _columns(inputs))
        else:
            scores, self._held_out = engine.upload(self._held_out), None
        return [inputs.task.output_of_scores(engine, scores)]

    def feature_gains(self, n_threads: int) -> NDArray[np.float64]:
        gains = self.model.gains.astype(np.float64)
        return gains if self.reads_counts else np.maximum(gains, 0)

    def to_state(self) -> State:
        return {"reads_counts": self.reads_counts, **self.model.to_state()}

    @classmethod
    def from_state(cls, state: State, shape: LevelShape) -> Self:
        model = LinearModel.from_state(state, shape.n_counts or shape.n_features, shape.task.width)
        return cls(model, read(state, "reads_counts", bool) and shape.n_counts > 0)


@dataclass
class LinearMemberSpec(MemberSpec):
    reads_counts: bool = False

    def fit(self, inputs: LevelInput, training: TrainingSet, seed: Seed) -> Member:
        task, targets, columns = inputs.task, training.targets, _columns(inputs)
        fixed = targets.fixed_weights
        job = RidgeJob(
            columns=columns,
            are_counts=self.reads_counts,
            targets=task.score_targets(targets),
            are_classes=targets.n_classes > 0,
            sample_weights=np.ones(len(targets)) if fixed is None else fixed.astype(np.float64),
            folds=to_host(training.folds).astype(np.intp),
            seed=seed,
        )
        fitted = inputs.engine.run(job, seed)
        model = LinearModel.from_state(fitted["model"], columns.shape[1], task.width)
        factor, offsets = task.score_scale(fitted["held_out"], targets)
        held_out = fitted["held_out"] * factor + offsets
        return LinearMember(model.rescaled(factor, offsets), self.reads_counts, held_out)

    def memory_needs(
        self, engine: Engine, targets: Targets, shape: LevelShape, folds: FoldPlan
    ) -> Iterator[MemoryNeed]:
        n_bytes = ridge_bytes(
            len(targets), shape.n_counts or shape.n_features, shape.task.width, folds.n_folds
        )
        remedy = "the scanner's n_ferns" if shape.n_counts else "the number of features"
        # A quarter of what an engine may work in goes to making the counts.
        yield MemoryNeed(n_bytes * 4 // 3, "the linear member", remedy, transient=True)


def _columns(inputs: LevelInput) -> Columns:
    return inputs.counts or TableColumns(inputs.view.codes, inputs.view.feature_offsets)
