"""A single forest that predicts continuous targets."""

from typing import Any, Self

import numpy as np
from sklearn.metrics import r2_score

from ..engines.cpu import CpuEngine
from ..inspection.export import to_treelite
from ..tasks.regression import normals_of_moments
from .answers import check_targets, with_weights
from .base import public
from .forest import Forest
from .inputs import check_training_samples
from .regressor import Regressor
from .settings import root_seed


@public
class ForestRegressor(Forest, Regressor):
    """A forest of regression trees on a table, for one target or several. NaN is a missing value.

    Each leaf holds a mean and a deviation for each target. Several targets are standardised, so
    that each counts alike in a split.

    Parameters
    ----------
    combine : {"mean", "product"}, default="mean"
        A product of the leaves' Gaussians weighs each by its precision.
    criterion : {"squared_error"}, default="squared_error"
        What splits are scored by.
    max_features : {"auto", "sqrt", "log2"}, int, float or None, default="auto"
        Candidates a node. "auto" is 1 for completely random trees, else all features.
    min_impurity_decrease : float, default=0
        In the target's squared units. Several targets are taken at their mean variance.
    oob_score : bool or callable, default=False
        A callable `metric(y, predicted)` replaces R².
    kind, split, n_estimators, max_depth, min_samples_split, min_samples_leaf, bootstrap,
    max_samples, device, engine, n_jobs, memory_limit, client, random_state, verbose
        As in `ForestClassifier`. cuML trains only forests with one target.

    Attributes
    ----------
    n_outputs_ : int
        The number of targets.
    oob_score_ : float
        The score of the out-of-bag predictions. Only with `oob_score`.
    oob_prediction_ : ndarray
        The out-of-bag predictions. Only with `oob_score`.
    device_, engines_, n_features_in_, feature_names_in_
        As in `ForestClassifier`.
    """

    _criteria = ("squared_error",)
    _saved_parts = "_trees", "_regression", "_calibrations"

    def __init__(
        self,
        *,
        kind: str = "random",
        split: str = "axis",
        combine: str = "mean",
        n_estimators: int = 100,
        criterion: str = "squared_error",
        max_features: str | int | float | None = "auto",
        max_depth: int | None = None,
        min_samples_split: int | float = 2,
        min_samples_leaf: int | float = 1,
        min_impurity_decrease: float = 0.0,
        bootstrap: bool | str = "auto",
        max_samples: int | float | None = None,
        oob_score: Any = False,
        device: str = "auto",
        engine: str = "auto",
        n_jobs: int | None = -1,
        memory_limit: int | str | None = None,
        client: Any = None,
        random_state: Any = None,
        verbose: bool | None = None,
    ) -> None:
        self._keep(locals())

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Grows the trees on X, and y of shape (n_samples,) or (n_samples, n_targets)."""
        with self._fitting():
            X = check_training_samples(self, X, allow_nd=False, least_samples=1)
            answers = with_weights(check_targets(y, len(X)), sample_weight)
            seed = root_seed(self.random_state)
            self._note_targets(answers.weighted, seed)
            self._calibrations, out_of_bag = self._grow(X, answers, seed)
            if out_of_bag is not None:
                moments, rows = out_of_bag
                self.oob_prediction_ = np.full((len(X), *self._target_shape), np.nan)
                output = normals_of_moments(moments)
                self.oob_prediction_[rows] = self._targets(CpuEngine(1), output, moments)
                metric = self.oob_score if callable(self.oob_score) else r2_score
                self.oob_score_ = metric(answers.y[rows], self.oob_prediction_[rows])
        return self

    def as_treelite(self) -> Any:
        """The forest as a `treelite.Model`, which needs axis splits and `combine="mean"`."""
        self._check_export()
        return to_treelite(self._trees, self._bins, self._regression.scale)
