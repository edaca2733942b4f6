"""What all our estimators share."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from sklearn.base import BaseEstimator

from ..engines.base import Engine
from ..trees.records import Array
from .inputs import check_new_data
from .settings import engine_for


class Estimator(BaseEstimator):
    device: str
    engine: str
    n_jobs: int | None
    random_state: Any

    def _keep(self, arguments: dict[str, Any]) -> None:
        """Stores a constructor's arguments, as they are, under their own names."""
        self.__dict__.update({name: arguments[name] for name in self._get_param_names()})

    @contextmanager
    def _fitting(self) -> Iterator[None]:
        """A fit starts afresh. If it fails or is interrupted, the estimator is as it was."""
        before = self.__dict__
        self.__dict__ = {name: own for name, own in before.items() if not name.endswith("_")}
        try:
            yield
        except BaseException:
            self.__dict__ = before
            raise

    @contextmanager
    def _reading(self, X: Any) -> Iterator[tuple[Engine, Array]]:
        """Gives an active engine, and new samples, checked."""
        X = check_new_data(self, X)
        engine = engine_for(self, X)
        with engine.active():
            yield engine, X

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "device_")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags
