"""Forests on windows, and a scanner that is fitted alone, on samples that peers have split."""

import logging

import dask.array as da
import numpy as np
import pytest
from clusters import assert_alike, assert_same_model
from peers import fit_on_peers
from sklearn.base import clone

from deepforest_gpu import DeepForestClassifier, DeepForestRegressor, MultiGrainedScanner, defaults
from deepforest_gpu.encoders.scan.window_forests import WindowForests

RNG, N = np.random.default_rng(0), 48
LABELS = np.arange(N) * 3 // N  # in order, so that most peers never see some class
IMAGES = RNG.normal(size=(N, 7, 6, 2)) + 2 * LABELS[:, None, None, None]
SEQUENCES = IMAGES.reshape(N, -1)[:, :30]
PADDED = np.where(np.arange(30) < RNG.integers(20, 31, (N, 1)), SEQUENCES, np.nan)
WEIGHTS = RNG.integers(3, size=N)
RUN = {"device": "cpu", "n_jobs": 1, "random_state": 0}
SMALL = RUN | {"n_trees": 3, "cv": 3, "max_levels": 2, "forests": ["extra"]}
# The smaller window has less padding, and so does not start at a sample's first code.
GRAINS = {"windows": [2, 5], "padding": "same", "slopes": True, "n_trees": 4, "cv": 2}
SCANNER = MultiGrainedScanner(**GRAINS)
BOTH = MultiGrainedScanner(**GRAINS, encoding="both", n_ferns=8)
FITS = {
    "images": (DeepForestClassifier(**SMALL, scanner=SCANNER), IMAGES, {"sample_weight": WEIGHTS}),
    "cycle": (DeepForestRegressor(**SMALL, scanner=SCANNER, grains="cycle"), SEQUENCES, {}),
    "both": (DeepForestClassifier(**SMALL, scanner=BOTH), PADDED, {"groups": np.arange(N) // 2}),
}


def in_partitions(X):
    return da.from_array(X, ((7, 0, 30, 1, 10), *X.shape[1:]))


@pytest.fixture
def n_padded(monkeypatch):
    """Lists how many samples each call has binned and padded."""

    def noting(model, engine, X):
        counts.append(len(X))
        return pad(model, engine, X)

    pad, counts = WindowForests.pad, []
    monkeypatch.setattr(WindowForests, "pad", noting)
    return counts


@pytest.mark.parametrize("name", FITS)
def test_each_peer_scans_its_own_samples_for_the_model_of_one_machine(name, n_padded):
    model, X, keywords = FITS[name]
    expected = clone(model).fit(X, LABELS, **keywords)
    for size, samples in (2, X), (3, in_partitions(X)):
        n_padded.clear()
        assert_alike(fit_on_peers(size, clone(model), samples, LABELS, **keywords), expected)
        assert 0 < max(n_padded) <= N / size + 4


def test_gpus_gather_the_samples_under_the_windows(fake_driver, cupy):
    model, X, _ = FITS["images"]
    model = clone(model).set_params(max_levels=1, scanner__slopes=False, scanner__n_trees=2)
    expected = clone(model).fit(X, LABELS)
    assert_alike(fit_on_peers(2, model.set_params(device="cuda"), X, LABELS), expected)


@pytest.mark.parametrize(
    ("settings", "arguments"),
    [(GRAINS, (LABELS,)), (GRAINS, (LABELS, WEIGHTS)), ({"n_ferns": 8}, ())],
)
def test_a_scanner_alone_gives_the_features_of_one_machine(settings, arguments, caplog):
    expected = (here := MultiGrainedScanner(**settings, **RUN)).fit_transform(IMAGES, *arguments)
    for size, X in (2, IMAGES), (3, in_partitions(IMAGES)):
        scanner = clone(here)
        scanner.fit = scanner.fit_transform
        np.testing.assert_array_equal(fit_on_peers(size, scanner, X, *arguments), expected)
        assert_same_model(scanner, here)
    assert "cannot split" not in caplog.text


def test_with_little_room_the_windows_are_of_samples_from_all_partitions(caplog, monkeypatch):
    def with_little_room(engine, peers):
        engine.free_host_bytes = lambda: 1

    monkeypatch.setattr(defaults.clusters, "MIN_SAMPLED_ROWS", 16)
    with caplog.at_level(logging.WARNING):
        model = fit_on_peers(3, clone(FITS["images"][0]), IMAGES, LABELS, prepare=with_little_room)
    assert "room for the trees of 16 of the 48 rows" in caplog.text
    assert model.score(IMAGES, LABELS) > 0.9  # a tree of one partition would know one class
