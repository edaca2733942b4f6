"""Multi-grained scanning, as a transformer."""

import logging
import math
from dataclasses import replace
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin

from ..engines.base import Engine
from ..scanning.geometry import Canvas, Grain, Pair
from ..scanning.layout import LAYOUTS, as_images, choose_layout, is_sequence
from ..scanning.plan import WINDOWS_PER_TREE, Wishes, plan_grains
from ..scanning.scan import Scan
from ..trees.binning import Bins
from ..trees.limits import MOST_FEATURES, MOST_ROWS, check_limit
from ..trees.placement import beside, on_host, to_host
from ..trees.records import Array
from ..trees.seeds import Seed
from ..trees.shares import as_shares
from ..trees.spec import ForestSpec
from .folds import FoldPlan, check_groups, plan_folds
from .forest import ForestClassifier
from .gpu_inputs import like_input, outline
from .inputs import Targets, all_or_nothing, check_new_data, check_training_data
from .members import check_members
from .settings import (
    check_choice,
    check_integer,
    engine_for,
    is_list,
    root_seed,
)

logger = logging.getLogger(__name__)

# Windows are many and overlap, so single ones make poor leaves.
WINDOWS_PER_LEAF = 8


class MultiGrainedScanner(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    """Slides windows over sequences or images, and describes a sample by their class vectors.

    Every window takes its sample's label, and forests learn from the windows.
    `fit_transform` gives each sample's vectors from trees that never saw it, so it differs from
    `fit` followed by `transform`, as in `TargetEncoder`. Columns run by grain, then forest, then
    position, then class.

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
    layout : {"auto", "T", "TC", "CT", "HW", "HWC", "CHW"}, default="auto"
        A sample's axes: Time, Height, Width, Channels. "auto" takes two axes for an image unless
        one is over three times the other; channels are on the shorter end.
    sample_shape : tuple or None, default=None
        The shape to which each row of 2-D input is unflattened.
    forests : list of str or ForestClassifier, default=("extra",)
        Each grain's forests. Those named by kind have at least 8 windows a leaf, and oblique splits
        if they are "extra". A configured forest brings its trees' settings and `n_estimators`.
    n_trees : int, default=48
        Trees in each forest named by kind, in total over its folds.
    max_windows : "auto", int or None, default="auto"
        The most windows that one tree draws. None is all.
    cv : int, splitter or list of splits, default=3
        Folds, by sample; see `DeepForestClassifier`.
    device, engine, n_jobs, random_state
        As in `ForestClassifier`.

    Attributes
    ----------
    layout_ : str
    windows_, strides_, pools_, positions_ : list
        For each grain, an int for sequences and a pair for images. `positions_` counts windows.
    engines_ : list of list of str
        What trained each forest of each grain: "native" or "cuml".
    max_windows_ : int
    n_features_out_ : int
    classes_, device_, n_features_in_
        As in `ForestClassifier`.
    """

    def __init__(
        self,
        *,
        windows: Any = "auto",
        stride: Any = "auto",
        padding: Any = 0,
        pool: Any = "auto",
        layout: str = "auto",
        sample_shape: Any = None,
        forests: Any = ("extra",),
        n_trees: int = 48,
        max_windows: int | str | None = "auto",
        cv: Any = 3,
        device: str = "auto",
        engine: str = "auto",
        n_jobs: int | None = -1,
        random_state: Any = None,
    ) -> None:
        self.windows = windows
        self.stride = stride
        self.padding = padding
        self.pool = pool
        self.layout = layout
        self.sample_shape = sample_shape
        self.forests = forests
        self.n_trees = n_trees
        self.max_windows = max_windows
        self.cv = cv
        self.device = device
        self.engine = engine
        self.n_jobs = n_jobs
        self.random_state = random_state

    @classmethod
    def paper(cls, **overrides: Any) -> Self:
        """Zhou and Feng's scanner: 500 pure trees a fold, on every window, with no pooling."""
        kinds = "completely_random", "random"
        forests = [ForestClassifier(kind=kind, n_estimators=1500) for kind in kinds]
        recipe: dict[str, Any] = {
            "windows": "paper",
            "stride": 1,
            "pool": 1,
            "max_windows": None,
            "cv": 3,
        }
        recipe.update(forests=forests)
        return cls(**recipe | overrides)

    def fit(self, X: Any, y: Any, *, groups: Any = None) -> Self:
        """Trains the forests on the windows of X. Samples of one group share a fold."""
        with all_or_nothing(self):
            X, targets = check_training_data(self, X, y, allow_nd=True, least_samples=2)
            folds = self._plan(X, targets, check_groups(groups, len(X)))
            seed, engine = root_seed(self.random_state), engine_for(self, X, self._specs)
            with engine.active():
                self._grow(engine, X, targets, folds, seed)
        return self

    def fit_transform(self, X: Any, y: Any, *, groups: Any = None) -> Array:
        """Fits, and returns held-out class vectors, of shape (n_samples, n_features_out_)."""
        with all_or_nothing(self):
            X, targets = check_training_data(self, X, y, allow_nd=True, least_samples=2)
            folds = self._plan(X, targets, check_groups(groups, len(X)))
            seed, engine = root_seed(self.random_state), engine_for(self, X, self._specs)
            with engine.active():
                return self._vectors(engine, X, *self._grow(engine, X, targets, folds, seed))

    def transform(self, X: Any) -> Array:
        """Class vectors of new samples, from the trees of all folds."""
        X = check_new_data(self, X)
        engine = engine_for(self, X)
        with engine.active():
            return self._vectors(engine, X, self._canvas(engine, X), None)

    def _plan(self, X: Array, targets: Targets, groups: Any) -> FoldPlan:
        """Checks every setting against the data, and fixes those left to "auto"."""
        self._sample_shape = X.shape[1:]
        self._scanned_shape = _check_sample_shape(self.sample_shape, X.shape[1:])
        layout = check_choice("layout", self.layout, ("auto", *LAYOUTS))
        self.layout_ = choose_layout(layout, self._scanned_shape)
        sequence = is_sequence(self.layout_)
        _, height, width, _ = as_images(
            outline(X).reshape(-1, *self._scanned_shape), self.layout_
        ).shape
        self._size = height, width
        self._grains = plan_grains(self._wishes(sequence), len(X), self._size, sequence)

        folds = plan_folds(self.cv, X, targets, groups)
        self.max_windows_ = _check_max_windows(self.max_windows)
        members = check_members(self, len(X), folds.n_folds, _window_forest)
        if not all(isinstance(member, ForestSpec) for member in members):
            raise ValueError("A scanner's forests must be kinds or ForestClassifier objects.")
        self._specs = [replace(spec, max_rows=self.max_windows_) for spec in members]
        self.classes_, self.n_features_in_ = targets.classes, X.shape[1]
        cell_width = len(self._specs) * len(self.classes_)
        self._grain_widths = [grain.n_cells(self._size) * cell_width for grain in self._grains]
        self.n_features_out_ = sum(self._grain_widths)
        check_limit(self.n_features_out_, MOST_FEATURES, "scanned features (raise pool or stride)")
        self._describe(self._grains, sequence)
        return folds

    def _wishes(self, sequence: bool) -> Wishes:
        def size(name: str, value: Any, least: int) -> Pair:
            if is_list(value) and len(value) == 2 and not sequence:
                return check_integer(name, value[0], least), check_integer(name, value[1], least)
            length = check_integer(name, value, least)
            return least if sequence else length, length

        windows = self.windows
        if not _is_word(windows, "auto") and not _is_word(windows, "paper"):
            if not is_list(self.windows) or not len(self.windows):
                raise ValueError(
                    f"windows must be 'auto', 'paper' or a list of sizes, not {self.windows!r}."
                )
            windows = [size("Each of windows", window, 1) for window in self.windows]
        return Wishes(
            windows,
            None if _is_word(self.stride, "auto") else size("stride", self.stride, 1),
            "same" if _is_word(self.padding, "same") else size("padding", self.padding, 0),
            None if _is_word(self.pool, "auto") else size("pool", self.pool, 1),
        )

    def _describe(self, grains: list[Grain], sequence: bool) -> None:
        def shown(pair: Pair) -> int | Pair:
            return pair[1] if sequence else pair

        self.windows_ = [shown(grain.window) for grain in grains]
        self.strides_ = [shown(grain.stride) for grain in grains]
        self.pools_ = [shown(grain.pool) for grain in grains]
        self.positions_ = [shown(grain.positions(self._size)) for grain in grains]
        logger.info(
            "Scanning layout %s with windows %s, strides %s and pools %s: %d features",
            *(self.layout_, self.windows_, self.strides_, self.pools_, self.n_features_out_),
        )

    def _grow(
        self, engine: Engine, X: Array, targets: Targets, folds: FoldPlan, seed: Seed
    ) -> tuple[Canvas, Array]:
        """Returns what held-out vectors are made from: the binned input, and its folds."""
        self._bins = Bins.fit(engine, self._by_position(X), seed.child("bins"))
        canvas = self._canvas(engine, X)
        training = folds.training_set(engine, targets, seed.child("folds"))
        self._scan = Scan.grow(
            engine, canvas, self._grains, training, self._specs, seed.child("trees")
        )
        self.engines_ = [[trees.engine for trees in grain] for grain in self._scan.forests]
        self.device_ = engine.device
        logger.info("Scanned on %s by %s", self.device_, self.engines_)
        return canvas, training.folds

    def _by_position(self, X: Array) -> Array:
        with beside(X):
            images = as_images(X.reshape(len(X), *self._scanned_shape), self.layout_)
            return images.reshape(len(X), -1, images.shape[3])

    def _canvas(self, engine: Engine, X: Array) -> Canvas:
        codes = engine.bin(self._by_position(X), self._bins.edges)
        images = codes.reshape(len(X), *self._size, -1)
        return Canvas(engine, images, self._grains, self._bins.zero_codes())

    def _vectors(self, engine: Engine, X: Array, canvas: Canvas, folds: Array | None) -> Array:
        arrays = np if on_host(X) else engine.arrays
        vectors = arrays.empty((len(X), self.n_features_out_), np.float32)
        for place, sums in self._scan.pooled_sums(engine, canvas, folds):
            shares = as_shares(to_host(sums) if on_host(X) else sums)
            vectors[place] = shares.reshape(len(sums), -1)
        return like_input(vectors, X)

    @property
    def _n_features_out(self) -> int:
        return self.n_features_out_

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.three_d_array = True
        tags.target_tags.required = True
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags


def _window_forest(kind: str, n_trees: int) -> ForestSpec:
    split = "oblique" if kind == "extra" else "axis"
    return ForestSpec(kind, n_trees, split, min_rows_leaf=WINDOWS_PER_LEAF)


def _is_word(value: object, word: str) -> bool:
    return isinstance(value, str) and value == word


def _check_max_windows(value: object) -> int:
    if _is_word(value, "auto"):
        return WINDOWS_PER_TREE
    return MOST_ROWS if value is None else min(check_integer("max_windows", value, 1), MOST_ROWS)


def _check_sample_shape(wanted: Any, actual: tuple[int, ...]) -> tuple[int, ...]:
    if wanted is None:
        return actual
    if not is_list(wanted):
        raise ValueError(f"sample_shape must be None or a tuple, not {wanted!r}.")
    shape = tuple(check_integer("Each of sample_shape", length, 1) for length in wanted)
    if shape != actual and (math.prod(shape),) != actual:
        raise ValueError(f"sample_shape={shape} does not fit samples of shape {actual}.")
    return shape
