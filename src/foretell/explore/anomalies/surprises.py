"""How far each point lies from what its series' trend and seasons lead one to expect.

A point is compared with two expectations. The slow one follows the trend and seasons alone, so it sees an episode that
lasts for days. The near one also follows the neighbouring points, so it sees a spike in a series that wanders.
"""

from dataclasses import dataclass, replace
from statistics import NormalDist

import numpy as np
import polars as pl

from foretell.arrays import Floats, Integers, spans
from foretell.models.base import State, Task
from foretell.models.decomposition import Decomposition
from foretell.models.decomposition.batches import LONGEST_HISTORY, Batch, batches, for_each
from foretell.models.decomposition.projection import calendar_effects, trend_at
from foretell.models.decomposition.scaling import from_sum, to_target
from foretell.series.panel import Panel

_MODEL = Decomposition()
_BLOCK = 2**15  # steps whose seasons are evaluated at once
_LEAST_WINDOW = 25  # steps of the running median that the slow expectation follows
_CYCLES_FOR_PROFILE = 12
_CHANCE = 0.05  # of any false alarm in a series of Gaussian noise
_LEAST_SCALE = 1e-3  # of the series' own spread, so that rounding in an exact pattern is no surprise


@dataclass(frozen=True, eq=False)
class Surprises:
    """Aligned with the panel's `values`."""

    expected: Floats
    score: Floats  # in robust standard deviations; NaN at a gap


@dataclass(frozen=True, eq=False)
class Norms:
    """What is usual for each series, on the standardised scale of its decomposition."""

    state: State
    first: Integers  # [series]; calendar positions
    starts: Integers  # [series]; into `slow` and `near`
    lengths: Integers  # [series]
    slow: Floats  # [points]; what the running median adds to the decomposition
    near: Floats  # [points]; what the neighbours add to that
    profile: Floats  # [series, steps of a season]; the detail that the smooth seasons miss
    scales: Floats  # [series, 2]; of the distances from the slow and the near expectation
    threshold: float
    design: int = Decomposition.design  # that `state` belongs to

    def judge(self, panel: Panel, series: Integers, threads: int = 1) -> Surprises:
        """Score rows of the learned series numbered `series`. Rows outside the history meet the slow expectation."""
        state = {name: values[series] for name, values in self.state.items()}
        expected, score = np.full((2, len(panel.values)), np.nan)

        def judge_some(batch: Batch) -> None:
            own, rows, learned = batch.own(state), panel.take(batch.chosen), series[batch.chosen]
            positions = _positions(rows)
            steps = positions - self.first[learned, None]
            nearest = np.clip(steps, 0, self.lengths[learned, None] - 1)
            points = self.starts[learned, None] + nearest
            slow = _smooth(batch, own, positions) + self.slow[points]
            slow += self.profile[learned[:, None], positions % self.profile.shape[1]]
            near = slow + self.near[points]
            target = to_target(own, rows.at(positions))
            # Past the history, the trend grows less sure.
            doubt = np.sqrt(1 + 2 * np.abs(steps - nearest) / self.lengths[learned, None])
            from_slow = np.abs(target - slow) / (self.scales[learned, :1] * doubt)
            from_near = np.where(steps == nearest, np.abs(target - near) / self.scales[learned, 1:], 0)
            usual = np.where(from_near > np.maximum(from_slow, self.threshold), near, slow)
            _scatter(rows, from_sum(own, usual * own["scale"][:, None] + own["centre"][:, None]), expected)
            _scatter(rows, np.maximum(from_slow, from_near), score)

        for_each(judge_some, batches(_MODEL, _bare(panel), state["length"]), threads)
        return Surprises(expected, score)


def find_surprises(panel: Panel, threads: int = 1) -> tuple[Norms, Surprises]:
    state = _MODEL.fit(_bare(panel), Task(1, threads=threads))
    slow, near = np.zeros((2, len(panel.values)))
    profile, scales = np.zeros((len(panel), _profile_length(panel))), np.ones((len(panel), 2))
    # Among many points, some lie far out by chance.
    threshold = -NormalDist().inv_cdf(_CHANCE / 4 / max(int(panel.lengths.sum()), 100))

    def learn_some(batch: Batch) -> None:
        own, rows = batch.own(state), panel.take(batch.chosen)
        positions = _positions(rows)
        residuals = to_target(own, rows.at(positions)) - _smooth(batch, own, positions)
        level = _running_median(residuals, _window(batch))
        profile[batch.chosen] = _profile(residuals - level, rows.first, profile.shape[1])
        residuals -= level + profile[batch.chosen[:, None], positions % profile.shape[1]]
        neighbours = _neighbours(residuals)
        _scatter(rows, level, slow)
        _scatter(rows, neighbours, near)
        scales[batch.chosen] = _scales(residuals, residuals - neighbours)

    for_each(learn_some, batches(_MODEL, _bare(panel), state["length"]), threads)
    norms = Norms(state, panel.first, panel.starts, panel.lengths, slow, near, profile, scales, threshold)
    return norms, norms.judge(panel, np.arange(len(panel)), threads)


def _bare(panel: Panel) -> Panel:
    return replace(panel, drivers=None)


def _positions(panel: Panel) -> Integers:
    return panel.first[:, None] + np.arange(panel.lengths.max())


def _scatter(panel: Panel, padded: Floats, flat: Floats) -> None:
    flat[spans(panel.starts, panel.lengths)] = padded[np.arange(padded.shape[1]) < panel.lengths[:, None]]


def _smooth(batch: Batch, state: State, positions: Integers) -> Floats:
    """The decomposition's trend and seasons. Before the steps that it was fitted on, the trend is level."""
    smooth = trend_at(batch.terms, state, np.maximum(positions, state["first"][:, None]))
    for start in range(0, positions.shape[1], _BLOCK):
        block = np.s_[:, start : start + _BLOCK]
        smooth[block] += sum(calendar_effects(batch.terms, state["coefficients"], positions[block]).values())
    return smooth


def _window(batch: Batch) -> int:
    """Long enough that an episode cannot carry the median with it."""
    return max(_LEAST_WINDOW, batch.steps // 10) | 1


def _running_median(values: Floats, window: int) -> Floats:
    """Centred, along each row, over the known values; 0 where there are none."""
    apart = np.pad(values, ((0, 0), (0, window // 2)), constant_values=np.nan)
    medians = pl.Series(apart.ravel(), nan_to_null=True).rolling_median(window, min_samples=1, center=True)
    return medians.fill_null(0).to_numpy().reshape(apart.shape)[:, : values.shape[1]]


def _quantile(values: Floats, level: float) -> Floats:
    """Of the known values along the last axis; 0 where there are none. Of three or more, never the largest."""
    ordered = np.sort(values, axis=-1)
    top = np.maximum(np.isfinite(values).sum(axis=-1, keepdims=True) - 1, 0)
    rank = np.clip(level * top, 0, np.maximum(top - 1, top / 2))
    low, high = (np.take_along_axis(ordered, side(rank).astype(int), axis=-1)[..., 0] for side in (np.floor, np.ceil))
    return np.nan_to_num((low + high) / 2)


def _profile_length(panel: Panel) -> int:
    """The longest whole season that the longest series shows often enough."""
    most = min(panel.lengths.max(initial=0), LONGEST_HISTORY) / _CYCLES_FOR_PROFILE
    return int(max((season for season in panel.calendar.seasons if season.is_integer() and season <= most), default=1))


def _profile(residuals: Floats, first: Integers, season: int) -> Floats:
    """[series, season]; the median residual at each calendar position modulo the season."""
    padded = np.pad(residuals, ((0, 0), (0, -residuals.shape[1] % season)), constant_values=np.nan)
    cycles = padded.reshape(len(padded), -1, season).transpose(0, 2, 1)
    medians = np.where(np.isfinite(cycles).sum(axis=2) >= _CYCLES_FOR_PROFILE, _quantile(cycles, 0.5), 0)
    return np.take_along_axis(medians, (np.arange(season) - first[:, None]) % season, axis=1)


def _neighbours(residuals: Floats) -> Floats:
    """The median of each point and the two on either side, which drops a spike but keeps the edge of an episode."""
    padded = np.pad(residuals, ((0, 0), (2, 2)), constant_values=np.nan)
    return _quantile(np.stack([padded[:, start : start + residuals.shape[1]] for start in range(5)], axis=-1), 0.5)


def _scales(from_slow: Floats, from_near: Floats) -> Floats:
    """[series, 2]; the standard deviations that Gaussian noise would have, going by a quantile of each distance."""
    # Episodes may fill a good part of a series. Spikes are rare, and if they are common they are no surprise.
    slow, body, near = (
        _quantile(np.abs(distances), level) / NormalDist().inv_cdf((1 + level) / 2)
        for distances, level in ((from_slow, 0.8), (from_near, 0.95), (from_near, 0.99))
    )
    # Where most points lie on the line, as with sparse sales, only the spikes tell what is usual.
    scales = np.stack([np.maximum(slow, np.where(slow > near / 5, body, near)), near], axis=1)
    # A fit to few points hugs them, and their quantiles are unsure.
    return np.maximum(scales, _LEAST_SCALE) * (1 + 8 / np.maximum(np.isfinite(from_slow).sum(axis=1), 1))[:, None]
