"""The arguments that say where an estimator runs, and the engine that they lead to."""

import os
import warnings
from collections.abc import Iterator
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext
from dataclasses import dataclass
from functools import cache
from numbers import Integral
from typing import Any, Self

import joblib
import numpy as np

from ...core import check_choice, check_memory_limit, is_integer, on_host
from ...core.data import Samples, dense
from ...engines import Engine, Progress, Workload
from ...engines.dask.cluster import as_current
from ...engines.dask.worker import WorkerConfig
from ...engines.selection import ENGINES, check_device, select_engine

MAX_THREADS = 4096
NOTHING_FOR_CUML = (
    "engine='cuml' trains nothing in this fit, so our own kernels do it all. cuML takes only"
    " forests of kind 'random' with axis splits and a bootstrap, for classes or for one target, and"
    " without oob_score or min_impurity_decrease."
)


@dataclass(kw_only=True, eq=False, repr=False)
class RunParams:
    """The arguments that every estimator has. `ForestClassifier` describes them."""

    device: str = "auto"
    engine: str = "auto"
    n_jobs: int | None = -1
    memory_limit: int | str | None = None
    client: Any = None
    random_state: Any = None
    verbose: bool | None = None


@dataclass(frozen=True)
class RunSettings:
    """The checked values of the arguments that say where work runs."""

    device: str
    engine: str
    n_jobs: int | None
    memory_limit: float  # in bytes
    client: Any
    verbose: bool | None

    @classmethod
    def of(cls, estimator: RunParams) -> Self:
        n_jobs, client, verbose = estimator.n_jobs, estimator.client, estimator.verbose
        if n_jobs is not None and (not is_integer(n_jobs) or n_jobs == 0):
            raise ValueError(f"n_jobs must be None or an integer other than 0, not {n_jobs!r}.")
        if client is not None and not (hasattr(client, "scatter") and hasattr(client, "nthreads")):
            raise ValueError(f"client must be None or a dask.distributed.Client, not {client!r}.")
        if client is not None and client.asynchronous:
            raise ValueError("client must not be asynchronous.")
        if verbose is not None and not isinstance(verbose, Integral | np.bool_):
            raise ValueError(f"verbose must be None, True or False, not {verbose!r}.")
        return cls(
            check_device(estimator.device),
            check_choice("engine", estimator.engine, ENGINES),
            n_jobs,
            check_memory_limit(estimator.memory_limit),
            client,
            None if verbose is None else bool(verbose),
        )

    @property
    def n_threads(self) -> int:
        if self.n_jobs is not None and self.n_jobs < 0:
            return max(1, _n_cores(len(os.sched_getaffinity(0))) + 1 + int(self.n_jobs))
        return min(int(joblib.effective_n_jobs(self.n_jobs)), MAX_THREADS)

    @property
    def worker_config(self) -> WorkerConfig:
        return WorkerConfig(self.device, self.engine, self.n_jobs, self.memory_limit)

    def using_client(self) -> AbstractContextManager[Any]:
        """Makes Dask compute on `client`, whichever is its default."""
        return nullcontext() if self.client is None else as_current(self.client)

    @contextmanager
    def start_engine(self, X: Samples, workload: Workload) -> Iterator[Engine]:
        """Gives an active engine here. Unless a GPU is named, it takes the one that holds X."""
        progress, gpu = Progress(self.verbose), None if on_host(X) else dense(X).device.id
        engine = select_engine(self.device, self.n_threads, self.engine, progress, gpu, workload)
        with engine.active(), closing(progress):
            self.warn_if_cuml_is_idle(workload)
            engine.memory_budget = self.memory_limit
            yield engine

    def warn_if_cuml_is_idle(self, workload: Workload) -> None:
        if self.engine == "cuml" and not workload.cuml_rows:
            warnings.warn(NOTHING_FOR_CUML, stacklevel=2)


@cache
def _n_cores(n_allowed: int) -> int:
    """Cached, since reading a container's quota takes longer than predicting a row."""
    return min(n_allowed, int(joblib.cpu_count()))
