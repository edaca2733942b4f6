"""What travels to a worker once, and stays."""

from typing import Any

import numpy as np

from ..engines.base import Engine
from ..trees.records import Array


class Parcel:
    """Dask would look inside a bare tuple or dataclass, and can keep no copy on a GPU beside it."""

    def __init__(self, content: Any) -> None:
        self.content = content
        self._resident: Array | None = None
        self._version = 0

    def __reduce__(self) -> tuple[Any, ...]:
        return Parcel, (self.content,)

    def on(self, engine: Engine) -> Array:
        """The array on the worker's device, uploaded on first use."""
        if self._resident is None:
            self._resident = engine.upload(np.require(self.content, None, ["C", "W"]))
        return self._resident

    def update(self, engine: Engine, last_columns: Array, version: int) -> None:
        if version != self._version:
            self.on(engine)[:, -last_columns.shape[1] :] = engine.upload(last_columns)
            self._version = version
