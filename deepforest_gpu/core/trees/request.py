"""A forest to grow: its data, settings and seed, and the structs that tell them to the kernels."""

from functools import cache

import numpy as np
from numpy.typing import NDArray

from ... import _native
from .. import Array, Record, Seed, Upload, abi, address, check_limit, limits, record, to_host
from ..data import TrainingSet, View
from ..structs import struct
from .forest import ForestMeta
from .node_format import slots_per_split
from .spec import SPLITS, ForestSpec, TreeSize, feature_bits, rows_drawn

ALL_TREES = slice(None)


@cache
def _entropy_terms() -> NDArray[np.int32]:
    terms = np.empty(abi.NARROW_ROWS + 1, np.int32)
    _native.fill_entropy_terms(terms)
    return terms


class GrowRequest:
    """Asks for the trees in `tree_slice` of a forest. A tree is the same whichever slice it is in.

    `jobs` has a key, a fold and a count of rows for each of those trees, and `fold_starts` the
    first of them in each fold. Making a request checks the limits on size.
    """

    def __init__(
        self,
        view: View,
        training: TrainingSet,
        spec: ForestSpec,
        seed: Seed,
        tree_slice: slice = ALL_TREES,
    ) -> None:
        self.view, self.training, self.spec, self.seed = view, training, spec, seed
        targets = training.targets
        n_classes, n_targets = targets.n_classes, targets.n_targets
        self._terms: Array | None = None
        all_jobs = self._all_jobs()
        self.jobs = all_jobs[tree_slice]
        first, end, _ = tree_slice.indices(spec.n_trees)
        self.fold_starts = training.fold_starts(spec.n_trees).clip(first, end) - np.uint32(first)
        max_rows = int(all_jobs["n_rows"].max())
        self.size = TreeSize(spec, max_rows, view.n_features, n_classes, n_targets)
        if not training.shard.is_split:  # or else its trees will grow from the rows that fit
            self._check_limits()
        deviation = targets.quantizer.deviation / (1 + training.residuals) if n_targets else 0.0
        weight = self._target_weight() if n_targets else 0.0
        settings = spec.split, spec.entropy, spec.combine, deviation, weight
        self.meta = ForestMeta(view.n_features, n_classes, n_targets, *settings)

    def spec_record(self, upload: Upload) -> Record:
        """The kernels' TreeSpec. It points into arrays that this request keeps alive."""
        spec, meta = self.spec, self.meta
        criteria = abi.SQUARED_ERROR if meta.n_targets else 0
        if meta.n_classes:
            criteria |= abi.ENTROPY if spec.entropy else abi.GINI
        if criteria & abi.ENTROPY and self._terms is None:
            self._terms = upload(_entropy_terms())
        unreachable = limits.MAX_ROWS + 1
        return record(
            "TreeSpec",
            targets=address(self.training.fixed_values),
            entropy_terms=address(self._terms),
            n_features=meta.n_features,
            feature_bits=feature_bits(meta.n_features),
            n_classes=self.training.n_strata,
            n_targets=meta.n_targets,
            n_candidates=self.size.n_candidates,
            min_rows_leaf=min(spec.min_rows_leaf, unreachable),
            min_rows_split=min(max(spec.min_rows_split, 2 * spec.min_rows_leaf), unreachable),
            max_depth=min(spec.max_depth or unreachable, unreachable),
            shape=SPLITS.index(spec.split),
            criteria=criteria,
            random_thresholds=spec.kind != "random",
            bootstrap=spec.uses_bootstrap,
            min_gain=self._min_gain(),
            target_weight=meta.target_weight,
        )

    def _all_jobs(self) -> Record:
        spec, training = self.spec, self.training
        offered = training.fold_sizes * self.view.n_windows
        distinct, by_fold = np.unique(offered, return_inverse=True)
        n_rows = np.array([rows_drawn(spec, training.targets, size) for size in distinct.tolist()])
        jobs = np.zeros(spec.n_trees, struct("Job"))
        jobs["key"] = self.seed.keys(spec.n_trees)
        jobs["fold"] = np.arange(len(offered)).repeat(np.diff(training.fold_starts(spec.n_trees)))
        jobs["n_rows"] = n_rows[by_fold][jobs["fold"]]
        return jobs

    def _check_limits(self) -> None:
        size, spec = self.size, self.spec
        check_limit(size.n_features, limits.MAX_FEATURES, "features")
        check_limit(size.n_rows * spec.n_trees, limits.MAX_FOREST_ROWS, "rows in a forest's trees")
        nodes = size.n_rows * slots_per_split(spec.split)
        check_limit(nodes, limits.MAX_NODES, "nodes that a tree may need (draw fewer rows)")
        words = size.n_rows * (1 + 2 * size.n_targets)
        check_limit(words, limits.MAX_ENTRIES, "leaf values that a tree may need (draw fewer rows)")

    def _target_weight(self) -> float:
        """The impurity of one squared unit, such that all targets together start at 1.

        In a joint forest they start at the labels' impurity, times `target_weight`.
        """
        targets = self.training.targets
        impurity = 1.0
        if targets.labels is not None:
            counts = np.bincount(to_host(targets.labels), targets.weights)
            prior = counts[counts > 0] / counts.sum()
            impurity = -prior @ np.log2(prior) if self.spec.entropy else 1 - prior @ prior
            impurity = (impurity or 1.0) * self.spec.target_weight
        weight = impurity * ((1 + self.training.residuals) / targets.quantizer.deviation) ** 2
        return float(np.float32(np.clip(weight / targets.n_targets, 2.0**-100, 1)))

    def _min_gain(self) -> float:
        """`min_impurity_decrease` in the kernels' unit, which is rows times impurity."""
        gain = self.spec.min_gain * self.size.n_rows
        if gain and not self.meta.n_classes:
            quantizer = self.training.targets.quantizer
            gain /= float(np.mean((quantizer.units * quantizer.deviation) ** 2)) or 1.0
        return min(max(gain, 2.0**-99), 2.0**100) if gain else 0.0  # a GPU flushes subnormals
