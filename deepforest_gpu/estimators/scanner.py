"""Multi-grained scanning, as a transformer."""

import math
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin, clone
from sklearn.utils.multiclass import type_of_target
from sklearn.utils.validation import check_is_fitted

from ..core import Array, check_choice, to_input_device
from ..core.data import Targets, TrainingData
from ..encoders.scan import SampleLayout, ScannerModel
from ..encoders.scan.fern_drawing import N_WINDOWS
from ..engines import Engine
from ..inputs import InputSchema, check_labels, check_targets, host_values, with_weights
from .base import Estimator, input_schema, public
from .forest_classifier import ForestClassifier
from .forest_regressor import ForestRegressor
from .nested import MemberListEstimator
from .params.scanner import (
    ENCODINGS,
    ScannerParams,
    asks_for_vectors,
    plan_scanner,
    read_input,
    warn_of_idle_scan_settings,
)
from .runtime import RunSettings, run_fit, with_matched_rows


@public
@dataclass(kw_only=True, eq=False, repr=False)
class MultiGrainedScanner(
    ClassNamePrefixFeaturesOutMixin, TransformerMixin, MemberListEstimator, ScannerParams
):
    """Turns sequences or images into features, by sliding windows over them.

    A sample can be encoded in two ways. For leaf counts, shallow random trees called ferns sort its
    windows into leaves, without any label. Each feature is the square root of the share of the
    windows that reach one leaf.

    For class vectors, every window takes its sample's label or targets, and forests learn from the
    windows. The features are those forests' predictions. Each size of window is called a grain. The
    columns are ordered by grain, then forest, then position, and then class or target.

    Where an image needs a size, an int serves both axes, and a pair is (height, width). A setting
    that the encoding does not use gives a warning.

    Parameters
    ----------
    encoding : {"auto", "class_vectors", "leaf_counts", "both"}, default="auto"
        In a deep forest, "auto" is leaf counts, unless the deep forest's settings or any here from
        `windows` to `cv` call for class vectors. In a scanner used alone, "auto" is class vectors
        if `fit` is given y, and otherwise leaf counts. "both" gives the class vectors and then the
        counts, and gains little for twice the time. With leaf counts or a named encoding, NaN at
        the end of a sample is padding, and new samples may have any size.
    dilations : "auto" or list of int, default="auto"
        The distances between the values that a window reads. Each window is used at every dilation.
        "auto" is 1 for class vectors, and powers of two for leaf counts.
    n_ferns : "auto" or int, default="auto"
        The number of ferns for leaf counts. "auto" is 1,024 for sequences and 256 for images, and
        fewer on large data.
    layout : {"auto", "T", "TC", "CT", "HW", "HWC", "CHW"}, default="auto"
        The axes of one sample, where T is time, H height, W width and C channels. "auto" guesses
        them from the samples' shape and values, and warns if it is unsure.
    sample_shape : tuple or None, default=None
        If X is 2-D, each row is reshaped to this before it is scanned.
    task : {"auto", "classification", "regression"}, default="auto"
        "auto" is regression if y has fractions or several columns. A deep forest sets this itself.
    windows : "auto", "paper" or list, default="auto"
        The size of each grain's window. "paper" is a 16th, an 8th and a quarter of a sample. With
        `encoding="leaf_counts"` there can be only one size, and of the settings from here to `cv`
        only `max_positions` also applies.
    stride : "auto", int or pair, default="auto"
        The step from one window to the next.
    padding : int, pair or "same", default=0
        The total number of zeros to add along an axis. At stride 1, "same" adds enough to give one
        window for each position.
    pool : "auto", int or pair, default="auto"
        The number of neighbouring windows whose class vectors are averaged. 1 turns pooling off.
    max_positions : int, float or None, default=None
        The number or the fraction of window positions that make up the output, which saves time in
        proportion. They are spread evenly, and are the same in every sample. The trees still learn
        from all positions.
    slopes : bool, default=True
        Whether the trees also read slopes, which are the differences of values two steps apart.
        With them a split can find an edge, whatever the level around it. They double the memory of
        binned sequences, and triple that of images.
    forests : list of str, ForestClassifier or ForestRegressor, default=("extra",)
        The forests of each grain. A forest that is named by its kind has at least 4 windows in a
        leaf, and an "extra" one has oblique splits. A forest that is given as an estimator keeps
        its trees' settings and its `n_estimators`.
    n_trees : int, default=48
        The number of trees in each forest that is named by its kind, summed over its folds.
    max_windows : "auto", int or None, default="auto"
        The greatest number of windows that one tree draws. None draws them all.
    cv : int, splitter or list of splits, default=3
        The folds, as in `DeepForestClassifier`. All windows of a sample are in the same fold.
    device, engine, n_jobs, memory_limit, client, random_state, verbose
        As in `ForestClassifier`.

    Attributes
    ----------
    layout_ : str
        How the axes of a sample were read, in the letters of `layout`.
    encoding_ : str
        The encoding that was used.
    reads_ : list of str
        "values", "spectrogram" or both. Only a deep forest's default scan of long sequences makes
        spectrograms. If it reads those alone, the sizes below count their frames.
    windows_, dilations_, strides_, pools_, positions_ : list
        The settings of each grain, and in `positions_` its number of windows. A size is an int for
        sequences and a pair for images. Leaf counts have one grain for each dilation.
    engines_ : list of list of str
        For each grain, what trained each forest: "native" or "cuml".
    max_windows_ : int
        The greatest number of windows that one tree drew.
    n_features_out_ : int
        The number of columns in the output.
    classes_, device_, n_features_in_
        As in `ForestClassifier`. In regression, or without y, there is no `classes_`.
    """

    _model_class = ScannerModel
    _model: ScannerModel = field(init=False)

    @classmethod
    def paper(cls, **overrides: Any) -> Self:
        """Returns a scanner with Zhou and Feng's settings, except for any `overrides`.

        Each grain has a completely random and a random forest, with 3 folds of 500 trees each.
        Every tree learns from all windows, and nothing is pooled.
        """
        kinds = "completely_random", "random"
        forest = ForestRegressor if overrides.get("task") == "regression" else ForestClassifier
        forests = [forest(kind=kind, n_estimators=1500) for kind in kinds]
        recipe: dict[str, Any] = {"windows": "paper", "stride": 1, "pool": 1, "slopes": False}
        recipe |= {"forests": forests, "max_windows": None, "cv": 3}
        return cls(**recipe | overrides)

    @with_matched_rows
    def fit(self, X: Any, y: Any = None, sample_weight: Any = None, *, groups: Any = None) -> Self:
        """Learns from the windows of X. Only class vectors need y.

        Samples with the same value in `groups` share a fold.
        """
        self._fit(X, y, sample_weight, groups, transform=False)
        return self

    @with_matched_rows
    def fit_transform(
        self, X: Any, y: Any = None, sample_weight: Any = None, *, groups: Any = None
    ) -> Array:
        """Fits the scanner, and returns X's features, of shape (n_samples, n_features_out_).

        Each sample's class vectors come from the trees that never saw it. So the result differs
        from `fit` followed by `transform`, as it does in scikit-learn's `TargetEncoder`.
        """
        return self._fit(X, y, sample_weight, groups, transform=True)

    def transform(self, X: Any) -> Array:
        """Returns the features of new samples. Class vectors come from the trees of all folds."""
        check_is_fitted(self)
        return self._predict(X, self._model.transform, extra_bytes=8 * self.n_features_out_)[0]

    def _fit(self, X: Any, y: Any, sample_weight: Any, groups: Any, transform: bool) -> Array:
        with self._fitting(X, allow_nd=True, min_samples=2) as X:
            targets = with_weights(self._check_y(y, len(X)), sample_weight)
            data = self._training_data(X, targets, groups)
            plan = plan_scanner(read_input(self, X, targets, data.unequal_axes, y is None), data)
            self._schema = self._schema.for_model(plan.free_axes, has_statistics=False)
            workload = plan.workload(targets.nonzero_weight)

            def work(engine: Engine, data: TrainingData) -> tuple[ScannerModel, Array | None]:
                return ScannerModel.fit_alone(engine, plan, data.X, data.targets, transform)

            (model, features), device = run_fit(
                RunSettings.of(self), work, data, workload, can_split_rows=True
            )
            self._set_fitted(model, device, Targets() if y is None else targets)
            warn_of_idle_scan_settings(self, model)
        return to_input_device(features, X) if transform else None

    def _check_y(self, y: Any, n_samples: int) -> Targets:
        check = check_targets if self._is_regression(y) else check_labels
        if y is not None:
            return check(y, n_samples)
        check_choice("encoding", self.encoding, ENCODINGS)
        if names := asks_for_vectors(self):
            raise ValueError(
                "This scanner requires y to be passed, but the target y is None. Class vectors are"
                f" learned from y, and are asked for by {', '.join(names)}. To scan without y, pass"
                " encoding='leaf_counts'."
            )
        return Targets(np.zeros(1), np.zeros(n_samples, np.uint16))  # ferns read no label

    @property
    def _n_classes(self) -> int:
        """A scan that was fitted without y has one class, which stands in for the labels."""
        n_classes = self._model.n_classes
        return (
            n_classes if n_classes != 1 or self._model.vectors else int(hasattr(self, "classes_"))
        )

    def _is_regression(self, y: Any) -> bool:
        task = check_choice("task", self.task, ("auto", "classification", "regression"))
        if task != "auto" or y is None:
            return task == "regression"
        kind = type_of_target(host_values(y), input_name="y")
        return kind not in ("binary", "multiclass", "unknown")

    def _describe_model(self) -> None:
        model = self._model
        layout, vectors, counts = model.scanned_layout, model.vectors, model.counts
        grains = [
            *(vectors.shape.grains if vectors else ()),
            *(counts.plan.grains if counts else ()),
        ]
        self.layout_ = model.layout.axes
        self.reads_ = ["values"] * (not model.spectrogram)
        self.reads_ += ["spectrogram"] * bool(model.spectrogram or model.stages.bands)
        self.encoding_ = (
            "both" if vectors and counts else "leaf_counts" if counts else "class_vectors"
        )
        self.windows_ = layout.user_sizes(grain.window for grain in grains)
        self.dilations_ = [grain.dilation for grain in grains]
        self.strides_ = layout.user_sizes(grain.stride for grain in grains)
        self.pools_ = layout.user_sizes(grain.pool for grain in grains)
        self.positions_ = layout.user_sizes(grain.positions(layout.size) for grain in grains)
        self.n_features_out_ = sum(model.grain_widths) + model.n_counts
        self.max_windows_ = vectors.max_windows if vectors else N_WINDOWS
        self.engines_ = vectors.trained_by if vectors else []
        self.engines_ += [["native"] for _ in grains[len(self.engines_) :]]

    @property
    def _n_features_out(self) -> int:
        return self.n_features_out_

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.three_d_array = True
        tags.target_tags.required = bool(asks_for_vectors(self))
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags


def fitted_scanner(
    unfitted: Any, model: ScannerModel, deep_forest: Estimator, static: list[int]
) -> MultiGrainedScanner:
    """A clone of the scanner that holds a deep forest's scan, as if it had been fitted alone.

    It reads the columns that are not `static`, by position.
    """
    scanner: MultiGrainedScanner = clone(unfitted)
    scanner._model, scanner._schema = model, input_schema(deep_forest)
    shared = {"device_", "classes_", "feature_names_in_"}
    if static:
        scanner._schema = InputSchema((math.prod(model.layout.shape),), None)
        shared.remove("feature_names_in_")
    for name in vars(deep_forest).keys() & shared:
        setattr(scanner, name, getattr(deep_forest, name))
    scanner._describe()
    return scanner


def sample_layout(scanner: MultiGrainedScanner) -> SampleLayout:
    """How a fitted scanner reads the axes of a sample."""
    return scanner._model.layout
