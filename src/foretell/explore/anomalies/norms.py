"""What is usual for each series, as plain numbers. Judging needs nothing of the model that they were learned with."""

from dataclasses import dataclass

import numpy as np

from foretell.arrays import Flags, Floats, Integers
from foretell.kernels.threads import map_chunks
from foretell.series.calendar import Calendar
from foretell.series.clock import DAY, YEAR


@dataclass(frozen=True, eq=False)
class Units:
    """Between each series' values and a standard scale, on which its level and seasons add up."""

    multiplicative: Flags
    lift: Floats  # added before the logarithm
    least: Floats  # a lifted value is raised to this, so that an outage has a logarithm too
    centre: Floats
    scale: Floats

    def standard(self, values: Floats, series: Integers) -> Floats:
        lifted, logged = values + self.lift[series], self.multiplicative[series]
        raised = np.maximum(lifted[logged], self.least[series[logged]])
        lifted[logged] = np.log(np.where(raised > 0, raised, np.nan))
        with np.errstate(over="ignore"):
            return np.clip((lifted - self.centre[series]) / self.scale[series], -1e12, 1e12)

    def values(self, standard: Floats, series: Integers) -> Floats:
        values, logged = standard * self.scale[series] + self.centre[series], self.multiplicative[series]
        own = series[logged]
        values[logged] = np.exp(np.minimum(values[logged], self.centre[own] + 20)) - self.lift[own]
        return values


@dataclass(frozen=True, eq=False)
class Seasons:
    periods: Floats  # [waves]; in steps of the local clock
    cosines: Floats  # [series, waves]
    sines: Floats
    month_days: Floats  # [series, 32 or 0]; what each day of the month adds, and then what being the last does

    def at(self, calendar: Calendar, positions: Integers, series: Integers, threads: int) -> Floats:
        def some(rows: slice) -> Floats:
            own, (distinct, places) = series[rows], np.unique(positions[rows], return_inverse=True)
            steps = _local(calendar, distinct).astype(np.int64) / calendar.duration if calendar.elapsed else distinct
            angles = 2 * np.pi * (steps[:, None] / self.periods % 1)
            total = np.einsum("pw,pw->p", np.cos(angles)[places], self.cosines[own])
            total += np.einsum("pw,pw->p", np.sin(angles)[places], self.sines[own])
            if self.month_days.shape[1]:
                today, tomorrow = (_local(calendar, distinct + ahead).astype("datetime64[D]") for ahead in (0, 1))
                month = today.astype("datetime64[M]")
                day, is_last = (today - month).astype(np.int64), tomorrow.astype("datetime64[M]") != month
                days = self.month_days[own]
                total += days[np.arange(len(own)), day[places]] + is_last[places] * days[:, -1]
                total -= days.sum(axis=1) * 12 * DAY / YEAR
            return total

        return np.concatenate([np.empty(0), *map_chunks(some, len(series), threads, 8_192)])


def _local(calendar: Calendar, positions: Integers) -> np.ndarray:
    return np.asarray(calendar.local(positions))


@dataclass(frozen=True, eq=False)
class Norms:
    """A point is compared with two expectations. The slow one is the level and seasons alone, so it sees an episode
    that lasts for days. The near one also follows the neighbouring points, so it sees a spike in a series that wanders.
    """

    units: Units
    seasons: Seasons
    first: Integers  # [series]; calendar positions
    starts: Integers  # [series]; into `level` and `near`
    lengths: Integers  # [series]
    level: Floats  # [points]
    near: Floats  # [points]; what the neighbours add to the slow expectation
    profile: Floats  # [series, steps of a season]; the detail that the smooth seasons miss
    scales: Floats  # [series, 2]; of the distances from the slow and the near expectation. NaN if nothing was learned
    drift: Floats  # [series]; of the level, for each step past the history
    rebound: Floats  # [series]; from the last level back to the line that the level kept to
    doubt: Floats  # [series]; the share of the slow variance that is added for each history's length ahead
    wander: Floats  # [series]; how far the level strayed from its drift
    threshold: float

    def judge(
        self, values: Floats, positions: Integers, series: Integers, calendar: Calendar, threads: int = 1
    ) -> tuple[Floats, Floats]:
        """Each point's score, in robust standard deviations, and its expected value. None depends on another."""
        steps, lengths = positions - self.first[series], self.lengths[series]
        nearest = np.clip(steps, 0, lengths - 1)
        points, beyond = self.starts[series] + nearest, np.abs(steps - nearest) / lengths
        slow = self.level[points] + self.drift[series] * np.maximum(steps - nearest, 0)
        # A level that wanders soon forgets its last value, but mostly stays within its range.
        forgotten = -np.expm1(-10 * beyond)
        slow += self.rebound[series] * forgotten * (steps > 0)
        slow += self.seasons.at(calendar, positions, series, threads)
        slow += self.profile[series, positions % self.profile.shape[1]]
        near, standard = slow + self.near[points], self.units.standard(values, series)
        variance = self.scales[series, 0] ** 2 * (1 + self.doubt[series] * beyond)
        variance += self.wander[series] ** 2 * forgotten * np.sqrt(1 + beyond)
        from_slow = np.abs(standard - slow) / np.sqrt(variance)
        from_near = np.where(beyond == 0, np.abs(standard - near) / self.scales[series, 1], 0)
        usual = np.where(from_near > np.maximum(from_slow, self.threshold), near, slow)
        return np.maximum(from_slow, from_near), self.units.values(usual, series)
