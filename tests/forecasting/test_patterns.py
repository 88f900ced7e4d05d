"""Seasons from the data, closed days, growth and ceilings, and the backtest's time of year."""

from datetime import timedelta

import holidays
import numpy as np
import polars as pl
import pytest
from forecasting.situations import codes, mean, run, table, times, trade

import foretell as ft

RANDOM = np.random.default_rng


@pytest.mark.parametrize(
    ("step", "period", "length", "other"),
    [("1d", 14, 200, 50), ("1d", 28, 400, 0), ("1w", 4, 90, 50), ("1d", 10, 300, 50), ("1mo", 5, 70, 50)],
)
def test_a_payment_comes_on_its_own_cycle(step, period, length, other):
    values = np.where(np.arange(length + 2 * period) % period == 3, 900, other) * RANDOM(0).lognormal(
        0, 0.05, length + 2 * period
    )
    result = run(values[:length], 2 * period, step)
    np.testing.assert_allclose(mean(result), values[length:], rtol=0.2, atol=8)


def test_a_long_smooth_cycle_goes_on():
    wave = 30 * np.sin(2 * np.pi * np.arange(340) / 57)
    assert np.abs(mean(run((wave + RANDOM(0).normal(0, 3, 340))[:300], 40)) - wave[300:]).mean() < 4


def test_random_walks_have_no_cycle_growth_or_ceiling():
    result = run(1000 + 10 * RANDOM(0).normal(size=(300, 90)).cumsum(axis=1), 6, "1w")
    found = [
        note.facts["count"]
        for note in result.notes
        if note.code in ("cycle_found", "growth_continued", "ceiling_found")
    ]
    assert sum(found) <= 1


@pytest.mark.parametrize(("step", "length", "horizon"), [("1w", 165, 26), ("1d", 850, 90), ("1mo", 28, 12)])
def test_a_business_that_is_closed_for_the_season_opens_again(step, length, horizon):
    open_ = times(length + horizon, step).dt.month().is_between(6, 8).to_numpy()
    values = trade(length + horizon, step) * open_
    result = run(values[:length], horizon, step)
    assert mean(result).sum() == pytest.approx(values[length:].sum(), rel=0.15)
    assert np.count_nonzero(mean(result)[~open_[length:]]) <= 1  # an edge may fall either way
    assert result.series["status"].item() == "active"


def christmas(length, step):
    dates = times(length, step)
    return np.where((dates.dt.month() == 12) & (dates.dt.day() < 25), 2.0, 1.0)


@pytest.mark.parametrize(("step", "length", "horizon"), [("1w", 96, 10), ("1d", 690, 40), ("1mo", 21, 4)])
def test_a_strong_yearly_pattern_counts_when_seen_once(step, length, horizon):
    peak = christmas(length + horizon, step)
    values = trade(length + horizon, step, noise=0.04) * peak
    ahead = peak[length:] > 1
    assert mean(run(values[:length], horizon, step))[ahead].sum() == pytest.approx(
        values[length:][ahead].sum(), rel=0.2
    )


def test_other_series_can_speak_against_it():
    values = np.array([trade(106, "1w", 0.04, seed) for seed in range(8)])
    values[0, 48:52] *= 2
    assert mean(run(values[:, :96], 10, "1w"))[0].max() < 1.2 * values[0, 96:].max()


def test_a_short_series_borrows_its_peers_season_and_spread():
    values = np.array([trade(60, seed=seed) for seed in range(60)]) * christmas(60, "1mo")
    history = values[:, :54].copy()
    history[:30, :-2] = np.nan
    rows, truth = run(history, 6).table.head(180), values[:30, 54:].ravel()
    assert rows["forecast"][5::6].sum() == pytest.approx(truth[5::6].sum(), rel=0.08)
    assert 0.7 < ((rows["p10"].to_numpy() <= truth) & (truth <= rows["p90"].to_numpy())).mean() < 0.93


def test_a_lone_value_gets_a_band():
    row = run(np.array([[50.0, 60.0], [np.nan, 80.0]]), 1).table.row(1, named=True)
    assert 40 < row["p10"] < 70 and 90 < row["p90"] < 140


@pytest.mark.parametrize("share", [0, 0.5])
def test_a_holiday_never_seen_behaves_like_the_rest(share):
    days, off = times(350 + 21, "1d").dt.date().to_list(), holidays.US(years=[2016, 2017])
    values = RANDOM(0).poisson([200 * (day.weekday() < 5) * (share if day in off else 1) for day in days])
    found = mean(run(values[:350], 21, "1d", holidays="US"))
    np.testing.assert_allclose(
        found, [200 * (day.weekday() < 5) * (share if day in off else 1) for day in days[350:]], rtol=0.15
    )


def test_a_driver_that_shuts_the_business_gives_zero_and_can_open_it():
    shut = RANDOM(0).random(214) < 0.08
    shut[203] = True
    rows = table(trade(214, "1d") * ~shut, "1d").with_columns(hours=np.where(shut, 0.0, 9.0))
    plan = rows[200:].drop("sales")
    result = ft.forecast(rows[:200], target="sales", by="item", future=plan, preset="fast")
    assert ((mean(result) == 0) == shut[200:]).all()
    assert mean(result.predict(plan.with_columns(hours=9.0))).min() > 200


@pytest.mark.parametrize(("step", "rate", "length"), [("1mo", 0.05, 48), ("1w", 0.04, 60), ("1q", 0.1, 24)])
def test_compound_growth_continues_and_straight_growth_stays_straight(step, rate, length):
    steps, noise = np.arange(length + 10), RANDOM(0).lognormal(0, 0.02, length + 10)
    for values in (20 * np.exp(rate * steps), 20 + 9.0 * steps):
        assert mean(run((values * noise)[:length], 10, step))[-1] == pytest.approx(values[-1], rel=0.1)


@pytest.mark.parametrize("top", [1, 100])
def test_a_share_that_has_reached_its_top_stays_there(top):
    values = top * np.minimum(0.5 + 0.012 * np.arange(45) + RANDOM(0).normal(0, 0.01, 45), 1)
    rows = run(values, 10, "1w").table
    assert rows["p90"].max() <= top and rows["forecast"].min() > 0.97 * top


def test_the_backtest_holds_the_time_of_year_that_is_forecast():
    result = run(trade(1200, "1d"), 28, "1d")
    end = times(1200, "1d")[-1]
    assert {end - timedelta(364), end - timedelta(728)} <= set(result.backtest["cutoff"])
    assert "time of year" not in result.summary().verdict
    assert "time of year" in run(trade(200, "1d"), 28, "1d").summary().verdict


def test_effects_are_the_forecasts_own_with_their_shape():
    random, days = RANDOM(0), 750
    warmth = 14 - 10 * np.cos(2 * np.pi * np.arange(days) / 365) + random.normal(0, 4, days)
    load = 900 + 20 * np.maximum(18 - warmth, 0) + 50 * np.maximum(warmth - 18, 0) + random.normal(0, 10, days)
    rows = table(load, "1d").with_columns(warmth=warmth, luck=random.normal(size=days))
    plan = rows[-14:].drop("sales")
    result = ft.forecast(rows[:-14], target="sales", by="item", future=plan, holidays="US", preset="fast")
    text = "\n".join(result.explanation.effects(0))
    below = float(text.split("Below 18, a fall of 1 in warmth raises sales by ")[1].split()[0].rstrip("."))
    colder = result.predict(plan.with_columns(pl.col("warmth") - 1))
    assert below == pytest.approx(20, rel=0.15)
    assert below == pytest.approx((mean(colder) - mean(result)).mean(), rel=0.2)
    assert "Above 18, a rise of 1 in warmth raises" in text
    assert "No clear effect of holidays" in text and "No clear effect of luck" in text
    parts = result.components.drop("item", "time")
    np.testing.assert_allclose(parts.sum_horizontal(), mean(result))
    assert parts["unexplained"].abs().max() < 30


def test_linear_effects_are_told_in_units():
    random = RANDOM(0)
    price, rain = random.uniform(2, 6, 414), random.random(414) < 0.4
    values = (
        200 + 0.2 * np.arange(414) + 10 * (np.arange(414) % 7 == 1) - 8 * price + 6 * rain + random.normal(0, 0.3, 414)
    )
    rows = table(values, "1d").with_columns(price=price, weather=np.where(rain, "rain", "dry"))
    result = ft.forecast(rows[:400], target="sales", by="item", future=rows[400:].drop("sales"), models="decomposition")
    text = "\n".join(result.explanation.effects(0, "loaves"))
    for phrase in ("rising by 0.200 per day", "highest on Saturday", "weather = rain raises loaves by 3."):
        assert phrase in text
    assert float(text.split("in price lowers loaves by ")[1].split()[0].rstrip(".")) in (
        pytest.approx(8, rel=0.02),
        pytest.approx(0.8, rel=0.02),
    )
    assert "cycle_found" not in codes(result)


@pytest.mark.parametrize("opens", [False, True])
def test_changed_opening_days_are_followed(opens):
    steps = np.arange(207)
    values = trade(207, "1d") * ~((steps % 7 == 6) & ((steps >= 172) != opens))
    np.testing.assert_allclose(mean(run(values[:200], 7, "1d")), values[200:], rtol=0.3)


def test_a_promotion_that_began_with_the_launch_shuts_nothing():
    rows = table(np.r_[np.zeros(50), trade(14, "1w")], "1w").with_columns(
        promotion=np.isin(np.arange(64), range(50, 60)) * 1
    )
    assert (
        mean(ft.forecast(rows[:60], target="sales", by="item", future=rows[60:].drop("sales"), preset="fast")).min()
        > 300
    )


def test_one_closure_is_not_yearly_where_peers_stayed_open():
    values = np.array([trade(500, "1d", seed=seed) for seed in range(6)])
    values[0, 150:190] = 0
    assert mean(run(values, 60, "1d"))[0].min() > 150


def test_the_band_of_an_episode_seen_once_covers_its_not_coming_again():
    values = trade(20, noise=0.03)
    values[10] *= 3
    row = run(values, 4).table.row(2, named=True)
    assert row["p10"] < 550 and row["forecast"] > 1100


def test_an_index_that_ends_at_100_is_no_share():
    values = np.linspace(60, 100, 40) + np.append(RANDOM(0).normal(0, 0.2, 39), 0)
    assert mean(run(values, 6))[-1] > 103
