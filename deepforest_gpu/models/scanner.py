"""A scan that is fitted alone, as a transformer."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from ..data import Samples, Targets
from ..data.binning import binning_needs
from ..engines import Engine
from ..inspection.importances import of_scan
from ..scanning import ScanModel, ScanPlan
from ..utils import Array, MemoryNeed, Seed, State, take


@dataclass(frozen=True)
class ScannerModel:
    scan: ScanModel

    @classmethod
    def fit(
        cls,
        engine: Engine,
        plan: ScanPlan,
        X: Samples,
        targets: Targets,
        seed: Seed,
        transform: bool,
    ) -> tuple[Self, Array | None]:
        """With `transform`, also returns X's features, from trees that held each sample out."""
        rows = targets.nonzero_rows
        scan, padded, folds = ScanModel.fit(
            engine, plan, take(X, rows), targets.nonzero_weight, seed
        )
        if not transform:
            return cls(scan), None
        if isinstance(rows, slice):
            return cls(scan), scan.transform(engine, X, padded, folds)
        del padded
        all_folds = engine.arrays.zeros(len(X), np.uint32)  # no tree saw a sample of weight zero
        all_folds[engine.upload(rows)] = folds
        return cls(scan), scan.transform(engine, X, None, all_folds)

    @property
    def n_classes(self) -> int:
        return self.scan.shape.task.sizes[0]

    @property
    def sample_bytes(self) -> int:
        return self.scan.sample_bytes

    def importances(self, n_threads: int) -> NDArray[np.float64]:
        return of_scan(self.scan, np.ones(sum(self.scan.shape.grain_widths)), n_threads)

    def to_state(self) -> State:
        return self.scan.to_state()

    @classmethod
    def from_state(cls, state: State, sample_shape: tuple[int, ...]) -> Self:
        return cls(ScanModel.from_state(state, sample_shape))


def scanner_needs(
    plan: ScanPlan, X: Samples, targets: Targets, engine: Engine
) -> Iterator[MemoryNeed]:
    """The working memory of `ScannerModel.fit`."""
    n_trained = len(targets.nonzero_weight)
    yield from binning_needs(X, n_trained, plan.shape.layout.n_channels)
    yield from plan.memory_needs(
        engine, targets.nonzero_weight, len(X) if n_trained < len(X) else 0
    )
