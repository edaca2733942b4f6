"""The commands: tasks, outputs, models from Python, and mistakes."""

import gzip
import os
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from command_line import run

import deepforest_gpu
from deepforest_gpu import DeepForestClassifier, ForestClassifier, JointForest, MultiGrainedScanner
from deepforest_gpu.cli.files import writing

SMALL = "--trees 10 --max-levels 1 --seed 0 --device cpu --jobs 1"
RNG = np.random.default_rng(0)
TABLE = pd.DataFrame(
    {
        "size": RNG.permutation(np.r_[1:31, 61:91]) / 4,
        "colour": RNG.choice(["red", "blue"], 60),
        "member": RNG.random(60) < 0.5,
        "joined": pd.Timestamp("2024-01-01") + pd.to_timedelta(RNG.integers(99, size=60), "D"),
    }
)
LARGE = (TABLE["size"] > 10).to_numpy()
LABELS = np.where(LARGE, "yes", "no")


def fit(line):
    return run(f"fit {line} -o model {SMALL}").stdout


def predictions(line):
    return run(f"predict model {line}").stdout.splitlines()[1:]


@pytest.fixture(autouse=True)
def folder(empty_folder):
    TABLE.assign(y=LABELS).to_csv("train.csv", index=False)


def test_fit_tells_what_it_chose_and_inspect_repeats_it():
    report = fit("train.csv -t y")
    assert "Task: classification, because 'y' holds text" in report
    summary = run("inspect model").stdout
    for text in report, summary:
        words = " ".join(text.split())
        for part in "size number", "colour text", "member boolean", "joined date", "'no', 'yes'":
            assert part in words
    assert "importance size" in " ".join(summary.split())
    assert "n_trees=10" in summary and "random_state=0" in summary


def test_the_model_is_the_one_that_python_fits():
    assert run(f"fit train.csv -t y -o model {SMALL} --quiet").output == ""
    model = DeepForestClassifier(n_trees=10, max_levels=1, random_state=0, device="cpu")
    expected = model.fit(TABLE, LABELS).predict_proba(TABLE)
    np.testing.assert_array_equal(deepforest_gpu.load("model").predict_proba(TABLE), expected)
    run("predict model train.csv --probabilities -o out.csv")
    written = pd.read_csv("out.csv", float_precision="round_trip")
    assert list(written) == ["prediction", "probability_no", "probability_yes"]
    np.testing.assert_array_equal(written.iloc[:, 1:].astype(expected.dtype), expected)


@pytest.mark.parametrize(
    ("source", "output"),
    [("new.csv", "out.parquet"), ("new.csv.gz", "out.tsv"), ("new.parquet", "out.csv.gz")],
)
def test_columns_match_by_name_and_rows_keep_their_order(source, output):
    fit("train.csv -t y")
    new = TABLE.assign(extra="x").iloc[::-1, ::-1]
    new.to_parquet(source) if "parquet" in source else new.to_csv(source)
    run(f"predict model {source} --probabilities -o {output}")
    separator = "\t" if "tsv" in output else ","
    got = pd.read_parquet(output) if "parquet" in output else pd.read_csv(output, sep=separator)
    assert got["prediction"].tolist() == LABELS[::-1].tolist()


@pytest.mark.parametrize("spaced_in_fit", [True, False])
def test_spaces_after_commas_in_one_file_change_no_category(spaced_in_fit):
    table = pd.DataFrame({" shade": np.where(LARGE, " dark", " pale"), "y": LABELS})
    table.to_csv("spaced.csv", index=False)
    Path("tight.csv").write_text(Path("spaced.csv").read_text().replace(" ", ""))
    train, new = ("spaced.csv", "tight.csv")[:: 1 if spaced_in_fit else -1]
    fit(f"{train} -t y")
    assert predictions(new) == LABELS.tolist()
    ForestClassifier(n_estimators=5, random_state=0).fit(table[[" shade"]], LABELS).save("model")
    assert predictions(new) == LABELS.tolist()


def test_predict_reads_columns_as_fit_did(rng):
    codes = np.where(LARGE, "007", rng.choice(["7", "x"], 60))
    sizes = np.resize([1.0, np.nan], 60)
    pd.DataFrame({"code": codes, "size": sizes, "y": LABELS}).to_csv("codes.csv", index=False)
    fit("codes.csv -t y")
    Path("new.csv").write_text("code,size\n007,\n7,\n")
    assert predictions("new.csv") == ["yes", "no"]
    Path("new.csv").write_text("code,size\n007,1\n8,1\n")
    assert "in 1 row, since the model never saw '8'" in run("predict model new.csv").stderr
    Path("new.csv").write_text("code,size\n007,1\n7,big\n")
    assert "row 2 of 'size': 'big' is not a number" in run("predict model new.csv", 1).stderr
    Path("new.csv").write_text("code,other\n007,1\n")
    assert "has no column 'size'" in run("predict model new.csv", 1).stderr


@pytest.mark.parametrize(
    "labels",
    [
        ("yes", "no"),
        ("TRUE", "FALSE"),
        ("007", "7"),
        ("-1", "1"),
        ("+1", "-1"),
        ("1.0", "0.0"),
        ("+", "-"),
        ("größer", "None"),
    ],
    ids="/".join,
)
def test_labels_come_back_as_they_were_written(labels):
    y = np.where(LARGE, *labels)
    TABLE.assign(y=y).to_csv("train.csv", index=False)
    fit("train.csv -t y")
    assert predictions("train.csv") == y.tolist()


def test_labels_stay_text_in_a_spreadsheet():
    labels = ["=1+1", "+A1", "-2+3", "@SUM(A1)", "a;=B1", "-1.5", "<=50K"]
    shown = ["'=1+1", "'+A1", "'-2+3", "'@SUM(A1)", "a;'=B1", "-1.5", "<=50K"]
    pd.DataFrame({"x": [*range(7)] * 10, "y": labels * 10}).to_csv("train.csv", index=False)
    fit("train.csv -t y")
    run("predict model train.csv --probabilities -o out.csv")
    written = pd.read_csv("out.csv")
    assert written["prediction"].tolist() == shown * 10
    assert all(name[0] == "p" and ";=" not in name for name in written)
    run("predict model train.csv -o out.parquet")
    assert pd.read_parquet("out.parquet")["prediction"].tolist() == labels * 10


@pytest.mark.parametrize(
    ("y", "options", "expected"),
    [
        (TABLE["size"], "", "regression, because 'y' holds fractions"),
        (TABLE["size"] * 4, "", "regression, because 'y' holds 60 distinct whole numbers"),
        (np.arange(60) % 3 * 50, "", "classification, because 'y' holds 3 distinct"),
        (np.arange(60) % 26, "", "classification, because 'y' holds 26 distinct"),
        (np.arange(60) % 3, "--task regression", "regression, because --task"),
        (LARGE + 0.5, "--task classification", "classification, because --task"),
    ],
)
def test_the_task_follows_the_target_or_the_option(y, options, expected):
    TABLE.assign(y=y).to_csv("train.csv", index=False)
    assert f"Task: {expected}" in fit(f"train.csv -t y {options}")
    assert hasattr(deepforest_gpu.load("model"), "classes_") == expected.startswith("class")


def test_regression_gives_plain_numbers_and_intervals():
    TABLE.assign(y=-TABLE["size"], z=LARGE * 100).to_parquet("train.parquet")
    fit("train.parquet -t y --ignore z")
    run("predict model train.csv --interval 0.8 -o out.csv")
    written, model = pd.read_csv("out.csv"), deepforest_gpu.load("model")
    assert np.abs(written["prediction"] + TABLE["size"]).mean() < 2
    np.testing.assert_allclose(
        written[["lower", "upper"]], model.predict_quantiles(TABLE, [0.1, 0.9])
    )
    assert "has no --probabilities" in run("predict model train.csv --probabilities", 1).stderr
    fit("train.parquet -t y -t z")
    run("predict model train.csv --interval 0.8 -o out.csv")
    written = pd.read_csv("out.csv")
    assert list(written) == [f"{own}_{n}" for own in ("prediction", "lower", "upper") for n in "12"]
    assert ((written["prediction_2"] > 50) == LARGE).all()


def test_weights_and_ignored_columns_are_no_features():
    wrong = TABLE.assign(y=np.where(LARGE, "no", "yes"), w=0)
    pd.concat([wrong, wrong, TABLE.assign(y=LABELS, w=1)]).to_csv("weighted.csv")
    fit("weighted.csv -t y --weight w --ignore '' --ignore joined --text member")
    model = deepforest_gpu.load("model")
    assert list(model.feature_names_in_) == ["size", "colour", "member"]
    assert model.feature_types_ == ["number", "text", "text"]
    assert predictions("train.csv") == LABELS.tolist()


@pytest.mark.parametrize(
    ("shape", "names", "fit_options", "predict_options", "scan"),
    [
        ((8, 8), ("X_train", "y_train", "X_test"), "", "", "HW"),
        ((32,), ("x_train", "y_train", "x_test"), "--scan", "", "T"),
        ((32,), ("a", "b", "c"), "--array a -t b", "--array c", None),
    ],
)
def test_arrays(shape, names, fit_options, predict_options, scan, rng):
    X = (rng.random((60, *shape)).T + LARGE).T
    np.savez("data.npz", **dict(zip(names, (X, LABELS.astype("S"), X[::-1]), strict=True)))
    fit(f"data.npz {fit_options}")
    assert predictions(f"data.npz {predict_options}") == LABELS[::-1].tolist()
    summary = run("inspect model").stdout
    assert f"samples of shape {shape}" in summary
    assert f"Scan: layout {scan}," in summary if scan else "Scan:" not in summary
    np.savez("other.npz", np.zeros((3, 5, 2, 2)))
    assert f"fitted on shape {shape}" in run("predict model other.npz", 1).stderr


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"images": np.ones((4, 2))}, "no array 'X' or 'X_train'. It has 'images'"),
        ({"X": np.ones((4, 2))}, "Name one with --target"),
        ({"X": np.ones((4, 2)), "y": np.ones(3)}, "there are 4 samples"),
        ({"X": np.ones(4), "y": np.ones(4)}, "two or more axes"),
        ({"X": np.ones((2, 2)), "y": np.array([1, np.nan])}, "row 2 of 'y': the value is missing"),
        ({"X": np.ones((2, 2)), "y": np.array([1, None])}, "not of objects"),
    ],
)
def test_wrong_arrays_are_named(arrays, message):
    np.savez("data.npz", **arrays)
    assert message in run("fit data.npz -o model", 1).stderr


def test_models_saved_from_python(rng):
    X = TABLE[["size"]]
    JointForest(n_estimators=5, random_state=0).fit(X, LABELS, LARGE * 2.0).save("model")
    assert predictions("train.csv") == np.where(LARGE, "yes,2.0", "no,0.0").tolist()
    assert "1 numeric target" in run("inspect model").stdout

    ForestClassifier(n_estimators=5, random_state=0).fit(X.to_numpy(), LABELS).save("model")
    X.to_csv("new.csv", index=False)
    assert predictions("new.csv") == LABELS.tolist()
    assert "needs just its 1 feature" in run("predict model train.csv", 1).stderr
    X.to_csv("new.csv", index=False, header=False)
    assert "needs a header line" in run("predict model new.csv", 1).stderr

    MultiGrainedScanner(n_trees=3).fit(rng.random((60, 16)), LABELS).save("model")
    assert "Scan: layout T" in run("inspect model").stdout
    assert "not predictions" in run("predict model new.csv", 1).stderr


@pytest.mark.parametrize(
    ("line", "code", "message"),
    [
        ("fit absent.csv -t y -o model", 1, "absent.csv: No such file"),
        ("fit empty -o model", 1, "is a folder with no images"),
        ("fit train.csv -t z -o model", 1, "no column 'z'. It has 'size', 'colour'"),
        ("fit train.csv -t y --ignore sise -o model", 1, "no column 'sise'"),
        ("fit train.csv -t y -o absent/model", 1, "Cannot write in the folder absent"),
        ("fit train.csv -t y -o train.csv/model", 1, "Cannot write in the folder"),
        ("fit train.csv -t y -o .", 1, "is a folder"),
        ("fit train.csv -t y -o pipe", 1, "is a stream"),
        ("fit train.csv -t y -o loop", 1, "symbolic links"),
        ("fit train.csv -t y -o link", 1, "link is an input"),
        ("fit train.csv -t y -o model --task regression", 1, "give --task classification"),
        ("fit train.csv -t y -o model --weight colour", 1, "is not a number"),
        ("fit train.csv -t y -o model --scan", 1, "--ignore for 'colour', 'member', 'joined'"),
        ("fit broken.parquet -t y -o model", 1, "Cannot read broken.parquet"),
        ("fit broken.npz -o model", 1, "not a whole .npz file"),
        ("fit broken.gz -t y -o model", 1, "not a whole gzip file"),
        ("predict absent train.csv", 1, "absent: No such file"),
        ("predict train.csv train.csv", 1, "train.csv"),
        ("predict broken.npz train.csv -o train.csv", 1, "train.csv is an input"),
        ("inspect broken.npz", 1, "broken.npz"),
        ("fit train.csv -t y -o model --class-weight maybe=2", 1, "the labels are 'no', 'yes'"),
        ("fit train.csv -t size -o model --class-weight balanced", 1, "is for classification"),
        ("fit train.csv -t y -o model --validation absent.csv", 1, "absent.csv: No such file"),
        ("fit train.csv -t y -o model --time colour", 1, "--time needs numbers or dates"),
        ("fit train.csv -t y -o model --class-weight yes", 2, "as in yes=5"),
        ("fit train.csv -t y -o model --id colour", 2, "needs --time"),
        ("fit train.csv -t y -o model --layout XY", 2, "Give one of T, TC"),
        ("fit train.csv -t y -o model --sheet a", 2, "for .xlsx files only"),
        ("fit train.csv -t y -o model --encoding none", 2, "--encoding"),
        ("fit train.csv -t y -o model --time-limit nan", 2, "--time-limit"),
        ("fit images -t y -o model", 2, "not for a folder"),
        ("fit train.csv -o model", 2, "--target"),
        ("fit train.csv -t y -o train.csv", 2, "the model's file"),
        ("fit train.csv -t y --weight y -o model", 2, "'y' twice"),
        ("fit train.csv -t y -o model --trees 0", 2, "--trees"),
        ("fit train.csv -t y -o model --jobs 0", 2, "--jobs"),
        ("fit train.csv -t y -o model --device gpu", 2, "--device"),
        ("fit train.csv -t y -o model --date-format dd/mm/yyyy", 2, "--date-format"),
        ("fit train.csv -t y -o model --array X", 2, "for .npz files only"),
        ("fit broken.npz -o model --ignore a", 2, "not for .npz files"),
        ("predict model broken.npz --decimal-comma", 2, "not for .npz files"),
        ("evaluate model broken.parquet --encoding cp1251", 2, "for CSV files only"),
        ("explain model images --keep id", 2, "not for a folder"),
        ("explain model train.csv --decimal-comma --decimal-point", 2, "not both"),
        ("explain model train.csv --plot why.gif", 2, "ends in .png"),
        ("predict model train.csv --interval 90", 2, "between 0 and 1"),
        ("predict model train.csv -o out.xlsx", 2, "ends in .csv"),
    ],
)
def test_a_mistake_is_named_before_any_fit_and_changes_no_file(line, code, message, monkeypatch):
    monkeypatch.setattr(DeepForestClassifier, "fit", lambda *_: pytest.fail("It began to fit."))
    Path("link").symlink_to("train.csv")
    Path("loop").symlink_to("loop")
    os.mkfifo("pipe")
    for name in "empty", "images":
        Path(name).mkdir()
    for name in "a.png", "b.png", "labels.parquet":
        Path("images", name).touch()
    for suffix in "parquet", "npz", "gz":
        Path(f"broken.{suffix}").write_bytes(gzip.compress(b"x,y\n" * 9)[:20])
    before = sorted(Path().iterdir()), Path("train.csv").read_bytes()
    result = run(line, code)
    assert message in result.stderr and not result.stdout
    assert (sorted(Path().iterdir()), Path("train.csv").read_bytes()) == before


def test_an_absent_card_is_a_message(fake_driver):
    assert "Error:" in run("fit train.csv -t y -o model --device cuda:99", 1).stderr


@pytest.mark.parametrize(
    ("error", "code", "message"),
    [(OSError(28, "No space left"), 1, "out.csv: No space"), (KeyboardInterrupt, 130, "Interrupt")],
)
def test_a_failed_write_leaves_the_old_file(error, code, message, monkeypatch):
    def fail(label):
        raise error

    fit("train.csv -t y")
    Path("out.csv").write_text("old")
    monkeypatch.setattr(writing, "_inert", fail)
    assert message in run("predict model train.csv -o out.csv", code).stderr
    assert Path("out.csv").read_text() == "old"
    assert sorted(map(str, Path().iterdir())) == ["model", "out.csv", "train.csv"]


@pytest.mark.slow
def test_ctrl_c_ends_a_fit_and_leaves_the_old_model(rng):
    np.savez("data.npz", X=rng.random((20_000, 20)), y=rng.integers(2, size=20_000))
    Path("model").write_text("old")
    code = """if True:
        import signal, sys
        from deepforest_gpu.cli import app
        assert not {"openpyxl", "PIL"} & set(sys.modules)
        signal.signal(signal.SIGINT, signal.default_int_handler)  # background jobs ignore it
        app("fit data.npz -o model --trees 2000 --device cpu --jobs 1".split())
    """
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-P", "-c", code], **pipes) as process:
        try:
            assert any(line.startswith("Task") for line in process.stdout)
            process.send_signal(signal.SIGINT)
            assert process.communicate(timeout=20)[1] == "Interrupted.\n"
        finally:
            process.kill()
    assert process.returncode == 130 and Path("model").read_text() == "old"
