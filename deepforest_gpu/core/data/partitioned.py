"""Samples that lie in partitions. Work goes to them, and only its results come back."""

import operator
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import compress
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from .. import ALONE, Peers
from .shard import WHOLE, Shard


@dataclass(frozen=True)
class Partitioned:
    """In a fit on a cluster, each of the `peers` has one run of the parts, and None for the rest.

    They must then all call `results` together, and each gets those of all parts.
    """

    parts: list[Any]  # each a NumPy array of some samples, or a Delayed one
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    starts: NDArray[np.int64]  # each part's first sample, and then their number
    compute: Callable[[list[Any]], Iterator[Any]]  # yields the values of parts or calls, in order
    peers: Peers = ALONE
    owners: tuple[int, ...] = ()  # the rank of the peer that has each part
    stays_split: bool = False  # whether a peer encodes only its own samples, and not all
    place: Callable[[Any], Any] = np.asarray  # keeps an array where Dask's tasks can read it

    @property
    def ndim(self) -> int:
        return len(self.shape)

    def __len__(self) -> int:
        return self.shape[0]

    @property
    def shard(self) -> Shard:
        """The samples that this peer is to encode. That is all of them if any peer has none."""
        if not self.stays_split or not 1 < len(set(self.owners)) == self.peers.size:
            return WHOLE
        firsts = np.searchsorted(self.owners, np.arange(self.peers.size + 1))
        return Shard(self.peers, tuple(self.starts[firsts].tolist()))

    @property
    def own(self) -> Any:
        """The samples of `shard`, which the peer can then read without the others."""
        if not (shard := self.shard).is_split:
            return self
        places = np.flatnonzero(np.equal(self.owners, self.peers.rank))
        parts = [self.parts[place] for place in places]
        if len(parts) == 1 and isinstance(parts[0], np.ndarray):
            return parts[0]
        starts = self.starts[places[0] : places[-1] + 2] - shard.first
        shape = int(starts[-1]), *self.shape[1:]
        return Partitioned(parts, shape, self.dtype, starts, self.compute, place=self.place)

    def __getitem__(self, rows: NDArray[np.intp]) -> Self:
        """Selects rows, which must ascend, without computing anything."""
        rows_by_part = self.by_part(rows)
        parts = calls_on(self.parts, operator.getitem, [(taken,) for taken in rows_by_part])
        are_kept = list(map(len, rows_by_part))
        return replace(
            self,
            parts=list(compress(parts, are_kept)),
            owners=tuple(compress(self.owners, are_kept)),
            shape=(len(rows), *self.shape[1:]),
            starts=np.unique(np.searchsorted(rows, self.starts)),
        )

    def by_part(self, rows: NDArray[Any]) -> list[NDArray[Any]]:
        """Splits ascending row numbers by partition, and counts each from its partition's start."""
        pieces = np.split(rows, np.searchsorted(rows, self.starts[1:-1]))
        return [piece - start for piece, start in zip(pieces, self.starts, strict=False)]

    def beside_parts(self, rows: NDArray[Any]) -> list[Any]:
        """Splits an array with a row for each sample of `shard`, to be arguments of `calls_on`."""
        pieces = np.split(rows, (self.starts[1:-1] - self.shard.first).clip(0))
        return [
            piece if part is None or isinstance(part, np.ndarray) else self.place(piece)
            for part, piece in zip(self.parts, pieces, strict=True)
        ]

    def with_own(self, samples: NDArray[Any]) -> Self:
        """Returns partitions in which each peer has put these in the place of its shard's."""
        ranks = tuple(range(self.peers.size))
        parts = [samples if rank == self.peers.rank else None for rank in ranks]
        return replace(self, parts=parts, starts=np.array(self.shard.starts), owners=ranks)

    def reshaped(self, change: Callable[[Any], Any]) -> Self:
        """Applies `change`, which rearranges the values within each sample, to every partition."""
        example = change(np.empty((1, *self.shape[1:]), self.dtype))
        parts = calls_on(self.parts, change)
        return replace(self, parts=parts, shape=(len(self), *example.shape[1:]))

    def results(
        self, work: Callable[..., Any], arguments: Sequence[tuple[Any, ...]] | None = None
    ) -> Iterator[tuple[slice, Any]]:
        """Yields each part's rows, and `work(part, *its arguments)`."""
        rows = map(slice, self.starts[:-1].tolist(), self.starts[1:].tolist())
        if any(isinstance(part, np.ndarray) for part in self.parts):
            pairs = zip(self.parts, arguments or [()] * len(self.parts), strict=True)
            own = (work(part, *extra) for part, extra in pairs if part is not None)
        else:
            calls = [one for one in calls_on(self.parts, work, arguments) if one is not None]
            own = (result for result in self.compute(calls))
        return zip(rows, self.shared(own) if self.owners else own, strict=True)

    def shared(self, own: Iterator[Any]) -> Iterator[Any]:
        """Takes a value for each of this peer's parts, and yields those of all parts."""
        waiting = list(own)[::-1]  # all at once, or else the peers would work in turn
        for owner in self.owners:
            yield self.peers.all_gather(waiting.pop() if owner == self.peers.rank else None)[owner]


def shard_of(X: Any) -> Shard:
    """The shard of any checked samples. Only partitions on a cluster are split."""
    return X.shard if isinstance(X, Partitioned) else WHOLE


def own_samples(X: Any) -> Any:
    """Those of any checked samples that `shard_of` gives to this peer."""
    return X.own if isinstance(X, Partitioned) else X


def calls_on(
    parts: Sequence[Any], work: Callable[..., Any], arguments: Sequence[Any] | None = None
) -> list[Any]:
    """Gives `work(part, *its arguments)` for each part but None. It is Delayed if the part is."""
    pairs = zip(parts, arguments or [()] * len(parts), strict=True)
    if all(part is None or isinstance(part, np.ndarray) for part in parts):
        return [None if part is None else work(part, *extra) for part, extra in pairs]
    from dask import delayed

    shared = delayed([work], traverse=False)  # so that what it holds travels once
    return [None if part is None else delayed(_call)(shared, part, *extra) for part, extra in pairs]


def _call(shared: list[Callable[..., Any]], *arguments: Any) -> Any:
    return shared[0](*arguments)
