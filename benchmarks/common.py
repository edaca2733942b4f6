"""What the benchmarks share: their options, their data and their tables."""

import argparse
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray


class Data(NamedTuple):
    X_train: NDArray[Any]
    y_train: NDArray[Any]
    X_test: NDArray[Any]
    y_test: NDArray[Any]

    def flat(self) -> "Data":
        train, test = (X.reshape(len(X), -1) for X in (self.X_train, self.X_test))
        return Data(train, self.y_train, test, self.y_test)


def parser(description: str | None) -> argparse.ArgumentParser:
    result = argparse.ArgumentParser(description=description)
    result.add_argument(
        "names", nargs="+", help="files of --data, less .npz; or made up: table:ROWS, images:ROWS"
    )
    result.add_argument(
        "--data", type=Path, help="folder of .npz files with X_train, y_train, X_test and y_test"
    )
    result.add_argument("--device", default="auto")
    result.add_argument("--engine", default="native")
    return result


def data_sets(options: argparse.Namespace) -> Iterator[tuple[str, Data]]:
    for name in options.names:
        made_up, _, n_rows = name.partition(":")
        if n_rows:
            X, y = {"table": _table, "images": _images}[made_up](int(n_rows) * 11 // 10)
            yield name, Data(X[: int(n_rows)], y[: int(n_rows)], X[int(n_rows) :], y[int(n_rows) :])
        elif options.data is None:
            raise SystemExit(f"{name} needs --data.")
        else:
            with np.load(options.data / f"{name}.npz") as file:
                yield name, Data(*(file[field] for field in Data._fields))


def _table(n_rows: int) -> tuple[NDArray[Any], NDArray[Any]]:
    from sklearn.datasets import make_classification

    X, y = make_classification(n_rows, 100, n_informative=20, random_state=0)
    return X.astype(np.float32), y


def _images(n_rows: int) -> tuple[NDArray[Any], NDArray[Any]]:
    """Ten 12 x 12 patterns, each somewhere in a noisy 28 x 28 image."""
    rng = np.random.default_rng(0)
    patterns = rng.integers(2, size=(10, 4, 4), dtype=np.uint8).repeat(3, 1).repeat(3, 2) * 55
    X, y = rng.integers(200, size=(n_rows, 28, 28), dtype=np.uint8), rng.integers(10, size=n_rows)
    for image, label, (top, left) in zip(X, y, rng.integers(17, size=(n_rows, 2)), strict=True):
        image[top : top + 12, left : left + 12] += patterns[label]
    return X, y


def seconds(work: Callable[..., Any], *arguments: Any) -> float:
    """Our calls return host arrays, so the GPU has finished by then."""
    start = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - start


def print_row(*cells: object) -> None:
    shown = (f"{cell:.3g}" if isinstance(cell, float) else str(cell) for cell in cells)
    print("|", " | ".join(shown), "|", flush=True)


def print_header(*cells: str) -> None:
    print_row(*cells)
    print_row(*["---"] * len(cells))


def accuracy(model: Any, data: Data) -> str:
    return f"{100 * model.score(data.X_test, data.y_test):.2f}"
