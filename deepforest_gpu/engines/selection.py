"""Chooses the engine for the `device` and `engine` settings."""

import re
import warnings
from collections.abc import Sequence
from functools import cache

from ..trees.spec import ForestSpec
from .base import Engine
from .cpu import CpuEngine
from .cuda.driver import CudaUnusableError, NoGpuError
from .cuda.engine import CudaEngine
from .cuda.startup import open_card
from .cuml import library
from .cuml.engine import CumlEngine

ENGINES = ("auto", "native", "cuml")


@cache
def _warn_once(cause: str) -> None:
    warnings.warn(f"Using the CPU, though there is a GPU. {cause}", RuntimeWarning, stacklevel=2)


def check_device(device: object) -> str:
    if not isinstance(device, str) or not re.fullmatch(r"auto|cpu|cuda(:[0-9]+)?", device):
        raise ValueError(f"device must be 'auto', 'cpu', 'cuda' or 'cuda:N', not {device!r}.")
    return device


def select_engine(
    device: object,
    n_threads: int,
    engine: str = "native",
    specs: Sequence[ForestSpec] = (),
    input_card: int | None = None,
) -> Engine:
    """`specs` are the forests to grow, if any. `input_card` is the GPU that holds the input."""
    device = check_device(device)
    if device == "cpu":
        if engine == "cuml":
            raise ValueError("engine='cuml' needs a GPU, but device='cpu'.")
        return CpuEngine(n_threads)
    try:
        card = open_card(int(device[5:]) if ":" in device else input_card)
    except CudaUnusableError as error:
        if device != "auto" or engine == "cuml":
            raise
        if not isinstance(error, NoGpuError):
            _warn_once(str(error))
        return CpuEngine(n_threads)
    has_work = any(map(library.can_express, specs))
    if engine == "cuml" or (engine == "auto" and has_work and library.is_usable()):
        return CumlEngine(card, n_threads, required=engine == "cuml")
    return CudaEngine(card, n_threads)
