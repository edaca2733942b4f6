"""Reads the columns that the names of folders hold, as in year=2024/country=fr/part-0.parquet."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from urllib.parse import unquote

import pyarrow as pa
import pyarrow.compute as pc

from ..messages import listed
from .folders import printable

MISSING = "__HIVE_DEFAULT_PARTITION__"
# In the order in which they are tried. A code such as 007 or 3.10 stays text.
SPELLINGS = {
    pa.int64(): r"^(0|-?[1-9]\d*)$",
    pa.float64(): r"^-?(0|[1-9]\d*)(\.(0|\d*[1-9]))?$",
    pa.bool_(): r"(?i)^(true|false)$",
    pa.timestamp("us"): r"^\d{4}-\d\d-\d\d([ T][\d:.]+)?$",
}


def folder_columns(folder: Path, files: Sequence[Path]) -> dict[str, pa.Array]:
    """Returns each such column, with a value for each of the files."""
    by_file = [_named_values(file.relative_to(folder).parts[:-1]) for file in files]
    for file, own in zip(files, by_file, strict=True):
        if differing := sorted(own.keys() ^ by_file[0].keys()):
            raise ValueError(
                f"Of {files[0]} and {file}, only one lies in a folder that gives"
                f" {listed(differing)} a value. Partition all the files alike."
            )
    return {name: _typed([own[name] for own in by_file]) for name in by_file[0]}


def _named_values(folders: Sequence[str]) -> dict[str, str | None]:
    pairs = (map(unquote, printable(one).split("=", 1)) for one in folders if "=" in one[1:])
    return {name.strip(): None if value == MISSING else value for name, value in pairs}


def _typed(words: list[str | None]) -> pa.Array:
    texts = pa.array(words, pa.large_string())
    for dtype, spelling in SPELLINGS.items():
        if not pc.match_substring_regex(texts, spelling).false_count:
            with suppress(pa.ArrowInvalid):
                return texts.cast(dtype)
            break  # whole numbers that are too long can only be codes
    return texts
