"""Peers scan their own samples, and fit the model of one machine."""

import pickle
import threading
from collections import Counter

import dask.array as da
import numpy as np
import pytest
from clusters import assert_alike
from emulator.cpu_twins import twins
from peers import fit_on_peers
from scipy.ndimage import gaussian_filter
from sklearn.base import clone

from deepforest_gpu import DeepForestClassifier, DeepForestRegressor, MultiGrainedScanner, defaults
from deepforest_gpu.cascade.members.linear import block_columns, blockwise, ridge
from deepforest_gpu.core.data import Partitioned
from deepforest_gpu.encoders.scan import leaf_counts
from deepforest_gpu.encoders.scan.signals import SignalQuantizer

RNG, N = np.random.default_rng(0), 72
LABELS = np.arange(N) * 3 // N  # in order, so that most peers never see some class
WEIGHTS = RNG.integers(4, size=N)
SMALL = {"n_trees": 3, "cv": 3, "max_levels": 1, "device": "cpu", "n_jobs": 1, "random_state": 0}
SCAN = SMALL | {"scanner": MultiGrainedScanner(n_ferns=8)}


def tones(length):
    pitches = np.array([0.3, 0.5, 1.1])[LABELS, None] * RNG.uniform(0.95, 1.05, (N, 1))
    waves = np.sin(pitches * np.arange(length) + RNG.uniform(0, 6, (N, 1)))
    return (waves + RNG.normal(0, 0.2, waves.shape)).astype(np.float32)


def images_either_way_round():
    shapes = gaussian_filter(RNG.normal(size=(3, 12, 12)), (0, 1, 1))
    images = 100 + 70 * shapes[LABELS] + 12 * RNG.normal(size=(N, 12, 12))
    return np.where(RNG.random((N, 1, 1)) < 0.5, images[:, :, ::-1], images)


SHORT, IMAGES = tones(40), images_either_way_round()
PADDED = np.where(
    np.arange(40) < 40 - LABELS[:, None] * RNG.integers(9, size=(N, 1)), SHORT, np.nan
)
FITS = {
    "sequences": (DeepForestClassifier(**SCAN), SHORT, {"sample_weight": WEIGHTS}),
    "unequal lengths": (DeepForestRegressor(**SCAN), PADDED, {}),
    "images": (DeepForestClassifier(**SCAN), IMAGES, {}),
    "sounds": (DeepForestClassifier(**SCAN), tones(1000), {}),
    "static columns": (DeepForestClassifier(**SCAN, static_features=[0, 7]), SHORT, {}),
    "time limit": (DeepForestClassifier(**SCAN, time_limit=1e5), IMAGES, {}),
    "curves": (DeepForestRegressor(**SMALL), gaussian_filter(SHORT, (0, 3)), {}),
}


@pytest.fixture(autouse=True)
def small_samples(monkeypatch):
    monkeypatch.setattr(leaf_counts, "DRAWN_SAMPLES", 8)
    monkeypatch.setattr(defaults.images, "PILOT_IMAGES", 60)
    monkeypatch.setattr(defaults.scans, "SEQUENCE_FERNS", (32, 32))


def in_partitions(X):
    return da.from_array(X, ((7, 0, 40, 1, 24), *X.shape[1:]))


@pytest.mark.parametrize("name", FITS)
def test_any_number_of_peers_fits_the_scan_of_one_machine(name):
    model, X, keywords = FITS[name]
    expected = clone(model).fit(X, LABELS, **keywords)
    scanner = expected._model.encoder.scanner
    assert scanner.stages.mirrored == (X is IMAGES)
    assert bool(scanner.spectrogram) == (name == "sounds")
    assert_alike(fit_on_peers(2, clone(model), X, LABELS, **keywords), expected)
    assert_alike(fit_on_peers(3, clone(model), in_partitions(X), LABELS, **keywords), expected)


@pytest.fixture
def counted_widths(monkeypatch):
    """Makes the ridge descend, and lists the widths of the peers that count a share of ferns."""

    def noting(columns, *arguments):
        start(columns, *arguments)
        widths.append(columns.width)

    start, widths = block_columns.CountedColumns.__init__, []
    monkeypatch.setattr(block_columns.CountedColumns, "__init__", noting)
    monkeypatch.setattr(ridge, "MAX_EXACT", 32)
    monkeypatch.setattr(blockwise, "BLOCK_ROWS", 8)  # so that some peers have no row of a block
    monkeypatch.setattr(blockwise, "MAX_PASSES", 1)
    return widths


def with_ferns(name, n_ferns):
    model, X, _ = FITS[name]
    return clone(model).set_params(scanner=MultiGrainedScanner(n_ferns=n_ferns)), X


@pytest.mark.parametrize(
    ("name", "n_ferns", "are_shared"),
    [
        ("images", 8, False),
        ("images", 25, True),
        ("sequences", 50, True),
        ("unequal lengths", 50, False),
    ],
)
def test_peers_descend_as_one_machine_does(name, n_ferns, are_shared, counted_widths):
    model, X = with_ferns(name, n_ferns)
    assert_alike(fit_on_peers(3, clone(model), X, LABELS), clone(model).fit(X, LABELS))
    assert len(counted_widths) == 3 * are_shared
    assert not are_shared or max(counted_widths) < 1.2 * min(counted_widths)


def test_gpus_share_out_the_ferns_too(fake_driver, cupy, machine, counted_widths):
    (model, X), machine.twins = with_ferns("images", 16), twins()
    expected = clone(model).fit(X, LABELS)
    assert_alike(fit_on_peers(2, model.set_params(device="cuda"), X, LABELS), expected)
    assert len(counted_widths) == 2


def test_peers_that_share_out_the_ferns_send_samples_and_no_counts(counted_widths, monkeypatch):
    def noting(columns, block):
        peers = columns._design.shard.peers
        before, read = peers.n_bytes_sent, gathered(columns, block)
        n_bytes[peers.rank] += peers.n_bytes_sent - before
        n_rows[peers.rank] += len(columns._design.shard.local(block))
        widths.append(2 * 2 * 12 * 12 + read.responses.shape[1])  # two planes of int16
        return read

    gathered, n_bytes, n_rows, widths = block_columns.CountedColumns._gathered, [0, 0], [0, 0], []
    monkeypatch.setattr(block_columns.CountedColumns, "_gathered", noting)
    fit_on_peers(2, *with_ferns("images", 64), LABELS)
    assert np.divide(n_bytes, n_rows) == pytest.approx(widths[0], rel=0.1)
    assert widths[0] < counted_widths[0] / 2


@pytest.mark.parametrize("name", ["sounds", "time limit"])
def test_only_a_few_samples_leave_their_partitions(name, monkeypatch):
    def noting(X, own):
        own = list(own)
        n_bytes.append(len(pickle.dumps(own)))
        return shared(X, iter(own))

    shared, n_bytes = Partitioned.shared, []
    monkeypatch.setattr(Partitioned, "shared", noting)
    monkeypatch.setattr(defaults.sound, "PILOT_SAMPLES", 16)
    model, X, _ = FITS[name]
    fit_on_peers(2, clone(model), X, LABELS)
    assert max(n_bytes) < X.nbytes / 2 / 2


@pytest.mark.parametrize("name", ["images", "sounds"])
def test_each_gpu_scans_its_own_partitions(name, fake_driver, cupy, machine, monkeypatch):
    def noting(quantizer, engine, layout, size, X):
        n_scanned[threading.get_ident(), engine.device] += len(X)
        return transform(quantizer, engine, layout, size, X)

    (model, X, _), machine.twins = FITS[name], twins()
    expected = clone(model).fit(X, LABELS)
    transform, n_scanned = SignalQuantizer.transform, Counter()
    monkeypatch.setattr(SignalQuantizer, "transform", noting)
    on_gpus = clone(model).set_params(device="cuda")
    assert_alike(fit_on_peers(2, on_gpus, in_partitions(X), LABELS), expected)
    assert [device for _, device in n_scanned] == ["cuda:0"] * 2
