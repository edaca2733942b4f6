"""What our classifiers share: from integer votes to labels and probabilities."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin

from ..engines.base import Engine
from ..trees.records import Array
from .inputs import as_shares, check_new_data
from .settings import engine_for


class VotingClassifier(ClassifierMixin, BaseEstimator):
    classes_: NDArray[Any]

    def _votes(self, engine: Engine, X: NDArray[Any]) -> Array:
        """uint64 (n_samples, n_classes), on the engine's device."""
        raise NotImplementedError

    def predict_proba(self, X: Any) -> NDArray[np.float64]:
        """The probability of each class, with columns in the order of `classes_`."""
        X = check_new_data(self, X)
        engine = engine_for(self)
        with engine.active():
            return as_shares(engine.download(self._votes(engine, X)))

    def predict(self, X: Any) -> NDArray[Any]:
        """The most probable label of each sample."""
        leaders = self.predict_proba(X).argmax(axis=1)
        labels: NDArray[Any] = self.classes_[leaders]
        return labels

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "device_")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags
