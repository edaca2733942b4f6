"""The options that say how to read the data, and the checks of options that need no file."""

import codecs
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, is_dataclass
from datetime import UTC, datetime
from functools import wraps
from inspect import Parameter, Signature, signature
from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Argument, BadParameter, Option

from .files.listing import check_has_data, is_parquet_folder
from .files.paths import DATA_SUFFIXES, MASK_SUFFIXES, format_of
from .messages import plain_errors

NOT_FOR_ARRAYS = (
    "ignore",
    "text",
    "prose",
    "id",
    "segment",
    "time",
    "decimal_comma",
    "decimal_point",
    "date_format",
)
NOT_FOR_FOLDERS = "target", "weight", "group", "keep", "layout", "scan"
Task = Literal["auto", "classification", "regression"]


def data_command(command: Callable[..., None]) -> Callable[..., None]:
    """Prepares a command that reads data for Typer.

    A parameter whose type is a dataclass stands for all the options that its fields declare.
    """
    groups: dict[str, Callable[..., object]] = {}
    options: list[Parameter] = []
    for name, parameter in signature(command).parameters.items():
        if is_dataclass(group := parameter.annotation) and callable(group):
            groups[name] = group
            options += signature(group).parameters.values()
        else:
            options.append(parameter)

    @wraps(command)
    def run(**given: Any) -> None:
        with plain_errors():
            _refuse_unsuited(given)
            for name, group in groups.items():
                given[name] = group(**{key: given.pop(key) for key in signature(group).parameters})
            command(**given)

    run.__signature__ = Signature([one.replace(kind=one.KEYWORD_ONLY) for one in options])  # type: ignore[attr-defined]
    return run


def _refuse_unsuited(given: dict[str, Any]) -> None:
    """An option that would do nothing for this kind of data is an error."""
    kind = format_of(data := given["data"])
    if data.is_dir():
        check_has_data(data)
        kind = "parquet" if is_parquet_folder(data) else "folder"
    has_files = kind in ("folder", "image", "sound")
    for names, suits, reason in [
        (["array"], kind == "npz", "for .npz files only"),
        (["sheet"], kind == "workbook", "for .xlsx files only"),
        (["encoding"], kind in ("csv", "gzip"), "for CSV files only"),
        (
            NOT_FOR_ARRAYS + NOT_FOR_FOLDERS,
            kind != "folder",
            "not for a folder of images or sounds",
        ),
        (NOT_FOR_ARRAYS + NOT_FOR_FOLDERS, not has_files, "not for an image or a sound"),
        (["masks"], kind in ("folder", "image"), "for images only"),
        (
            ["unlabelled"],
            given.get("masks") or not (has_files or kind == "npz"),
            "for masks and tables only",
        ),
        (NOT_FOR_ARRAYS, kind != "npz", "not for .npz files"),
    ]:
        if not suits and (name := next(filter(given.get, names), None)):
            raise BadParameter(f"It is {reason}.", param_hint="--" + name.replace("_", "-"))


def checked(is_valid: Callable[[Any], object], advice: str) -> Callable[[Any], Any]:
    """Makes an option's callback. It gives the advice if `is_valid` returns false or raises."""

    def check(value: Any) -> Any:
        with suppress(ValueError, LookupError, re.error):
            if value is None or is_valid(value):
                return value
        raise BadParameter(advice)

    return check


def _has_year(form: str) -> bool:
    return datetime.strptime(datetime(2024, 12, 31, tzinfo=UTC).strftime(form), form).year == 2024


@dataclass(frozen=True)
class FileOptions:
    """What the user says of how a table's file is written. All else is told from the file."""

    decimal_comma: Annotated[
        bool, Option("--decimal-comma", help="Numbers are written as 1,5 rather than 1.5.")
    ] = False
    decimal_point: Annotated[
        bool, Option("--decimal-point", help="Numbers are written as 1.5, so 1,234 is thousands.")
    ] = False
    date_format: Annotated[
        str | None,
        Option(
            metavar="FORMAT",
            callback=checked(_has_year, "Give strptime's codes with a year, as in '%d/%m/%Y'."),
            help="How dates are written, where day and month are in doubt: '%d/%m/%Y'.",
        ),
    ] = None
    encoding: Annotated[
        str | None,
        Option(
            metavar="NAME",
            callback=checked(
                codecs.lookup, "Give an encoding's name, such as cp1251 or shift_jis."
            ),
            help="If not UTF-8, UTF-16 or Windows-1252.",
        ),
    ] = None
    sheet: Annotated[str | None, Option(metavar="NAME", help="The sheet of an .xlsx file.")] = None

    def __post_init__(self) -> None:
        if self.decimal_comma and self.decimal_point:
            raise BadParameter("Give --decimal-comma or --decimal-point, not both.")

    @property
    def decimal_mark(self) -> str:
        return "," if self.decimal_comma else "." if self.decimal_point else ""


ModelFile = Annotated[
    Path, Argument(metavar="MODEL", help="A file from `fit`, or from `save` in Python.")
]
DataFile = Annotated[
    Path,
    Argument(
        metavar="DATA",
        help="CSV or TSV with a header (also .gz), .xlsx, .parquet, .npz, or a folder of Parquet"
        " files, of images or of sounds.",
    ),
]
ArrayName = Annotated[
    str | None,
    Option(metavar="NAME", help="The samples in an .npz file, by default X, X_train or X_test."),
]
Targets = Annotated[
    list[str] | None,
    Option(
        "--target",
        "-t",
        metavar="NAME",
        help="The column to predict; repeat it for several. `evaluate` remembers that of `fit`."
        " In an .npz file it is an array, by default y, y_train or y_test.",
    ),
]
Results = Annotated[
    Path,
    Option(
        "--output",
        "-o",
        metavar="FILE",
        callback=checked(
            lambda path: (
                path.suffix.lower() in ("", *DATA_SUFFIXES, *MASK_SUFFIXES) or path.is_dir()
            ),
            "Give a name that ends in .csv, .tsv, .csv.gz, .parquet or .npz; or for masks, .png.",
        ),
        help="A .csv, .tsv, .csv.gz, .parquet or .npz file. - is CSV on standard output."
        " For masks, a folder, or a .png or .tif file.",
    ),
]
Masks = Annotated[
    Path | None,
    Option(metavar="PATH", help="The image's mask, or a folder of masks named like the images."),
]
Unlabelled = Annotated[
    str | None,
    Option(
        metavar="VALUE",
        help="The grey value, palette index or colour of pixels that have no label, or the target"
        " of such rows. `evaluate` remembers that of `fit`.",
    ),
]
Keep = Annotated[
    list[str] | None,
    Option(metavar="NAME", help="A column to copy into the output, such as an ID. Repeatable."),
]


@dataclass(frozen=True)
class DataOptions:
    """What the user says of the training data: the role of each column, and the task."""

    target: Targets = None
    task: Annotated[Task, Option(help="auto goes by the target's values.")] = "auto"
    ignore: Annotated[
        list[str] | None, Option(metavar="NAME", help="A column to leave out. Repeatable.")
    ] = None
    text: Annotated[
        list[str] | None,
        Option(metavar="NAME", help="A column of categories, even if digits. Repeatable."),
    ] = None
    prose: Annotated[
        list[str] | None,
        Option(metavar="NAME", help="A column to read as words, however short. Repeatable."),
    ] = None
    weight: Annotated[
        str | None, Option(metavar="NAME", help="The column or array of sample weights.")
    ] = None
    array: ArrayName = None
    id: Annotated[
        str | None, Option(metavar="NAME", help="With --time: rows of one value are a recording.")
    ] = None
    time: Annotated[
        str | None,
        Option(
            metavar="NAME", help="The column of times. Without --id, the latest rows are held out."
        ),
    ] = None
    segment: Annotated[
        bool,
        Option(
            "--segment",
            help="Label each row as a step of a recording, even without --id or --time.",
        ),
    ] = False
    masks: Masks = None
    unlabelled: Unlabelled = None
    group: Annotated[
        str | None, Option(metavar="NAME", help="Samples of one value here are held out together.")
    ] = None
    validation: Annotated[
        Path | None, Option(metavar="DATA", help="More samples, to choose the depth and be scored.")
    ] = None

    @property
    def has_recordings(self) -> bool:
        return self.segment or self.id is not None

    @property
    def ignored(self) -> set[str]:
        """The columns that need not be read. An ignored time still orders the rows."""
        return {name for name in self.ignore or () if name != self.time}

    @property
    def not_features(self) -> list[str]:
        """The time stays a feature, unless it orders the steps of recordings."""
        others = self.weight, self.id, self.time if self.has_recordings else None
        named = [*(self.target or ()), *(name for name in others if name is not None)]
        named += self.ignore or ()
        return [*named, self.group] if self.group and self.group != self.id else named
