"""Run one model on one window of the past, and turn its answer into a checked distribution."""

from dataclasses import dataclass, replace
from functools import cached_property
from statistics import NormalDist

import numpy as np

from foretell.arrays import Flags, Floats
from foretell.kernels.traits import find_spikes
from foretell.metrics import mean_of_known
from foretell.models.base import LEVELS, MIDDLE, Model, State, Stop, Task, fill_gaps
from foretell.models.statistical.baselines import SeasonalNaive
from foretell.models.traits import measure_traits
from foretell.series.panel import Panel

NORMAL_SCORES = np.array([NormalDist().inv_cdf(level) for level in LEVELS])

# A lone value this many times the others' range outside it is a mistake or a one-off, not something to forecast.
_SPIKE_RATIO = 6.0
# A forecast this many times the history's range outside it, per history's length ahead, has exploded.
_PLAUSIBLE_REACH = 25.0


@dataclass(frozen=True, eq=False)
class Opinion:
    """A member's distribution. The leading shape is [series], or [windows, series] in a backtest."""

    mean: Floats  # [..., horizon]
    median: Floats  # [..., horizon]
    offsets: Floats  # [..., horizon, LEVELS]; the quantiles less the median, before calibration
    failed: Flags  # [...]; where the arrays hold the seasonal naive forecast instead of the member's own

    def take(self, chosen: Flags | int) -> "Opinion":
        return Opinion(self.mean[chosen], self.median[chosen], self.offsets[chosen], self.failed[chosen])


class Past:
    """What models may see: a copy of the window's values alone, so that no slip in a model can read the future."""

    def __init__(self, panel: Panel, task: Task) -> None:
        self.task = task
        self.traits = measure_traits(panel)
        # A series that has not begun stands as one zero, so that rows line up from window to window.
        self.panel = replace(panel, ends=np.maximum(panel.ends, panel.starts + 1)).compact()
        self.panel.values[self.panel.starts[self.traits.known == 0]] = 0.0
        spikes = np.empty(len(panel), dtype=np.int64)
        find_spikes(self.panel.values, self.panel.starts, self.panel.ends, _SPIKE_RATIO, spikes)
        for index in np.flatnonzero(spikes >= 0).tolist():
            if _driver_stands_out(self.panel, index, spikes[index]):
                spikes[index] = -1
        self.spiked = spikes >= 0
        self._spikes = spikes[self.spiked]

    def spike_positions(self) -> Floats:
        """[series]; the calendar position of the value that models are not shown, or NaN."""
        positions = np.full(len(self.panel), np.nan)
        positions[self.spiked] = self._spikes + (self.panel.first - self.panel.starts)[self.spiked]
        return positions

    @cached_property
    def _without_spikes(self) -> Panel:
        if not self.spiked.any():
            return self.panel
        values = self.panel.values.copy()
        values[self._spikes] = np.nan
        return replace(self.panel, values=values)

    @cached_property
    def typical_change(self) -> Floats:
        """[series]; the unit of errors when blending. Unlike MASE's, it ignores a spike and suits an exact season."""
        traits = measure_traits(self._without_spikes) if self.spiked.any() else self.traits
        return np.where(np.isnan(traits.scale) & (traits.high > traits.low), traits.high - traits.low, traits.scale)

    @cached_property
    def _filled(self) -> Panel:
        return fill_gaps(self._without_spikes)

    def shown_to(self, model: Model) -> Panel:
        return self._without_spikes if model.handles_gaps else self._filled

    def _task(self, must_stop: Stop | None) -> Task:
        return self.task if must_stop is None else replace(self.task, must_stop=must_stop)

    def fit(self, model: Model, previous: State | None = None, must_stop: Stop | None = None) -> State:
        return model.fit(self.shown_to(model), self._task(must_stop), previous)

    @cached_property
    def baseline(self) -> Opinion:
        """Seasonal naive, which has an answer for every series."""
        model = SeasonalNaive()
        prediction = model.predict(self.fit(model), self.shown_to(model), self.task)
        assert prediction.spread is not None
        offsets = np.nan_to_num(prediction.spread)[..., None] * NORMAL_SCORES
        return Opinion(prediction.mean, prediction.mean, offsets, np.zeros(len(self.panel), dtype=bool))

    def ask(self, model: Model, state: State, must_stop: Stop | None = None) -> Opinion:
        prediction = model.predict(state, self.shown_to(model), self._task(must_stop))
        mean, median, offsets = prediction.mean, prediction.mean, self.baseline.offsets
        if prediction.quantiles is not None:
            median = prediction.quantiles[..., MIDDLE]
            offsets = prediction.quantiles - median[..., None]
        elif prediction.spread is not None:
            offsets = prediction.spread[..., None] * NORMAL_SCORES
        failed = ~(self._plausible(mean) & self._plausible(median))
        no_spread = failed | ~np.isfinite(offsets).all(axis=(1, 2))
        return Opinion(
            mean=np.where(failed[:, None], self.baseline.mean, mean),
            median=np.where(failed[:, None], self.baseline.mean, median),
            offsets=np.where(no_spread[:, None, None], self.baseline.offsets, offsets),
            failed=failed,
        )

    def _plausible(self, forecast: Floats) -> Flags:
        """False for NaN too."""
        seen = self.traits.known > 0
        low, high = np.where(seen, self.traits.low, 0.0), np.where(seen, self.traits.high, 0.0)
        reach = _PLAUSIBLE_REACH * (high - low) * (1 + self.task.horizon / self.panel.lengths) + np.abs(high)
        return (forecast.min(axis=1) >= low - reach) & (forecast.max(axis=1) <= high + reach)


def _driver_stands_out(panel: Panel, index: int, at: int) -> bool:
    """Whether an event or an unusual driver falls on a value, which makes it evidence rather than a mistake."""
    if panel.drivers is None:
        return False
    start = panel.drivers.starts[index]
    rows = panel.drivers.values[start : start + panel.lengths[index]]
    squares = (rows - mean_of_known(rows, axis=0)) ** 2
    return bool((squares[at - panel.starts[index]] > 9 * mean_of_known(squares, axis=0)).any())
