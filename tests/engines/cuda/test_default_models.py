"""The default models stay on the card: they compile, launch, upload and download little."""

import gc
from dataclasses import replace
from functools import partial
from importlib import import_module

import numpy as np
import pandas as pd
import pytest
from emulator.cpu_twins import twins
from sklearn.base import clone
from sklearn.datasets import load_digits, make_classification
from typer.testing import CliRunner

from deepforest_gpu import (
    BoostingClassifier,
    DeepForestClassifier,
    DeepForestRegressor,
    ForestClassifier,
    MultiGrainedScanner,
    defaults,
    load,
    load_japanese_vowels,
)
from deepforest_gpu.cascade import Level
from deepforest_gpu.cascade.members.linear import blockwise, ridge
from deepforest_gpu.cli import app

RNG = np.random.default_rng(0)
Y = np.arange(60) % 2
SEQUENCES = (RNG.normal(size=(60, 500, 1)) * (1 + Y[:, None, None])).astype(np.float32)
NUMBERS = RNG.normal(size=(60, 40)) + Y[:, None]
TEXT = pd.DataFrame(
    {"size": NUMBERS[:, 0], "town": [f"town {own}" for own in RNG.integers(4, size=60) + 2 * Y]}
)
SMALL = {"n_trees": 2, "cv": 2, "max_levels": 2, "max_depth": 3}
FEW_FERNS = MultiGrainedScanner(n_ferns=18)


@pytest.fixture
def quick_meter(meter, machine):
    """The CPU's twins do the heaviest kernels' work, so that a fit of real size can be counted."""
    machine.twins = twins()
    return meter


@pytest.mark.parametrize("has_cusolver", [False, True])
def test_the_readmes_first_example_compiles_at_most_ten_modules(has_cusolver, quick_meter, request):
    if has_cusolver:
        request.getfixturevalue("cusolver")
    X_train, X_test, y_train, y_test = load_japanese_vowels()
    # The emulator grows trees slowly, and their number changes no module.
    model = DeepForestClassifier(n_trees=5, random_state=0, device="cuda").fit(X_train, y_train)
    assert model.score(X_test, y_test) > 0.97
    assert len(quick_meter.modules) <= 10


@pytest.mark.parametrize("deep", [DeepForestClassifier, DeepForestRegressor])
def test_a_default_table_compiles_at_most_ten_modules(deep, quick_meter):
    deep(**SMALL, device="cuda").fit(TEXT, Y).predict(TEXT)
    assert len(quick_meter.modules) <= 10


def test_a_table_of_20_000_by_16_takes_at_most_6000_launches(quick_meter, monkeypatch):
    """The forests get few trees: their launches follow their depth, not their number."""
    usual = defaults.tables.table_forests
    monkeypatch.setattr(
        defaults.tables,
        "table_forests",
        lambda *given: [replace(own, n_trees=5) for own in usual(*given)],
    )
    X, y = make_classification(20_000, 16, n_informative=10, flip_y=0.05, random_state=0)
    DeepForestClassifier(device="cuda", random_state=0).fit(X, y)
    assert quick_meter.launch_counts()["begin_round"] > 500
    assert len(quick_meter.launches) + len(quick_meter.cupy_launches) <= 6000


def test_downloads_grow_so_slowly_with_the_images_that_60_000_take_under_20_mb(
    quick_meter, cusolver, monkeypatch
):
    """Those are MNIST's count and budget. Its own figure is in docs/benchmarks.md."""
    monkeypatch.setattr(ridge, "MAX_EXACT", 400)
    monkeypatch.setattr(blockwise, "BLOCK_ROWS", 400)
    digits, totals = load_digits(), []
    as_on_mnist = MultiGrainedScanner(n_ferns=defaults.scans.n_ferns(60_000, 28 * 28, False))
    filters = defaults.images.n_filters(60_000, 64, defaults.images.filter_cells(60_000, 1))
    monkeypatch.setattr(defaults.images, "n_filters", lambda *_: filters)
    # Trees stay on the card, and the emulator grows them slowly.
    few_trees = {"n_trees": 5, "max_depth": 3}
    model = DeepForestClassifier(**few_trees, scanner=as_on_mnist, device="cuda", random_state=0)
    for n_samples in (800, 1600):
        quick_meter.reset()
        model.fit(digits.images[:n_samples], digits.target[:n_samples])
        assert quick_meter.launch_counts()["descend"] > 2
        totals.append(sum(quick_meter.downloads))
    each = (totals[1] - totals[0]) / 800
    assert each <= 300 and totals[1] + each * (60_000 - 1600) <= 20e6


PREDICTED = {
    "default on sequences": (DeepForestClassifier(), SEQUENCES),
    "default on a table": (DeepForestClassifier(**SMALL), NUMBERS),
    "default regressor": (DeepForestRegressor(**SMALL), NUMBERS),
    "default on text": (DeepForestClassifier(**SMALL), TEXT),
    "forest": (ForestClassifier(n_estimators=2), NUMBERS),
    "boosting": (BoostingClassifier(n_estimators=2), NUMBERS),
    "class vectors": (
        DeepForestClassifier(
            **SMALL, scanner=MultiGrainedScanner(windows=[8], n_trees=3, max_windows=200)
        ),
        SEQUENCES[:, :40],
    ),
}


@pytest.mark.parametrize("name", PREDICTED)
def test_a_second_prediction_uploads_at_most_twice_its_row(name, quick_meter, tmp_path):
    model, X = PREDICTED[name]
    model = clone(model).set_params(device="cuda", random_state=0).fit(X, Y)
    model.save(tmp_path / "model")
    for own in (model, load(tmp_path / "model").set_params(device="cuda")):
        own.predict(X[:1])
        quick_meter.reset()
        own.predict(X[1:2])
        assert 0 < sum(quick_meter.uploads) <= 2 * np.asarray(X[1:2]).nbytes


@pytest.mark.parametrize("name", PREDICTED)
def test_what_stays_on_the_card_goes_with_its_model(name, quick_meter):
    gc.collect()
    (model, X), before = PREDICTED[name], quick_meter.live_bytes
    model = clone(model).set_params(device="cuda", random_state=0).fit(X, Y)
    model.predict(X[:1])
    assert quick_meter.live_bytes > before
    del model
    assert quick_meter.live_bytes == before


def test_the_demo_uses_a_card_however_small_its_job(quick_meter, monkeypatch):
    smaller = partial(DeepForestClassifier, **SMALL, scanner=FEW_FERNS)
    monkeypatch.setattr(import_module("deepforest_gpu.cli.demo"), "DeepForestClassifier", smaller)
    result = CliRunner().invoke(app, ["demo"])
    assert result.exit_code == 0 and "cuda:0" in result.output
    assert quick_meter.launch_counts()["count_leaves"]


@pytest.mark.parametrize("deep", [DeepForestClassifier, DeepForestRegressor])
@pytest.mark.parametrize(
    ("X", "settings"),
    [
        ([own[: 20 + index % 9] for index, own in enumerate(SEQUENCES)], {"scanner": FEW_FERNS}),
        (NUMBERS[:, :36].reshape(60, 6, 6), {"scanner": FEW_FERNS}),
        (TEXT, SMALL),
    ],
    ids=["sequences", "images", "text"],
)
def test_the_default_members_equal_the_cpus(deep, X, settings, cupy):
    on_gpu, on_cpu = (
        deep(**settings, device=device, random_state=0).fit(X, Y) for device in ("cuda", "cpu")
    )
    np.testing.assert_array_equal(on_gpu.class_vectors(X), on_cpu.class_vectors(X))
    np.testing.assert_array_equal(on_gpu.predict(X), on_cpu.predict(X))
    np.testing.assert_array_equal(on_gpu.feature_importances_, on_cpu.feature_importances_)
    assert on_gpu.held_out_score_ == on_cpu.held_out_score_


@pytest.mark.parametrize("shape", [(36, 1), (6, 6)], ids=["sequences", "images"])
def test_no_class_vector_leaves_the_card_between_the_levels_of_a_scan(
    shape, quick_meter, monkeypatch
):
    y = np.arange(307) % 3  # a prime, which divides the size of any array that has all samples
    X, copies, fit = RNG.normal(size=(len(y), *shape)) + y[:, None, None] / 4, [], Level.fit

    def noting_fit(*given):
        level = fit(*given)
        copies.append(quick_meter.downloads.copy())
        return level

    monkeypatch.setattr(Level, "fit", noting_fit)
    settings = SMALL | {"max_levels": 3, "patience": 3, "scanner": FEW_FERNS}
    model = DeepForestClassifier(**settings, device="cuda", random_state=0).fit(X, y)
    assert len(model.level_scores_) == len(copies) == 3
    between = copies[-1][len(copies[0]) :]
    # They are sums for the vote, which are far smaller than one member's class vectors.
    assert all(size % len(X) for size in between) and max(between) < len(X) * 3 * 8 / 4
