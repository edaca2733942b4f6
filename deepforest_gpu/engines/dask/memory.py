"""The memory of a Dask worker's process, while a fit runs in it."""

import math
import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from ... import _native

AMPLE_BYTES, KEPT_BYTES = 2**31, 2**28
USUAL_MAPPED_BYTES, MAX_MAPPED_BYTES = 2**17, 2**25  # glibc's own


def free_bytes(worker: Any) -> float:
    """The memory that the process can still take before Dask would pause it."""
    manager = worker.memory_manager
    if not manager.memory_limit:
        return math.inf
    share = manager.memory_pause_fraction or 1
    return float(max(0, share * manager.memory_limit - worker.monitor.get_process_memory()))


@contextmanager
def reusing_freed_memory(worker: Any) -> Iterator[None]:
    """Lets a worker that has room keep some freed memory for its next arrays.

    Dask's nanny makes the allocator return all of it at once. Every array then gets new pages,
    which took a quarter of the time of a fit of MNIST on two workers.
    """
    nannys = os.environ.get("MALLOC_TRIM_THRESHOLD_", "")
    is_users_choice = "MALLOC_MMAP_THRESHOLD_" in os.environ or not nannys.isdigit()
    if is_users_choice or int(nannys) >= KEPT_BYTES or free_bytes(worker) < AMPLE_BYTES:
        yield
        return
    _native.set_malloc_thresholds(MAX_MAPPED_BYTES, KEPT_BYTES)
    try:
        yield
    finally:
        _native.set_malloc_thresholds(USUAL_MAPPED_BYTES, int(nannys))
