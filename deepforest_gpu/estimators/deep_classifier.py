"""The deep forest that predicts labels."""

from collections.abc import Iterator
from os import PathLike
from typing import Any, Self

from ..engines.base import Engine
from ..tasks.classification import Classification
from ..trees.records import Array
from .answers import check_labels, with_weights
from .base import public
from .classifier import Classifier
from .deep_forest import DeepForest
from .inputs import check_training_samples


@public
class DeepForestClassifier(DeepForest, Classifier):
    """A cascade of forests, as deep as the data rewards, on tables, sequences or images.

    Each level reads the features and the class vectors of the level before. A training sample's
    vector comes only from trees that never saw it. NaN is a missing value.

    Parameters
    ----------
    forests : "auto" or list, default="auto"
        A level's members. Each is a kind (see `ForestClassifier`); a configured `ForestClassifier`,
        which brings its trees' settings and `n_estimators`; or any scikit-learn classifier, which
        is cloned for each fold and reads unbinned values on the host. "auto" is four forests,
        "random" and oblique "extra", whose leaves are pure unless a trial finds the labels noisy.
    n_trees : int, default=100
        Trees in each forest named by kind, in total over its folds.
    cv : int, splitter or list of splits, default=5
        A count gives stratified, shuffled folds, and fewer if there are fewer samples or groups.
        Otherwise the test folds must hold each sample once.
    max_levels : int, default=20
        The most levels to grow.
    patience : int, default=1
        Growth stops after this many levels that are no better than the best; with
        `grains="cycle"`, after this many rounds of the grains.
    tol : float, default=0.0002
        A level is better only if its score is higher by more than this.
    scoring : str, scorer or None, default=None
        What levels are scored by, as in scikit-learn. None is the Brier score, as
        1 - squared error / 2, which is steadier than accuracy.
    stop_on : {"held_out", "training"}, default="held_out"
        Scores the held-out vectors, or the training samples as if they were new. `X_val` and
        `y_val`, if given to `fit`, are scored instead.
    scanner : "auto", "paper", None or MultiGrainedScanner, default="auto"
        "auto" scans 3-D and 4-D input only, and "paper" does so with `MultiGrainedScanner.paper()`.
        None flattens samples instead. A scanner runs on this estimator's `device`, `engine`,
        `n_jobs`, `memory_limit` and `client`, and takes its seed too unless it has its own.
    grains : {"concat", "cycle"}, default="concat"
        Whether a level reads all grains side by side, or one grain, in turn.
    class_vector : list, default=("leaf",)
        What each of our forests passes to the next level: its leaves' distributions, and also
        their "parent" and "sibling" nodes' if those are listed.
    final_estimator : classifier or None, default=None
        Learns from the last level's input and held-out vectors, in place of their mean. It is
        cloned for each fold.
    class_weight : dict, "balanced" or None, default=None
        Multiplies the sample weights.
    checkpoint : path or None, default=None
        A folder in which each forest is saved as it is finished. The same call goes on from there.
        A folder made with other data or settings is refused.
    device, engine, n_jobs, memory_limit, client, random_state, verbose
        As in `ForestClassifier`.

    Attributes
    ----------
    n_levels_ : int
        The levels kept. The last is the best.
    level_scores_ : ndarray
        The score of every level grown. On held-out vectors it runs high from the second level on,
        so it is no estimate of test accuracy.
    diversity_ : ndarray of shape (levels grown, 3)
        On held-out vectors: a level's squared error, its members' mean squared error, and their
        mean ambiguity, which is the difference.
    engines_ : list of list of str
        What trained each member of each level kept: "native", "cuml" or a learner's class name.
    scanner_ : MultiGrainedScanner or None
        The fitted scanner, if the input was scanned.
    classes_, device_, n_features_in_, feature_names_in_
        As in `ForestClassifier`.
    """

    class_weight: Any
    _saved_parts = "_cascade", "classes_"

    def __init__(
        self,
        *,
        forests: Any = "auto",
        n_trees: int = 100,
        cv: Any = 5,
        max_levels: int = 20,
        patience: int = 1,
        tol: float = 0.0002,
        scoring: Any = None,
        stop_on: str = "held_out",
        scanner: Any = "auto",
        grains: str = "concat",
        class_vector: Any = ("leaf",),
        final_estimator: Any = None,
        class_weight: Any = None,
        device: str = "auto",
        engine: str = "auto",
        n_jobs: int | None = -1,
        memory_limit: int | str | None = None,
        checkpoint: str | PathLike[str] | None = None,
        client: Any = None,
        random_state: Any = None,
        verbose: bool | None = None,
    ) -> None:
        self._keep(locals())

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        groups: Any = None,
        X_val: Any = None,
        y_val: Any = None,
    ) -> Self:
        """Scans X if it is to be scanned, and grows the cascade.

        Weights count in training and in the levels' scores. Samples of one group are never on both
        sides of a fold, in the scanner or the cascade.
        """
        with self._fitting():
            X = check_training_samples(self, X, allow_nd=True, least_samples=2)
            answers = with_weights(check_labels(y, len(X)), sample_weight, self.class_weight)
            assert answers.classes is not None
            self.classes_, task = answers.classes, Classification(answers.n_classes)
            validation = self._validation(answers, X_val, y_val)
            self._grow(X, answers, task, groups, validation, self._seed())
        return self

    def staged_predict_proba(self, X: Any) -> Iterator[Array]:
        """Yields the probabilities of each level kept, and then a `final_estimator`'s."""
        return self._staged(X, Classifier._shares)

    def staged_predict(self, X: Any) -> Iterator[Array]:
        """Yields the labels of each level kept, and then a `final_estimator`'s."""
        return self._staged(X, Classifier._labels)

    def _class_output(self, engine: Engine, X: Array) -> Array:
        return self._last_stage(engine, X).vote
