"""The command `fit`. Modules that load Arrow are imported only when it runs."""

from pathlib import Path
from typing import Annotated, Any

import typer

from . import options
from .files.paths import check_data, check_output, is_npz
from .machine import Machine
from .messages import listed, plain_errors
from .options import Engine, Task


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
            help="The column to predict; repeat it for several. In an .npz file it is"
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
    layout: Annotated[
        str | None,
        typer.Option(
            metavar="AXES",
            callback=options.check_layout,
            help="A sample's axes, of Time, Height, Width and Channels: T, TC, CT, HW, HWC or CHW.",
        ),
    ] = None,
    identifier: Annotated[
        str | None,
        typer.Option(
            "--id", metavar="NAME", help="With --time: the rows of one value are a recording."
        ),
    ] = None,
    time: Annotated[
        str | None,
        typer.Option(
            metavar="NAME",
            help="The column of times. Without --id, the latest rows judge the model.",
        ),
    ] = None,
    group: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="Samples with one value here are held out together."),
    ] = None,
    validation: Annotated[
        Path | None,
        typer.Option(metavar="DATA", help="More samples, which choose the depth and are scored."),
    ] = None,
    class_weight: Annotated[
        list[str] | None,
        typer.Option(
            metavar="<balanced|LABEL=N>",
            callback=options.check_class_weights,
            help="Makes some classes count for more. Repeatable.",
        ),
    ] = None,
    decimal_comma: options.DecimalComma = False,
    decimal_point: options.DecimalPoint = False,
    date_format: options.DateFormat = None,
    encoding: options.Encoding = None,
    sheet: options.Sheet = None,
    trees: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="Trees in each forest of the cascade.")
    ] = None,
    max_levels: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="The most levels to grow.")
    ] = None,
    time_limit: Annotated[
        float | None,
        typer.Option(
            metavar="SECONDS",
            callback=options.check_seconds,
            help="Stop growing at about this time.",
        ),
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
    """Train a deep forest on a file or a folder of images, and save it.

    Prints each column's type, whether it chose classification or regression, and a held-out score.
    """
    notation = options.check_notation(
        data, decimal_comma, decimal_point, date_format, encoding, sheet
    )
    machine = Machine(device, jobs, gpus, scheduler, memory_limit, quiet)
    named = {"--target": target, "--ignore": ignore, "--text": text, "--weight": weight}
    named |= {"--group": group, "--id": identifier, "--time": time}
    options.refuse_unsuited(data, {**named, "--array": array, "--layout": layout, "--scan": scan})
    if identifier is not None and (time is None or layout or scan):
        raise typer.BadParameter("It needs --time, and settles the layout.", param_hint="--id")
    if time and group and not identifier:
        raise typer.BadParameter("Give --time or --group: rows are held out by one of them.")
    with plain_errors():
        from .files.training_data import Roles, from_arrays, from_images, from_table
        from .training import train

        roles = Roles(target or [], weight, ignore or [], text or [], group, identifier, time)
        inputs = [data] if validation is None else [data, validation]
        for path in inputs:
            check_data(path)
        if not target and not (is_npz(data) or data.is_dir()):
            raise typer.BadParameter("Name the column to predict.", param_hint="--target")
        if "" in (*roles.targets, weight, group, identifier, time):
            raise typer.BadParameter("Only --ignore takes a column with no name.")
        if twice := sorted(
            {one for one in roles.not_features if roles.not_features.count(one) > 1}
        ):
            raise typer.BadParameter(f"The options for columns name {listed(twice)} twice.")
        check_output(output, *inputs)
        if data.is_dir():
            training = from_images(data, task)
        elif is_npz(data):
            training = from_arrays(data, array, roles, task)
        else:
            training = from_table(data, roles, task, notation)
        settings: dict[str, Any] = {
            "n_trees": trees,
            "max_levels": max_levels,
            "random_state": seed,
        }
        settings |= {"time_limit": time_limit, "engine": engine.value, "checkpoint": checkpoint}
        layout = layout or ("auto" if scan else None)
        train(
            training,
            roles,
            task,
            layout,
            class_weight or [],
            validation,
            notation,
            settings,
            machine,
            output,
        )
