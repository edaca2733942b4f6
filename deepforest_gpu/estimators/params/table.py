"""From `categorical_features` and `monotonic_cst` to the table that members read."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from ...core import Deadline, checks, to_host
from ...core.data import Samples, TrainingData
from ...encoders.table import TableColumnRoles, TablePlan
from .prose import ProseParams
from .row_order import find_counters
from .sparse import plan_sparse


@dataclass(kw_only=True, eq=False, repr=False)
class TableParams(ProseParams):
    """The arguments that deep forests and boosting share. `BoostingClassifier` describes them."""

    categorical_features: Any = None
    monotonic_cst: Any = None
    time_limit: float | None = None


def start_deadline(model: TableParams) -> Deadline:
    if model.time_limit is None:
        return Deadline()
    return Deadline(checks.check_non_negative("time_limit", model.time_limit))


def plan_table(
    model: TableParams,
    data: TrainingData,
    columns: list[int] | None,
    derives: bool,
    has_ridge: bool = False,
    suspects: list[int] | None = None,
) -> TablePlan:
    """Plans the table that those `columns` of X form. None stands for all of them.

    With `derives`, text and dates give further features. Marked columns always do. `has_ridge`
    tells whether a ridge will read it, which decides how wide a sparse matrix is still binned. If
    only some columns could be counters of the rows, `suspects` lists them.
    """
    marked, directions = _check_marked(model, data), _check_monotonic(model, data)
    if columns is not None and not {*marked, *directions} <= set(columns):
        raise ValueError(
            "categorical_features and monotonic_cst cannot name values that are scanned."
        )
    if sparse := plan_sparse(data, {*marked, *directions}, has_ridge) if columns is None else None:
        columns = sparse.columns.table
    own = range(math.prod(data.X.shape[1:])) if columns is None else columns

    def label(column: int) -> str:
        return str(column) if data.column_names is None else repr(data.column_names[column])

    def of_type(wanted: str) -> set[int]:
        return {column for column, kind in enumerate(data.column_types or ()) if kind == wanted}

    def places(chosen: set[int]) -> list[int]:
        return [place for place, column in enumerate(own) if column in chosen]

    categories = {*marked, *of_type("text")}
    for what, unordered in ("categories", categories), ("prose", of_type("prose")):
        if named := sorted(directions.keys() & unordered):
            raise ValueError(f"monotonic_cst names column {label(named[0])}, which holds {what}.")
    dates = of_type("date") - {*marked, *directions} if derives else set()
    if not (derives or marked):
        categories = set()
    unread = {*marked, *directions, *of_type("text"), *of_type("prose")}
    suspects = list(own) if suspects is None else suspects
    counters = find_counters(data, [one for one in suspects if one not in unread])
    counters = counters if len(counters) < len(own) else []
    dates -= set(counters)
    roles = None
    if own and (categories or dates or counters):
        groups, targets = data.groups, data.targets
        roles = TableColumnRoles(
            list(map(label, own)),
            places(categories),
            places(dates),
            groups.numbers(targets),
            groups.are_originals(targets),
            follows_folds=True,
            counters=places(set(counters)),
            identifiers=places(categories & set(data.identifiers)),
        )
    by_column = [directions.get(column, 0) for column in own] if directions else None
    return TablePlan(len(own), columns, roles, by_column, sparse)


def _check_marked(model: TableParams, data: TrainingData) -> list[int]:
    value, X = model.categorical_features, data.X
    if value is None or checks.is_word(value, "from_dtype"):
        return []
    _check_is_table("categorical_features", X)
    return checks.check_columns("categorical_features", value, X.shape[1], data.column_names)


def check_codes(model: object, given: Any) -> None:
    """Refuses an array whose marked columns hold integers that floats would merge."""
    value = getattr(model, "categorical_features", None)
    if value is None or checks.is_word(value, "from_dtype") or hasattr(given, "columns"):
        return
    given = np.asarray(given) if isinstance(given, list) else given
    if not (hasattr(given, "strides") and given.ndim == 2 and given.dtype.kind in "iuO"):
        return
    for column in checks.check_columns("categorical_features", value, given.shape[1], None):
        codes = set(to_host(given[:, column]).tolist())
        codes = {one for one in codes if isinstance(one, int)}
        if len(set(map(float, codes))) < len(codes):
            raise ValueError(
                f"Column {column} has codes beyond 2**53, which an array of floats cannot keep"
                " apart. Pass X as a DataFrame, or number the codes from 0."
            )


def _check_monotonic(model: TableParams, data: TrainingData) -> dict[int, int]:
    """The direction of each column that has one."""
    value, X, targets = model.monotonic_cst, data.X, data.targets
    if value is None:
        return {}
    _check_is_table("monotonic_cst", X)
    if checks.is_list(value) and len(value) == X.shape[1]:
        value = dict(enumerate(value))
    if not isinstance(value, dict):
        raise ValueError(
            f"monotonic_cst must be a dict, or a list with an entry for each of X's {X.shape[1]}"
            f" columns, not {value!r}."
        )
    directions: dict[int, int] = {}
    for key, direction in value.items():
        if not isinstance(direction, int | float | np.number) or direction not in (-1, 0, 1):
            raise ValueError(f"monotonic_cst must hold 1, -1 or 0, not {direction!r}.")
        if direction:
            columns = checks.check_columns("monotonic_cst", [key], X.shape[1], data.column_names)
            directions |= dict.fromkeys(columns, int(direction))
    if directions and targets.n_classes > 2:
        raise ValueError(
            f"monotonic_cst needs two classes or continuous targets, but y has"
            f" {targets.n_classes} classes."
        )
    return directions


def _check_is_table(name: str, X: Samples) -> None:
    if X.ndim != 2:
        raise ValueError(f"{name} names a table's columns, but X has {X.ndim} axes.")
