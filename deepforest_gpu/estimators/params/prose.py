"""From `text_features` to the columns that are read as prose."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from ...core import checks, is_word
from ...inputs import TableEncoder


@dataclass(kw_only=True, eq=False, repr=False)
class ProseParams:
    """The argument of every estimator that reads tables. `ForestClassifier` describes it."""

    text_features: Any = None


def mark_prose(model: Any, is_table: bool, names: Sequence[Any]) -> Sequence[bool | None]:
    """Says of each of X's columns whether it is prose. None leaves that to a guess.

    Unless `is_table`, the model scans X, and so can read no prose.
    """
    categories = _listed(model, "categorical_features", len(names), names) or []
    if (prose := _listed(model, "text_features", len(names), names)) is None:
        return [None if is_table and one not in categories else False for one in range(len(names))]
    if both := sorted({*prose} & {*categories}):
        raise ValueError(
            f"Column {names[both[0]]!r} is in both text_features and categorical_features."
        )
    if prose and not is_table:
        raise ValueError("text_features cannot be combined with a scanner or static_features.")
    return [one in prose for one in range(len(names))]


def check_has_prose(model: Any, table: TableEncoder | None, n_columns: int) -> None:
    """Refuses `text_features` if X was no table."""
    if table is None and _listed(model, "text_features", n_columns, None):
        raise ValueError("text_features names columns of text, but X holds only numbers.")


def _listed(model: Any, name: str, n_columns: int, names: Any) -> list[int] | None:
    value = getattr(model, name, None)
    if value is None or is_word(value, "auto") or is_word(value, "from_dtype"):
        return None
    return checks.check_columns(name, value, n_columns, names)
