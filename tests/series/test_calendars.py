import calendar as gregorian
from datetime import UTC, date, datetime, timedelta
from itertools import pairwise
from zoneinfo import ZoneInfo

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from series_tables import days, driver, following, months, noted, ramp, read, table

import foretell as ft
from foretell.errors import InputError
from foretell.series.schema import CALENDAR
from foretell.series.updating import append

BERLIN = ZoneInfo("Europe/Berlin")


def on_day(month, day):
    year, month = divmod(month, 12)
    return date(year, month + 1, min(day, gregorian.monthrange(year, month + 1)[1]))


def zoned(start, count, step=timedelta(hours=1), zone=BERLIN):
    return [(start.replace(tzinfo=zone).astimezone(UTC) + step * index).astimezone(zone) for index in range(count)]


def instants(times):
    return [time.timestamp() for time in times]


@st.composite
def calendars(draw):
    """Eighty times, made with nothing but the standard library."""
    kind = draw(st.sampled_from(["months", "days", "seconds", "weekdays", "steps", "years", "last weekday"]))
    start = draw(st.dates(date(1900, 1, 1), date(2050, 1, 1)))
    first_month = start.year * 12 + start.month - 1
    if kind == "months":
        step, day = draw(st.sampled_from([1, 2, 3, 4, 6, 12])), draw(st.integers(1, 31))
        return [on_day(first_month + step * index, day if step == 1 or day < 28 else 31) for index in range(80)]
    if kind == "last weekday":
        ends = (on_day(first_month + index, 31) for index in range(80))
        return [end - timedelta(max(end.weekday() - 4, 0)) for end in ends]
    if kind == "days":
        return days(80, start, draw(st.sampled_from([1, 2, 3, 7, 10, 14, 28, 30])))
    if kind == "seconds":
        step = draw(st.sampled_from([1, 5, 30, 60, 300, 420, 900, 3600, 5400, 7200, 21600, 43200, 86400]))
        first = datetime(start.year, start.month, start.day) + timedelta(seconds=draw(st.integers(0, 86399)))
        return [first + timedelta(seconds=step * index) for index in range(80)]
    if kind == "weekdays":
        week = draw(st.sampled_from([(0, 1, 2, 3, 4), (0, 1, 2, 3, 4, 5), (6, 0, 1, 2, 3), (0, 2, 4)]))
        return [day for day in days(200, start) if day.weekday() in week][:80]
    first, step = (start.year, 1) if kind == "years" else (draw(st.integers(-50, 500)), draw(st.integers(1, 10)))
    return list(range(first, first + 80 * step, step))


@settings(max_examples=200)
@given(calendars(), st.sets(st.integers(1, 58), max_size=4), st.integers(0, 100))
def test_a_random_calendar_with_gaps_is_continued(times, absent, seed):
    frame = ramp(times[:60]).filter(~pl.int_range(60).is_in(list(absent)))
    source = read(frame.sample(fraction=1, shuffle=True, seed=seed), horizon=20)
    assert source.future()[0]["time"].to_list() == times[60:]
    np.testing.assert_array_equal(source.panel.values, [np.nan if i in absent else i + 0.5 for i in range(60)])
    calendar = source.panel.calendar
    assert CALENDAR.unpack(CALENDAR.pack(calendar)) == calendar
    assert calendar.times(calendar.positions(pl.Series(times))).to_list() == times


@given(
    st.sampled_from(["Europe/Berlin", "America/New_York", "Australia/Sydney", "Asia/Kolkata", "UTC"]),
    st.sampled_from([datetime(2023, 3, 9), datetime(2023, 3, 23), datetime(2023, 10, 26), datetime(2023, 3, 30)]),
    st.sampled_from([15, 30, 60]),
    st.integers(60, 90),
)
def test_a_zoned_calendar_is_continued_through_a_change_of_the_clock(zone, start, minutes, hours):
    count = hours * 60 // minutes
    times = zoned(start, count + 100, timedelta(minutes=minutes), ZoneInfo(zone))
    assert instants(following(times[:count], horizon=100)) == instants(times[count:])


@pytest.mark.parametrize(
    ("day", "expected"), [(1, [1, 1]), (15, [15, 15]), (30, [28, 30]), (31, [28, 31]), (28, [28, 28])]
)
def test_months_keep_their_anchor(day, expected):
    history = [on_day(2022 * 12 + index, day) for index in range(13)]
    assert following(history, 2) == [date(2023, 2, expected[0]), date(2023, 3, expected[1])]


def test_first_mondays_and_half_months_are_continued():
    mondays = [day for day in days(430) if day.weekday() == 0 and day.day <= 7]
    assert following(mondays[:-2], 2) == mondays[-2:]
    for dates in ((1, 15), (15, 31)):
        halves = [on_day(2023 * 12 + month, day) for month in range(15) for day in dates]
        assert following(halves[:-5], 5) == halves[-5:]


@pytest.mark.parametrize(
    ("texts", "expected"),
    [
        (["2017", "2018", "2019"], 2020),
        (["2019Q1", "2019Q2", "2019Q3"], date(2019, 10, 1)),
        (["2019-W05", "2019-W06", "2019-W07"], date(2019, 2, 18)),
        (["2019M01", "2019M02", "2019M03"], date(2019, 4, 1)),
        (["Jan-19", "Feb-19", "Mar-19"], date(2019, 4, 1)),
        (["20190131", "20190228", "20190331"], date(2019, 4, 30)),
        (["2019年1月", "2019年2月", "2019年3月"], date(2019, 4, 1)),
        (["1", "2", "3"], 4),
    ],
)
def test_written_periods_are_continued(texts, expected):
    assert following(texts, 1) == [expected]


def test_two_regular_readings_of_the_dates_ask_for_the_format():
    with pytest.raises(InputError, match="date_format="):
        read({"when": [f"01.{month:02}.1993" for month in range(1, 11)], "y": range(10)})


@pytest.mark.parametrize(
    ("times", "seasons", "description"),
    [
        (days(30), (7, 365.25), "daily"),
        (days(30, date(2024, 1, 3), 7), (52.18,), "weekly on Wednesdays"),
        (months(30)[::2], (6,), "every 2 months"),
        (months(30)[::3], (4,), "quarterly"),
        (list(range(1990, 2020)), (), "yearly"),
        (zoned(datetime(2024, 1, 1), 50), (24, 168), "hourly"),
        (zoned(datetime(2024, 1, 1), 50, timedelta(minutes=15)), (96, 672), "every 15 minutes"),
    ],
)
def test_seasons_follow_from_the_calendar(times, seasons, description):
    calendar = read(ramp(times)).panel.calendar
    assert (calendar.seasons, calendar.describe()) == (seasons, description)


@pytest.mark.parametrize(("day", "rows"), [(datetime(2024, 3, 31), 23), (datetime(2024, 10, 27), 25)])
def test_the_day_the_clock_changes_has_23_or_25_rows_and_seasons_follow_it(day, rows):
    source = read(ramp(zoned(day - timedelta(days=3), 72)), horizon=48)
    frame, steps = source.future()
    assert frame["time"].dtype.time_zone == "Europe/Berlin"
    assert (frame["time"].dt.day() == day.day).sum() == rows
    assert (steps[0] % 24).tolist() == frame["time"].dt.hour().to_list()
    assert source.grid_horizon == 48 + 24 - rows


def test_a_change_of_the_clock_in_the_history_keeps_the_hours_in_phase():
    times = zoned(datetime(2024, 3, 25), 24 * 230)
    source = read({"time": times, "y": [time.hour + 1 for time in times]}, missing="zero")
    expected = np.arange(source.panel.lengths[0]) % 24 + 1.0
    expected[6 * 24 + 2] = np.nan
    np.testing.assert_array_equal(source.panel.values, expected)


def test_steps_that_are_even_by_a_stopwatch_stay_so():
    times = zoned(datetime(2024, 3, 20), 80, timedelta(hours=6))
    assert instants(following(times[:70], 10)) == instants(times[70:])


def test_zoned_days_stay_at_midnight():
    times = [datetime(day.year, day.month, day.day, tzinfo=BERLIN) for day in days(40, date(2024, 3, 1))]
    assert following(times[:25], 15) == times[25:]
    assert following(times[:35], 5) == times[35:]


def test_working_days_have_no_weekends_and_closed_days_are_not_zeros():
    open_days = [day for day in days(180) if day.weekday() < 5 and day not in (date(2024, 3, 29), date(2024, 5, 1))]
    source = read({"day": [*open_days, date(2024, 4, 27)], "trades": np.arange(len(open_days) + 1) % 5 + 1}, horizon=6)
    assert source.future()[0]["day"].dt.weekday().to_list() == [1, 2, 3, 4, 5, 1]
    assert np.isnan(source.panel.values).sum() == 2
    assert noted(source, "2 gaps")
    assert noted(source, "1 row", "2024-04-27")


def test_opening_hours_have_no_nights():
    hours = [datetime(2024, 1, day, hour) for day in range(1, 31) for hour in range(9, 17)]
    hours = [hour for hour in hours if hour.weekday() < 5]
    assert following(hours[:-20], 20) == hours[-20:]
    assert read(ramp(hours)).panel.calendar.seasons == (8, 40)


def test_a_logger_that_is_a_little_off_is_put_on_its_steps():
    errors = np.random.default_rng(0).uniform(-20, 20, 100)
    times = [datetime(2024, 1, 1) + timedelta(seconds=600 * index + error) for index, error in enumerate(errors)]
    assert following(times, 1) == [datetime(2024, 1, 1, 16, 40)]


def test_readings_about_once_a_month_or_week_are_monthly_or_weekly():
    assert following([month + timedelta(9 + index % 3) for index, month in enumerate(months(12))], 1) == [
        date(2021, 1, 11)
    ]
    fridays = days(20, date(2024, 1, 5), 7)
    fridays[12] -= timedelta(1)
    assert following(fridays, 1) == [date(2024, 5, 24)]


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (days(12, step=7), days(12, date(2024, 1, 5), 7)),
        (months(12), [on_day(2020 * 12 + index, 31) for index in range(12)]),
        (months(24)[::2], months(24)[1::2]),
    ],
)
def test_series_on_different_anchors_keep_their_own(first, second):
    frame = ramp(first[:10] + second[:10]).with_columns(shop=pl.Series(["a"] * 10 + ["b"] * 10))
    source = read(frame, by="shop", horizon=2)
    assert source.future()[0]["time"].to_list() == first[10:] + second[10:]
    assert source.panel.lengths.tolist() == [10, 10]


def test_weeks_keep_their_place_in_the_year_over_53_week_years():
    panel = read(ramp(days(522, date(2010, 1, 4), 7))).panel
    assert panel.calendar.local(panel.last)[0] == np.datetime64("2019-12-30")
    assert abs(10 * panel.calendar.seasons[0] * 7 - 3652.5) < 1


def test_times_with_no_rhythm_ask_to_be_regrouped():
    moments = np.random.default_rng(0).integers(0, 10**7, 200)
    with pytest.raises(InputError, match="freq= and aggregate="):
        read(ramp([datetime(2024, 1, 1) + timedelta(seconds=int(moment)) for moment in moments]))


def test_one_stray_date_is_named():
    with pytest.raises(InputError, match="monthly, except for 2020-06-17"):
        read(ramp([*months(24), date(2020, 6, 17)]))


def test_a_stray_year_cannot_swell_the_grid():
    seconds = [datetime(2024, 1, 1) + timedelta(seconds=index) for index in range(100)]
    with pytest.raises(InputError, match=r"1900-01-01.*limit"):
        read(ramp([datetime(1900, 1, 1), *seconds]))


def test_one_time_alone_needs_a_frequency():
    with pytest.raises(InputError, match="freq="):
        following([date(2024, 1, 1)])
    assert following([date(2024, 1, 1)], 1, freq="month") == [date(2024, 2, 1)]


@pytest.mark.parametrize("horizon", [0, -1, 2.5, True, "3", 10**9, 99_000])
def test_an_impossible_horizon_is_refused(horizon):
    with pytest.raises(InputError, match="horizon"):
        following(months(12), horizon)


@pytest.mark.parametrize("length", [4, 7, 12, 24, 52, 100])
def test_step_numbers_take_their_season_from_the_values(length):
    steps, random = np.arange(max(8 * length, 80)), np.random.default_rng(length)
    values = 0.1 * steps + 5 * np.sin(2 * np.pi * steps / length) + random.normal(size=len(steps))
    assert read({"step": steps, "y": values}).panel.calendar.seasons == (length,)


def test_step_numbers_can_have_two_seasons():
    steps = np.arange(1500)
    values = np.sin(2 * np.pi * steps / 24) + (steps % 168 >= 120) + np.random.default_rng(0).normal(0, 0.2, 1500)
    assert read({"step": steps, "y": values}).panel.calendar.seasons == (24, 168)


def test_noise_walks_and_lines_have_no_season():
    random = np.random.default_rng(1)
    for values in (
        *random.normal(size=(8, 120)),
        *random.normal(size=(8, 120)).cumsum(axis=1),
        np.arange(120) / 3,
        np.ones(120),
    ):
        assert read({"step": range(120), "y": values}).panel.calendar.seasons == ()


def test_the_season_is_found_without_the_last_third():
    values = np.random.default_rng(0).normal(size=120)
    values[80:] = 100 * (np.arange(40) % 4)
    assert read({"step": range(120), "y": values}).panel.calendar.seasons == ()


def test_summing_into_the_hour_that_comes_twice_makes_no_spike():
    times = zoned(datetime(2024, 10, 26), 4 * 49, timedelta(minutes=15))
    assert set(read({"time": times, "y": [1] * len(times)}, freq="hour", aggregate="sum").panel.values) == {4}


def test_scattered_dates_take_a_stated_frequency():
    scattered = [date(2024, 1, day) for day in (1, 5, 11, 13, 31)]
    assert following(scattered, 1, freq="day", missing="zero") == [date(2024, 2, 1)]


def test_a_long_even_series_is_continued_and_regrouped():
    times = pl.datetime_range(
        datetime(2024, 1, 1), datetime(2024, 4, 30, 23, 59), "1m", time_zone="Europe/Berlin", eager=True
    )
    assert following(times, 1) == [datetime(2024, 5, 1, tzinfo=BERLIN)]
    assert read(ramp(times), freq="day", aggregate="mean").panel.lengths.tolist() == [121]


def fiscal_periods(weeks, month, weekday, nearest, first_year, years=14):
    """The first day of each period. A year ends on the last such weekday of the month, or that nearest to its end."""
    ends = (
        on_day(12 * year + month - 1, 31) + timedelta(3 * nearest) for year in range(first_year, first_year + years)
    )
    starts = [end - timedelta((end.weekday() - weekday) % 7 - 1) for end in ends]
    return [start + timedelta(weeks=sum(weeks[:index])) for start in starts for index in range(len(weeks))]


@given(
    st.sampled_from([(4, 4, 5) * 4, (4, 5, 4) * 4, (5, 4, 4) * 4, (4,) * 13, (13,) * 4, (16, 12, 12, 12)]),
    st.integers(1, 12),
    st.integers(4, 6),
    st.booleans(),
    st.integers(1950, 2040),
    st.booleans(),
    st.integers(0, 3),
    st.sets(st.integers(2, 40), max_size=2),
)
def test_a_fiscal_calendar_is_continued_through_years_of_53_weeks(
    weeks, month, weekday, nearest, year, by_end, skip, absent
):
    times = [day - timedelta(by_end) for day in fiscal_periods(weeks, month, weekday, nearest, year, 24)][
        skip + by_end :
    ]
    count, name = 13 * len(weeks), "period_end" if by_end else "period_start"
    frame = ramp(times[:count]).filter(~pl.int_range(count).is_in(list(absent))).rename({"time": name})
    source = read(frame, horizon=len(times) - count)
    assert source.future()[0][name].to_list() == times[count:]
    assert (source.panel.lengths[0], source.panel.calendar.seasons) == (count, (len(weeks),))
    assert CALENDAR.unpack(CALENDAR.pack(source.panel.calendar)) == source.panel.calendar


def test_a_usual_fiscal_rule_foresees_a_53rd_week():
    ends = [day - timedelta(1) for day in fiscal_periods((4, 5, 4) * 4, 1, 5, True, 2020)][1:]
    source = read(ramp(ends[:36]), horizon=13, holidays="US")
    assert source.future()[0]["time"].to_list()[-3:] == [date(2023, 12, 30), date(2024, 2, 3), date(2024, 3, 2)]
    assert noted(source, "4-5-4 weeks", "Saturday nearest 31 January")
    assert np.flatnonzero(driver(source, "Christmas Day")).tolist() == [10, 22, 34, 46]
    quarters = read({"end": ends[:35], "y": [1] * 35}, freq="quarter", aggregate="sum", horizon=1)
    assert (quarters.panel.values.tolist(), quarters.future()[0]["end"][0]) == ([3] * 11, ends[35])


@pytest.mark.parametrize("count", [36, 60])
def test_a_53rd_week_adds_to_its_own_year_s_sales_and_to_no_price(count):
    starts = fiscal_periods((4, 5, 4) * 4, 1, 5, True, 2020)
    weeks = np.array([(later - start).days // 7 for start, later in pairwise(starts)])
    ends = [day - timedelta(1) for day in starts[1 : count + 1]]
    frame = pl.DataFrame({"end": ends, "sales": 100.0 * weeks[:count], "price": 9.5})
    table = ft.forecast(frame, 12, target="*", models="seasonal_naive").table
    assert weeks[count : count + 12].sum() == (53 if count == 36 else 52)
    assert table["forecast"].to_list() == pytest.approx([9.5] * 12 + list(100 * weeks[count : count + 12]))


def test_a_53rd_week_in_the_history_is_not_repeated_a_year_later():
    starts = fiscal_periods((13,) * 4, 1, 5, True, 2016)
    weeks = np.array([(later - start).days // 7 for start, later in pairwise(starts)])[:32]
    table = ft.forecast(pl.DataFrame({"start": starts[:32], "y": 100.0 * weeks}), 4, models="seasonal_naive").table
    assert (weeks[-1], table["forecast"].to_list()) == (14, pytest.approx([1300] * 4))


@pytest.mark.parametrize("count", [15, 36])
def test_a_five_week_period_sells_more(count):
    ends = [date(2019, 12, 28) + timedelta(weeks=int(weeks)) for weeks in np.cumsum([4, 4, 5] * 14)]
    sales = np.tile([400, 400, 500], 14) + np.random.default_rng(0).normal(0, 5, 42)
    table = ft.forecast(pl.DataFrame({"end": ends, "sales": sales})[:count], 6, preset="fast").table
    assert table["end"].to_list() == ends[count : count + 6]
    np.testing.assert_allclose(table["forecast"], [400, 400, 500] * 2, rtol=0.04)


@given(
    st.sampled_from(
        [(1, 11, 21), (10, 20, 31), (5, 15, 25), (1, 16), (15, 30), (1, 6, 11, 16, 21, 26), (7, 14, 21, 31)]
    ),
    st.integers(1900 * 12, 2100 * 12),
    st.integers(0, 5),
    st.sets(st.integers(1, 28), max_size=3),
)
def test_parts_of_a_month_are_continued(dates, month, skip, absent):
    times = [on_day(month + index, day) for index in range(40) for day in dates][skip:]
    source = read(ramp(times[:40]).filter(~pl.int_range(40).is_in(list(absent))), horizon=30)
    assert source.future()[0]["time"].to_list() == times[40:70]
    assert source.panel.calendar.seasons == (12 * len(dates),)


@given(
    st.sampled_from(["FY{y:02}-P{p:02}", "FY{Y} P{p}", "{Y}P{p:02}", "P{p:02} FY{y:02}", "Period {p}/{Y}"]),
    st.sampled_from([12, 13]),
    st.integers(1995, 2030),
    st.integers(0, 12),
)
def test_labelled_periods_are_continued_as_labels(form, count, year, skip):
    labels = [form.format(y=y % 100, Y=y, p=p + 1) for y in range(year, year + 5) for p in range(count)][skip:]
    source = append(read(ramp(labels[:20]).reverse(), horizon=15), table(ramp(labels[20:22])))
    assert source.as_written(source.future()[0])["time"].to_list() == labels[22:37]
    assert source.panel.calendar.seasons == (count,)


def test_a_forecast_of_labelled_periods_shows_labels_and_takes_no_dates():
    rows = ramp([f"FY{year}-P{period:02}" for year in (23, 24) for period in range(1, 14)])
    assert ft.forecast(rows, 2, models="naive").table["time"].to_list() == ["FY25-P01", "FY25-P02"]
    assert "13 fiscal periods" in " ".join(str(ft.inspect(rows)).split())
    for options in ({"holidays": "US"}, {"freq": "quarter"}):
        with pytest.raises(InputError, match="dates"):
            read(rows, **options)


@pytest.mark.parametrize(
    ("freq", "first", "total"),
    [
        ("QE-JAN", date(2020, 4, 30), 1 + 2 + 3),
        ("QS-FEB", date(2020, 2, 1), 1 + 2 + 3),
        ("Q-JAN", date(2020, 2, 1), 1 + 2 + 3),
        ("YE-JUN", date(2021, 6, 30), sum(range(6, 18))),
        ("YS-APR", date(2020, 4, 1), sum(range(3, 15))),
    ],
)
def test_quarters_and_years_keep_their_anchor(freq, first, total):
    panel = read({"month": months(48), "y": range(48)}, freq=freq, aggregate="sum").panel
    assert (panel.calendar.times(panel.first)[0], panel.values[0]) == (first, total)


def test_an_anchor_that_splits_the_rows_periods_is_refused():
    with pytest.raises(InputError, match="start in other months"):
        read(ramp(months(36)[::3]), freq="QE-JAN")


def test_m_is_minutes_only_for_rows_with_a_time_of_day():
    times = zoned(datetime(2024, 1, 1), 48, timedelta(minutes=15))
    assert read(ramp(times), freq="15m").panel.calendar.describe() == "every 15 minutes"
    assert read(ramp(days(400)), freq="3m", aggregate="sum").panel.calendar.describe() == "quarterly"
    with pytest.raises(InputError, match="every 5 minutes"):
        read(ramp(times), freq="5m")
