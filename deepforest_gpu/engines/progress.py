"""A progress bar for one call of an estimator."""

import sys
import time
from collections.abc import Iterator, Sequence
from typing import Any, TypeVar

Step = TypeVar("Step")

LONG_SECONDS = 2.0


class Progress:
    """With `verbose=None`, the bar shows only on long work, and only where someone can watch it."""

    def __init__(self, verbose: bool | None = False) -> None:
        self._shown, self._due = verbose, time.monotonic() + (verbose is None) * LONG_SECONDS
        self._bar: Any = None
        self._stage, self._n_steps, self._n_done = "", 0, 0
        self._furthest = 0.0  # in steps of this stage

    def steps(self, stage: str, steps: Sequence[Step]) -> Iterator[Step]:
        """Yields the steps of a stage, each an equal part of the bar."""
        for number, step in enumerate(steps):
            self._stage, self._n_steps, self._n_done = stage, len(steps), number
            self._furthest = self._furthest if number else 0.0
            self.report(0)
            yield step
        self.report(1)
        self._n_steps = 0

    def report(self, share: float) -> None:
        """How much of the current step is done; over 1, if later steps are done along with it."""
        self._furthest = max(self._furthest, self._n_done + share)
        if self._shown is False or not self._n_steps or time.monotonic() < self._due:
            return
        if self._bar is None:
            if self._shown is None and not _is_watched():
                self._shown = False
                return
            from tqdm import tqdm

            layout = "{desc}: {percentage:3.0f}%|{bar}| {elapsed}"
            self._bar = tqdm(total=1, desc=self._stage, bar_format=layout, leave=False, miniters=0)
        self._bar.set_description_str(self._stage, refresh=False)
        # As a step, since tqdm draws nothing below its last count unless it is told of the fall.
        self._bar.update(self._furthest / self._n_steps - self._bar.n)

    def close(self) -> None:
        if self._bar is not None:
            self._bar.close()


def _is_watched() -> bool:
    return "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
