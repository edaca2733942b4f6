"""Imports cuML, and words our settings in its terms."""

import importlib
import importlib.util
from types import ModuleType
from typing import Any

from ...trees.spec import ForestSpec

OLDEST_RELEASE = (26, 8)
N_STREAMS = 4
# cuML takes 80 bytes for each node of a batch, bin, class and stream, whatever the data's size.
SCRATCH_BYTES = 2**30
MOST_BATCH_NODES = 4096


def is_installed() -> bool:
    return importlib.util.find_spec("cuml") is not None


def import_cuml(cupy: ModuleType) -> ModuleType:
    """Leaves CuPy's allocator as it was; cuML would replace it for the whole process."""
    allocator = cupy.cuda.get_allocator()
    try:
        cuml = importlib.import_module("cuml")
    finally:
        if cupy.cuda.get_allocator() != allocator:
            cupy.cuda.set_allocator(allocator)
    if tuple(map(int, cuml.__version__.split(".")[:2])) < OLDEST_RELEASE:
        raise ImportError(f"cuML {cuml.__version__} is installed, but 26.08 or later is needed")
    return cuml


def can_express(spec: ForestSpec) -> bool:
    """cuML's least gain is not scaled as ours is, and it does not tell which rows a tree drew."""
    plain = spec.kind == "random" and spec.split == "axis" and spec.draws_again
    return plain and not spec.min_gain and not spec.out_of_bag


def forest_arguments(
    spec: ForestSpec,
    n_trees: int,
    shape: tuple[int, int],
    n_classes: int,
    key: int,
    n_drawn: int | None = None,
) -> dict[str, Any]:
    """Every argument, since defaults change between releases. No classes is regression.

    Counts must be built-in ints: cuML reads anything else as a fraction.
    """
    n_rows, n_features = shape
    n_bins = min(256, n_rows)
    affordable_nodes = SCRATCH_BYTES // (80 * n_bins * max(n_classes, 2) * N_STREAMS)
    n_candidates = spec.n_candidates(n_features, regression=not n_classes)
    own_task = {"split_criterion": "entropy" if spec.entropy else "gini", "class_weight": None}
    return {
        **(own_task if n_classes else {"split_criterion": "mse"}),
        "n_estimators": n_trees,
        "bootstrap": True,
        "max_samples": min(1.0, (n_drawn or n_rows) / n_rows),
        "max_depth": spec.max_depth and min(spec.max_depth, n_rows),
        "max_leaves": -1,
        # cuML multiplies a float32 fraction back and truncates, which can lose one of a count.
        "max_features": min(1.0, (n_candidates + 0.5) / n_features),
        "n_bins": n_bins,
        "min_samples_leaf": min(spec.min_rows_leaf, n_rows),
        "min_samples_split": min(spec.min_rows_split, n_rows + 1),
        "min_impurity_decrease": 0.0,
        "max_batch_size": max(1, min(MOST_BATCH_NODES, affordable_nodes)),
        "random_state": key % 2**32,
        "n_streams": N_STREAMS,
        "oob_score": False,
        "verbose": False,
        "output_type": "cupy",
    }
