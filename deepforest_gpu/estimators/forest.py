"""What the single forests share: their growth and their leaves."""

import logging
import math
import warnings
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.utils.validation import check_is_fitted

from ..engines.base import Engine
from ..inspection.importances import normalised
from ..tasks.calibration import Calibration, calibrate
from ..tasks.regression import Regression, normals_of_moments
from ..trees.answers import Answers
from ..trees.arrays import Trees
from ..trees.binning import Bins
from ..trees.inner_nodes import feature_gains, node_numbers
from ..trees.limits import MOST_FEATURES, check_limit
from ..trees.placement import take, to_host
from ..trees.records import Array
from ..trees.seeds import Seed
from ..trees.size import TreeSize
from ..trees.spec import ForestSpec
from ..trees.training import TrainingSet, stratified_folds
from ..trees.view import View
from . import memory
from .base import Estimator
from .forest_settings import check_forest
from .gpu_inputs import like_input
from .machine import check_threads
from .memory import Need
from .reading import Results

logger = logging.getLogger(__name__)

# A forest's uncertainty is calibrated on a smaller one, which holds out a fifth of the samples, or
# as many fifths in turn as it takes to get this many.
CALIBRATION_TREES, CALIBRATION_FOLDS, CALIBRATION_SAMPLES = 48, 5, 1500


class Forest(Estimator):
    _criteria: tuple[str, ...]

    kind: str
    split: str
    combine: str
    n_estimators: int
    criterion: str
    max_features: str | int | float | None
    max_depth: int | None
    min_samples_split: int | float
    min_samples_leaf: int | float
    min_impurity_decrease: float
    bootstrap: bool | str
    max_samples: int | float | None
    oob_score: Any = False

    def apply(self, X: Any) -> Array:
        """The leaf of each sample in each tree, of shape (n_samples, n_estimators).

        A tree's nodes are numbered depth first, on any device.
        """
        check_is_fitted(self)
        numbers = node_numbers(self._trees, check_threads(self.n_jobs))
        read = partial(Forest._read_leaves, numbers=numbers)
        return self._read(X, read, 24 * len(self._trees))[0]

    def _read_leaves(self, engine: Engine, X: Array, numbers: NDArray[Any]) -> Results:
        leaves = to_host(engine.find_leaves(self._trees, self._view(engine, X)))[:, 0]
        own = numbers[leaves + self._trees.arrays.node_starts[:-1]]
        return (like_input(own.astype(np.intp), X),)

    def _sample_bytes(self) -> int:
        form = self._trees.form
        return form.n_features + _output_bytes(form.n_classes, form.n_targets)

    def _grow(self, X: Array, given: Answers, seed: Seed) -> tuple[list[Calibration], Any]:
        """Returns each target's calibration, and any out-of-bag sums, on the host."""
        rows, answers = take(X, given.weighted_rows), given.weighted
        spec = self._spec(len(rows))
        if self.oob_score:
            if not spec.draws_again and spec.row_share == 1 and spec.max_rows >= len(rows):
                raise ValueError(
                    "oob_score needs trees that leave rows out: set bootstrap or max_samples."
                )
            spec = replace(spec, out_of_bag=True)
        check_limit(X.shape[1], MOST_FEATURES, "features")
        with self._running(X, [spec]) as engine:
            needs = _needs(engine, rows, given, spec)
            memory.allot(engine, self.memory_limit, needs)
            staged = engine.stage(rows)
            self._bins = Bins.of_table(engine, staged, seed.child("bins"))
            view = self._view(engine, staged)
            del staged  # the trees need the room
            training = TrainingSet.build(answers, None, engine.upload)
            order = view, training, spec, seed.child("trees")
            (self._trees,) = [
                engine.grow(*own) for own in engine.progress.steps("Growing", [order])
            ]
            calibrations = (
                _calibrate(engine, view, answers, spec, seed) if answers.n_targets else []
            )
            sums = (
                self._out_of_bag(engine, X, given, engine.in_bag(*order))
                if self.oob_score
                else None
            )
        self.device_ = engine.device
        logger.info("Trained on %s by %s", self.device_, self._trees.engine)
        return calibrations, sums

    def _out_of_bag(
        self, engine: Engine, X: Array, given: Answers, drawn: Array
    ) -> tuple[NDArray[Any], NDArray[np.bool_]]:
        """Also tells which samples some tree left out."""
        in_bag = np.zeros((len(X), drawn.shape[1]), np.uint32)
        in_bag[given.weighted_rows] = to_host(drawn)
        left_out = np.bitwise_count(in_bag).sum(axis=1) < len(self._trees)
        if not left_out.any():
            raise ValueError("oob_score needs more trees or samples: every tree drew every sample.")
        if not left_out.all():
            warnings.warn(
                "Some samples were drawn by every tree. Their out-of-bag values are NaN, and"
                " oob_score_ leaves them out. Raise n_estimators.",
                stacklevel=2,
            )
        add_up = engine.sum_classes if given.n_classes else engine.sum_targets
        sums = add_up(self._trees, self._view(engine, X), None, engine.upload(in_bag))
        return to_host(sums)[left_out], left_out

    def _view(self, engine: Engine, X: Array) -> View:
        return View.of_table(self._bins.codes(engine, X), engine.upload)

    def _predicting(
        self, engine: Engine, add_up: Callable[[Trees, View], Array], X: Array
    ) -> Array:
        views = engine.progress.steps("Predicting", [self._view(engine, X)])
        (sums,) = [add_up(self._trees, view) for view in views]
        return sums

    def _describe(self) -> None:
        super()._describe()
        self.engines_ = [self._trees.engine]

    def _importances(self, n_threads: int) -> NDArray[np.float64]:
        return normalised(feature_gains(self._trees, n_threads))

    def _check_export(self) -> None:
        check_is_fitted(self)
        if (self._trees.form.split, self._trees.form.combine) != ("axis", "mean"):
            raise ValueError("Treelite can hold only forests with split='axis' and combine='mean'.")
        if self._columns is not None and not self._columns.all_numbers:
            raise ValueError(
                "Treelite reads only numbers, and this forest has text or date columns."
            )

    def _class_output(self, engine: Engine, X: Array) -> Array:
        return self._predicting(engine, engine.sum_classes, X)

    def _target_output(self, engine: Engine, X: Array) -> Array:
        return normals_of_moments(self._predicting(engine, engine.sum_targets, X))

    def _spec(self, n_samples: int) -> ForestSpec:
        return check_forest(self, n_samples)


def _output_bytes(n_classes: int, n_targets: int) -> int:
    """Of one sample: sums and their total, and the result."""
    return 16 + 16 * n_classes + Regression.entry_bytes[1] * n_targets


def _needs(engine: Engine, X: Array, given: Answers, spec: ForestSpec) -> Iterator[Need]:
    answers, (n_samples, n_features) = given.weighted, X.shape
    output_bytes = _output_bytes(answers.n_classes, answers.n_targets)
    yield Need(n_samples * n_features, "the binned samples")
    yield from memory.for_input(X, n_features, n_samples < len(given))
    yield from memory.for_training(answers, 1)
    size = TreeSize.of(spec, answers, n_samples, n_features)
    yield from memory.for_trees(engine, [size], "max_samples")
    if answers.n_targets:
        yield Need(12 * n_samples, "the calibration's folds")
        held_out = n_samples // CALIBRATION_FOLDS * (n_features + output_bytes + 16)
        yield Need(held_out, "the calibration", passing=True)
    if spec.out_of_bag:
        each = n_features + 2 * output_bytes + 12 * math.ceil(spec.n_trees / 32)
        yield Need(len(given) * each, "oob_score", passing=True)


def _calibrate(
    engine: Engine, view: View, answers: Answers, spec: ForestSpec, seed: Seed
) -> list[Calibration]:
    if len(answers) < 2:
        return calibrate(np.zeros((1, 1, answers.n_targets, 2)), answers.scale, answers)
    folds = to_host(stratified_folds(answers.strata, CALIBRATION_FOLDS, seed.child("folds")))
    wanted = math.ceil(CALIBRATION_SAMPLES * CALIBRATION_FOLDS / len(answers))
    n_folds = min(wanted, CALIBRATION_FOLDS, len(answers))
    training = TrainingSet.build(answers, folds, engine.upload, n_folds)
    spec = replace(spec, n_trees=n_folds * min(spec.n_trees, CALIBRATION_TREES))
    steps = engine.progress.steps("Calibrating", [spec])
    (trees,) = [engine.grow(view, training, own, seed.child("calibration")) for own in steps]
    rows = np.flatnonzero(folds < n_folds)
    held_out = View.of_table(take(view.codes, rows), engine.upload)
    moments = engine.sum_targets(trees, held_out, engine.upload(folds[rows]))
    return calibrate(to_host(normals_of_moments(moments)), answers.scale, answers[rows])
