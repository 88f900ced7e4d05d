"""Rolling-origin backtests: each member forecasts from each cutoff, having seen nothing after it."""

from dataclasses import replace

import numpy as np

from foretell.arrays import Floats, Integers
from foretell.forecasting.ensemble import Blend, blend_opinions
from foretell.forecasting.finishing import finish
from foretell.forecasting.members import Opinion, Past
from foretell.forecasting.outcome import Forecasts, Settings
from foretell.forecasting.weighing import Prior, learn_blend
from foretell.models.base import LEVELS, Task
from foretell.series.panel import Panel


def visible(panel: Panel, settings: Settings) -> Panel:
    """All the past, or a sliding window of it."""
    return panel if settings.window_length is None else panel.tail(settings.window_length)


class Windows:
    """The past at each cutoff, and apart from it, the truth."""

    def __init__(self, panel: Panel, cutoffs: Integers, settings: Settings, task: Task) -> None:
        self.cutoffs = cutoffs
        self._settings = settings
        self._positions = cutoffs[:, None] + np.arange(1, task.horizon + 1)
        rehearsal = replace(task, rehearsal=True)
        self.pasts = [Past(visible(panel.until(int(cutoff)), settings), rehearsal) for cutoff in cutoffs]
        shape = (len(cutoffs), len(panel))
        self.actual = np.array([panel.at(positions) for positions in self._positions]).reshape(*shape, task.horizon)
        self.scale = np.array([past.traits.scale for past in self.pasts]).reshape(shape)
        self._changes = np.array([past.typical_change for past in self.pasts]).reshape(shape)
        self._kinds = np.array([past.traits.sparse for past in self.pasts], dtype=np.int64).reshape(shape)
        begun = np.array([past.traits.known > 0 for past in self.pasts], dtype=bool).reshape(shape)
        self._tested = begun & (panel.last > cutoffs[:, None])
        self.actual[~self._tested] = np.nan

    def baseline(self) -> Opinion:
        return self.stacked([past.baseline for past in self.pasts])

    def stacked(self, opinions: list[Opinion]) -> Opinion:
        shape = self.actual.shape
        return Opinion(
            mean=np.array([opinion.mean for opinion in opinions]).reshape(shape),
            median=np.array([opinion.median for opinion in opinions]).reshape(shape),
            offsets=np.array([opinion.offsets for opinion in opinions]).reshape(*shape, len(LEVELS)),
            failed=np.array([opinion.failed for opinion in opinions], dtype=bool).reshape(shape[:2]),
        )

    def learn(self, opinions: list[Opinion], prior: Prior, now: Past, cutoff: float = np.inf) -> Blend:
        """The blend that the values up to `cutoff` call for. `now` is the past at that cutoff."""
        positions = self._positions[:, None, :]
        usable: Floats = np.where(
            (positions <= cutoff) & (positions != now.spike_positions()[:, None]), self.actual, np.nan
        )
        return learn_blend(opinions, usable, self._changes, now.typical_change, self._kinds, prior)

    def replay(self, opinions: list[Opinion], prior: Prior) -> Forecasts:
        """What the blend would have said at each cutoff, with weights and calibration learned only before it."""
        replayed = Forecasts.blank(self.actual.shape, len(self._settings.levels))
        for window, past in enumerate(self.pasts):
            blend = self.learn(opinions, prior, past, self.cutoffs[window])
            blended = blend_opinions(blend, [opinion.take(window) for opinion in opinions], self._kinds[window])
            forecasts, tested = finish(blended, past.traits, self._settings), self._tested[window]
            for whole, part in zip(replayed.arrays(), forecasts.arrays(), strict=True):
                whole[window, tested] = part[tested]
        return replayed
