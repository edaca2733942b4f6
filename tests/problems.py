"""Made-up binned data, and trees in a form that ignores the order of nodes in memory."""

from dataclasses import dataclass

import numpy as np

from deepforest_gpu import DeepForestClassifier, ForestClassifier
from deepforest_gpu.engines.cuml.engine import CumlEngine
from deepforest_gpu.engines.selection import select_engine
from deepforest_gpu.scanning.geometry import Canvas, Grain
from deepforest_gpu.trees.placement import to_host
from deepforest_gpu.trees.seeds import Seed
from deepforest_gpu.trees.spec import ForestSpec
from deepforest_gpu.trees.training import TrainingSet, stratified_folds
from deepforest_gpu.trees.view import View

SEED = Seed(7)


@dataclass
class Problem:
    codes: np.ndarray
    labels: np.ndarray
    n_classes: int
    folds: np.ndarray | None = None
    grain: Grain | None = None

    def on(self, engine):
        codes = engine.upload(self.codes)
        training = TrainingSet.build(self.labels, self.n_classes, self.folds, engine.upload)
        if self.grain is None:
            return View.of_table(codes, engine.upload), training
        zeros = np.full(self.codes.shape[3], 9, np.uint8)
        return Canvas(engine, codes, [self.grain], zeros).view(self.grain), training

    def solve(self, engine, spec):
        """The trees, their sums, and their held-out sums."""
        with engine.active():
            view, training = self.on(engine)
            trees = engine.grow(view, training, spec, SEED)
            sums = [engine.evaluate(trees, view, folds) for folds in (None, training.folds)]
            return nested(trees), *map(to_host, sums)


def make_problem(shape, n_classes, missing=0.0, n_folds=None, grain=None, seed=0):
    """Noisy labels, and columns that are wide, coarse, mostly zero or constant."""
    rng = np.random.default_rng(seed)
    codes = rng.integers(255, size=shape).astype(np.uint8)
    flat = codes.reshape(shape[0], -1)
    flat[:, 1::4] = flat[:, 1::4] // 85 * 127
    flat[:, 2::4] *= rng.random(flat[:, 2::4].shape) < 0.05
    flat[:, 3::8] = 17
    labels = flat[:, 0].astype(int) * n_classes // 255
    noisy = rng.random(len(labels)) < 0.3
    labels = np.where(noisy, rng.integers(n_classes, size=len(labels)), labels).astype(np.uint16)
    codes[rng.random(shape) < missing] = 255
    flat[-3:] = flat[0]  # rows that nothing can part
    folds = n_folds and stratified_folds(labels, n_folds, SEED)
    return Problem(codes, labels, n_classes, folds, grain)


def nested(trees):
    """Decodes the stored format into the tuples of brute_force, and checks that none is spare."""
    arrays, width = trees.arrays, (trees.n_features - 1).bit_length()

    def decode(index):
        link, payload = nodes.pop(index)
        if link >> 30 == 3:
            own = [entries.pop(entry) for entry in range(payload, payload + link % 2**16)]
            return "leaf", tuple(divmod(entry, 2**16) for entry in own)
        if link >> 31:
            (first, share), last = divmod(payload, 2**16), link % 2**16
            return "leaf", ((first, share), (last, 2**15 - share))[: 1 + (first != last)]
        difference, first = divmod(payload >> 10, 2**width)
        test = first, first ^ difference, bool(payload & 512), payload % 256, bool(payload & 256)
        return test, decode(link), decode(link + 1)

    result = []
    for tree in range(len(trees)):
        nodes = dict(enumerate(arrays.nodes[slice(*arrays.node_starts[tree : tree + 2])].tolist()))
        entries = dict(enumerate(arrays.entries[slice(*arrays.entry_starts[tree:][:2])].tolist()))
        result.append(decode(0))
        assert not nodes and not entries
    return result


def exercise_every_kernel():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(20_000, 2)), rng.integers(3, size=20_000)
    engine = select_engine("cuda", 1)
    ForestClassifier(n_estimators=1, max_depth=1, device="cuda").fit(engine.upload(X), y)
    view, training = make_problem((50, 3), 2).on(engine)
    CumlEngine._copy_rows(engine, view, training, training.jobs(ForestSpec("random", 1), 1, SEED))
    model = DeepForestClassifier(forests=["random", "extra"], n_trees=2, cv=2, max_levels=1)
    return model.set_params(device="cuda").fit(X[:600], y[:600])
