"""What `explain` returns."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from ..inputs.dataframe import TableEncoder


@dataclass(frozen=True, eq=False)
class Explanation:
    """Stands in for `shap.Explanation` where shap is not installed."""

    values: NDArray[np.float64]
    base_values: Any
    data: NDArray[Any]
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
        parts = {name: getattr(self, name)[samples] for name in ("values", "base_values", "data")}
        return replace(self, **parts)


def make_explanation(
    values: NDArray[np.float64],
    bases: NDArray[np.float64],
    samples: NDArray[Any],
    columns: list[str] | None,
    outputs: list[str] | None,
) -> Any:
    try:
        import shap  # its plots take no other class
    except ImportError:
        return Explanation(values, bases, samples, columns, outputs)
    return shap.Explanation(values, bases, samples, feature_names=columns, output_names=outputs)


def as_given(table: TableEncoder | None, samples: NDArray[Any]) -> NDArray[Any]:
    """With a table's text and dates as strings, which is how plots can show them."""
    if table is None or table.all_numbers:
        return samples
    cells = samples.astype(object)
    for column, (kind, known) in enumerate(zip(table.types, table.categories, strict=True)):
        values = samples[:, column]
        if kind == "text":  # a new one is -1, or is missing
            texts = np.array([*known, "(missing)", "(unseen)"], object)
            cells[:, column] = texts[np.nan_to_num(values, nan=len(known)).astype(np.intp)]
        elif kind == "date":
            is_known = np.abs(values) < 2.0**62
            dates = np.where(is_known, values, 0).astype(np.int64).astype("datetime64[us]")
            cells[:, column] = np.where(is_known, np.datetime_as_string(dates, "auto"), "(missing)")
    return cells
