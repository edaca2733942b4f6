"""Counts the texts of a column that lies in partitions, without bringing them all to one place."""

import zlib
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, Self

from .. import defaults
from ..core.spellings import is_missing_word
from .numbers import are_repeated_codes

MERGED_AT_ONCE = 4  # results of partitions, in one task


class TextCounts(NamedTuple):
    """How many rows have each of a column's texts, or each of a sample of them.

    A text is sampled by its hash, so its count is exact, and the partitions make no difference.
    Words for a missing value are always kept, since a single one can decide a column's type.
    """

    counts: Counter[str]
    n_rows: int  # that have any text
    share: float = 1.0  # of the distinct texts, that are counted

    @classmethod
    def of(cls, counts: Mapping[str, int]) -> Self:
        return cls(Counter(counts), sum(counts.values()))

    @classmethod
    def merged(cls, parts: Sequence[Self]) -> Self:
        share, counts = min(part.share for part in parts), Counter[str]()
        for part in parts:
            counts.update(part.counts if part.share == share else _sampled(part.counts, share))
        return cls(counts, sum(part.n_rows for part in parts), share)

    def bounded(self) -> Self:
        """Halves the sample until it is small enough to be sent anywhere."""
        counts, share = self.counts, self.share
        while len(counts) > defaults.clusters.MAX_COUNTED_TEXTS and share > 2**-32:
            counts = _sampled(counts, share := share / 2)
        return self._replace(counts=counts, share=share)

    @property
    def is_sample(self) -> bool:
        return self.share < 1

    @property
    def lone_share(self) -> float:
        """The share of rows whose text no other row has. New text will be unseen as often."""
        n_lone = sum(count == 1 for count in self.counts.values()) / self.share
        return min(1.0, n_lone / max(1, self.n_rows))

    @property
    def are_long_codes(self) -> bool:
        """Of texts that spell integers: whether they repeat, and floats would merge some."""
        return are_repeated_codes(list(self.counts), self.n_rows * self.share)


def _sampled(counts: Mapping[str, int], share: float) -> Counter[str]:
    def is_kept(text: str) -> bool:
        # A checksum alone is linear, and would sample serial numbers unevenly.
        mixed = zlib.crc32(text.encode(errors="replace")) * 0x9E3779B1 % 2**32
        return mixed < share * 2**32 or is_missing_word(text)

    return Counter({text: count for text, count in counts.items() if is_kept(text)})


def merged_in_tasks(calls: list[Any], merge: Callable[[list[Any]], Any]) -> Any:
    """Returns one Delayed that merges the values of those, in order and a few at a time."""
    from dask import delayed

    while len(calls) > 1:
        firsts = range(0, len(calls), MERGED_AT_ONCE)
        calls = [delayed(merge)(calls[first : first + MERGED_AT_ONCE]) for first in firsts]
    return calls[0]


class RepeatedTexts(NamedTuple):
    """The commonest of the texts that several rows have."""

    table: Any  # a pandas DataFrame of "text" and "n_rows", with the commonest first
    n_lone: int  # texts that only one row has

    @classmethod
    def lazily(cls, counts: list[Any], n_rows: int) -> Any:
        """Takes a Delayed `counts_table` of each partition of so many rows. Returns a Delayed.

        Dask shuffles the tables, so that each task sums all the counts of some of the texts.
        """
        import dask.dataframe

        # `from_delayed` would copy the graph of all partitions for each of them.
        tasks, keys = dict(dask.delayed(list)(counts).dask), [one.key for one in counts]
        divisions = (None,) * (len(keys) + 1)
        tables = dask.dataframe.from_graph(tasks, counts_table({}), divisions, keys, "text-counts")
        n_tables = min(len(keys), 1 + n_rows // defaults.clusters.MAX_COUNTED_TEXTS)
        tables = tables.repartition(npartitions=n_tables)
        shuffled = tables.shuffle("text", ignore_index=True, shuffle_method="tasks")
        found = list(map(dask.delayed(cls._of_table), shuffled.to_delayed()))
        return merged_in_tasks(found, cls._merged)

    @classmethod
    def _of_table(cls, table: Any) -> Self:
        table = table.groupby("text", as_index=False, sort=False).sum()
        is_lone = table["n_rows"] == 1
        return cls(_commonest(table[~is_lone]), int(is_lone.sum()))

    @classmethod
    def _merged(cls, parts: list[Self]) -> Self:
        import pandas

        table = pandas.concat([part.table for part in parts])
        return cls(_commonest(table), sum(part.n_lone for part in parts))


def counts_table(counts: Mapping[str, int]) -> Any:
    import pandas

    texts = pandas.array(list(counts), "string[pyarrow]")
    return pandas.DataFrame({"text": texts, "n_rows": pandas.Series(counts.values(), dtype=int)})


def _commonest(table: Any) -> Any:
    ranked = table.sort_values(["n_rows", "text"], ascending=[False, True], ignore_index=True)
    return ranked.take(range(min(len(ranked), defaults.clusters.MAX_CATEGORIES)))  # as a copy
