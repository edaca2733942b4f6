"""The copy of what boosting learns from, in the form that the kernels read."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from .... import defaults
from ....core import Array, Buffer, abi, slices, to_host
from ....core.trees.boosted import BoostingSpec, padded_rows
from ....engines import Engine, upload_indices
from .data import BoostingData

CACHED_CODES = 2**17  # how many codes a CPU transposes at a time
SURVEYED_ROWS = 4096  # in which a feature's distinct values are counted
NO_FOLD = 2**32 - 1
N_CODES = 256


def staged_buffers(n_columns: int, n_targets: int, stride: int) -> dict[str, Buffer]:
    return {
        "columns": Buffer((n_columns, stride), np.uint8),
        "targets": Buffer((n_targets, stride), np.float32),
        "weights": Buffer((stride,), np.float32),
        "folds": Buffer((stride,), np.uint32),
    }


class Staged:
    """The data on an engine's device. Its samples are padded to whole tiles, with no weight.

    Unless it `copies_codes`, which only a CPU can do without, the kernels read the table itself.
    """

    def __init__(
        self, engine: Engine, data: BoostingData, spec: BoostingSpec, copies_codes: bool
    ) -> None:
        self.engine, self.data, n_samples = engine, data, len(data.codes)
        self.starts = engine.upload(data.starts)
        codes, features = engine.upload(data.codes), engine.upload(data.features)
        self.searched = _searched_features(spec, data, codes, features)  # the one in each column
        fold_columns = None
        if data.fold_features is not None:
            by_fold = data.fold_features[:, self.searched]
            distinct = np.unique(by_fold)
            features = upload_indices(engine, distinct)
            fold_columns = upload_indices(engine, np.searchsorted(distinct, by_fold))
        elif len(self.searched) > len(features):
            features = upload_indices(engine, to_host(features)[self.searched])
        buffers = staged_buffers(len(features), len(data.scaled.targets), padded_rows(n_samples))

        def padded(name: str, values: Any, fill: int = 0) -> Array:
            whole = buffers[name].empty(np)
            whole[..., :n_samples], whole[..., n_samples:] = values, fill
            return engine.upload(whole)

        self.row_stride = 0 if copies_codes else codes.shape[1]
        if copies_codes:
            columns = buffers["columns"].zeros(engine.arrays)
            step = max(1, CACHED_CODES // len(features)) if engine.arrays is np else n_samples
            for rows in slices(n_samples, step):
                engine.copy(codes[rows], columns[:, :n_samples][:, rows].T, columns=features)
        else:
            columns = np.ascontiguousarray(codes)
            read = features if fold_columns is None else features[fold_columns]
            fold_columns = np.broadcast_to(read, (data.n_folds, read.shape[-1])).astype(
                np.int32, "C"
            )
        self.arrays = {
            "columns": columns,
            "fold_columns": fold_columns,
            "targets": padded("targets", data.scaled.targets),
            "weights": padded("weights", 1 if data.weights is None else data.weights),
            "folds": padded("folds", NO_FOLD if data.folds is None else data.folds, NO_FOLD),
        }
        if data.has_peers and engine.arrays is np:
            has_code = _find_codes(data, codes)
            self.arrays["has_code"] = has_code[features] if copies_codes else has_code


def _find_codes(data: BoostingData, codes: Array) -> NDArray[np.uint8]:
    """Whether each column of the table has each code on any peer. Other bins need not be sent."""
    has_code = np.zeros((codes.shape[1], N_CODES), np.uint8)
    firsts = np.arange(0, has_code.size, N_CODES)
    for rows in slices(len(codes), max(1, CACHED_CODES // codes.shape[1])):
        has_code.reshape(-1)[codes[rows] + firsts] = 1
    found = data.shard.peers.all_gather(np.packbits(has_code, axis=1))
    return np.unpackbits(np.bitwise_or.reduce(found), axis=1)


def max_repeats(spec: BoostingSpec, n_features: int) -> int:
    """The most columns that repeat a feature. Early stopping does better without them."""
    is_exhaustive = spec.tree_features == 1 and spec.patience is None
    is_narrow = n_features <= defaults.tables.MAX_ROUND_FEATURES
    return defaults.tables.MAX_REPEATED_COLUMNS if is_exhaustive and is_narrow else 0


def _searched_features(
    spec: BoostingSpec, data: BoostingData, codes: Array, features: Array
) -> NDArray[np.uint32]:
    """Returns positions in `features`: all once, then again those with more values than bins.

    A round tries one threshold in nine of a feature, from a random start. A repeat has its own.
    """
    positions = np.arange(len(features), dtype=np.uint32)
    if not (room := max_repeats(spec, len(features))):
        return positions
    own = to_host(codes[data.evenly_spaced(SURVEYED_ROWS)].take(features, axis=1))
    rows = np.concatenate(data.shard.peers.all_gather(own))
    columns = np.sort(rows.T, kind="stable")  # a radix sort, for bytes
    many_valued = positions[np.count_nonzero(np.diff(columns), axis=1) >= abi.N_BINS]
    n_repeats = min(defaults.tables.MAX_REPEATS, room // max(1, len(many_valued)))
    return np.append(positions, np.tile(many_valued, n_repeats))
