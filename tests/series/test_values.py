from datetime import date, datetime, timedelta

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from series_tables import assert_same_series, days, months, noted, ramp, read, table

from foretell.errors import InputError
from foretell.series.updating import append


def order_lines(last, seed=0):
    random = np.random.default_rng(seed)
    span = int((last - datetime(2024, 1, 1)).total_seconds())
    times = [datetime(2024, 1, 1) + timedelta(seconds=int(each)) for each in random.integers(0, span, 1500)]
    return pl.DataFrame({"time": times, "amount": random.uniform(1, 9, 1500)})


def hours(count, start=datetime(2024, 1, 1), minutes=60):
    return [start + timedelta(minutes=minutes * index) for index in range(count)]


def test_counts_that_are_never_zero_ask_what_absence_means():
    counts = np.random.default_rng(0).poisson(1.0, 200)
    counts[[0, -1]] = 1
    frame = pl.DataFrame({"day": days(200), "sold": counts}).filter(pl.col("sold") > 0)
    with pytest.raises(InputError, match=r'missing="zero".*missing="unknown"'):
        read(frame)
    np.testing.assert_array_equal(read(frame, missing="zero").panel.values, counts)
    np.testing.assert_array_equal(read(frame, missing="unknown").panel.values, np.where(counts, counts, np.nan))


def test_absent_as_zero_runs_to_the_end_of_the_table_and_leaves_blanks_unknown():
    frame = {"item": ["a"] * 4 + ["b"], "day": [*days(4), date(2024, 1, 2)], "sold": [1, None, 3, 4, 5]}
    np.testing.assert_array_equal(read(frame, missing="zero").panel.values, [1, np.nan, 3, 4, 5, 0, 0])


def test_different_values_at_one_time_name_the_series_and_time():
    frame = {"shop": ["a"] * 6 + ["b"] * 7, "month": [*months(6), *months(6), date(2020, 3, 1)], "y": range(13)}
    with pytest.raises(InputError, match=r"2020-03-01 in the series shop='b'.*aggregate=.*by="):
        read(frame)


def test_exact_repeats_are_dropped_unless_they_are_summed():
    frame = pl.concat([ramp(days(5)), ramp(days(2))])
    assert read(frame).panel.values.tolist() == [0.5, 1.5, 2.5, 3.5, 4.5]
    assert noted(read(frame), "2 rows", "repeated")
    assert read(frame, aggregate="sum").panel.values.tolist() == [1, 3, 2.5, 3.5, 4.5]
    another = pl.DataFrame({"time": days(1), "value": [1.5]})
    assert read(pl.concat([frame, another]), aggregate="mean").panel.values[0] == pytest.approx(2.5 / 3)


def test_a_mean_counts_equal_readings_but_not_a_stretch_that_was_exported_twice():
    readings = {"time": np.repeat(days(5), 4).tolist(), "value": [10, 10, 10, 50] * 5}
    assert read(readings, aggregate="mean").panel.values.tolist() == [20] * 5
    twice = pl.concat([ramp(days(14)), ramp(days(2))])
    assert read(twice, freq="week", aggregate="mean").panel.values.tolist() == [3.5, 10.5]


@pytest.mark.parametrize(("repeats", "options"), [(1, {}), (1, {"freq": "day"}), (12, {})])
def test_combining_rows_keeps_the_series_apart(repeats, options):
    shops = pl.DataFrame({"day": days(6) * 2, "shop": ["a"] * 6 + ["b"] * 6, "sales": np.arange(12) + 1.5})
    source = read(pl.concat([shops, shops.head(repeats).with_columns(sales=10.0)]), aggregate="sum", **options)
    assert (source.by, source.panel.values[0]) == (["shop"], 11.5)


def test_an_hour_that_an_unzoned_clock_repeats_is_averaged_but_other_hours_are_not():
    def repeating(hour):
        return ramp(hours(500, minutes=15) + hours(4, datetime(2024, 1, 3, hour), 15))

    assert noted(read(repeating(2)), "Averaged 4 times")
    with pytest.raises(InputError, match="different values"):
        read(repeating(14))


@pytest.mark.parametrize("dated", [False, True])
@pytest.mark.parametrize(("last", "whole"), [(datetime(2024, 6, 16), 5), (datetime(2024, 7, 1), 6)])
def test_order_lines_by_month_leave_out_a_part_month(last, whole, dated):
    lines = order_lines(last).cast({"time": pl.Date} if dated else {})
    source = read(lines, freq="month", aggregate="sum")
    sums = lines.group_by(pl.col("time").dt.month()).sum().sort("time")["amount"]
    np.testing.assert_allclose(source.panel.values, sums[:whole])
    assert noted(source, "part period", "2024-06-01") == (whole == 5)
    assert_same_series(source, read(lines.reverse(), freq="month", aggregate="sum"))


def test_a_day_without_orders_is_zero():
    lines = order_lines(datetime(2024, 3, 1)).filter(pl.col("time").dt.date() != date(2024, 1, 10))
    assert read(lines, freq="day", aggregate="sum").panel.values[9] == 0


def test_a_day_without_readings_is_unknown_and_so_is_half_a_days_sum():
    readings = ramp(hours(24 * 6)).filter(~pl.int_range(24 * 6).is_between(24, 60))
    assert np.isnan(read(readings, freq="day", aggregate="sum").panel.values).tolist() == [0, 1, 1, 0, 0, 0]


@pytest.mark.parametrize("aggregate", ["sum", "mean", "last", "min", "max"])
def test_readings_are_regrouped_without_part_days(aggregate):
    readings = ramp(hours(24 * 4, datetime(2024, 1, 1, 12)))
    source = read(readings.reverse(), freq="day", aggregate=aggregate, horizon=1)
    by_day = readings["value"].to_numpy()[12:-12].reshape(3, 24)
    expected = by_day[:, -1] if aggregate == "last" else getattr(by_day, aggregate)(axis=1)
    np.testing.assert_allclose(source.panel.values, expected)
    assert source.future()[0]["time"].to_list() == [date(2024, 1, 5)]


@pytest.mark.parametrize(
    ("freq", "first", "total"),
    [
        ("week", date(2024, 1, 1), 7),
        ("W-SUN", date(2024, 1, 7), 7),
        ("ME", date(2024, 1, 31), 31),
        ("QE", date(2024, 3, 31), 91),
    ],
)
def test_named_frequencies(freq, first, total):
    panel = read({"day": days(300), "y": [1] * 300}, freq=freq, aggregate="sum").panel
    assert (panel.calendar.times(panel.first)[0], panel.values[0]) == (first, total)


def test_a_quarter_that_lacks_a_month_is_left_out():
    ends = [month - timedelta(1) for month in months(12)[1:]]
    assert read({"month": ends, "y": [1] * 11}, freq="quarter", aggregate="sum").panel.values.tolist() == [3, 3, 3]


def test_a_frequency_is_checked_against_the_data():
    with pytest.raises(InputError, match=r"'day'.*monthly"):
        read(ramp(months(12)), freq="day")
    with pytest.raises(InputError, match="aggregate="):
        read(ramp(days(90)), freq="month")
    assert read(ramp(days(9, date(2024, 1, 3), 7)), freq="week").panel.calendar.describe() == "weekly on Wednesdays"


@given(st.integers(1, 12), st.lists(st.integers(2, 30), min_size=1, max_size=3))
def test_a_rolling_mean_trails_within_each_series(window, lengths):
    series = [
        np.random.default_rng(index).normal(size=length) * 1e12 ** (1 - index) for index, length in enumerate(lengths)
    ]
    frame = pl.concat(pl.DataFrame({"id": index, "day": days(len(y)), "y": y}) for index, y in enumerate(series))
    window = min(window, max(lengths))
    panel = read(frame, by="id", rolling=window).panel
    for index, values in enumerate(series):
        ends = range(min(window, len(values)), len(values) + 1)
        np.testing.assert_allclose(panel.series(index), [values[max(end - window, 0) : end].mean() for end in ends])


@pytest.mark.parametrize("options", [{}, {"rolling": 5}, {"freq": "week", "aggregate": "mean"}])
def test_later_values_change_nothing_that_was_prepared_before_them(options):
    frame = ramp(days(140)).filter(pl.int_range(140) != 97)
    poisoned = frame.with_columns(value=pl.when(pl.col("time") > date(2024, 4, 7)).then(1e9).otherwise("value"))
    one, other = (read(each, **options).panel for each in (frame, poisoned))
    cutoff = one.calendar.positions(pl.Series([date(2024, 4, 7)]))[0]
    np.testing.assert_array_equal(one.until(cutoff).series(0), other.until(cutoff).series(0))


def with_value(value, level=20.0):
    values = level * (1 + np.random.default_rng(0).normal(0, 0.1, 60))
    values[30] = value
    return read({"day": days(60), "y": values})


@pytest.mark.parametrize("code", [-9999, -999, 99999])
def test_a_sensor_code_is_missing_and_named(code):
    source = with_value(code)
    assert np.isnan(source.panel.values[30])
    assert noted(source, f"{code:g}", "2024-01-31")


def test_a_code_is_a_value_among_values_like_it():
    assert with_value(9999, level=10_000).panel.values[30] == 9999
    assert with_value(-9999, level=-10_000).panel.values[30] == -9999


@pytest.mark.parametrize("later", [-1e6, 1e6, 0])
@pytest.mark.parametrize("code", [-9999, 9999])
def test_later_values_do_not_decide_what_is_a_code(code, later):
    values = [code, *range(20, 40), code, *[later] * 9]
    frame = pl.DataFrame({"day": days(31), "y": values}, strict=False).reverse()
    np.testing.assert_array_equal(read(frame).panel.values[:22], [np.nan, *range(20, 40), np.nan])


def test_a_code_is_cleared_before_it_is_averaged():
    frame = {"time": hours(72), "y": [5.0] * 30 + [-9999.0] + [5.0] * 41}
    assert read(frame, freq="day", aggregate="mean").panel.values.tolist() == [5, 5, 5]


@pytest.mark.parametrize("value", [5000, 0.001])
def test_a_spike_or_a_value_near_zero_is_kept_as_it_is(value):
    source = with_value(value)
    assert source.panel.values[30] == value
    assert source.notes == with_value(22).notes


def test_notes_do_not_grow_with_the_number_of_series():
    def notes(count):
        values = np.tile([*range(10, 30), 5000, -9999, 15.0], count)
        return read({"id": np.repeat(np.arange(count), 23), "day": days(23) * count, "y": values}).notes

    assert len(notes(300)) == len(notes(2))
    assert len(" ".join(notes(300))) < 1000


def test_each_series_continues_from_its_own_end():
    frame = {"id": ["a"] * 9 + ["b"] + ["c"] * 2, "month": months(9) + months(1) + months(2), "y": range(12)}
    source = read(frame, horizon=1)
    assert source.future()[0]["month"].dt.month().to_list() == [10, 2, 3]
    assert noted(source, "different dates")


def test_a_blank_that_ends_only_some_series_is_a_gap():
    frame = {
        "id": ["a"] * 4 + ["b"] * 4 + ["c"] * 4,
        "day": days(4) * 3,
        "y": [None, 1, 2, None, 1, 2, 3, 4] + [None] * 4,
    }
    source = read(frame, horizon=1)
    assert source.future()[0]["day"].to_list() == [date(2024, 1, 5)] * 2
    assert source.panel.lengths.tolist() == [3, 4]
    assert noted(source, "no values", "id='c'")


def test_blank_final_rows_are_the_times_to_forecast_unless_blanks_are_usual():
    assert read({"day": days(9), "y": [1.5] * 6 + [None] * 3}).future()[0]["day"].to_list() == days(9)[6:]
    patchy = {"day": days(9), "y": [1.5, None, 1.5] * 2 + [1.5, 1.5, None]}
    assert read(patchy, horizon=2).future()[0]["day"].to_list() == days(11)[9:]


@pytest.mark.parametrize("stray", [date(2204, 1, 31), date(1900, 1, 1)])
def test_a_mistyped_year_is_refused(stray):
    frame = ramp([*days(30), stray])
    with pytest.raises(InputError, match=f"{stray}.*missing="):
        read(frame)
    assert read(frame, missing="unknown").panel.lengths[0] > 40_000
    assert len(read(frame.with_columns(id=pl.Series(["a"] * 30 + ["b"])), by="id").panel) == 2


def test_a_name_typed_in_two_ways_is_one_series():
    clean = pl.DataFrame({"shop": ["Airport"] * 9 + ["Mall"] * 9, "day": days(9) * 2, "y": np.arange(18) + 0.5})
    typed = clean.with_columns(clean["shop"].clone().scatter([3, 8], "AIRPORT"))
    assert_same_series(read(clean), read(typed))
    assert noted(read(typed), "'AIRPORT' as 'Airport'")
    assert_same_series(read(clean), append(read(clean.filter(pl.int_range(18) != 8)), table(typed[8])))


def test_like_names_that_share_a_time_are_two_series():
    assert len(read({"id": ["a"] * 9 + ["A"] * 9, "day": days(9) * 2, "y": np.arange(18) + 0.5}).panel) == 2
