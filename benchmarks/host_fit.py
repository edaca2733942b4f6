"""Times the host's part in one default fit on the emulator, and prints the figures as JSON.

It runs in a process of its own, on this checkout or on a release. The CPU's twins do the work of
the heaviest kernels, which changes no launch, copy or wait. The fit is then replayed without any.
"""

import json
import sys
import warnings
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
from data import load
from measure import host_seconds
from sklearn.datasets import make_classification

from deepforest_gpu import DeepForestClassifier, defaults
from deepforest_gpu.estimators import deep_forest

sys.path.append(str(Path(__file__).parents[1] / "tests" / "support"))

N_REPLAYS = 9
FEW_SHALLOW_TREES = {"n_trees": 5, "max_depth": 3, "max_levels": 1}


def problem(case: str, folder: Path) -> tuple[Any, Any, dict[str, Any]]:
    """The samples, their labels, and any settings other than the defaults."""
    rng = np.random.default_rng(0)
    if case == "mnist":
        return *load(case, folder)[:2], {}
    if case == "sequences":
        y = rng.integers(4, size=500)
        waves = np.sin(np.arange(500) * (y[:, None] + 2) / 16 + rng.random((500, 1)) * 7)
        return (waves + rng.normal(0, 2, waves.shape))[..., None].astype(np.float32), y, {}
    if case == "small table":
        return *make_classification(20_000, 16, n_informative=10, flip_y=0.05, random_state=0), {}
    if case == "large table":
        X = rng.standard_normal((1_000_000, 50), np.float32)
        y = X[:, 0] * X[:, 1] + X[:, 2] + rng.normal(size=len(X)) > 0
        return X, y, FEW_SHALLOW_TREES
    import pandas as pd

    sizes = np.geomspace(5, 5000, 10).astype(int)
    codes = rng.integers(sizes, size=(200_000, 10))
    frame = pd.DataFrame(codes, columns=list("abcdefghij")).map("level {}".format)
    return frame, (codes[:, 0] + codes[:, 5]) % 3 + rng.normal(size=len(codes)) > 1, {}


def statistics(model: Any, X: Any, y: Any) -> Callable[[], Any]:
    """The step of a fit that makes a table's further features."""
    step = mock.Mock(side_effect=StopIteration)
    if hasattr(deep_forest, "plan_table"):  # in the release
        with mock.patch.object(deep_forest, "plan_table", step), suppress(StopIteration):
            model.fit(X, y)
        return partial(deep_forest.plan_table, *step.call_args.args)
    from deepforest_gpu.encoders.table import TablePlan

    with (
        mock.patch.object(TablePlan, "derive", lambda *given: step(*given)),
        suppress(StopIteration),
    ):
        model.fit(X, y)
    plan, engine, *rest = step.call_args.args

    def derive() -> None:
        with engine.active():
            plan.derive(engine, *rest)

    return derive


def with_few_trees(forests: Callable[..., Any], *given: Any) -> list[Any]:
    return [replace(own, n_trees=5) for own in forests(*given)]


def measure(case: str, folder: str, solver: str) -> dict[str, float]:
    """`solver` is "cuSOLVER", for its stand-in, or "host"."""
    import emulator

    emulator.attach_cards(has_cusolver=solver == "cuSOLVER")
    from emulator.cpu_twins import twins
    from emulator.machine import machine, meter
    from emulator.replay import record, replaying

    machine.twins, machine.optimizes = twins(), True
    # The emulator grows trees slowly. Launches and waits follow their depth, not their number.
    for part, name in (("tables", "table_forests"), ("scans", "scan_forests")):
        rules = getattr(defaults, part, defaults)  # the release has one module, and one such rule
        if hasattr(rules, name):
            setattr(rules, name, partial(with_few_trees, getattr(rules, name)))
    X, y, settings = problem(case, Path(folder))
    model = DeepForestClassifier(**settings, device="cuda", engine="native", random_state=0)
    work = statistics(model, X, y) if case == "text columns" else partial(model.fit, X, y)
    meter.reset()
    downloads = record(work)
    counts = {"launches": len(meter.launches) + len(meter.cupy_launches), "waits": meter.waits}
    counts |= {"downloaded": sum(meter.downloads), "solver calls": len(meter.library_calls)}

    def replay() -> None:
        with replaying(downloads):
            work()

    return counts | {"host": host_seconds(replay, N_REPLAYS)}


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    print(json.dumps(measure(*sys.argv[1:])))
