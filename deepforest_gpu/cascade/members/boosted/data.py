"""What boosting learns from, and its copy in the order that the kernels read."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from .... import defaults
from ....core import Array, Buffer, Floats, abi, slices, to_host
from ....core.trees.boosted import BoostingSpec, padded_rows
from ....engines import Engine, upload_indices
from .booster import WHOLE_MARGIN, count_outputs
from .losses import Scaled, starting_margins

CACHED_CODES = 2**17  # how many codes a CPU transposes at a time
SURVEYED_ROWS = 4096  # in which a feature's distinct values are counted
NO_FOLD = 2**32 - 1


@dataclass(frozen=True, eq=False)
class BoostingData:
    """What a model learns from. Models with the same loss and repeated columns can share it."""

    codes: Array  # uint8 (n_samples, any width)
    features: Array  # int32: the columns that are read
    scaled: Scaled
    sizes: tuple[int, int]  # the numbers of classes and of targets, of which one is zero
    weights: Floats  # with mean 1
    folds: NDArray[np.uint32] | None
    fold_features: NDArray[np.int32] | None = None  # (n_folds, n_features), if each has its own

    @property
    def n_columns(self) -> int:
        """The number of distinct columns that the folds' models read."""
        by_fold = self.fold_features
        return len(self.features if by_fold is None else np.unique(by_fold))

    @property
    def n_outputs(self) -> int:
        return count_outputs(*self.sizes)

    @property
    def n_folds(self) -> int:
        return 1 if self.folds is None else int(self.folds.max()) + 1


def staged_buffers(n_columns: int, n_targets: int, stride: int) -> dict[str, Buffer]:
    return {
        "columns": Buffer((n_columns, stride), np.uint8),
        "targets": Buffer((n_targets, stride), np.float32),
        "weights": Buffer((stride,), np.float32),
        "folds": Buffer((stride,), np.uint32),
    }


class Staged:
    """The data on an engine's device. Its samples are padded to whole tiles, with no weight."""

    def __init__(self, engine: Engine, data: BoostingData, spec: BoostingSpec) -> None:
        self.engine, self.data = engine, data
        n_samples = len(data.weights)
        folds = np.full(n_samples, NO_FOLD, np.uint32) if data.folds is None else data.folds
        self.starts = engine.upload(_starting_margins(data, spec, folds))
        codes, features = engine.upload(data.codes), engine.upload(data.features)
        self.searched = _searched_features(spec, codes, features)  # the feature in each column
        fold_columns = None
        if data.fold_features is not None:
            by_fold = data.fold_features[:, self.searched]
            distinct = np.unique(by_fold)
            features = upload_indices(engine, distinct)
            fold_columns = upload_indices(engine, np.searchsorted(distinct, by_fold))
        elif len(self.searched) > len(features):
            features = upload_indices(engine, to_host(features)[self.searched])
        buffers = staged_buffers(len(features), len(data.scaled.targets), padded_rows(n_samples))

        def padded(name: str, values: NDArray[np.generic], fill: int = 0) -> Array:
            whole = buffers[name].empty(np)
            whole[..., :n_samples], whole[..., n_samples:] = values, fill
            return engine.upload(whole)

        columns = buffers["columns"].zeros(engine.arrays)
        step = max(1, CACHED_CODES // len(features)) if engine.arrays is np else n_samples
        for rows in slices(n_samples, step):
            engine.copy(codes[rows], columns[:, :n_samples][:, rows].T, columns=features)
        self.arrays = {
            "columns": columns,
            "fold_columns": fold_columns,
            "targets": padded("targets", data.scaled.targets),
            "weights": padded("weights", data.weights),
            "folds": padded("folds", folds, NO_FOLD),
        }


def _starting_margins(
    data: BoostingData, spec: BoostingSpec, folds: NDArray[np.uint32]
) -> NDArray[np.int32]:
    """Returns the margins before any tree, in fixed point, of shape (n_folds, n_outputs)."""
    targets, weights, n_folds = data.scaled.targets, data.weights, data.n_folds
    if (n_classes := data.sizes[0]) and data.folds is not None:
        # The samples of one class and fold count as one, so that they are read only once.
        cells = folds * np.intp(n_classes) + targets[0].astype(np.intp)
        weights = np.asarray(np.bincount(cells, weights, n_folds * n_classes), np.float64)
        folds = np.arange(n_folds, dtype=np.uint32).repeat(n_classes)
        targets = np.tile(np.arange(n_classes, dtype=np.float64), (1, n_folds))
    starts = [
        starting_margins(spec, targets, weights * (folds != fold), data.n_outputs)
        for fold in range(n_folds)
    ]
    return np.asarray(np.rint(np.clip(starts, -(2**13), 2**13) * WHOLE_MARGIN), np.int32)


def max_repeats(spec: BoostingSpec, n_features: int) -> int:
    """The most columns that repeat a feature. Early stopping does better without them."""
    is_exhaustive = spec.tree_features == 1 and spec.patience is None
    is_narrow = n_features <= defaults.tables.MAX_ROUND_FEATURES
    return defaults.tables.MAX_REPEATED_COLUMNS if is_exhaustive and is_narrow else 0


def _searched_features(spec: BoostingSpec, codes: Array, features: Array) -> NDArray[np.uint32]:
    """Returns positions in `features`: all once, then again those with more values than bins.

    A round tries one threshold in nine of a feature, from a random start. A repeat has its own.
    """
    positions = np.arange(len(features), dtype=np.uint32)
    if not (room := max_repeats(spec, len(features))):
        return positions
    rows = codes[:: -(-len(codes) // SURVEYED_ROWS)].take(features, axis=1)
    columns = np.sort(to_host(rows).T, kind="stable")  # a radix sort, for bytes
    many_valued = positions[np.count_nonzero(np.diff(columns), axis=1) >= abi.N_BINS]
    n_repeats = min(defaults.tables.MAX_REPEATS, room // max(1, len(many_valued)))
    return np.append(positions, np.tile(many_valued, n_repeats))
