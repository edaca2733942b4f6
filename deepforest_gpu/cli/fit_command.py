"""The command `fit`. Modules that load Arrow are imported only when it runs."""

import math
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
from numpy.typing import NDArray
from typer import BadParameter, Option

from .. import DeepForestClassifier, DeepForestRegressor, DeepForestSegmenter, MultiGrainedScanner
from ..encoders.scan.layout import LAYOUTS
from ..estimators.base import Estimator
from ..estimators.deep_forest import BaseDeepForest
from .files.listing import KINDS, is_parquet_folder
from .files.paths import DATA_SUFFIXES, SUFFIXES, check_data, check_output, format_of
from .files.source import MaskCoding
from .messages import listed
from .options import DataFile, DataOptions, FileOptions, Task, checked
from .run_options import RunOptions


def _are_class_weights(given: list[str]) -> bool:
    pairs = (one.rpartition("=") for one in given)
    return given == ["balanced"] or all(label and 0 <= float(n) < math.inf for label, _, n in pairs)


def _is_model_name(path: Path) -> bool:
    # A data file's name is more likely a slip, which would cost that file.
    return path.suffix.lower() not in (*DATA_SUFFIXES, *SUFFIXES["workbook"]) and str(path) != "-"


@dataclass(frozen=True)
class ModelOptions:
    """The estimator's settings."""

    scan: Annotated[
        bool | None,
        Option(
            "--scan/--no-scan",
            help="Scan each row as a signal, or never scan. By default images and sounds are"
            " scanned, and rows that are smooth curves are tried both ways.",
        ),
    ] = None
    layout: Annotated[
        str | None,
        Option(
            metavar="AXES",
            callback=checked(
                lambda axes: axes.upper() in LAYOUTS, f"Give one of {', '.join(LAYOUTS)}."
            ),
            help="A sample's axes, of Time, Height, Width and Channels: T, TC, CT, HW, HWC or CHW.",
        ),
    ] = None
    class_weight: Annotated[
        list[str] | None,
        Option(
            metavar="<balanced|LABEL=N>",
            callback=checked(_are_class_weights, "Give balanced, or LABEL=N, as in yes=5."),
            help="Makes some classes count for more. Repeatable.",
        ),
    ] = None
    trees: Annotated[
        int | None, Option(min=1, metavar="N", help="Trees in each forest of the cascade.")
    ] = None
    max_levels: Annotated[
        int | None, Option(min=1, metavar="N", help="The most levels to grow.")
    ] = None
    time_limit: Annotated[
        float | None,
        Option(
            metavar="SECONDS",
            callback=checked(lambda seconds: seconds >= 0, "Give a number of seconds."),
            help="Stop growing at about this time.",
        ),
    ] = None
    seed: Annotated[int | None, Option(min=0, metavar="N", help="Makes the model repeatable.")] = (
        None
    )
    checkpoint: Annotated[
        Path | None, Option(metavar="FOLDER", help="Keeps finished work. The same command resumes.")
    ] = None
    engine: Annotated[
        Literal["auto", "native", "cuml"], Option(help="What grows the trees on a GPU.")
    ] = "auto"

    @property
    def scans(self) -> bool:
        return bool(self.scan) or self.layout is not None

    def make_model(self, task: Task, y: NDArray[Any], known_layout: str | None) -> BaseDeepForest:
        """`known_layout` is the samples' layout, if their file leaves no doubt of it."""
        model = DeepForestClassifier() if task == "classification" else DeepForestRegressor()
        self._configure(model)
        if self.scan is False:
            model.set_params(scanner=None)
        elif (
            layout := self.layout.upper() if self.layout else "auto" if self.scan else known_layout
        ):
            model.set_params(scanner=MultiGrainedScanner(layout=layout))
        if self.class_weight:
            model.set_params(class_weight=_class_weight(self.class_weight, y, task))
        return model

    def make_segmenter(
        self, y: list[NDArray[Any]], masks: MaskCoding | None
    ) -> DeepForestSegmenter:
        self._configure(model := DeepForestSegmenter())
        if self.class_weight:
            labels = np.array(
                [label for one in y for label in {*one.ravel().tolist()} - {None, -1}]
            )
            name = masks.name if masks else str
            model.set_params(
                class_weight=_class_weight(self.class_weight, labels, "classification", name)
            )
        return model

    def _configure(self, model: Estimator) -> None:
        given = {"n_trees": self.trees, "max_levels": self.max_levels, "random_state": self.seed}
        model.set_params(**{name: value for name, value in given.items() if value is not None})
        model.set_params(time_limit=self.time_limit, engine=self.engine, checkpoint=self.checkpoint)


def _class_weight(
    given: list[str], y: NDArray[Any], task: Task, name_of: Callable[[Any], str] = str
) -> str | dict[Any, float]:
    if task != "classification":
        raise ValueError("--class-weight is for classification. Give --task classification.")
    if given == ["balanced"]:
        return "balanced"
    if y.ndim > 1:
        raise ValueError("With several targets, --class-weight can only be balanced.")
    labels = {name_of(label): label for label in np.unique(y).tolist()}
    weights = {name: float(number) for name, _, number in (one.rpartition("=") for one in given)}
    if unknown := [name for name in weights if name not in labels]:
        known = listed(list(labels))
        raise ValueError(f"--class-weight names {listed(unknown)}, but the labels are {known}.")
    return {label: weights.get(name, 1.0) for name, label in labels.items()}


def fit(
    data: DataFile,
    output: Annotated[
        Path,
        Option(
            "--output",
            "-o",
            metavar="FILE",
            callback=checked(_is_model_name, "Name the model's file like model.safetensors."),
            help="Where to save the model.",
        ),
    ],
    *,
    options: DataOptions,
    settings: ModelOptions,
    file: FileOptions,
    run: RunOptions,
) -> None:
    """Train a deep forest on a file, or a folder of Parquet files, images or sounds, and save it.

    Prints each column's type, whether it chose classification or regression, and a held-out score.
    """
    if options.id is not None and (not (options.time or options.segment) or settings.scans):
        raise BadParameter("It needs --time, and settles the layout.", param_hint="--id")
    if settings.scan is False and (settings.layout or options.id):
        raise BadParameter("--layout and --id need a scan.", param_hint="--no-scan")
    if options.time and options.group and not options.id:
        raise BadParameter("Give --time or --group: rows are held out by one of them.")
    inputs = [data, *filter(None, (options.validation, options.masks))]
    for path in inputs:
        check_data(path)
    is_partitioned = is_parquet_folder(data)
    has_labels = not is_partitioned and (data.is_dir() or format_of(data) in ("npz", *KINDS))
    if not (options.target or has_labels):
        raise BadParameter("Name the column to predict.", param_hint="--target")
    if "" in (*(options.target or ()), options.weight, options.group, options.id, options.time):
        raise BadParameter("Only --ignore takes a column with no name.")
    named = options.not_features
    if twice := sorted({name for name in named if named.count(name) > 1}):
        raise BadParameter(f"The options for columns name {listed(twice)} twice.")
    check_output(output, *inputs)
    # Any other data is read first, so that its mistakes do not wait for a cluster to start.
    with run.connected() if is_partitioned else nullcontext() as client:
        _fit(data, output, options, settings, file, run, client)


def _fit(
    data: Path,
    output: Path,
    options: DataOptions,
    settings: ModelOptions,
    file: FileOptions,
    run: RunOptions,
    client: Any,
) -> None:
    from .files.training_data import read_training_data
    from .training import train

    training = read_training_data(data, options, file, client)
    if training.segments:
        from .segmenting import train_segmenter

        _refuse_for_segmenter(options, settings)
        segmenter = settings.make_segmenter(training.target.y, training.source.masks)
        train_segmenter(segmenter, training, run, output, client)
        return
    others = [name for name, kind in training.types.items() if kind != "number"]
    if settings.scans and others:
        raise ValueError(f"--scan needs numbers only. Use --ignore for {listed(others)}.")
    model = settings.make_model(training.target.task, training.target.y, training.layout)
    train(model, training, options, file, run, output, client)


def _refuse_for_segmenter(options: DataOptions, settings: ModelOptions) -> None:
    for flag, is_given in [
        ("--scan, --no-scan and --layout are", settings.scan is not None or settings.layout),
        ("--task regression is", options.task == "regression"),
        ("--validation is", options.validation),
    ]:
        if is_given:
            raise ValueError(f"{flag} not for a model that labels each step or pixel.")
