"""Peers that are threads of this process, so that a fit on split rows needs no cluster."""

import pickle
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from dataclasses import replace
from unittest import mock

import numpy as np

from deepforest_gpu.core import Peers, on_host, to_host
from deepforest_gpu.core.data import Partitioned
from deepforest_gpu.engines.dask.fitting import ClusterFit
from deepforest_gpu.engines.dask.saved_steps import SavedSteps
from deepforest_gpu.engines.dask.worker import fit_with_peers


class ThreadPeers(Peers):
    """Only the thread that holds the lock runs, since the emulator serves one at a time."""

    def __init__(self, rank, size, boxes, barrier, lock):
        super().__init__(rank, size)
        self._boxes, self._barrier, self._lock = boxes, barrier, lock
        self.n_exchanges = self.n_bytes_sent = 0

    def exchange(self, messages):
        if self.size == 1:
            return list(messages)
        sent = [b"" if at == self.rank else pickle.dumps(one) for at, one in enumerate(messages)]
        self.n_exchanges += 1
        self.n_bytes_sent += sum(map(len, sent))
        self._boxes[self.rank] = sent
        self._lock.release()
        try:
            self._barrier.wait()
            received = [box[self.rank] for box in self._boxes]
            self._barrier.wait()
        finally:
            self._lock.acquire()
        return [pickle.loads(one) if one else messages[self.rank] for one in received]


class LikePeers(Peers):
    """One of many peers that all send what this one does."""

    def __init__(self, count):
        super().__init__(1, 3)
        self.count, self.sent = count, []

    def all_reduce(self, array):
        self.sent.append(to_host(array).copy())
        total = self.sent[-1] * array.dtype.type(self.count)
        np.copyto(array, total) if on_host(array) else array.set(total)
        return array


def on_peers(size, work):
    """Returns `work(peers)` of each of so many peers, by rank."""
    shared = [None] * size, (barrier := threading.Barrier(size, timeout=120)), threading.Lock()

    def run(rank):
        try:
            with shared[2]:
                return work(ThreadPeers(rank, size, *shared))
        except BaseException:
            barrier.abort()
            raise

    with ThreadPoolExecutor(size) as pool:
        futures = [pool.submit(run, rank) for rank in range(size)]
    for future in futures:
        if not isinstance(future.exception(), threading.BrokenBarrierError):
            future.result()
    return [future.result() for future in futures]


def _compute(delayed):
    return (one.compute(scheduler="sync") for one in delayed)


def fit_on_peers(size, model, *arguments, prepare=None, devices=None, **keywords):
    """Fits the model as a cluster of that size would. `prepare(engine, peers)` runs on each.

    `devices` gives each peer one in place of the model's.
    """

    def run(fit):
        attempt, own = fit.plan_attempt(list(map(str, range(size))))

        def work(peers):
            config = (
                replace(attempt.config, device=devices[peers.rank]) if devices else attempt.config
            )
            engine = config.make_engine(1, peers=peers)
            if prepare:
                prepare(engine, peers)
            fields = own[peers.rank].open()
            partitions = [replace(Partitioned(**one), compute=_compute) for one in fields]
            steps = SavedSteps(dict(fit.steps), None if peers.rank else fit.on_step)
            return fit_with_peers(engine, peers, attempt, fit.parcel, partitions, steps), engine

        result, engine = on_peers(size, work)[0]
        return result.open(), engine.device

    with (
        mock.patch.object(ClusterFit, "run", run),
        mock.patch(
            "deepforest_gpu.engines.dask.cluster._ask_scheduler", return_value={"workers": {}}
        ),
        mock.patch("deepforest_gpu.estimators.runtime.settings.as_current", nullcontext),
        mock.patch("deepforest_gpu.engines.dask.cluster.results", lambda _, some: _compute(some)),
    ):
        client = mock.MagicMock(asynchronous=False)
        try:
            return model.set_params(client=client).fit(*arguments, **keywords)
        finally:
            model.set_params(client=None)
