"""From `device`, `engine`, `n_jobs`, `client` and `verbose` to a running engine."""

import math
import os
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from functools import cache
from numbers import Integral
from typing import Any

import joblib
import numpy as np

from ..engines.base import Engine
from ..engines.progress import Progress
from ..engines.selection import ENGINES, check_device, select_engine
from ..scheduling.engine import DaskEngine
from ..scheduling.errands import Machine
from ..trees.placement import on_host
from ..trees.records import Array
from ..trees.spec import ForestSpec
from .settings import check_choice, is_integer

MOST_THREADS = 4096


def _check_verbose(value: object) -> bool | None:
    if value is not None and not isinstance(value, Integral | np.bool_):
        raise ValueError(f"verbose must be None, True or False, not {value!r}.")
    return None if value is None else bool(value)


def check_threads(n_jobs: Any) -> int:
    if n_jobs is not None and (not is_integer(n_jobs) or n_jobs == 0):
        raise ValueError(f"n_jobs must be None or an integer other than 0, not {n_jobs!r}.")
    if n_jobs is not None and n_jobs < 0:
        return max(1, _n_cores(len(os.sched_getaffinity(0))) + 1 + int(n_jobs))
    return min(int(joblib.effective_n_jobs(n_jobs)), MOST_THREADS)


@cache
def _n_cores(n_allowed: int) -> int:
    """Reading a container's quota takes longer than predicting a row."""
    return min(n_allowed, int(joblib.cpu_count()))


def engine_for(estimator: Any, X: Array, specs: Sequence[ForestSpec] = ()) -> Engine:
    """`specs` are the forests to grow. A prediction has none, and never needs cuML."""
    wanted = check_choice("engine", estimator.engine, ENGINES)
    engine = wanted if specs else "native"
    n_threads, device = check_threads(estimator.n_jobs), check_device(estimator.device)
    if estimator.client is not None:
        machine = Machine(device, engine, estimator.n_jobs, specs, math.inf)
        return DaskEngine(estimator.client, machine, n_threads)
    return select_engine(device, n_threads, engine, specs, None if on_host(X) else X.device.id)


@contextmanager
def running(engine: Engine, verbose: object) -> Iterator[Engine]:
    engine.progress = Progress(_check_verbose(verbose))
    with engine.active(), closing(engine.progress):
        yield engine
