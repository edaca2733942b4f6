"""Real worker processes, and ways to watch and to harm them."""

import logging
import multiprocessing
import os
import pkgutil
import signal
from collections import Counter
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
    return LocalCluster(**{"threads_per_worker": 1, "memory_limit": 0} | settings)


@contextmanager
def cluster_of(n_workers, **settings):
    from distributed import Client

    local = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"} | settings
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


STEPS = {
    "boosting": "deepforest_gpu.engines.cpu.boosting:CpuBoosting.boost",
    "ridge": "deepforest_gpu.engines.cpu.linalg:CpuLinearAlgebra.multiply",
    "forest": "deepforest_gpu.engines.cpu.forests:CpuTrainer._grow_forest",
}
_n_calls, _originals = Counter(), {}


def watch_steps(step=None, number=0, harm=None):
    """For `client.run`: counts the calls of the STEPS anew, and does the harm at one of them."""
    _n_calls.clear()

    def watched(name):
        def call(*arguments):
            _n_calls[name] += 1
            if (name, _n_calls[name]) == (step, number):
                harm()
            return _originals[name](*arguments)

        return call

    for name, path in STEPS.items():
        owner, _, method = path.rpartition(".")
        _originals.setdefault(name, pkgutil.resolve_name(path))
        setattr(pkgutil.resolve_name(owner), method, watched(name))


def count_steps():
    return _n_calls


def die():
    os.kill(os.getpid(), signal.SIGKILL)


def set_status(status, dask_worker=None):
    """Pauses a worker as Dask does when it is short of memory, or lets it run again."""
    from distributed import Status, get_worker

    worker = dask_worker or get_worker()
    worker.loop.add_callback(setattr, worker, "status", Status[status])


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


def assert_alike(found, expected):
    """Sums of floats, such as a regression's scores, may differ by rounding. Nothing else may."""
    states = [model._model.to_state() for model in (found, expected)]
    while "cascade" in states[0]:
        for key in "scores", "errors":
            pair = (state["cascade"].pop(key) for state in states)
            np.testing.assert_allclose(*pair, rtol=1e-9, atol=1e-12)
        later = [state.pop("later", {}).get("model", {}) for state in states]
        np.testing.assert_equal(*states)
        states = later
    np.testing.assert_equal(*states)
    for name in "held_out_proba_", "held_out_prediction_", "held_out_score_":
        np.testing.assert_array_equal(getattr(found, name, 0), getattr(expected, name, 0))
