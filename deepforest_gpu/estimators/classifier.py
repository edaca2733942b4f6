"""What our classifiers share: from integer votes to labels and probabilities."""

from typing import Any

from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.metrics import accuracy_score

from ..engines.base import Engine
from ..trees.placement import beside, on_host, to_host
from ..trees.records import Array
from ..trees.shares import as_shares
from .gpu_inputs import host_labels, like_input
from .inputs import check_new_data
from .settings import engine_for


class VotingClassifier(ClassifierMixin, BaseEstimator):
    classes_: NDArray[Any]

    def _votes(self, engine: Engine, X: Array) -> Array:
        """uint64 (n_samples, n_classes), on the engine's device."""
        raise NotImplementedError

    def predict_proba(self, X: Any) -> Array:
        """The probability of each class, with columns in the order of `classes_`.

        Input on a GPU gives a CuPy array.
        """
        X = check_new_data(self, X)
        engine = engine_for(self, X)
        with engine.active():
            return self._shares(self._votes(engine, X), X)

    def predict(self, X: Any) -> Array:
        """The most probable label of each sample.

        Input on a GPU gives a CuPy array, if the labels are numbers.
        """
        return self._labels(self.predict_proba(X))

    @staticmethod
    def _shares(sums: Array, X: Array) -> Array:
        return like_input(as_shares(to_host(sums) if on_host(X) else sums), X)

    def _labels(self, shares: Array) -> Array:
        classes = like_input(self.classes_, shares)
        with beside(shares):
            return classes[like_input(shares.argmax(axis=1), classes)]

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The share of samples that are predicted right."""
        predicted, weights = to_host(self.predict(X)), host_labels(sample_weight)
        return float(accuracy_score(host_labels(y), predicted, sample_weight=weights))

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "device_")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags
