from dataclasses import asdict

import numpy as np
import polars as pl
import pytest
from decomposition_panels import DAILY, noise, panel_of, predicted, wave
from hypothesis import given
from hypothesis import strategies as st

import foretell as ft
from foretell.metrics import coverage, r2
from foretell.models import Decomposition, Task
from foretell.series.calendar import Calendar
from foretell.series.panel import DriverColumn

PLAIN = Calendar.steps()


def worst_error(truth, horizon, size=0.0, calendar=DAILY, drivers=None, **settings):
    past = truth[:-horizon] + noise(len(truth) - horizon, size)
    mean = predicted(panel_of(past, calendar=calendar, drivers=drivers), horizon, **settings).mean[0]
    return np.abs(mean - truth[-horizon:]).max()


@pytest.mark.parametrize(("mode", "least"), [("additive", 0.70), ("multiplicative", 0.91), ("auto", 0.91)])
def test_airline_reference_figures(shared_data, mode, least):
    airline = pl.read_csv(shared_data / "classic" / "AirPassengers.csv")
    result = ft.forecast(airline[:115], horizon=29, models=[Decomposition(mode=mode, yearly=7)])
    assert r2(airline[115:, 1].to_numpy(), result.table["forecast"].to_numpy()) >= least
    assert result.modes["mode"].to_list() == ["additive" if mode == "additive" else "multiplicative"]


def test_a_driver_that_barely_moved_does_not_blow_up_the_forecast():
    driver = np.append(2 + noise(200, 1e-4, seed=1), np.full(5, 1.5))
    assert worst_error(np.full(205, 100.0), 5, size=1.0, drivers={"price": driver}) < 2


def test_a_clear_effect_goes_on_well_beyond_the_drivers_range():
    price = np.append(10 + noise(200, 0.2, seed=1), np.full(5, 5.0))
    assert worst_error(300 - 20 * price, 5, size=0.1, drivers={"price": price}, mode="additive") < 2


def test_zeros_have_quantiles_of_exactly_zero():
    assert not predicted(panel_of(np.zeros(60)), 5).quantiles.any()


def test_auto_tells_the_modes_apart():
    steps = np.arange(200)
    trend, season = 50 + steps, wave(steps, 7)
    panel = panel_of(trend + 20 * season + noise(200, 2), trend * (1 + 0.3 * season + noise(200, 0.02)))
    assert Decomposition().fit(panel, Task(1))["multiplicative"].tolist() == [False, True]


@pytest.mark.parametrize("length", [40, 150, 900])
def test_an_exact_line_and_pattern_continue(length):
    steps = np.arange(length)
    assert worst_error(100 + 0.5 * steps + np.array([3, 9, -4, 0, 12, -20, 1])[steps % 7], 14) < 0.05


@pytest.mark.parametrize("size", [0.0, 1.0])
def test_the_slope_after_a_change_point_continues(size):
    steps = np.arange(430)
    assert worst_error(100 + 0.5 * steps - 0.9 * np.maximum(steps - 260, 0) + 5 * wave(steps, 7), 30, size) < 1.2


def test_a_random_walk_gets_no_change_points():
    panel = panel_of(*(noise(300, seed=seed).cumsum() for seed in range(20)), calendar=PLAIN)
    bent = np.abs(Decomposition().fit(panel, Task(1))["coefficients"][:, 2:]).max(axis=1) > 1e-6
    assert bent.sum() <= 2


def test_trend_forms():
    panel = panel_of(10 + np.arange(60.0) + noise(60, 0.1), calendar=PLAIN)
    linear, flat, damped, saturating = (
        predicted(panel, 200, mode="additive", **settings).mean[0]
        for settings in (
            {"trend": "linear"},
            {"trend": "flat"},
            {"trend": "damped", "damping": 0.9},
            {"trend": "saturating", "cap": 90},
        )
    )
    assert linear[-1] == pytest.approx(269, rel=0.01)
    assert np.ptp(flat[50:]) < 0.5 and flat[0] == pytest.approx(69, abs=3)
    assert damped[-1] == pytest.approx(69 + 9, abs=0.5)
    assert saturating[0] == pytest.approx(70, abs=0.5) and 89.9 < saturating.max() <= 90


@pytest.mark.parametrize("mode", ["additive", "multiplicative"])
def test_a_logistic_curve_continues_to_its_cap(mode):
    truth = 1000 / (1 + np.exp(-(np.arange(260) - 120) / 30))
    assert worst_error(truth, 100, 2, PLAIN, trend="saturating", cap=1000, mode=mode) < 25


def test_the_yearly_peak_keeps_its_date_over_53_week_years():
    weekly = Calendar("week")
    days = weekly.local(np.arange(1040 + 52)).astype("datetime64[D]")
    into_year = (days - days.astype("datetime64[Y]")).astype(int)
    assert worst_error(100 + 50 * np.exp(-(((into_year - 180) / 20) ** 2)), 52, 0.5, weekly) < 3


def test_seasons_follow_the_local_clock_over_a_clock_change():
    calendar = Calendar("hour", zone="Europe/Berlin", elapsed=True)
    positions = calendar.positions(pl.Series(["2024-03-01T00:00:00Z"]).str.to_datetime(time_zone="UTC")) + np.arange(
        840
    )
    truth = 50 + 10 * wave(calendar.local(positions).astype("datetime64[h]").astype(int), 24)
    mean = predicted(panel_of(truth[:700] + noise(700, 0.1), calendar=calendar, first=positions[0]), 140).mean[0]
    assert np.abs(mean - truth[700:]).max() < 0.5


def test_a_custom_season():
    truth = 50 + 10 * wave(np.arange(330), 29.53)
    assert (
        worst_error(truth, 30, 0.5, PLAIN, seasons={"moon": (29.53, 2)}) < 0.6 < 5 < worst_error(truth, 30, 0.5, PLAIN)
    )


@pytest.mark.parametrize("effect", [8, 300])
def test_pay_day_and_the_months_end(effect):
    days = DAILY.local(np.arange(560)).astype("datetime64[D]")
    month = days.astype("datetime64[M]")
    truth = 100 + effect * ((days - month).astype(int) == 14) + effect * ((days + 1).astype("datetime64[M]") != month)
    assert worst_error(truth.astype(float), 62, 1) < 1.5


@pytest.mark.parametrize("effect", [-40, 15, 2000])
def test_a_holiday_is_no_outlier(effect):
    steps = np.arange(1130)
    holiday = steps % 365 == 20
    drivers = {DriverColumn("Feast", "holidays", "event"): holiday}
    assert worst_error(100 + 5 * wave(steps, 7) + effect * holiday, 30, 1, drivers=drivers) < 2 + 0.01 * abs(effect)


def test_drivers_may_be_constant_copied_or_start_late():
    price = 5 + noise(220, seed=1)
    late = np.where(np.arange(220) < 100, np.nan, noise(220, seed=2))
    drivers = {"price": price, "copy": price, "constant": np.full(220, 0.1), "late": late, "none": price * np.nan}
    assert worst_error(100 - 8 * price + 3 * np.nan_to_num(late), 20, 0.2, drivers=drivers) < 0.5


def test_new_rows_and_other_drivers_need_no_new_fit():
    price, model, task = 5 + noise(140, seed=1), Decomposition(mode="additive"), Task(10)
    sales = 100 - 8 * price + noise(140, 0.2) + 30 * (np.arange(140) >= 105)
    state = model.fit(panel_of(sales[:100], drivers={"price": price}), task)
    dearer = np.where(np.arange(140) >= 130, price + 1, price)
    usual, changed = (model.predict(state, panel_of(sales[:130], drivers={"price": p}), task) for p in (price, dearer))
    assert changed.mean - usual.mean == pytest.approx(-8, abs=0.1)
    assert usual.mean[0] == pytest.approx(sales[130:], abs=6)


@pytest.mark.parametrize("wrong", [-9999, 0.001, 160, 1e12])
@pytest.mark.parametrize("where", [50, 199])
def test_outliers_and_gaps_hardly_move_the_forecast(wrong, where):
    truth = 100 + 0.1 * np.arange(214) + 10 * wave(np.arange(214), 7)
    past = truth[:200] + noise(200)
    past[where], past[90:110], past[::13] = wrong, np.nan, np.nan
    assert np.abs(predicted(panel_of(past), 14).mean[0] - truth[200:]).max() < 1.5


def test_the_spread_covers_about_what_it_says():
    series = [100 + noise(160, seed=seed).cumsum() * (seed % 2) + noise(160, seed=seed + 99) for seed in range(60)]
    answer = predicted(panel_of(*(values[:146] for values in series)), 14)
    reach = 1.2816 * answer.spread
    assert 0.72 < coverage(np.array(series)[:, 146:], answer.mean - reach, answer.mean + reach) < 0.88


def test_constant_sparse_and_empty_series():
    mean = predicted(panel_of(np.full(30, 7), np.zeros(30), np.arange(30) == 12, np.full(30, np.nan), [4]), 3).mean
    assert mean[[0, 1, 4]] == pytest.approx(np.repeat([[7], [0], [4]], 3, axis=1))
    assert ((mean[2] > 0) & (mean[2] < 0.2)).all() and np.isnan(mean[3]).all()


@pytest.mark.filterwarnings("error")
@given(
    st.lists(st.floats(-1e9, 1e9) | st.sampled_from([np.nan, 0, 1]), max_size=60),
    st.sampled_from(["auto", "multiplicative"]),
)
def test_any_values_give_a_finite_forecast(values, mode):
    answer = predicted(panel_of([*values, 1.0]), 9, mode=mode)
    assert np.isfinite(answer.mean).all() and (answer.spread >= 0).all()


def test_settings_survive_being_saved():
    model = Decomposition(seasons={"moon": (29.53, 2)}, trend="saturating", cap=5)
    assert Decomposition(**asdict(model) | {"seasons": [["moon", 29.53, 2]]}) == model


@pytest.mark.parametrize(
    ("settings", "named"),
    [
        ({"mode": "log"}, "mode"),
        ({"yearly": -1}, "yearly"),
        ({"weekly": 10**9}, "weekly"),
        ({"trend": "saturating"}, "cap"),
        ({"trend": "saturating", "cap": 1, "floor": 2}, "above 2"),
        ({"damping": 1.5}, "damping"),
        ({"seasons": {"moon": 29.5}}, "period in steps"),
        ({"seasons": {"moon": (1, 2)}}, "period of 'moon'"),
        ({"seasons": {"trend": (9, 2)}}, "another name"),
    ],
)
def test_bad_settings_are_named(settings, named):
    with pytest.raises(ft.InputError, match=named):
        Decomposition(**settings)
