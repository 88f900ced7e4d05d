from datetime import date, datetime

import numpy as np
import polars as pl
import pytest
from series_tables import days, months, noted, ramp, read, table

import foretell as ft
from foretell.errors import InputError
from foretell.series.updating import append

HOURS = pl.datetime_range(datetime(2024, 3, 29), datetime(2024, 4, 3), "1h", time_zone="Europe/Berlin", eager=True)
WORKING_DAYS = [day for day in days(40) if day.weekday() < 5]


def unknown(source, series=0):
    gaps = np.flatnonzero(np.isnan(source.panel.series(series)))
    return source.panel.calendar.times(source.panel.first[series] + gaps).to_list()


@pytest.mark.parametrize(
    ("times", "ignore", "expected"),
    [
        (days(90), [("2024-01-30", "2024-02")], days(31, date(2024, 1, 30))),
        (days(90), (date(2024, 1, 3), date(2024, 1, 5)), days(3, date(2024, 1, 3))),
        (days(90), ["2024-01-03", "2024-01-05"], days(2, date(2024, 1, 3), 2)),
        (days(90), "2024-W02..14.01.2024", days(7, date(2024, 1, 8))),
        (
            days(90),
            pl.DataFrame({"why": ["refit"], "end": ["2024-02"], "start": ["2024-02"]}),
            days(29, date(2024, 2, 1)),
        ),
        (months(36), 2021, months(12, 2021)),
        (months(36), [("2020-01-15", "2020Q1")], months(3)),
        (WORKING_DAYS, [("2024-01-06", "2024-01-08")], [date(2024, 1, 8)]),
        (days(20, step=7), [("2024-01-07", "2024-01-16")], days(2, date(2024, 1, 8), 7)),
        (HOURS, [date(2024, 3, 30)], [*HOURS[24:48], HOURS[50]]),  # the last is the hour that the clock skips
        (list(range(30)), [(3, 5), 9], [3, 4, 5, 9]),
    ],
)
def test_ignored_periods_are_unknown(times, ignore, expected):
    source = read(ramp(times), time="time", ignore=ignore)
    assert unknown(source) == expected
    assert np.isfinite(source.observed.values).sum() == len(times)
    assert noted(source, "as unknown, as ignore=")


def test_a_file_of_periods_is_saved_and_applies_to_later_rows(tmp_path):
    rows = pl.concat([ramp(days(70)).with_columns(shop=pl.lit(shop), item=7) for shop in ("007", "b")])
    (tmp_path / "closed.csv").write_text("shop,item,from,to\n007,,2024-02,2024-02\n,,2024-01-02,\n")
    early = pl.col("time") < date(2024, 2, 10)
    result = ft.forecast(rows.filter(early), by=["shop", "item"], ignore=tmp_path / "closed.csv", models="naive")
    result.save(tmp_path / "saved")
    assert ft.load(tmp_path / "saved").update(rows.filter(~early)).table.height == 56
    source = read(rows.filter(early), by=["shop", "item"], ignore=str(tmp_path / "closed.csv"))
    source = append(source, table(rows.filter(~early)))
    assert [len(unknown(source, series)) for series in (0, 1)] == [30, 1]


@pytest.mark.parametrize(
    ("ignore", "message"),
    [
        ([("2024-02-01", "2024-01-01")], "start first"),
        ([("2024-01-01", "soon")], "ignore.*'soon'"),
        ([(1, 2, 3)], "its start and its end"),
        ([(3, 5)], "history has dates"),
        ("2024", "whole history"),
        ("closed.csv", "no file"),
    ],
)
def test_bad_periods_are_refused(ignore, message):
    with pytest.raises(InputError, match=message):
        read(ramp(days(40)), ignore=ignore)


def test_a_period_outside_the_history_is_reported():
    assert noted(read(ramp(days(40)), ignore="2019-03"), "2019-03-01 to 2019-03-31 matched no step")


def test_a_trusted_end_keeps_its_part_period():
    rows = {"day": days(65), "sales": [1.0] * 65}
    assert read(rows, freq="month", aggregate="sum").panel.values.tolist() == [31, 29]
    assert read(rows, freq="month", aggregate="sum", trust_end=True).panel.values.tolist() == [31, 29, 5]
