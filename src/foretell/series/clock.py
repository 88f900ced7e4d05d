"""Times as plain integers: microseconds, days and months since the start of 1970."""

from collections.abc import Callable
from datetime import datetime, time
from typing import Literal

import numpy as np
import polars as pl

from foretell.arrays import Integers

SECOND = 1_000_000
MINUTE = 60 * SECOND
HOUR = 60 * MINUTE
DAY = 24 * HOUR
WEEK = 7 * DAY
YEAR = 1461 * DAY // 4
MONDAY = -3 * DAY  # the last one before 1970


def tabulated(function: Callable[[Integers], Integers], numbers: Integers) -> Integers:
    """Apply a costly function once to each number in the range, where a panel repeats the same few many times."""
    if numbers.size > 1000:
        low, high = int(numbers.min()), int(numbers.max())
        if high - low < numbers.size // 2:
            return function(np.arange(low, high + 1)).take(numbers - low)
    return function(numbers)


def distinct(numbers: Integers) -> Integers:
    """Ascending. NumPy's `unique` hashes, which is a hundred times slower on millions of nearly sorted times."""
    if (numbers[1:] > numbers[:-1]).all():
        return numbers
    numbers = np.sort(numbers)
    return numbers[np.append(True, numbers[1:] != numbers[:-1])]


def month_of(days: Integers) -> Integers:
    return days.astype("datetime64[D]").astype("datetime64[M]").astype(np.int64)


def first_day(months: Integers) -> Integers:
    return months.astype("datetime64[M]").astype("datetime64[D]").astype(np.int64)


def weekday(days: Integers) -> Integers:
    """0 for Monday."""
    return (days + 3) % 7


def day_of_month(months: Integers, day: Integers | int, weekmask: list[bool] | None = None) -> Integers:
    """That day of each month, or its last. A mask moves it on to an allowed weekday, or back from the 31st."""
    days = np.minimum(first_day(months) + day - 1, first_day(months + 1) - 1)
    if weekmask is None:
        return days
    roll: Literal["backward", "forward"] = "backward" if day == 31 else "forward"
    return np.busday_offset(days.astype("datetime64[D]"), 0, roll=roll, weekmask=weekmask).astype(np.int64)


def wall_ticks(times: pl.Series) -> Integers:
    """What the local clock shows at each date or datetime."""
    if times.dtype == pl.Date:
        return np.multiply(times.to_physical().to_numpy(), DAY, dtype=np.int64)
    return times.dt.replace_time_zone(None).dt.cast_time_unit("us").to_physical().to_numpy()


def to_datetimes(
    ticks: Integers, zone: str | None, precision: Literal["ms", "us", "ns"] = "us", utc: bool = False
) -> pl.Series:
    """A time that the clock shows twice is its first; one that the clock skips is an hour later."""
    times = pl.Series(ticks).cast(pl.Datetime("us"))
    if zone and utc:
        times = times.dt.replace_time_zone("UTC").dt.convert_time_zone(zone)
    elif zone:
        times = times.dt.replace_time_zone(zone, ambiguous="earliest", non_existent="null")
        if times.has_nulls():
            later = pl.Series(ticks + HOUR).cast(pl.Datetime("us"))
            times = times.fill_null(later.dt.replace_time_zone(zone, ambiguous="earliest", non_existent="null"))
    if precision == "ns" and np.abs(ticks).max(initial=0) > np.iinfo(np.int64).max // 1000 - DAY:
        return times  # nanoseconds run out in 2262
    return times.dt.cast_time_unit(precision)


def show(moment: object) -> str:
    """A date, datetime or step number, for a message."""
    if isinstance(moment, datetime):
        return str(moment.date() if moment.time() == time() else moment.replace(tzinfo=None))
    return str(moment)
