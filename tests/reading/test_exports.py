"""Layouts and marks that statistics offices, weather stations and web services use."""

import json
import re
from datetime import date, datetime, timedelta
from decimal import Decimal

import pandas as pd
import polars as pl
import pytest
import xlsxwriter
from hypothesis import given
from hypothesis import strategies as st

from foretell import InputError
from foretell.table.reading import ReadOptions, read_table

# A file's names, and a pattern whose groups are the cells of its main table in the raw text.
EXPORTS = {
    "comment_header.txt": (
        ["column_1", "column_2", "decimal date", "monthly average", "#days of days", "column_6"],
        r"(?m)^" + r" +([\d.]+)" * 6,
    ),
    "k_suffix.csv": (["Date", "Vol."], r"(\S+),([\d.]+[KM])"),
    "less_than_one.csv": (["Month", "widgets: (Worldwide)"], r"(\d{4}-\d\d),(\S+)"),
    "nd_missing.csv": (["date", "rate"], r"(\d\S+),(\S+)"),
    "ons_mixed.csv": (["Title", "MADE-UP INDEX"], r'"(\d{4} [A-Z]{3})","(.*)"'),
    "series.json": (["x", "y"], r'"x": (\d+), "y": ([\d.]+)'),
    "stacked_ga4.csv": (["Nth day", "Average engagement time"], r"(\d{4}),(\d+\.\d+)"),
    "stacked_tables.csv": (["column_1", "A", "B"], r"(\d{6}), *(\S+), *(\S+)"),
    "station_preamble.txt": (["yyyy", "mm", "tmax", "rain"], r"(?m)^ +(\d{4}) +(\d+) +(\S+) +(\S+)"),
    "year_month_headerless.csv": (["column_1", "column_2", "column_3"], r"(\d+);(\d+); (\S+)"),
    "year_month_unnamed.csv": (["column_1", "column_2", "Index", "Change"], r"(\d{4});(\w+);(\S+);(\S+)"),
}


def plain(cell):
    if cell in ("ND", "---", "<1"):
        return 0.5 if cell == "<1" else None
    for form in ("%Y-%m-%d", "%Y-%m", "%Y %b"):
        try:
            return datetime.strptime(cell, form).date()
        except ValueError:
            pass
    return cell if cell.isalpha() else float(cell.rstrip("*").replace("K", "e3").replace("M", "e6"))


@pytest.mark.parametrize("name", EXPORTS)
def test_an_export_gives_the_values_in_it(shared_data, name):
    (names, pattern), path = EXPORTS[name], shared_data / "exports" / name
    frame = read_table(path).frame
    raw = [[plain(cell) for cell in row] for row in re.findall(pattern, path.read_text())]
    if "decimal date" in names:  # a share of a year is read as its month
        raw = [[year, month, date(int(year), int(month), 1), *rest] for year, month, _, *rest in raw]
    assert frame.columns == names
    assert [[plain(cell) if isinstance(cell, str) else cell for cell in row] for row in frame.rows()] == raw


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("marks") / "data.csv"


@st.composite
def marked_cells(draw):
    """A cell as written, and its value."""
    amount = Decimal(draw(st.integers(1, 99_999))).scaleb(-2)
    scale, power = draw(st.sampled_from([("K", 3), ("k", 3), ("M", 6), ("B", 9), ("bn", 9), ("Mio", 6)]))
    flag = draw(st.sampled_from(["*", "#", " (p)", "[e]", " e", "†"]))
    missing = draw(st.sampled_from(["ND", "n.d.", "N/D", "(D)", "[x]", ": c", "*****", "n.e.", "TBC", "-999"]))
    choices = [(f"{amount}", amount), (f"{amount}{scale}", amount.scaleb(power)), (f"-{amount}{flag}", -amount)]
    text, value = draw(st.sampled_from([*choices, (f"<{amount}", amount / 2), (f">{amount}", amount), (missing, None)]))
    return text, None if value is None else float(value)


@given(st.lists(marked_cells(), min_size=3, max_size=30), st.sampled_from([(",", "."), ("\t", "."), (";", ",")]))
def test_marked_numbers_read_back(path, cells, marks):
    cells, (separator, decimal) = [*cells, ("7.25", 7.25)], marks
    texts = [re.sub(r"(?<=\d)\.", decimal, text) for text, _ in cells]
    rows = [f"{date(2020, 1, 1) + timedelta(day)}{separator}{text}" for day, text in enumerate(texts)]
    path.write_text("\n".join([f"date{separator}value", *rows]), "utf-8")
    table = read_table(path, ReadOptions(missing_values=["tbc", -999]))
    assert table.frame["value"].to_list() == [value for _, value in cells]
    assert ("limits_read" in [note.code for note in table.notes]) == any(text[0] in "<>" for text in texts)


@pytest.mark.parametrize(
    "labels", [["<=50K", ">50K", "<=50K"], ["1M", "3M", "6M"], ["12", "12B", "14"], ["ND", "SD", "MN"]]
)
def test_labels_that_look_like_marked_numbers_stay_text(read, labels):
    table = read("label,sales\n" + "".join(f"{label},1\n" for label in labels))
    assert (table.frame["label"].to_list(), table.resembles("label")) == (labels, "text")


def test_a_letter_after_every_number_is_a_unit(read):
    assert read("day,t,n\n1,293.1 K,950\n2,294 K,1.2 K\n3,290 K,3.5 M\n").frame.rows()[1] == (2, 294, 1200)


def test_own_marks_leave_names_alone(read):
    text = "day,M,sex,b\n1,M,M,M\n2,-99.90,F,2\n3,4.5,F,3\n4,5,M,4\n"
    frame = read(text, missing_values=["M", -99.9]).frame
    assert frame.to_dict(as_series=False) == {
        "day": [1, 2, 3, 4],
        "M": [None, None, 4.5, 5],
        "sex": list("MFFM"),
        "b": [None, 2, 3, 4],
    }
    assert read_table(pl.DataFrame({"a": [1, -999]}), ReadOptions(missing_values=-999)).frame["a"].to_list() == [
        1,
        None,
    ]


BODY = "".join(f"2020  {month:4}  {month + 0.5:6}  {month * 10:5}\n" for month in range(1, 13))
NAMES = "year month    tmax   rain\n"


@pytest.mark.parametrize(
    "text",
    [
        "# A station\n# " + NAMES + "#\n" + BODY,
        "# A station\n#" + NAMES + "#           degC     mm\n" + BODY,
        "The values below are, for now, not checked by anyone.\n" * 70 + NAMES + BODY,
        "Oxford weather since 1853\n" + NAMES + "              degC\n" + BODY,
        "Oxford\n\n" + NAMES + BODY.replace("120\n", "120*  Provisional figure\n"),
        "# A station, on a hill\n# year,month,tmax,rain\n# -----\n" + re.sub(" +", ",", BODY),
        "# year,month,tmax,rain\n# yr,mo,degC,mm\n" + re.sub(" +", ",", BODY),
        "# A station\nyear\tmonth\ttmax\train\n4s\t2s\t14n\t14n\n" + re.sub(" +", "\t", BODY),
    ],
)
def test_names_are_found_in_comments_and_under_prose(read, text):
    frame = read(text).frame
    assert frame.columns == ["year", "month", "tmax", "rain"]
    assert frame.rows() == [(2020, month, month + 0.5, month * 10) for month in range(1, 13)]


SMALL = "Summary\nshop,total,share,rank\nNorth,5,0.5,1\nSouth,5,0.5,2\n"
MAIN = "date,sales\n" + "".join(f"2020-01-{day:02},{day}\n" for day in range(1, 21))


@pytest.mark.parametrize("as_workbook", [False, True])
@pytest.mark.parametrize(
    ("text", "other"), [(f"{SMALL}\n{MAIN}", 1), (f"{MAIN}\n# made today\n{SMALL}\nSource: us\n", 2)]
)
def test_the_longest_table_is_read_unless_another_is_named(tmp_path, text, other, as_workbook):
    path = tmp_path / "report"
    path.write_text(text)
    if as_workbook:
        with xlsxwriter.Workbook(path, {"strings_to_numbers": True}) as book:
            sheet = book.add_worksheet()
            for row, line in enumerate(text.splitlines()):
                sheet.write_row(row, 0, line.split(","))
    table = read_table(path)
    assert table.frame.rows() == [(date(2020, 1, day), day) for day in range(1, 21)]
    assert text.splitlines()[table.row_number(0) - 1] == "2020-01-01,1"
    assert "table=" in table.notes[0]
    assert read_table(path, ReadOptions(table=other)).frame.rows() == [("North", 5, 0.5, 1), ("South", 5, 0.5, 2)]
    with pytest.raises(InputError, match="holds 2 tables"):
        read_table(path, ReadOptions(table=3))


def test_the_pages_of_one_table_are_joined(read):
    assert read(MAIN.replace("2020-01-11", "\nPage 2\ndate,sales\n2020-01-11")).frame["sales"].to_list() == list(
        range(1, 21)
    )


def test_the_finest_periods_are_read_unless_others_are_named(read):
    text = "period,y\n" + "".join(
        f"{year},10\n" + "".join(f"{year} Q{q},{q}\n" for q in range(1, 5)) for year in (2020, 2021)
    )
    assert read(text).frame.rows()[3:5] == [(date(2020, 10, 1), 4), (date(2021, 1, 1), 1)]
    assert read(text, table=1).frame.rows() == [(2020, 10), (2021, 10)]


RECORDS = [{"date": f"2020-01-0{day}", "code": "007", "sales": day / 8} for day in (1, 2, 3)]


@pytest.mark.parametrize(
    "text",
    [
        json.dumps(RECORDS, indent=2),
        json.dumps(RECORDS).encode("utf-16"),
        "\r\n".join(map(json.dumps, RECORDS)) + "\n",
        json.dumps({"status": "ok", "errors": [], "result": {"rows": RECORDS}}),
        json.dumps([{"page": 1}, RECORDS]),
        *(pd.DataFrame(RECORDS).to_json(orient=orient) for orient in ("columns", "index", "split")),
        json.dumps({"units": {"sales": "t"}, "daily": {name: [row[name] for row in RECORDS] for name in RECORDS[0]}}),
        json.dumps([list(RECORDS[0]), *(list(row.values()) for row in RECORDS)]),
    ],
)
def test_json(read, text):
    assert read(text).frame.to_dicts() == [row | {"date": date.fromisoformat(row["date"])} for row in RECORDS]


def test_json_keyed_by_date(read):
    text = json.dumps({"about": {"unit": "t"}, "days": {"2020-01-01": {"open": "1.5"}, "2020-01-02": {"open": "2"}}})
    assert read(text).frame.rows() == [(date(2020, 1, 1), 1.5), (date(2020, 1, 2), 2)]


def test_json_with_nested_and_absent_fields(read):
    frame = read('{"a": {"b": 1}, "tags": [1, "x"]}\n{"a": {"b": "ND"}, "c": 2.5}\n').frame
    assert frame.to_dicts() == [{"a.b": 1, "tags": '[1, "x"]', "c": None}, {"a.b": None, "tags": None, "c": 2.5}]


def test_a_workbook_with_times_of_day_and_durations_equals_its_csv(read, tmp_path):
    rows = [(date(2024, 3, 1 + row), 430 * row, 1600 * row * row) for row in range(4)]
    with xlsxwriter.Workbook(tmp_path / "calls.xlsx") as book:
        sheet, styles = (
            book.add_worksheet(),
            [book.add_format({"num_format": form}) for form in ("yyyy-mm-dd", "hh:mm", "[h]:mm")],
        )
        sheet.write_row(0, 0, ["date", "time", "spent"])
        for row, (day, *minutes) in enumerate(rows, start=1):
            for column, value in enumerate([day, *(count / 1440 for count in minutes)]):
                sheet.write(row, column, value, styles[column])
    lines = [
        ",".join([str(day), *(f"{count // 60:02}:{count % 60:02}:00" for count in minutes)]) for day, *minutes in rows
    ]
    assert read_table(tmp_path / "calls.xlsx").frame.equals(read("\n".join(["date,time,spent", *lines])).frame)


@pytest.mark.parametrize("as_row", [dict, lambda row: list(row.values())])
def test_json_with_a_list_of_rows_for_each_series(read, as_row):
    lists = {"a": RECORDS, "b": RECORDS[:2], "c": []}
    text = json.dumps([{"about": {"shop": shop}, "rows": list(map(as_row, rows))} for shop, rows in lists.items()])
    assert read(text).frame.rows() == [
        (shop, date.fromisoformat(row["date"]), "007", row["sales"]) for shop, rows in lists.items() for row in rows
    ]


def test_an_order_s_total_is_not_repeated_for_its_items(read):
    assert read(json.dumps([{"total": total, "items": RECORDS} for total in (5, 7)])).frame["total"].sum() == 12


def test_flags_in_many_columns_make_one_note(read):
    (note,) = read("geo,a,b\nAT,1.5 p,2.5 p\nBE,1.5,3.5 e\n").notes
    assert (note.code, note.facts["columns"], note.facts["count"]) == ("flags_left_out", ["a", "b"], 3)
