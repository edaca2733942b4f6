"""Runs new samples through a model in batches: here, on a cluster, or lazily in Dask's tasks."""

import logging
import math
import operator
from collections.abc import Callable, Iterable, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from ...core import Array, get_namespace, on_device_of, slices, to_input_device
from ...core.data import ProseTable, Ragged, Samples, SparseTable, batches, calls_on
from ...engines import CpuEngine, Engine, Progress, Workload, select_engine
from ...engines.dask.cluster import running_workers
from ...engines.dask.mapping import map_on_workers
from ...inputs.dask import LazyInput, part_samples
from .far_samples import FarSamples, Predict, Results
from .settings import RunSettings

logger = logging.getLogger(__name__)

BATCH_BYTES = 2**29  # of working memory, if there is no lower limit
MIN_VALUES_SENT, MAX_VALUES_SENT = 2**16, 2**25  # to a worker; fewer are quicker to predict here


def batched_predict(
    settings: RunSettings,
    X: Samples,
    calls: Sequence[Predict],
    sample_bytes: int,
    sample_seconds: float,
    far: FarSamples | None = None,
) -> Results:
    """Returns the results of all the calls on X, which may be a LazyInput.

    `sample_bytes` is the working memory that a call takes for each sample, and `sample_seconds`
    about its time on one core.
    """
    settings = replace(settings, engine="native")  # cuML only trains
    limit = settings.memory_limit
    if sample_bytes > limit:
        raise MemoryError(
            f"Reading one sample needs {sample_bytes:,} bytes of working memory, but memory_limit"
            f" is {int(limit):,}. Raise it."
        )
    predictor = BatchPredictor(calls, sample_bytes, limit, far)
    if isinstance(X, LazyInput):
        return _predict_lazily(predictor, X, settings.device)
    if settings.client is not None:
        if _n_stored(X) >= MIN_VALUES_SENT:
            run = partial(_predict_on_cluster, settings)
            return predictor.corrected(CpuEngine(settings.n_threads), X, run)
        logger.info("So few values are predicted on the client's CPU, which is quicker")
        settings = replace(settings, client=None, device="cpu")
    with settings.start_engine(X, Workload(len(X) * sample_seconds)) as engine:
        return predictor.corrected(engine, X)


@dataclass(frozen=True)
class BatchPredictor:
    calls: Sequence[Predict]
    sample_bytes: int
    memory_budget: float
    far: FarSamples | None = None

    @property
    def batch_size(self) -> int:
        return max(1, int(min(self.memory_budget, BATCH_BYTES) // self.sample_bytes))

    def corrected(
        self,
        engine: Engine,
        X: Samples,
        run: Callable[["BatchPredictor", Samples], Results] | None = None,
        whole: str = "X",
    ) -> Results:
        """Predicts X, and then again any samples that are far out. `run` predicts elsewhere."""
        run = run or (lambda predictor, samples: predictor.predict(engine, samples))
        results = run(self, X)
        engine.memory_budget = self.memory_budget
        if self.far is None or not len(rows := self.far.ranges.far_rows(engine, X)):
            return results
        rule = self.far.rule
        n_values = self.far.ranges.n_copied(math.prod(X.shape[1:]))
        # A copy's values are float64, and are held a few times while they are made.
        n_bytes = self.sample_bytes + rule.extra_bytes + 4 * 8 * n_values
        copier = BatchPredictor([rule.call], n_bytes, self.memory_budget)
        return self.far.correct(
            engine, X, rows, results, partial(run, copier), copier.batch_size, whole
        )

    def predict(self, engine: Engine, X: Samples) -> Results:
        engine.memory_budget = self.memory_budget
        if len(X) <= self.batch_size and not isinstance(X, Ragged):
            return self._predict_batch(engine, X)
        parts = batches(X, self.batch_size)
        return _joined(X, ((rows, self._predict_batch(engine, part)) for rows, part in parts))

    def _predict_batch(self, engine: Engine, X: Samples) -> Results:
        results: Results = ()
        for call in self.calls:
            result = call(engine, X)
            results += result if isinstance(result, tuple) else (result,)
        return results


def _joined(X: Samples, parts: Iterable[tuple[slice, Results]]) -> Results:
    """Results that are shaped like their samples are padded with 0, if those differ in size."""
    wholes: list[Array] = []
    if isinstance(X, Ragged):
        parts = list(parts)
        for alike in zip(*(results for _, results in parts), strict=True):
            shape = np.max([part.shape for part in alike], axis=0)[1:]
            wholes.append(np.zeros((len(X), *shape), alike[0].dtype))
    for rows, results in parts:
        for index, part in enumerate(results):
            with on_device_of(part):
                if index == len(wholes):
                    wholes.append(get_namespace(part).empty((len(X), *part.shape[1:]), part.dtype))
                wholes[index][rows, *map(slice, part.shape[1:])] = part
    return tuple(wholes)


def _n_stored(X: Samples) -> int:
    if isinstance(X, SparseTable):
        return int(len(X) + X.matrix.nnz)
    return math.prod(X.shape) + (int(X.words.nnz) if isinstance(X, ProseTable) else 0)


def _predict_on_cluster(settings: RunSettings, predictor: BatchPredictor, X: Samples) -> Results:
    client, plain = settings.client, replace(predictor, far=None)
    max_rows = max(1, MAX_VALUES_SENT * len(X) // _n_stored(X))
    parts = slices(len(X), min(max_rows, math.ceil(len(X) / len(running_workers(client)))))
    done = map_on_workers(
        client, settings.worker_config, plain.predict, (X[rows] for rows in parts)
    )
    with settings.using_client(), closing(Progress(settings.verbose)) as progress:
        results = _joined(X, zip(progress.steps("Predicting", parts), done, strict=True))
    return tuple(to_input_device(result, X) for result in results)


def _predict_lazily(predictor: BatchPredictor, X: LazyInput, device: str) -> Results:
    import dask.array

    empties = tuple(result[:0] for result in predictor.predict(CpuEngine(1), X.blank_sample()))
    work = partial(_predict_part, predictor, device, X.table, empties)
    calls = calls_on(X.parts, work, [(number,) for number in range(len(X.parts))])

    def collect(index: int, empty: Array) -> Any:
        parts = (dask.delayed(operator.getitem)(call, index) for call in calls)
        shapes = ((size, *empty.shape[1:]) for size in X.sizes)
        as_chunk = partial(dask.array.from_delayed, meta=empty)
        return dask.array.concatenate(list(map(as_chunk, parts, shapes)))

    return tuple(collect(index, empty) for index, empty in enumerate(empties))


def _predict_part(
    predictor: BatchPredictor, device: str, table: Any, empties: Results, part: Any, number: int
) -> Results:
    if not part.shape[0]:
        return empties
    engine = select_engine(device, n_threads=1)  # Dask runs a task on each of its own threads
    with engine.active():
        samples = part_samples(table, part, f"partition {number:,}")
        return predictor.corrected(engine, samples, whole="partition")
