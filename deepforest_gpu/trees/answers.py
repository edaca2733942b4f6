"""What is to be learned about each sample: a label, continuous targets, or both."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from .placement import take, to_host
from .records import MEAN_WEIGHT, Array
from .scale import Scale


@dataclass(frozen=True, eq=False)
class Answers:
    classes: NDArray[Any] | None = None
    labels: Array | None = None  # uint16 indices into classes, on the device where y was
    targets: NDArray[np.float64] | None = None  # (n_samples,) or (n_samples, n_targets)
    weights: NDArray[np.float64] | None = None

    def __len__(self) -> int:
        return len(self.y_columns if self.labels is None else self.labels)

    @property
    def n_classes(self) -> int:
        return 0 if self.classes is None else len(self.classes)

    @property
    def n_targets(self) -> int:
        return 0 if self.targets is None else self.y_columns.shape[1]

    @property
    def y_columns(self) -> NDArray[np.float64]:
        assert self.targets is not None
        return self.targets.reshape(len(self.targets), -1)

    @property
    def y(self) -> NDArray[Any]:
        """As scikit-learn's splitters and scorers take it."""
        y = self.targets if self.classes is None else self.classes[to_host(self.labels)]
        assert y is not None
        return y

    @property
    def strata(self) -> Array:
        """What folds and bootstraps keep in proportion."""
        return np.zeros(len(self), np.uint16) if self.labels is None else self.labels

    @cached_property
    def scale(self) -> Scale:
        return Scale.fit(self.y_columns)

    @cached_property
    def fixed_targets(self) -> NDArray[np.uint32]:
        return np.rint(self.scale.to_units(self.y_columns)).astype(np.uint32, order="C")

    @cached_property
    def fixed_weights(self) -> NDArray[np.uint64] | None:
        """For the weighted rows alone. None if all are the same."""
        if self.weights is None or not np.ptp(self.weights):
            return None
        relative = self.weights / self.weights.max()
        return np.array(np.maximum(np.rint(relative / relative.mean() * MEAN_WEIGHT), 1), np.uint64)

    @cached_property
    def weighted_rows(self) -> NDArray[np.intp] | slice:
        """The others are dropped before training, so that they shape not even bins or folds."""
        if self.weights is None or self.weights.all():
            return slice(None)
        return np.flatnonzero(self.weights)

    @property
    def weighted(self) -> Self:
        return self if isinstance(self.weighted_rows, slice) else self[self.weighted_rows]

    def __getitem__(self, rows: NDArray[np.intp] | slice) -> Self:
        parts = {name: getattr(self, name) for name in ("labels", "targets", "weights")}
        return replace(
            self, **{key: take(own, rows) for key, own in parts.items() if own is not None}
        )
