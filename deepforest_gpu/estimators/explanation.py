"""What `explain` returns."""

import warnings
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from ..inputs.dataframe import TableEncoder

BY_SAMPLE = "values", "base_values", "data", "display_data"


@dataclass(frozen=True, eq=False)
class Explanation:
    """Stands in for `shap.Explanation` where shap is not installed."""

    values: NDArray[np.float64]
    base_values: Any
    data: NDArray[Any]
    display_data: NDArray[Any] | None
    feature_names: list[str] | None
    output_names: list[str] | None

    @property
    def shape(self) -> tuple[int, ...]:
        return self.values.shape

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, samples: Any) -> Self:
        is_one = np.ndim(self.base_values) == (self.output_names is not None)
        if isinstance(samples, tuple) or is_one:
            raise TypeError(
                "Only samples can be selected. Index `values` instead, or install shap."
            )
        parts = {name: getattr(self, name) for name in BY_SAMPLE}
        return replace(
            self, **{name: own[samples] for name, own in parts.items() if own is not None}
        )


def make_explanation(
    values: NDArray[np.float64],
    bases: NDArray[np.float64],
    samples: NDArray[Any],
    table: TableEncoder | None,
    columns: list[str] | None,
    outputs: list[str] | None,
) -> Any:
    parts = values, bases, samples, _as_text(table, samples)
    try:
        with warnings.catch_warnings(action="ignore"):  # they are of its own progress bars
            import shap  # its plots take no other class
    except ImportError:
        return Explanation(*parts, columns, outputs)
    return shap.Explanation(*parts, feature_names=columns, output_names=outputs)


def _as_text(table: TableEncoder | None, samples: NDArray[Any]) -> NDArray[Any] | None:
    """Returns the samples with their text and dates as strings, so that plots can show them."""
    if table is None or table.all_numbers:
        return None
    cells = samples.astype(object)
    n_columns = len(table.types)  # any others are words
    cells[:, n_columns:] = np.array(["absent", "present"], object)[1 * (samples[:, n_columns:] > 0)]
    for column, (kind, known) in enumerate(zip(table.types, table.categories, strict=True)):
        values = samples[:, column]
        if kind == "text":  # an unseen category is -1, or NaN
            texts = np.array([*known, "(missing)", "(unseen)"], object)
            cells[:, column] = texts[np.nan_to_num(values, nan=len(known)).astype(np.intp)]
        elif kind == "prose":
            cells[:, column] = ["(missing)" if one != one else f"{one:.0f} words" for one in values]
        elif kind == "date":
            is_known = np.abs(values) < 2.0**62
            dates = np.where(is_known, values, 0).astype(np.int64).astype("datetime64[us]")
            cells[:, column] = np.where(is_known, np.datetime_as_string(dates, "auto"), "(missing)")
    return cells
