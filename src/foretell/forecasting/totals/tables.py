"""`result.total(...)`: which forecasts add to which total, and the table of the answers."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from foretell.arrays import Floats, Integers
from foretell.errors import InputError, require_choice
from foretell.forecasting import tables
from foretell.forecasting.distribution import CEILING, FLOOR
from foretell.forecasting.options import column_list
from foretell.forecasting.pipeline import Forecast
from foretell.forecasting.totals.hierarchy import group_numbers
from foretell.forecasting.totals.sums import Joint, Summands, sum_by
from foretell.table.names import free_name, require_columns

Names = str | Sequence[str] | None


def total_table(forecast: Forecast, over: Names, by: Names) -> pl.DataFrame:
    dataset, levels = forecast.dataset, forecast.options.levels
    over_time, over_series, kept = _read_arguments(over, by, dataset.panel.keys)
    rows, steps = dataset.future()
    # A hierarchy's own totals come after the given series, and must not be added again.
    count = len(forecast.given.panel if over_series else dataset.panel)
    rows, shown = rows.head(count * dataset.horizon), tables.at_steps(forecast.distribution, steps)
    cells = Summands.of(shown.take(slice(count)), levels)
    series: Integers = np.arange(count).repeat(dataset.horizon)

    joint, names, time = Joint(forecast.backtest, levels), tables.column_names(dataset, levels), pl.col(dataset.time)
    labels, total, sums = tuple(dataset.by), series, cells
    described = [time.min().alias(names["first"]), time.max().alias(names["last"])] if over_time else []
    if over_time:
        sums = joint.over_steps(sums, series)
    if over_series:
        labels = kept if over_time else (*kept, dataset.time)
        total = group_numbers(rows, labels)
        groups = group_numbers(rows.gather_every(dataset.horizon), kept)
        sums = joint.over_series(sums, groups if over_time else total, groups)
        if len(sums.mean) > (groups.max() + 1) * dataset.horizon:
            # Series that end on different dates are forecast for different dates, so a total may hold only some.
            described.append(pl.len().alias(names["series_counted"]))

    number = free_name("total", {*rows.columns, *names.values()})
    frame = rows.group_by(pl.Series(number, total)).agg(*(pl.col(label).first() for label in labels), *described)
    quantiles = _finished(sums.quantiles, cells, series, total, forecast)
    return frame.sort(number).drop(number).hstack(tables.value_columns(sums.mean, quantiles, levels, names))


def _read_arguments(over: Names, by: Names, keys: pl.DataFrame) -> tuple[bool, bool, tuple[str, ...]]:
    directions, kept = column_list(over), tuple(dict.fromkeys(column_list(by)))
    for direction in directions or [""]:
        require_choice("over", direction, ("time", "series"))
    if kept and "series" not in directions:
        raise InputError('by keeps groups of series apart, so it needs over="series".')
    require_columns(keys, kept, "by")
    return "time" in directions, "series" in directions, kept


def _finished(quantiles: Floats, cells: Summands, series: Integers, total: Integers, forecast: Forecast) -> Floats:
    """Within the sum of the bounds, and in whole units where the terms' are: a p10 of 0.3 leaves out a likely 0."""
    if not np.nansum(forecast.given.panel.values % 1):
        whole = sum_by(total, (cells.quantiles % 1).sum(axis=1)) == 0
        quantiles = np.where(whole[:, None], np.round(quantiles) + 0.0, quantiles)
    assert forecast.distribution.support is not None
    least, greatest = (sum_by(total, forecast.distribution.support[series, side])[:, None] for side in (FLOOR, CEILING))
    return np.clip(quantiles, least, greatest)
