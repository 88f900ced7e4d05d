"""Series and panels made up for the tests of models and kernels."""

from collections.abc import Sequence
from types import SimpleNamespace

import numpy as np
import polars as pl

from foretell.arrays import offsets
from foretell.forecasting import pipeline
from foretell.forecasting.options import ForecastOptions
from foretell.forecasting.window import TrainingWindow
from foretell.models import Model, Prediction, Task
from foretell.series.calendar import Calendar
from foretell.series.panel import Panel

MONTHLY = Calendar("month")


def panel_of(*series: Sequence[float], calendar: Calendar = MONTHLY) -> Panel:
    """All ending at the same time."""
    lengths = np.array([len(values) for values in series], dtype=np.int64)
    keys = pl.DataFrame({"series": [f"s{index:04}" for index in range(len(series))]})
    values = np.concatenate([np.asarray(values, dtype=np.float64) for values in series])
    return Panel(values, offsets(lengths), np.cumsum(lengths), 600 - lengths, calendar, keys)


def sales(length: int, seed: int = 0, period: float = 12, noise: float = 0.03) -> np.ndarray:
    """Positive, growing and seasonal."""
    random, steps = np.random.default_rng(seed), np.arange(length)
    season = 1 + 0.25 * np.sin(2 * np.pi * (steps / period + random.random()))
    return random.uniform(50, 500) * (1 + 0.06 * steps / period) * season * (1 + noise * random.normal(size=length))


def shown_to(model: Model, panel: Panel) -> Panel:
    return (
        panel
        if model.handles_gaps
        else TrainingWindow(panel, Task(1), ForecastOptions(models=(model,))).shown_to(model)
    )


def run(model: Model, panel: Panel, horizon: int, threads: int = 1) -> Prediction:
    panel, task = shown_to(model, panel), Task(horizon, threads=threads)
    return model.predict(model.fit(panel, task), panel, task)


def held_out_error(model: Model, series: np.ndarray, horizon: int, calendar: Calendar = MONTHLY) -> float:
    forecast = run(model, panel_of(series[:-horizon], calendar=calendar), horizon).mean[0]
    return float(np.abs(forecast - series[-horizon:]).mean())


def learned(panel, horizon, **options):
    """The ensemble and the backtest."""
    return pipeline.learn(panel, Task(horizon), ForecastOptions(threads=1, **options))


def forecast_of(panel, horizon, **options):
    ensemble, backtest = learned(panel, horizon, **options)
    ensemble, forecasts, notes = pipeline.predict(ensemble, panel, Task(horizon), ForecastOptions(threads=1, **options))
    return SimpleNamespace(ensemble=ensemble, backtest=backtest, forecasts=forecasts, notes=notes)
