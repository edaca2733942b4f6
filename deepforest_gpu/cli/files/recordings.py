"""Gathers a table in long form, with a row for each time step, into recordings."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from ..messages import quoted
from .column import Column
from .folders import printable

HALF_DAY = 12 * 3600e6
MAX_SLIPS = 0.2  # of the recordings


def read_times(column: Column) -> NDArray[Any]:
    kind = "date" if column.kind == "date" else "number"
    column.refuse_missing(times := column.read(kind, "--time needs numbers or dates.")[0])
    return np.asarray(times)


def _refuse_midnight(times: Column, numbers: NDArray[Any], moments: NDArray[Any]) -> None:
    """Refuses times of day that pass midnight, since sorting would put the last steps first."""
    if moments.dtype.kind == "f" and re.match(r"\d\d?:\d\d", str(times.values[0].as_py())):
        order = np.argsort(numbers, kind="stable")
        falls = (np.diff(moments[order]) < -HALF_DAY) & (np.diff(numbers[order]) == 0)
        if falls.any():
            place = times.place(int(order[1:][falls][0]))
            raise ValueError(f"{place}: the recording passes midnight, so --time needs dates too.")


@dataclass(frozen=True)
class Recordings:
    """A table's recordings in the order of their first rows, with steps in the order of time."""

    identifiers: Column
    numbers: NDArray[np.intp]  # each row's recording
    order: NDArray[np.intp]  # of the rows

    @classmethod
    def of(cls, identifiers: Column | None, times: Column | None, any_column: Column) -> Self:
        """Without identifiers all rows are one recording, and without times they are in order."""
        if identifiers is None:
            name = pa.repeat(printable(any_column.path.name), len(any_column.values))
            identifiers = replace(any_column, values=name)
        identifiers.refuse_missing(identifiers.values)
        numbers = np.asarray(identifiers.values.dictionary_encode().indices)
        if times is None:
            return cls(identifiers, numbers.astype(np.intp), np.argsort(numbers, kind="stable"))
        moments = read_times(times)
        _refuse_midnight(times, numbers, moments)
        order = np.lexsort([moments, numbers])
        repeats = (np.diff(numbers[order]) == 0) & (moments[order][1:] == moments[order][:-1])
        if repeats.any():
            row = int(order[1:][repeats][0])
            raise ValueError(
                f"{times.place(row)}: recording {quoted(identifiers.values[row].as_py())}"
                " already has a row for this time. Give each recording its own --id, and each"
                " channel a column."
            )
        return cls(identifiers, numbers.astype(np.intp), order)

    def samples(self, channels: Sequence[pa.Array]) -> Any:
        """Each recording as (steps, channels): in one array, or in a list if lengths differ."""
        table = np.column_stack([np.asarray(values.cast(pa.float64())) for values in channels])
        recordings = self.split(table)
        return recordings if len(set(map(len, recordings))) > 1 else np.array(recordings)

    def split(self, by_row: NDArray[Any]) -> list[NDArray[Any]]:
        """Each recording's values, in the order of its steps."""
        return np.split(by_row[self.order], np.bincount(self.numbers).cumsum()[:-1])

    def varies(self, column: Column) -> bool:
        """Whether the value changes within too many recordings for that to be a slip."""
        codes = np.asarray(column.values.dictionary_encode().indices.fill_null(-1))
        pairs = np.unique(np.column_stack([self.numbers, codes])[codes >= 0], axis=0)
        return bool((np.bincount(pairs[:, 0]) > 1).sum() > MAX_SLIPS * (self.numbers.max() + 1))

    def one_each(self, column: Column, advice: str = "") -> Column:
        """Keeps one value for each recording. It may stand in all its rows, or in only some."""
        codes = np.asarray(column.values.dictionary_encode().indices.fill_null(-1))
        by_code = np.lexsort([codes, self.numbers])
        chosen = by_code[np.bincount(self.numbers).cumsum() - 1]
        if (differs := (codes >= 0) & (codes != codes[chosen][self.numbers])).any():
            row = int(differs.argmax())
            both = column.values.take([row, chosen[self.numbers[row]]]).to_pylist()
            raise ValueError(
                f"{column.place(row)}: recording {quoted(self.identifiers.values[row].as_py())} has"
                f" both {quoted(both[0])} and {quoted(both[1])}, but can have only one.{advice}"
            )
        return column.take(chosen)
