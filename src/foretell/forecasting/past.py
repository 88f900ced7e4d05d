"""Drivers known only up to now. The target's models never see them, only forecasts of them made out of sample.

A driver's history is replaced by forecasts of each step from the one before, which follow it closely enough to show
its effect. A backtest window gets a forecast of the horizon from its own cutoff, and nothing that was made later.
"""

from dataclasses import dataclass, field, fields, replace
from typing import TYPE_CHECKING, Self

import numpy as np

from foretell.arrays import Floats, Integers, offsets, spans
from foretell.forecasting.outcome import Settings
from foretell.models import Task
from foretell.models.decomposition import Decomposition
from foretell.models.decomposition.batches import LONGEST_HISTORY
from foretell.series.panel import DriverColumn, Drivers, Panel

if TYPE_CHECKING:
    from foretell.series.dataset import Dataset

_MODEL = Decomposition()
_FIRST_FIT = 8  # steps
_LONGEST_FIT = LONGEST_HISTORY // 2


def _first_steps(panel: Panel, count: int | Integers) -> Panel:
    return replace(panel, ends=panel.starts + np.minimum(count, panel.lengths))


def _write_history(driver: Panel, task: Task, column: Floats, starts: Integers) -> None:
    """Forecast each step from the one before, into the rows of `column` from `starts` [series].

    The model is fitted again whenever the history has grown by a third, so that it never forecasts a value it was
    fitted on, and all the fits together cost about four of the whole.
    """
    fitted = _FIRST_FIT
    while len(series := np.flatnonzero(driver.lengths > fitted)):
        known = _first_steps(driver.take(series), fitted).tail(_LONGEST_FIT)
        ahead = min(fitted, _LONGEST_FIT) // 3
        counts = np.minimum(driver.lengths[series] - fitted, ahead)
        grown = replace(known, ends=known.ends + counts)
        forecasts = _MODEL.follow(_MODEL.fit(known, task), grown, replace(task, horizon=ahead))
        column[spans(starts[series] + fitted, counts)] = forecasts[np.arange(ahead) < counts[:, None]]
        fitted += ahead


class _FirstStage:
    """Every past driver's forecasts, in rows that run from each series' first step to the end of the horizon."""

    def __init__(self, source: "Dataset", task: Task) -> None:
        lengths = source.panel.lengths
        self.task, self.first, self.starts = task, source.panel.first, offsets(lengths + task.horizon)
        self.past = [replace(driver, drivers=None) for driver in source.past.values()]
        self.values = np.full(((lengths + task.horizon).sum(), len(self.past)), np.nan)
        for column, driver in zip(self.values.T, self.past, strict=True):
            _write_history(driver, task, column, self.starts)
        self._look_ahead(self.values, np.arange(len(self.starts)), source.panel.last)

    def as_of(self, panel: Panel, drivers: Drivers) -> Drivers:
        """The drivers of `panel`, which is some of the series up to a cutoff, as they were known at its end."""
        series = np.searchsorted(self.starts, drivers.starts, side="right") - 1
        ends = np.append(self.starts[1:], len(self.values))[series]
        values = drivers.values.copy()
        ours = values[:, -len(self.past) :]
        later = drivers.starts + panel.lengths
        ours[spans(later, ends - later)] = np.nan
        begun = panel.lengths > 0
        self._look_ahead(ours, series[begun], panel.last[begun])
        return replace(drivers, values=values)

    def _look_ahead(self, values: Floats, series: Integers, origins: Integers) -> None:
        lengths = origins + 1 - self.first[series]
        rows = (self.starts[series] + lengths)[:, None] + np.arange(self.task.horizon)
        for column, driver in zip(values.T, self.past, strict=True):
            known = _first_steps(driver.take(series), lengths)
            column[rows] = _MODEL.predict(_MODEL.fit(known, self.task), known, self.task).mean


@dataclass(frozen=True, eq=False)
class _TwoStagePanel(Panel):
    stage: _FirstStage = field(kw_only=True)

    def until(self, cutoff: int) -> Self:
        known = super().until(cutoff)
        return replace(known, drivers=known.drivers and self.stage.as_of(known, known.drivers))


def add_past_drivers(source: "Dataset", settings: Settings, forecasts: Floats | None = None) -> "Dataset":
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


def past_forecasts(source: "Dataset") -> Floats | None:
    """[rows, past columns]; the first stage's forecasts, from data that `add_past_drivers` gave."""
    drivers = source.panel.drivers
    return drivers.values[:, -len(source.past) :] if source.past and drivers else None
