"""Rows laid out on a calendar, with a cell for every step of every series.

Several rows in one step are combined if the user says how, and otherwise refused unless they agree.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import polars as pl

from foretell.arrays import Flags, Floats, Integers, blocks, offsets, spans
from foretell.errors import InputError, option
from foretell.notes import Note
from foretell.notes import series as told
from foretell.series import clock
from foretell.series.calendar import Calendar
from foretell.series.keys import name_point, name_series
from foretell.series.layout.rows import LongRows
from foretell.words import counted

# Gaps may swell the rows to this many steps in all, or to this multiple of them, whichever is more.
MOST_STEPS = 20_000_000
MOST_STEPS_PER_ROW = 100
AGGREGATES = ("sum", "mean", "last", "min", "max")


@dataclass(frozen=True, eq=False)
class StepGrid:
    first: Integers  # [series]; calendar positions
    lengths: Integers  # [series]; may be 0
    values: Floats  # [columns, cells]; the series end to end, NaN where nothing is known

    @cached_property
    def starts(self) -> Integers:
        return offsets(self.lengths)

    @property
    def last(self) -> Integers:
        return self.first + self.lengths - 1

    @classmethod
    def empty(cls, first: Integers, last: Integers, columns: int) -> Self:
        lengths = np.maximum(last - first + 1, 0)
        return cls(np.where(lengths > 0, first, 0), lengths, np.full((columns, lengths.sum()), np.nan))

    def cells(self, series: Integers, positions: Integers) -> Integers:
        return (self.starts - self.first)[series] + positions

    def valued(self) -> Flags:
        """[series]; which have any value in the first column."""
        valued = self.lengths > 0
        valued[valued.copy()] = ~np.isnan(np.fmax.reduceat(self.values[0], self.starts[valued]))
        return valued

    def locate(self, cells: Any) -> tuple[Any, Any]:
        """The series and the position of a cell, or of each in an array."""
        series = np.searchsorted(self.starts, cells, side="right") - 1
        return series, self.first[series] + cells - self.starts[series]

    def between(self, first: Integers, last: Integers) -> Self:
        """Each series cut, or padded with NaN, to run from one position to another."""
        if np.array_equal(first, self.first) and np.array_equal(last, self.last):
            return self
        other = self.empty(first, last, len(self.values))
        low = np.maximum(self.first, other.first)
        shared = np.maximum(np.minimum(self.last, other.last) - low + 1, 0)
        source = spans(self.starts + low - self.first, shared)
        other.values[:, spans(other.starts + low - other.first, shared)] = self.values[:, source]
        return other

    def renumbered(self, numbers: Integers, count: int) -> Self:
        """The series as those `numbers`, ascending, among `count` of them."""
        first, lengths = np.zeros(count, dtype=np.int64), np.zeros(count, dtype=np.int64)
        first[numbers], lengths[numbers] = self.first, self.lengths
        return replace(self, first=first, lengths=lengths)

    def without(self, dropped: Flags) -> Self:
        """Leave out some series."""
        cut = self.between(self.first, np.where(dropped, self.first - 1, self.last))
        return replace(cut, first=cut.first[~dropped], lengths=cut.lengths[~dropped])

    def bounds_with(self, other: Self) -> tuple[Integers, Integers]:
        far = 1 << 61
        first = np.minimum(*(np.where(grid.lengths > 0, grid.first, far) for grid in (self, other)))
        return first, np.maximum(*(np.where(grid.lengths > 0, grid.last, -far) for grid in (self, other)))

    def overlaid(self, newer: Self) -> Self:
        """Both grids in one; where both have a value, the newer one's."""
        joined = self.between(*self.bounds_with(newer))
        values = joined.values.copy() if joined is self else joined.values
        cells = spans(joined.starts + newer.first - joined.first, newer.lengths)
        older = values[:, cells]
        values[:, cells] = np.where(np.isfinite(newer.values) | np.isnan(older), newer.values, older)
        return replace(joined, values=values)


def require_room(rows: LongRows, first: Integers, last: Integers, calendar: Calendar, held: int = 0) -> None:
    """Refuse a grid that gaps would swell, as one mistyped date can, before any memory is taken."""
    lengths = np.maximum(last - first + 1, 0)
    steps, longest = lengths.sum(dtype=np.float64), int(lengths.argmax())
    allowed = MOST_STEPS_PER_ROW * len(rows) + held
    if steps <= max(MOST_STEPS, allowed) and lengths[longest] <= max(MOST_STEPS // 10, allowed):
        return
    where = f"The series {name_series(rows.keys, longest)}" if rows.keys.width else "The series"
    raise InputError(
        f"{where} runs from {calendar.label(first[longest])} to {calendar.label(last[longest])}, "
        f"{calendar.describe()}. With their gaps, {len(rows):,} rows would take {steps:,.0f} steps, which is over the "
        f"limit. Correct or remove any stray time, or regroup the rows with {option('freq')} and {option('aggregate')}."
    )


def to_grid(
    rows: LongRows,
    calendar: Calendar,
    aggregates: Sequence[str | None],
    notes: list[Note],
    bounds: tuple[Integers, Integers] | None = None,
    fix: str | None = None,
) -> tuple[StepGrid, Flags]:
    """Put each column on the grid by its aggregate; with None, its rows must agree. Also says which cells had a row.

    `fix` replaces the usual advice on rows that disagree.
    """
    first, last = bounds or rows.span()
    require_room(rows, first, last, calendar)
    if _fill_in_order(rows, first, last):
        values = (
            np.stack(rows.columns) if len(rows.columns) > 1 else np.require(rows.columns[0], None, ["C", "W"])[None]
        )
        return StepGrid(first, last - first + 1, values), np.ones(len(rows), dtype=bool)
    grid = StepGrid.empty(first, last, len(rows.columns))
    present = np.zeros(grid.values.shape[1], dtype=bool)
    base = grid.starts - grid.first
    for block in blocks(len(rows)):
        cells = base.take(rows.series[block]) + rows.positions[block]
        present[cells] = True
        for values, column in zip(grid.values, rows.columns, strict=True):
            values[cells] = column[block]
    if np.count_nonzero(present) < len(rows):
        cells = grid.cells(rows.series, rows.positions)
        shared = np.bincount(cells)[cells] > 1
        fix = fix or (
            f"Combine them with {option('aggregate', 'sum')}, mean or last, "
            f"or name the columns that tell the series apart with {option('by')}."
        )
        _combine(grid, rows.filter(shared), cells[shared], calendar, aggregates, notes, fix)
    return grid, present


def _fill_in_order(rows: LongRows, first: Integers, last: Integers) -> bool:
    """Whether the rows already are the grid, as those of a clean and sorted table are."""
    lengths = last - first + 1
    if lengths.min() < 1 or lengths.sum() != len(rows):
        return False
    base = offsets(lengths) - first
    return all(
        np.array_equal(base.take(rows.series[block]) + rows.positions[block], np.arange(*block.indices(len(rows))))
        for block in blocks(len(rows))
    )


def _combine(
    grid: StepGrid,
    rows: LongRows,
    cells: Integers,
    calendar: Calendar,
    aggregates: Sequence[str | None],
    notes: list[Note],
    fix: str,
) -> None:
    for index, (values, column, aggregate) in enumerate(zip(grid.values, rows.columns, aggregates, strict=True)):
        if aggregate is None:
            _require_agreement(grid, rows, column, cells, calendar, notes if index == 0 else [], fix)
        given = ~np.isnan(column)
        instants = rows.times.to_physical().to_numpy()[given] if aggregate == "last" else None
        _reduce(values, cells[given], column[given], aggregate or "mean", instants)
        if aggregate == "sum" and calendar.follows_real_time:
            values[_shown_twice(rows, cells, calendar)] /= 2  # the step stands for one such hour, not both


def _shown_twice(rows: LongRows, cells: Integers, calendar: Calendar) -> Integers:
    """The cells that hold rows from both before and after the clock went back."""
    if not getattr(rows.times.dtype, "time_zone", None):
        return cells[:0]
    leads = calendar.ticks(rows.times) - clock.wall_ticks(rows.times.dt.convert_time_zone("UTC"))
    pairs = pl.DataFrame({"cell": cells, "lead": leads}).unique()["cell"]
    return pairs.filter(pairs.is_duplicated()).unique().to_numpy()


def _reduce(values: Floats, cells: Integers, column: Floats, aggregate: str, instants: Integers | None) -> None:
    if not len(cells):
        return
    # A fixed order of addition keeps every digit of the result the same for any order of rows.
    order = pl.DataFrame({"cell": cells, "then": column if instants is None else instants})
    order_by = order.select(pl.arg_sort_by("cell", "then", maintain_order=instants is not None)).to_series().to_numpy()
    cells, column = cells[order_by], column[order_by]
    heads = np.flatnonzero(np.diff(cells, prepend=-1))
    tails = np.append(heads[1:], len(cells)) - 1
    if aggregate in ("sum", "mean"):
        combined = np.add.reduceat(column, heads)
        if aggregate == "mean":
            combined = np.where(column[heads] == column[tails], column[heads], combined / (tails - heads + 1))
    else:
        combined = column[heads if aggregate == "min" else tails]
    values[cells[heads]] = combined


def _require_agreement(
    grid: StepGrid, rows: LongRows, column: Floats, cells: Integers, calendar: Calendar, notes: list[Note], fix: str
) -> None:
    distinct, groups, sizes = np.unique(cells, return_inverse=True, return_counts=True)
    low, high = np.full(len(distinct), np.nan), np.full(len(distinct), np.nan)
    np.fmin.at(low, groups, column)
    np.fmax.at(high, groups, column)
    differ = low < high
    set_back = differ & _clock_set_back(grid, rows, groups, sizes, calendar) if differ.any() else differ
    if (conflicts := np.flatnonzero(differ & ~set_back)).size:
        series, position = grid.locate(int(distinct[conflicts[0]]))
        more = f", and {counted(conflicts.size - 1, 'other time')} likewise" if conflicts.size > 1 else ""
        raise InputError(
            f"There are different values ({low[conflicts[0]]:.12g} and {high[conflicts[0]]:.12g}) at "
            f"{name_point(rows.keys, series, calendar.label(position))}{more}. {fix}"
        )
    if set_back.any():
        when = calendar.label(grid.locate(int(distinct[set_back][0]))[1])
        notes.append(told.repeated_hour_averaged(int(set_back.sum()), when))
    if repeats := int((sizes[~differ] - 1).sum()):
        notes.append(told.repeated_rows_dropped(repeats))


def _clock_set_back(grid: StepGrid, rows: LongRows, groups: Integers, sizes: Integers, calendar: Calendar) -> Flags:
    """Which of the shared cells are the same reading of the clock at two different moments."""
    if not calendar.within_day or calendar.duration > clock.HOUR or calendar.elapsed:
        return np.zeros(len(sizes), dtype=bool)
    ticks = calendar.ticks(rows.times)
    some_row = np.empty(len(sizes), dtype=np.int64)
    some_row[groups] = np.arange(len(groups))
    if getattr(rows.times.dtype, "time_zone", None):
        return (sizes == 2) & np.isin(np.arange(len(sizes)), _shown_twice(rows, groups, calendar))
    # With no zone to go by: one whole hour in the small hours came twice, at most once in half a year.
    hours = ticks[some_row] // clock.HOUR
    series = rows.series[some_row]
    _, hour_groups, steps = np.unique(np.stack([series, hours]), axis=1, return_inverse=True, return_counts=True)
    whole = (sizes == 2) & (steps[hour_groups] * calendar.duration == clock.HOUR) & (hours % 24 <= 3)
    half_years = 1 + grid.lengths[series] * calendar.duration // (clock.YEAR // 2)
    rare = np.bincount(series)[series] * calendar.duration <= half_years * clock.HOUR
    if calendar.duration == clock.HOUR:  # one row is thin evidence, so the date has to fit too
        days = hours // 24
        whole &= (clock.weekday(days) == 6) & np.isin(clock.month_of(days) % 12 + 1, (4, 10, 11)) & (hours % 24 >= 1)
    return whole & rare
