"""What `fit`, `predict` and `evaluate` do for a model that labels every step or every pixel."""

import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import tifffile
from numpy.typing import NDArray

from .. import DeepForestSegmenter
from ..estimators.base import input_schema, set_source
from ..io.atomic import replacing
from .evaluation import score_classes
from .files.images import read_whole
from .files.mask_pairs import find_images, pair_with_masks
from .files.masks import NO_LABEL, read_mask, write_mask
from .files.new_data import NewData
from .files.paths import MASK_SUFFIXES, check_output
from .files.source import MaskCoding, Source
from .files.targets import labelled_rows, match_labels
from .files.training_data import TrainingData
from .messages import counted
from .predictions import Columns, output_names
from .reports import describe_classes, describe_held_out, describe_types
from .run_options import RunOptions

MAX_SCORED = 2**22  # positions. Of more, an even sample is scored


def train_segmenter(
    model: DeepForestSegmenter, data: TrainingData, run: RunOptions, output: Path, client: Any
) -> None:
    run.report(f"Read {data.description}.", *describe_types(data.types))
    run.report(f"Task: segmentation, because {data.target.reason}.")
    with run.applied_to(model, client):
        start = time.perf_counter()
        model.fit(data.X, data.target.y, data.weights, groups=data.groups)
        seconds = time.perf_counter() - start
    set_source(model, data.source.to_state())
    model.set_params(verbose=None).save(output)
    run.report(describe_classes(model), describe_held_out(model))
    levels = counted(model.n_levels_, "level")
    run.report(f"Fitted {levels} on {model.device_} in {seconds:.1f} s. Saved {output}.")


def predict_steps(model: DeepForestSegmenter, new: NewData, probabilities: bool) -> Columns:
    """Returns a prediction for each row of the table, in the file's order."""
    proba = new.by_row(model.predict_proba(new.X))
    columns = {"prediction": model.classes_[proba.argmax(axis=1)]}
    names = [f"probability_{name}" for name in output_names(model)]
    return columns | dict(zip(names, proba.T, strict=True)) if probabilities else columns


def score_steps(model: DeepForestSegmenter, new: NewData, unlabelled: str | None) -> Iterator[str]:
    if len(new.targets) != 1:
        raise ValueError("The model has one target. Name it with --target.")
    rows = labelled_rows(new.targets[0], unlabelled or _source(model).unlabelled)
    truth, names = match_labels(new.targets[0].take(rows), model.classes_)
    yield f"Scores on {counted(len(rows), 'labelled row')}:"
    yield from score_classes(new.by_row(model.predict_proba(new.X))[rows], truth, names)


def write_masks(
    model: DeepForestSegmenter, data: Path, output: Path, probabilities: bool, run: RunOptions
) -> None:
    """`output` is a folder, or for one image it may be the mask's own file."""
    coding, images = _coding(model), find_images(data)
    if data.is_file() and output.suffix.lower() in MASK_SUFFIXES:
        paths = {data: output}
    elif str(output) == "-" or (output.suffix and not output.is_dir()):
        raise ValueError(
            "This model writes masks. Give --output a folder, or for one image a .png or .tif file."
        )
    else:  # the masks of an earlier run are no images to label
        inside = output.resolve() if output.resolve() != data.resolve() else None
        images = {
            file: name for file, name in images.items() if inside not in file.resolve().parents
        }
        paths = {file: output / name.with_suffix(coding.suffix) for file, name in images.items()}
    if len(set(paths.values())) < len(paths):
        raise ValueError(f"Two images in {data} differ only in their suffix. Rename one.")
    for image, path in paths.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        check_output(path, image)
    for image, path in paths.items():
        X = read_whole(image, model.n_features_in_)
        with run.applied_to(model):
            proba = model.predict_proba(X) if probabilities else None
            labels = model.predict(X) if proba is None else model.classes_[proba.argmax(axis=2)]
        write_mask(
            labels if _are_numbers(model) else np.searchsorted(model.classes_, labels), coding, path
        )
        if proba is not None:
            with replacing(path.with_name(f"{path.stem}_probabilities.tif")) as draft:
                tifffile.imwrite(draft, proba, photometric="minisblack", planarconfig="contig")
    run.report(f"Wrote {counted(len(paths), 'mask')} to {output}.")


def score_masks(
    model: DeepForestSegmenter, data: Path, masks: Path | None, unlabelled: str | None
) -> Iterator[str]:
    if masks is None:
        raise ValueError("This model labels pixels. Give their true labels with --masks.")
    coding, pairs = _coding(model), pair_with_masks(data, masks)
    truths, probas, n_labelled = [], [], 0
    for image, mask in pairs.items():
        labels = read_mask(mask, coding, unlabelled or _source(model).unlabelled)
        X = read_whole(image, model.n_features_in_, labels.shape, mask)
        places = np.flatnonzero(labels != NO_LABEL)
        n_labelled += len(places)
        if len(places) > (most := MAX_SCORED // len(pairs)):
            places = np.random.default_rng(0).choice(places, most, replace=False)
        truths.append(labels.ravel()[places])
        probas.append(model.predict_proba(X).reshape(labels.size, -1)[places])
    if not n_labelled:
        raise ValueError(f"No pixel of {masks} has a label.")
    yield f"Scores on {counted(n_labelled, 'labelled pixel')} of {counted(len(pairs), 'image')}:"
    yield from score_classes(np.concatenate(probas), *_matched(model, np.concatenate(truths)))


def _matched(model: DeepForestSegmenter, labels: NDArray[Any]) -> tuple[NDArray[Any], list[str]]:
    """Each label's index among the classes, and their names. Any new labels come after them."""
    known = model.classes_.tolist() if _are_numbers(model) else list(range(len(model.classes_)))
    distinct, places = np.unique(labels, return_inverse=True)
    unseen = [label for label in distinct.tolist() if label not in known]
    indices = np.array(list(map([*known, *unseen].index, distinct.tolist())))
    return indices[places], [*output_names(model), *map(_coding(model).name, unseen)]


def _are_numbers(model: DeepForestSegmenter) -> bool:
    """Whether a mask can hold the classes themselves. If not, it holds their places."""
    classes = model.classes_
    return classes.dtype.kind in "iuf" and bool(((classes >= 0) & (classes < 2**16)).all())


def _source(model: DeepForestSegmenter) -> Source:
    return Source.from_state(input_schema(model).source)


def _coding(model: DeepForestSegmenter) -> MaskCoding:
    """A model from Python gets grey masks."""
    return _source(model).masks or MaskCoding("grey", ".png", [])
