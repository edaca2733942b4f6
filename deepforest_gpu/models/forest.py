"""A single fitted forest on a table."""

import logging
import math
import warnings
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from .. import defaults
from ..core import Array, MemoryNeed, Seed, State, limits, normalized, read, require, take, to_host
from ..core.arrays import to_input_device
from ..core.data import Bins, FoldPlan, Samples, Targets, TrainingSet, View, binning_needs
from ..core.trees import Forest, ForestSpec, GrowRequest, TreeSize, feature_gains
from ..core.trees.packing import pack_forest, unpack_forest
from ..engines import CpuEngine, Engine, Evaluation, Workload, reserve_memory, tree_need
from ..tasks import Regression
from ..tasks.regression import output_of_moments
from .multilabel import MultilabelDecoder
from .quantiles import CalibrationSamples, quantile_forest_bytes
from .ranges import Ranges
from .target_decoder import Predicted, TargetDecoder

logger = logging.getLogger(__name__)


class OutOfBag(NamedTuple):
    rows: NDArray[np.bool_]  # the samples that some tree left out
    output: NDArray[Any]  # for those, from those trees


@dataclass(frozen=True)
class ForestModel:
    bins: Bins
    forest: Forest
    decoder: TargetDecoder | None  # if it has continuous targets
    multilabel: MultilabelDecoder | None = None
    ranges: Ranges | None = None

    @classmethod
    def fit(
        cls,
        engine: Engine,
        spec: ForestSpec,
        X: Samples,
        all_targets: Targets,
        originals: NDArray[np.intp] | None,
        left_out: list[int],
        seed: Seed,
    ) -> tuple[Self, OutOfBag | None]:
        """Fits on the samples that have weight, and predicts them out of bag if `spec` asks.

        `originals` is each sample's first equal, if there are copies. No tree tests the columns
        that are `left_out`.
        """
        targets = all_targets.nonzero_weight
        reserve_memory(engine, _memory_needs(spec, X, all_targets, engine))
        staged = engine.binning.stage(take(X, all_targets.nonzero_rows))
        bins = Bins.of_table(engine, staged, seed.child("bins"))
        bins.edges[left_out] = np.inf  # so all their values get one code
        view = View.of_table(bins.transform(engine, staged), engine.upload)
        del staged  # the trees need the memory
        training = TrainingSet.build(targets, None, engine.upload)
        request = GrowRequest(view, training, spec, seed.child("trees"))
        with engine.progress.stage("Growing"):
            forest = next(engine.trainer.grow([request]))
        logger.info("Trained on %s by %s", engine.device, forest.trained_by)
        model = cls(bins, forest, None)
        if targets.is_multilabel:
            model = replace(model, multilabel=MultilabelDecoder(Regression.fit(targets, seed)))
        elif targets.n_targets:
            groups = None if originals is None else originals[all_targets.nonzero_rows]
            model = replace(model, decoder=_calibrate(engine, view, targets, groups, spec, seed))
        if not spec.out_of_bag:
            return model, None
        drawn = engine.forests.in_bag(request)
        return model, model._out_of_bag(engine, X, all_targets, originals, drawn)

    def _out_of_bag(
        self,
        engine: Engine,
        X: Samples,
        targets: Targets,
        originals: NDArray[np.intp] | None,
        drawn: Array,
    ) -> OutOfBag:
        in_bag = np.zeros((len(X), drawn.shape[1]), np.uint32)
        in_bag[targets.nonzero_rows] = to_host(drawn)
        if originals is not None:  # a tree that drew a copy has seen the sample
            np.bitwise_or.at(in_bag, originals, in_bag.copy())
            in_bag = in_bag[originals]
        left_out = np.bitwise_count(in_bag).sum(axis=1) < len(self.forest)
        if not left_out.any():
            raise ValueError("oob_score needs more trees or samples: every tree drew every sample.")
        if not left_out.all():
            warnings.warn(
                "Some samples, or copies of them, were drawn by every tree. Their out-of-bag values"
                " are NaN, and oob_score_ leaves them out. Raise n_estimators.",
                stacklevel=2,
            )
        what: Evaluation = "sum_classes" if targets.n_classes else "sum_targets"
        sums = self._evaluate(what, engine, self.view(engine, X), engine.upload(in_bag))
        sums = to_host(sums)[left_out]
        output = sums if targets.n_classes else output_of_moments(CpuEngine(1), sums)
        return OutOfBag(left_out, output)

    def view(self, engine: Engine, X: Samples) -> View:
        return View.of_table(self.bins.transform(engine, X), partial(engine.resident, owner=self))

    def _evaluate(
        self, what: Evaluation, engine: Engine, view: View, in_bag: Array = None
    ) -> Array:
        with engine.progress.stage("Predicting"):
            return engine.forests.evaluate(what, self.forest, view, in_bag)

    def class_output(self, engine: Engine, X: Samples) -> Array:
        if self.multilabel:
            return self.target_output(engine, X)
        return self._evaluate("sum_classes", engine, self.view(engine, X))

    def target_output(self, engine: Engine, X: Samples) -> Array:
        return self.predict(engine, X).output

    def predict(self, engine: Engine, X: Samples) -> Predicted:
        view = self.view(engine, X)
        moments = self._evaluate("sum_targets", engine, view)
        return Predicted(output_of_moments(engine, moments), view.codes)

    def apply(self, node_numbers: NDArray[Any], engine: Engine, X: Samples) -> Array:
        """Each sample's leaf in each tree, (n_samples, n_trees), as one of `node_numbers`."""
        indices = to_host(self._evaluate("find_leaves", engine, self.view(engine, X)))[:, 0]
        leaves = node_numbers[indices + self.forest.stored.node_starts[:-1]]
        return to_input_device(leaves.astype(np.intp), X)

    @property
    def n_classes(self) -> int:
        return self.forest.meta.n_targets if self.multilabel else self.forest.meta.n_classes

    @property
    def sample_seconds(self) -> float:
        return len(self.forest) * defaults.devices.WALK_SECONDS

    def sample_bytes(self, n_values: int) -> int:
        """The working memory to predict one sample."""
        meta = self.forest.meta
        return n_values + _output_bytes(meta.n_classes, meta.n_targets)

    def importances(self, n_threads: int) -> NDArray[np.float64]:
        return normalized(feature_gains(self.forest, n_threads))

    def to_state(self) -> State:
        return {
            "n_classes": self.forest.meta.n_classes,
            "bins": self.bins.to_state(),
            "forest": pack_forest(self.forest),
            "decoder": self.decoder and self.decoder.to_state(),
            "multilabel": self.multilabel and self.multilabel.to_state(),
            "ranges": self.ranges and self.ranges.to_state(),
        }

    @classmethod
    def from_state(cls, state: State, sample_shape: tuple[int, ...]) -> Self:
        (n_features,), n_classes = sample_shape, read(state, "n_classes", int)
        decoder = None
        if state["decoder"] is not None:
            decoder = TargetDecoder.from_state(state["decoder"], n_features)
        multilabel = MultilabelDecoder.from_state(state["multilabel"])
        n_targets = sum(one.task.width for one in (decoder, multilabel) if one)
        require(int(not n_targets) <= n_classes <= limits.MAX_CLASSES, "classes")
        require(not (multilabel and (decoder or n_classes)), "classes")
        forest = unpack_forest(state["forest"], n_features, n_classes, n_targets)
        ranges = Ranges.from_state(state["ranges"], n_features)
        return cls(Bins.from_state(state["bins"], n_features), forest, decoder, multilabel, ranges)


def forest_workload(spec: ForestSpec, X: Samples, all_targets: Targets) -> Workload:
    targets = all_targets.nonzero_weight
    return Workload.of_forest(TreeSize.of(spec, targets, len(targets), X.shape[1]), len(targets))


def _memory_needs(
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
    if targets.n_targets and not targets.is_multilabel:
        yield MemoryNeed(3 * 4 * n_samples, "the calibration's folds")
        n_held_out = n_samples * _calibration_folds(n_samples) // defaults.forests.CALIBRATION_FOLDS
        n_bytes = n_held_out * (n_features + output_bytes + 2 * 8)  # with its row's number, twice
        n_bytes += quantile_forest_bytes(engine, n_held_out, n_features)
        yield MemoryNeed(n_bytes, "the calibration", transient=True)
    if spec.out_of_bag:
        bit_bytes = 3 * 4 * math.ceil(spec.n_trees / 32)  # as drawn, for all of X, and uploaded
        n_bytes = len(X) * (n_features + 2 * output_bytes + bit_bytes)
        yield MemoryNeed(n_bytes, "oob_score", transient=True)


def _output_bytes(n_classes: int, n_targets: int) -> int:
    """Returns the bytes of one sample's sums, their total and the result."""
    return 16 + 16 * n_classes + Regression.entry_bytes[1] * n_targets


def _calibration_folds(n_samples: int) -> int:
    wanted = math.ceil(
        defaults.forests.CALIBRATION_SAMPLES * defaults.forests.CALIBRATION_FOLDS / n_samples
    )
    return min(wanted, defaults.forests.CALIBRATION_FOLDS, n_samples)


def _calibrate(
    engine: Engine,
    view: View,
    targets: Targets,
    groups: NDArray[np.intp] | None,
    spec: ForestSpec,
    seed: Seed,
) -> TargetDecoder:
    """Measures the errors of a smaller forest on samples that it holds out, and then drops it."""
    task, rows = Regression.fit(targets, seed), np.arange(len(targets))
    groups = None if groups is None else np.unique(groups, return_inverse=True)[1]
    held_out = Predicted(np.zeros((1, 1, targets.n_targets, 2)), view.codes)
    if len(targets) > 1:
        plan, n_folds = (
            FoldPlan(defaults.forests.CALIBRATION_FOLDS, groups),
            _calibration_folds(len(rows)),
        )
        folds = to_host(plan.draw(targets, seed.child("folds"), engine.upload))
        training = TrainingSet.build(targets, folds, engine.upload, n_folds)
        spec = replace(
            spec, n_trees=n_folds * min(spec.n_trees, defaults.forests.CALIBRATION_TREES)
        )
        with engine.progress.stage("Calibrating"):
            request = GrowRequest(view, training, spec, seed.child("calibration"))
            forest = next(engine.trainer.grow([request]))
        rows = np.flatnonzero(folds < n_folds)
        view = View.of_table(take(view.codes, rows), engine.upload)
        output = task.evaluate(engine, forest, view, engine.upload(folds[rows]))
        held_out = Predicted(output, view.codes)
        del forest, request, training
    samples = CalibrationSamples(view.n_features, targets.relative_weights, groups)
    seed = seed.child("quantiles")
    return TargetDecoder.fit(engine, task, held_out, samples, targets.y_columns, rows, seed)
