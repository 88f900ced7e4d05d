from datetime import date, datetime

import numpy as np
import polars as pl
import pytest
from series_tables import assert_same_series, days, driver, months, noted, ramp, read, table

import foretell as ft
from foretell.errors import InputError
from foretell.series.updating import with_future


@pytest.fixture
def rows():
    random = np.random.default_rng(0)
    return pl.DataFrame(
        {
            "shop": np.repeat(["a", "b"], 24),
            "day": days(24) * 2,
            "sales": random.uniform(5, 9, 48),
            "price": random.uniform(1, 2, 48),
            "sky": ["sun", "sun", "rain", "snow"] * 12,
        }
    )


def split(rows):
    ahead = pl.col("day") > date(2024, 1, 20)
    return rows.filter(~ahead), rows.filter(ahead).drop("sales")


def test_drivers_run_from_the_first_step_to_the_horizon(rows):
    source = read(*split(rows))
    assert (source.target, source.horizon) == ("sales", 4)
    assert [(each.name, each.kind) for each in source.panel.drivers.columns] == [
        ("price", "number"),
        ("sky = rain", "category"),
        ("sky = snow", "category"),
    ]
    np.testing.assert_array_equal(driver(source, "price", 1), rows["price"][24:])
    np.testing.assert_array_equal(driver(source, "sky = rain"), [0, 0, 1, 0] * 6)


def test_the_future_is_joined_by_name_and_time(rows):
    history, future = split(rows)
    source = read(history, future)
    assert_same_series(source, read(history, future.reverse().select(future.columns[::-1])))
    assert_same_series(source, read(history, rows.drop("sales")))
    assert_same_series(source, read(history.drop("price"), rows.drop("sales")))


def test_final_rows_with_no_target_are_the_future(rows):
    history, future = split(rows)
    assert_same_series(read(history, future), read(pl.concat([history, future], how="diagonal")))


def test_a_future_without_series_applies_to_all(rows):
    history, future = split(rows)
    source = read(history, future.filter(shop="a").select("day", "price"), target="sales")
    np.testing.assert_array_equal(driver(source, "price", 1)[-4:], rows["price"][20:24])


def test_a_future_that_lacks_a_row_lists_the_series_and_time(rows):
    history, future = split(rows)
    for horizon in (None, 4):
        with pytest.raises(InputError, match="1 row: 2024-01-24 in the series shop='b'"):
            read(history, future.head(-1), horizon=horizon)


def test_a_future_that_contradicts_itself_or_the_history_is_refused(rows):
    history, future = split(rows)
    with pytest.raises(InputError, match=r"future table.*2024-01-21"):
        read(history, pl.concat([future, future.head(1).with_columns(price=9.0)]))
    with pytest.raises(InputError, match="'Price', which the history lacks"):
        read(history, future.rename({"price": "Price"}), target="sales")


def test_constant_copied_and_late_drivers_are_noted(rows):
    late = pl.when(pl.col("day") > date(2024, 1, 10)).then(pl.col("price") ** 2)
    source = read(*split(rows.with_columns(tax=0.2, price_in_cents=pl.col("price") * 100, rival=late)))
    assert {column.source for column in source.panel.drivers.columns} == {"price", "rival", "sky"}
    assert noted(source, "'tax'", "constant")
    assert noted(source, "'price_in_cents'", "copy of 'price'")
    assert noted(source, "'rival'", "starts late")
    assert np.isnan(driver(source, "rival")).sum() == 10


def test_a_new_category_counts_as_the_commonest(rows):
    history, future = split(rows)
    source = read(history, future.with_columns(sky=pl.lit("hail")))
    assert noted(source, "'hail'", "'sun'")
    assert not driver(source, "sky = rain")[-4:].any()


def test_what_if_changes_only_the_future(rows):
    history, future = split(rows)
    source, dearer = read(history, future), future.with_columns(price=5.0)
    assert_same_series(with_future(source, table(dearer)), read(history, dearer))
    np.testing.assert_array_equal(driver(source, "price"), rows["price"][:24])
    with pytest.raises(InputError, match="shop='b'"):
        with_future(source, table(dearer.head(-1)))


def test_past_columns_line_up_with_the_target(rows):
    source = read(rows.filter(pl.int_range(48) != 3), past="price")
    assert source.panel.drivers is None
    np.testing.assert_array_equal(source.past["price"].values, rows["price"].scatter(3, None))


def held(source, name):
    positions = source.panel.first[0] + np.flatnonzero(driver(source, name))
    return source.panel.calendar.times(positions).to_list()


def test_holidays_follow_the_country_and_region():
    frame = ramp(days(366))
    assert held(read(frame, holidays="DE-BY", horizon=10), "Epiphany") == [date(2024, 1, 6), date(2025, 1, 6)]
    assert "Epiphany" not in [column.name for column in read(frame, holidays="de").panel.drivers.columns]
    for place, message in (("XX", "neither a country"), ("DE-ZZ", "regions are")):
        with pytest.raises(InputError, match=message):
            read(frame, holidays=place)


def test_a_holiday_counts_in_the_week_or_month_that_holds_it():
    assert held(read(ramp(days(52, step=7)), holidays="US"), "Thanksgiving Day") == [date(2024, 11, 25)]
    ends = pl.Series(months(24, 2023)).dt.month_end()
    assert held(read(ramp(ends), holidays="GB", horizon=4), "Good Friday") == [
        date(2023, 4, 30),
        date(2024, 3, 31),
        date(2025, 4, 30),
    ]


@pytest.mark.parametrize("closing", [False, True])
def test_the_data_tells_whether_a_week_starts_or_ends_on_its_date(closing):
    sundays = days(260, date(2019, 1, 6), 7)
    fairs = [date(year, 6, 10 + 3 * (year % 5)) for year in range(2019, 2024)]
    peaks = [day for day in sundays if any(0 <= (1 - 2 * closing) * (fair - day).days < 7 for fair in fairs)]
    values = np.random.default_rng(0).normal(size=260) + [9 * (day in peaks) for day in sundays]
    source = read({"week": sundays, "y": values}, holidays=pl.DataFrame({"event": "fair", "date": fairs}))
    assert held(source, "fair") == peaks


def test_holidays_follow_the_local_date():
    times = pl.datetime_range(
        datetime(2024, 12, 23), datetime(2024, 12, 28), "1h", time_zone="Pacific/Auckland", eager=True
    )
    christmas = held(read(ramp(times), holidays="NZ"), "Christmas Day")
    assert [(time.day, time.hour) for time in christmas] == [(25, hour) for hour in range(24)]


@pytest.mark.parametrize("windows", [{"lower_window": -1, "upper_window": 2}, {"days_before": 1, "days_after": 2}])
def test_own_events_have_days_before_and_after(windows):
    events = pl.DataFrame({"holiday": "fair", "ds": [date(2024, 1, 10), date(2024, 2, 2)], **windows})
    source = read(ramp(days(30)), holidays=events, horizon=10)
    assert [column.name for column in source.panel.drivers.columns] == ["fair", "fair +1", "fair +2", "fair -1"]
    assert held(source, "fair -1") == [date(2024, 1, 9), date(2024, 2, 1)]
    assert driver(read(ramp(days(9, step=7)), holidays=events), "fair")[:6].tolist() == [0, 1, 0, 0, 1, 0]


def test_an_event_can_last_and_belong_to_one_series(rows):
    events = pl.DataFrame(
        {"name": ["refit", "sale"], "start": days(2, step=5), "end": days(2, date(2024, 1, 3), 3), "shop": ["b", None]}
    )
    source = read(*split(rows), holidays=events)
    assert [driver(source, "refit", series).sum() for series in (0, 1)] == [0, 3]
    assert [driver(source, "sale", series).sum() for series in (0, 1)] == [1, 1]


def test_an_event_with_no_precedent_is_noted():
    source = read(ramp(days(30)), holidays=pl.DataFrame({"event": ["launch"], "date": [date(2024, 2, 2)]}))
    assert source.panel.drivers is None
    assert noted(source, "'launch'")


def test_final_rows_that_one_series_lacks_are_reported(rows):
    history, future = split(rows)
    with pytest.raises(InputError, match="2024-01-21 in the series shop='b'"):
        read(pl.concat([history, future.filter(shop="a")], how="diagonal"), target="sales")


def test_a_holiday_whose_date_is_only_estimated_is_the_same_holiday():
    source = read(ramp(days(366)), holidays="SA", horizon=365 * 9)
    assert not [column for column in source.panel.drivers.columns if "estimated" in column.name]
    assert held(source, "Day of Arafah")[-1].year == 2033


def test_of_two_copies_the_earlier_column_is_kept(rows):
    source = read(*split(rows.with_columns(cents=pl.col("price") * 100)))
    assert noted(source, "'cents'", "copy of 'price'")
    np.testing.assert_array_equal(driver(source, "price"), rows["price"][:24])


def test_a_public_holiday_with_no_precedent_counts_among_the_others():
    source = read(ramp(days(300)), holidays="US", horizon=70)
    assert held(source, "other holidays") == [date(2024, 11, 11), date(2024, 11, 28), date(2024, 12, 25)]
    assert noted(source, "'Christmas Day'", "like the other public holidays")
    assert "other holidays" not in read(ramp(days(40, step=7)), holidays="US").schema.events.names


@pytest.mark.parametrize(
    ("place", "kept", "regional"),
    [
        ("GB", "Easter Monday", "Saint Andrew's Day"),
        ("CA", "Thanksgiving Day", "Family Day"),
        ("CH", "Good Friday", "Corpus Christi"),
    ],
)
def test_a_country_has_the_holidays_that_most_of_it_keeps(place, kept, regional):
    names = read(ramp(days(366)), holidays=place).schema.events.names
    assert kept in names
    assert regional not in names


def test_years_that_the_holiday_library_lacks_are_reported():
    for place, start, lacking in (("DE", 1989, True), ("IN", 1999, True), ("DE", 1991, False)):
        assert noted(read(ramp(days(1200, date(start, 1, 1))), holidays=place), "known in full only") == lacking


def test_the_future_may_have_blanks_where_the_history_has(rows):
    history, future = split(rows.with_columns(pl.when(pl.int_range(48) % 5 > 1).then("price")))
    np.testing.assert_array_equal(driver(read(history, future), "price")[-4:], future["price"][:4])
    assert ft.forecast(history, future=future, models="decomposition").table["forecast"].is_between(4, 10).all()
    with pytest.raises(InputError, match="1 row: 2024-01-24"):
        read(history, future.head(-1).select("shop", "day", "price"))
    with pytest.raises(InputError, match="no value of 'price'"):
        read(split(rows)[0], future)


@pytest.mark.parametrize("ended", [False, True])
def test_a_series_that_stopped_or_ended_needs_no_future(rows, ended):
    history, future = split(rows)
    late = (pl.col("shop") == "b") & (pl.col("day") > date(2024, 1, 12))
    history = (
        history.filter(~late)
        if ended
        else history.with_columns(pl.when(late).then(0).otherwise("sales").alias("sales"))
    )
    result = ft.forecast(history, future=future.filter(shop="a"), models="decomposition")
    assert result.table["forecast"].is_finite().all()
    assert noted(result, "stopped or ended: shop='b'")


def test_a_plan_for_the_target_is_a_driver_only_when_asked(rows):
    rows = rows.with_columns(sales_plan=pl.col("sales").round(), ad_budget=pl.col("price") ** 9 * 50)
    history, future = split(rows)
    source = read(pl.concat([history, future], how="diagonal"))
    assert [each.source for each in source.schema.drivers] == ["ad_budget", "price", "sky"]
    assert noted(source, "'sales_plan'", "future=")
    assert "sales_plan" in [each.source for each in read(history, future).schema.drivers]


def test_a_driver_far_outside_its_history_is_reported(rows):
    history, future = split(rows)
    source = read(history, future)
    far = with_future(source, table(future.with_columns(pl.col("price").replace(future["price"][-1], 199))))
    assert noted(far, "'price' will be 199 in the series shop='b'")
    assert not noted(source, "far outside")
    assert not noted(with_future(far, table(future)), "far outside")


def test_a_series_in_the_future_alone_is_not_dropped_in_silence():
    history = {"shop": ["a"] * 9 + ["b"] * 9, "day": days(9) * 2, "y": np.arange(18) / 2, "price": [1, 2, 4] * 6}
    future = pl.DataFrame({"shop": ["a", "b", "new"], "day": days(10)[-1], "price": 2})
    assert noted(read(history, future), "no history", "new")
    assert not noted(read(history, future[:2]), "no history")
