"""A single forest that predicts continuous targets."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn.metrics import r2_score

from ..engines import CpuEngine
from ..inputs import check_targets, with_weights
from .base import public
from .forest import BaseForest
from .mixins import RegressorMixin
from .runtime import with_matched_rows


@public
@dataclass(kw_only=True, eq=False, repr=False)
class ForestRegressor(BaseForest, RegressorMixin):
    """A forest of regression trees that predicts one or more continuous targets from a table.

    Each leaf holds a mean and a standard deviation for each target. Several targets are
    standardised, so that they count alike in a split. NaN in X is a missing value.

    Parameters
    ----------
    combine : {"mean", "product"}, default="mean"
        "mean" averages the trees. "product" multiplies their leaves' normal distributions, so a
        leaf with less variance weighs more. A 64th of y's variance is first added to each leaf's.
    criterion : {"squared_error"}, default="squared_error"
        The impurity by which splits are scored.
    max_features : {"auto", "sqrt", "log2", "third"}, int, float or None, default="auto"
        The number of candidate splits at each node. "auto" is 1 for completely random trees, and
        otherwise one for every feature.
    min_impurity_decrease : float, default=0
        As in `ForestClassifier`, in the target's units squared. Several targets are measured as if
        each had their mean variance.
    oob_score : bool or callable, default=False
        As in `ForestClassifier`, but the score is R² unless this is a function.
    kind, split, n_estimators, max_depth, min_samples_split, min_samples_leaf, bootstrap,
    max_samples, text_features, device, engine, n_jobs, memory_limit, client, random_state, verbose
        As in `ForestClassifier`. cuML trains only forests with one target.

    Attributes
    ----------
    n_outputs_ : int
        The number of targets.
    oob_score_ : float
        The score of the out-of-bag predictions. It is set only with `oob_score`.
    oob_prediction_ : ndarray
        The out-of-bag predictions. They are set only with `oob_score`.
    device_, engines_, n_features_in_, feature_names_in_, feature_types_
        As in `ForestClassifier`.
    """

    criterion: str = "squared_error"
    oob_score: Any = False

    @with_matched_rows
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Grows the trees on X, and y of shape (n_samples,) or (n_samples, n_targets)."""
        with self._fitting(X, allow_nd=False, min_samples=1) as X:
            targets = with_weights(check_targets(y, len(X)), sample_weight)
            if out_of_bag := self._fit(X, targets, self.oob_score):
                rows, output = out_of_bag
                decoder = self._decoder()
                self.oob_prediction_ = np.full((len(X), *decoder.target_shape), np.nan)
                self.oob_prediction_[rows] = decoder.means(CpuEngine(1), output, output)
                metric = self.oob_score if callable(self.oob_score) else r2_score
                self.oob_score_ = metric(targets.y[rows], self.oob_prediction_[rows])
        return self

    def as_treelite(self) -> Any:
        """Converts the forest to a `treelite.Model`, which needs the extra `treelite`.

        The forest must have axis splits, `combine="mean"`, and no columns of text or dates. Nor
        may it have been fitted on a wide sparse matrix.
        """
        return self._to_treelite()
