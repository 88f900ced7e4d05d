"""A table of any layout as long rows: a series, a time and some values each."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
import polars as pl

from foretell.arrays import Flags, Floats, Integers, blocks
from foretell.errors import InputError, option
from foretell.notes import Note
from foretell.notes import series as told
from foretell.series.keys import find_series, number_series, series_count
from foretell.series.layout.roles import Roles
from foretell.series.layout.time_columns import are_years, dated_headers, period_starts, periods_among, read_times
from foretell.table.reading import Table, require_columns


@dataclass(frozen=True, eq=False)
class LongRows:
    keys: pl.DataFrame  # distinct and sorted
    series: Integers  # [rows]; a row of `keys`
    times: pl.Series  # [rows]
    columns: list[Floats]  # each [rows], and perhaps read-only; the target comes first
    origin: Integers | None = None  # [rows]; the table's row that each came from; None if they are one and the same
    positions: Integers = field(default_factory=lambda: np.zeros(0, dtype=np.int64))  # [rows], once on a calendar

    def __len__(self) -> int:
        return len(self.series)

    @property
    def series_count(self) -> int:
        return series_count(self.keys)

    def take(self, chosen: Integers) -> Self:
        return replace(
            self,
            series=self.series[chosen],
            times=self.times.gather(chosen),
            columns=[column[chosen] for column in self.columns],
            origin=chosen if self.origin is None else self.origin[chosen],
            positions=self.positions[chosen] if self.positions.size else self.positions,
        )

    def filter(self, kept: Flags) -> Self:
        return self if kept.all() else self.take(np.flatnonzero(kept))

    def from_table(self, column: Floats) -> Floats:
        """The values of one of the table's columns that belong to these rows."""
        return column if self.origin is None else column[self.origin]

    def span(self) -> tuple[Integers, Integers]:
        """[series] each; the first and the last position."""
        return extremes(self.series, self.positions, self.series_count)

    def among(self, keys: pl.DataFrame) -> Self:
        """The same rows, with their series numbered by other keys. Those that have no such key are left out."""
        if not keys.width:
            return self
        numbers = find_series(keys, self.keys)[self.series]
        return replace(self, keys=keys, series=numbers).filter(numbers >= 0)


def read_rows(table: Table, roles: Roles, past: Sequence[str], notes: list[Note], distinct: bool = False) -> LongRows:
    """The rows' columns are the target and then `past`.

    `distinct` drops rows that are repeated whole, unless others share a time too: then all are readings.
    """
    frame = table.frame
    if frame.is_empty():
        raise InputError("The table has no rows. Give one with a row for each time.")
    for role, names in (("time", roles.time), ("target", roles.targets), ("by", roles.by), ("past", past)):
        require_columns(frame, names, role)
    if not roles.time:
        if past:
            raise InputError("A table with dates as columns has no past columns. Give a table with a row per time.")
        return _from_dated_columns(table, roles)
    keys, series = number_series(frame.select(roles.by), frame.height)
    times = read_times(table, roles.time, roles.time_parts)
    targets = list(periods_among(frame.columns)) if roles.periods_across else sorted(roles.targets)
    if not targets or (roles.periods_across and not are_years(times)):
        raise InputError("This table is not years by months or quarters, as the first was. Give it the same layout.")
    rows = LongRows(keys, series, times, [table.numbers(name).to_numpy() for name in (*targets, *past)])
    repeats = frame.height - frame.n_unique() if distinct else 0
    if repeats and frame.height - repeats == frame.n_unique([*roles.by, *roles.time]):
        notes.append(told.repeated_rows_dropped(repeats))
        rows = rows.filter(frame.select(pl.struct(pl.all()).is_first_distinct()).to_series().to_numpy())
    if rows.times.has_nulls():
        _require_most_times(rows, table)
        notes.append(told.rows_without_time(rows.times.null_count()))
        rows = rows.filter(rows.times.is_not_null().to_numpy())
    if not len(rows):
        raise InputError(
            f"Column {roles.time[0]!r} is empty. Name the column that holds the times with {option('time')}."
        )
    if not roles.wide:
        return rows
    stacked = _stack(rows, roles.target_key or roles.time_name, targets)
    if roles.periods_across:
        series = stacked.series // len(targets)
        return replace(stacked, keys=keys, series=series, times=period_starts(rows.times, len(targets)))
    return stacked


def _require_most_times(rows: LongRows, table: Table) -> None:
    """A ledger may date only each day's first row, and leaving out the others would shrink every sum."""
    valued = ~np.isnan(rows.columns[0])
    untimed = np.flatnonzero(rows.times.is_null().to_numpy() & valued)
    if rows.times.count() and untimed.size >= max(3, 0.4 * valued.sum()):
        first = untimed[0] if rows.origin is None else rows.origin[untimed[0]]
        raise InputError(
            f"{untimed.size:,} of the {valued.sum():,} rows with a value have no time in {rows.times.name!r}, such as "
            f"{table.place(int(first))}. Give each row its time, or remove those rows."
        )


def _stack(rows: LongRows, key: str, targets: list[str]) -> LongRows:
    """Make each target a series of its own."""
    count = len(targets)
    names = pl.DataFrame({key: targets})
    return LongRows(
        rows.keys.join(names, how="cross", maintain_order="left_right") if rows.keys.width else names,
        (rows.series * count + np.arange(count, dtype=np.int32)[:, None]).ravel(),
        rows.times.gather(np.tile(np.arange(len(rows), dtype=np.uint32), count)),
        [np.concatenate(rows.columns[:count]), *(np.tile(column, count) for column in rows.columns[count:])],
        np.tile(np.arange(len(rows)) if rows.origin is None else rows.origin, count),
    )


def _from_dated_columns(table: Table, roles: Roles) -> LongRows:
    frame = table.frame
    found = dated_headers(table, [name for name in frame.columns if name not in roles.by], least=1)
    if found is None:
        raise InputError("This table has no dates as columns, as the first one had. Give it the same layout.")
    names, times = found
    labels = frame.select(roles.by)
    if roles.target_key:
        labels = pl.DataFrame({roles.target_key: np.arange(1, frame.height + 1)})
    keys, series = number_series(labels, frame.height)
    values = np.column_stack([table.numbers(name).to_numpy() for name in names]).ravel()
    return LongRows(
        keys,
        np.repeat(series, len(names)),
        times.gather(np.tile(np.arange(len(names), dtype=np.uint32), frame.height)),
        [values],
    )


def extremes(series: Integers, numbers: Integers, count: int) -> tuple[Integers, Integers]:
    """[count] each; the least and the greatest number in each series. A series with no rows has least > greatest."""
    least, greatest = np.full(count, 1 << 61), np.full(count, -(1 << 61))
    for block in blocks(len(series)):
        places = series[block].astype(np.intp)
        np.minimum.at(least, places, numbers[block])
        np.maximum.at(greatest, places, numbers[block])
    return least, greatest
