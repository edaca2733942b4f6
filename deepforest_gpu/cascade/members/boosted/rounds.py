"""One model while it is boosted: the rounds that it asks for, when it stops, and what it keeps."""

import logging
import math

import numpy as np
from numpy.typing import NDArray

from .... import _native, defaults
from ....core import Array, Buffer, Seed, abi, to_host
from ....core.trees import BoostedTrees, BoostingSize, BoostingSpec, BoostRequest
from ....core.trees.boosted import LOSSES, BoostedArrays
from ....engines import concatenate, elementwise
from .booster import WHOLE_MARGIN, Booster
from .losses import gradient_unit, step_sizes
from .staging import Staged

logger = logging.getLogger(__name__)

ROUNDS_AT_ONCE = 16
MIN_GAIN = 4e-5  # a smaller fall, as a share of the first loss, does not renew the patience
SMOOTHING = 0.3  # of the quantile loss, as a share of the errors' root mean square
SMOOTHED_ROWS = 4096  # whose errors set it


def margin_buffer(size: BoostingSize) -> Buffer:
    """Each sample's margin so far, for each fold and then each output."""
    return Buffer((size.n_trees, size.stride), np.int32)


class Rounds:
    def __init__(
        self,
        staged: Staged,
        spec: BoostingSpec,
        monotonic: NDArray[np.int8] | None,
        seed: Seed,
        size: BoostingSize,
        number: int = 0,
    ) -> None:
        """`number` is its place among the models that are boosted together."""
        engine, data = staged.engine, staged.data
        self._engine, self._spec, self._data, self._staged = engine, spec, data, staged
        self._size = size._replace(n_slots=spec.n_slots(len(staged.searched)))
        margins = self._margins = margin_buffer(self._size).empty(engine.arrays)
        starts = engine.arrays.broadcast_to(staged.starts.reshape(-1, 1), margins.shape)
        engine.copy(starts, margins)
        directions = None if monotonic is None else engine.upload(monotonic[staged.searched])
        self._arrays = staged.arrays | {"margins": margins, "monotonic": directions}
        self._settings = self._fixed_settings(seed)
        self._parts: list[list[Array]] = [[], [], []]  # of each of the BoostedArrays
        self._losses: NDArray[np.number] = np.empty(0)
        self._first_fold = number * data.n_folds
        self.n_grown = 0

    def _grows_fold(self, fold: int) -> bool:
        """Peers that share out the folds take those of all models in turn."""
        peers = self._data.gathered_from.peers
        return (self._first_fold + fold) % peers.size == peers.rank

    def request(self, tallies: Array) -> BoostRequest:
        """Asks for the next rounds, whose held-out losses are to be added to the tallies."""
        n_rounds = min(ROUNDS_AT_ONCE, self._spec.max_rounds - self.n_grown)
        shape, library = (
            (n_rounds, *self._staged.starts.shape, 2**self._spec.depth),
            self._engine.arrays,
        )
        make = library.zeros if self._data.gathered_from.is_split else library.empty
        grown = BoostedArrays(
            library.zeros(shape, np.uint32), make(shape, np.int32), make(shape, np.uint32)
        )
        for parts, part in zip(self._parts, grown, strict=True):
            parts.append(part)
        settings = self._settings | self._steps() | {"first_round": self.n_grown}
        self.n_grown += n_rounds
        arrays = self._arrays | {"losses": tallies}
        return BoostRequest(self._size, grown, arrays, settings, self._data.shard, self._grows_fold)

    def add_losses(self, tallies: NDArray[np.uint64]) -> None:
        """Ends a request. It also takes in the trees of any folds that other peers have grown."""
        for parts in self._parts:
            self._data.gathered_from.all_reduce(parts[-1])
        self._losses = np.append(self._losses, tallies)[: self.n_grown // abi.LOSS_INTERVAL]

    @property
    def are_done(self) -> bool:
        """Whether all are grown, or the held-out loss has stopped falling."""
        spec, losses = self._spec, self._losses
        if spec.patience is None or self.n_grown == spec.max_rounds:
            return self.n_grown == spec.max_rounds
        n_recent = -(-spec.patience // abi.LOSS_INTERVAL)
        if len(losses) <= n_recent:
            return False
        # The log loss of separable classes falls for ever, though no row could show it.
        n_rows = defaults.tables.MIN_GAIN_ROWS if spec.loss == "log_loss" else 0
        share = max(MIN_GAIN, n_rows / self._data.n_all_samples)
        return bool(losses.min() >= losses[:-n_recent].min() - share * losses[0])

    def booster(self) -> Booster:
        """Returns the model of the rounds up to the least loss. Its trees stay on the device."""
        engine, staged, losses, n_kept = self._engine, self._staged, self._losses, self.n_grown
        if self._spec.patience is not None and len(losses) and losses.argmin() < len(losses) - 1:
            n_kept = (int(losses.argmin()) + 1) * abi.LOSS_INTERVAL
        logger.info("Boosted %d rounds, and kept %d", self.n_grown, n_kept)
        tests, leaves, curvatures = (self._join(parts, n_kept) for parts in self._parts)
        covers = engine.arrays.empty(tests.shape, np.uint16)
        elementwise.finish_trees(
            engine,
            math.prod(tests.shape[:3]),
            cost=4 * tests.shape[3],
            tests=tests,
            leaves=leaves,
            curvatures=curvatures,
            covers=covers,
            searched=engine.upload(staged.searched),
            starts=staged.starts,
            n_starts=staged.starts.size,
            n_leaves=tests.shape[3],
        )
        trees, scaled = BoostedTrees(BoostedArrays(tests, leaves, covers)), self._data.scaled
        engine.resident_arrays(trees)
        return Booster(trees, scaled.offsets, scaled.scales, self._spec.loss == "poisson")

    def _join(self, parts: list[Array], n_rounds: int) -> Array:
        """Joins the first rounds, and frees the parts, so that the trees are never held twice."""
        firsts = enumerate(range(0, n_rounds, ROUNDS_AT_ONCE))
        whole = concatenate(self._engine, [parts[at][: n_rounds - first] for at, first in firsts])
        parts.clear()
        if self._engine.memory_budget < math.inf:  # the allocator would keep them for reuse
            _native.return_freed_memory()
        return whole

    def _fixed_settings(self, seed: Seed) -> dict[str, float]:
        spec, data, n_samples = self._spec, self._data, self._data.n_all_samples
        n_folds, n_columns = len(self._staged.starts), len(self._staged.searched)
        unit = gradient_unit(spec, n_samples)
        # A leaf can place a far quantile only if some of its rows lie beyond it.
        min_rows = spec.min_rows_leaf * (1 / min(spec.quantile, 1 - spec.quantile) - 1)
        n_drawn = n_samples * spec.subsample * (max(1, n_folds - 1) / n_folds)
        return {
            "key": seed.keys(1)[0],
            "n_samples": len(data.codes),
            "first_row": data.shard.first,
            "row_stride": self._staged.row_stride,
            "n_features": n_columns,
            "loss": LOSSES.index(spec.loss),
            "symmetric": spec.symmetric,
            "unit": unit,
            "loss_unit": data.loss_unit,
            "l2": min(max(spec.l2 * unit, 1), 2.0**40),
            "min_share": min(1, (min_rows - 0.5) / n_drawn),
            "subsample": spec.subsample,
            "node_features": spec.node_features,
            "sure_size": spec.sure_size,
            "quantile": spec.quantile,
        }

    def _steps(self) -> dict[str, float]:
        """The step sizes. The quantile loss has no curvature, so it is smoothed by its errors."""
        spec, data, smoothing = self._spec, self._data, 1.0
        if spec.loss == "quantile":
            some = data.evenly_spaced(SMOOTHED_ROWS)
            margins = to_host(self._margins[: data.n_outputs, some])
            own = margins / WHOLE_MARGIN - data.scaled.targets[:, some]
            errors = np.ascontiguousarray(np.hstack(data.shard.peers.all_gather(own)))
            smoothing = max(SMOOTHING * math.sqrt(np.minimum(errors**2, 4).mean()), 1e-3)
        factor, largest = step_sizes(spec, data.n_outputs, smoothing)
        scale = spec.learning_rate * WHOLE_MARGIN
        return {"smoothing": smoothing, "step": factor * scale, "max_leaf": largest * scale}
