"""Gradient-boosted trees on a table."""

from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import numpy as np
from sklearn.utils.validation import check_is_fitted

from ..core import Array, root_seed
from ..core.data import Samples, Targets
from ..explain import explain_boosting
from ..inputs import check_classes, check_targets, with_weights
from ..models import BoostingModel
from . import far_rules
from .base import public
from .mixins import ClassifierMixin, ScoredRegressorMixin
from .params.boosting import BoostingParams, plan_boosting
from .params.outliers import outlier_bounds
from .params.table import start_deadline
from .predictor import Predictor
from .runtime import RunSettings, run_fit, with_matched_rows


class BaseBoosting(Predictor, BoostingParams):
    _model_class = BoostingModel
    _model: BoostingModel

    def explain(self, X: Any, *, margins: bool = False) -> Any:
        """Returns each value's contribution, in the form of `DeepForestClassifier.explain`.

        These are exact Shapley values (TreeSHAP) of the sum of the trees. For classes and for the
        Poisson loss that sum is a logarithm, so the values are then rescaled to add up to the
        prediction. `margins=True` skips the rescaling. With two classes, the values then add up to
        the log odds of the second class.
        """
        check_is_fitted(self)
        if not isinstance(margins, bool | np.bool_):
            raise ValueError(f"margins must be True or False, not {margins!r}.")
        call, n_classes = partial(explain_boosting, self._model, margins), self._model.n_classes
        has_one_margin = margins and 0 < n_classes <= 2 and not self._model.multilabel
        return self._explain(X, call, None if has_one_margin else self._output_names(n_classes > 0))

    def _fit(self, X: Samples, targets: Targets, groups: Any) -> None:
        deadline, data = start_deadline(self), self._training_data(X, targets, groups)
        if self.loss in ("squared_error", "poisson") and not targets.has_labels:
            data = data.with_targets_within(outlier_bounds(data))  # the other losses ignore them
        plan = plan_boosting(self, data, root_seed(self.random_state))
        self._schema = self._schema.for_model((), plan.encoder.has_statistics)
        (model, held_out), device = run_fit(
            RunSettings.of(self),
            partial(BoostingModel.fit, plan=plan, deadline=deadline),
            data,
            plan.workload(targets.nonzero_weight),
            plan.encoder.can_split_rows,
        )
        self._set_fitted(model, device, targets)
        if held_out is not None:
            self._set_held_out(held_out)

    def _describe_model(self) -> None:
        self.n_estimators_ = self._model.member.booster.n_rounds
        self.engines_ = [self._model.member.trained_by]
        if not self._model.n_classes:
            self.n_outputs_ = self._model.encoder.task.width


@public
@dataclass(kw_only=True, eq=False, repr=False)
class BoostingClassifier(BaseBoosting, ClassifierMixin):
    """Gradient-boosted trees that predict labels from a table.

    By default one model is fitted for each fold. The models grow until their loss on the held-out
    samples stops falling, and their mean makes the prediction. If `n_estimators` is a number, a
    single model is fitted on all samples. NaN is a missing value, and text is read as categories,
    or as words if it is prose.

    Parameters
    ----------
    loss : {"log_loss"}, default="log_loss"
        With more than two classes, each round grows one tree for every class. If samples have
        several labels, those are boosted by squared error, and calibrated if there are folds.
    n_estimators : "auto" or int, default="auto"
        The greatest number of rounds. "auto" is 2,000 with early stopping, and 100 without it.
    learning_rate : "auto" or float, default="auto"
        The factor by which each tree's values are shrunk. Without early stopping, "auto" is 0.1.
        With early stopping, it rises from 0.05 to 0.3 as the data gets larger.
    max_depth : int, default=6
        The number of splits from the root to a leaf. It can be at most 8.
    min_samples_leaf : int, default=5
        The least number of samples in a leaf. A sample counts in proportion to its weight times the
        curvature of its loss, so that an average sample counts as one.
    l2_regularization : float, default=3
        The penalty that shrinks each leaf's value. It is added to the leaf's sum of curvatures.
    subsample : float, default=0.8
        The share of the samples that each tree draws. Samples that are already predicted well are
        drawn less often, and weigh more when they are drawn.
    max_features : float, default=0.7
        The share of the features that each round reads.
    early_stopping : "auto" or bool, default="auto"
        Whether to fit a model for each fold, and keep only the rounds up to the least held-out
        loss. "auto" turns it on if `n_estimators` is "auto".
    n_iter_no_change : int, default=48
        Early stopping ends the fit after this many rounds without a clearly lower loss.
    cv : int, splitter or list of splits, default=5
        The folds for early stopping, as in `DeepForestClassifier`.
    categorical_features : list or None, default=None
        The numeric columns to read as categories, given as names, positions or a mask. Text columns
        need not be listed.
    monotonic_cst : dict, list or None, default=None
        Constraints on columns, by name or position. With 1, the prediction never falls as the
        column rises. With -1 it never rises, and with 0 it is free. A classifier must have two
        classes, and the constraint applies to the probability of the second.
    time_limit : float or None, default=None
        Training stops about this many seconds after `fit` begins, and keeps the best model so far.
    text_features, class_weight, device, engine, n_jobs, memory_limit, client, random_state, verbose
        As in `ForestClassifier`. cuML is never used for boosting.

    Attributes
    ----------
    n_estimators_ : int
        The number of rounds that were kept.
    held_out_proba_, held_out_score_
        As in `DeepForestClassifier`. They are set only with early stopping.
    classes_, device_, n_features_in_, feature_names_in_, feature_types_
        As in `ForestClassifier`.
    """

    class_weight: Any = None

    @with_matched_rows
    def fit(self, X: Any, y: Any, sample_weight: Any = None, *, groups: Any = None) -> Self:
        """Grows the trees on X, of shape (n_samples, n_features), and the labels y.

        Samples with the same value in `groups` are always held out together.
        """
        with self._fitting(X, allow_nd=False, min_samples=2) as X:
            self._fit(
                X, with_weights(check_classes(y, len(X)), sample_weight, self.class_weight), groups
            )
        return self


@public
@dataclass(kw_only=True, eq=False, repr=False)
class BoostingRegressor(BaseBoosting, ScoredRegressorMixin):
    """Gradient-boosted trees that predict one or more continuous targets from a table.

    Parameters
    ----------
    loss : {"squared_error", "absolute_error", "poisson", "quantile"}, default="squared_error"
        In that order, the losses predict the mean, the median, the mean of a count, and a quantile.
    quantile : float or None, default=None
        The quantile that `loss="quantile"` predicts. An extreme quantile needs larger leaves, so
        `min_samples_leaf` is multiplied by its odds, which are 9 for both 0.1 and 0.9.
    n_estimators, learning_rate, max_depth, min_samples_leaf, l2_regularization, subsample,
    max_features, early_stopping, n_iter_no_change, cv, categorical_features, monotonic_cst,
    text_features, time_limit, device, engine, n_jobs, memory_limit, client, random_state, verbose
        As in `BoostingClassifier`.

    Attributes
    ----------
    n_outputs_ : int
        The number of targets.
    held_out_prediction_, held_out_score_
        As in `DeepForestRegressor`. They are set only with early stopping.
    n_estimators_, device_, n_features_in_, feature_names_in_, feature_types_
        As in `BoostingClassifier`.
    """

    loss: str = "squared_error"
    quantile: float | None = None

    @with_matched_rows
    def fit(self, X: Any, y: Any, sample_weight: Any = None, *, groups: Any = None) -> Self:
        """Grows the trees, as `BoostingClassifier.fit` does.

        y has the shape (n_samples,) or (n_samples, n_targets).
        """
        with self._fitting(X, allow_nd=False, min_samples=2) as X:
            self._fit(X, with_weights(check_targets(y, len(X)), sample_weight), groups)
        return self

    def predict(self, X: Any) -> Array:
        """Returns the targets, of shape (n_samples,), or (n_samples, n_targets) for several."""
        check_is_fitted(self)
        call = self._model.predict_targets
        return self._predict(X, call, rule=far_rules.averaged(call))[0]
