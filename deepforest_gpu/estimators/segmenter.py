"""The deep forest that labels every step of a recording, or every pixel of an image."""

import warnings
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from os import PathLike
from typing import Any, Self

import numpy as np
from sklearn.utils.validation import check_is_fitted

from ..core import (
    Array,
    Deadline,
    FittedParts,
    Seed,
    check_integer,
    is_word,
    limits,
    on_host,
    root_seed,
    to_host,
)
from ..encoders.positions.pyramid import MAX_SCALES
from ..engines import Engine, reserve_memory
from ..inputs import InputSchema
from ..inputs.positions import Recordings, check_label_maps, computed, is_labelled
from ..io.checkpoint_folder import open_checkpoint
from ..models.segmenter import (
    Labeller,
    LabelMaps,
    SegmenterModel,
    SegmenterPlan,
    SegmenterSettings,
    fit_segmenter,
)
from .base import Estimator, public
from .params.table import start_deadline
from .runtime import RunSettings, fit_on_cluster, with_matched_rows
from .runtime.tiled_predict import tiled_predict

LEAN_SHARES = 1 / 4, 1 / 16, 1 / 64  # of the usual training positions, where memory is short


@public
@dataclass(kw_only=True, eq=False, repr=False)
class DeepForestSegmenter(Estimator):
    """A deep forest that labels every step of a recording, or every pixel of an image.

    The first level reads the values and textures around each position, at several scales. Each
    later level also reads the class probabilities that the level before gave to the positions
    around it. Levels are added for as long as they lower the held-out error.

    An array is one recording, of shape (T,) or (T, C), or one image, of shape (H, W) or (H, W, C).
    A list holds several, of any sizes. A recording may be a DataFrame, whose columns are its
    channels. X may have NaN. The shape of y tells `fit` which of the two kinds X is.

    Parameters
    ----------
    n_scales : "auto" or int, default="auto"
        The number of scales at which the first level reads X. Each reaches twice as far as the one
        before. "auto" chooses by held-out error.
    max_levels : int, default=4
        The greatest number of levels to grow.
    n_trees : int, default=100
        The number of trees in a level's forest. If there are many labelled positions for each
        class, a level is boosted trees instead, with twice as many rounds.
    cv : int, default=4
        The number of folds, or fewer if there are too few groups. A fold is made of whole groups,
        or of whole recordings or images, or else of blocks with a gap between them.
    class_weight : dict, "balanced" or None, default=None
        A weight for each class, by which its positions' weights are multiplied.
    time_limit : float or None, default=None
        The seconds after which `fit` begins no further level.
    checkpoint
        As in `DeepForestClassifier`.
    device, engine, n_jobs, memory_limit, client, random_state, verbose
        As in `ForestClassifier`.

    Attributes
    ----------
    n_levels_ : int
        The number of levels that were kept.
    level_scores_ : ndarray
        One minus half the held-out Brier score, for every level that was grown.
    held_out_score_ : float
        The weighted accuracy of the last kept level on held-out positions. It is NaN if the
        labelled positions are too few to make two folds.
    n_scales_ : int
        The number of scales at which the first level reads X.
    n_axes_ : int
        1 if the model is for recordings, and 2 if it is for images.
    stride_ : int
        A recording is classified once in so many steps, and the probabilities between are
        interpolated. It follows from how long the labels last. For images it is 1.
    reach_ : int
        How many positions away a value can change a position's probabilities.
    n_features_in_ : int
        The number of channels.
    classes_, device_, feature_names_in_
        As in `ForestClassifier`.
    """

    n_scales: int | str = "auto"
    max_levels: int = 4
    n_trees: int = 100
    cv: int = 4
    class_weight: Any = None
    time_limit: float | None = None
    checkpoint: str | PathLike[str] | None = None

    _model_class = SegmenterModel  # type: ignore[assignment]

    @with_matched_rows
    def fit(self, X: Any, y: Any, sample_weight: Any = None, *, groups: Any = None) -> Self:
        """Grows the cascade.

        y has a label for each position, of shape (T,) or (H, W), and -1 or a missing value where
        there is none. If X is a list, so is y. `sample_weight` is like y, but may have one number
        in place of a whole map. `groups` has a value for each item of the list, and those with the
        same value are always held out together.
        """
        deadline, settings = start_deadline(self), RunSettings.of(self)
        with open_checkpoint(self.checkpoint) as checkpoint, settings.using_client():
            recordings = Recordings.for_fit(X, y)
            maps = check_label_maps(recordings, y, sample_weight, self.class_weight, groups)
            seed, first = root_seed(self.random_state), min(recordings.arrays, key=on_host)
            plan = self._plan(recordings, maps, checkpoint.seed or seed)
            here = replace(settings, device="cpu", engine="native") if settings.client else settings
            with here.start_engine(first, plan.workload()) as engine:
                plan = self._within_memory(engine, plan, recordings, maps)
                checkpoint.start_unplanned(self, _fit_inputs(plan, recordings), plan.seed)
                if settings.client is None:
                    checkpoint.attach(engine)
                    given = plan, recordings.read, recordings.n_channels, deadline, checkpoint
                    (model, score), device = fit_segmenter(engine, *given), engine.device
                else:
                    settings.warn_if_cuml_is_idle(plan.workload())
                    work = partial(_fit_patches, plan, _read_patches(plan, recordings), deadline)
                    (model, score), device = fit_on_cluster(settings, work, checkpoint)
        self._model, self._schema = model, InputSchema((recordings.n_channels,), None)  # type: ignore[assignment]
        self.classes_, self.device_, self.held_out_score_ = maps.classes, device, score
        self.__dict__.pop("feature_names_in_", None)
        if recordings.channels:
            self.feature_names_in_ = np.array(recordings.channels, object)
        self._describe()
        return self

    def predict(self, X: Any) -> Any:
        """Returns each position's most probable label, of shape (T,) or (H, W); or a list of such.

        Input on a GPU gives a CuPy array if the labels are numbers. Dask input gives a lazy array.
        """
        return self._label(X, gives_labels=True, is_staged=False)[0]

    def predict_proba(self, X: Any) -> Any:
        """Returns float32 probabilities, of shape (T, n_classes) or (H, W, n_classes); or a list.

        The last axis is in the order of `classes_`.
        """
        return self._label(X, gives_labels=False, is_staged=False)[0]

    def staged_predict(self, X: Any) -> Iterator[Any]:
        """Yields what `predict` would return after each level."""
        return iter(self._label(X, gives_labels=True, is_staged=True))

    def staged_predict_proba(self, X: Any) -> Iterator[Any]:
        """Yields what `predict_proba` would return after each level."""
        return iter(self._label(X, gives_labels=False, is_staged=True))

    @with_matched_rows
    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Returns the accuracy: the share of the labelled positions that are predicted rightly."""
        recordings = self._check(X)
        truths, weights = recordings.maps(y, "y"), recordings.weights(sample_weight)
        settings, right, total = RunSettings.of(self), 0.0, 0.0
        labeller = Labeller(self._segmenter, self.classes_, False, settings.memory_limit)
        for index, (predicted,) in enumerate(tiled_predict(settings, labeller, recordings.arrays)):
            with settings.using_client():
                predicted, mask = to_host(computed(predicted)), is_labelled(truths[index])
            own = weights[index] * mask if weights else mask
            right += own[mask][predicted[mask] == truths[index][mask]].sum()
            total += own.sum()
        if not total:
            raise ValueError("y has no label with any weight, so there is nothing to score.")
        return float(right / total)

    @property
    def _segmenter(self) -> SegmenterModel:
        check_is_fitted(self)
        return self._model  # type: ignore[return-value]

    def _check(self, X: Any) -> Recordings:
        n_axes, names = self._segmenter.reader.n_axes, getattr(self, "feature_names_in_", None)
        return Recordings.of(X, n_axes, self.n_features_in_, None if names is None else list(names))

    def _label(self, X: Any, gives_labels: bool, is_staged: bool) -> list[Any]:
        """Returns a result in the form of X for each level, or for the last alone."""
        recordings, settings = self._check(X), RunSettings.of(self)
        classes = self.classes_ if gives_labels else None
        labeller = Labeller(self._segmenter, classes, is_staged, settings.memory_limit)
        by_recording = tiled_predict(settings, labeller, recordings.arrays)
        return [recordings.as_given(list(stage)) for stage in zip(*by_recording, strict=True)]

    def _plan(self, X: Recordings, maps: LabelMaps, seed: Seed, share: float = 1) -> SegmenterPlan:
        n_scales = None
        if not is_word(self.n_scales, "auto"):
            n_scales = check_integer("n_scales", self.n_scales, 1)
            limits.check_limit(n_scales, MAX_SCALES[X.n_axes], "scales in n_scales")
        n_trees = check_integer("n_trees", self.n_trees, 1)
        n_folds = check_integer("cv", self.cv, 2)
        max_levels = check_integer("max_levels", self.max_levels, 1)
        limits.check_limit(n_trees * n_folds, limits.MAX_TREES, "trees in n_trees times cv")
        settings = SegmenterSettings(n_trees, n_folds, max_levels, n_scales)
        return SegmenterPlan.of(settings, maps, X.n_axes, X.n_channels, seed, share)

    def _within_memory(
        self, engine: Engine, plan: SegmenterPlan, X: Recordings, maps: LabelMaps
    ) -> SegmenterPlan:
        """Reserves the plan's memory. If that is short, it returns a plan of fewer positions."""
        try:
            reserve_memory(engine, plan.memory_needs(engine))
        except MemoryError as refusal:
            for share in LEAN_SHARES:
                lean = self._plan(X, maps, plan.seed, share)
                with suppress(MemoryError):
                    reserve_memory(engine, lean.memory_needs(engine))
                    n_rows, n_usual = len(lean.positions.targets), len(plan.positions.targets)
                    message = (
                        f"Learned from {n_rows:,} positions in place of {n_usual:,}. {refusal}"
                    )
                    warnings.warn(message, stacklevel=3)
                    return lean
            raise
        return plan

    def _describe_model(self) -> None:
        model = self._segmenter
        self.n_levels_, self.level_scores_ = len(model.levels), np.array(model.scores)
        self.n_scales_, self.reach_ = model.scan.first.pyramid.n_scales, model.reach
        self.n_axes_, self.stride_ = model.reader.n_axes, model.reader.stride

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.one_d_array = tags.input_tags.three_d_array = True
        tags.input_tags.sparse, tags.target_tags.required = False, True
        return tags


def _read_patches(plan: SegmenterPlan, X: Recordings) -> dict[str, Array]:
    """All that the fit reads of X. The keys are text, since a box's slices cannot be hashed."""
    boxes = [(number, tile.outer) for number, tile in plan.positions.patches]
    return {str(box): X.read(*box) for box in boxes}


def _fit_patches(
    plan: SegmenterPlan,
    patches: dict[str, Array],
    deadline: Deadline,
    engine: Engine,
    parts: FittedParts,
) -> tuple[SegmenterModel, float]:
    """The fit on one of a cluster's workers, each of which holds all the patches."""
    reserve_memory(engine, plan.memory_needs(engine))
    n_channels = next(iter(patches.values())).shape[2]
    return fit_segmenter(engine, plan, lambda *box: patches[str(box)], n_channels, deadline, parts)


def _fit_inputs(plan: SegmenterPlan, X: Recordings) -> dict[str, Iterable[Any]]:
    """All that the fit reads, by which a checkpoint knows it. Nothing is read until it is asked."""
    positions = plan.positions
    patches = (to_host(X.read(number, tile.outer)) for number, tile in positions.patches)
    return {
        "task": ["segmentation", X.n_axes],
        "X": chain([X.channels], patches),
        "y": [
            positions.targets.y,
            positions.patches,
            positions.patch_numbers,
            positions.cells,
            plan.stride,
        ],
        "weights": [positions.targets.weights],
        "folds": [positions.folds, positions.n_held_out],
    }
