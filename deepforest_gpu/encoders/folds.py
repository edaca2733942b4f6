"""Draws a fit's folds, or takes those that its checkpoint holds."""

from typing import NamedTuple

import numpy as np

from ..core import Array, FittedParts, Seed, State, Upload, read_array, require, to_host
from ..core.data import FoldPlan, Targets


class _Folds(NamedTuple):
    by_sample: Array

    def to_state(self) -> State:
        return {"folds": to_host(self.by_sample)}


def draw_folds(
    plan: FoldPlan, targets: Targets, seed: Seed, upload: Upload, parts: FittedParts, name: str
) -> Array:
    """Returns each sample's fold."""

    def from_state(state: State) -> _Folds:
        folds = read_array(state, "folds", np.uint32, len(targets))
        require(folds.max() < plan.n_folds, "folds")
        return _Folds(folds)

    def draw() -> _Folds:
        return _Folds(plan.draw(targets, seed.child("folds"), upload))

    return parts.restore_or_fit(name, draw, from_state).by_sample
