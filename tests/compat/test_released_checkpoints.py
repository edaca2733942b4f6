"""A checkpoint of any release goes on with its finished members, whatever the defaults become."""

import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
from finished_fits import FINISHED, outputs
from saved_models import CASES, CHECKPOINTED, checkpointed_fit
from sklearn.base import clone
from test_released import FILES, assert_recorded_outputs, released

from deepforest_gpu import defaults
from deepforest_gpu.core.trees import ForestSpec
from deepforest_gpu.engines.cpu.forests import CpuTrainer
from deepforest_gpu.estimators.params import deep_forest


@pytest.fixture
def trained(monkeypatch):
    """Lists the members that are fitted, and not read. Forests for quantiles are no members."""
    members, grow, run = [], CpuTrainer.grow, CpuTrainer.run

    def listing(train):
        def listed(trainer, wanted):
            members.extend(
                one for one in wanted if int.from_bytes(b"quantiles") != one.seed.path[0]
            )
            return train(trainer, wanted)

        return listed

    monkeypatch.setattr(CpuTrainer, "grow", listing(grow))
    monkeypatch.setattr(CpuTrainer, "run", listing(run))
    return members


def change_the_members(monkeypatch):
    """As a later release might: other forests, fewer boosters, no pilot fit and no pruning."""
    small = ForestSpec("random", 6, max_depth=3)
    boosters = defaults.tables.table_boosters
    monkeypatch.setattr(
        defaults.tables, "table_forests", lambda *_: [replace(small, kind="extra"), small]
    )
    monkeypatch.setattr(defaults.forests, "level_forests", lambda *_: ([small] * 5, []))
    monkeypatch.setattr(defaults.tables, "table_boosters", lambda *given: boosters(*given)[1:2])
    for name, value in {"MIN_SHARE": 0, "REGROWN_SHARE": 2, "SLOW_RATE": 0.2}.items():
        monkeypatch.setattr(defaults.tables, name, value)


def change_the_encoders(monkeypatch):
    changes = {"tables.PRIOR_ROWS": 2, "tables.STATISTIC_FOLDS": 3, "tables.MIN_CATEGORIES": 99}
    changes |= {"scans.SEQUENCE_TAPS": 5, "scans.SEQUENCE_WINDOWS": (3, 9)}
    changes |= {"scans.SEQUENCE_CELLS": 2, "forests.RESERVED_FRACTION": 1 / 8}
    for name, value in changes.items():
        monkeypatch.setattr(f"deepforest_gpu.defaults.{name}", value)


def members_in(folder):
    return {path.name: path.read_bytes() for path in folder.glob("forest-*")}


@released("*/finished_*/")
@pytest.mark.parametrize("later", [False, True], ids=["today", "later defaults"])
@pytest.mark.filterwarnings("ignore:y holds")
@pytest.mark.slow
def test_a_finished_checkpoint_gives_its_model(path, later, tmp_path, trained, monkeypatch):
    model, X, y = FINISHED[path.name.removeprefix("finished_")]
    folder, expected = shutil.copytree(path, tmp_path / "work"), path.with_suffix(".json")
    if later:
        change_the_members(monkeypatch)
    for _ in range(2):
        found = outputs(clone(model).set_params(checkpoint=folder).fit(X, y), X)
        for name, values in json.loads(expected.read_text()).items():
            # The optimiser of a vote's weights may stop elsewhere.
            np.testing.assert_allclose(found[name], values, rtol=1e-3, atol=1e-6, err_msg=name)
        assert not trained
        change_the_encoders(monkeypatch)  # the folder now holds its own


@released("release_2/finished_table/")
def test_an_older_checkpoint_of_curves_stays_a_table(path, tmp_path, trained, monkeypatch):
    monkeypatch.setattr(deep_forest, "columns_beside_curve", lambda _: [])
    model, X, y = FINISHED["table"]
    model = clone(model).set_params(checkpoint=shutil.copytree(path, tmp_path / "work"))
    assert model.fit(X, y).scanner_ is None and not trained


@released("*/unfinished_*/")
@pytest.mark.parametrize("later", [False, True], ids=["today", "later defaults"])
@pytest.mark.slow
def test_an_unfinished_checkpoint_keeps_its_members(path, later, tmp_path, trained, monkeypatch):
    model, X, answers = CHECKPOINTED[path.name.removeprefix("unfinished_")]
    folder, old = shutil.copytree(path, tmp_path / "work"), members_in(path)
    if later:
        change_the_members(monkeypatch)
    first = clone(model).set_params(checkpoint=folder).fit(X, *answers)
    assert old.items() < members_in(folder).items()
    assert len(trained) == len(members_in(folder)) - len(old)
    if (path / "plan.safetensors").exists():
        assert_recorded_outputs(first, X, path)
    trained.clear()
    change_the_members(monkeypatch)
    change_the_encoders(monkeypatch)
    again = clone(model).set_params(checkpoint=folder).fit(X, *answers)
    np.testing.assert_array_equal(again.class_vectors(X), first.class_vectors(X))
    assert not trained


def test_an_older_folder_of_another_fit_is_refused(tmp_path):
    model, X, y = FINISHED["table"]
    for release in ("release_1", "release_2"):
        folder = shutil.copytree(FILES / release / "finished_table", tmp_path / release)
        with pytest.raises(ValueError, match=r"differs in n_trees, y\."):
            clone(model).set_params(checkpoint=folder, n_trees=9).fit(X, 1 - y)


def test_the_first_checkpoint_gives_its_recorded_outputs(tmp_path, trained):
    folder = shutil.copytree(FILES / "checkpoint_1", tmp_path / "work")
    expected = FILES / "format_1" / "deep_classifier"
    assert_recorded_outputs(checkpointed_fit(folder), CASES["deep_classifier"][1], expected)
    assert not trained
