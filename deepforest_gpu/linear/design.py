"""The matrix that a linear model reads: columns of codes, standardised to signed bytes."""

from dataclasses import dataclass, replace
from typing import Any, Protocol, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ..engines import Engine
from ..trees.node_format import MISSING
from ..utils import Array, abi, get_namespace, take, to_host
from ..utils.arrays import slices

Rows: TypeAlias = NDArray[np.intp] | slice

TOP_BYTE, TOP_SHORT = 127, 32767
DEVIATIONS_HELD = 6  # by a byte, either side of the mean of the widest column
CODES_AT_ONCE = 2**21


class Columns(Protocol):
    """A matrix of codes, of which some rows are made at a time."""

    @property
    def shape(self) -> tuple[int, int]: ...

    def on(self, engine: Engine) -> Self:
        """With its arrays on the engine's device."""

    def codes(self, engine: Engine, rows: Rows) -> Array:
        """A new uint8 array in C order."""


@dataclass(frozen=True)
class TableColumns:
    table: Array  # uint8 (n_samples, any width)
    columns: Array  # those that are read

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.table), len(self.columns)

    def on(self, engine: Engine) -> Self:
        return replace(self, table=engine.upload(self.table), columns=engine.upload(self.columns))

    def codes(self, engine: Engine, rows: Rows) -> Array:
        return engine.arrays.ascontiguousarray(take(self.table, rows).take(self.columns, axis=1))


def fit_scales(codes: Array, damped: bool) -> tuple[NDArray[np.int16], NDArray[np.float64]]:
    """Each column's ColumnScale (kernels/common/products.h), and its variance once it is scaled.

    Columns get equal deviations. If `damped`, each is divided only by about the square root of its
    own, so that a leaf which few windows reach does not become loud noise.
    """
    totals = get_namespace(codes).zeros((3, codes.shape[1]), np.int64)
    for rows in slices(len(codes), min(2**16, max(8, CODES_AT_ONCE // codes.shape[1]))):
        present = codes[rows] != MISSING
        known = codes[rows] * present
        for total, terms in zip(
            totals, (present, known, known.astype(np.uint16) ** 2), strict=True
        ):
            total += terms.sum(axis=0, dtype=np.uint32)
    counts, sums, squares = to_host(totals)
    means = sums / np.maximum(counts, 1)
    deviations = np.sqrt(np.maximum(squares - sums * means, 0) / len(codes))
    factors = 1 / (
        np.sqrt(deviations + deviations.mean() / 2 + 1e-9) if damped else np.maximum(deviations, 1)
    )
    factors *= TOP_BYTE / DEVIATIONS_HELD / ((deviations * factors).max() or 1)
    fixed = np.column_stack([means * 2**abi.MEAN_BITS, factors * 2**abi.FACTOR_BITS])
    scales = np.rint(fixed).clip(0, TOP_SHORT).astype(np.int16)
    return scales, (deviations * scales[:, 1] / 2**abi.FACTOR_BITS) ** 2


class Design:
    def __init__(self, engine: Engine, columns: Columns, scales: NDArray[np.int16]) -> None:
        self.engine, self.columns = engine, columns
        self._scales = engine.upload(scales)

    def rows(self, rows: Rows) -> Array:
        """Of type int8, on the engine's device."""
        return self.standardized(self.columns.codes(self.engine, rows))

    def standardized(self, codes: Array) -> Array:
        """Overwrites the codes."""
        self.engine.standardize(codes, self._scales)
        return codes.view(np.int8)

    def gram(self, matrix: Array) -> NDArray[np.int64]:
        """The products of all pairs of rows, on the host."""
        return to_host(self.engine.multiply(matrix, matrix))

    def times(self, floats: Array, matrix: Array) -> Array:
        """`floats @ matrix.T` on the device, with each row of floats rounded to 16 bits."""
        shorts, units = as_shorts(floats)
        upload = self.engine.upload
        return self.engine.multiply(upload(shorts), matrix).astype(floats.dtype) * upload(units)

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
