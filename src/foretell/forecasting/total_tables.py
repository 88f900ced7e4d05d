"""`result.total(...)`: which forecasts add to which total, and the table of the answers."""

from collections.abc import Sequence
from dataclasses import fields

import numpy as np
import polars as pl

from foretell.data.names import require_columns
from foretell.errors import InputError, require_choice
from foretell.forecasting import options, tables
from foretell.forecasting.hierarchy import group_numbers
from foretell.forecasting.outcome import Backtest, Forecasts
from foretell.forecasting.problem import Problem
from foretell.forecasting.totals import Joint, Terms


def total_table(
    problem: Problem,
    backtest: Backtest,
    forecasts: Forecasts,
    over: str | Sequence[str],
    by: str | Sequence[str] | None,
) -> pl.DataFrame:
    directions, kept = options.column_list(over), tuple(options.column_list(by))
    for direction in directions or [""]:
        require_choice("over", direction, ("time", "series"))
    if kept and "series" not in directions:
        raise InputError('by keeps groups of series apart, so it needs over="series".')
    source, levels = problem.source, problem.settings.levels
    require_columns(source.panel.keys, kept, "by")
    names = tables.column_names(source, levels)
    rows, steps = source.future()
    forecasts = tables.at_steps(forecasts, steps)
    count, horizon = steps.shape

    if "series" in directions:
        count = len(problem.given.panel)  # a hierarchy's own totals come after these, and are not added again
        forecasts = Forecasts(*(getattr(forecasts, part.name)[:count] for part in fields(Forecasts)))
    rows, terms, joint = rows.head(count * horizon), Terms.of(forecasts), Joint(backtest, levels)
    low, high = problem.limits()
    lows, highs = np.repeat(low, horizon), np.full(len(low) * horizon, high)
    if count > len(low) and problem.hierarchy is not None:
        lows, highs = (problem.hierarchy.with_totals(side.reshape(-1, horizon)).ravel() for side in (lows, highs))

    time = pl.col(source.time)
    span = [time.min().alias(names["first"]), time.max().alias(names["last"])]
    if "time" in directions:
        total = np.arange(count).repeat(horizon)
        terms = joint.over_steps(terms, total)
    if "series" in directions:
        labels = kept if "time" in directions else (*kept, source.time)
        groups = group_numbers(source.panel.keys[:count], kept) if kept else np.zeros(count, dtype=np.int64)
        total = group_numbers(rows, labels)
        terms = joint.over_series(terms, groups if "time" in directions else total, groups)
    else:
        labels = tuple(source.by)

    described = [pl.col(label).first() for label in labels] + (span if "time" in directions else [])
    sizes = np.bincount(total)
    if "time" not in directions and len(sizes) > (groups.max() + 1) * horizon:
        # Series that end on different dates are forecast for different dates, so some totals hold only some of them.
        described.append(pl.len().alias(names["series_counted"]))
    number = tables.free_name("total", {*rows.columns, *names.values()})
    frame = rows.group_by(pl.Series(number, total)).agg(described).sort(number).drop(number)
    quantiles = np.clip(terms.quantiles, np.bincount(total, lows)[:, None], np.bincount(total, highs)[:, None])
    return frame.hstack(tables.value_columns(terms.mean, quantiles, levels, names))
