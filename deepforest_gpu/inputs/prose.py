"""Reads prose as words and pairs of words. The way in which it is split is part of the format."""

import re
import unicodedata
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, pairwise
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from .. import defaults
from ..core import State, read, read_array, require
from ..core.spellings import is_missing_word
from .columns import Cells
from .text_counts import TextCounts

# Chinese, Japanese, Thai and some neighbours put no spaces between words, so each of their
# characters counts as one.
UNSPACED = (
    "\u0e00-\u109f\u1780-\u17ff\u3005\u3040-\u30ff\u3400-\u9fff\uf900-\ufaff\U00020000-\U0003ffff"
)
# Accents and vowel signs, which `\w` leaves out.
MARKS = "\u0300-\u036f\u0591-\u05bd\u0610-\u061a\u064b-\u065f\u0670\u0900-\u0963\u0966-\u0dff\u200c"
SIGNS = "!?$%\xa3\u20ac\u2600-\u27bf\U0001f300-\U0001faff"  # with emoji; each is a word
LETTERS = rf"[\w{MARKS}{UNSPACED}]+"
WORD, UNSPACED_CHARACTER = re.compile(f"{LETTERS}(?:'{LETTERS})*|[{SIGNS}]"), f"[{UNSPACED}]"
TEXTS_SAMPLED = 500


def split_words(text: str) -> list[str]:
    if not text.isascii():
        text = unicodedata.normalize("NFKC", text).replace("\N{RIGHT SINGLE QUOTATION MARK}", "'")
        text = re.sub(UNSPACED_CHARACTER, r" \g<0> ", text)
    return WORD.findall(text.casefold())


def looks_like_prose(column: TextCounts) -> bool:
    counts = column.counts
    rules, texts = defaults.text, sorted(text for text in counts if not is_missing_word(text))
    if len(texts) < 2:
        return False
    n_words = np.mean(list(map(_count_plain_words, texts[:: 1 + len(texts) // TEXTS_SAMPLED])))
    if n_words >= rules.MIN_SENTENCE_WORDS and len(texts) >= rules.MIN_SENTENCES:
        return True
    n_lone = sum(counts[text] == 1 for text in texts) / column.share
    n_rows = column.n_rows - (counts.total() - sum(counts[text] for text in texts))
    least_share = rules.MIN_LONE_SHARE if len(texts) >= rules.MIN_TEXTS else 1
    return bool(n_words >= rules.MIN_WORDS and n_lone >= least_share * n_rows)


def _count_plain_words(text: str) -> float:
    """Counts by spaces and without numbers, so that a code, an address or a link has few."""
    spaced, n_unspaced = re.subn(UNSPACED_CHARACTER, " ", text)
    pieces = (one for one in spaced.split() if not any(map(str.isdigit, one)))
    return n_unspaced / 2 + sum(any(map(str.isalpha, piece)) for piece in pieces)


class Words(NamedTuple):
    """What a column of prose holds, row by row."""

    lengths: NDArray[np.float64]  # in words; NaN for a text that is missing or blank
    shares: Any  # CSR of float32: for each term, the root of its count over the text's length


@dataclass(frozen=True)
class Vocabulary:
    """A column's terms, which are words and pairs of words, in alphabetical order."""

    terms: list[str]

    @classmethod
    def fit_transform(cls, cells: Cells) -> tuple[Self, Words]:
        """Learns from the distinct texts, so that copies of a row change nothing."""
        texts = _Texts(cells)
        is_small = sum(map(len, texts.distinct)) <= defaults.text.SMALL_CORPUS
        vectorizer = _vectorizer(min_df=1 if is_small else 2)
        try:
            counts = vectorizer.fit_transform(texts.split())
        except ValueError:  # no term is left
            return cls([]), cls([]).transform(cells)
        terms = vectorizer.get_feature_names_out()
        if len(terms) > defaults.text.MAX_TERMS:
            commonest = np.argsort(-np.bincount(counts.indices), kind="stable")
            kept = np.sort(commonest[: defaults.text.MAX_TERMS])
            terms, counts = terms[kept], counts[:, kept]
        return cls(terms.tolist()), texts.words(counts)

    @cached_property
    def _counter(self) -> Any:
        return _vectorizer(vocabulary=self.terms)

    def transform(self, cells: Cells) -> Words:
        texts = _Texts(cells)
        if self.terms:
            return texts.words(self._counter.transform(texts.split()))
        return texts.words(sparse.csr_array((len(list(texts.split())), 0), dtype=np.float32))

    def to_state(self) -> State:
        packed = zlib.compress("\n".join(self.terms).encode())
        return {"n_terms": len(self.terms), "terms": np.frombuffer(packed, np.uint8)}

    @classmethod
    def from_state(cls, state: State) -> Self:
        try:
            text = zlib.decompress(read_array(state, "terms", np.uint8, None).data).decode()
        except (zlib.error, UnicodeError):
            raise ValueError("its words make no sense") from None
        terms = text.split("\n") if text else []
        is_sorted = all(first < second for first, second in pairwise(terms))
        require(len(terms) == read(state, "n_terms", int) and is_sorted, "words")
        return cls(terms)


class _Texts:
    """A column's distinct texts, of which the first is blank. Other values are spelt as text."""

    def __init__(self, cells: Cells) -> None:
        objects, indices = cells.distinct()
        numbers = {"": 0}
        places = [numbers.setdefault(_as_text(one), len(numbers)) for one in objects]
        self.distinct, self._lengths = list(numbers), np.zeros(len(numbers))
        self._places = np.zeros(len(cells.present), np.intp)
        self._places[cells.present] = np.array(places, np.intp)[indices]

    def split(self) -> Iterator[Sequence[str]]:
        """Yields each distinct text's words, and notes their number."""
        for index, words in enumerate(map(split_words, self.distinct)):
            self._lengths[index] = len(words)
            yield words

    def words(self, counts: Any) -> Words:
        """Takes the counts of the terms in what `split` has yielded.

        A text's length includes its unknown words, so new texts have the scale of the old.
        """
        shares = sparse.csr_array(counts)
        shares.sort_indices()
        shares.data /= self._lengths.astype(np.float32).repeat(np.diff(shares.indptr))
        np.sqrt(shares.data, out=shares.data)
        lengths = np.where(self._places, self._lengths[self._places], np.nan)
        return Words(lengths, shares[self._places])


def _as_text(value: Any) -> str:
    if isinstance(value, float):  # a reader makes floats of whole numbers beside a missing value
        return "" if np.isnan(value) else str(value).removesuffix(".0")
    return (value.decode(errors="replace") if isinstance(value, bytes) else str(value)).strip()


def _vectorizer(**settings: Any) -> Any:
    """Counts the terms of texts that are split already."""
    from sklearn.feature_extraction.text import CountVectorizer

    return CountVectorizer(analyzer=_with_pairs, lowercase=False, dtype=np.float32, **settings)


def _with_pairs(words: Sequence[str]) -> Iterator[str]:
    """Gives what `ngram_range=(1, 2)` would, several times as fast."""
    return chain(words, map(" ".join, pairwise(words)))
