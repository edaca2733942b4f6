"""What all our estimators share: fitting as a whole or not at all, predicting, and persistence."""

import copy
import math
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any, ClassVar, Self, TypeVar

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from ..core import Array, State, read, require, to_input_device
from ..core.data import Samples, SparseTable, Targets, TrainingData
from ..encoders.scan.scanner import ScannerModel
from ..encoders.table import warn_of_identifier
from ..inputs import InputSchema, LazyInput, TableEncoder, check_new_samples, check_training_samples
from ..inputs.gpu import is_gpu_sparse
from ..io import model_file, persistence
from ..io.compat import models, pickles
from ..io.persistence import FITTED
from ..models import Model
from .params.cv import check_groups
from .params.prose import check_has_prose, mark_prose
from .params.table import check_codes
from .runtime import FarRule, FarSamples, Predict, RunParams, RunSettings, batched_predict

PUBLIC_ESTIMATORS: dict[str, type] = {}
# Only some fits set these, so an earlier fit's must not linger.
OPTIONAL_ATTRIBUTES = (
    *("classes_", "feature_types_", "oob_score_", *persistence.ARRAY_ATTRIBUTES),
    *("held_out_score_", "held_out_proba_", "held_out_prediction_"),
)
EstimatorType = TypeVar("EstimatorType", bound=type)


def public(estimator: EstimatorType) -> EstimatorType:
    """Marks a class that model files may name."""
    PUBLIC_ESTIMATORS[estimator.__name__] = estimator
    return estimator


def load(path: model_file.Location) -> Any:
    """Reads a model that `save` wrote. It runs no code from the file, and needs no GPU.

    `path` may also be a binary file object. A file that is damaged, or is not one of this package's
    models, raises a `ValueError`.
    """
    return persistence.load(path, PUBLIC_ESTIMATORS)


def input_schema(estimator: "Estimator") -> InputSchema:
    """What a fitted estimator's training samples were like."""
    return estimator._schema


def is_multilabel(estimator: "Estimator") -> bool:
    return bool(getattr(estimator._model, "multilabel", None))


def reads_entries(estimator: "Estimator") -> bool:
    """Whether a fitted estimator reads the words of prose, or a sparse matrix as such."""
    return getattr(estimator._model, "sparse", None) is not None


def set_source(estimator: "Estimator", source: State) -> None:
    """Keeps with a fitted estimator what the command knows of its training file."""
    estimator._schema = estimator._schema.with_source(source)


class Estimator(RunParams, BaseEstimator, ABC):
    """A fitted estimator is an input schema and a model of the core. Attributes describe those."""

    _model_class: ClassVar[type[Model | ScannerModel]]
    _model: Model | ScannerModel
    _schema: InputSchema
    _leaves_identifiers_out: ClassVar[bool] = False  # even without statistics of categories

    @contextmanager
    def _fitting(
        self, X: Any, *, allow_nd: bool, min_samples: int, table: TableEncoder | None = None
    ) -> Iterator[Samples]:
        """Gives X, checked. If the fit fails or is interrupted, the estimator is left as it was."""
        before = dict(vars(self))
        try:
            for name in OPTIONAL_ATTRIBUTES:
                self.__dict__.pop(name, None)
            with RunSettings.of(self).using_client():
                samples, self._schema = check_training_samples(
                    self,
                    X,
                    table,
                    partial(mark_prose, self, self._reads_prose),
                    allow_nd,
                    min_samples,
                )
                check_has_prose(self, self._schema.table, samples.shape[1])
                check_codes(self, X)
                yield samples
            if (table := self._schema.table) and not (table.marks_unseen or self._reads_frames):
                names = table.labels or self.feature_names_in_
                for column in table.identifiers:
                    warn_of_identifier(repr(names[column]), self._leaves_identifiers_out)
            self._describe()
        except BaseException:
            self.__dict__ = before
            raise

    def _set_fitted(self, model: Model | ScannerModel, device: str, targets: Targets) -> None:
        self._model = model
        self.device_ = device
        if targets.classes is not None:
            self.classes_ = targets.classes
        elif targets.is_multilabel:
            self.classes_ = np.tile([0, 1], (targets.n_targets, 1))  # as scikit-learn's forests

    def _training_data(self, X: Samples, targets: Targets, groups: Any) -> TrainingData:
        table, names = self._schema.table, getattr(self, "feature_names_in_", None)
        groups = check_groups(groups, X, targets)
        types, identifiers = (table.types, table.unlisted_identifiers) if table else (None, [])
        return TrainingData(
            X, targets, groups, names, types, self._schema.free_axes, identifiers=identifiers
        )

    def _describe(self) -> None:
        """Sets the public attributes that follow from the schema and the model."""
        self.n_features_in_ = self._schema.sample_shape[0]
        if self._schema.table is not None:
            self.feature_types_ = list(self._schema.table.types)
        self._describe_model()

    @abstractmethod
    def _describe_model(self) -> None: ...

    @property
    def _reads_prose(self) -> bool:
        return False

    @property
    def _reads_frames(self) -> bool:
        return False

    def _predict(
        self, X: Any, *calls: Predict, extra_bytes: int = 0, rule: FarRule | None = None
    ) -> tuple[Array, ...]:
        """Checks X, and runs the calls on it. They need `extra_bytes` more for each sample.

        If the model has ranges, the `rule` predicts the samples that lie far outside them.
        """
        settings = RunSettings.of(self)
        given = X
        X = check_new_samples(self, X, self._schema, keep_lazy=True, keep_frame=self._reads_frames)
        n_bytes, seconds = self._sample_bytes(X) + extra_bytes, self._model.sample_seconds
        results = batched_predict(settings, X, calls, n_bytes, seconds, self._far_samples(rule))
        if is_gpu_sparse(given):
            return tuple(to_input_device(result, given.data) for result in results)
        return results

    def _sample_bytes(self, X: Samples) -> int:
        """The working memory to predict one of these checked samples."""
        n_values = math.prod((X.example if isinstance(X, LazyInput) else X).shape[1:])
        if sparse := getattr(self._model, "sparse", None):
            return int(self._model.sample_bytes(len(sparse.columns.table)) + sparse.entry_bytes(X))
        expanded = n_values * X.dtype.itemsize if isinstance(X, SparseTable) else 0
        return self._model.sample_bytes(n_values) + expanded

    def _far_samples(self, rule: FarRule | None) -> FarSamples | None:
        if rule is None or (ranges := getattr(self._model, "ranges", None)) is None:
            return None
        names = getattr(self, "feature_names_in_", None), self._schema.channels
        return FarSamples(ranges, rule, partial(self._model.importances, 1), *names)

    @property
    def feature_importances_(self) -> NDArray[np.float64]:
        """How much the model relies on each input value, as shares in the shape of one sample.

        Trees count the impurity that their splits remove, and a ridge counts how much of the
        targets a value explains. The shares are computed each time that this is read.
        """
        check_is_fitted(self)
        importances = self._model.importances(RunSettings.of(self).n_threads)
        return np.reshape(importances, self._schema.sample_shape)

    def save(self, path: model_file.Location) -> None:
        """Writes the fitted model to one safetensors file, which any later release can `load`.

        `path` may also be a binary file object. If the save fails, an existing file is left intact.
        """
        check_is_fitted(self)
        persistence.save(self, path, PUBLIC_ESTIMATORS)

    def __getstate__(self) -> State:
        """Holds the model as a file would, so that the pickle opens in later releases."""
        state: State = {**super().__getstate__(), "client": None}  # a connection cannot be pickled
        if "_model" in state:
            schema, model = state.pop("_schema").to_state(), state.pop("_model").to_state()
            state[FITTED] = {"version": model_file.VERSION, "input": schema, "model": model}
        return state

    def __setstate__(self, state: State) -> None:
        state = dict(pickles.upgrade(state))  # an argument that it lacks has its default
        fitted = state.pop(FITTED, None)
        super().__setstate__(state)
        if fitted is None:
            return
        try:
            fitted = models.upgrade(fitted, model_file.check_version(fitted["version"]))
        except ValueError as error:
            raise ValueError(f"This pickle cannot be loaded: {error}.") from None
        self._schema = InputSchema.from_state(fitted["input"])
        self._model = self._model_class.from_state(fitted["model"], self._schema.sample_shape)
        self._check_attributes()
        self._describe()

    @property
    def _n_classes(self) -> int:
        return self._model.n_classes

    def _check_attributes(self) -> None:
        """Raises a ValueError if a damaged file's attributes do not agree with its model."""
        read(self.__dict__, "device_", str)
        shape = (self._n_classes, 2)[: 1 + is_multilabel(self)]
        require(getattr(self, "classes_", np.empty(0)).shape == shape, "classes")
        table, sparse = self._schema.table, getattr(self._model, "sparse", None)
        n_words = table.n_words if table and any(table.n_words) else None
        require(n_words == (sparse.columns.n_words if sparse else None), "words")
        if hasattr(self, "feature_names_in_"):
            require(self.feature_names_in_.shape == self._schema.sample_shape, "column names")
            require(all(type(name) is str for name in self.feature_names_in_), "column names")

    def __copy__(self) -> Self:
        """Shares the model, which the default would pack and unpack."""
        twin: Self = object.__new__(type(self))
        twin.__dict__.update(self.__dict__)
        return twin

    def __sklearn_clone__(self) -> Any:
        """Shares the client, which cannot be copied."""
        detached = copy.copy(self)
        detached.client = None
        cloned = BaseEstimator.__sklearn_clone__(detached)
        cloned.client = self.client
        return cloned

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_model")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        return tags
