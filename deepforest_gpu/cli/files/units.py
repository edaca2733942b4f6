"""Reads new numbers in the unit that a model learned them in."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from ..messages import quoted, warn
from .column import Column
from .column_types import ColumnReader
from .notation import Notation
from .numbers import MAGNITUDES, TIME_OF_DAY
from .source import Source
from .targets import complete_numbers

MAX_FRACTION = 1.5  # a column that reaches no further is taken to hold fractions, not per cent


def in_trained_unit(reader: ColumnReader, source: Source, advice: str = "") -> pa.Array:
    """The column's numbers. Per cent and fractions are converted; another unit is an error."""
    values, unit, column = reader.values("number", advice), reader.unit, reader.column
    known, top = source.units_by_name.get(column.name, ("", np.inf))
    size = pc.max(pc.abs(values)).as_py()
    if unit == known or not size or (column.is_typed and known == TIME_OF_DAY):
        return values
    is_scaled = TIME_OF_DAY in (unit, known) or (unit in MAGNITUDES and unit != "m")
    if (unit and known) or (is_scaled and top < np.inf):
        now, then = (quoted(one) if one else "plain numbers" for one in (unit, known))
        raise ValueError(
            f"{column.path}: {column.name!r} is in {now}, but the model learned it in {then}."
            " Convert it."
        )
    if unit == "%":
        divisor = 100.0 if top <= MAX_FRACTION else 1.0
        warn(f"{column.name!r} had no % in training, so 50% is read as {50 / divisor:g}.")
        return pc.divide(values, divisor)
    if known == "%":
        factor = 100.0 if size <= 1 < top / MAX_FRACTION else 1.0
        warn(f"{column.name!r} had % in training, so {50 / factor:g} is read as 50%.")
        return pc.multiply(values, factor)
    return values


def true_targets(columns: list[Column], source: Source, notation: Notation) -> NDArray[np.float64]:
    """Of shape (n_samples, n_targets)."""
    numbers = (
        replace(one, values=in_trained_unit(ColumnReader(one, notation), source)) for one in columns
    )
    return np.column_stack([complete_numbers(column, notation) for column in numbers])
