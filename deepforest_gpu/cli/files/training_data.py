"""Turns a file or a folder into the arguments of `fit`."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from ..messages import counted, listed, warn
from ..options import DataOptions, FileOptions, Task
from .arrays import read_columns, read_samples, read_targets
from .column import Column
from .features import Features, read_features
from .folders import class_column, find_samples
from .listing import KINDS, is_parquet_folder
from .parquet_folders import ParquetTable, open_folder
from .paths import format_of
from .recordings import Recordings, read_times
from .source import Source
from .tables import columns_by_name, read_table
from .targets import IF_LABELS, Target, labelled_rows, read_target

IF_VARYING = " To label each row, give --segment."


@dataclass(frozen=True)
class TrainingData:
    X: Any
    target: Target
    description: str
    source: Source = field(default_factory=Source)
    weights: Any = None
    groups: NDArray[Any] | None = None
    types: dict[str, str] = field(default_factory=dict)  # of a table's features, or of channels
    layout: str | None = None  # if the file leaves no doubt
    segments: bool = (
        False  # whether X, y and any weights are lists, with an entry for each position
    )


def read_training_data(
    path: Path, options: DataOptions, file: FileOptions, client: Any = None
) -> TrainingData:
    """Given a Dask client, a folder of Parquet files is left for its workers to read."""
    if is_parquet_folder(path):
        return _from_parquet_folder(path, options, client)
    if options.masks is not None:
        return _from_masks(path, options.masks, options.unlabelled or "")
    if format_of(path) in KINDS and not path.is_dir():
        raise ValueError(
            f"{path} is one sample. Give a folder with a subfolder for each class, or --masks."
        )
    if path.is_dir():
        return _from_folder(path, options.task)
    if format_of(path) == "npz":
        return _from_arrays(path, options)
    return _from_columns(path, read_table(path, _named_columns(options), file), options)


def _named_columns(options: DataOptions) -> list[str]:
    as_text, as_prose = options.text or [], options.prose or []
    if both := sorted({*as_prose} & {*as_text, *options.not_features}):
        raise ValueError(f"--prose names {listed(both)}, and so does another option.")
    # An unnamed column can be ignored, but is no sign of the header.
    named = [name for name in [*options.not_features, *as_text, *as_prose, options.time] if name]
    return list(dict.fromkeys(named))


def _from_parquet_folder(folder: Path, options: DataOptions, client: Any) -> TrainingData:
    table = open_folder(folder, _named_columns(options), options.ignored)
    if client is not None:
        if isinstance(data := _from_partitions(table, options, client), TrainingData):
            return data
        warn(f"All of {folder} is loaded on this machine, because {data}.")
    return _from_columns(folder, table.read(), options)


def _from_partitions(table: ParquetTable, options: DataOptions, client: Any) -> TrainingData | str:
    """Reads only the targets, weights, groups and times here. Or else says why that won't do."""
    from .lazy_features import read_lazy_features

    if options.has_recordings:
        return "its rows must be joined into recordings"
    if options.prose:
        return f"{listed(options.prose)} is prose, whose words are counted in one place"
    names = [name for name in table.fields if name not in options.not_features]
    _check_features(table.path, names)
    if options.time and (np.diff(read_times(table.only([options.time]).read()[0])) < 0).any():
        return f"its rows are not in the order of {options.time!r}"
    by_name = columns_by_name(table.only(options.not_features).read())
    target = read_target([by_name[name] for name in options.target or []], options.task)
    features = read_lazy_features(table.only(names), options.text or [], client)
    if prose := [name for name, kind in features.types.items() if kind == "prose"]:
        return f"{listed(prose)} is prose, whose words are counted in one place"
    return _of_table(features.values, features, target, by_name, options)


def _of_table(
    X: Any, features: Features, target: Target, by_name: dict[str, Column], options: DataOptions
) -> TrainingData:
    """`by_name` has at least the targets, the weights and the groups."""
    targets, formats = options.target or [], features.formats
    if target.task == "regression":
        formats = formats | {name: by_name[name].read("number")[1] for name in targets}
    hints = by_name[targets[0]].hints
    style = [hints.delimiter, hints.given_mark or hints.decimal_mark, hints.date_order]
    source = Source(targets, style=style, formats=formats)
    weights, groups = _weights_and_groups(by_name, options)
    description = f"{counted(len(target.y), 'row')} with {counted(len(features.types), 'feature')}"
    return TrainingData(X, target, description, source, weights, groups, features.types)


def _from_columns(path: Path, columns: list[Column], options: DataOptions) -> TrainingData:
    targets, ignored = options.target or [], options.ignored
    by_name = columns_by_name([column for column in columns if column.name not in ignored])
    if options.time and not options.has_recordings:
        order = np.argsort(read_times(by_name[options.time]), kind="stable")
        by_name = {name: column.take(order) for name, column in by_name.items()}
    left_out = set(options.not_features)
    features = [column for name, column in by_name.items() if name not in left_out]
    _check_features(path, [column.name for column in features])
    recordings, segments = None, options.segment
    if options.has_recordings:
        identifiers, times = (
            by_name[name] if name else None for name in (options.id, options.time)
        )
        recordings = Recordings.of(identifiers, times, features[0])
        segments = segments or recordings.varies(by_name[targets[0]])
        by_recording = {options.group} if segments else {*targets, options.weight, options.group}
        for name in filter(None, by_recording):
            by_name[name] = recordings.one_each(by_name[name], IF_VARYING * (name in targets))
    if recordings and segments:
        target = _target_by_step([by_name[name] for name in targets], recordings, options)
    elif options.unlabelled is not None:
        raise ValueError("--unlabelled is for masks, or a target that varies along a recording.")
    else:
        target = read_target([by_name[name] for name in targets], options.task)
    found = read_features(features, options.text or [], options.prose or [])
    data = _of_table(pa.table(found.values), found, target, by_name, options)
    if recordings is None:
        return data
    types, values, weights, groups = found.types, found.values, data.weights, data.groups
    if others := [name for name, kind in types.items() if kind not in ("number", "boolean")]:
        raise ValueError(
            f"A recording's channels must be numbers. Use --ignore for {listed(others)}."
        )
    description = f"{counted(len(target.y), 'recording')} with {counted(len(features), 'channel')}"
    source = replace(
        data.source, recording=[options.id or "", options.time or ""], channels=list(values)
    )
    X = recordings.samples(list(values.values()))
    if not segments:
        return TrainingData(X, target, description, source, weights, groups, types, layout="TC")
    X = [
        pa.table(dict(zip(values, one.T, strict=True))) for one in X
    ]  # so that the model has names
    source = replace(source, unlabelled=options.unlabelled or "")
    weights = None if weights is None else recordings.split(weights)
    return TrainingData(X, target, description, source, weights, groups, types, segments=True)


def _target_by_step(columns: list[Column], recordings: Recordings, options: DataOptions) -> Target:
    rows = labelled_rows(column := columns[0], options.unlabelled or "")
    target = read_target([column.take(rows)], options.task)
    if len(columns) > 1 or target.task == "regression":
        raise ValueError(
            f"{column.name!r} varies along a recording, so each row gets a label, and that needs"
            f" one target of classes. {IF_LABELS}"
        )
    labels = np.full(len(column.values), None, object)
    labels[rows] = target.y
    return Target(recordings.split(labels), target.task, f"{column.name!r} labels each step")


def _from_masks(data: Path, masks: Path, unlabelled: str) -> TrainingData:
    from .images import read_whole
    from .mask_pairs import pair_with_masks
    from .masks import read_training_masks

    pairs = pair_with_masks(data, masks)
    coding, y = read_training_masks(list(pairs.values()), unlabelled)
    given = [(image, one.shape, mask) for (image, mask), one in zip(pairs.items(), y, strict=True)]
    X = [read_whole(image, None, size, mask) for image, size, mask in given]
    n_channels = max(one.shape[2] for one in X)
    for index, (image, size, mask) in enumerate(given):  # as when a grey image is among colour ones
        if X[index].shape[2] != n_channels:
            X[index] = read_whole(image, n_channels, size, mask)
    n_labelled = sum(int((one >= 0).sum()) for one in y)
    if not n_labelled:
        raise ValueError(f"No pixel of {masks} has a label.")
    description = (
        f"{counted(len(X), 'image')} with {counted(n_channels, 'channel')}, and"
        f" {counted(n_labelled, 'labelled pixel')} in {coding.kind} masks"
    )
    target = Target(y, "classification", "--masks labels the pixels")
    source = Source(masks=coding, unlabelled=unlabelled)
    return TrainingData(X, target, description, source, segments=True)


def _weights_and_groups(by_name: dict[str, Column], options: DataOptions) -> tuple[Any, Any]:
    weights = None if options.weight is None else by_name[options.weight].complete_numbers()
    if options.group is None:
        return weights, None
    column = by_name[options.group]
    column.refuse_missing(column.values)
    return weights, column.values.to_numpy(zero_copy_only=False)


def _from_arrays(path: Path, options: DataOptions) -> TrainingData:
    name, X = read_samples(path, options.array, ("X", "X_train"))
    # X_train goes with y_train, even where there is a y too.
    usual = ("y_train", "y") if name.lower().endswith("_train") else ("y", "y_train")
    target = read_target(read_targets(path, options.target, usual, len(X)), options.task)
    by_name = {}
    for role, given in ("weight", options.weight), ("group", options.group):
        if given is not None:
            by_name[given], *others = read_columns(path, given, (), f"--{role}", len(X))
            if others:
                raise ValueError(f"{path}: {given!r} must hold one {role} for each sample.")
    description = f"{name!r}, {counted(len(X), 'sample')} of shape {X.shape[1:]}"
    return TrainingData(X, target, description, Source(), *_weights_and_groups(by_name, options))


def _from_folder(folder: Path, task: Task) -> TrainingData:
    files = find_samples(folder)
    labels = class_column(folder, files)
    target = read_target([labels], "classification" if task == "auto" else task)
    if task == "auto":
        target = replace(target, reason="each subfolder is a class")
    if len(np.unique(target.y)) < 2:
        raise ValueError(f"{folder} must have a subfolder for each class, but has only one.")
    return (_from_sounds if format_of(files[0]) == "sound" else _from_images)(files, target)


def _from_sounds(files: list[Path], target: Target) -> TrainingData:
    from .sounds import common_rate, read_sound

    rate = common_rate(files)
    X = [read_sound(path, rate)[:, 0] for path in files]
    description = f"{counted(len(X), 'clip')}, at {rate:,} Hz"
    return TrainingData(X, target, description, Source(sample_rate=rate), layout="T")


def _from_images(files: list[Path], target: Target) -> TrainingData:
    from .images import common_shape, read_images

    X = read_images(files, common_shape(files))
    description = f"{counted(len(X), 'image')}, at shape {X.shape[1:]}"
    return TrainingData(X, target, description, layout="HWC"[: X.ndim - 1])


def _check_features(path: Path, names: list[str]) -> None:
    if not names:
        raise ValueError(f"{path} has no column left to learn from.")
    if "" in names:
        raise ValueError(
            f"{path} has a column with no name, such as a saved index. Name it, or leave it out"
            " with --ignore ''."
        )
