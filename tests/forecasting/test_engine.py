"""The engine: what a backtest may see, what the blend learns, and what the bands hold."""

import time
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from made_series import forecast_of, learned, panel_of, sales
from numpy.testing import assert_allclose, assert_array_equal

from foretell.forecasting import pipeline
from foretell.forecasting.distribution import NORMAL_SCORES, Distribution
from foretell.forecasting.learning.calibration import learn_stretch
from foretell.forecasting.learning.cutoffs import choose_cutoffs
from foretell.forecasting.options import ForecastOptions
from foretell.models import ETS, Drift, Model, Naive, Neural, Prediction, Task, Theta
from foretell.models.base import LEVELS

PANEL = panel_of(*(sales(72, seed) for seed in range(40)))


@dataclass(frozen=True)
class Fussy(Model):
    """Naive, but only for series above 200; the others get `otherwise`."""

    name: ClassVar[str] = "fussy"
    otherwise: float = np.nan
    seconds: float = 0.0

    def fit(self, panel, task, previous=None):
        time.sleep(self.seconds)
        return {}

    def predict(self, state, panel, task):
        last = panel.recent(1)
        return Prediction(np.repeat(np.where(last > 200, last, self.otherwise), task.horizon, axis=1))


def weights(backtest):
    return dict(backtest.leaderboard.select("model", "weight").iter_rows())


@pytest.mark.parametrize("horizon", [6, 24], ids=["apart", "overlapping"])
def test_later_values_change_no_forecast_weight_or_band_at_a_cutoff(horizon):
    settings = {"models": (Naive(), ETS(), Neural()), "windows": 3}
    clean = learned(PANEL, horizon, **settings)[1]
    positions = np.concatenate([first + np.arange(72) for first in PANEL.first])
    poisoned = replace(PANEL, values=np.where(positions > clean.cutoffs[1], 3 * PANEL.values[::-1], PANEL.values))
    changed = learned(poisoned, horizon, **settings)[1]
    for name, forecasts in clean.forecasts.items():
        assert_array_equal(changed.forecasts[name].mean[:2], forecasts.mean[:2])
        assert_array_equal(changed.forecasts[name].quantiles[:2], forecasts.quantiles[:2])
        # Seasonal naive's mean may repeat only clean values, but its spread has seen the others.
        assert not np.allclose(changed.forecasts[name].quantiles[2], forecasts.quantiles[2])


def test_the_weight_goes_to_the_model_that_backtests_best():
    ensemble, backtest = learned(PANEL, 12, models=(Naive(), Drift(), ETS()))
    assert weights(backtest)["ets"] > 0.8
    assert backtest.leaderboard["model"][0] == "ets"
    assert "ets" in ensemble.members


def test_one_short_series_moves_the_weights_less_than_a_panel():
    settings = {"models": (Naive(), ETS()), "windows": 1}
    assert (
        weights(learned(PANEL.take(slice(0, 1)), 6, **settings)[1])["naive"]
        > weights(learned(PANEL, 6, **settings)[1])["naive"]
    )


@pytest.mark.parametrize("otherwise", [np.nan, 1e30], ids=["no answer", "explosion"])
def test_a_failure_falls_back_and_is_told_once(otherwise):
    outcome = forecast_of(PANEL, 12, models=(Fussy(otherwise),))
    low = PANEL.recent(1)[:, 0] <= 200
    assert 0 < low.sum() < len(PANEL)
    assert_array_equal(outcome.forecasts.mean[low], PANEL.recent(12)[low])
    assert [note for note in outcome.notes if f"fussy had too little history or failed on {low.sum()} series" in note]


def test_the_time_limit_skips_what_would_overrun_it():
    ensemble, backtest = learned(PANEL, 6, models=(Naive(), Fussy(seconds=0.3)), time_limit=0.2)
    assert list(ensemble.members) == ["naive"]
    assert any("skipped: fussy" in note for note in backtest.notes)


def test_chunks_change_nothing(monkeypatch):
    whole = forecast_of(PANEL, 6, models=(Theta(), ETS()))
    monkeypatch.setattr(pipeline, "_CHUNK_FORECAST_POINTS", 50)
    fitted, chunked, _ = pipeline.predict(whole.ensemble.for_other_series(), PANEL, Task(6), ForecastOptions())
    assert_allclose(chunked.quantiles, whole.forecasts.quantiles)
    assert_allclose(pipeline.predict(fitted, PANEL, Task(6), ForecastOptions())[1].mean, whole.forecasts.mean)


def test_the_default_band_holds_on_values_it_never_saw():
    panel = panel_of(*(sales(84, seed, noise=0.08) for seed in range(150)))
    cutoff = int(panel.last[0]) - 12
    band = forecast_of(panel.until(cutoff), 12, preset="fast").forecasts.band
    actual = panel.recent(12)
    assert ((band[..., 0] <= actual) & (actual <= band[..., 1])).mean() == pytest.approx(0.8, abs=0.04)


def test_sparse_demand_gets_whole_packs_and_a_positive_mean():
    random = np.random.default_rng(0)
    panel = panel_of(*(6.0 * random.poisson(0.4, 60) for _ in range(30)))
    forecasts = forecast_of(panel, 6, preset="fast").forecasts
    assert (forecasts.band % 6 == 0).all() and forecasts.band.max() >= 6
    assert forecasts.mean.mean() == pytest.approx(2.4, rel=0.15)


def test_calibration_finds_how_much_too_narrow_a_band_is():
    errors = np.random.default_rng(0).normal(size=(4000, 6)) * 2 * np.arange(1, 7) ** 0.3
    stretch = learn_stretch(errors, np.broadcast_to(NORMAL_SCORES, (4000, 6, len(LEVELS))), evidence=4000, periods=100)
    # By design it takes 70% of the growth with the step, and 3% off for the backtests' shorter history.
    growth = np.arange(1, 7) ** 0.3
    middle = np.exp(np.log(growth).mean())
    assert_allclose(stretch[:, [1, 5]].T, np.tile(0.97 * 2 * middle * (growth / middle) ** 0.7, (2, 1)), rtol=0.03)


def test_any_level_of_a_normal_distribution_is_read_exactly():
    assert_allclose(
        Distribution(np.zeros(1), NORMAL_SCORES).at((0.001, 0.2, 0.5, 0.99)), [-3.0902, -0.8416, 0, 2.3263], atol=1e-4
    )


@given(st.lists(st.integers(1, 200), min_size=1, max_size=5), st.integers(1, 100))
def test_cutoffs_ascend_and_leave_values_on_both_sides(lengths, horizon):
    panel = panel_of(*map(np.ones, lengths))
    cutoffs = choose_cutoffs(panel, horizon, None)
    assert (np.diff(cutoffs) > 0).all()
    assert ((cutoffs > panel.first.min()) & (cutoffs < panel.last.max())).all()
    assert len(cutoffs) or min(lengths) < 4
