"""One forest to grow, worded for the kernels."""

from collections.abc import Callable
from functools import cache

import numpy as np
from numpy.typing import NDArray

from .. import _native
from .arrays import Form
from .limits import (
    MOST_ENTRIES,
    MOST_FEATURES,
    MOST_FOREST_ROWS,
    MOST_NODES,
    MOST_ROWS,
    check_limit,
)
from .placement import to_host
from .records import (
    ENTROPY,
    GINI,
    JOB,
    NARROW_ROWS,
    SQUARED_ERROR,
    TREE_SPEC,
    Array,
    Record,
    address,
    record,
)
from .seeds import Seed
from .size import TreeSize, rows_drawn
from .spec import SPLITS, ForestSpec, feature_bits
from .training import TrainingSet
from .view import View

ALL_TREES = slice(None)


@cache
def _entropy_terms() -> NDArray[np.int32]:
    terms = np.empty(NARROW_ROWS + 1, np.int32)
    _native.fill_entropy_terms(terms)
    return terms


class Order:
    """For a `share` of the forest's trees. The records point into arrays that this keeps alive."""

    def __init__(
        self,
        view: View,
        training: TrainingSet,
        spec: ForestSpec,
        seed: Seed,
        upload: Callable[[Array], Array],
        share: slice = ALL_TREES,
    ) -> None:
        self.view, self.training, self.spec = view, training, spec
        answers = self._answers = training.answers
        check_limit(view.n_features, MOST_FEATURES, "features")
        jobs, (first, end, _) = self._jobs(seed), share.indices(spec.n_trees)
        self.jobs, self.most_rows = jobs[share], int(jobs["n_rows"].max())
        self.fold_starts = training.fold_starts(spec.n_trees).clip(first, end) - np.uint32(first)
        self.size = TreeSize(
            spec, self.most_rows, view.n_features, answers.n_classes, answers.n_targets
        )
        check_limit(self.most_rows * spec.n_trees, MOST_FOREST_ROWS, "rows in a forest's trees")
        nodes = self.most_rows * (3 if spec.split == "quadratic" else 2)
        check_limit(nodes, MOST_NODES, "nodes that a tree may need (draw fewer rows)")
        entries = self.most_rows * (1 + 2 * answers.n_targets)
        check_limit(entries, MOST_ENTRIES, "leaf values that a tree may need (draw fewer rows)")

        self.criteria = SQUARED_ERROR if answers.n_targets else 0
        if answers.n_classes:
            self.criteria |= ENTROPY if spec.entropy else GINI
        self._terms = upload(_entropy_terms()) if self.criteria & ENTROPY else None
        self.form = Form(
            *(view.n_features, answers.n_classes, answers.n_targets),
            *(spec.split, spec.entropy, spec.combine),
            answers.scale.deviation / (1 + training.residuals) if answers.n_targets else 0.0,
            self._target_weight(),
        )

    def records(self) -> tuple[Record, Record, Record]:
        spec, form, unreachable = self.spec, self.form, MOST_ROWS + 1
        tree_spec = record(
            TREE_SPEC,
            *map(address, (self.training.targets, self._terms)),
            *(form.n_features, feature_bits(form.n_features)),
            *(self.training.n_strata, form.n_targets),
            self.size.n_candidates,
            min(spec.min_rows_leaf, unreachable),
            min(max(spec.min_rows_split, 2 * spec.min_rows_leaf), unreachable),
            min(spec.max_depth or unreachable, unreachable),
            *(SPLITS.index(spec.split), self.criteria, spec.kind != "random", spec.draws_again),
            *(self._min_gain(), form.target_weight),
        )
        return self.view.record(), self.training.record(), tree_spec

    def _jobs(self, seed: Seed) -> Record:
        """One job a tree, fold by fold."""
        spec, offers = self.spec, self.training.fold_sizes * self.view.n_windows
        jobs = np.zeros(spec.n_trees, JOB)
        jobs["key"] = seed.keys(spec.n_trees)
        by_fold = np.diff(self.training.fold_starts(spec.n_trees))
        jobs["fold"] = np.arange(len(offers)).repeat(by_fold)
        distinct, places = np.unique(offers, return_inverse=True)
        n_rows = np.array([rows_drawn(spec, self._answers, own) for own in distinct.tolist()])
        jobs["n_rows"] = n_rows[places][jobs["fold"]]
        return jobs

    def _target_weight(self) -> float:
        """All targets together start with an impurity of 1, or in a joint forest the labels'."""
        answers = self._answers
        if not answers.n_targets:
            return 0.0
        impurity = 1.0
        if answers.labels is not None:
            counts = np.bincount(to_host(answers.labels), answers.weights)
            shares = counts[counts > 0] / counts.sum()
            impurity = -shares @ np.log2(shares) if self.spec.entropy else 1 - shares @ shares
            impurity = (impurity or 1.0) * self.spec.target_weight
        weight = impurity * ((1 + self.training.residuals) / answers.scale.deviation) ** 2
        weight /= answers.n_targets
        return float(np.float32(np.clip(weight, 2.0**-100, 1)))

    def _min_gain(self) -> float:
        gain = self.spec.min_gain * self.most_rows
        if gain and not self.form.n_classes:
            scale = self._answers.scale
            gain /= float(np.mean((scale.units * scale.deviation) ** 2)) or 1.0
        return min(max(gain, 2.0**-99), 2.0**100) if gain else 0.0  # a GPU flushes subnormals
