"""What models may see at a cutoff, and their answers as checked distributions."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from foretell.arrays import Flags, Floats, Integers
from foretell.forecasting.distribution import CEILING, FLOOR, NORMAL_SCORES, UNIT, Distribution
from foretell.forecasting.options import ForecastOptions
from foretell.kernels.spikes import find_spikes
from foretell.metrics import mean_of_known
from foretell.models.base import MIDDLE, Model, State, Stop, Task, fill_gaps
from foretell.models.statistical.baselines import SeasonalNaive
from foretell.models.traits import measure_traits
from foretell.series.panel import Panel

# A forecast this many times the history's range outside it, per history's length ahead, has exploded.
_PLAUSIBLE_REACH = 25.0


class TrainingWindow:
    """A copy of the window's values alone, so that no slip in a model can read the future. It alone judges spikes."""

    def __init__(self, panel: Panel, task: Task, options: ForecastOptions) -> None:
        self.task, self.options = task, options
        panel = panel if options.window_length is None else panel.tail(options.window_length)
        self.traits = measure_traits(panel)
        # A series that has not begun stands as one zero, so that rows line up from window to window.
        self.panel = replace(panel, ends=np.maximum(panel.ends, panel.starts + 1)).compact()
        self.panel.values[self.panel.starts[self.traits.known == 0]] = 0.0
        self.spikes = _spikes(self.panel)  # [points]

    @property
    def kinds(self) -> Integers:
        """[series]; 1 for a sparse series and 0 for a dense one."""
        return self.traits.sparse.astype(np.int64)

    def hides(self, positions: Integers) -> Flags:
        """[series, steps]; whether the values at these calendar positions are kept from the models."""
        return np.isnan(self._cleaned.at(positions)) & ~np.isnan(self.panel.at(positions))

    @cached_property
    def _cleaned(self) -> Panel:
        return replace(self.panel, values=np.where(self.spikes, np.nan, self.panel.values))

    @cached_property
    def _filled(self) -> Panel:
        return fill_gaps(self._cleaned)

    @cached_property
    def typical_change(self) -> Floats:
        """[series]; the unit of errors when blending. Unlike MASE's, it ignores a spike and suits an exact season."""
        traits = measure_traits(self._cleaned) if self.spikes.any() else self.traits
        return np.where(np.isnan(traits.scale) & (traits.high > traits.low), traits.high - traits.low, traits.scale)

    def shown_to(self, model: Model) -> Panel:
        return self._cleaned if model.handles_gaps else self._filled

    def _task(self, must_stop: Stop | None) -> Task:
        return self.task if must_stop is None else replace(self.task, must_stop=must_stop)

    def fit(self, model: Model, previous: State | None = None, must_stop: Stop | None = None) -> State:
        return model.fit(self.shown_to(model), self._task(must_stop), previous)

    @cached_property
    def baseline(self) -> Distribution:
        """Seasonal naive, which has an answer for every series."""
        model = SeasonalNaive()
        prediction = model.predict(self.fit(model), self.shown_to(model), self.task)
        assert prediction.spread is not None
        offsets = np.nan_to_num(prediction.spread)[..., None] * NORMAL_SCORES
        return Distribution(prediction.mean, prediction.mean[..., None] + offsets)

    def ask(self, model: Model, state: State, must_stop: Stop | None = None) -> tuple[Distribution, Flags]:
        """The model's forecast, and the series on which it failed, where the baseline stands in."""
        prediction = model.predict(state, self.shown_to(model), self._task(must_stop))
        mean, median, offsets = prediction.mean, prediction.mean, self.baseline.offsets
        if prediction.quantiles is not None:
            median = prediction.quantiles[..., MIDDLE]
            offsets = prediction.quantiles - median[..., None]
        elif prediction.spread is not None:
            offsets = prediction.spread[..., None] * NORMAL_SCORES
        failed = ~(self._plausible(mean) & self._plausible(median))
        no_spread = failed | ~np.isfinite(offsets).all(axis=(1, 2))
        quantiles = np.where(no_spread[:, None, None], self.baseline.offsets, offsets)
        quantiles += np.where(failed[:, None], self.baseline.mean, median)[..., None]
        return Distribution(np.where(failed[:, None], self.baseline.mean, mean), quantiles), failed

    def _plausible(self, forecast: Floats) -> Flags:
        """False for NaN too."""
        seen = self.traits.known > 0
        low, high = np.where(seen, self.traits.low, 0.0), np.where(seen, self.traits.high, 0.0)
        reach = _PLAUSIBLE_REACH * (high - low) * (1 + self.task.horizon / self.panel.lengths) + np.abs(high)
        return (forecast.min(axis=1) >= low - reach) & (forecast.max(axis=1) <= high + reach)

    def finish(self, blended: Distribution) -> Distribution:
        """The forecast as it is shown: within bounds, and with whole quantiles for what sells in whole units."""
        traits, support = self.traits, self._support
        # What has sold before may sell again, so its expected value is never quite 0.
        least = np.where(traits.sparse & (traits.high > 0), 0.05 * traits.high / np.maximum(traits.known, 1), -np.inf)
        mean = np.clip(np.maximum(blended.mean, least[:, None]), support[:, [FLOOR]], support[:, [CEILING]])
        unseen = (traits.known == 0)[:, None]
        return Distribution(
            np.where(unseen, np.nan, mean), np.where(unseen[..., None], np.nan, blended.quantiles), support
        )

    @cached_property
    def _support(self) -> Floats:
        low, high = self.options.bounds or (None, None)
        if self.options.hierarchy:  # bounds are on the user's series, so only those that hold for a sum apply here
            low, high = (None if low is None or low < 0 else low), (None if high is None or high > 0 else high)
        support = np.empty((len(self.panel), 3))
        support[:, FLOOR], support[:, CEILING] = -np.inf if low is None else low, np.inf if high is None else high
        if self.options.bounds is None:
            support[self.traits.low >= 0, FLOOR] = 0.0
        support[:, UNIT] = self.traits.unit
        return support


def _spikes(panel: Panel) -> Flags:
    """[points]; lone values far outside their neighbours, unless a driver makes them evidence rather than mistakes."""
    seasons, spikes = panel.calendar.seasons, np.zeros(len(panel.values), dtype=bool)
    # A peak in a season of 52.18 steps comes back after 52 or 53.
    lags = np.unique([1, *np.floor(seasons), *np.ceil(seasons)]).astype(np.int64)
    find_spikes(fill_gaps(panel).values, panel.starts, panel.ends, lags, spikes)
    spikes &= ~np.isnan(panel.values)
    if panel.drivers is not None:
        for index in np.flatnonzero(np.logical_or.reduceat(spikes, panel.starts)):
            rows = panel.drivers.values[panel.drivers.starts[index] :][: panel.lengths[index]]
            squares = (rows - mean_of_known(rows, axis=0)) ** 2
            spikes[panel.starts[index] : panel.ends[index]] &= ~(squares > 4 * mean_of_known(squares, 0)).any(axis=1)
    return spikes
