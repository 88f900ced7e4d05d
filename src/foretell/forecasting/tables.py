"""The engine's arrays as Polars tables, under the user's column names."""

from collections.abc import Collection, Sequence
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from foretell.arrays import Floats, Integers
from foretell.errors import InputError
from foretell.forecasting.outcome import Backtest, Forecasts
from foretell.models.base import Fitted
from foretell.quantiles import quantile_name
from foretell.series.dataset import Dataset

if TYPE_CHECKING:
    from foretell.forecasting.problem import Problem

_OURS = ("forecast", "cutoff", "model", "actual", "level", "first", "last", "series_counted")


def free_name(name: str, taken: Collection[str]) -> str:
    while name in taken:
        name += "_"
    return name


def column_names(source: Dataset, levels: Sequence[float]) -> dict[str, str]:
    """What each column that we add is called. The user's columns keep their names; ours give way."""
    return {name: free_name(name, {*source.by, source.time}) for name in (*_OURS, *map(quantile_name, levels))}


def value_columns(mean: Floats, quantiles: Floats, levels: Sequence[float], names: dict[str, str]) -> list[pl.Series]:
    """`forecast` and a column per quantile, from [rows] and [rows, levels]."""
    bands = [pl.Series(names[quantile_name(level)], quantiles[:, index]) for index, level in enumerate(levels)]
    return [pl.Series(names["forecast"], mean), *bands]


def key_columns(keys: pl.DataFrame, series: Integers) -> list[pl.Series]:
    return [column.gather(series) for column in keys]


def at_steps(forecasts: Forecasts, steps: Integers) -> Forecasts:
    """The forecasts at the grid `steps` [series, horizon] that the table's rows take."""
    if steps.shape == forecasts.mean.shape and (steps == np.arange(steps.shape[1])).all():
        return forecasts
    cells = np.arange(len(steps))[:, None], steps
    return Forecasts(forecasts.mean[cells], forecasts.median[cells], forecasts.quantiles[cells], forecasts.band[cells])


def forecast_table(problem: "Problem", forecasts: Forecasts, names: dict[str, str]) -> pl.DataFrame:
    rows, steps = problem.source.future()
    shown, levels = at_steps(forecasts, steps), problem.settings.levels
    columns = value_columns(shown.mean.ravel(), shown.quantiles.reshape(len(rows), len(levels)), levels, names)
    if problem.hierarchy is not None:
        series = np.arange(len(steps)).repeat(steps.shape[1])
        columns.append(problem.hierarchy.level_names().gather(series).alias(names["level"]))
    return rows.hstack(columns)


def components_table(source: Dataset, parts: dict[str, Floats]) -> pl.DataFrame:
    rows, steps = source.future()
    return rows.hstack(
        [
            pl.Series(free_name(name, rows.columns), np.take_along_axis(part, steps, axis=1).ravel())
            for name, part in parts.items()
        ]
    )


def lagged_table(problem: "Problem", fitted: dict[str, Fitted]) -> pl.DataFrame:
    from foretell.forecasting.backtest import visible
    from foretell.forecasting.members import Past
    from foretell.models import AutoRegression, Task

    source, settings = problem.source, problem.settings
    for member in fitted.values():
        if isinstance(member.model, AutoRegression):
            panel = Past(visible(source.panel, settings), Task(settings.horizon)).shown_to(member.model)
            lagged = member.model.lagged_table(member.state, panel)
            break
    else:
        raise InputError('This forecast holds no autoregression. Ask for one with models=["autoregression"].')
    rows = pl.DataFrame([*key_columns(panel.keys, lagged.series), source.times(lagged.series, lagged.positions)])
    lags = [(f"lag_{lag}", values) for lag, values in enumerate(lagged.lags.T, 1)]
    for name, values in [(source.target, lagged.target), ("fitted", lagged.fitted), *lags]:
        rows.hstack([pl.Series(free_name(name, rows.columns), values, nan_to_null=True)], in_place=True)
    return rows


def backtest_table(problem: "Problem", backtest: Backtest, names: dict[str, str]) -> pl.DataFrame:
    """A row per series, cutoff, step and model, wherever there was both a forecast and a value to compare it with."""
    source, levels = problem.source, problem.settings.levels
    members = list(backtest.forecasts.values())
    compared = np.stack([np.isfinite(backtest.actual + member.mean) for member in members], axis=-1)
    tested, window, step, model = np.nonzero(compared.transpose(1, 0, 2, 3))
    mean, quantiles = np.empty(len(model)), np.empty((len(model), len(levels)))
    for index, member in enumerate(members):
        own = np.flatnonzero(model == index)
        cells = window[own], tested[own], step[own]
        mean[own], quantiles[own] = member.mean[cells], member.quantiles[cells]

    series, cutoffs = backtest.series[tested], backtest.cutoffs[window]
    return pl.DataFrame(
        [
            *key_columns(source.panel.keys, series),
            source.times(series, cutoffs).alias(names["cutoff"]),
            source.times(series, cutoffs + 1 + step),
            pl.Series(names["model"], list(backtest.forecasts)).gather(model),
            pl.Series(names["actual"], backtest.actual[window, tested, step]),
            *value_columns(mean, quantiles, levels, names),
        ]
    )
