"""Small jobs that reach every branch of the kernels for boosted trees."""

from dataclasses import replace

import numpy as np

from deepforest_gpu.cascade.members.boosted import BoostingData, BoostingJob
from deepforest_gpu.core import Seed
from deepforest_gpu.core.data import WHOLE, Shard, Targets
from deepforest_gpu.core.trees.boosted import BoostingSpec
from deepforest_gpu.engines.cuda.engine import CudaEngine
from deepforest_gpu.engines.cuda.startup import open_device
from deepforest_gpu.engines.cuda.workspace import Tuning

BASE = BoostingSpec("squared_error", 0.3, 4, depth=3, subsample=0.8, tree_features=0.8, patience=99)
# Settings, the table's shape, its classes or targets, and its folds.
CASES = {
    "squared": ({"min_rows_leaf": 20}, (600, 5), 2, 2),
    "binary": ({"loss": "log_loss", "max_rounds": 20, "depth": 2}, (300, 3), 2, 2),
    "softmax": ({"loss": "log_loss", "node_features": 0.5}, (300, 4), 3, 2),
    "symmetric": ({"symmetric": True, "node_features": 0.7}, (300, 45), 1, 0),
    "poisson": ({"loss": "poisson"}, (5000, 2), 1, 2),
    "quantile": (
        {"loss": "quantile", "quantile": 0.8, "max_rounds": 17, "depth": 1},
        (300, 3),
        1,
        2,
    ),
    "deep": ({"depth": 8, "max_rounds": 1, "l2": 0}, (700, 3), 1, 0),
    "one-hot": ({}, (700, 16), 1, 2),
    "monotonic": ({}, (300, 3), 1, 0),
    "fold columns": ({"max_rounds": 2}, (300, 6), 1, 2),
    "repeats": ({"tree_features": 1, "patience": None, "max_rounds": 2}, (300, 3), 1, 0),
}


def make_job(name, n_folds=None, peers=None, has_weights=True):
    """With `peers`, the job of one of them. Their rows are uneven, and the last has just one."""
    settings, shape, width, usual_folds = CASES[name]
    n_folds = n_folds or usual_folds
    spec, rng = replace(BASE, **settings), np.random.default_rng(0)
    codes = rng.integers(255, size=shape, dtype=np.uint8)
    codes[:, 1] = codes[:, 1] // 85 * 127
    if name == "one-hot":  # two codes: near or far, or one missing; and in some rows a third
        codes[:, 2:] = np.where(codes[:, 2:] > 99, [254, 255, 3, 90] * 3 + [0, 7], 0)
        codes[600:, 5], codes[0, 6] = 200, 100
        codes[:, 0] = codes[:, 2:] @ rng.integers(3, size=14) // 19
    values = np.sin(codes[:, :1] / 40) + codes[:, 1:2] / 200 + 1 + rng.random((shape[0], width))
    codes[rng.random(shape[0]) < 0.1, 0] = 255
    codes[:, 0] *= name != "one-hot"
    targets = Targets(values=values)
    if spec.loss == "log_loss":
        targets = Targets(np.arange(width), (values[:, 0] * 1.5 % width).astype(np.uint16))
    if has_weights:
        targets = replace(targets, weights=rng.choice([0.5, 1.5], shape[0]))
    if name != "one-hot":  # so that each peer has targets of its own
        order = np.argsort(targets.y if targets.n_classes else values[:, 0], kind="stable")
        codes, targets = codes[order], targets[order]
    folds = (np.arange(shape[0]) % n_folds).astype(np.uint32) if n_folds else None
    monotonic = np.array([1, -1, 0], np.int8) if name == "monotonic" else None
    features = np.arange(shape[1], dtype=np.int32)
    by_fold = None
    if name == "fold columns":
        features, by_fold = features[:3], np.array([[0, 1, 3], [0, 1, 4]], np.int32)
    shard = WHOLE
    if peers:
        shard = Shard(peers, (*[0, shape[0] // 10, shape[0] - 1][: peers.size], shape[0]))
    data = BoostingData.of(spec, codes[shard.own], features, targets, folds, by_fold, shard)
    return BoostingJob(spec, data, monotonic, Seed(0))


def grown(job, engine):
    with engine.active():
        return job(engine).to_state()


def on_gpu(**tuning):
    return CudaEngine(open_device(0), 1, Tuning(**tuning))
