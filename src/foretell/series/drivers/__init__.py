"""Drivers known ahead: which columns they are, and their values as numbers on the calendar."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from foretell.arrays import Flags, Floats, Integers, offsets, spans
from foretell.errors import InputError, option
from foretell.notes import Note
from foretell.notes import series as told
from foretell.series.calendar.timeline import SeriesTimeline
from foretell.series.cleaning.grid import StepGrid, to_grid
from foretell.series.cleaning.suspects import without_codes
from foretell.series.keys import conform, name_point, number_series
from foretell.series.layout.roles import Roles
from foretell.series.layout.rows import LongRows
from foretell.series.layout.time_columns import infer_time, read_times
from foretell.series.panel import DriverColumn, Panel
from foretell.table.reading import Table
from foretell.words import counted, listing, some

MOST_CATEGORIES = 30
LEFT_BLANK = np.inf  # ahead, where NaN means that no row was given


@dataclass(frozen=True)
class Driver:
    """One of the user's columns. The commonest of its categories is the baseline, and has no column of its own."""

    source: str
    categories: tuple[str, ...] = ()  # commonest first; none for a number
    has_blanks: bool = False  # in the history, and so the future may have some too

    @property
    def columns(self) -> list[DriverColumn]:
        if not self.categories:
            return [DriverColumn(self.source, self.source)]
        shown = self.categories[1 : MOST_CATEGORIES + 1]
        return [DriverColumn(f"{self.source} = {label or '(blank)'}", self.source, "category") for label in shown]

    def encode(self, table: Table, notes: list[Note]) -> list[Floats]:
        if self.source not in table.frame.columns:
            return [np.full(table.frame.height, np.nan) for _ in self.columns]
        if not self.categories:
            return [table.numbers(self.source).to_numpy()]
        labels = _labels(table.frame[self.source])
        if new := sorted(set(labels.unique()) - set(self.categories)):
            notes.append(told.driver_new_values(self.source, new, self.categories[0]))
        return [(labels == label).cast(pl.Float64).to_numpy() for label in self.categories[1 : MOST_CATEGORIES + 1]]


def _labels(column: pl.Series) -> pl.Series:
    """In a column of promotions, a blank means that there is none."""
    return column.cast(pl.String).fill_null("")


def describe_drivers(
    names: Sequence[str], table: Table, history: LongRows, future: Table, notes: list[Note]
) -> list[Driver]:
    drivers = []
    for name in names:
        own = name in table.frame.columns
        holder = table if own else future
        column = holder.frame[name]
        if column.dtype.is_numeric() or column.dtype == pl.Boolean or holder.resembles(name) == "number":
            drivers.append(Driver(name))
            continue
        labels = _labels(column if history.origin is None or not own else column.gather(history.origin))
        counts = labels.alias("label").value_counts().sort("count", "label", descending=[True, False])
        if column.dtype.is_temporal() or counts.height > max(MOST_CATEGORIES, len(labels) // 5):
            notes.append(told.driver_seldom_repeats(name))
        elif counts.height == 1:
            notes.append(told.driver_constant(name))
        else:
            drivers.append(Driver(name, tuple(counts["label"])))
    return drivers


def driver_grid(
    rows: LongRows, table: Table, drivers: Sequence[Driver], timeline: SeriesTimeline, strict: bool, notes: list[Note]
) -> StepGrid:
    """The drivers of these rows of the table. Rows that share a step are averaged; if `strict`, they must agree."""
    columns = [rows.from_table(column) for driver in drivers for column in driver.encode(table, notes)]
    names = [column.name for driver in drivers for column in driver.columns]
    rows = without_codes(replace(rows, columns=columns), names, notes)
    aggregates = [None if strict else "mean"] * len(columns)
    try:
        return to_grid(rows, timeline.calendar, aggregates, [], fix="Give one row per series and time.")[0]
    except InputError as error:
        raise InputError(f"In the future table: {error}") from error


def future_time_columns(future: Table, roles: Roles) -> tuple[str, ...]:
    columns = future.frame.columns
    for names in (roles.time, (roles.time_name,)):
        if names and set(names) <= set(columns):
            return names
    found = infer_time(future, [name for name in columns if name not in roles.by])
    if not found:
        raise InputError(f"The future table has no column {roles.time_name!r}. Its columns are: {listing(columns)}.")
    return found


def future_rows(future: Table, roles: Roles, timeline: SeriesTimeline, keys: pl.DataFrame) -> LongRows:
    """A row for each series that a row of the table applies to. Without a column of `by`, it applies to all."""
    names = future_time_columns(future, roles)
    times = read_times(future, names, roles.time_parts if names == roles.time else ())
    shared = [name for name in keys.columns if name in future.frame.columns]
    groups, group_of_series = number_series(keys.select(shared), max(keys.height, 1))
    own, group_of_row = number_series(future.frame.select(shared), future.frame.height)
    rows = LongRows(conform(own, groups) if shared else own, group_of_row, times, []).filter(
        times.is_not_null().to_numpy()
    )
    rows = timeline.place(rows.among(groups))
    if not timeline.calendar.months:  # a month may be dated by its first day in one table and its last in the other
        rows = rows.filter(timeline.fits(rows))
    sizes = np.bincount(group_of_series)
    members = np.argsort(group_of_series, kind="stable").astype(np.int32)
    copies = rows.take(np.repeat(np.arange(len(rows)), sizes[rows.series]))
    return replace(copies, keys=keys, series=members[spans(offsets(sizes)[rows.series], sizes[rows.series])])


def useful_drivers(
    drivers: Sequence[Driver], known: StepGrid, observed: StepGrid, columns: Sequence[str], notes: list[Note]
) -> tuple[list[Driver], StepGrid]:
    """Leave out the drivers that the history can teach nothing about, and name those that it covers only in part.

    Of drivers that copy each other, the one kept is the first in `columns`, as that is what a what-if will change.
    """
    history = known.between(observed.first, observed.last).values
    seen = ~np.isnan(observed.values[0])
    owners = np.repeat(np.arange(len(drivers)), [len(driver.columns) for driver in drivers])
    drivers = list(drivers)
    kept: list[int] = []
    for index, driver in sorted(enumerate(drivers), key=lambda pair: columns.index(pair[1].source)):
        values = history[owners == index]
        given = ~np.isnan(values[0]) & seen
        if not given.any():
            notes.append(told.driver_without_history(driver.source))
        elif not np.ptp(values[:, given], axis=1).any():
            notes.append(told.driver_constant(driver.source))
        elif copied := [drivers[other].source for other in kept if _is_copy(values, history[owners == other])]:
            notes.append(told.driver_copied(driver.source, copied[0]))
        else:
            kept.append(index)
            if unknown := int(np.count_nonzero(seen & ~given)):
                drivers[index] = replace(driver, has_blanks=True)
                notes.append(told.driver_partly_unknown(driver.source, unknown, not given[observed.starts].all()))
    return [drivers[index] for index in sorted(kept)], replace(known, values=known.values[np.isin(owners, kept)])


def _is_copy(values: Floats, other: Floats) -> bool:
    """The same, perhaps in other units. The first few values settle it for nearly every pair."""
    if len(values) != 1 or len(other) != 1:
        return np.array_equal(values, other, equal_nan=True)
    for part in (slice(1000), slice(None)):
        pair = np.stack([values[0, part], other[0, part]])
        pair = pair[:, ~np.isnan(pair[0])]
        if np.isnan(pair).any():
            return False
        if pair.size and np.ptp(pair, axis=1).all() and abs(np.corrcoef(pair)[0, 1]) < 1 - 1e-12:
            return False
    return bool(np.ptp(pair, axis=1).all())


def lacking_ahead(known: StepGrid, last: Integers, steps: Integers) -> Flags:
    """[columns, series, horizon]; which of `steps` [series, horizon] after the `last` positions have no value."""
    width = int(steps.max()) + 1
    ahead = known.between(last + 1, last + width).values.reshape(-1, len(last), width)
    return np.take_along_axis(np.isnan(ahead), steps[None], axis=2)


def _has_stopped(values: Floats) -> bool:
    """Whether a series ends in a run of zeros or gaps that is clearly longer than any it has come back from."""
    pauses = np.diff(np.flatnonzero(np.append(np.nan_to_num(values) != 0, True))) - 1
    return not pauses.size or bool(pauses[-1] >= max(3, 1.5 * pauses[:-1].max(initial=0)))


def require_future(known: StepGrid, drivers: Sequence[Driver], panel: Panel, steps: Integers, end: int | None) -> None:
    """Every driver must have a value at each of the steps, for each series that has not ended or stopped.

    `end` is that of the whole table, if the panel is only part of it.
    """
    keys, last = panel.keys, panel.last
    latest = last.max() if end is None else max(last.max(), end)
    lacking = lacking_ahead(known, last, steps)
    for index in np.flatnonzero(lacking.any(axis=(0, 2)) & (len(panel) > 1 or end is not None)).tolist():
        ended = last[index] < latest and lacking[:, index, 0].all()
        lacking[:, index] &= not (ended or _has_stopped(panel.series(index)))
    series, rows = np.nonzero(lacking.any(axis=0))
    if not series.size:
        return
    sources = [driver.source for driver in drivers for _ in driver.columns]
    names = list(dict.fromkeys(np.array(sources)[lacking.any(axis=(1, 2))].tolist()))
    shown = (
        name_point(keys, index, panel.calendar.label(last[index] + 1 + steps[index, row]))
        for index, row in zip(series[:5], rows, strict=False)
    )
    raise InputError(
        f"The future has no value of {listing(names)} for {counted(series.size, 'row')}: {some(shown, series.size)}. "
        f"Give each series a row for every step of the horizon in {option('future')}, or shorten {option('horizon')}."
    )
