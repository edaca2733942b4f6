"""The host's part in work on a GPU, timed on the emulator with the kernels' own time taken out."""

import json
import os
import subprocess
import sys
from pathlib import Path
from typing import Any

import numpy as np
from measure import host_seconds
from report import table
from trials import release_python

from deepforest_gpu import ForestClassifier
from deepforest_gpu.core import Seed
from deepforest_gpu.core.data import Bins
from deepforest_gpu.engines.cpu import CpuEngine

sys.path.append(str(Path(__file__).parents[1] / "tests" / "support"))

N_ROWS, N_FEATURES = 1_000_000, 50
DEFAULT_FITS = {  # see host_fit.py
    "mnist": "MNIST",
    "sequences": "500 sequences of 500",
    "small table": "A table of 20,000 by 16",
    "large table": "One level on 1,000,000 by 50",
    "text columns": "The statistics of 200,000 by 10 text columns",
}


def time_the_host() -> str:
    import emulator

    emulator.attach_cards()
    X = np.random.default_rng(0).standard_normal((N_ROWS, N_FEATURES), np.float32)
    y = (X[:, 0] + X[:, 1] > 0).astype(np.int32)
    model = ForestClassifier(n_estimators=1, max_depth=3, device="cuda", engine="native")
    model.fit(X[:2000], y[:2000]).predict(X[:2000])  # compiles the kernels
    host, bins = CpuEngine(1), Bins.of_table(CpuEngine(1), X, Seed(0))
    binning = host_seconds(lambda: bins.transform(host, X))
    finding = host_seconds(lambda: Bins.of_table(host, X, Seed(0)))
    jobs = {
        "`fit`": (lambda: model.fit(X, y), finding + binning),
        "`predict`": (lambda: model.predict(X), binning),
        "`predict_proba`": (lambda: model.predict_proba(X), binning),
    }
    rows = []
    for name, (work, peer) in jobs.items():
        own = host_seconds(work)
        rows.append((f"{name}, s", own, "binning alone, on the host", peer, peer / own))
    return table(("job", "host CPU", "against", "its CPU", "ratio"), rows)


def run_on_one_core(script: str, arguments: list[str | Path], in_release: bool) -> Any:
    """The JSON that a script prints last. On one core, no idle thread of a library counts."""
    command: list[str | Path] = ["taskset", "-c", str(min(os.sched_getaffinity(0)))]
    command += release_python() if in_release else [sys.executable]
    command += [Path(__file__).with_name(script), *arguments]
    line = subprocess.check_output(command, text=True).splitlines()[-1]
    print(*arguments, "release" if in_release else "now", line, file=sys.stderr, flush=True)
    return json.loads(line)


def _default_fit(case: str, folder: Path, solver: str, in_release: bool) -> dict[str, float]:
    return run_on_one_core("host_fit.py", [case, folder, solver], in_release)


def time_default_fits(folder: Path) -> str:
    rows = []
    for case, label in DEFAULT_FITS.items():
        old = _default_fit(case, folder, "host", in_release=True)
        new = without = _default_fit(case, folder, "cuSOLVER", in_release=False)
        if new["solver calls"]:
            without = _default_fit(case, folder, "host", in_release=False)
        times = new["host"], old["host"] / new["host"], old["host"] / without["host"]
        counts = [f"{own['launches']:,}" for own in (new, old)]
        rows.append((label, *times, *counts, new["downloaded"] / 1e6, old["downloaded"] / 1e6))
    header = "fit", "host, s", "ratio", "ratio without cuSOLVER", "launches", "the release's"
    return table((*header, "down, MB", "the release's"), rows)
