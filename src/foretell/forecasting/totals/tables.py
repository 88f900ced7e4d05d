"""`result.total(...)` and `result.paths(...)`: which forecasts add to which total, and the tables of the answers."""

import math
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

import numpy as np
import polars as pl

from foretell.arrays import Flags, Floats, Integers, spans
from foretell.errors import InputError, option, require_choice, require_whole_number, subject
from foretell.forecasting import tables
from foretell.forecasting.judging.judgement import ended_long_ago
from foretell.forecasting.lookalikes import without_history
from foretell.forecasting.options import column_list
from foretell.forecasting.pipeline import Forecast
from foretell.forecasting.totals.hierarchy import group_numbers, stack_totals
from foretell.forecasting.totals.paths import SamplePaths
from foretell.forecasting.totals.periods import PlanPeriods
from foretell.notes import forecasting as wording
from foretell.quantiles import read_levels
from foretell.report.blocks import Grid, Section, Summary
from foretell.results import Result
from foretell.series.calendar import Calendar
from foretell.series.calendar.spacing import infer_calendar
from foretell.series.dataset import Dataset, panels_of
from foretell.series.keys import conform, matching_series
from foretell.series.layout.roles import Names
from foretell.series.layout.time_columns import infer_time, read_times
from foretell.table.names import free_name, require_columns
from foretell.table.reading import ReadOptions, read_table
from foretell.words import counted, listing

_MOST_PATH_ROWS = 200_000_000
_DRAWS, _FEWEST_PATHS, _MOST_PATHS = 50_000_000, 400, 4000


def path_count(forecasts: int, draws: int = _DRAWS) -> int:
    return int(np.clip(draws // forecasts, _FEWEST_PATHS, _MOST_PATHS))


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
    kept = forecast.current(steps)[cells.ravel()]
    shown, paths = cells.ravel()[kept], paths[kept]
    return rows[shown].hstack([pl.Series(names[0], paths), pl.Series(names[1], draws[shown, paths])])


@dataclass(frozen=True, eq=False)
class TotalPlan:
    """All that is known of some totals before any path is drawn."""

    frame: pl.DataFrame  # the labels and descriptions of each total
    cells: Integers  # [forecasts]; the total that each adds to, or -1
    steps: Integers  # as in `SamplePaths`
    so_far: Floats  # [totals]; what has happened already
    mean: Floats  # [totals]; of what is ahead
    exact: Floats  # [totals, levels]; a total of one forecast has that one's own quantiles, and any other NaN
    going_on: Flags  # [totals]; whether any of its series has not ended
    over_series: bool
    groups: tuple[str, ...]
    labels: tuple[str, ...]  # the columns that tell totals apart
    periods: PlanPeriods | None
    levels: tuple[float, ...]
    names: dict[str, str]


def total_table(
    forecast: Forecast, over: Names = "time", by: Names = None, *, above: Any = None, **asked: Any
) -> pl.DataFrame:
    plan = plan_totals(forecast, over, by, **asked)
    frame, so_far, levels, names = plan.frame, plan.so_far, plan.levels, plan.names
    limits = np.full(len(frame), np.nan)
    if above is not None:
        limits = read_limits(above, frame, forecast.dataset, plan.groups, plan.periods, names)
    found, chance = np.zeros((len(frame), len(levels))), (so_far > limits).astype(np.float64)
    count = path_count(len(plan.cells))
    for numbers, sums in SamplePaths(forecast, plan.steps, forecast.options.seed).sums(plan.cells, count):
        found[numbers] = np.quantile(sums, levels, axis=1, method="inverted_cdf").T
        chance[numbers] = (sums > (limits - so_far)[numbers, None]).mean(axis=1)
    found = np.where(np.isnan(plan.exact), found, plan.exact)
    columns = tables.value_columns(plan.mean + so_far, found + so_far[:, None], levels, names)
    if above is not None:
        answers = {"above": limits, "chance_above": np.where(np.isnan(limits), np.nan, chance)}
        columns += [pl.Series(names[name], values, nan_to_null=True) for name, values in answers.items()]
    return frame.hstack(columns)


def plan_totals(
    forecast: Forecast,
    over: Names = "time",
    by: Names = None,
    *,
    per: str | None = None,
    year_start: int = 1,
    to_date: bool = False,
    steps: int | None = None,
    quantiles: Any = None,
    among: tuple[Flags, int] | None = None,
) -> TotalPlan:
    """For part of a panel, `among` says which series have ended, and the earliest end that any other could have."""
    dataset, levels = forecast.dataset, forecast.options.levels if quantiles is None else read_levels(quantiles)
    over_time, over_series, kept = _read_arguments(over, by, dataset.panel.keys)
    periods = None if per is None else PlanPeriods(dataset.panel.calendar, per, year_start)
    if periods is None and (to_date or year_start != 1):
        needy = subject("to_date" if to_date else "year_start")
        raise InputError(f"{needy} is about periods, and none are named. Add one, such as {option('per', 'year')}.")
    if steps is not None and require_whole_number("steps", steps) > dataset.horizon:
        raise InputError(f"{subject('steps')} is {steps}, but the horizon is {dataset.horizon}. Ask for fewer.")
    (rows, grid), names, time = dataset.future(), tables.column_names(dataset, levels), pl.col(dataset.time)
    names |= {name: free_name(name, rows.columns) for name in ("period", "complete", "above", "chance_above")}
    shown = tables.at_steps(forecast.distribution, grid)

    # A hierarchy's own totals come after the given series, and must not be added again.
    given = forecast.given.panel
    ended = among[0] if among else ended_long_ago(given)
    living, earliest = np.pad(~ended, (0, len(grid) - len(given))), among[1] if among else given.last[~ended].min()
    summed = living if over_series else np.ones(len(grid), dtype=bool)
    added = (summed[:, None] & (np.arange(dataset.horizon) < (steps or dataset.horizon))).ravel()
    added &= forecast.current(grid) | bool(to_date)  # a landing needs the steps that a late series has yet to report
    series = np.flatnonzero(added) // dataset.horizon
    positions = (dataset.panel.last[:, None] + 1 + grid).ravel()[added]
    rows, actual, ahead = rows.filter(added), np.zeros(len(series)), len(series)
    if periods and to_date:
        whose, when, values = _so_far(forecast, periods, earliest if over_series else None)
        earlier = pl.DataFrame([*tables.key_columns(dataset.panel.keys, whose), dataset.times(whose, when)])
        rows = pl.concat([rows, earlier.cast(rows.schema)])
        series, positions, actual = np.append(series, whose), np.append(positions, when), np.append(actual, values)

    groups = kept if over_series else tuple(dataset.by)
    labels = (*groups, names["period"]) if periods else groups if over_time else (*groups, dataset.time)
    if periods:
        period = periods.of(rows[dataset.time])
        rows = rows.with_columns(pl.Series(names["period"], period))
    totals = group_numbers(rows, labels) if over_series or periods else np.unique(series, return_inverse=True)[1]
    described = [time.min().alias(names["first"]), time.max().alias(names["last"])] if over_time or periods else []
    if not described:
        # Series that end on different dates are forecast for different dates, so a total may hold only some.
        group = group_numbers(rows, kept)
        members = np.bincount(group[np.unique(series, return_index=True)[1]])
        if (np.bincount(totals)[totals] < members[group]).any():
            described.append(pl.len().alias(names["series_counted"]))
    number = free_name("total", {*rows.columns, *names.values()})
    frame = rows.group_by(pl.Series(number, totals)).agg(*(pl.col(label).first() for label in labels), *described)
    frame, so_far = frame.sort(number).drop(number), np.bincount(totals, np.nan_to_num(actual)).astype(np.float64)
    if periods:
        # Each series that goes on must be there from the period's first step, or from its own, to the last.
        first = dataset.panel.first + without_history(forecast.given, forecast.hierarchy) * bool(to_date)
        opens = (periods.of(dataset.times(series, positions - 1)) < period) | (positions == first[series])
        closes = periods.of(dataset.times(series, positions + 1)) > period
        group = group_numbers(dataset.panel.keys, groups) if groups else np.zeros(len(grid), dtype=np.int64)
        wanted = np.zeros(len(frame))
        wanted[totals] = np.bincount(group, summed)[group[series]]
        whole = [np.bincount(totals, ends & summed[series]) >= wanted for ends in (opens, closes)]
        complete = whole[0] & whole[1] & (np.bincount(totals, np.isnan(actual)) == 0)
        frame = frame.with_columns(
            periods.labels(frame[names["period"]].to_numpy()).alias(names["period"]),
            pl.Series(names["complete"], complete),
            *[pl.Series(names["actual"], so_far)] * bool(to_date),
        )

    cells = np.full(len(added), -1)
    cells[added] = totals[:ahead]
    mean = np.bincount(cells[added], shown.mean.ravel()[added], len(frame)).astype(np.float64)
    exact, going_on = np.full((len(frame), len(levels)), np.nan), np.bincount(totals, summed[series]) > 0
    if (alone := added & (np.bincount(cells[added], minlength=1) == 1)[cells]).any():
        exact[cells[alone]] = shown.at(levels).reshape(len(added), len(levels))[alone]
    return TotalPlan(
        frame, cells, grid, so_far, mean, exact, going_on, over_series, groups, labels, periods, levels, names
    )


def _so_far(forecast: Forecast, periods: PlanPeriods, earliest: int | None) -> tuple[Integers, Integers, Floats]:
    """The series, position and value of each step of the period under way. In a sum over series that is the period
    after the `earliest` end of those that go on, and it also has what the others took before they ended."""
    given, panel = forecast.given, forecast.dataset.panel
    count = len(panel) if earliest is None else len(given.panel)
    new = without_history(given, forecast.hierarchy)
    ends = panel.last[:count] if earliest is None else np.full(count, earliest)
    starts = np.maximum(ends - periods.most_steps, panel.first[:count])
    lengths = np.maximum(panel.last[:count] + 1 - starts, 0) * ~new[:count]
    series, positions = np.arange(count).repeat(lengths), spans(starts, lengths)
    under_way = periods.of(forecast.dataset.times(np.arange(count), ends + 1))
    kept = periods.of(forecast.dataset.times(series, positions)) >= under_way[series]
    series, positions = series[kept], positions[kept]
    # What is ignored in a forecast has happened all the same.
    whole = panels_of(replace(given.schema, ignored=None), given.keys, given.observed)[0]
    happened = replace(given, panel=whole, past={})
    own = (stack_totals(happened, forecast.hierarchy) if forecast.hierarchy else happened).panel
    return series, positions, own.take(series).at(positions[:, None])[:, 0]


def read_limits(
    above: Any,
    totals: pl.DataFrame,
    dataset: Dataset,
    groups: tuple[str, ...],
    periods: PlanPeriods | None,
    names: dict[str, str],
) -> Floats:
    """[totals]; the number, or the sum of the table's rows that fall to each total, and NaN where none does."""
    if isinstance(above, Real):
        if isinstance(above, bool) or math.isnan(above):
            raise InputError(f"{subject('above')} is {above!r}. Give a number, or a table such as a budget.")
        return np.full(len(totals), float(above))
    calendar, reading = dataset.panel.calendar, ReadOptions().after(dataset.schema.precedent)
    table = read_table(above, reading, [*dataset.by, names["period"]])
    rows, free = table.frame, [name for name in table.frame.columns if name not in dataset.by]
    labelled = names["period"] in free and names["period"] in totals.columns
    timed = [names["period"]] if labelled else [dataset.time] if dataset.time in free else infer_time(table, free)
    amounts = [name for name in free if name not in timed and table.resembles(name) == "number"]
    amounts = [name for name in amounts if name.lower() in ("budget", "above")] or amounts
    if len(amounts) != 1:
        raise InputError(
            f"The table in {option('above')} has the columns {listing(rows.columns)}. Give it one column of amounts, "
            "or call that one 'budget'."
        )
    keys = totals.select(name for name in groups if name in rows.columns)
    asked = conform(rows, keys) if keys.width else pl.DataFrame()
    spanned, covered = None, np.ones(len(totals), dtype=bool)
    if labelled:
        keys, asked = (
            pl.DataFrame([*own, of[timed[0]].cast(pl.String)]) for own, of in ((keys, totals), (asked, rows))
        )
    elif timed:
        times = read_times(table, timed)
        if times.has_nulls() or (calendar.unit == "step" and not times.dtype.is_integer()):
            raise InputError(f"Some rows in {option('above')} have no time like the history's. Give each one.")
        edges = [totals[names[end] if names[end] in totals.columns else dataset.time] for end in ("first", "last")]
        spanned, covered = _spans(times, edges, calendar)
        if periods:
            own = periods.of(times)
            keys = pl.DataFrame([*keys, pl.Series(names["period"], periods.of(edges[0]))])
            asked = pl.DataFrame([*asked, pl.Series(names["period"], own)])
            # One date to a period stands for all of it. Finer rows count only for the part that the total covers.
            if len(np.unique(own)) == times.n_unique():
                spanned, covered = None, np.ones_like(covered)
    values = table.numbers(amounts[0]).to_numpy()
    row, total = matching_series(asked, keys) if keys.width else np.indices((len(rows), len(totals))).reshape(2, -1)
    kept = np.isfinite(values[row]) & covered[total]
    if spanned:
        kept &= (spanned[1][total] <= spanned[0][row]) & (spanned[0][row] <= spanned[2][total])
    if not kept.any():
        raise InputError(
            f"No row of the table in {option('above')} falls to any total, such as {totals.row(0, named=True)}. "
            "Give it the same series, and periods that cover the totals and do not reach beyond them."
        )
    sums = np.bincount(total[kept], values[row[kept]], len(totals))
    return np.where(np.bincount(total[kept], minlength=len(totals)) > 0, sums, np.nan)


def _spans(times: pl.Series, edges: list[pl.Series], calendar: Calendar) -> tuple[list[Integers] | None, Flags]:
    """The positions of a budget's rows and of the totals' first and last steps, and which totals its rows make up.

    A budget for two months is none for their quarter, nor a month's for some of its days.
    """
    ends, own = [calendar.positions(edge) for edge in edges], None
    if times.n_unique() > 1 and calendar.unit != "step":
        own = infer_calendar(times.unique().sort())
    if own is None or own.duration < 1.5 * calendar.duration:
        rows, (first, last), whole = calendar.positions(times), ends, np.ones(len(ends[0]), dtype=bool)
    else:
        rows, first, last = map(own.positions, (times, *edges))
        before, after = (own.positions(calendar.times(end + step)) for end, step in zip(ends, (-1, 1), strict=True))
        whole = (before < first) & (last < after)
    return [rows, first, last], whole & (rows.min() <= first) & (last <= rows.max())


class ForecastTable(Result):
    """Totals or sample paths, as `foretell total` hands them over."""

    def __init__(self, title: str, table: pl.DataFrame, to_date: bool) -> None:
        self._title, self.table = title, table
        parts = table.filter(~table["complete"]) if table.schema.get("complete") == pl.Boolean else table.clear()
        self.notes = [wording.part_periods(parts["period"].unique().sort().to_list(), to_date)] if len(parts) else []

    def summary(self) -> Summary:
        return Summary(self._title, f"{counted(len(self.table), 'row')}.", grids=[Grid(self.table, limit=24)])

    def sections(self) -> list[Section]:
        return [Section(self._title, [Grid(self.table, limit=200)])]


def _read_arguments(over: Names, by: Names, keys: pl.DataFrame) -> tuple[bool, bool, tuple[str, ...]]:
    directions, kept = column_list(over), tuple(dict.fromkeys(column_list(by)))
    for direction in directions or [""]:
        require_choice("over", direction, ("time", "series"))
    if kept and "series" not in directions:
        raise InputError(f"{subject('by')} keeps groups of series apart, so it needs {option('over', 'series')}.")
    require_columns(keys, kept, "by")
    return "time" in directions, "series" in directions, kept
