"""Importances find planted signal, and plots draw them."""

import matplotlib
import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMClassifier
from matplotlib.figure import Figure
from sklearn.naive_bayes import GaussianNB

from deepforest_gpu import (
    DeepForestClassifier,
    DeepForestRegressor,
    ForestClassifier,
    ForestRegressor,
    MultiGrainedScanner,
    plot_diversity,
    plot_importances,
    plot_level_scores,
)

RNG = np.random.default_rng(0)
X = RNG.normal(size=(600, 10))
SIGNAL = X[:, 7] + 0.3 * RNG.normal(size=600)
FORESTS = "random", "random", "extra", "extra"
SMALL = {"n_trees": 15, "cv": 3, "max_levels": 3, "random_state": 0, "device": "cpu"}


def every_level(deep, **settings):
    scores = iter(range(99))
    return deep(**SMALL | settings, scoring=lambda *_: next(scores))


@pytest.mark.parametrize(
    ("model", "y"),
    [
        (ForestClassifier(split="oblique", random_state=0), SIGNAL > 0),
        (ForestRegressor(split="quadratic", random_state=0), SIGNAL),
        (
            every_level(DeepForestClassifier, forests=FORESTS, class_vector=["leaf", "parent"]),
            SIGNAL > 0,
        ),
        (every_level(DeepForestClassifier, forests=[GaussianNB(), "extra"]), SIGNAL > 0),
        (
            every_level(
                DeepForestClassifier,
                forests=[LGBMClassifier(importance_type="gain", verbose=-1, n_jobs=1)],
            ),
            SIGNAL > 0,
        ),
        (every_level(DeepForestRegressor, forests=FORESTS), SIGNAL),
        (every_level(DeepForestRegressor, forests=["boosted", "linear"]), SIGNAL),
    ],
)
def test_one_column_of_a_table_is_found(model, y):
    importances = model.fit(X, y).feature_importances_
    assert importances.shape == (10,) and importances.sum() == pytest.approx(1)
    assert importances[7] > 5 * np.delete(importances, 7).max()
    assert getattr(model, "n_levels_", 3) == 3


def planted(shape, place):
    """Stripes of either sign in noise."""
    samples, y = RNG.normal(size=(150, *shape)), np.arange(150) % 2
    mask = np.zeros(shape, bool)
    mask[place] = True
    samples[:, mask] += np.outer(y * 2 - 1, 1 + np.arange(mask.sum()) % 2)
    return samples, y, mask


@pytest.mark.parametrize(
    ("shape", "place", "settings"),
    [
        ((20, 20), np.s_[2:7, 13:18], {}),
        ((16, 18, 3), np.s_[9:14, 1:6, 2], {"grains": "cycle"}),
        (
            (2, 16, 18),
            np.s_[0, 9:14, 1:6],
            {"scanner": MultiGrainedScanner(padding=3, max_positions=0.5)},
        ),
        ((400,), np.s_[300:340], {"scanner": MultiGrainedScanner()}),
        ((3, 200), np.s_[1, 20:45], {}),
        ((6, 6), np.s_[1:3, 3:5], {"scanner": None}),
    ],
)
@pytest.mark.slow
def test_one_patch_or_stretch_is_found(shape, place, settings):
    samples, y, mask = planted(shape, place)
    model = every_level(DeepForestClassifier, max_levels=2, **settings).fit(samples, y)
    importances = model.feature_importances_
    assert importances.shape == shape and importances.sum() == pytest.approx(1)
    assert mask.flat[importances.argmax()] and importances.min() >= 0
    assert importances[mask].mean() > 3 * importances[~mask].mean()
    plot_importances(model, ax=Figure().add_subplot()).figure.draw_without_rendering()


def test_a_model_without_splits_or_without_importances_says_so():
    assert ForestClassifier().fit(X, np.zeros(600)).feature_importances_.tolist() == [0] * 10
    with pytest.raises(AttributeError, match="No member"):
        DeepForestClassifier(forests=[GaussianNB()]).fit(X, SIGNAL > 0).feature_importances_  # noqa: B018


def test_plots_show_the_models_figures():
    matplotlib.use("agg")
    table = pd.DataFrame(X, columns=[f"$\\bad_{{{column}$" for column in range(10)])
    model = every_level(DeepForestRegressor).fit(table, SIGNAL)
    np.testing.assert_array_equal(
        plot_level_scores(model).lines[0].get_ydata(), model.level_scores_
    )
    lines = [line.get_ydata() for line in plot_diversity(model).lines]
    np.testing.assert_array_equal(lines, model.diversity_.T[1::-1])
    bars = plot_importances(model)
    bars.figure.draw_without_rendering()
    assert bars.get_yticklabels()[-1].get_text() == table.columns[7]
    assert bars.patches[-1].get_width() == model.feature_importances_[7]
    with pytest.raises(ValueError, match="has levels"):
        plot_diversity(ForestClassifier())
