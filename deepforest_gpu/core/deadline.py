"""The moment at which a fit should stop growing."""

import math
import time
from typing import Self

from .peers import ALONE, Peers


class Deadline:
    """All `peers` read it together and get the same answer, so that they stop at the same step."""

    def __init__(self, seconds: float = math.inf, peers: Peers = ALONE) -> None:
        self._end, self._peers = time.monotonic() + seconds, peers

    @property
    def seconds_left(self) -> float:
        left = self._end - time.monotonic()
        return left if left == math.inf else min(self._peers.all_gather(left))

    @property
    def has_passed(self) -> bool:
        return self.seconds_left <= 0

    def share(self, share: float) -> Self:
        """The deadline that comes after that share of the time that is left."""
        return type(self)(share * self.seconds_left, self._peers)

    def __reduce__(self) -> tuple[type["Deadline"], tuple[float]]:
        """Pickles the time that is left, since another machine has another clock."""
        return Deadline, (self._end - time.monotonic(),)
