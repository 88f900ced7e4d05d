"""What is made of the ends and breaks of a history. Each mend has its opposite, so that neither overshoots."""

import numpy as np
import polars as pl
import pytest
from forecasting.situations import codes, mean, run, table, times, trade
from hypothesis import given
from hypothesis import strategies as st
from made_series import panel_of

import foretell as ft
from foretell.forecasting.options import ForecastOptions
from foretell.forecasting.window import TrainingWindow
from foretell.models import Task
from foretell.series.calendar import Calendar

SIZES = {"1q": (28, 4), "1mo": (55, 12), "1w": (140, 13), "1d": (500, 28), "1h": (900, 48)}


def ending_in(step, steps, factor, **options):
    """The result, and its total as a share of the usual one."""
    length, horizon = SIZES[step]
    values = trade(length + horizon, step)
    history = values[:length].copy()
    history[-steps:] *= factor
    result = run(history, horizon, step, **options)
    return result, mean(result).sum() / values[length:].sum()


@pytest.mark.parametrize(
    ("step", "steps", "factor"),
    [("1q", 1, 0.3), ("1mo", 1, 0.4), ("1mo", 1, 0), ("1mo", 1, 2.5), ("1w", 1, 0.3), ("1w", 2, 0), ("1d", 1, 0.2),
     ("1d", 3, 0.3), ("1d", 5, 0), ("1h", 9, 0), ("1h", 4, 3)],
)  # fmt: skip
def test_a_short_wild_end_is_passed_over_with_a_warning(step, steps, factor):
    result, share = ending_in(step, steps, factor)
    assert share == pytest.approx(1, abs=0.08)
    assert "end_left_out" in [warning.code for warning in result.warnings]
    assert result.series.select("status", "warnings").row(0) == (
        "interrupted" if factor < 1 else "active",
        "end_left_out",
    )


@pytest.mark.parametrize(
    ("step", "steps", "factor"), [("1mo", 5, 0.5), ("1mo", 9, 1.8), ("1w", 10, 0.55), ("1d", 21, 0.6), ("1h", 120, 1.7)]
)
def test_a_level_that_lasts_is_followed(step, steps, factor):
    assert ending_in(step, steps, factor)[1] == pytest.approx(factor, rel=0.13)


@pytest.mark.parametrize(("step", "steps"), [("1q", 3), ("1mo", 5), ("1w", 26), ("1d", 60)])
def test_a_series_that_has_stopped_sells_nothing(step, steps):
    result, share = ending_in(step, steps, 0)
    assert share == 0 == result.table["p90"].max()
    assert result.series["status"].item() == "stopped"


@pytest.mark.parametrize(("step", "steps", "factor"), [("1mo", 2, 0), ("1mo", 2, 0.4), ("1w", 5, 0), ("1d", 18, 0)])
def test_in_between_the_band_covers_both(step, steps, factor):
    result, share = ending_in(step, steps, factor)
    usual = mean(ending_in(step, 1, 1)[0])
    assert factor + 0.1 < share < 0.9
    assert result.table["p10"].sum() <= 1.05 * factor * usual.sum() and result.table["p90"].sum() > 0.97 * usual.sum()


def test_trust_end_takes_the_last_value_as_it_is():
    result, share = ending_in("1mo", 1, 0.4, trust_end=True)
    assert share < ending_in("1mo", 1, 0.4)[1] - 0.01
    assert "end_left_out" not in codes(result)


def test_zeros_that_are_usual_stop_nothing():
    values = np.random.default_rng(0).poisson(0.25, (40, 60))
    values[:, -5:] = 0
    result = run(values, 6)
    assert set(result.series["status"]) == {"active"}
    assert mean(result).mean() == pytest.approx(0.22, abs=0.07)


@pytest.mark.parametrize(
    ("step", "begin", "steps", "factor"), [("1mo", 36, 7, 0.15), ("1w", 80, 9, 0), ("1d", 420, 30, 0.3)]
)
def test_a_past_disruption_teaches_no_season_and_widens_no_band(step, begin, steps, factor):
    length, horizon = SIZES[step]
    values = trade(length, step)
    clean = run(values, horizon, step).table
    values[begin : begin + steps] *= factor
    result = run(values, horizon, step)
    np.testing.assert_allclose(result.table["forecast"], clean["forecast"], rtol=0.1)
    assert (result.table["p90"] - result.table["p10"]).sum() < 1.3 * (clean["p90"] - clean["p10"]).sum()
    assert "disruption_left_out" in codes(result)


def test_a_late_launch_is_forecast_from_its_launch():
    result = run(np.r_[np.zeros(100), np.random.default_rng(0).normal(80, 6, 14)], 8, "1w")
    assert mean(result) == pytest.approx(80, rel=0.08)
    assert result.series["status"].item() == "new"


def test_a_backtest_window_judges_from_its_own_cutoff():
    values = trade(60)
    values[47] = 0
    rows = run(values, 12, windows=1).backtest.filter(model="ensemble")
    assert rows["forecast"].sum() == pytest.approx(rows["actual"].sum(), rel=0.08)


@pytest.mark.parametrize("hierarchy", [False, True])
def test_a_series_that_ended_long_ago_adds_nothing_to_a_total(hierarchy):
    values = np.array([trade(60, seed=seed) for seed in range(4)])
    living = run(values[1:], 6).total(over=["time", "series"])["forecast"].item()
    values[0, 30:] = np.nan
    result = run(values, 6, hierarchy=hierarchy)
    assert result.total(over=["time", "series"])["forecast"].item() == pytest.approx(living, rel=0.06)
    assert len(result.total(over="series")) == 6
    assert result.series["status"][0] == "ended"


def test_a_spike_is_named_unless_an_event_explains_it():
    values = trade(60)
    values[40] = 20_000
    assert "20,000" in next(note for note in run(values, 6).warnings if note.code == "spikes_left_out")
    fair = pl.DataFrame({"date": times(60).gather([40]), "event": "fair"})
    assert "spikes_left_out" not in codes(run(values, 6, holidays=fair))


def test_a_floor_that_holds_up_a_falling_series_is_a_warning():
    assert "held_up_by_floor" in codes(run(np.linspace(100, 3, 40), 12, models="drift"))


def test_updates_learn_again_once_enough_has_come_in():
    rows = table(trade(70))
    result = ft.forecast(rows[:60], 6, by="item", preset="fast")
    assert "learned_again" not in codes(result := result.update(rows[60:63]))
    assert "learned_again" in codes(result := result.update(rows[63:]))
    assert result.table.equals(ft.forecast(rows, 6, by="item", preset="fast").table)


def test_an_update_that_changes_the_judgement_fits_that_series_again():
    values = np.array([trade(64, seed=seed) for seed in range(3)])
    values[0, 59:] *= 0.5
    rows, early = table(values), pl.col("time") < times(64)[60]
    updated = ft.forecast(rows.filter(early), 6, by="item").update(rows.filter(~early))
    assert "learned_again" not in codes(updated)
    np.testing.assert_allclose(mean(updated), mean(ft.forecast(rows, 6, by="item")), rtol=0.05)


@pytest.mark.parametrize("after", [[1.0], [1.0, 0, 0]])
def test_a_stray_sale_does_not_revive_a_stopped_series(after):
    assert mean(run(np.r_[trade(100, "1w"), np.zeros(25), after], 8, "1w")).max() < 2


def test_an_old_return_does_not_hide_a_stop():
    values = np.r_[trade(52), np.zeros(8)]
    values[10] = -5
    assert mean(run(values, 6)).max() == 0


def test_a_part_period_is_seen_in_the_panel_where_no_series_shows_it():
    values = np.array([trade(60, noise=0.3, seed=seed) for seed in range(40)])
    usual = mean(run(values, 6)).sum()
    values[:, -1] *= 0.4
    result = run(values, 6)
    assert mean(result).sum() == pytest.approx(usual, rel=0.03)
    assert set(result.series["status"]) == {"interrupted"}


def test_a_named_model_gets_the_last_values_as_they_are():
    assert mean(run([5.0] * 12 + [7, 7], 2, models="naive")).tolist() == [7, 7]


def test_the_end_of_a_steady_fall_is_not_suspect():
    assert run(np.arange(40.0, 0, -1), 2).series["status"].item() == "active"


def test_a_jump_in_a_running_total_stays():
    values = np.r_[np.zeros(20), np.random.default_rng(0).poisson(3, 80), 300, 3].cumsum()
    assert mean(run(values, 5, "1d")).min() > 0.9 * values[-1]


RUNS = st.tuples(st.sampled_from([0.0, np.nan, 1.0, 3.0, 100.0, -5.0, 1e9, 1e-9]), st.integers(1, 40), st.booleans())


@given(st.lists(RUNS, min_size=1, max_size=8), st.sampled_from(["month", "week", "day", "hour", "year"]))
def test_any_series_is_judged_and_put_back_whole(runs, unit):
    random = np.random.default_rng(0)
    values = np.concatenate([value * (1 + noisy * 0.05 * random.random(steps)) for value, steps, noisy in runs])
    window = TrainingWindow(panel_of(values, calendar=Calendar(unit)), Task(5), ForecastOptions())
    judged, shown = window.judged, window.judged.shown.values
    seen = np.isfinite(shown)
    assert seen.any() and np.isfinite(judged.patterns).all()
    back = judged.moved(shown, judged.pattern[judged.past], judged.series)
    np.testing.assert_allclose(
        back[seen], judged.panel.values[seen], atol=1e-6 * np.abs(judged.panel.values[seen]).max()
    )


def test_a_day_whose_shape_keeps_moving_has_no_disruptions():
    hours = np.arange(960)
    phase = hours + np.maximum(hours - 820, 0) / 23  # an hour earlier each day
    values = 21 + 7 * np.sin(2 * np.pi * phase / 24) + np.random.default_rng(0).normal(0, 0.05, len(hours))
    result = run(values, 48, "1h")
    assert not {"disruption_left_out", "end_left_out", "spikes_left_out"} & set(codes(result))


def queue(weeks, irregular, seed=0):
    """By the hour: it builds up from Monday, drains by the weekend, and may also be empty at other times."""
    random, hour = np.random.default_rng(seed), np.arange(168 * weeks) % 168
    values = 40 * np.maximum(np.sin(np.pi * hour / 125), 0) ** 2 * (hour < 125) * random.lognormal(0, 0.1, len(hour))
    for start in random.integers(len(hour) - 200, size=12 * irregular):
        values[start : start + 9] = 0
    return values


@pytest.mark.parametrize("irregular", [False, True])
@pytest.mark.parametrize("hours", [3, 14, 118, 150])
def test_a_queue_that_climbs_from_zero_has_no_new_level_and_no_growth(hours, irregular):
    values, known = queue(12, irregular), 168 * 9 + hours
    result = run(values[:known], 336, "1h")
    assert mean(result).sum() / queue(12, False)[known : known + 336].sum() == pytest.approx(0.95, abs=0.15)
    assert not {"new_level", "growth_continued", "end_in_doubt", "spikes_left_out"} & set(codes(result))


@pytest.mark.parametrize("days_open", [6, 7])
@pytest.mark.parametrize(("hours", "factor"), [(48, 0), (24, 10)])
def test_a_shop_keeps_its_closed_hours_and_passes_over_a_wild_end(hours, factor, days_open):
    steps = np.arange(24 * 140)
    opened = (steps % 24 >= 9) & (steps % 24 < 18) & ((steps // 24 + 3) % 7 < days_open)
    values = np.random.default_rng(0).poisson(40 * opened).astype(float)
    values[-hours:] *= factor
    result = run(values, 168, "1h")
    assert not mean(result)[~opened[:168]].any()
    assert mean(result)[opened[:168]].mean() == pytest.approx(40, abs=3)
    assert "end_left_out" in codes(result)


def test_a_queue_that_has_been_empty_for_weeks_has_stopped():
    result = run(np.append(queue(9, True), np.zeros(168 * 4)), 48, "1h")
    assert "series_stopped" in codes(result) and not mean(result).any()
