"""From placed rows to the history of each series, by one set of rules."""

import numpy as np
import polars as pl

from foretell.errors import InputError, option
from foretell.notes import Note
from foretell.notes import series as told
from foretell.series import clock
from foretell.series.calendar import Calendar
from foretell.series.cleaning.absences import clock_skips, require_meaning
from foretell.series.cleaning.grid import StepGrid, to_grid
from foretell.series.cleaning.regrouping import blank_thin_sums, whole_periods
from foretell.series.dataset import Schema
from foretell.series.keys import series_names
from foretell.series.layout.rows import LongRows
from foretell.words import listing


def record_history(
    rows: LongRows, schema: Schema, notes: list[Note], end: int | None = None
) -> tuple[StepGrid, LongRows, bool]:
    """The series that have any value, the rows that went into them, and whether those end in a repeated hour."""
    target = listing(schema.roles.targets or [schema.roles.target_name], 3)
    if not len(rows):
        raise InputError(
            f"The target {target} has no values. Name a column that holds numbers with {option('target')}."
        )
    whole = without_part_periods(rows, schema, notes)
    if not len(whole):
        raise InputError(
            f"The rows cover no whole step when regrouped to be {schema.timeline.calendar.describe()}. "
            f"Choose a finer {option('freq')}."
        )
    observed = observe(whole, schema, notes, end)
    valued = observed.valued()
    if not valued.any():
        raise InputError(
            f"The target {target} has no usable values. Name a column that holds some with {option('target')}."
        )
    if (empty := np.flatnonzero(~valued)).size:
        notes.append(told.series_without_values(len(empty), series_names(rows.keys, *empty[:3])))
        observed, rows = observed.without(~valued), rows.among(rows.keys.filter(valued))
    return observed, rows, ends_in_repeated_hour(whole.times, schema.timeline.calendar)


def without_part_periods(rows: LongRows, schema: Schema, notes: list[Note], starts_too: bool = True) -> LongRows:
    if schema.coverage is None or not schema.timeline.regrouped or not len(rows):
        return rows
    low, high = whole_periods(rows, schema.timeline, schema.coverage, schema.aggregate)
    begun = (rows.positions >= low[rows.series]) | (not starts_too)
    kept = rows.filter(begun & ((rows.positions <= high[rows.series]) | schema.trust_end))
    (first, last), (new_first, new_last) = rows.span(), kept.span()
    periods = np.unique(np.concatenate([first[new_first > first], last[new_last < last]]))
    if periods.size:
        labels = [schema.timeline.calendar.label(period) for period in periods[-4:]]
        notes.append(told.part_periods_left_out(periods.size, labels, len(rows) - len(kept)))
    return kept


def observe(rows: LongRows, schema: Schema, notes: list[Note], end: int | None = None) -> StepGrid:
    """The target and the past columns. Where absent means 0, every series runs on to the table's `end`."""
    calendar = schema.timeline.calendar
    first, last = rows.span()
    if schema.roles.wide and not schema.past:  # an empty cell of a wide table is an absent row of the long one
        rows = rows.filter(~np.isnan(rows.columns[0]))
    if schema.missing == "zero":
        last = np.where(last >= first, last.max() if end is None else max(end, last.max()), last)
    others = schema.aggregate if schema.aggregate == "last" else "mean"
    grid, present = to_grid(rows, calendar, [schema.aggregate, *[others] * len(schema.past)], notes, (first, last))
    readings = schema.coverage is not None and schema.coverage.readings
    if schema.aggregate == "sum" and readings and schema.timeline.regrouped and schema.missing != "zero":
        blank_thin_sums(grid, rows, schema.timeline, schema.trust_end, notes)
    blank = int(np.count_nonzero(present[np.isnan(grid.values[0])]))
    absent = 0
    if not present.all():
        cells = ~present & ~clock_skips(grid, present, calendar)
        absent = int(np.count_nonzero(cells))
        if schema.missing is None:
            require_meaning(grid, cells, rows, calendar, schema.roles.target_name)
        if schema.missing == "zero" and absent:
            grid.values[0, cells] = 0.0
            notes.append(told.absent_as_zero(absent))
            absent = 0
    if absent or blank:
        notes.append(told.gaps_unknown(absent, blank, (absent + blank) / grid.values.shape[1]))
    return grid


def ends_in_repeated_hour(times: pl.Series, calendar: Calendar) -> bool:
    """Whether the latest time is in the hour after the clock went back, and so is the second of its name."""
    if not calendar.follows_real_time or times.is_empty():
        return False
    latest = times.top_k(1)
    first_of_name = calendar.times(calendar.positions(latest))
    return bool((latest.dt.epoch("us") - first_of_name.dt.epoch("us"))[0] >= clock.HOUR - calendar.slack)
