"""The columns of the regression, what each belongs to, and how large its coefficient is expected to be."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from foretell.arrays import Flags, Floats, Integers
from foretell.models.decomposition.settings import DecompositionSettings
from foretell.series.calendar import Calendar
from foretell.series.clock import DAY, WEEK, YEAR
from foretell.series.panel import DriverColumn, Panel

DAYS_OF_MONTH = (*(f"day {day}" for day in range(1, 32)), "the last day")
_LEAST_CYCLES = 1.5  # with fewer, a season cannot be told from the trend
SEASON = "season "  # begins the name of a season's block

_STEPS_PER_CHANGE_POINT = 8
_LEAST_DAYS_FOR_DAY_OF_MONTH = 120
_SMOOTHNESS = 2.2  # the variance of a harmonic falls with this power of its number
_LONGEST_ECHO = 2016  # steps; a week of five-minute readings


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


def seasons_of(settings: DecompositionSettings, calendar: Calendar) -> list[Season]:
    """The seasons to fit, longest first. None repeats a frequency of a shorter one, or passes what the steps show."""
    seasons: list[Season] = []
    for name, period, order, usual_order in sorted(_wanted(settings, calendar), key=lambda season: season[1]):
        highest = min(usual_order if order is None else order, int(period / 2))
        taken = {round(season.period / harmonic, 6) for season in seasons for harmonic in season.harmonics}
        harmonics = tuple(each for each in range(1, highest + 1) if round(period / each, 6) not in taken)
        if harmonics:
            seasons.append(Season(name, period, harmonics, _LEAST_CYCLES * period if order is None else 0))
    return seasons[::-1]


def _wanted(settings: DecompositionSettings, calendar: Calendar) -> list[tuple[str, float, int | None, int]]:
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


@dataclass(frozen=True, eq=False)
class Block:
    """Columns whose coefficients share one learned variance."""

    name: str
    shape: Floats  # [columns]; the variance of each coefficient, relative to the block's
    variance: float  # expected beforehand, relative to the variance of the noise
    evenness: float  # low: a few coefficients may be far larger than the rest, which go to 0
    opening: float = 0.0  # the least variance in the first fit, or a sharp pattern would be taken for outliers
    paired: bool = False  # cosine and sine are penalised alike, so that no phase is favoured


@dataclass(frozen=True, eq=False)
class RegressionTerms:
    """The columns in order: level, slope, change points, seasons, days of the month, drivers."""

    calendar: Calendar
    change_points: int
    change_point_range: float
    sloped: bool
    seasons: tuple[Season, ...]
    day_of_month: bool
    drivers: tuple[DriverColumn, ...]
    echo: int  # after how many steps a residual is expected again; 1 for never

    @classmethod
    def of(cls, settings: DecompositionSettings, panel: Panel, length: float = np.inf) -> Self:
        """The terms that a series of this many steps can support; by default, all of them."""
        sloped = settings.trend != "flat"
        day_of_month = settings.day_of_month
        if day_of_month is None:
            day_of_month = length >= _LEAST_DAYS_FOR_DAY_OF_MONTH
        seasons = tuple(season for season in seasons_of(settings, panel.calendar) if length >= season.least_steps)
        echo = panel.calendar.season
        return cls(
            panel.calendar,
            int(min(settings.change_points, length / _STEPS_PER_CHANGE_POINT)) if sloped else 0,
            settings.change_point_range,
            sloped,
            seasons,
            day_of_month and has_days_of_month(panel.calendar),
            panel.drivers.columns if panel.drivers else (),
            echo if echo <= _LONGEST_ECHO and any(round(season.period) == echo for season in seasons) else 1,
        )

    @cached_property
    def blocks(self) -> list[Block]:
        blocks = [
            Block("level", np.ones(1), 1e8, 1e8),
            Block("slope", np.ones(int(self.sloped)), 5, 1),
            Block("change_points", np.ones(self.change_points), 10, 1),
        ]
        for season in self.seasons:
            shape = np.repeat(np.array(season.harmonics, float) ** -_SMOOTHNESS, 2)
            opening = 0.2 if season.period == self.echo else 0.0
            blocks.append(Block(SEASON + season.name, shape, 0.04, 10, opening, paired=True))
        return [
            *blocks,
            Block("day_of_month", np.ones(len(DAYS_OF_MONTH) * self.day_of_month), 0.002, 1),
            Block("drivers", np.ones(len(self.drivers)), 1, 1, opening=100),
        ]

    @cached_property
    def slices(self) -> dict[str, slice]:
        ends = np.cumsum([len(block.shape) for block in self.blocks]).tolist()
        return {block.name: slice(end - len(block.shape), end) for block, end in zip(self.blocks, ends, strict=True)}

    @property
    def width(self) -> int:
        return self.slices["drivers"].stop

    def places_in(self, whole: Self) -> Integers:
        """Where these columns stand among a superset of them."""
        return np.concatenate([whole.slices[block.name].start + np.arange(len(block.shape)) for block in self.blocks])

    @property
    def knots(self) -> Floats:
        """Where the slope may change, from -1 at the first step to 0 at the last."""
        return np.linspace(-1, self.change_point_range - 1, self.change_points + 1)[1:]

    def trend_columns(self, elapsed: Floats) -> Floats:
        """[series, steps, columns], for times on the scale of `knots`. The slope is a change at the first step."""
        columns = np.maximum(elapsed[..., None] - np.array([-1, *[-1] * self.sloped, *self.knots]), 0)
        columns[..., 0] = 1
        return columns

    def calendar_columns(self, positions: Integers) -> Floats:
        """[positions, columns]; the seasons and the days of the month."""
        steps = local_steps(self.calendar, positions)
        columns = [np.empty((len(positions), 0)), *(season.waves(steps) for season in self.seasons)]
        if self.day_of_month:
            columns.append(days_of_month(self.calendar, positions))
        return np.concatenate(columns, axis=1)

    @property
    def calendar_slice(self) -> slice:
        return slice(self.slices["change_points"].stop, self.slices["drivers"].start)

    @cached_property
    def events(self) -> Flags:
        return np.array([column.kind == "event" for column in self.drivers], dtype=bool)

    @cached_property
    def categories(self) -> Flags:
        return np.array([column.kind == "category" for column in self.drivers], dtype=bool)


def driver_values(panel: Panel, steps: int, known: Integers) -> Floats:
    """[series, steps, drivers], from each series' first step; NaN after its first `known` steps."""
    if panel.drivers is None:
        return np.empty((len(panel), steps, 0))
    rows = panel.drivers.starts[:, None] + np.arange(steps)
    inside = (np.arange(steps) < known[:, None]) & (rows < len(panel.drivers.values))
    values = np.full((*rows.shape, len(panel.drivers.columns)), np.nan)
    values[inside] = panel.drivers.values[rows[inside]]
    return values
