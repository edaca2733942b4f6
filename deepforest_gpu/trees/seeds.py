"""Every random choice of a fit descends from one seed, by a path that names the choice."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class Seed:
    root: int
    path: tuple[int, ...] = ()

    def child(self, *names: str | int) -> Self:
        steps = (int.from_bytes(name.encode()) if isinstance(name, str) else name for name in names)
        return type(self)(self.root, (*self.path, *steps))

    def keys(self, count: int) -> NDArray[np.uint64]:
        """Hashes of the path and 0 .. count-1. NumPy promises never to change these."""
        sequence = np.random.SeedSequence(self.root, spawn_key=self.path)
        return np.random.PCG64(sequence).random_raw(count)
