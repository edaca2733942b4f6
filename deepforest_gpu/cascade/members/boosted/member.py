"""Boosted trees as a member of a level."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from .... import defaults
from ....core import Array, Floats, MemoryNeed, Seed, State, limits, normalized
from ....core.data import WHOLE, FoldPlan, Targets, TrainingSet
from ....core.trees import BoostingSpec
from ....engines import Engine, Workload, gather_rows
from ..base import Member, MemberSpec
from ..level_input import LevelInput, LevelShape
from .booster import Booster, count_outputs
from .data import BoostingData
from .fitting import BoostingJob, boosting_bytes
from .staging import max_repeats


class BoostedMember(Member, type_name="boosted"):
    trained_by = "boosted"
    can_predict_again = True

    def __init__(self, booster: Booster, n_features: int) -> None:
        self.booster, self._n_features = booster, n_features
        self.sample_seconds = (
            math.prod(booster.trees.shape[:3]) * defaults.devices.BOOSTED_WALK_SECONDS
        )

    def predict(self, inputs: LevelInput, folds: Array | None) -> list[Array]:
        scores = self.booster.scores(inputs.engine, inputs.view, folds)
        return [inputs.task.output_of_scores(inputs.engine, scores)]

    def feature_gains(self, n_threads: int) -> Floats:
        return normalized(self.booster.trees.feature_gains(self._n_features))

    def to_state(self) -> State:
        return self.booster.to_state()

    @classmethod
    def from_state(cls, state: State, shape: LevelShape) -> Self:
        return cls(Booster.from_state(state, shape.n_columns, *shape.task.sizes), shape.n_columns)


@dataclass
class BoostedMemberSpec(MemberSpec):
    boosting: BoostingSpec
    max_round_features: int = limits.MAX_FEATURES  # the most features that one round reads
    monotonic: NDArray[np.int8] | None = None  # for the last features, which are a table's
    gives_scores = obeys_constraints = True

    def limited(self, max_depth: int | None, min_rows_leaf: int | None) -> Self:
        depth = min(self.boosting.depth, max_depth or self.boosting.depth)
        spec = replace(self.boosting, depth=depth)
        if min_rows_leaf:  # a symmetric tree would split every node of a depth, however small
            spec = replace(spec, min_rows_leaf=min_rows_leaf, symmetric=False)
        return replace(self, boosting=spec)

    def for_table(self, n_features: int, monotonic: NDArray[np.int8] | None) -> Self:
        share = min(self.boosting.tree_features, self.max_round_features / max(1, n_features))
        spec = replace(self.boosting, tree_features=share)
        return replace(self, boosting=spec, monotonic=monotonic)

    def fit(self, inputs: LevelInput, training: TrainingSet, seed: Seed) -> BoostedMember:
        return next(self.fit_together([self], inputs, training, [seed]))

    @classmethod
    def fit_together(
        cls, specs: Sequence[Self], inputs: LevelInput, training: TrainingSet, seeds: Sequence[Seed]
    ) -> Iterator[BoostedMember]:
        view, shard, gathered_from = inputs.view, training.shard, WHOLE
        codes = view.codes
        if _shares_out_folds(specs, inputs, training):
            codes, shard, gathered_from = gather_rows(inputs.engine, shard, codes), WHOLE, shard
        given = training.targets, training.all_folds, inputs.fold_columns, shard
        shared: dict[object, BoostingData] = {}
        jobs = []
        for member, seed in zip(specs, seeds, strict=True):
            spec, monotonic = member.boosting, member.monotonic
            key = spec.loss, spec.quantile, max_repeats(spec, view.n_features)
            if key not in shared:
                shared[key] = replace(
                    BoostingData.of(spec, codes, view.feature_offsets, *given),
                    gathered_from=gathered_from,
                )
            if monotonic is not None:
                monotonic = np.pad(monotonic, (view.n_features - len(monotonic), 0))
            jobs.append(BoostingJob(spec, shared[key], monotonic, seed, inputs.deadline))
        for booster in inputs.engine.trainer.run(jobs):
            yield BoostedMember(booster, view.n_features)

    def memory_needs(
        self, engine: Engine, targets: Targets, shape: LevelShape, folds: FoldPlan
    ) -> Iterator[MemoryNeed]:
        sizes = (len(targets), shape.n_columns), shape.task.sizes, folds.n_folds
        n_bytes = boosting_bytes(engine, self.boosting, *sizes)
        # Every peer briefly scales the targets and weights of all samples.
        n_floats = 4 * targets.n_targets + 3 * (targets.weights is not None)
        n_floats += 6 * (self.boosting.loss == "quantile")
        if engine.peers.size > 1:
            n_bytes = max(n_bytes, 8 * n_floats * len(targets) * engine.peers.size)
        yield MemoryNeed(n_bytes, "boosting", "cv or the number of samples", transient=True)

    def workload(self, targets: Targets, shape: LevelShape, folds: FoldPlan) -> Workload:
        n_models = count_outputs(*shape.task.sizes) * folds.n_folds
        seconds = defaults.devices.boosting_seconds(
            self.boosting, len(targets), shape.n_columns, n_models
        )
        return Workload(seconds)


def _shares_out_folds(
    specs: Sequence[BoostedMemberSpec], inputs: LevelInput, training: TrainingSet
) -> bool:
    """The quantile loss never does, since every fold's steps follow the first fold's margins."""
    engine, peers = inputs.engine, training.shard.peers
    if engine.device != "cpu" or any(spec.boosting.loss == "quantile" for spec in specs):
        return False
    sizes = len(training.fold_sizes), len(training.targets) * inputs.view.codes.shape[1]
    wish = defaults.clusters.shares_out_folds(peers.size, *sizes, engine.spare_bytes())
    return all(peers.all_gather(wish))
