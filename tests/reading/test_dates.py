from datetime import date, datetime, timedelta

import polars as pl
import pytest

from foretell import InputError
from foretell.table.dates import month_numbers, parse_times

JANUARY, LAST = date(2019, 1, 1), date(2019, 1, 31)


@pytest.mark.parametrize(
    ("expected", "texts"),
    [
        (LAST, "2019-01-31|2019/1/31|2019.01.31|20190131|31.01.2019|31/1/19|1/31/2019|01-31-19|2019-01-31 00:00:00"),
        (LAST, "31 Jan 2019|31-Jan-19|31JAN2019|January 31st, 2019|Thu, 31 Jan 2019|2019-Jan-31|2019年1月31日"),
        (LAST, "31. Januar 2019|31 janv. 2019|31 de enero de 2019|31 января 2019 г.|2019년 1월 31일|2019-W05-4"),
        (
            JANUARY,
            "2019-01|2019M01|2019m1|201901|Jan-19|Jan 2019|2019 Jan|01/2019|2019年1月|２０１９年１月|янв.19|19-Jan",
        ),
        (date(2019, 7, 1), "2019Q3|2019-Q3|2019 Q3|Q3 2019|Q3-19|3Q19|19Q3|2019H2|2019-S2|3. Quartal 2019|FY2019 Q3"),
        (date(2019, 2, 11), "2019-W07|2019W07|2019-w7|KW 7 2019|Week 7, 2019"),
        (date(2020, 12, 28), "2020-W53"),
        (2019, "2019|FY2019|2019年|2019 [YR2019]|2019/20|2019-2020"),
        (7, "7"),
        (
            datetime(2019, 1, 31, 14, 5),
            "2019-01-31T14:05|2019-01-31 14:05:00.000|1/31/2019 2:05 PM|31.01.2019, 14:05|201901311405|1548943500"
            "|1548943500000|31JAN2019:14:05:00|2019年1月31日 14:05",
        ),
        (datetime(2019, 1, 31, 0, 5, 1, 250000), "1/31/19 12:05:01.25 am"),
        (
            datetime(2019, 1, 31, 14),
            "2019-01-31T14|2019-01-31 14|20190131T140000|1/31/2019 2 PM|2019年1月31日14時"
            "|31.01.2019 14:00 - 31.01.2019 15:00",
        ),
        (date(2020, 1, 6), "2020-01-06/2020-01-12"),
        (date(2019, 2, 1), "2019-01-31 24:00"),
    ],
)
def test_forms(expected, texts):
    assert {text: parse_times([text])[0] for text in texts.split("|")} == dict.fromkeys(texts.split("|"), expected)


@pytest.mark.parametrize("form", ["%d.%m.%Y", "%m/%d/%Y", "%d/%m/%y", "%m/%d/%y"])
def test_the_regular_reading_wins(form):
    months = pl.date_range(date(1993, 1, 1), date(1994, 6, 1), "1mo", eager=True)
    assert parse_times(months.dt.to_string(form)).to_list() == months.to_list()


def test_times_of_day_count_towards_regularity():
    hours = pl.datetime_range(datetime(2009, 1, 1), datetime(2009, 1, 5), "1h", eager=True)
    for form in ("%d.%m.%Y %H:%M", "%m/%d/%Y %H:%M"):
        assert parse_times(hours.dt.to_string(form)).to_list() == hours.to_list()


@pytest.mark.parametrize("date_format", ["%d.%m.%Y", "DD.MM.YYYY", "dmy"])
def test_two_regular_readings_need_the_option(date_format):
    texts = ["01.02.1993", "01.03.1993", "01.04.1993"]
    with pytest.raises(InputError, match=r'date_format="%d\.%m\.%Y"'):
        parse_times(texts)
    assert parse_times(texts, date_format)[1] == date(1993, 3, 1)
    assert parse_times(texts, "%m.%d.%Y")[1] == date(1993, 1, 3)


def test_formats_that_only_the_option_can_give():
    assert parse_times(["2019-032"], "%Y-%j")[0] == date(2019, 2, 1)
    assert parse_times(["2019-02-01"], "%Y-%d-%m")[0] == date(2019, 1, 2)
    assert parse_times(pl.Series([1022019]), "%d%m%Y")[0] == date(2019, 2, 1)
    assert parse_times(["2019-02-01"], "%d.%m.%Y")[0] == date(2019, 2, 1)
    with pytest.raises(InputError, match=r"'13/01/2019' in row 2.*date_format="):
        parse_times(["12/01/2019", "13/01/2019"], "%m/%d/%Y")


@pytest.mark.parametrize(("first", "last"), [(1949, 1960), (1965, 1975), (1995, 2005), (2020, 2035)])
def test_short_years_stay_together(first, last):
    months = pl.date_range(date(first, 1, 1), date(last, 12, 1), "1mo", eager=True)
    assert parse_times(months.dt.to_string("%b-%y")).to_list() == months.to_list()


@pytest.mark.parametrize(
    ("texts", "message"),
    [
        (["13/01/2019", "14/01/2019", "01/15/2019"], "'01/15/2019' in row 3.*one format"),
        (["2019-02-28", "2019-02-30"], "'2019-02-30' in row 2"),
        (["9999-12-31 23:00-11:00"], "past the last time"),
        (["2019-01-01", "soon"], "'soon' in row 2"),
        (["2019", "2020", "later"], "'later' in row 3"),
        (["2019-01-01 10:00", "2019-01-01 25:00"], "row 2"),
        (["2019-01-01 10:00Z", "2019-01-01 11:00"], "row 2.*time zone"),
        ([f"{JANUARY + timedelta(days):%b-%d}" for days in range(60)], "without its year"),
    ],
)
def test_a_bad_date_is_named(texts, message):
    with pytest.raises(InputError, match=message):
        parse_times(texts)


@pytest.mark.parametrize("zone", ["Europe/Berlin", "Europe/London", "America/New_York", "Asia/Kolkata", "UTC"])
def test_offsets_give_a_zone_with_the_same_clock_changes(zone):
    hours = pl.datetime_range(datetime(2021, 3, 1), datetime(2021, 11, 30), "1h", time_zone=zone, eager=True)
    times = parse_times(hours.dt.to_string("%Y-%m-%dT%H:%M:%S%:z"))
    assert times.dtype == hours.dtype
    assert (times == hours).all()


@pytest.mark.parametrize(
    ("name", "numbers", "last"),
    [
        ("date", [43830, 43831], date(2020, 1, 1)),
        ("date", [43831.0, 43831.25], datetime(2020, 1, 1, 6)),
        ("step", [43830, 43831], 43831),
        ("x", [2019.0, 2020.0], 2020),
        ("x", [1949.0, 1949.083, 1949.167], date(1949, 3, 1)),
        ("x", [2019.09, 2019.1], date(2019, 10, 1)),
        ("x", [2019.1, 2019.2], date(2019, 4, 1)),
        ("x", [201952, 202001], date(2019, 12, 30)),
        ("x", [20190131, 20190132], 20190132),
    ],
)
def test_numbers_as_times(name, numbers, last):
    assert parse_times(pl.Series(name, numbers))[-1] == last


def test_dates_in_files(read):
    table = read("month;date;part;y\n01.2019;20190131;4711-02;1\n02.2019;NA;4711-03;2\n")
    assert table.frame.rows() == [(JANUARY, LAST, "4711-02", 1), (date(2019, 2, 1), None, "4711-03", 2)]


def test_month_names():
    names = pl.Series(["Jan", "FÉVRIER", "Mrz", "Sept.", "дек", "Monday", None])
    assert month_numbers(names).to_list() == [1, 2, 3, 9, 12, None, None]
