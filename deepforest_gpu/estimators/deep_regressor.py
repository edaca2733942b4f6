"""The deep forest that predicts continuous targets."""

from collections.abc import Iterator
from dataclasses import replace
from os import PathLike
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from ..engines.base import Engine
from ..tasks.calibration import calibrate, errors_by_target
from ..trees.answers import Answers
from ..trees.placement import take, to_host
from ..trees.records import Array
from ..trees.seeds import Seed
from ..trees.spec import ForestSpec
from .answers import check_targets, with_weights, without_strays
from .base import public
from .deep_forest import DeepForest
from .folds import check_groups
from .inputs import check_training_samples
from .regressor import Regressor
from .settings import is_integer, is_word

# A sample's target shapes its neighbours' errors, which the next level learns. So held-out errors
# overstate those of new samples, more at each level, and a few samples are kept from every tree.
RESERVED_SHARE, FEWEST_RESERVED, MOST_RESERVED = 1 / 16, 200, 4000


@public
class DeepForestRegressor(DeepForest, Regressor):
    """A cascade of regression forests on tables, sequences or images, for one target or several.

    Each level reads the features and the predictions of the level before, and its forests learn
    that level's errors. A training sample's predictions come only from trees that never saw it.

    From 3,200 samples up, a 16th of them (at most 4,000) are held out from every tree. They score
    the levels and set the size of the uncertainty. `X_val` takes their place. None are reserved
    with a splitter for `cv`, or with `stop_on="training"`.

    Parameters
    ----------
    forests : "auto" or list, default="auto"
        A level's members: kinds, configured `ForestRegressor` objects, or any scikit-learn
        regressors, which learn the targets themselves. Kinds try a third of the features a node.
        "auto" is two "random" and two "extra" forests.
    patience : int, default=2
        Growth stops after this many levels that are no better than the best.
    tol : float, default=0.0005
        A level is better only if its score is higher by more than this.
    scoring : str, scorer or None, default=None
        What levels are scored by, as in scikit-learn. None is R², so `tol` suits any scale.
    final_estimator : regressor or None, default=None
        Learns from the last level's input and held-out predictions, in place of their mean.
    n_trees, cv, max_levels, stop_on, scanner, grains, class_vector, device, engine,
    n_jobs, memory_limit, checkpoint, client, random_state, verbose
        As in `DeepForestClassifier`.

    Attributes
    ----------
    n_outputs_ : int
        The number of targets.
    n_levels_, level_scores_, diversity_, engines_, scanner_, device_, n_features_in_,
    feature_names_in_
        As in `DeepForestClassifier`. Squared errors are means over the targets.
    """

    _saved_parts = "_cascade", "_regression", "_calibrations"

    def __init__(
        self,
        *,
        forests: Any = "auto",
        n_trees: int = 100,
        cv: Any = 5,
        max_levels: int = 20,
        patience: int = 2,
        tol: float = 0.0005,
        scoring: Any = None,
        stop_on: str = "held_out",
        scanner: Any = "auto",
        grains: str = "concat",
        class_vector: Any = ("leaf",),
        final_estimator: Any = None,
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
        """As `DeepForestClassifier.fit`, with y of shape (n_samples,) or (n_samples, n_targets)."""
        with self._fitting():
            X = check_training_samples(self, X, allow_nd=True, least_samples=2)
            answers = without_strays(with_weights(check_targets(y, len(X)), sample_weight))
            seed, validation = self._seed(), self._validation(answers, X_val, y_val)
            if validation is None and is_integer(self.cv) and is_word(self.stop_on, "held_out"):
                answers, validation = _reserve(X, answers, check_groups(groups, len(X)), seed)
            task = self._note_targets(answers.weighted, seed)
            held_out = self._grow(X, answers, task, groups, validation, seed)
            self._calibrations = calibrate(to_host(held_out), task.scale, answers.weighted)
            if validation is not None and len(validation[1]) >= FEWEST_RESERVED:
                self._rescale(*validation)
        return self

    def staged_predict(self, X: Any) -> Iterator[Array]:
        """Yields the predictions of each level kept, and then a `final_estimator`'s."""
        return self._staged(X, Regressor._targets)

    def _target_output(self, engine: Engine, X: Array) -> Array:
        return self._last_stage(engine, X).vote

    @staticmethod
    def _forest_of_kind(kind: str, n_trees: int) -> ForestSpec:
        max_features = "auto" if kind == "completely_random" else "third"
        return ForestSpec(kind, n_trees, max_features=max_features)

    def _rescale(self, X: Array, answers: Answers) -> None:
        with self._running(X) as engine:
            output = to_host(self._target_output(engine, X))
        errors = errors_by_target(output, self._regression.scale, answers)
        pairs = zip(self._calibrations, errors, strict=True)
        self._calibrations = [calibration.rescaled(*own) for calibration, own in pairs]


def _reserve(
    X: Array, answers: Answers, groups: NDArray[Any] | None, seed: Seed
) -> tuple[Answers, tuple[Array, Answers] | None]:
    """Takes the weight from a few samples, or whole groups. Also returns those, if enough."""
    rows = np.arange(len(answers))[answers.weighted_rows]
    numbers = np.unique(rows if groups is None else groups[rows], return_inverse=True)[1]
    sizes = np.bincount(numbers)
    order = np.argsort(seed.child("reserve").keys(len(sizes)), kind="stable")
    chosen = order[sizes[order].cumsum() <= min(len(rows) * RESERVED_SHARE, MOST_RESERVED)]
    if len(chosen) < FEWEST_RESERVED:
        return answers, None
    reserved = rows[np.isin(numbers, chosen)]
    weights = np.ones(len(answers)) if answers.weights is None else answers.weights.copy()
    weights[reserved] = 0
    return replace(answers, weights=weights), (take(X, reserved), answers[reserved])
