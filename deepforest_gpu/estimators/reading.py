"""Streams new samples through a fitted model: here, on a cluster, or lazily in Dask's own tasks."""

import copy
import math
import operator
from collections.abc import Callable, Iterable
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, TypeAlias

import numpy as np

from ..engines.base import Engine
from ..engines.cpu import CpuEngine
from ..engines.selection import check_device, select_engine
from ..scheduling.crew import Crew, Errand
from ..scheduling.errands import Machine
from ..scheduling.parcels import Parcel
from ..trees.placement import beside, module_of, to_host
from ..trees.records import Array
from ..trees.sparse import SparseTable
from .dask_inputs import LazyInput, check_client, part_numbers
from .gpu_inputs import is_lazy, like_input
from .inputs import check_lazy_input, check_like_training_data
from .machine import check_threads, engine_for, running
from .memory import check_memory_limit

Results: TypeAlias = tuple[Array, ...]  # each has a row for each sample
Read: TypeAlias = Callable[[Any, Engine, Array], Results]  # takes the model first

USUAL_BYTES = 2**29  # at a time, if there is no limit
FEWEST_VALUES_SENT, MOST_VALUES_SENT = 2**16, 2**25  # to a worker; fewer are quicker to read here


@dataclass(frozen=True)
class Reader:
    model: Any
    read: Read
    step: int  # the samples to read at a time
    room: float

    def stream(self, engine: Engine, X: Array) -> Results:
        engine.room = self.room
        if len(X) <= self.step:
            return self.read(self.model, engine, X)
        pieces = _slices(len(X), self.step)
        return _joined(len(X), ((own, self.read(self.model, engine, X[own])) for own in pieces))


def read_samples(model: Any, X: Any, read: Read, sample_bytes: int) -> Results:
    """`sample_bytes` is the working memory that `read` takes for each sample."""
    client = check_client(model.client)
    X = check_lazy_input(model, X, False) if is_lazy(X) else check_like_training_data(model, X)
    if isinstance(X, SparseTable):
        sample_bytes += X.shape[1] * X.dtype.itemsize
    limit = check_memory_limit(model.memory_limit)
    if sample_bytes > limit:
        raise MemoryError(
            f"Reading one sample needs {sample_bytes:,} bytes of working memory, but memory_limit"
            f" is {int(limit):,}. Raise it."
        )
    reader = Reader(model, read, max(1, int(min(limit, USUAL_BYTES) // sample_bytes)), limit)
    if isinstance(X, LazyInput):
        return _read_lazily(reader, X)
    if client is not None and math.prod(X.shape) >= FEWEST_VALUES_SENT:
        return _read_on_cluster(reader, X, client)
    engine = engine_for(model, X) if client is None else CpuEngine(check_threads(model.n_jobs))
    with running(engine, model.verbose):
        return reader.stream(engine, X)


def _slices(length: int, step: int) -> list[slice]:
    return [slice(first, first + step) for first in range(0, length, step)]


def _joined(n_samples: int, pieces: Iterable[tuple[slice, Results]]) -> Results:
    wholes: list[Array] = []
    for rows, results in pieces:
        for number, own in enumerate(results):
            with beside(own):
                if number == len(wholes):
                    wholes.append(module_of(own).empty((n_samples, *own.shape[1:]), own.dtype))
                wholes[number][rows] = own
    return tuple(wholes)


def _read_on_cluster(reader: Reader, X: Array, client: Any) -> Results:
    model = reader.model
    machine = Machine(check_device(model.device), "native", model.n_jobs, (), reader.room)
    host = CpuEngine(check_threads(model.n_jobs))
    with running(host, model.verbose), closing(Crew(client)) as crew:
        most = max(1, MOST_VALUES_SENT // math.prod(X.shape[1:]))
        pieces = _slices(len(X), min(most, math.ceil(len(X) / len(crew.workers()))))
        work = partial(_read_on_worker, machine)
        errands = (Errand(work, {"reader": reader, "X": to_host(X[own])}) for own in pieces)
        done = zip(crew.run(errands), host.progress.steps("Predicting", pieces), strict=True)
        results = _joined(len(X), ((pieces[number], own) for (number, own), _ in done))
    return tuple(like_input(own, X) for own in results)


def _read_on_worker(machine: Machine, reader: Parcel, X: Parcel) -> Results:
    with machine.running() as engine:
        results: Results = reader.content.stream(engine, X.content)
        return results


def _read_lazily(reader: Reader, X: LazyInput) -> Results:
    import dask.array

    # A copy, since the model may be fitted again before the result is computed.
    reader = replace(reader, model=copy.copy(reader.model))
    check_device(reader.model.device)
    example = np.zeros((1, *X.example.shape[1:]), np.float32)
    empties = tuple(own[:0] for own in reader.read(reader.model, CpuEngine(1), example))
    calls = X.calls(partial(_read_part, reader, empties))

    def collect(number: int, empty: Array) -> Any:
        chunks = [
            dask.array.from_delayed(
                dask.delayed(operator.getitem)(call, number), (size, *empty.shape[1:]), meta=empty
            )
            for call, size in zip(calls, X.sizes, strict=True)
        ]
        return dask.array.concatenate(chunks)

    return tuple(collect(*own) for own in enumerate(empties))


def _read_part(reader: Reader, empties: Results, part: Any) -> Results:
    """On one thread, since Dask runs a task on each of its own."""
    if not part.shape[0]:
        return empties
    engine = select_engine(reader.model.device, 1)
    with engine.active():
        return reader.stream(engine, part_numbers(reader.model._columns, part))
