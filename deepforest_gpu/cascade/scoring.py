"""Scores each level, by the task's metric or by one of scikit-learn's scorers."""

import inspect
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.metrics import get_scorer

from ..core import Array, take, to_host
from ..core.data import WHOLE, Shard, Targets
from ..engines import Engine, elementwise, gather_rows
from ..tasks import Metric, Task
from .level import Level
from .members import LevelInput


@dataclass
class LevelScorer:
    """Scores each level in turn: on any validation samples, or else on held-out outputs."""

    # Takes vectors of shape (n_samples, width). None is the task's metric, whose best score is 1.
    scorer: Callable[[NDArray[np.float64]], float] | None
    validation: tuple[LevelInput, Metric] | None
    judged: slice  # the held-out samples that count

    def score_next(
        self, level: Level, inputs: LevelInput, vote: Array, score: float, keeps: bool
    ) -> float:
        """Scores a level, given its held-out `vote` and the task's `score` of that.

        The validation samples are passed through the level, ready for the next one. `keeps` is
        as in `LevelInput.following`.
        """
        rows = self.judged
        if self.validation is not None:
            inputs, metric = self.validation
            output = level.predict(inputs)
            self.validation = inputs.following(output.passed_on, output.vote, keeps), metric
            vote, rows = output.vote, slice(None)
            score, _ = metric([vote])
        if self.scorer is None:
            return score
        engine, scorer = inputs.engine, self.scorer
        # The scorer may be the user's own code, so only the first peer gets the rows and calls it.
        vote = gather_rows(engine, inputs.shard, vote, slice(0) if engine.peers.rank else rows)
        return engine.peers.once(lambda: scorer(to_host(inputs.task.vectors(engine, vote))[:, 0]))


def error_rate(engine: Engine, targets: Targets, shard: Shard = WHOLE) -> Callable[[Array], float]:
    """Returns a function that gives the weighted share of the labels that an output gets wrong."""
    labels, fixed = engine.upload(take(targets.labels, shard.own)), targets.fixed_weights
    weights = None if fixed is None else engine.upload(fixed[shard.own])

    def rate(output: Array) -> float:
        total, n_classes = engine.arrays.zeros(1, np.uint64), output.shape[-1]
        elementwise.weigh_mistakes(
            engine,
            len(output),
            cost=n_classes,
            sums=output,
            labels=labels,
            weights=weights,
            total=total,
            n_classes=n_classes,
        )
        n_wrong = int(shard.all_reduce(to_host(total))[0])
        return n_wrong / (len(targets) if fixed is None else int(fixed.sum()))

    return rate


class _Probabilities(ClassifierMixin, BaseEstimator):
    """A classifier that is given its probabilities as X."""

    classes_: NDArray[Any]

    def predict_proba(self, X: NDArray[np.float64]) -> NDArray[np.float64]:
        return X

    def predict(self, X: NDArray[np.float64]) -> NDArray[Any]:
        labels: NDArray[Any] = self.classes_[X.argmax(axis=1)]
        return labels


class _LabelProbabilities(_Probabilities):
    """A multi-label classifier that is given its predictions of the 0/1 targets as X."""

    def predict_proba(self, X: NDArray[np.float64]) -> NDArray[np.float64]:
        return X.clip(0, 1)

    def predict(self, X: NDArray[np.float64]) -> NDArray[Any]:
        return (X > 0.5).astype(np.int64)


class _Predictions(RegressorMixin, BaseEstimator):
    """A regressor that is given its predictions as X."""

    def predict(self, X: NDArray[np.float64]) -> NDArray[np.float64]:
        return X[:, 0] if X.shape[1] == 1 else X


def make_scorer(scoring: Any, task: Task, targets: Targets) -> Callable[[NDArray[Any]], float]:
    """Returns a function that scores probabilities or predictions, (n_samples, task.width)."""
    scorer, y = get_scorer(scoring), targets.y
    estimator = _Predictions()
    if targets.classes is not None:
        estimator = _Probabilities()
        estimator.classes_ = targets.classes[: task.width]
    elif targets.is_multilabel:
        estimator = _LabelProbabilities()
        estimator.classes_ = np.tile([0, 1], (task.width, 1))  # so that two are not taken as binary
    metric = getattr(scorer, "_score_func", scorer)
    weighs = targets.weights is not None and "sample_weight" in inspect.signature(metric).parameters
    options = {"sample_weight": targets.weights} if weighs else {}

    def score(vectors: NDArray[Any]) -> float:
        value = float(scorer(estimator, vectors, y, **options))
        if math.isnan(value):
            raise ValueError(f"scoring={scoring!r} gave NaN, so levels cannot be compared.")
        return value

    return score
