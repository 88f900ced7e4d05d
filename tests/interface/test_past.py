from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import foretell as ft

OPTIONS = {"horizon": 7, "target": "sales", "past": "warmth", "models": ["decomposition", "boosted"], "windows": 4}


def weather(length=150):
    random = np.random.default_rng(0)
    days = [date(2023, 1, 1) + timedelta(day) for day in range(length)]
    frames = []
    for shop in ("north", "south"):
        warmth = 15 + random.normal(0, 2, 200).cumsum()[:length]
        sales = 300 + 4 * warmth + random.normal(0, 1, 200)[:length]
        frames.append(pl.DataFrame({"shop": shop, "day": days, "sales": sales, "warmth": warmth}))
    return pl.concat(frames)


@pytest.fixture(scope="module")
def result():
    return ft.forecast(weather(), **OPTIONS)


def poisoned_after(table, day):
    return table.with_columns(pl.col("warmth") + pl.when(pl.col("day") > day).then(500).otherwise(0))


# With a long horizon the windows overlap, and one window's driver forecasts must not serve an earlier one.
@pytest.mark.parametrize("extra", [{}, {"horizon": 40}, {"hierarchy": True, "window_length": 60}])
def test_a_backtest_sees_nothing_of_the_driver_after_its_cutoff(extra):
    before = ft.forecast(weather(), **OPTIONS | extra).backtest
    cutoff = before["cutoff"].unique().sort()[1]
    after = ft.forecast(poisoned_after(weather(), cutoff), **OPTIONS | extra).backtest
    early = pl.col("cutoff") <= cutoff
    assert_frame_equal(before.filter(early), after.filter(early), check_exact=True)
    assert not before.filter(~early).equals(after.filter(~early))


def test_the_second_stage_trains_on_forecasts_made_before_each_day(result):
    day = 100
    changed = ft.forecast(poisoned_after(weather(), date(2023, 1, 1) + timedelta(day - 1)), **OPTIONS)
    seen, seen_changed = (one._forecast.dataset.panel.drivers.values[:150, -1] for one in (result, changed))
    assert np.isfinite(seen[30:]).all()
    np.testing.assert_array_equal(seen[: day + 1], seen_changed[: day + 1])
    assert (seen_changed[day + 14 :] > seen[day + 14 :] + 100).all()


def test_a_driver_that_moves_first_improves_the_forecast():
    table = weather().with_columns(pl.col("sales").shift(1).over("shop"))
    options = OPTIONS | {"horizon": 1, "models": "decomposition", "windows": 20}
    helped, alone = (ft.forecast(table, **options | {"past": past}).leaderboard for past in ("warmth", None))
    assert helped.filter(model="ensemble")["mae"].item() < 0.5 * alone.filter(model="ensemble")["mae"].item()


def test_a_copy_of_the_target_gives_no_perfect_score():
    copied = ft.forecast(weather().with_columns(warmth="sales"), **OPTIONS)
    assert copied.leaderboard["mae"].min() > 5


def test_the_driver_is_explained_saved_and_updated(result, tmp_path):
    assert "warmth" in result.components.columns
    loaded = ft.load(result.save(tmp_path / "saved.foretell"))
    assert_frame_equal(loaded.components, result.components)
    new_rows = weather(151).filter(pl.col("day") == pl.col("day").max())
    assert_frame_equal(loaded.update(new_rows).table, result.update(new_rows).table)


def test_the_weather_workflow_beats_last_years_weather(shared_data):
    result = ft.forecast(
        shared_data / "series" / "beijing_weather.csv",
        365,
        time=["year", "month", "day", "hour"],
        target="TEMP",
        past=["PRES", "DEWP", "Iws"],
        freq="day",
        aggregate="mean",
    )
    assert result.table["forecast"].min() < 0
    assert result.table["forecast"].max() > 23
    rows = result.backtest.filter(model="ensemble")
    last_year = rows.select(pl.col("time").dt.offset_by("365d"), last_year="actual").unique()
    errors = rows.join(last_year, on="time").select((pl.col("p50", "last_year") - pl.col("actual")).abs().mean())
    assert errors["p50"].item() < errors["last_year"].item()
