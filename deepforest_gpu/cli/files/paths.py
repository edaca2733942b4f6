"""Tells a file's format by its name, and checks an output before the work that will fill it."""

import tempfile
from contextlib import suppress
from pathlib import Path

DATA_SUFFIXES = (".csv", ".tsv", ".txt", ".gz", ".parquet", ".pq", ".npz")
MASK_SUFFIXES = ".png", ".tif", ".tiff"  # of those that are written
SUFFIXES = {
    "gzip": (".gz",),
    "workbook": (".xlsx", ".xlsm"),
    "parquet": (".parquet", ".pq"),
    "npz": (".npz",),
    "image": (".jpg", ".jpeg", ".png", ".bmp", ".gif", ".tif", ".tiff", ".webp", ".pgm", ".ppm"),
    "sound": (".wav", ".flac", ".ogg", ".mp3", ".aif", ".aiff", ".au"),
}


def format_of(path: Path) -> str:
    """A key of SUFFIXES, or "csv" for a file of any other name."""
    return next((key for key, known in SUFFIXES.items() if path.suffix.lower() in known), "csv")


def check_input(path: Path) -> None:
    path.stat()
    if not path.is_file():
        raise ValueError(f"{path} is a {'folder' if path.is_dir() else 'stream'}, not a file.")


def check_data(path: Path) -> None:
    if not path.is_dir():
        check_input(path)


def check_output(path: Path, *inputs: Path) -> None:
    with suppress(FileNotFoundError, NotADirectoryError):
        # Renaming onto a device or a pipe would replace it.
        check_input(path)
        if any(map(path.samefile, inputs)):
            raise ValueError(f"{path} is an input. Give --output another name.")
        path.open("r+b").close()
    try:
        tempfile.TemporaryFile(dir=path.resolve().parent).close()
    except OSError as error:
        raise ValueError(f"Cannot write in the folder {path.parent}: {error.strerror}.") from None
