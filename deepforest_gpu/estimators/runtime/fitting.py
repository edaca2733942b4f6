"""Runs a model's fit: on an engine in this process, or on all workers of a cluster at once."""

import logging
from collections.abc import Callable
from contextlib import closing
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, TypeVar

import numpy as np

from ... import defaults
from ...core import FittedParts, to_host
from ...core.data import Partitioned, TrainingData
from ...encoders import NUMBERS
from ...engines import Engine, Progress, Workload
from ...engines.dask.cluster import total_memory
from ...engines.dask.dealing import as_partitioned
from ...engines.dask.fitting import ClusterFit
from ...engines.dask.saved_steps import ResumingTrainer, SavedSteps
from ...io.checkpoint import Checkpoint, NoCheckpoint, Planner
from ...models import DeepForestPlan
from .settings import RunSettings

logger = logging.getLogger(__name__)

Result = TypeVar("Result")


def run_fit(
    settings: RunSettings,
    work: Callable[..., Result],
    data: TrainingData,
    workload: Workload,
    can_split_rows: bool = False,
    checkpoint: Checkpoint | NoCheckpoint | None = None,
) -> tuple[Result, str]:
    """Returns `work(engine, data=data)`, and the name of the device that did it.

    A `checkpoint` is passed on as `parts`. Unless `can_split_rows`, each worker of a cluster comes
    to hold all rows.
    """
    if settings.client is None:
        with settings.start_engine(data.X, workload) as engine:
            if checkpoint is None:
                return work(engine, data=data), engine.device
            checkpoint.attach(engine)
            return work(engine, data=data, parts=checkpoint), engine.device
    settings.warn_if_cuml_is_idle(workload)
    if can_split_rows and isinstance(X := to_host(data.X), np.ndarray):
        data = replace(data, X=as_partitioned(X))
    options = {}
    if isinstance(data.X, Partitioned) and not can_split_rows:
        logger.warning("This kind of fit cannot split its rows, so each worker holds all of X.")
    if can_split_rows and isinstance(data.X, Partitioned):
        options = {"splits_rows": True, "counted": [(data.X, data.targets.nonzero_rows)]}
    on_data = partial(_with_data, work, data, checkpoint is not None)
    return fit_on_cluster(settings, on_data, checkpoint or NoCheckpoint(), **options)


def plan_within_cluster(
    settings: RunSettings, planner: Planner, estimator: Any, data: TrainingData
) -> DeepForestPlan:
    """Plans a deep forest, without a table's unbinned values if a cluster has no room for them."""
    plan = planner(estimator, data)
    if settings.client is None or NUMBERS not in plan.config.reads or not plan.encoder.table:
        return plan
    n_bytes = (1 + 4) * len(data.X) * plan.encoder.table.n_columns  # a code and a float32
    room = total_memory(settings.client, settings.device) * defaults.clusters.MAX_NUMBERS_SHARE
    if n_bytes <= room:
        return plan
    logger.warning("The workers lack room for X's unbinned values, so the ridge reads its codes.")
    return plan.without_numbers()


def _with_data(
    work: Callable[..., Result],
    data: TrainingData,
    takes_parts: bool,
    engine: Engine,
    parts: FittedParts,
) -> Result:
    return work(engine, data=data, parts=parts) if takes_parts else work(engine, data=data)


def fit_on_cluster(
    settings: RunSettings,
    work: Callable[[Engine, FittedParts], Result],
    checkpoint: Checkpoint | NoCheckpoint,
    **options: Any,
) -> tuple[Result, str]:
    """Calls `work` on every worker. The options are those of `ClusterFit`."""
    if isinstance(checkpoint, Checkpoint):
        options |= {"steps": checkpoint.saved_files(), "on_step": checkpoint.save_file}
    resumed = partial(_resume, work, checkpoint)
    with closing(Progress(settings.verbose)) as progress:
        return ClusterFit(
            settings.client, settings.worker_config, resumed, progress, **options
        ).run()


def _resume(
    work: Callable[[Engine, FittedParts], Result],
    checkpoint: Checkpoint | NoCheckpoint,
    engine: Engine,
    steps: SavedSteps,
) -> Result:
    """Does the work on a worker, which may share no disk with the client, from the saved steps."""
    if not isinstance(checkpoint, Checkpoint):
        engine.trainer = ResumingTrainer(engine.trainer, steps, engine.peers)
        return work(engine, checkpoint)

    def send(path: Path) -> None:
        engine.peers.confirm()
        if steps.save:
            steps.save(path.name, path.read_bytes())
        path.unlink()

    with TemporaryDirectory(prefix="checkpoint-") as folder:
        for name, content in steps.earlier.items():
            Path(folder, name).write_bytes(content)
        checkpoint.move(Path(folder), send)
        checkpoint.attach(engine)
        return work(engine, checkpoint)
