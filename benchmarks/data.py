"""The benchmarks' data sets: files in a folder, or made up."""

import re
import zipfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray


class Data(NamedTuple):
    X_train: NDArray[Any]
    y_train: NDArray[Any]
    X_test: NDArray[Any]
    y_test: NDArray[Any]

    @property
    def is_regression(self) -> bool:
        return self.y_train.dtype.kind == "f"

    def categorical(self) -> "Data":
        """With a DataFrame's text as categories, of which one is for missing values."""
        frames: Any = self.X_train.copy(), self.X_test.copy()
        for name in frames[0].select_dtypes(exclude=["number", "bool"]):
            for frame in frames:
                frame[name] = frame[name].fillna("").astype("category")
        return Data(frames[0], self.y_train, frames[1], self.y_test)

    def flat(self) -> "Data":
        train, test = (X.reshape(len(X), -1) for X in (self.X_train, self.X_test))
        return Data(train, self.y_train, test, self.y_test)


def load(name: str, folder: Path) -> Data:
    """`table:N`, `zeros:N`, `images:N` and `photos:N` are made up. `orl:K` has K images a person,
    `classes:N`, `columns:N` and `length:N` are made up with N of those, and any other
    `name:N` is the first N training samples of `name.npz`.
    """
    stem, _, count = name.partition(":")
    n_rows = int(count) if count else None
    if stem in MADE_UP and n_rows:
        X, y = MADE_UP[stem](n_rows + (5000 if stem == "zeros" else n_rows // 10))
        return Data(X[:n_rows], y[:n_rows], X[n_rows:], y[n_rows:])
    if stem in GROWING and n_rows:
        X, y = GROWING[stem](n_rows)
        return Data(X[len(X) // 11 :], y[len(X) // 11 :], X[: len(X) // 11], y[: len(X) // 11])
    if stem.startswith("tables/"):
        return _parquet_table(folder / f"{stem}.parquet", n_rows)
    if stem == "cifar_6000":
        return _zipped_images(folder / f"{stem}.zip")
    with np.load(folder / f"{stem}.npz") as file:
        if stem == "orl":
            train, test = file[f"train_idx_{count}"], file[f"test_idx_{count}"]
            return Data(file["X"][train], file["y"][train], file["X"][test], file["y"][test])
        arrays = {key.lower(): file[key] for key in file}
        X_train, y_train, X_test, y_test = (arrays[field.lower()] for field in Data._fields)
    if stem == "semg":  # one channel, which marks it as signals
        X_train, X_test = X_train[..., None], X_test[..., None]
    return Data(X_train[:n_rows].copy(), y_train[:n_rows], X_test, y_test)


def _table(n_rows: int) -> tuple[NDArray[Any], NDArray[Any]]:
    from sklearn.datasets import make_classification

    X, y = make_classification(n_rows, 100, n_informative=20, random_state=0)
    return X.astype(np.float32), y


def _clusters(n_classes: int, n_columns: int) -> tuple[NDArray[Any], NDArray[Any]]:
    """Classes that overlap, and differ in 16 of the columns."""
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(5500, n_columns)).astype(np.float32), rng.integers(n_classes, size=5500)
    X[:, :16] += rng.normal(0, 0.6, size=(n_classes, 16))[y]
    return X, y


def _waves(length: int) -> tuple[NDArray[Any], NDArray[Any]]:
    rng = np.random.default_rng(0)
    y = rng.integers(4, size=330)
    waves = np.sin(np.arange(length) * (y[:, None] + 2) / 16 + rng.random((330, 1)) * 7)
    return (waves + rng.normal(0, 2, waves.shape))[..., None].astype(np.float32), y


def _zeros(n_rows: int) -> tuple[NDArray[Any], NDArray[Any]]:
    """Amounts of which 63 % are zero."""
    X = np.random.default_rng(0).normal(size=(n_rows, 5))
    return X[:, :4], np.maximum(0, X[:, 0] + X[:, 4] - 0.47) * np.exp(X[:, 1] / 2)


def _images(n_rows: int) -> tuple[NDArray[Any], NDArray[Any]]:
    """Ten 12 x 12 patterns, each somewhere in a noisy 28 x 28 image."""
    rng = np.random.default_rng(0)
    patterns = rng.integers(2, size=(10, 4, 4), dtype=np.uint8).repeat(3, 1).repeat(3, 2) * 55
    X, y = rng.integers(200, size=(n_rows, 28, 28), dtype=np.uint8), rng.integers(10, size=n_rows)
    for image, label, (top, left) in zip(X, y, rng.integers(17, size=(n_rows, 2)), strict=True):
        image[top : top + 12, left : left + 12] += patterns[label]
    return X, y


def _photos(n_rows: int) -> tuple[NDArray[Any], NDArray[Any]]:
    """Those images at 224 x 224, in three channels with noise of their own."""
    X, y = _images(n_rows)
    noise = np.random.default_rng(0).integers(128, size=(n_rows, 224, 224, 3), dtype=np.uint8)
    return X.repeat(8, 1).repeat(8, 2)[..., None] // 2 + noise, y


def _parquet_table(path: Path, n_rows: int | None) -> Data:
    """It has the columns `target` and `split`."""
    import pandas as pd

    table = pd.read_parquet(path)
    y, is_training = table.pop("target").to_numpy(), (table.pop("split") == "train").to_numpy()
    return Data(
        table[is_training][:n_rows], y[is_training][:n_rows], table[~is_training], y[~is_training]
    )


def _zipped_images(path: Path) -> Data:
    """From `train/CLASS/*.jpg` and `test/CLASS/*.jpg`."""
    from PIL import Image

    parts = []
    with zipfile.ZipFile(path) as archive:
        for split in ("train", "test"):
            names = sorted(filter(re.compile(rf".*{split}/.*jpg").fullmatch, archive.namelist()))
            parts.append(np.array([np.array(Image.open(archive.open(name))) for name in names]))
            parts.append(np.array([name.split("/")[-2] for name in names]))
    return Data(*parts)


MADE_UP = {"table": _table, "zeros": _zeros, "images": _images, "photos": _photos}
GROWING: dict[str, Callable[[int], tuple[NDArray[Any], NDArray[Any]]]] = {
    "classes": partial(_clusters, n_columns=16),
    "columns": partial(_clusters, 3),
    "length": _waves,
}
