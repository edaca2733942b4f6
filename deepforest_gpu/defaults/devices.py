"""The defaults that choose a device and an engine, and the estimates of time behind them."""

import math

from ..core.trees import BoostingSpec, TreeSize

# Devices and engines. None of these lines has been timed on a card.

CUML_ROWS = 100_000  # from which "auto" gives cuML a forest
MAX_FAST_DOUBLE_RATIO = 4  # of a card's speed in float32 to that in float64


def min_gpu_solve(double_slowdown: int) -> int:
    """The size from which cuSOLVER decomposes a matrix. The host takes 0.05 s at the first."""
    return 400 if double_slowdown <= MAX_FAST_DOUBLE_RATIO else 1000


# A job stays on the CPU if it would end there before a GPU was ready. The rates are seconds on one
# core, from fits and predictions of the sets in docs/benchmarks.md, and right to about a factor
# of three.

GPU_START_SECONDS = 5.0  # to import CuPy and compile the fewest modules that a model needs
MAX_USEFUL_THREADS = 8  # in a job that is so short
WALK_SECONDS, BOOSTED_WALK_SECONDS = 4e-8, 3e-9  # for one row in one tree
FERN_SECONDS, PRODUCT_SECONDS = 1e-9, 2e-11  # for one window in one fern, and one term of a product
CATEGORY_SECONDS = 5e-7  # for the statistics of one value
EXPLAINING_FACTOR = 20  # an explanation's time over a prediction's


def stays_on_cpu(cpu_seconds: float, n_threads: int) -> bool:
    return cpu_seconds / min(n_threads, MAX_USEFUL_THREADS) < GPU_START_SECONDS


def growing_seconds(size: TreeSize) -> float:
    depth = min(math.log2(size.n_rows + 1), size.spec.max_depth or math.inf)
    reads = (10 + size.n_candidates) * (1 + size.n_targets)
    return size.spec.n_trees * size.n_rows * depth * reads * 1.2e-9


def boosting_seconds(spec: BoostingSpec, n_samples: int, n_features: int, n_models: int) -> float:
    """Estimates the time, for `n_models` folds times outputs and a few hundred rounds."""
    n_rounds = spec.max_rounds if spec.patience is None else min(spec.max_rounds, 400)
    by_slot = n_samples * spec.depth + (200 << spec.depth)
    return n_rounds * n_models * by_slot * (8 + spec.n_slots(n_features)) * 1.5e-10


def ridge_seconds(n_samples: int, n_columns: int) -> float:
    side = min(n_samples, n_columns, 2048)
    return n_samples * n_columns * (1e-8 + side * PRODUCT_SECONDS) + side**3 * 4e-10
