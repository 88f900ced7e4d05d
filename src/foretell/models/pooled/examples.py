"""Examples for the pooled models: moments in a series' past, described alike, with what came next."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import polars as pl

from foretell.arrays import Flags, Floats, Integers, offsets, spans
from foretell.kernels import examples as kernels
from foretell.kernels.profiles import CHAINS, LONG, SHORT, WORKDAY, YEAR_OF_DATES, YEAR_OF_WEEKS
from foretell.models.base import LONGEST_HISTORY, Model, fill_gaps, spare_offset
from foretell.models.pooled.drivers import DriverFeatures
from foretell.models.statistical.per_series import straying_room
from foretell.models.traits import measure_traits
from foretell.series.calendar import Calendar
from foretell.series.panel import Panel

# A positive series is modelled in logarithms, unless it comes so near 0 that they would make a spike of it.
_LEAST_SHARE_FOR_LOGARITHM = 0.01
_LONGEST_YEAR = 9000  # steps; the history holds two years of hours, and not of anything finer
_LARGEST_FEATURE, _LARGEST_TARGET = 30.0, 60.0


@dataclass(frozen=True)
class ExampleModel(Model):
    """A model that learns from `Examples`. A change to what an example means needs a new `design`."""

    design: ClassVar[int] = 2
    pooled: ClassVar[bool] = True
    handles_gaps: ClassVar[bool] = True
    uses_drivers: ClassVar[bool] = True


@dataclass(frozen=True, eq=False)
class Origins:
    """Moments to forecast from, and steps ahead of each. Every array is [origins] first."""

    series: Integers
    ages: Integers  # the last step seen, counted from the series' start
    steps: Integers  # [origins, steps]
    context: Floats  # [origins, features]
    features: Floats  # [origins, steps, features]
    references: Floats  # [origins, steps]; the forecast that a model corrects
    scales: Floats  # [origins, steps]; the unit of that correction

    @property
    def ahead(self) -> Integers:
        return self.ages[:, None] + self.steps


def chain_periods(calendar: Calendar) -> tuple[Floats, Integers]:
    """[CHAINS] each: the period of each chain that the calendar has, else 0, and the steps that its lags move by."""
    periods, days = np.zeros(CHAINS), np.ones(CHAINS, dtype=np.int64)
    whole = [season for season in calendar.seasons if season.is_integer()][:2]
    periods[[SHORT, LONG][: len(whole)]] = whole
    week = max(whole, default=1.0)
    year = next((season for season in calendar.seasons if not season.is_integer()), 0.0)
    if periods[LONG] == 7 * periods[SHORT] > 0:
        periods[WORKDAY], days[WORKDAY] = week, periods[SHORT]
        if not year and week < calendar.year < _LONGEST_YEAR:
            year, days[YEAR_OF_DATES] = calendar.year, periods[SHORT]
    periods[YEAR_OF_WEEKS] = round(year / week) * week if year > week else round(year)
    periods[YEAR_OF_DATES] = year
    return periods, days


class Examples:
    """A panel, ready to be cut into examples.

    With `linear_effects`, each series' own linear response to the drivers is taken out first and put back at the end,
    so that a promotion does not pass for a change of level.
    """

    def __init__(self, panel: Panel, horizon: int, linear_effects: bool = True, logarithms: bool = True) -> None:
        self.panel = panel = panel.tail(LONGEST_HISTORY).compact()
        self.horizon = horizon
        self.traits = measure_traits(panel)
        self._periods, self._days = chain_periods(panel.calendar)
        self._gaps, filled = np.isnan(panel.values), fill_gaps(panel).values
        self._offset = np.nan_to_num(spare_offset(self.traits.low, self.traits.high))
        filled = filled - np.repeat(self._offset, panel.lengths)
        self._size = size = np.maximum(np.add.reduceat(np.abs(filled), panel.starts) / panel.lengths, 1e-300)
        self.logged = (np.minimum.reduceat(filled, panel.starts) > _LEAST_SHARE_FOR_LOGARITHM * size) & logarithms
        self._grains = ~np.logical_or.reduceat(np.abs(panel.values - np.rint(panel.values)) > 0, panel.starts) / size
        self._values = filled / np.repeat(size, panel.lengths)
        np.log(self._values, out=self._values, where=np.repeat(self.logged, panel.lengths))
        # The level is a season's mean, unless that is a year of weeks or days and so too stale.
        self._level = int(self._periods[SHORT]) or (4 if panel.calendar.seasons else 1)
        self.drivers = DriverFeatures(panel, self._level) if panel.drivers else None
        self._effects, self._effect_starts = np.zeros(panel.lengths.max() + horizon), np.zeros_like(panel.starts)
        if self.drivers and linear_effects:
            self._effects = self.drivers.effects(self._values, panel, horizon)
            self._effect_starts = offsets(panel.lengths + horizon)
            self._values -= self._effects[spans(self._effect_starts, panel.lengths)]

    @property
    def chains(self) -> Flags:
        """[CHAINS]; which ones have a block of features."""
        return self._periods > 0

    def latest(self, chosen: slice = slice(None)) -> Origins:
        """The whole horizon of the `chosen` series, from the last value that each really has."""
        panel, series = self.panel, np.arange(len(self.panel))[chosen]
        ages = panel.lengths[series] - 1
        for index in np.flatnonzero(self._gaps[panel.ends[series] - 1]):
            ages[index] -= np.argmin(np.isnan(panel.series(series[index])[::-1]))
        return self._describe(series, ages, (panel.lengths[series] - ages)[:, None] + np.arange(self.horizon))

    def sample(self, count: int, steps: int, random: np.random.Generator, skew: float = 1.0) -> Origins:
        """Up to `count` origins, each with `steps` steps after it. Short series are favoured.

        So are recent times, where `skew` is above 1.
        """
        panel = self.panel
        least = np.minimum(np.maximum(self._level, 3), np.maximum(panel.lengths // 3, 2))
        room = np.where(np.isfinite(self.traits.scale), np.maximum(panel.lengths - least, 0), 0)
        chances = np.sqrt(room) if room.any() else np.ones(len(panel))
        series = random.choice(len(panel), count * room.any(), p=chances / chances.sum())
        at = panel.ends[series] - 2 - (room[series] * random.random(len(series)) ** skew).astype(np.int64)
        at = np.sort(at[~self._gaps[at]])
        series = np.searchsorted(panel.starts, at, side="right") - 1
        most = np.minimum(panel.ends[series] - 1 - at, self.horizon)
        ahead = 1 + (random.random((len(at), steps)) * most[:, None]).astype(np.int64)
        return self._describe(series, at - panel.starts[series], ahead)

    @property
    def origin_count(self) -> int:
        return int(np.maximum(self.traits.known - self._level, 0)[np.isfinite(self.traits.scale)].sum())

    def _describe(self, series: Integers, ages: Integers, steps: Integers) -> Origins:
        panel, blocks = self.panel, self.chains.sum()
        context = np.zeros((len(series), kernels.ORIGIN_COMMON + blocks * kernels.ORIGIN_BLOCK), dtype=np.float32)
        features = np.zeros((*steps.shape, kernels.STEP_COMMON + blocks * kernels.STEP_BLOCK), dtype=np.float32)
        references, scales = np.empty((2, *steps.shape))
        whole = np.ceil(self._periods).astype(np.int64)
        bases = whole[[SHORT, YEAR_OF_WEEKS]]  # the season that sets each stage's pace
        flat = self._values, self._gaps, self._effects
        kernels.describe(
            (*flat, panel.starts, self._effect_starts, panel.first, self.logged, self._grains),
            (self._periods, whole, self._days, bases),
            (series, ages, steps),
            kernels.workspace(ages.max(initial=0) + 1, whole.max()),
            context, features, references, scales,
        )  # fmt: skip
        for table in (context, features):
            np.clip(table, -_LARGEST_FEATURE, _LARGEST_FEATURE, out=table)
        return Origins(series, ages, steps, context, features, references, scales)

    def _effects_at(self, origins: Origins) -> Floats:
        return self._effects[self._effect_starts[origins.series, None] + origins.ahead]

    def targets(self, origins: Origins) -> tuple[Floats, Floats]:
        """The corrections that were called for and their weights, both [origins, steps]. A gap has no weight."""
        wanted = self.panel.starts[origins.series, None] + origins.ahead
        targets = np.clip(
            (self._values[wanted] - origins.references) / origins.scales, -_LARGEST_TARGET, _LARGEST_TARGET
        )
        # After a flat past any move is off the scale, and chasing it would drive a network's weights ever upwards.
        usable = ~self._gaps[wanted] & (origins.scales > 3 * kernels.LEAST_SCALE)
        return targets.astype(np.float32), usable.astype(np.float32)

    def importance(self, origins: Origins) -> Floats:
        """[origins, steps]; a unit of correction in units of MASE, so that training aims at what is scored."""
        series = origins.series[:, None]
        slope = np.exp(np.where(self.logged[series], np.minimum(origins.references, 50), 0.0))
        weights = origins.scales * slope * self._size[series] / self.traits.scale[series]
        return np.minimum(weights / (weights.mean() if weights.size else 1.0), 3.0).astype(np.float32)

    def floors(self, origins: Origins) -> Floats:
        """[origins, steps]; the correction that gives 0 where a series never goes below it, else one out of reach."""
        bounded = ((self.traits.low >= 0) & ~self.logged)[origins.series, None]
        floors = np.where(bounded, -(origins.references + self._effects_at(origins)) / origins.scales, -np.inf)
        return np.clip(floors, -2 * _LARGEST_TARGET, _LARGEST_TARGET).astype(np.float32)

    def restore(self, origins: Origins, corrections: Floats) -> Floats:
        """Back to the series' units, from [origins, steps, ...]."""
        series, more = origins.series, tuple(range(2, corrections.ndim))
        values = np.expand_dims(origins.scales, more) * corrections
        references = origins.references + self._effects_at(origins)
        values += np.expand_dims(references, more)
        logged, low = self.logged[series], np.expand_dims(self.traits.low[series, None], more)
        # A wide band in logarithms runs away, so it gets the room that the statistical models have, beyond what the
        # history has reached or the drivers call for.
        own = series[logged]
        bottom, top = (
            (bound[own] - self._offset[own]) / self._size[own] for bound in (self.traits.low, self.traits.high)
        )
        room = straying_room(bottom, top, self.panel.lengths[own], self.horizon)
        room = np.take_along_axis(room, np.minimum(origins.steps[logged], self.horizon) - 1, axis=1)
        ceiling = np.maximum(top[:, None], np.exp(np.minimum(references[logged], 50))) + room
        values[logged] = np.minimum(np.exp(np.minimum(values[logged], 50)), np.expand_dims(ceiling, more))
        values *= np.expand_dims(self._size[series, None], more)
        values += np.expand_dims(self._offset[series, None], more)
        flat = (self.traits.low == self.traits.high)[series]
        values[flat] = low[flat]
        return np.maximum(values, np.where(low >= 0, 0.0, -np.inf))

    def phases(self, origins: Origins) -> Floats:
        """[origins, steps, seasons]; how far through each season a step falls, from 0 to 1."""
        positions, periods = (
            self.panel.first[origins.series, None] + origins.ahead,
            np.array(self.panel.calendar.seasons),
        )
        return (positions[..., None] % periods / periods).astype(np.float32)

    def waves(self, origins: Origins) -> Floats:
        """The seasons' first harmonics. 0 until a season has come twice, or they would name single dates."""
        repeated = origins.ages[:, None, None] >= 2 * np.array(self.panel.calendar.seasons)
        angles = self.phases(origins) * np.float32(2 * np.pi)
        return np.concatenate(
            [wave(order * angles) * repeated for order in (1, 2, 3) for wave in (np.sin, np.cos)], axis=2
        )

    def table(self, origins: Origins, seasons: Floats) -> Floats:
        """[origins * steps, features], for a model that reads a step a row, with `seasons` as waves or phases."""
        context = origins.context[:, kernels.SUMMARY]
        context = np.broadcast_to(context[:, None], (*origins.steps.shape, context.shape[1]))
        table = np.concatenate([origins.features, context, self.driver_features(origins), seasons], axis=2)
        return table.reshape(origins.steps.size, table.shape[2])

    def driver_features(self, origins: Origins) -> Floats:
        """[origins, steps, features]"""
        if not self.drivers:
            return np.zeros((*origins.steps.shape, 0), dtype=np.float32)
        recent = self.drivers.at_origins(origins.series, origins.ages)[:, None]
        recent = np.broadcast_to(recent, (*origins.steps.shape, recent.shape[2]))
        return np.concatenate([self.drivers.at_steps(origins.series, origins.ages, origins.steps), recent], axis=2)


def compile_kernels() -> None:
    edges = np.array([0]), np.array([2])
    Examples(Panel(np.arange(2.0), *edges, edges[0], Calendar.steps(), pl.DataFrame()), 1).latest()
