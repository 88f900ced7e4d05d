"""From placed rows to the history of each series, by one set of rules."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from foretell.errors import InputError
from foretell.series.absences import clock_skips, note_gaps, require_meaning
from foretell.series.ahead import ends_in_repeated_hour
from foretell.series.drivers import Driver
from foretell.series.duplicates import to_grid
from foretell.series.events import Events
from foretell.series.grid import Grid
from foretell.series.keys import name_series, some
from foretell.series.open_period import open_rows
from foretell.series.regrouping import Coverage, blank_thin_sums, note_part_periods, whole_periods
from foretell.series.roles import Roles
from foretell.series.rows import Rows
from foretell.series.timeline import Timeline
from foretell.words import counted, listing


@dataclass(frozen=True, eq=False)
class Rules:
    """All that was stated or inferred about a table, so that later rows are read in the same way."""

    roles: Roles
    timeline: Timeline
    aggregate: str | None = None
    missing: str | None = None  # None: unknown, but only if that is safe to assume
    rolling: int | None = None
    past: tuple[str, ...] = ()
    coverage: Coverage | None = None  # when rows are aggregated
    drivers: tuple[Driver, ...] = ()
    events: Events | None = None
    date_order: str | None = None  # of the first table's dates; see `ReadOptions`

    @property
    def value_names(self) -> list[str]:
        return [self.roles.target_name, *self.past]


@dataclass(frozen=True, eq=False)
class Record:
    """What the rows said, before any rolling mean."""

    keys: pl.DataFrame
    observed: Grid  # the target, then the past columns
    known: Grid | None = None  # the user's drivers, as far ahead as they were given
    open_rows: Rows | None = None  # when regrouping, the rows of each series' last period
    repeated_hour: bool = False  # the last row is in the hour after the clock went back


def record_history(rows: Rows, rules: Rules, notes: list[str], end: int | None = None) -> tuple[Record, Rows]:
    """The record of the series that have any value, and the rows that went into it."""
    target = listing(rules.roles.targets or [rules.roles.target_name], 3)
    if not len(rows):
        raise InputError(f"The target {target} has no values. Name a column that holds numbers with --target.")
    whole = without_part_periods(rows, rules, notes)
    if not len(whole):
        raise InputError(
            f"The rows cover no whole step when regrouped to be {rules.timeline.calendar.describe()}. "
            "Choose a finer --freq."
        )
    observed = observe(whole, rules, notes, end)
    valued = observed.valued()
    if not valued.any():
        raise InputError(f"The target {target} has no usable values. Name a column that holds some with --target.")
    if not valued.all():
        names = some((name_series(rows.keys, index) for index in np.flatnonzero(~valued)[:3]), int((~valued).sum()))
        notes.append(f"Left out {counted((~valued).sum(), 'series')} with no values: {names}.")
        observed, rows = observed.without(~valued), rows.among(rows.keys.filter(valued))
    repeated_hour = ends_in_repeated_hour(whole.times, rules.timeline.calendar)
    return Record(rows.keys, observed, None, open_rows(rows, rules.timeline), repeated_hour), rows


def without_part_periods(rows: Rows, rules: Rules, notes: list[str], starts_too: bool = True) -> Rows:
    if rules.coverage is None or not rules.timeline.regrouped or not len(rows):
        return rows
    first, last = whole_periods(rows, rules.timeline, rules.coverage, rules.aggregate)
    kept = rows.filter(
        (rows.positions <= last[rows.series]) & ((rows.positions >= first[rows.series]) | (not starts_too))
    )
    note_part_periods(rows, kept, rules.timeline, notes)
    return kept


def observe(rows: Rows, rules: Rules, notes: list[str], end: int | None = None) -> Grid:
    """The target and the past columns. Where absent means 0, every series runs on to the table's `end`."""
    calendar = rules.timeline.calendar
    first, last = rows.span()
    if rules.roles.wide and not rules.past:  # an empty cell of a wide table is an absent row of the long one
        rows = rows.filter(~np.isnan(rows.columns[0]))
    if rules.missing == "zero":
        last = np.where(last >= first, last.max() if end is None else max(end, last.max()), last)
    others = rules.aggregate if rules.aggregate == "last" else "mean"
    grid, present = to_grid(rows, calendar, [rules.aggregate, *[others] * len(rules.past)], notes, (first, last))
    readings = rules.coverage is not None and rules.coverage.readings
    if rules.aggregate == "sum" and readings and rules.timeline.regrouped and rules.missing != "zero":
        blank_thin_sums(grid, rows, rules.timeline, notes)
    blank = int(np.count_nonzero(present[np.isnan(grid.values[0])]))
    absent = 0
    if not present.all():
        cells = ~present & ~clock_skips(grid, present, calendar)
        absent = int(np.count_nonzero(cells))
        if rules.missing is None:
            require_meaning(grid, cells, rows, calendar, rules.roles.target_name)
        if rules.missing == "zero":
            grid.values[0, cells] = 0.0
    note_gaps(grid, absent, blank, rules.missing or "unknown", notes)
    return grid
