"""Chooses the engine for a `device` setting."""

import importlib
import re
from functools import cache
from types import ModuleType

from .base import Engine
from .cpu import CpuEngine
from .cuda.card import Card
from .cuda.engine import CudaEngine


@cache
def _usable_cupy() -> ModuleType | None:
    try:
        cupy = importlib.import_module("cupy")
    except ImportError:
        return None
    return cupy if cupy.is_available() else None


open_card = cache(Card)


def select_engine(device: object, n_threads: int) -> Engine:
    if not isinstance(device, str) or not re.fullmatch(r"auto|cpu|cuda(:[0-9]+)?", device):
        raise ValueError(f"device must be 'auto', 'cpu', 'cuda' or 'cuda:N', not {device!r}.")
    cupy = None if device == "cpu" else _usable_cupy()
    if cupy is None:
        if device.startswith("cuda"):
            raise RuntimeError(f"device={device!r} needs CuPy and an NVIDIA GPU.")
        return CpuEngine(n_threads)
    index = int(device[5:]) if ":" in device else cupy.cuda.runtime.getDevice()
    return CudaEngine(open_card(cupy, index), n_threads)
