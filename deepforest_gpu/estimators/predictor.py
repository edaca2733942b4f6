"""What the estimators that predict share, beyond a transformer: above all, their explanations."""

import math
from collections.abc import Callable, Iterable
from contextlib import nullcontext
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.utils.validation import check_is_fitted

from .. import defaults
from ..core import require, to_host
from ..core.data import ProseTable, Ragged, dense, sparse_rows
from ..explain import NamedColumns, explaining_bytes, sparse_importances
from ..inputs import LazyInput, check_new_samples, host_values
from ..inputs.gpu import is_lazy
from ..models import Model
from . import far_rules
from .base import Estimator
from .explanation import make_explanation
from .runtime import RunSettings, batched_predict

OTHER_COLUMNS = "other columns"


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

    @property
    def _reads_prose(self) -> bool:
        return True

    @property
    def word_importances_(self) -> dict[str, float]:
        """How much the model relies on each word or pair of words of its prose, the most first.

        These are parts of their columns' `feature_importances_`. Those without any are left out.
        """
        check_is_fitted(self)
        sparse, table = self._model.sparse, self._schema.table
        if not (sparse and sparse.columns.n_words and table):
            raise AttributeError("word_importances_ needs a model that was fitted on prose.")
        shares = sparse_importances(self._model, RunSettings.of(self).n_threads)
        order = np.argsort(-shares, kind="stable")[: np.count_nonzero(shares)]
        names = table.word_names(order, self._column_names(range(len(table.types))))
        return dict(zip(names, shares[order].tolist(), strict=True))

    def _on_host(self, values: Any) -> Any:
        """Predictions, labels or weights for a metric. Lazy ones are computed on `client`."""
        with RunSettings.of(self).using_client() if is_lazy(values) else nullcontext():
            return host_values(values)

    def _column_names(self, columns: Iterable[int]) -> list[str]:
        known = getattr(self, "feature_names_in_", None)
        return [f"x{one}" if known is None else known[one] for one in columns]

    def _explain(self, X: Any, call: Callable[..., Any], names: list[str] | None) -> Any:
        """`call` is a `Predict` that also takes the sparse columns that are `named`, if any."""
        settings, model, n_outputs = RunSettings.of(self), self._model, len(names) if names else 1
        X, named = check_new_samples(self, X, self._schema, keep_lazy=not model.sparse), None
        n_values = math.prod((X.example if isinstance(X, LazyInput) else X).shape[1:])
        if model.sparse:
            X = X if isinstance(X, ProseTable) else sparse_rows(X)
            named = NamedColumns.choose(model, X, n_outputs, settings.n_threads)
            n_values = named.placing.width
        n_bytes = self._sample_bytes(X) + explaining_bytes(model, n_outputs, n_values)
        seconds = defaults.devices.EXPLAINING_FACTOR * model.sample_seconds
        call = partial(call, named=named)
        far = self._far_samples(far_rules.explanations(call))
        results = batched_predict(settings, X, [call], n_bytes, seconds, far)
        if isinstance(X, LazyInput):
            import dask

            with settings.using_client():
                results = dask.compute(*results)
        values, bases, samples = map(to_host, results)
        if isinstance(X, Ragged):  # whose padding is NaN
            samples = dense(X)
        columns = self._explained_names(named, n_values) if samples.ndim == 2 else None
        if names is None:
            values, bases = values[:, 0], bases[:, 0]
        else:
            values = np.moveaxis(values, 1, -1)
        return make_explanation(values, bases, samples, self._schema.table, columns, names)

    def _explained_names(self, named: NamedColumns | None, n_values: int) -> list[str]:
        if named is None:
            return self._column_names(range(n_values))
        columns, table = self._column_names(named.columns.tolist()), self._schema.table
        if table and len(named.words):
            return columns + table.word_names(named.words, columns)
        return columns + [OTHER_COLUMNS] * (n_values - len(columns))
