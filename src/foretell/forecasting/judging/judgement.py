"""The state of each series, judged from what is known at a cutoff.

Models are shown a series as it would be if it always traded as usual: from its launch, without closed steps and
one-offs, at its present level, and without the patterns that they cannot hold. Their forecasts get those back.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from foretell.arrays import Flags, Floats, Integers, offsets, spans
from foretell.forecasting.judging.effects import find_knee, open_season, shared_event_effect
from foretell.forecasting.judging.peers import Peers
from foretell.kernels.episodes import CYCLE, HOLIDAYS, KNEES, PATTERNS, SHIFT, YEARLY, judge_runs
from foretell.kernels.patterns import find_ceilings, find_patterns
from foretell.kernels.threads import map_chunks
from foretell.kernels.zeros import (
    BY_SEASON,
    BY_YEAR,
    EVENT,
    ORDINARY,
    SUSPECT,
    SWITCH,
    UNKNOWN,
    UNLAUNCHED,
    judge_zeros,
)
from foretell.models.base import Task, fill_gaps
from foretell.models.traits import Traits, measure_traits
from foretell.series.calendar import Calendar
from foretell.series.clock import DAY, HOUR
from foretell.series.panel import Drivers, Panel

_SLIP = 2.0  # in logarithms; a named model gets the last values as they are, unless they are this far out
_RECENT_SEASONS = 4
_RAMP = 0.2  # of the usual value; a shop's first and last hours are busier than this
_LONG_REST, _LEAST_RESTS = 3 * HOUR, 4
_SURE = 0.15  # a chance this near to 0 or 1 would not show in the 80% band, and is taken as certain
# After so many months, a run is as likely to last as to pass. On a finer calendar that takes more steps and less time,
# by these powers; sales come back from zero after longer than a level does.
_PATIENCE, _ZERO_POWER, _LEVEL_POWER = 2.0, 0.65, 0.42


def patience(calendar: Calendar, power: float = _ZERO_POWER) -> float:
    """In steps."""
    per_month = calendar.year / 12 if calendar.unit != "step" else 1.0
    return max(_PATIENCE * per_month**power, 1.6)


def earliest_living_end(ends: Integers, calendar: Calendar) -> int:
    return int(np.quantile(ends, 0.75, method="higher")) - int(2 * patience(calendar))


def ended_long_ago(panel: Panel) -> Flags:
    """Series whose rows stop while others go on, for longer than a pause or a late report would last."""
    return panel.last < earliest_living_end(panel.last, panel.calendar)


def _chance_to_last(steps: Floats | Integers, even_odds: Floats | float) -> Floats:
    chance = 1 - 1 / (1 + (steps / even_odds) ** 4)
    return np.where(chance < _SURE, 0.0, np.where(chance > 1 - _SURE, 1.0, chance))


def _running_totals(panel: Panel, traits: Traits) -> Flags:
    """Series that keep rising and hardly ever fall. Their first zeros are real, and none of their jumps will pass."""
    changes = np.diff(panel.values, prepend=np.nan)
    changes[panel.starts] = np.nan
    rises, falls = (np.add.reduceat(moves, panel.starts, dtype=np.int64) for moves in (changes > 0, changes < 0))
    return (30 * falls < rises) & (panel.values[panel.ends - 1] == traits.high)


class Judgement:
    """`marks` and `patterns` run from each series' launch to the end of its horizon. Other arrays are [series].

    Without `reshaping`, as for models that the user named, only what is suspect is taken out.
    """

    def __init__(
        self, panel: Panel, traits: Traits, task: Task, peers: Peers, trust_end: bool, reshaping: bool
    ) -> None:
        self.panel, self.horizon, self.peers, self._threads = panel, task.horizon, peers, task.threads
        self._trust_end, self.reshaping = trust_end, reshaping
        count = len(panel)
        self.closed = np.zeros((count, task.horizon))  # the chance of it
        # The run that a series ends in: its steps, its chance to last, and its size in logarithms (-inf for zeros).
        self.ending, self.lasting, self.size = np.zeros(count, np.int64), np.zeros(count), np.zeros(count)
        self.cycle, self.growth, self.knee = np.zeros(count), np.zeros(count), np.full(count, np.nan)
        self.knee_column, self.borrows = np.zeros(count, np.int64), np.zeros(count, dtype=bool)
        self.relative, self._running = traits.low >= 0, _running_totals(panel, traits)
        self._judge_zeros(traits)

        self.patterns = np.zeros((PATTERNS, len(self.marks)))
        usual = measure_traits(self._ordinary(self.panel.values))
        self.relative = usual.low >= 0  # whether patterns are factors, or amounts
        sizes = np.fmax.reduceat(self.panel.values, self.panel.starts)
        self._lift = np.where(usual.low == 0, 0.05 * sizes + (sizes == 0), 0.0)
        self._values = self._transformed(self._ordinary(self.panel.values).values)
        living = ~self.stopped & (usual.high > usual.low)
        if reshaping:
            self._borrow_seasons(usual)
            self._take_out_effects(living & ~usual.sparse)
        self._judge_runs(np.flatnonzero(living & ~usual.sparse & ~self._ramps))
        self._share_odd_end()
        self.ceiling = np.full(count, np.inf)
        if reshaping:
            self._find_patterns(np.flatnonzero(living), usual)
            find_ceilings(self.panel.values, self.panel.starts, self.panel.ends, traits.high, self.ceiling)
        self.pattern = self.patterns.sum(axis=0)

    @property
    def stopped(self) -> Flags:
        return np.isneginf(self.size) & (self.lasting == 1)

    @property
    def signatures(self) -> Floats:
        """[series]; a number that stays the same for as long as new rows leave the old ones shown as they were."""
        return np.add.reduceat(np.abs(self.pattern[self.past]), self.panel.starts) + self.panel.first

    @cached_property
    def shown(self) -> Panel:
        """What the models see, with NaN for what is kept from them."""
        values, pattern = self.panel.values.copy(), self.pattern[self.past]
        if (changed := np.flatnonzero(pattern)).size:
            values[changed] = self.moved(values[changed], -pattern[changed], self.series[changed])
        marks = self.marks[self.past]
        # Closed hours stay: the models hold them as part of the day's shape, and learn from the hours around them.
        closed = (marks >= BY_SEASON) & ~((marks == BY_SEASON) & self.panel.calendar.within_day)
        values[(marks == SUSPECT) | (closed & self.reshaping)] = np.nan
        return replace(self.panel, values=values)

    def restored(self, forecasts: Floats) -> Floats:
        """Forecasts [series, horizon, ...] of what was shown, as forecasts of the series."""
        if not len(changed := np.flatnonzero(self.pattern[self.ahead].any(axis=1))):
            return forecasts
        spare, forecasts = (..., *[None] * (forecasts.ndim - 2)), forecasts.copy()
        forecasts[changed] = self.moved(
            forecasts[changed], self.pattern[self.ahead[changed]][spare], changed[:, None][spare]
        )
        return forecasts

    def if_lasting(self, forecasts: Floats, series: Integers) -> Floats:
        """What forecasts [some series, ...] become if the run that each series ends in lasts."""
        series = series[(..., *[None] * (forecasts.ndim - 1))]
        return np.where(np.isneginf(self.size[series]), 0.0, self.moved(forecasts, self.size[series], series))

    def without_lone_episodes(self, forecasts: Floats, series: Integers) -> Floats:
        """Forecasts [some series, horizon, any] if the yearly episodes that each has seen once do not come again."""
        return self.moved(forecasts, -self.patterns[YEARLY, self.ahead[series]][..., None], series[:, None, None])

    @cached_property
    def repeats_lone_episode(self) -> Flags:
        seasonal = np.logical_or.reduceat(self.marks == BY_YEAR, self.rows[:-1])
        return (self.patterns[YEARLY, self.ahead] != 0).any(axis=1) & ~seasonal & ~self.borrows

    def tells_nothing(self, cutoff: int, positions: Integers) -> Flags:
        """[series, steps]; where a forecast from an earlier cutoff was upset by what is now known to be a one-off."""
        origin, steps = (
            np.clip(at - self.panel.first[:, None], 0, self.panel.lengths[:, None] - 1) for at in (cutoff, positions)
        )
        origin, cells = self.rows[:-1, None] + origin, self.rows[:-1, None] + steps
        ended = (self.ending[:, None] > 0) & (positions > (self.panel.last - self.ending)[:, None])
        shifted = self.patterns[SHIFT, cells] != self.patterns[SHIFT, origin]
        closed = (self.marks[cells] >= BY_SEASON) & self.reshaping
        disrupted = (self.marks[origin] == SUSPECT) & (self.marks[np.maximum(origin - 1, 0)] == SUSPECT)
        return (
            (self.marks[cells] == SUSPECT) | closed | ended | shifted | disrupted | (cutoff < self.panel.first)[:, None]
        )

    def moved(self, values: Floats, pattern: Floats, series: Integers) -> Floats:
        factor = np.exp(np.where(self.relative[series], pattern, 0.0))
        return values * factor + np.where(self.relative[series], self._lift[series] * (factor - 1), pattern)

    def _lay_out(self) -> None:
        lengths = self.panel.lengths
        self.rows = offsets(np.append(lengths + self.horizon, 0))
        self.series = np.repeat(np.arange(len(lengths)), lengths)  # [points]
        self.past = np.arange(len(self.series)) + self.horizon * self.series  # [points]; into `marks`
        self.ahead = self.rows[1:, None] - self.horizon + np.arange(self.horizon)  # [series, horizon]; likewise

    def _ordinary(self, values: Floats) -> Panel:
        return replace(self.panel, values=np.where(self.marks[self.past] == ORDINARY, values, np.nan))

    def _transformed(self, values: Floats) -> Floats:
        return np.log(values + self._lift[self.series], out=values, where=self.relative[self.series])

    def _unexplained(self) -> Panel:
        """The (logarithms of the) ordinary values, less the patterns that have been found so far."""
        return self._ordinary(self._values - self.patterns.sum(axis=0)[self.past])

    @property
    def _drivers(self) -> tuple[Floats, Integers, Integers]:
        drivers = self.panel.drivers or Drivers((), np.zeros((1, 0)), np.zeros(len(self.panel), np.int64))
        kinds = np.array([EVENT if column.kind == "event" else SWITCH for column in drivers.columns], dtype=np.int64)
        return np.ascontiguousarray(drivers.values), drivers.starts, kinds

    def _in_threads(self, kernel: Callable[..., None], panel: Panel, chosen: Integers, *rest: Any) -> None:
        def judge(some: slice) -> None:
            kernel(panel.values, panel.starts, panel.ends, self.rows, chosen[some], *rest)

        map_chunks(judge, len(chosen), self._threads, size=1 + 100_000 * len(panel) // len(panel.values))

    def _judge_zeros(self, traits: Traits) -> None:
        panel, calendar = self.panel, self.panel.calendar
        self._lay_out()
        self.marks = np.zeros(self.rows[-1], np.int16)
        self.marks[self.past[np.isnan(panel.values)]] = UNKNOWN
        self.launched_late, self._ramps = np.zeros((2, len(panel)), dtype=bool)
        # A few negative values among zeros are returns, which say nothing of whether there are sales.
        zeros, negatives = (
            np.add.reduceat(cells, panel.starts, dtype=np.int64) for cells in (panel.values == 0, panel.values < 0)
        )
        if not len(
            chosen := np.flatnonzero(
                (zeros > negatives) & (20 * negatives <= panel.lengths) & (traits.high > 0) & ~self._running
            )
        ):
            return
        returns, runs = self.past[panel.values < 0], np.zeros((len(panel), 3), np.int64)
        seasons = np.array(calendar.seasons, dtype=np.float64), calendar.yearly_season, panel.first, self._peers_year
        self.marks[returns] = UNKNOWN
        self._in_threads(judge_zeros, panel, chosen, *seasons, *self._drivers, self.marks, self.closed, runs)
        self.marks[returns[self.marks[returns] == UNKNOWN]] = ORDINARY
        self._find_ramps(runs)
        self.closed = np.where(self.closed < _SURE, 0.0, np.where(self.closed > 1 - _SURE, 1.0, self.closed))
        self.closed *= self.reshaping
        # A series that has come back from long pauses gets the more patience.
        even_odds = np.maximum(patience(calendar), 1.5 * runs[:, 2])
        judged = self._end_in(runs[:, 0], np.full(len(panel), -np.inf), even_odds)
        self.ending[judged] = (panel.lengths - runs[:, 1])[judged]
        self._leave_out_ending(judged & ~self.stopped)

        waiting = np.add.reduceat(self.marks == UNLAUNCHED, self.rows[:-1], dtype=np.int64)
        self.launched_late = waiting > 0
        if waiting.any():
            self.panel, self.marks = panel.tail(panel.lengths - waiting).compact(), self.marks[self.marks != UNLAUNCHED]
            self._lay_out()

    def _find_ramps(self, runs: Integers) -> None:
        """Find the readings that climb from 0 or sink to it by degrees, in which no ratio tells of a disruption.

        One that also rests for hours at other times than the week before is a queue or a machine with nothing to do.
        Its zeros are values like any other, unless it has stopped for good.
        """
        panel, calendar = self.panel, self.panel.calendar
        if not calendar.within_day:
            return
        values = np.full(len(self.marks), np.nan)  # laid out as the marks, where the horizon parts the series
        values[self.past] = panel.values
        owners = np.repeat(np.arange(len(panel)), np.diff(self.rows))

        def totals(cells: Flags, sizes: Floats | None = None) -> Floats:
            return np.bincount(owners[cells], sizes, len(panel)).astype(np.float64)

        usual = totals(values > 0, values[values > 0]) / np.maximum(totals(values > 0), 1)
        for side in (1, -1):
            edges = (values > 0) & (np.roll(values, side) == 0)
            gentle = totals(edges & (values < _RAMP * usual[owners]))
            self._ramps |= (gentle >= _LEAST_RESTS) & (2 * gentle > totals(edges))
        untimely = (values == 0) & (np.roll(values, round(max(calendar.seasons, default=1))) > 0)
        begins, ends = np.flatnonzero(np.diff(untimely, prepend=False, append=False)).reshape(-1, 2).T
        rests = np.bincount(owners[begins[(ends - begins) * calendar.duration >= _LONG_REST]], minlength=len(panel))
        idles = self._ramps & (rests >= _LEAST_RESTS)
        idles &= _chance_to_last(runs[:, 0], np.maximum(patience(calendar), 1.5 * runs[:, 2])) < 1
        cells = idles[owners] & np.isin(self.marks, (SUSPECT, BY_SEASON))
        self.closed[cells[self.ahead]] = 0.0
        self.marks[cells], runs[idles] = ORDINARY, 0

    def _end_in(self, steps: Integers, size: Floats, even_odds: Floats | float) -> Flags:
        lasting = _chance_to_last(steps, even_odds)
        doubted = ((self.reshaping & ~self._running) | (np.isfinite(size) & (np.abs(size) > _SLIP) & self.relative)) & (
            not self._trust_end
        )
        judged = (steps > 0) & (self.ending == 0) & ((lasting == 1) | doubted)
        self.ending[judged], self.lasting[judged], self.size[judged] = steps[judged], lasting[judged], size[judged]
        return judged

    def _leave_out_ending(self, chosen: Flags) -> None:
        cells = spans((self.ahead[:, 0] - self.ending)[chosen], self.ending[chosen])
        self.marks[cells[self.marks[cells] == ORDINARY]] = SUSPECT

    def _share_odd_end(self) -> None:
        """What is wild for the panel as a whole, such as a part period, need not be for any one noisy series."""
        odd = (self.panel.last == self.peers.end) & (self.ending == 0) & (self.panel.lengths > self.peers.odd_steps)
        if self.peers.odd_steps and self.reshaping and not self._trust_end:
            self.ending[odd], self.size[odd] = self.peers.odd_steps, -1.0
            self._leave_out_ending(odd)

    @property
    def _peers_year(self) -> Floats:
        calendar = self.panel.calendar
        return self.peers.profile(len(calendar.seasons) - 1) if calendar.yearly_season else np.zeros(0)

    def _borrow_seasons(self, usual: Traits) -> None:
        for season, period in enumerate(self.panel.calendar.seasons):
            short = self.panel.lengths < np.clip(self.peers.length / 2, period, 2 * period)
            chosen = np.flatnonzero(
                short & self.relative & ~usual.sparse & ((usual.high > usual.low) | (usual.known < 3))
            )
            if len(chosen) and self.peers.profile(season).any():
                steps = self.panel.lengths[chosen] + self.horizon
                borrowed = self.peers.season_at(season, period, spans(self.panel.first[chosen], steps))
                self.patterns[
                    YEARLY if period == self.panel.calendar.yearly_season else CYCLE, spans(self.rows[chosen], steps)
                ] += borrowed
                self.borrows[chosen] = True

    def _take_out_effects(self, dense: Flags) -> None:
        panel, calendar = self.panel, self.panel.calendar
        week = calendar.season if calendar.duration <= DAY else 1
        for index in np.flatnonzero(dense & np.logical_or.reduceat(self.marks == BY_YEAR, self.rows[:-1])):
            own = slice(self.rows[index], self.rows[index + 1])
            values = self._values[panel.starts[index] : panel.ends[index]]
            self.patterns[YEARLY, own] = open_season(values, own.stop - own.start, calendar.yearly_season, week)
        if panel.drivers is None:
            return
        events = np.array([column.kind == "event" for column in panel.drivers.columns])
        numeric = np.array([column.kind == "number" for column in panel.drivers.columns])[~events]
        for index in np.flatnonzero(dense):
            own = slice(self.rows[index], self.rows[index + 1])
            values = self._values[panel.starts[index] : panel.ends[index]]
            drivers = panel.drivers.values[panel.drivers.starts[index] :][: own.stop - own.start]
            if events.any() and calendar.duration == DAY:
                falls = drivers[:, events] > 0
                effect = shared_event_effect(values, falls[: len(values)], week)
                self.patterns[HOLIDAYS, own] = effect * falls.any(axis=1)
            if numeric.any() and (knee := find_knee(values, drivers[:, ~events], numeric, week)):
                self.knee_column[index], self.knee[index] = np.flatnonzero(~events)[knee[0]], knee[1]
                self.patterns[KNEES, own] = knee[2]

    @cached_property
    def periods(self) -> Integers:
        """The whole season that each series is adjusted for: the longest seen four times, or else the shortest."""
        whole = [int(season) for season in self.panel.calendar.seasons if season % 1 == 0]
        periods = np.ones(len(self.panel), np.int64)
        for order, period in enumerate(whole):
            periods[self.panel.lengths > (4 * period if order else period + 1)] = period
        return periods

    def _judge_runs(self, chosen: Integers) -> None:
        panel, calendar = fill_gaps(self._unexplained()), self.panel.calendar
        longest, ending = max(calendar.seasons, default=0.0), np.tile([0.0, 0.0, 1.0], (len(panel), 1))
        yearly = self.reshaping and longest == calendar.yearly_season > 0
        shortest = max(round(longest / 73), 1) * yearly  # five days
        arguments = (
            self.relative,
            self.periods,
            float(longest),
            shortest,
            self._peers_year,
            panel.first,
            *self._drivers,
        )
        outputs = (calendar.season if calendar.months else 1, self.marks, self.patterns, ending)
        before = self.marks.copy()
        self._in_threads(judge_runs, panel, chosen, *arguments, *outputs)
        if (changing := self._upset_every_season(self.marks != before, ending[:, 0] > 0)).any():
            cells = np.repeat(changing, np.diff(self.rows))
            self.marks[cells], self.patterns[SHIFT, cells], ending[changing, 0] = before[cells], 0.0, 0
        judged = self._end_in(
            ending[:, 0].astype(np.int64), ending[:, 1], ending[:, 2] * patience(calendar, _LEVEL_POWER)
        )
        begins = self.ahead[:, 0] - self.ending
        passing, doubtful, lasting = (
            judged & case for case in (self.lasting == 0, self.lasting % 1 > 0, self.lasting == 1)
        )
        self._leave_out_ending(passing)
        self.patterns[SHIFT, spans(begins[doubtful], self.ending[doubtful])] += np.repeat(
            self.size[doubtful], self.ending[doubtful]
        )
        earlier = (begins - self.rows[:-1])[lasting]
        self.patterns[SHIFT, spans(self.rows[:-1][lasting], earlier)] -= np.repeat(self.size[lasting], earlier)
        as_they_are = ~doubtful & (self._running | (not self.reshaping))
        self.patterns[SHIFT, np.repeat(as_they_are, np.diff(self.rows))] = 0.0
        self.ending[lasting & self._running] = self.lasting[lasting & self._running] = 0

    def _upset_every_season(self, upset: Flags, ends_in_run: Flags) -> Flags:
        """Disruptions are rare. Where they come as often as the day or week does, its shape is changing instead."""
        season = self.panel.calendar.season
        if season == 1 or season >= self.panel.calendar.year - 1:
            return np.zeros(len(self.panel), dtype=bool)
        begins = np.flatnonzero(upset & ~np.roll(upset, 1))
        series = np.searchsorted(self.rows, begins, side="right") - 1
        recent = self.ahead[series, 0] - begins <= _RECENT_SEASONS * season
        return np.bincount(series[recent], minlength=len(self.panel)) + ends_in_run >= _RECENT_SEASONS

    def _find_patterns(self, chosen: Integers, usual: Traits) -> None:
        panel, calendar, found = fill_gaps(self._unexplained()), self.panel.calendar, np.zeros((len(self.panel), 2))
        month = calendar.year / 12 if calendar.duration == DAY else 0.0
        seasons = np.array(calendar.seasons, dtype=np.float64)
        arguments = (usual.low > 0, usual.sparse, self.periods, seasons, month)
        self._in_threads(find_patterns, panel, chosen, *arguments, self.patterns, found)
        self.cycle, self.growth = found.T
