"""`result.total(...)`: which forecasts add to which total, and the table of the answers."""

from collections.abc import Sequence
from dataclasses import fields

import numpy as np
import polars as pl

from foretell.arrays import Floats, Integers
from foretell.errors import InputError, require_choice
from foretell.forecasting import tables
from foretell.forecasting.options import column_list
from foretell.forecasting.outcome import Backtest, Forecasts
from foretell.forecasting.problem import Problem
from foretell.forecasting.totals.hierarchy import group_numbers
from foretell.forecasting.totals.sums import Joint, Terms, sum_by
from foretell.table.names import require_columns

Names = str | Sequence[str] | None


def total_table(problem: Problem, backtest: Backtest, forecasts: Forecasts, over: Names, by: Names) -> pl.DataFrame:
    source, levels = problem.source, problem.settings.levels
    over_time, over_series, kept = _read_arguments(over, by, source.panel.keys)
    rows, steps = source.future()
    # A hierarchy's own totals come after the given series, and must not be added again.
    count = len(problem.given.panel if over_series else source.panel)
    rows, shown = rows.head(count * source.horizon), tables.at_steps(forecasts, steps)
    cells = Terms.of(Forecasts(*(getattr(shown, part.name)[:count] for part in fields(Forecasts))))
    series: Integers = np.arange(count).repeat(source.horizon)

    joint, names, time = Joint(backtest, levels), tables.column_names(source, levels), pl.col(source.time)
    labels, total, sums = tuple(source.by), series, cells
    described = [time.min().alias(names["first"]), time.max().alias(names["last"])] if over_time else []
    if over_time:
        sums = joint.over_steps(sums, series)
    if over_series:
        labels = kept if over_time else (*kept, source.time)
        total = group_numbers(rows, labels)
        groups = group_numbers(rows.gather_every(source.horizon), kept)
        sums = joint.over_series(sums, groups if over_time else total, groups)
        if len(sums.mean) > (groups.max() + 1) * source.horizon:
            # Series that end on different dates are forecast for different dates, so a total may hold only some.
            described.append(pl.len().alias(names["series_counted"]))

    number = tables.free_name("total", {*rows.columns, *names.values()})
    frame = rows.group_by(pl.Series(number, total)).agg(*(pl.col(label).first() for label in labels), *described)
    quantiles = _finished(sums.quantiles, cells, series, total, problem)
    return frame.sort(number).drop(number).hstack(tables.value_columns(sums.mean, quantiles, levels, names))


def _read_arguments(over: Names, by: Names, keys: pl.DataFrame) -> tuple[bool, bool, tuple[str, ...]]:
    directions, kept = column_list(over), tuple(dict.fromkeys(column_list(by)))
    for direction in directions or [""]:
        require_choice("over", direction, ("time", "series"))
    if kept and "series" not in directions:
        raise InputError('by keeps groups of series apart, so it needs over="series".')
    require_columns(keys, kept, "by")
    return "time" in directions, "series" in directions, kept


def _finished(quantiles: Floats, cells: Terms, series: Integers, total: Integers, problem: Problem) -> Floats:
    """Within the sum of the bounds, and in whole units where the terms' are: a p10 of 0.3 leaves out a likely 0."""
    if not np.nansum(problem.given.panel.values % 1):
        whole = sum_by(total, (cells.quantiles % 1).sum(axis=1)) == 0
        quantiles = np.where(whole[:, None], np.round(quantiles) + 0.0, quantiles)
    low, high = problem.limits()
    limits = np.column_stack([low, np.full(len(low), high)])
    if problem.hierarchy is not None:
        limits = problem.hierarchy.with_totals(limits)
    least, greatest = (sum_by(total, side[series])[:, None] for side in limits.T)
    return np.clip(quantiles, least, greatest)
