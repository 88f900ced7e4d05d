"""The default preset, on series whose future is plain to see."""

import sys
from dataclasses import replace

import numpy as np
import pytest
from made_series import forecast_of, learned, panel_of, run, sales
from numpy.testing import assert_allclose, assert_array_equal

import foretell as ft
from foretell import metrics
from foretell.models import MSTL, NeuralPrior
from foretell.series.calendar import Calendar
from foretell.series.panel import DriverColumn, Drivers

STEPS = np.arange(72)
SEASON = 20 * np.sin(2 * np.pi * STEPS / 12)


def default(*series):
    return forecast_of(panel_of(*series), 12)


@pytest.mark.parametrize(
    "values", [10.0 + 2 * STEPS, 100 + SEASON, 100 + STEPS + SEASON], ids=["line", "season", "both"]
)
def test_an_exact_pattern_is_continued(values):
    assert_allclose(default(values[:60]).forecasts.mean[0], values[60:], atol=0.02)


def test_a_break_in_the_backtest_is_not_counted_twice_in_the_band():
    values = 100 + 50 * (STEPS[:60] > 42) + np.random.default_rng(0).normal(size=60)
    forecasts = default(values).forecasts
    assert_allclose(forecasts.mean, 150, atol=6)
    assert np.abs(forecasts.band - 150).max() < 60


def test_a_last_value_near_zero_is_left_out_and_named():
    values = sales(60)
    outcome = default(np.append(values[:-1], 1e-3))
    assert_allclose(outcome.forecasts.mean, default(values).forecasts.mean, rtol=0.06)
    assert any("0.001 at" in note for note in outcome.notes)


def test_stubs_do_not_shorten_the_backtest_of_a_long_series():
    stubs = [sales(length) for length in (1, 2, 5) * 3]
    assert_array_equal(default(sales(60), *stubs).backtest.cutoffs, default(sales(60)).backtest.cutoffs)


def test_nothing_dated_after_a_cutoff_reaches_it_from_any_series():
    panel = panel_of(*(sales(60 + 2 * seed, seed) for seed in range(12)))
    panel = replace(panel, first=np.full(12, 500))
    clean = learned(panel, 6, windows=3)[1]
    positions = np.concatenate([500 + np.arange(length) for length in panel.lengths])
    poisoned = np.where(positions > clean.cutoffs[1], 3 * panel.values[::-1], panel.values)
    poisoned[panel.starts[-1] + clean.cutoffs[1] + 1 - 500] = 1e9
    changed = learned(replace(panel, values=poisoned), 6, windows=3)[1]
    for name, forecasts in clean.forecasts.items():
        assert_array_equal(changed.forecasts[name].quantiles[:2], forecasts.quantiles[:2])


def test_a_price_that_seldom_changes_keeps_its_effect():
    price = np.repeat([10.0, 11, 9, 10.5, 10, 11], 30)
    values = (300 - 20 * price + np.random.default_rng(0).normal(size=180))[:150]
    drivers = Drivers((DriverColumn("price", "price", "number"),), price[:, None], np.array([0]))
    panel = replace(panel_of(values, calendar=Calendar.steps()), drivers=drivers)
    assert run(NeuralPrior(), panel, 6).mean.mean() == pytest.approx(80, abs=3)


def test_mstl_repeats_under_a_third_of_a_storm_of_two_days():
    random, steps = np.random.default_rng(0), np.arange(336 * 9)
    usual = 100 + 40 * np.sin(2 * np.pi * steps / 48) + 15 * np.sin(2 * np.pi * steps / 336)
    values = (usual + random.normal(0, 3, len(steps)))[:-336]
    values[-288:-192] *= 0.3
    forecast = run(MSTL(), panel_of(values, calendar=Calendar.steps((48, 336))), 336).mean[0]
    assert 1 - forecast[48:144].mean() / usual[-288:-192].mean() < 0.7 / 3


@pytest.mark.parametrize("choice", [{"preset": "best"}, {"models": ["naive", "chronos"]}])
def test_a_missing_extra_is_told_before_any_data_is_read(monkeypatch, choice):
    monkeypatch.setitem(sys.modules, "chronos", None)
    with pytest.raises(ft.InputError, match=r"foretell\[pretrained\].*pip install"):
        ft.forecast("no such file.csv", time_limit=0.001, **choice)


def test_values_whose_squares_would_overflow_are_refused():
    with pytest.raises(ft.InputError, match="larger units"):
        default(1e200 * sales(30))


def test_an_infinite_error_stays_in_a_score():
    assert metrics.mae(np.array([1.0, 2, np.nan]), np.array([1.0, np.inf, 3])) == np.inf
