"""Runs contestants in turn, and sums up their figures over seeds."""

import json
import os
import subprocess
import sys
import sysconfig
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from measure import UNAVAILABLE

HERE = Path(__file__).parent
PEERS = HERE.parent / "build" / "peers"
ENVIRONMENTS = {
    "intelex": "usual",
    "scikit-image": "usual",
    "DF21": "df21",
    "aeon": "aeon",
    "CatBoost": "catboost",
}
TIMES = ("fit", "predict", "one_row")

Figures = defaultdict[str, float]  # NaN for what was not measured


def release_python() -> list[str | Path]:
    """The command of a Python that imports the release 60636e2 in place of this checkout."""
    paths = f"PYTHONPATH={PEERS / 'release'}:{sysconfig.get_path('purelib')}"
    return ["env", paths, sys.executable, "-S"]  # -S skips this checkout's editable install


@dataclass(frozen=True)
class Trials:
    folder: Path
    most_seconds: float  # no new seed is begun on a row that has taken this long
    one_core: bool = False
    script: str = "measure.py"  # that runs one contestant

    def compare(
        self, name: str, entries: Sequence[tuple[str, str]], n_seeds: int, device: str = "cpu"
    ) -> list[Figures]:
        """Entries are a library and a model. Times are medians, and other figures means.

        They take turns, so that a machine whose speed drifts slows them all.
        """
        runs: list[list[dict[str, float]]] = [[] for _ in entries]
        for seed in range(n_seeds):
            for (library, model), own in zip(entries, runs, strict=True):
                own += self._run(library, model, name, seed, device)
            if (
                sum(run["fit"] + run.get("predict", 0) for own in runs for run in own)
                > self.most_seconds
            ):
                break
        return [_summary(own) for own in runs]

    def _run(
        self, library: str, model: str, name: str, seed: int, device: str
    ) -> list[dict[str, float]]:
        python = Path(sys.executable)
        if library in ENVIRONMENTS:
            python = PEERS / ENVIRONMENTS[library] / "bin" / "python"
        if not python.exists():
            return []
        arguments = library, model, name, str(self.folder), str(seed), device
        pinned = ["taskset", "-c", str(min(os.sched_getaffinity(0)))] if self.one_core else []
        command = release_python() if library == "release" else [python]
        result = subprocess.run(
            [*pinned, *command, HERE / self.script, *arguments], stdout=subprocess.PIPE, text=True
        )
        if result.returncode == UNAVAILABLE:
            return []
        result.check_returncode()
        line = result.stdout.splitlines()[-1]
        print(*arguments[:3], seed, line, file=sys.stderr, flush=True)
        return [json.loads(line)]


def _summary(runs: list[dict[str, float]]) -> Figures:
    figures: Figures = defaultdict(lambda: np.nan, seeds=len(runs))
    for key in {key for run in runs for key in run}:
        average = np.median if key in TIMES else np.mean
        figures[key] = float(average([run[key] for run in runs if key in run]))
    return figures
