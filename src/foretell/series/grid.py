"""Rows laid out on a calendar, with a cell for every step of every series."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from foretell.arrays import Flags, Floats, Integers, offsets, spans
from foretell.errors import InputError
from foretell.series.calendar import Calendar
from foretell.series.keys import name_series
from foretell.series.rows import Rows

# Gaps may swell the rows to this many steps in all, or to this multiple of them, whichever is more.
MOST_STEPS = 20_000_000
MOST_STEPS_PER_ROW = 100


@dataclass(frozen=True, eq=False)
class Grid:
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

    def locate(self, cell: int) -> tuple[int, int]:
        """The series and the position of a cell."""
        series = int(np.searchsorted(self.starts, cell, side="right")) - 1
        return series, int(self.first[series] + cell - self.starts[series])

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
        values[:, cells] = np.where(np.isnan(newer.values), values[:, cells], newer.values)
        return replace(joined, values=values)


def require_room(rows: Rows, first: Integers, last: Integers, calendar: Calendar, held: int = 0) -> None:
    """Refuse a grid that gaps would swell, as one mistyped date can, before any memory is taken."""
    lengths = np.maximum(last - first + 1, 0)
    steps, longest = lengths.sum(dtype=np.float64), int(lengths.argmax())
    if steps <= max(MOST_STEPS, MOST_STEPS_PER_ROW * len(rows) + held) and lengths[longest] <= max(
        MOST_STEPS // 10, MOST_STEPS_PER_ROW * len(rows) + held
    ):
        return
    where = f"The series {name_series(rows.keys, longest)}" if rows.keys.width else "The series"
    raise InputError(
        f"{where} runs from {calendar.label(first[longest])} to {calendar.label(last[longest])}, "
        f"{calendar.describe()}. With their gaps, {len(rows):,} rows would take {steps:,.0f} steps, which is over the "
        "limit. Correct or remove any stray time, or regroup the rows with --freq and --aggregate."
    )
