"""Chooses the engine for the `device` and `engine` arguments, in this process."""

import re
import warnings
from dataclasses import dataclass
from functools import cache
from typing import Self

from .. import defaults
from ..core.trees import TreeSize
from .base import Engine
from .cpu import CpuEngine
from .cuda.driver import CudaUnusableError, NoGpuError
from .cuda.engine import CudaEngine
from .cuda.startup import has_started, open_device
from .cuml import library
from .cuml.trainer import CumlTrainer
from .progress import Progress

ENGINES = ("auto", "native", "cuml")


@dataclass(frozen=True)
class Workload:
    """The rough size of a job, by which "auto" chooses its device."""

    cpu_seconds: float = 0.0  # on one core
    cuml_rows: int = 0  # the most rows or windows of any of its forests that cuML could train

    @classmethod
    def of_forest(cls, size: TreeSize, n_rows: int) -> Self:
        """The work to grow a forest of such trees, whose folds have `n_rows` rows in all."""
        return cls(defaults.devices.growing_seconds(size), n_rows * library.can_train(size))

    def __add__(self, other: Self) -> Self:
        seconds = self.cpu_seconds + other.cpu_seconds
        return type(self)(seconds, max(self.cuml_rows, other.cuml_rows))


@cache
def _warn_once(cause: str) -> None:
    warnings.warn(f"Using the CPU, though there is a GPU. {cause}", RuntimeWarning, stacklevel=2)


def check_device(device: object) -> str:
    if not isinstance(device, str) or not re.fullmatch(r"auto|cpu|cuda(:[0-9]+)?", device):
        raise ValueError(f"device must be 'auto', 'cpu', 'cuda' or 'cuda:N', not {device!r}.")
    return device


def select_engine(
    device: str,
    n_threads: int,
    engine: str = "native",
    progress: Progress | None = None,
    input_gpu: int | None = None,
    workload: Workload | None = None,
) -> Engine:
    """Returns the engine for the user's `device` and `engine` arguments.

    `input_gpu` is the GPU that holds the input, which is used unless `device` names another. If a
    `workload` is given and is small, "auto" does not start a GPU for it.
    """
    if device == "cpu" and engine == "cuml":
        raise ValueError("engine='cuml' needs a GPU, but device='cpu'.")
    is_free = device == "auto" and input_gpu is None
    if device == "cpu" or (is_free and workload and _is_small(workload, n_threads, engine)):
        return CpuEngine(n_threads, progress)
    try:
        gpu = open_device(int(device.removeprefix("cuda:")) if ":" in device else input_gpu)
    except CudaUnusableError as error:
        if device != "auto" or engine == "cuml":
            raise
        if not isinstance(error, NoGpuError):
            _warn_once(str(error))
        return CpuEngine(n_threads, progress)
    selected = CudaEngine(gpu, n_threads, progress=progress)
    if engine == "cuml" or (engine == "auto" and library.is_usable()):
        selected.trainer = CumlTrainer(selected, required=engine == "cuml")
    return selected


def _is_small(workload: Workload, n_threads: int, engine: str) -> bool:
    """Whether the CPU would finish before a GPU was ready, with the same model."""
    if engine == "cuml" or has_started():
        return False
    if (
        engine == "auto"
        and workload.cuml_rows >= defaults.devices.CUML_ROWS
        and library.is_usable()
    ):
        return False
    return defaults.devices.stays_on_cpu(workload.cpu_seconds, n_threads)
