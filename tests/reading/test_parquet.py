from datetime import date

import pandas as pd
import polars as pl
import pytest

import foretell as ft
from foretell.table.reading import read_table


def put(folder, name, **columns):
    (folder / name).parent.mkdir(parents=True, exist_ok=True)
    pl.DataFrame(columns or {"sales": [99]}).write_parquet(folder / name)


def test_a_folder_gives_its_live_files_and_their_keys_as_written(tmp_path):
    folder = tmp_path / "date=1999-01-01" / "_runs" / "sales"
    put(folder, "sku=1.1/date=2020-01-01/part.snappy.parquet", sales=[1])
    put(folder, "sku=1.10/date=2020-01-02/000000_0", sales=[2.5])
    put(folder, "sku=__HIVE_DEFAULT_PARTITION__/date=2020-01-03/0.parquet", sales=[3])
    for dead in ("_temporary/0/sku=1.1/0.parquet", ".trash/0.parquet", "sku=1.1/.0.parquet"):
        put(folder, dead)
    for other in ("README", "notes.md", "_SUCCESS"):
        (folder / other).write_text("words")
    days = [date(2020, 1, day) for day in (1, 2, 3)]
    assert read_table(folder).frame.rows() == list(zip([1, 2.5, 3], ["1.1", "1.10", None], days, strict=True))


def test_keys_are_unescaped_and_parts_of_a_time_are_numbers(tmp_path):
    put(tmp_path, "shop=a%2Fb/store=7/year=2020/month=01/0.parquet")
    assert read_table(tmp_path).frame.rows() == [(99, "a/b", "7", 2020, 1)]


@pytest.mark.parametrize(("log", "kind"), [("_delta_log/0.json", "Delta"), ("metadata/v1.metadata.json", "Iceberg")])
def test_a_table_with_versions_is_named(tmp_path, log, kind):
    put(tmp_path, "data/0.parquet")
    put(tmp_path, log)
    with pytest.raises(ft.InputError, match=kind):
        read_table(tmp_path)


@pytest.mark.parametrize("zone", ["+05:30", "-03:30", "+02:00", "Europe/Berlin"])
def test_a_zone_keeps_its_clock(tmp_path, capfd, zone):
    frame = pd.DataFrame({"time": pd.date_range("2024-01-01", periods=3, freq="h", tz=zone), "y": [1, 2, 3]})
    frame.to_parquet(tmp_path / "data.parquet")
    for data in (frame, tmp_path / "data.parquet", tmp_path):
        times = read_table(data).frame["time"]
        assert [time.isoformat() for time in times] == [time.isoformat() for time in frame["time"]]
        assert "/" not in zone or times.dtype.time_zone == zone
    assert capfd.readouterr().err == ""


def test_a_range_index_and_a_column_of_lists(tmp_path):
    frame = pd.DataFrame(
        {"sales": range(5, 17), "tags": [["a"], [], ["b", "c"]] * 4}, pd.RangeIndex(2000, 2012, name="year")
    )
    frame.to_parquet(tmp_path / "data.parquet")
    for data in (
        frame.assign(mixed=[[1, "a"], [[2]], None] * 4),
        pd.read_parquet(tmp_path / "data.parquet"),
        tmp_path / "data.parquet",
    ):
        forecast = ft.forecast(data, 1, models="drift").table
        assert (forecast["year"][0], forecast["forecast"][0]) == (2012, pytest.approx(17))
