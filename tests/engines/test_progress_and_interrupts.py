"""Progress bars, Ctrl-C, and the limits on size."""

import io
import itertools
import re
import signal
import sys
from functools import partial

import numpy as np
import pytest
import tqdm

from deepforest_gpu import (
    DeepForestClassifier,
    DeepForestRegressor,
    ForestClassifier,
    ForestRegressor,
    MultiGrainedScanner,
    load,
)
from deepforest_gpu.engines import progress
from deepforest_gpu.io import model_file

RNG = np.random.default_rng(0)
IMAGES, Y = RNG.random((60, 6, 6)), np.arange(60) % 2


class Terminal(io.StringIO):
    def isatty(self):
        return True


@pytest.mark.parametrize(
    ("verbose", "stream", "long_seconds", "shown"),
    [
        (None, Terminal, 0, True),
        (None, Terminal, 1e9, False),
        (None, io.StringIO, 0, False),
        (True, io.StringIO, 1e9, True),
        (False, Terminal, 0, False),
    ],
)
def test_a_bar_shows_on_long_work_that_is_watched(
    verbose, stream, long_seconds, shown, monkeypatch
):
    monkeypatch.setattr(sys, "stderr", stream())
    monkeypatch.setattr(progress, "LONG_SECONDS", long_seconds)
    DeepForestClassifier(n_trees=5, max_levels=1, verbose=verbose).fit(IMAGES, Y)
    written = sys.stderr.getvalue()
    assert "Growing level 1" in written if shown else not written


def test_a_bar_that_tqdm_disables_stays_silent(monkeypatch, capsys):
    monkeypatch.setattr(tqdm, "tqdm", partial(tqdm.tqdm, disable=True))  # as TQDM_DISABLE does
    assert ForestClassifier(n_estimators=2, verbose=True).fit(IMAGES[:, 0], Y).n_features_in_ == 6
    assert not capsys.readouterr().err


def test_the_bar_follows_each_stage_from_its_start(monkeypatch):
    monkeypatch.setattr(sys, "stderr", io.StringIO())
    monkeypatch.setattr("tqdm.std.time", itertools.count().__next__)  # each step seems long
    bar = progress.Progress(True)
    for stage in "AB":
        list(bar.steps(stage, range(3)))
    bar.close()
    shown = dict.fromkeys(re.findall(r"(\w): +(\d+)%", sys.stderr.getvalue()))
    assert list(shown) == [(stage, share) for stage in "AB" for share in ("0", "33", "67", "100")]


@pytest.mark.parametrize(
    "model", [ForestRegressor(n_estimators=10**5), DeepForestClassifier(n_trees=10**5)]
)
def test_an_interrupt_from_within_the_trees_leaves_a_model_that_fits_again(model, monkeypatch):
    """These fits would take many minutes, so only a prompt stop lets the test end."""
    shares = []

    def interrupt_in_mid_forest(self, share):
        if 0 < share < 1:
            shares.append(share)
            signal.raise_signal(signal.SIGINT)

    X = RNG.random((20_000, 8))
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(progress.Progress, "report", interrupt_in_mid_forest)
        model.set_params(device="cpu").fit(X, X[:, 0] + RNG.random(20_000) > 1)
    assert len(shares) == 1 and shares[0] < 0.1 and not hasattr(model, "n_features_in_")
    few = {"n_trees": 5} if hasattr(model, "n_trees") else {"n_estimators": 5}
    assert model.set_params(**few).fit(X[:200], X[:200, 0] > 0.5).score(X, X[:, 0] > 0.5) > 0.9


def nothing(*shape):
    return np.broadcast_to(np.uint8(0), shape)


@pytest.mark.parametrize(
    ("model", "X", "y", "message"),
    [
        (
            ForestClassifier(),
            nothing(2**30 + 1, 2),
            nothing(2**30 + 1),
            "samples, and the limit is 1,073,741,824",
        ),
        (ForestClassifier(), nothing(2, 2**22 + 1), [0, 1], "features, and the limit is 4,194,304"),
        (DeepForestRegressor(), nothing(2, 2**22), [0, 1], "features and vector entries"),
        (DeepForestClassifier(), nothing(2, 2**16, 2**16), [0, 1], "values in a sample"),
        (
            ForestClassifier(),
            nothing(2**18, 1),
            np.arange(2**18) // 4,
            "classes, and the limit is 65,535",
        ),
        (ForestRegressor(), nothing(2, 1), nothing(2, 4097), "targets, and the limit is 4,096"),
        (
            ForestClassifier(n_estimators=10**9),
            nothing(2, 1),
            [0, 1],
            "n_estimators, and the limit",
        ),
        (DeepForestClassifier(n_trees=10**9), nothing(2, 1), [0, 1], "n_trees, and the limit"),
        (MultiGrainedScanner(padding=10**6), IMAGES, Y, "values in a padded sample"),
    ],
)
def test_input_past_a_limit_is_refused_by_name(model, X, y, message):
    with pytest.raises(ValueError, match=message):
        model.fit(X, y)


def test_a_model_past_the_limit_is_neither_saved_nor_loaded(tmp_path, monkeypatch):
    model = ForestClassifier().fit(IMAGES[:, 0], Y)
    model.save(tmp_path / "model")
    monkeypatch.setattr(model_file, "MAX_FILE_BYTES", 1000)
    for act in (model.save, load):
        with pytest.raises(ValueError, match="the limit is 1,000"):
            act(tmp_path / "model")


@pytest.mark.slow
def test_a_thousand_classes_work(tmp_path):
    centres, y = RNG.normal(size=(1000, 8)), np.arange(6000) % 1000
    X = centres[y] + 0.05 * RNG.normal(size=(6000, 8))
    model = DeepForestClassifier(
        forests=["random", "extra"], n_trees=10, max_levels=2, random_state=0
    )
    model.fit(X[:5000], y[:5000]).save(tmp_path / "model")
    assert load(tmp_path / "model").score(X[5000:], y[5000:]) > 0.95
