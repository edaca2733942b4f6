"""Fits on a local Dask cluster: their speed, their traffic and the memory of each process."""

import re
from pathlib import Path
from typing import Any

import numpy as np
from data import load
from measure import megabytes, reset_peak, seconds
from report import score, table
from scaling import ON_CPU, apart
from trials import Trials

from deepforest_gpu import DeepForestClassifier

N_ROWS, N_COLUMNS, PARTITION_ROWS, N_WORKERS, WORKER_BYTES = 4_500_000, 200, 25_000, 6, 800_000_000
FEW_TREES = {"n_trees": 2, "cv": 2}


def _load_code() -> None:
    """Does the imports, so that they count neither as a fit's time nor as its memory."""
    import dask.array  # noqa: F401

    DeepForestClassifier(n_trees=5, **ON_CPU).fit(np.eye(30), np.arange(30) % 2)


def _client(n_workers: int, memory_limit: int = 0) -> Any:
    from distributed import Client

    local = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    client = Client(n_workers=n_workers, threads_per_worker=1, memory_limit=memory_limit, **local)
    client.run(_load_code)
    return client


def _loopback_bytes() -> int:
    return int(re.findall(r"lo: *(\d+)", Path("/proc/net/dev").read_text())[0])


def _default_fit(name: str, folder: Path, n_workers: int) -> tuple[float, float, float]:
    """Returns the seconds, the megabytes that were sent, and the accuracy."""
    data, model = load(name, folder), DeepForestClassifier(**ON_CPU)
    with _client(n_workers) as client:
        before = _loopback_bytes()
        time = seconds(model.set_params(client=client).fit, data.X_train, data.y_train)
        sent = _loopback_bytes() - before
    return time, sent / 1e6, 100 * model.set_params(client=None).score(data.X_test, data.y_test)


def workers(trials: Trials) -> str:
    rows = []
    for name, n_runs in {"covertype": 1, "mnist": 5}.items():
        runs = [
            [apart(_default_fit, name, trials.folder, count) for count in (1, 2)]
            for _ in range(n_runs)
        ]
        fits = dict(enumerate(np.median(runs, axis=0).tolist(), 1))
        for count, (time, sent, accuracy) in fits.items():
            rows.append((name, count, time, fits[1][0] / time, sent, score(accuracy)))
    return table(("data", "workers", "fit, s", "speed", "traffic, MB", "accuracy"), rows)


def _partition(number: int) -> Any:
    return np.random.default_rng(number).random((PARTITION_ROWS, N_COLUMNS), np.float32)


def _labels(X: Any) -> Any:
    """A rule of three columns, which a fourth overrules in one row of twenty."""
    return (X[:, 0] * X[:, 1] + X[:, 2] > 0.75) ^ (np.modf(X[:, 3] * 1e4)[0] < 0.05)


def _large_fit(n_rows: int) -> tuple[float, ...]:
    _load_code()
    import dask
    import dask.array as da

    shape, count = (PARTITION_ROWS, N_COLUMNS), n_rows // PARTITION_ROWS
    parts = (dask.delayed(_partition)(number) for number in range(1, count + 1))
    X = da.concatenate([da.from_delayed(part, shape, np.float32) for part in parts])
    y = X.map_blocks(_labels, drop_axis=1, dtype=bool)
    with _client(N_WORKERS, WORKER_BYTES) as client:
        model = DeepForestClassifier(**FEW_TREES, client=client, **ON_CPU)
        idle, before, sent = client.run(reset_peak), reset_peak(), _loopback_bytes()
        time = seconds(model.fit, X, y)
        growth, sent = megabytes("VmHWM") - before, _loopback_bytes() - sent
        peaks = client.run(megabytes, "VmHWM")
    assert peaks.keys() == idle.keys(), "A worker was lost."
    test = _partition(0)
    accuracy = 100 * model.set_params(client=None).score(test, _labels(test))
    return time, growth, max(idle.values()), max(peaks.values()), sent / 1e6, accuracy


def large_fit(trials: Trials) -> str:
    fits = {n_rows: apart(_large_fit, n_rows) for n_rows in (N_ROWS // 10, N_ROWS)}
    rows = [
        (f"{n_rows:,}", time, time / fits[N_ROWS // 10][0], *sizes, score(accuracy))
        for n_rows, (time, *sizes, accuracy) in fits.items()
    ]
    memory = "the client grows by, MB", "an idle worker, MB", "a worker's peak, MB"
    return table(("rows", "fit, s", "times the first", *memory, "traffic, MB", "accuracy"), rows)
