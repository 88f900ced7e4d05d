"""Random tables, written in random local conventions, must read back the same."""

import csv
import io
from contextlib import suppress
from datetime import date, timedelta

import polars as pl
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from foretell import InputError
from foretell.table.dates import parse_times
from foretell.table.reading import read_table
from foretell.table.writing import write_table

DATE_FORMS = ["%Y-%m-%d", "%Y/%m/%d", "%Y%m%d", "%d.%m.%Y", "%d/%m/%Y", "%m/%d/%Y", "%m/%d/%y", "%d %b %Y", "%B %d, %Y"]
MARKS = [(".", ""), (".", ","), (".", "'"), (".", " "), (",", ""), (",", "."), (",", " "), (",", "\u00a0")]
NAMES = {
    "utf-8": ["Süd", "東京", "a, b", 'the "old" one', "NA"],
    "utf-8-sig": ["Süd", "x;y", "NA"],
    "utf-16": ["Москва", "東京"],
    "cp1252": ["Zürich", "Köln"],
    "cp1251": ["Москва", "Новосибирск"],
}


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("properties") / "data.csv"


@st.composite
def saved_tables(draw):
    """The rows, and the bytes of a file that holds them."""
    pick = lambda choices: draw(st.sampled_from(choices))  # noqa: E731
    encoding, form, (decimal, thousands) = pick(list(NAMES)), pick(DATE_FORMS), pick(MARKS)
    sign, marker = pick(["{}", "${}", "{} EUR", "{}%"]), pick(["", "NA", "-", "#N/A"])
    first, step = draw(st.dates(date(1970, 1, 1), date(2030, 1, 1))), pick([1, 7])
    cents = draw(st.lists(st.none() | st.integers(-(10**11), 10**11), min_size=14, max_size=40).filter(any))
    rows = [
        (first + timedelta(step * row), pick(NAMES[encoding]), None if amount is None else amount / 100)
        for row, amount in enumerate(cents)
    ]
    marks = str.maketrans(
        {",": thousands if encoding.startswith("utf") else thousands.replace("\u00a0", " "), ".": decimal}
    )
    cells = [
        [day.strftime(form), name, marker if value is None else sign.format(f"{value:,.2f}".translate(marks))]
        for day, name, value in rows
    ]
    above = pick([[], [["Sales report"], []], [["Report", "Sales"], ["Exported", "2024-01-31"]]])
    below = pick([[], [["Total", "", "12"]], [[], ["Source: the tills"]]])
    order, margin = draw(st.permutations(range(3))), pick([[], [""]])
    body = [[*margin, *(row[column] for column in order)] for row in [["date", "shop", " sales "], *cells]]
    text = io.StringIO()
    csv.writer(
        text,
        delimiter=pick(",;\t"),
        lineterminator=pick(["\n", "\r\n", "\r"]),
        quoting=pick([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    ).writerows([*above, *body, *below])
    return rows, text.getvalue().encode(encoding)


@settings(max_examples=200, phases=[Phase.generate])
@given(saved_tables())
def test_local_conventions_read_back(path, saved):
    rows, content = saved
    path.write_bytes(content)
    assert read_table(path).frame.select("date", "shop", "sales").rows() == rows


@settings(max_examples=150)
@given(st.dates(date(1950, 1, 1), date(2035, 1, 1)), st.sampled_from(["1d", "1w", "1mo", "3mo"]), st.data())
def test_regular_dates_are_read_rightly_or_called_ambiguous(first, step, data):
    count = data.draw(st.integers(3, 30))
    days = pl.date_range(first, date(2044, 1, 1), step, eager=True).head(count)
    try:
        times = parse_times(days.dt.to_string(data.draw(st.sampled_from([*DATE_FORMS, "%d/%m/%y", "%d-%b-%y"]))))
    except InputError as error:
        assert "date_format=" in str(error)
        assert days.dt.day().max() <= 12
    else:
        assert times.to_list() == days.to_list()


@given(st.lists(st.tuples(st.text("=+-@'\", ;\\a1é", max_size=6), st.floats(allow_nan=False)), min_size=1))
def test_a_written_csv_reads_back(path, pairs):
    rows = [(step, name.strip() or None, value) for step, (name, value) in enumerate(pairs)]
    write_table(pl.DataFrame(rows, {"step": pl.Int64, "name": pl.String, "value": pl.Float64}, orient="row"), path)
    assert read_table(path, text_columns=["name"]).frame.rows() == rows


PIECES = [
    *',,,;\t\n\n\n\r" .-:/%',
    "1",
    "23",
    "2020",
    "2020-01-02",
    "10:30",
    "Jan",
    "Q",
    "W",
    "Total",
    "NA",
    "date",
    "é",
]


@settings(max_examples=400)
@given(st.lists(st.sampled_from(PIECES), max_size=40).map("".join).map(str.encode) | st.binary(max_size=60))
def test_any_file_gives_a_table_or_an_input_error(path, content):
    path.write_bytes(content)
    with suppress(InputError):
        table = read_table(path)
        assert table.frame.height and table.frame.width
        for column in table.frame.columns:
            for reader in (table.numbers, table.times):
                with suppress(InputError):
                    assert len(reader(column)) == table.frame.height
