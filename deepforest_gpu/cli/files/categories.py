"""Warns of text that is valid, but is probably not what the user meant."""

import unicodedata
from collections.abc import Sequence

import pyarrow as pa
import pyarrow.compute as pc

from ..messages import counted, listed, quoted, warn

# Below this many rows, a column of names or IDs cannot be told from one of categories.
ROWS_TO_SPOT_IDS = 50


def warn_of_ids(name: str, words: pa.Array) -> None:
    if ROWS_TO_SPOT_IDS <= len(words) == len(words.unique()):
        warn(f"{name!r} differs in every row, like an ID. Leave it out with --ignore.")


def warn_of_respellings(name: str, words: pa.Array) -> None:
    """Values that differ only in case, a final point or Unicode form."""
    first_spellings: dict[str, str] = {}
    for word in words.unique().drop_null().to_pylist():
        plain = unicodedata.normalize("NFKC", word).casefold().removesuffix(".")
        if (first := first_spellings.setdefault(plain, word)) != word:
            warn(f"{name!r} has both {quoted(first)} and {quoted(word)}, which count as different.")
            return


def warn_of_unseen(name: str, words: pa.Array, known: Sequence[str]) -> None:
    unseen = words.filter(pc.invert(pc.is_in(words, pa.array(known, words.type)))).drop_null()
    if len(unseen):
        warn(
            f"{name!r} counts as missing in {counted(len(unseen), 'row')}, since the model never"
            f" saw {listed(unseen.unique().to_pylist(), most=3)}."
        )
