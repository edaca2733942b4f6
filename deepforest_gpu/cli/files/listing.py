"""Lists the files in a folder, and tells whether they are the parts of a table."""

import os
import re
from pathlib import Path

from .paths import format_of

KINDS = "image", "sound"  # of files that each hold one sample
PARQUET_MAGIC = b"PAR1"


def list_files(folder: Path) -> list[Path]:
    """The files at any depth, except hidden ones, in no certain order."""
    files = []
    for parent, folders, names in os.walk(folder, followlinks=True):
        is_loop = Path(parent).resolve() in [one.resolve() for one in Path(parent).parents]
        folders[:] = [] if is_loop else [one for one in folders if not _is_hidden(one)]
        files += [] if is_loop else [Path(parent, one) for one in names if not _is_hidden(one)]
    return files


def _is_hidden(name: str) -> bool:
    return name.startswith(".") or name.lower() in ("__macosx", "thumbs.db", "desktop.ini")


def check_has_data(folder: Path) -> None:
    files = list_files(folder)
    if not (any(format_of(one) in KINDS for one in files) or _parquet_files(folder, files)):
        raise ValueError(
            f"{folder} is a folder with no images or sounds in it, such as .png or .wav files, and"
            " no Parquet files."
        )


def is_parquet_folder(path: Path) -> bool:
    """Whether it is a folder with Parquet files, which no images or sounds outnumber."""
    files = list_files(path) if path.is_dir() else []
    n_samples = sum(format_of(one) in KINDS for one in files)
    return len(_parquet_files(path, files)) >= max(1, n_samples)


def list_parquet_files(folder: Path) -> tuple[list[Path], list[Path]]:
    """Returns the Parquet files, with part-2 before part-10, and any others that may hold data."""
    files = list_files(folder)
    found = sorted(_parquet_files(folder, files), key=_natural_key)
    return found, sorted(one for one in {*files} - {*found} if not _is_bookkeeping(folder, one))


def _parquet_files(folder: Path, files: list[Path]) -> list[Path]:
    return [one for one in files if _is_parquet(one) and not _is_bookkeeping(folder, one)]


def _is_parquet(path: Path) -> bool:
    if path.suffix or not (path.is_file() and os.access(path, os.R_OK)):
        return format_of(path) == "parquet"
    with path.open("rb") as file:  # Hive and Athena give their files no suffix
        return file.read(len(PARQUET_MAGIC)) == PARQUET_MAGIC


def _is_bookkeeping(folder: Path, path: Path) -> bool:
    """Such as _SUCCESS, _metadata, or the unfinished files in _temporary."""
    return any(one.startswith("_") and "=" not in one for one in path.relative_to(folder).parts)


def _natural_key(path: Path) -> list[tuple[list[str | int], str]]:
    def pieces(name: str) -> list[str | int]:
        texts = re.split("([0-9]+)", name)
        return [int(text) if place % 2 else text for place, text in enumerate(texts)]

    return [(pieces(name), name) for name in path.parts]
