"""Takes new samples as a service has them: a dict, a list of dicts, or a dict of columns."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from .columns import Cells, plain_value
from .dataframe import Table, TableEncoder


def is_records(X: Any) -> bool:
    is_list = isinstance(X, list | tuple) and len(X) and isinstance(X[0], Mapping)
    # SciPy's DOK matrices are dicts too.
    return bool(is_list) or (isinstance(X, Mapping) and not hasattr(X, "shape"))


def as_columns(X: Any, names: Sequence[str] | None) -> dict[str, list[Any]]:
    """The values of the named columns, in order. Other keys are ignored."""
    if names is None:
        raise ValueError("X holds dicts, but the model was fitted without column names.")
    records = [X] if isinstance(X, Mapping) else X
    for index, record in enumerate(records):
        place = "X" if record is X else f"X[{index}]"
        if not isinstance(record, Mapping):
            raise ValueError(f"{place} is a {type(record).__name__}, but X[0] is a dict.")
        if absent := [name for name in names if name not in record]:
            raise ValueError(
                f"{place} lacks the keys {absent[:10]}. Give None for a missing value."
            )
    if not (isinstance(X, Mapping) and all(_is_column(X[name]) for name in names)):
        return {name: [record[name] for record in records] for name in names}
    columns = {name: list(X[name]) for name in names}
    if len(lengths := sorted(set(map(len, columns.values())))) > 1:
        raise ValueError(f"X has columns of {lengths[0]} and of {lengths[-1]} values.")
    if not lengths[0]:
        raise ValueError("X's columns are empty.")
    return columns


def _is_column(value: Any) -> bool:
    """NumPy would first pad a list's texts to the length of the longest."""
    return isinstance(value, list | tuple) or np.ndim(value) == 1


def read_columns(columns: dict[str, list[Any]], table: TableEncoder) -> Table:
    """Gives the numbers that a DataFrame of these values would, without making one."""
    if table.vocabularies:
        return table.transform_cells([Cells.of_objects(*column) for column in columns.items()])
    numbers: list[Any] = []
    for index, (name, values) in enumerate(columns.items()):
        # Plain numbers and known categories need no checks, which would take most of the time.
        known = table.indices[index]
        if table.types[index] == "number" and all(type(one) in (int, float) for one in values):
            numbers.append(values)
        elif all(type(one) is str and one in known for one in values):
            numbers.append([known[one] for one in values])
        else:
            numbers.append(table.read_column(index, Cells.of_objects(name, values)))
    return np.array(numbers, np.float64).T


def as_table(columns: dict[str, list[Any]]) -> Any:
    """An Arrow table, for a learner of the user's own that reads frames."""
    import pyarrow

    arrays = {}
    for name, values in columns.items():
        try:
            arrays[name] = pyarrow.array(list(map(plain_value, values)), from_pandas=True)
        except (pyarrow.ArrowException, OverflowError, TypeError) as error:
            raise ValueError(f"The values of {name!r} are not of one type: {error}") from None
    return pyarrow.table(arrays)
