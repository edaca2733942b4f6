"""Turns the columns of a pandas, Polars or Arrow table into numbers."""

import unicodedata
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import compress
from typing import Any, Self, TypeAlias

import narwhals.stable.v2 as nw
import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from .. import defaults
from ..core import State, read, read_list, require
from ..core.data import ProseTable
from ..core.spellings import plain_number
from ..encoders.table import warn_of_respellings, warn_of_unseen
from .column_types import WORDS_SAMPLED, ColumnStats
from .columns import Cells, read_words
from .dates import shown_date_order
from .formats import ColumnFormat, Hints, formats_from_state, formats_to_state
from .numbers import are_long_codes, shown_decimal_mark
from .prose import Vocabulary, Words, looks_like_prose

Table: TypeAlias = NDArray[Any] | ProseTable
# Takes the columns' names, and says of each whether it is prose. None leaves that to a guess.
ProseMarks: TypeAlias = Callable[[Sequence[Any]], Sequence[bool | None]]

COLUMN_TYPES = ("number", "boolean", "date", "text", "prose")
WIDE_TYPES = (nw.Int64, nw.UInt64)
SMALL_TYPES = (nw.Float32, nw.Int8, nw.Int16, nw.UInt8, nw.UInt16, nw.Boolean)


def as_frame(X: Any) -> nw.DataFrame[Any] | None:
    if isinstance(X, np.ndarray):
        return None
    frame = nw.from_native(X, pass_through=True)
    if isinstance(frame, nw.LazyFrame):
        raise ValueError(
            f"X is a {type(X).__name__}, which is only a query. Collect its rows first."
        )
    return frame if isinstance(frame, nw.DataFrame) else None


@dataclass(frozen=True)
class TableEncoder:
    """The type of each column. A text becomes its index in `categories`, or NaN if it is new.

    Prose becomes its number of words, and the words themselves are kept beside the table.
    """

    types: list[str]
    categories: list[list[str]]  # empty but for text
    marks_unseen: bool = False  # whether a new text is -1 instead
    lone_shares: list[float] | None = None  # see TextCounts
    labels: list[str] | None = None  # the columns' names, if scikit-learn does not keep them
    formats: dict[str, ColumnFormat] = field(default_factory=dict)  # of text that spells values
    vocabularies: dict[int, Vocabulary] = field(default_factory=dict)  # by column of prose
    # The columns with too many texts to list them all. Any other text is -1 there, even in fit.
    partly_listed: list[int] = field(default_factory=list)

    @classmethod
    def of_numbers(cls, n_columns: int, names: Sequence[Any] = ()) -> Self:
        return cls(["number"] * n_columns, [[]] * n_columns, labels=_labels(names))

    @classmethod
    def by_position(cls, names: Sequence[Any]) -> Self:
        """A model that was fitted on an array matches columns that are named by their positions."""
        positions = range(len(names))
        return cls.of_numbers(len(names), positions if set(names) == set(positions) else ())

    @classmethod
    def of_stats(
        cls,
        names: Sequence[Any],
        columns: Sequence[ColumnStats],
        marks: Sequence[bool | None],
    ) -> Self:
        """Settles the types. Any vocabularies are still to be learned, by `fit_cells`."""
        types, categories, lone_shares, formats = [], [], [], {}
        words = [word for stats in columns for word in stats.words[:WORDS_SAMPLED]]
        # Python writes a decimal point, so that is the mark unless the text shows a comma.
        hints = Hints("", shown_decimal_mark(words) or ".", shown_date_order(words))
        for name, stats, is_prose in zip(names, columns, marks, strict=True):
            types.append("prose" if is_prose else stats.settled_kind(name, hints))
            may_guess = is_prose is None and types[-1] == "text" and not stats.is_categorical
            if may_guess and looks_like_prose(stats.texts):
                types[-1] = "prose"
            if stats.kind == "text" and types[-1] not in ("text", "prose"):
                reading = read_words(types[-1], stats.words, hints, ColumnFormat(), str(name))
                formats[str(name)] = reading.format
            categories.append(stats.ranked() if types[-1] == "text" else [])
            lone_shares.append(stats.texts.lone_share)
            if lone_shares[-1] < 0.5:  # free text is bound to have some
                warn_of_respellings(f"Column {name!r}", categories[-1])
        return cls(types, categories, False, lone_shares, _labels(names), formats)

    @classmethod
    def fit_transform(
        cls, frame: nw.DataFrame[Any], marks: Sequence[bool | None]
    ) -> tuple[Self, Table]:
        """`marks` are what a `ProseMarks` gives."""
        wide = (name for name, dtype in frame.schema.items() if dtype in WIDE_TYPES)
        integers = (frame.get_column(name).drop_nulls().to_numpy() for name in wide)
        has_codes = any(map(are_long_codes, integers))
        if not (has_codes or any(marks)) and (plain := _plain_numbers(frame)) is not None:
            return cls.of_numbers(plain.shape[1], frame.columns), plain
        return cls.fit_cells(frame.columns, list(map(Cells.read, frame.iter_columns())), marks)

    @classmethod
    def fit_cells(
        cls, names: Sequence[Any], columns: list[Cells], marks: Sequence[bool | None]
    ) -> tuple[Self, Table]:
        encoder = cls.of_stats(names, list(map(ColumnStats.of, columns)), marks)
        vocabularies, words = {}, {}
        for index, kind in enumerate(encoder.types):
            if kind == "prose":
                vocabularies[index], words[index] = Vocabulary.fit_transform(columns[index])
        encoder = replace(encoder, vocabularies=vocabularies)
        return encoder, encoder._join(columns, words, "holds mostly {}s")

    def with_some_categories(self, column: int, texts: list[str], lone_share: float) -> Self:
        """Lists only those texts of the column. All its others then count as one category."""
        assert self.lone_shares is not None
        categories, shares = list(self.categories), list(self.lone_shares)
        categories[column], shares[column] = texts, lone_share
        columns = [*self.partly_listed, column]
        return replace(self, categories=categories, lone_shares=shares, partly_listed=columns)

    @property
    def n_words(self) -> list[int]:
        """The size of each column's vocabulary."""
        sizes = {index: len(own.terms) for index, own in self.vocabularies.items()}
        return [sizes.get(index, 0) for index in range(len(self.types))]

    def word_names(self, words: NDArray[Any], column_names: Sequence[str]) -> list[str]:
        """Names terms, numbered through all vocabularies. Beside other columns, theirs is given."""
        ends = np.cumsum(self.n_words)
        columns = np.searchsorted(ends, words, side="right")
        places = zip(columns.tolist(), (words - ends[columns]).tolist(), strict=True)
        terms = ((column_names[one], self.vocabularies[one].terms[at]) for one, at in places)
        is_alone = len(column_names) == 1
        return [term if is_alone and term != name else f"{name}: {term}" for name, term in terms]

    @property
    def all_numbers(self) -> bool:
        return set(self.types) <= {"number", "boolean"}

    @property
    def identifiers(self) -> list[int]:
        """The columns of text that differ in every row."""
        columns = enumerate(zip(self.categories, self.lone_shares or (), strict=False))
        return [
            column
            for column, (known, share) in columns
            if share == 1
            and (len(known) >= defaults.tables.MIN_IDENTIFIERS or column in self.partly_listed)
        ]

    @property
    def unlisted_identifiers(self) -> list[int]:
        """Those `identifiers` whose texts were too many to keep."""
        return [column for column in self.identifiers if column in self.partly_listed]

    def transform(self, frame: nw.DataFrame[Any]) -> Table:
        frame = self._in_order(frame)
        if self.all_numbers and (plain := _plain_numbers(frame)) is not None:
            return plain
        return self.transform_cells(list(map(Cells.read, frame.iter_columns())))

    def transform_cells(self, columns: list[Cells]) -> Table:
        self._check_types(list(enumerate(columns)))
        words = {index: own.transform(columns[index]) for index, own in self.vocabularies.items()}
        return self._join(columns, words, "was {} and is now text")

    def read_column(self, index: int, cells: Cells) -> NDArray[np.float64]:
        """As `transform`, for one column that is not prose."""
        self._check_types([(index, cells)])
        numbers = np.full(len(cells.present), np.nan)
        numbers[cells.present] = self._numbers(index, cells, "was {} and is now text")
        return numbers

    def _check_types(self, columns: list[tuple[int, Cells]]) -> None:
        changed = [
            f"{cells.name!r} was {self.types[index]} and is now {cells.kind}"
            for index, cells in columns
            if not self._can_read(index, cells)
        ]
        if changed:
            raise ValueError(f"Columns have changed type since fit: {'; '.join(changed)}.")

    def _in_order(self, frame: nw.DataFrame[Any]) -> nw.DataFrame[Any]:
        names = list(map(str, frame.columns))
        if self.labels is None or names == self.labels:
            return frame
        if sorted(names) == sorted(self.labels):
            places = {name: place for place, name in enumerate(names)}
            return frame[:, [places[name] for name in self.labels]]
        warnings.warn(
            f"X has the columns {names[:8]}, but those in fit were {self.labels[:8]}. They are"
            " matched by position.",
            stacklevel=2,
        )
        return frame

    def _can_read(self, index: int, cells: Cells) -> bool:
        """Whether the cells suit the learned type. Some rows of a mixed column may hold no text."""
        known, kind = self.types[index], cells.kind
        if kind in (None, known) or known == "prose" or {kind, known} == {"number", "boolean"}:
            return True
        if known != "text":
            return kind == "text" and (len(cells.distinct()[0]) == 1 or cells.has_any(known))
        if index in self.partly_listed:
            return True
        may_be_number = kind == "number" and bool(self._indices_by_number[index])
        return may_be_number or any(str(one) in self.indices[index] for one in cells.distinct()[0])

    @cached_property
    def indices(self) -> list[dict[str, int]]:
        return [{text: index for index, text in enumerate(known)} for known in self.categories]

    @cached_property
    def _indices_by_number(self) -> list[dict[float, int]]:
        """Each category's index by its number, so that 2.0 finds "2". The commonest one wins."""
        return [
            {
                number: index
                for text, index in reversed(known.items())
                if (number := plain_number(text)) is not None
            }
            for known in self.indices
        ]

    def _join(self, columns: list[Cells], words: dict[int, Words], complaint: str) -> Table:
        pairs = zip(columns, self.types, strict=True)
        small = all(one.dtype in SMALL_TYPES or kind in ("text", "prose") for one, kind in pairs)
        exact = small and max(map(len, self.categories), default=0) <= 2**24
        shape = len(columns[0].present), len(columns)
        table = np.full(shape, np.nan, np.float32 if exact else np.float64, order="F")
        for index, cells in enumerate(columns):
            if index in words:
                table[:, index] = words[index].lengths
            else:
                table[cells.present, index] = self._numbers(index, cells, complaint)
        if not (words and any(self.n_words)):
            return table
        shares = [own.shares for own in words.values()]
        joined = shares[0] if len(shares) == 1 else sparse.hstack(shares, "csr")
        return ProseTable(table, joined, self.n_words)

    def _numbers(self, index: int, cells: Cells, complaint: str) -> NDArray[Any]:
        """Of the cells that are present."""
        if (kind := self.types[index]) == "text":
            return self._category_indices(index, cells)
        learned = self.formats.get(str(cells.name), ColumnFormat())
        return cells.numbers(kind, learned, complaint.format(kind))

    def _category_indices(self, column: int, cells: Cells) -> NDArray[Any]:
        if column in self.partly_listed and not self.categories[column]:
            return np.full(len(cells.values), -1)
        objects, indices = cells.distinct()
        found = np.array([self.indices[column].get(str(one), -1) for one in objects], np.float64)
        for place in np.flatnonzero(found < 0).tolist():
            if isinstance(objects[place], int | float | np.number):
                found[place] = self._indices_by_number[column].get(objects[place], -1)
            elif isinstance(objects[place], str):  # an accent may be a character of its own
                forms = (unicodedata.normalize(form, objects[place]) for form in ("NFC", "NFD"))
                found[place] = max(self.indices[column].get(text, -1) for text in forms)
        if column in self.partly_listed:
            return np.asarray(found[indices])
        if unseen := list(dict.fromkeys(map(str, compress(objects, found < 0)))):
            n_unseen = int(np.count_nonzero(found[indices] < 0))
            share = self.lone_shares[column] if self.lone_shares else 0.0
            warn_of_unseen(repr(cells.name), unseen, n_unseen, len(cells.present), share)
        return np.asarray(np.where((found < 0) > self.marks_unseen, np.nan, found)[indices])

    def to_state(self) -> State:
        return {
            "types": self.types,
            "categories": self.categories,
            "marks_unseen": self.marks_unseen,
            "lone_shares": self.lone_shares,
            "labels": self.labels,
            "formats": formats_to_state(self.formats),
            "vocabularies": [own.to_state() for own in self.vocabularies.values()],
        } | ({"partly_listed": self.partly_listed} if self.partly_listed else {})

    @classmethod
    def from_state(cls, state: State) -> Self:
        types, categories = read_list(state, "types", str), read_list(state, "categories", list)
        require(set(types) <= set(COLUMN_TYPES) and len(categories) == len(types), "columns")
        require(all(type(text) is str for texts in categories for text in texts), "columns")
        shares = read_list(state, "lone_shares", float) if state["lone_shares"] else None
        labels = read_list(state, "labels", str) if state["labels"] else None
        require(len(shares or types) == len(labels or types) == len(types), "columns")
        require(all(0 <= share <= 1 for share in shares or ()), "columns")
        formats = formats_from_state(state["formats"])
        prose = [index for index, kind in enumerate(types) if kind == "prose"]
        require(len(stored := read_list(state, "vocabularies", dict)) == len(prose), "words")
        vocabularies = dict(zip(prose, map(Vocabulary.from_state, stored), strict=True))
        marks_unseen = read(state, "marks_unseen", bool)
        partly = read_list(state, "partly_listed", int) if "partly_listed" in state else []
        require(all(0 <= one < len(types) and types[one] == "text" for one in partly), "columns")
        return cls(types, categories, marks_unseen, shares, labels, formats, vocabularies, partly)


def _labels(names: Sequence[Any]) -> list[str] | None:
    return None if all(type(name) is str for name in names) else list(map(str, names))


def _plain_numbers(frame: nw.DataFrame[Any]) -> NDArray[Any] | None:
    """The values of a frame of integers and floats, often with no copy. None for any other."""
    if not all(dtype.is_integer() or dtype.is_float() for dtype in frame.schema.values()):
        return None
    values = frame.to_numpy() if frame.columns else np.empty(frame.shape)
    return values if values.dtype.kind in "iuf" else None
