"""Stands in for `cupy.cuda.nccl` among peers that are threads, each with an emulated card."""

import ctypes
import threading

import numpy as np

from .machine import machine

TYPES = "int8", "uint8", "int32", "uint32", "int64", "uint64", "float16", "float32", "float64"
globals().update({f"NCCL_{name.upper()}": number for number, name in enumerate(TYPES)})
NCCL_SUM = 0

thread = threading.local()  # a test sets its `peers`, which carry the data


class NcclError(RuntimeError):
    pass


def get_unique_id():
    return b"any name"


def _memory(address, count, item_type):
    assert machine.owner(address) == machine.thread.card
    dtype = np.dtype(TYPES[item_type])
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
        assert (ndev, commId, rank) == (thread.peers.size, get_unique_id(), thread.peers.rank)
        self.calls, self.error, self.aborted = [], None, threading.Event()
        thread.peers.communicator = self

    def allReduce(self, sendbuf, recvbuf, count, datatype, op, stream):
        assert op == NCCL_SUM and not self.aborted.is_set()
        self.calls.append("allReduce")
        terms = thread.peers.all_gather(_memory(sendbuf, count, datatype))
        _memory(recvbuf, count, datatype)[:] = sum(terms[1:], terms[0])

    def send(self, sendbuf, count, datatype, peer, stream):
        self.calls.append("send")
        thread.sent[peer] = _memory(sendbuf, count, datatype)

    def recv(self, recvbuf, count, datatype, peer, stream):
        thread.received[peer] = _memory(recvbuf, count, datatype)

    def check_async_error(self):
        if self.error:
            raise self.error

    def abort(self):
        self.aborted.set()
