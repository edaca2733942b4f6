"""The deep forest that predicts continuous targets."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Self

from ..core import Array
from ..core.data import Targets
from ..inputs.targets import check_targets, with_weights
from .base import public
from .deep_forest import BaseDeepForest
from .lean_fit import fit_within_memory
from .mixins import RegressorMixin
from .runtime import with_matched_rows


@public
@dataclass(kw_only=True, eq=False, repr=False)
class DeepForestRegressor(BaseDeepForest, RegressorMixin):
    """A deep forest that predicts one or more continuous targets from tables, sequences or images.

    It is built like a `DeepForestClassifier`. Each level reads the features and the predictions of
    the level before, and its forests learn that level's errors. The model can also give quantiles
    and standard deviations, which are calibrated on held-out samples.

    Parameters
    ----------
    forests : "auto" or list, default="auto"
        The members of a level, as in `DeepForestClassifier` but with regressors. A forest that is
        named by its kind tries a third of the features at each node.
    patience : "auto" or int, default="auto"
        As in `DeepForestClassifier`, except that "auto" is 2.
    tol : float, default=0.0005
        A level counts as better only if its score is higher by more than this.
    scoring : str, scorer or None, default=None
        The score that compares levels, as a name or a scorer of scikit-learn. None is R², so that
        `tol` suits targets of any scale.
    final_estimator : regressor or None, default=None
        A learner that replaces the last level's vote. It is cloned for each fold, and learns from
        that level's input and held-out predictions.
    n_trees, cv, max_levels, stop_on, scanner, grains, class_vector, vote, static_features,
    max_depth, min_samples_leaf, categorical_features, text_features, monotonic_cst, time_limit,
    device, engine, n_jobs, memory_limit, checkpoint, client, random_state, verbose
        As in `DeepForestClassifier`.

    Attributes
    ----------
    n_outputs_ : int
        The number of targets.
    held_out_prediction_ : ndarray
        Each training sample's prediction, from the models that never saw it. A pickle keeps it, but
        `save` does not.
    held_out_score_ : float
        The weighted R² of the held-out predictions. For samples in time order, it counts only the
        latest period.
    n_levels_, level_scores_, diversity_, engines_, member_weights_, scanner_, static_features_,
    invariances_, time_column_, device_, n_features_in_, feature_names_in_, feature_types_
        As in `DeepForestClassifier`, except that the held-out scores of later levels are too low.
        Squared errors are averaged over the targets.
    """

    tol: float = 0.0005

    @with_matched_rows
    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        groups: Any = None,
        X_val: Any = None,
        y_val: Any = None,
        sample_weight_val: Any = None,
    ) -> Self:
        """Grows the cascade, as `DeepForestClassifier.fit` does.

        y has the shape (n_samples,) or (n_samples, n_targets).
        """

        def check_y(n_samples: int) -> Targets:
            return with_weights(check_targets(y, n_samples), sample_weight)

        fit_within_memory(self, self._fit, X, check_y, groups, (X_val, y_val, sample_weight_val))
        return self

    def staged_predict(self, X: Any) -> Iterator[Array]:
        """Yields the predictions after each level, and last those of any `final_estimator`."""
        return self._staged(X, self._decoder().means, self._decoder().means)
