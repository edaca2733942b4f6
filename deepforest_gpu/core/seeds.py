"""Every random choice of a fit descends from one seed, by a path that names the choice."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

KEYS_AT_ONCE = 2**18  # so that a choice from many rows needs little memory


@dataclass(frozen=True)
class Seed:
    root: int
    path: tuple[int, ...] = ()

    def child(self, *names: str | int) -> Self:
        """The seed of one part of the work. It is the same whatever other parts there are."""
        steps = (int.from_bytes(name.encode()) if isinstance(name, str) else name for name in names)
        return type(self)(self.root, (*self.path, *steps))

    def keys(self, count: int) -> NDArray[np.uint64]:
        """Random 64-bit words, of shape (count,). NumPy promises never to change them."""
        return self.bit_generator().random_raw(count)

    def bit_generator(self) -> np.random.PCG64:
        """Returns a new generator, whose output is the words that `keys` gives."""
        return np.random.PCG64(np.random.SeedSequence(self.root, spawn_key=self.path))

    def permutation(self, length: int) -> NDArray[np.intp]:
        """Returns a random order of `length` items: that in which `keys(length)` ascend."""
        keys = self.keys(length)
        ordered = keys[order := np.argsort(keys)]
        # The quick sort's order of equal keys differs between processors.
        return np.argsort(keys, kind="stable") if (ordered[1:] == ordered[:-1]).any() else order

    def choice(self, length: int, count: int) -> NDArray[np.intp]:
        """The first `count` numbers of `permutation(length)`, in ascending order."""
        if not 0 < count < length:
            return np.arange(min(count, length))
        generator, step = self.bit_generator(), max(KEYS_AT_ONCE, 2 * count)
        keys, chosen = np.empty(0, np.uint64), np.empty(0, np.intp)
        for first in range(0, length, step):
            more = generator.random_raw(min(step, length - first))
            places = np.flatnonzero(more <= keys.max()) if first else np.arange(len(more))
            keys, chosen = np.append(keys, more[places]), np.append(chosen, first + places)
            is_kept = keys <= np.partition(keys, count - 1)[count - 1]
            keys, chosen = keys[is_kept], chosen[is_kept]
        return chosen[:count]
