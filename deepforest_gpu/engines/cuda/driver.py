"""Asks NVIDIA's driver what it has. This needs no CuPy, so it can tell when CuPy is the fault."""

import ctypes
import os
from dataclasses import dataclass
from functools import cache
from typing import Any

NOT_INITIALIZED, STUB_LIBRARY, NO_DEVICE = 3, 34, 100
CAPABILITY_MAJOR, CAPABILITY_MINOR = 75, 76

FORK_ADVICE = (
    "CUDA cannot run in a process that was forked after its parent had started CUDA. Start workers"
    " with multiprocessing.get_context('spawn'), or with joblib's default backend."
)


class CudaUnusableError(RuntimeError):
    """Says why, and how to mend it."""


class NoGpuError(CudaUnusableError):
    """Nothing suggests that there is a GPU, so the CPU needs no apology."""


@dataclass(frozen=True)
class DeviceProperties:
    name: str
    capability: tuple[int, int]
    memory_bytes: int


@dataclass(frozen=True)
class Driver:
    cuda_version: tuple[int, int]  # the newest that it supports
    gpus: tuple[DeviceProperties, ...]
    process: int  # the ID of the process that started it


def load_library() -> Any:
    return ctypes.CDLL("libcuda.so.1")


def find_driver() -> Driver:
    driver = _start_driver()
    if isinstance(driver, CudaUnusableError):
        raise type(driver)(*driver.args)
    if driver.process != os.getpid():
        raise CudaUnusableError(FORK_ADVICE)
    return driver


@cache
def _start_driver() -> Driver | CudaUnusableError:
    no_driver = NoGpuError(
        "No NVIDIA driver was found. Install one (`nvidia-smi` should list your GPU), or in Docker"
        " run with `--gpus all`."
    )
    try:
        library = load_library()
    except OSError:
        return no_driver
    status = library.cuInit(0)
    if status == STUB_LIBRARY:
        return no_driver
    if status == NO_DEVICE:
        return NoGpuError(
            "The NVIDIA driver sees no GPU. Check `nvidia-smi` and CUDA_VISIBLE_DEVICES."
        )
    if status == NOT_INITIALIZED:
        return CudaUnusableError(FORK_ADVICE)
    if status:
        return CudaUnusableError(
            f"The NVIDIA driver failed to start, with CUDA error {status}. Check `nvidia-smi`;"
            " after a driver update, reboot."
        )
    version = _read(library.cuDriverGetVersion)
    gpus = [_describe_gpu(library, index) for index in range(_read(library.cuDeviceGetCount))]
    return Driver((version // 1000, version % 1000 // 10), tuple(gpus), os.getpid())


def _read(function: Any, *arguments: int, kind: Any = ctypes.c_int) -> int:
    result = kind()
    function(ctypes.pointer(result), *arguments)
    return int(result.value)


def _describe_gpu(library: Any, index: int) -> DeviceProperties:
    handle, name = _read(library.cuDeviceGet, index), ctypes.create_string_buffer(256)
    library.cuDeviceGetName(name, len(name), handle)
    major, minor = (
        _read(library.cuDeviceGetAttribute, attribute, handle)
        for attribute in (CAPABILITY_MAJOR, CAPABILITY_MINOR)
    )
    memory = _read(library.cuDeviceTotalMem_v2, handle, kind=ctypes.c_size_t)
    return DeviceProperties(name.value.decode(), (major, minor), memory)
