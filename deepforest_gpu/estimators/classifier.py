"""What our classifiers share: from integer votes to labels and probabilities."""

from typing import Any

from numpy.typing import NDArray
from sklearn.base import ClassifierMixin
from sklearn.metrics import accuracy_score

from ..engines.base import Engine
from ..trees.placement import beside
from ..trees.records import Array
from .base import Estimator
from .gpu_inputs import host_labels, like_input
from .reading import Results


class ClassPredictor(Estimator):
    classes_: NDArray[Any]

    def _class_output(self, engine: Engine, X: Array) -> Array:
        """uint64 (n_samples, 1, n_classes), on the engine's device."""
        raise NotImplementedError

    def predict_proba(self, X: Any) -> Array:
        """The probability of each class, with columns in the order of `classes_`.

        Input on a GPU gives a CuPy array, and Dask input a lazy Dask array.
        """
        return self._read(X, ClassPredictor._read_shares)[0]

    def _read_shares(self, engine: Engine, X: Array) -> Results:
        return (self._shares(engine, self._class_output(engine, X), X),)

    def _read_labels(self, engine: Engine, X: Array) -> Results:
        return (self._labels(engine, self._class_output(engine, X), X),)

    def _shares(self, engine: Engine, output: Array, X: Array) -> Array:
        return like_input(engine.probabilities(output[:, 0]), X)

    def _labels(self, engine: Engine, output: Array, X: Array) -> Array:
        classes = like_input(self.classes_, X)
        indices = like_input(engine.top_classes(output[:, 0]), classes)
        with beside(classes):
            return classes.take(indices)


class Classifier(ClassifierMixin, ClassPredictor):
    def predict(self, X: Any) -> Array:
        """The most probable label of each sample.

        Input on a GPU gives a CuPy array, if the labels are numbers. Dask input gives a lazy one.
        """
        return self._read(X, ClassPredictor._read_labels)[0]

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The share of samples that are predicted right."""
        predicted, weights = host_labels(self.predict(X)), host_labels(sample_weight)
        return float(accuracy_score(host_labels(y), predicted, sample_weight=weights))
