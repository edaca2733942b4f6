"""The options that say where a command's work runs, and how much it prints."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import typer

from . import cluster
from .flags import naming_flags


@dataclass(frozen=True)
class Machine:
    device: str
    jobs: int
    gpus: str | None
    scheduler: str | None
    memory_limit: str | None
    quiet: bool

    def __post_init__(self) -> None:
        cluster.check_choices(self.gpus, self.scheduler, self.device)

    @contextmanager
    def running(self, model: Any) -> Iterator[None]:
        """Within it, the model works on this machine, and its messages name flags."""
        with cluster.connected(self.gpus, self.scheduler) as client, naming_flags():
            model.set_params(device=self.device, n_jobs=self.jobs, memory_limit=self.memory_limit)
            model.set_params(client=client, verbose=False if self.quiet else None)
            yield

    def report(self, lines: Iterable[str]) -> None:
        for line in () if self.quiet else lines:
            typer.echo(line)
