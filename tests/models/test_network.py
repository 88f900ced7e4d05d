"""The examples that the pooled models learn from, and the pretrained network."""

from dataclasses import replace
from datetime import date
from importlib import resources

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from made_series import panel_of, run, sales
from numpy.testing import assert_allclose, assert_array_equal

from foretell.metrics import pinball
from foretell.models import Neural, NeuralPrior, Task
from foretell.models.base import LEVELS
from foretell.models.pooled import pretrained
from foretell.models.pooled.examples import Examples
from foretell.models.pooled.pretrained import ForecastNetwork, Lessons, TuningPlan, feature_columns, shipped
from foretell.series.calendar import Calendar

CALENDARS = [
    Calendar("year"), Calendar("quarter"), Calendar("month"), Calendar("week"), Calendar("week", 2), Calendar("day"),
    Calendar("working_day"), Calendar("hour"), Calendar("hour", 6), Calendar("minute", 7), Calendar.steps((2,)),
    Calendar.steps((5, 12)), Calendar.steps((9.5,)),
]  # fmt: skip


def test_examples_restore_the_values_they_were_cut_from():
    examples = Examples(panel_of(sales(60), sales(60, 1) - 300), 5)
    origins = examples.sample(50, 3, np.random.default_rng(0))
    truth = examples.panel.values[examples.panel.starts[origins.series, None] + origins.ahead]
    assert_allclose(examples.restore(origins, examples.targets(origins)[0]), truth, atol=1e-3)


@settings(max_examples=60, deadline=None, derandomize=True)
@given(st.sampled_from(CALENDARS), st.integers(8, 900), st.integers(0, 1000))
def test_an_example_knows_nothing_of_what_came_after_its_origin(calendar, length, seed):
    values = sales(length, seed, calendar.season) - 1000
    examples = Examples(panel_of(values, calendar=calendar), 30)
    origins = examples.sample(20, 4, np.random.default_rng(seed))
    for index in (0, len(origins.ages) // 2):
        # The same values in another order keep the series' size, which only sets the unit.
        later = origins.ages[index] + 1
        shuffled = Examples(panel_of([*values[:later], *values[later:][::-1]], calendar=calendar), 30)
        other = shuffled.sample(20, 4, np.random.default_rng(seed))
        assert_allclose(other.context[index], origins.context[index], atol=1e-3)
        assert_allclose(other.features[index], origins.features[index], atol=1e-3)


@settings(max_examples=120, deadline=None, derandomize=True)
@given(st.sampled_from(CALENDARS), st.integers(1, 800), st.integers(1, 800), st.integers(0, 1000))
def test_any_length_calendar_and_gaps_give_ordered_finite_quantiles(calendar, length, horizon, seed):
    random = np.random.default_rng(seed)
    values = random.poisson(random.choice([0.1, 3, 1e6]), length).astype(float)
    values[1:][random.random(length - 1) < random.choice([0, 0.5])] = np.nan
    quantiles = run(NeuralPrior(), panel_of(values, calendar=calendar), horizon).quantiles
    assert np.isfinite(quantiles).all() and (np.diff(quantiles) >= 0).all() and quantiles.min() >= 0


def test_gaps_at_the_end_are_steps_to_forecast():
    values = sales(60)
    late = run(NeuralPrior(), panel_of([*values, np.nan, np.nan]), 4).mean
    assert_allclose(late, run(NeuralPrior(), panel_of(values), 6).mean[:, 2:], rtol=1e-3)


def test_a_date_is_followed_across_leap_years():
    days = pl.date_range(date(2014, 1, 1), date(2021, 1, 10), eager=True)
    christmas = ((days.dt.month() == 12) & (days.dt.day() == 25)).to_numpy()
    values, calendar = 100 - 50 * christmas + np.random.default_rng(0).normal(size=len(days)), Calendar("day")
    panel = replace(panel_of(values[:-30], calendar=calendar), first=calendar.positions(days[:1]))
    forecast = run(NeuralPrior(), panel, 30).mean[0]
    assert forecast[christmas[-30:]] < 80 and forecast[~christmas[-30:]].min() > 88


def test_working_days_and_weekends_keep_their_own_shapes():
    steps = np.arange(24 * 7 * 9)
    busy = (steps // 24 % 7 < 5) & (steps % 24 >= 8) & (steps % 24 < 17)
    values = 10 + 30 * busy + np.random.default_rng(0).normal(size=len(steps))
    panel = replace(panel_of(values[:-168], calendar=Calendar("hour")), first=np.array([0]))
    assert np.abs(run(NeuralPrior(), panel, 168).mean[0] - values[-168:]).mean() < 1.1


def test_a_narrowed_network_is_the_same_function():
    examples = Examples(panel_of(sales(200, period=52), calendar=Calendar("week")), 8)
    origins, network = examples.latest(), shipped()
    context, features = np.zeros((1, network.encoder.sizes[0]), "f"), np.zeros((1, 8, network.decoder.sizes[0]), "f")
    origin_columns, step_columns = feature_columns(examples.chains)
    context[:, origin_columns], features[..., step_columns] = origins.context, origins.features
    wider = np.concatenate([origins.features, np.ones((1, 8, 3), "f")], axis=2)
    found = network.narrowed(examples.chains, 3).predict(origins.context, wider)
    assert_allclose(found, network.predict(context, features), atol=1e-4)


def test_tuning_descends_the_quantile_loss(monkeypatch):
    random, slopes = np.random.default_rng(0), []
    network = ForecastNetwork.untrained([3, 4], [2, 4, len(LEVELS) + 2], 0)
    network.decoder.layers[-1][0][:] = random.normal(size=(4, len(LEVELS) + 2)) / 30
    context, features, targets = (random.normal(size=shape).astype("f") for shape in ((1, 3), (1, 5, 2), (1, 5)))
    lessons = Lessons(context, features, np.stack([targets, targets - 1, np.ones_like(targets)]))
    monkeypatch.setattr(pretrained, "adam_step", lambda weights, anchor, slope, *rest: slopes.append(slope))
    network.tune(lessons, TuningPlan(1, 1, 0.1, 0.0), network, random)

    def loss(change):
        moved = replace(network, decoder=type(network.decoder)(network.decoder.sizes, network.decoder.weights + change))
        return pinball(targets[..., None] - moved.predict(context, features).astype(float), LEVELS).sum()

    expected = [(loss(step) - loss(-step)) / 2e-3 for step in np.eye(len(slopes[0])) * 1e-3]
    assert_allclose(slopes[0], expected, atol=0.02)


def test_tuning_learns_what_the_shipped_network_cannot_know():
    random, steps = np.random.default_rng(0), np.arange(120)
    # A cycle of five months is in no calendar.
    waves = 5 * np.sin(2 * np.pi * (steps / 5 + random.random((80, 1))))
    panel = panel_of(*(50 + waves + random.normal(size=waves.shape)))
    past = panel.until(int(panel.last[0]) - 3)
    tuned, as_shipped = (
        np.abs(run(model, past, 3).mean - panel.recent(3)).mean() for model in (Neural(), NeuralPrior())
    )
    assert tuned < 0.9 * as_shipped


def test_tuning_leaves_the_shipped_weights_alone():
    before = shipped().decoder.weights.copy()
    Neural().fit(panel_of(sales(200)), Task(6))
    assert_array_equal(shipped().decoder.weights, before)


@pytest.mark.parametrize("threads", [2, 5])
def test_a_series_gets_the_same_forecast_whatever_the_threads(threads):
    panel = panel_of(*(sales(40, seed) for seed in range(30)))
    assert_array_equal(run(NeuralPrior(), panel, 600, threads).mean, run(NeuralPrior(), panel, 600).mean)


def test_the_weights_are_small_enough_to_ship():
    assert len(resources.files("foretell.models.pooled").joinpath("pretrained.npz").read_bytes()) < 8e6


def test_a_large_offset_hides_nothing():
    values = np.arange(72.0) + 5 * (np.arange(72) % 12)
    near, far = (run(NeuralPrior(), panel_of(offset + values), 12).mean - offset for offset in (1e5, 1e11))
    assert_allclose(far, near, atol=0.01)


def test_a_band_in_logarithms_does_not_run_away():
    values = np.random.default_rng(0).lognormal(5, 1, 100)
    examples = Examples(panel_of(values), 4)
    wild = examples.restore(examples.latest(), np.full((1, 4), 20.0))
    assert values.max() < wild.min() and wild.max() < 2.5 * values.max()
