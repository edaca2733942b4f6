"""What can be counted of the CUDA path without a GPU, with the tests' emulator and NVRTC."""

import re
import sys
from pathlib import Path
from typing import Any

from data import load
from report import table

from deepforest_gpu import DeepForestClassifier, ForestClassifier, ForestRegressor
from deepforest_gpu.trees.records import GINI, SQUARED_ERROR

sys.path.append(str(Path(__file__).parents[1] / "tests"))

# Few trees, since the emulator is slow. A batch of them takes the same steps as one tree.
FITS: list[tuple[str, str, Any]] = [
    ("letter", "random forest, 2 trees", ForestClassifier(n_estimators=2)),
    ("letter", "random forest, 10 trees", ForestClassifier(n_estimators=10)),
    ("letter", "extra forest, 10 trees", ForestClassifier(kind="extra", n_estimators=10)),
    ("table:100000", "random forest, 2 trees", ForestClassifier(n_estimators=2)),
    ("housing", "random forest, 2 trees", ForestRegressor(n_estimators=2)),
    ("letter", "2 levels, 5 trees a forest", DeepForestClassifier(n_trees=5, max_levels=2)),
]
RESOURCES = re.compile(
    r"Function properties for (\w+)\n.*?(\d+) bytes spill stores.*\n"
    r".*?Used (\d+) registers(?:.*?(\d+) bytes smem)?"
)


def count_fits(folder: Path) -> str:
    import emulator
    from emulator.machine import meter

    emulator.attach_cards()
    rows = []
    for name, label, model in FITS:
        data = load(name, folder)
        meter.reset()
        before = meter.live_bytes
        model.set_params(device="cuda", engine="native", random_state=0)
        model.fit(data.X_train, data.y_train)
        moved = sum(meter.uploads), sum(meter.downloads), meter.bytes_read
        sizes = (own / 1e6 for own in (*moved, meter.peak_bytes - before))
        rows.append((name, label, len(meter.launches), meter.waits, *sizes))
    header = "data", "model", "launches", "waits", "up, MB", "down, MB", "read, MB", "peak, MB"
    return table(header, rows)


def count_resources() -> str:
    from nvrtc import compile_kernels

    def by_kernel(criteria: int) -> dict[str, tuple[str, ...]]:
        found = RESOURCES.findall(compile_kernels("sm_90", criteria)[0])
        return {
            name: (registers, spilled, f"{int(shared or 0):,}")
            for name, spilled, registers, shared in found
        }

    shared = by_kernel(0)
    gini, squared = (shared | by_kernel(own) for own in (GINI, SQUARED_ERROR))
    columns = "registers", "spilled, bytes", "shared, bytes"
    header = "kernel", f"Gini: {columns[0]}", *columns[1:], f"squared error: {columns[0]}"
    rows = [(f"`{name}`", *gini[name], *squared[name]) for name in sorted(gini)]
    return table((*header, *columns[1:]), rows)
