"""Reading more rows by the rules that a first table settled. Nothing is inferred again."""

from dataclasses import replace

import numpy as np
import polars as pl

from foretell.arrays import Floats
from foretell.errors import InputError
from foretell.series import clock
from foretell.series.absences import split_final_rows
from foretell.series.ahead import ends_in_repeated_hour
from foretell.series.data import SeriesData
from foretell.series.grid import Grid, require_room
from foretell.series.history import Record, Rules, observe, record_history, without_part_periods
from foretell.series.keys import conform, find_series, name_point, name_series, series_count
from foretell.series.known_ahead import known_drivers, rows_ahead, split_history
from foretell.series.open_period import after_open_rows, open_rows
from foretell.series.rows import Rows, read_rows
from foretell.series.spellings import with_one_spelling
from foretell.series.suspects import without_codes
from foretell.table.reading import Table, require_columns
from foretell.words import counted


def like(source: SeriesData, table: Table, future: Table | None) -> SeriesData:
    rules = replace(source.rules, missing=source.missing)
    notes = list(table.notes)
    history, final = split_history(_placed_rows(table, rules, notes), rules, future, source.horizon, notes)
    record, history = record_history(history, rules, notes, end=int(source.record.observed.last.max()))
    if rules.drivers:
        ahead = rows_ahead(rules, record.keys, final, future)
        record = replace(record, known=known_drivers(rules, record.observed, history, table, ahead, future, notes))
    return SeriesData.assemble(rules, record, source.horizon, notes, table.library, table.name, table.path)


def with_future(source: SeriesData, table: Table) -> SeriesData:
    rules, record = source.rules, source.record
    if record.known is None:
        raise InputError(
            "This forecast uses no drivers known ahead, so there are none to change. Make one with --future."
        )
    require_columns(table.frame, [driver.source for driver in rules.drivers], "a driver")
    notes = [*source.notes, *table.notes]
    ahead = rows_ahead(rules, record.keys, None, table)
    given = known_drivers(rules, record.observed, None, table, ahead, table, notes)
    last = record.observed.last
    known = record.known.between(record.observed.first, last).overlaid(given.between(last + 1, given.last))
    record = replace(record, known=known)
    return SeriesData.assemble(rules, record, source.horizon, notes, source.library, source.name, source.path)


def append(source: SeriesData, table: Table, future: Table | None) -> SeriesData:
    rules, notes = source.rules, list(table.notes)
    rows = with_one_spelling(_placed_rows(table, rules, notes), notes, source.record.keys)
    record = _with_keys(source.record, rows.filter(~np.isnan(rows.columns[0])))
    history, final = split_final_rows(rows.among(record.keys), rules.roles.wide, source.horizon, continued=True)
    history = without_codes(history, rules.value_names, notes, _ranges(record.observed))
    observed, held = _extended(record, history, rules, notes)
    if (empty := np.flatnonzero(~observed.valued())).size:
        raise InputError(
            f"The new series {name_series(record.keys, int(empty[0]))} has no usable value for a whole step. "
            "Add it once it has one."
        )
    known = record.known
    if known is not None:
        ahead = rows_ahead(rules, record.keys, final, future)
        known = known.overlaid(known_drivers(rules, observed, history, table, ahead, future, notes))
    moved_on = len(history) and history.positions.max() >= record.observed.last.max()
    repeated_hour = ends_in_repeated_hour(history.times, rules.timeline.calendar) if moved_on else record.repeated_hour
    added = len(observed.lengths) - len(source.record.observed.lengths)
    repeated = _count_held(record, history)
    notes.append(
        f"Added {counted(len(history) - repeated, 'row')}{f' and {added:,} new series' if added else ''}"
        f"{f', besides {repeated:,} for times already held' if repeated else ''}; "
        f"the history now ends at {rules.timeline.calendar.label(observed.last.max())}."
    )
    record = Record(record.keys, observed, known, held, repeated_hour)
    return SeriesData.assemble(rules, record, source.horizon, notes, source.library, source.name, source.path)


def _count_held(record: Record, rows: Rows) -> int:
    """Rows for steps that have a value already. The last period of regrouped rows is still open to more."""
    old = record.observed
    last = old.last if record.open_rows is None else np.minimum(old.last, record.open_rows.span()[0] - 1)
    within = (rows.positions >= old.first[rows.series]) & (rows.positions <= last[rows.series])
    return int(np.isfinite(old.values[0, old.cells(rows.series[within], rows.positions[within])]).sum())


def _placed_rows(table: Table, rules: Rules, notes: list[str]) -> Rows:
    timeline = rules.timeline
    rows = timeline.place(read_rows(table, rules.roles, rules.past, notes, distinct=rules.aggregate == "mean"))
    rows = timeline.without_closed_days(rows, notes)
    if (astray := np.flatnonzero(~timeline.fits(rows))).size:
        row = int(astray[0])
        raise InputError(
            f"The row at {name_point(rows.keys, rows.series[row], clock.show(rows.times[row]))} is not on the "
            f"history's calendar, which is {timeline.calendar.describe()} and has "
            f"{timeline.calendar.label(rows.positions[row])}. Correct it, or forecast afresh from all the rows."
        )
    return rows


def _with_keys(record: Record, rows: Rows) -> Record:
    """Make room for the series that are new."""
    if not record.keys.width:
        return record
    given = rows.keys[clock.distinct(rows.series)]
    new = given.filter(find_series(record.keys, given) < 0)
    if new.is_empty():
        return record
    if conform(new, record.keys).null_count().row(0) != new.null_count().row(0):
        raise InputError(
            f"The new rows name a series {new.row(0)}, unlike the history's {record.keys.row(0)}. Correct it."
        )
    keys = pl.concat([record.keys, conform(new, record.keys)]).sort(pl.all())
    numbers = find_series(keys, record.keys)
    return replace(
        record,
        keys=keys,
        observed=record.observed.renumbered(numbers, keys.height),
        known=record.known and record.known.renumbered(numbers, keys.height),
        open_rows=None if record.open_rows is None else record.open_rows.among(keys),
    )


def _ranges(grid: Grid) -> Floats:
    """[columns, 2, series]; the least and greatest values so far."""
    ranges = np.full((len(grid.values), 2, len(grid.lengths)), np.nan)
    filled = grid.lengths > 0
    for index, extreme in enumerate((np.fmin, np.fmax)):
        ranges[:, index, filled] = extreme.reduceat(grid.values, grid.starts[filled], axis=1)
    return ranges


def _extended(record: Record, rows: Rows, rules: Rules, notes: list[str]) -> tuple[Grid, Rows | None]:
    old = record.observed
    if not len(rows):
        return old, record.open_rows
    if record.open_rows is not None:
        readings = rules.coverage is None or rules.coverage.readings
        rows = after_open_rows(record.open_rows, rows, rules.timeline.calendar, readings)
    whole = without_part_periods(rows, rules, notes, starts_too=False)
    if not len(whole):
        return old, open_rows(rows, rules.timeline)
    new = observe(whole, replace(rules, missing="unknown"), notes if rules.missing != "zero" else [])
    require_room(whole, *old.bounds_with(new), rules.timeline.calendar, held=old.values.shape[1])
    _note_corrections(record, new, rules, notes)
    joined = old.overlaid(new)
    if rules.missing == "zero":
        joined = _absent_as_zero(joined, old, whole)
    return joined, open_rows(rows, rules.timeline)


def _note_corrections(record: Record, new: Grid, rules: Rules, notes: list[str]) -> None:
    before = record.observed.between(new.first, new.last).values[0]
    changed = np.flatnonzero(np.abs(before - new.values[0]) > 1e-9 * np.abs(before))
    if not changed.size:
        return
    if record.open_rows is not None:
        # Only the open period's rows were kept, so a late row cannot be added to an earlier one.
        partial = np.intersect1d(changed, new.starts[new.first < record.open_rows.span()[0]])
        if partial.size:
            series, position = new.locate(int(partial[0]))
            where = name_point(record.keys, series, rules.timeline.calendar.label(position))
            raise InputError(
                f"The new rows change the finished period {where}. "
                "Give only later rows, or forecast afresh from all of them."
            )
    series, position = new.locate(int(changed[0]))
    where = name_point(record.keys, series, rules.timeline.calendar.label(position))
    notes.append(f"The new rows replace {counted(changed.size, 'earlier value')}, such as the one at {where}.")


def _absent_as_zero(grid: Grid, old: Grid, rows: Rows) -> Grid:
    grid = grid.between(grid.first, np.where(grid.lengths > 0, grid.last.max(), grid.last))
    series = np.repeat(np.arange(series_count(rows.keys)), grid.lengths)
    positions = np.arange(len(series)) + (grid.first - grid.starts)[series]
    absent = np.isnan(grid.values[0]) & ((positions > old.last[series]) | (old.lengths == 0)[series])
    absent[grid.cells(rows.series, rows.positions)] = False
    grid.values[0, absent] = 0.0
    return grid
