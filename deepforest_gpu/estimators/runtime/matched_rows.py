"""Keeps the rows of X beside their own labels, if both are columns of a Dask DataFrame."""

from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar, cast

from ...inputs.dask_order import has_unsettled_order, is_lazy_table, with_fixed_order
from .settings import RunSettings

Method = TypeVar("Method", bound=Callable[..., Any])


def with_matched_rows(method: Method) -> Method:
    """Decorates an estimator's method that takes X together with labels or weights."""

    @wraps(method)
    def matched(estimator: Any, /, *arguments: Any, **named: Any) -> Any:
        if not (n_tables := sum(len(_tables(one)) for one in (*arguments, *named.values()))):
            return method(estimator, *arguments, **named)
        with RunSettings.of(estimator).using_client():  # by which Dask chooses its shuffle
            _check_order([*arguments, *(named[name] for name in named if "_val" not in name)])
            _check_order([named[name] for name in named if "_val" in name])
            if n_tables > 1:
                named = {name: _fixed(value) for name, value in named.items()}
                arguments = tuple(map(_fixed, arguments))
            return method(estimator, *arguments, **named)

    return cast(Method, matched)


def _tables(value: Any) -> list[Any]:
    """The Dask DataFrames or Series in an argument. A segmenter takes lists of them."""
    if isinstance(value, list | tuple) and len(value) and is_lazy_table(value[0]):
        return list(filter(is_lazy_table, value))
    return [value] if is_lazy_table(value) else []


def _check_order(values: list[Any]) -> None:
    """Takes arguments that describe the same rows. Only Dask's own columns can be kept in order."""
    tables = [_tables(value) for value in values if value is not None]
    if not all(tables) and any(has_unsettled_order(one) for own in tables for one in own):
        raise ValueError(
            "A Dask DataFrame that was sorted, merged or grouped has no fixed order of rows, so it"
            " cannot be matched with an array. Pass X, y and any weights or groups as columns of"
            " the same table, or first persist the whole table."
        )


def _fixed(value: Any) -> Any:
    if is_lazy_table(value):
        return with_fixed_order(value)
    return list(map(_fixed, value)) if _tables(value) else value
