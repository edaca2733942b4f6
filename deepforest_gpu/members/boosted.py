"""Boosted trees as a member of a level."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from ..boosting import Booster, BoostingJob, boosting_bytes
from ..boosting.booster import count_outputs
from ..boosting.losses import scale_targets
from ..data import FoldPlan, Targets, TrainingSet
from ..engines import Engine
from ..trees.boosted import BoostingSpec
from ..utils import Array, MemoryNeed, Seed, State, to_host
from .base import LevelShape, Member, MemberSpec
from .level_input import LevelInput


class BoostedMember(Member, type_name="boosted"):
    trained_by = "boosted"

    def __init__(self, booster: Booster, n_features: int) -> None:
        self.booster, self._n_features = booster, n_features

    def predict(self, inputs: LevelInput, folds: Array | None) -> list[Array]:
        scores = self.booster.scores(inputs.engine, inputs.view, folds)
        return [inputs.task.output_of_scores(inputs.engine, scores)]

    def feature_gains(self, n_threads: int) -> NDArray[np.float64]:
        gains = self.booster.trees.feature_gains(self._n_features)
        return gains / (gains.sum() or 1.0)

    def to_state(self) -> State:
        return self.booster.to_state()

    @classmethod
    def from_state(cls, state: State, shape: LevelShape) -> Self:
        return cls(Booster.from_state(state, shape.n_features, *shape.task.sizes), shape.n_features)


@dataclass
class BoostedMemberSpec(MemberSpec):
    boosting: BoostingSpec
    monotonic: NDArray[np.int8] | None = None  # for the last features, which are a table's

    def fit(self, inputs: LevelInput, training: TrainingSet, seed: Seed) -> BoostedMember:
        targets, view = training.targets, inputs.view
        job = BoostingJob(
            spec=self.boosting,
            codes=view.codes,
            features=view.feature_offsets,
            scaled=scale_targets(self.boosting, targets),
            n_outputs=count_outputs(*inputs.task.sizes),
            weights=targets.relative_weights,
            folds=None if training.folds is None else to_host(training.folds),
            monotonic=None
            if self.monotonic is None
            else np.pad(self.monotonic, (view.n_features - len(self.monotonic), 0)),
            seed=seed,
            seconds=inputs.deadline.seconds_left,
        )
        booster = Booster.from_state(
            inputs.engine.run(job, seed), view.n_features, *inputs.task.sizes
        )
        return BoostedMember(booster, view.n_features)

    def memory_needs(
        self, engine: Engine, targets: Targets, shape: LevelShape, folds: FoldPlan
    ) -> Iterator[MemoryNeed]:
        sizes = len(targets), shape.n_features, count_outputs(*shape.task.sizes), folds.n_folds
        yield MemoryNeed(
            boosting_bytes(self.boosting, *sizes), "boosting", "cv or the number of samples", True
        )
