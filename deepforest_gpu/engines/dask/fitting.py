"""The client's part in a fit: it starts a task on each worker, and starts again if one is lost."""

import logging
import math
import time
import uuid
import warnings
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from ...core import LostPeerError
from ...core.data import Partitioned
from ..base import Engine
from ..progress import Progress
from . import cluster, worker
from .cluster import POLL_SECONDS, ClusterError
from .dealing import deal
from .messages import Receiver
from .parcels import Parcel
from .saved_steps import SavedSteps
from .worker import Attempt, NewWorkersError, Outcome, WorkerConfig

logger = logging.getLogger(__name__)

MAX_ATTEMPTS = 4  # in a row that finish no step
# Reading the input again pays if the workers grow by this factor. That is done only so often.
MIN_GROWTH, MAX_GROWTHS = 1.25, 8
LOCK = "deepforest-gpu fit"


class _Interrupted(Exception):
    """An attempt has lost a worker."""


@dataclass
class ClusterFit:
    """Calls `work` on every worker, and each gets its own run of any partitions that it holds."""

    client: Any
    config: WorkerConfig
    work: Callable[[Engine, SavedSteps], Any]
    progress: Progress
    splits_rows: bool = False  # whether a worker encodes only its own rows
    # For some of the partitions, the samples that need work. Each worker gets as many of those.
    counted: list[tuple[Partitioned, Any]] = field(default_factory=list)
    steps: dict[str, bytes] = field(default_factory=dict)  # that are finished
    on_step: Callable[[str, bytes], None] | None = None

    def __post_init__(self) -> None:
        self.parcel, self._partitions, self._deadlines = Parcel.of(self.work)
        self._n_failures = self._n_growths = 0

    def run(self) -> tuple[Any, str]:
        """Returns the first worker's result, and the name of its device."""
        with self._turn():
            while True:
                addresses, start = cluster.running_workers(self.client), time.monotonic()
                try:
                    outcomes = self._attempt(addresses)
                    break
                except NewWorkersError:
                    self._n_growths += 1
                    logger.info("More workers have come, so the rows are shared out again")
                except _Interrupted as loss:
                    self._n_failures += 1
                    if self._n_failures == MAX_ATTEMPTS:
                        raise ClusterError(
                            f"The same step of the fit failed {MAX_ATTEMPTS} times. {loss} If the"
                            " workers ran out of memory, add workers or set memory_limit."
                        ) from None
                    logger.warning("%s The fit goes on from its last finished step.", loss)
                    # A nanny soon replaces a worker, and the others may lack room for its rows.
                    # Waiting no longer than the attempt took keeps a short fit short.
                    cluster.wait_for_workers(self.client, len(addresses), time.monotonic() - start)
        warned = {(type(one), str(one)): one for outcome in outcomes for one in outcome.warned}
        for warning in warned.values():
            warnings.warn(warning, stacklevel=2)
        assert outcomes[0].result is not None
        return outcomes[0].result.open(), outcomes[0].device

    @contextmanager
    def _turn(self) -> Iterator[None]:
        """Fits take turns, since each counts on all of a worker's memory and of its GPU."""
        from distributed import Lock

        with cluster.as_current(self.client):
            lock = Lock(LOCK, scheduler_rpc=self.client.scheduler, loop=self.client.loop)
        while not lock.acquire(timeout=5 * POLL_SECONDS):
            cluster.running_workers(self.client)
        try:
            yield
        finally:
            with suppress(OSError, RuntimeError):  # the scheduler may be gone
                lock.release()

    def plan_attempt(self, addresses: list[str]) -> tuple[Attempt, list[Parcel]]:
        """Returns what all those workers are told, and each one's own partitions."""
        counted = {id(X): rows for X, rows in self.counted}
        dealt = [deal(X, len(addresses), counted.get(id(X), slice(None))) for X in self._partitions]
        attempt = Attempt(
            f"deepforest-gpu-fit-{uuid.uuid4().hex}",
            addresses,
            self.config,
            self.splits_rows,
            len(addresses) * MIN_GROWTH if self._n_growths < MAX_GROWTHS else math.inf,
            [deadline.seconds_left for deadline in self._deadlines],
            self.progress.may_show,
            worker.PACKAGE_LOGGER.getEffectiveLevel(),
            worker.this_process(),
        )
        ranks = range(len(addresses))
        return attempt, [Parcel.of([vars(one[rank]) for one in dealt])[0] for rank in ranks]

    def _attempt(self, addresses: list[str]) -> list[Outcome]:
        client, (attempt, own_parcels) = self.client, self.plan_attempt(addresses)
        queue, tasks, sent = Receiver(client, attempt.name), [], []
        try:
            sent += self._scatter([self.parcel, Parcel.of(self.steps)[0]], addresses[0])
            for rank, address in enumerate(addresses):
                sent += self._scatter([own_parcels[rank]], address)
                placing = {"key": f"{attempt.name}-{rank}", "workers": [address], "priority": 1}
                tasks.append(
                    client.submit(worker.take_part, attempt, sent[0], sent[-1], sent[1], **placing)
                )
            del own_parcels
            return self._outcomes(attempt, queue, tasks)
        finally:
            with suppress(OSError, RuntimeError), closing(queue):  # the scheduler may be gone
                for future in (*tasks, *sent):  # or else a traceback would keep them alive
                    future.release()
                cluster.list_workers(client)
                for rank in range(len(addresses)):
                    attempt.event(client, rank).clear()
                self._read_messages(queue)

    def _scatter(self, parcels: list[Parcel], address: str) -> list[Any]:
        try:
            return list(self.client.scatter(parcels, [address], hash=False, timeout=POLL_SECONDS))
        except Exception as error:  # Dask has no one error for a worker that has just gone
            raise _Interrupted(
                f"The worker at {address} could not be reached ({error!r})."
            ) from None

    def _outcomes(self, attempt: Attempt, queue: Receiver, tasks: list[Any]) -> list[Outcome]:
        """Waits for the tasks. Raises the error of one that fails, unless a loss caused that."""
        start, next_check = time.monotonic(), 0.0
        while not all(task.type is Outcome for task in tasks):
            time.sleep(min(POLL_SECONDS, 0.01 + (time.monotonic() - start) / 100))
            if time.monotonic() > next_check:
                self._check_workers(attempt, tasks)
                self._read_messages(queue)
                # The questions take time from workers on the same machine, and so grow rarer.
                now = time.monotonic()
                next_check = now + min(POLL_SECONDS + (now - start) / 10, 5 * POLL_SECONDS)
        self._read_messages(queue)
        outcomes = []
        for task in tasks:
            try:
                check = partial(self._check_workers, attempt, tasks)
                outcomes.append(cluster.result_of(self.client, task, check))
            except cluster.LostInputError:
                raise _Interrupted("Lost a worker as the fit ended.") from None
        return outcomes

    def _check_workers(self, attempt: Attempt, tasks: list[Any]) -> None:
        from distributed import KilledWorker

        if has_lost_peer := any(task.type is LostPeerError for task in tasks):
            time.sleep(2 * POLL_SECONDS)  # for the news of what caused it
        if any(task.type is NewWorkersError for task in tasks):
            raise NewWorkersError
        running = cluster.list_workers(self.client, only_running=True)
        for rank, address in enumerate(attempt.addresses):
            if address in running:
                continue
            if address not in cluster.list_workers(self.client):
                raise _Interrupted(f"Lost the worker at {address}.")
            # Dask lets a task run on in a worker that it pauses, but starts no new one there.
            if not (tasks[rank].done() or attempt.event(self.client, rank).is_set()):
                raise _Interrupted(f"Dask has paused the worker at {address}.")
        for task in tasks:
            if task.status == "error" and not isinstance(task.exception(), KilledWorker):
                task.result()  # which raises the worker's error, with its traceback
        for task in tasks:
            if task.type is LostPeerError:
                with suppress(cluster.ClusterError):
                    cause = cluster.result_of(self.client, task)
                    raise _Interrupted(f"The workers lost touch with each other ({cause}).")
        if has_lost_peer or any(task.status in ("error", "cancelled", "lost") for task in tasks):
            raise _Interrupted("The workers lost touch with each other.")

    def _read_messages(self, queue: Receiver) -> None:
        for message in queue.new_messages():
            match message:
                case "progress", stage, share:
                    self.progress.show(stage, share)
                case "log", name, level, text:
                    logging.getLogger(name).log(level, "%s", text)
                case "step", name, content:
                    self.steps[name], self._n_failures = content, 0
                    if self.on_step:
                        self.on_step(name, content)
