"""The repeating patterns of a calendar, as columns of a regression."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from foretell.arrays import Floats, Integers
from foretell.series.calendar import Calendar
from foretell.series.clock import DAY, WEEK, YEAR

if TYPE_CHECKING:
    from foretell.models.decomposition.model import Decomposition

DAYS_OF_MONTH = (*(f"day {day}" for day in range(1, 32)), "the last day")
_LEAST_CYCLES = 1.5  # with fewer, a season cannot be told from the trend


@dataclass(frozen=True)
class Season:
    name: str
    period: float  # steps
    harmonics: tuple[int, ...]
    least_steps: float  # a shorter series is fitted without this season

    def waves(self, positions: Floats | Integers) -> Floats:
        """[positions, 2 * harmonics]; the cosine and sine of each harmonic. Positions follow the local clock."""
        turn = np.exp(2j * np.pi / self.period * (positions % self.period))
        powers = np.cumprod(np.broadcast_to(turn[:, None], (len(turn), self.harmonics[-1])), axis=1)
        return powers.take(np.array(self.harmonics) - 1, axis=1).view(np.float64)


def seasons_of(settings: "Decomposition", calendar: Calendar) -> list[Season]:
    """The seasons to fit, longest first. None repeats a frequency of a shorter one, or passes what the steps show."""
    seasons: list[Season] = []
    for name, period, order, usual_order in sorted(_wanted(settings, calendar), key=lambda season: season[1]):
        highest = min(usual_order if order is None else order, int(period / 2))
        taken = {round(season.period / harmonic, 6) for season in seasons for harmonic in season.harmonics}
        harmonics = tuple(each for each in range(1, highest + 1) if round(period / each, 6) not in taken)
        if harmonics:
            seasons.append(Season(name, period, harmonics, _LEAST_CYCLES * period if order is None else 0))
    return seasons[::-1]


def _wanted(settings: "Decomposition", calendar: Calendar) -> list[tuple[str, float, int | None, int]]:
    """Each season's name, period, the order asked for, and the order that suits the calendar."""
    wanted: list[tuple[str, float, int | None, int]] = [(*custom, 0) for custom in settings.custom_seasons]
    year, week, day = _periods(calendar)
    wanted.append(("yearly", year, settings.yearly, 6 if day > 1 else 20))
    wanted += [("weekly", week, settings.weekly, 23), ("daily", day, settings.daily, 12)]
    named = [period for _, period, _, _ in wanted]
    others = [period for period in calendar.seasons if not np.isclose(named, period, atol=0.01).any()]
    return wanted + [(f"season_{period:g}", period, None, 12) for period in others]


def _periods(calendar: Calendar) -> tuple[float, float, float]:
    """Steps in a year, a week and a day. The year is the mean one, so its phase holds through years of 53 weeks."""
    if calendar.unit == "step":
        return 0, 0, 0
    if calendar.months or calendar.twice_monthly:
        return 24 if calendar.twice_monthly else 12 / calendar.months, 0, 0
    if calendar.open_steps:
        week = len(calendar.open_steps)
        return week * YEAR / WEEK, week, calendar.seasons[0] if calendar.seasons[0] < week else 0
    return YEAR / calendar.duration, WEEK / calendar.duration, DAY / calendar.duration


def local_steps(calendar: Calendar, positions: Integers) -> Floats | Integers:
    """Positions as the local clock counts them. Only steps that are even in UTC differ."""
    if not calendar.elapsed:
        return positions
    return np.asarray(calendar.local(positions)).astype(np.int64) / calendar.duration


def has_days_of_month(calendar: Calendar) -> bool:
    return calendar.unit in ("day", "working_day") and calendar.count == 1


def days_of_month(calendar: Calendar, positions: Integers) -> Floats:
    """[positions, DAYS_OF_MONTH]; centred indicators. On working days, the last day is the last working one."""
    today, tomorrow = (np.asarray(calendar.local(positions + ahead), "datetime64[D]") for ahead in (0, 1))
    month = today.astype("datetime64[M]")
    columns = np.full((len(positions), len(DAYS_OF_MONTH)), -12 * DAY / YEAR)
    columns[np.arange(len(positions)), (today - month).astype(np.int64)] += 1
    columns[:, -1] += tomorrow.astype("datetime64[M]") != month
    return columns
