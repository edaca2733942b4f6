"""The deep forest: an optional scan, then a cascade."""

import math
from collections import deque
from collections.abc import Iterator
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import clone

from ..cascade.growth import Cascade, Judge, Stopping
from ..cascade.level import Vectors
from ..cascade.level_input import LevelInput
from ..engines.base import Engine
from ..scanning.geometry import Canvas
from ..trees.binning import Bins
from ..trees.limits import MOST_FEATURES, check_limit
from ..trees.placement import beside, to_host
from ..trees.records import Array
from ..trees.seeds import Seed
from ..trees.spec import ForestSpec
from .classifier import VotingClassifier
from .folds import FoldPlan, check_groups, plan_folds
from .inputs import (
    Targets,
    all_or_nothing,
    check_new_data,
    check_training_data,
    check_validation_data,
)
from .members import check_learner, check_members
from .scanner import MultiGrainedScanner
from .scoring import make_scorer
from .settings import check_choice, check_integer, check_margin, engine_for, root_seed


class DeepForestClassifier(VotingClassifier):
    """A cascade of forests, as deep as the data rewards, on tables, sequences or images.

    Each level reads the features and the class vectors of the level before. A training sample's
    vector comes only from trees that never saw it. NaN is a missing value.

    Parameters
    ----------
    forests : list, default=("random", "random", "extra", "extra")
        A level's members. Each is a kind (see `ForestClassifier`); a configured `ForestClassifier`,
        which brings its trees' settings and `n_estimators`; or any scikit-learn classifier, which
        is cloned for each fold and reads unbinned values on the host.
    n_trees : int, default=100
        Trees in each forest named by kind, in total over its folds.
    cv : int, splitter or list of splits, default=5
        A count gives stratified, shuffled folds, and fewer if there are fewer samples or groups.
        Otherwise the test folds must hold each sample once.
    max_levels : int, default=20
    patience : int, default=2
        Growth stops after this many levels that are no better than the best; with
        `grains="cycle"`, after this many rounds of the grains.
    tol : float, default=0.0005
        A level is better only if its score is higher by more than this.
    scoring : str, scorer or None, default=None
        What levels are scored by, as in scikit-learn. None is accuracy.
    stop_on : {"held_out", "training"}, default="held_out"
        Scores the held-out vectors, or the training samples as if they were new. `X_val` and
        `y_val`, if given to `fit`, are scored instead.
    scanner : "auto", "paper", None or MultiGrainedScanner, default="auto"
        "auto" scans 3-D and 4-D input only, and "paper" does so with `MultiGrainedScanner.paper()`.
        None flattens samples instead. A scanner runs on this estimator's `device`, `engine` and
        `n_jobs`, and takes its seed too unless it has its own.
    grains : {"concat", "cycle"}, default="concat"
        Whether a level reads all grains side by side, or one grain, in turn.
    final_estimator : classifier or None, default=None
        Learns from the last level's input and held-out vectors, in place of their mean. It is
        cloned for each fold.
    device, engine, n_jobs, random_state
        As in `ForestClassifier`.

    Attributes
    ----------
    n_levels_ : int
        The levels kept. The last is the best.
    level_scores_ : ndarray
        The score of every level grown. On held-out vectors it runs high from the second level on,
        so it is no estimate of test accuracy.
    diversity_ : ndarray of shape (levels grown, 3)
        On held-out vectors: a level's squared error, its members' mean squared error, and their
        mean ambiguity, which is the difference.
    engines_ : list of list of str
        What trained each member of each level kept: "native", "cuml" or a learner's class name.
    scanner_ : MultiGrainedScanner or None
    classes_, device_, n_features_in_, feature_names_in_
        As in `ForestClassifier`.
    """

    def __init__(
        self,
        *,
        forests: Any = ("random", "random", "extra", "extra"),
        n_trees: int = 100,
        cv: Any = 5,
        max_levels: int = 20,
        patience: int = 2,
        tol: float = 0.0005,
        scoring: Any = None,
        stop_on: str = "held_out",
        scanner: Any = "auto",
        grains: str = "concat",
        final_estimator: Any = None,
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
        self.scoring = scoring
        self.stop_on = stop_on
        self.scanner = scanner
        self.grains = grains
        self.final_estimator = final_estimator
        self.device = device
        self.engine = engine
        self.n_jobs = n_jobs
        self.random_state = random_state

    @classmethod
    def paper(cls, **overrides: Any) -> Self:
        """Zhou and Feng's recipe. For 2-D signals, pass `scanner=MultiGrainedScanner.paper()`."""
        forests = ("completely_random", "completely_random", "random", "random")
        recipe: dict[str, Any] = {"n_trees": 1500, "cv": 3, "scanner": "paper", "grains": "cycle"}
        recipe.update(forests=forests)
        return cls(**recipe | overrides)

    def fit(
        self, X: Any, y: Any, *, groups: Any = None, X_val: Any = None, y_val: Any = None
    ) -> Self:
        """Scans X if it is to be scanned, and grows the cascade.

        Samples of one group are never on both sides of a fold, in the scanner or the cascade.
        """
        stopping = Stopping(
            check_integer("max_levels", self.max_levels, 1),
            check_integer("patience", self.patience, 1),
            check_margin("tol", self.tol),
        )
        with all_or_nothing(self):
            X, targets = check_training_data(self, X, y, allow_nd=True, least_samples=2)
            groups, self.classes_ = check_groups(groups, len(X)), targets.classes
            folds = plan_folds(self.cv, X, targets, groups)
            members = check_members(self, len(X), folds.n_folds, ForestSpec)
            specs = [member for member in members if isinstance(member, ForestSpec)]
            self.scanner_ = self._own_scanner(X)
            scan_folds = self.scanner_._plan(X, targets, groups) if self.scanner_ else None
            self._plan_input(X, len(members), has_learners=len(specs) < len(members))
            X_judged, judged, scorer = self._plan_judge(X, targets, X_val, y_val)
            seed = root_seed(self.random_state)
            engine = engine_for(self, X, specs + (self.scanner_._specs if self.scanner_ else []))
            with engine.active():
                rows, judge = self._fit_input(engine, X, targets, scan_folds, seed), Judge(scorer)
                if X_judged is not None:
                    judge = Judge(scorer, self._new_input(engine, X_judged), engine.upload(judged))
                training = folds.training_set(engine, targets, seed.child("folds"))
                self._cascade = Cascade.grow(
                    rows,
                    training,
                    members,
                    self.final_estimator,
                    stopping,
                    judge,
                    seed.child("levels"),
                )
            self.n_levels_ = len(self._cascade.levels)
            self.level_scores_ = np.array(self._cascade.scores)
            self.diversity_ = np.array(self._cascade.errors)
            self.engines_ = [level.engines for level in self._cascade.levels]
            self.device_ = engine.device
        return self

    def staged_predict_proba(self, X: Any) -> Iterator[Array]:
        """Yields the probabilities of each level kept, and then a `final_estimator`'s."""
        X = check_new_data(self, X)
        engine = engine_for(self, X)
        # All are made first, so that the caller's code never runs on our card and allocator.
        with engine.active():
            stages = self._cascade.stages(self._new_input(engine, X))
            return iter([self._shares(vectors.votes, X) for vectors in stages])

    def staged_predict(self, X: Any) -> Iterator[Array]:
        """Yields the labels of each level kept, and then a `final_estimator`'s."""
        return map(self._labels, self.staged_predict_proba(X))

    def class_vectors(self, X: Any) -> Array:
        """The last level's vectors, of shape (n_samples, n_members, n_classes)."""
        X = check_new_data(self, X)
        engine = engine_for(self, X)
        with engine.active():
            member_sums = self._last_stage(engine, X).member_sums
            return self._shares(engine.arrays.concatenate(member_sums, axis=1), X)

    def _votes(self, engine: Engine, X: Array) -> Array:
        return self._last_stage(engine, X).votes

    def _last_stage(self, engine: Engine, X: Array) -> Vectors:
        return deque(self._cascade.stages(self._new_input(engine, X)), maxlen=1)[0]

    def _own_scanner(self, X: Array) -> MultiGrainedScanner | None:
        scanner: MultiGrainedScanner
        if isinstance(self.scanner, MultiGrainedScanner):
            scanner = clone(self.scanner)
        elif self.scanner not in (None, "auto", "paper"):
            raise ValueError(
                "scanner must be 'auto', 'paper', None or a MultiGrainedScanner,"
                f" not {self.scanner!r}."
            )
        elif self.scanner is None or X.ndim == 2:
            return None
        else:
            scanner = (
                MultiGrainedScanner.paper() if self.scanner == "paper" else MultiGrainedScanner()
            )
        scanner.set_params(device=self.device, engine=self.engine, n_jobs=self.n_jobs)
        return scanner

    def _plan_input(self, X: Array, n_members: int, has_learners: bool) -> None:
        widths = self.scanner_._grain_widths if self.scanner_ else [math.prod(X.shape[1:])]
        cycled = check_choice("grains", self.grains, ("concat", "cycle")) == "cycle"
        self._block_widths = widths if cycled else [sum(widths)]
        self._tail_width = n_members * len(self.classes_)
        check_limit(sum(widths) + self._tail_width, MOST_FEATURES, "features and vector entries")
        if self.final_estimator is not None:
            check_learner("final_estimator", self.final_estimator)
        needs_values = has_learners or self.final_estimator is not None
        self._value_type = np.result_type(X.dtype, np.float32) if needs_values else None

    def _plan_judge(
        self, X: Array, targets: Targets, X_val: Any, y_val: Any
    ) -> tuple[Array | None, Array, Any]:
        """The samples to score, or None for the held-out vectors; their labels; and the scorer."""
        on_training = check_choice("stop_on", self.stop_on, ("held_out", "training")) == "training"
        X_judged, labels = X if on_training else None, targets.labels
        y: NDArray[Any] | None = None
        if X_val is not None or y_val is not None:
            X_judged, y, labels = check_validation_data(self, X_val, y_val, self.classes_)
        if self.scoring is None:
            return X_judged, labels, None
        y = self.classes_[to_host(labels)] if y is None else y
        return X_judged, labels, make_scorer(self.scoring, self.classes_, y)

    def _fit_input(
        self, engine: Engine, X: Array, targets: Targets, scan_folds: FoldPlan | None, seed: Seed
    ) -> LevelInput:
        scanner = self.scanner_
        if scanner is None or scan_folds is None:
            self._bins = Bins.fit(engine, _as_table(X), seed.child("bins"))
            return self._new_input(engine, X)
        own_state = scanner.random_state
        scan_seed = seed.child("scan") if own_state is None else root_seed(own_state)
        canvas, folds = scanner._grow(engine, X, targets, scan_folds, scan_seed)
        return self._scanned_input(engine, len(X), canvas, folds)

    def _new_input(self, engine: Engine, X: Array) -> LevelInput:
        if self.scanner_ is not None:
            return self._scanned_input(engine, len(X), self.scanner_._canvas(engine, X), None)
        rows, table = self._empty_input(engine, len(X)), _as_table(X)
        rows.write_table(table[:, 0], engine.bin(table, self._bins.edges)[:, 0])
        return rows

    def _scanned_input(
        self, engine: Engine, n_samples: int, canvas: Canvas, folds: Array | None
    ) -> LevelInput:
        assert self.scanner_ is not None
        rows = self._empty_input(engine, n_samples)
        for place, sums in self.scanner_._scan.pooled_sums(engine, canvas, folds):
            rows.write_vectors(place, sums)
        return rows

    def _empty_input(self, engine: Engine, n_samples: int) -> LevelInput:
        return LevelInput(engine, n_samples, self._block_widths, self._tail_width, self._value_type)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.three_d_array = True
        return tags


def _as_table(X: Array) -> Array:
    with beside(X):
        return X.reshape(len(X), 1, -1)
