"""What all our estimators share."""

from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from os import PathLike
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from ..engines.base import Engine
from ..engines.progress import Progress
from ..trees.records import Array
from ..trees.spec import ForestSpec
from . import saved_state
from .inputs import check_new_data
from .settings import check_threads, check_verbose, engine_for
from .tables import Columns

PUBLIC_ESTIMATORS: dict[str, type] = {}
EstimatorType = TypeVar("EstimatorType", bound=type)


def public(estimator: EstimatorType) -> EstimatorType:
    """Marks a class that model files may name."""
    PUBLIC_ESTIMATORS[estimator.__name__] = estimator
    return estimator


def load(path: str | PathLike[str]) -> Any:
    """Reads a model that `save` wrote. It runs no code from the file, and needs no GPU.

    A file that is damaged, or is no model, raises a `ValueError`.
    """
    return saved_state.load(path, PUBLIC_ESTIMATORS)


class Estimator(BaseEstimator):
    device: str
    engine: str
    n_jobs: int | None
    random_state: Any
    verbose: bool | None

    _saved_parts: tuple[str, ...]  # the attributes that a file must hold
    _sample_shape: tuple[int, ...]
    _columns: Columns | None

    def _keep(self, arguments: dict[str, Any]) -> None:
        """Stores a constructor's arguments, as they are, under their own names."""
        self.__dict__.update({name: arguments[name] for name in self._get_param_names()})

    @contextmanager
    def _fitting(self) -> Iterator[None]:
        """A fit starts afresh. If it fails or is interrupted, the estimator is as it was."""
        before = self.__dict__
        self.__dict__ = {
            name: own
            for name, own in before.items()
            if not name.endswith("_") and name not in saved_state.TYPED_STATE
        }
        try:
            yield
            self._describe()
        except BaseException:
            self.__dict__ = before
            raise

    @contextmanager
    def _running(self, X: Array, specs: Sequence[ForestSpec] = ()) -> Iterator[Engine]:
        """Gives an active engine. `specs` are the forests to grow, if any."""
        progress = Progress(check_verbose(self.verbose))
        engine = engine_for(self, X, specs)
        engine.progress = progress
        with engine.active(), closing(progress):
            yield engine

    @contextmanager
    def _reading(self, X: Any) -> Iterator[tuple[Engine, Array]]:
        """Gives an active engine, and new samples, checked."""
        X = check_new_data(self, X)
        with self._running(X) as engine:
            yield engine, X

    def _describe(self) -> None:
        """Sets the public attributes that follow from the private ones."""
        if self._columns is not None:
            self.feature_types_ = list(self._columns.types)

    def _importances(self, n_threads: int) -> NDArray[np.float64]:
        raise NotImplementedError

    @property
    def feature_importances_(self) -> NDArray[np.float64]:
        """Each input value's share of the impurity that the splits remove, shaped like a sample.

        It is worked out from the trees each time that it is read.
        """
        check_is_fitted(self)
        return self._importances(check_threads(self.n_jobs)).reshape(self._sample_shape)

    def save(self, path: str | PathLike[str]) -> None:
        """Writes the fitted model to one safetensors file, which `load` reads in any later release.

        An existing file is replaced only once the new one is whole.
        """
        check_is_fitted(self)
        saved_state.save(self, path, PUBLIC_ESTIMATORS)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "device_")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        return tags
