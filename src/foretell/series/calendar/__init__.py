"""The calendar: which time each whole-number position stands for, into the past and the future."""

from dataclasses import dataclass
from typing import Literal, Self, TypeAlias

import numpy as np
import polars as pl
from numpy.typing import NDArray

from foretell.arrays import Integers, blocks
from foretell.series import clock
from foretell.series.clock import DAY, HOUR, MINUTE, MONDAY, SECOND, WEEK, YEAR
from foretell.table.dates.periods import THIRTEENTH, write_period_label
from foretell.words import counted

Unit: TypeAlias = Literal[
    "second", "minute", "hour", "day", "working_day", "week", "month", "quarter", "year", "period", "step"
]

MICROSECONDS = {"second": SECOND, "minute": MINUTE, "hour": HOUR, "day": DAY, "working_day": DAY, "week": WEEK}
MONTHS = {"month": 1, "quarter": 3, "year": 12}
WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
_ADJECTIVES = {"hour": "hourly", "day": "daily", "week": "weekly", "month": "monthly", "quarter": "quarterly"}


@dataclass(frozen=True)
class Calendar:
    """Positions count steps from a fixed origin, so they do not depend on which rows were read.

    "Ticks" are times as plain integers: microseconds since 1970 on the calendar's clock, or the step numbers.
    """

    unit: Unit
    count: int = 1  # units per step
    offset: int = 0  # of position 0: microseconds after MONDAY, months after January 1970, or a step number
    month_days: tuple[int, ...] = (1,)  # the day of the month, cut to its length; several for parts of a month
    month_rule: str = ""  # moves that day on to a "working_day" or a named weekday; from the 31st, it moves back
    time_of_day: int = 0  # microseconds; for steps of a day or more
    open_steps: tuple[int, ...] = ()  # the steps of each week that exist, counted from Monday; empty if all do
    slack: int = 0  # microseconds by which a time may come early and still belong to its step
    kind: Literal["date", "datetime", "integer"] = "date"
    precision: Literal["ms", "us", "ns"] = "us"
    zone: str | None = None
    elapsed: bool = False  # steps are even in UTC, and so shift on the local clock when it changes
    found_seasons: tuple[float, ...] = ()  # for plain steps, which have no seasons of their own
    # A fiscal "period" is dated by its last day if `month_days` is (31,). Without weeks, it is one of 13 labelled ones.
    weeks: tuple[int, ...] = ()  # of each period of the year; the last takes any 53rd
    # A year starts on the weekday of `offset`, from (month from 0, days after its 1st) on. If empty, every 52 weeks.
    year_start: tuple[int, ...] = ()
    written: str = ""  # one of the labels, such as FY24-P03, that the times stand in for

    def __post_init__(self) -> None:
        if self.unit == "working_day" and not self.open_steps:
            object.__setattr__(self, "open_steps", (0, 1, 2, 3, 4))
        if self.within_day and self.kind == "date":
            object.__setattr__(self, "kind", "datetime")
        if self.unit == "step":
            object.__setattr__(self, "kind", "integer")

    @classmethod
    def steps(cls, seasons: tuple[float, ...] = ()) -> Self:
        return cls("step", found_seasons=tuple(float(season) for season in seasons))

    @property
    def months(self) -> int:
        """Months in a step, or 0 if steps are not whole months."""
        return MONTHS.get(self.unit, 0) * self.count

    @property
    def duration(self) -> int:
        """Ticks in a step; for steps of uneven length, their average."""
        if self.months:
            return self.months * YEAR // 12
        if self._parts_of_year:
            return YEAR // self._parts_of_year
        return MICROSECONDS.get(self.unit, 1) * self.count

    @property
    def _parts_of_year(self) -> int:
        """How many steps a year has, if they are fiscal periods or parts of a month; else 0."""
        if self.unit == "period":
            return len(self.weeks) or 13
        return 12 * len(self.month_days) * (len(self.month_days) > 1)

    @property
    def _dated_by_end(self) -> bool:
        return bool(self._parts_of_year) and self.month_days[-1] >= 30

    @property
    def within_day(self) -> bool:
        return self.unit in ("second", "minute", "hour")

    @property
    def twice_monthly(self) -> bool:
        return len(self.month_days) == 2

    @property
    def follows_real_time(self) -> bool:
        """Whether a day can have more or fewer rows than the grid, which follows the local clock, has steps."""
        on_clock = self.zone is not None and self.within_day and not (self.elapsed or self.open_steps)
        return on_clock and HOUR % self.duration == 0

    @property
    def seasons(self) -> tuple[float, ...]:
        """Lengths of the cycles that the calendar suggests, in steps, ascending."""
        if self.unit == "step" or self.found_seasons:
            return self.found_seasons
        if self.open_steps:
            return self._open_seasons()
        if self.duration < MINUTE:
            cycles = (MINUTE, HOUR) if self.duration < 10 * SECOND else (HOUR, DAY)
        else:
            cycles = (DAY, WEEK) if self.within_day else (WEEK, YEAR)
        lengths = [cycle / self.duration for cycle in cycles]
        return tuple(round(length, 2) for length in lengths if length >= 8 or (length >= 2 and length.is_integer()))

    def _open_seasons(self) -> tuple[float, ...]:
        week = float(len(self.open_steps))
        if not self.within_day:
            return week, round(week * YEAR / WEEK, 2)
        per_day = set(np.bincount(np.array(self.open_steps) * self.duration // DAY).tolist()) - {0}
        day = float(max(per_day))
        return (day, week) if len(per_day) == 1 and 2 <= day < week else (week,)

    @property
    def year(self) -> float:
        """Steps in a year; 0 for plain steps."""
        if self.unit == "step" or self.twice_monthly:
            return 24.0 * self.twice_monthly
        return len(self.open_steps) * YEAR / WEEK if self.open_steps else YEAR / self.duration

    @property
    def yearly_season(self) -> float:
        """The one of `seasons` that is the year; 0 if none is."""
        return next((season for season in self.seasons if abs(season - self.year) < 0.5), 0.0)

    @property
    def season(self) -> int:
        return round(self.seasons[0]) if self.seasons else 1

    @property
    def default_horizon(self) -> int:
        if self.within_day:
            return max(12, self.season * (2 if self.season <= 48 else 1))
        if self.unit == "step":
            return max(10, self.season)
        if self.unit == "working_day":
            return 4 * self.season
        if self._parts_of_year:
            return 13 if self._parts_of_year == 13 else max(4, min(self._parts_of_year, 12))
        return max(4, {"day": 28, "week": 13, "month": 12, "quarter": 8, "year": 5}[self.unit] // self.count)

    def describe(self) -> str:
        """Such as "monthly", "weekly on Wednesdays" or "every 15 minutes"."""
        if self.unit == "period" or self.written:
            return self._describe_periods()
        if self._parts_of_year:
            return "twice a month" if self.twice_monthly else f"{len(self.month_days)} times a month"
        if self.unit == "step":
            return "numbered steps" if self.count == 1 else f"numbered in steps of {self.count}"
        if self.unit == "working_day":
            return f"daily, {_name_weekdays(self.open_steps)}"
        single = (_ADJECTIVES | {"year": "yearly"}).get(self.unit, f"every {self.unit}")
        text = single if self.count == 1 else f"every {self.count} {self.unit}s"
        if self.unit == "week":
            return f"{text} on {WEEKDAYS[self.offset // DAY % 7]}s"
        if self.months and self.month_days == (31,):
            return f"{text} on the last {self.month_rule.replace('_', ' ') or 'day'} of the month"
        return f"{text} in opening hours" if self.open_steps else text

    def _describe_periods(self) -> str:
        if not self.weeks:
            return f"in {self._parts_of_year or 12} fiscal periods a year"
        cycle = next(self.weeks[:n] for n in (1, 3, 4) if self.weeks[:n] * (len(self.weeks) // n) == self.weeks)
        periods = f"in periods of {'-'.join(map(str, cycle))} weeks"
        if not self.year_start:
            return f"{periods}, 52 weeks a year"
        earliest = (clock.first_day(np.array(self.year_start[0])) + self.year_start[1] - 1).astype("datetime64[D]")
        day, weekday = (earliest + 3).item(), WEEKDAYS[(self.offset // DAY - 1) % 7]
        end = f"last {weekday} of {day:%B}" if self.year_start[1] == -6 else f"{weekday} nearest {day.day} {day:%B}"
        return f"{periods}, in years that end on the {end}"

    def times(self, positions: Integers) -> pl.Series:
        """The positions, flattened, as times of the type that the data had."""
        positions = np.asarray(positions, dtype=np.int64).ravel()
        return self.times_of(clock.tabulated(self.ticks_at, positions))

    def times_of(self, ticks: Integers) -> pl.Series:
        if self.kind == "integer":
            return pl.Series(ticks if self.unit == "step" else clock.month_of(ticks // DAY) // 12 + 1970)
        if self.kind == "date":
            return pl.Series((ticks // DAY).astype(np.int32)).cast(pl.Date)
        return clock.to_datetimes(ticks, self.zone, self.precision, utc=self.elapsed)

    def positions(self, times: pl.Series) -> Integers:
        """The position of the period that holds each time."""
        positions = np.empty(len(times), dtype=np.int64)
        for block in blocks(len(times)):
            if times.dtype == pl.Date and not self.within_day:  # few distinct days, so each is worked out once
                days = times[block].to_physical().to_numpy()
                positions[block] = clock.tabulated(lambda each: self.positions_at(each.astype(np.int64) * DAY), days)
            else:
                positions[block] = self.positions_at(self.ticks(times[block]))
        return positions

    def local(self, positions: Integers) -> NDArray[np.datetime64] | None:
        """What the local clock shows at each position; None for plain steps."""
        if self.unit == "step":
            return None
        positions = np.asarray(positions, dtype=np.int64)
        if self.elapsed:
            return clock.wall_ticks(self.times(positions)).reshape(positions.shape).astype("datetime64[us]")
        return clock.tabulated(self.ticks_at, positions).astype("datetime64[us]")

    def label(self, position: int) -> str:
        """One position's time, for a message."""
        return clock.show(self.as_written(self.times(np.array([position])))[0])

    def as_written(self, times: pl.Series) -> pl.Series:
        """Times that stand in for labels, as those labels."""
        if not self.written or times.dtype != pl.Date:
            return times
        labels = {day: write_period_label(day, self.written) for day in times.drop_nulls().unique()}
        return times.replace_strict(labels, return_dtype=pl.String)

    def ticks(self, times: pl.Series) -> Integers:
        if times.dtype.is_integer():
            numbers = times.cast(pl.Int64).to_numpy()
            return numbers if self.unit == "step" else clock.first_day((numbers - 1970) * 12) * DAY
        if self.zone and isinstance(times.dtype, pl.Datetime) and times.dtype.time_zone:
            times = times.dt.convert_time_zone("UTC" if self.elapsed else self.zone)
        elif self.elapsed:
            times = clock.to_datetimes(clock.wall_ticks(times), self.zone).dt.convert_time_zone("UTC")
        return clock.wall_ticks(times)

    def positions_at(self, ticks: Integers) -> Integers:
        if self.unit == "step":
            return (ticks - self.offset) // self.count
        if self.months or self._parts_of_year:
            return clock.tabulated(self._positions_of_days, (ticks + self.slack) // DAY)
        steps = (ticks + (self.slack - MONDAY - self.offset)) // self.duration
        return clock.tabulated(self._skip_closed, steps) if self.open_steps else steps

    def ticks_at(self, positions: Integers) -> Integers:
        if self.unit == "step":
            return positions * self.count + self.offset
        if self.unit == "period":
            days = self._first_days(positions + self._dated_by_end) - self._dated_by_end
        elif self._parts_of_year:
            months, part = np.divmod(positions, len(self.month_days))
            days = clock.day_of_month(months, np.array(self.month_days)[part])
        elif self.months:
            days = clock.day_of_month(positions * self.months + self.offset, self.month_days[0], self._weekmask())
        else:
            if self.open_steps:
                weeks, index = np.divmod(positions, len(self.open_steps))
                positions = weeks * (WEEK // self.duration) + np.array(self.open_steps)[index]
            return positions * self.duration + (MONDAY + self.offset + self.time_of_day)
        return days * DAY + self.time_of_day

    def weeks_in(self, positions: Integers) -> Integers:
        """Of fiscal periods."""
        return (self._first_days(positions + 1) - self._first_days(positions)) // 7

    def _first_days(self, positions: Integers) -> Integers:
        """Of fiscal periods."""
        years, period = np.divmod(positions, self._parts_of_year)
        if not self.weeks:
            return clock.first_day(12 * years + np.minimum(period, 11)) + THIRTEENTH * (period == 12)
        starts = (MONDAY + self.offset) // DAY + 364 * years
        if self.year_start:
            earliest = clock.first_day(12 * years + self.year_start[0]) + self.year_start[1]
            starts = earliest + (starts - earliest) % 7
        return starts + 7 * np.cumsum((0, *self.weeks))[period]

    def _weekmask(self) -> list[bool] | None:
        if not self.month_rule:
            return None
        return [day < 5 if self.month_rule == "working_day" else WEEKDAYS[day] == self.month_rule for day in range(7)]

    def _skip_closed(self, steps: Integers) -> Integers:
        weeks, step = np.divmod(steps, WEEK // self.duration)
        return weeks * len(self.open_steps) + np.searchsorted(self.open_steps, step, side="right") - 1

    def _positions_of_days(self, days: Integers) -> Integers:
        if not self._parts_of_year:
            return (clock.month_of(days) - self.offset + self._months_before) // self.months
        # The steps are uneven, so each day is looked up among the starts of those around it.
        years = np.array([days.min(initial=0) // 364, days.max(initial=0) // 364])
        years = np.concatenate([years, years * 364 // 366])
        around = np.arange((years.min() - 3) * self._parts_of_year, (years.max() + 3) * self._parts_of_year)
        return around[np.searchsorted(self.period_starts(around), days * DAY, side="right") - 1]

    @property
    def _months_before(self) -> int:
        """How many months of a period precede its date. A quarter or year dated at a month's end closes there."""
        day = self.month_days[0]
        if day >= 28:
            return self.months - 1
        return self.offset % self.months if day > 1 and 12 % self.months == 0 else 0

    def period_starts(self, positions: Integers) -> Integers:
        """The first tick that each period holds."""
        if self.months:
            return clock.first_day(positions * self.months + self.offset - self._months_before) * DAY - self.slack
        if self._dated_by_end:
            return self.ticks_at(positions - 1) - self.time_of_day + DAY
        return self.ticks_at(positions) - self.time_of_day - self.slack


def _name_weekdays(days: tuple[int, ...]) -> str:
    for start in days:
        if len(days) > 2 and {(start + step) % 7 for step in range(len(days))} == set(days):
            return f"{WEEKDAYS[start]} to {WEEKDAYS[(start + len(days) - 1) % 7]}"
    return "on " + ", ".join(f"{WEEKDAYS[day]}s" for day in days)


_LARGER_UNITS = (("second", "minute", 60, 2), ("minute", "hour", 60, 2), ("hour", "day", 24, 3))


def span(calendar: Calendar, steps: int) -> str:
    """Such as "12 months"."""
    if len(calendar.month_days) > 1 or calendar.written:
        return counted(steps, "half-month" if calendar.twice_monthly else "period")
    if calendar.unit == "step":
        return counted(steps, "step")
    count, unit = steps * calendar.count, str(calendar.unit)
    if calendar.within_day and calendar.open_steps:
        return counted(count, f"open {unit}")
    for small, large, size, least in _LARGER_UNITS:
        if unit == small and count % size == 0 and count >= least * size:
            count, unit = count // size, large
    return counted(count, unit.replace("_", " "))


def next_span(calendar: Calendar, steps: int) -> str:
    return f"next {span(calendar, steps).removeprefix('1 ')}"


def moment(calendar: Calendar, position: int) -> str:
    if calendar.months and calendar.kind != "integer" and not calendar.written:
        return calendar.times(np.array([position]))[0].strftime("%B %Y")
    return calendar.label(position)


def naive_rule(calendar: Calendar) -> str:
    if calendar.season == 1:
        return "repeats the last value"
    return f"repeats the last {span(calendar, calendar.season)}"
