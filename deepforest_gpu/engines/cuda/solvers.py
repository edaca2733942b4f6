"""Says whether cuSOLVER, which is optional, should take an exact solve from the host."""

import logging
from functools import cache

from ... import defaults
from .device import Device

logger = logging.getLogger(__name__)

SINGLE_TO_DOUBLE_RATIO = 87  # a cudaDeviceAttr, which CuPy has no name for
LIBRARY_BYTES = 2**30  # for their handles and code, and the largest matrices


def takes_solve(gpu: Device, size: int) -> bool:
    """Whether cuSOLVER should decompose a symmetric matrix with `size` rows."""
    slowdown = gpu.cupy.cuda.runtime.deviceGetAttribute(SINGLE_TO_DOUBLE_RATIO, gpu.index)
    return size >= defaults.devices.min_gpu_solve(slowdown) and has_cusolver() and _make_room(gpu)


def _make_room(gpu: Device) -> bool:
    """Frees memory for the libraries, which allocate outside CuPy's pool. True if it suffices."""
    memory_info = gpu.cupy.cuda.runtime.memGetInfo
    if memory_info()[0] < LIBRARY_BYTES:
        gpu.free_spare_memory()
    return bool(memory_info()[0] >= LIBRARY_BYTES)


@cache
def has_cusolver() -> bool:
    """Whether cuSOLVER and cuBLAS can be loaded. The first call takes a moment."""
    try:
        from cupy_backends.cuda.libs import cublas, cusolver  # noqa: F401
    except (ImportError, OSError, RuntimeError) as error:  # absent, or of a clashing version
        logger.info("Exact solves run on the host, since cuSOLVER cannot be loaded: %s", error)
        return False
    return True
