"""A DataFrame beside its numbers, for the learners of a user's own that read it as it was given."""

from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import narwhals.stable.v2 as nw
import numpy as np
from numpy.typing import NDArray

from .. import State, read, require
from .accompanied import Accompanied
from .prose import ProseTable


@dataclass(frozen=True)
class FramedArray(Accompanied):
    values: NDArray[Any] | ProseTable  # (n_samples, any width)
    frame: Any  # of pandas, Polars or Arrow

    def __getitem__(self, rows: Any) -> Self:
        return type(self)(self.values[rows], nw.from_native(self.frame)[rows].to_native())

    def with_values(self, values: NDArray[Any] | ProseTable) -> Self:
        """Replaces the numbers. A `FrameTemplate` will then take only the text from the frame."""
        frame = nw.from_native(self.frame)
        # With a further column it no longer passes for the training frame, and is made anew.
        extra = nw.generate_temporary_column_name(8, frame.columns)
        return type(self)(values, frame.with_row_index(extra).to_native())


@dataclass(frozen=True)
class FrameTemplate:
    """The training DataFrame's columns and types, with which to make new input look like it."""

    empty: Any  # the DataFrame, with no rows
    types: list[str]  # these two are a TableEncoder's
    categories: list[list[str]]

    def frame_of(self, numbers: NDArray[Any], given: Any) -> Any:
        """Returns the numbers as a DataFrame. `given` is the one they were read from, or None."""
        empty, frame = nw.from_native(self.empty), nw.from_native(given, pass_through=True)
        if type(given) is type(self.empty) and frame.schema == empty.schema:
            return given
        columns: dict[str, Any] = {}
        for name, kind, known, values in zip(
            empty.columns, self.types, self.categories, numbers.T, strict=True
        ):
            if kind in ("text", "prose") and given is not None:
                pairs = zip(frame[name].to_list(), frame[name].is_null().to_list(), strict=True)
                values = [None if is_missing else text for text, is_missing in pairs]
            elif kind == "prose":  # in the blank sample of a lazy prediction
                values = [""] * len(values)
            elif kind == "text":
                indices = np.where(values >= 0, values, -1).astype(int)
                values = np.array([*known, None], object)[indices].tolist()
            elif kind == "date" or empty.schema[name] == nw.Duration:
                values = values.astype("datetime64[us]" if kind == "date" else "timedelta64[us]")
            columns[name] = values
        built = nw.from_dict(columns, backend=empty.implementation)
        casts = (_cast(name, dtype, columns[name]) for name, dtype in empty.schema.items())
        native = built.with_columns(casts).to_native()
        if not empty.implementation.is_pandas():
            return native
        for name in self.empty.select_dtypes("category"):  # so that their codes are the same too
            categories = self.empty[name].cat.categories
            native[name] = native[name].astype("category").cat.set_categories(categories)
        return native

    def to_state(self) -> State:
        return dict(vars(self))

    @classmethod
    def from_state(cls, state: State) -> Self:
        empty = nw.from_native(state["empty"], pass_through=True)
        require(isinstance(empty, nw.DataFrame), "columns")
        return cls(state["empty"], read(state, "types", list), read(state, "categories", list))


def _cast(name: str, dtype: Any, values: Any) -> Any:
    column = nw.col(name)
    if dtype == nw.Datetime and dtype.time_zone:
        return column.dt.replace_time_zone("UTC").dt.convert_time_zone(dtype.time_zone)
    if dtype.is_integer() or dtype == nw.Boolean:
        is_whole = (np.isfinite(values) & (values == np.round(values))).all()
        return column.cast(dtype) if is_whole else column
    is_text = isinstance(values, list) and dtype in (nw.Categorical, nw.Enum, nw.String)
    return column.cast(dtype) if is_text else column


def with_vectors(frame: Any, vectors: NDArray[Any]) -> Any:
    """The frame, followed by the columns `vector_0`, `vector_1` and so on."""
    if not vectors.shape[1]:
        return frame
    table, prefix = nw.from_native(frame), "vector_"
    while any(name.startswith(prefix) for name in table.columns):
        prefix = f"_{prefix}"
    new_series = partial(nw.new_series, backend=table.implementation)
    columns = (new_series(f"{prefix}{index}", one) for index, one in enumerate(vectors.T))
    return table.with_columns(*columns).to_native()
