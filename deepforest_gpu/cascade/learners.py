"""Any scikit-learn classifier as a member of a level: one clone a fold, on the host."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import clone
from sklearn.dummy import DummyClassifier

from ..trees.placement import to_host
from ..trees.records import Array
from ..trees.seeds import Seed
from ..trees.shares import as_sums
from ..trees.training import TrainingSet


@dataclass(frozen=True)
class Learners:
    by_fold: list[Any]
    n_classes: int
    engine: str  # the estimator's name

    @classmethod
    def fit(cls, estimator: Any, values: NDArray[Any], training: TrainingSet, seed: Seed) -> Self:
        labels, folds = to_host(training.labels).astype(np.int64), to_host(training.folds)
        by_fold = []
        for fold, key in enumerate(seed.keys(len(training.fold_sizes)).tolist()):
            own = folds != fold
            # Most classifiers refuse a lone class.
            learner = _seeded_clone(estimator, key) if np.ptp(labels[own]) else DummyClassifier()
            # Some also need classes 0 .. k-1 with no gaps.
            present, dense = np.unique(labels[own], return_inverse=True)
            by_fold.append((learner.fit(values[own], dense), present))
        return cls(by_fold, training.n_classes, type(estimator).__name__)

    def sums(self, values: NDArray[Any], folds: Array | None) -> NDArray[np.uint64]:
        """As `Engine.evaluate` gives for trees."""
        sums = np.zeros((len(values), 1, self.n_classes), np.uint64)
        folds = None if folds is None else to_host(folds)
        for fold, (learner, present) in enumerate(self.by_fold):
            rows = np.arange(len(values)) if folds is None else np.flatnonzero(folds == fold)
            if hasattr(learner, "predict_proba"):
                shares = learner.predict_proba(values[rows])
            else:
                shares = learner.predict(values[rows])[:, None] == np.arange(len(present))
            if not ((shares >= 0).all() and np.allclose(shares.sum(axis=1), 1, atol=1e-3)):
                raise ValueError(f"{self.engine} gave probabilities that do not add up to 1.")
            sums[rows[:, None], 0, present] += as_sums(shares)
        return sums


def _seeded_clone(estimator: Any, key: int) -> Any:
    learner = clone(estimator)
    unseeded = [
        name
        for name, value in learner.get_params().items()
        if name.rpartition("__")[2] == "random_state" and value is None
    ]
    return learner.set_params(**dict.fromkeys(unseeded, key % 2**31))
