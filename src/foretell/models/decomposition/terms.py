"""The columns of the regression, what each belongs to, and how large its coefficient is expected to be."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Self

import numpy as np

from foretell.arrays import Flags, Floats, Integers
from foretell.models.decomposition.seasons import (
    DAYS_OF_MONTH,
    Season,
    days_of_month,
    has_days_of_month,
    local_steps,
    seasons_of,
)
from foretell.series.calendar import Calendar
from foretell.series.panel import DriverColumn, Panel

if TYPE_CHECKING:
    from foretell.models.decomposition.model import Decomposition

SEASON = "season "  # begins the name of a season's block

_STEPS_PER_CHANGE_POINT = 8
_LEAST_DAYS_FOR_DAY_OF_MONTH = 120
_SMOOTHNESS = 2.2  # the variance of a harmonic falls with this power of its number
_LONGEST_ECHO = 2016  # steps; a week of five-minute readings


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
class Terms:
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
    def of(cls, settings: "Decomposition", panel: Panel, length: float = np.inf) -> Self:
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
