"""Like measure.py, for a label at every position. Its data are lists of recordings or images."""

import json
import sys
import time
from pathlib import Path
from typing import Any

import numpy as np
from measure import UNAVAILABLE, megabytes, reset_peak, seconds
from position_peers import BoostedWindows, FilteredForest

LARGE_SIDE = 8192


def load(name: str, folder: Path) -> tuple[Any, ...]:
    """Returns the training X, y and groups, and the test X and y. See docs/benchmarks.md."""
    stem, _, part = name.partition(":")
    with np.load(folder / f"{stem}.npz") as file:
        if f"{part}_train" in file:
            return [file["X"]], [file[f"{part}_train"]], None, [file["X"]], [file[f"{part}_test"]]
        if "recording_train" not in file:
            X, y, X_test, y_test = (
                list(file[one]) for one in ("X_train", "y_train", "X_test", "y_test")
            )
            return X, y, None, X_test, y_test
        cuts = {
            one: np.flatnonzero(np.diff(file[f"recording_{one}"])) + 1 for one in ("train", "test")
        }
        X, y, X_test, y_test = (
            np.split(file[f"{kind}_{one}"], cuts[one]) for one in cuts for kind in "Xy"
        )
        return X, y, file["subject_train"][np.append(0, cuts["train"])], X_test, y_test


def accuracy(predicted: list[Any], y: list[Any]) -> float:
    found, truth = (np.concatenate([one.ravel() for one in maps]) for maps in (predicted, y))
    return float(100 * np.mean(found[truth >= 0] == truth[truth >= 0]))


def mosaic(image: Any, side: int) -> Any:
    return np.pad(image, [(0, side - length) for length in image.shape], "symmetric")


def measure(library: str, kind: str, name: str, folder: str, seed: str, device: str) -> Any:
    """`kind` is "positions"; "a tenth" for every tenth recording; or "large" to add a mosaic."""
    X, y, groups, X_test, y_test = load(name, Path(folder))
    if kind == "a tenth":
        X, y, X_test, y_test = (one[::10] for one in (X, y, X_test, y_test))
        groups = groups[::10]
    model: Any
    try:
        if library == "ours":
            from deepforest_gpu import DeepForestSegmenter

            model = DeepForestSegmenter(device=device, engine="native", random_state=int(seed))
        else:
            model = (BoostedWindows if library == "LightGBM" else FilteredForest)(int(seed))
    except ImportError:
        sys.exit(UNAVAILABLE)
    if device != "cpu":  # compiles or loads the kernels
        model.fit(X, y, groups=groups).predict(X_test)
    start = time.perf_counter()
    model.fit(X, y, groups=groups)
    found = {"fit": time.perf_counter() - start, "positions": sum(one.size for one in y)}
    start = time.perf_counter()
    predicted = model.predict(X_test)
    found |= {"predict": time.perf_counter() - start, "score": accuracy(predicted, y_test)}
    if library == "ours":
        stages = enumerate(model.staged_predict(X_test), 1)
        found |= {f"level {number}": accuracy(stage, y_test) for number, stage in stages}
    if kind == "large":
        found["tenth"] = seconds(model.predict, mosaic(X_test[0], round(LARGE_SIDE / 10**0.5)))
        image = mosaic(X_test[0], LARGE_SIDE)
        before, start = reset_peak(), time.perf_counter()
        n_bytes = model.predict(image).nbytes
        found |= {
            "large": time.perf_counter() - start,
            "memory": megabytes("VmHWM") - before - n_bytes / 1e6,
        }
    return found


if __name__ == "__main__":
    print(json.dumps(measure(*sys.argv[1:])))
