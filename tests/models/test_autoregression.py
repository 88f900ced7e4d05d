import subprocess
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from made_series import panel_of, run, sales
from numpy.lib.stride_tricks import sliding_window_view
from numpy.testing import assert_allclose, assert_array_equal
from polars.testing import assert_frame_equal
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.neighbors import KNeighborsRegressor

import foretell as ft
from foretell.metrics import r2, rmse
from foretell.models import AutoRegression, Task

AIRLINE = pl.read_csv(Path(__file__).parents[2] / "examples" / "airline.csv", try_parse_dates=True)


@pytest.mark.parametrize("regressor", [None, LinearRegression()], ids=["own", "scikit-learn"])
def test_known_answers_on_the_airline_passengers(regressor):
    result = ft.forecast(AIRLINE[:116], horizon=28, models=[AutoRegression(window=24, regressor=regressor)])
    forecast, actual = result.table["forecast"].to_numpy(), AIRLINE["passengers"][116:].to_numpy()
    assert_allclose(forecast[[0, 1, 2, -1]], [436.01, 369.54, 326.94, 431.07], atol=0.006)
    assert r2(actual, forecast) == pytest.approx(0.923179, abs=1e-6)
    assert rmse(actual, forecast) == pytest.approx(21.7672, abs=1e-4)

    table = result.lagged_table
    assert r2(table["passengers"].to_numpy(), table["fitted"].to_numpy()) == pytest.approx(0.991599, abs=1e-6)
    assert_array_equal(table["month"], AIRLINE["month"][24:116])
    assert_array_equal(table["lag_1"], AIRLINE["passengers"][23:115])
    assert_array_equal(table["lag_24"], AIRLINE["passengers"][:92])


def test_direct_fits_a_regression_for_each_step():
    series = sales(80)
    inputs = sliding_window_view(series, 6)
    expected = [
        LinearRegression().fit(inputs[:-lead], series[5 + lead :]).predict(inputs[-1:])[0] for lead in range(1, 5)
    ]
    assert_allclose(run(AutoRegression(6, strategy="direct"), panel_of(series), 4).mean[0], expected, rtol=1e-7)


@pytest.mark.parametrize("strategy", ["recursive", "direct"])
def test_the_backtest_chooses_the_shortest_window_that_holds_the_pattern(strategy):
    patterns = np.random.default_rng(0).uniform(1, 9, 17)
    panel = panel_of(np.tile(patterns[:5], 24), np.tile(patterns[5:], 10))
    assert AutoRegression([2, 5, 12, 20], strategy=strategy).fit(panel, Task(6))["windows"].tolist() == [5, 12]


def test_lagged_table_leaves_out_series_too_short_to_fit():
    model, panel = AutoRegression(2), panel_of([1, 2], [1, 2, 4, 3, 5], [9, 8, 6, 7])
    table = model.lagged_table(model.fit(panel, Task(1)), panel)
    assert table.series.tolist() == [1, 1, 1, 2, 2]
    assert table.positions.tolist() == [597, 598, 599, 598, 599]
    assert table.lags.tolist() == [[2, 1], [4, 2], [3, 4], [8, 9], [6, 8]]
    assert table.target.tolist() == [4, 3, 5, 6, 7]


def test_an_explosive_fit_is_held_near_the_past():
    assert np.abs(run(AutoRegression(1), panel_of([1, 1, 1, 1.001, 5]), 30).mean).max() < 200


def test_a_random_regressor_is_seeded_left_unfitted_and_saved(tmp_path):
    forest = RandomForestRegressor(3)
    first, second = (ft.forecast(AIRLINE[:-1], horizon=3, models=[AutoRegression(12, forest)]) for _ in range(2))
    assert_frame_equal(first.table, second.table)
    assert not hasattr(forest, "estimators_")
    first.save(tmp_path / "forest.foretell")
    updated = ft.load(tmp_path / "forest.foretell").update(AIRLINE[-1:])
    assert_frame_equal(updated.table, first.update(AIRLINE[-1:]).table)


def test_a_series_that_the_regressor_refuses_does_not_stop_the_others():
    mean = run(AutoRegression(3, KNeighborsRegressor(10)), panel_of(sales(8), sales(40)), 2).mean
    assert np.isfinite(mean).all(axis=1).tolist() == [False, True]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"window": 0}, "1 or more"),
        ({"window": "12"}, "whole number"),
        ({"window": []}, "one or more"),
        ({"window": 10**6}, "up to 2000"),
        ({"strategy": "both"}, "recursive, direct"),
        ({"regressor": "ridge"}, "scikit-learn regressor"),
        ({"regressor": Ridge}, "scikit-learn regressor"),
        ({"regressor": LogisticRegression()}, "scikit-learn regressor"),
        ({"regressor": Ridge(alpha=-1)}, "alpha"),
    ],
)
def test_bad_settings_are_refused(settings, message):
    with pytest.raises(ft.InputError, match=message):
        run(AutoRegression(**settings), panel_of(sales(40)), 1)


def test_least_squares_does_not_import_scikit_learn():
    script = (
        "import sys; from made_series import *; from foretell.models import AutoRegression;"
        "run(AutoRegression(), panel_of(sales(60)), 3); assert 'sklearn' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script], check=True, cwd=Path(__file__).parents[1])
