"""Reading a table as series for the first time: whatever is left out is inferred, and the notes say how."""

from dataclasses import replace
from typing import Any

import numpy as np

from foretell.errors import InputError, option, require_choice, require_whole_number, subject
from foretell.notes import Note
from foretell.notes import series as told
from foretell.series.calendar.seasons import find_seasons
from foretell.series.calendar.timeline import find_timeline
from foretell.series.cleaning.absences import refuse_far_time
from foretell.series.cleaning.grid import AGGREGATES
from foretell.series.cleaning.ignoring import ignoring_notes, read_periods
from foretell.series.cleaning.regrouping import measure_coverage, open_rows
from foretell.series.cleaning.suspects import with_one_spelling
from foretell.series.dataset import Dataset, Schema, panels_of, require_horizon
from foretell.series.drivers.events import choose_events
from foretell.series.drivers.known_ahead import split_history, with_drivers, with_future_notes
from foretell.series.history import record_history
from foretell.series.layout.roles import Names, as_names, infer_roles, with_steps
from foretell.series.layout.rows import LongRows, read_rows
from foretell.series.layout.time_columns import written_periods
from foretell.series.panel import Panel
from foretell.table.names import spelling_notes
from foretell.table.reading import Table


def read_series(
    table: Table,
    *,
    time: Names = None,
    target: Names = None,
    by: Names = None,
    freq: str | None = None,
    aggregate: str | None = None,
    missing: str | None = None,
    rolling: int | None = None,
    horizon: int | None = None,
    future: Table | None = None,
    past: Names = None,
    holidays: Any = None,
    ignore: Any = None,
    trust_end: bool = False,
) -> Dataset:
    """`holidays` is a place such as "DE-BY", a table of events (read or not), or a list of them."""
    horizon = None if horizon is None else require_horizon(horizon)
    rolling = None if rolling is None else require_whole_number("rolling", rolling)
    for name, value, choices in (("aggregate", aggregate, AGGREGATES), ("missing", missing, ("unknown", "zero"))):
        if value is not None:
            require_choice(name, value, choices)
    if trust_end not in (True, False):
        raise InputError(f"{subject('trust_end')} is {trust_end!r}. Give True or False.")
    notes = [*table.notes, *(future.notes if future else [])]
    past, width = as_names(past), table.frame.width
    if time is None and (table := with_steps(table)).frame.width > width:
        target, time = target or table.frame.columns[0], table.frame.columns[1]
    ahead = [name for name in future.frame.columns if future.frame[name].count()] if future else []
    roles = infer_roles(table, time, target, by, notes, drivers=[*past, *ahead], freq=freq, aggregate=aggregate)
    if taken := [name for name in past if name in (*roles.time, *roles.targets, *roles.by)]:
        raise InputError(
            f"Column {taken[0]!r} is the time, the target or a "
            f"column of {subject('by')}, so it cannot be in {option('past')}."
        )

    rows = with_one_spelling(read_rows(table, roles, past, notes, distinct=aggregate == "mean"), notes)
    timeline = find_timeline(rows, freq, missing, notes, written_periods(table, roles.time))
    schema = Schema(roles, timeline, aggregate, missing, rolling, past, precedent=table.precedent())
    ignored = None if ignore is None else read_periods(ignore, table.options, rows.keys, timeline)
    schema = replace(schema, ignored=ignored, trust_end=bool(trust_end))
    history, final = split_history(
        timeline.without_closed_days(timeline.place(rows), notes), schema, future, horizon, notes
    )
    schema = _with_coverage(schema, history, notes)
    observed, history, repeated_hour = record_history(history, schema, notes)
    if missing is None and (aggregate or observed.lengths.sum() > len(history)):  # else there are no gaps
        refuse_far_time(history, timeline.calendar)
    if ignored is not None:
        notes += ignoring_notes(observed, history.keys, ignored, timeline)
    schema, known, steps_given = with_drivers(schema, observed, history, table, final, future, notes)

    if rolling and rolling > (longest := observed.lengths.max()):
        raise InputError(
            f"{subject('rolling')} is {rolling:,}, but the longest series has {longest:,} steps. Give a shorter window."
        )
    panel = panels_of(schema, history.keys, observed)[0]
    if found := find_seasons(panel):
        calendar = replace(panel.calendar, found_seasons=found)
        schema, panel = (
            replace(schema, timeline=replace(timeline, calendar=calendar)),
            replace(panel, calendar=calendar),
        )
    _note_panel(panel, schema, notes)
    if roles.targets and final is None and future is None:
        _note_unused(table, schema, notes)
    if horizon is None:
        horizon = require_horizon(steps_given or panel.calendar.default_horizon)
        notes.append(told.horizon_chosen(horizon, from_rows=bool(steps_given)))
    if holidays is not None:
        schema = replace(schema, events=choose_events(holidays, panel, horizon, timeline.regrouped, notes))
    dataset = Dataset.assemble(
        schema,
        history.keys,
        observed,
        known,
        open_rows=open_rows(history, timeline),
        repeated_hour=repeated_hour,
        horizon=horizon,
        notes=notes,
        library=table.library,
        name=table.name,
        path=table.path,
    )
    return with_future_notes(dataset)


def _with_coverage(schema: Schema, rows: LongRows, notes: list[Note]) -> Schema:
    if schema.aggregate is None or not len(rows):
        return schema
    coverage = measure_coverage(rows, schema.timeline)
    notes.append(told.rows_combined(schema.aggregate))
    # The sum of no order lines is 0. The sum of no meter readings is unknown.
    events = schema.aggregate == "sum" and not coverage.readings
    return replace(schema, coverage=coverage, missing=schema.missing or ("zero" if events else None))


def _note_panel(panel: Panel, schema: Schema, notes: list[Note]) -> None:
    calendar = panel.calendar
    first, last, earliest_end = panel.first.min(), panel.last.max(), panel.last.min()
    span, found = (calendar.label(first), calendar.label(last)), calendar.unit == "step"
    notes.append(told.history_read(calendar.describe(), calendar.zone, len(panel), *span, calendar.seasons, found))
    if schema.rolling:
        notes.append(told.rolling_mean(schema.rolling))
    if earliest_end < last:
        notes.append(
            told.uneven_ends(int(np.sum(panel.last < last)), calendar.label(last), calendar.label(earliest_end))
        )
    notes.extend(spelling_notes(panel.keys))


def _note_unused(table: Table, schema: Schema, notes: list[Note]) -> None:
    used = {*schema.roles.time, *schema.roles.targets, *schema.roles.by, *schema.past}
    if unused := [name for name in table.frame.columns if name not in used]:
        notes.append(told.columns_without_role(unused))
