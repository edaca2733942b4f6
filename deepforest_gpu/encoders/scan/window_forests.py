"""Forests that have learned from windows, and describe a sample by their outputs."""

import logging
import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import product
from typing import NamedTuple, Self

from ... import defaults
from ...core import (
    Array,
    Deadline,
    FittedParts,
    Seed,
    State,
    limits,
    read,
    read_list,
    require,
    slices,
)
from ...core.data import Bins, Samples, Targets, TrainingSet, own_samples, shard_of
from ...core.trees import Forest, GrowRequest, pack_forest, unpack_forest
from ...engines import Engine
from ...tasks import Task
from ..folds import draw_folds
from .geometry import Grain
from .layout import SampleLayout
from .padded_input import PaddedInput
from .time_budget import with_smaller_forests
from .window_plan import ScanShape, WindowForestPlan

logger = logging.getLogger(__name__)

# Sums take 8 bytes where codes take one, so they are made a slice of samples at a time.
SUMS_AT_ONCE = 2**23


class HeldOut(NamedTuple):
    """This peer's training samples as the window forests read them, and their folds."""

    padded: PaddedInput | None = None
    folds: Array = None


@dataclass(frozen=True)
class WindowForests:
    """The features are ordered by grain, then forest, then cell, and then class or target."""

    shape: ScanShape
    bins: Bins  # by channel
    forests: list[list[Forest]]  # by grain
    max_windows: int

    @classmethod
    def fit(
        cls,
        engine: Engine,
        plan: WindowForestPlan,
        task: Task,
        X: Samples,
        targets: Targets,
        seed: Seed,
        parts: FittedParts,
        deadline: Deadline,
    ) -> tuple[Self, HeldOut]:
        """Grows each grain's forests. Also returns X binned, and its folds, for `outputs`.

        If time is short the forests are smaller, and a further grain is left out unless the time
        that is left would cover it twice.
        """
        plan = with_smaller_forests(engine, plan, targets, deadline)
        X, grains, layout = engine.binning.stage(X), plan.shape.grains, plan.shape.layout
        bins = parts.restore_or_fit(
            "window-bins",
            partial(Bins.fit, engine, layout.by_position(X), seed.child("bins")),
            partial(Bins.from_state, n_columns=layout.n_channels),
        )
        model = cls(replace(plan.shape, task=task), bins, [], plan.max_windows)
        padded, shard = model.pad(engine, own_samples(X)), shard_of(X)
        del X  # the trees need the memory of any staged copy
        folds = draw_folds(plan.folds, targets, seed, engine.upload, parts, "window-folds")
        training = TrainingSet.build(targets, folds, engine.upload, shard=shard)
        for index, grain in enumerate(grains):
            seconds_before, view = deadline.seconds_left, padded.view(grain)
            requests = [
                GrowRequest(view, training, spec, seed.child("trees", index, number))
                for number, spec in enumerate(plan.forests)
            ]
            grown = engine.trainer.grow(requests)
            steps = engine.progress.steps(f"Learning grain {index + 1} of {len(grains)}", requests)
            model.forests.append([next(grown) for _ in steps])
            if 3 * deadline.seconds_left < 2 * seconds_before or deadline.has_passed:
                break
        model = replace(model, shape=replace(model.shape, grains=grains[: len(model.forests)]))
        logger.info("Scanned on %s by %s", engine.device, model.trained_by)
        return model, HeldOut(padded, training.folds)

    @property
    def trained_by(self) -> list[list[str]]:
        return [[forest.trained_by for forest in forests] for forests in self.forests]

    @property
    def sample_bytes(self) -> int:
        """The working memory to scan one sample."""
        return self.shape.code_bytes + max(map(self.shape.output_bytes, self.shape.grains))

    @property
    def sample_seconds(self) -> float:
        """About what one core takes to scan a sample."""
        size, n_trees = self.shape.layout.size, sum(map(len, self.forests[0]))
        n_windows = sum(math.prod(grain.positions(size)) for grain in self.shape.grains)
        return n_windows * n_trees * defaults.devices.WALK_SECONDS

    def pad(self, engine: Engine, X: Samples) -> PaddedInput:
        layout = self.shape.layout
        codes = self.bins.transform(engine, layout.by_position(X))
        images = codes.reshape(len(X), *layout.size, layout.n_channels)
        return PaddedInput(engine, images, self.shape.grains, self.bins.zero_codes(), self)

    def outputs(
        self, engine: Engine, padded: PaddedInput, folds: Array | None
    ) -> Iterator[tuple[slice, slice, Array]]:
        """Yields some rows and columns of the features, and the task's output for them."""
        task, grains, first = self.shape.task, self.shape.grains, 0
        for index, (grain, forests) in enumerate(zip(grains, self.forests, strict=True)):
            view = padded.view(grain)
            width = view.n_cells * task.width
            affordable = engine.memory_budget / self.shape.output_bytes(grain)
            row_slices = slices(len(view), max(1, int(min(SUMS_AT_ONCE // width, affordable))))
            parts = list(product(range(len(forests)), row_slices))
            stage = f"Scanning grain {index + 1} of {len(grains)}"
            for number, rows in engine.progress.steps(stage, parts):
                row_folds = None if folds is None else folds[rows]
                output = task.evaluate(engine, forests[number], view[rows], row_folds)
                yield rows, slice(first + number * width, first + (number + 1) * width), output
            first += len(forests) * width

    def to_state(self) -> State:
        return {
            "task": self.shape.task.to_state(),
            "grains": [grain.to_state() for grain in self.shape.grains],
            "bins": self.bins.to_state(),
            "forests": [list(map(pack_forest, forests)) for forests in self.forests],
            "max_windows": self.max_windows,
        }

    @classmethod
    def from_state(cls, state: State, layout: SampleLayout, task: Task) -> Self:
        by_grain = read_list(state, "forests", list)
        grains = [Grain.from_state(one, layout.size, layout.n_channels) for one in state["grains"]]
        require(grains and by_grain[0] and len(set(map(len, by_grain))) == 1, "windows")
        require(len({grain.slopes for grain in grains}) == 1, "windows")
        shape = ScanShape(layout, grains, len(by_grain[0]), task)
        require(sum(shape.grain_widths) <= limits.MAX_FEATURES, "windows")
        forests = [
            [unpack_forest(one, shape.n_window_features(grain), *task.sizes) for one in packed]
            for grain, packed in zip(grains, by_grain, strict=True)
        ]
        bins = Bins.from_state(state["bins"], layout.n_channels)
        return cls(shape, bins, forests, read(state, "max_windows", int))
