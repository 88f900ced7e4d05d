"""Drivers as the pooled models see them: standardised, and with each series' own linear response to them."""

import numpy as np

from foretell.arrays import Floats, Integers
from foretell.metrics import mean_of_known
from foretell.series.panel import Panel

_STEPS_FOR_STANDARDISING = 256
_STEPS_FOR_EFFECTS, _MEMORY = 2000, 500
# Ridge penalties: a number's spread may move the series by about half its noise, and a rare event by more.
_NUMBER_PENALTY, _FLAG_PENALTY = 6.0, 1.5
_NOISE_MARGIN = 4.0  # neighbouring changes share their errors, so they are less evidence than they seem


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

    def effects(self, values: Floats, panel: Panel, horizon: int) -> Floats:
        """Each series' linear response at its steps and the `horizon` after them, end to end.

        `values` are laid out as the panel's. The response is fitted on their changes over a season, which leaves
        trends and seasons out of it.
        """
        lag, effects = self._season, []
        penalties = np.array([_NUMBER_PENALTY] * len(self._numbers) + [_FLAG_PENALTY] * len(self._flags))
        for index, (start, length) in enumerate(zip(panel.starts, panel.lengths, strict=True)):
            design = self.design(np.array([index]), np.arange(length + horizon)[None])[0].astype(np.float64)
            later = np.arange(max(lag, length - _STEPS_FOR_EFFECTS), length)
            moves = values[start + later] - values[start + later - lag]
            # The response to a number drifts, while a rare event needs every time that it has come.
            weights = np.exp((later - length) / (np.inf if len(self._flags) else _MEMORY))
            changes = design[later] - design[later - lag]
            slopes = _huber(changes, moves, weights, penalties) if len(later) else 0 * penalties
            effects.append(design @ slopes)
        return np.concatenate(effects)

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


def _huber(changes: Floats, moves: Floats, weights: Floats, penalties: Floats) -> Floats:
    """Huber's loss by reweighting, so that a spike which no driver explains does not set the slopes."""
    trust = np.ones(len(moves))
    for _ in range(3):
        roots = np.sqrt(weights * trust)
        slopes = _ridge(changes * roots[:, None], moves * roots, penalties * trust.mean())
        misses = np.abs(moves - changes @ slopes) + 1e-9
        trust = np.minimum(1.2 * np.median(misses) / misses, 1.0)
    return slopes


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
