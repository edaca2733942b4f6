"""Traces contributions from a scan's features back to the values of X."""

import numpy as np

from ..cascade.importances import of_cascade
from ..core import Array, to_host
from ..encoders import SCAN
from ..encoders.encoder import scanned_columns
from ..encoders.scan.leaf_credits import channel_merits
from ..engines import Engine
from ..models import DeepForestModel
from .class_vectors import of_class_vectors
from .contributions import Contributions, gather
from .leaf_counts import of_count_values
from .placing import ScannedSamples


def to_scanned_values(
    engine: Engine, model: DeepForestModel, X: Array, scanned: ScannedSamples, found: Contributions
) -> Contributions:
    """Traces on what `of_cascade` found. X is on the host. Static columns keep their places."""
    encoder, scanner, layout = model.encoder, model.encoder.scanner, model.encoder.layout
    assert scanner is not None
    if not layout.n_features:
        return found
    ends = sum(scanner.grain_widths), layout.width(SCAN), layout.n_features
    of_vectors, of_counts, of_table, of_values = np.split(found.values, ends, axis=2)
    read_counts, summaries = None, scanner.stages.summaries
    counts = (
        scanner.leaf_counts(engine, scanned_columns(X, encoder.static)) if of_counts.size else None
    )
    if counts and summaries:
        signals = to_host(counts.signals.resized)
    elif counts:
        merits = np.ones(1)
        if scanned.layout.n_channels > 1:
            gains = of_cascade(model.cascade, layout, encoder.task, engine.n_threads)
            merits = channel_merits(counts.model, gains[ends[0] : ends[1]])
        read_counts = of_count_values(engine, counts, scanned, of_counts, merits)
    n_values = scanned.n_sample_values + len(encoder.static)

    def place(rows: slice) -> Contributions:
        values = np.zeros((*of_table[rows].shape[:2], scanned.n_values))
        if of_values.size:
            values += of_values[rows]
        if read_counts:
            values += read_counts(rows)
        if summaries:  # which take the place of any stored counts
            images = summaries.spread(of_counts[rows], signals[rows])
            values += scanned.flattened(scanned.resized(images, rows))
        if scanner.vectors:
            images = of_class_vectors(scanner.vectors, of_vectors[rows], engine.n_threads)
            values += scanned.flattened(scanned.resized(images, rows))
        values = scanned.in_samples(values, rows)
        if encoder.static:
            places = np.array(encoder.static) - np.arange(len(encoder.static))
            values = np.insert(values, places, encoder.to_columns(of_table[rows]), axis=2)
        return Contributions(values, found.base)

    return gather(place, (*found.values.shape[:2], n_values), engine.n_threads)
