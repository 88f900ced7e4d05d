"""The weeks, months, quarters and years that a plan adds its steps up by."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from foretell.arrays import Integers
from foretell.errors import InputError, option, require_choice, require_whole_number, subject
from foretell.series import clock
from foretell.series.calendar import MONTHS, Calendar


@dataclass(frozen=True)
class PlanPeriods:
    """A step belongs, whole, to the period that holds its date. Periods are numbered in order."""

    calendar: Calendar
    per: str
    year_start: int = 1

    def __post_init__(self) -> None:
        require_choice("per", self.per, ("week", *MONTHS))
        if require_whole_number("year_start", self.year_start) > 12:
            raise InputError(f"{subject('year_start')} is {self.year_start}. Give a month from 1 to 12.")
        if self.calendar.unit == "step" or self.calendar.duration > self._duration:
            raise InputError(
                f"The series are {self.calendar.describe()}, so they have no total per {self.per}. "
                f"Give a longer period, or {option('steps')}."
            )

    @property
    def _duration(self) -> int:
        return clock.WEEK if self.per == "week" else MONTHS[self.per] * clock.YEAR // 12

    @property
    def most_steps(self) -> int:
        """No period has more."""
        return int(1.1 * self._duration / self.calendar.duration) + 1

    @property
    def _fiscal(self) -> bool:
        """The calendar has years of its own."""
        return self.calendar.unit == "period" and self.year_start == 1

    def of(self, times: pl.Series) -> Integers:
        if self._fiscal:
            positions = self.calendar.positions(times)
            years, period = np.divmod(positions, round(self.calendar.year))
            return {"month": positions, "quarter": 4 * years + np.minimum(period // 3, 3), "year": years}[self.per]
        ticks = self.calendar.ticks(times) if times.dtype.is_integer() else clock.wall_ticks(times)
        if self.per == "week":
            return (ticks - clock.MONDAY) // clock.WEEK
        return (clock.month_of(ticks // clock.DAY) + 1 - self.year_start) // MONTHS[self.per]

    def labels(self, periods: Integers) -> pl.Series:
        """Such as 2024-W05, 2024-03, 2024-Q1 and 2024. A fiscal year, FY2025, is named for the year that it ends in."""
        distinct, which = np.unique(periods, return_inverse=True)
        return pl.Series([self._label(period) for period in distinct.tolist()], dtype=pl.String).gather(which)

    def _label(self, period: int) -> str:
        if self.per == "week":
            return np.datetime64(period * clock.WEEK + clock.MONDAY, "us").item().strftime("%G-W%V")
        if self.per == "month" and not self._fiscal:
            return str(np.datetime64(period + self.year_start - 1, "M"))
        years, part = divmod(period, round(self.calendar.year) if self.per == "month" else 12 // MONTHS[self.per])
        year = 1970 + years + (self.year_start > 1)
        if self._fiscal:  # a year of whole weeks may run a few days into January
            end = self.calendar.period_starts(np.array([(years + 1) * round(self.calendar.year)])) // clock.DAY
            year = 1970 + int(clock.month_of(end - 10)[0]) // 12
        within = {"month": f"-P{part + 1:02}", "quarter": f"-Q{part + 1}", "year": ""}[self.per]
        return f"{'FY' * (self._fiscal or self.year_start > 1)}{year}{within}"
