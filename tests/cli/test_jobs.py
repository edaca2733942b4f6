"""Whole jobs at the command line: scores, explanations, images, recordings, and messages."""

import io
import re
import signal
import subprocess
import sys
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from sklearn import metrics
from sklearn.model_selection import TimeSeriesSplit
from typer.testing import CliRunner

from deepforest_gpu import BoostingRegressor, DeepForestClassifier, MultiGrainedScanner, load
from deepforest_gpu.cli import app
from deepforest_gpu.cli.flags import with_flags

SMALL = "--trees 6 --max-levels 1 --seed 0 --device cpu"
RNG = np.random.default_rng(0)
TABLE = pd.DataFrame({"size": RNG.normal(size=200).round(2), "town": RNG.choice(list("abcd"), 200)})
AMOUNTS = (TABLE["size"] + (TABLE["town"] == "a") + RNG.normal(size=200) / 2).round(2)
LABELS = np.array(["low", "mid", "top"])[np.digitize(AMOUNTS, [0, 1])]


def run(line, code=0):
    result = CliRunner().invoke(app, line, catch_exceptions=False)
    assert result.exit_code == code, result.output
    return result


def fit(line, code=0):
    return run(f"fit {line} -o model {SMALL}", code)


def output(line):
    return pd.read_csv(
        io.StringIO(run(line).stdout), float_precision="round_trip", dtype={"id": str}
    )


def figure(text, name):
    return float(re.search(rf"{name}[^\d\n]*?([-\d.]+)$", text, re.MULTILINE)[1])


def in_python(**settings):
    return DeepForestClassifier(n_trees=6, max_levels=1, random_state=0, device="cpu", **settings)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    TABLE.assign(y=LABELS)[:120].to_csv("train.csv", index=False)
    TABLE.assign(y=LABELS, id=[f"{row:03}" for row in range(200)])[120:].to_csv(
        "test.csv", index=False
    )


def test_fit_and_evaluate_print_scikit_learns_figures():
    report, model = fit("train.csv -t y").stdout, load("model")
    assert figure(report, "Held-out accuracy") == pytest.approx(model.held_out_score_, abs=1e-4)
    text, truth = run("evaluate model test.csv").stdout, LABELS[120:]
    predicted, proba = model.predict(TABLE[120:]), model.predict_proba(TABLE[120:])
    for name, wanted in {
        "  accuracy": metrics.accuracy_score(truth, predicted),
        "balanced accuracy": metrics.balanced_accuracy_score(truth, predicted),
        "macro F1": metrics.f1_score(truth, predicted, average="macro"),
        "log loss": metrics.log_loss(truth, proba),
        "ROC AUC": metrics.roc_auc_score(truth, proba, multi_class="ovr"),
    }.items():
        assert figure(text, name) == pytest.approx(wanted, abs=1e-4)
    confusions = [list(map(int, line.split()[1:])) for line in text.splitlines()[-3:]]
    assert confusions == metrics.confusion_matrix(truth, predicted).tolist()


def test_evaluate_matches_labels_by_value_and_names_new_ones():
    in_python().fit(TABLE, (AMOUNTS > 0).to_numpy()).save("model")
    TABLE.assign(y=np.where(AMOUNTS > 0, "1.0", "FALSE")).to_csv("test.csv", index=False)
    assert "Name it with --target" in run("evaluate model test.csv", 1).stderr
    wanted = load("model").score(TABLE, AMOUNTS > 0)
    assert figure(run("evaluate model test.csv -t y").stdout, "  accuracy") == pytest.approx(wanted)
    assert "classes are 'False', 'True'" in run("evaluate model test.csv -t town", 1).stderr
    TABLE.assign(y=np.where(AMOUNTS > 0, "true", "unsure")).to_csv("test.csv", index=False)
    assert "never saw the label 'unsure'" in run("evaluate model test.csv -t y").stderr


def test_evaluate_scores_targets_and_several_labels():
    TABLE.assign(y=AMOUNTS, a=AMOUNTS > 0, b=(AMOUNTS > 1) * 1).to_csv("all.csv", index=False)
    assert "Held-out R²" in fit("all.csv -t y --ignore a --ignore b").stdout
    text, model = run("evaluate model all.csv").stdout, load("model")
    assert figure(text, "R²") == pytest.approx(model.score(TABLE, AMOUNTS), abs=1e-4)
    assert 0.85 < figure(text, "% interval") <= 1
    BoostingRegressor(n_estimators=5).fit(TABLE, AMOUNTS).save("model")
    wanted = np.abs(output("predict model all.csv")["prediction"] - AMOUNTS).mean()
    assert figure(run("evaluate model all.csv -t y").stdout, "MAE") == pytest.approx(wanted, 1e-4)
    fit("all.csv -t a -t b --ignore y --task classification")
    found, truth = output("predict model all.csv --probabilities"), np.c_[AMOUNTS > 0, AMOUNTS > 1]
    assert list(found) == ["prediction_a", "prediction_b", "probability_a", "probability_b"]
    wanted = metrics.average_precision_score(truth, found.iloc[:, 2:])
    assert figure(run("evaluate model all.csv").stdout, "average precision") == pytest.approx(
        wanted, abs=1e-4
    )


def test_explanations_add_up_and_columns_are_kept_as_text():
    fit("train.csv -t y")
    predicted = output("predict model test.csv --probabilities --keep id --keep town")
    assert list(predicted)[:3] == ["id", "town", "prediction"] and predicted["id"][0] == "120"
    found = output("explain model test.csv --keep id")
    assert list(found) == [
        "id",
        "class",
        "probability",
        "base",
        "contribution_size",
        "contribution_town",
    ]
    assert found["class"].equals(predicted["prediction"])
    np.testing.assert_allclose(found.iloc[:, 3:].sum(axis=1), predicted.iloc[:, 3:].max(axis=1))
    one = output("explain model test.csv --class mid --row 3 --keep id --plot why.png")
    assert one["id"].tolist() == ["122"] and Image.open("why.png").width > 100
    assert one["probability"][0] == pytest.approx(predicted["probability_mid"][2])
    assert "has 'low', 'mid', 'top'" in run("explain model test.csv --class high", 1).stderr
    Path("new.csv").write_text("size,town,id,prediction\n1,a,=1+1,x\n2,b,,x\n")
    assert run("predict model new.csv --keep id").stdout.split()[1:] == ["'=1+1,top", ",top"]
    assert "own column 'prediction'" in run("predict model new.csv --keep prediction", 1).stderr


@pytest.mark.parametrize(
    ("options", "settings", "extras"),
    [
        ("--class-weight balanced", {"class_weight": "balanced"}, {}),
        (
            "--class-weight top=5 --class-weight low=.5",
            {"class_weight": {"top": 5, "low": 0.5}},
            {},
        ),
        ("--time-limit 0", {"time_limit": 0}, {}),
        ("--group town", {}, {"groups": TABLE["town"][:120]}),
        ("--validation test.csv", {}, {"X_val": TABLE[120:], "y_val": LABELS[120:]}),
        ("--time size", {"cv": TimeSeriesSplit(4)}, {}),
    ],
)
def test_an_option_gives_pythons_model(options, settings, extras):
    report, rows = fit(f"train.csv -t y {options}").stdout, np.arange(120)
    table = TABLE[["size"]] if "groups" in extras else TABLE
    rows = np.argsort(TABLE["size"][:120].to_numpy(), kind="stable") if "cv" in settings else rows
    wanted = in_python(**settings).fit(table.iloc[rows], LABELS[rows], **extras)
    np.testing.assert_array_equal(load("model").predict_proba(table), wanted.predict_proba(table))
    np.testing.assert_array_equal(load("model").level_scores_, wanted.level_scores_)
    assert ("Accuracy on test.csv" in report) == ("X_val" in extras)


def test_a_file_in_another_spelling_gives_the_same_predictions():
    shares = (TABLE["size"].abs() * 10).round()
    pd.DataFrame(
        {"Share": shares / 100, "Mass": [f"{one} kg" for one in shares], "y": LABELS}
    ).to_csv("train.csv", index=False)
    fit("train.csv -t y")
    wanted = run("predict model train.csv --probabilities").stdout
    rows = "".join(f"{one:g}%;{one:g}\r\n" for one in shares)
    Path("new.csv").write_text(f"SHARE;mass\n{rows}Total;31\n", "utf-16")
    result = run("predict model new.csv --probabilities")
    assert result.stdout == wanted and "50% is read as 0.5" in result.stderr
    Path("new.csv").write_text("Share,Mass\n0.5,3 lb\n")
    assert "is in 'lb', but the model learned it in 'kg'" in run("predict model new.csv", 1).stderr


def test_a_few_new_rows_are_read_as_the_training_file_was():
    rows = "".join(
        f"{n}.039,5\t{n + 9}.02.23\t{['Average', 'Good'][n % 2]}\t{n} kg\n" for n in range(1, 20)
    )
    Path("train.csv").write_text(f"x\tday\tgrade\ty\n{rows}")
    fit("train.csv -t y --task regression")
    Path("new.csv").write_text("x\tday\tgrade\n7.039\t11.02.23\tGood\n7.039\t11.02.23\tAverage\n")
    Path("clean.csv").write_text("x,day,grade\n7039,2023-02-11,Good\n7039,2023-02-11,Average\n")
    assert (
        output("predict model new.csv").equals(found := output("predict model clean.csv"))
        and len(found) == 2
    )
    for row, message in [
        ("7M,2023-02-11,Good,3", "'x' is in 'M'"),
        ("7,2023-02-11,Good,3 lb", "'y' is in 'lb'"),
    ]:
        Path("new.csv").write_text(f"x,day,grade,y\n{row}\n")
        assert message in run("evaluate model new.csv", 1).stderr


def save_images(folder, sizes, modes=("RGB",)):
    labels, images = np.repeat(["across", "down"], len(sizes) // 2), []
    for index, (label, size) in enumerate(zip(labels, sizes, strict=True)):
        stripes = np.indices(size)[int(label == "down")] * 4 // size[int(label == "down")] % 2
        images.append((stripes[..., None] * 60 + RNG.integers(150, size=(*size, 3))).astype("u1"))
        Path(folder, label).mkdir(parents=True, exist_ok=True)
        Image.fromarray(images[-1]).convert(modes[index % len(modes)]).save(
            f"{folder}/{label}/{index:02}.png"
        )
    return images, labels


def test_a_folder_of_images_gives_pythons_model():
    images, labels = save_images("train", [(12, 14)] * 20)
    Path("train/down/.DS_Store").touch()
    Path("train/notes.txt").touch()
    assert "Left out 1 file of train as no image: 'notes.txt'" in fit("train").stderr
    found = output("predict model train --probabilities")
    assert found["file"][0] == "across/00.png"
    wanted = in_python().fit(np.array(images), labels).predict_proba(np.array(images))
    np.testing.assert_array_equal(found.iloc[:, 2:], wanted)
    assert output("predict model train/down/19.png")["file"].tolist() == ["19.png"]
    run("explain model train --row 2 -o why.npz --plot why.svg")
    assert np.load("why.npz")["contributions"].shape == (1, 12, 14, 3)
    in_python().fit(np.moveaxis(images, 3, 1), labels).save("model")
    np.testing.assert_array_equal(output("predict model train --probabilities").iloc[:, 2:], wanted)


def test_images_may_be_of_any_size_and_mode():
    sizes, modes = list(map(tuple, RNG.integers(12, 30, (40, 2)))), ("RGB", "L", "RGBA", "P")
    save_images("train", sizes[:30], modes)
    save_images("test", [*sizes[31:], (400, 300)], modes)
    assert "Accuracy on test: 1.0000" in fit("train --validation test").stdout
    assert figure(run("evaluate model test").stdout, "  accuracy") == 1
    assert "holds a training set and others" in fit(".", 1).stderr
    assert "'00.png'" in fit("train/across", 1).stderr
    Path("test/down/cut.jpg").write_bytes(b"\xff\xd8")
    assert "cut.jpg cannot be read as an image" in run("predict model test", 1).stderr


@pytest.mark.parametrize("longest", [21, 30])
def test_recordings_in_long_form_give_pythons_model(longest):
    labels = np.tile(["slow", "fast"], 10)
    recordings = [
        np.sin(
            np.arange(RNG.integers(20, longest))[:, None] * [1, 2] * (1 + index % 2) / 4
            + RNG.random()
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
        (table.assign(y=np.arange(len(table)) % 7), "can have only one"),
        (table.assign(note="x"), "--ignore for 'note'"),
    ]:
        bad.to_csv("long.csv", index=False)
        assert message in fit("long.csv -t y --id id --time at", 1).stderr


def test_python_and_the_command_give_the_same_warnings():
    table = TABLE.assign(
        user=[f"u{row}" for row in range(200)], town=TABLE["town"].replace("d", "A")
    )
    new = table.assign(town=table["town"].str.upper())
    table.assign(y=LABELS).to_csv("train.csv", index=False)
    new.to_csv("new.csv", index=False)
    with warnings.catch_warnings(record=True, action="always") as caught:
        in_python().fit(table, LABELS).predict(new)
    assert [str(one.message)[:25] for one in caught] == [
        "Column 'town' has both 'A",
        "Column 'user' differs in ",
        "Column 'town' tells nothi",
    ]
    printed = fit("train.csv -t y").stderr + run("predict model new.csv").stderr
    assert printed.splitlines() == [f"Warning: {one.message}" for one in caught]


def test_messages_name_flags_and_leave_a_users_text_alone():
    np.savez(
        "data.npz",
        X=RNG.random((300, 6, 14)),
        y=np.arange(300) % 2,
        name=np.arange(300).astype(str),
    )
    for line, message in [
        ("train.csv -t y --memory-limit 1KB", "Raise --memory-limit, or lower the number"),
        ("train.csv -t y --trees 2", "--trees 2 is below the 5 folds"),
        ("data.npz --layout T", "--layout T has 1 axes"),
        ("data.npz -t name", "The target has 300 different labels.*--task regression"),
    ]:
        stderr = run(f"fit {line} -o model", 1).stderr
        assert re.search(message, stderr) and "_" not in stderr
    assert "could be --layout CT or --layout TC" in fit("data.npz").stderr
    assert not fit("data.npz --layout ct").stderr and load("model").scanner_.layout_ == "CT"
    assert with_flags("Column 'y' of X has \"n_jobs\".") == "Column 'y' of the data has \"n_jobs\"."


def test_ctrl_c_during_the_imports_prints_no_traceback():
    code = """if True:
        import signal, _deepforest_gpu_launcher
        signal.signal(signal.SIGINT, signal.default_int_handler)  # background jobs ignore it
        print(flush=True)
        _deepforest_gpu_launcher.main()
    """
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-P", "-c", code, "demo"], **pipes) as process:
        process.stdout.readline()
        time.sleep(0.2)
        process.send_signal(signal.SIGINT)
        assert process.communicate(timeout=20)[1] == "Interrupted.\n"
    assert process.returncode == 130


@pytest.mark.parametrize("later", ["late", "12", "2024-01-31"])
def test_a_column_that_was_empty_in_training_may_hold_anything(later):
    TABLE.assign(y=LABELS, note="").to_csv("train.csv", index=False)
    assert "'note' has no values" in fit("train.csv -t y").stderr
    TABLE.assign(note=later).to_csv("test.csv", index=False)
    found, wanted = (output(f"predict model {name}.csv") for name in ("test", "train"))
    pd.testing.assert_frame_equal(found, wanted)
