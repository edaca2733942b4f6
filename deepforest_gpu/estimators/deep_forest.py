"""The deep forest: an optional scan, then a cascade."""

import math
from typing import Any, Self

import numpy as np
from sklearn.base import clone

from ..cascade.levels import Cascade, LevelInput, Stopping
from ..engines.base import Engine
from ..trees.binning import Bins
from ..trees.limits import MOST_FEATURES, check_limit
from ..trees.placement import beside
from ..trees.records import Array
from ..trees.seeds import Seed
from ..trees.spec import ForestSpec
from .classifier import VotingClassifier
from .inputs import Targets, all_or_nothing, check_training_data
from .scanner import MultiGrainedScanner
from .settings import (
    check_integer,
    check_kinds,
    check_margin,
    check_trees_and_folds,
    engine_for,
    root_seed,
)


class DeepForestClassifier(VotingClassifier):
    """A cascade of forests, as deep as the data rewards, on tables, sequences or images.

    Each level reads the features and the class vectors of the level before. A training sample's
    vector comes only from trees that never saw it. NaN is a missing value.

    Parameters
    ----------
    forests : list of str, default=("random", "random", "extra", "extra")
        The kind of each forest in a level; see `ForestClassifier`.
    n_trees : int, default=100
        Trees in each forest, in total over its folds.
    cv : int, default=5
        Stratified, shuffled folds; fewer if there are fewer samples.
    max_levels : int, default=20
    patience : int, default=2
        Growth stops after this many levels that are no better than the best.
    tol : float, default=0.0005
        A level is better only if its held-out accuracy is higher by more than this.
    scanner : "auto", None or MultiGrainedScanner, default="auto"
        "auto" scans 3-D and 4-D input only. None flattens samples instead. The cascade reads all
        grains side by side. A scanner runs on this estimator's `device`, `engine` and `n_jobs`,
        and takes its seed too unless it has its own.
    device, engine, n_jobs, random_state
        As in `ForestClassifier`.

    Attributes
    ----------
    n_levels_ : int
        The levels kept. The last is the best.
    level_scores_ : ndarray
        The held-out accuracy of every level grown. It runs high from the second level on, so it
        is no estimate of test accuracy.
    engines_ : list of list of str
        What trained each forest of each level kept: "native" or "cuml".
    scanner_ : MultiGrainedScanner or None
    classes_, device_, n_features_in_, feature_names_in_
        As in `ForestClassifier`.
    """

    def __init__(
        self,
        *,
        forests: Any = ("random", "random", "extra", "extra"),
        n_trees: int = 100,
        cv: int = 5,
        max_levels: int = 20,
        patience: int = 2,
        tol: float = 0.0005,
        scanner: Any = "auto",
        device: str = "auto",
        engine: str = "auto",
        n_jobs: int | None = -1,
        random_state: Any = None,
    ) -> None:
        self.forests = forests
        self.n_trees = n_trees
        self.cv = cv
        self.max_levels = max_levels
        self.patience = patience
        self.tol = tol
        self.scanner = scanner
        self.device = device
        self.engine = engine
        self.n_jobs = n_jobs
        self.random_state = random_state

    def fit(self, X: Any, y: Any) -> Self:
        """Scans X if it is to be scanned, and grows the cascade."""
        n_trees, n_folds = check_trees_and_folds(self.n_trees, self.cv)
        specs = [ForestSpec(kind, n_trees) for kind in check_kinds(self.forests)]
        stopping = Stopping(
            check_integer("max_levels", self.max_levels, 1),
            check_integer("patience", self.patience, 1),
            check_margin("tol", self.tol),
        )
        with all_or_nothing(self):
            X, targets = check_training_data(self, X, y, allow_nd=True, least_samples=2)
            self.classes_, self._n_forests = targets.classes, len(specs)
            self.scanner_ = self._plan_scanner(X, targets)
            n_inputs = self._n_features + len(specs) * len(self.classes_)
            check_limit(n_inputs, MOST_FEATURES, "features and class vector entries")
            seed = root_seed(self.random_state)
            engine = engine_for(self, X, specs + (self.scanner_._specs if self.scanner_ else []))
            with engine.active():
                rows = self._fit_input(engine, X, targets, seed)
                training = targets.in_folds(engine, n_folds, seed.child("folds"))
                self._cascade = Cascade.grow(
                    engine, rows, training, specs, stopping, seed.child("levels")
                )
            self.n_levels_ = len(self._cascade.levels)
            self.level_scores_ = np.array(self._cascade.scores)
            self.engines_ = [[trees.engine for trees in level] for level in self._cascade.levels]
            self.device_ = engine.device
        return self

    def _plan_scanner(self, X: Array, targets: Targets) -> MultiGrainedScanner | None:
        scanner: MultiGrainedScanner
        if isinstance(self.scanner, MultiGrainedScanner):
            scanner = clone(self.scanner)
        elif self.scanner is not None and self.scanner != "auto":
            raise ValueError(
                f"scanner must be 'auto', None or a MultiGrainedScanner, not {self.scanner!r}."
            )
        elif self.scanner is None or X.ndim == 2:
            return None
        else:
            scanner = MultiGrainedScanner()
        scanner.set_params(device=self.device, engine=self.engine, n_jobs=self.n_jobs)
        scanner._plan(X, targets)
        return scanner

    @property
    def _n_features(self) -> int:
        """What the cascade reads, before any class vectors."""
        return self.scanner_.n_features_out_ if self.scanner_ else math.prod(self._sample_shape)

    def _empty_input(self, engine: Engine, n_samples: int) -> LevelInput:
        return LevelInput(engine, n_samples, self._n_features, self._n_forests, len(self.classes_))

    def _fit_input(self, engine: Engine, X: Array, targets: Targets, seed: Seed) -> LevelInput:
        scanner = self.scanner_
        if scanner is None:
            self._bins = Bins.fit(engine, _as_table(X), seed.child("bins"))
            return self._new_input(engine, X)
        own_state = scanner.random_state
        scan_seed = seed.child("scan") if own_state is None else root_seed(own_state)
        canvas, folds = scanner._grow(engine, X, targets, scan_seed)
        rows = self._empty_input(engine, len(X))
        scanner._encode(engine, canvas, folds, rows.features)
        return rows

    def _new_input(self, engine: Engine, X: Array) -> LevelInput:
        rows = self._empty_input(engine, len(X))
        if self.scanner_ is None:
            rows.features[...] = engine.bin(_as_table(X), self._bins.edges)[:, 0]
        else:
            self.scanner_._encode(engine, self.scanner_._canvas(engine, X), None, rows.features)
        return rows

    def _votes(self, engine: Engine, X: Array) -> Array:
        return self._cascade.votes(self._new_input(engine, X))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.three_d_array = True
        return tags


def _as_table(X: Array) -> Array:
    with beside(X):
        return X.reshape(len(X), 1, -1)
