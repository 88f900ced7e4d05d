"""What the pooled and intermittent models do beyond the contract."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from made_series import panel_of, run, sales
from numpy.testing import assert_allclose, assert_array_equal

from foretell.models import Boosted, Intermittent, SeasonalNaive, Task, model_class
from foretell.models.base import fill_gaps
from foretell.series.panel import DriverColumn, Drivers

POOLED = ["linear", "boosted", "neural", "neural_prior", "neural_window"]


def error(model, panel, horizon):
    forecast = run(model, panel.until(int(panel.last[0]) - horizon), horizon).mean
    return np.abs(forecast / panel.recent(horizon) - 1).mean()


@pytest.mark.parametrize("name", POOLED)
def test_it_beats_seasonal_naive_on_growing_sales(name):
    panel = panel_of(*(sales(72, seed) for seed in range(40)))
    assert error(model_class(name)(), panel, 6) < 0.8 * error(SeasonalNaive(), panel, 6)


@pytest.mark.parametrize("name", POOLED)
def test_a_price_known_ahead_is_used(name):
    prices = np.random.default_rng(0).choice([1.0, 1.0, 0.7], size=(40, 72))
    panel = panel_of(*(sales(72, seed) * price**-2 for seed, price in enumerate(prices)))
    drivers = Drivers((DriverColumn("price", "price"),), prices.reshape(-1, 1), panel.starts)
    model = model_class(name)()
    assert error(model, replace(panel, drivers=drivers), 4) < 0.6 * error(model, panel, 4)


def test_trees_see_keys_that_group_series():
    panel = panel_of(*(sales(40, seed) for seed in range(6)))
    panel = replace(panel, keys=panel.keys.with_columns(region=pl.Series(["north", "south"] * 3)))
    state = Boosted().fit(panel, Task(3))
    assert state["keys"] == {"region": ["north", "south"]}
    unknown = replace(panel, keys=panel.keys.with_columns(region=pl.lit("east")))
    assert np.isfinite(Boosted().predict(state, unknown, Task(3)).mean).all()


@pytest.mark.parametrize("method", ["croston", "tsb", "aggregation", "auto"])
def test_six_every_third_step_is_a_rate_of_two(method):
    prediction = run(Intermittent(method), panel_of(np.tile([0.0, 6.0, 0.0], 40)), 2)
    assert_allclose(prediction.mean, 2.0, rtol=0.08)
    assert_array_equal(prediction.quantiles[0, 0], [0, 0, 0, 0, 6, 6, 6])


def test_tsb_notices_that_demand_has_stopped():
    panel = panel_of(np.concatenate([np.tile([0.0, 6.0], 20), np.zeros(30)]))
    assert run(Intermittent("tsb"), panel, 1).mean.item() < 0.2 * run(Intermittent("croston"), panel, 1).mean.item()


def test_gaps_are_filled_in_phase():
    whole = np.tile(np.arange(12.0) % 5, 5)
    gappy = whole.copy()
    gappy[[14, 30, 31, 59]] = np.nan
    assert_allclose(fill_gaps(panel_of(gappy)).values, whole)
