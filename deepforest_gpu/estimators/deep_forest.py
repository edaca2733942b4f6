"""What the deep forests share."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any, Self

import numpy as np
from sklearn.base import clone, is_classifier
from sklearn.utils.validation import check_is_fitted

from ..core import Array, Floats, State, is_word, require, root_seed, take
from ..core.data import FramedArray, FrameTemplate, Samples, Targets, TrainingData
from ..core.trees import KINDS
from ..encoders import VALUES, VECTORS
from ..explain import check_explainable, explain_deep_forest
from ..inputs import check_new_samples, with_weights
from ..inputs.samples import with_frame
from ..inputs.targets import check_validation_targets
from ..io.checkpoint_folder import open_checkpoint
from ..models import Decode, DeepForestModel
from ..models.drifting import DriftingModel
from ..models.table_or_scan import fit_table_or_scan
from . import far_rules
from .boosting import BoostingClassifier, BoostingRegressor
from .forest_classifier import ForestClassifier
from .forest_regressor import ForestRegressor
from .nested import MemberListEstimator
from .params.deep_forest import DeepForestParams, plan_deep_forest
from .params.idle import PAPER_FORESTS, warn_if_set, warn_of_idle_settings
from .params.scanner import warn_of_idle_scan_settings
from .params.table import start_deadline
from .predictor import Predictor
from .runtime import RunSettings, plan_within_cluster, run_fit
from .scanner import MultiGrainedScanner, fitted_scanner

LENT = "device", "engine", "n_jobs", "memory_limit", "client"  # by a deep forest, to its scanner


class BaseDeepForest(Predictor, MemberListEstimator, DeepForestParams):
    _model_class = DriftingModel
    _model: DeepForestModel

    @classmethod
    def paper(cls, **overrides: Any) -> Self:
        """Returns an estimator with Zhou and Feng's settings, except for any `overrides`.

        A level is two completely random and two random forests, each with 3 folds of 500 trees. To
        scan a 2-D X whose rows are signals, also pass `scanner=MultiGrainedScanner.paper()`.
        """
        recipe: dict[str, Any] = {"n_trees": 1500, "cv": 3, "scanner": "paper", "grains": "cycle"}
        recipe["forests"] = PAPER_FORESTS
        return cls(**recipe | overrides)

    def set_params(self, **params: Any) -> Self:
        """Sets arguments, including nested ones like `forests__0__max_depth` or `scanner__pool`."""
        scanner = params.get("scanner", self.scanner)
        if is_word(scanner, "auto") and any(key.startswith("scanner__") for key in params):
            params["scanner"] = MultiGrainedScanner()
        return super().set_params(**params)

    def _configured(self, kind: str) -> Any:
        has_labels = is_classifier(self)
        limits = {name: getattr(self, name) for name in ("max_depth", "min_samples_leaf")}
        limits = {name: value for name, value in limits.items() if value is not None}
        if kind == "boosted":
            return (BoostingClassifier if has_labels else BoostingRegressor)(**limits)
        if kind not in KINDS:
            return super()._configured(kind)
        forest = ForestClassifier if has_labels else ForestRegressor
        features = "auto" if has_labels or kind == "completely_random" else "third"
        return forest(kind=kind, n_estimators=self.n_trees, max_features=features, **limits)

    def class_vectors(self, X: Any) -> Array:
        """Returns what each member of the last level predicts.

        The shape is (n_samples, n_vectors, n_classes or n_targets). Each member has one vector. If
        `class_vector` lists "parent" or "sibling", those vectors follow a forest's own.
        """
        check_is_fitted(self)
        n_bytes = 3 * 8 * self._model.encoder.layout.width(VECTORS)
        call = self._model.class_vectors
        return self._predict(X, call, extra_bytes=n_bytes, rule=far_rules.averaged(call))[0]

    def explain(self, X: Any) -> Any:
        """Returns what each value of X contributes to its sample's prediction.

        The result is a `shap.Explanation`, or without shap a plain object with the same attributes.
        Its `values` are shaped like X, with a last axis for the classes or for several targets. A
        sample's values and its `base_values` add up to `predict_proba`, or for a regressor to
        `predict`. They are traced through the levels and the scan, and are not Shapley values.

        The words of prose get values of their own, after those of X's columns. If the words or a
        sparse matrix's columns are very many, only the most important are named in `feature_names`.
        """
        check_is_fitted(self)
        check_explainable(self._model)
        call = partial(explain_deep_forest, self._model)
        return self._explain(X, call, self._output_names(self._model.n_classes > 0))

    def _staged(
        self, X: Any, decode: Decode, plain: Decode, finish: Callable[[Floats], Any] = np.asarray
    ) -> Iterator[Array]:
        """`plain` gives probabilities or targets, of which `finish` makes what `decode` would."""
        # All stages are made first, so that the caller's code never runs with our GPU current.
        n_bytes = 8 * self._model.encoder.task.width * (self.n_levels_ + 1)
        call = partial(self._model.staged_predict, decode)
        rule = far_rules.averaged(partial(self._model.staged_predict, plain), finish)
        return iter(self._predict(X, call, extra_bytes=n_bytes, rule=rule))

    def _fit(
        self,
        X: Any,
        check_y: Callable[[int], Targets],
        groups: Any,
        validation: tuple[Any, Any, Any],
    ) -> None:
        """`check_y` takes the number of samples. `validation` is its X, y and weights, or Nones."""
        deadline, settings = start_deadline(self), RunSettings.of(self)
        with (
            open_checkpoint(self.checkpoint) as checkpoint,
            self._fitting(
                X, allow_nd=True, min_samples=2, table=checkpoint.table_for(X)
            ) as samples,
        ):
            data = self._training_data(samples, check_y(len(samples)), groups)
            scanner, seed = self._make_scanner(data), root_seed(self.random_state)
            planner = partial(
                plan_deep_forest,
                scanner=scanner,
                seed=checkpoint.seed or seed,
                has_validation=validation[0] is not None,
            )
            planner = partial(plan_within_cluster, settings, planner)
            plan = checkpoint.plan(self, data, self._schema.table, planner)
            self._schema = self._schema.for_model(
                plan.encoder.free_axes, plan.encoder.has_statistics
            )
            data = replace(data, validation=self._check_validation(data.targets, *validation))
            if VALUES in plan.config.reads and plan.encoder.scanner is None:
                data = self._with_frame(data, X)
            checkpoint.start(plan, data)
            work, workload = (
                partial(fit_table_or_scan, plan=plan, deadline=deadline),
                plan.workload(data),
            )
            (model, held_out), device = run_fit(
                settings, work, data, workload, plan.can_split_rows, checkpoint
            )
            self._set_fitted(model, device, data.targets)
            self._set_held_out(held_out)
            self.scanner_ = None
            if model.encoder.scanner:
                self.scanner_ = self._lend_settings(scanner or MultiGrainedScanner(), data.targets)
                warn_of_idle_scan_settings(self.scanner_, model.encoder.scanner)
            warn_of_idle_settings(self, plan, model, validation[0] is not None, deadline)

    def _with_frame(self, data: TrainingData, given: Any) -> TrainingData:
        """Lets the user's own learners read X as the DataFrame that it was given as."""
        framed, table = with_frame(data.X, given), self._schema.table
        if table is None or not isinstance(framed, FramedArray):
            return data
        template = FrameTemplate(framed[:0].frame, table.types, table.categories)
        return replace(data, frame=given, template=template)

    @property
    def _reads_prose(self) -> bool:
        return self.static_features is None and not isinstance(self.scanner, MultiGrainedScanner)

    @property
    def _reads_frames(self) -> bool:
        return self._model.encoder.template is not None

    def _check_validation(
        self, targets: Targets, X_val: Any, y_val: Any, weights: Any
    ) -> tuple[Samples, Targets] | None:
        if X_val is None and y_val is None and weights is None:
            return None
        if X_val is None or y_val is None:
            raise ValueError(
                "X_val and y_val must be given together, and sample_weight_val needs both."
            )
        X_val = check_new_samples(self, X_val, self._schema, keep_frame=True)
        checked = check_validation_targets(y_val, len(X_val), targets)
        checked = with_weights(checked, weights, name="sample_weight_val")
        return take(X_val, checked.nonzero_rows), checked.nonzero_weight

    def _make_scanner(self, data: TrainingData) -> MultiGrainedScanner | None:
        """The unfitted scanner that the `scanner` argument stands for, if X is to be scanned."""
        scanner: MultiGrainedScanner
        is_signal = self.static_features is not None or data.unequal_axes
        if isinstance(self.scanner, MultiGrainedScanner):
            scanner = clone(self.scanner)
        elif self.scanner not in (None, "auto", "paper"):
            raise ValueError(
                "scanner must be 'auto', 'paper', None or a MultiGrainedScanner,"
                f" not {self.scanner!r}."
            )
        elif self.scanner is None and is_signal:
            raise ValueError(
                "static_features and samples of unequal size need a scanner, not None."
            )
        elif self.scanner is None or (data.X.ndim == 2 and not is_signal):
            return None
        elif self.scanner == "paper":
            scanner = MultiGrainedScanner.paper(task=_task_name(data.targets))
        else:
            scanner = MultiGrainedScanner()
        return scanner

    def _lend_settings(self, scanner: MultiGrainedScanner, targets: Targets) -> MultiGrainedScanner:
        """Gives a scanner the settings that are the deep forest's to make."""
        lent = {name: getattr(self, name) for name in LENT} | {"task": _task_name(targets)}
        others = [name for name, value in lent.items() if getattr(scanner, name) != value]
        warn_if_set(scanner, [*others, "verbose"], "the deep forest decides that for its scanner")
        for name, value in lent.items():
            setattr(scanner, name, value)
        return scanner

    def _describe_model(self) -> None:
        cascade, scan = self._model.cascade, self._model.encoder.scanner
        self.n_levels_ = len(cascade.levels)
        self.time_column_ = self._model.column if isinstance(self._model, DriftingModel) else None
        self.static_features_ = list(self._model.encoder.static)
        self.invariances_ = scan.invariances if scan else []
        self.level_scores_ = cascade.scores.copy()
        self.diversity_ = cascade.errors.copy()
        self.engines_ = [[one.trained_by for one in level.members] for level in cascade.levels]
        self.member_weights_ = [level.vote.shares for level in cascade.levels]
        if self._model.decoder is not None:
            self.n_outputs_ = self._model.decoder.task.width
        require(isinstance(self.scanner_, MultiGrainedScanner) == bool(scan), "parts")
        if scan is not None:
            self.scanner_ = fitted_scanner(self.scanner_, scan, self, self._model.encoder.static)

    def __getstate__(self) -> State:
        state = super().__getstate__()
        if state.get("scanner_") is not None:
            state["scanner_"] = clone(self.scanner_)  # its trees are in this estimator's model
        return state

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.three_d_array = True
        return tags


def _task_name(targets: Targets) -> str:
    return "classification" if targets.n_classes else "regression"
