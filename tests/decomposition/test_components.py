import numpy as np
import pytest
from decomposition_panels import noise, panel_of, predicted, wave

from foretell.forecasting.explaining.components import decompose
from foretell.models import Decomposition
from foretell.series.panel import DriverColumn

STEPS = np.arange(414)
PRICE = 5 + noise(414, seed=1)
FEAST = STEPS % 50 == 5
RAIN = noise(414, seed=2) > 0
DRIVERS = {
    "price": PRICE,
    DriverColumn("Feast", "holidays", "event"): FEAST,
    DriverColumn("weather = rain", "weather", "category"): RAIN,
    DriverColumn("weather = dry", "weather", "category"): ~RAIN,
}
SATURDAY = 10 * (STEPS % 7 == 5) - 10 / 7
SALES = 200 + 0.2 * STEPS + SATURDAY - 8 * (PRICE - 5) + 30 * FEAST + 6 * (RAIN - 0.5) + noise(414, 0.3)
GROWING = (50 + STEPS) * np.exp(0.3 * wave(STEPS, 7) - 0.1 * (PRICE - 5) + noise(414, 0.01))


@pytest.fixture(scope="module")
def panel():
    return panel_of(SALES[:400], GROWING[:400], [3, 4], [np.nan], drivers=DRIVERS)


@pytest.fixture(scope="module")
def explanation(panel):
    return decompose(panel, np.nan_to_num(predicted(panel, 14).mean))


def test_parts_add_up_to_any_forecast(panel):
    forecast = noise(56, 100).reshape(4, 14)
    parts = decompose(panel, forecast).future
    assert list(parts) == ["trend", "weekly", "day_of_month", "holidays", "price", "weather", "unexplained"]
    assert sum(parts.values()) == pytest.approx(forecast, abs=1e-9)


def test_parts_are_the_true_ones(explanation):
    parts = explanation.future
    assert explanation.state["multiplicative"][:2].tolist() == [False, True]
    assert parts["trend"][0] == pytest.approx(200 + 0.2 * STEPS[400:], abs=1)
    assert parts["weekly"][0] == pytest.approx(SATURDAY[400:], abs=0.3)
    assert parts["holidays"][0] == pytest.approx(30 * FEAST[400:], abs=0.5)
    assert parts["price"][0] == pytest.approx(-8 * (PRICE[400:] - PRICE[:400].mean()), abs=0.2)
    assert parts["trend"][1] == pytest.approx(50 + STEPS[400:], rel=0.03)
    assert np.abs(parts["unexplained"][:2] / explanation.forecast[:2]).max() < 0.01


def test_history_adds_up_and_meets_the_forecast(explanation):
    positions, parts = explanation.history(1)
    assert positions.tolist() == STEPS[:400].tolist()
    assert sum(parts.values()) == pytest.approx(GROWING[:400])
    assert parts["trend"][-1] == pytest.approx(explanation.future["trend"][1, 0], rel=0.01)
    assert len(explanation.history(3)[0]) == 0


def test_a_subset_is_explained_as_the_whole_is(panel, explanation):
    some = decompose(panel.take(np.array([1])), explanation.forecast[[1]])
    for name, part in some.future.items():
        assert part[0] == pytest.approx(explanation.future[name][1], abs=1e-6)


def test_the_users_settings_name_the_parts_and_drivers_cannot_take_their_names():
    panel = panel_of(SALES[:100], drivers={"trend": PRICE})
    parts = decompose(panel, np.zeros((1, 5)), [Decomposition(weekly=0, seasons={"moon": (29.53, 1)})]).future
    assert list(parts) == ["trend", "moon", "trend (driver)", "unexplained"]


def test_a_very_long_series_is_explained_by_its_latest_steps(monkeypatch):
    for module in ("batches", "model"):
        monkeypatch.setattr(f"foretell.models.decomposition.{module}.LONGEST_HISTORY", 200)
    panel = panel_of(SALES[:400], drivers=DRIVERS)
    explanation = decompose(panel, predicted(panel, 14).mean)
    assert explanation.forecast[0] == pytest.approx(SALES[400:], abs=1.5)
    assert explanation.history(0)[0].tolist() == STEPS[200:400].tolist()
