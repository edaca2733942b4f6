"""Which rows this worker holds, when the peers of a fit each hold one run of them."""

from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from .. import ALONE, Array, Peers

Selection = NDArray[Any] | slice  # row numbers in ascending order, or a slice that goes forward


@dataclass(frozen=True)
class Shard:
    """Row numbers count over all peers, unless they are called local.

    `WHOLE` stands for rows that are all here, as on one machine. Its methods change nothing.
    """

    peers: Peers = ALONE
    starts: tuple[int, ...] = ()  # each peer's first row, and then the number of rows

    @property
    def is_split(self) -> bool:
        return bool(self.starts)

    @property
    def first(self) -> int:
        """The number of this peer's first row."""
        return self.starts[self.peers.rank] if self.starts else 0

    @property
    def own(self) -> slice:
        """Selects this peer's rows from an array of all rows."""
        return slice(self.first, self.starts[self.peers.rank + 1]) if self.starts else slice(None)

    def total(self, n_own: int) -> int:
        """The number of all rows, of which this peer holds `n_own`."""
        return self.starts[-1] if self.starts else n_own

    def largest(self, n_rows: int) -> int:
        """The most rows that any peer holds, of `n_rows` in all."""
        return int(np.diff(self.starts).max()) if self.starts else n_rows

    def __getitem__(self, rows: Selection) -> Self:
        """How the selected rows are shared out. Some peers may hold none of them."""
        if not self.starts:
            return self
        counts = [_count(one) for one in self.by_peer(rows)]
        return replace(self, starts=tuple(np.cumsum([0, *counts]).tolist()))

    def local(self, rows: Selection) -> Selection:
        """The local numbers of those selected rows that this peer holds."""
        return (
            _within(rows, self.own.start, self.own.stop, self.starts[-1]) if self.starts else rows
        )

    def by_peer(self, rows: Selection) -> list[Selection]:
        """What `local` gives on each peer."""
        return [_within(rows, *span, self.starts[-1]) for span in pairwise(self.starts)]

    def all_reduce(self, array: Array) -> Array:
        """Turns a sum over this peer's rows into the sum over all rows, in place."""
        return self.peers.all_reduce(array)


WHOLE = Shard()


def _within(rows: Selection, first: int, end: int, n_rows: int) -> Selection:
    if not isinstance(rows, slice):
        return rows[np.searchsorted(rows, first) : np.searchsorted(rows, end)] - first
    every = range(n_rows)[rows]
    n_before = [len(range(every.start, min(one, every.stop), every.step)) for one in (first, end)]
    own = every[slice(*n_before)]
    return slice(own[0] - first, own[-1] - first + 1, own.step) if own else slice(0, 0, 1)


def _count(rows: Selection) -> int:
    return len(range(rows.start, rows.stop, rows.step) if isinstance(rows, slice) else rows)
