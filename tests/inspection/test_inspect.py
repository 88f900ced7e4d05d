import subprocess
import sys
from datetime import date, datetime

import numpy as np
import pandas as pd
import polars as pl
import pytest

import foretell as ft


@pytest.fixture
def readings(tmp_path):
    """Forty days less three, with one sensor code, one repeated row and one empty cell."""
    heat = np.random.default_rng(0).normal(15, 3, 40).round(1)
    frame = pl.DataFrame(
        {
            "day": pl.date_range(date(2021, 1, 1), date(2021, 2, 9), eager=True),
            "<script>heat</script>": pl.Series(heat).scatter(5, -9999),
            "power": pl.Series(100 - 2 * heat).round(1).scatter(7, None),
        }
    )
    path = tmp_path / "readings.csv"
    pl.concat([frame[:10], frame[13:], frame[-1]]).write_csv(path, separator=";")
    return path


def test_what_is_wrong_with_a_file_is_found(readings):
    found = ft.inspect(readings)
    assert found.table.select("kind", "missing").rows() == [("date", 0), ("number", 0), ("number", 1)]
    assert found.suspects.drop("reason").rows() == [("<script>heat</script>", "-9999", 1, 7)]
    assert found.gaps.rows() == [(date(2021, 1, 10), date(2021, 1, 14), 3)]
    assert found.duplicates["day"].to_list() == [date(2021, 2, 9)]
    assert found.correlations["correlation"].to_list() == pytest.approx([-1])
    for words in ("semicolon", "daily", "3 absent times", "-9999"):
        assert words in " ".join(repr(found).split())


def test_a_clean_table_raises_no_concern():
    hours = pl.datetime_range(datetime(2021, 3, 27), datetime(2021, 11, 2), "1h", time_zone="Europe/Berlin", eager=True)
    found = ft.inspect(pl.DataFrame({"time": hours, "load": np.random.default_rng(0).normal(50, 5, len(hours))}))
    assert found.summary().verdict.endswith("No gaps, duplicates or suspect values were found.")


def test_gaps_and_conflicts_are_counted_within_each_series():
    days = [date(2021, 1, day) for day in (1, 2, 3, 4, 5, 1, 2, 2, 4, 5)]
    found = ft.inspect(pd.DataFrame({"shop": ["a"] * 5 + ["b"] * 5, "day": days, "y": np.arange(10.0)}), by="shop")
    assert found.gaps[["shop", "absent"]].to_numpy().tolist() == [["b", 1]]
    assert any("1 duplicate time" in note and "row 8" in note for note in found.notes)


def test_what_would_stop_a_job_is_reported(tmp_path):
    path = tmp_path / "bad.csv"
    path.write_text("day,shop,sales\n01.02.2020,North,1\n01.03.2020,NORTH,oops\n01.04.2020,North,3\n")
    found = ft.inspect(path)
    assert found.table["kind"].to_list() == ["date, ambiguous", "text", "number, unreadable"]
    assert found.suspects["value"].to_list() == ["01.02.2020", "NORTH", "oops"]
    assert sum("date_format=" in note for note in found.notes) == 1


def test_correlations_match_pandas_where_values_are_missing():
    values = np.random.default_rng(0).normal(size=(60, 4)) @ np.triu(np.ones((4, 4))) * [1e-12, 1, 1e12, 1] + [
        0,
        1e9,
        0,
        0,
    ]
    values[np.random.default_rng(1).random(values.shape) < 0.2] = np.nan
    frame = pd.DataFrame(values, columns=list("abcd")).assign(flat=0.1)
    found, expected = ft.inspect(frame).correlations, frame.corr()
    assert len(found) == 6
    assert found["correlation"].abs().is_monotonic_decreasing
    for first, second, value in found.itertuples(index=False):
        assert value == pytest.approx(expected.loc[first, second], abs=1e-6)


@pytest.mark.parametrize(
    "frame",
    [
        pl.DataFrame({"shop": ["a", "b"], "2019": [1, 2], "2020": [3, None], "2022": [4, 5]}),
        pl.DataFrame({"text": ["only", "words"]}),
        pl.DataFrame({"day": [date(2020, 1, 1)], "y": [1.0]}),
        pl.DataFrame({"day": [date(2020, 1, 1), None], "end": [date(2020, 1, 2), date(2020, 1, 5)], "row": [1, 1]}),
        pl.DataFrame({"nothing": [None, None], "list": [[1], [1]], "flag": [True, True], "x": [np.inf, np.inf]}),
    ],
)
def test_any_table_gets_a_report(frame, tmp_path):
    found = ft.inspect(frame)
    assert found.table["column"].to_list() == frame.columns
    assert "Inspection of data" in found.report(tmp_path / "report.html").read_text()


def test_the_command(readings, tmp_path):
    command = [sys.executable, "-m", "foretell", "inspect", readings, "--report", tmp_path / "report.html"]
    run = subprocess.run(command, capture_output=True, text=True, check=True)
    assert run.stdout.startswith("column,kind,missing")
    assert "-9999" in run.stderr
    assert "<script>heat" not in (tmp_path / "report.html").read_text()


def test_empty_cells_are_named_by_column_and_time():
    days = pl.date_range(date(2021, 1, 1), date(2021, 2, 9), eager=True)
    sales = pl.Series([float(day % 7) for day in range(40)]).scatter([3, 20, 21, 22], None)
    found = ft.inspect(pl.DataFrame({"day": days, "sales": sales, "price": np.arange(40) / 3}).reverse())
    assert found.blanks.rows() == [("sales", 4, date(2021, 1, 21), date(2021, 1, 23), 3)]
    assert "4 empty cells (in 'sales')" in found.summary().verdict
    assert any("'sales'" in each and "2021-01-21 to 2021-01-23" in each for each in found.warnings)


@pytest.mark.parametrize("values", [6, 100])
def test_whole_numbers_get_bars_of_equally_many(values):
    found = ft.inspect(pl.DataFrame({"rooms": np.arange(1200) % values, "area": np.arange(1200) / 7}))
    [section] = (each for each in found.sections() if each.title == "Distributions")
    bars = section.blocks[0].blocks[0].traces[0]
    assert len(set(bars["y"][:-1])) == 1
    assert bars["x"][:2] == ([0, 1] if values == 6 else [1, 4])
