"""Trains forests on windows, and turns samples into their pooled vectors."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Self

from ..engines.base import Engine
from ..tasks.base import Task
from ..trees.arrays import Trees
from ..trees.records import Array
from ..trees.seeds import Seed
from ..trees.spec import ForestSpec
from ..trees.training import TrainingSet
from .geometry import Canvas, Grain

# Sums take 8 bytes where codes take one, so they are made a slice of samples at a time.
SUMS_AT_ONCE = 2**23


@dataclass(frozen=True)
class Scan:
    grains: list[Grain]
    forests: list[list[Trees]]  # by grain

    @classmethod
    def grow(
        cls,
        engine: Engine,
        canvas: Canvas,
        grains: list[Grain],
        training: TrainingSet,
        specs: Sequence[ForestSpec],
        seed: Seed,
    ) -> Self:
        forests = []
        for number, grain in enumerate(grains):
            view = canvas.view(grain)
            forests.append(
                [
                    engine.grow(view, training, spec, seed.child(number, member))
                    for member, spec in enumerate(specs)
                ]
            )
        return cls(grains, forests)

    def outputs(
        self, engine: Engine, task: Task, canvas: Canvas, folds: Array | None
    ) -> Iterator[tuple[tuple[slice, slice], Array]]:
        """Yields a place among the scanned features, and the task's output for it.

        Columns run by grain, then forest, then cell, then class or target.
        """
        column = 0
        for grain, forests in zip(self.grains, self.forests, strict=True):
            view = canvas.view(grain)
            for trees in forests:
                width = view.n_cells * task.width
                step = max(1, SUMS_AT_ONCE // width)
                for first in range(0, len(view), step):
                    samples = slice(first, first + step)
                    own_folds = None if folds is None else folds[samples]
                    output = task.evaluate(engine, trees, view[samples], own_folds)
                    yield (samples, slice(column, column + width)), output
                column += width
