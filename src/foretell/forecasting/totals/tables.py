"""`result.total(...)` and `result.paths(...)`: which forecasts add to which total, and the tables of the answers."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from foretell.errors import InputError, require_choice, require_whole_number
from foretell.forecasting import tables
from foretell.forecasting.judging.judgement import ended_long_ago
from foretell.forecasting.options import column_list
from foretell.forecasting.pipeline import Forecast
from foretell.forecasting.totals.hierarchy import group_numbers
from foretell.forecasting.totals.paths import SamplePaths
from foretell.table.names import free_name, require_columns

Names = str | Sequence[str] | None


_MOST_PATH_ROWS = 200_000_000
_DRAWS, _FEWEST_PATHS, _MOST_PATHS = 50_000_000, 400, 4000


def paths_table(forecast: Forecast, count: int, seed: int) -> pl.DataFrame:
    """By series, then path, then time."""
    dataset, count = forecast.dataset, require_whole_number("count", count)
    rows, steps = dataset.future()
    if len(rows) * count > _MOST_PATH_ROWS:
        raise InputError(
            f"{count:,} paths of {len(rows):,} forecasts are over the limit of {_MOST_PATH_ROWS:,} rows. "
            "Ask for fewer, or for a total."
        )
    draws = np.concatenate([sums for _, sums in SamplePaths(forecast, steps, seed).sums(np.arange(len(rows)), count)])
    cells = np.broadcast_to(np.arange(len(rows)).reshape(len(steps), 1, -1), (len(steps), count, steps.shape[1]))
    paths = np.broadcast_to(np.arange(count)[:, None], cells.shape).ravel()
    names = [free_name("path", [*rows.columns, dataset.target]), free_name(dataset.target, rows.columns)]
    return rows[cells.ravel()].hstack([pl.Series(names[0], paths), pl.Series(names[1], draws[cells.ravel(), paths])])


def total_table(forecast: Forecast, over: Names, by: Names) -> pl.DataFrame:
    dataset, levels = forecast.dataset, forecast.options.levels
    over_time, over_series, kept = _read_arguments(over, by, dataset.panel.keys)
    (rows, steps), names, time = dataset.future(), tables.column_names(dataset, levels), pl.col(dataset.time)
    series = np.arange(len(steps)).repeat(dataset.horizon)
    described = [time.min().alias(names["first"]), time.max().alias(names["last"])] if over_time else []
    labels, added, totals = tuple(dataset.by), np.ones(len(rows), dtype=bool), series
    if over_series:
        # A hierarchy's own totals come after the given series, and must not be added again.
        living = ~ended_long_ago(forecast.given.panel)
        added = np.pad(living, (0, len(steps) - len(living)))[series]
        rows, labels = rows.filter(added), kept if over_time else (*kept, dataset.time)
        totals = np.full(len(series), -1)
        totals[added] = group_numbers(rows, labels)
        if not over_time and totals.max() + 1 > (group_numbers(rows, kept).max() + 1) * dataset.horizon:
            # Series that end on different dates are forecast for different dates, so a total may hold only some.
            described.append(pl.len().alias(names["series_counted"]))

    shown = tables.at_steps(forecast.distribution, steps)
    mean = np.bincount(totals[added], shown.mean.ravel()[added]).astype(np.float64)
    quantiles = np.empty((len(mean), len(levels)))
    count = int(np.clip(_DRAWS // len(series), _FEWEST_PATHS, _MOST_PATHS))
    for numbers, sums in SamplePaths(forecast, steps, forecast.options.seed).sums(totals, count):
        quantiles[numbers] = np.quantile(sums, levels, axis=1, method="inverted_cdf").T
    if (alone := added & (np.bincount(totals[added]) == 1)[totals]).any():
        quantiles[totals[alone]] = shown.at(levels).reshape(len(series), len(levels))[alone]

    number = free_name("total", {*rows.columns, *names.values()})
    frame = rows.group_by(pl.Series(number, totals[added])).agg(
        *(pl.col(label).first() for label in labels), *described
    )
    return frame.sort(number).drop(number).hstack(tables.value_columns(mean, quantiles, levels, names))


def _read_arguments(over: Names, by: Names, keys: pl.DataFrame) -> tuple[bool, bool, tuple[str, ...]]:
    directions, kept = column_list(over), tuple(dict.fromkeys(column_list(by)))
    for direction in directions or [""]:
        require_choice("over", direction, ("time", "series"))
    if kept and "series" not in directions:
        raise InputError('by keeps groups of series apart, so it needs over="series".')
    require_columns(keys, kept, "by")
    return "time" in directions, "series" in directions, kept
