"""Notes and errors for the user. They go to standard error, which keeps standard output clean."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from typing import Any

import typer

from ..engines.cuda.driver import CudaUnusableError
from ..engines.dask.cluster import ClusterError

FAILED, INTERRUPTED = 1, 130


@contextmanager
def plain_errors(reword: Callable[[str], str] = str) -> Iterator[None]:
    """Prints warnings, and errors that the user can mend, as single lines.

    Any other error is a bug, and keeps its traceback.
    """
    warn_once = cache(warn)  # a command may pass the same data to the model several times
    with warnings.catch_warnings(action="default", category=UserWarning):
        warnings.showwarning = lambda message, *_, **__: warn_once(reword(str(message)))
        try:
            yield
        except BrokenPipeError:
            raise  # as after `| head`, which Typer ends quietly
        except KeyboardInterrupt:
            typer.echo("Interrupted.", err=True)
            raise typer.Exit(INTERRUPTED) from None
        except (ValueError, OSError, MemoryError, CudaUnusableError, ClusterError) as error:
            cause = "Out of memory. " * isinstance(error, MemoryError) + reword(str(error))
            if isinstance(error, OSError) and error.filename:
                cause = f"{error.filename}: {error.strerror}."
            typer.echo(f"Error: {cause}", err=True)
            raise typer.Exit(FAILED) from None


def warn(message: str) -> None:
    typer.echo(f"Warning: {message}", err=True)


def listed(values: Sequence[Any], most: int = 12) -> str:
    """Quotes the values, so that stray spaces show and control characters reach no terminal."""
    shown = ", ".join(quoted(value) for value in values[:most])
    return shown if len(values) <= most else f"{shown} and {len(values) - most:,} more"


def quoted(value: Any) -> str:
    return repr(value[:57] + "..." if isinstance(value, str) and len(value) > 60 else value)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" + ("" if count == 1 else "es" if noun.endswith("s") else "s")
