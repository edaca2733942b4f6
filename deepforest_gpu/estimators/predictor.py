"""What the estimators that predict share, beyond a transformer: above all, their explanations."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import defaults
from ..core import require, to_host
from ..core.data import Ragged, dense
from ..explain import explaining_bytes
from ..inputs import LazyInput, check_new_samples
from ..models import Model
from . import far_rules
from .base import Estimator
from .explanation import make_explanation
from .runtime import Predict, RunSettings, batched_predict


class Predictor(Estimator):
    classes_: NDArray[Any]
    _model: Model

    def _check_attributes(self) -> None:
        super()._check_attributes()
        require(hasattr(self, "predict_proba") == bool(self._model.n_classes), "parts")
        require(hasattr(self, "predict_quantiles") == bool(self._model.decoder), "parts")

    def _output_names(self, of_classes: bool) -> list[str] | None:
        """Names the classes or the targets. A single target has no name, and gives None."""
        if of_classes:
            classes = range(len(self.classes_)) if self._model.multilabel else self.classes_
            return list(map(str, classes))
        return [f"y{target}" for target in range(self.n_outputs_)] if self.n_outputs_ > 1 else None

    def _explain(self, X: Any, call: Predict, names: list[str] | None) -> Any:
        settings, model, n_outputs = RunSettings.of(self), self._model, len(names) if names else 1
        X = check_new_samples(self, X, self._schema, keep_lazy=True)
        n_values = math.prod((X.example if isinstance(X, LazyInput) else X).shape[1:])
        n_bytes = model.sample_bytes(n_values) + explaining_bytes(model, n_outputs, n_values)
        seconds = defaults.devices.EXPLAINING_FACTOR * model.sample_seconds
        far = self._far_samples(far_rules.explanations(call))
        results = batched_predict(settings, X, [call], n_bytes, seconds, far)
        if isinstance(X, LazyInput):
            import dask

            with settings.using_client():
                results = dask.compute(*results)
        values, bases, samples = map(to_host, results)
        if isinstance(X, Ragged):  # whose padding is NaN
            samples = dense(X)
        columns = None
        if samples.ndim == 2:
            columns = getattr(self, "feature_names_in_", None)
            columns = [f"x{one}" for one in range(n_values)] if columns is None else list(columns)
        if names is None:
            values, bases = values[:, 0], bases[:, 0]
        else:
            values = np.moveaxis(values, 1, -1)
        return make_explanation(values, bases, samples, self._schema.table, columns, names)
