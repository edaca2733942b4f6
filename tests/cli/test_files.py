"""What the command reads from CSV, Excel and Parquet files, as people write them."""

import gzip
from datetime import date, datetime, time
from decimal import Decimal
from pathlib import Path

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from deepforest_gpu.cli.files.notation import Notation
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
    "mixed line ends": "Title\r\n" + CLEAN.replace("yes\n", "yes\r\n").replace("y\n", "y\r"),
    "a line of spaces": CLEAN.replace("yes\n", "yes\n   \n"),
    "the target in capitals": CLEAN.replace(",y\n", ",Y\n"),
    "UTF-16 with tabs": CLEAN.replace(",", "\t").encode("utf-16"),
    "a decimal comma": CLEAN.replace(",", ";").replace(".", ","),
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
    with pytest.raises(ValueError, match=r"data\.csv\.gz is not a whole gzip"):
        read(long[:-2000], "data.csv.gz")


def test_odd_names_and_cells_are_kept():
    got = read('"a ""b"");--",A,a,"two\nlines",y\r\n#1,1,2,"x,\ny",no\r\n')
    assert got == {'a "b");--': ["#1"], "A": [1], "a": [2], "two\nlines": ["x,\ny"], "y": ["no"]}


def test_a_fraction_after_many_whole_numbers():
    assert read_column([*range(30_000), 3.7])[-2:] == [29_999, 3.7]


def test_missing_words_are_missing_among_numbers_and_categories_in_text():
    assert read_column([1, "NA", "N/A", "?", "", "-2e3"]) == [1, None, None, None, None, -2000]
    assert read_column(["EU", "NA", ""]) == ["EU", "NA", None]


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        (["7,039.43", "12"], [7039.43, 12]),
        (["7.039,43", "1.200"], [7039.43, 1200]),
        (["1,5", "1.234"], [1.5, 1234]),
        (["1,234,567", "1,234"], [1234567, 1234]),
        (["7 039,43", "7\u202f039"], [7039.43, 7039]),
        (["7'039.43", "12,34,567.5"], [7039.43, 1234567.5]),
        (["$7,039.43", "-$5", "$-5", "($5)", "6", "-"], [7039.43, -5, -5, -5, 6, None]),
        (["7039.43 EUR", "€ 2", "3 €"], [7039.43, 2, 3]),
        (["12,- €", "1,5 €"], [12, 1.5]),
        (["26%", "1.5 %", "0"], [26, 1.5, 0]),
        (["42 kg", "7.5kg"], [42, 7.5]),
        (["-3 °C", "\u22124 °C"], [-3, -4]),
        (["(3)", "4-", "+5", "1,5E+3", "inf"], [-3, -4, 5, 1500, float("inf")]),
        (["\uff11\uff12\uff0e5", "3"], [12.5, 3]),
        (["$12K", "$1.5M", "$7"], [12e3, 15e5, 7]),
        (["1 year", "2 Years", "3 years"], [1, 2, 3]),
        (["Rs. 12", '="5"'], [12, 5]),
        (["0.125", "1.250"], [0.125, 1.25]),
        ([1, 2, "#DIV/0!", 3, 4], [1, 2, None, 3, 4]),
        (["10:30", "0:00:01.5", "12:15 AM", "1:00 pm"], [378e8, 15e5, 9e8, 468e8]),
    ],
    ids=str,
)
def test_numbers_as_people_write_them(written, meant):
    assert read_column(written) == meant


@pytest.mark.parametrize(
    ("content", "point", "comma"),
    [
        ("x;y\n1;500\n2;980\n3;1.000\n4;2.480\n", [500, 980, 1, 2.48], [500, 980, 1000, 2480]),
        ("x,y\n1,500\n2,980\n3,1.000\n4,2.480\n", [500, 980, 1, 2.48], [500, 980, 1000, 2480]),
        ('x,y\n1,5\n2,6\n3,"$1,234"\n4,7\n', [5, 6, 1234, 7], [5, 6, 1.234, 7]),
    ],
)
def test_a_mark_in_doubt_is_settled_by_an_option(content, point, comma):
    with pytest.raises(ValueError, match=r"row 3 of 'y'.*--decimal-comma.*--decimal-point"):
        read(content)
    assert read(content, decimal_mark=".")["y"] == point
    assert read(content, decimal_mark=",")["y"] == comma


def test_other_columns_settle_a_mark_or_an_order_of_dates():
    assert read("x;z;y\n1,5;500;a\n2;1.000;b\n")["z"] == [500, 1000]
    assert read("x;z;y\n1.5;1,000;a\n2;7;b\n")["z"] == [1000, 7]
    with pytest.raises(ValueError, match="may be thousands"):
        read("version;z;y\n2.1;500;a\n2.2;1.000;b\n")
    first = [datetime(2023, 2, 1, 10, 30)]
    assert read("a,x,y\n28/2/2023,1/2/23 10:30,a\n")["x"] == first
    assert read("a,x,y\n1/2/2023,1/2/23 10:30,a\n", date_format="%d/%m/%Y")["x"] == first


def test_short_years_and_the_ends_of_time():
    assert read_column(["14/03/51", "14/03/44"]) == [datetime(1951, 3, 14), datetime(2044, 3, 14)]
    with pytest.raises(ValueError, match="in doubt"):
        read_column(["23/01/22", "23/02/03", "23/03/30"])
    assert read_column(["9999-12-31 23:59:59-05:00"])[0].year == 9999
    assert read_column(["100111", "100112"], date_format="%Y%m%d") == [100111, 100112]


@pytest.mark.parametrize(
    "last",
    [
        ",66,",
        "Total sales,66,",
        "All,66,no",
        "11,Total,",
        "Median,6,",
        "(11 rows)",
        "Confidential,,",
        "n11 Total,11,",
        "© 2023 Acme,,",
    ],
)
def test_other_last_rows_are_left_out(last):
    rows = "".join(f"n{size},{size},no\n" for size in range(1, 12))
    assert read(f"name,size,y\n{rows}{last}\n")["size"] == [*range(1, 12)]


def test_labels_that_are_one_number_are_one_class():
    assert read("x,y\n1,0\n2,1\n3,0.0\n4,1.0\n")["y"] == [0, 1, 0, 1]


def test_mixed_units_are_refused_and_codes_stay_text():
    with pytest.raises(ValueError, match=r"'1 g' is not a number.*in 'kg'"):
        read_column([f"{size} {unit}" for unit in ("kg", "g") for size in range(1, 7)])
    for codes in (
        ["1st", "2nd", "3rd"],
        ["3G", "4G"],
        ["18-24", "25-34"],
        ["C001", "C002"],
        ["10.0.0.1"],
        ["192.168.100.101", "192.168.100.102"],
        ["+49 171 001 456", "+49 171 001 457"],
        [f"{row}A" for row in range(1, 8)],
    ):
        assert read_column(codes) == codes


@pytest.mark.parametrize("slip", ["12kg", "1.2.3", "40%", "4+", "see note"])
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
    for doubtful in ("01/02/2024", "11.02.23", "23-02-11"):
        with pytest.raises(ValueError, match=r"row 1 of 'x'.*in doubt.*--date-format"):
            read_column([doubtful])
    assert read_column(["01/02/2024"], date_format="%d/%m/%Y") == [first]
    assert read_column(["2024-01-02"], date_format="%Y-%d-%m") == [first]
    with pytest.raises(ValueError, match=r"row 7 of 'x': '02/13/2024' is not a date"):
        read_column([*(f"{day}/02/2024" for day in range(13, 19)), "02/13/2024"])


@pytest.mark.parametrize(
    "form",
    [
        *("%d.%m.%y", "%d/%m/%Y", "%m/%d/%y", "%Y/%m/%d", "%d-%b-%y", "%d %B %Y", "%b %d, %Y"),
        *("%A, %B %d, %Y", "%a %dth of %b %Y", "%m/%d/%Y %I:%M %p", "%d.%m.%Y, %H:%M:%S"),
        *("%Y-%m", "%b-%y", "%B %Y", "%m/%Y", "%m.%Y", "%d%b%Y", "%Y-%m-%d %H:%M UTC"),
    ],
)
def test_dates_as_people_write_them(form):
    written = [day.strftime(form) for day in (datetime(2023, 2, 11, 15, 4), datetime(2023, 3, 28))]
    assert read_column(written) == [datetime.strptime(text, form) for text in written]


@pytest.mark.parametrize(
    ("above", "below", "what"),
    [
        ("", "Total,,31\n", "a total"),
        ("", ",Grand Total,\nAverage,,2\n", "a total"),
        ("", "\nSource: the county, 2024\n".replace(",", ""), "a footer"),
        ("", "Exported on 3 May,,\n", "a footer"),
        ("cm,,\n", "", "units"),
        ("[m2],(name),-\n", "", "units"),
        ("---,---,---\n", "", "a rule"),
        ("-,-,-\n", "", "a rule"),
        ("l/100km,,\n", "", "units"),
    ],
)
def test_rows_that_hold_no_sample_are_left_out_with_a_warning(above, below, what, capsys):
    assert read(CLEAN.replace("y\n", f"y\n{above}") + below) == EXPECTED
    assert f"which looks like {what}" in capsys.readouterr().err


@pytest.mark.parametrize(
    "last", ["Total,1,no", "Total Recall,3,no", "Sum 41,3,no", "Subtotal resection,,no"]
)
def test_a_sample_with_such_a_word_is_kept(last):
    first = "Total" if last.startswith("Total,") else "Alien"
    assert len(read(f"name,size,y\n{first},1,yes\nHeat,2,no\n{last}\n")["y"]) == 3


@pytest.mark.parametrize(
    ("encoding", "word", "option"),
    [
        *((name, "rosé €", None) for name in ("utf-8", "utf-8-sig", "utf-16", "cp1252")),
        ("cp1251", "красный", "cp1251"),
        ("shift_jis", "赤", "shift_jis"),
    ],
)
@pytest.mark.parametrize("n_rows", [0, 9000])
def test_encodings(encoding, word, option, n_rows):
    content = "x,y\n" + "a,a\n" * n_rows + f"{word},b\n"
    assert read(content.encode(encoding), encoding=option)["x"][-1] == word


def test_a_workbook_is_read_as_its_table():
    book = openpyxl.Workbook()
    book.active.append(["Notes", "none"])
    sheet = book.create_sheet("Data")
    for row in [["My data"], [], [None, "size", "day", "open", "at", "y"]]:
        sheet.append(row)
    sheet.append([None, 1.234, date(2024, 2, 1), True, time(10, 30), 1])
    sheet.append([None, "#DIV/0!", datetime(2024, 2, 1, 12), False, None, 2.0])
    book.save("data.xlsx")
    days = [datetime(2024, 2, 1), datetime(2024, 2, 1, 12)]
    wanted = {
        "size": [1.234, None],
        "day": days,
        "open": [True, False],
        "at": [378e8, None],
        "y": [1, 2],
    }
    assert read(None, "data.xlsx") == wanted
    book.copy_worksheet(sheet)
    book.save("data.xlsx")
    with pytest.raises(ValueError, match=r"sheets 'Data', 'Data Copy'.*--sheet"):
        read(None, "data.xlsx")
    assert read(None, "data.xlsx", sheet="Data Copy") == wanted
    with pytest.raises(ValueError, match=r"not a whole \.xlsx workbook"):
        read(CLEAN, "data.xlsx")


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
        ("x,Y, Y\n1,2,a\n", "more than one column named 'y'"),
        (CLEAN + CLEAN, "row 4, repeats the header"),
        (CLEAN + "1,red,\n", "row 4 of 'y': the value is missing"),
        ("x,y\n1,2.5\n2,NA\n", "row 2 of 'y': the value is missing"),
        ("x,y\n1,2.5\n2,inf\n", "row 2 of 'y': the value is infinite"),
        (b"\xd0\xcf\x11\xe0\x00\x81" * 9, r"not text in UTF-8.*--encoding"),
    ],
    ids=lambda value: ascii(value[:30]),
)
def test_the_cause_is_named(content, message):
    with pytest.raises(ValueError, match=message):
        read(content)


def test_doubtful_data_gets_a_warning(capsys):
    read("id,y\n,\n" + "".join(f"user{n},{'NA' if n else 'a'}\n" for n in range(50)))
    warnings = capsys.readouterr().err
    for part in "1 empty row", "'NA' in 'y' counts as a label":
        assert part in warnings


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
