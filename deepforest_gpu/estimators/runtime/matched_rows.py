"""Keeps the rows of X beside their own labels, if both are columns of a Dask DataFrame."""

from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar, cast

from ...inputs.dask_order import is_lazy_table, with_fixed_order
from .settings import RunSettings

Method = TypeVar("Method", bound=Callable[..., Any])


def with_matched_rows(method: Method) -> Method:
    """Decorates an estimator's method that takes X together with labels or weights."""

    @wraps(method)
    def matched(estimator: Any, /, *arguments: Any, **named: Any) -> Any:
        if sum(map(_count_tables, [*arguments, *named.values()])) < 2:
            return method(estimator, *arguments, **named)
        with RunSettings.of(estimator).using_client():  # by which Dask chooses its shuffle
            named = {name: _fixed(value) for name, value in named.items()}
            return method(estimator, *map(_fixed, arguments), **named)

    return cast(Method, matched)


def _count_tables(value: Any) -> int:
    """A segmenter takes lists of them."""
    is_list = isinstance(value, list | tuple) and len(value) and is_lazy_table(value[0])
    return len(value) if is_list else is_lazy_table(value)


def _fixed(value: Any) -> Any:
    if is_lazy_table(value):
        return with_fixed_order(value)
    return list(map(_fixed, value)) if _count_tables(value) else value
