"""Lets the CPU's twin of a heavy kernel do its work, so that large fits can be counted and timed.

The host makes the same launches, copies and waits, and gets the same bits. It proves nothing of
the CUDA kernels that are passed over: other tests do.
"""

import ctypes
import os
from functools import partial
from pathlib import Path

import numpy as np

from deepforest_gpu import _native

from .library import ELEMENTWISE

try:
    from deepforest_gpu.core.structs import struct

    BOOSTING = struct("Boosting")
except ImportError:  # the release that the benchmarks compare with
    from deepforest_gpu.utils.abi import BOOSTING

N_THREADS = len(os.sched_getaffinity(0))


def _number(argument):
    return int.from_bytes(argument, "little")


def _array(argument, dtype, *shape):
    memory = ctypes.c_char * (np.prod(shape) * np.dtype(dtype).itemsize)
    return np.frombuffer(memory.from_address(_number(argument)), dtype).reshape(shape)


def _standardize(grid, codes, n_rows, n_columns, scales):
    shape = _number(n_rows), _number(n_columns)
    pairs = _array(scales, np.int16, shape[1], 2)
    _native.standardize(_array(codes, np.uint8, *shape), pairs, N_THREADS)


def _begin_round(grid, models, *rest):
    """All rounds are grown at the first, and later launches do nothing. So no peers are met."""
    if _number(rest[-1]) == 0:
        for first in range(0, grid[2] * BOOSTING.itemsize, BOOSTING.itemsize):
            _native.boost(models[first : first + BOOSTING.itemsize], 2**14, N_THREADS)


def _multiply(grid, product, stretch):
    _native.multiply(product, 512, N_THREADS)


def _of_a_struct(function, grid, job, *_):
    function(job, N_THREADS)


def _of_vectors(function, grid, job):
    function(job, 512, N_THREADS)


def _elementwise(function, grid, kernel, n_rows, n_columns):
    function(kernel, _number(n_rows), _number(n_columns), 2**16, N_THREADS)


def _match_shapelets(grid, kernel, n_rows, n_columns):
    """An element of the CPU's grid takes more shapelets than one of a GPU's."""
    from deepforest_gpu.core import abi

    n_groups = _number(n_columns) * abi.GPU_SHAPELETS_AT_ONCE // abi.SHAPELET_GROUP
    _native.match_shapelets(kernel, _number(n_rows), n_groups, 2**16, N_THREADS)


def twins():
    """By kernel: a function of the launch's grid and of each argument's bytes."""
    found = {"standardize": _standardize, "begin_round": _begin_round}
    found |= dict.fromkeys(["multiply_bytes", "multiply_wide"], _multiply)
    growing = "build_histograms", "score_level", "split_level", "grow_whole_trees"
    found |= dict.fromkeys(growing, lambda *_: None)
    for name in ("count_leaves", "sum_margins", "descend"):
        found[name] = partial(_of_a_struct, getattr(_native, name))
    for name in {"project_windows", "apply_filters"} & set(dir(_native)):  # a release has neither
        found[name] = partial(_of_vectors, getattr(_native, name))
    for path in (Path(_native.__file__).parent / "kernels").glob("elementwise/*.h"):
        for name in ELEMENTWISE.findall(path.read_text()):
            found[name] = partial(_elementwise, getattr(_native, name))
    return found | {"match_shapelets": _match_shapelets}
