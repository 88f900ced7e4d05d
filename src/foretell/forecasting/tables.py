"""A forecast's arrays as Polars tables, under the user's column names."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from foretell.arrays import Floats, Integers
from foretell.errors import InputError, option
from foretell.forecasting.distribution import Distribution
from foretell.forecasting.findings import STATUSES
from foretell.forecasting.lookalikes import without_history
from foretell.forecasting.pipeline import Forecast, survey
from foretell.forecasting.report.scores import Scores
from foretell.forecasting.window import TrainingWindow
from foretell.quantiles import quantile_name
from foretell.series.dataset import Dataset
from foretell.table.names import free_name

_OURS = ("forecast", "cutoff", "model", "actual", "level", "first", "last", "series_counted")


def column_names(dataset: Dataset, levels: Sequence[float]) -> dict[str, str]:
    """What each column that we add is called. The user's columns keep their names; ours give way."""
    return {name: free_name(name, {*dataset.by, dataset.time}) for name in (*_OURS, *map(quantile_name, levels))}


def value_columns(mean: Floats, quantiles: Floats, levels: Sequence[float], names: dict[str, str]) -> list[pl.Series]:
    """`forecast` and a column per quantile, from [rows] and [rows, levels]."""
    bands = [pl.Series(names[quantile_name(level)], quantiles[:, index]) for index, level in enumerate(levels)]
    return [pl.Series(names["forecast"], mean), *bands]


def key_columns(keys: pl.DataFrame, series: Integers) -> list[pl.Series]:
    return [column.gather(series) for column in keys]


def at_steps(forecasts: Distribution, steps: Integers) -> Distribution:
    """The forecasts at the grid `steps` [series, horizon] that the table's rows take."""
    if steps.shape == forecasts.mean.shape and (steps == np.arange(steps.shape[1])).all():
        return forecasts
    cells = np.arange(len(steps))[:, None], steps
    return replace(forecasts, mean=forecasts.mean[cells], quantiles=forecasts.quantiles[cells])


def forecast_table(forecast: Forecast) -> pl.DataFrame:
    (rows, steps), levels = forecast.dataset.future(), forecast.options.levels
    shown, names = at_steps(forecast.distribution, steps), column_names(forecast.dataset, levels)
    columns = value_columns(shown.mean.ravel(), shown.at(levels).reshape(len(rows), len(levels)), levels, names)
    if forecast.hierarchy is not None:
        series = np.arange(len(steps)).repeat(steps.shape[1])
        columns.append(forecast.hierarchy.level_names().gather(series).alias(names["level"]))
    rows = rows.hstack(columns)
    return forecast.dataset.as_written(rows.filter(forecast.current(steps)) if forecast.replaced else rows)


def components_table(forecast: Forecast, parts: dict[str, Floats]) -> pl.DataFrame:
    rows, steps = forecast.dataset.future()
    return rows.hstack(
        [
            pl.Series(free_name(name, rows.columns), np.take_along_axis(part, steps, axis=1).ravel())
            for name, part in parts.items()
        ]
    ).filter(forecast.current(steps))


def fitted_table(dataset: Dataset, series: Integers, positions: Integers, parts: dict[str, Floats]) -> pl.DataFrame:
    """`parts` add up to the target, and the last of them is what the fit leaves unexplained."""
    rows = pl.DataFrame([*key_columns(dataset.panel.keys, series), dataset.times(series, positions)])
    actual = dataset.panel.values[(dataset.panel.starts - dataset.panel.first)[series] + positions]
    for name, values in [
        (dataset.target, actual),
        ("fitted", np.sum(list(parts.values())[:-1], axis=0)),
        *parts.items(),
    ]:
        rows.hstack([pl.Series(free_name(name, rows.columns), values, nan_to_null=True)], in_place=True)
    return rows


def series_table(forecast: Forecast) -> pl.DataFrame:
    panel, findings = forecast.dataset.panel, survey(forecast)
    scores = Scores(panel, forecast.distribution, forecast.backtest)
    new = without_history(forecast.given, forecast.hierarchy)
    warned = {note.code: pl.Series(holds & ~new) for note, holds in findings.told() if note.level == "warning"}
    warned["series_without_history"] = pl.Series(new)
    codes = [pl.when(holds).then(pl.lit(code)) for code, holds in warned.items()]
    columns: dict[str, Any] = {
        "status": pl.Series(STATUSES).gather(findings.status),
        "mase": scores.scaled,
        "mae": scores.error,
        "coverage": scores.held,
        "versus_naive": scores.versus_naive,
        "warnings": pl.select(
            pl.concat_str([*codes, pl.repeat(None, len(panel), dtype=pl.String)], separator=", ", ignore_nulls=True)
        ).to_series(),
    }
    own = (pl.Series(free_name(name, panel.keys.columns), values, nan_to_null=True) for name, values in columns.items())
    return pl.DataFrame([*panel.keys, *own])


def lagged_table(forecast: Forecast) -> pl.DataFrame:
    from foretell.models import AutoRegression, Task

    dataset = forecast.dataset
    for member in forecast.ensemble.members.values():
        if isinstance(member.model, AutoRegression) and member.state is not None:
            panel = TrainingWindow(dataset.panel, Task(dataset.grid_horizon), forecast.options).shown_to(member.model)
            lagged = member.model.lagged_table(member.state, panel)
            break
    else:
        raise InputError(
            f"This forecast holds no autoregression. Ask for one with {option('models', ['autoregression'])}."
        )
    rows = pl.DataFrame([*key_columns(panel.keys, lagged.series), dataset.times(lagged.series, lagged.positions)])
    lags = [(f"lag_{lag}", values) for lag, values in enumerate(lagged.lags.T, 1)]
    for name, values in [(dataset.target, lagged.target), ("fitted", lagged.fitted), *lags]:
        rows.hstack([pl.Series(free_name(name, rows.columns), values, nan_to_null=True)], in_place=True)
    return rows


def backtest_table(forecast: Forecast) -> pl.DataFrame:
    """A row per series, cutoff, step and model, wherever there was both a forecast and a value to compare it with."""
    dataset, backtest, levels = forecast.dataset, forecast.backtest, forecast.options.levels
    members, names = list(backtest.forecasts.values()), column_names(dataset, levels)
    compared = np.stack([np.isfinite(backtest.actual + member.mean) for member in members], axis=-1)
    tested, window, step, model = np.nonzero(compared.transpose(1, 0, 2, 3))
    mean, quantiles = np.empty(len(model)), np.empty((len(model), len(levels)))
    for index, member in enumerate(members):
        own = np.flatnonzero(model == index)
        cells = window[own], tested[own], step[own]
        mean[own], quantiles[own] = member.mean[cells], member.at(levels)[cells]

    series, cutoffs = backtest.series[tested], backtest.cutoffs[window]
    return pl.DataFrame(
        [
            *key_columns(dataset.panel.keys, series),
            dataset.times(series, cutoffs).alias(names["cutoff"]),
            dataset.times(series, cutoffs + 1 + step),
            pl.Series(names["model"], list(backtest.forecasts)).gather(model),
            pl.Series(names["actual"], backtest.actual[window, tested, step]),
            *value_columns(mean, quantiles, levels, names),
        ]
    )
