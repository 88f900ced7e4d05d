from datetime import date, datetime, timedelta

import numpy as np
import polars as pl
import pytest
import xlsxwriter
from hypothesis import given
from hypothesis import strategies as st
from series_tables import assert_same_series, days, months, noted, ramp, read, table

import foretell as ft
from foretell.errors import InputError
from foretell.saving.archive import read_archive, write_archive
from foretell.series.schema import DATASET
from foretell.series.updating import append, like

RANDOM = np.random.default_rng(0)
SHOPS = pl.DataFrame({"shop": np.repeat(["a", "c"], 120), "day": days(120) * 2, "y": RANDOM.uniform(1, 9, 240)})
LINES = pl.DataFrame(
    {
        "shop": RANDOM.choice(["a", "c"], 1500),
        "day": [date(2024, 1, 1) + timedelta(int(day)) for day in RANDOM.integers(0, 120, 1500)],
        "y": RANDOM.uniform(1, 9, 1500),
    }
)
CASES = [
    (SHOPS, {}),
    (SHOPS, {"rolling": 7}),
    (SHOPS.sample(fraction=0.7, seed=0), {"missing": "zero"}),
    (SHOPS, {"freq": "week", "aggregate": "mean"}),
    (LINES, {"freq": "month", "aggregate": "sum"}),
    (LINES, {"aggregate": "sum"}),
]


@given(st.sampled_from(CASES), st.integers(70, 100), st.integers(1, 15))
def test_appending_gives_what_reading_all_the_rows_gives(case, first_cut, more):
    rows, options = case[0], {"by": "shop", "horizon": 3, **case[1]}
    age = (pl.col("day") - date(2024, 1, 1)).dt.total_days()
    source = read(rows.filter(age < first_cut), **options)
    source = append(source, table(rows.filter(age.is_between(first_cut, first_cut + more))))
    source = append(source, table(rows.filter(age > first_cut + more)))
    assert_same_series(source, read(rows, **options))


@pytest.mark.parametrize(("rows", "options"), CASES)
def test_giving_the_whole_table_again_counts_nothing_twice(rows, options):
    source = read(rows.filter(pl.col("day") < date(2024, 4, 10)), by="shop", horizon=3, **options)
    assert_same_series(append(source, table(rows)), read(rows, by="shop", horizon=3, **options))


def test_a_late_order_line_joins_the_open_period():
    source = read(LINES.filter(pl.col("day") < date(2024, 4, 20)), by="shop", freq="month", aggregate="sum")
    late = pl.DataFrame({"shop": ["a"], "day": [date(2024, 4, 5)], "y": [1000.0]})
    rest = pl.concat([LINES.filter(pl.col("day") >= date(2024, 4, 20)), late.with_columns(day=date(2024, 4, 30))])
    total = LINES.filter(pl.col("day").dt.month() == 4, shop="a")["y"].sum() + 2000
    assert append(append(source, table(late)), table(rest)).panel.series(0)[-1] == pytest.approx(total)


def test_new_rows_can_correct_a_value_and_start_a_series():
    source = read(SHOPS)
    updated = append(source, table({"shop": ["b", "c"], "day": [date(2024, 5, 1), date(2024, 1, 2)], "y": [7.0, 99.0]}))
    assert updated.panel.lengths.tolist() == [120, 1, 120]
    assert updated.panel.series(2)[1] == 99 != source.panel.series(1)[1]
    assert noted(updated, "replace 1 earlier value")


def test_a_sensor_code_in_a_new_row_is_missing():
    updated = append(read(ramp(days(20))), table({"time": days(22)[20:], "value": [-9999, 3]}))
    np.testing.assert_array_equal(updated.panel.values[-2:], [np.nan, 3])


def test_rows_that_would_spoil_the_history_are_refused():
    with pytest.raises(InputError, match="2020-12-15 is not on the history's calendar"):
        append(read(ramp(months(12))), table(ramp([date(2020, 12, 15)])))
    with pytest.raises(InputError, match="finished period 2024-01-01"):
        append(read(LINES, by="shop", freq="month", aggregate="sum"), table(LINES.filter(day=date(2024, 1, 9))))
    with pytest.raises(InputError, match="limit"):
        seconds = [datetime(2024, 1, 1, 0, 0, second) for second in range(9)]
        append(read(ramp(seconds)), table(ramp([datetime(2124, 1, 1)])))


def test_drivers_given_earlier_serve_until_they_run_out():
    rows = SHOPS.with_columns(price=pl.col("y") ** 2)
    day = pl.col("day").dt.ordinal_day()
    parts = [rows.filter(day.is_between(*span)) for span in ((1, 100), (101, 102), (103, 118), (119, 120))]
    source = read(parts[0], pl.concat(parts[1:]).drop("y"), horizon=5, holidays="US")
    updated = append(source, table(parts[1]))
    assert_same_series(updated, read(pl.concat(parts[:2]), rows.drop("y"), horizon=5, holidays="US"))
    with pytest.raises(InputError, match="future="):
        append(updated, table(parts[2]))


def test_other_series_are_read_by_the_same_rules():
    other = like(read(SHOPS, missing="zero"), table({"shop": ["z", "z"], "day": days(2, step=7), "y": [1, 2]}))
    assert other.panel.calendar.describe() == "daily"
    assert other.panel.series(0).tolist() == [1, 0, 0, 0, 0, 0, 0, 2] + [0] * 112


@pytest.mark.parametrize(("rows", "options"), [*CASES, (SHOPS.filter(shop="a").drop("shop"), {"holidays": "US"})])
def test_saved_series_come_back_and_take_new_rows(rows, options, tmp_path):
    early = pl.col("day") < date(2024, 4, 10)
    source = read(rows.filter(early), by=[name for name in ["shop"] if name in rows.columns], **options)
    write_archive(tmp_path / "saved", "forecast", DATASET.pack(source))
    loaded = DATASET.unpack(read_archive(tmp_path / "saved")[2])
    assert_same_series(source, loaded)
    assert_same_series(append(source, table(rows.filter(~early))), append(loaded, table(rows.filter(~early))))


def test_saved_lengths_are_checked():
    saved = DATASET.pack(read(SHOPS))
    saved["observed"]["lengths"] = np.array([120, 500])
    with pytest.raises(ValueError, match="lengths"):
        DATASET.unpack(saved)


def test_rows_already_held_are_not_counted_as_added():
    source = read(ramp(days(30)))
    assert noted(append(source, table(ramp(days(30)))), "Added 0 rows, besides 30 for times already held")
    assert noted(append(source, table(ramp(days(32)))), "Added 2 rows, besides 30 for")
    assert noted(append(source, table(ramp(days(31))[30:])), "Added 1 row;")


def test_taking_some_series_leaves_no_trace_of_the_others():
    source = read(SHOPS, by="shop", horizon=3)
    last = source.keys["shop"][-1]
    taken = source.take(np.array([len(source.panel) - 1]))
    assert_same_series(taken, read(SHOPS.filter(shop=last), by="shop", horizon=3))


def test_notes_keep_their_codes_and_facts_when_saved():
    rows = SHOPS.with_columns(y=pl.when(pl.col("shop") == "a").then("y"))
    loaded = DATASET.unpack(DATASET.pack(read(rows, by="shop")))
    [left_out] = [note for note in loaded.notes if note.code == "series_without_values"]
    assert (left_out.level, left_out.series) == ("warning", ["shop='c'"])


def _lines(form, dates=None):
    return "".join(form.format(day) + "\n" for day in dates or days(12))


NEXT = [date(2024, 1, 13), date(2024, 1, 14)]
TWO_TABLES = "day,y\n" + _lines("{},1", days(20)) + "\nSmall\nday,y\n"


@pytest.mark.parametrize(
    ("first", "options", "later", "value"),
    [
        ("day,y\n" + _lines("{},5"), {"missing_values": "TBC"}, "day,y\n2024-01-13,TBC\n2024-01-14,7\n", 7),
        ("day\ty\n" + _lines("{}\t1.100"), {"decimal": ","}, "day\ty\n" + _lines("{}\t1.135", NEXT), 1135),
        ("day;y\n" + _lines("{};1.100,5"), {}, "day;y\n" + _lines("{};1.135", NEXT), 1135),
        ("day;y\n" + _lines("{};1,5"), {"decimal": ","}, "day,y\n" + _lines("{},1.135", NEXT), 1.135),
        ("day~y\n" + _lines("{}~5"), {"separator": "~"}, "day~y\n" + _lines("{}~7", NEXT), 7),
        ("day~y\n" + _lines("{}~5"), {"separator": "~"}, "day,y\n" + _lines("{},7", NEXT), 7),
        ("day,y\n" + _lines("{:%Y+%j},5"), {"date_format": "%Y+%j"}, "day,y\n" + _lines("{:%Y+%j},7", NEXT), 7),
        (TWO_TABLES + _lines("{},5"), {"table": 2}, TWO_TABLES + _lines("{},7", days(14)), 7),
        (TWO_TABLES + _lines("{},5"), {"table": 2}, "day,y\n" + _lines("{},7", NEXT), 7),
    ],
)
def test_a_saved_forecast_reads_new_rows_as_it_read_the_first(tmp_path, first, options, later, value):
    (tmp_path / "first.csv").write_text(first)
    (tmp_path / "later.csv").write_text(later)
    ft.forecast(tmp_path / "first.csv", 1, models="naive", trust_end=True, **options).save(tmp_path / "saved")
    updated = ft.load(tmp_path / "saved").update(tmp_path / "later.csv").table
    assert updated.select("day", "forecast").rows() == [(date(2024, 1, 15), value)]


@pytest.mark.parametrize("encoding", ["cp1250", "utf-8"])
def test_new_rows_keep_the_first_table_s_code_page(tmp_path, encoding):
    (tmp_path / "first.csv").write_text("shop,day,y\n" + _lines("Brăila,{},5"), "cp1250")
    (tmp_path / "later.csv").write_text("shop,day,y\n" + _lines("Brăila,{},7", NEXT), encoding)
    first = ft.forecast(tmp_path / "first.csv", 1, by="shop", models="naive", trust_end=True, encoding="cp1250")
    assert first.update(tmp_path / "later.csv").table.select("shop", "forecast").rows() == [("Brăila", 7)]


def test_new_rows_come_from_the_first_table_s_sheet(tmp_path):
    for name, count in (("first", 12), ("later", 14)):
        with xlsxwriter.Workbook(tmp_path / f"{name}.xlsx") as book:
            for sheet, value in (("Costs", 1.0), ("Sales", count)):
                pl.DataFrame({"day": days(count), "y": value}).write_excel(book, sheet)
    first = ft.forecast(tmp_path / "first.xlsx", 1, models="naive", sheet="Sales")
    assert first.update(tmp_path / "later.xlsx").table["forecast"].to_list() == [14]
