"""Sends the arrays of a fit's peers straight from one GPU to another, through NCCL."""

import socket
import threading
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from ...core import Array, LostPeerError, Peers, on_host
from .device import Device

WATCH_SECONDS = 0.2
STUCK_SECONDS = 2.0  # a call that takes longer once a peer is lost is waiting for that peer
FIRST_SUM_WORDS = 1, 2**15, 2**21  # NCCL picks its algorithm by the size of a sum
SYSTEM_ERROR, REMOTE_ERROR = 2, 6  # of NCCL's statuses, those that a lost peer causes
NO_NCCL = (
    "NCCL cannot be loaded on every worker, so the GPUs' sums travel through their hosts, which is"
    " slower. Install nvidia-nccl-cu12 or nvidia-nccl-cu13."
)


def load_nccl() -> Any:
    """Returns CuPy's module, or None if the library is not installed."""
    from cupy.cuda import nccl

    return nccl if nccl.available else None


@contextmanager
def linked_by_nccl(gpu: Device, peers: Peers) -> Iterator[Peers]:
    """Gives the peers unchanged unless each has NCCL, and a card of its own, as NCCL demands."""
    if peers.size == 1:
        yield peers
        return
    cards = peers.all_gather((socket.gethostname(), gpu.cupy.cuda.Device(gpu.index).pci_bus_id))
    if len(set(cards)) < peers.size:
        yield peers
    elif not all(peers.all_gather((nccl := load_nccl()) is not None)):
        warnings.warn(NO_NCCL, RuntimeWarning, stacklevel=2)
        yield peers
    else:
        gpu.free_spare_memory()  # NCCL cannot use what CuPy's pool holds
        linked = NcclPeers(gpu, nccl, peers)
        try:
            linked.connect()
            yield linked
        except Exception:
            linked.check()  # an aborted call leaves wrong sums, which may cause any error
            raise
        finally:
            linked.close()


class NcclPeers(Peers):
    """Arrays on the GPU are queued on its stream, with no wait. All else goes through `hosts`."""

    def __init__(self, gpu: Device, nccl: Any, hosts: Peers) -> None:
        super().__init__(hosts.rank, hosts.size)
        self._gpu, self._nccl, self._hosts = gpu, nccl, hosts
        self._communicator: Any = None
        self._loss: Exception | None = None
        self._is_connected = False
        self._calling = threading.Lock()  # held during a call, since an abort frees what that uses
        self._joined, self._closed = threading.Event(), threading.Event()

    def connect(self) -> None:
        """Joins the others, and then makes each kind of call once.

        NCCL allocates a connection's buffers at its first use. In the middle of a fit, CuPy's pool
        may have left no memory for them.
        """
        name, failures = self._hosts.once(self._nccl.get_unique_id), list[Exception]()
        self._watcher = threading.Thread(target=self._watch, args=(name, failures), daemon=True)
        self._watcher.start()
        while not self._joined.wait(WATCH_SECONDS):
            self._hosts.check()
        if failures:
            raise self._explained(failures[0])
        for n_words in FIRST_SUM_WORDS:
            self.all_reduce(self._gpu.cupy.zeros(n_words, np.uint64))
        sent, received = self._gpu.cupy.zeros((2, self.size, 1), np.uint64)
        self.all_to_all(list(sent), list(received))
        self.confirm()
        self._is_connected = True

    def _watch(self, name: bytes, failures: list[Exception]) -> None:
        """A GPU would wait for a lost peer for ever, so only another thread can release it.

        Nothing can release a thread that waits for a peer to join, so this one does that too.
        """
        with self._gpu.cupy.cuda.Device(self._gpu.index):
            try:
                self._communicator = self._nccl.NcclCommunicator(self.size, name, self.rank)
            except Exception as error:
                failures.append(error)
                return
            finally:
                self._joined.set()
            try:
                while not self._closed.wait(WATCH_SECONDS):
                    self._hosts.check()
                    self._communicator.check_async_error()
            except Exception as error:
                self._loss = error
            if self._calling.acquire(timeout=STUCK_SECONDS):
                self._calling.release()  # any later call sees the loss, and never reaches NCCL
            self._communicator.abort()

    def _explained(self, error: Exception) -> Exception:
        """Only a lost peer is worth another attempt. At first, a system error is of the set-up."""
        status = getattr(error, "status", None)
        if status == REMOTE_ERROR or (status == SYSTEM_ERROR and self._is_connected):
            return LostPeerError(str(error))
        return RuntimeError(f"The workers' GPUs could not talk through NCCL. {error}")

    def check(self) -> None:
        if self._loss is not None:
            raise LostPeerError(str(self._loss))

    def exchange(self, messages: Sequence[Any]) -> list[Any]:
        self.check()
        return list(messages) if self.size == 1 else self._hosts.exchange(messages)

    def all_reduce(self, array: Array) -> Array:
        item_type = getattr(self._nccl, f"NCCL_{array.dtype.name.upper()}", None)
        if on_host(array) or self.size == 1 or item_type is None or not array.size:
            return super().all_reduce(array)
        assert array.flags.c_contiguous
        place, operation = array.data.ptr, self._nccl.NCCL_SUM
        with self._queued() as stream:
            self._communicator.allReduce(place, place, array.size, item_type, operation, stream)
        return array

    def all_to_all(self, sent: Sequence[Array], received: Sequence[Array]) -> None:
        if on_host(sent[0]) or self.size == 1:
            super().all_to_all(sent, received)
            return
        assert all(one.flags.c_contiguous for one in (*sent, *received))
        calls = (self._communicator.send, sent), (self._communicator.recv, received)
        with self._queued() as stream:
            self._nccl.groupStart()
            try:
                for call, arrays in calls:
                    for rank, one in enumerate(arrays):
                        if one.size:
                            call(one.data.ptr, one.nbytes, self._nccl.NCCL_UINT8, rank, stream)
            finally:
                self._nccl.groupEnd()

    @contextmanager
    def _queued(self) -> Iterator[int]:
        with self._calling:
            self.check()
            try:
                yield self._gpu.cupy.cuda.get_current_stream().ptr
            except self._nccl.NcclError as error:
                raise self._explained(error) from None

    def close(self) -> None:
        """Drops whatever is still queued, so call `confirm` first if the fit has succeeded."""
        self._closed.set()
        if self._joined.is_set():
            self._watcher.join()

    def confirm(self) -> None:
        self._gpu.synchronize()
        super().confirm()
