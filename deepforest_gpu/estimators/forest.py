"""A single forest."""

import logging
import math
from typing import Any, Self

from ..engines.base import Engine
from ..trees.binning import Bins
from ..trees.records import Array
from ..trees.spec import KINDS, SPLITS, ForestSpec
from ..trees.training import TrainingSet
from ..trees.view import View
from .classifier import VotingClassifier
from .inputs import all_or_nothing, check_training_data
from .settings import (
    check_choice,
    check_fraction,
    check_integer,
    engine_for,
    is_integer,
    root_seed,
)

logger = logging.getLogger(__name__)


class ForestClassifier(VotingClassifier):
    """A forest of decision trees on a table, split by Gini impurity. NaN is a missing value.

    Parameters
    ----------
    kind : {"random", "extra", "completely_random"}, default="random"
        "random" trees draw a bootstrap and take each feature's best threshold. "extra" trees take
        all rows and one random threshold a feature. "completely_random" trees try one feature.
    split : {"axis", "oblique"}, default="axis"
        With "oblique", three candidates in four are the sum or difference of two binned features.
    n_estimators : int, default=100
        The number of trees.
    max_features : {"auto", "sqrt", "log2"}, int, float or None, default="auto"
        Candidates a node. "auto" is 1 for completely random trees, else "sqrt". None is all.
    max_depth : int or None, default=None
    min_samples_split : int or float, default=2
    min_samples_leaf : int or float, default=1
        A float is a fraction of the samples. A row that a bootstrap draws twice counts twice.
    device : str, default="auto"
        "cpu", "cuda", "cuda:N", or "auto" for a GPU if there is one.
    engine : {"auto", "native", "cuml"}, default="auto"
        What trains "random" forests with axis splits on a GPU; all others are native. "auto" takes
        cuML if it is installed, and warns and goes native if it fails. "cuml" raises instead.
    n_jobs : int or None, default=-1
        CPU threads; -1 is all.
    random_state : int, RandomState or None, default=None
        One seed gives the same model on any device and any number of threads, with the native
        engine.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
    device_ : str
        Where the forest was trained: "cpu" or "cuda:N".
    engines_ : list of str
        What trained the forest: ["native"] or ["cuml"].
    n_features_in_ : int
    feature_names_in_ : ndarray of str
        Only if X had column names.
    """

    def __init__(
        self,
        *,
        kind: str = "random",
        split: str = "axis",
        n_estimators: int = 100,
        max_features: str | int | float | None = "auto",
        max_depth: int | None = None,
        min_samples_split: int | float = 2,
        min_samples_leaf: int | float = 1,
        device: str = "auto",
        engine: str = "auto",
        n_jobs: int | None = -1,
        random_state: Any = None,
    ) -> None:
        self.kind = kind
        self.split = split
        self.n_estimators = n_estimators
        self.max_features = max_features
        self.max_depth = max_depth
        self.min_samples_split = min_samples_split
        self.min_samples_leaf = min_samples_leaf
        self.device = device
        self.engine = engine
        self.n_jobs = n_jobs
        self.random_state = random_state

    def fit(self, X: Any, y: Any) -> Self:
        """Grows the trees on X, of shape (n_samples, n_features)."""
        with all_or_nothing(self):
            X, targets = check_training_data(self, X, y, allow_nd=False, least_samples=1)
            spec, seed = self._spec(len(X)), root_seed(self.random_state)
            engine = engine_for(self, X, [spec])
            with engine.active():
                self._bins = Bins.fit(engine, X[:, None, :], seed.child("bins"))
                labels, n_classes = targets.labels_for(engine), len(targets.classes)
                training = TrainingSet.build(labels, n_classes, None, engine.upload)
                self._trees = engine.grow(
                    self._view(engine, X), training, spec, seed.child("trees")
                )
            self.classes_, self.device_ = targets.classes, engine.device
            self.engines_ = [self._trees.engine]
            logger.info("Trained on %s by %s", self.device_, self._trees.engine)
        return self

    def _view(self, engine: Engine, X: Array) -> View:
        return View.of_table(engine.bin(X[:, None, :], self._bins.edges)[:, 0], engine.upload)

    def _votes(self, engine: Engine, X: Array) -> Array:
        return engine.evaluate(self._trees, self._view(engine, X))[:, 0]

    def _spec(self, n_samples: int) -> ForestSpec:
        def row_count(name: str, least: int) -> int:
            value = getattr(self, name)
            if is_integer(value):
                return check_integer(name, value, least)
            return max(least, math.ceil(check_fraction(name, value, "an integer") * n_samples))

        depth = self.max_depth
        return ForestSpec(
            kind=check_choice("kind", self.kind, KINDS),
            n_trees=check_integer("n_estimators", self.n_estimators, 1),
            split=check_choice("split", self.split, SPLITS),
            max_features=_check_max_features(self.max_features),
            max_depth=None if depth is None else check_integer("max_depth", depth, 1),
            min_rows_leaf=row_count("min_samples_leaf", 1),
            min_rows_split=row_count("min_samples_split", 2),
        )


def _check_max_features(value: Any) -> str | int | float | None:
    if value is None:
        return None
    if isinstance(value, str):
        return check_choice("max_features", value, ("auto", "sqrt", "log2"))
    if is_integer(value):
        return check_integer("max_features", value, 1)
    return check_fraction("max_features", value, "a name, an integer, None")
