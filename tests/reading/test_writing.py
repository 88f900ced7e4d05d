import csv
import io
import zipfile
from datetime import date, datetime

import polars as pl
import pytest

from foretell import InputError
from foretell.destinations import atomic_write
from foretell.table.reading import read_table
from foretell.table.writing import write_table

TEXTS = ["=1+1", "+A1", "-A1", "@SUM(A1)", "{=1+1}", "'=1", "<script>", "007", "NA", 'a,"b"\nc', "http://a.example"]
FRAME = pl.DataFrame(
    {
        "=name": TEXTS,
        "day": [date(2020, 1, day + 1) for day in range(len(TEXTS))],
        "time": pl.datetime_range(
            datetime(2021, 10, 31), datetime(2021, 10, 31, 9), "1h", time_zone="Europe/Berlin", eager=True
        ),
        "value": [1.234, -2.5, 1e-12, None, 1e20, *range(6)],
    },
    strict=False,
)


@pytest.mark.parametrize("ending", ["csv", "tsv", "parquet", "XLSX"])
def test_what_is_written_reads_back(tmp_path, ending):
    write_table(FRAME, tmp_path / f"out.{ending}")
    assert read_table(tmp_path / f"out.{ending}").frame.to_dict(as_series=False) == FRAME.to_dict(as_series=False)


def test_no_text_in_a_csv_starts_a_formula():
    stream = io.BytesIO()
    write_table(FRAME.with_columns(pl.col("=name").cast(pl.Categorical)), stream)
    rows = list(csv.reader(io.StringIO(stream.getvalue().decode())))
    assert [row[0] for row in rows if row[0][0] in "=+-@"] == []
    assert rows[2][3] == "-2.5"


def test_a_workbook_has_no_formulas_or_links(tmp_path):
    write_table(FRAME, tmp_path / "out.xlsx")
    sheet = zipfile.ZipFile(tmp_path / "out.xlsx").read("xl/worksheets/sheet1.xml")
    assert b"<f" not in sheet
    assert b"hyperlink" not in sheet


@pytest.mark.parametrize(
    ("frame", "name", "message"),
    [
        (FRAME, "out.doc", "format"),
        (FRAME, "no/out.csv", "no folder"),
        (pl.DataFrame({"a": pl.int_range(1_048_576, eager=True)}), "out.xlsx", "a sheet holds"),
        (pl.DataFrame({"a": ["x" * 40_000]}), "out.xlsx", "cut short"),
    ],
)
def test_a_refusal_leaves_nothing_behind(tmp_path, frame, name, message):
    with pytest.raises(InputError, match=message):
        write_table(frame, tmp_path / name)
    assert list(tmp_path.iterdir()) == []


def test_an_interrupted_write_keeps_the_old_file(tmp_path):
    path = tmp_path / "out.csv"
    path.write_text("old")
    with pytest.raises(KeyboardInterrupt), atomic_write(path) as temporary:
        temporary.write_text("half")
        raise KeyboardInterrupt
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


def test_a_replaced_file_stays_private(tmp_path):
    path = tmp_path / "out.csv"
    path.touch(mode=0o600)
    write_table(FRAME, path)
    assert path.stat().st_mode & 0o777 == 0o600
