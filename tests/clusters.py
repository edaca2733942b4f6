"""Real worker processes, and ways to watch and to harm them."""

import logging
import os
import signal
from contextlib import contextmanager

import numpy as np


@contextmanager
def cluster_of(n_workers):
    from distributed import Client, LocalCluster

    settings = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "memory_limit": 0}
    with (
        LocalCluster(
            n_workers=n_workers, threads_per_worker=1, silence_logs=logging.CRITICAL, **settings
        ) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        client.run(import_package)
        yield client


def import_package():
    import deepforest_gpu  # noqa: F401


_uploads = []


def emulate_a_gpu():
    """For `client.run`. It also notes the shape and type of each array that is uploaded."""
    import emulator

    from deepforest_gpu.engines.cuda.engine import CudaEngine

    def noting_upload(engine, array):
        _uploads.append((array.shape, array.dtype))
        return upload(engine, array)

    emulator.attach_cards()
    upload, CudaEngine.upload = CudaEngine.upload, noting_upload


def list_uploads():
    return _uploads


def die_at_growth(number):
    """For `client.run`: the process is killed as it starts on its share of that forest."""
    from deepforest_gpu.engines.cpu import CpuEngine

    grow, calls = CpuEngine.grow, []

    def fatal_grow(*arguments):
        calls.append(None)
        if len(calls) == number:
            os.kill(os.getpid(), signal.SIGKILL)
        return grow(*arguments)

    CpuEngine.grow = fatal_grow


def forests_of(model):
    """Every array of every forest, and the bin edges."""
    found = [model._bins.edges] if hasattr(model, "_bins") else []
    forests = [model._trees] if hasattr(model, "_trees") else []
    if hasattr(model, "_cascade"):
        forests = [trees for level in model._cascade.levels for trees in level.members]
        found += [model.level_scores_, *(forests_of(model.scanner_) if model.scanner_ else [])]
    if hasattr(model, "_scan"):
        forests = [trees for grain in model._scan.forests for trees in grain]
    return found + [array for trees in forests for array in trees.arrays]


def assert_same_model(first, second):
    for own, other in zip(forests_of(first), forests_of(second), strict=True):
        np.testing.assert_array_equal(own, other, strict=True)
