"""Settles a column's type in training, from what all its partitions hold."""

import re
import warnings
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple, Self

import narwhals.stable.v2 as nw

from ..core.spellings import VALUES_PER_SLIP, is_missing_word, plain_number
from .columns import AS_CATEGORY, Cells, kind_of
from .dates import read_dates
from .formats import ColumnFormat, Hints
from .numbers import are_long_codes, merged_codes, read_numbers
from .text_counts import TextCounts

# Codes such as 250.83 and V57 are spelt like numbers too, so text needs more of them.
SPELT_VALUES_PER_SLIP = 20
WORDS_SAMPLED = 500


def spelt_type(words: Sequence[str], hints: Hints, values_per_slip: int) -> str:
    """Whether a column's distinct words are numbers, dates or text.

    One other word is taken for a mistake, or slip, for every `values_per_slip` numbers or dates.
    """
    if hints.given_date_format and None not in read_dates(words, hints, ColumnFormat()).values:
        return "date"
    sample = words[:: 1 + len(words) // WORDS_SAMPLED]
    for kind, read in ("number", read_numbers), ("date", read_dates):
        # The sample spares reading a long column that is plainly of this type, or plainly not.
        reading = read(sample, hints, ColumnFormat())
        if len(sample) < len(words) and reading.is_most(1) and None in reading.values:
            reading = read(words, hints, ColumnFormat())
        if reading.is_most(values_per_slip):
            return kind
    return "text"


class ColumnStats(NamedTuple):
    """What one column of a table, or of a partition, holds."""

    kind: str | None
    texts: TextCounts
    declared: list[str]  # the order of its categories, if it has one
    is_categorical: bool = False  # whether its text must stay text
    has_numbers: bool = False  # among its text

    @classmethod
    def of(cls, cells: Cells, is_long: bool | None = None) -> Self:
        """`is_long` says whether numbers are long codes. By default these cells decide that."""
        cells.refuse(lambda value: kind_of(type(value)) == "other")
        dtype = cells.dtype
        if is_long is None:
            is_long = are_long_codes(cells.stored_numbers)
        if cells.kind != "text" and not is_long:
            return cls(cells.kind, TextCounts.of({}), [])
        declared = list(map(str, dtype.categories)) if isinstance(dtype, nw.Enum) else []
        is_categorical = is_long or dtype in (nw.Categorical, nw.Enum)
        return cls(
            "text",
            TextCounts.of(cells.count_texts()),
            declared,
            is_categorical,
            "number" in cells.kinds,
        )

    @classmethod
    def merged(cls, name: str, parts: Sequence[Self]) -> Self:
        kinds = sorted({part.kind for part in parts if part.kind is not None})
        if len(kinds) > 1 and kinds != ["boolean", "number"]:
            raise ValueError(
                f"Column {name!r} is {' in some partitions and '.join(kinds)} in others."
            )
        texts = TextCounts.merged([part.texts for part in parts])
        declared = list(dict.fromkeys(text for part in parts for text in part.declared))
        flags = any(part.is_categorical for part in parts), any(part.has_numbers for part in parts)
        return cls(kinds[-1] if kinds else None, texts, declared, *flags)

    def bounded(self) -> Self:
        """Keeps only a sample of the texts, if they are very many."""
        texts = self.texts.bounded()
        return self._replace(texts=texts, declared=[] if texts.is_sample else self.declared)

    @property
    def counts(self) -> Counter[str]:
        return self.texts.counts

    @property
    def words(self) -> list[str]:
        """The distinct texts that may spell a number or a date."""
        texts = () if self.is_categorical else self.counts
        return [text.strip() for text in texts if not is_missing_word(text)]

    def settled_kind(self, name: str, hints: Hints) -> str:
        """Text that is nearly all numbers or dates has that type, and the rest are mistakes."""
        if self.kind != "text" or self.is_categorical:
            return self.kind or "number"
        words = list(dict.fromkeys(self.words))
        if codes := merged_codes(words):
            _warn_of_categories(name, f"both {codes[0]!r} and {codes[1]!r}")
            return "text"
        numbers = [text for text in words if plain_number(text) is not None]
        per_slip = VALUES_PER_SLIP if self.has_numbers else SPELT_VALUES_PER_SLIP
        has_codes = any(re.match(r"0\d", text) for text in numbers)
        # A reader makes text of a column of numbers for just one such word as "#DIV/0!".
        has_missing_word = any(map(is_missing_word, self.counts))
        if has_missing_word and len(numbers) == len(words) > 1 and not has_codes:
            return "number"
        if len(numbers) < per_slip * max(1, len(words) - len(numbers)):
            # A few plain digits were left as text on purpose, but no reader converts "$5" or dates.
            return spelt_type(words, hints, per_slip) if len(numbers) < len(words) else "text"
        if self.has_numbers or any("." in text for text in numbers):
            return "number"
        if len(numbers) < len(words) and spelt_type(words, hints, len(words)) == "number":
            return "number"  # such as 950 beside 1,037
        if not has_codes:
            _warn_of_categories(name, "whole numbers")
        return "text"

    def ranked(self) -> list[str]:
        """The categories in their declared order, or else the commonest first."""
        if self.declared:
            return [text for text in self.declared if text in self.counts]
        return sorted(self.counts, key=lambda category: (-self.counts[category], category))


def _warn_of_categories(name: str, what: str) -> None:
    warnings.warn(
        f"Column {name!r} holds {what} as text, which are read as categories. Convert it to"
        f" numbers, or {AS_CATEGORY} if that is meant.",
        stacklevel=2,
    )
