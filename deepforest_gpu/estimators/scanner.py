"""Multi-grained scanning, as a transformer."""

import logging
import math
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils.multiclass import type_of_target
from sklearn.utils.validation import check_is_fitted

from ..engines.base import Engine, Grower
from ..inspection.importances import of_scan
from ..scanning.canvas import SLOPES_AT_ONCE, Canvas, canvas_shape
from ..scanning.geometry import Grain, Pair
from ..scanning.layout import (
    LAYOUTS,
    by_position,
    choose_layout,
    from_image,
    image_shape,
    is_sequence,
)
from ..scanning.plan import plan_grains
from ..scanning.scan import Scan, reading_bytes
from ..tasks.base import Task
from ..tasks.classification import Classification
from ..tasks.regression import Regression
from ..trees.answers import Answers
from ..trees.binning import Bins
from ..trees.limits import MOST_FEATURES, check_limit
from ..trees.placement import on_host, reshaped, take, to_host
from ..trees.records import Array
from ..trees.seeds import Seed
from ..trees.size import TreeSize
from . import memory
from .answers import check_labels, check_targets, with_weights
from .base import Estimator, public
from .folds import FoldPlan, check_groups, plan_folds
from .forest_classifier import ForestClassifier
from .forest_regressor import ForestRegressor
from .gpu_inputs import host_labels, like_input
from .inputs import check_training_samples
from .memory import Need
from .reading import Results
from .scanner_settings import (
    check_max_windows,
    check_sample_shape,
    check_window_forests,
    check_wishes,
)
from .settings import (
    check_choice,
    root_seed,
)

logger = logging.getLogger(__name__)


@public
class MultiGrainedScanner(ClassNamePrefixFeaturesOutMixin, TransformerMixin, Estimator):
    """Slides windows over sequences or images, and describes a sample by their class vectors.

    Every window takes its sample's label or targets, and forests learn from the windows.
    `fit_transform` gives each sample's vectors from trees that never saw it, so it differs from
    `fit` followed by `transform`, as in `TargetEncoder`. Columns run by grain, then forest, then
    position, then class or target.

    Wherever an image needs a size, an int serves both axes, and a pair is (height, width).

    Parameters
    ----------
    windows : "auto", "paper" or list, default="auto"
        The size of each grain's window. "paper" is a 16th, an 8th and a quarter of a sample.
    stride : "auto", int or pair, default="auto"
        The step between windows.
    padding : int, pair or "same", default=0
        Zeros added to an axis, in total. "same" keeps one window a position at stride 1.
    pool : "auto", int or pair, default="auto"
        How many neighbouring windows are averaged. 1 is no pooling.
    max_positions : int, float or None, default=None
        How many of a grain's window positions make the output, or what fraction. They are spread
        evenly, and are the same in every sample. Trees still learn from all positions.
    slopes : bool, default=True
        Whether trees also read a window's slopes: the differences of values two steps apart.
    layout : {"auto", "T", "TC", "CT", "HW", "HWC", "CHW"}, default="auto"
        A sample's axes: Time, Height, Width, Channels. "auto" takes two axes for an image unless
        one is over three times the other; channels are on the shorter end.
    sample_shape : tuple or None, default=None
        The shape to which each row of 2-D input is unflattened.
    task : {"auto", "classification", "regression"}, default="auto"
        "auto" is regression if y has fractions or several columns. A deep forest sets its own.
    forests : list of str, ForestClassifier or ForestRegressor, default=("extra",)
        Each grain's forests. Those named by kind have at least 4 windows a leaf, and oblique splits
        if they are "extra". A configured forest brings its trees' settings and `n_estimators`.
    n_trees : int, default=48
        Trees in each forest named by kind, in total over its folds.
    max_windows : "auto", int or None, default="auto"
        The most windows that one tree draws. None is all.
    cv : int, splitter or list of splits, default=3
        Folds, by sample; see `DeepForestClassifier`.
    device, engine, n_jobs, memory_limit, client, random_state, verbose
        As in `ForestClassifier`.

    Attributes
    ----------
    layout_ : str
        How a sample's axes were read.
    windows_, strides_, pools_, positions_ : list
        For each grain, an int for sequences and a pair for images. `positions_` counts windows.
    engines_ : list of list of str
        What trained each forest of each grain: "native" or "cuml".
    max_windows_ : int
        The most windows that one tree drew.
    n_features_out_ : int
        The columns of the output.
    classes_, device_, n_features_in_
        As in `ForestClassifier`. Regression has no `classes_`.
    """

    windows: Any
    stride: Any
    padding: Any
    pool: Any
    max_positions: int | float | None
    slopes: bool
    layout: str
    sample_shape: Any
    task: str
    forests: Any
    n_trees: int
    max_windows: int | str | None
    cv: Any
    _saved_parts = ("_scan",)

    def __init__(
        self,
        *,
        windows: Any = "auto",
        stride: Any = "auto",
        padding: Any = 0,
        pool: Any = "auto",
        max_positions: int | float | None = None,
        slopes: bool = True,
        layout: str = "auto",
        sample_shape: Any = None,
        task: str = "auto",
        forests: Any = ("extra",),
        n_trees: int = 48,
        max_windows: int | str | None = "auto",
        cv: Any = 3,
        device: str = "auto",
        engine: str = "auto",
        n_jobs: int | None = -1,
        memory_limit: int | str | None = None,
        client: Any = None,
        random_state: Any = None,
        verbose: bool | None = None,
    ) -> None:
        self._keep(locals())

    @classmethod
    def paper(cls, **overrides: Any) -> Self:
        """Zhou and Feng's scanner: 500 pure trees a fold, on every window, with no pooling."""
        kinds = "completely_random", "random"
        forest = ForestRegressor if overrides.get("task") == "regression" else ForestClassifier
        forests = [forest(kind=kind, n_estimators=1500) for kind in kinds]
        recipe: dict[str, Any] = {
            "windows": "paper",
            "stride": 1,
            "pool": 1,
            "slopes": False,
            "max_windows": None,
            "cv": 3,
        }
        recipe.update(forests=forests)
        return cls(**recipe | overrides)

    def fit(self, X: Any, y: Any, sample_weight: Any = None, *, groups: Any = None) -> Self:
        """Trains the forests on the windows of X. Samples of one group share a fold."""
        self._fit(X, y, sample_weight, groups, transform=False)
        return self

    def fit_transform(
        self, X: Any, y: Any, sample_weight: Any = None, *, groups: Any = None
    ) -> Array:
        """Fits, and returns held-out vectors, of shape (n_samples, n_features_out_)."""
        return self._fit(X, y, sample_weight, groups, transform=True)

    def transform(self, X: Any) -> Array:
        """The vectors of new samples, from the trees of all folds."""
        check_is_fitted(self)
        return self._read(X, MultiGrainedScanner._read_vectors, 8 * self.n_features_out_)[0]

    def _read_vectors(self, engine: Engine, X: Array) -> Results:
        return (self._vectors(engine, X, self._canvas(engine, X), None),)

    def _sample_bytes(self) -> int:
        return sum(self._scan_bytes(self._scan.grains))

    def _scan_bytes(self, grains: list[Grain]) -> tuple[int, int]:
        """For one sample: its codes and their canvas, and reading it with one forest."""
        *size, n_channels = image_shape(self._scanned_shape, self.layout_)
        canvas = math.prod(canvas_shape(grains, self._size, n_channels))
        n_cells = max(self._grain_widths) // self._task.width
        n_positions = max(math.prod(grain.positions(self._size)) for grain in grains)
        return math.prod(size) * n_channels + canvas, reading_bytes(
            self._task, n_cells, n_positions
        )

    def _needs(
        self, engine: Engine, X: Array, answers: Answers, folds: FoldPlan, n_others: int
    ) -> Iterator[Need]:
        """To learn from X, and to scan it and some other samples."""
        codes, reading = self._scan_bytes(self._grains)
        yield Need((len(X) + n_others) * codes, "the binned samples and their slopes")
        yield Need(reading, "one sample's windows", "the number of windows", passing=True)
        if self.slopes:
            slopes = 16 * min(math.prod(X.shape), SLOPES_AT_ONCE)
            yield Need(slopes, "finding slopes", passing=True)
        yield from memory.for_training(answers, folds.n_folds)
        for grain in self._grains:
            n_windows = folds.most_trained(len(X)) * math.prod(grain.positions(self._size))
            n_features = int(grain.features(self._size, self._n_channels).sum())
            sizes = [TreeSize.of(spec, answers, n_windows, n_features) for spec in self._specs]
            yield from memory.for_trees(engine, sizes, "the scanner's max_windows")

    def _fit(self, X: Any, y: Any, sample_weight: Any, groups: Any, transform: bool) -> Array:
        with self._fitting():
            X = check_training_samples(self, X, allow_nd=True, least_samples=2)
            check = check_targets if self._is_regression(y) else check_labels
            answers = with_weights(check(y, len(X)), sample_weight)
            seed = root_seed(self.random_state)
            task: Task = Classification(answers.n_classes)
            if answers.n_targets:
                task = Regression.fit(answers.weighted, seed.child("target bins"))
            plan = self._plan(X, answers, task, check_groups(groups, len(X)))
            rows = answers.weighted_rows
            with self._running(X, self._specs) as engine:
                own, n_others = take(X, rows), 0 if isinstance(rows, slice) else len(X)
                needs = chain(
                    memory.for_input(own, self._n_channels, bool(n_others)),
                    self._needs(engine, own, answers.weighted, plan, n_others),
                )
                memory.allot(engine, self.memory_limit, needs)
                canvas, folds = self._grow(
                    engine, engine.grow_forests, own, answers.weighted, plan, seed
                )
                if not transform:
                    return None
                if not isinstance(rows, slice):  # no tree saw the others, so any fold will do
                    canvas, own_folds = self._canvas(engine, X), folds
                    folds = engine.arrays.zeros(len(X), np.uint32)
                    folds[engine.upload(rows)] = own_folds
                return self._vectors(engine, X, canvas, folds)

    def _is_regression(self, y: Any) -> bool:
        task = check_choice("task", self.task, ("auto", "classification", "regression"))
        if task != "auto" or y is None:
            return task == "regression"
        kind = type_of_target(host_labels(y), input_name="y")
        return kind in ("continuous", "continuous-multioutput", "multiclass-multioutput")

    def _plan(self, X: Array, answers: Answers, task: Task, groups: Any) -> FoldPlan:
        """Checks every setting against the data, and fixes those left to "auto"."""
        self._sample_shape = X.shape[1:]
        self._scanned_shape = check_sample_shape(self.sample_shape, X.shape[1:])
        layout = check_choice("layout", self.layout, ("auto", *LAYOUTS))
        self.layout_ = choose_layout(layout, self._scanned_shape)
        sequence = is_sequence(self.layout_)
        n_samples = len(answers.weighted)
        self._grains = plan_grains(check_wishes(self, sequence), n_samples, self._size, sequence)

        folds = plan_folds(self.cv, X, answers, groups)
        self.max_windows_ = check_max_windows(self.max_windows)
        members = check_window_forests(self.forests, self.n_trees, answers, folds.n_folds)
        self._specs = [
            replace(spec, max_rows=min(spec.max_rows, self.max_windows_)) for spec in members
        ]
        self._task, self.n_features_in_ = task, X.shape[1]
        if isinstance(task, Regression):
            self._regression = task
        if answers.classes is not None:
            self.classes_ = answers.classes
        cell_width = len(self._specs) * task.width
        self._grain_widths = [grain.n_cells(self._size) * cell_width for grain in self._grains]
        self._describe_plan(self._grains)
        check_limit(self.n_features_out_, MOST_FEATURES, "scanned features (raise pool or stride)")
        logger.info(
            "Scanning layout %s with windows %s, strides %s and pools %s: %d features",
            *(self.layout_, self.windows_, self.strides_, self.pools_, self.n_features_out_),
        )
        return folds

    @property
    def _size(self) -> Pair:
        return image_shape(self._scanned_shape, self.layout_)[:2]

    @property
    def _n_channels(self) -> int:
        return image_shape(self._scanned_shape, self.layout_)[2]

    def _describe(self) -> None:
        super()._describe()
        self._describe_plan(self._scan.grains)
        self.engines_ = [[trees.engine for trees in grain] for grain in self._scan.forests]

    def _describe_plan(self, grains: list[Grain]) -> None:
        def shown(pair: Pair) -> int | Pair:
            return pair[1] if is_sequence(self.layout_) else pair

        self.windows_ = [shown(grain.window) for grain in grains]
        self.strides_ = [shown(grain.stride) for grain in grains]
        self.pools_ = [shown(grain.pool) for grain in grains]
        self.positions_ = [shown(grain.positions(self._size)) for grain in grains]
        self.n_features_out_ = sum(self._grain_widths)

    def _importances(self, n_threads: int) -> NDArray[np.float64]:
        return self._traced(np.ones(self.n_features_out_), n_threads)

    def _traced(self, scanned: NDArray[np.float64], n_threads: int) -> NDArray[np.float64]:
        """From the importances of the scanned features to those of a sample's values."""
        width = self._task.width
        heat = of_scan(self._scan, self._size, self._n_channels, scanned, width, n_threads)
        return np.ascontiguousarray(from_image(heat, self.layout_))

    def _grow(
        self, engine: Engine, grow: Grower, X: Array, answers: Answers, folds: FoldPlan, seed: Seed
    ) -> tuple[Canvas, Array]:
        """Returns what held-out vectors are made from: the binned input, and its folds."""
        staged = engine.stage(X)
        self._bins = Bins.fit(engine, self._by_position(staged), seed.child("bins"))
        canvas = self._canvas(engine, staged, self._grains)
        del staged  # the trees need the room
        training = folds.training_set(engine, answers, seed.child("folds"))
        self._scan = Scan.grow(
            engine, grow, canvas, self._grains, training, self._specs, seed.child("trees")
        )
        self.device_ = engine.device
        engines = [[trees.engine for trees in grain] for grain in self._scan.forests]
        logger.info("Scanned on %s by %s", self.device_, engines)
        return canvas, training.folds

    def _by_position(self, X: Array) -> Array:
        return reshaped(X, partial(by_position, self._scanned_shape, self.layout_))

    def _canvas(self, engine: Engine, X: Array, grains: list[Grain] | None = None) -> Canvas:
        codes = self._bins.codes(engine, self._by_position(X))
        images = codes.reshape(len(X), *self._size, -1)
        return Canvas(engine, images, grains or self._scan.grains, self._bins.zero_codes())

    def _vectors(self, engine: Engine, X: Array, canvas: Canvas, folds: Array | None) -> Array:
        arrays = np if on_host(X) else engine.arrays
        # Targets can be far from zero, or beyond the range of float32.
        dtype = np.float64 if isinstance(self._task, Regression) else np.float32
        vectors = arrays.empty((len(X), self.n_features_out_), dtype)
        for place, output in self._scan.outputs(engine, self._task, canvas, folds):
            own = self._task.vectors(engine, output).reshape(len(output), -1)
            vectors[place] = to_host(own.astype(dtype, copy=False)) if on_host(X) else own
        return like_input(vectors, X)

    @property
    def _n_features_out(self) -> int:
        return self.n_features_out_

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.three_d_array = True
        tags.target_tags.required = True
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags
