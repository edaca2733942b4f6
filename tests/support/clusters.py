"""Real worker processes, and ways to watch and to harm them."""

import logging
import multiprocessing
import os
import signal
from contextlib import contextmanager
from multiprocessing import forkserver

import numpy as np


def quick_processes():
    """A context that forks its processes from a clean one, which has done the slow imports."""
    processes = multiprocessing.get_context("forkserver")
    processes.set_forkserver_preload(["deepforest_gpu", "distributed", "pandas", "pytest"])
    forkserver.ensure_running()
    return processes


def start_cluster(**settings):
    """A LocalCluster of worker processes that start quickly, and have one thread each."""
    import dask
    from distributed import LocalCluster

    quick_processes()
    config = {
        "distributed.worker.multiprocessing-method": "forkserver",
        # A nanny would set these in this process too, and slow down every compiler that it starts.
        "distributed.nanny.pre-spawn-environ": {},
    }
    dask.config.set(config)  # for good, since a nanny reads it again when it restarts its worker
    settings = {"scheduler_kwargs": {"dashboard": False}} | settings  # Bokeh is slow to import
    return LocalCluster(threads_per_worker=1, memory_limit=0, **settings)


@contextmanager
def cluster_of(n_workers):
    from distributed import Client

    local = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with (
        start_cluster(n_workers=n_workers, silence_logs=logging.CRITICAL, **local) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


_uploads = []


def emulate_a_gpu(with_twins=False):
    """For `client.run`. It also notes the shape and type of each array that is uploaded."""
    import emulator
    from emulator.cpu_twins import twins

    from deepforest_gpu.engines.cuda.engine import CudaEngine

    def noting_upload(engine, array):
        _uploads.append((array.shape, array.dtype))
        return upload(engine, array)

    emulator.attach_cards()
    emulator.machine.machine.twins = twins() if with_twins else {}
    upload, CudaEngine.upload = CudaEngine.upload, noting_upload


def list_uploads():
    return _uploads


def die_at_growth(number):
    """For `client.run`: the process is killed as it starts on its share of that forest."""
    from deepforest_gpu.engines.cpu.forests import CpuTrainer

    grow, calls = CpuTrainer._grow_forest, []

    def fatal_grow(*arguments):
        calls.append(None)
        if len(calls) == number:
            os.kill(os.getpid(), signal.SIGKILL)
        return grow(*arguments)

    CpuTrainer._grow_forest = fatal_grow


def forests_of(model):
    """All of a model's forests."""
    fitted = model._model
    if hasattr(fitted, "forest"):
        return [fitted.forest]
    scanner = fitted.encoder.scanner if hasattr(fitted, "cascade") else fitted
    grains = scanner.vectors.forests if scanner and scanner.vectors else []
    scanned = [forest for grain in grains for forest in grain]
    levels = fitted.cascade.levels if hasattr(fitted, "cascade") else []
    return scanned + [
        one
        for level in levels
        for member in level.members
        for one in getattr(member, "forests", ())
    ]


def assert_same_model(first, second):
    np.testing.assert_equal(first._model.to_state(), second._model.to_state())
