"""A worker's part in a fit: one long task, which runs the whole fit on the worker's own rows."""

import logging
import os
import socket
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager, nullcontext
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

from ... import _native
from ...core import ALONE, Deadline, LostPeerError, Peers
from ...core.data import Partitioned
from ..base import Engine
from ..cpu import CpuEngine
from ..progress import Progress
from ..selection import select_engine
from . import cluster, memory
from .connections import ConnectedPeers
from .messages import Send, SentLogs, SentProgress, sender
from .parcels import Parcel
from .saved_steps import SavedSteps
from .trainer import PeerForests, PeerTrainer

PACKAGE_LOGGER = logging.getLogger(__name__.partition(".")[0])
PROFILE_MILLISECONDS = 250
MIXED_DEVICES = (
    "Only some of the cluster's workers have a GPU, so all of them use their CPUs. Start a cluster"
    " with a GPU for each worker."
)


@dataclass(frozen=True)
class WorkerConfig:
    """The user's arguments, which each worker applies to itself."""

    device: str
    engine: str
    n_jobs: int | None
    memory_budget: float

    def make_engine(
        self, n_own_threads: int, progress: Progress | None = None, peers: Peers = ALONE
    ) -> Engine:
        """A negative `n_jobs` counts from the threads that the worker has, not from its cores."""
        n_jobs = self.n_jobs or 1
        n_threads = n_jobs if n_jobs > 0 else max(1, n_own_threads + 1 + n_jobs)
        engine = select_engine(self.device, n_threads, self.engine, progress)
        if len(set(peers.all_gather(engine.device == "cpu"))) > 1:
            warnings.warn(MIXED_DEVICES, RuntimeWarning, stacklevel=2)
            engine = CpuEngine(n_threads, progress)
        engine.memory_budget = self.memory_budget
        return engine


@dataclass(frozen=True)
class Attempt:
    """What all workers are told about one attempt at a fit."""

    name: str
    addresses: list[str]  # by rank
    config: WorkerConfig
    splits_rows: bool
    n_wanted: float  # so many running workers would be worth another attempt
    seconds_left: list[float]  # until each deadline that was left out of the fit's parcel
    shows_progress: bool
    log_level: int
    client_process: tuple[str, int]

    def event(self, client: Any, rank: int) -> Any:
        """The event that a worker sets once its task has started."""
        from distributed import Event

        return Event(f"{self.name}-{rank}", client)


class NewWorkersError(LostPeerError):
    """Ends an attempt between two steps, so that workers which have joined can take part."""


class Outcome(NamedTuple):
    result: Parcel | None  # from the first worker
    device: str
    warned: list[Warning]


def this_process() -> tuple[str, int]:
    return socket.gethostname(), os.getpid()


def take_part(attempt: Attempt, fit: Parcel, own: Parcel, earlier: Parcel) -> Any:
    """Returns an Outcome, or else a LostPeerError, which Dask would log as a fault if it rose.

    `fit` holds a function of an engine and SavedSteps, `own` this worker's partitions, and
    `earlier` the steps that are finished.
    """
    try:
        return _take_part(attempt, fit, own, earlier)
    except LostPeerError as loss:
        return type(loss)(str(loss))  # its traceback would keep the rows in memory
    finally:
        _native.return_freed_memory()


def _take_part(attempt: Attempt, fit: Parcel, own: Parcel, earlier: Parcel) -> Outcome:
    import distributed

    worker = distributed.get_worker()
    check = partial(_check_wanted, worker, worker.get_current_task())
    distributed.secede()  # which frees the task's thread, for the tasks that read the partitions
    with closing(_own_client(worker)) as client, _watched(attempt) as warned:
        peers, has_failed = ConnectedPeers(worker, attempt.name, attempt.addresses, check), True
        try:
            attempt.event(client, peers.rank).set()
            for rank in range(peers.rank):
                while not attempt.event(client, rank).wait(cluster.POLL_SECONDS):
                    check()
            peers.connect()
            send = None if peers.rank else sender(client, attempt.name)
            progress = SentProgress(send if attempt.shows_progress else None, check)
            engine = attempt.config.make_engine(worker.state.nthreads, progress, peers)
            engine.free_host_bytes = partial(memory.free_bytes, worker)
            reading = {
                "compute": partial(cluster.results_on_worker, client, check),
                "place": partial(client.scatter, hash=False),  # which stays on this worker
            }
            steps = SavedSteps(earlier.open(), send and partial(send, "step"))
            with (
                _logs_sent(attempt, send),
                memory.reusing_freed_memory(worker),
                _seldom_profiled(worker),
            ):
                partitions = [Partitioned(**fields | reading) for fields in own.open()]
                before_step = partial(_check_new_workers, client, attempt, peers.rank)
                result = fit_with_peers(engine, peers, attempt, fit, partitions, steps, before_step)
            has_failed = False
        finally:
            peers.close(has_failed)
    return Outcome(result, engine.device, [one.message for one in warned or ()])


def fit_with_peers(
    engine: Engine,
    peers: Peers,
    attempt: Attempt,
    fit: Parcel,
    partitions: Sequence[Partitioned],
    steps: SavedSteps,
    before_step: Callable[[], None] = lambda: None,
) -> Parcel | None:
    """Runs the fit on this peer's engine. The first peer returns its result."""
    with engine.active(), engine.linked(peers) as peers:
        engine.peers = peers
        engine.trainer = PeerTrainer(engine, engine.trainer, before_step)
        if not attempt.splits_rows:
            engine.forests = PeerForests(engine, engine.forests)
        partitions = [
            replace(one, peers=peers, stays_split=attempt.splits_rows) for one in partitions
        ]
        work = fit.open(partitions, [Deadline(left, peers) for left in attempt.seconds_left])
        result = work(engine, steps)
        peers.confirm()  # so that none closes a connection which another still needs
        return None if peers.rank else Parcel.of(result)[0]


def _own_client(worker: Any) -> Any:
    """Dask's `worker_client` would become the user's default, if the worker is in their process."""
    from distributed import Client

    shared = {"loop": worker.loop, "security": worker.security}
    return Client(worker.scheduler.address, set_as_default=False, direct_to_workers=True, **shared)


def _check_wanted(worker: Any, key: str) -> None:
    """Dask cannot stop a running task. It only marks it, if the client cancels it or is gone."""
    task = worker.state.tasks.get(key)
    if task is None or task.state not in ("executing", "long-running"):
        raise LostPeerError("The fit was called off.")


def _check_new_workers(client: Any, attempt: Attempt, rank: int) -> None:
    if not rank and len(cluster.list_workers(client, only_running=True)) >= attempt.n_wanted:
        raise NewWorkersError("More workers have come.")


@contextmanager
def _watched(attempt: Attempt) -> Iterator[Any]:
    """Records warnings for the client. In the client's own process, they need no help."""
    is_here = attempt.client_process == this_process()
    with (
        nullcontext() if is_here else warnings.catch_warnings(record=True, action="always") as seen
    ):
        yield seen


@contextmanager
def _seldom_profiled(worker: Any) -> Iterator[None]:
    """Slows down Dask's profiler, since all peers wait whenever it interrupts one of them."""
    if (sampler := worker.periodic_callbacks.get("profile")) is None:
        yield
        return
    before = sampler.callback_time
    sampler.callback_time = max(before, PROFILE_MILLISECONDS)
    try:
        yield
    finally:
        sampler.callback_time = before


@contextmanager
def _logs_sent(attempt: Attempt, send: Send | None) -> Iterator[None]:
    if attempt.client_process == this_process():
        yield
        return
    logger, handler = PACKAGE_LOGGER, SentLogs(send) if send else logging.NullHandler()
    before = logger.level, logger.propagate
    logger.addHandler(handler)
    logger.setLevel(attempt.log_level)
    logger.propagate = False
    try:
        yield
    finally:
        logger.removeHandler(handler)
        logger.setLevel(before[0])
        logger.propagate = before[1]
