import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from interface.samples import QUICK, VALUES, monthly, months, priced, seasonal, shops, values
from polars.testing import assert_frame_equal

import foretell as ft


@pytest.fixture(scope="module")
def result():
    return ft.forecast(shops(), 6)


def test_the_table_continues_each_series_under_the_callers_names(result):
    assert result.table.columns == ["shop", "month", *VALUES]
    assert result.table["shop"].to_list() == [f"s00{index}" for index in range(4) for _ in range(6)]
    assert result.table["month"].to_list() == months(6, skip=60) * 4
    truth = shops(length=66).filter(pl.col("month") >= months(1, skip=60)[0])["sales"]
    assert (result.table["forecast"] / truth - 1).abs().mean() < 0.05


def test_the_leaderboard_can_be_recomputed_from_the_backtest(result):
    assert result.backtest.columns == ["shop", "cutoff", "month", "model", "actual", *VALUES]
    assert (result.backtest["month"] > result.backtest["cutoff"]).all()
    rows = result.backtest.join(shops(), on=["shop", "month"])
    assert (rows["actual"] == rows["sales"]).all()
    errors = rows.group_by("model").agg(again=(pl.col("actual") - pl.col("forecast")).pow(2).mean().sqrt())
    board = result.leaderboard.join(errors, on="model")
    assert {"ensemble", "seasonal_naive"} <= set(board["model"])
    np.testing.assert_allclose(board["again"], board["rmse"])


def test_components_add_up_to_the_forecast(result):
    assert result.components.columns[:3] == ["shop", "month", "trend"]
    np.testing.assert_allclose(result.components.drop("shop", "month").sum_horizontal(), result.table["forecast"])
    assert result.modes.columns == ["shop", "mode"]


def test_one_model_gives_its_own_forecast_and_can_be_inspected():
    history = seasonal()
    result = ft.forecast(monthly(a=history), 3, models="naive")
    np.testing.assert_allclose(result.table["forecast"], history[-1])
    assert list(result.models) == ["naive"]
    with pytest.raises(ft.InputError, match="autoregression"):
        _ = result.lagged_table


def test_the_lagged_table_holds_the_lags():
    history = seasonal()
    table = ft.forecast(monthly(a=history), 3, by="shop", models=ft.models.AutoRegression(window=3)).lagged_table
    assert table.columns == ["shop", "month", "sales", "fitted", "lag_1", "lag_2", "lag_3"]
    np.testing.assert_allclose(table["lag_2"], history[1:-2])


@pytest.mark.parametrize(("convert", "kind"), [("to_pandas", pd.DataFrame), ("to_arrow", pa.Table)])
def test_tables_come_back_in_the_callers_library(convert, kind):
    result = ft.forecast(getattr(shops(2), convert)(), 3, models="theta")
    for table in (result.table, result.leaderboard, result.backtest, result.components, result.total()):
        assert isinstance(table, kind)


def test_our_columns_give_way_to_the_users():
    result = ft.forecast(shops(2).rename({"shop": "model", "month": "forecast"}), 3, models="theta")
    assert result.table.columns == ["model", "forecast", "forecast_", "p10", "p50", "p90"]
    assert set(result.backtest["model"]) == {"s000", "s001"}
    assert "theta" in result.backtest["model_"]
    assert "forecast_" in result.total(over="series").columns
    assert any("'model_'" in note for note in result.notes)


def test_quantile_columns_are_named_by_percentage_in_order():
    table = ft.forecast(shops(1), 2, models="theta", quantiles=[0.975, 0.1 + 0.2, 0.3, 0.025]).table
    assert table.columns[-3:] == ["p2.5", "p30", "p97.5"]
    assert ft.forecast(shops(1), 2, models="theta", quantiles=[]).total().columns[-1] == "forecast"


@pytest.mark.parametrize(
    ("option", "value"),
    [
        ("horizon", 0),
        ("horizon", 2.5),
        ("quantiles", [10, 90]),
        ("quantiles", "0.1"),
        ("quantiles", [float("nan")]),
        ("bounds", (5, 1)),
        ("bounds", 0),
        ("models", ["prophet"]),
        ("models", []),
        ("models", [object()]),
        ("preset", "slow"),
        ("windows", 0),
        ("window_length", 1),
        ("time_limit", -1),
        ("seed", -1),
        ("threads", 0),
        ("hierarchy", "yes"),
    ],
)
def test_a_bad_setting_is_named_before_the_data_is_read(option, value, tmp_path):
    with pytest.raises(ft.InputError, match=option):
        ft.forecast(tmp_path / "absent.csv", **{option: value})


def test_row_order_threads_and_concurrent_calls_change_nothing(result):
    def run(threads):
        return ft.forecast(shops().sample(fraction=1, shuffle=True, seed=threads), 6, threads=threads).table

    with ThreadPoolExecutor(3) as pool:
        for table in pool.map(run, [1, 2, 3]):
            assert_frame_equal(table, result.table, check_exact=True)


def test_a_sliding_window_forgets_older_values():
    history = seasonal()
    changed = np.concatenate([history[:10] * 3, history[10:]])
    options = {"models": QUICK, "windows": 2, "window_length": 30}
    one, other = (ft.forecast(monthly(a=series), 3, **options) for series in (history, changed))
    assert one.backtest["cutoff"].n_unique() == 2
    assert_frame_equal(one.table, other.table)


def test_drivers_are_joined_by_name_and_time_and_a_what_if_needs_no_refit():
    history, ahead = priced()
    future = ahead.drop("sales")
    result = ft.forecast(history, 7, target="sales", future=future)
    assert (result.table["forecast"] - ahead["sales"]).abs().mean() < 3
    assert_frame_equal(result.predict(future.reverse().select("price", "day", "shop")).table, result.table)
    dearer = result.predict(future=future.with_columns(pl.col("price") + 0.5))
    assert (dearer.table["forecast"] - result.table["forecast"]).mean() == pytest.approx(-4, abs=1)
    assert all(dearer.models[name].state is fitted.state for name, fitted in result.models.items())
    with pytest.raises(ft.InputError, match="south"):
        result.predict(future.head(-1))


def test_the_library_prints_nothing(tmp_path):
    monthly(long=seasonal(), flat=np.zeros(30), short=[3.0]).write_csv(tmp_path / "sales.csv")
    code = "import foretell; r = foretell.forecast('sales.csv', 4); r.backtest, r.components, r.total('series')"
    done = subprocess.run([sys.executable, "-c", code], cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")


def test_a_report_never_overwrites_the_input(tmp_path):
    shops(1).write_csv(tmp_path / "sales.csv")
    result = ft.forecast(tmp_path / "sales.csv", 2, models="naive")
    with pytest.raises(ft.InputError, match="overwrite"):
        result.report(tmp_path / "sales.csv")
    assert np.isfinite(values(ft.forecast(tmp_path / "sales.csv", 2, models="naive").table)).all()


def test_the_notes_say_what_a_named_model_chose():
    steps = np.arange(96)
    table = monthly(one=(50 + 3 * steps) * seasonal(96, level=1.0))
    result = ft.forecast(table, 6, models=[ft.models.AutoRegression(window=[1, 13]), "decomposition"])
    assert {"autoregression chose the window 13.", "decomposition chose the mode multiplicative."} <= set(result.notes)
    assert not any("chose" in note for note in ft.forecast(table, 6, models=ft.models.AutoRegression(13)).notes)
