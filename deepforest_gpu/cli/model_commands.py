"""The commands that run a saved model on new data. Arrow is imported only when one runs."""

from pathlib import Path
from typing import Annotated, Any

import numpy as np
import typer

from .. import JointForest, load
from ..estimators.base import is_multilabel
from . import options
from .files.paths import check_data, check_input, check_output, is_npz
from .machine import Machine
from .messages import counted, listed, plain_errors, warn
from .predictions import Columns, check_request, output_names, predict_columns


def predict(
    model_file: options.ModelFile,
    data: options.DataFile,
    output: options.Results = Path("-"),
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
    keep: options.Keep = None,
    array: options.NewArray = None,
    decimal_comma: options.DecimalComma = False,
    decimal_point: options.DecimalPoint = False,
    date_format: options.DateFormat = None,
    encoding: options.Encoding = None,
    sheet: options.Sheet = None,
    device: options.Device = "auto",
    jobs: options.Jobs = -1,
    gpus: options.Gpus = None,
    scheduler: options.Scheduler = None,
    memory_limit: options.MemoryLimit = None,
    quiet: options.Quiet = False,
) -> None:
    """Predict each row, recording or image, in order.

    Columns are matched by name and read as the types that `fit` gave them. Others are ignored.
    """
    notation = options.check_notation(
        data, decimal_comma, decimal_point, date_format, encoding, sheet
    )
    machine = Machine(device, jobs, gpus, scheduler, memory_limit, quiet)
    options.refuse_unsuited(data, {"--array": array, "--keep": keep})
    with plain_errors():
        from .files.new_data import Expected, read_new_data

        model = _load(model_file, data, output)
        check_request(model, probabilities, interval)
        new = read_new_data(data, Expected.of_model(model), notation, array, keep or ())
        with machine.running(model):
            columns = predict_columns(model, new.X, probabilities, interval)
        _write(new.others, columns, output, "prediction", machine)


def evaluate(
    model_file: options.ModelFile,
    data: options.DataFile,
    target: Annotated[
        list[str] | None,
        typer.Option(
            "--target",
            "-t",
            metavar="NAME",
            help="The column or array of true values. By default it is that of `fit`, or y_test.",
        ),
    ] = None,
    array: options.NewArray = None,
    decimal_comma: options.DecimalComma = False,
    decimal_point: options.DecimalPoint = False,
    date_format: options.DateFormat = None,
    encoding: options.Encoding = None,
    sheet: options.Sheet = None,
    device: options.Device = "auto",
    jobs: options.Jobs = -1,
    gpus: options.Gpus = None,
    scheduler: options.Scheduler = None,
    memory_limit: options.MemoryLimit = None,
    quiet: options.Quiet = False,
) -> None:
    """Score a model on data whose true values are known: the usual metrics, and its confusions."""
    notation = options.check_notation(
        data, decimal_comma, decimal_point, date_format, encoding, sheet
    )
    machine = Machine(device, jobs, gpus, scheduler, memory_limit, quiet)
    options.refuse_unsuited(data, {"--array": array, "--target": target})
    with plain_errors():
        from . import evaluation
        from .files.new_data import Expected, read_new_data
        from .files.targets import label_matrix, match_labels
        from .files.units import true_targets

        model = _load(model_file, data)
        _check_one_task(model)
        expected = Expected.of_model(model)
        new = read_new_data(data, expected, notation, array, (), target or [])
        names, has_classes = output_names(model), hasattr(model, "classes_")
        n_wanted = 1 if has_classes and not is_multilabel(model) else len(names)
        if len(new.targets) != n_wanted:
            raise ValueError(
                f"The model has {counted(n_wanted, 'target')}. Name each with --target."
            )
        if not has_classes:
            truth = true_targets(new.targets, expected.source, notation)
        elif is_multilabel(model):
            truth = label_matrix(new.targets, notation)
        else:
            truth, names = match_labels(new.targets[0], model.classes_)
            if unseen := names[len(model.classes_) :]:
                warn(f"The model never saw the label {listed(unseen)}, so it gets those wrong.")
        with machine.running(model):
            found = model.predict_proba(new.X) if has_classes else model.predict(new.X)
            bounds = None
            if hasattr(model, "predict_quantiles"):
                bounds = model.predict_quantiles(new.X, [0.05, 0.95]).reshape(*truth.shape, 2)
        if not has_classes:
            lines = evaluation.describe_targets(truth, found.reshape(truth.shape), bounds, names)
        elif is_multilabel(model):
            lines = evaluation.describe_multilabel(truth, found, names)
        else:
            lines = evaluation.describe_labels(truth, found, names)
        typer.echo("\n".join(lines))


def explain(
    model_file: options.ModelFile,
    data: options.DataFile,
    output: options.Results = Path("-"),
    chosen: Annotated[
        str | None,
        typer.Option(
            "--class", metavar="NAME", help="The class or target. By default, each row's likeliest."
        ),
    ] = None,
    row: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="Explain only this sample, from 1.")
    ] = None,
    plot: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE",
            callback=options.check_plot_name,
            help="Also draw the first sample that is explained, as .png, .svg or .pdf.",
        ),
    ] = None,
    keep: options.Keep = None,
    array: options.NewArray = None,
    decimal_comma: options.DecimalComma = False,
    decimal_point: options.DecimalPoint = False,
    date_format: options.DateFormat = None,
    encoding: options.Encoding = None,
    sheet: options.Sheet = None,
    device: options.Device = "auto",
    jobs: options.Jobs = -1,
    gpus: options.Gpus = None,
    scheduler: options.Scheduler = None,
    memory_limit: options.MemoryLimit = None,
    quiet: options.Quiet = False,
) -> None:
    """Write what each column, time step or pixel contributes to each prediction.

    A sample's contributions and its base add up to its probability, or to its predicted number.
    """
    notation = options.check_notation(
        data, decimal_comma, decimal_point, date_format, encoding, sheet
    )
    machine = Machine(device, jobs, gpus, scheduler, memory_limit, quiet)
    options.refuse_unsuited(data, {"--array": array, "--keep": keep})
    with plain_errors():
        from . import explanations
        from .files.new_data import Expected, read_new_data

        model = _load(model_file, data, output, *[plot] if plot else ())
        _check_one_task(model)
        new = read_new_data(data, Expected.of_model(model), notation, array, keep or ())
        X, others = new.X, new.others
        if row is not None:
            if row > len(X):
                raise ValueError(f"--row is {row:,}, but {data} has {counted(len(X), 'sample')}.")
            X, others = (
                X[row - 1 : row],
                {key: one.take(np.array([row - 1])) for key, one in others.items()},
            )
        with machine.running(model):
            found = model.explain(X)
        names, has_labels = output_names(model), hasattr(model, "classes_")
        outputs = explanations.choose_outputs(found, names, chosen, has_labels)
        if plot is not None:
            explanations.save_plot(model, found, 0, int(outputs[0]), plot)
        arrays = explanations.explanation_arrays(found, outputs, names, has_labels)
        columns = arrays if is_npz(output) else explanations.as_columns(arrays, found.feature_names)
        _write(others, columns, output, "explanation", machine)


def _load(model_file: Path, data: Path, *outputs: Path) -> Any:
    check_input(model_file)
    check_data(data)
    for output in (one for one in outputs if str(one) != "-"):
        check_output(output, model_file, data)
    return load(model_file)


def _check_one_task(model: Any) -> None:
    check_request(model, False, None)
    if isinstance(model, JointForest):
        raise ValueError("A JointForest has both labels and targets. Use it from Python.")


def _write(
    kept: dict[str, Any], columns: Columns, output: Path, what: str, machine: Machine
) -> None:
    from .files.writing import write_predictions

    if taken := sorted(kept.keys() & columns.keys()):
        raise ValueError(
            f"The output has its own column {listed(taken)}, so the data's cannot be kept."
        )
    first = {name: np.array(column.values.to_pylist(), object) for name, column in kept.items()}
    write_predictions(first | columns, None if str(output) == "-" else output)
    if str(output) != "-":
        machine.report([f"Wrote {counted(len(next(iter(columns.values()))), what)} to {output}."])
