"""Shares the training of members among the peers of a fit. All of them end with every member."""

import logging
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from ... import _native, defaults
from ...core import Array, Peers, even_slices, slices
from ...core.data import WHOLE, Shard, TrainingSet, View
from ...core.data.shard import Selection
from ...core.trees import Forest, GrowRequest, TreeSize
from ..base import Engine
from ..gathering import gather_rows
from ..parts import Evaluation, Fitted, Forests, Job, Trainer

logger = logging.getLogger(__name__)


@dataclass
class PeerTrainer(Trainer):
    engine: Engine
    local: Trainer
    before_step: Callable[[], None]  # may raise, and so end an attempt when no work would be lost

    def tree_bytes(self, size: TreeSize) -> int:
        return self.local.tree_bytes(size)

    def grow(self, requests: Sequence[GrowRequest]) -> Iterator[Forest]:
        """Each peer grows a slice of each forest, on rows that it has gathered from all."""
        self.before_step()
        peers = self.engine.peers
        if peers.size == 1:
            yield from self.local.grow(requests)
            return
        view, training = requests[0].view, requests[0].training
        if training.shard.is_split:
            view, training = self._gathered(requests)
        own = {}
        for place, request in enumerate(requests):
            turn = (peers.rank + place) % peers.size  # so that odd trees do not all go to one peer
            trees = even_slices(request.spec.n_trees, peers.size)[turn]
            if trees.start < trees.stop:
                own[place] = GrowRequest(view, training, request.spec, request.seed, trees)
                own[place].meta = request.meta
        # All are grown before any is sent, so that no peer waits, and the rows can be freed.
        grown = dict(zip(own, self.local.grow(list(own.values())) if own else (), strict=True))
        del view, training, own
        _native.return_freed_memory()
        for place in range(len(requests)):
            parts = peers.all_gather(grown.pop(place, None))
            in_order = (parts[(turn - place) % peers.size] for turn in range(peers.size))
            yield Forest.concatenate([part for part in in_order if part is not None])

    def _gathered(self, requests: Sequence[GrowRequest]) -> tuple[View, TrainingSet]:
        """Gathers all rows if they fit, and else a sample of them that is this peer's own."""
        engine, view, training = self.engine, requests[0].view, requests[0].training
        shard, n_samples = training.shard, len(training.targets)
        rows: Selection = slice(None)
        _native.return_freed_memory()
        if (n_held := min(engine.peers.all_gather(self._most_rows(requests)))) < n_samples:
            logger.warning(
                "A worker has room for the trees of %d of the %d rows, so each grows its share of"
                " the forests on a sample of that size, drawn from all partitions.",
                n_held,
                n_samples,
            )
            rows = _one_from_each_run(n_samples, n_held, requests[0], engine.peers)
        codes = gather_rows(engine, shard, view.codes, rows)
        sample = TrainingSet.build(
            training.targets.sample(rows),
            None if training.all_folds is None else training.all_folds[rows].astype(np.uint32),
            engine.upload,
            len(training.fold_sizes),
        )
        if training.residuals:
            values = gather_rows(engine, shard, training.fixed_values, rows)
            sample = replace(sample, fixed_values=values, residuals=True)
        return view.of_other_samples(codes), sample

    def _most_rows(self, requests: Sequence[GrowRequest]) -> int:
        """How many rows this peer can hold, together with the trees that grow from them."""
        view, training = requests[0].view, requests[0].training
        n_samples, rules = len(training.targets), defaults.clusters
        n_bytes = n_samples * (math.prod(view.codes.shape[1:]) + rules.listing_bytes(training))
        n_bytes += max(self.local.tree_bytes(request.size) for request in requests)
        on_host = sum(rules.forest_bytes(request.size) for request in requests)
        on_host += n_bytes * (self.engine.device == "cpu")
        share = min(self.engine.spare_bytes() / n_bytes, self.engine.free_host_bytes() / on_host)
        return n_samples if share >= 1 else min(n_samples, rules.sample_size(share * n_samples))

    def run(self, jobs: Sequence[Job[Fitted]]) -> Iterator[Fitted]:
        """All peers work on a job whose rows are split. Any other job goes to one of them."""
        self.before_step()
        peers = self.engine.peers
        if peers.size == 1 or jobs[0].shard.is_split:
            yield from self.local.run(jobs)
            return
        for some in slices(len(jobs), peers.size):
            with peers.apart() as rank:
                own = jobs[some][rank : rank + 1]
                states = [job.to_state(next(self.local.run([job]))) for job in own]
            for job, found in zip(jobs[some], peers.all_gather(states), strict=False):
                yield job.from_state(found[0])


def _one_from_each_run(
    n_samples: int, count: int, request: GrowRequest, peers: Peers
) -> NDArray[np.intp]:
    """Draws ascending rows, so that every partition gives its share. Every fold must give some."""
    bounds = np.arange(count + 1) * n_samples // count
    keys = request.seed.child("rows", peers.rank).keys(count) >> np.uint64(1)
    rows = bounds[:-1] + keys.astype(np.intp) % np.diff(bounds)
    if (folds := request.training.all_folds) is not None and not np.ptp(folds[rows]):
        rows = np.union1d(rows, np.argmax(folds != folds[rows[0]]))
    return np.asarray(rows)


@dataclass
class PeerForests(Forests):
    """For a fit in which every peer holds all rows: each sends its share through the trees."""

    engine: Engine
    local: Forests

    def in_bag(self, request: GrowRequest) -> Array:
        return self.local.in_bag(request)

    def evaluate(
        self, what: Evaluation, forest: Forest, view: View, holdout: Array = None
    ) -> Array:
        peers, shard = self.engine.peers, WHOLE
        if 1 < peers.size <= len(view):
            firsts = (one.start for one in even_slices(len(view), peers.size))
            shard = Shard(peers, (*firsts, len(view)))
        holdout = None if holdout is None else holdout[shard.own]
        return gather_rows(
            self.engine, shard, self.local.evaluate(what, forest, view[shard.own], holdout)
        )
