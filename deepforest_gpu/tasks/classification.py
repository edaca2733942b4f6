"""An output is integer sums in proportion to the classes' probabilities."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..engines.base import Engine
from ..trees.answers import Answers
from ..trees.arrays import Trees
from ..trees.records import MEAN_WEIGHT, Array
from ..trees.training import TrainingSet
from ..trees.view import View
from .base import Marker

ERROR_UNIT = 2**-8  # see weighted_error in kernels/common/vectors.h


@dataclass(frozen=True)
class Classification:
    width: int
    entry_bytes = 8, 8

    def evaluate(self, engine: Engine, trees: Trees, view: View, folds: Array | None) -> Array:
        return engine.sum_classes(trees, view, folds)

    def what_remains(self, training: TrainingSet, vote: Array) -> TrainingSet:
        return training

    def building_on(self, vote: Array, output: Array) -> Array:
        return output

    def vectors(self, engine: Engine, output: Array) -> Array:
        return engine.probabilities(output)

    def encode(self, engine: Engine, output: Array, codes: Array) -> None:
        engine.encode(output, codes)

    def vote(self, engine: Engine, outputs: Sequence[Array]) -> Array:
        return engine.vote(outputs)

    def marker(self, engine: Engine, answers: Answers) -> Marker:
        """Scores by the Brier score, from 0 to 1."""
        labels, fixed = engine.upload(answers.labels), answers.fixed_weights
        weights = None if fixed is None else engine.upload(fixed)
        total = MEAN_WEIGHT * len(answers) if fixed is None else int(fixed.sum())

        def mark(outputs: Sequence[Array]) -> tuple[float, NDArray[np.float64]]:
            errors = engine.tally_errors(outputs, labels, weights) / total * ERROR_UNIT
            return float(1 - errors[0] / 2), errors

        return mark

    def output_of(self, vectors: NDArray[Any]) -> NDArray[np.uint64]:
        sums: NDArray[np.uint64] = np.rint(vectors[:, None] * 2**24).astype(np.uint64)
        return sums

    def overruled(self, vote: Array, output: Array) -> Array:
        return output
