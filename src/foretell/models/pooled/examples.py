"""Examples for the pooled models: moments in a series' past, scaled alike, with what came next."""

from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np

from foretell.arrays import Floats, Integers
from foretell.kernels import examples as kernels
from foretell.metrics import mean_of_known
from foretell.models.base import Model
from foretell.models.traits import measure_traits
from foretell.series.panel import Panel

# A positive series is modelled in logarithms, unless it comes so near 0 that they would make a spike of it.
_LEAST_SHARE_FOR_LOGARITHM = 0.01
_LONGEST_HISTORY = 20_000
_FLAT_SPREAD, _LARGEST_TARGET = 2e-8, 60.0
_MOST_LAGS = 200
_RECENT_LAGS = 8
# After the kernel's context come the slots on the series' size.
_RELATIVE_SPREAD, _IS_LOGGED, _DISTANCE_FROM_ZERO, _CONTEXT_FEATURES = range(
    kernels.CONTEXT_FEATURES, kernels.CONTEXT_FEATURES + 4
)
_CALENDAR_FEATURES, _STEP_FEATURES = 3, 3
COMMON_FEATURES = (
    _CONTEXT_FEATURES + _RECENT_LAGS + _CALENDAR_FEATURES + _STEP_FEATURES + 2 * kernels.FEATURES_PER_SEASON
)
_STEPS_FOR_STANDARDISING = 256
_STEPS_FOR_EFFECTS = 2000
# Ridge penalties: a number's spread may move the series by about half its noise, and a rare event by more.
_NUMBER_PENALTY, _FLAG_PENALTY = 6.0, 1.5
_NOISE_MARGIN = 4.0  # neighbouring changes share their errors, so they are less evidence than they seem


@dataclass(frozen=True)
class ExampleModel(Model):
    """A model that learns from `Examples`. A change to what an example means needs a new `design` in each of them."""

    pooled: ClassVar[bool] = True
    uses_drivers: ClassVar[bool] = True


@dataclass(frozen=True, eq=False)
class Origins:
    """Moments to forecast from. Every array is [origins] first."""

    series: Integers
    at: Integers  # the index in the flat array of the last value seen
    centre: Floats
    spread: Floats
    context: Floats  # [origins, features]


class Examples:
    """A gap-free panel, ready to be cut into examples.

    With `linear_effects`, each series' own linear response to the drivers is taken out first and put back at the end,
    so that a promotion does not pass for a change of level.
    """

    def __init__(self, panel: Panel, horizon: int, linear_effects: bool = True) -> None:
        self.panel = panel = panel.tail(_LONGEST_HISTORY).compact()
        self.horizon = horizon
        self.traits = traits = measure_traits(panel)
        calendar = panel.calendar
        self._periods = calendar.seasons[:2]
        # The level is a season's mean, unless that is a year of weeks or days and so too stale.
        whole = bool(self._periods) and self._periods[0].is_integer()
        self._level = calendar.season if whole else 4 if self._periods else 1
        self._snaps = (1, self._level if whole else 1)
        self._reach = int(max(3 * calendar.season, 2 * horizon, 12))
        self._lag_count = int(min(max(2 * calendar.season, 2 * horizon, 12), _MOST_LAGS))
        size = np.maximum(np.add.reduceat(np.abs(panel.values), panel.starts) / panel.lengths, 1e-300)
        self.logged = traits.low > _LEAST_SHARE_FOR_LOGARITHM * size
        self._size = size
        self._values = panel.values / np.repeat(size, panel.lengths)
        np.log(self._values, out=self._values, where=np.repeat(self.logged, panel.lengths))
        self._drivers = DriverFeatures(panel, self._level) if panel.drivers else None
        if self._drivers and linear_effects:
            self._drivers.remove_effects(self._values, panel)
        self._sums = np.empty((len(self._values), kernels.RUNNING_SUMS))
        kernels.accumulate(
            self._values, panel.starts, panel.ends, calendar.season, round(max(self._periods, default=1)), self._sums
        )

    @cached_property
    def latest(self) -> Origins:
        return self._describe(np.arange(len(self.panel)), self.panel.ends - 1)

    def sample(self, count: int, random: np.random.Generator) -> Origins:
        """`count` origins that have something after them, or none. Short series and recent times are favoured."""
        panel = self.panel
        least = np.minimum(np.maximum(self._level, 3), np.maximum(panel.lengths // 3, 2))
        room = np.where(np.isfinite(self.traits.scale), np.maximum(panel.lengths - least, 0), 0)
        if not room.any():
            return self._describe(np.zeros(0, dtype=np.int64), np.zeros(0, dtype=np.int64))
        chances = np.sqrt(room)
        series = random.choice(len(panel), count, p=chances / chances.sum())
        back = (room[series] * random.random(count) ** 1.5).astype(np.int64)
        return self._describe(series, panel.ends[series] - 2 - back)

    @property
    def origin_count(self) -> int:
        return int(np.maximum(self.panel.lengths - self._level, 0)[np.isfinite(self.traits.scale)].sum())

    def _describe(self, series: Integers, at: Integers) -> Origins:
        centre, spread = np.empty(len(at)), np.empty(len(at))
        context = np.empty((len(at), _CONTEXT_FEATURES), dtype=np.float32)
        starts = self.panel.starts[series]
        kernels.describe_origins(
            self._values, self._sums, starts, at, self._level, self._reach, centre, spread, context
        )
        logged = self.logged[series]
        relative = spread / np.where(logged, 1.0, np.abs(centre) + spread)
        context[:, _RELATIVE_SPREAD] = np.maximum(np.log(relative), -7) + 2
        context[:, _IS_LOGGED] = logged
        context[:, _DISTANCE_FROM_ZERO] = np.where(logged, 0.0, np.clip(centre / spread, -3, 3))
        return Origins(series, at, centre, spread, context)

    def _lags(self, origins: Origins, count: int) -> Floats:
        """[origins, count], latest first."""
        lags = np.empty((len(origins.at), count), dtype=np.float32)
        starts, season = self.panel.starts[origins.series], self.panel.calendar.season
        kernels.gather_lags(self._values, starts, origins.at, season, origins.centre, origins.spread, lags)
        return lags

    def every_step(self, origins: Origins) -> Integers:
        return np.tile(np.arange(1, self.horizon + 1), (len(origins.at), 1))

    def sample_steps(self, rows: int, each: int, random: np.random.Generator) -> tuple[Origins, Integers]:
        """About `rows` examples, or as many as differ: origins, and `each` steps from them whose values are known."""
        origins = self.sample(min(rows, 2 * self.origin_count * min(self.horizon, 6)) // each + 1, random)
        most = np.minimum(self.panel.ends[origins.series] - 1 - origins.at, self.horizon)
        return origins, 1 + (random.random((len(most), each)) * most[:, None]).astype(np.int64)

    def _echoes(self, origins: Origins, steps: Integers) -> list[Floats]:
        """[origins, steps, features] for two seasons; what each step's phase held in earlier ones."""
        echoes = np.zeros((2, *steps.shape, kernels.FEATURES_PER_SEASON), dtype=np.float32)
        starts = self.panel.starts[origins.series]
        for index, (period, snap) in enumerate(zip(self._periods, self._snaps, strict=False)):
            kernels.gather_echoes(
                self._values, self._sums, starts, origins.at, steps, period, snap, self._level,
                origins.centre, origins.spread, echoes[index],
            )  # fmt: skip
        return list(echoes)

    def _moves(self, origins: Origins) -> list[Floats]:
        """[origins, horizon] for each season."""
        moves = np.empty((len(self._periods), len(origins.at), self.horizon), dtype=np.float32)
        starts = self.panel.starts[origins.series]
        for out, period, snap in zip(moves, self._periods, self._snaps, strict=False):
            kernels.gather_moves(
                self._values, self._sums, starts, origins.at, period, snap, self._level, origins.spread, out
            )
        return list(moves)

    def _phases(self, origins: Origins, steps: Integers) -> Floats:
        """[origins, steps, seasons]; how far through each season a step falls, from 0 to 1."""
        positions = (self.panel.first - self.panel.starts)[origins.series] + origins.at
        periods = np.array(self.panel.calendar.seasons)
        return (((positions[:, None] + steps)[..., None] % periods) / periods).astype(np.float32)

    def _waves(self, origins: Origins, steps: Integers) -> Floats:
        """The seasons' first harmonics. 0 until a season has come twice, or they would name single dates."""
        repeated = self._ages(origins)[:, None, None] >= 2 * np.array(self.panel.calendar.seasons)
        angles = self._phases(origins, steps) * np.float32(2 * np.pi)
        return np.concatenate(
            [wave(order * angles) * repeated for order in (1, 2, 3) for wave in (np.sin, np.cos)], axis=2
        )

    def _driver_features(self, origins: Origins, steps: Integers) -> Floats:
        """[origins, steps, features]"""
        if not self._drivers:
            return np.zeros((*steps.shape, 0), dtype=np.float32)
        ages = self._ages(origins)
        recent = _for_each_step(self._drivers.at_origins(origins.series, ages), steps)
        return np.concatenate([self._drivers.at_steps(origins.series, ages, steps), recent], axis=2)

    def targets(self, origins: Origins, steps: Integers) -> tuple[Floats, Floats]:
        """Scaled values and their weights, both [origins, steps]; the weight is 0 past a series' end.

        Weighted absolute errors are in units of the series' MASE scale, so training aims at what is scored.
        """
        wanted = origins.at[:, None] + steps
        last = self.panel.ends[origins.series, None] - 1
        targets = (self._values[np.minimum(wanted, last)] - origins.centre[:, None]) / origins.spread[:, None]
        series = origins.series
        slope = np.exp(np.where(self.logged[series], origins.centre, 0.0))
        weights = np.clip(origins.spread * slope * self._size[series] / self.traits.scale[series], 0.0, 3.0)
        # After a flat past any move is off the scale, and chasing it would drive a network's weights ever upwards.
        weights[origins.spread < _FLAT_SPREAD] = 0.0
        targets = np.clip(targets, -_LARGEST_TARGET, _LARGEST_TARGET)
        return targets.astype(np.float32), (weights[:, None] * (wanted <= last)).astype(np.float32)

    def restore(self, origins: Origins, scaled: Floats) -> Floats:
        """Back to the series' units, from [origins, horizon, ...]."""
        shape = (-1,) + (1,) * (scaled.ndim - 1)
        values = origins.centre.reshape(shape) + origins.spread.reshape(shape) * scaled
        if self._drivers:
            effects = self._drivers.effects(origins.series, self._ages(origins)[:, None] + self.every_step(origins))
            values += effects.reshape(effects.shape + shape[2:])
        logged = self.logged[origins.series]
        values[logged] = np.exp(np.minimum(values[logged], 50))
        values *= self._size[origins.series].reshape(shape)
        flat = (self.traits.low == self.traits.high)[origins.series]
        values[flat] = self.traits.low[origins.series[flat]].reshape(shape)
        return np.maximum(values, np.where(self.traits.low[origins.series] >= 0, 0.0, -np.inf).reshape(shape))

    def common_features(self, origins: Origins, steps: Integers) -> Floats:
        """[origins, steps, features]; what means the same for any series, calendar and horizon."""
        short, long = (*self._periods, 1.0, 1.0)[:2]
        calendar = np.log([self._level, short, long]) / 2 - 1
        shared = np.hstack(
            [origins.context, self._lags(origins, _RECENT_LAGS), np.tile(calendar, (len(steps), 1))], dtype=np.float32
        )
        ahead = np.arange(self.horizon + 1.0).clip(1)
        ahead = np.stack([2 / ahead, np.log(ahead) - 1.5, np.minimum(ahead / max(self._level, 3), 6) - 1], axis=1)
        parts = [_for_each_step(shared, steps), ahead.astype(np.float32)[steps], *self._echoes(origins, steps)]
        return np.concatenate(parts, axis=2)

    def step_table(self, origins: Origins, steps: Integers, waves: bool = True) -> Floats:
        """[origins * steps, features]; the common features, the drivers, and the seasons as waves or plain phases."""
        seasons = self._waves(origins, steps) if waves else self._phases(origins, steps)
        parts = [self.common_features(origins, steps), self._driver_features(origins, steps)]
        table = np.concatenate([*parts, seasons], axis=2)
        return table.reshape(steps.size, table.shape[2])

    def window_table(self, origins: Origins) -> Floats:
        """[origins, features]; a long run of lags, with every step's usual seasonal move and drivers."""
        steps = self.every_step(origins)
        waves = self._waves(origins, steps[:, :1])[:, 0]
        parts = [origins.context, self._lags(origins, self._lag_count), waves, *self._moves(origins)]
        if self._drivers:
            design = self._drivers.design(origins.series, self._ages(origins)[:, None] + steps)
            parts.append(design.reshape(len(steps), self.horizon * design.shape[2]))
        return np.hstack(parts)

    def _ages(self, origins: Origins) -> Integers:
        return origins.at - self.panel.starts[origins.series]


def _for_each_step(features: Floats, steps: Integers) -> Floats:
    return np.broadcast_to(features[:, None], (*steps.shape, features.shape[1]))


class DriverFeatures:
    """Numbers are standardised by their own series' past, so that a price cut looks alike in every series."""

    def __init__(self, panel: Panel, level: int) -> None:
        assert panel.drivers is not None
        self._starts, self._level = panel.drivers.starts, level
        self._season = panel.calendar.season if panel.calendar.season == level else 1
        numeric = np.array([column.kind == "number" for column in panel.drivers.columns], dtype=bool)
        self._values, self._numbers, self._flags = (
            panel.drivers.values,
            np.flatnonzero(numeric),
            np.flatnonzero(~numeric),
        )
        self._slopes = np.zeros((len(panel), len(numeric)))
        back = np.arange(min(int(panel.lengths.max()), _STEPS_FOR_STANDARDISING))
        steps = panel.lengths[:, None] - 1 - back
        past = self._values[(self._starts[:, None] + np.maximum(steps, 0))[..., None], self._numbers]
        past[steps < 0] = np.nan
        self._means = mean_of_known(past, axis=1)
        spreads = np.sqrt(mean_of_known((past - self._means[:, None]) ** 2, axis=1))
        self._spreads = np.where(spreads > 1e-9 * np.abs(self._means), spreads, np.abs(self._means) + 1.0)

    def _standardised(self, series: Integers, steps: Integers) -> Floats:
        """[origins, steps, numbers], for steps counted from each series' start; 0 where unknown."""
        values = self._values[(self._starts[series, None] + np.maximum(steps, 0))[..., None], self._numbers]
        scores = (values - self._means[series, None]) / self._spreads[series, None]
        return np.clip(np.nan_to_num(scores), -8, 8).astype(np.float32)

    def design(self, series: Integers, steps: Integers) -> Floats:
        """[origins, steps, drivers]; the numbers, then the flags."""
        flags = np.nan_to_num(self._values[(self._starts[series, None] + steps)[..., None], self._flags])
        return np.concatenate([self._standardised(series, steps), flags], axis=2, dtype=np.float32)

    def remove_effects(self, values: Floats, panel: Panel) -> None:
        """Take each series' own linear effects out of `values`, which are laid out as the panel's.

        The effects are fitted on changes over a season, which leaves trends and seasons out of them.
        """
        lag = self._season
        penalties = np.array([_NUMBER_PENALTY] * len(self._numbers) + [_FLAG_PENALTY] * len(self._flags))
        for index in np.flatnonzero(panel.lengths > lag):
            series = values[panel.starts[index] : panel.ends[index]]
            design = self.design(np.array([index]), np.arange(len(series))[None])[0].astype(np.float64)
            changes = (design[lag:] - design[:-lag])[-_STEPS_FOR_EFFECTS:]
            moves = (series[lag:] - series[:-lag])[-_STEPS_FOR_EFFECTS:]
            self._slopes[index] = _ridge(changes, moves, penalties)
            series -= design @ self._slopes[index]

    def effects(self, series: Integers, steps: Integers) -> Floats:
        """[origins, steps]; what `remove_effects` takes out at these steps."""
        return np.einsum("osd,od->os", self.design(series, steps), self._slopes[series])

    def _recent(self, series: Integers, origins: Integers) -> Floats:
        back = np.unique(np.linspace(0, self._level - 1, 6).round().astype(np.int64))
        return self._standardised(series, origins[:, None] - back)

    def at_origins(self, series: Integers, origins: Integers) -> Floats:
        recent = self._recent(series, origins)
        flags = np.nan_to_num(self._values[(self._starts[series] + origins)[:, None], self._flags])
        return np.hstack([recent[:, 0], recent.mean(axis=1), flags.sum(axis=1, keepdims=True)], dtype=np.float32)

    def at_steps(self, series: Integers, origins: Integers, steps: Integers) -> Floats:
        """Each driver; then each number's change from the step before, and from the last known one of its phase."""
        ahead = origins[:, None] + steps
        design = self.design(series, ahead)
        now = design[..., : len(self._numbers)]
        same_phase = ahead + self._season * (-steps // self._season)
        changes = [now - self._standardised(series, then) for then in (ahead - 1, same_phase)]
        return np.concatenate([design, *changes], axis=2)


def _ridge(changes: Floats, moves: Floats, penalties: Floats) -> Floats:
    """Slopes that turn out larger than their penalty expects are fitted again with less of it.

    Otherwise a price that has changed only a few times would lose much of its effect, however plain.
    """
    gram, target = changes.T @ changes, changes.T @ moves
    slopes = np.linalg.solve(gram + np.diag(penalties), target)
    for _ in range(2):
        noise = _NOISE_MARGIN * np.mean((moves - changes @ slopes) ** 2) + 1e-12
        slopes = np.linalg.solve(gram + np.diag(1 / np.maximum(1 / penalties, slopes**2 / noise)), target)
    return slopes
