"""Small tables for the tests of reading series."""

from datetime import date, timedelta

import numpy as np
import polars as pl

from foretell.series.reading import read_series
from foretell.table.reading import read_table


def table(data):
    return read_table(pl.DataFrame(data) if isinstance(data, dict) else data)


def read(data, future=None, **options):
    return read_series(table(data), future=None if future is None else table(future), **options)


def days(count, start=date(2024, 1, 1), step=1):
    return [start + timedelta(days=step * index) for index in range(count)]


def months(count, year=2020):
    return [date(year + index // 12, index % 12 + 1, 1) for index in range(count)]


def ramp(times):
    return pl.DataFrame({"time": times, "value": np.arange(len(times)) + 0.5})


def following(times, horizon=3, **options):
    return read(ramp(times), horizon=horizon, **options).future()[0]["time"].to_list()


def noted(source, *words):
    return any(all(word in note for word in words) for note in source.notes)


def driver(source, name, series=0):
    """One driver column, from the series' first step to the end of the horizon."""
    drivers = source.panel.drivers
    start = drivers.starts[series]
    column = [column.name for column in drivers.columns].index(name)
    return drivers.values[start : start + source.panel.lengths[series] + source.grid_horizon, column]


def assert_same_series(one, other):
    assert one.panel.keys.equals(other.panel.keys)
    assert one.future()[0].equals(other.future()[0])
    np.testing.assert_array_equal(one.panel.first, other.panel.first)
    np.testing.assert_array_equal(one.panel.lengths, other.panel.lengths)
    np.testing.assert_array_equal(one.panel.values, other.panel.values)
    assert (one.panel.drivers is None) == (other.panel.drivers is None)
    if one.panel.drivers:
        assert one.panel.drivers.columns == other.panel.drivers.columns
        np.testing.assert_array_equal(one.panel.drivers.values, other.panel.drivers.values)
