"""The commands that run a saved model on new data. Arrow is imported only when one runs."""

from functools import partial
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from typer import Option, echo

from .. import DeepForestSegmenter, JointForest, load
from ..estimators.base import Estimator
from .files.paths import MASK_SUFFIXES, check_data, check_input, check_output, format_of
from .messages import counted, listed
from .options import (
    ArrayName,
    DataFile,
    FileOptions,
    Keep,
    Masks,
    ModelFile,
    Results,
    Targets,
    Unlabelled,
    checked,
)
from .predictions import Columns, choose_outputs, explanation_columns, predict_columns, save_plot
from .run_options import RunOptions

STANDARD_OUTPUT = Path("-")


def predict(
    model_file: ModelFile,
    data: DataFile,
    *,
    output: Results = STANDARD_OUTPUT,
    probabilities: Annotated[
        bool, Option("--probabilities", help="Add a column for each class's probability.")
    ] = False,
    interval: Annotated[
        float | None,
        Option(
            metavar="SHARE",
            callback=checked(lambda share: 0 < share < 1, "Give a share between 0 and 1."),
            help="Add lower and upper, between which this share of true values falls, such as 0.9.",
        ),
    ] = None,
    keep: Keep = None,
    array: ArrayName = None,
    file: FileOptions,
    run: RunOptions,
) -> None:
    """Predict each row, recording, sound or image, in order.

    Columns are matched by name and read as the types that `fit` gave them. Others are ignored. A
    model that was fitted on masks writes a mask for each image.
    """
    from .files.new_data import Expected, read_new_data

    model = _load(model_file, data, output)
    name = type(model).__name__
    if probabilities and not hasattr(model, "predict_proba"):
        raise ValueError(f"A {name} has no --probabilities, since it predicts numbers.")
    if interval is not None and not hasattr(model, "predict_quantiles"):
        raise ValueError(f"A {name} has no --interval.")
    if isinstance(model, DeepForestSegmenter) and model.n_axes_ == 2:
        from .segmenting import write_masks

        write_masks(model, data, output, probabilities, run)
        return
    new = read_new_data(data, Expected.of_model(model), file, array, keep or (), in_batches=True)
    with run.applied_to(model):
        if isinstance(model, DeepForestSegmenter):
            from .segmenting import predict_steps

            columns = predict_steps(model, new, probabilities)
        else:
            columns = predict_columns(model, new.X, probabilities, interval)
    _write(new.others, columns, output, "prediction", run)


def evaluate(
    model_file: ModelFile,
    data: DataFile,
    *,
    target: Targets = None,
    masks: Masks = None,
    unlabelled: Unlabelled = None,
    array: ArrayName = None,
    file: FileOptions,
    run: RunOptions,
) -> None:
    """Score a model on data whose true values are known: the usual metrics, and its confusions."""
    from .evaluation import describe_scores
    from .files.new_data import Expected, read_new_data

    model = _load(model_file, data)
    _check_one_task(model)
    n_axes = getattr(model, "n_axes_", 0)
    if (masks and n_axes != 2) or (unlabelled and not n_axes):
        raise ValueError("--masks and --unlabelled are for a model that was fitted with them.")
    read = partial(read_new_data, data, Expected.of_model(model), file, array, (), target or [])
    if not isinstance(model, DeepForestSegmenter):
        echo("\n".join(describe_scores(model, read(in_batches=True), run)))
        return
    from .segmenting import score_masks, score_steps

    if n_axes == 2:
        lines = score_masks(model, data, masks, unlabelled)
    else:
        lines = score_steps(model, read(), unlabelled)
    with run.applied_to(model):
        echo("\n".join(lines))


def explain(
    model_file: ModelFile,
    data: DataFile,
    *,
    output: Results = STANDARD_OUTPUT,
    chosen: Annotated[
        str | None,
        Option("--class", metavar="NAME", help="The class or target. By default, the likeliest."),
    ] = None,
    row: Annotated[
        int | None, Option(min=1, metavar="N", help="Explain only this sample, from 1.")
    ] = None,
    plot: Annotated[
        Path | None,
        Option(
            metavar="FILE",
            callback=checked(
                lambda path: path.suffix.lower() in (".png", ".svg", ".pdf"),
                "Give a name that ends in .png, .svg or .pdf.",
            ),
            help="Also draw the first sample that is explained, as .png, .svg or .pdf.",
        ),
    ] = None,
    keep: Keep = None,
    array: ArrayName = None,
    file: FileOptions,
    run: RunOptions,
) -> None:
    """Write what each column, time step or pixel contributes to each prediction.

    A sample's contributions and its base add up to its probability, or to its predicted number.
    """
    from .files.new_data import Expected, read_new_data

    model = _load(model_file, data, output, plot)
    _check_one_task(model)
    if isinstance(model, DeepForestSegmenter):
        raise ValueError(
            "A model that labels each step or pixel has no explanation of single predictions."
            " `inspect` shows how much it relies on each channel."
        )
    new = read_new_data(data, Expected.of_model(model), file, array, keep or ())
    X, others = new.X, new.others
    if row is not None:
        if row > len(X):
            raise ValueError(f"--row is {row:,}, but {data} has {counted(len(X), 'sample')}.")
        X = X[row - 1 : row]
        others = {name: column.take(np.array([row - 1])) for name, column in others.items()}
    with run.applied_to(model):
        found = model.explain(X)
    outputs = choose_outputs(model, found, chosen)
    if plot is not None:
        save_plot(model, found[0], int(outputs[0]), plot)
    columns = explanation_columns(model, found, outputs, flat=format_of(output) != "npz")
    _write(others, columns, output, "explanation", run)


def _load(
    model_file: Path, data: Path, output: Path = STANDARD_OUTPUT, plot: Path | None = None
) -> Estimator:
    check_input(model_file)
    check_data(data)
    is_for_masks = output.is_dir() or output.suffix.lower() in MASK_SUFFIXES  # checked when written
    for path in (None if is_for_masks else output, plot):
        if path and path != STANDARD_OUTPUT:
            check_output(path, model_file, data)
    model: Estimator = load(model_file)
    if is_for_masks and getattr(model, "n_axes_", 0) != 2:
        what = "is a folder" if output.is_dir() else "names an image"
        raise ValueError(f"{output} {what}, but this model writes a table, such as found.csv.")
    if not hasattr(model, "predict"):
        name = type(model).__name__
        raise ValueError(f"A {name} makes features, not predictions. Use it from Python.")
    return model


def _check_one_task(model: Estimator) -> None:
    if isinstance(model, JointForest):
        raise ValueError("A JointForest has both labels and targets. Use it from Python.")


def _write(
    kept: dict[str, Any], columns: Columns, output: Path, what: str, run: RunOptions
) -> None:
    from .files.writing import write_predictions

    if taken := listed(sorted(kept.keys() & columns.keys())):
        raise ValueError(f"The output has its own column {taken}, so the data's cannot be kept.")
    first = {name: np.array(column.values.to_pylist(), object) for name, column in kept.items()}
    write_predictions(first | columns, None if output == STANDARD_OUTPUT else output)
    if output != STANDARD_OUTPUT:
        run.report(f"Wrote {counted(len(next(iter(columns.values()))), what)} to {output}.")
