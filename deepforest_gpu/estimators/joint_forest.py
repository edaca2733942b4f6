"""A single forest that predicts a label and continuous targets."""

from dataclasses import dataclass, replace
from typing import Any, Self

from sklearn.metrics import accuracy_score, r2_score

from ..core import Array
from ..inputs import check_labels, check_targets, with_weights
from ..models.quantiles import SHARES_BYTES
from . import far_rules
from .base import public
from .forest import BaseForest
from .mixins import ProbabilityMixin, QuantileMixin
from .runtime import with_matched_rows


@public
@dataclass(kw_only=True, eq=False, repr=False)
class JointForest(BaseForest, ProbabilityMixin, QuantileMixin):
    """A forest that learns a label and continuous targets in the same trees.

    A split is scored by adding its gain on the labels to its gain on the targets. Each gain is
    taken as a share of that impurity at the root.

    Parameters
    ----------
    criterion : {"gini", "entropy"}, default="gini"
        The impurity of the labels. That of the targets is always squared error.
    target_weight : float, default=1
        How much all the targets together count in a split, when the labels count as 1.
    min_impurity_decrease : float, default=0
        As in `ForestClassifier`, in the units of the labels' impurity.
    kind, split, combine, n_estimators, max_features, max_depth, min_samples_split,
    min_samples_leaf, bootstrap, max_samples, class_weight, device, engine, n_jobs, random_state,
    text_features, memory_limit, client, verbose
        As in `ForestClassifier`. cuML is never used for a joint forest.

    Attributes
    ----------
    classes_, device_, engines_, n_features_in_, feature_names_in_, feature_types_
        As in `ForestClassifier`.
    n_outputs_ : int
        The number of targets.
    """

    target_weight: float = 1.0
    class_weight: Any = None

    @with_matched_rows
    def fit(self, X: Any, labels: Any, targets: Any, sample_weight: Any = None) -> Self:
        """Grows the trees on X, of shape (n_samples, n_features).

        `labels` has the shape (n_samples,), and `targets` (n_samples,) or (n_samples, n_targets).
        """
        with self._fitting(X, allow_nd=False, min_samples=1) as X:
            values = check_targets(targets, len(X), "targets").values
            both = replace(check_labels(labels, len(X)), values=values)
            self._fit(X, with_weights(both, sample_weight, self.class_weight))
        return self

    def predict(self, X: Any, return_std: bool = False) -> tuple[Array, ...]:
        """Returns labels and targets, and with `return_std` the targets' standard deviations."""
        decoder, targets = self._class_decoder(), self._mean_rule(return_std)
        labels = far_rules.averaged(self._class_call(decoder.probabilities), decoder.likeliest)
        calls, n_bytes = (
            (self._class_call(decoder.labels), targets.call),
            SHARES_BYTES * bool(return_std),
        )
        return self._predict(X, *calls, extra_bytes=n_bytes, rule=far_rules.joined(labels, targets))

    @with_matched_rows
    def score(self, X: Any, labels: Any, targets: Any, sample_weight: Any = None) -> float:
        """Returns the mean of the labels' accuracy and the targets' R²."""
        given = labels, targets, sample_weight, *self.predict(X)
        labels, targets, weights, predicted_labels, predicted_targets = map(self._on_host, given)
        accuracy = accuracy_score(labels, predicted_labels, sample_weight=weights)
        explained = r2_score(targets, predicted_targets, sample_weight=weights)
        return float(accuracy + explained) / 2
