"""A folder of Parquet files is read as the same rows in one file would be."""

from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from clusters import assert_same_model, cluster_of
from command_line import AMOUNTS, LABELS, SMALL, TABLE, fit, run

from deepforest_gpu import load
from deepforest_gpu.cli.files import new_data, parquet_folders
from deepforest_gpu.cli.files.hive import folder_columns
from deepforest_gpu.cli.files.training_data import read_training_data
from deepforest_gpu.cli.options import DataOptions, FileOptions
from deepforest_gpu.estimators.base import input_schema

pytestmark = pytest.mark.usefixtures("empty_folder")

RNG, ROWS = np.random.default_rng(0), np.arange(200)
FRAME = TABLE.assign(
    count=pd.array(RNG.integers(9, size=200), "Int64"),
    small=RNG.normal(size=200).astype(np.float32),
    member=pd.array(RNG.choice([True, False, None], 200), "boolean"),
    day=pd.date_range("2024-01-01", periods=200, tz="Europe/Paris"),
    price=[f"${one}.50" for one in RNG.integers(90, size=200)],
    zip=RNG.choice([1000, 2000, 3000], 200),
    code=RNG.choice([2**60, 2**60 + 1], 200),
    late=np.where(ROWS < 100, None, RNG.choice(["x", "y"], 200)),
    blank=None,
    id=ROWS,
    weight=RNG.choice([0, 1, 2.5], 200),
    shop=RNG.integers(40, size=200),
    amount=AMOUNTS,
    y=LABELS,
    region=np.where(ROWS < 120, "north east", "south"),
)
ROLES = "--ignore id --text zip --weight weight"


def write(path, frame, **settings):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    frame.to_parquet(path, **settings)


@pytest.fixture
def folder(monkeypatch):
    """Writes FRAME as one file, and as a folder with all that other programs put in one."""
    monkeypatch.setattr(parquet_folders, "PIECE_VALUES", 700)
    write("whole.parquet", FRAME)
    parts, north = FRAME.drop(columns="region"), "parts/region=north%20east"
    write(f"{north}/part-2.parquet", parts[:30].astype({"town": "category"}), index=True)
    write(f"{north}/part-3.parquet", parts[:0][["id"]])
    write(f"{north}/part-10.parquet", parts[30:120].astype({"count": float}), row_group_size=20)
    south = parts[120:].drop(columns="id").iloc[:, ::-1].rename_axis("__null_dask_index__")
    write("parts/region=south/000000_0", south, index=True)
    write("parts/_temporary/part-0.parquet", parts)
    for name in "_SUCCESS", "_metadata", ".part-2.parquet.crc":
        Path("parts", name).write_bytes(b"PAR1")


@pytest.fixture(scope="module")
def client():
    with cluster_of(1) as client:
        yield client


def assert_fits_alike(options, where=""):
    whole = run(f"fit whole.parquet {options} -o whole {SMALL}")
    parts = run(f"fit parts {options} -o model {SMALL} {where}")
    assert parts.stdout.splitlines()[:-1] == whole.stdout.splitlines()[:-1]
    assert input_schema(load("model")).source == input_schema(load("whole")).source
    assert load("model").feature_types_ == load("whole").feature_types_
    return whole, parts


def test_a_folder_gives_the_model_and_the_results_of_one_file(folder, monkeypatch):
    whole, parts = assert_fits_alike(f"-t y --ignore amount --group shop {ROLES}")
    assert parts.stderr == whole.stderr and "'code'" not in parts.stderr  # it was never text
    assert_same_model(load("model"), load("whole"))
    monkeypatch.setattr(new_data, "BATCH_VALUES", 1000)
    for command in "predict model {} --probabilities --keep shop", "evaluate model {}":
        assert run(command.format("parts")).stdout == run(command.format("whole.parquet")).stdout


@pytest.mark.slow
def test_a_cluster_reads_the_features_itself(folder, client, monkeypatch):
    def noting_read(piece, fields):
        read_here.update(one.name for one in fields)
        return read(piece, fields)

    read, read_here = parquet_folders.Piece.read, set()
    monkeypatch.setattr(parquet_folders.Piece, "read", noting_read)
    options = f"-t y --ignore amount --time day --validation whole.parquet {ROLES}"
    assert_fits_alike(options, f"--scheduler {client.scheduler.address}")
    assert read_here == {"y", "weight", "day"}
    assert_same_model(load("model"), load("whole"))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({"group": "shop"}, None),
        ({"time": "size"}, "its rows are not in the order of 'size'"),
        ({"prose": ["town"]}, "'town' is prose"),
    ],
)
def test_a_folder_is_loaded_for_a_cluster_only_with_a_warning(
    options, reason, folder, client, capsys
):
    given = DataOptions(target=["amount"], ignore=["id"], **options), FileOptions()
    whole = read_training_data(Path("whole.parquet"), *given)
    parts = read_training_data(Path("parts"), *given, client)
    assert (parts.source, parts.types) == (whole.source, whole.types)
    np.testing.assert_equal([parts.target.y, parts.groups], [whole.target.y, whole.groups])
    assert isinstance(parts.X, pa.Table) == bool(reason)
    warning = f"loaded on this machine, because {reason or ''}"
    assert (warning in capsys.readouterr().err) == bool(reason)


@pytest.mark.parametrize(
    ("name", "second", "message"),
    [
        ("b.pq", {"x": [1], "y": [None]}, "b.pq, row 1 of 'y': the value is missing"),
        ("b.pq", {"y": ["a"]}, "b.pq has no column 'x', which parts/a.pq has"),
        ("b.pq", {"x": [1], "y": ["a"], "z": [1]}, "a.pq has no column 'z', which parts/b.pq has"),
        ("b.pq", {"x": ["1"], "y": ["a"]}, "int64 in parts/a.pq, but large_string in parts/b.pq"),
        ("k=1/b.pq", {"x": [1], "y": ["a"]}, "only one lies in a folder that gives 'k' a value"),
        ("_delta_log/b.pq", {"x": [1]}, "Export it as plain Parquet"),
        ("b.pq", None, "Cannot read parts/b.pq"),
    ],
)
def test_a_file_that_does_not_suit_the_others_is_named(name, second, message):
    (path := Path("parts", name)).parent.mkdir(parents=True)
    pq.write_table(pa.table({"x": [1, 2], "y": ["a", "b"]}), "parts/a.pq")
    pq.write_table(pa.table(second), path) if second else path.touch()
    assert message in fit("parts -t y", 1).stderr


def test_a_folder_without_rows_or_a_target_is_refused():
    Path("parts").mkdir()
    Path("parts/_SUCCESS").touch()
    assert "no Parquet files" in fit("parts -t y", 1).stderr
    write("parts/a.parquet", FRAME[:0])
    assert "parts has no rows" in fit("parts -t y", 1).stderr
    write("parts/b.parquet", FRAME)
    assert "Name the column" in fit("parts", 2).stderr
    Path("parts/more.csv").touch()
    message = fit("parts -t amonut", 1).stderr
    assert "as no Parquet: 'more.csv'" in message and "Is 'amount' meant?" in message


@pytest.mark.parametrize(
    ("words", "values"),
    [
        (["-2", "10", "__HIVE_DEFAULT_PARTITION__"], [-2, 10, None]),
        (["0.5", "2"], [0.5, 2.0]),
        (["True", "false"], [True, False]),
        (["2024-03-01%2009%3A30%3A00"], [pd.Timestamp("2024-03-01 09:30")]),
        (["007", "12"], ["007", "12"]),
        (["3.1", "3.10"], ["3.1", "3.10"]),
    ],
)
def test_the_names_of_folders_give_typed_columns(words, values):
    files = [Path("a=b", f"key={word}", "c=d.parquet") for word in words]
    columns = folder_columns(Path("a=b"), files)
    assert list(columns) == ["key"] and columns["key"].to_pylist() == values
