"""Memory limits. Each measurement of memory runs in a process of its own."""

import gc
import multiprocessing
import re
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from typing import Any

import numpy as np
from measure import megabytes, reset_peak
from report import table

from deepforest_gpu import (
    DeepForestClassifier,
    DeepForestRegressor,
    ForestClassifier,
    ForestRegressor,
    MultiGrainedScanner,
)

ON_CPU = {"device": "cpu", "random_state": 0}
# Trees are not working memory, so these are few and small.
SHALLOW = {"n_estimators": 5, "min_samples_leaf": 20_000}
N_ROWS, N_COLUMNS, N_CLASSES = 2_000_000, 32, 4
JOBS = "forest", "cascade", "regression cascade", "scan"


def apart(work: Callable[..., Any], *arguments: Any) -> Any:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(work, *arguments).result()


def made_up(n_rows: int) -> tuple[Any, Any, Any]:
    X = np.random.default_rng(0).random((n_rows, N_COLUMNS), np.float32)
    targets = X[:, 0] * X[:, 1] + X[:, 2] * X[:, 3]
    return X, np.digitize(targets, [0.25, 0.45, 0.7]), targets


def job(name: str) -> tuple[Any, Any, Any]:
    X, labels, targets = made_up(N_ROWS)
    cascade = {"max_levels": 2, **ON_CPU}
    if name == "forest":
        return ForestClassifier(**SHALLOW, **ON_CPU), X, labels
    if name == "regression cascade":
        forests = [ForestRegressor(**SHALLOW, kind="extra", max_features=4)] * 2
        return DeepForestRegressor(forests=forests, **cascade), X, targets
    forest = ForestClassifier(**SHALLOW, kind="extra")
    if name == "cascade":
        return DeepForestClassifier(forests=[forest] * 4, **cascade), X, labels
    scanner = MultiGrainedScanner(windows=[5], forests=[forest])
    images = X.reshape(-1, 16, 16)[:40_000]
    return (
        DeepForestClassifier(scanner=scanner, forests=[forest], **cascade),
        images,
        labels[:40_000],
    )


def least_bytes(name: str) -> int:
    model, X, y = job(name)
    try:
        model.set_params(memory_limit=1).fit(X, y)
    except MemoryError as refusal:
        return int(re.findall(r"needs ([\d,]+)", str(refusal))[0].replace(",", ""))
    raise AssertionError("A limit of one byte was not refused.")


def peak_of_fit(name: str, limit: int | None) -> float:
    model, X, y = job(name)
    model.fit(X[:1000], y[:1000])  # loads code
    before = reset_peak()
    model.set_params(memory_limit=limit).fit(X, y)
    return megabytes("VmHWM") - before


def peak_of_prediction(limit: int | None) -> float:
    model, X, y = job("cascade")
    model.fit(X[:100_000], y[:100_000]).set_params(memory_limit=limit)
    before = reset_peak()
    result = model.predict_proba(X)
    return megabytes("VmHWM") - before - result.nbytes / 1e6


def limits() -> str:
    rows = []
    for name in JOBS:
        limit = apart(least_bytes, name)
        peak = apart(peak_of_fit, name, limit)
        rows.append((name, limit / 1e6, peak, peak / limit * 1e6, apart(peak_of_fit, name, None)))
    peak = apart(peak_of_prediction, 100_000_000)
    rows.append(("prediction", 100.0, peak, peak / 100, apart(peak_of_prediction, None)))
    return table(("job", "limit, MB", "peak, MB", "peak over limit", "with no limit, MB"), rows)


def _resident_after_fits() -> list[float]:
    X, labels, _ = made_up(2000)
    sizes = []
    for seed in range(100):
        model = DeepForestClassifier(n_trees=20, max_levels=2, device="cpu", random_state=seed)
        model.fit(X, labels).predict(X)
        del model
        gc.collect()
        sizes.append(megabytes("VmRSS"))
    return sizes


def repeats() -> str:
    sizes = apart(_resident_after_fits)
    fits = 10, 25, 50, 75, 100
    return table(
        ("after fit", *map(str, fits)),
        [("process, MB", *(f"{sizes[own - 1]:.1f}" for own in fits))],
    )
