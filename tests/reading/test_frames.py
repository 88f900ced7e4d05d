import subprocess
import sys
from datetime import date, datetime, timedelta, timezone
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from polars.testing import assert_frame_equal

from foretell import InputError
from foretell.table.frames import to_library
from foretell.table.reading import read_table, require_columns


@pytest.mark.parametrize("library", ["polars", "pandas", "pyarrow"])
def test_a_frame_survives_the_trip_through_each_library(library):
    times = pl.Series([datetime(2021, 3, 28, 1), None]).dt.replace_time_zone("Europe/Berlin")
    frame = pl.DataFrame(
        {"time": times, "a [1]: ж": ["007", None], "n": [1, None], "x": [1.5, None], "b": [True, None]}
    )
    table = read_table(to_library(frame, library))
    assert table.library == library
    assert table.frame.to_dict(as_series=False) == frame.to_dict(as_series=False)
    assert table.frame.schema == frame.schema


def test_an_index_that_means_something_becomes_columns():
    days = pd.date_range("2020-01-01", periods=2)
    assert read_table(pd.Series([1.0, 2.0], days)).frame.columns == ["time", "value"]
    assert read_table(pd.Series([1, 2], days.to_period("M"), name="y")).frame.row(0) == (datetime(2020, 1, 1), 1)
    assert read_table(pd.DataFrame({"y": [1, 2]}, [7, 3])).frame.columns == ["y"]
    levels = pd.MultiIndex.from_arrays([["a", "b"], days], names=["shop", "day"])
    assert read_table(pd.DataFrame({"y": [1, 2]}, levels)).frame.columns == ["shop", "day", "y"]


def test_labels_become_text():
    frame = pd.DataFrame([[1, 2, 3, 4]], columns=[0, pd.Timestamp("2020-01-01"), "a", "a"])
    assert read_table(frame).frame.columns == ["0", "2020-01-01", "a", "a_2"]


def test_names_that_polars_takes_for_patterns_are_made_plain():
    table = read_table(pl.DataFrame({"*": ["1,5"], "^a.*$": ["2,5"]}))
    assert [table.numbers(name)[0] for name in table.frame.columns] == [1.5, 2.5]


def test_pandas_types():
    frame = pd.DataFrame(
        {
            "mixed": [1.5, "NA", "2"],
            "category": pd.Categorical(["a", None, "b"]),
            "nullable": pd.array([1, None, 3], dtype="Int64"),
            "float": [1.0, np.nan, 3.0],
            "day": [date(2020, 1, 1), None, date(2020, 1, 3)],
            "text day": ["31.01.2020", None, "29.02.2020"],
            "decimal": [Decimal("1.5"), None, Decimal("2")],
            "nothing": [None, None, None],
        }
    )
    rows = read_table(frame).frame.rows()
    assert rows[:2] == [(1.5, "a", 1, 1.0, date(2020, 1, 1), date(2020, 1, 31), 1.5, None), (None,) * 8]


@pytest.mark.parametrize("zone", [timezone(timedelta(hours=2)), timezone(timedelta(hours=5.5)), "dateutil/Asia/Tokyo"])
def test_the_local_clock_is_kept_in_any_kind_of_zone(zone):
    frame = pd.DataFrame({"time": pd.date_range("2020-01-01 09:00", periods=2, freq="h", tz=zone)})
    assert read_table(frame).times("time").dt.hour().to_list() == [9, 10]


def test_a_callers_names_are_left_alone():
    frame = pl.DataFrame({"shop": ["1", "2"] * 2, "name": [" a", "NA"] * 2, "y": [1, 2, 3, 4]})
    assert_frame_equal(read_table(frame).frame, frame)


def test_bad_frames():
    with pytest.raises(InputError, match="'oops' in row 2"):
        read_table(pd.DataFrame({"y": [1, "oops", 3]})).numbers("y")
    with pytest.raises(InputError, match="no rows"):
        read_table(pa.table({"y": []}))


def test_pandas_needs_no_pyarrow():
    script = (
        "import sys; sys.modules['pyarrow'] = None\n"
        "import pandas; from foretell.table.frames import to_library; from foretell.table.reading import read_table\n"
        "days = pandas.date_range('2020', periods=2, unit='us')\n"
        "frame = pandas.DataFrame({'shop': ['a', None], 'day': days, 'y': [1, 2]})\n"
        "assert to_library(read_table(frame).frame, 'pandas').equals(frame)"
    )
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0


def test_an_arrow_offset_becomes_a_zone_and_stored_row_numbers_go():
    times = pd.date_range("2024-01-01", periods=3, freq="h", tz="+05:30")
    frame = read_table(pa.Table.from_pandas(pd.DataFrame({"when": times}, index=[5, 2, 9]))).frame
    assert frame.columns == ["when"]
    assert frame["when"][0].isoformat() == "2024-01-01T00:00:00+05:30"


def test_numbers_beside_the_times_of_an_index_are_kept():
    index = pd.MultiIndex.from_product([[7, 8], pd.date_range("2024-01-01", periods=2)])
    assert read_table(pd.Series(range(4), index)).frame["level_0"].to_list() == [7, 7, 8, 8]


@pytest.mark.parametrize("freq", ["Y", "Y-JUN", "Q", "Q-MAR", "M", "2M", "W", "W-MON", "W-SAT", "D", "h", "15min", "s"])
def test_stored_periods_are_read_as_their_starts(freq, tmp_path):
    periods = pd.period_range("1969-12-20", periods=30, freq=freq).insert(3, pd.NaT)
    frame = pd.DataFrame({"y": range(31)}, index=periods)
    frame.to_parquet(tmp_path / "periods.parquet")
    for stored in (tmp_path / "periods.parquet", pa.table(frame)):
        assert_frame_equal(read_table(stored).frame, read_table(frame).frame, check_column_order=False)


def test_a_table_stays_in_polars_where_its_library_is_absent(monkeypatch):
    monkeypatch.setitem(sys.modules, "pandas", None)
    assert isinstance(to_library(pl.DataFrame({"y": [1]}), "pandas"), pl.DataFrame)


def test_names_joined_by_commas_get_a_hint():
    with pytest.raises(InputError, match="with spaces"):
        require_columns(pl.DataFrame({"State": ["a"], "Region": ["b"]}), "State,Region", "by")
