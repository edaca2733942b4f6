"""A table with a row for each time step is read as recordings."""

import numpy as np
import pandas as pd
import pytest
from command_line import figure, fit, in_python, output, run

from deepforest_gpu import MultiGrainedScanner

pytestmark = pytest.mark.usefixtures("empty_folder")


@pytest.mark.parametrize("longest", [21, 30])
@pytest.mark.slow
def test_recordings_in_long_form_give_pythons_model(longest, rng):
    labels = np.tile(["slow", "fast"], 10)
    recordings = [
        np.sin(
            np.arange(rng.integers(20, longest))[:, None] * [1, 2] * (1 + index % 2) / 4
            + rng.random()
        )
        for index in range(20)
    ]
    parts = [
        pd.DataFrame(one, columns=["a", "b"]).assign(
            id=f"{index:03}", y=labels[index], at=pd.date_range("2024", periods=len(one), freq="s")
        )
        for index, one in enumerate(recordings)
    ]
    table = pd.concat(parts).sort_values("at", ascending=False, kind="stable")
    order = table["id"].unique().astype(int)
    table.to_csv("long.csv", index=False)
    assert "20 recordings with 2 channels" in fit("long.csv -t y --id id --time at").stdout
    ordered = [recordings[index] for index in order]
    wanted = in_python(scanner=MultiGrainedScanner(layout="TC")).fit(ordered, labels[order])
    found = output("predict model long.csv --probabilities")
    assert found["id"].tolist() == table["id"].unique().tolist()
    np.testing.assert_array_equal(found.iloc[:, 2:], wanted.predict_proba(ordered))
    assert figure(run("evaluate model long.csv").stdout, "  accuracy") == 1
    for bad, message in [
        (pd.concat([table, table[:1]]), "already has a row for this time"),
        (table.assign(y=["slip", *table["y"][1:]]), "can have only one"),
        (table.assign(note="x"), "--ignore for 'note'"),
    ]:
        bad.to_csv("long.csv", index=False)
        assert message in fit("long.csv -t y --id id --time at", 1).stderr


@pytest.mark.parametrize("options", ["--id id --time at", "--segment --ignore id --ignore at"])
@pytest.mark.slow
def test_a_target_that_varies_gives_a_prediction_for_each_row(options, rng):
    steps = np.arange(600)
    truth = np.array(["rest", "walk"])[steps // 50 % 2]
    table = pd.DataFrame({"id": steps // 300, "at": steps % 300, "y": truth})
    table["a"] = (truth == "walk") + rng.normal(0, 0.1, 600)
    table.loc[::3, "y"], table.loc[1::7, "y"] = None, "?"
    order = rng.permutation(600) if "--time" in options else steps
    table.iloc[order].to_csv("long.csv", index=False)
    assert "Learned 2 classes" in fit(f"long.csv -t y --unlabelled ? {options}").stdout
    found = output("predict model long.csv --probabilities --keep at")
    assert found["at"].tolist() == table["at"][order].tolist()
    assert (found["prediction"] == truth[order]).mean() > 0.95
    assert figure(run("evaluate model long.csv").stdout, "  accuracy") > 0.95
    assert "Labels each step" in run("inspect model").stdout
    assert "one target of classes" in fit(f"long.csv -t a {options}", 1).stderr
