"""Which models a preset spends time on, and how much history they read."""

from dataclasses import dataclass, replace

import numpy as np
import pytest
from made_series import forecast_of, learned, panel_of, sales
from numpy.testing import assert_allclose, assert_array_equal

from foretell.forecasting import pipeline
from foretell.forecasting.learning.presets import MEMBERS, ForecastCandidate, eligibility
from foretell.forecasting.options import ForecastOptions
from foretell.forecasting.window import TrainingWindow
from foretell.models import ETS, Model, Prediction, Task, Theta
from foretell.series.calendar import Calendar
from foretell.series.panel import DriverColumn, Drivers

HOURLY = Calendar("hour")


def window_of(panel, horizon=24, **options):
    return TrainingWindow(panel, Task(horizon), ForecastOptions(threads=1, **options))


def with_driver(panel, kind):
    values = (np.arange(panel.lengths.max() + 24) % 1000 == 0).astype(float)[:, None]
    return replace(panel, drivers=Drivers((DriverColumn("x", "x", kind),), values, 0 * panel.starts))


@pytest.fixture
def asked(monkeypatch):
    """Puts a hopeless model among the candidates, and gives the lengths of the histories that it was asked about."""
    lengths = []

    @dataclass(frozen=True)
    class Hopeless(Model):
        name = "hopeless"

        def fit(self, panel, task, previous=None):
            return {}

        def predict(self, state, panel, task):
            lengths.append(panel.lengths[0])
            mean = np.repeat(3 * panel.recent(1), task.horizon, axis=1)
            return Prediction(mean, mean)

    candidates = {model.name: ForecastCandidate(model) for model in (ETS(), Theta(), Hopeless())}
    monkeypatch.setattr(pipeline, "choose_candidates", lambda windows: dict(candidates))
    return lengths


def test_a_model_that_the_first_window_leaves_idle_runs_in_no_other(asked):
    ensemble, backtest = learned(panel_of(*(sales(72, seed) for seed in range(40))), 6, windows=3)
    assert asked == [54]
    assert [note.facts for note in backtest.notes if note.code == "models_idle"] == [{"models": ["hopeless"]}]
    assert "hopeless" not in {*ensemble.members, *backtest.leaderboard["model"]}


def test_dropping_a_model_does_not_flatter_the_window_that_showed_it_idle(asked):
    panel = panel_of(*(sales(72, seed) for seed in range(40)))
    dropped, kept = (learned(panel, 6, windows=3, time_limit=limit)[1] for limit in (None, 1e6))
    assert "hopeless" in kept.forecasts and "hopeless" not in dropped.forecasts
    assert_array_equal(dropped.forecasts["ensemble"].quantiles[0], kept.forecasts["ensemble"].quantiles[0])


def test_old_steps_are_read_only_where_they_can_matter():
    panel = panel_of(sales(30_000, period=24), calendar=HOURLY)
    assert window_of(panel).panel.lengths == window_of(with_driver(panel, "number")).panel.lengths == 20_000
    assert window_of(panel, window_length=25_000).panel.lengths == 25_000
    assert window_of(panel, 7000).panel.lengths == 28_000
    assert window_of(with_driver(panel, "event")).panel.lengths == 30_000
    assert window_of(panel, models=("decomposition",)).panel.lengths == 30_000


def test_many_readings_get_a_decomposition_only_for_their_drivers():
    few, many = (panel_of(*(sales(2000, seed, 24) for seed in range(count)), calendar=HOURLY) for count in (1, 20))
    panels = few, many, with_driver(many, "number")
    runs = [eligibility(window_of(panel))[:, MEMBERS.index("decomposition")].any() for panel in panels]
    assert runs == [True, False, True]


def test_slow_demand_keeps_its_rate():
    histories = [np.random.default_rng(seed).poisson(0.2, 300) for seed in range(12)]
    means = [forecast_of(panel_of(values, calendar=Calendar("day")), 14).forecasts.mean.mean() for values in histories]
    assert np.mean(means) == pytest.approx(0.2, abs=0.035)


def test_turning_sparse_later_changes_no_earlier_window():
    values = np.random.default_rng(0).poisson(3, 60) + 1.0
    values[:48:3] = 0
    turned = np.append(values[:-6], np.zeros(6))
    assert [window_of(panel_of(each), trust_end=True).kinds[0] for each in (values, turned)] == [0, 1]
    clean, changed = (learned(panel_of(each), 6, trust_end=True)[1].forecasts["ensemble"] for each in (values, turned))
    assert_allclose(changed.mean, clean.mean, atol=1e-3)
