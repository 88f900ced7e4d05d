"""ETS, Theta, MSTL and ARIMA, on series whose future is known."""

import numpy as np
import pytest
from made_series import held_out_error, panel_of, run, sales
from numpy.testing import assert_allclose

from foretell import InputError
from foretell.models import ARIMA, ETS, MSTL, Naive, SeasonalNaive, Task, Theta
from foretell.series.calendar import Calendar

every_model = pytest.mark.parametrize("model", [ETS(), Theta(), MSTL(), ARIMA()], ids=lambda model: model.name)
NO_SEASON = Calendar.steps()


@every_model
def test_beats_seasonal_naive_on_growing_sales(model):
    errors = [
        held_out_error(model, sales(96, seed), 12) / held_out_error(SeasonalNaive(), sales(96, seed), 12)
        for seed in range(12)
    ]
    assert np.mean(errors) < 0.8


@every_model
def test_continues_an_exact_season(model):
    series = np.tile([5.0, 9, 4, 7, 12, 30, 6, 5, 8, 2, 3, 60], 6)
    assert held_out_error(model, series, 12) < 0.15


@every_model
def test_continues_a_straight_line(model):
    assert_allclose(run(model, panel_of(100 + 2.0 * np.arange(50)), 5).mean[0], 200 + 2.0 * np.arange(5), rtol=0.01)


@every_model
@pytest.mark.parametrize(("step", "value"), [(30, 1e9), (70, 1e9), (71, 1e9), (50, -1e6), (55, 1e-9)])
def test_one_wild_value_hardly_matters(model, step, value):
    clean = sales(72)
    wild = np.where(np.arange(72) == step, value, clean)
    assert_allclose(*run(model, panel_of(wild, clean), 12).mean, rtol=0.25)


@every_model
def test_follows_a_level_shift(model):
    series = 100 + np.random.default_rng(0).normal(size=80) + 50 * (np.arange(80) >= 68)
    assert_allclose(run(model, panel_of(series), 3).mean, 150, rtol=0.06)


@every_model
def test_small_changes_in_a_large_number_count(model):
    series = 1e9 + np.tile([5.0, 9, 4, 7, 12, 30, 6, 5, 8, 2, 3, 60], 6) + np.random.default_rng(0).normal(size=72)
    assert held_out_error(model, series, 12) < 1.5


@every_model
@pytest.mark.parametrize("launch", range(80, 100, 3))
def test_a_launch_from_next_to_nothing_does_not_explode(model, launch):
    series = sales(100) * np.where(np.arange(100) < launch, 1e-6, 1.0)
    assert run(model, panel_of(series, calendar=Calendar.steps((7,))), 18).mean.max() < 3 * series.max()


@every_model
def test_spread_is_right_for_a_random_walk(model):
    walks = 500 + np.random.default_rng(0).normal(size=(60, 200)).cumsum(axis=1)
    spread = run(model, panel_of(*walks, calendar=NO_SEASON), 9).spread
    assert_allclose(spread.mean(axis=0), np.sqrt(np.arange(1, 10)), rtol=0.12)


def test_ets_tells_a_multiplicative_season_from_an_additive_one():
    steps = np.arange(96)
    trend, wave = 50 + 3.0 * steps, np.sin(2 * np.pi * steps / 12)
    noise = np.random.default_rng(0).normal(size=96)
    state = ETS().fit(panel_of(trend + 30 * wave + noise, trend * (1 + 0.3 * wave) + noise), Task(1))
    assert state["criteria"].min(axis=2).argmin(axis=1).tolist() == [1, 2]


def test_mstl_finds_the_year_in_two_years_of_weeks():
    series = sales(104 + 13, period=52.18, noise=0.01)
    weekly = Calendar.steps((52.18,))
    assert held_out_error(MSTL(), series, 13, weekly) < 0.4 * held_out_error(Naive(), series, 13, weekly)


def test_mstl_keeps_a_fractional_season_in_step():
    series = 100 + 20 * np.sin(2 * np.pi * np.arange(400) / 30.44)
    assert held_out_error(MSTL(), series, 90, Calendar.steps((30.44,))) < 0.5


def test_mstl_finds_the_day_and_the_week_in_hours():
    hours = np.arange(168 * 7)
    busy = np.where(hours % 168 < 120, 40, 10) * np.maximum(np.sin(2 * np.pi * hours / 24), 0)
    series = 100 + busy + np.random.default_rng(0).normal(size=len(hours))
    assert held_out_error(MSTL(), series, 168, Calendar.steps((24, 168))) < 1.3


def test_mstl_invents_no_season_in_noise():
    noise = 100 + np.random.default_rng(0).normal(size=(20, 130))
    assert run(MSTL(), panel_of(*noise, calendar=Calendar.steps((52.18,))), 52).mean.std(axis=1).mean() < 0.25


@pytest.mark.filterwarnings("ignore:Provided `endog` series has been differenced")
@pytest.mark.parametrize(
    ("order", "seasonal_order"),
    [((0, 1, 1), (0, 1, 1)), ((2, 0, 0), (1, 0, 0)), ((1, 1, 1), (0, 1, 0)), ((3, 2, 0), (0, 0, 0))],
)
def test_arima_agrees_with_statsmodels(order, seasonal_order):
    reference = pytest.importorskip("statsmodels.tsa.arima.model")
    shocks = np.random.default_rng(3).normal(size=125)
    changes = shocks[5:] - 0.4 * shocks[4:-1] - 0.5 * shocks[1:-4] + 0.2 * shocks[:-5]
    series = 50 + changes.reshape(-1, 4).cumsum(axis=0).ravel().cumsum()
    series = series if order[1] else 50 + changes
    fitted = reference.ARIMA(series, order=order, seasonal_order=(*seasonal_order, 4)).fit(method="innovations_mle")
    theirs = fitted.get_forecast(10)
    ours = run(ARIMA(order, seasonal_order), panel_of(series, calendar=Calendar("quarter")), 10)
    assert np.abs((ours.mean[0] - theirs.predicted_mean) / theirs.se_mean).max() < 0.03
    assert_allclose(ours.spread[0], theirs.se_mean, rtol=0.02)


def test_arima_chooses_its_differences():
    noise = np.random.default_rng(1).normal(size=(3, 240))
    seasonal = 10 * np.sin(2 * np.pi * np.arange(240) / 12) + noise[2]
    state = ARIMA().fit(panel_of(noise[0], (noise[1] + 0.3).cumsum(), seasonal), Task(1))
    assert state["differences"].tolist() == [[0, 0], [1, 0], [0, 1]]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"order": (1, 1)}, "three whole numbers"),
        ({"order": (1, -1, 0)}, "0 or more"),
        ({"order": (9, 1, 0)}, "at most"),
        ({"seasonal_order": (0, 1, 1)}, "no order"),
        ({"order": (0, 1, 1), "seasonal_order": (0, 1, 1)}, "no season"),
    ],
)
def test_arima_refuses_bad_orders(settings, message):
    with pytest.raises(InputError, match=message):
        run(ARIMA(**settings), panel_of(sales(40), calendar=NO_SEASON), 1)


def test_arima_refuses_a_state_that_would_overrun_its_arrays():
    panel = panel_of(sales(40))
    state = ARIMA().fit(panel, Task(1))
    state["orders"][0, 0, 0] = 99
    with pytest.raises(ValueError, match="do not match"):
        ARIMA().predict(state, panel, Task(1))
