"""The forecasts to beat. They need no fitting and no compiling, and any series with a value gets a finite one."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from foretell.arrays import Floats, Integers
from foretell.models.base import Model, Prediction, State, Task
from foretell.series.panel import Panel


@dataclass(frozen=True)
class _Baseline(Model):
    handles_gaps: ClassVar[bool] = True

    def fit(self, panel: Panel, task: Task, previous: State | None = None) -> State:
        return {}


@dataclass(frozen=True)
class Naive(_Baseline):
    """The last known value."""

    name: ClassVar[str] = "naive"

    def predict(self, state: State, panel: Panel, task: Task) -> Prediction:
        return _random_walk(panel, task.horizon, drifting=False)


@dataclass(frozen=True)
class Drift(_Baseline):
    """The line through the first and last known values."""

    name: ClassVar[str] = "drift"

    def predict(self, state: State, panel: Panel, task: Task) -> Prediction:
        return _random_walk(panel, task.horizon, drifting=True)


@dataclass(frozen=True)
class SeasonalNaive(_Baseline):
    """The last known value at the same point of the season; where there is none, the last known value."""

    name: ClassVar[str] = "seasonal_naive"

    def predict(self, state: State, panel: Panel, task: Task) -> Prediction:
        season, naive = panel.calendar.season, _random_walk(panel, task.horizon, drifting=False)
        if season == 1:
            return naive
        assert naive.spread is not None
        series, steps, values = _known_points(panel)
        latest = np.full((len(panel), min(season, panel.lengths.max(initial=0) + task.horizon)), -1)
        np.maximum.at(latest, (series, steps % season), steps)
        ahead = panel.lengths[:, None] + np.arange(task.horizon)
        source = np.take_along_axis(latest, ahead % season, axis=1)

        paired = steps >= season
        changes = values[paired] - panel.values[panel.starts[series[paired]] + steps[paired] - season]
        deviation = _root_mean_square(changes, series[paired], len(panel))[:, None]
        spread = deviation * np.sqrt((ahead - source) // season)
        return Prediction(
            mean=np.where(source >= 0, panel.at(panel.first[:, None] + source), naive.mean),
            spread=np.where((source >= 0) & np.isfinite(spread), spread, naive.spread),
        )


def _known_points(panel: Panel) -> tuple[Integers, Integers, Floats]:
    """The series, step and value of every point that is not a gap, in order."""
    packed = panel.compact()
    known = np.flatnonzero(np.isfinite(packed.values))
    series = np.repeat(np.arange(len(panel)), panel.lengths)[known]
    return series, known - packed.starts[series], packed.values[known]


def _root_mean_square(errors: Floats, series: Integers, count: int) -> Floats:
    known = np.isfinite(errors)
    with np.errstate(invalid="ignore", over="ignore"):
        squares = np.bincount(series[known], errors[known] ** 2, count)
        return np.sqrt(squares / np.bincount(series[known], minlength=count))


def _random_walk(panel: Panel, horizon: int, drifting: bool) -> Prediction:
    series, steps, values = _known_points(panel)
    counts = np.bincount(series, minlength=len(panel))
    present = np.flatnonzero(counts)
    last = np.cumsum(counts)[present] - 1
    first = last - counts[present] + 1
    span = np.maximum(steps[last] - steps[first], 1)

    slope = np.zeros(len(panel))
    if drifting:
        slope[present] = (values[last] - values[first]) / span
    waits = np.diff(steps)
    paired = np.flatnonzero(np.diff(series) == 0)
    shocks = (np.diff(values)[paired] - slope[series[paired]] * waits[paired]) / np.sqrt(waits[paired])
    deviation = _root_mean_square(shocks, series[paired], len(panel))[present]
    # One value says nothing about change, so its own size stands in.
    deviation = np.where(counts[present] > 1, deviation, np.abs(values[last]))

    leads = (panel.lengths[present] - steps[last])[:, None] + np.arange(horizon)
    mean, spread = np.full((2, len(panel), horizon), np.nan)
    mean[present] = values[last, None] + slope[present, None] * leads
    spread[present] = deviation[:, None] * np.sqrt(leads * (1 + drifting * leads / span[:, None]))
    return Prediction(mean, spread)
