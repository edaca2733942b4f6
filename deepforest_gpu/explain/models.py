"""Explains a batch of samples by a whole fitted model."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..cascade.members import LevelInput
from ..core import Floats, take, to_host
from ..core.data import Samples, dense
from ..encoders.sparse import Placing
from ..engines import Engine
from ..models import DeepForestModel
from ..models.boosting import BoostingModel
from ..models.drifting import DriftingModel
from ..models.forest import ForestModel
from ..models.multilabel import MultilabelDecoder
from ..tasks import Regression, Task
from . import trees
from .cascade import of_cascade
from .contributions import Contributions, add_up_to, gather
from .encoder import to_scanned_values
from .placing import ScannedSamples
from .sparse import NamedColumns

ExplainedModel = ForestModel | BoostingModel | DeepForestModel


class Explained(NamedTuple):
    """An explanation's arrays, on the host."""

    values: Floats  # (n_samples, n_outputs, *the shape of a sample)
    bases: Floats  # (n_samples, n_outputs)
    samples: NDArray[np.generic]


def explain_forest(
    model: ForestModel,
    of_classes: bool,
    engine: Engine,
    X: Samples,
    named: NamedColumns | None = None,
) -> Explained:
    """Explains its classes, or else its targets. Several labels count as targets."""
    forest, task = model.forest, None
    if of_classes:
        predicted = engine.class_vectors.probabilities(model.class_output(engine, X))
    else:
        decoder = model.decoder or model.multilabel
        assert decoder is not None
        task = decoder.task
        predicted = task.vectors(engine, model.target_output(engine, X))
    predicted = to_host(predicted)[:, 0]
    view = model.view(engine, X)
    with engine.progress.stage("Explaining"):
        source = trees.of_forest(engine, forest, view, of_classes, forest.meta.split == "axis")
    found = _in_targets(gather(source, (*predicted.shape, view.n_features), engine.n_threads), task)
    found = replace(found, values=model.to_columns(found.values, _placing(named)))
    return _finished(engine, _shown(X, named), found, predicted, model.multilabel)


def explain_boosting(
    model: BoostingModel,
    margins: bool,
    engine: Engine,
    X: Samples,
    named: NamedColumns | None = None,
) -> Explained:
    """With `margins`, it explains the logarithm of a prediction if the trees add up to that."""
    task, booster = model.encoder.task, model.member.booster
    inputs = LevelInput.first(model.encoder.transform(engine, X))
    view, of_classes = inputs.view, task.sizes[0] > 0
    with engine.progress.stage("Explaining"):
        if margins and (of_classes or booster.is_exponential):
            source = trees.of_margins(engine, booster, view, exact=True)
            predicted = trees.margins_of(engine, booster, view) * math.log(2)
            found = gather(source, (*predicted.shape, view.n_features), engine.n_threads)
            offsets = np.zeros(len(found.base))
            if isinstance(task, Regression):  # the margin is the logarithm of a ratio to the mean
                offsets = np.log(task.quantizer.to_targets(booster.offsets + booster.scales))
            found = found.scaled(np.full(len(found.base), math.log(2)), offsets)
            predicted += offsets
        else:
            source = trees.of_booster(engine, booster, view, of_classes, exact=True)
            predicted = to_host(task.vectors(engine, model.member.predict(inputs, None)[0]))[:, 0]
            found = gather(source, (*predicted.shape, view.n_features), engine.n_threads)
            found = _in_targets(found, task)
    found = replace(found, values=model.encoder.to_columns(found.values, _placing(named)))
    multilabel = None if margins else model.multilabel
    return _finished(engine, _shown(X, named), found, predicted, multilabel)


def explain_deep_forest(
    model: DeepForestModel, engine: Engine, X: Samples, named: NamedColumns | None = None
) -> Explained:
    explained = _explain_cascade(model, named, engine, X)
    if isinstance(model, DriftingModel) and len(rows := model.later_rows(X)):
        later = _explain_cascade(model.later, named, engine, take(X, rows))
        explained.values[rows], explained.bases[rows] = later.values, later.bases
    return explained


def _explain_cascade(
    model: DeepForestModel, named: NamedColumns | None, engine: Engine, X: Samples
) -> Explained:
    encoder, samples, scanned = model.encoder, _shown(X, named), None
    if encoder.scanner is not None:
        scanned = ScannedSamples.of(engine, encoder.scanner, samples, encoder.static)
    found, predicted = of_cascade(
        model.cascade, encoder.transform(engine, X), scanned, _placing(named)
    )
    if named:
        of_features, placed = np.split(found.values, [encoder.layout.n_features], axis=2)
        found = replace(found, values=encoder.to_columns(of_features, named.placing) + placed)
    elif scanned is None:
        found = replace(found, values=encoder.to_columns(found.values))
    else:
        found = to_scanned_values(engine, model, samples, scanned, found)
    return _finished(engine, samples, _in_targets(found, encoder.task), predicted, model.multilabel)


def _placing(named: NamedColumns | None) -> Placing | None:
    return named.placing if named else None


def _shown(X: Samples, named: NamedColumns | None) -> NDArray[np.generic]:
    """The values that are explained."""
    return named.values_in(X) if named else to_host(dense(X))


def explaining_bytes(model: ExplainedModel, n_outputs: int, n_values: int) -> int:
    """The further working memory to explain one sample of so many values."""
    n_items = 4 * (n_values + 4)  # the result and the outputs, with a few copies on the way
    if isinstance(model, DriftingModel):
        n_items += explaining_bytes(model.later, n_outputs, n_values) // (8 * n_outputs)
    if not isinstance(model, ForestModel):
        layout, n_read, n_entries = model.encoder.layout, 1, 0
        if isinstance(model, DeepForestModel):  # all outputs are explained before any is traced
            levels = [level.members for level in model.cascade.levels]
            n_read = sum(one.n_outputs for members in levels for one in members if not one.carries)
            widths = (sum(one.n_outputs for one in members) for members in levels[:-1])
            n_entries = n_outputs * max(widths, default=0)
            n_items += model.encoder.scanner.stages.plan.n_responses if model.encoder.scanner else 0
        counted = layout.n_counted_values and 2 * max(n_values, layout.n_counted_values)
        n_items += (2 + 3 * n_read) * (layout.n_features + n_entries + counted)
    elif model.sparse:
        n_items += 4 * model.forest.meta.n_features
    return 8 * n_outputs * n_items


def _in_targets(found: Contributions, task: Task | None) -> Contributions:
    """Turns contributions to quantised targets into contributions to the targets themselves."""
    if not isinstance(task, Regression):
        return found
    return found.scaled(task.quantizer.units, task.quantizer.lows)


def _finished(
    engine: Engine,
    samples: NDArray[np.generic],
    found: Contributions,
    predicted: Floats,
    multilabel: MultilabelDecoder | None,
) -> Explained:
    """Makes the values add up to `predicted`, the model's own probabilities or targets."""
    if multilabel is not None:
        found, predicted = found.through(multilabel.of_means), multilabel.of_means(predicted)
    values, bases = add_up_to(found, predicted, engine.n_threads)
    return Explained(values.reshape(*predicted.shape, *samples.shape[1:]), bases, samples)
