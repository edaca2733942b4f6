"""Checks constructor arguments. Every error is a ValueError that names the argument."""

import math
import os
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from functools import cache
from numbers import Integral, Real
from typing import Any

import joblib
import numpy as np
from sklearn.utils import check_random_state

from ..engines.base import Engine
from ..engines.progress import Progress
from ..engines.selection import ENGINES, check_device, select_engine
from ..scheduling.engine import DaskEngine
from ..scheduling.errands import Machine
from ..trees.placement import on_host
from ..trees.records import Array
from ..trees.seeds import Seed
from ..trees.spec import ForestSpec

MOST_THREADS = 4096


def is_integer(value: object) -> bool:
    return isinstance(value, Integral) and not isinstance(value, bool)


def is_list(value: object) -> bool:
    return isinstance(value, list | tuple | range) or (
        isinstance(value, np.ndarray) and value.ndim > 0
    )


def is_word(value: object, word: str) -> bool:
    return isinstance(value, str) and value == word


def check_flag(name: str, value: object) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise ValueError(f"{name} must be True or False, not {value!r}.")
    return bool(value)


def check_integer(name: str, value: Any, least: int) -> int:
    if not is_integer(value) or value < least:
        raise ValueError(f"{name} must be an integer of at least {least}, not {value!r}.")
    return int(value)


def check_margin(name: str, value: Any) -> float:
    if not isinstance(value, Real) or not float(value) >= 0:
        raise ValueError(f"{name} must be a number of at least 0, not {value!r}.")
    return float(value)


def check_choice(name: str, value: object, choices: Sequence[str]) -> str:
    if not isinstance(value, str) or value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}.")
    return value


def check_fraction(name: str, value: Any, others: str) -> float:
    if not isinstance(value, float | np.floating) or not 0 < value <= 1:
        raise ValueError(f"{name} must be {others} or a fraction in (0, 1], not {value!r}.")
    return float(value)


def root_seed(random_state: Any) -> Seed:
    if is_integer(random_state):
        return Seed(check_integer("random_state", random_state, 0))
    if random_state is None or isinstance(random_state, np.random.RandomState):
        return Seed(int(check_random_state(random_state).randint(2**63, dtype=np.int64)))
    raise ValueError(
        f"random_state must be None, an integer or a RandomState, not {random_state!r}."
    )


def check_verbose(value: object) -> bool | None:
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
    engine, n_threads = (
        check_choice("engine", estimator.engine, ENGINES),
        check_threads(estimator.n_jobs),
    )
    engine, device = engine if specs else "native", check_device(estimator.device)
    if estimator.client is not None:
        machine = Machine(device, engine, estimator.n_jobs, specs, math.inf)
        return DaskEngine(estimator.client, machine, n_threads)
    return select_engine(device, n_threads, engine, specs, None if on_host(X) else X.device.id)


@contextmanager
def running(engine: Engine, verbose: object) -> Iterator[Engine]:
    engine.progress = Progress(check_verbose(verbose))
    with engine.active(), closing(engine.progress):
        yield engine
