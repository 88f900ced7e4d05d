"""A forecast in the form that is scored, and the record of those that updates have replaced."""

from dataclasses import replace

import numpy as np

from foretell.evaluation.outcomes import LONE, Issued, Outcomes, bias_warnings
from foretell.forecasting.pipeline import Forecast
from foretell.series.cleaning.grid import StepGrid


def issued(forecast: Forecast) -> Issued:
    """Without a hierarchy's totals, which would count every sale again."""
    given = slice(forecast.hierarchy.parts if forecast.hierarchy else None)
    panel, own = forecast.dataset.panel.take(given), forecast.distribution.take(given)
    values = np.stack([own.mean, *np.moveaxis(own.band, -1, 0)]).reshape(3, -1)
    shown = forecast.current(np.indices(forecast.distribution.mean.shape)[1])
    values[:, ~shown[: own.mean.size]] = np.nan
    return Issued(panel.keys, StepGrid(panel.last + 1, np.full(len(panel), own.mean.shape[1]), values))


def with_record(later: Forecast, earlier: Forecast) -> Forecast:
    """A series that has not moved on keeps no earlier forecast: the later one is from the same date."""
    last, panel, replaced = issued(earlier), later.given.panel, earlier.replaced
    numbers, grid = last.among(panel), last.grid
    if (moved := (numbers >= 0) & (panel.last[numbers] >= grid.first)).any():
        grid = grid.without(~moved)
        sizes = np.abs(grid.values[np.abs(grid.values) > 0])
        if ((sizes > 1e-30) & (sizes < 1e30)).all():
            grid = replace(grid, values=grid.values.astype(np.float32))
        replaced = (*replaced, Issued(last.keys.filter(moved) if last.keys.width else last.keys, grid))
    return replace(later, replaced=replaced, notes=[*later.notes, *bias_warnings(replaced, panel)])


def past_outcomes(forecast: Forecast) -> Outcomes:
    """With none replaced, the present forecast stands in: it has no actual value yet."""
    given = forecast.given
    return Outcomes.of({LONE: forecast.replaced or [issued(forecast)]}, given.panel, given.schema.timeline, given.time)
