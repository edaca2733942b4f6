"""What boosting learns from: this peer's samples, and what it must know of all samples."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from ....core import Array, Floats
from ....core.data import WHOLE, Shard, Targets
from ....core.trees import BoostingSpec
from .booster import WHOLE_MARGIN, count_outputs
from .losses import Scaled, loss_unit, scale_targets, starting_margins


@dataclass(frozen=True, eq=False)
class BoostingData:
    """What a model learns from. Models with the same loss and repeated columns can share it.

    Its arrays by sample are of the `shard`.
    """

    codes: Array  # uint8 (n_samples, any width)
    features: Array  # int32: the columns that are read
    scaled: Scaled
    sizes: tuple[int, int]  # the numbers of classes and of targets, of which one is zero
    weights: Floats | None  # with mean 1 over all peers; None if all are equal
    folds: NDArray[np.uint32] | None
    starts: NDArray[np.int32]  # (n_folds, n_outputs): the margins before any tree, in fixed point
    loss_unit: float
    fold_features: NDArray[np.int32] | None  # (n_folds, n_features), if each has its own
    shard: Shard
    # If peers have gathered all rows and share out the folds: the shard that they started from.
    gathered_from: Shard = WHOLE

    @classmethod
    def of(
        cls,
        spec: BoostingSpec,
        codes: Array,
        features: Array,
        targets: Targets,
        folds: NDArray[np.unsignedinteger] | None,
        fold_features: NDArray[np.int32] | None = None,
        shard: Shard = WHOLE,
    ) -> Self:
        """The codes are of the shard, while the targets and folds are of all samples."""
        scaled = scale_targets(spec, targets)
        sizes = (targets.n_classes, 0) if targets.n_classes else (0, targets.n_targets)
        weights = None if targets.fixed_weights is None else targets.relative_weights
        starts = _starting_margins(spec, scaled.targets, weights, folds, sizes, shard)
        unit = loss_unit(spec, scaled.targets, weights)
        if shard.is_split:  # copies, so that the arrays of all samples are freed
            scaled = scaled._replace(targets=scaled.targets[:, shard.own].copy())
            weights = None if weights is None else weights[shard.own].copy()
        own = None if folds is None else folds[shard.own].astype(np.uint32, copy=shard.is_split)
        return cls(codes, features, scaled, sizes, weights, own, starts, unit, fold_features, shard)

    @property
    def n_all_samples(self) -> int:
        """The number of samples over all peers."""
        return self.shard.starts[-1] if self.shard.is_split else len(self.codes)

    @property
    def has_peers(self) -> bool:
        return self.shard.peers.size > 1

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
        return len(self.starts)

    def evenly_spaced(self, count: int) -> Any:
        """Selects this peer's share of at most so many samples, taken evenly from all."""
        return self.shard.local(slice(0, self.n_all_samples, -(-self.n_all_samples // count)))


def _starting_margins(
    spec: BoostingSpec,
    targets: NDArray[Any],
    weights: Floats | None,
    folds: NDArray[np.unsignedinteger] | None,
    sizes: tuple[int, int],
    shard: Shard,
) -> NDArray[np.int32]:
    n_folds, n_classes = 1 if folds is None else int(folds.max()) + 1, sizes[0]
    if n_classes and (folds is not None or weights is None):
        # The samples of one class and fold count as one, so that they are read only once. Peers
        # can each count their own, but weights must be added in one order.
        rows = shard.own if weights is None else slice(None)
        cells = targets[0, rows].astype(np.intp)
        if folds is not None:
            cells += np.multiply(folds[rows], n_classes, dtype=np.intp)
            folds = np.arange(n_folds, dtype=np.uint32).repeat(n_classes)
        totals = np.bincount(cells, weights, n_folds * n_classes)
        weights = np.asarray(shard.all_reduce(totals) if weights is None else totals, np.float64)
        targets = np.tile(np.arange(n_classes), (1, n_folds))
    starts = []
    for fold in range(n_folds):
        trained = np.ones(targets.shape[1]) if folds is None else (folds != fold).astype(np.float64)
        if weights is not None:
            trained *= weights
        starts.append(starting_margins(spec, targets, trained, count_outputs(*sizes)))
    return np.asarray(np.rint(np.clip(starts, -(2**13), 2**13) * WHOLE_MARGIN), np.int32)
