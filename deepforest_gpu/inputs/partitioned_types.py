"""Settles the types and categories of a Dask DataFrame's columns, in Dask's own tasks.

What comes back is bounded, however many different texts a column has.
"""

import logging
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

from ..core.data import calls_on
from .column_types import ColumnStats
from .columns import Cells
from .dataframe import TableEncoder, as_frame
from .gpu import host_frame
from .numbers import has_long_integers
from .text_counts import RepeatedTexts, counts_table, merged_in_tasks

logger = logging.getLogger(__name__)


class _Summary(NamedTuple):
    """What some consecutive partitions hold."""

    sizes: list[int]
    columns: dict[int, ColumnStats]
    with_long_integers: set[int]  # of the columns
    with_floats: set[int]


def fit_table(
    names: list[Any],
    parts: list[Any],
    marks: Sequence[bool | None],
    compute: Callable[[list[Any]], Iterator[Any]],
) -> tuple[TableEncoder, tuple[int, ...]]:
    """Returns the encoder of those Delayed frames, and their numbers of rows."""

    def summarize(columns: Sequence[int], as_codes: bool) -> _Summary:
        calls = calls_on(parts, partial(_summarize, columns, as_codes))
        summary: _Summary = next(compute([merged_in_tasks(calls, partial(_merged, names))]))
        return summary

    sizes, stats, with_long_integers, with_floats = summarize(range(len(names)), as_codes=False)
    if suspects := with_long_integers - with_floats:  # which are codes only if they repeat
        counted = summarize(sorted(suspects), as_codes=True).columns
        stats |= {column: one for column, one in counted.items() if one.texts.are_long_codes}
    table = TableEncoder.of_stats(names, list(stats.values()), marks)
    if "prose" in table.types:  # the table will be read in one place after all
        return table, tuple(sizes)
    for column, own in stats.items():
        if table.types[column] == "text" and own.texts.is_sample:
            counts, n_rows = calls_on(parts, partial(_count_texts, column)), own.texts.n_rows
            repeated, n_lone = next(compute([RepeatedTexts.lazily(counts, n_rows)]))
            texts = repeated["text"].tolist()
            table = table.with_some_categories(column, texts, n_lone / n_rows)
            if texts and (n_others := n_rows - int(repeated["n_rows"].sum())):
                logger.warning(
                    "Column %r has too many different texts to keep them all. The %s commonest"
                    " are categories, and those of the other %s rows count as one.",
                    *(names[column], f"{len(texts):,}", f"{n_others:,}"),
                )
    return table, tuple(sizes)


def _summarize(columns: Sequence[int], as_codes: bool, part: Any) -> _Summary:
    summary = _Summary([len(part)], {}, set(), set())
    for column, cells in zip(columns, _read(part, columns), strict=True):
        summary.columns[column] = ColumnStats.of(cells, as_codes and bool(cells.kinds)).bounded()
        if has_long_integers(numbers := cells.stored_numbers):
            summary.with_long_integers.add(column)
        elif cells.kinds and numbers.dtype.kind not in "iu":
            summary.with_floats.add(column)
    return summary


def _merged(names: list[Any], parts: list[_Summary]) -> _Summary:
    columns = {
        column: ColumnStats.merged(names[column], [one.columns[column] for one in parts]).bounded()
        for column in parts[0].columns
    }
    return _Summary(
        [size for part in parts for size in part.sizes],
        columns,
        {column for part in parts for column in part.with_long_integers},
        {column for part in parts for column in part.with_floats},
    )


def _count_texts(column: int, part: Any) -> Any:
    (cells,) = _read(part, [column])
    return counts_table(cells.count_texts() if cells.kinds else {})


def _read(part: Any, columns: Sequence[int]) -> Iterator[Cells]:
    frame = as_frame(host_frame(part))
    assert frame is not None
    every = list(frame.iter_columns())
    return (Cells.read(every[column]) for column in columns)
