"""Drivers known only up to now. The target's models never see them, only forecasts of them made out of sample.

A driver's history is replaced by the forecasts that would have been made of it, a horizon at a time. A backtest window
gets a fresh forecast from its own cutoff, and nothing that was made later.
"""

from dataclasses import dataclass, field, fields, replace
from typing import TYPE_CHECKING, Self

import numpy as np

from foretell.arrays import Floats, Integers, offsets, spans
from foretell.data.panel import DriverColumn, Drivers, Panel
from foretell.forecasting.outcome import Settings
from foretell.kernels.threads import serial_blas
from foretell.models import Model, Task, model_class
from foretell.models.gaps import fill_gaps

if TYPE_CHECKING:
    from foretell.data.series import SeriesData

# Each origin costs a fit, so only this many recent horizons are forecast; more where they would cover few steps.
_ORIGINS = 24
_LEAST_STEPS = 200
_LEAST_WINDOW = 500
_FITS_AT_ONCE = 2048


def _least_history(panel: Panel) -> Floats:
    """[series]; a forecast from under two seasons is unlike the final one, and would mislead the second stage."""
    seasons, half = np.array([4, *panel.calendar.seasons]), panel.lengths / 2
    return np.minimum(2 * np.where(seasons <= half[:, None], seasons, 4).max(axis=1), half)


class _DriverForecaster:
    """Forecasts one driver from any origin, weighting a few fixed models by their errors up to that origin."""

    def __init__(self, panel: Panel, task: Task) -> None:
        self.panel, self.task = replace(panel, drivers=None), task
        longest = max(panel.calendar.seasons, default=1)
        names = ("theta", "ets", "decomposition") if longest > 24 else ("theta", "ets")
        self.models: list[Model] = [model_class(name)() for name in names]
        self.window = max(_LEAST_WINDOW, round(4 * longest))

        horizon = task.horizon
        count = min(max(_ORIGINS, _LEAST_STEPS // horizon), int(panel.lengths.max()) // horizon + 1)
        # Multiples of the horizon: the origins do not move when rows or series are added.
        origins = ((panel.last[:, None] - 1) // horizon + np.arange(1 - count, 1)) * horizon
        series, block = np.nonzero(origins + 1 - panel.first[:, None] >= _least_history(panel)[:, None])
        members = np.full((len(panel), count, horizon, len(self.models)), np.nan)
        members[series, block] = self._members(series, origins[series, block])

        self.positions = origins[:, :1] + np.arange(1, count * horizon + 1)
        errors = members.reshape(len(panel), -1, len(self.models)) - panel.at(self.positions)[..., None]
        compared = np.where(np.isfinite(errors).all(axis=2, keepdims=True), np.abs(errors), 0.0)
        self._errors_so_far = np.pad(compared.cumsum(axis=1), ((0, 0), (1, 0), (0, 0)))
        self.history = self._blend(members, self._errors_so_far[:, :-1:horizon]).reshape(len(panel), -1)

    def forecast(self, series: Integers, origins: Integers) -> Floats:
        """[series, horizon]"""
        seen = np.clip(origins + 1 - self.positions[series, 0], 0, self.positions.shape[1])
        return self._blend(self._members(series, origins), self._errors_so_far[series, seen])

    def _members(self, series: Integers, origins: Integers) -> Floats:
        """[series, horizon, models]; NaN where the driver had no value yet."""
        found = np.full((len(series), self.task.horizon, len(self.models)), np.nan)
        for start in range(0, len(series), _FITS_AT_ONCE):
            chunk = slice(start, start + _FITS_AT_ONCE)
            whole = self.panel.take(series[chunk])
            lengths = np.clip(origins[chunk] + 1 - whole.first, 0, whole.lengths)
            known = replace(whole, ends=whole.starts + lengths).tail(self.window).compact()
            values_before = np.concatenate([[0], np.isfinite(known.values).cumsum()])
            usable = np.flatnonzero(values_before[known.ends] > values_before[known.starts])
            if not len(usable):
                continue
            known = known.take(usable)
            with serial_blas():
                for index, model in enumerate(self.models):
                    given = known if model.handles_gaps else fill_gaps(known)
                    found[start + usable, :, index] = model.predict(model.fit(given, self.task), given, self.task).mean
        return found

    @staticmethod
    def _blend(members: Floats, errors: Floats) -> Floats:
        """[..., horizon] from members [..., horizon, models] and their past absolute errors [..., models]."""
        relative = errors / np.maximum(errors.max(axis=-1, keepdims=True), 1e-300)
        weights = np.isfinite(members) / (relative[..., None, :] + 1e-3) ** 4
        with np.errstate(invalid="ignore"):
            return (weights * np.nan_to_num(members)).sum(axis=-1) / weights.sum(axis=-1)


class _FirstStage:
    """Every past driver's forecasts, in rows that run from each series' first step to the end of the horizon."""

    def __init__(self, source: "SeriesData", task: Task) -> None:
        self.first, self.horizon = source.panel.first, task.horizon
        self.starts = offsets(source.panel.lengths + task.horizon)
        self.forecasters = [_DriverForecaster(driver, task) for driver in source.past.values()]
        self.values = np.full(((source.panel.lengths + task.horizon).sum(), len(self.forecasters)), np.nan)
        for column, forecaster in zip(self.values.T, self.forecasters, strict=True):
            steps = forecaster.positions - self.first[:, None]
            column[(self.starts[:, None] + steps)[steps >= 0]] = forecaster.history[steps >= 0]
        self._look_ahead(self.values, np.arange(len(self.starts)), source.panel.last)

    def as_of(self, panel: Panel, drivers: Drivers) -> Drivers:
        """The drivers of `panel`, which is some of the series up to a cutoff, as they were known at its end."""
        series = np.searchsorted(self.starts, drivers.starts, side="right") - 1
        ends = np.append(self.starts[1:], len(self.values))[series]
        values = drivers.values.copy()
        ours = values[:, -len(self.forecasters) :]
        later = drivers.starts + panel.lengths
        ours[spans(later, ends - later)] = np.nan
        begun = panel.lengths > 0
        self._look_ahead(ours, series[begun], panel.last[begun])
        return replace(drivers, values=values)

    def _look_ahead(self, values: Floats, series: Integers, origins: Integers) -> None:
        rows = (self.starts[series] + origins - self.first[series])[:, None] + np.arange(1, self.horizon + 1)
        for index, forecaster in enumerate(self.forecasters):
            values[rows, index] = forecaster.forecast(series, origins)


@dataclass(frozen=True, eq=False)
class _TwoStagePanel(Panel):
    stage: _FirstStage = field(kw_only=True)

    def until(self, cutoff: int) -> Self:
        known = super().until(cutoff)
        return replace(known, drivers=known.drivers and self.stage.as_of(known, known.drivers))


def add_past_drivers(source: "SeriesData", settings: Settings, forecasts: Floats | None = None) -> "SeriesData":
    """The same data, with forecasts of its `past` columns as further drivers.

    `forecasts`, from `past_forecasts` on the same history, saves the fits; the answer then cannot be backtested.
    """
    panel, horizon = source.panel, settings.horizon
    if forecasts is None:
        stage = _FirstStage(source, Task(horizon, settings.seed, settings.threads))
        panel = _TwoStagePanel(**{part.name: getattr(panel, part.name) for part in fields(Panel)}, stage=stage)
        forecasts = stage.values
    columns = tuple(DriverColumn(f"{name} (forecast)", name) for name in source.past)
    if panel.drivers is not None:
        columns = (*panel.drivers.columns, *columns)
        forecasts = np.hstack([panel.drivers.values[spans(panel.drivers.starts, panel.lengths + horizon)], forecasts])
    note = (
        f"Forecast {', '.join(source.past)} first. The target's models and backtests saw only out-of-sample "
        "forecasts of them, never their true values."
    )
    drivers = Drivers(columns, forecasts, offsets(panel.lengths + horizon))
    return replace(source, panel=replace(panel, drivers=drivers), notes=[*source.notes, note])


def past_forecasts(source: "SeriesData") -> Floats | None:
    """[rows, past columns]; the first stage's forecasts, from data that `add_past_drivers` gave."""
    drivers = source.panel.drivers
    return drivers.values[:, -len(source.past) :] if source.past and drivers else None
