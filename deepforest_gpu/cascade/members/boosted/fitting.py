"""Boosts models side by side. The host looks at their held-out losses once in 16 rounds."""

import math
from bisect import bisect
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Self

import numpy as np
from numpy.typing import NDArray

from .... import _native
from ....core import Deadline, Seed, State, abi, to_host, total_bytes
from ....core.data import Shard
from ....core.trees import BoostingSize, BoostingSpec
from ....engines import Engine, Job
from .booster import Booster, count_outputs
from .data import BoostingData
from .rounds import ROUNDS_AT_ONCE, Rounds, margin_buffer
from .staging import N_CODES, Staged, max_repeats, staged_buffers


@dataclass(frozen=True)
class BoostingJob(Job[Booster]):
    spec: BoostingSpec
    data: BoostingData
    monotonic: NDArray[np.int8] | None
    seed: Seed
    deadline: Deadline = field(default_factory=Deadline)  # after which no more rounds are begun

    @property
    def shard(self) -> Shard:
        data = self.data
        return data.shard if data.shard.is_split else data.gathered_from

    def __call__(self, engine: Engine) -> Booster:
        """Does as much at once as fits in the engine's memory. That never changes the trees."""
        spare, size = _spare_bytes(engine, self.shard), self.size
        if self.working_bytes(engine, size) > spare:
            size = _smallest(engine, size)
        choices = range(1, engine.boosting.max_parallelism(size) + 1)
        most = bisect(
            choices,
            spare,
            key=lambda one: self.working_bytes(engine, size._replace(parallelism=one)),
        )
        return _boost(engine, [self], [size._replace(parallelism=max(1, most))])[0]

    @classmethod
    def run_together(cls, engine: Engine, jobs: Sequence[Self]) -> Iterator[Booster]:
        """Boosts jobs of the same samples, folds and outputs at once, with the same results."""
        # Against a deadline, one model that is finished is worth more than several that are not.
        has_time, shard = jobs[0].deadline.seconds_left == math.inf, jobs[0].shard
        sizes = [job.quickest_size(engine) for job in jobs]
        n_bytes = sum(
            job.working_bytes(engine, size) for job, size in zip(jobs, sizes, strict=True)
        )
        if has_time and all(shard.peers.all_gather(n_bytes <= _spare_bytes(engine, shard))):
            try:
                return iter(_boost(engine, jobs, sizes))
            except MemoryError:  # a pool of the user's own does not tell what it has left
                if shard.peers.size > 1:  # which would not begin again with it
                    raise
        return super().run_together(engine, jobs)

    @property
    def size(self) -> BoostingSize:
        """Its size with one tree at a time, and with every column that it might repeat."""
        data = self.data
        shape = len(data.codes), len(data.features)
        return _size(self.spec, shape, data.sizes, data.n_folds, data.has_peers)

    def quickest_size(self, engine: Engine) -> BoostingSize:
        return self.size._replace(parallelism=engine.boosting.max_parallelism(self.size))

    def working_bytes(self, engine: Engine, size: BoostingSize) -> int:
        n_columns = self.data.n_columns + max_repeats(self.spec, len(self.data.features))
        return _working_bytes(engine, size, n_columns, self.data.sizes)

    def to_state(self, fitted: Booster) -> State:
        return fitted.to_state()

    def from_state(self, state: State) -> Booster:
        return Booster.from_state(state, len(self.data.features), *self.data.sizes)


def _spare_bytes(engine: Engine, shard: Shard) -> float:
    if shard.is_split:  # a worker's limit also counts what the allocator keeps for reuse
        _native.return_freed_memory()
    return engine.spare_bytes()


def _agreed(shard: Shard, sizes: Sequence[BoostingSize]) -> list[BoostingSize]:
    """Peers must grow the same trees in step, so all take the least parallelism of any."""
    counts = shard.peers.all_gather([size.parallelism for size in sizes])
    least = map(min, zip(*counts, strict=True))
    return [size._replace(parallelism=count) for size, count in zip(sizes, least, strict=True)]


def _boost(
    engine: Engine, jobs: Sequence[BoostingJob], sizes: Sequence[BoostingSize]
) -> list[Booster]:
    shard = jobs[0].shard
    staged: dict[BoostingData, Staged] = {}
    models: list[Rounds] = []
    for job, size in zip(jobs, _agreed(shard, sizes), strict=True):
        if job.data not in staged:
            staged[job.data] = Staged(engine, job.data, job.spec, size.copies_codes)
        models.append(
            Rounds(staged[job.data], job.spec, job.monotonic, job.seed, size, len(models))
        )
    growing, max_rounds = models, max(job.spec.max_rounds for job in jobs)
    while growing:
        shape = len(growing), ROUNDS_AT_ONCE // abi.LOSS_INTERVAL
        tallies = engine.arrays.zeros(shape, np.uint64)
        engine.boosting.boost(list(map(Rounds.request, growing, tallies)))
        for model, losses in zip(growing, to_host(shard.all_reduce(tallies)), strict=True):
            model.add_losses(losses)
        engine.progress.report(len(jobs) * growing[0].n_grown / max_rounds)
        growing = [one for one in growing if not (one.are_done or jobs[0].deadline.has_passed)]
    return [model.booster() for model in models]


def boosting_bytes(
    engine: Engine, spec: BoostingSpec, shape: tuple[int, int], sizes: tuple[int, int], n_folds: int
) -> int:
    """The working memory in which a BoostingJob can run, apart from the trees that it grows.

    `shape` is that of this peer's table, and `sizes` are the numbers of classes and of targets.
    """
    size = _smallest(engine, _size(spec, shape, sizes, n_folds, engine.peers.size > 1))
    return _working_bytes(engine, size, shape[1] + max_repeats(spec, shape[1]), sizes)


def _size(
    spec: BoostingSpec, shape: tuple[int, int], sizes: tuple[int, int], n_folds: int, is_split: bool
) -> BoostingSize:
    n_columns = shape[1] + max_repeats(spec, shape[1])
    return spec.size(shape[0], n_columns, count_outputs(*sizes), n_folds, is_split)


def _smallest(engine: Engine, size: BoostingSize) -> BoostingSize:
    return size._replace(copies_codes=engine.arrays is not np)


def _working_bytes(
    engine: Engine, size: BoostingSize, n_columns: int, sizes: tuple[int, int]
) -> int:
    n_samples, n_targets = size.stride, max(1, sizes[1])  # labels are one target
    staged = staged_buffers(n_columns * size.copies_codes, n_targets, size.stride)
    n_bytes = total_bytes([*staged.values(), margin_buffer(size)])
    n_bytes += size.is_split * 2 * N_CODES * n_columns + engine.boosting.working_bytes(size)
    # Estimates of NumPy's arrays: the weights, folds and targets on the host, and what comes before
    # and after the rounds, to scale the targets and to score the held-out samples.
    held = 8 * n_samples * (3 + sizes[1])
    passing = n_samples * (32 * sum(sizes) + 16 * sizes[1] * (size.n_folds > 1))
    return held + max(passing, n_bytes)
