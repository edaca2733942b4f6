"""A single fitted forest on a table."""

import logging
import math
import warnings
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from .. import defaults
from ..data import Bins, FoldPlan, Samples, Targets, TrainingSet, View
from ..data.binning import binning_needs
from ..data.training_set import stratified_folds
from ..engines import Engine, tree_need
from ..engines.base import Evaluation
from ..inspection.importances import normalized
from ..tasks import Regression
from ..tasks.regression import output_of_moments
from ..trees import Forest, ForestSpec, GrowRequest, TreeSize
from ..trees.inner_nodes import feature_gains
from ..trees.packing import pack_forest, unpack_forest
from ..utils import Array, MemoryNeed, Seed, State, limits, read, require, take, to_host
from ..utils.arrays import to_input_device
from .decoding import TargetDecoder

logger = logging.getLogger(__name__)


class OutOfBag(NamedTuple):
    rows: NDArray[np.bool_]  # the samples that some tree left out
    output: NDArray[Any]  # for those, from those trees


@dataclass(frozen=True)
class ForestModel:
    bins: Bins
    forest: Forest
    decoder: TargetDecoder | None  # if it has continuous targets

    @classmethod
    def fit(
        cls, engine: Engine, spec: ForestSpec, X: Samples, all_targets: Targets, seed: Seed
    ) -> tuple[Self, OutOfBag | None]:
        """Samples of weight zero are left out. Out-of-bag outputs come only if `spec` asks."""
        targets = all_targets.nonzero_weight
        staged = engine.stage(take(X, all_targets.nonzero_rows))
        bins = Bins.of_table(engine, staged, seed.child("bins"))
        view = View.of_table(bins.transform(engine, staged), engine.upload)
        del staged  # the trees need the memory
        training = TrainingSet.build(targets, None, engine.upload)
        request = GrowRequest(view, training, spec, seed.child("trees"))
        with engine.progress.stage("Growing"):
            forest = next(engine.grow([request]))
        logger.info("Trained on %s by %s", engine.device, forest.trained_by)
        decoder = _calibrate(engine, view, targets, spec, seed) if targets.n_targets else None
        model = cls(bins, forest, decoder)
        if not spec.out_of_bag:
            return model, None
        return model, model._out_of_bag(engine, X, all_targets, engine.in_bag(request))

    def _out_of_bag(self, engine: Engine, X: Samples, targets: Targets, drawn: Array) -> OutOfBag:
        in_bag = np.zeros((len(X), drawn.shape[1]), np.uint32)
        in_bag[targets.nonzero_rows] = to_host(drawn)
        left_out = np.bitwise_count(in_bag).sum(axis=1) < len(self.forest)
        if not left_out.any():
            raise ValueError("oob_score needs more trees or samples: every tree drew every sample.")
        if not left_out.all():
            warnings.warn(
                "Some samples were drawn by every tree. Their out-of-bag values are NaN, and"
                " oob_score_ leaves them out. Raise n_estimators.",
                stacklevel=2,
            )
        what: Evaluation = "sum_classes" if targets.n_classes else "sum_targets"
        sums = to_host(self._evaluate(what, engine, X, engine.upload(in_bag)))[left_out]
        return OutOfBag(left_out, sums if targets.n_classes else output_of_moments(sums))

    def _evaluate(
        self, what: Evaluation, engine: Engine, X: Samples, in_bag: Array = None
    ) -> Array:
        view = View.of_table(self.bins.transform(engine, X), engine.upload)
        with engine.progress.stage("Predicting"):
            return engine.evaluate(what, self.forest, view, None, in_bag)

    def class_output(self, engine: Engine, X: Samples) -> Array:
        return self._evaluate("sum_classes", engine, X)

    def target_output(self, engine: Engine, X: Samples) -> Array:
        return output_of_moments(self._evaluate("sum_targets", engine, X))

    def apply(self, node_numbers: NDArray[Any], engine: Engine, X: Samples) -> Array:
        """Each sample's leaf in each tree, (n_samples, n_trees), as one of `node_numbers`."""
        indices = to_host(self._evaluate("find_leaves", engine, X))[:, 0]
        leaves = node_numbers[indices + self.forest.stored.node_starts[:-1]]
        return to_input_device(leaves.astype(np.intp), X)

    @property
    def n_classes(self) -> int:
        return self.forest.meta.n_classes

    def sample_bytes(self, n_values: int) -> int:
        """The working memory to predict one sample."""
        meta = self.forest.meta
        return n_values + _output_bytes(meta.n_classes, meta.n_targets)

    def importances(self, n_threads: int) -> NDArray[np.float64]:
        return normalized(feature_gains(self.forest, n_threads))

    def to_state(self) -> State:
        return {
            "n_classes": self.n_classes,
            "bins": self.bins.to_state(),
            "forest": pack_forest(self.forest),
            "decoder": self.decoder and self.decoder.to_state(),
        }

    @classmethod
    def from_state(cls, state: State, sample_shape: tuple[int, ...]) -> Self:
        (n_features,), n_classes = sample_shape, read(state, "n_classes", int)
        decoder = None if state["decoder"] is None else TargetDecoder.from_state(state["decoder"])
        require(int(decoder is None) <= n_classes <= limits.MAX_CLASSES, "classes")
        n_targets = decoder.task.width if decoder else 0
        forest = unpack_forest(state["forest"], n_features, n_classes, n_targets)
        return cls(Bins.from_state(state["bins"], n_features), forest, decoder)


def forest_needs(
    spec: ForestSpec, X: Samples, all_targets: Targets, engine: Engine
) -> Iterator[MemoryNeed]:
    """The working memory of `ForestModel.fit`."""
    targets = all_targets.nonzero_weight
    n_samples, n_features = len(targets), X.shape[1]
    output_bytes = _output_bytes(targets.n_classes, targets.n_targets)
    yield MemoryNeed(n_samples * n_features, "the binned samples")
    yield from binning_needs(X, n_samples, n_features)
    yield from FoldPlan(1).memory_needs(targets)
    yield tree_need(engine, TreeSize.of(spec, targets, n_samples, n_features), "max_samples")
    if targets.n_targets:
        yield MemoryNeed(3 * 4 * n_samples, "the calibration's folds")
        n_held_out = n_samples // defaults.CALIBRATION_FOLDS
        n_bytes = n_held_out * (n_features + output_bytes + 2 * 8)  # with its row's number, twice
        yield MemoryNeed(n_bytes, "the calibration", transient=True)
    if spec.out_of_bag:
        bit_bytes = 3 * 4 * math.ceil(spec.n_trees / 32)  # as drawn, for all of X, and uploaded
        n_bytes = len(X) * (n_features + 2 * output_bytes + bit_bytes)
        yield MemoryNeed(n_bytes, "oob_score", transient=True)


def _output_bytes(n_classes: int, n_targets: int) -> int:
    """Of one sample: the sums and their total, and the result."""
    return 16 + 16 * n_classes + Regression.entry_bytes[1] * n_targets


def _calibrate(
    engine: Engine, view: View, targets: Targets, spec: ForestSpec, seed: Seed
) -> TargetDecoder:
    """Measures the errors of a smaller forest on samples that it holds out, and then drops it."""
    task = Regression.fit(targets, seed)
    if len(targets) < 2:
        return TargetDecoder.fit(task, np.zeros((1, 1, targets.n_targets, 2)), targets)
    max_folds = defaults.CALIBRATION_FOLDS
    folds = to_host(stratified_folds(targets.strata, max_folds, seed.child("folds")))
    wanted = math.ceil(defaults.CALIBRATION_SAMPLES * max_folds / len(targets))
    n_folds = min(wanted, max_folds, len(targets))
    training = TrainingSet.build(targets, folds, engine.upload, n_folds)
    spec = replace(spec, n_trees=n_folds * min(spec.n_trees, defaults.CALIBRATION_TREES))
    with engine.progress.stage("Calibrating"):
        forest = next(engine.grow([GrowRequest(view, training, spec, seed.child("calibration"))]))
    rows = np.flatnonzero(folds < n_folds)
    held_out = View.of_table(take(view.codes, rows), engine.upload)
    output = task.evaluate(engine, forest, held_out, engine.upload(folds[rows]))
    return TargetDecoder.fit(task, output, targets[rows])
