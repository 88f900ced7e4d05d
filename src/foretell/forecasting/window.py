"""What models may see at a cutoff, and their answers as checked distributions."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from foretell.arrays import Flags, Floats, Integers
from foretell.forecasting.distribution import BAND_KNOTS, CEILING, FLOOR, NORMAL_SCORES, UNIT, Distribution, either
from foretell.forecasting.judging.judgement import Judgement
from foretell.forecasting.judging.peers import LEADS, Peers, learn_peers, typical_series
from foretell.forecasting.options import ForecastOptions
from foretell.kernels.episodes import YEARLY
from foretell.models.base import LONGEST_HISTORY, MIDDLE, Model, State, Stop, Task, fill_gaps
from foretell.models.statistical.baselines import SeasonalNaive
from foretell.models.traits import measure_traits
from foretell.series.panel import Panel

# A forecast this many times the history's range outside it, per history's length ahead, has exploded.
_PLAUSIBLE_REACH = 25.0
_NOT_AGAIN = 0.2  # the chance, for the band, that what was seen in one year was a one-off
_FEW_VALUES = 12  # with fewer, a series' own spread is mixed with its peers'


def with_shared_end(peers: Peers, panel: Panel, options: ForecastOptions) -> Peers:
    """Judge the end of the panel as a whole."""
    if (typical := typical_series(panel)) is None:
        return replace(peers, odd_steps=0)
    judged = Judgement(typical, measure_traits(typical), Task(1), Peers([], peers.spread, 0.0), options.trust_end, True)
    passing = judged.lasting[0] == 0 and judged.size[0] < 0
    return replace(peers, odd_steps=int(judged.ending[0]) * passing, end=int(typical.last[0]))


def _useful_length(panel: Panel, horizon: int, options: ForecastOptions) -> int:
    """Older steps cost more than they tell, unless they show a rare event's effect, or the user named the models."""
    events = panel.drivers is not None and any(column.kind != "number" for column in panel.drivers.columns)
    if events or options.models is not None:
        return int(panel.lengths.max(initial=1))
    return int(max(LONGEST_HISTORY, 4 * horizon, 4 * max(panel.calendar.seasons, default=0)))


class TrainingWindow:
    """A copy of the window's values alone, so that no slip in a model can read the future."""

    def __init__(self, panel: Panel, task: Task, options: ForecastOptions, peers: Peers | None = None) -> None:
        """`peers` are learned from the panel itself, unless it is only a part of what is forecast."""
        self.task, self.options = task, options
        panel = panel.tail(options.window_length or _useful_length(panel, task.horizon, options))
        self.traits = measure_traits(panel)
        # A series that has not begun stands as one zero, so that rows line up from window to window.
        self.panel = replace(panel, ends=np.maximum(panel.ends, panel.starts + 1)).compact()
        self.panel.values[self.panel.starts[self.traits.known == 0]] = 0.0
        self.peers = peers or with_shared_end(learn_peers(self.panel, self.traits), self.panel, options)
        reshaping = options.models is None
        usual = self.panel.without_53rd_weeks()
        self.judged = Judgement(usual, self.traits, task, self.peers, options.trust_end, reshaping)
        self.shown_traits = measure_traits(self.judged.shown)

    @property
    def kinds(self) -> Integers:
        """[series]; 1 for a sparse series and 0 for a dense one."""
        return self.shown_traits.sparse.astype(np.int64)

    @cached_property
    def _filled(self) -> Panel:
        return fill_gaps(self.judged.shown)

    @cached_property
    def typical_change(self) -> Floats:
        """[series]; the unit of errors when blending. Unlike MASE's, it ignores one-offs and suits an exact season."""
        traits = self.shown_traits
        change = np.where(np.isnan(traits.scale) & (traits.high > traits.low), traits.high - traits.low, traits.scale)
        return np.where((self.judged.lasting > 0) & ((self.judged.lasting < 1) | self.judged.stopped), np.nan, change)

    def shown_to(self, model: Model) -> Panel:
        return self.judged.shown if model.handles_gaps else self._filled

    def _task(self, must_stop: Stop | None) -> Task:
        return self.task if must_stop is None else replace(self.task, must_stop=must_stop)

    def fit(self, model: Model, previous: State | None = None, must_stop: Stop | None = None) -> State:
        return model.fit(self.shown_to(model), self._task(must_stop), previous)

    def yardstick(self) -> Distribution:
        """Seasonal naive on the values as they are."""
        return self._seasonal_naive(self.panel)

    @cached_property
    def _fallback(self) -> Distribution:
        return self._seasonal_naive(self.judged.shown)

    def _seasonal_naive(self, panel: Panel) -> Distribution:
        prediction = SeasonalNaive().predict({}, panel, self.task)
        assert prediction.spread is not None
        offsets = np.nan_to_num(prediction.spread)[..., None] * NORMAL_SCORES
        return Distribution(prediction.mean, prediction.mean[..., None] + offsets)

    def ask(self, model: Model, state: State, must_stop: Stop | None = None) -> tuple[Distribution, Flags]:
        """The model's forecast, and the series on which it failed, where seasonal naive stands in."""
        prediction = model.predict(state, self.shown_to(model), self._task(must_stop))
        mean = median = prediction.mean
        if prediction.quantiles is not None:
            median, quantiles = prediction.quantiles[..., MIDDLE], prediction.quantiles
        else:
            spread = np.full(mean.shape, np.nan) if prediction.spread is None else prediction.spread
            quantiles = mean[..., None] + spread[..., None] * NORMAL_SCORES
        failed = ~(self._plausible(mean) & self._plausible(median))
        if (no_spread := failed | ~np.isfinite(quantiles).all(axis=(1, 2))).any():
            mean, median = (np.where(failed[:, None], self._fallback.mean, own) for own in (mean, median))
            quantiles = np.where(no_spread[:, None, None], median[..., None] + self._fallback.offsets, quantiles)
        mean, quantiles = (self.panel.with_53rd_weeks(self.judged.restored(part)) for part in (mean, quantiles))
        return Distribution(mean, quantiles), failed

    def _plausible(self, forecast: Floats) -> Flags:
        """False for NaN too."""
        low, high = self.shown_traits.low, self.shown_traits.high
        reach = _PLAUSIBLE_REACH * (high - low) * (1 + self.task.horizon / self.panel.lengths) + np.abs(high)
        return (forecast.min(axis=1) >= low - reach) & (forecast.max(axis=1) <= high + reach)

    def finish(self, blended: Distribution) -> Distribution:
        """The forecast as it is shown: with what may last or be closed mixed in, and within its bounds."""
        judged, traits = self.judged, self.shown_traits
        mean, quantiles = blended.mean.copy(), blended.quantiles.copy()
        self._borrow_spread(quantiles)
        # What has sold before may sell again, so its expected value is never quite 0.
        least = np.where(traits.sparse & (traits.high > 0), 0.05 * traits.high / np.maximum(traits.known, 1), -np.inf)
        np.maximum(mean, least[:, None], out=mean)
        if len(some := np.flatnonzero((judged.lasting % 1 > 0) | judged.stopped)):
            chance = np.broadcast_to(judged.lasting[some, None], mean[some].shape)
            mean[some] += chance * (judged.if_lasting(mean[some], some) - mean[some])
            quantiles[some] = either(quantiles[some], judged.if_lasting(quantiles[some], some), chance)
        if len(some := np.flatnonzero(judged.repeats_lone_episode)):
            chance = (judged.patterns[YEARLY, judged.ahead[some]] != 0) * _NOT_AGAIN
            mixed = either(quantiles[some], judged.without_lone_episodes(quantiles[some], some), chance)
            quantiles[some] = np.where(chance[..., None] > 0, mixed, quantiles[some])
        if (closed := judged.closed > 0).any():
            mean *= 1 - judged.closed
            quantiles[closed] = either(quantiles[closed], 0 * quantiles[closed], judged.closed[closed])
        dense = ~traits.sparse
        mean[dense] = np.clip(mean[dense], *(quantiles[dense, :, edge] for edge in BAND_KNOTS))
        return self.bounded(Distribution(mean, quantiles))

    def bounded(self, blended: Distribution) -> Distribution:
        support, unseen = self._support, (self.traits.known == 0)[:, None]
        mean = np.where(unseen, np.nan, np.clip(blended.mean, support[:, [FLOOR]], support[:, [CEILING]]))
        return Distribution(mean, np.where(unseen[..., None], np.nan, blended.quantiles), support)

    def _borrow_spread(self, quantiles: Floats) -> None:
        """A few values say little of their own spread, and one says nothing."""
        traits = self.shown_traits
        few = (traits.known < _FEW_VALUES) & ~traits.sparse & ((traits.high > traits.low) | (traits.known < 3))
        if not few.any():
            return
        spread = np.interp(np.arange(1, self.task.horizon + 1), LEADS, self.peers.spread)
        moves = spread[:, None] * NORMAL_SCORES / NORMAL_SCORES[BAND_KNOTS[1]]
        median = quantiles[few][..., [MIDDLE]]
        borrowed = np.abs(median) * np.where((traits.low[few] > 0)[:, None, None], np.expm1(moves), moves)
        # Without peers, the spread is a mere guess, and gives way at once.
        share = (traits.known[few] ** -(1.0 if self.peers.length else 3.0))[:, None, None]
        quantiles[few] += share * (median + borrowed - quantiles[few])

    @cached_property
    def _support(self) -> Floats:
        low, high = self.options.bounds or (None, None)
        if self.options.hierarchy:  # bounds are on the user's series, so only those that hold for a sum apply here
            low, high = (None if low is None or low < 0 else low), (None if high is None or high > 0 else high)
        support = np.empty((len(self.panel), 3))
        support[:, FLOOR], support[:, CEILING] = -np.inf if low is None else low, np.inf if high is None else high
        if self.options.bounds is None:
            support[self.traits.low >= 0, FLOOR] = 0.0
            support[:, CEILING] = self.judged.ceiling
        support[:, UNIT] = self.shown_traits.unit
        return support
