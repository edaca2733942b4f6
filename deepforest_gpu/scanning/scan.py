"""Trains forests on windows, and turns samples into their pooled vectors."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Self

from ..engines.base import Engine, Grower
from ..tasks.base import Task
from ..trees.arrays import Trees
from ..trees.records import Array
from ..trees.seeds import Seed
from ..trees.spec import ForestSpec
from ..trees.training import TrainingSet
from .canvas import Canvas
from .geometry import Grain

# Sums take 8 bytes where codes take one, so they are made a slice of samples at a time.
SUMS_AT_ONCE = 2**23
WINDOW_BYTES = 24  # see Crowd in kernels/cpu/crowd.h


def reading_bytes(task: Task, n_cells: int, n_positions: int) -> int:
    """To make one sample's output of one forest, while the last one's is still held."""
    return n_cells * task.width * sum(task.entry_bytes) + n_positions * WINDOW_BYTES


@dataclass(frozen=True)
class Scan:
    grains: list[Grain]
    forests: list[list[Trees]]  # by grain

    @classmethod
    def grow(
        cls,
        engine: Engine,
        grow: Grower,
        canvas: Canvas,
        grains: list[Grain],
        training: TrainingSet,
        specs: Sequence[ForestSpec],
        seed: Seed,
    ) -> Self:
        forests = []
        for number, grain in enumerate(grains):
            view, stage = canvas.view(grain), f"Learning grain {number + 1} of {len(grains)}"
            wanted = [(spec, seed.child(number, member)) for member, spec in enumerate(specs)]
            grown = grow(view, training, wanted)
            forests.append([next(grown) for _ in engine.progress.steps(stage, specs)])
        return cls(grains, forests)

    def outputs(
        self, engine: Engine, task: Task, canvas: Canvas, folds: Array | None
    ) -> Iterator[tuple[tuple[slice, slice], Array]]:
        """Yields a place among the scanned features, and the task's output for it.

        Columns run by grain, then forest, then cell, then class or target.
        """
        column = 0
        for number, (grain, forests) in enumerate(zip(self.grains, self.forests, strict=True)):
            view, stage = canvas.view(grain), f"Scanning grain {number + 1} of {len(self.grains)}"
            width = view.n_cells * task.width
            affordable = engine.room / reading_bytes(task, view.n_cells, view.n_positions)
            step = max(1, int(min(SUMS_AT_ONCE // width, affordable)))
            parts = list(product(range(len(forests)), range(0, len(view), step)))
            for member, first in engine.progress.steps(stage, parts):
                samples, start = slice(first, first + step), column + member * width
                own_folds = None if folds is None else folds[samples]
                output = task.evaluate(engine, forests[member], view[samples], own_folds)
                yield (samples, slice(start, start + width)), output
            column += len(forests) * width
