"""The rows after the history, from a future table or with an empty target, and the drivers that they bring."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from foretell.errors import InputError
from foretell.notes import Note
from foretell.notes import series as told
from foretell.series.cleaning.absences import split_final_rows
from foretell.series.cleaning.grid import StepGrid
from foretell.series.cleaning.suspects import without_codes
from foretell.series.dataset import MOST_STEPS_AHEAD, Dataset, Schema
from foretell.series.drivers import (
    LEFT_BLANK,
    Driver,
    describe_drivers,
    driver_grid,
    future_rows,
    future_time_columns,
    lacking_ahead,
    useful_drivers,
)
from foretell.series.keys import find_series, number_series, series_names
from foretell.series.layout.rows import LongRows
from foretell.table.names import words_of
from foretell.table.reading import Table
from foretell.words import listing

_PLAN_WORDS = {"budget", "budgeted", "plan", "planned", "forecast", "fcst", "target", "goal", "quota", "outlook", "aop"}


def split_history(
    rows: LongRows, schema: Schema, future: Table | None, horizon: int | None, notes: list[Note]
) -> tuple[LongRows, LongRows | None]:
    """The history, cleared of sensor codes, and the final rows with no target."""
    history, final = split_final_rows(rows, schema.roles.wide, horizon)
    if future is not None and final is not None and len(history):
        # Blanks that the future table starts after are gaps.
        start = future_rows(future, schema.roles, schema.timeline, rows.keys).span()[0]
        gaps = (rows.positions < start[rows.series]) & (start[rows.series] <= rows.span()[1][rows.series] + 1)
        first, last = history.span()
        kept = (rows.positions >= first[rows.series]) & (gaps | (rows.positions <= last[rows.series]))
        history, final = rows.filter(kept), None
    return without_codes(history, schema.value_names, notes), final


def with_drivers(
    schema: Schema,
    observed: StepGrid,
    history: LongRows,
    table: Table,
    final: LongRows | None,
    future: Table | None,
    notes: list[Note],
) -> tuple[Schema, StepGrid | None, int]:
    """The schema with its drivers, their values, and how many steps ahead the rows reach for every series."""
    roles = schema.roles
    used = {*roles.time, *roles.targets, *roles.by, *history.keys.columns, *schema.past}
    ahead = rows_ahead(schema, history.keys, final, future)
    if ahead is None or (future is None and not roles.targets):
        return schema, None, 0
    if future is not None:
        used |= {*future_time_columns(future, roles), roles.target_name}
        names = sorted(set(future.frame.columns) - used)
    else:
        counts = table.frame[ahead.origin].count() if ahead.origin is not None else table.frame.count()
        names = sorted(name for name in counts.columns if name not in used and counts[name][0])
        if plans := [name for name in names if _is_plan(table, name, history)]:
            notes.append(told.plans_not_used(plans))
            names = [name for name in names if name not in plans]
    notes += future_only_notes(history.keys, future)
    steps = _steps_given(ahead, observed, schema)
    drivers = describe_drivers(names, table, history, future or table, notes)
    if drivers:
        schema = replace(schema, drivers=tuple(drivers))
        known = known_drivers(schema, observed, history, table, ahead, future, notes)
        drivers, known = useful_drivers(drivers, known, observed, [*table.frame.columns, *names], notes)
        _require_history(names, drivers, table, future)
        known = _with_blanks(known, drivers, observed, ahead, future or table)
    if not drivers:
        return replace(schema, drivers=()), None, steps if future or steps > 1 else 0
    notes.append(told.drivers_known_ahead([driver.source for driver in drivers]))
    return replace(schema, drivers=tuple(drivers)), known, steps


def future_only_notes(keys: pl.DataFrame, future: Table | None) -> list[Note]:
    if future is None or not (shared := [name for name in keys.columns if name in future.frame.columns]):
        return []
    known, given = (number_series(frame.select(shared), frame.height)[0] for frame in (keys, future.frame))
    new = np.flatnonzero(find_series(known, given) < 0)
    return [told.series_only_in_future(new.size, series_names(given, *new[:3]))] if new.size else []


def _is_plan(table: Table, name: str, history: LongRows) -> bool:
    """A plan for the target would pull its forecast along. One for something else, such as `ad_budget`, is a driver."""
    words = set(words_of(name))
    if words.isdisjoint(_PLAN_WORDS) or not table.frame[name].dtype.is_numeric():
        return False
    pairs = np.abs([history.from_table(table.numbers(name).to_numpy()), history.columns[0]])
    planned, actual = pairs[:, np.isfinite(pairs).all(axis=0)].sum(axis=1)
    return words <= _PLAN_WORDS or bool(actual / 1.5 < planned < 1.5 * actual)


def _with_blanks(
    known: StepGrid, drivers: Sequence[Driver], observed: StepGrid, ahead: LongRows, table: Table
) -> StepGrid:
    """Mark the blanks that the rows ahead have in columns which have blanks in the history too."""
    allowed = [each.has_blanks and each.source in table.frame.columns for each in drivers for _ in each.columns]
    ahead = ahead.filter(
        (ahead.positions > observed.last[ahead.series]) & (ahead.positions <= known.last[ahead.series])
    )
    cells = np.ix_(np.flatnonzero(allowed), known.cells(ahead.series, ahead.positions))
    known.values[cells] = np.where(np.isnan(known.values[cells]), LEFT_BLANK, known.values[cells])
    return known


def with_future_notes(dataset: Dataset) -> Dataset:
    """Tell of the series that have no future, and of drivers that leave the range in which their effect was learned."""
    panel, known = dataset.panel, dataset.known
    if known is None:
        return dataset
    notes = [note for note in dataset.notes if note.code not in ("series_without_future", "driver_outside_history")]
    lacking = lacking_ahead(known, panel.last, np.zeros((len(panel), 1), dtype=np.int64)).any(axis=(0, 2))
    if (idle := np.flatnonzero(lacking & ~dataset.without_history)).size:
        notes.append(told.series_without_future(idle.size, series_names(panel.keys, *idle[:3])))
    assert panel.drivers is not None
    edges = np.column_stack([panel.drivers.starts, panel.drivers.starts + panel.lengths]).ravel()
    for column, values in zip(panel.drivers.columns, panel.drivers.values.T, strict=True):
        if column.kind != "number":
            continue
        (low, least), (high, most) = (each.reduceat(values, edges).reshape(-1, 2).T for each in (np.fmin, np.fmax))
        widths = np.nan_to_num(high - low)
        # Far is further out than the history is wide, in this series and in a typical one.
        margin = np.maximum(widths, np.median(widths[widths > 0]) if widths.any() else np.inf)
        if (far := np.flatnonzero(np.fmax(low - least, most - high) > margin * 1.001)).size:
            row = far[0]
            value = most[row] if most[row] - high[row] > margin[row] else least[row]
            names = series_names(panel.keys, *far[:3])
            notes.append(told.driver_outside_history(column.name, value, low[row], high[row], far.size, names))
    return replace(dataset, notes=notes)


def _require_history(names: list[str], drivers: list[Driver], table: Table, future: Table | None) -> None:
    """A driver that only the future has is most likely misspelt in one of the tables."""
    kept = {driver.source for driver in drivers}
    if future is not None and (lacking := [name for name in names if name not in {*table.frame.columns, *kept}]):
        raise InputError(
            f"The future table has {listing(lacking)}, which the history lacks; its columns are "
            f"{listing(table.frame.columns)}. Give each driver the same name in both."
        )


def rows_ahead(schema: Schema, keys: pl.DataFrame, final: LongRows | None, future: Table | None) -> LongRows | None:
    if future is not None:
        return future_rows(future, schema.roles, schema.timeline, keys)
    return None if final is None else final.among(keys)


def known_drivers(
    schema: Schema,
    observed: StepGrid,
    history: LongRows | None,
    table: Table,
    ahead: LongRows | None,
    future: Table | None,
    notes: list[Note],
) -> StepGrid:
    """The drivers from the history's rows and the rows ahead. For times in the history, its own values count."""
    timeline = schema.timeline
    width = sum(len(driver.columns) for driver in schema.drivers)
    known = StepGrid.empty(observed.first, observed.first - 1, width)
    if ahead is not None:
        low, high = observed.first[ahead.series], observed.last[ahead.series] + MOST_STEPS_AHEAD
        ahead = ahead.filter((ahead.positions >= low) & (ahead.positions <= high))
        strict = future is not None and not timeline.regrouped
        known = driver_grid(ahead, future or table, schema.drivers, timeline, strict, notes)
        known = _with_blanks(known, schema.drivers, observed, ahead, future or table)
    if history is None:
        return known
    own = driver_grid(history, table, schema.drivers, timeline, False, notes)
    # A part period that was left out of the history is ahead, and there the future table has the last word.
    return own.overlaid(known).overlaid(own.between(observed.first, observed.last))


def _steps_given(ahead: LongRows, observed: StepGrid, schema: Schema) -> int:
    ahead = ahead.filter(ahead.positions > observed.last[ahead.series])
    if schema.timeline.calendar.follows_real_time and not schema.timeline.regrouped:
        steps = np.bincount(ahead.series, minlength=ahead.series_count)
    else:
        steps = np.maximum(ahead.span()[1] - observed.last, 0)
    # The commonest reach, so that a series which lacks its last row is reported and not hidden.
    reaches, counts = np.unique(steps[steps > 0], return_counts=True)
    return int(reaches[::-1][counts[::-1].argmax()]) if reaches.size else 0
