import random
import re
import resource
import shutil
import time
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
from clusters import assert_same_model, quick_processes
from sklearn.base import clone
from sklearn.model_selection import KFold

from deepforest_gpu import (
    DeepForestClassifier,
    DeepForestRegressor,
    MultiGrainedScanner,
    load,
)
from deepforest_gpu.engines.cpu.forests import CpuTrainer
from deepforest_gpu.io.checkpoint_folder import open_checkpoint

RNG = np.random.default_rng(0)
X = RNG.normal(size=(300, 12))
Y = (X[:, 0] * X[:, 1] > 0).astype(int)
SCANNER = MultiGrainedScanner(windows=[3, 5], n_trees=6)
MODEL = DeepForestClassifier(scanner=SCANNER, n_trees=10, max_levels=3, patience=3, device="cpu")
MODEL.set_params(random_state=0, n_jobs=1)


def fit(folder, samples=X, y=Y, weights=None, **settings):
    return clone(MODEL).set_params(checkpoint=folder, **settings).fit(samples, y, weights)


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.fixture(scope="module")
def expected():
    return fit(None)


@pytest.fixture
def grown(monkeypatch):
    calls, grow = [], CpuTrainer._grow_forest
    monkeypatch.setattr(CpuTrainer, "_grow_forest", lambda *own: calls.append(1) or grow(*own))
    return calls


def test_only_what_is_missing_is_grown(tmp_path, expected, grown):
    assert_same_model(fit(tmp_path / "new" / "folder"), expected)
    files = sorted((tmp_path / "new" / "folder").glob("forest-*"))
    assert len(files) == len(grown) == 2 + 1 + 3 * 4  # grains, the trial's loser, and levels
    for path in files[-3:]:
        path.unlink()
    grown.clear()
    assert_same_model(fit(files[0].parent, n_jobs=2, memory_limit="1GB"), expected)
    assert len(grown) == 3


def test_a_fit_without_a_seed_resumes_with_the_one_it_had(tmp_path, grown):
    samples = RNG.normal(size=(3300, 3))  # enough to reserve some
    model = DeepForestRegressor(n_trees=5, max_levels=2, checkpoint=tmp_path, device="cpu")
    first = clone(model).fit(samples, samples[:, 0])
    grown.clear()
    assert_same_model(model.fit(samples, samples[:, 0]), first)
    assert not grown


@pytest.mark.slow
def test_a_fit_killed_at_random_moments_resumes_to_the_same_model(tmp_path, expected):
    processes, chance = quick_processes(), random.Random(0)
    n_killed = 0
    for n_files in range(2, 16, 2):
        process = processes.Process(target=fit, args=(tmp_path,))
        process.start()
        while process.is_alive() and len(list(tmp_path.iterdir())) < n_files:
            time.sleep(0.0002)
        time.sleep(chance.random() * 0.005)
        process.kill()
        process.join()
        n_killed += process.exitcode == -9
    assert n_killed > 2
    assert_same_model(fit(tmp_path), expected)
    assert not list(tmp_path.glob(".*"))


@pytest.mark.slow
def test_a_full_disk_keeps_what_was_saved(tmp_path, expected):
    fit(tmp_path / "work").save(tmp_path / "model")
    for path in sorted((tmp_path / "work").glob("forest-*"))[5:]:
        path.unlink()
    before, limits = contents(tmp_path / "work"), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (500, limits[1]))
    try:
        with pytest.raises(OSError, match=r"forest-0006.* could not be written.*too large"):
            fit(tmp_path / "work")
        with pytest.raises(OSError, match="model could not be written"):
            expected.save(tmp_path / "model")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert contents(tmp_path / "work") == before
    assert_same_model(load(tmp_path / "model"), expected)
    assert_same_model(fit(tmp_path / "work"), expected)


def test_a_folder_of_another_fit_is_refused_and_left_alone(tmp_path):
    fit(tmp_path)
    (tmp_path / ".0.draft").touch()
    before, nudged = contents(tmp_path), X.copy()
    nudged[7, 3] += 1e-9
    others = {
        "X": {"samples": nudged},
        "y": {"y": 1 - Y},
        "weights": {"weights": np.arange(300.0)},
        "n_trees": {"n_trees": 11},
        "random_state": {"random_state": 1},
        "scanner__n_trees": {"scanner__n_trees": 3},
        "cv, folds": {"cv": KFold(5)},
    }
    for name, other in others.items():
        with pytest.raises(ValueError, match=f"differs in {name}\\."):
            fit(tmp_path, **other)
    assert contents(tmp_path) == before


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("notes.txt", "mine", "other files"),
        ("checkpoint.json", "{", "damaged"),
        ("checkpoint.json", '{"format": "deepforest-gpu checkpoint", "version": 99}', "Upgrade"),
    ],
)
def test_other_folders_are_refused(tmp_path, name, text, message):
    (tmp_path / name).write_text(text)
    with pytest.raises(ValueError, match=message):
        fit(tmp_path)
    with pytest.raises(ValueError, match="is a file"):
        fit(tmp_path / name)
    assert contents(tmp_path) == {name: text.encode()}


def test_a_damaged_forest_is_grown_again(tmp_path, expected):
    fit(tmp_path)
    path = tmp_path / "forest-0009.safetensors"
    path.write_bytes(path.read_bytes()[:-9])
    with pytest.warns(UserWarning, match="forest-0009"):
        assert_same_model(fit(tmp_path), expected)


def fit_when_told(folder, y, start, results):
    start.wait()
    try:
        fit(folder, y=y)
        results.put((True, y))
    except ValueError as error:
        results.put((False, str(error)))


@pytest.mark.slow
def test_of_two_fits_that_start_at_once_only_one_gets_the_folder(tmp_path):
    processes = quick_processes()
    for attempt in range(4):
        folder, start, results = tmp_path / str(attempt), processes.Barrier(2), processes.Queue()
        for y in (Y, 1 - Y):
            processes.Process(target=fit_when_told, args=(folder, y, start, results)).start()
        outcomes = dict(results.get(timeout=120) for _ in range(2))
        assert re.search("Another fit is using|differs in y", outcomes[False])
        assert_same_model(fit(folder, y=outcomes[True]), fit(None, y=outcomes[True]))


def test_a_folder_in_use_is_refused_and_then_free_again(tmp_path, expected):
    with open_checkpoint(tmp_path), pytest.raises(ValueError, match="Another fit is using"):
        fit(tmp_path)
    assert_same_model(fit(tmp_path), expected)


@pytest.mark.slow
def test_a_forest_of_other_data_is_not_used(tmp_path, expected):
    fit(tmp_path / "ours")
    fit(tmp_path / "other", y=1 - Y)
    shutil.copy(tmp_path / "other" / "forest-0004.safetensors", tmp_path / "ours")
    with pytest.warns(UserWarning, match="forest-0004.*of another fit"):
        assert_same_model(fit(tmp_path / "ours"), expected)


def test_a_later_releases_defaults_arguments_and_class_names_do_not_matter(tmp_path, grown):
    @dataclass(kw_only=True, eq=False, repr=False)
    class Later(DeepForestClassifier):
        tol: float = 0.5
        novelty: int = 0

    settings = MODEL.get_params(deep=False) | {"checkpoint": tmp_path}
    fit(tmp_path)
    grown.clear()
    Later(**settings).fit(X, Y)
    assert not grown
    del settings["tol"]
    with pytest.raises(ValueError, match=r"differs in novelty, tol\."):
        Later(**settings, novelty=1).fit(X, Y)


@pytest.mark.parametrize("kind", ["table", "signals"])
def test_a_fit_goes_on_by_its_own_plan_and_encoders(tmp_path, kind, monkeypatch):
    samples = X.reshape(300, 1, 12) if kind == "signals" else X.round()
    settings = {"categorical_features": [0, 1]} if kind == "table" else {}
    scanner = MultiGrainedScanner(n_ferns=9, encoding="both", n_trees=3) if settings == {} else None
    model = DeepForestRegressor(scanner=scanner, n_trees=5, checkpoint=tmp_path, **settings)
    first = clone(model).fit(samples, X[:, 0] + Y)
    sorted(tmp_path.glob("forest-*"))[-1].unlink()
    changes = {"tables.PRIOR_ROWS": 2, "tables.MIN_MIXED_SAMPLES": 999, "tables.SLOW_RATE": 0.3}
    changes |= {"scans.SEQUENCE_TAPS": 3, "scans.SINGLE_TAP_SHARES": (1, 1)}
    changes |= {"scans.SEQUENCE_CELLS": 2, "scans.WINDOWS_PER_LEAF": 9}
    for name, value in changes.items():
        monkeypatch.setattr(f"deepforest_gpu.defaults.{name}", value)
    assert_same_model(model.fit(samples, X[:, 0] + Y), first)


def test_a_folder_without_members_can_serve_another_fit(tmp_path, expected):
    with pytest.raises(MemoryError):
        fit(tmp_path, n_trees=50, memory_limit=1000)
    assert_same_model(fit(tmp_path), expected)


def test_other_text_is_not_taken_for_missing_values(tmp_path):
    frame = pd.DataFrame({"size": X[:, 0], "town": np.where(Y, "Bath", None)})
    fit(tmp_path, frame, scanner=None, forests=["extra"])
    with pytest.raises(ValueError, match="differs in X"), pytest.warns(UserWarning, match="Cork"):
        fit(tmp_path, frame.fillna("Cork"), scanner=None, forests=["extra"])


@pytest.mark.parametrize("name", ["plan", "window-bins", "folds"])
@pytest.mark.slow
def test_any_damaged_file_is_made_again(tmp_path, name, expected):
    fit(tmp_path)
    (tmp_path / f"{name}.safetensors").write_bytes(b"damaged")
    with pytest.warns(UserWarning, match=name):
        assert_same_model(fit(tmp_path), expected)


def test_a_fit_goes_on_with_the_folds_that_its_splitter_drew(tmp_path, grown):
    first = fit(tmp_path, cv=KFold(3, shuffle=True))
    grown.clear()
    assert_same_model(fit(tmp_path, cv=KFold(3, shuffle=True)), first)
    assert not grown
