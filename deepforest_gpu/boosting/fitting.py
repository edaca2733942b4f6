"""Grows rounds until the held-out loss stops falling. The host looks at it once in 16 rounds."""

import logging
import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import _native
from ..engines import Engine
from ..trees.boosted import (
    LOSSES,
    WHOLE_COVER,
    BoostedArrays,
    BoostedTrees,
    BoostingSpec,
    BoostRequest,
)
from ..utils import Array, Deadline, Seed, State, abi, to_host
from ..utils.arrays import slices
from .booster import WHOLE_MARGIN, Booster
from .losses import Scaled, starting_margins, step_sizes
from .repeats import max_repeats, original_tests, searched_features

logger = logging.getLogger(__name__)

ROUNDS_AT_ONCE = 16
CODES_AT_ONCE = 2**24, 2**17  # to turn into columns: on a GPU, and within a CPU's cache
NO_FOLD = 2**32 - 1
MIN_GAIN = 4e-5  # a smaller fall, as a share of the first loss, does not renew the patience
SMOOTHING = 0.3  # of the quantile loss, as a share of the errors' root mean square


@dataclass(frozen=True)
class BoostingJob:
    """Calling it gives a Booster's state. Without folds there is one model, of all samples."""

    spec: BoostingSpec
    codes: Array  # uint8 (n_samples, any width)
    features: Array  # the columns that are read
    scaled: Scaled
    n_outputs: int
    weights: NDArray[np.float64]  # with mean 1
    folds: NDArray[np.uint32] | None
    monotonic: NDArray[np.int8] | None
    seed: Seed
    seconds: float = math.inf  # after which no more rounds are begun

    def __call__(self, engine: Engine) -> State:
        deadline, spec = Deadline(self.seconds), self.spec
        folds = np.full(len(self.weights), NO_FOLD, np.uint32) if self.folds is None else self.folds
        n_folds = 1 if self.folds is None else int(folds.max()) + 1
        seen = [self.weights * (folds != fold) for fold in range(n_folds)]
        starts = [starting_margins(spec, self.scaled.targets, own, self.n_outputs) for own in seen]
        first_margins = np.rint(np.clip(starts, -(2**13), 2**13) * WHOLE_MARGIN).astype(np.int32)[
            ..., None
        ]
        arrays, searched = self._upload(engine, folds, first_margins)
        settings = self._settings(n_folds, len(searched))
        parts, losses = [], np.empty(0)
        for first in range(0, spec.max_rounds, ROUNDS_AT_ONCE):
            shape = (
                min(ROUNDS_AT_ONCE, spec.max_rounds - first),
                n_folds,
                self.n_outputs,
                2**spec.depth,
            )
            parts.append(grown := engine.arrays.zeros((3, *shape), np.uint32))
            tallies = engine.arrays.zeros(ROUNDS_AT_ONCE // abi.LOSS_INTERVAL, np.uint64)
            outputs = {"covers": grown[2], "losses": tallies}
            changing = self._steps(arrays["margins"]) | {
                "first_round": first,
                "stride": arrays["weights"].size,
            }
            engine.boost(
                BoostRequest(
                    BoostedArrays(grown[0], grown[1]), arrays | outputs, settings | changing
                )
            )
            losses = np.append(losses, to_host(tallies)[: shape[0] // abi.LOSS_INTERVAL])
            engine.progress.report(first / spec.max_rounds)
            if self._has_stalled(losses) or deadline.has_passed:
                break
        tests, leaves, covers = to_host(engine.arrays.concatenate(parts, axis=1))
        if spec.patience is not None and len(losses) and losses.argmin() < len(losses) - 1:
            kept = slice((int(losses.argmin()) + 1) * abi.LOSS_INTERVAL)
            tests, leaves, covers = tests[kept], leaves[kept], covers[kept]
        logger.info("Boosted %d rounds, and kept %d", first + shape[0], len(tests))
        if len(searched) > len(self.features):
            tests[...] = original_tests(tests, searched)
        signed = leaves.view(np.int32)
        signed[0] += first_margins
        shares = np.ceil(covers / np.maximum(covers.sum(axis=3, keepdims=True), 1) * WHOLE_COVER)
        trees = BoostedTrees(BoostedArrays(tests, signed), shares.astype(np.uint16))
        return Booster(
            trees, self.scaled.offsets, self.scaled.scales, spec.loss == "poisson"
        ).to_state()

    def _has_stalled(self, losses: NDArray[np.float64]) -> bool:
        if self.spec.patience is None:
            return False
        n_recent = -(-self.spec.patience // abi.LOSS_INTERVAL)
        if len(losses) <= n_recent:
            return False
        return bool(losses.min() >= losses[:-n_recent].min() - MIN_GAIN * losses[0])

    def _upload(
        self, engine: Engine, folds: NDArray[np.uint32], first_margins: NDArray[np.int32]
    ) -> tuple[dict[str, Array], NDArray[np.uint32]]:
        """The kernels' arrays, and the feature in each of their columns."""
        n_samples = len(self.weights)
        n_padding = -n_samples % _native.BOOSTING_TILE

        def padded(values: NDArray[Any], dtype: Any, fill: int = 0) -> Array:
            widths = [(0, 0)] * (values.ndim - 1) + [(0, n_padding)]
            return engine.upload(
                np.pad(values.astype(dtype, order="C"), widths, constant_values=fill)
            )

        codes, features = engine.upload(self.codes), engine.upload(self.features)
        searched = searched_features(self.spec, codes, features)
        if len(searched) > len(features):
            features = features[engine.upload(searched)]
        columns = engine.arrays.zeros((len(features), n_samples + n_padding), np.uint8)
        for rows in slices(n_samples, max(1, CODES_AT_ONCE[engine.arrays is np] // len(features))):
            columns[:, :n_samples][:, rows] = codes[rows].take(features, axis=1).T
        margins = engine.arrays.empty((*first_margins.shape[:2], columns.shape[1]), np.int32)
        margins[...] = engine.upload(first_margins)
        monotonic = None if self.monotonic is None else engine.upload(self.monotonic[searched])
        arrays = {
            "columns": columns,
            "targets": padded(self.scaled.targets, np.float32),
            "weights": padded(self.weights, np.float32),
            "folds": padded(folds, np.uint32, NO_FOLD),
            "monotonic": monotonic,
            "margins": margins,
        }
        return arrays, searched

    def _settings(self, n_folds: int, n_columns: int) -> dict[str, Any]:
        spec, n_samples = self.spec, len(self.weights)
        unit = 2.0 ** min(20, 29 - (n_samples - 1).bit_length())
        unit = (
            max(1, unit / 2) if spec.loss == "poisson" else unit
        )  # its curvature has no fixed bound
        # A leaf can place a far quantile only if some of its rows lie beyond it.
        min_rows = spec.min_rows_leaf * (1 / min(spec.quantile, 1 - spec.quantile) - 1)
        n_drawn = n_samples * spec.subsample * (max(1, n_folds - 1) / n_folds)
        return {
            "key": self.seed.keys(1)[0],
            "n_samples": n_samples,
            "n_features": n_columns,
            "n_slots": spec.n_slots(n_columns),
            "loss": LOSSES.index(spec.loss),
            "symmetric": spec.symmetric,
            "unit": unit,
            "l2": min(max(spec.l2 * unit, 1), 2.0**40),
            "min_share": min(1, (min_rows - 0.5) / n_drawn),
            "subsample": spec.subsample,
            "node_features": spec.node_features,
            "sure_size": spec.sure_size,
            "quantile": spec.quantile,
        }

    def _steps(self, margins: Array) -> dict[str, Any]:
        """The quantile loss has no curvature of its own, so it gets one that follows its errors."""
        smoothing = 1.0
        if self.spec.loss == "quantile":
            some = slice(0, len(self.weights), -(-len(self.weights) // 4096))
            errors = to_host(margins[0, :, some]) / WHOLE_MARGIN - self.scaled.targets[:, some]
            smoothing = max(SMOOTHING * math.sqrt(np.minimum(errors**2, 4).mean()), 1e-3)
        factor, largest = step_sizes(self.spec, self.n_outputs, smoothing)
        scale = self.spec.learning_rate * WHOLE_MARGIN
        return {"smoothing": smoothing, "step": factor * scale, "max_leaf": largest * scale}


def boosting_bytes(
    spec: BoostingSpec, n_samples: int, n_features: int, n_outputs: int, n_folds: int
) -> int:
    """The most working memory that a BoostingJob takes on either device, but for its trees."""
    n_features += max_repeats(spec, n_features)
    n_trees, n_slots = n_folds * n_outputs, spec.n_slots(n_features)
    by_sample = (
        n_features + 24 + 8 * n_folds + 28 * n_outputs + 14 * n_trees + n_folds * (n_slots + 32)
    )
    histograms = n_trees * n_slots * 10 * abi.N_BINS << spec.depth
    return (n_samples + _native.BOOSTING_TILE) * by_sample + histograms
