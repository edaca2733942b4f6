"""Chooses the columns of a sparse matrix that trees read. Each fold chooses by its own rows.

Among thousands of columns, many agree with any labels by chance. Had a held-out row's label helped
to choose them, its prediction would look far better than a new row's.
"""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from ... import defaults
from ...core import Floats, to_host
from ...core.data import Targets
from ...engines import Engine
from .matrix import ChunkedMatrix
from .moments import ColumnMoments, FoldLanes


def choose_columns(
    engine: Engine,
    by_column: ChunkedMatrix,
    targets: Targets,
    folds: NDArray[np.uint32] | None,
    n_chosen: int,
) -> tuple[NDArray[np.int32], NDArray[np.bool_]]:
    """Returns the ascending columns, and whether each fold has chosen each, (n_folds, n_chosen).

    The folds take equally many of their best columns, until the block is full.
    """
    lanes = FoldLanes.of(targets.relative_weights, folds, has_whole=False)
    moments = ColumnMoments.of(engine, by_column, lanes)
    gains = _gains(engine, by_column.raised(engine, 1), lanes, moments, targets)
    ranks = np.minimum(_ranks(gains), defaults.text.COMMON_EVERY * (1 + _ranks(moments.counts)))
    order = np.argsort(best := ranks.min(axis=1), kind="stable")
    chosen = np.sort(order[:n_chosen])
    if n_chosen == len(order):  # so nothing was chosen by its labels
        return chosen.astype(np.int32), np.ones((lanes.n_models, n_chosen), bool)
    return chosen.astype(np.int32), (ranks[chosen] <= best[chosen].max()).T


def _gains(
    engine: Engine,
    by_column: ChunkedMatrix,
    lanes: FoldLanes,
    moments: ColumnMoments,
    targets: Targets,
) -> Floats:
    """The squared error that a line through each column removes, (n_columns, n_models).

    For a word that is either there or not, this is the fall in impurity when a tree asks for it.
    """
    explained = np.zeros(moments.counts.shape)
    for responses in _responses(targets, lanes):
        covariances = lanes.sums(engine, by_column, lanes.weighted(responses))
        explained += np.einsum("ckm,ckm->cm", covariances, covariances, dtype=np.float64)
    spreads = np.maximum(moments.squares - moments.sums * (moments.sums / lanes.totals), 0)
    spreads += defaults.text.SELECTION_PRIOR_ROWS * moments.mean_squares
    return np.asarray(explained / np.where(spreads > 0, spreads, np.inf))


def _responses(targets: Targets, lanes: FoldLanes) -> Iterator[Floats]:
    """Yields a few classes' indicators, or a few standardised targets, at a time."""
    classes = np.arange(targets.n_classes == 2, targets.n_classes)  # of two, one tells all
    for some in lanes.batches(len(classes)):
        yield 1.0 * (to_host(targets.labels)[:, None] == classes[some])
    for some in lanes.batches(targets.n_targets):
        yield targets.fixed_values[:, some] / targets.quantizer.deviation


def _ranks(scores: NDArray[np.floating]) -> NDArray[np.intp]:
    """Each column's place in each model's order, from the highest score down."""
    ranks = np.empty(scores.shape, np.intp)
    for own, model_scores in zip(ranks.T, scores.T, strict=True):
        own[np.argsort(-model_scores, kind="stable")] = np.arange(len(own))
    return ranks
