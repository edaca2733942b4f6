"""Takes texts that come without a table: in a list, an array or a Series."""

from typing import Any

import numpy as np

from ..core import is_numeric
from .columns import CONTAINERS, Cells
from .dask import collected
from .gpu import host_frame_unless_numbers, is_lazy, is_on_gpu


def refuse_lone_text(X: Any) -> None:
    if isinstance(X, str):
        raise ValueError("X is one string, but must have a text for each sample. Pass it as [X].")


def text_column(X: Any, is_expected: bool) -> Cells | None:
    """X's cells, if it is one column of text. With `is_expected`, none of them need be a string."""
    if hasattr(X, "to_pylist") and not hasattr(X, "schema"):  # Arrow's
        X = X.to_pylist()
    is_column = isinstance(X, list | tuple) or len(getattr(X, "shape", ())) == 1
    if not is_column or (is_numeric(getattr(X, "dtype", None)) and not is_expected):
        return None
    X = host_frame_unless_numbers(collected(X) if is_lazy(X) else X)
    if is_on_gpu(X) or not len(X) or isinstance(next(iter(X)), CONTAINERS):
        return None
    if not (is_expected or any(isinstance(one, str | bytes) for one in X)):
        return None
    name = getattr(X, "name", None)
    return Cells.of_objects(name if isinstance(name, str) else "", list(X))


def object_columns(X: Any) -> list[Cells] | None:
    """The columns of a list of rows, or of an array of objects or strings, that has two axes."""
    if isinstance(X, list | tuple):
        X = np.array(X, object)
    if not isinstance(X, np.ndarray) or X.ndim != 2 or X.dtype.kind not in "OSTU" or not X.size:
        return None
    return [Cells.of_objects(str(place), column.tolist()) for place, column in enumerate(X.T)]
