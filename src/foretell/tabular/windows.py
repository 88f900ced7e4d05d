"""Training and test windows over a column of times. Equal times always fall on the same side."""

import math
import re
from collections.abc import Sequence
from datetime import timedelta
from numbers import Integral, Real
from typing import Any, TypeAlias

import numpy as np
import polars as pl

from foretell.arrays import Integers
from foretell.errors import InputError, require_whole_number
from foretell.series.layout.time_columns import read_times
from foretell.table.reading import Table
from foretell.words import listing

Size: TypeAlias = int | float | str | timedelta
Fold: TypeAlias = tuple[Integers, Integers]  # the positions of the training rows, and of the test rows

# What people write, for each of Polars' units.
_UNITS = {
    "s": ("s", "sec", "second"),
    "m": ("min", "minute"),
    "h": ("h", "hr", "hour"),
    "d": ("d", "day"),
    "w": ("w", "wk", "week"),
    "mo": ("mo", "month"),
    "q": ("q", "quarter"),
    "y": ("y", "yr", "year"),
}


def row_times(table: Table, columns: Sequence[str], wanted: pl.Series | None = None) -> pl.Series:
    """What orders the `wanted` rows: dates, a time built from several columns, or any numbers."""
    first = table.frame.get_column(columns[0])
    times = (
        first
        if len(columns) == 1 and (first.dtype.is_numeric() or first.dtype == pl.Duration)
        else read_times(table, columns)
    )
    blank = times.is_null() if wanted is None else times.is_null() & wanted
    if blank.any():
        raise InputError(
            f"The time ({listing(columns)}) is blank in {blank.sum():,} of the rows, first in "
            f"{table.place(blank.arg_true()[0])}. Fill in the times, or remove those rows."
        )
    return times if wanted is None else times.filter(wanted)


class Timeline:
    """Rows in time order. Windows are ranges of `distinct`, the sorted distinct times."""

    def __init__(self, times: pl.Series) -> None:
        ticks = times.to_physical().to_numpy()
        self.order = np.argsort(ticks, kind="stable")
        firsts = np.unique(ticks[self.order], return_index=True)[1]
        self.bounds = np.append(firsts, len(ticks))
        self.distinct = times.gather(self.order[firsts])

    def rows(self, start: int, stop: int) -> Integers:
        return self.order[self.bounds[start] : self.bounds[stop]]

    def folds(self, count: int, test_size: Size | None, gap: Size, clipping: bool = False) -> list[Fold]:
        """`count` test windows laid back from the last time, each with the training window before it."""
        times, test_size, gap = len(self.distinct), _as_python(test_size), _as_python(gap)
        starts = [self._test_start(test_size, back, count) for back in range(count, 0, -1)]
        stops = [*starts[1:], times]
        ends = [self._before(start, gap, "gap") if 0 < start < times else 0 for start in starts]
        if any(end <= 0 or stop <= start for end, start, stop in zip(ends, starts, stops, strict=True)):
            raise InputError(
                f"Column {self.distinct.name!r} has {times:,} distinct times, which leaves a window empty with "
                f"{count} split(s), test_size={test_size!r} and gap={gap!r}. Ask for fewer splits, or change the sizes."
            )
        return [
            (self.rows(max(end - ends[0], 0) if clipping else 0, end), self.rows(start, stop))
            for end, start, stop in zip(ends, starts, stops, strict=True)
        ]

    def _test_start(self, size: Size | None, back: int, count: int) -> int:
        times = len(self.distinct)
        if size is None:
            return times - back * (times // (count + 1))
        if isinstance(size, str | timedelta):
            return self._search(self._shift(times - 1, size, back, "test_size"), "right")
        if isinstance(size, Real) and not isinstance(size, Integral):
            if not 0 < size < 1:
                raise InputError(f'test_size is {size!r}. Give a share between 0 and 1, a count, or "3 months".')
            return times - back * math.ceil(round(float(size) * times, 9))
        return times - back * require_whole_number("test_size", size)

    def _before(self, index: int, size: Size, option: str) -> int:
        if isinstance(size, str | timedelta):
            return self._search(self._shift(index, size, 1, option), "left")
        return index - require_whole_number(option, size, least=0)

    def _search(self, moment: pl.Series, side: Any) -> int:
        return int(self.distinct.cast(moment.dtype).search_sorted(moment, side)[0])

    def _shift(self, index: int, duration: str | timedelta, times: int, option: str) -> pl.Series:
        """The moment `times` durations before a time. A month before a month's end is a month's end."""
        if self.distinct.dtype not in (pl.Date, pl.Datetime):
            raise InputError(
                f"{option} is the duration {duration!r}, but column {self.distinct.name!r} holds no dates. "
                "Give a count of distinct times."
            )
        count, unit = _parse_duration(duration, option)
        moment = self.distinct[index : index + 1]
        moment = moment.cast(pl.Datetime("us")) if moment.dtype == pl.Date else moment
        try:
            shifted = moment.dt.offset_by(f"-{count * times}{unit}")
        except pl.exceptions.ComputeError as error:
            raise InputError(f"{option} is {duration!r}, which is longer than the calendar. Shorten it.") from error
        at_month_end = unit in ("mo", "q", "y") and moment.dt.month_end().equals(moment)
        return shifted.dt.month_end() if at_month_end else shifted


def _as_python(size: Any) -> Any:
    """NumPy counts its durations among the integers."""
    return size.astype("timedelta64[us]").item() if isinstance(size, np.timedelta64) else size


def _parse_duration(duration: str | timedelta, option: str) -> tuple[int, str]:
    if isinstance(duration, timedelta) and duration >= timedelta(0):
        return duration // timedelta(microseconds=1), "us"
    if match := re.fullmatch(r"\s*(\d{1,6})?\s*([a-z]+)\s*", str(duration).lower()):
        for unit, words in _UNITS.items():
            if match[2] in words or (len(match[2]) > 2 and match[2].removesuffix("s") in words):
                return int(match[1] or 1), unit
    raise InputError(f'{option} is {duration!r}. Give a count of distinct times, or a duration such as "3 months".')
