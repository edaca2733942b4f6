"""Stands in for `cupy.cuda.nccl` among peers that are threads, each with an emulated card."""

import ctypes
import threading

import numpy as np

from .machine import machine

TYPES = "int8", "uint8", "int32", "uint32", "int64", "uint64", "float16", "float32", "float64"
globals().update({f"NCCL_{name.upper()}": number for number, name in enumerate(TYPES)})
NCCL_SUM = 0

thread = threading.local()  # a test sets its `peers`, which carry the data
communicators = {}  # the latest of each rank


class NcclError(RuntimeError):
    def __init__(self, status):
        super().__init__({1: "unhandled cuda error", 2: "system error", 6: "remote error"}[status])
        self.status = status


def get_unique_id():
    return b"any name"


def _memory(address, count, item_type):
    dtype = np.dtype(TYPES[item_type])
    last = address + count * dtype.itemsize - 1
    assert machine.owner(address) == machine.owner(last) == machine.thread.card
    return np.frombuffer((ctypes.c_char * (count * dtype.itemsize)).from_address(address), dtype)


def groupStart():
    thread.sent, thread.received = {}, {}


def groupEnd():
    peers = thread.peers
    for rank, one in enumerate(peers.exchange([*map(thread.sent.get, range(peers.size))])):
        assert (one is None) == (rank not in thread.received)
        if one is not None:
            assert one.shape == thread.received[rank].shape
            thread.received[rank][:] = one


class NcclCommunicator:
    def __init__(self, ndev, commId, rank):
        assert commId == get_unique_id()
        self._place = ndev, rank, machine.thread.card
        self.calls, self.error, self.aborted = [], None, threading.Event()
        communicators[rank] = self

    def _note(self, call):
        assert self._place == (thread.peers.size, thread.peers.rank, machine.thread.card)
        assert not self.aborted.is_set()
        self.calls.append(call)

    def allReduce(self, sendbuf, recvbuf, count, datatype, op, stream):
        assert op == NCCL_SUM
        self._note("allReduce")
        terms = thread.peers.all_gather(_memory(sendbuf, count, datatype))
        _memory(recvbuf, count, datatype)[:] = sum(terms[1:], terms[0])

    def send(self, sendbuf, count, datatype, peer, stream):
        self._note("send")
        thread.sent[peer] = _memory(sendbuf, count, datatype)

    def recv(self, recvbuf, count, datatype, peer, stream):
        self._note("recv")
        thread.received[peer] = _memory(recvbuf, count, datatype)

    def check_async_error(self):
        if self.error:
            raise self.error

    def abort(self):
        self.aborted.set()
