"""The labelled cells as rows of a table of codes, on which levels are fitted and judged."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ...cascade import Level
from ...cascade.members import MemberSpec
from ...cascade.scoring import error_rate
from ...core import Array, Seed
from ...core.data import TrainingSet, View
from ...engines import Engine, Rows, take_rows
from ...tasks import Classification
from .class_maps import PositionInput
from .folds import Indices
from .training_positions import TrainingPositions


@dataclass(frozen=True)
class TrainingTable:
    engine: Engine
    codes: Array
    training: TrainingSet

    @classmethod
    def of(
        cls, engine: Engine, codes: Array, positions: TrainingPositions, rows: Rows = None
    ) -> Self:
        """A table of those rows, in their folds. Without `rows`, it has all, and no folds."""
        if rows is None:
            return cls(engine, codes, TrainingSet.build(positions.targets, None, engine.upload))
        folds = np.unique(positions.folds[rows], return_inverse=True)[1].astype(np.uint32)
        training = TrainingSet.build(positions.targets[rows], folds, engine.upload)
        return cls(engine, take_rows(engine, codes, rows), training)

    def __len__(self) -> int:
        return len(self.codes)

    @property
    def n_folds(self) -> int:
        return len(self.training.fold_sizes)

    @property
    def chance_error(self) -> float:
        """The squared error of always guessing the classes' shares."""
        targets = self.training.targets
        shares = np.bincount(targets.strata, targets.relative_weights) / len(targets)
        return float(1 - shares @ shares)

    def fit(self, members: list[MemberSpec], columns: Indices, index: int, seed: Seed) -> Level:
        """Fits the level of that index, counted from 0, on those columns."""
        return Level.fit(members, self._inputs(columns, index), self.training, seed)

    def held_out(self, level: Level, columns: Indices, index: int) -> Array:
        """The level's output for each row, from the model that never saw it."""
        return level.predict(self._inputs(columns, index), self.training.folds).vote

    def squared_error(self, output: Array) -> float:
        """That of an output, on the rows whose class could be learned without their fold."""
        judged, targets = self.training.judging_rows(slice(None)), self.training.targets
        metric = Classification(targets.n_classes).metric(self.engine, targets[judged])
        return float(metric([take_rows(self.engine, output, judged)])[1][0])

    def accuracy(self, output: Array) -> float:
        return 1 - error_rate(self.engine, self.training.targets)(output[: len(self)])

    def _inputs(self, columns: Indices, index: int) -> PositionInput:
        view = View.of_table(self.codes, self.engine.upload, columns)
        return PositionInput.of(self.engine, view, self.training.targets.n_classes, index)
