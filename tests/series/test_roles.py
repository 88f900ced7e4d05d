from datetime import date, datetime

import numpy as np
import pandas as pd
import polars as pl
import pytest
from series_tables import assert_same_series, days, months, noted, ramp, read, table

import foretell as ft
from foretell.errors import InputError
from foretell.series.updating import append


@pytest.fixture
def shops():
    return pl.DataFrame(
        {"shop": np.repeat(["007", "NA", "b"], 12), "month": months(12) * 3, "sales": np.arange(36) * 1.5}
    )


def test_the_choice_of_columns_is_stated(shops):
    source = read(shops)
    assert (source.time, source.target, source.by) == ("month", "sales", ["shop"])
    assert source.panel.keys["shop"].to_list() == ["007", "NA", "b"]
    assert noted(source, "'month' as the time", "'shop'", "'sales' as the target")


def test_row_order_changes_nothing(shops):
    for seed in range(3):
        assert_same_series(read(shops), read(shops.sample(fraction=1, shuffle=True, seed=seed)))


@pytest.mark.parametrize(
    ("extra", "message"),
    [
        ({"price": np.arange(36) / 7}, "'sales', 'price'.*target="),
        ({"shipped": days(36)}, "'month', 'shipped'.*time="),
    ],
)
def test_two_plausible_columns_are_named(shops, extra, message):
    with pytest.raises(InputError, match=message):
        read(shops.with_columns(**{name: pl.Series(values) for name, values in extra.items()}))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"target": "sale"}, "no column 'sale'"),
        ({"by": "store"}, "no column 'store'"),
        ({"time": "when"}, "no column 'when'"),
        ({"past": "rain"}, "no column 'rain'"),
        ({"by": "shop", "target": "shop"}, "both"),
        ({"target": "sales", "past": "sales"}, "past="),
        ({"missing": "nil"}, "unknown, zero"),
        ({"aggregate": "total"}, "sum, mean, last"),
        ({"freq": "often"}, "Choose one of"),
        ({"rolling": 0}, "rolling"),
        ({"rolling": 13}, "longest series has 12"),
    ],
)
def test_bad_settings_are_named(shops, options, message):
    with pytest.raises(InputError, match=message):
        read(shops, **options)


def test_tables_without_dates_numbers_or_values_are_refused(shops):
    with pytest.raises(InputError, match="No column holds dates"):
        read(shops.drop("month"))
    with pytest.raises(InputError, match="numbers"):
        read(shops.drop("sales"))
    with pytest.raises(InputError, match="no values"):
        read(shops.with_columns(sales=pl.lit(None, pl.Float64)), target="sales")


def test_a_stray_word_in_the_target_is_named(shops):
    texts = shops["sales"].cast(pl.String).scatter(4, "closed")
    with pytest.raises(InputError, match=r"'closed'.*row 5"):
        read(shops.with_columns(texts))


def test_only_the_columns_that_make_series_are_taken(shops):
    frame = shops.with_columns(
        weather=pl.Series(np.random.default_rng(0).choice(["sun", "rain"], 36)),
        region=pl.Series(["east"] * 24 + ["west"] * 12),
        code=pl.col("shop") + "x",
        currency=pl.lit("EUR"),
        id=pl.int_range(36),
    )
    assert read(frame).by == ["shop", "region"]


def test_whole_numbers_can_name_series():
    frame = {"branch": [1, 2] * 10, "dept": [5, 5, 6, 6] * 5, "day": np.repeat(days(5), 4).tolist(), "sold": range(20)}
    source = read(frame)
    assert (source.by, source.target, len(source.panel)) == (["branch", "dept"], "sold", 4)


def test_a_remark_does_not_turn_a_conflict_into_two_series():
    frame = {"day": [*days(40), date(2024, 1, 9)], "sky": ["sun", "rain"] * 20 + ["rain"], "y": np.arange(41) / 2}
    with pytest.raises(InputError, match="different values"):
        read(frame)


def test_wide_layouts_give_the_long_table(shops):
    long = read(shops.rename({"shop": "series", "month": "time"}))
    per_series = shops.pivot("shop", index="month").rename({"month": "time"})
    assert_same_series(long, read(per_series.reverse(), target=["b", "007", "NA"]))
    assert_same_series(long, read(per_series.with_columns(Total=pl.sum_horizontal("007", "NA", "b")), target="*"))
    per_date = shops.rename({"shop": "series"}).pivot("month", index="series")
    assert_same_series(long, read(per_date.with_columns(latitude=pl.Series([1.5, 2.5, 3.5]))))


def test_years_or_numbered_days_as_columns():
    years = read({"country": ["x", "y"], "2001": [1, 2], "2002": [3, 4], "2003": [5, None], "2004": [None, None]})
    assert years.future()[0].group_by("country").first().sort("country")["time"].to_list() == [2004, 2003]
    numbered = read({"item": ["x", "y"]} | {f"d_{step}": [step, 0] for step in range(1, 9)})
    assert numbered.panel.series(0).tolist() == list(range(1, 9))


def test_columns_of_one_family_are_series():
    source = read({"day": days(4)} | {f"shop_{number}": [number] * 4 for number in (1, 2, 3)})
    assert source.panel.keys["series"].to_list() == ["shop_1", "shop_2", "shop_3"]


def test_several_targets_within_several_series(shops):
    source = read(shops.with_columns(cost=-pl.col("sales")), target=["sales", "cost"])
    assert source.panel.keys.rows()[:3] == [("007", "cost"), ("007", "sales"), ("NA", "cost")]
    np.testing.assert_array_equal(source.panel.series(2), -np.arange(12, 24) * 1.5)


@pytest.mark.parametrize(
    ("columns", "expected"),
    [
        ({"year": [2020, 2020, 2021], "month": ["November", "December", "January"]}, date(2021, 2, 1)),
        ({"Month": [11, 12, 1], "Year": [2020, 2020, 2021]}, date(2021, 2, 1)),
        ({"year": [2020, 2020, 2021], "quarter": ["Q3", "Q4", "Q1"]}, date(2021, 4, 1)),
        ({"year": [2020, 2020, 2021], "week": [52, 53, 1]}, date(2021, 1, 11)),
        ({"year": [2020] * 3, "month": [2] * 3, "day": [29] * 3, "hour": [21, 22, 23]}, datetime(2020, 3, 1)),
        ({"date": [date(2020, 1, 1)] * 3, "time": ["11:00 AM", "11:30 AM", "12:00 PM"]}, datetime(2020, 1, 1, 12, 30)),
        ({"date": [date(2020, 1, 1)] * 3, "hour": [0, 1, 2]}, datetime(2020, 1, 1, 3)),
    ],
)
def test_time_from_several_columns(columns, expected):
    for time in (None, list(columns)):
        assert read(columns | {"sales": [1.5, 2.5, 3.5]}, time=time).future()[0]["time"][0] == expected


def test_parts_that_make_no_date_are_named():
    with pytest.raises(InputError, match="day 30"):
        read({"year": [2021] * 3, "month": [2] * 3, "day": [27, 28, 30], "y": [1, 2, 3]})
    with pytest.raises(InputError, match="'Smarch'"):
        read({"year": [2021] * 3, "month": ["January", "February", "Smarch"], "y": [1, 2, 3]})


def test_named_series_are_told_apart_though_they_share_no_time():
    source = read({"shop": ["a"] * 9 + ["b"] * 9, "day": days(18), "y": np.arange(18) / 2})
    assert source.panel.lengths.tolist() == [9, 9]


def test_order_lines_take_neither_the_order_nor_the_quantity_for_a_series():
    random = np.random.default_rng(0)
    lines = {
        "order_id": range(300),
        "day": days(30) * 10,
        "product": random.choice(["a", "b"], 300),
        "qty": random.integers(1, 4, 300),
    }
    with pytest.raises(InputError, match=r"series product='a', and"):
        read(lines)
    source = read(lines, freq="week", aggregate="sum")
    assert (source.by, source.target) == ([], "qty")
    assert noted(source, "'product'", "by=")


def test_a_target_that_stops_early_continues_from_its_own_end():
    source = read({"day": days(9), "a": range(9), "b": [1.5] * 6 + [None] * 3, "c": range(9)}, target=["a", "b"])
    assert source.panel.lengths.tolist() == [9, 6]
    assert noted(source, "Did not use 'c'")


def test_a_name_spelt_in_two_ways_is_noted():
    assert noted(read({"shop": ["Airport"] * 8 + ["AIRPORT"], "day": days(9), "y": range(9)}), "'Airport'", "'AIRPORT'")


MONTH_NAMES = [f"{month:%b}" for month in months(12)]


@pytest.mark.parametrize("labels", [MONTH_NAMES, ["Q1", "Q2", "Q3", "Q4"], [f"M{month:02}" for month in range(1, 13)]])
def test_the_periods_of_a_year_may_be_columns_or_labels(labels):
    values = [*np.arange(3 * len(labels) - 2) + 0.5, None, None]
    clean = read({"time": months(36)[:: 12 // len(labels)][:-2], "value": values[:-2]}, horizon=4)
    years = [2020, 2021, 2022]
    across = {label: values[index :: len(labels)] for index, label in enumerate(labels)}
    # The year's total must not become a driver of its own months.
    assert_same_series(clean, read({"Year": years, **across, "Annual": [7.5, 8.5, 3.5]}, horizon=4))
    down = {"year": np.repeat(years, len(labels)), "period": labels * 3, "value": values}
    assert_same_series(clean, read(down, horizon=4))


@pytest.mark.parametrize(("pattern", "kind"), [("%H%M%S", str), ("%H%M%S", int), ("%H%M", int)])
def test_a_time_of_day_without_colons_tells_no_series_apart(pattern, kind):
    times = [datetime(2024, 1, 1 + index // 24, index % 24) for index in range(72)]
    clocks = [kind(time.strftime(pattern)) for time in times]
    source = read({"<DATE>": [time.date() for time in times], "<TIME>": clocks, "value": np.arange(72) + 0.5})
    assert_same_series(source, read({"time": times, "value": np.arange(72) + 0.5}))


def test_columns_made_from_the_date_are_neither_time_nor_target():
    frame = pl.DataFrame({"date": days(90), "sold": np.arange(90) + 0.5})
    dates = pl.col("date")
    source = read(frame.with_columns(period=dates.dt.truncate("1mo"), month=dates.dt.month(), year=2024))
    assert_same_series(source, read(frame))
    with pytest.raises(InputError, match="time="):
        read(frame.with_columns(shipped=dates.dt.offset_by("2d")))


def test_a_label_of_the_headers_does_not_name_the_time():
    assert read({"Series ID": months(9), "A1": range(9), "A2": range(9), "A3": range(9)}).time == "time"


@pytest.mark.parametrize("extra", [[], ["Total 2020"]])
def test_no_dated_column_is_lost_to_a_point_or_a_footnote_mark(extra):
    headers = ["Mar. 2020", "Apr. 2020", "May 2020", "Jun. 2020", "Jul. 2020*", "Aug. 2020 (p)", *extra]
    source = read({"shop": ["a"], **{header: [index + 0.5] for index, header in enumerate(headers)}})
    assert source.panel.values.tolist() == [0.5, 1.5, 2.5, 3.5, 4.5, 5.5]


def test_years_of_two_digits_get_their_century():
    source = read({"FY": np.repeat(["FY99", "FY00"], 4), "quarter": [1, 2, 3, 4] * 2, "y": np.arange(8) + 0.5})
    assert source.future()[0]["time"][0] == date(2001, 1, 1)


def test_a_fiscal_year_beside_calendar_months_is_refused():
    july_on = MONTH_NAMES[6:] + MONTH_NAMES[:6]
    with pytest.raises(InputError, match="fiscal year"):
        read({"year": np.repeat([2020, 2021], 12), "month": july_on * 2, "y": np.arange(24) + 0.5})
    with pytest.raises(InputError, match="target="):
        read({"year": [2020, 2021, 2022], **{month: [1.5, 2, 3] for month in july_on}})


def test_a_ledger_that_dates_only_each_first_row_is_refused():
    dates = [day if line == 0 else None for day in days(30) for line in range(3)]
    with pytest.raises(InputError, match="60 of the 90 rows"):
        read({"date": dates, "y": np.ones(90)}, freq="week", aggregate="sum")


@pytest.mark.parametrize("start", [0, 1, 366])
def test_a_first_column_that_counts_the_rows_is_not_the_target(start):
    frame = pl.DataFrame({"entry": np.arange(20) + start, "day": days(20), "loaves": np.arange(20) % 7})
    assert read(frame.sample(fraction=1, shuffle=True, seed=0)).target == "loaves"
    assert read(frame.rename({"entry": "y"})).target == "y"
    with pytest.raises(InputError, match="Several columns"):
        read(frame.with_columns(pl.col("entry") * 2))


@pytest.mark.parametrize("names", [("column_1", "column_2"), ("Vuosi", "Kuukausi"), ("YEAR", "period")])
@pytest.mark.parametrize(
    ("times", "part"),
    [
        (months(30)[3:], lambda day: day.month),
        (months(30), lambda day: f"{day.month:02}"),
        (months(30), lambda day: f"{day:%B}"),
        (months(30), lambda day: f"P{day.month}"),
        (days(104, date(2018, 1, 1), 7), lambda day: day.isocalendar().week),
        (days(400, date(2022, 12, 1)), lambda day: day.timetuple().tm_yday),
    ],
)
def test_a_year_and_a_count_through_it_are_one_time_under_any_names(names, times, part):
    years = [day.isocalendar().year if len(times) == 104 else day.year for day in times]
    frame = pl.DataFrame({names[0]: years, names[1]: [part(day) for day in times], "y": ramp(times)["value"]})
    source = append(read(frame[:-1].reverse()), table(frame[-1:]))
    assert_same_series(source, read(ramp(times)))


@pytest.mark.parametrize(("count", "second"), [(2, date(2020, 7, 1)), (24, date(2020, 1, 16)), (36, date(2020, 1, 11))])
def test_numbered_halves_and_dekads_are_parts_of_the_year(count, second):
    frame = {
        "year": np.repeat([2020, 2021, 2022], count),
        "y": np.arange(3 * count) / 2,
        "period": [*range(1, count + 1)] * 3,
    }
    assert read(frame).future()[0]["time"][:2].to_list() == [date(2023, 1, 1), second.replace(year=2023)]


def test_a_count_that_is_no_known_calendar_is_not_split_into_yearly_series():
    with pytest.raises(InputError, match="'period' counts to 26"):
        read({"year": np.repeat([2020, 2021], 26), "period": [*range(1, 27)] * 2, "y": np.arange(52) / 2})


def test_a_mean_of_the_year_after_its_months_is_left_out():
    labels = [f"M{month:02}" for month in range(1, 14)]
    source = read({"year": np.repeat([2020, 2021], 13), "period": labels * 2, "y": np.tile([*range(12), 5.5], 2)})
    assert source.panel.values.tolist() == [*range(12)] * 2


def test_a_measure_away_from_the_year_is_no_month():
    frame = {"year": np.repeat(range(2010, 2020), 90), "country": [f"c{n}" for n in range(90)] * 10}
    assert read(frame | {"rating": np.random.default_rng(0).integers(1, 13, 900)}).target == "rating"


def test_unnamed_days_and_thirteen_periods_are_parts_of_the_time():
    times = days(400)
    parts = {"a": [day.year for day in times], "b": [day.month for day in times], "c": [day.day for day in times]}
    assert_same_series(read(parts | {"y": ramp(times)["value"]}), read(ramp(times)))
    source = read({"FY": np.repeat([2023, 2024], 13), "Period": [*range(1, 14)] * 2, "y": np.arange(26) / 2})
    assert source.as_written(source.future()[0])["time"][::12].to_list() == ["2025-P01", "2025-P13"]


@pytest.mark.parametrize(("name", "count"), [("store", 12), ("state", 52), ("team", 4), ("team", 10), ("team", 90)])
def test_numbered_series_beside_a_year_stay_series(name, count):
    frame = {
        "year": np.repeat(range(2015, 2020), count),
        name: [*range(1, count + 1)] * 5,
        "y": np.arange(5 * count) / 2,
    }
    assert read(frame).by == [name]


@pytest.mark.parametrize("kind", [list, tuple, np.array, pl.Series, pd.Series])
def test_plain_numbers_are_steps(kind):
    result = ft.forecast(kind([3.0, 4.5, float("nan"), 5.0, 6.0]), 2, models="naive")
    assert (list(result.table["step"]), list(result.table["forecast"])) == ([5, 6], [6, 6])
    assert list(result.update(kind([7.0])).table["step"]) == [6, 7]


def test_a_lone_column_of_a_file_is_steps(tmp_path):
    (tmp_path / "one.csv").write_text("sales\n3\n4\n\n6\n7\n")
    np.testing.assert_array_equal(read(tmp_path / "one.csv").panel.values, [3, 4, np.nan, 6, 7])


def test_a_spreadsheets_day_counts_under_period_end_are_dates(tmp_path):
    (tmp_path / "weeks.csv").write_text("Week Ending,y\n" + "".join(f"{45297 + 7 * week},1.5\n" for week in range(6)))
    assert read(tmp_path / "weeks.csv").future()[0]["Week Ending"][0] == date(2024, 2, 17)


@pytest.mark.parametrize(
    "written",
    [lambda day: (day - date(1970, 1, 1)).days * 86_400_000, lambda day: day.year * 100 + day.month],
    ids=["unix", "compact"],
)
def test_numbers_that_spell_even_times_are_the_time_under_any_name(written):
    source = read({"amount": np.arange(30) / 2, "x": [written(day) for day in months(30)]}, horizon=1)
    assert source.future()[0].rows() == [(months(31)[-1],)]


def test_amounts_in_the_range_of_unix_time_are_no_time():
    with pytest.raises(InputError, match="No column holds dates"):
        read({"people": 1_400_000_000 + np.arange(30) ** 2 * 1000, "x": np.arange(30) / 2})


def test_days_counted_as_nth_are_steps():
    assert read({"Nth day": [f"{day:04}" for day in range(14)], "Views": np.arange(14) / 2}).time == "Nth day"


def test_the_hours_of_a_power_market_are_one_series():
    source = read({"Date": np.repeat(days(3), 24).tolist(), "HE": [*range(1, 25)] * 3, "MW": np.arange(72) / 2})
    assert (source.by, source.panel.calendar.unit, source.panel.lengths.tolist()) == ([], "hour", [72])


def test_weeks_that_start_on_sunday_are_known_by_their_53rd():
    weeks = [(year, week) for year in (2014, 2015) for week in range(1, 54 if year == 2014 else 53)]
    source = read(pl.DataFrame(weeks, ["year", "week"], orient="row").with_columns(cases=1.5), horizon=1)
    assert (source.panel.lengths.tolist(), source.future()[0]["time"][0]) == ([105], date(2016, 1, 3))


def test_a_station_s_number_and_the_parts_of_the_date_are_no_target():
    times = months(24)
    parts = {"a": [day.year for day in times], "b": [day.month for day in times]}
    assert read({"STN": [260] * 24, **parts, "date": times, "TG": np.arange(24) ** 2}).target == "TG"


@pytest.mark.parametrize("stamped", [False, True])
@pytest.mark.parametrize("freq", ["day", "week"])
def test_order_lines_are_summed_within_each_shop(stamped, freq):
    random = np.random.default_rng(0)
    minutes = np.sort(random.choice(28 * 1440, 900, replace=False))
    times = pl.Series(np.datetime64("2024-01-01", "us") + minutes.astype("timedelta64[m]"))
    lines = {
        "time": times if stamped else times.dt.date(),
        "shop": random.choice(["north", "south"], 900),
        "customer_id": random.integers(0, 20, 900),
        "device": random.integers(0, 400, 900),
        "amount": random.uniform(1, 9, 900),
    }
    source = read(lines, freq=freq, aggregate="sum", trust_end=True)
    assert source.by == ["shop"]
    assert source.panel.series(0).sum() == pytest.approx(lines["amount"][lines["shop"] == "north"].sum())
    assert read(lines, freq=freq, aggregate="sum", by=[]).by == []


def test_a_table_without_a_time_points_to_the_file_s_other_tables(tmp_path):
    pages = "".join(f"/page{page},{page}\n" for page in range(30))
    (tmp_path / "site.csv").write_text(f"Page,Views\n{pages}\nDay,Views\n" + "".join(f"{day},5\n" for day in days(9)))
    with pytest.raises(InputError, match=r"No column holds dates.*table=.*2 for Day, Views"):
        read(tmp_path / "site.csv")
