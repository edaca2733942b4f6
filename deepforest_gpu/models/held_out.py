"""A fitted model's outputs for its training samples, from the parts that never saw them."""

from collections.abc import Callable
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from ..core import Array, slices, take, to_host
from ..core.data import FoldPlan, Samples, Shard, Targets, TrainingData, shard_of
from ..engines import Engine, gather_rows


class HeldOutOutput(NamedTuple):
    output: NDArray[Any]  # of all samples, on the host. On a cluster, only the first peer has it
    judged: NDArray[np.intp] | slice  # those by which the model is judged
    targets: Targets  # of all samples

    @classmethod
    def of(
        cls,
        engine: Engine,
        trained: Array,
        output_of: Callable[[Engine, Samples], Array],
        data: TrainingData,
        folds: FoldPlan,
        shard: Shard,
    ) -> Self:
        """Adds the model's own predictions of the samples without weight to the `trained` ones."""
        X, targets = data.framed, data.targets
        wanted = slice(0 if engine.peers.rank else None)
        trained = gather_rows(engine, shard, to_host(trained), wanted)
        if isinstance(rows := targets.nonzero_rows, slice):
            return cls(trained, folds.judged, targets)
        output = np.empty((len(X), *trained.shape[1:]), trained.dtype)[wanted]
        others = np.delete(np.arange(len(X)), rows)
        output[rows[wanted]] = trained
        for part in slices(len(others), max(len(rows) // 4, 256)):  # within the fit's memory
            some = take(X, others[part])
            own = to_host(output_of(engine, some))
            output[others[part][wanted]] = gather_rows(engine, shard_of(some), own, wanted)
        return cls(output, rows[folds.judged], targets)
