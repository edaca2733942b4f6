"""The CPU engine's arrays, and its parts. `Engine` describes the methods."""

from contextlib import nullcontext

import numpy as np

from ... import _native
from ...core import Array, Record
from ...core.data.binning import CpuBinning
from ..base import Engine
from ..elementwise import Elementwise
from ..progress import Progress
from .boosting import CpuBoosting
from .class_vectors import CpuClassVectors
from .explaining import CpuExplaining
from .filters import CpuFilters
from .forests import CpuForests, CpuTrainer
from .leaf_counts import CpuLeafCounts
from .linalg import CpuLinearAlgebra

TASK_VALUES = 2**18  # that an elementwise kernel must read to repay the start of a thread


class CpuEngine(Engine):
    def __init__(self, n_threads: int, progress: Progress | None = None) -> None:
        super().__init__(n_threads, progress)
        self.device, self.arrays = "cpu", np
        self.binning = CpuBinning(n_threads)
        self.trainer = CpuTrainer(self)
        self.forests = CpuForests(self)
        self.boosting = CpuBoosting(self)
        self.leaf_counts = CpuLeafCounts(n_threads)
        self.filters = CpuFilters(n_threads)
        self.linalg = CpuLinearAlgebra(n_threads)
        self.class_vectors = CpuClassVectors()
        self.explaining = CpuExplaining(n_threads)

    def copy(self, source: Array, target: Array, rows: Array = None, columns: Array = None) -> None:
        is_plain = source.flags.c_contiguous and target.flags.c_contiguous
        if rows is not None and columns is None and is_plain and source.dtype == target.dtype:
            source.take(rows, 0, out=target, mode="clip")  # the default mode makes a second copy
            return
        source = source if rows is None else source[rows]
        if columns is not None:  # `take` is the quicker, but would first copy to C order
            source = source.take(columns, 1) if source.flags.c_contiguous else source[:, columns]
        with np.errstate(over="ignore") if source.itemsize > target.itemsize else nullcontext():
            target[...] = source

    def run_elementwise(
        self, kernel: Elementwise, arguments: Record, n_rows: int, n_columns: int, cost: int
    ) -> None:
        run, task_size = getattr(_native, kernel.name), max(1, TASK_VALUES // max(1, cost))
        run(arguments.tobytes(), n_rows, n_columns, task_size, self.n_threads)
