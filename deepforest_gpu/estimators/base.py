"""What all our estimators share."""

import copy
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from os import PathLike
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from ..engines.base import Engine
from ..trees.records import Array
from ..trees.spec import ForestSpec
from . import saved_state
from .dask_inputs import using
from .machine import check_threads, engine_for, running
from .memory import check_memory_limit
from .reading import Read, Results, read_samples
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
    memory_limit: int | str | None
    client: Any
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
            check_memory_limit(self.memory_limit)
            with using(self.client):
                yield
            self._describe()
        except BaseException:
            self.__dict__ = before
            raise

    def _running(
        self, X: Array, specs: Sequence[ForestSpec] = ()
    ) -> AbstractContextManager[Engine]:
        """Gives an active engine. `specs` are the forests to grow, if any."""
        return running(engine_for(self, X, specs), self.verbose)

    def _read(self, X: Any, read: Read, further_bytes: int = 0) -> Results:
        """Checks new samples, and calls `read(self, engine, some of them)` until all are done."""
        check_is_fitted(self)
        return read_samples(self, X, read, self._sample_bytes() + further_bytes)

    def _sample_bytes(self) -> int:
        """The working memory to predict one sample."""
        raise NotImplementedError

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

    def __getstate__(self) -> dict[str, Any]:
        """A client is a connection, which cannot be pickled."""
        return {**super().__getstate__(), "client": None}

    def __sklearn_clone__(self) -> Any:
        return BaseEstimator.__sklearn_clone__(copy.copy(self)).set_params(client=self.client)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "device_")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        return tags
