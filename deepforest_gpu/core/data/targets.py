"""What is to be learned about each sample: a label, continuous values, or both; and its weight."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from .. import Array, take, to_host
from ..abi import MEAN_WEIGHT
from .target_quantizer import TargetQuantizer


@dataclass(frozen=True, eq=False)
class Targets:
    classes: NDArray[Any] | None = None  # sorted
    labels: Array | None = None  # uint16 (n_samples,), indices into classes; on y's device
    values: NDArray[np.float64] | None = None  # (n_samples,) or (n_samples, n_targets)
    weights: NDArray[np.float64] | None = None  # (n_samples,)
    is_multilabel: bool = False  # whether the values are a 0 or 1 for each of several labels

    def __len__(self) -> int:
        return len(self.y_columns if self.labels is None else self.labels)

    def __getitem__(self, rows: NDArray[np.intp] | slice) -> Self:
        if isinstance(rows, slice) and rows == slice(None):
            return self
        arrays = {"labels": self.labels, "values": self.values, "weights": self.weights}
        taken = {name: take(array, rows) for name, array in arrays.items() if array is not None}
        return replace(self, **taken)

    def sample(self, rows: NDArray[np.intp] | slice) -> Self:
        """Some rows, whose `fixed_values` keep the units of all rows."""
        some = self[rows]
        if self.n_targets:
            vars(some)["quantizer"] = self.quantizer
        return some

    @property
    def n_classes(self) -> int:
        return 0 if self.classes is None else len(self.classes)

    @property
    def n_targets(self) -> int:
        return 0 if self.values is None else self.y_columns.shape[1]

    @property
    def has_labels(self) -> bool:
        return self.classes is not None or self.is_multilabel

    @property
    def y_columns(self) -> NDArray[np.float64]:
        """The continuous values, of shape (n_samples, n_targets)."""
        assert self.values is not None
        return self.values.reshape(len(self.values), -1)

    @property
    def y(self) -> NDArray[Any]:
        """The labels, or else the values, as scikit-learn's splitters and scorers take them."""
        y = self.values if self.classes is None else self.classes[to_host(self.labels)]
        assert y is not None
        return y.astype(np.int64) if self.is_multilabel else y

    @property
    def strata(self) -> Array:
        """What folds and bootstraps keep in proportion: the labels, or else zeros."""
        return np.zeros(len(self), np.uint16) if self.labels is None else self.labels

    @cached_property
    def quantizer(self) -> TargetQuantizer:
        return TargetQuantizer.fit(self.y_columns)

    @cached_property
    def fixed_values(self) -> NDArray[np.uint32]:
        """`y_columns` in the quantizer's units."""
        return np.rint(self.quantizer.to_units(self.y_columns)).astype(np.uint32, order="C")

    @cached_property
    def fixed_weights(self) -> NDArray[np.uint64] | None:
        """The weights as integers of at least 1, with mean MEAN_WEIGHT. None if all are equal."""
        if self.weights is None or not np.ptp(self.weights):
            return None
        relative = self.weights / self.weights.max()
        relative /= relative.mean()
        relative *= MEAN_WEIGHT
        return np.array(np.maximum(np.rint(relative, out=relative), 1, out=relative), np.uint64)

    @property
    def relative_weights(self) -> NDArray[np.float64]:
        """The fixed weights as floats, with mean 1."""
        fixed = self.fixed_weights
        return np.ones(len(self)) if fixed is None else np.asarray(fixed / fixed.mean())

    @property
    def effective_size(self) -> float:
        """The number of samples of equal weight that would tell as much."""
        if self.fixed_weights is None:
            return float(len(self))
        return len(self) / float(np.mean(self.relative_weights**2))

    @cached_property
    def nonzero_rows(self) -> NDArray[np.intp] | slice:
        """The samples that have weight. The others must shape nothing, not even bins or folds."""
        if self.weights is None or self.weights.all():
            return slice(None)
        return np.flatnonzero(self.weights)

    def rows_at(self, places: NDArray[np.intp]) -> NDArray[np.intp]:
        """The samples at those places among `nonzero_rows`."""
        return places if isinstance(self.nonzero_rows, slice) else self.nonzero_rows[places]

    @cached_property
    def nonzero_weight(self) -> Self:
        """These targets for `nonzero_rows` alone."""
        return replace(self) if isinstance(self.nonzero_rows, slice) else self[self.nonzero_rows]
