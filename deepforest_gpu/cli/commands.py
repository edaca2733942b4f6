"""The commands. Modules that load DuckDB or Arrow are imported by the commands that read data."""

import time
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any

import typer

from .. import DeepForestClassifier, DeepForestRegressor, MultiGrainedScanner, load
from ..demo import run_demo
from ..doctor import examine
from . import cluster, options
from .files.paths import check_input, check_output, is_npz
from .messages import counted, listed, plain_errors
from .options import Engine, Task
from .predictions import check_request, predict_columns
from .reports import describe_classes, describe_model, describe_types

app = typer.Typer(
    help="Deep forests on the GPU, or on the CPU if there is none.",
    epilog="Exit codes: 0 done; 1 a file, its data or the device is at fault; 2 the command line"
    " is wrong; 130 interrupted.",
    add_completion=False,
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)


@app.command(epilog="\b\nExample:\n  deepforest-gpu fit train.csv -t income -o model.safetensors")
def fit(
    data: options.DataFile,
    output: Annotated[
        Path,
        typer.Option(
            "--output",
            "-o",
            metavar="FILE",
            callback=options.check_model_name,
            help="Where to save the model.",
        ),
    ],
    target: Annotated[
        list[str] | None,
        typer.Option(
            "--target",
            "-t",
            metavar="NAME",
            help="The column to predict; repeat it for several numeric ones. In an .npz file it is"
            " an array, by default y or y_train.",
        ),
    ] = None,
    task: Annotated[Task, typer.Option(help="auto goes by the target's values.")] = Task.AUTO,
    ignore: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="A column to leave out. Repeatable.")
    ] = None,
    text: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="A column of categories, even if digits. Repeatable."),
    ] = None,
    weight: Annotated[
        str | None, typer.Option(metavar="NAME", help="The column or array of sample weights.")
    ] = None,
    array: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="The samples in an .npz file, by default X or X_train."),
    ] = None,
    scan: Annotated[
        bool,
        typer.Option("--scan", help="Scan each row as a signal. Images are scanned without it."),
    ] = False,
    decimal_comma: options.DecimalComma = False,
    date_format: options.DateFormat = None,
    trees: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="Trees in each forest of the cascade.")
    ] = None,
    max_levels: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="The most levels to grow.")
    ] = None,
    seed: Annotated[
        int | None, typer.Option(min=0, metavar="N", help="Makes the model repeatable.")
    ] = None,
    checkpoint: Annotated[
        Path | None,
        typer.Option(metavar="FOLDER", help="Keeps finished work. The same command resumes."),
    ] = None,
    device: options.Device = "auto",
    engine: Annotated[Engine, typer.Option(help="What grows the trees on a GPU.")] = Engine.AUTO,
    jobs: options.Jobs = -1,
    gpus: options.Gpus = None,
    scheduler: options.Scheduler = None,
    memory_limit: options.MemoryLimit = None,
    quiet: options.Quiet = False,
) -> None:
    """Train a deep forest on a file, and save it.

    Prints the type that it gave each column, and whether it chose classification or regression.
    """
    with plain_errors():
        from .files.column_types import Notation
        from .files.training_data import Roles, from_arrays, from_table

        for_tables = {"--ignore": ignore, "--text": text, **_notation(decimal_comma, date_format)}
        options.refuse_unsuited(data, for_tables, array)
        cluster.check_choices(gpus, scheduler, device)
        roles = Roles(target or [], weight, ignore or [], text or [])
        _check_roles(data, roles.targets, roles.weight, roles.not_features)
        check_input(data)
        check_output(output, data)
        if is_npz(data):
            training = from_arrays(data, array, roles, task)
        else:
            training = from_table(data, roles, task, Notation(decimal_comma, date_format))
        if scan and (others := [name for name, kind in training.types.items() if kind != "number"]):
            raise ValueError(f"--scan needs numbers only. Use --ignore for {listed(others)}.")
        chosen = training.target
        hint = " Change it with --task." if task is Task.AUTO else ""
        _report(quiet, [f"Read {training.description}.", *describe_types(training.types)])
        _report(quiet, [f"Task: {chosen.task}, because {chosen.reason}.{hint}"])

        classifies = chosen.task is Task.CLASSIFICATION
        model = (DeepForestClassifier if classifies else DeepForestRegressor)(
            scanner=MultiGrainedScanner() if scan else "auto",
            engine=engine.value,
            checkpoint=checkpoint,
        )
        given = {"n_trees": trees, "max_levels": max_levels, "random_state": seed}
        model.set_params(**{name: value for name, value in given.items() if value is not None})
        _set_machine(model, device, jobs, memory_limit, quiet)
        with cluster.connected(gpus, scheduler) as client:
            start = time.perf_counter()
            model.set_params(client=client).fit(training.X, chosen.y, training.weights)
            seconds = time.perf_counter() - start
            model.set_params(verbose=None).save(output)
        levels = counted(model.n_levels_, "level")
        _report(quiet, [f"Learned {describe_classes(model.classes_)}"] if classifies else [])
        _report(quiet, [f"Fitted {levels} on {model.device_} in {seconds:.1f} s. Saved {output}."])


@app.command(epilog="\b\nExample:\n  deepforest-gpu predict model.safetensors new.csv -o out.csv")
def predict(
    model_file: options.ModelFile,
    data: options.DataFile,
    output: Annotated[
        Path,
        typer.Option(
            "--output",
            "-o",
            metavar="FILE",
            callback=options.check_predictions_name,
            help="A .csv, .tsv, .csv.gz or .parquet file. - is CSV on standard output.",
        ),
    ] = Path("-"),
    probabilities: Annotated[
        bool, typer.Option("--probabilities", help="Add a column for each class's probability.")
    ] = False,
    interval: Annotated[
        float | None,
        typer.Option(
            metavar="SHARE",
            callback=options.check_interval,
            help="Add lower and upper, between which this share of true values falls, such as 0.9.",
        ),
    ] = None,
    array: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="The samples in an .npz file, by default X or X_test."),
    ] = None,
    decimal_comma: options.DecimalComma = False,
    date_format: options.DateFormat = None,
    device: options.Device = "auto",
    jobs: options.Jobs = -1,
    gpus: options.Gpus = None,
    scheduler: options.Scheduler = None,
    memory_limit: options.MemoryLimit = None,
    quiet: options.Quiet = False,
) -> None:
    """Predict each row of a file, in order.

    Columns are matched by name and read as the types that `fit` gave them. Others are ignored.
    """
    with plain_errors():
        from .files.column_types import Notation
        from .files.new_data import read_new_data
        from .files.writing import write_predictions

        options.refuse_unsuited(data, _notation(decimal_comma, date_format), array)
        cluster.check_choices(gpus, scheduler, device)
        destination = None if str(output) == "-" else output
        check_input(model_file)
        check_input(data)
        if destination is not None:
            check_output(destination, model_file, data)
        model = load(model_file)
        check_request(model, probabilities, interval)
        _set_machine(model, device, jobs, memory_limit, quiet)
        X = read_new_data(data, model, array, Notation(decimal_comma, date_format))
        with cluster.connected(gpus, scheduler) as client:
            columns = predict_columns(model.set_params(client=client), X, probabilities, interval)
        write_predictions(columns, destination)
        if destination is not None:
            _report(quiet, [f"Wrote {counted(len(X), 'prediction')} to {destination}."])


@app.command()
def inspect(model_file: options.ModelFile) -> None:
    """Print a model's classes, settings and columns."""
    with plain_errors():
        check_input(model_file)
        typer.echo("\n".join(describe_model(load(model_file))))


@app.command()
def doctor() -> None:
    """Print the driver, GPUs and versions, and try each engine. Exits with 1 if one fails."""
    raise typer.Exit(0 if examine() else 1)


@app.command()
def demo() -> None:
    """Fit and score scikit-learn's digits as images, on a GPU if there is one."""
    run_demo()


def _notation(decimal_comma: bool, date_format: str | None) -> dict[str, object]:
    return {"--decimal-comma": decimal_comma, "--date-format": date_format}


def _check_roles(data: Path, targets: list[str], weight: str | None, named: list[str]) -> None:
    if not targets and not is_npz(data):
        raise typer.BadParameter("Name the column to predict.", param_hint="--target")
    if "" in (*targets, weight):
        raise typer.BadParameter("--target and --weight need a name.")
    if twice := sorted({name for name in named if named.count(name) > 1}):
        raise typer.BadParameter(f"--target, --weight and --ignore name {listed(twice)} twice.")


def _set_machine(model: Any, device: str, jobs: int, limit: str | None, quiet: bool) -> None:
    model.set_params(
        device=device, n_jobs=jobs, memory_limit=limit, verbose=False if quiet else None
    )


def _report(quiet: bool, lines: Iterable[str]) -> None:
    if not quiet:
        for line in lines:
            typer.echo(line)
