"""Reading more rows by the rules that a first table settled. Nothing is inferred again."""

from dataclasses import replace

import numpy as np

from foretell.arrays import Floats
from foretell.errors import InputError, option
from foretell.notes import Note
from foretell.notes import series as told
from foretell.series import clock
from foretell.series.arrivals import present_step, waiting, with_keys
from foretell.series.cleaning.absences import split_final_rows
from foretell.series.cleaning.grid import StepGrid, require_room
from foretell.series.cleaning.regrouping import after_open_rows, open_rows
from foretell.series.cleaning.suspects import with_one_spelling, without_codes
from foretell.series.dataset import Dataset, Schema
from foretell.series.drivers.known_ahead import (
    future_only_notes,
    known_drivers,
    rows_ahead,
    split_history,
    with_future_notes,
)
from foretell.series.history import ends_in_repeated_hour, observe, record_history, without_part_periods
from foretell.series.keys import find_series, name_point, name_series, series_names
from foretell.series.layout.roles import with_steps
from foretell.series.layout.rows import LongRows, read_rows
from foretell.table.reading import Table, require_columns


def like(dataset: Dataset, table: Table, future: Table | None = None, beside: bool = False) -> Dataset:
    """Other series, read by this dataset's schema. They may stand `beside` its own, in one table."""
    schema = replace(dataset.schema, missing=dataset.schema.missing or "unknown")
    notes = list(table.notes)
    history, final = split_history(_placed_rows(table, schema, notes), schema, future, dataset.horizon, notes)
    observed, history, repeated_hour = record_history(history, schema, notes, end=int(dataset.observed.last.max()))
    known = None
    if schema.drivers:
        ahead = rows_ahead(schema, history.keys, final, future)
        known = known_drivers(schema, observed, history, table, ahead, future, notes)
    other = Dataset.assemble(
        schema,
        history.keys,
        observed,
        known,
        open_rows=open_rows(history, schema.timeline),
        repeated_hour=repeated_hour,
        horizon=dataset.horizon,
        notes=notes,
        library=table.library,
        name=table.name,
        path=table.path,
        table_end=dataset.table_end if beside else None,
    )
    return with_future_notes(other)


def with_future(dataset: Dataset, table: Table) -> Dataset:
    """The same history, with other values of the drivers ahead."""
    schema = dataset.schema
    if dataset.known is None:
        raise InputError(
            f"This forecast uses no drivers known ahead, so there are none to change. Make one with {option('future')}."
        )
    require_columns(table.frame, [driver.source for driver in schema.drivers], "a driver")
    notes = [*dataset.notes, *table.notes]
    ahead = rows_ahead(schema, dataset.keys, None, table)
    given = known_drivers(schema, dataset.observed, None, table, ahead, table, notes)
    last = dataset.observed.last
    known = dataset.known.between(dataset.observed.first, last).overlaid(given.between(last + 1, given.last))
    return with_future_notes(dataset.reassembled(known=known, notes=notes))


def append(dataset: Dataset, table: Table, future: Table | None = None) -> Dataset:
    """These series with new rows, which may also correct old values or start new series."""
    schema, notes = dataset.schema, list(table.notes)
    if schema.roles.time == ("step",):
        table = with_steps(table, first=int(schema.timeline.calendar.ticks_at(dataset.observed.last + 1)[0]))
    rows = with_one_spelling(_placed_rows(table, schema, notes), notes, dataset.keys)
    before = len(dataset.observed.lengths)
    awaited = dataset.keys.filter(dataset.without_history) if dataset.keys.width else dataset.keys
    if dataset.keys.width:
        dataset = replace(dataset, observed=waiting(dataset.observed, dataset.without_history, None))
        dataset = with_keys(dataset, rows.keys[clock.distinct(rows.series[~np.isnan(rows.columns[0])])])
    history, final = split_final_rows(rows.among(dataset.keys), schema.roles.wide, dataset.horizon, continued=True)
    history = without_codes(history, schema.value_names, notes, _ranges(dataset.observed))
    observed, held = _extended(dataset, history, schema, notes)
    new = ~observed.valued()
    if len(awaited):
        observed = waiting(observed, new, present_step(observed, dataset.horizon))
        new[find_series(dataset.keys, awaited)] = False
    if (empty := np.flatnonzero(new)).size:
        raise InputError(
            f"The new series {name_series(dataset.keys, int(empty[0]))} has no usable value for a whole step. "
            "Add it once it has one."
        )
    known = dataset.known
    notes += future_only_notes(dataset.keys, future)
    if known is not None:
        ahead = rows_ahead(schema, dataset.keys, final, future)
        known = known.overlaid(known_drivers(schema, observed, history, table, ahead, future, notes))
    moved_on = len(history) and history.positions.max() >= dataset.observed.last.max()
    repeated_hour = (
        ends_in_repeated_hour(history.times, schema.timeline.calendar) if moved_on else dataset.repeated_hour
    )
    added = len(observed.lengths) - before
    repeated = _count_held(dataset, history)
    end = schema.timeline.calendar.label(observed.last.max())
    notes.append(told.rows_added(len(history) - repeated, added, repeated, end))
    return with_future_notes(
        dataset.reassembled(observed=observed, known=known, open_rows=held, repeated_hour=repeated_hour, notes=notes)
    )


def _count_held(dataset: Dataset, rows: LongRows) -> int:
    """Rows for steps that have a value already. The last period of regrouped rows is still open to more."""
    old = dataset.observed
    last = old.last if dataset.open_rows is None else np.minimum(old.last, dataset.open_rows.span()[0] - 1)
    within = (rows.positions >= old.first[rows.series]) & (rows.positions <= last[rows.series])
    return int(np.isfinite(old.values[0, old.cells(rows.series[within], rows.positions[within])]).sum())


def _placed_rows(table: Table, schema: Schema, notes: list[Note]) -> LongRows:
    timeline = schema.timeline
    rows = timeline.place(read_rows(table, schema.roles, schema.past, notes, distinct=schema.aggregate == "mean"))
    rows = timeline.without_closed_days(rows, notes)
    if (astray := np.flatnonzero(~timeline.fits(rows))).size:
        row = int(astray[0])
        raise InputError(
            f"The row at {name_point(rows.keys, rows.series[row], clock.show(rows.times[row]))} is not on the "
            f"history's calendar, which is {timeline.calendar.describe()} and has "
            f"{timeline.calendar.label(rows.positions[row])}. Correct it, or forecast afresh from all the rows."
        )
    return rows


def _ranges(grid: StepGrid) -> Floats:
    """[columns, 2, series]; the least and greatest values so far."""
    ranges = np.full((len(grid.values), 2, len(grid.lengths)), np.nan)
    filled = grid.lengths > 0
    for index, extreme in enumerate((np.fmin, np.fmax)):
        ranges[:, index, filled] = extreme.reduceat(grid.values, grid.starts[filled], axis=1)
    return ranges


def _extended(dataset: Dataset, rows: LongRows, schema: Schema, notes: list[Note]) -> tuple[StepGrid, LongRows | None]:
    old = dataset.observed
    if not len(rows):
        return old, dataset.open_rows
    if dataset.open_rows is not None:
        readings = schema.coverage is None or schema.coverage.readings
        rows = after_open_rows(dataset.open_rows, rows, schema.timeline.calendar, readings)
    whole = without_part_periods(rows, schema, notes, starts_too=False)
    if not len(whole):
        return old, open_rows(rows, schema.timeline)
    new = observe(whole, replace(schema, missing="unknown"), notes if schema.missing != "zero" else [])
    require_room(whole, *old.bounds_with(new), schema.timeline.calendar, held=old.values.shape[1])
    _note_corrections(dataset, new, schema, notes)
    joined = old.overlaid(new)
    if schema.missing == "zero":
        joined = _absent_as_zero(joined, old, whole)
    return joined, open_rows(rows, schema.timeline)


def _note_corrections(dataset: Dataset, new: StepGrid, schema: Schema, notes: list[Note]) -> None:
    before = dataset.observed.between(new.first, new.last).values[0]
    changed = np.flatnonzero(np.abs(before - new.values[0]) > 1e-9 * np.abs(before))
    if not changed.size:
        return
    if dataset.open_rows is not None:
        # Only the open period's rows were kept, so a late row cannot be added to an earlier one.
        partial = np.intersect1d(changed, new.starts[new.first < dataset.open_rows.span()[0]])
        if partial.size:
            series, position = new.locate(int(partial[0]))
            where = name_point(dataset.keys, series, schema.timeline.calendar.label(position))
            raise InputError(
                f"The new rows change the finished period {where}. "
                "Give only later rows, or forecast afresh from all of them."
            )
    series, position = new.locate(int(changed[0]))
    time = schema.timeline.calendar.label(position)
    notes.append(told.values_replaced(changed.size, time, series_names(dataset.keys, series)))


def _absent_as_zero(grid: StepGrid, old: StepGrid, rows: LongRows) -> StepGrid:
    grid = grid.between(grid.first, np.where(grid.lengths > 0, grid.last.max(), grid.last))
    series = np.repeat(np.arange(rows.series_count), grid.lengths)
    positions = np.arange(len(series)) + (grid.first - grid.starts)[series]
    absent = np.isnan(grid.values[0]) & ((positions > old.last[series]) | (old.lengths == 0)[series])
    absent[grid.cells(rows.series, rows.positions)] = False
    grid.values[0, absent] = 0.0
    return grid
