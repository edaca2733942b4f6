"""A progress bar for one call of an estimator."""

import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, TypeVar

Step = TypeVar("Step")

LONG_SECONDS = 2.0


class Progress:
    """With `verbose=None`, the bar shows only on long work, and only where someone can watch it."""

    def __init__(self, verbose: bool | None = False) -> None:
        self._verbose = verbose
        self._show_at = time.monotonic() + (LONG_SECONDS if verbose is None else 0)
        self._bar: Any = None
        self._stage = ""
        self._n_steps = self._n_done = 0
        self._furthest = 0.0  # in steps of this stage, so that the bar never runs back

    @contextmanager
    def stage(self, name: str, n_steps: int = 1) -> Iterator[None]:
        """Runs the bar from its start to its end."""
        self._stage, self._n_steps = name, n_steps
        self._furthest = self._n_done = 0
        self.report(0)
        yield
        self.report(1)
        self._n_steps = 0

    def steps(self, name: str, steps: Sequence[Step]) -> Iterator[Step]:
        """Yields the steps of a stage, each an equal part of the bar."""
        with self.stage(name, len(steps)):
            for self._n_done, step in enumerate(steps):
                self.report(0)
                yield step

    def report(self, fraction: float) -> None:
        """Sets the share of the current step that is done. It exceeds 1 if later steps are too."""
        self._furthest = max(self._furthest, self._n_done + fraction)
        if self._verbose is not False and self._n_steps:
            self.show(self._stage, self._furthest / self._n_steps)

    @property
    def may_show(self) -> bool:
        return _is_watched() if self._verbose is None else self._verbose

    def show(self, stage: str, share: float) -> None:
        """Draws the bar, with that share of the stage done."""
        if time.monotonic() < self._show_at:
            return
        if self._bar is None:
            if not self.may_show:
                self._verbose = False
                return
            from tqdm import tqdm

            layout = "{desc}: {percentage:3.0f}%|{bar}| {elapsed}"
            self._bar = tqdm(total=1, desc=stage, bar_format=layout, leave=False, miniters=0)
        if self._bar.disable:  # by TQDM_DISABLE, and then it lacks most attributes
            return
        is_new = self._bar.desc != stage
        self._bar.set_description_str(stage, refresh=False)
        # As a step, since tqdm draws nothing below its last count unless it is told of the fall.
        self._bar.update(share - self._bar.n)
        if is_new:  # tqdm would skip a stage that begins just after it has drawn
            self._bar.refresh()

    def close(self) -> None:
        if self._bar is not None:
            self._bar.close()


def _is_watched() -> bool:
    is_notebook = type(sys.stderr).__module__.startswith("ipykernel")
    return is_notebook or (sys.stderr is not None and sys.stderr.isatty())
