import bz2
import gzip
import io
import random
import subprocess
import sys
import zipfile
from datetime import date, datetime

import polars as pl
import pytest
from xlsxwriter import Workbook

from foretell import InputError
from foretell.table.reading import ReadOptions, read_table, require_columns, sources

CLEAN = b"day,sales\n2020-01-01,1\n2020-01-02,2\n"
ROWS = [(date(2020, 1, 1), 1), (date(2020, 1, 2), 2)]
TABLE = [["day", "sales"], *([date(2020, 1, day), day] for day in range(1, 6))]


def zipped(**files):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def workbook(corner=(0, 0), **sheets):
    buffer = io.BytesIO()
    with Workbook(buffer, {"default_date_format": "yyyy-mm-dd", "in_memory": True}) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for position, row in enumerate(rows):
                sheet.write_row(corner[0] + position, corner[1], row)
    return buffer.getvalue()


@pytest.mark.parametrize(
    ("encoding", "name", "value"),
    [
        ("utf-8", "日付", "Süd 🔧"),
        ("utf-8-sig", "día", "Süd"),
        ("utf-16", "день", "東京"),
        ("utf-16-le", "day", "Süd"),
        ("cp1252", "Größe", "Zürich"),
        ("cp1252", "Montréal", "North"),
        ("cp1251", "Магазин", "Москва"),
        ("shift_jis", "店舗", "東京"),
        ("big5", "銷售地區", "台北"),
    ],
)
def test_encodings(read, encoding, name, value):
    text = f"{name};sales\n" + "".join(f"{value};{row}\n" for row in range(30))
    frame = read(text.encode(encoding)).frame
    assert (frame.columns, frame.row(-1)) == ([name, "sales"], (value, 29))


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_an_accent_far_into_a_file(read, encoding):
    assert read(("shop,sales\n" + "North,1\n" * 40_000 + "Zürich,2\n").encode(encoding)).frame[-1, 0] == "Zürich"


@pytest.mark.parametrize(
    ("last", "encoding", "expected"),
    [
        ("North,100,1.5", "utf-8-sig", ("North", 100, 1.5)),
        (" Su\u0308d ,007,NA", "utf-8", ("Süd", "007", None)),
        ("Zürich,5,2\nTotal,,9", "cp1252", ("Zürich", 5, 2)),
        ('12" pizza,5,"1,234.5"', "ascii", ('12" pizza', 5, 1234.5)),
    ],
)
def test_the_last_row_of_a_large_file(read, last, encoding, expected):
    frame = read(("shop,code,sales\n" + "North,100,1.5\n" * 160_000 + last).encode(encoding)).frame
    assert (frame.columns, frame.height, frame.row(-1)) == (["shop", "code", "sales"], 160_001, expected)


def test_accents_written_in_two_ways_are_one_name(read):
    assert read("shop,sales\nSu\u0308d,1\nS\u00fcd,2\n").frame["shop"].n_unique() == 1


def test_overrides(read):
    assert read("a:b\nŁódź:1\n".encode("iso8859-2"), encoding="iso8859-2", separator=":").frame.row(0) == ("Łódź", 1)
    with pytest.raises(InputError, match="encoding="):
        read("a,b\nSüd,1\n".encode("cp1252"), encoding="utf-8")


@pytest.mark.parametrize("option", [{"encoding": "nope"}, {"separator": ";;"}, {"decimal": ";"}, {"date_format": ""}])
def test_a_bad_option_is_named(option):
    with pytest.raises(InputError, match=f"^{next(iter(option))} is "):
        ReadOptions(**option)


@pytest.mark.parametrize("pack", [gzip.compress, bz2.compress, lambda content: zipped(data=content)])
def test_compressed_files(read, pack):
    assert read(pack(CLEAN)).frame.rows() == ROWS


def test_standard_input(monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(gzip.compress(CLEAN))))
    table = read_table("-")
    assert (table.frame.rows(), table.path) == (ROWS, None)


def test_parquet_files_and_folders(tmp_path):
    frame = pl.DataFrame({"shop": ["a", "b"], "sales": [1.5, 2.5]})
    frame.write_parquet(tmp_path / "sales [1].parquet")
    frame.write_parquet(tmp_path / "parts", partition_by="shop")
    assert read_table(tmp_path / "sales [1].parquet").frame.equals(frame)
    assert read_table(tmp_path / "parts").frame.equals(frame)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "is empty"),
        (b"\xef\xbb\xbf \n\n", "is empty"),
        (b",,\n,,\n", "is empty"),
        (b"date,sales\n", "no rows"),
        (b"Title\n\ndate,shop,sales\n", "no rows"),
        (random.Random(0).randbytes(5000), "binary"),
        (b"\x89PNG\r\n\x1a\n" + bytes(range(256)), "binary"),
        (bytes(5000), "binary"),
        (gzip.compress(CLEAN * 100)[:-20], "cut short"),
        (zipped(a=CLEAN, b=CLEAN), "archive of 2 files"),
        (b"\xd0\xcf\x11\xe0" + bytes(600), "workbook"),
        (b"PAR1\x15" + bytes(50), "Parquet"),
        (b"<!DOCTYPE html><html>", "web page"),
        (b'[{"a": 1}, {"a"', "damaged JSON"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_is_no_table_is_refused_with_the_cause(read, content, message):
    with pytest.raises(InputError, match=message):
        read(content)


def test_what_is_no_file_is_refused(tmp_path):
    for data, message in [(tmp_path / "no.csv", "no file"), (tmp_path, "folder"), ({1, 2}, "type set")]:
        with pytest.raises(InputError, match=message):
            read_table(data)


def test_a_missing_column_gets_a_suggestion():
    with pytest.raises(InputError, match=r"no column 'sale' \(given as --target\). Did you mean 'Sales'"):
        require_columns(pl.DataFrame({"Sales": [1]}), ["sale"], "--target")


@pytest.mark.parametrize("pack", [bytes, gzip.compress, lambda content: zipped(data=content)])
def test_the_limit_on_size_counts_unpacked_bytes(read, monkeypatch, pack):
    monkeypatch.setattr(sources, "MOST_BYTES", 10_000)
    with pytest.raises(InputError, match="once unpacked"):
        read(pack(CLEAN * 1000))


def test_the_limit_on_a_line(read):
    with pytest.raises(InputError, match="a line of over"):
        read("," * 10_000_001)


def test_the_limit_on_columns(read):
    with pytest.raises(InputError, match="50,001 columns"):
        read("1," * 50_000 + "1\n")


def test_one_long_row_cannot_multiply_a_files_size(read):
    with pytest.raises(InputError, match="cells"):
        read("a,b\n" + "1,2\n" * 30_000 + "," * 40_000 + "\n")


def test_a_value_far_from_a_sheets_table_is_refused(read):
    buffer = io.BytesIO()
    with Workbook(buffer) as book:
        sheet = book.add_worksheet()
        sheet.write("A1", "a")
        sheet.write("XFD1048576", "b")
    with pytest.raises(InputError, match="far from the table"):
        read(buffer.getvalue())


def test_the_sheet_with_the_table_is_found(read):
    table = read(workbook(Cover=[["Sales report"], ["Year", 2020]], Blank=[], Sales=TABLE))
    assert table.frame.rows() == [tuple(row) for row in TABLE[1:]]
    assert "'Sales'" in table.notes[0]


def test_several_tables_need_the_option(read):
    content = workbook(North=TABLE, South=TABLE[:-1])
    with pytest.raises(InputError, match=r"'North', 'South'.*sheet="):
        read(content)
    assert [read(content, sheet=sheet).frame.height for sheet in ("North", "south", 2, "1")] == [5, 4, 4, 5]
    with pytest.raises(InputError, match="no sheet 'East'"):
        read(content, sheet="East")


def test_cells_keep_their_values(read):
    rows = [["Title"], [], ["time", "code", "small", "text", "flag"]]
    rows += [[datetime(2020, 1, 1, hour), "007", hour * 1.234567e-12, "1,5", True] for hour in (1, 2)]
    frame = read(workbook(corner=(2, 1), Sheet=rows)).frame
    assert frame.row(0) == (datetime(2020, 1, 1, 1), "007", 1.234567e-12, 1.5, True)


def test_the_decimal_option_leaves_true_numbers_alone(read):
    content = workbook(Sheet=[["typed", "true"], ["1.234", 1.234], ["2.345", 2.345]])
    assert read(content, decimal=",").frame.row(0) == (1234, 1.234)


def test_a_sheet_with_dates_as_columns(read):
    content = workbook(Sheet=[["shop", date(2020, 1, 1), date(2020, 2, 1)], ["A", 1, 2], ["B", 3, 5]])
    assert read(content).frame.columns == ["shop", "2020-01-01", "2020-02-01"]


def test_a_sheets_rows_are_numbered_as_on_screen(read):
    with pytest.raises(InputError, match="'oops' in row 9 "):
        read(workbook(corner=(2, 0), Sheet=[*TABLE, [date(2020, 1, 6), "oops"]])).numbers("sales")


def test_a_clean_file_imports_nothing_slow(tmp_path):
    (tmp_path / "clean.csv").write_bytes(CLEAN)
    script = "import sys; from foretell.table.reading import read_table; read_table('clean.csv'); print(*sys.modules)"
    modules = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True).stdout
    assert "polars" in modules.split()
    assert not {"pandas", "pyarrow", "fastexcel"} & set(modules.split())
