"""A single forest that predicts a label and continuous targets."""

from dataclasses import replace
from functools import partial
from typing import Any, Self

from sklearn.metrics import accuracy_score, r2_score

from ..engines.base import Engine
from ..trees.records import Array
from ..trees.spec import ForestSpec
from .answers import check_labels, check_targets, with_weights
from .base import public
from .classifier import ClassPredictor
from .forest import Forest
from .gpu_inputs import host_labels
from .inputs import check_training_samples
from .reading import Results
from .regressor import TargetPredictor
from .settings import check_margin, root_seed


@public
class JointForest(Forest, ClassPredictor, TargetPredictor):
    """Learns a label and continuous targets in the same trees.

    A split's gain is the labels' plus the targets', each as a share of its impurity at the root.

    Parameters
    ----------
    criterion : {"gini", "entropy"}, default="gini"
        For the labels. Targets are split by squared error.
    target_weight : float, default=1
        How much all targets together count, against the labels.
    min_impurity_decrease : float, default=0
        In the labels' units.
    kind, split, combine, n_estimators, max_features, max_depth, min_samples_split,
    min_samples_leaf, bootstrap, max_samples, class_weight, device, engine, n_jobs, random_state,
    memory_limit, client, verbose
        As in `ForestClassifier`. The native engine always trains it.

    Attributes
    ----------
    classes_, device_, engines_, n_features_in_, feature_names_in_
        As in `ForestClassifier`.
    n_outputs_ : int
        The number of targets.
    """

    _criteria = "gini", "entropy", "log_loss"
    target_weight: float
    class_weight: Any
    _saved_parts = "_trees", "classes_", "_regression", "_calibrations"

    def __init__(
        self,
        *,
        kind: str = "random",
        split: str = "axis",
        combine: str = "mean",
        n_estimators: int = 100,
        criterion: str = "gini",
        max_features: str | int | float | None = "auto",
        max_depth: int | None = None,
        min_samples_split: int | float = 2,
        min_samples_leaf: int | float = 1,
        min_impurity_decrease: float = 0.0,
        bootstrap: bool | str = "auto",
        max_samples: int | float | None = None,
        target_weight: float = 1.0,
        class_weight: Any = None,
        device: str = "auto",
        engine: str = "auto",
        n_jobs: int | None = -1,
        memory_limit: int | str | None = None,
        client: Any = None,
        random_state: Any = None,
        verbose: bool | None = None,
    ) -> None:
        self._keep(locals())

    def fit(self, X: Any, labels: Any, targets: Any, sample_weight: Any = None) -> Self:
        """Targets have shape (n_samples,) or (n_samples, n_targets)."""
        with self._fitting():
            X = check_training_samples(self, X, allow_nd=False, least_samples=1)
            checked = check_targets(targets, len(X), "targets").targets
            answers = replace(check_labels(labels, len(X)), targets=checked)
            answers = with_weights(answers, sample_weight, self.class_weight)
            assert answers.classes is not None
            self.classes_, seed = answers.classes, root_seed(self.random_state)
            self._note_targets(answers.weighted, seed)
            self._calibrations, _ = self._grow(X, answers, seed)
        return self

    def predict(self, X: Any, return_std: bool = False) -> tuple[Array, ...]:
        """Labels and targets; with `return_std`, also the deviations of the targets' errors."""
        return self._read(X, partial(JointForest._read_both, return_std=return_std))

    def _read_both(self, engine: Engine, X: Array, return_std: bool) -> Results:
        return self._read_labels(engine, X) + self._read_targets(engine, X, return_std)

    def score(self, X: Any, labels: Any, targets: Any, sample_weight: Any = None) -> float:
        """The mean of the labels' accuracy and the targets' R²."""
        own_labels, own_targets = map(host_labels, self.predict(X))
        weights = host_labels(sample_weight)
        accuracy = accuracy_score(host_labels(labels), own_labels, sample_weight=weights)
        return (
            float(accuracy + r2_score(host_labels(targets), own_targets, sample_weight=weights)) / 2
        )

    def _spec(self, n_samples: int) -> ForestSpec:
        weight = check_margin("target_weight", self.target_weight)
        return replace(super()._spec(n_samples), target_weight=weight)
