"""The standardised matrix of a linear model, and its products with itself and with floats."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..engines import Engine
from ..utils import Array, get_namespace, to_host
from .columns import Columns, Rows, Scales

TOP_SHORT = 32767


class Design:
    def __init__(self, engine: Engine, columns: Columns, scales: Scales) -> None:
        self.engine, self.columns = engine, columns
        self._scales = engine.upload(scales)

    def rows(self, rows: Rows) -> Array:
        """Integers on the engine's device."""
        return self.standardized(self.columns.read(self.engine, rows))

    def standardized(self, values: Array) -> Array:
        return self.columns.standardized(self.engine, values, self._scales)

    def multiply(self, left: Array, matrix: Array) -> Array:
        """Exactly `left @ matrix.T`. An engine takes only bytes on the right, so shorts are cut."""
        if matrix.dtype == np.int8:
            return self.engine.multiply(left, matrix)
        high = (matrix + 64) >> 7
        parts = (part.astype(np.int8) for part in (high, matrix - (high << 7)))
        of_high, of_low = (self.engine.multiply(left, part) for part in parts)
        return (of_high << 7) + of_low

    def gram(self, matrix: Array) -> NDArray[np.int64]:
        """The products of all pairs of rows, on the host."""
        return to_host(self.multiply(matrix, matrix))

    def times(self, floats: Array, matrix: Array) -> Array:
        """`floats @ matrix.T` on the device, with each row of floats rounded to 16 bits."""
        shorts, units = as_shorts(floats)
        upload = self.engine.upload
        return self.multiply(upload(shorts), matrix).astype(floats.dtype) * upload(units)

    def times_finely(self, floats: NDArray[np.float64], matrix: Array) -> NDArray[np.float64]:
        """The same to 32 bits, on the host, for sums whose terms nearly cancel."""
        shorts, units = as_shorts(floats)
        rounded = shorts * units
        return to_host(self.times(rounded, matrix) + self.times(floats - rounded, matrix))


def as_shorts(floats: Array) -> tuple[Array, Any]:
    """Each row as int16, and the size of its unit, (n_rows, 1)."""
    arrays = get_namespace(floats)
    units = arrays.maximum(arrays.abs(floats).max(axis=1, keepdims=True) / TOP_SHORT, 2.0**-100)
    return arrays.rint(floats / units).astype(np.int16, order="C"), units
