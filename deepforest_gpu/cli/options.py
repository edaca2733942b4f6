"""The options that commands share, and checks of values that need no file."""

import re
from datetime import UTC, datetime
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from ..engines import selection
from ..runtime.settings import MAX_THREADS
from ..utils.memory import check_memory_limit
from .files.paths import DATA_SUFFIXES, is_npz


class Task(StrEnum):
    AUTO = "auto"
    CLASSIFICATION = "classification"
    REGRESSION = "regression"


class Engine(StrEnum):
    AUTO = "auto"
    NATIVE = "native"
    CUML = "cuml"


def check_device(device: str) -> str:
    try:
        return selection.check_device(device)
    except ValueError:
        raise typer.BadParameter(f"{device!r} is not auto, cpu, cuda or cuda:N.") from None


def check_jobs(jobs: int) -> int:
    if not 0 < abs(jobs) <= MAX_THREADS:
        raise typer.BadParameter(f"Give 1 to {MAX_THREADS} threads, or -1 for all cores.")
    return jobs


def check_gpus(gpus: str | None) -> str | None:
    if gpus is not None and not re.fullmatch(r"all|[1-9][0-9]{0,3}", gpus):
        raise typer.BadParameter("Give all, or a number of GPUs.")
    return gpus


def check_size(size: str | None) -> str | None:
    try:
        check_memory_limit(size)
    except ValueError:
        raise typer.BadParameter("Give a number of bytes, or a size such as 2GB.") from None
    return size


def check_interval(share: float | None) -> float | None:
    if share is not None and not 0 < share < 1:
        raise typer.BadParameter("Give a share between 0 and 1, such as 0.9.")
    return share


def check_date_format(form: str | None) -> str | None:
    if form is not None:
        try:
            year = datetime.strptime(datetime(2024, 12, 31, tzinfo=UTC).strftime(form), form).year
        except (ValueError, re.error):
            year = None
        if year != 2024:
            raise typer.BadParameter("Give strptime's codes with a year, as in '%d/%m/%Y'.")
    return form


def check_model_name(path: Path) -> Path:
    # Such a name is more likely a slip that would cost a data file.
    if path.suffix.lower() in DATA_SUFFIXES or str(path) == "-":
        raise typer.BadParameter("This is the model's file. Name it like model.safetensors.")
    return path


def check_predictions_name(path: Path) -> Path:
    if path.suffix and (path.suffix.lower() not in DATA_SUFFIXES or is_npz(path)):
        raise typer.BadParameter("Give a name that ends in .csv, .tsv, .csv.gz or .parquet.")
    return path


def refuse_unsuited(data: Path, for_tables: dict[str, object], array: str | None) -> None:
    """An option that does nothing for this kind of file is an error, not passed over."""
    if not is_npz(data):
        if array is not None:
            raise typer.BadParameter("It is for .npz files only.", param_hint="--array")
        return
    for option, value in for_tables.items():
        if value:
            raise typer.BadParameter("It is not for .npz files.", param_hint=option)


ModelFile = Annotated[
    Path, typer.Argument(metavar="MODEL", help="A file from `fit`, or from `save` in Python.")
]
DataFile = Annotated[
    Path,
    typer.Argument(metavar="DATA", help="CSV or TSV with a header (also .gz), .parquet or .npz."),
]
DecimalComma = Annotated[
    bool, typer.Option("--decimal-comma", help="Numbers are written as 1,5 rather than 1.5.")
]
DateFormat = Annotated[
    str | None,
    typer.Option(
        metavar="FORMAT",
        callback=check_date_format,
        help="How dates are written if not as 2024-12-31, such as '%d/%m/%Y'.",
    ),
]
Device = Annotated[
    str,
    typer.Option(
        metavar="<auto|cpu|cuda|cuda:N>",
        callback=check_device,
        help="auto is a GPU if there is one.",
    ),
]
Jobs = Annotated[
    int, typer.Option(metavar="N", callback=check_jobs, help="CPU threads. -1 is all cores.")
]
Gpus = Annotated[
    str | None,
    typer.Option(
        metavar="<all|N>", callback=check_gpus, help="Start a local cluster with a worker a GPU."
    ),
]
Scheduler = Annotated[
    str | None, typer.Option(metavar="ADDRESS", help="Work on the Dask cluster at this address.")
]
MemoryLimit = Annotated[
    str | None,
    typer.Option(metavar="SIZE", callback=check_size, help="Working memory, such as 2GB."),
]
Quiet = Annotated[
    bool, typer.Option("--quiet", "-q", help="No progress or report; only warnings and errors.")
]
