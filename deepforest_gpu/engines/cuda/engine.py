"""The arrays of one GPU, and the parts that run on it. `Engine` describes the methods."""

from contextlib import AbstractContextManager
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...core import Array, Arrays, Movable, Peers, Record
from ..base import Engine
from ..elementwise import KERNELS, Elementwise
from ..progress import Progress
from .abi import ELEMENTWISE_THREADS
from .binning import CudaBinning
from .boosting import CudaBoosting
from .class_vectors import CudaClassVectors
from .device import Device
from .explaining import CudaExplaining
from .filters import CudaFilters
from .forests import CudaForests
from .kernels import as_argument, blocks_for
from .leaf_counts import CudaLeafCounts
from .linalg import CudaLinearAlgebra
from .nccl import linked_by_nccl
from .trainer import CudaTrainer
from .workspace import Tuning

ELEMENTWISE_BLOCKS = 32  # for each multiprocessor, past which a thread takes several elements


class CudaEngine(Engine):
    def __init__(
        self,
        gpu: Device,
        n_threads: int,
        tuning: Tuning | None = None,
        progress: Progress | None = None,
    ) -> None:
        super().__init__(n_threads, progress)
        self.gpu, self.tuning = gpu, tuning or Tuning()
        self.device, self.arrays = f"cuda:{gpu.index}", gpu.cupy
        self.binning = CudaBinning(self)
        self.trainer = CudaTrainer(self)
        self.forests = CudaForests(self)
        self.boosting = CudaBoosting(self)
        self.leaf_counts = CudaLeafCounts(self)
        self.filters = CudaFilters(self)
        self.linalg = CudaLinearAlgebra(self)
        self.class_vectors = CudaClassVectors(self)
        self.explaining = CudaExplaining(self)

    def active(self) -> AbstractContextManager[None]:
        return self.gpu.active()

    def linked(self, peers: Peers) -> AbstractContextManager[Peers]:
        return linked_by_nccl(self.gpu, peers)

    def spare_bytes(self) -> float:
        return min(self.memory_budget, self.gpu.spare_bytes())

    def upload(self, array: Array) -> Array:
        return self.gpu.upload(array)

    def resident(self, array: NDArray[Any], owner: object = None) -> Array:
        return self.gpu.resident(array, owner)

    def resident_arrays(self, model: Movable[Arrays]) -> Arrays:
        return self.gpu.resident_arrays(model)

    def copy(self, source: Array, target: Array, rows: Array = None, columns: Array = None) -> None:
        if abs(target.strides[0]) < abs(target.strides[1]):  # so that a warp writes side by side
            source, target, rows, columns = source.T, target.T, columns, rows
        kernel = KERNELS["copy_matrix"]
        kernel(self, target.shape, source=source, target=target, rows=rows, columns=columns)

    def run_elementwise(
        self, kernel: Elementwise, arguments: Record, n_rows: int, n_columns: int, cost: int
    ) -> None:
        n_blocks = blocks_for(n_rows * n_columns, ELEMENTWISE_THREADS)
        n_blocks = min(n_blocks, ELEMENTWISE_BLOCKS * self.gpu.n_multiprocessors)
        packed = as_argument(arguments), np.int64(n_rows), np.int64(n_columns)
        self.gpu.module(kernel.module).launch(kernel.name, n_blocks, ELEMENTWISE_THREADS, *packed)
