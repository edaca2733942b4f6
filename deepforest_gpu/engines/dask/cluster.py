"""Finds a cluster's workers, and waits for Dask's tasks without ever hanging."""

import math
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError, ThreadPoolExecutor, wait
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from typing import Any

from .fusing import fused

POLL_SECONDS = 0.2
_SETTING_LOCK = threading.Lock()


class ClusterError(RuntimeError):
    """The cluster cannot do the work."""


class LostInputError(ClusterError):
    """Dask has lost data that it cannot make again."""


def _ask_scheduler(client: Any, question: str, **arguments: Any) -> Any:
    try:
        if client.status != "running":
            raise OSError(f"the client is {client.status}")
        return client.sync(getattr(client.scheduler, question), **arguments)
    except (OSError, RuntimeError, CancelledError) as error:
        raise ClusterError(f"The Dask scheduler cannot be reached: {error}.") from error


def list_workers(client: Any, only_running: bool = False) -> list[str]:
    """Returns the workers' addresses. One that Dask has paused or is closing is not running."""
    return sorted(_ask_scheduler(client, "ncores_running" if only_running else "ncores"))


def total_memory(client: Any, device: str) -> float:
    """The bytes that the workers' devices have in all. A worker without a limit has infinity."""
    sizes = []
    for worker in _ask_scheduler(client, "identity", n_workers=-1)["workers"].values():
        on_gpu = device != "cpu" and (worker.get("gpu") or {}).get("memory-total")
        sizes.append(on_gpu or worker["memory_limit"] or math.inf)
    return float(len(sizes) * min(sizes) if sizes else math.inf)


def _connect_seconds() -> float:
    import dask

    return float(dask.utils.parse_timedelta(dask.config.get("distributed.comm.timeouts.connect")))


def wait_for_workers(client: Any, count: int, seconds: float) -> None:
    """Returns once so many workers run, or else after those seconds or Dask's connect timeout."""
    end = time.monotonic() + min(seconds, _connect_seconds())
    while time.monotonic() < end and len(list_workers(client, only_running=True)) < count:
        time.sleep(POLL_SECONDS)


def running_workers(client: Any) -> list[str]:
    """Returns the workers that take new tasks. With none, it waits for Dask's connect timeout."""
    seconds = _connect_seconds()
    end = time.monotonic() + seconds
    while True:
        if running := list_workers(client, only_running=True):
            return running
        if time.monotonic() < end:
            time.sleep(POLL_SECONDS)
        elif list_workers(client):
            raise ClusterError(
                f"Dask has kept all its workers paused for {seconds:g} s, as it does when they are"
                " short of memory. Free some, or add workers."
            )
        else:
            raise ClusterError(f"The Dask cluster has had no workers for {seconds:g} s.")


@contextmanager
def as_current(client: Any) -> Iterator[None]:
    """Makes this thread compute on the client, once that has a worker to do so.

    Meanwhile, tasks that wait on a paused worker are moved to others.
    """
    import dask

    running_workers(client)
    with ExitStack() as stack:
        # Dask also changes a setting of all threads, which two fits at once would leave changed.
        with _SETTING_LOCK:
            is_unset = dask.config.get("scheduler", None) is None
            stack.enter_context(client.as_current())
            if is_unset:
                dask.config.set(scheduler=None)
        has_ended = threading.Event()
        stack.callback(has_ended.set)
        threading.Thread(target=_watch_paused, args=(client, has_ended), daemon=True).start()
        yield


def _watch_paused(client: Any, has_ended: threading.Event) -> None:
    with suppress(OSError, RuntimeError, CancelledError):  # the scheduler may be gone
        while not has_ended.wait(5 * POLL_SECONDS):
            if list_workers(client, only_running=True) != list_workers(client):
                client.run_on_scheduler(_move_waiting_tasks)


def _move_waiting_tasks(dask_scheduler: Any) -> None:
    """Dask would leave a paused worker its last few tasks, although it starts none of them."""
    stealing, running = dask_scheduler.extensions.get("stealing"), dask_scheduler.running
    for paused in set(dask_scheduler.workers.values()) - running if stealing else ():
        for task in paused.processing - paused.long_running:
            allowed = dask_scheduler.valid_workers(task)
            if others := running if allowed is None else allowed:
                idlest = min(others, key=lambda worker: worker.occupancy)
                stealing.move_task_request(task, paused, idlest)  # refused if it has started


def results(client: Any, delayed: list[Any]) -> Iterator[Any]:
    """Yields the values of Delayed calls, in order. Dask places them, and repeats what it loses."""
    pending = deque(client.compute(fused(delayed)))
    while pending:
        yield result_of(client, pending.popleft())


class _AllPausedError(Exception):
    pass


def results_on_worker(client: Any, check: Callable[[], None], delayed: list[Any]) -> Iterator[Any]:
    """Is `results` within a fit's task. `check` is called while it waits, and may raise.

    The fit's own rows can fill all workers so far that Dask pauses them. The task then makes each
    call itself, unless that reads data which was persisted on the workers.
    """
    from distributed import futures_of

    def check_workers(call: Any) -> None:
        check()
        if futures_of(call):
            running_workers(client)
        elif not list_workers(client, only_running=True):
            raise _AllPausedError

    pending = deque(client.compute(fused(delayed)))
    for call in delayed:
        try:
            yield result_of(client, pending.popleft(), partial(check_workers, call))
        except _AllPausedError:
            yield call.compute(scheduler="sync")


def result_of(client: Any, future: Any, check: Callable[[], Any] | None = None) -> Any:
    """Waits for a future until `check` raises, or by default while a worker could compute it."""
    from distributed import KilledWorker

    # Even a finished task's value can be lost as it is fetched, so a thread waits for it.
    thread = ThreadPoolExecutor(1)
    fetching = thread.submit(future.result)
    thread.shutdown(wait=False)
    try:
        while not wait([fetching], POLL_SECONDS).done:
            check() if check else running_workers(client)
        return fetching.result()
    except CancelledError as error:
        running_workers(client)
        raise LostInputError("A partition of the input was lost with its worker.") from error
    except KilledWorker as error:
        raise ClusterError(
            "Several workers died on one partition of the input. If they ran out of memory, use"
            " smaller partitions."
        ) from error
    finally:
        if not fetching.done():
            with suppress(OSError, RuntimeError):  # the scheduler may be gone
                future.cancel()
