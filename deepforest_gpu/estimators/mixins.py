"""The methods that predict labels or continuous targets, for any estimator of ours."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn import base
from sklearn.metrics import accuracy_score, r2_score
from sklearn.utils.validation import check_is_fitted

from ..core import Array, Floats, slices
from ..engines import CpuEngine
from ..inputs import host_values
from ..inputs.labels import typed_labels
from ..models import (
    ClassDecoder,
    Decode,
    ForestModel,
    HeldOutOutput,
    MultilabelDecoder,
    TargetDecoder,
    predict_and_decode,
)
from ..models.quantiles import SHARES_BYTES
from . import far_rules
from .predictor import Predictor
from .runtime import FarRule, Predict, with_matched_rows

DECODED_VALUES = 2**16  # of a held-out output at a time


class ProbabilityMixin(Predictor):
    def predict_proba(self, X: Any) -> Array:
        """Returns the probability of each class, of shape (n_samples, n_classes).

        The columns are in the order of `classes_`. If samples have several labels, there is a
        column for each label. Input on a GPU gives a CuPy array, and Dask input a lazy Dask array.
        """
        decode = self._class_decoder().probabilities
        return self._predict_classes(X, decode, decode)

    def predict_log_proba(self, X: Any) -> Array:
        """Returns the natural logarithm of `predict_proba`."""
        decoder = self._class_decoder()
        return self._predict_classes(
            X, decoder.log_probabilities, decoder.probabilities, _logarithms
        )

    def _predict_classes(
        self, X: Any, decode: Decode, plain: Decode, finish: Callable[[Floats], Any] = np.asarray
    ) -> Array:
        """`plain` gives probabilities, of which `finish` makes what `decode` would."""
        rule = far_rules.averaged(self._class_call(plain), finish)
        return self._predict(X, self._class_call(decode), rule=rule)[0]

    def _class_decoder(self) -> ClassDecoder | MultilabelDecoder:
        check_is_fitted(self)
        return self._model.multilabel or ClassDecoder(self.classes_)

    def _class_call(self, decode: Decode) -> Predict:
        return partial(predict_and_decode, self._model.class_output, [decode])


class QuantileMixin(Predictor):
    def predict_quantiles(self, X: Any, quantiles: Any) -> Array:
        """Returns the values below which each target falls with the given probabilities.

        The shape is (n_samples, n_quantiles), or (n_samples, n_targets, n_quantiles) for several
        targets. The quantiles are calibrated on held-out training samples, and never cross.
        """
        return self._quantiles(X, np.atleast_1d(_check_quantiles(quantiles)))

    def _quantiles(self, X: Any, levels: NDArray[np.float64]) -> Array:
        decoder = self._decoder()
        assert self._model.decoder is not None
        call = self._target_call([decoder.predicted_means, partial(decoder.quantiles, levels)])
        level_bytes = 8 * (20 + 4 * decoder.task.width)
        rule = far_rules.quantiles(self._model, decoder, levels, level_bytes)
        n_bytes = SHARES_BYTES + levels.size * level_bytes
        return self._predict(X, call, extra_bytes=n_bytes, rule=rule)[1]

    def _decoder(self) -> TargetDecoder:
        check_is_fitted(self)
        assert self._model.decoder is not None
        return self._model.decoder

    def _target_call(self, decodes: Sequence[Decode]) -> Predict:
        assert self._model.decoder is not None
        return partial(predict_and_decode, self._model.predict, decodes)

    def _mean_rule(self, return_std: bool) -> FarRule:
        """Its call gives the means and any deviations, for near samples as for far ones."""
        decoder = self._decoder()
        assert self._model.decoder is not None
        if return_std:
            return far_rules.deviations(self._model, decoder)
        return far_rules.averaged(self._target_call([decoder.predicted_means]))


def _logarithms(probabilities: Floats) -> Floats:
    with np.errstate(divide="ignore"):
        return np.log(probabilities)


def _check_quantiles(quantiles: Any) -> NDArray[np.float64]:
    levels = np.asarray(host_values(quantiles))
    are_numbers = levels.dtype.kind in "iuf" and levels.ndim <= 1 and levels.size
    if not (are_numbers and ((levels >= 0) & (levels <= 1)).all()):
        raise ValueError(f"quantiles must be numbers from 0 to 1, not {quantiles!r}.")
    return levels.astype(np.float64)


class ClassifierMixin(base.ClassifierMixin, ProbabilityMixin):
    def predict(self, X: Any) -> Array:
        """Returns each sample's most probable label, or a matrix of 0 and 1 for several labels.

        Input on a GPU gives a CuPy array if the labels are numbers. Dask input gives a lazy array.
        """
        decoder = self._class_decoder()
        return self._predict_classes(X, decoder.labels, decoder.probabilities, decoder.likeliest)

    @with_matched_rows
    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Returns the accuracy: the share of the samples that are predicted correctly."""
        predicted, truth, weights = map(self._on_host, (self.predict(X), y, sample_weight))
        truth = typed_labels(truth) if predicted.ndim == 1 else truth
        if predicted.dtype.kind in "OSmM" and not isinstance(predicted[0], str):  # no known type
            truth, predicted = np.ones(len(truth), bool), truth == predicted
        return float(accuracy_score(truth, predicted, sample_weight=weights))

    def _set_held_out(self, held_out: HeldOutOutput) -> None:
        """Uses up the output: the probabilities take its memory if they have its size."""
        (output, judged, targets), decoder, host = held_out, self._class_decoder(), CpuEngine(1)
        shape, is_right = (len(output), output.shape[2]), np.empty(len(output), bool)
        is_reusable = output.flags.writeable and output.flags.c_contiguous
        if is_reusable and output.nbytes == 8 * shape[0] * shape[1]:
            probabilities = output.view(np.float64).reshape(shape)
        else:
            probabilities = np.empty(shape)
        for rows in slices(len(output), max(1, DECODED_VALUES // shape[1])):
            block = output[rows]
            matches = decoder.labels(host, block, block) == targets[rows].y
            is_right[rows] = matches.reshape(len(block), -1).all(axis=1)
            probabilities[rows] = decoder.probabilities(host, block, block)
        weights = None if targets.fixed_weights is None else targets.relative_weights[judged]
        self.held_out_proba_ = probabilities
        self.held_out_score_ = float(np.average(is_right[judged], weights=weights))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags


class ScoredRegressorMixin(base.RegressorMixin, Predictor):
    @with_matched_rows
    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Returns R², averaged over the targets."""
        predicted, truth, weights = map(self._on_host, (self.predict(X), y, sample_weight))
        return float(r2_score(truth, predicted, sample_weight=weights))

    def _set_held_out(self, held_out: HeldOutOutput) -> None:
        assert not isinstance(self._model, ForestModel)  # which has no folds
        (output, judged, targets), task, host = held_out, self._model.encoder.task, CpuEngine(1)
        self.held_out_score_ = task.metric(host, targets[judged])([output[judged]])[0]
        values = task.vectors(host, output)[:, 0]
        self.held_out_prediction_ = values if task.width > 1 else values[:, 0]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags


class RegressorMixin(ScoredRegressorMixin, QuantileMixin):
    def predict(self, X: Any, return_std: bool = False, *, quantiles: Any = None) -> Any:
        """Returns the expected targets, and with `return_std` their standard deviations too.

        The shape is (n_samples,), or (n_samples, n_targets) for several targets. With `quantiles`,
        it returns those instead, as `predict_quantiles` does, except that a single number adds no
        axis. Input on a GPU gives CuPy arrays, and Dask input lazy Dask arrays.
        """
        if quantiles is not None and return_std:
            raise ValueError("predict gives either quantiles or return_std, not both.")
        if quantiles is not None:
            return self._quantiles(X, _check_quantiles(quantiles))
        rule, n_bytes = self._mean_rule(return_std), SHARES_BYTES * bool(return_std)
        results = self._predict(X, rule.call, extra_bytes=n_bytes, rule=rule)
        return results if return_std else results[0]
