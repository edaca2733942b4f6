"""Traces a ridge's scores to the scanned values, through its leaf counts and its responses."""

import numpy as np

from ..cascade.members.linear import LinearArrays
from ..core import Floats, to_host
from ..encoders.scan import RidgeInput
from ..engines import Engine
from .leaf_counts import Reader, of_count_weights
from .placing import ScannedSamples


def of_ridge_input(
    engine: Engine, read: RidgeInput, scanned: ScannedSamples, model: LinearArrays, gains: Floats
) -> Reader:
    """`gains` are the model's importances of the scanned values."""
    counts, responses = slice(read.n_counts), slice(read.n_counts, None)
    on_counts = model._replace(scales=model.scales[counts], weights=model.weights[:, counts])
    of_counts = of_count_weights(engine, read, scanned, on_counts, gains)
    if not read.responses.size:
        return of_counts
    codes = engine.arrays.empty(read.responses.shape, np.uint8)
    engine.copy(read.responses, codes)
    engine.linalg.standardize(codes, engine.upload(model.scales[responses]))
    values, weights = (
        to_host(codes).view(np.int8),
        model.weights[:, responses] * model.units[:, None],
    )

    if shapelets := read.stages.shapelets:
        positions = shapelets.positions(engine, read.counts.signals)
        lengths = read.counts.signals.lengths
        merits = gains.reshape(-1, scanned.layout.n_channels).sum(axis=0) + 1e-12

    def of_both(rows: slice) -> Floats:
        credits, terms = of_counts(rows), values[rows, None] * weights
        if bands := read.stages.bands:
            terms, of_bands = np.split(terms, [-bands.plan.n_codes], axis=2)
            credits += scanned.flattened(scanned.resized(bands.spread(of_bands), rows))
        if shapelets:
            images = shapelets.spread(terms, positions[rows], lengths[rows], merits)
            n_padding = scanned.layout.size[1] - images.shape[3]
            images = np.pad(images, [(0, 0), (0, 0), (0, 0), (0, n_padding), (0, 0)])
        else:
            images = scanned.resized(read.spread_responses(terms, gains), rows)
        if read.stages.mirrored:
            images = images * _sides(credits, scanned, rows)
        return credits + scanned.flattened(images)

    return of_both


def _sides(credits: Floats, scanned: ScannedSamples, rows: slice) -> Floats:
    """Factors with a mean of 1 for each pixel and its mirror pixel, which favour the more credited.

    A mirrored response does not tell on which side its cause lay, but the ferns' `credits` do.
    """
    sizes = scanned.layout.as_images(np.square(credits).sum(axis=1)).sum(axis=3) + 1e-200
    widths, padded = scanned.sizes[rows, 1, None, None], sizes.shape[2]
    opposite = np.take_along_axis(sizes, (widths - 1 - np.arange(padded)) % padded, axis=2)
    return np.asarray(2 * sizes / (sizes + opposite))[:, None, :, :, None]
