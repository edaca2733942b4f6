"""Keeps a fit's finished members on the client, so that it can go on after losing a worker."""

import pickle
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import count
from typing import Any

from ...core import Peers
from ...core.trees import Forest, GrowRequest, TreeSize
from ..parts import Fitted, Job, Trainer


@dataclass(frozen=True)
class SavedSteps:
    """What earlier attempts at this fit have saved, by name, and the way to save more."""

    earlier: Mapping[str, bytes]
    save: Callable[[str, bytes], None] | None  # only the first peer has one


@dataclass
class ResumingTrainer(Trainer):
    """Does for a fit without a checkpoint what that would do, but leaves no files."""

    wrapped: Trainer
    steps: SavedSteps
    peers: Peers
    _numbers: Iterator[int] = field(default_factory=count)
    _is_reading: bool = True

    def tree_bytes(self, size: TreeSize) -> int:
        return self.wrapped.tree_bytes(size)

    def grow(self, requests: Sequence[GrowRequest]) -> Iterator[Forest]:
        return self._members(requests, self.wrapped.grow, _as_it_is, _as_it_is)

    def run(self, jobs: Sequence[Job[Fitted]]) -> Iterator[Fitted]:
        if not jobs[0].is_worth_saving:
            return self.wrapped.run(jobs)
        kind = type(jobs[0])
        return self._members(jobs, self.wrapped.run, kind.to_state, kind.from_state)

    def _members(
        self,
        wanted: Sequence[Any],
        fit: Callable[[Sequence[Any]], Iterator[Any]],
        pack: Callable[[Any, Any], Any],
        unpack: Callable[[Any, Any], Any],
    ) -> Iterator[Any]:
        fitting = None
        for index, one in enumerate(wanted):
            # Under a time limit, an earlier attempt may have fitted other members.
            name = f"{next(self._numbers)} {one.seed}"
            self._is_reading &= name in self.steps.earlier
            if self._is_reading:
                yield unpack(one, pickle.loads(self.steps.earlier[name]))
                continue
            fitting = fitting or fit(wanted[index:])
            packed = pack(one, member := next(fitting))  # on all peers, since it may gather rows
            self.peers.confirm()
            if self.steps.save:
                self.steps.save(name, pickle.dumps(packed, protocol=5))
            del packed
            yield member


def _as_it_is(request: GrowRequest, forest: Forest) -> Forest:
    return forest
