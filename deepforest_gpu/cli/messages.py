"""Notes and errors for the user. They go to standard error, which keeps standard output clean."""

import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import typer

from ..engines.cuda.driver import CudaUnusableError
from ..engines.dask.pool import ClusterError

FAILED, INTERRUPTED = 1, 130


@contextmanager
def plain_errors() -> Iterator[None]:
    """Tells of what the user can mend in a line. Any other error is a bug, and keeps its trace."""
    with warnings.catch_warnings():
        warnings.showwarning = _show_warning
        try:
            yield
        except BrokenPipeError:
            raise  # as after `| head`, which Typer ends quietly
        except KeyboardInterrupt:
            typer.echo("Interrupted.", err=True)
            raise typer.Exit(INTERRUPTED) from None
        except (ValueError, OSError, MemoryError, CudaUnusableError, ClusterError) as error:
            typer.echo(f"Error: {_cause(error)}", err=True)
            raise typer.Exit(FAILED) from None


def warn(message: str) -> None:
    typer.echo(f"Warning: {message}", err=True)


def listed(values: Sequence[Any], most: int = 12) -> str:
    """Quoted, so that stray spaces show and a file's control characters reach no terminal."""
    shown = ", ".join(quoted(value) for value in values[:most])
    return shown if len(values) <= most else f"{shown} and {len(values) - most:,} more"


def quoted(value: Any) -> str:
    return repr(value[:57] + "..." if isinstance(value, str) and len(value) > 60 else value)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" + ("" if count == 1 else "es" if noun.endswith("s") else "s")


def _cause(error: Exception) -> str:
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}."
    if isinstance(error, MemoryError):
        return f"Out of memory. {error}"
    return str(error)


def _show_warning(message: Warning | str, *_: Any, **__: Any) -> None:
    warn(str(message))
