"""One of our forests as a member of a level."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from ... import defaults
from ...core import Array, MemoryNeed, Seed, State, read, require
from ...core.data import FoldPlan, Targets, TrainingSet
from ...core.trees import Forest, ForestSpec, GrowRequest, TreeSize, pack_forest, unpack_forest
from ...core.trees.inner_nodes import feature_gains, with_relatives
from ...core.trees.spec import OWN_RULES
from ...engines import Engine, Workload, tree_need
from .base import Member, MemberSpec
from .level_input import LevelInput, LevelShape


class ForestMember(Member, type_name="forest"):
    """A fitted forest, followed by any copies whose leaves hold their parents or siblings."""

    learns_residuals = can_predict_again = True

    def __init__(self, forests: list[Forest]) -> None:
        self.forests = forests
        self.trained_by = forests[0].trained_by
        self.n_outputs = len(forests)
        self.sample_seconds = sum(map(len, forests)) * defaults.devices.WALK_SECONDS

    def predict(self, inputs: LevelInput, folds: Array | None) -> list[Array]:
        engine, task, vote = inputs.engine, inputs.task, inputs.previous_vote
        outputs = (task.evaluate(engine, one, inputs.view, folds) for one in self.forests)
        return [one if vote is None else task.add_to_previous(engine, vote, one) for one in outputs]

    def feature_gains(self, n_threads: int) -> NDArray[np.float64]:
        return feature_gains(self.forests[0], n_threads)

    def to_state(self) -> State:
        return {"forests": list(map(pack_forest, self.forests))}

    @classmethod
    def from_state(cls, state: State, shape: LevelShape) -> Self:
        require(read(state, "forests", list), "levels")
        sizes = shape.n_columns, *shape.task.sizes
        return cls([unpack_forest(forest, *sizes) for forest in state["forests"]])


@dataclass
class ForestMemberSpec(MemberSpec):
    forest: ForestSpec
    relatives: Sequence[str] = ()  # of "parent" and "sibling": whose vectors it also passes on
    gains_from_depth = True

    @property
    def n_outputs(self) -> int:
        return 1 + len(self.relatives)

    def limited(self, max_depth: int | None, min_rows_leaf: int | None) -> Self:
        rows = min_rows_leaf or self.forest.min_rows_leaf
        return replace(self, forest=replace(self.forest, max_depth=max_depth, min_rows_leaf=rows))

    def fit(self, inputs: LevelInput, training: TrainingSet, seed: Seed) -> Member:
        return next(self.fit_together([self], inputs, training, [seed]))

    @classmethod
    def fit_together(
        cls, specs: Sequence[Self], inputs: LevelInput, training: TrainingSet, seeds: Sequence[Seed]
    ) -> Iterator[Member]:
        if inputs.previous_vote is not None:
            training = inputs.task.residuals(inputs.engine, training, inputs.previous_vote)
        pairs = zip(specs, seeds, strict=True)
        requests = [
            GrowRequest(inputs.view, training, _limited(spec.forest, inputs), seed)
            for spec, seed in pairs
        ]
        n_threads = inputs.engine.n_threads
        for spec, forest in zip(specs, inputs.engine.trainer.grow(requests), strict=True):
            relatives = (with_relatives(forest, name, n_threads) for name in spec.relatives)
            yield ForestMember([forest, *relatives])

    def memory_needs(
        self, engine: Engine, targets: Targets, shape: LevelShape, folds: FoldPlan
    ) -> Iterator[MemoryNeed]:
        size = self._size(targets, shape, folds)
        yield tree_need(engine, size, "the number of samples or a forest's max_samples")

    def workload(self, targets: Targets, shape: LevelShape, folds: FoldPlan) -> Workload:
        return Workload.of_forest(self._size(targets, shape, folds), len(targets))

    def _size(self, targets: Targets, shape: LevelShape, folds: FoldPlan) -> TreeSize:
        return TreeSize.of(self.forest, targets, folds.max_trained(len(targets)), shape.n_columns)


def _limited(spec: ForestSpec, inputs: LevelInput) -> ForestSpec:
    """Caps how far class vectors raise a node's candidates, since many classes would be slow."""
    n_excess = inputs.n_entries - defaults.forests.MAX_COUNTED_ENTRIES
    if n_excess <= 0 or spec.max_features not in OWN_RULES:  # a user's own setting holds
        return spec
    return replace(spec, max_features=spec.n_candidates(inputs.view.n_features - n_excess))
