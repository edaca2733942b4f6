"""What the first worker of a fit tells the client as it goes: progress, logs and finished steps."""

import logging
import pickle
import threading
import time
from collections.abc import Callable, Iterator
from typing import Any

from ...core import LostPeerError, slices
from ..progress import Progress
from .cluster import POLL_SECONDS

MAX_ITEM_BYTES = 2**24  # on the queue, which cannot carry a forest of gigabytes in one piece
Send = Callable[..., None]  # takes the name of a kind of message, and then its content


def sender(client: Any, name: str) -> Send:
    """Puts messages on the queue of that name, for as long as the fit's client keeps it open."""
    from distributed import Queue

    queue = Queue(name, client)
    queue.close()  # or else the scheduler would keep it for ever if this worker died

    def send(*message: Any) -> None:
        pickled = pickle.dumps(message)
        try:
            for part in slices(len(pickled), MAX_ITEM_BYTES):
                queue.put((pickled[part], part.stop >= len(pickled)))
        except KeyError:
            raise LostPeerError("The fit was called off.") from None

    return send


class Receiver:
    """The client's end of the queue of that name."""

    def __init__(self, client: Any, name: str) -> None:
        from distributed import Queue

        self._queue, self._parts = Queue(name, client), list[bytes]()

    def new_messages(self) -> Iterator[Any]:
        for part, is_last in self._queue.get(batch=True):
            self._parts.append(part)
            if is_last:
                pickled, self._parts = b"".join(self._parts), []
                yield pickle.loads(pickled)

    def close(self) -> None:
        self._queue.close()


class SentProgress(Progress):
    """Passes progress on, if there is a way to `send` it. `check` ends work that is called off."""

    def __init__(self, send: Send | None, check: Callable[[], None]) -> None:
        super().__init__(verbose=True)
        self._send, self._check = send, check
        self._last_stage, self._next_time = "", 0.0

    def show(self, stage: str, share: float) -> None:
        self._check()
        if self._send and (stage != self._last_stage or time.monotonic() > self._next_time):
            self._send("progress", stage, share)
            self._last_stage, self._next_time = stage, time.monotonic() + POLL_SECONDS


class SentLogs(logging.Handler):
    """Passes on what the thread that made it logs."""

    def __init__(self, send: Send) -> None:
        super().__init__()
        self._send, self._thread = send, threading.get_ident()

    def emit(self, record: logging.LogRecord) -> None:
        if record.thread == self._thread:
            self._send("log", record.name, record.levelno, record.getMessage())
