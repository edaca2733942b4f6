"""What the command reads from CSV and Parquet files, as people and spreadsheets write them."""

import gzip
import os
import signal
import threading
from datetime import date, datetime
from decimal import Decimal
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from deepforest_gpu.cli.files import tables
from deepforest_gpu.cli.files.column_types import Notation
from deepforest_gpu.cli.files.training_data import Roles, from_table
from deepforest_gpu.cli.options import Task

CLEAN = "size,colour,y\n1.5,red,yes\n2,blue,no\n,red,no\n"
EXPECTED = {"size": [1.5, 2, None], "colour": ["red", "blue", "red"], "y": ["yes", "no", "no"]}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def read(content, name="data.csv", text=(), **notation):
    if content is not None:
        Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
    data = from_table(Path(name), Roles(["y"], None, [], [*text]), Task.AUTO, Notation(**notation))
    return data.X.to_pydict() | {"y": data.target.y.tolist()}


def read_column(values, **options):
    return read("x;y\n" + "".join(f"{value};a\n" for value in values), **options)["x"]


SPELLINGS = {
    "clean": CLEAN,
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "byte-order mark": "\ufeff" + CLEAN,
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.rstrip(),
    "title": "My data\n\n" + CLEAN,
    "padded title": "My data,,\n,,\n" + CLEAN,
    "title with commas": "Sales, north, 2024, final\n" + CLEAN.replace(",", ";"),
    "title like the target": "y,,\n" + CLEAN,
    "blank lines": "\n" + CLEAN.replace("\n", "\n\n"),
    "rows of commas": CLEAN.replace("\n", "\n,,\n"),
    "spaces after commas": CLEAN.replace(",", ", "),
    "commas at line ends": CLEAN.replace("\n", ",\n"),
    "quotes": '"' + CLEAN.rstrip().replace(",", '", "').replace("\n", '"\n"') + '"',
    "all at once": "\ufeff" + ("My data,,\n\n" + CLEAN).replace(",", ";").replace("\n", "\r\n"),
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_other_spellings_give_the_clean_result(spelling):
    assert read(SPELLINGS[spelling]) == EXPECTED


@pytest.mark.parametrize("name", ["a[1].csv", "a*.csv", "a?.csv", "it's.csv", "~", "y=1/a.csv"])
def test_a_name_means_just_that_file(name):
    Path("a1.csv").write_text(CLEAN.replace("red", "green"))
    Path(name).parent.mkdir(exist_ok=True)
    assert read(CLEAN, name) == EXPECTED


def test_gzip_is_read_only_if_whole():
    assert read(gzip.compress(CLEAN.encode()), "data.csv.gz") == EXPECTED
    long = gzip.compress((CLEAN + "".join(f"{n},red,no\n" for n in range(20_000))).encode())
    with pytest.raises(ValueError, match=r"Cannot read data\.csv\.gz"):
        read(long[:-2000], "data.csv.gz")


def test_odd_names_and_cells_are_kept():
    got = read('"a ""b"");--",A,a,"two\nlines",y\r\n#1,1,2,"x,\ny",no\r\n')
    assert got == {'a "b");--': ["#1"], "A": [1], "a": [2], "two\nlines": ["x,\ny"], "y": ["no"]}


def test_a_fraction_after_many_whole_numbers():
    assert read_column([*range(30_000), 3.7])[-2:] == [29_999, 3.7]


def test_missing_words_are_missing_among_numbers_and_categories_in_text():
    assert read_column([1, "NA", "N/A", "?", "", "-2e3"]) == [1, None, None, None, None, -2000]
    assert read_column(["EU", "NA", ""]) == ["EU", "NA", None]


def test_decimal_commas_need_their_option():
    content = "x;z;y\n1,5;2;a\n-2,25;3;b\n"
    with pytest.raises(ValueError, match=r"row 1 of 'x': '1,5'.*--decimal-comma"):
        read(content)
    assert read(content, decimal_comma=True) == {"x": [1.5, -2.25], "z": [2, 3], "y": ["a", "b"]}
    with pytest.raises(ValueError, match=r"'1\.234' is not a number"):
        read_column(["1,5", "1.234"], decimal_comma=True)


@pytest.mark.parametrize("slip", ["12kg", "1,234.5", "$5", "40%", "(3)", "\u22124"])
def test_a_slip_among_numbers_is_named_unless_the_column_is_text(slip):
    with pytest.raises(ValueError, match=r"row 10 of 'x'.*is not a number.*--text 'x'"):
        read_column([*range(9), slip])
    assert read_column([*range(9), slip], text=["x"])[-2:] == ["8", slip]


def test_a_few_numbers_among_categories_are_text():
    assert read_column([2, 3, 4, "5more"]) == ["2", "3", "4", "5more"]


def test_booleans():
    assert read_column(["TRUE", "false", "NA"]) == [True, False, None]


def test_dates_are_never_guessed():
    first, noon = datetime(2024, 2, 1), datetime(2024, 2, 1, 12)
    assert read_column(["2024-02-01", "2024-02-01T14:00+02:00", "NA"]) == [first, noon, None]
    with pytest.raises(ValueError, match=r"'01/02/2024' is not a date.*--date-format"):
        read_column(["01/02/2024"])
    assert read_column(["01/02/2024"], date_format="%d/%m/%Y") == [first]
    assert read_column(["2024-01-02"], date_format="%Y-%d-%m") == [first]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("\n,,\n", "is empty"),
        ("x,y\n", "no rows of data"),
        ("y\n1\n2\n", "no column left"),
        ("1,a\n2,b\n", "no column 'y'.*header line"),
        ("x,x,y\n1,2,a\n", "more than one column named 'x'"),
        ("x,y,y\n1,2,a\n", "more than one column named 'y'"),
        (",x,y\n0,2,a\n", "column with no name"),
        ("Title\n\n" + CLEAN + "1,red\n", "Line 7 has fewer fields than the header's 3"),
        (CLEAN + "1,red,no,4\n", "Line 5 has more fields"),
        (CLEAN + '1,"red,no\n2,red,no\n', "Line 5 has a quote"),
        (CLEAN + "1,red,no\r\n2,red,no\n", "mixes Windows and Unix line ends"),
        (CLEAN + "  \n1,red,no\n", "Line 5 holds only spaces"),
        (CLEAN.upper(), "Is 'Y' meant"),
        ("Title\r\n" + CLEAN, "mixes Windows and Unix line ends"),
        (CLEAN + CLEAN, "row 4, repeats the header"),
        (CLEAN + "1,red,\n", "row 4 of 'y': the value is missing"),
        ("x,y\n1,2.5\n2,NA\n", "row 2 of 'y': the value is missing"),
        ("x,y\n1,2.5\n2,inf\n", "row 2 of 'y': the value is infinite"),
        (CLEAN.encode("utf-16"), "not UTF-8"),
        (CLEAN.replace("red", "rosé").encode("latin-1"), "not UTF-8"),
        (("x,y\n" + "1,a\n" * 9000 + "1,é\n").encode("latin-1"), "Line 9002 is not UTF-8"),
    ],
    ids=lambda value: ascii(value[:30]),
)
def test_the_cause_is_named(content, message):
    with pytest.raises(ValueError, match=message):
        read(content)


def test_doubtful_data_gets_a_warning(capsys):
    read("id,y\n,\n" + "".join(f"user{n},{'NA' if n else 'a'}\n" for n in range(50)))
    warnings = capsys.readouterr().err
    for part in "1 empty row", "'NA' in 'y' counts as a label", "'id' differs in every row":
        assert part in warnings


@pytest.mark.parametrize("other", ["ROSÉ", "rosé.", "rose\u0301"])
def test_a_second_spelling_gets_a_warning(other, capsys):
    assert read(f"x,y\nrosé,rosé\n{other},{other}\n")["x"] == ["rosé", other]
    assert capsys.readouterr().err.count(f"has both 'rosé' and '{other}'") == 2


def test_ctrl_c_stops_a_long_read(monkeypatch):
    endless = f"SELECT sum(hash(range)) FROM range(1_000_000_000_000), ({tables.CSV_QUERY})"
    monkeypatch.setattr(tables, "CSV_QUERY", endless)
    old_handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    timer = threading.Timer(0.5, os.kill, [os.getpid(), signal.SIGINT])
    try:
        with pytest.raises(KeyboardInterrupt):
            timer.start()
            read(CLEAN + "1,red,no\n" * 20)
    finally:
        timer.cancel()
        signal.signal(signal.SIGINT, old_handler)


def test_parquet_keeps_its_own_types():
    columns = {
        "code": pa.array(["007", None]).dictionary_encode(),
        "price": [Decimal("1.5"), None],
        "day": [date(2024, 2, 1), None],
        "time": pa.array([1000, None], pa.timestamp("ns", "Asia/Tokyo")),
        "y": ["1", "2"],
    }
    pq.write_table(pa.table(columns | {"__index_level_0__": [5, 9]}), "data.parquet")
    assert read(None, "data.parquet") == {
        "code": ["007", None],
        "price": [1.5, None],
        "day": [datetime(2024, 2, 1), None],
        "time": [datetime(1970, 1, 1, microsecond=1), None],
        "y": ["1", "2"],
    }
    pq.write_table(pa.table(columns | {"tags": [[1], []]}), "data.parquet")
    with pytest.raises(ValueError, match="'tags' holds"):
        read(None, "data.parquet")
