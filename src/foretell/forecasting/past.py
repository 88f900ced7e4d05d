"""Drivers known only up to now. The target's models never see them, only forecasts of them made out of sample.

A driver's history is replaced by forecasts of each step from the one before, which follow it closely enough to show
its effect. A backtest window gets a forecast of the horizon from its own cutoff, and nothing that was made later.
"""

from dataclasses import replace

import numpy as np

from foretell.arrays import Floats, Integers, offsets, spans
from foretell.models import Task
from foretell.models.decomposition import Decomposition
from foretell.models.decomposition.batches import LONGEST_HISTORY
from foretell.notes import forecasting as wording
from foretell.series.dataset import Dataset
from foretell.series.panel import DriverColumn, Drivers, Panel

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


class PastDrivers:
    """Every past driver's forecasts, in rows that run from each series' first step to the end of the horizon."""

    def __init__(self, dataset: Dataset, task: Task) -> None:
        lengths = dataset.panel.lengths
        self.task, self.first, self.starts = task, dataset.panel.first, offsets(lengths + task.horizon)
        self.past = [replace(driver, drivers=None) for driver in dataset.past.values()]
        self.forecasts = np.full(((lengths + task.horizon).sum(), len(self.past)), np.nan)
        for column, driver in zip(self.forecasts.T, self.past, strict=True):
            _write_history(driver, task, column, self.starts)
        self._look_ahead(self.forecasts, np.arange(len(self.starts)), dataset.panel.last)

    def until(self, panel: Panel, cutoff: int) -> Panel:
        """Some of the series up to a cutoff, with their past drivers forecast afresh from there."""
        panel = panel.until(cutoff)
        drivers = panel.drivers
        assert drivers is not None
        series = np.searchsorted(self.starts, drivers.starts, side="right") - 1
        ends = np.append(self.starts[1:], len(self.forecasts))[series]
        values = drivers.values.copy()
        ours = values[:, -len(self.past) :]
        later = drivers.starts + panel.lengths
        ours[spans(later, ends - later)] = np.nan
        begun = panel.lengths > 0
        self._look_ahead(ours, series[begun], panel.last[begun])
        return replace(panel, drivers=replace(drivers, values=values))

    def _look_ahead(self, values: Floats, series: Integers, origins: Integers) -> None:
        lengths = origins + 1 - self.first[series]
        rows = (self.starts[series] + lengths)[:, None] + np.arange(self.task.horizon)
        for column, driver in zip(values.T, self.past, strict=True):
            known = _first_steps(driver.take(series), lengths)
            column[rows] = _MODEL.predict(_MODEL.fit(known, self.task), known, self.task).mean


def with_past_forecasts(dataset: Dataset, forecasts: Floats | None) -> Dataset:
    """The same data, with the forecasts of its `past` columns, if it has any, as further drivers."""
    if forecasts is None:
        return dataset
    panel, horizon = dataset.panel, dataset.grid_horizon
    columns = tuple(DriverColumn(f"{name} (forecast)", name) for name in dataset.past)
    if panel.drivers is not None:
        columns = (*panel.drivers.columns, *columns)
        forecasts = np.hstack([panel.drivers.values[spans(panel.drivers.starts, panel.lengths + horizon)], forecasts])
    note = wording.past_drivers_forecast(list(dataset.past))
    drivers = Drivers(columns, forecasts, offsets(panel.lengths + horizon))
    return replace(dataset, panel=replace(panel, drivers=drivers), notes=[*dataset.notes, note])


def past_forecasts(dataset: Dataset) -> Floats | None:
    """[rows, past columns]; what `with_past_forecasts` was given."""
    drivers = dataset.panel.drivers
    return drivers.values[:, -len(dataset.past) :] if dataset.past and drivers else None
