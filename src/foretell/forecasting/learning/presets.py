"""Which models run on a panel, and how much each is believed before the backtest speaks."""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from foretell.forecasting.window import TrainingWindow
from foretell.models import model_class
from foretell.models.base import Model
from foretell.models.traits import Traits
from foretell.series.panel import Panel

# How many values it takes for training to improve the shipped network, and to train a model from nothing.
_POINTS_FOR_TUNING, _POINTS_FOR_POOLING = 500, 5000
_FEW_SERIES = 10


@dataclass(frozen=True)
class ForecastCandidate:
    model: Model
    dense: float = 1.0  # prior weights, for each kind of series
    sparse: float = 1.0


def choose_candidates(window: TrainingWindow) -> dict[str, ForecastCandidate]:
    """By leaderboard name, the quickest first."""
    traits, options = window.shown_traits, window.options
    if options.models is not None:
        return _named(options.models)
    beliefs = _beliefs(window.panel, traits, options.preset, window.task.horizon)
    kinds = np.array([not traits.sparse.all(), traits.sparse.any()])
    return {
        name: ForecastCandidate(model_class(name)(), *weights)
        for name, weights in beliefs.items()
        if kinds @ weights > 0
    }


def _beliefs(panel: Panel, traits: Traits, preset: str, horizon: int) -> dict[str, tuple[float, float]]:
    """Prior weights for dense and for sparse series. A model is left out where it cannot repay its time."""
    seasons, drivers = panel.calendar.seasons, panel.drivers is not None
    points = int(traits.known.sum())
    # Hourly, daily and weekly data have seasons that ETS and Theta cannot hold: two of them, or a long one.
    frequent = len(seasons) > 1 or panel.calendar.season > 24
    length = np.median(traits.known)
    misses_a_season = len(seasons) > 1 and horizon > seasons[1] / 4 and length > 1.5 * seasons[1]
    smoothing = (
        0.0 if misses_a_season or (panel.calendar.within_day and length > 3 * panel.calendar.season > 3) else 1.0
    )
    beliefs = {
        "neural_prior": (1.5 if frequent else 2.5, 1.5),
        "theta": (smoothing * (0.5 if frequent else 1.2), 0.0),
        "ets": (smoothing * (0.4 if frequent else 0.8), 0.0),
        "mstl": (2.0 if frequent else 1.2 if seasons else 0.5, 0.5),
        "intermittent": (0.0, 1.0),
    }
    if preset != "fast" or drivers:
        beliefs["decomposition"] = (2.5 if drivers else 2.0 if seasons else 1.0, 1.0 if drivers or frequent else 0.0)
    if preset != "fast":
        if frequent and len(panel) <= _FEW_SERIES and (panel.calendar.within_day or not misses_a_season):
            beliefs["arima"] = (0.6, 0.0)
        if points >= _POINTS_FOR_TUNING:
            beliefs["neural"] = (2.5 if frequent else 1.2, 2.0)
        # Its cost grows with the horizon, which it forecasts whole.
        if points >= _POINTS_FOR_POOLING and horizon <= (100 if len(panel) <= _FEW_SERIES else 200):
            beliefs["neural_window"] = (1.5 if frequent else 1.0, 1.0)
        described = panel.keys.width > 1 or panel.attributes is not None
        # Trees repay their time only with more to go on than the series' own past.
        if (drivers and points >= 2 * _POINTS_FOR_TUNING) or (described and points >= _POINTS_FOR_POOLING):
            beliefs["boosted"] = (1.5 if drivers else 1.0, 0.5)
    if panel.drivers is not None:
        # A model that ignores the drivers would water down their effect, and a backtest in which a price happens to
        # stand still cannot show that. Events touch few steps, so they leave such models more of a say.
        share = 0.3 if all(column.kind == "event" for column in panel.drivers.columns) else 0.12
        for name, (dense, sparse) in beliefs.items():
            if not model_class(name).uses_drivers:
                beliefs[name] = (share * dense, share * sparse)
    if preset == "best":
        beliefs["chronos"] = (5.0 if frequent else 3.0, 3.0)
    return beliefs


def _named(models: tuple[Model, ...]) -> dict[str, ForecastCandidate]:
    """A second model of one kind is told apart by a number."""
    seen: Counter[str] = Counter()
    members = {}
    for model in models:
        seen[model.name] += 1
        members[model.name if seen[model.name] == 1 else f"{model.name}_{seen[model.name]}"] = ForecastCandidate(model)
    return members
