"""The workers that run one fit together, and what they can ask of each other.

All of them run the same code, and must make the same calls here in the same order. On one machine
the only peer is `ALONE`, whose calls do nothing.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, TypeVar

import numpy as np

from .arrays import Array, on_host, slices, to_host

Value = TypeVar("Value")

BYTES_AT_ONCE = 2**23  # that one peer sends, so that their copies on the way stay small
MAX_GATHERED_BYTES = 2**18  # of all peers' terms. A larger sum is shared out among them


class LostPeerError(ConnectionError):
    """Another worker has left the fit, or the client has called it off."""


class Peers:
    """This process is number `rank` of `size`. A subclass gives the means to `exchange`."""

    def __init__(self, rank: int = 0, size: int = 1) -> None:
        self.rank, self.size = rank, size

    def exchange(self, messages: Sequence[Any]) -> list[Any]:
        """Sends each peer a copy of its message, and returns the one from each, by rank."""
        return list(messages)

    def all_gather(self, value: Value) -> list[Value]:
        """Returns each peer's value, by rank."""
        return [value] if self.size == 1 else self.exchange([value] * self.size)

    def all_reduce(self, array: Array) -> Array:
        """Replaces an array in C order by the sum of all peers' arrays, and returns it.

        Integers wrap around, so their sum has the same bits however the terms are shared out.
        """
        if self.size == 1:
            return array
        assert array.flags.c_contiguous
        flat = array.reshape(-1)
        for part in slices(len(flat), BYTES_AT_ONCE // flat.itemsize):
            _assign(flat[part], self._sum(to_host(flat[part])))
        return array

    def _sum(self, terms: Array) -> Array:
        if self.size == 2 or terms.nbytes * self.size <= MAX_GATHERED_BYTES:
            return _added(self.all_gather(terms))
        own = _added(self.exchange(np.array_split(terms, self.size)))
        return np.concatenate(self.all_gather(own))

    def all_to_all(self, sent: Sequence[Array], received: Sequence[Array]) -> None:
        """Copies `sent[rank]` into that peer's `received[self.rank]`.

        Arrays on a GPU must be in C order.
        """
        _assign(received[self.rank], sent[self.rank])
        messages = [None if rank == self.rank else to_host(one) for rank, one in enumerate(sent)]
        for target, message in zip(received, self.exchange(messages), strict=True):
            if message is not None:
                _assign(target, message)

    def confirm(self) -> None:
        """Waits for all peers. It raises if one was lost, since recent sums may then be wrong."""
        self.all_gather(None)

    def check(self) -> None:
        """Raises if the fit has been called off. Any one thread may call it by itself."""

    def once(self, work: Callable[[], Value]) -> Value:
        """Lets the first peer do some work alone, and returns its result to all."""
        with self.apart() as rank:
            result: Any = None if rank else work()
        return self.all_gather(result)[0]  # type: ignore[no-any-return]

    @contextmanager
    def apart(self) -> Iterator[int]:
        """Within this, the peer acts as if it had no others. It gives the peer's true rank."""
        rank, size = self.rank, self.size
        self.rank, self.size = 0, 1
        try:
            yield rank
        finally:
            self.rank, self.size = rank, size

    def __reduce__(self) -> tuple[Callable[[], "Peers"], tuple[()]]:
        """Whatever is sent to another process leaves its peers behind."""
        return _alone, ()


ALONE = Peers()


def _alone() -> Peers:
    return ALONE


def _added(terms: Sequence[Array]) -> Array:
    return sum(terms[1:], terms[0])


def _assign(target: Array, source: Array) -> None:
    if not target.size:
        return
    if on_host(source) and not on_host(target):
        target.set(source)
    else:
        target[...] = source
