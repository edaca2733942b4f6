"""What the deep forests share: an optional scan, then a cascade."""

import math
from collections.abc import Callable, Iterator
from functools import partial
from operator import attrgetter
from os import PathLike
from typing import Any, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray
from sklearn.base import clone
from sklearn.utils.validation import check_is_fitted

from ..cascade.growth import Cascade, Judge, Stopping
from ..cascade.level import Vectors
from ..cascade.level_input import LevelInput
from ..cascade.recipe import USUAL_KINDS, Recipe
from ..engines.base import Engine, Grower
from ..inspection.importances import of_cascade
from ..scanning.canvas import Canvas
from ..storage.checkpoint import Checkpoint
from ..tasks.base import Task
from ..tasks.regression import Regression
from ..trees.answers import Answers
from ..trees.binning import Bins
from ..trees.inner_nodes import RELATIVES
from ..trees.limits import MOST_FEATURES, check_limit
from ..trees.partitioned import Partitioned
from ..trees.placement import take
from ..trees.records import Array
from ..trees.seeds import Seed
from ..trees.size import TreeSize
from ..trees.spec import ForestSpec
from . import memory
from .answers import check_validation_answers
from .base import Estimator
from .folds import FoldPlan, check_groups, plan_folds
from .gpu_inputs import like_input
from .identity import identify_fit
from .inputs import check_like_training_data
from .members import check_learner, check_members
from .memory import Need
from .reading import Results
from .scanner import MultiGrainedScanner
from .scoring import make_scorer
from .settings import (
    check_choice,
    check_integer,
    check_margin,
    is_integer,
    is_list,
    is_word,
    root_seed,
)

Decode: TypeAlias = Callable[[Any, Engine, Array, Array], Array]  # (model, engine, vote, X)


class DeepForest(Estimator):
    forests: Any
    n_trees: int
    cv: Any
    max_levels: int
    patience: int
    tol: float
    scoring: Any
    stop_on: str
    scanner: Any
    grains: str
    class_vector: Any
    final_estimator: Any
    checkpoint: str | PathLike[str] | None

    @classmethod
    def paper(cls, **overrides: Any) -> Self:
        """Zhou and Feng's recipe. For 2-D signals, pass `scanner=MultiGrainedScanner.paper()`."""
        forests = ("completely_random", "completely_random", "random", "random")
        recipe: dict[str, Any] = {"n_trees": 1500, "cv": 3, "scanner": "paper", "grains": "cycle"}
        recipe.update(forests=forests)
        return cls(**recipe | overrides)

    def class_vectors(self, X: Any) -> Array:
        """The last level's vectors, of shape (n_samples, n_vectors, n_classes or n_targets).

        Each member has one, followed by its parents' and its siblings' if `class_vector` has those.
        """
        check_is_fitted(self)
        return self._read(X, DeepForest._read_vectors, 24 * self._tail_width)[0]

    def _read_vectors(self, engine: Engine, X: Array) -> Results:
        outputs = engine.arrays.concatenate(self._last_stage(engine, X).passed_on, axis=1)
        return (like_input(self._task.vectors(engine, outputs), X),)

    def _sample_bytes(self) -> int:
        kept, making = (self._task.width * own for own in self._task.entry_bytes)
        vectors = self._tail_width * self._task.entry_bytes[0] + 2 * kept + making
        scan = self.scanner_._sample_bytes() if self.scanner_ else sum(self._block_widths)
        return self._input_bytes() + scan + vectors

    def _input_bytes(self) -> int:
        """One sample's codes; and for learners its values, and two copies while they read."""
        unbinned = 0 if self._value_type is None else 3 * np.dtype(self._value_type).itemsize
        return (sum(self._block_widths) + self._tail_width) * (1 + unbinned)

    def _needs(
        self,
        engine: Engine,
        X: Array,
        given: Answers,
        recipe: Recipe,
        plans: tuple[FoldPlan, FoldPlan | None],
        n_judged: int,
    ) -> Iterator[Need]:
        (folds, scan_folds), answers, scanner = plans, given.weighted, self.scanner_
        n_samples, n_features = len(X) + n_judged, max(self._block_widths) + self._tail_width
        sent = 0 if self.client is None else self._tail_width
        lower = "the number of samples" + " or of cells" * (scanner is not None)
        yield Need(n_samples * (self._input_bytes() + sent), "the levels' input", lower)
        n_columns = scanner._n_channels if scanner else sum(self._block_widths)
        yield from memory.for_input(X, n_columns, len(X) < len(given))
        yield from memory.for_training(answers, folds.n_folds)
        yield from memory.for_vectors(self._task, n_samples, recipe.n_vectors)
        specs, n_rows = dict.fromkeys([*recipe.specs, *recipe.rival]), folds.most_trained(len(X))
        sizes = [TreeSize.of(spec, answers, n_rows, n_features) for spec in specs]
        yield from memory.for_trees(engine, sizes, "max_samples, of forests that you configure")
        if scanner is not None and scan_folds is not None:
            yield from scanner._needs(engine, X, answers, scan_folds, n_judged)

    def _seed(self) -> Seed:
        """A fit with no seed of its own goes on with its checkpoint's."""
        seed = root_seed(self.random_state)
        if self.checkpoint is None or is_integer(self.random_state):
            return seed
        return Checkpoint(self.checkpoint).seed() or seed

    def _grow(
        self,
        X: Array,
        given: Answers,
        task: Task,
        groups: Any,
        validation: tuple[Array, Answers] | None,
        seed: Seed,
    ) -> Array:
        """Returns the held-out output of the samples that have weight."""
        stopping = Stopping(
            check_integer("max_levels", self.max_levels, 1),
            check_integer("patience", self.patience, 1),
            check_margin("tol", self.tol),
        )
        groups = check_groups(groups, len(X))
        folds = plan_folds(self.cv, X, given, groups)
        recipe = self._recipe(given, folds.n_folds)
        self._task, self.scanner_ = task, self._own_scanner(X, given)
        scan_folds = self.scanner_._plan(X, given, task, groups) if self.scanner_ else None
        whole, X, answers = (X, given), take(X, given.weighted_rows), given.weighted
        self._plan_input(X, recipe, answers)
        on_training = check_choice("stop_on", self.stop_on, ("held_out", "training")) == "training"
        X_judged, judged = validation or (X if on_training else None, answers)
        scorer = None if self.scoring is None else make_scorer(self.scoring, task, judged)
        specs = recipe.specs + (self.scanner_._specs if self.scanner_ else [])
        with self._running(X, specs) as engine:
            n_judged = 0 if X_judged is None else len(X_judged)
            needs = self._needs(engine, X, given, recipe, (folds, scan_folds), n_judged)
            memory.allot(engine, self.memory_limit, needs)
            grow: Grower = engine.grow_forests
            if self.checkpoint is not None:
                fit = identify_fit(self, whole, validation, (folds, scan_folds))
                grow = Checkpoint(self.checkpoint).resuming(fit, seed, grow)
            rows, judge = self._fit_input(engine, grow, X, answers, scan_folds, seed), Judge(scorer)
            if X_judged is not None:
                own_data = self._new_input(engine, X_judged), task.marker(engine, judged)
                judge = Judge(scorer, own_data)
            training = folds.training_set(engine, answers, seed.child("folds"))
            self._cascade, held_out = Cascade.grow(
                grow, rows, training, recipe, stopping, judge, seed.child("levels")
            )
        self.device_ = engine.device
        return held_out

    def _describe(self) -> None:
        super()._describe()
        self.n_levels_ = len(self._cascade.levels)
        self.level_scores_ = np.array(self._cascade.scores)
        self.diversity_ = np.array(self._cascade.errors)
        self.engines_ = [level.engines for level in self._cascade.levels]

    def _importances(self, n_threads: int) -> NDArray[np.float64]:
        adds_up = isinstance(self._task, Regression)
        own = of_cascade(self._cascade, self._block_widths, self._task.width, adds_up, n_threads)
        return own if self.scanner_ is None else self.scanner_._traced(own, n_threads)

    def _staged(self, X: Any, decode: Decode) -> Iterator[Array]:
        # All are made first, so that the caller's code never runs on our card and allocator.
        check_is_fitted(self)
        results = 8 * self._task.width * (self.n_levels_ + 1)
        return iter(self._read(X, partial(DeepForest._read_stages, decode=decode), results))

    def _read_stages(self, engine: Engine, X: Array, decode: Decode) -> Results:
        votes = map(attrgetter("vote"), self._cascade.stages(self._new_input(engine, X)))
        return tuple(decode(self, engine, vote, X) for vote in votes)

    def _last_stage(self, engine: Engine, X: Array) -> Vectors:
        return self._cascade.last_stage(self._new_input(engine, X))

    def _recipe(self, answers: Answers, n_folds: int) -> Recipe:
        parts = [self.class_vector] if isinstance(self.class_vector, str) else self.class_vector
        if not is_list(parts) or "leaf" not in parts:
            raise ValueError(f"class_vector must be a list that holds 'leaf', not {parts!r}.")
        for part in parts:
            check_choice("Each of class_vector", part, ("leaf", *RELATIVES))
        if self.final_estimator is not None:
            check_learner("final_estimator", self.final_estimator, answers)
        automatic = is_word(self.forests, "auto")
        forests = USUAL_KINDS if automatic else self.forests
        members = check_members(forests, self.n_trees, answers, n_folds, self._forest_of_kind)
        recipe = Recipe(
            members, [name for name in RELATIVES if name in parts], self.final_estimator
        )
        return recipe.adaptive(len(answers.weighted)) if automatic and answers.n_classes else recipe

    @staticmethod
    def _forest_of_kind(kind: str, n_trees: int) -> ForestSpec:
        return ForestSpec(kind, n_trees)

    def _own_scanner(self, X: Array, answers: Answers) -> MultiGrainedScanner | None:
        scanner: MultiGrainedScanner
        task = "classification" if answers.n_classes else "regression"
        if isinstance(self.scanner, MultiGrainedScanner):
            scanner = clone(self.scanner)
        elif self.scanner not in (None, "auto", "paper"):
            raise ValueError(
                "scanner must be 'auto', 'paper', None or a MultiGrainedScanner,"
                f" not {self.scanner!r}."
            )
        elif self.scanner is None or X.ndim == 2:
            return None
        elif self.scanner == "paper":
            scanner = MultiGrainedScanner.paper(task=task)
        else:
            scanner = MultiGrainedScanner()
        shared = "device", "engine", "n_jobs", "memory_limit", "client"
        scanner.set_params(task=task, **{name: getattr(self, name) for name in shared})
        return scanner

    def _plan_input(self, X: Array, recipe: Recipe, answers: Answers) -> None:
        widths = self.scanner_._grain_widths if self.scanner_ else [math.prod(X.shape[1:])]
        cycled = check_choice("grains", self.grains, ("concat", "cycle")) == "cycle"
        self._block_widths = widths if cycled else [sum(widths)]
        self._tail_width = recipe.n_vectors * self._task.width
        check_limit(sum(widths) + self._tail_width, MOST_FEATURES, "features and vector entries")
        if recipe.has_learners and isinstance(X, Partitioned):
            raise ValueError(
                "Learners of your own read unbinned values in one place. Pass X.compute(), or use"
                " only our forests."
            )
        value_type = np.result_type(X.dtype, np.float64 if answers.n_targets else np.float32)
        self._value_type = value_type.name if recipe.has_learners else None

    def _validation(self, answers: Answers, X_val: Any, y_val: Any) -> tuple[Array, Answers] | None:
        if X_val is None and y_val is None:
            return None
        if X_val is None or y_val is None:
            raise ValueError("X_val and y_val must be given together.")
        X_val = check_like_training_data(self, X_val)
        return X_val, check_validation_answers(y_val, len(X_val), answers)

    def _fit_input(
        self,
        engine: Engine,
        grow: Grower,
        X: Array,
        answers: Answers,
        scan_folds: FoldPlan | None,
        seed: Seed,
    ) -> LevelInput:
        scanner = self.scanner_
        if scanner is None or scan_folds is None:
            X = X if self._value_type else engine.stage(X)  # learners read it on the host
            self._bins = Bins.of_table(engine, X, seed.child("bins"))
            return self._new_input(engine, X)
        own_state = scanner.random_state
        scan_seed = seed.child("scan") if own_state is None else root_seed(own_state)
        canvas, folds = scanner._grow(engine, grow, X, answers, scan_folds, scan_seed)
        scanner._columns = self._columns
        if hasattr(self, "feature_names_in_"):
            scanner.feature_names_in_ = self.feature_names_in_
        scanner._describe()
        return self._scanned_input(engine, len(X), canvas, folds)

    def _new_input(self, engine: Engine, X: Array) -> LevelInput:
        if self.scanner_ is not None:
            return self._scanned_input(engine, len(X), self.scanner_._canvas(engine, X), None)
        rows = self._empty_input(engine, len(X))
        rows.write_table(X, self._bins)
        return rows

    def _scanned_input(
        self, engine: Engine, n_samples: int, canvas: Canvas, folds: Array | None
    ) -> LevelInput:
        assert self.scanner_ is not None
        rows = self._empty_input(engine, n_samples)
        for place, output in self.scanner_._scan.outputs(engine, self._task, canvas, folds):
            rows.write_vectors(place, output)
        return rows

    def _empty_input(self, engine: Engine, n_samples: int) -> LevelInput:
        widths = self._block_widths, self._tail_width
        return LevelInput(engine, self._task, n_samples, *widths, self._value_type)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.three_d_array = True
        return tags
