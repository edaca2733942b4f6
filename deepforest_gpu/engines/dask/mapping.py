"""Runs a model on batches of samples as plain Dask tasks, which go to whichever worker is free."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from typing import Any

from ..base import Engine
from . import cluster
from .parcels import Parcel
from .worker import WorkerConfig

MAX_ATTEMPTS = 4


def map_on_workers(
    client: Any, config: WorkerConfig, work: Callable[[Engine, Any], Any], batches: Iterable[Any]
) -> Iterator[Any]:
    """Yields `work(engine, batch)` for each batch, in order. Only a few are sent ahead."""
    fresh, waiting, n_losses = iter(batches), deque[Any](), 0
    while True:
        try:
            yield from _attempt(client, config, work, waiting, fresh)
            return
        except (cluster.LostInputError, OSError):  # Dask cannot make scattered data again
            if (n_losses := n_losses + 1) == MAX_ATTEMPTS:
                raise


def _attempt(
    client: Any, config: WorkerConfig, work: Any, waiting: deque[Any], fresh: Iterator[Any]
) -> Iterator[Any]:
    """`waiting` holds the batches that were taken from `fresh` and have no result yet."""
    n_ahead = len(cluster.running_workers(client))
    (sent_work,) = client.scatter([Parcel.of(work)[0]], hash=False, broadcast=True)
    tasks: deque[Any] = deque()
    while True:
        waiting.extend(islice(fresh, max(0, n_ahead - len(waiting))))
        if not waiting:
            return
        for batch in islice(waiting, len(tasks), None):
            (sent,) = client.scatter([Parcel.of(batch)[0]], hash=False)
            tasks.append(client.submit(_run, config, sent_work, sent, pure=False))
        result = cluster.result_of(client, tasks.popleft())
        waiting.popleft()
        yield result.open()


def _run(config: WorkerConfig, work: Parcel, batch: Parcel) -> Parcel:
    from distributed import get_worker

    engine = config.make_engine(get_worker().state.nthreads)
    with engine.active():
        return Parcel.of(work.open()(engine, batch.open()))[0]
