"""Public files give the right series with no more than a target and a sheet."""

import json

import numpy as np
import polars as pl
import pytest

from foretell.series.reading import read_series
from foretell.table.reading import ReadOptions, read_table

COAL = {"sheet": "Monthly Data", "target": "Coal Consumed by the Residential Sector"}
FILES = [
    ("as-saved/AAPL.csv", {"target": "Close"}, "daily, Monday to Friday", 1, 80.145714, "2019-01-01"),
    ("as-saved/Residential_Energy_Consumption.xlsx", COAL, "monthly", 1, 11.894, "2008-01-01"),
    ("as-saved/abs_livestock.xls", {"sheet": "Data1"}, "monthly", 23, 422.1, "2019-01-01"),
    ("as-saved/bare_cr.csv", {}, "monthly", 1, 112, "1961-01-01"),
    ("as-saved/covid_cases.csv", {}, "daily", 279, 0, "2021-09-29"),
    ("as-saved/eurostat_unemployment.csv", {}, "monthly", 607, None, "2020-10-01"),
    ("as-saved/jena_climate_mini.csv", {"target": "T (degC)"}, "every 10 minutes", 1, -8.02, "2009-01-07 22:50:00"),
    ("as-saved/montreal_bikes.csv", {"target": "*"}, "daily", 7, 35, "2012-11-06"),
    ("as-saved/russian_wages.csv", {}, "monthly", 1, 15.3, "2019-08-01"),
    ("as-saved/sber_quotes.csv", {"target": "Bid"}, "daily, Monday to Friday", 1, None, "2023-10-24"),
    ("as-saved/world_bank_population.csv", {}, "yearly", 263, 8996351, "2017"),
    ("classic/AirPassengers.csv", {}, "monthly", 1, 112, "1961-01-01"),
    ("classic/flights.csv", {}, "monthly", 1, 112, "1961-01-01"),
    ("series/ambient_temperature_system_failure.csv", {}, "hourly", 1, 69.88083514, "2014-05-28 16:00:00"),
    ("series/australia_tourism.csv", {}, "quarterly", 304, 135.0776903, "2018-01-01"),
    ("series/beijing_weather.csv", {"target": "TEMP"}, "hourly", 1, -11, "2015-01-01 00:00:00"),
    ("series/bike_rentals.csv", {"target": "cnt"}, "daily", 1, 985, "2013-01-01"),
    ("series/machine_temperature_system_failure.csv", {}, "every 5 minutes", 1, 73.96732207, "2014-02-19 15:30:00"),
    ("series/nyc_taxi.csv", {}, "every 30 minutes", 1, 10844, "2015-02-01 00:00:00"),
    ("series/page_views.csv", {}, "daily", 1, 9.59076113897809, "2016-01-21"),
    ("series/pedestrians.csv", {}, "daily", 1, 39230, "2021-07-01"),
    ("series/retail_sales.csv", {}, "monthly", 1, 146376, "2016-06-01"),
    ("series/yosemite_temperature.csv", {}, "every 5 minutes", 1, 27.8, "2017-07-05 00:05:00"),
]  # fmt: skip


@pytest.mark.parametrize("case", FILES, ids=lambda case: case[0])
def test_a_public_file_gives_its_panel(shared_data, case):
    name, options, calendar, count, first_value, next_time = case
    table = read_table(shared_data / name, ReadOptions(sheet=options.get("sheet")))
    source = read_series(table, target=options.get("target"))
    assert (source.panel.calendar.describe(), len(source.panel)) == (calendar, count)
    assert str(source.future()[0][source.time][0]) == next_time
    assert first_value is None or source.panel.values[0] == pytest.approx(first_value)


def test_the_benchmark_sets_are_continued_at_their_held_out_times(shared_data):
    for name, facts in json.loads((shared_data / "forecasts" / "sets.json").read_text()).items():
        frame = pl.read_parquet(shared_data / "forecasts" / f"{name}.parquet").sort("series", "time")
        held_out = pl.int_range(pl.len()).reverse().over("series") < facts["horizon"]
        history, truth = frame.filter(~held_out), frame.filter(held_out)
        future = read_table(truth.drop("value")) if frame.width > 3 else None
        source = read_series(read_table(history), horizon=facts["horizon"], future=future)
        assert source.future()[0].cast({"time": pl.Datetime("us")}).equals(truth.select("series", "time")), name
        assert np.nansum(source.panel.values) == pytest.approx(history["value"].sum()), name


@pytest.mark.parametrize(
    ("name", "options", "field", "following"),
    [
        ("dekads.csv", {}, 1, "2021-05-01"),
        ("fiscal_445.csv", {}, 1, "2023-01-21"),
        ("freq_15m.csv", {"freq": "15m"}, 1, "2024-03-01 12:00:00"),
        ("year_doy.csv", {}, 2, "2024-01-05"),
        ("year_month_headerless.csv", {}, 2, "2023-01-01"),
        ("year_month_unnamed.csv", {"target": "Index"}, 2, "2023-01-01"),
    ],
)
def test_an_export_gives_the_values_in_its_text(shared_data, name, options, field, following):
    path = shared_data / "exports" / name
    lines = [line.replace(";", ",").split(",") for line in path.read_text().splitlines() if line.startswith("20")]
    source = read_series(read_table(path), **options)
    assert source.panel.values.tolist() == [float(line[field]) for line in lines]
    assert str(source.future()[0][source.time][0]) == following
