"""What a deep forest's fit will do, and the memory that it needs."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import NDArray

from ..cascade import LevelConfig, StoppingRule
from ..cascade.members import LevelShape
from ..core import MemoryNeed, Seed
from ..core.data import FoldPlan, TrainingData, shard_of, share_of
from ..encoders import LEAF_COUNTS, NUMBERS, VALUES, EncoderPlan, InputLayout
from ..encoders.table import DerivedTable
from ..engines import Engine, Workload
from ..tasks import Task
from .quantiles import quantile_forest_bytes


@dataclass(frozen=True)
class LaterPlan:
    """How to fit a second model in time order, for rows that come after all the training rows."""

    column: int  # of X, which holds the time
    last_time: float
    order: NDArray[np.intp] | None  # of all samples, the oldest first; None if they are in it
    folds: FoldPlan  # periods, of the samples in that order
    gives_score: bool  # whether the fit is judged by this model


@dataclass(frozen=True)
class SubsamplePlan:
    """How to compare a table with its scan on some of the samples, at one level."""

    rows: NDArray[np.intp]
    table: "DeepForestPlan"
    scan: "DeepForestPlan"


@dataclass(frozen=True)
class DeepForestPlan:
    """The settings and folds of a fit, with each "auto" resolved. It holds nothing learned.

    A checkpoint stores it, so a field that is added needs a default that keeps to the old rule.
    """

    task: Task  # unfitted
    encoder: EncoderPlan
    config: LevelConfig
    stopping: StoppingRule
    folds: FoldPlan
    reserved: NDArray[np.intp] | None  # the samples that serve as validation data, if any do
    scoring: str | Callable[..., float] | None
    scores_training: bool  # whether levels are scored on the training samples, as if they were new
    seed: Seed
    target_bounds: NDArray[np.float64] | None = None  # (2, n_targets), if any are to be clipped
    time_columns: list[int] = field(default_factory=list)  # of X, which new rows will run beyond
    later: LaterPlan | None = None
    as_scan: "DeepForestPlan | None" = None  # a rival on the same folds, if the rows are curves
    subsample: SubsamplePlan | None = None  # on which the two are compared, if the table is large
    scans_first: bool = False  # if the rows are sounds, whose scan may spare the table's fit

    @property
    def can_split_rows(self) -> bool:
        """Whether no worker of a cluster needs to hold all rows."""
        return self.encoder.can_split_rows and VALUES not in self.config.reads

    def without_numbers(self) -> "DeepForestPlan":
        """The same plan, but a ridge reads a table's codes in place of its unbinned values."""
        members = [
            replace(one, reads=tuple(name for name in one.reads if name != NUMBERS))
            for one in self.config.members
        ]
        return replace(self, config=replace(self.config, members=members))

    def levels(
        self, n_table_features: int, monotonic: NDArray[np.int8] | None = None
    ) -> tuple[LevelConfig, InputLayout]:
        """A level's members and its input, once the number of a table's features is known."""
        config = self.config.for_table(n_table_features, monotonic)
        n_entries = config.n_outputs * self.task.width
        return config, self.encoder.layout(n_table_features, n_entries, config.reads)

    def workload(self, data: TrainingData) -> Workload:
        """Estimates the work of the encoder and the first level, which every fit does."""
        targets = data.with_reserved(self.reserved).targets.nonzero_weight
        config, layout = self.levels(self.encoder.table.n_columns if self.encoder.table else 0)
        members = (
            member.workload(targets, LevelShape(self.task, layout, reads=member.reads), self.folds)
            for member in config.members
        )
        own = sum(members, self.encoder.workload(targets))
        return own + self.as_scan.workload(data) if self.as_scan else own

    def memory_needs(
        self,
        engine: Engine,
        data: TrainingData,
        table: DerivedTable | None,
        config: LevelConfig,
        layout: InputLayout,
    ) -> Iterator[MemoryNeed]:
        targets, task = data.held_targets, self.task
        n_scored = len(targets) * self.scores_training
        n_scored = len(share_of(*data.validation)) if data.validation else n_scored
        n_samples = len(targets) + n_scored
        yield from self.encoder.memory_needs(
            engine, data.X, table, layout, targets, self.folds.n_folds, n_scored
        )
        yield from self.folds.memory_needs(targets)
        if len(data.targets.nonzero_weight) < len(
            data.targets
        ):  # their numbers, and their weights and targets again
            n_bytes = len(data.targets) * 8 * (3 + 2 * targets.n_targets)
            yield MemoryNeed(n_bytes, "the list of samples that have weight")
        held, making = (n_samples * task.width * size for size in task.entry_bytes)
        yield MemoryNeed(2 * held, "the votes of the last level and the best")
        n_bytes = (config.n_outputs + 1) * held + (making if making > held else 0)
        remedy = "the number of forests or the number of samples"
        is_transient = LEAF_COUNTS not in layout.names
        yield MemoryNeed(n_bytes, "a level's vectors", remedy, is_transient)
        n_shards = shard_of(data.X).peers.size
        widest_level = int(np.argmax(layout.scan_widths or [0]))
        for member in (*config.members, *config.alternative):
            # A member that is never grown again reads no class vectors.
            n_outputs = config.n_outputs if member.gains_from_depth or not config.pruning else 0
            shape = LevelShape(task, layout, widest_level, n_outputs, member.reads, n_shards)
            carried = n_outputs * held if config.pruning else 0
            for need in member.memory_needs(engine, targets, shape, self.folds):
                yield replace(need, n_bytes=need.n_bytes + carried)
        if targets.n_targets and not targets.is_multilabel:
            n_bytes = quantile_forest_bytes(engine, len(targets), layout.sample_bytes)
            yield MemoryNeed(n_bytes, "the quantile forest", transient=True)
