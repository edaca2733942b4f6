"""The methods that predict labels or continuous targets, for any estimator of ours."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn import base
from sklearn.metrics import accuracy_score, r2_score
from sklearn.utils.validation import check_is_fitted

from ..inputs import host_values
from ..models import TargetDecoder
from ..models.decoding import (
    decode_labels,
    decode_log_probabilities,
    decode_probabilities,
    predict_and_decode,
)
from ..runtime import Predict
from ..utils import Array


class ProbabilityMixin:
    classes_: NDArray[Any]
    _model: Any  # a ForestModel or a DeepForestModel
    _predict: Callable[..., tuple[Array, ...]]

    def predict_proba(self, X: Any) -> Array:
        """The probability of each class, (n_samples, n_classes), in the order of `classes_`.

        Input on a GPU gives a CuPy array, and Dask input a lazy Dask array.
        """
        check_is_fitted(self)
        call = partial(predict_and_decode, self._model.class_output, [decode_probabilities])
        return self._predict(X, call)[0]

    def predict_log_proba(self, X: Any) -> Array:
        """The natural logarithm of `predict_proba`."""
        check_is_fitted(self)
        call = partial(predict_and_decode, self._model.class_output, [decode_log_probabilities])
        return self._predict(X, call)[0]

    def _label_call(self) -> Predict:
        check_is_fitted(self)
        decode = partial(decode_labels, self.classes_)
        return partial(predict_and_decode, self._model.class_output, [decode])


class QuantileMixin:
    _model: Any  # a ForestModel or a DeepForestModel
    _predict: Callable[..., tuple[Array, ...]]

    def predict_quantiles(self, X: Any, quantiles: Any) -> Array:
        """Values below which each target falls with the given probabilities.

        The shape is (n_samples, n_quantiles), or (n_samples, n_targets, n_quantiles) for several
        targets. They are calibrated on held-out training samples.
        """
        levels: NDArray[Any] = np.atleast_1d(host_values(quantiles))
        are_numbers = levels.dtype.kind in "iuf" and levels.ndim == 1 and levels.size
        if not (are_numbers and ((levels >= 0) & (levels <= 1)).all()):
            raise ValueError(f"quantiles must be numbers from 0 to 1, not {quantiles!r}.")
        decoder = self._decoder()
        decode = partial(decoder.quantiles, levels.astype(np.float64))
        call = partial(predict_and_decode, self._model.target_output, [decode])
        return self._predict(X, call, extra_bytes=4 * 8 * len(levels) * decoder.task.width)[0]

    def _decoder(self) -> TargetDecoder:
        check_is_fitted(self)
        decoder: TargetDecoder = self._model.decoder
        return decoder

    def _target_call(self, return_std: bool) -> Predict:
        decoder = self._decoder()
        decodes = [decoder.means, decoder.deviations] if return_std else [decoder.means]
        return partial(predict_and_decode, self._model.target_output, decodes)


class ClassifierMixin(ProbabilityMixin, base.ClassifierMixin):
    def predict(self, X: Any) -> Array:
        """The most probable label of each sample, (n_samples,).

        Input on a GPU gives a CuPy array, if the labels are numbers. Dask input gives a lazy one.
        """
        return self._predict(X, self._label_call())[0]

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The fraction of samples that are predicted right."""
        predicted, weights = host_values(self.predict(X)), host_values(sample_weight)
        return float(accuracy_score(host_values(y), predicted, sample_weight=weights))


class ScoredRegressorMixin(base.RegressorMixin):
    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """R², averaged over the targets."""
        predicted, weights = host_values(self.predict(X)), host_values(sample_weight)
        return float(r2_score(host_values(y), predicted, sample_weight=weights))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags


class RegressorMixin(QuantileMixin, ScoredRegressorMixin):
    def predict(self, X: Any, return_std: bool = False) -> Any:
        """The expected targets; with `return_std`, also the standard deviations of their errors.

        The shape is (n_samples,), or (n_samples, n_targets) for several targets. Input on a GPU
        gives CuPy arrays, and Dask input lazy Dask arrays.
        """
        results = self._predict(X, self._target_call(return_std))
        return results if return_std else results[0]
