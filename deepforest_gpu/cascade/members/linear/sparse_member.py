"""A ridge as a member of a level, on a sparse matrix or prose, and on the table beside it."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from .... import defaults
from ....core import (
    Array,
    Floats,
    MemoryNeed,
    Seed,
    State,
    normalized,
    read_array,
    require,
    take,
    to_host,
)
from ....core.data import FoldPlan, Targets, TrainingSet
from ....encoders import NUMBERS, SPARSE, TABLE, VECTORS
from ....encoders.sparse import ChunkedMatrix, SparsePlan
from ....engines import Engine, Workload
from ..base import Member, MemberSpec
from ..level_input import LevelInput, LevelShape
from .class_offsets import fit_class_offsets
from .columns import TABLE_FIT_BYTES
from .conjugate import MatrixBlock
from .member import can_choose_penalty, linear_columns, table_columns
from .sparse_model import SparseLinearModel, as_halves, of_halves
from .sparse_ridge import SparseRidgeJob


class SparseLinearMember(Member, type_name="sparse_linear"):
    """As in `LinearMember`, the folds' models give only the training samples' `held_out` output."""

    trained_by = "linear"

    def __init__(
        self, model: SparseLinearModel, gains: NDArray[np.uint16], held_out: Array = None
    ) -> None:
        self.model, self._gains, self._held_out = model, gains, held_out

    def predict(self, inputs: LevelInput, folds: Array | None) -> list[Array]:
        if folds is not None:
            output, self._held_out = self._held_out, None
            return [output]
        rows = inputs.samples.sparse_rows
        assert rows is not None
        scores = self.model.scores(inputs.engine, linear_columns(inputs), rows)
        return [inputs.task.output_of_scores(inputs.engine, scores)]

    def feature_gains(self, n_threads: int) -> Floats:
        return normalized(of_halves(self._gains).astype(np.float64))

    def to_state(self) -> State:
        return {"gains": self._gains, **self.model.to_state()}

    @classmethod
    def from_state(cls, state: State, shape: LevelShape) -> Self:
        require(SPARSE in shape.reads, "blocks")
        widths = shape.n_columns, shape.layout.width(SPARSE)
        model = SparseLinearModel.from_state(state, *widths, shape.task.width)
        return cls(model, read_array(state, "gains", np.uint16, sum(widths)))


@dataclass(kw_only=True)
class SparseLinearMemberSpec(MemberSpec):
    sparse: SparsePlan
    reads: tuple[str, ...] = TABLE, VECTORS, NUMBERS, SPARSE
    gives_scores = True

    def fit(self, inputs: LevelInput, training: TrainingSet, seed: Seed) -> Member:
        engine, task, targets = inputs.engine, inputs.task, training.targets
        sparse, rows = inputs.samples.sparse, inputs.samples.sparse_rows
        assert sparse and sparse.by_column and rows
        by_row = ChunkedMatrix.of(engine, sparse.matrix.indptr, rows.columns, rows.values)
        can_choose = can_choose_penalty(training)
        job = SparseRidgeJob(
            sparse=MatrixBlock(by_row, sparse.by_column),
            table=table_columns(inputs),
            targets=task.score_targets(targets),
            are_classes=targets.n_classes > 0,
            sample_weights=targets.relative_weights,
            folds=to_host(training.folds),
            seed=seed,
            penalties=defaults.text.PENALTIES if can_choose else (defaults.text.USUAL_PENALTY,),
            deadline=inputs.deadline,
        )
        model, scores, gains = next(engine.trainer.run([job]))
        judging = training.judging_rows(slice(None))
        if job.are_classes and can_choose:
            labels = to_host(targets.labels)[judging]
            offsets = fit_class_offsets(scores[judging], labels, job.sample_weights[judging])
            model, scores = model.shifted(offsets), scores + offsets
        held_out = engine.upload(scores)
        factor = task.score_factor(engine, take(held_out, judging), targets[judging])
        output = task.output_of_scores(engine, held_out, factor)
        shares = as_halves(normalized(np.maximum(gains, 0)))
        return SparseLinearMember(model.rescaled(factor), shares, output)

    def memory_needs(
        self, engine: Engine, targets: Targets, shape: LevelShape, folds: FoldPlan
    ) -> Iterator[MemoryNeed]:
        """The solver has seven matrices of lanes. The rest are estimates of NumPy's arrays."""
        n_samples, sparse, width = len(targets), self.sparse, shape.task.width
        of_columns, of_samples = sparse.lane_bytes(n_samples, folds.n_folds + 1, width)
        n_bytes = 16 * of_columns + 8 * of_samples + 12 * sparse.n_entries
        n_bytes += width * (4 * sparse.columns.width + 32 * n_samples)
        n_bytes += TABLE_FIT_BYTES * n_samples * (shape.n_columns + 1) * folds.n_folds
        yield MemoryNeed(n_bytes, "the linear member", "the number of features", transient=True)

    def workload(self, targets: Targets, shape: LevelShape, folds: FoldPlan) -> Workload:
        n_models = shape.task.width * (folds.n_folds + 1)
        return Workload(self.sparse.n_entries * n_models * defaults.text.RIDGE_ENTRY_SECONDS)
