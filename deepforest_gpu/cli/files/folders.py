"""Finds the images or the sounds in a folder, which may have a subfolder for each class."""

import os
from pathlib import Path

import numpy as np
import pyarrow as pa

from ..messages import counted, listed, warn
from .column import Column
from .listing import KINDS, list_files
from .paths import format_of


def find_samples(folder: Path, kind: str | None = None) -> list[Path]:
    """Lists the files of that kind at any depth, in the order of their paths, except hidden ones.

    Without a kind, it takes that of which there are more files.
    """
    files = list_files(folder)
    formats = list(map(format_of, files))
    if not {*formats} & {*KINDS}:
        raise ValueError(
            f"{folder} is a folder with no images or sounds in it, such as .png or .wav files."
        )
    kind = kind if kind in formats else max(KINDS, key=formats.count)
    samples = sorted((one for one in files if format_of(one) == kind), key=Path.as_posix)
    if others := sorted(str(one.relative_to(folder)) for one in {*files} - {*samples}):
        count = counted(len(others), "file")
        warn(f"Left out {count} of {folder} as no {kind}: {listed(others, 3)}.")
    return samples


def class_column(folder: Path, files: list[Path]) -> Column:
    places = [file.relative_to(folder).parts for file in files]
    if loose := [parts[0] for parts in places if len(parts) == 1]:
        raise ValueError(
            f"{folder} must have a subfolder for each class, but {listed(loose, 3)} is in none."
        )
    names = {parts[0].lower() for parts in places}
    if "train" in names and names & {"test", "val", "valid", "validation"}:
        raise ValueError(f"{folder} holds a training set and others. Give the folder of just one.")
    labels = pa.array([printable(parts[0]) for parts in places], pa.large_string())
    return Column(folder, "class", labels, np.arange(len(files)) + 1, is_typed=False)


def printable(name: str) -> str:
    """Replaces any bytes of a file's name that are not valid Unicode."""
    return os.fsencode(name).decode(errors="replace")


def file_column(folder: Path, files: list[Path]) -> Column:
    names = pa.array([printable(str(file.relative_to(folder))) for file in files])
    return Column(folder, "file", names, np.arange(len(files)) + 1)
