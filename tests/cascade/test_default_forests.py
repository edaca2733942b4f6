"""Every default level that has forests has a random one, which cuML could train."""

from itertools import count

import numpy as np
import pytest
from sklearn.datasets import make_moons

from deepforest_gpu import DeepForestClassifier, DeepForestRegressor, MultiGrainedScanner, defaults
from deepforest_gpu.cascade import LevelConfig, Pruning
from deepforest_gpu.cascade.level import Level
from deepforest_gpu.cascade.members import ForestMemberSpec, LinearMemberSpec
from deepforest_gpu.core.trees import ForestSpec

X, Y = make_moons(200, noise=0.1, random_state=0)
SIGNALS = np.sin(X[:, :1] * np.arange(16)) + X[:, 1:]
VECTORS = {"scanner": MultiGrainedScanner(windows=[4], n_trees=3)}


@pytest.mark.parametrize("deep", [DeepForestClassifier, DeepForestRegressor])
@pytest.mark.parametrize(
    ("samples", "settings"),
    [(X, {}), (X[:12], {}), (X, {"vote": "mean"}), (SIGNALS, VECTORS)],
    ids=["table", "few samples", "mean vote", "class vectors"],
)
def test_each_level_grows_a_random_forest(deep, samples, settings, monkeypatch):
    fit, levels, calls = Level.fit, [], count()

    def listing_forests(specs, *rest):
        levels.append(
            [(one.forest.kind, one.forest.split) for one in specs if hasattr(one, "forest")]
        )
        return fit(specs, *rest)

    monkeypatch.setattr(Level, "fit", listing_forests)
    monkeypatch.setattr(defaults.tables, "REGROWN_SHARE", 0.01)
    model = deep(**settings, n_trees=30, max_levels=3, scoring=lambda *_: next(calls))
    assert model.set_params(random_state=0).fit(samples, Y[: len(samples)]).n_levels_ > 1
    assert all(("random", "axis") in forests for forests in levels)


@pytest.mark.parametrize(
    ("shares", "kept"),
    [([0.5, 0.5, 0], [0, 1, 2]), ([1, 0, 0], [0]), ([0.5, 0, 0.5], [0, 2])],
)
def test_the_random_forest_stays_as_long_as_any_forest_does(shares, kept):
    extra, random = (ForestMemberSpec(ForestSpec(kind, 5), []) for kind in ("extra", "random"))
    pruning = Pruning(0.04, 0.3, 3, random)
    assert LevelConfig([LinearMemberSpec(), extra, random], pruning=pruning).kept(shares) == kept
