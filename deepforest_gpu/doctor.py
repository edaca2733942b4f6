"""Reports what is installed, and tries each engine. The output is all that a bug report needs."""

import platform
import re
import sys
import time
import traceback
from collections.abc import Callable
from functools import partial
from importlib import metadata
from typing import Any

import joblib
import numpy as np
from numpy.typing import NDArray

from . import DeepForestClassifier, ForestClassifier, MultiGrainedScanner
from .engines.cuda.driver import CudaUnusableError, NoGpuError, find_driver
from .engines.cuml import library

PACKAGES = re.compile(
    r"deepforest-gpu|numpy|scikit-learn|treelite|(cupy|cuml|cudf|rmm|nvidia-cuda-nvrtc)(-cu\w+)?"
)
TIMED_ROWS, TIMED_FEATURES, TIMED_TREES = 200_000, 50, 50


def examine() -> bool:
    """Prints the report, and returns whether every engine that is present works."""
    print(f"Python {platform.python_version()} on {platform.platform()}, {joblib.cpu_count()} CPUs")
    installed = {(one.name.replace("_", "-"), one.version) for one in metadata.distributions()}
    for name, version in sorted(installed):
        if PACKAGES.fullmatch(name):
            print(name, version)

    checks: dict[str, Callable[[], str]] = {"cpu": partial(_check_learning, "cpu", "native")}
    healthy = True
    try:
        driver = find_driver()
    except CudaUnusableError as error:
        healthy = isinstance(error, NoGpuError)
        print(f"cuda: {'absent' if healthy else 'FAILED'}. {error}")
    else:
        print("NVIDIA driver for CUDA {}.{}".format(*driver.cuda_version))
        for index, gpu in enumerate(driver.gpus):
            device, capability = f"cuda:{index}", "{}.{}".format(*gpu.capability)
            memory = gpu.memory_bytes / 2**30
            print(f"{device}: {gpu.name}, capability {capability}, {memory:.0f} GiB")
            checks[f"{device} native"] = partial(_check_against_cpu, device)
            if library.is_usable():
                checks[f"{device} cuml"] = partial(_check_cuml, device)
        if library.installed_version() and not library.is_usable():
            print(f"cuml: {library.installed_version()} is too old, not used. Nothing needs it.")
    return all([healthy, *(_run(name, check) for name, check in checks.items())])


def _run(name: str, check: Callable[[], str]) -> bool:
    try:
        print(f"{name}: ok, {check()}", flush=True)
    except Exception as error:
        print(f"{name}: FAILED. {error}")
        if not isinstance(error, CudaUnusableError):
            traceback.print_exc(file=sys.stdout)
        return False
    return True


def _tiny_fit(device: str, engine: str) -> tuple[NDArray[Any], float]:
    """Probabilities and accuracy on signals whose classes differ in loudness."""
    y = np.arange(120) % 3
    X = np.random.default_rng(0).normal(size=(120, 40)) * 3.0 ** y[:, None]
    model = DeepForestClassifier(
        forests=["random", "extra"],
        n_trees=8,
        cv=2,
        max_levels=2,
        scanner=MultiGrainedScanner(windows=[8], stride=2, n_trees=3),
        device=device,
        engine=engine,
        random_state=0,
    )
    proba = model.fit(X[:90], y[:90]).predict_proba(X[90:])
    return proba, float(np.mean(proba.argmax(axis=1) == y[90:]))


def _check_learning(device: str, engine: str) -> str:
    _, accuracy = _tiny_fit(device, engine)
    if accuracy < 0.8:
        raise RuntimeError(f"A tiny model is only {accuracy:.0%} accurate.")
    return f"a tiny model is {accuracy:.0%} accurate"


def _check_against_cpu(device: str) -> str:
    if not np.array_equal(_tiny_fit(device, "native")[0], _tiny_fit("cpu", "native")[0]):
        raise RuntimeError("A tiny model differs from the CPU's.")
    return "a tiny model equals the CPU's bit for bit"


def _check_cuml(device: str) -> str:
    return f"{_check_learning(device, 'cuml')}; {_time_engines(device)}"


def _time_engines(device: str) -> str:
    X = np.random.default_rng(0).standard_normal((TIMED_ROWS, TIMED_FEATURES), np.float32)
    y = X[:, :5].sum(axis=1) > 0
    times = []
    for engine in ("native", "cuml"):
        forest = ForestClassifier(n_estimators=TIMED_TREES, device=device, engine=engine)
        forest.fit(X[:500], y[:500])  # compiles or loads the kernels
        start = time.perf_counter()
        forest.fit(X, y)
        times.append(f"{time.perf_counter() - start:.2f} s with engine={engine!r}")
    return f"{TIMED_TREES} trees on {TIMED_ROWS:,} x {TIMED_FEATURES} take {' and '.join(times)}"
