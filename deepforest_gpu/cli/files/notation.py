"""What the user has said of how a file is written. All else is told from the file."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Notation:
    decimal_mark: str | None = None
    date_format: str | None = None
    encoding: str | None = None
    sheet: str | None = None
