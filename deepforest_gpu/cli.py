"""The `deepforest-gpu` command."""

import typer

from .demo import run_demo
from .doctor import examine

app = typer.Typer(
    help="Deep forests on the GPU.",
    add_completion=False,
    no_args_is_help=True,
    rich_markup_mode=None,
)


@app.command()
def doctor() -> None:
    """Print the driver, cards and versions, and try each engine. Exits with 1 if one fails."""
    raise typer.Exit(0 if examine() else 1)


@app.command()
def demo() -> None:
    """Fit and score scikit-learn's digits as images, on a GPU if there is one."""
    run_demo()
