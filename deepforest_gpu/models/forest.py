"""A single fitted forest on a table."""

import logging
import math
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from .. import defaults
from ..core import (
    Array,
    FittedParts,
    Floats,
    MemoryNeed,
    Seed,
    State,
    limits,
    normalized,
    read,
    require,
    take,
    to_host,
)
from ..core.arrays import to_input_device
from ..core.data import (
    Bins,
    FoldPlan,
    Samples,
    Shard,
    Targets,
    TrainingSet,
    View,
    binning_needs,
    own_samples,
    shard_of,
    share_of,
)
from ..core.trees import Forest, ForestSpec, GrowRequest, TreeSize, feature_gains
from ..core.trees.packing import pack_forest, unpack_forest
from ..encoders.sparse import Placing, SparseEncoder, SparsePlan, SparseRows, write_zeros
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
    sparse: SparseEncoder | None = None  # whose chosen columns come before those of the bins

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
        sparse: SparsePlan | None = None,
        stage: Callable[[Samples], Samples] | None = None,
    ) -> tuple[Self, OutOfBag | None]:
        """Fits on the samples that have weight, and predicts them out of bag if `spec` asks.

        `originals` is each sample's first equal, if there are copies. No tree tests the columns
        that are `left_out`. `stage` stands in for `Binning.stage`.
        """
        targets, rows = all_targets.nonzero_weight, all_targets.nonzero_rows
        reserve_memory(engine, _memory_needs(spec, X, all_targets, sparse, engine))
        table, matrix = sparse.columns.split(take(X, rows)) if sparse else (take(X, rows), None)
        table = (stage or engine.binning.stage)(table)
        bins = Bins.of_table(engine, table, seed.child("bins"))
        places = np.searchsorted(sparse.columns.table, left_out) if sparse else left_out
        bins.edges[places] = np.inf  # so all their values get one code
        shard, encoder = shard_of(table), None
        codes = bins.transform(engine, own_samples(table))
        del table  # the trees need the memory
        groups = None if originals is None else originals[rows]
        folded = _FoldedForest(engine, spec, targets, groups, codes, sparse, matrix, seed, shard)
        if sparse:
            encoder = sparse.fit(engine, matrix, targets, None, FittedParts()).encoder
            codes = _beside_chosen(engine, encoder, matrix, codes)
        view = View.of_table(codes, engine.upload)
        training = TrainingSet.build(targets, None, engine.upload, shard=shard)
        request = GrowRequest(view, training, spec, seed.child("trees"))
        with engine.progress.stage("Growing"):
            forest = next(engine.trainer.grow([request]))
        logger.info("Trained on %s by %s", engine.device, forest.trained_by)
        model = cls(bins, forest, None, sparse=encoder)
        if targets.is_multilabel:
            model = replace(model, multilabel=MultilabelDecoder(Regression.fit(targets, seed)))
        elif targets.n_targets:
            model = replace(model, decoder=_calibrate(folded, codes))
        if not spec.out_of_bag:
            return model, None
        if sparse and sparse.n_chosen < sparse.columns.width:
            return model, model._held_out(folded, X, all_targets)
        drawn = engine.forests.in_bag(request)
        return model, model._out_of_bag(engine, X, all_targets, originals, drawn)

    def _held_out(self, folded: "_FoldedForest", X: Samples, targets: Targets) -> OutOfBag:
        """Stands in for `_out_of_bag`, where every sample has helped to choose the columns."""
        if len(folded.targets) < 2:
            raise ValueError("oob_score needs more trees or samples: every tree drew every sample.")
        engine, n_folds = folded.engine, defaults.forests.CALIBRATION_FOLDS
        what: Evaluation = "sum_classes" if targets.n_classes else "sum_targets"
        _, held_out = folded.evaluate(what, n_folds, -(-len(self.forest) // n_folds), "Scoring")
        sums = to_host(self._evaluate(what, engine, self.view(engine, X)))
        sums[targets.nonzero_rows] = to_host(held_out)  # no tree has seen the others
        output = sums if targets.n_classes else output_of_moments(CpuEngine(1), sums)
        return OutOfBag(np.ones(len(X), bool), output)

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
        table, matrix = self.sparse.columns.split(X) if self.sparse else (X, None)
        codes = self.bins.transform(engine, table)
        codes = _beside_chosen(engine, self.sparse, matrix, codes) if self.sparse else codes
        return View.of_table(codes, partial(engine.resident, owner=self))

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
        return meta.n_features + _output_bytes(meta.n_classes, meta.n_targets)

    def importances(self, n_threads: int, placing: Placing | None = None) -> NDArray[np.float64]:
        placing = placing or (self.sparse.columns.placing if self.sparse else None)
        return self.to_columns(normalized(feature_gains(self.forest, n_threads)), placing)

    def to_columns(self, values: Floats, placing: Placing | None) -> Floats:
        """Takes values of the features, on the last axis, to the places of any sparse columns."""
        if not (self.sparse and placing):
            return values
        of_chosen, of_table = np.split(values, [len(self.sparse.chosen)], axis=-1)
        return self.sparse.placed(of_chosen, of_table, placing)

    def to_state(self) -> State:
        return {
            "n_classes": self.forest.meta.n_classes,
            "bins": self.bins.to_state(),
            "forest": pack_forest(self.forest),
            "decoder": self.decoder and self.decoder.to_state(),
            "multilabel": self.multilabel and self.multilabel.to_state(),
            "ranges": self.ranges and self.ranges.to_state(),
        } | ({"sparse": self.sparse.to_state()} if self.sparse else {})

    @classmethod
    def from_state(cls, state: State, sample_shape: tuple[int, ...]) -> Self:
        (n_columns,), n_classes = sample_shape, read(state, "n_classes", int)
        sparse = SparseEncoder.from_state(state["sparse"], n_columns) if "sparse" in state else None
        bins = Bins.from_state(state["bins"], len(sparse.columns.table) if sparse else n_columns)
        n_features = len(bins.edges) + (len(sparse.chosen) if sparse else 0)
        decoder = None
        if state["decoder"] is not None:
            decoder = TargetDecoder.from_state(state["decoder"], n_features)
        multilabel = MultilabelDecoder.from_state(state["multilabel"])
        n_targets = sum(one.task.width for one in (decoder, multilabel) if one)
        require(int(not n_targets) <= n_classes <= limits.MAX_CLASSES, "classes")
        require(not (multilabel and (decoder or n_classes)), "classes")
        forest = unpack_forest(state["forest"], n_features, n_classes, n_targets)
        ranges = Ranges.from_state(state["ranges"], n_columns)
        return cls(bins, forest, decoder, multilabel, ranges, sparse)


def count_features(X: Samples, sparse: SparsePlan | None) -> int:
    return sparse.n_chosen + len(sparse.columns.table) if sparse else X.shape[1]


def forest_workload(spec: ForestSpec, n_features: int, all_targets: Targets) -> Workload:
    targets = all_targets.nonzero_weight
    return Workload.of_forest(TreeSize.of(spec, targets, len(targets), n_features), len(targets))


def _memory_needs(
    spec: ForestSpec, X: Samples, all_targets: Targets, sparse: SparsePlan | None, engine: Engine
) -> Iterator[MemoryNeed]:
    """The working memory of `ForestModel.fit`."""
    targets = share_of(X, all_targets.nonzero_weight)
    n_samples, n_features = len(targets), count_features(X, sparse)
    output_bytes = _output_bytes(targets.n_classes, targets.n_targets)
    yield MemoryNeed(n_samples * n_features, "the binned samples")
    if sparse:
        X = sparse.columns.split(X[:1])[0]
        yield from sparse.memory_needs(targets, defaults.forests.CALIBRATION_FOLDS)
        yield MemoryNeed(n_samples * (n_features + X.shape[1]), "the codes of held-out samples")
    yield from binning_needs(X, n_samples, X.shape[1])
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
        n_bytes = len(all_targets) * (n_features + 2 * output_bytes + bit_bytes)
        yield MemoryNeed(n_bytes, "oob_score", transient=True)


def _output_bytes(n_classes: int, n_targets: int) -> int:
    """Returns the bytes of one sample's sums, their total and the result."""
    return 16 + 16 * n_classes + Regression.entry_bytes[1] * n_targets


def _calibration_folds(n_samples: int) -> int:
    wanted = math.ceil(
        defaults.forests.CALIBRATION_SAMPLES * defaults.forests.CALIBRATION_FOLDS / n_samples
    )
    return min(wanted, defaults.forests.CALIBRATION_FOLDS, n_samples)


def _beside_chosen(
    engine: Engine, encoder: SparseEncoder, matrix: Any, table: Array, n_blank: int = 0
) -> Array:
    """The codes of a sparse matrix's chosen columns, then the table's, and then any blank ones."""
    first, last = len(encoder.chosen), len(encoder.chosen) + table.shape[1]
    codes = engine.arrays.empty((len(table), last + n_blank), np.uint8)
    encoder.write_codes(engine, SparseRows.of(engine, matrix), codes[:, :first])
    engine.copy(table, codes[:, first:last])
    write_zeros(engine, codes[:, last:])
    return codes


@dataclass(frozen=True)
class _FoldedForest:
    """A further forest, which predicts samples that it holds out by folds, and is then dropped."""

    engine: Engine
    spec: ForestSpec
    targets: Targets  # of the samples that have weight
    originals: NDArray[np.intp] | None  # each one's first equal, if there are copies
    table: Array  # the codes of the columns that are binned
    sparse: SparsePlan | None
    matrix: Any  # the sparse columns, among which each fold chooses for itself
    seed: Seed
    shard: Shard  # of the table

    @property
    def groups(self) -> NDArray[np.intp] | None:
        return None if self.originals is None else np.unique(self.originals, return_inverse=True)[1]

    def evaluate(
        self, what: Evaluation, n_folds: int, fold_trees: int, stage: str
    ) -> tuple[NDArray[np.intp], Array]:
        """Returns the samples of the first `n_folds` folds, and the sums of the shard's own."""
        engine, targets, seed = self.engine, self.targets, self.seed
        plan = FoldPlan(defaults.forests.CALIBRATION_FOLDS, self.groups)
        folds = to_host(plan.draw(targets, seed.child("folds"), engine.upload))
        n_folds = min(n_folds, len(targets))
        training, view = (
            TrainingSet.build(targets, folds, engine.upload, n_folds, self.shard),
            self._view(folds),
        )
        spec = replace(self.spec, n_trees=n_folds * fold_trees)
        with engine.progress.stage(stage):
            request = GrowRequest(view, training, spec, seed.child("calibration"))
            forest = next(engine.trainer.grow([request]))
        rows = np.flatnonzero(folds < n_folds)
        own = self.shard.local(rows)
        view = View.of_table(take(view.codes, own), engine.upload, np.arange(view.n_features))
        own_folds = engine.upload(folds[self.shard.own][own])
        return rows, engine.forests.evaluate(what, forest, view, own_folds)

    def _view(self, folds: NDArray[np.uint32]) -> View:
        engine = self.engine
        if self.sparse is None:
            return View.of_table(self.table, engine.upload)
        chosen = self.sparse.fit(engine, self.matrix, self.targets, folds, FittedParts())
        codes = _beside_chosen(engine, chosen.encoder, self.matrix, self.table, n_blank=1)
        blank = codes.shape[1] - 1
        by_fold = np.tile(np.arange(blank, dtype=np.int32), (defaults.forests.CALIBRATION_FOLDS, 1))
        if (is_chosen := chosen.is_chosen) is not None:
            by_fold[: len(is_chosen), : is_chosen.shape[1]][~is_chosen] = blank
        view = View.of_table(codes, engine.upload, np.arange(blank))
        return replace(view, fold_offsets=engine.upload(by_fold))


def _calibrate(folded: _FoldedForest, codes: Array) -> TargetDecoder:
    """Measures the errors of a smaller forest on the samples that it holds out."""
    engine, targets, n_features = folded.engine, folded.targets, codes.shape[1]
    task, rows = Regression.fit(targets, folded.seed), np.arange(len(targets))
    held_out = Predicted(np.zeros((1, 1, targets.n_targets, 2)), codes)
    if len(targets) > 1:
        n_trees = min(folded.spec.n_trees, defaults.forests.CALIBRATION_TREES)
        n_folds = _calibration_folds(len(rows))
        rows, moments = folded.evaluate("sum_targets", n_folds, n_trees, "Calibrating")
        held_out = Predicted(
            output_of_moments(engine, moments), take(codes, folded.shard.local(rows))
        )
        del moments
    samples = CalibrationSamples(n_features, targets.relative_weights, folded.groups)
    seed = folded.seed.child("quantiles")
    return TargetDecoder.fit(
        engine, task, held_out, samples, targets.y_columns, rows, seed, folded.shard[rows]
    )
